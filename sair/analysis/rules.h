// The rules that decisions must keep, by name. docs/decisions.md says what each demands.
#pragma once

#include "sair/ir/ir.h"

// clang-format off
#define DECISION_RULES(X) \
  X(KNOWN_KEYS,             "known-keys") \
  X(COMPUTE_ONLY,           "compute-only") \
  X(INSTANCES_EXIST,        "instances-exist") \
  X(OWN_EXPANSION,          "own-expansion") \
  X(NEST_COVERS_DOMAIN,     "nest-covers-domain") \
  X(STORAGE_FORM,           "storage-form") \
  X(DEFINED_BEFORE_USE,     "defined-before-use") \
  X(SAME_OUTER_LOOPS,       "same-outer-loops") \
  X(SAME_LOOP_RANGE,        "same-loop-range") \
  X(CONTIGUOUS_LOOP,        "contiguous-loop") \
  X(BOUNDS_BEFORE_LOOP,     "bounds-before-loop") \
  X(UNMIXED_LOOP,           "unmixed-loop") \
  X(FBY_STARTED,            "fby-started") \
  X(SAME_ITERATION,         "same-iteration") \
  X(REDUCTION_FINISHED,     "reduction-finished") \
  X(INIT_OUTSIDE,           "init-outside") \
  X(STEP_FINISHED,          "step-finished") \
  X(UNIQUE_BUFFER_NAME,     "unique-buffer-name") \
  X(SAME_BUFFER_SHAPE,      "same-buffer-shape") \
  X(SHARED_STORAGE,         "shared-storage") \
  X(EXTENT_DEPENDENCES,     "extent-dependences") \
  X(SIZE_BEFORE_WRITE,      "size-before-write") \
  X(MEMREF_BEFORE_WRITE,    "memref-before-write") \
  X(STORAGE_FITS,           "storage-fits") \
  X(UPDATE_IN_PLACE,        "update-in-place") \
  X(NO_OVERWRITE,           "no-overwrite") \
  X(SEQUENTIAL_ORDER,       "sequential-order") \
  X(UPDATE_ONCE,            "update-once") \
  X(NO_REPEATED_WRITE,      "no-repeated-write") \
  X(COMPUTABLE_CYCLES,      "computable-cycles") \
  X(OVERLAPPING_MEMREFS,    "overlapping-memrefs") \
  X(INDEPENDENT_ITERATIONS, "independent-iterations") \
  X(STAGE_ORDER,            "stage-order") \
  X(WINDOW_FITS,            "window-fits") \
  X(INDEPENDENT_STRIPS,     "independent-strips") \
  X(SKEW_ORDER,             "skew-order") \
  X(PRIVATE_UPDATES,        "private-updates")
// clang-format on

#define AS_RULE(rule, name) RULE_##rule,
typedef enum { DECISION_RULES(AS_RULE) RULE_COUNT } DecisionRule;
#undef AS_RULE

// A test may waive a rule to show that results go wrong without it. Rules that the compiler itself relies on do not
// ask.
static inline bool rule_applies(const Context *context, DecisionRule rule) {
  return !(context->waived_rules >> rule & 1);
}
