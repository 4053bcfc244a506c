// The rules that decisions must keep, by name, and what their checks share. docs/reference/decisions.md says what
// each rule demands.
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

// A test may waive a rule, to show that results go wrong without it. A rule that later steps rely on is checked
// regardless.
static inline bool rule_applies(const Context *context, DecisionRule rule) {
  return !(context->waived_rules >> rule & 1);
}

#define NODE_ERROR(plan, node, ...) diag_error((plan)->context->diags, (node)->op->loc, __VA_ARGS__)
#define NODE_NOTE(plan, node, ...) diag_note((plan)->context->diags, (node)->op->loc, __VA_ARGS__)

// A key that a dictionary of decisions may have.
typedef struct {
  const char *name; // Null ends the table.
  AttrKind kind;    // ATTR_SCALAR means an i64, and ATTR_INSTANCE any source.
  const char *expected;
  bool is_required;
} AttrKey;

// Checks a dictionary against a table of its keys. `what` names the dictionary in the error.
bool check_keys(Context *context, Location loc, const Attr *dict, const AttrKey *keys, const char *what);
