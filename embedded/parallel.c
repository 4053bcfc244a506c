// Shares the iterations of a parallel loop among threads. The loop is cut into one partition for each thread, the same
// in every call, so that a thread's cache stays useful. A thread claims its partition in shares that shrink, and then
// steals from the other partitions.
//   partition 0: [first share        |second    |third|…]   partition 1: [first share        |second    |third|…]
// An ordered loop is a single partition, claimed one iteration at a time. So whatever an iteration waits for has been
// claimed, and some thread is at work on it.
#include "embedded/workers.h"
#include "sair/support/support.h"

// A claim takes this fraction of what is left of a partition, but not less than a grain.
enum { EVEN_FRACTION = 2, UNEVEN_FRACTION = 8, GRAINS_PER_FRACTION = 16 };

typedef struct {
  _Alignas(CACHE_LINE_BYTES) _Atomic int64_t next;
  int64_t end;
} Partition;

// How far an iteration of an ordered loop has come. Iterations end in order, so a ring with one entry for each thread
// and one to spare serves them all.
typedef struct {
  _Alignas(CACHE_LINE_BYTES) _Atomic int64_t finished;
} IterationProgress;

typedef struct ParallelLoop {
  TeamTask task;
  Call *call;
  LoopBody *body;
  void *record;
  Sharing sharing;
  int64_t fraction, grain;
  Partition *parts;
  int part_count;
  IterationProgress *progress;
} ParallelLoop;

static bool claim_from(const ParallelLoop *loop, Partition *part, Share *share) {
  for (int64_t next = atomic_load_explicit(&part->next, memory_order_relaxed); next < part->end;) {
    int64_t left = part->end - next, count = left / loop->fraction;
    if (count < loop->grain) count = loop->grain < left ? loop->grain : left;
    if (!atomic_compare_exchange_weak_explicit(&part->next, &next, next + count, memory_order_acq_rel,
                                               memory_order_relaxed))
      continue;
    share->begin = next;
    share->end = next + count;
    return true;
  }
  return false;
}

static _Atomic int64_t *progress_of(const ParallelLoop *loop, int64_t iteration) {
  return &loop->progress[iteration % (loop->task.size + 1)].finished;
}

// Waits until the previous iteration has finished `position`. False if the call fails meanwhile.
static bool await_previous(Thread *thread, Share *share, int64_t position) {
  for (SpinWait wait = {0}; share->cleared < position;) {
    share->cleared = atomic_load_explicit(progress_of(share->loop, share->begin - 1), memory_order_acquire);
    if (share->cleared < position && !wait_briefly(&wait) && !call_poll(thread)) return false;
  }
  return true;
}

int pool_await(Thread *thread, int64_t position) {
  Share *share = thread->share;
  if (!share) return 0;
  atomic_store_explicit(progress_of(share->loop, share->begin), share->position, memory_order_release);
  share->position = position;
  return !await_previous(thread, share, position);
}

// Ends an iteration after the previous one, whose entry in the ring it frees.
static bool end_in_order(Thread *thread, Share *share) {
  if (!await_previous(thread, share, INT64_MAX)) return false;
  if (share->begin) atomic_store_explicit(progress_of(share->loop, share->begin - 1), INT64_MIN, memory_order_relaxed);
  atomic_store_explicit(progress_of(share->loop, share->begin), INT64_MAX, memory_order_release);
  return true;
}

// With each share, the caller offers the loop again to the workers that were busy before.
static bool claim(Thread *thread, Share *share) {
  ParallelLoop *loop = share->loop;
  for (int i = 0; i < loop->part_count && !loop->call->has_failed; i++) {
    if (!claim_from(loop, &loop->parts[(thread->number + i) % loop->part_count], share)) continue;
    if (!thread->number) task_offer(&loop->task);
    share->position = INT64_MIN;
    share->cleared = share->begin ? INT64_MIN : INT64_MAX;
    return true;
  }
  return false;
}

int pool_claim(Thread *thread, Share *share) {
  const ParallelLoop *loop = share->loop;
  return loop && (loop->sharing != SHARING_ORDERED || end_in_order(thread, share)) && claim(thread, share);
}

static void run_shares(ParallelLoop *loop, Thread *thread) {
  Share share = {.loop = loop};
  thread->share = loop->sharing == SHARING_ORDERED ? &share : NULL;
  if (claim(thread, &share)) loop->body(thread, loop->record, &share);
  thread->share = NULL;
}

static void run_on_worker(TeamTask *task, int number) {
  ParallelLoop *loop = (ParallelLoop *)task;
  uintptr_t limit = (uintptr_t)__builtin_frame_address(0) - MAX_CALL_STACK_BYTES;
  run_shares(loop, &(Thread){loop->call, FULL_FUEL, limit, number, .is_in_team = true});
}

// Where the total does not divide, the last partitions have one iteration more, since the very last is often short.
static int64_t part_start(int64_t total, int part, int count) {
  int64_t extra = part + total % count - count;
  return part * (total / count) + (extra > 0 ? extra : 0);
}

static void run_on_team(ParallelLoop *loop, Thread *thread, int64_t total) {
  bool is_ordered = loop->sharing == SHARING_ORDERED;
  int count = loop->part_count = is_ordered ? 1 : loop->task.size, ring = is_ordered ? loop->task.size + 1 : 1;
  Partition parts[count];
  IterationProgress progress[ring];
  for (int i = 0; i < count; i++) {
    atomic_init(&parts[i].next, part_start(total, i, count));
    parts[i].end = part_start(total, i + 1, count);
  }
  for (int i = 0; i < ring; i++) atomic_init(&progress[i].finished, INT64_MIN);
  loop->parts = parts;
  loop->progress = progress;
  loop->fraction = is_ordered ? INT64_MAX : loop->sharing == SHARING_UNEVEN ? UNEVEN_FRACTION : EVEN_FRACTION;
  loop->grain = is_ordered ? 1 : total / count / (loop->fraction * GRAINS_PER_FRACTION) + 1;
  thread->is_in_team = true;
  run_shares(loop, thread);
  task_finish(&loop->task, thread);
  thread->is_in_team = false;
}

int pool_run(Thread *thread, LoopBody *body, void *record, int64_t total, int threads, Sharing sharing) {
  if (total <= 0) return 0;
  if (threads != 1 && !thread->is_in_team) {
    ParallelLoop loop = {{.run = run_on_worker}, thread->call, body, record, .sharing = sharing};
    task_prepare(&loop.task, thread->call, threads, total);
    if (loop.task.size > 1) {
      run_on_team(&loop, thread, total);
      return loop.call->has_failed;
    }
  }
  Share *outer = thread->share;
  thread->share = NULL;
  int status = body(thread, record, &(Share){.end = total});
  thread->share = outer;
  return status;
}
