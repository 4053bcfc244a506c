// Shares the iterations of a loop among threads. Each thread has a part that it starts on, the same in every call, so
// that its cache stays useful. It claims that part piece by piece, and then helps with the others.
//   part 0: [first claim        |second    |third|…]   part 1: [first claim        |second    |third|…]
// An ordered loop is one part. Whatever an iteration waits for has been claimed, so some thread is at work on it.
#include "embedded/workers.h"
#include "sair/support/support.h"

// A claim takes this fraction of what is left of a part, but not less than a grain.
enum { EVEN_FRACTION = 2, UNEVEN_FRACTION = 8, GRAINS_PER_FRACTION = 16 };

typedef struct {
  _Alignas(CACHE_LINE_BYTES) _Atomic int64_t next;
  int64_t end;
} Part;

// How far an iteration of an ordered loop has come. They end in order, so a ring with one to spare serves them all.
typedef struct {
  _Alignas(CACHE_LINE_BYTES) _Atomic int64_t finished;
} Progress;

typedef struct Job {
  Task task;
  Call *call;
  LoopBody *body;
  void *record;
  Sharing sharing;
  int64_t fraction, grain;
  Part *parts;
  int part_count;
  Progress *progress;
} Job;

static bool claim_from(const Job *job, Part *part, Share *share) {
  for (int64_t next = atomic_load_explicit(&part->next, memory_order_relaxed); next < part->end;) {
    int64_t left = part->end - next, count = left / job->fraction;
    if (count < job->grain) count = job->grain < left ? job->grain : left;
    if (!atomic_compare_exchange_weak_explicit(&part->next, &next, next + count, memory_order_acq_rel,
                                               memory_order_relaxed))
      continue;
    share->begin = next;
    share->end = next + count;
    return true;
  }
  return false;
}

static _Atomic int64_t *progress_of(const Job *job, int64_t iteration) {
  return &job->progress[iteration % (job->task.size + 1)].finished;
}

// False if the call fails meanwhile.
static bool follow(Thread *thread, Share *share, int64_t position) {
  for (Wait wait = {0}; share->cleared < position;) {
    share->cleared = atomic_load_explicit(progress_of(share->job, share->begin - 1), memory_order_acquire);
    if (share->cleared < position && !wait_briefly(&wait) && !call_poll(thread)) return false;
  }
  return true;
}

int pool_await(Thread *thread, int64_t position) {
  Share *share = thread->share;
  if (!share) return 0;
  atomic_store_explicit(progress_of(share->job, share->begin), share->position, memory_order_release);
  share->position = position;
  return !follow(thread, share, position);
}

static bool end_in_order(Thread *thread, Share *share) {
  if (!follow(thread, share, INT64_MAX)) return false;
  if (share->begin) atomic_store_explicit(progress_of(share->job, share->begin - 1), INT64_MIN, memory_order_relaxed);
  atomic_store_explicit(progress_of(share->job, share->begin), INT64_MAX, memory_order_release);
  return true;
}

static bool claim(Thread *thread, Share *share) {
  Job *job = share->job;
  for (int i = 0; i < job->part_count && !job->call->has_failed; i++) {
    if (!claim_from(job, &job->parts[(thread->number + i) % job->part_count], share)) continue;
    if (!thread->number) task_offer(&job->task);
    share->position = INT64_MIN;
    share->cleared = share->begin ? INT64_MIN : INT64_MAX;
    return true;
  }
  return false;
}

int pool_claim(Thread *thread, Share *share) {
  const Job *job = share->job;
  return job && (job->sharing != SHARING_ORDERED || end_in_order(thread, share)) && claim(thread, share);
}

static void take_part(Job *job, Thread *thread) {
  Share share = {.job = job};
  thread->share = job->sharing == SHARING_ORDERED ? &share : NULL;
  if (claim(thread, &share)) job->body(thread, job->record, &share);
  thread->share = NULL;
}

static void help(Task *task, int number) {
  Job *job = (Job *)task;
  uintptr_t limit = (uintptr_t)__builtin_frame_address(0) - MAX_CALL_STACK_BYTES;
  take_part(job, &(Thread){job->call, FULL_FUEL, limit, number, .is_in_team = true});
}

// Where the number does not divide, the last parts have one iteration more: the very last is often a short tile.
static int64_t part_start(int64_t total, int part, int count) {
  int64_t extra = part + total % count - count;
  return part * (total / count) + (extra > 0 ? extra : 0);
}

static void run_job(Job *job, Thread *thread, int64_t total) {
  bool is_ordered = job->sharing == SHARING_ORDERED;
  int count = job->part_count = is_ordered ? 1 : job->task.size, ring = is_ordered ? job->task.size + 1 : 1;
  Part parts[count];
  Progress progress[ring];
  for (int i = 0; i < count; i++) {
    atomic_init(&parts[i].next, part_start(total, i, count));
    parts[i].end = part_start(total, i + 1, count);
  }
  for (int i = 0; i < ring; i++) atomic_init(&progress[i].finished, INT64_MIN);
  job->parts = parts;
  job->progress = progress;
  job->fraction = is_ordered ? INT64_MAX : job->sharing == SHARING_UNEVEN ? UNEVEN_FRACTION : EVEN_FRACTION;
  job->grain = is_ordered ? 1 : total / count / (job->fraction * GRAINS_PER_FRACTION) + 1;
  thread->is_in_team = true;
  take_part(job, thread);
  task_finish(&job->task, thread);
  thread->is_in_team = false;
}

int pool_run(Thread *thread, LoopBody *body, void *record, int64_t total, int threads, Sharing sharing) {
  if (total <= 0) return 0;
  if (threads != 1 && !thread->is_in_team) {
    Job job = {{.run = help}, thread->call, body, record, .sharing = sharing};
    task_prepare(&job.task, threads, total);
    if (job.task.size > 1) {
      run_job(&job, thread, total);
      return job.call->has_failed;
    }
  }
  Share *outer = thread->share;
  thread->share = NULL;
  int status = body(thread, record, &(Share){.end = total});
  thread->share = outer;
  return status;
}
