// Shares the iterations of a loop among threads. Each thread has a part that it starts on, the same in every call, so
// that its cache stays useful. It claims that part piece by piece, and then helps with the others.
//   part 0: [first claim        |second    |third|…]   part 1: [first claim        |second    |third|…]
#include "embedded/workers.h"
#include "sair/support/limits.h"
#include "sair/support/machine.h"

// A claim takes this fraction of what is left of a part, but not less than a grain.
enum { EVEN_FRACTION = 2, UNEVEN_FRACTION = 8, GRAINS_PER_FRACTION = 16 };

typedef struct {
  _Alignas(CACHE_LINE_BYTES) _Atomic int64_t next;
  int64_t end;
} Part;

typedef struct Job {
  Task task;
  Call *call;
  LoopBody *body;
  void *record;
  int64_t fraction, grain;
  Part *parts;
} Job;

static bool claim_from(const Job *job, Part *part, Share *share) {
  for (int64_t next = atomic_load_explicit(&part->next, memory_order_relaxed); next < part->end;) {
    int64_t left = part->end - next, count = left / job->fraction;
    if (count < job->grain) count = job->grain < left ? job->grain : left;
    if (!atomic_compare_exchange_weak_explicit(&part->next, &next, next + count, memory_order_relaxed,
                                               memory_order_relaxed))
      continue;
    share->begin = next;
    share->end = next + count;
    return true;
  }
  return false;
}

int pool_claim(Thread *thread, Share *share) {
  Job *job = share->job;
  if (!job || job->call->has_failed) return false;
  int size = job->task.size;
  for (int i = 0; i < size; i++) {
    if (!claim_from(job, &job->parts[(thread->number + i) % size], share)) continue;
    if (!thread->number) task_offer(&job->task);
    return true;
  }
  return false;
}

static void take_part(Job *job, Thread *thread) {
  Share share = {.job = job};
  if (pool_claim(thread, &share)) job->body(thread, job->record, &share);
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
  int count = job->task.size;
  Part parts[count];
  for (int i = 0; i < count; i++) {
    atomic_init(&parts[i].next, part_start(total, i, count));
    parts[i].end = part_start(total, i + 1, count);
  }
  job->parts = parts;
  job->grain = total / count / (job->fraction * GRAINS_PER_FRACTION) + 1;
  thread->is_in_team = true;
  take_part(job, thread);
  task_finish(&job->task, thread);
  thread->is_in_team = false;
}

int pool_run(Thread *thread, LoopBody *body, void *record, int64_t total, int threads, int is_uneven) {
  if (total <= 0) return 0;
  if (threads != 1 && !thread->is_in_team) {
    Job job = {{.run = help}, thread->call, body, record, .fraction = is_uneven ? UNEVEN_FRACTION : EVEN_FRACTION};
    task_prepare(&job.task, threads, total);
    if (job.task.size > 1) {
      run_job(&job, thread, total);
      return job.call->has_failed;
    }
  }
  return body(thread, record, &(Share){0, total, NULL});
}
