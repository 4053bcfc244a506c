// What the variables of a sum stand for. Each stage has variables of its own (values of the IR, loops of a plan,
// dimensions of an affine map), and describes them on demand, so that none translates its program to ask a question.
// Sums are exact: where the machine wraps round, a variable's definition says so.
#pragma once

#include "sair/index/linear.h"

// From `least` to `greatest`, both included. As a result, INT64_MIN and INT64_MAX also stand for no bound.
typedef struct {
  int64_t least, greatest;
} Range;

#define ANY_INTEGER ((Range){INT64_MIN, INT64_MAX})
static inline bool range_is_empty(Range range) { return range.least > range.greatest; }

typedef enum {
  VARIABLE_FREE,      // Anything in its range.
  VARIABLE_INDEX,     // From `left` to before `right`, in steps of `step`; of any positive size if that is 0.
  VARIABLE_SUM,       // `left`, wrapped round into its range.
  VARIABLE_PRODUCT,   // `left · right`, likewise.
  VARIABLE_QUOTIENT,  // Of `left` by `right`, a positive constant.
  VARIABLE_REMAINDER, // Of `left` by `right`, which is not 0.
  VARIABLE_MIN,
  VARIABLE_MAX,
  VARIABLE_CHOICE, // `left` or `right`. If it has a condition, `left` exactly where that is not negative.
} VariableKind;

// All three kinds of division agree where no operand is negative.
typedef enum { DIVISION_FLOORED, DIVISION_TRUNCATED, DIVISION_UNSIGNED } Division;

typedef struct {
  VariableKind kind;
  Range range; // Holds the variable's value, whatever its kind.
  Division division;
  int64_t step;
  bool has_condition;
  union {
    struct {
      Linear left, right, condition;
    };
    Linear operands[3];
  };
} VariableDefinition;

enum { MAX_SPACE_FACTS = 32 };

// A client embeds this as the first member of its own state. Its functions may be asked the same question many times.
typedef struct IndexSpace IndexSpace;
struct IndexSpace {
  // A variable's depth is not negative, and no less than that of any variable in its definition. The number of loops
  // around it will do.
  int (*depth)(const IndexSpace *space, const void *variable);
  // Fills in `definition`, which arrives as a free variable of any value.
  void (*define)(const IndexSpace *space, const void *variable, VariableDefinition *definition);
  // Sums that are not negative at the place in question, as its guards show. At most MAX_SPACE_FACTS are heeded.
  const Linear *facts;
  int fact_count;
};

// A definition is large and mostly unused, so it is filled in where it lies, and its spare terms are not zeroed.
static inline void space_define(const IndexSpace *space, const void *variable, VariableDefinition *definition) {
  definition->kind = VARIABLE_FREE;
  definition->range = ANY_INTEGER;
  definition->division = DIVISION_FLOORED;
  definition->step = 0;
  definition->has_condition = false;
  for (int i = 0; i < COUNT_OF(definition->operands); i++) definition->operands[i] = linear_constant(0);
  space->define(space, variable, definition);
}
