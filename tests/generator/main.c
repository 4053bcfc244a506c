// Runs trials over a range of seeds. They run in worker processes, so that a crash or a hang is one more finding.
#include "tests/generator/trial.h"

#include "sair/analysis/analysis.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_JOBS = 256, TRIAL_CPU_SECONDS = 120 };

static const char usage[] =
    "usage: generator [OPTION]...\n"
    "  --seed N        the first seed (1)\n"
    "  --count N       how many seeds (1000)\n"
    "  --jobs N        worker processes (1)\n"
    "  --jit-every N   also run one seed in N as machine code (20)\n"
    "  --waive RULE    switch that rule of docs/reference/decisions.md off, and expect wrong results\n"
    "  --formulas      make only formulas, which test relaxed floats\n"
    "  --kernels       make only kernels, which test the scheduler's rewrites\n"
    "  --loops         make only plain loops, which test the raiser\n"
    "  --pipelines     make only stencils that follow each other, perhaps in a time loop\n"
    "  --keep-order    compile formulas with strict floats, and expect wrong sums\n"
    "  --failures N    stop after this many (5)\n"
    "  --brief         report without the programs\n"
    "  --refusals      report illegal decisions too\n"
    "  --print         only print the program of the first seed\n";

typedef struct {
  uint64_t first, count, jobs, failures;
  bool is_brief, reports_refusals, only_prints;
  TrialOptions trial;
} Settings;

// In memory that the workers share.
typedef struct {
  atomic_uint_fast64_t started, verdicts[VERDICT_COUNT];
  uint64_t running[MAX_JOBS]; // The seed of each worker.
} Tally;

static uint64_t failure_count(const Tally *tally) {
  return tally->verdicts[VERDICT_WRONG] + tally->verdicts[VERDICT_BROKEN];
}

static void print_program(const Settings *settings, uint64_t seed) {
  Arena *arena = arena_create();
  Text text = {.arena = arena};
  trial_describe(arena, seed, &settings->trial, &text);
  fputs(text_string(&text), stdout);
  arena_destroy(arena);
}

static void record(const Settings *settings, Tally *tally, uint64_t seed, Verdict verdict, const char *report) {
  static const char *const names[] = {
      [VERDICT_REFUSED] = "refused", [VERDICT_WRONG] = "wrong", [VERDICT_BROKEN] = "broken"};
  tally->verdicts[verdict]++;
  if (verdict < (settings->reports_refusals ? VERDICT_REFUSED : VERDICT_WRONG)) return;
  printf("seed %" PRIu64 " is %s: %s", seed, names[verdict], report);
  fflush(stdout);
  if (!settings->is_brief) print_program(settings, seed);
  fflush(stdout);
}

static void work(const Settings *settings, Tally *tally, int job) {
  for (uint64_t n; failure_count(tally) < settings->failures && (n = tally->started++) < settings->count;) {
    uint64_t seed = tally->running[job] = settings->first + n;
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {.tv_sec = TRIAL_CPU_SECONDS}}, NULL);
    Arena *arena = arena_create();
    Text report = {.arena = arena};
    Verdict verdict = trial_run(arena, seed, &settings->trial, &report);
    record(settings, tally, seed, verdict, text_string(&report));
    arena_destroy(arena);
  }
}

static pid_t start_worker(const Settings *settings, Tally *tally, int job) {
  pid_t worker = fork();
  if (worker > 0) return worker;
  if (worker < 0) {
    perror("generator: cannot start a worker");
    exit(2);
  }
  work(settings, tally, job);
  exit(0);
}

static void supervise(const Settings *settings, Tally *tally) {
  pid_t workers[MAX_JOBS] = {0};
  for (int job = 0; job < (int)settings->jobs; job++) workers[job] = start_worker(settings, tally, job);
  int status;
  for (pid_t ended; (ended = wait(&status)) > 0;) {
    for (int job = 0; status != 0 && job < (int)settings->jobs; job++) {
      if (workers[job] != ended) continue;
      char report[128];
      snprintf(report, sizeof report, "%s\n", WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "The worker failed");
      record(settings, tally, tally->running[job], VERDICT_BROKEN, report);
      workers[job] = start_worker(settings, tally, job);
    }
  }
}

static bool parse_number(const char *text, uint64_t *number) {
  char *end;
  *number = strtoull(text, &end, 10);
  return *text >= '0' && *text <= '9' && !*end;
}

static bool parse_rule(const char *text, uint64_t *rule) {
#define AS_NAME(rule, name) name,
  static const char *const names[] = {DECISION_RULES(AS_NAME)};
  for (*rule = 0; *rule < RULE_COUNT; ++*rule)
    if (strcmp(text, names[*rule]) == 0) return true;
  return false;
}

static bool parse_settings(int argc, char **argv, Settings *settings) {
  static const struct option options[] = {
      {"seed", 1, NULL, 's'},      {"count", 1, NULL, 'c'},      {"jobs", 1, NULL, 'j'},
      {"jit-every", 1, NULL, 'e'}, {"waive", 1, NULL, 'w'},      {"failures", 1, NULL, 'f'},
      {"brief", 0, NULL, 'b'},     {"refusals", 0, NULL, 'r'},   {"print", 0, NULL, 'p'},
      {"formulas", 0, NULL, 'F'},  {"keep-order", 0, NULL, 'k'}, {"kernels", 0, NULL, 'K'},
      {"loops", 0, NULL, 'L'},     {"pipelines", 0, NULL, 'P'},  {0}};
  for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
    uint64_t number = 0;
    if (optarg && !(option == 'w' ? parse_rule : parse_number)(optarg, &number)) return false;
    switch (option) {
    case 's': settings->first = number; break;
    case 'c': settings->count = number; break;
    case 'j': settings->jobs = number; break;
    case 'e': settings->trial.jit_every = (int)number; break;
    case 'w': settings->trial.waived_rules |= UINT64_C(1) << number; break;
    case 'F': settings->trial.family = FAMILY_FORMULAS; break;
    case 'K': settings->trial.family = FAMILY_KERNELS; break;
    case 'L': settings->trial.family = FAMILY_LOOPS; break;
    case 'P': settings->trial.family = FAMILY_PIPELINES; break;
    case 'k': settings->trial.keeps_order = true; break;
    case 'f': settings->failures = number; break;
    case 'b': settings->is_brief = true; break;
    case 'r': settings->reports_refusals = true; break;
    case 'p': settings->only_prints = true; break;
    default: return false;
    }
  }
  return optind == argc && settings->jobs >= 1 && settings->jobs <= MAX_JOBS;
}

int main(int argc, char **argv) {
  Settings settings = {.first = 1, .count = 1000, .jobs = 1, .failures = 5, .trial = {.jit_every = 20}};
  if (!parse_settings(argc, argv, &settings)) {
    fputs(usage, stderr);
    return 2;
  }
  if (settings.only_prints) {
    print_program(&settings, settings.first);
    return 0;
  }
  Tally *tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (tally == MAP_FAILED) {
    perror("generator: cannot share memory with the workers");
    return 2;
  }
  supervise(&settings, tally);
  printf("%" PRIuFAST64 " agree, %" PRIuFAST64 " refused, %" PRIuFAST64 " wrong, %" PRIuFAST64 " broken\n",
         tally->verdicts[VERDICT_AGREES], tally->verdicts[VERDICT_REFUSED], tally->verdicts[VERDICT_WRONG],
         tally->verdicts[VERDICT_BROKEN]);
  return failure_count(tally) > 0;
}
