// States a space as an isl set with one dimension for each variable. A definition that isl cannot say, such as a
// product, or a sum that may wrap round, is left out: the set only grows by that, so every answer stays safe.
//   q = floordiv(i, 4),  m = min(q, n)      →      4q ≤ i ≤ 4q + 3,  (m = q ≤ n  or  m = n ≤ q)
#include "sair/index/exact.h"

#include "sair/index/range.h"

#include <isl/aff.h>
#include <isl/ilp.h>
#include <isl/local_space.h>
#include <isl/options.h>
#include <isl/set.h>
#include <isl/space.h>
#include <isl/val.h>

_Static_assert(sizeof(long) == sizeof(int64_t), "isl takes and gives its numbers as `long`");

enum { MAX_VARIABLES = 48, MAX_DISJUNCTIONS = 6, MAX_OPERATIONS = 30000 };

typedef struct {
  const void *variable;
  VariableDefinition definition;
  bool is_stated; // All of its operands have a dimension.
  // Whether the variable may lie below, or above, what its definition gives with floored, exact arithmetic.
  bool may_fall, may_rise;
} IslDimension;

typedef struct {
  const IndexSpace *space;
  int count, disjunctions;
  IslDimension dimensions[MAX_VARIABLES];
  isl_ctx *isl;
} IslProblem;

static int position_of(const IslProblem *p, const void *variable) {
  int position = 0;
  while (position < p->count && p->dimensions[position].variable != variable) position++;
  return position;
}

// False if there is no room for them all.
static bool add_variables(IslProblem *p, const Linear *sum) {
  FOR_EACH_TERM (term, sum) {
    if (position_of(p, term->variable) < p->count) continue;
    if (p->count == MAX_VARIABLES) return false;
    p->dimensions[p->count++].variable = term->variable;
  }
  return true;
}

static void describe(IslProblem *p, IslDimension *dimension) {
  const VariableDefinition *definition = &dimension->definition;
  const Linear *left = &definition->left;
  space_define(p->space, dimension->variable, &dimension->definition);
  dimension->may_fall = dimension->may_rise = false;
  if (definition->kind == VARIABLE_SUM) {
    dimension->may_fall = !range_is_at_most(p->space, left, definition->range.greatest);
    dimension->may_rise = !range_is_at_least(p->space, left, definition->range.least);
  } else if (definition->kind == VARIABLE_QUOTIENT || definition->kind == VARIABLE_REMAINDER) {
    dimension->may_fall = dimension->may_rise =
        definition->division != DIVISION_FLOORED && !range_is_at_least(p->space, left, 0);
    dimension->may_fall |= definition->right.count || definition->right.constant <= 0;
  }
  dimension->is_stated = definition->kind != VARIABLE_PRODUCT;
  for (int i = 0; i < COUNT_OF(definition->operands); i++)
    dimension->is_stated = dimension->is_stated && add_variables(p, &definition->operands[i]);
}

// A space's functions may jump out for lack of memory, so all of them run before isl allocates anything.
// Each query has an `isl_ctx` of its own, since threads cannot share one, and its errors are silent, since isl would
// print them.
static bool problem_begin(IslProblem *p, const IndexSpace *space, const Linear *subject) {
  p->space = space;
  p->count = p->disjunctions = 0;
  if (!add_variables(p, subject)) return false;
  for (int i = 0; i < space->fact_count; i++) add_variables(p, &space->facts[i]);
  for (int i = 0; i < p->count; i++) describe(p, &p->dimensions[i]);
  if (!(p->isl = isl_ctx_alloc())) return false;
  isl_options_set_on_error(p->isl, ISL_ON_ERROR_CONTINUE);
  isl_ctx_set_max_operations(p->isl, MAX_OPERATIONS);
  return true;
}

// From here on, an error or the cap turns each result into null, which isl's functions pass on.

static isl_val *number(const IslProblem *p, int64_t value) { return isl_val_int_from_si(p->isl, value); }

static isl_aff *expression(const IslProblem *p, const Linear *sum) {
  isl_local_space *domain = isl_local_space_from_space(isl_space_set_alloc(p->isl, 0, p->count));
  isl_aff *aff = isl_aff_val_on_domain(domain, number(p, sum->constant));
  FOR_EACH_TERM (term, sum)
    aff = isl_aff_set_coefficient_val(aff, isl_dim_in, position_of(p, term->variable), number(p, term->coefficient));
  return aff;
}

static isl_set *at_most(const IslProblem *p, const Linear *left, const Linear *right) {
  return isl_aff_le_set(expression(p, left), expression(p, right));
}

static isl_set *less(const IslProblem *p, const Linear *left, const Linear *right) {
  return isl_aff_lt_set(expression(p, left), expression(p, right));
}

static isl_set *equal(const IslProblem *p, const Linear *left, isl_aff *right) {
  return isl_aff_eq_set(expression(p, left), right);
}

static isl_set *everything(const IslProblem *p) { return isl_set_universe(isl_space_set_alloc(p->isl, 0, p->count)); }

static isl_set *index_set(const IslProblem *p, const Linear *self, const VariableDefinition *index) {
  isl_set *set = isl_set_intersect(at_most(p, &index->left, self), less(p, self, &index->right));
  if (index->step <= 1) return set;
  isl_aff *offset = isl_aff_sub(expression(p, self), expression(p, &index->left));
  return isl_set_intersect(set, equal(p, &(Linear){0}, isl_aff_mod_val(offset, number(p, index->step))));
}

static isl_set *sum_set(const IslProblem *p, const Linear *self, const IslDimension *sum) {
  const Linear *left = &sum->definition.left;
  if (sum->may_fall) return sum->may_rise ? everything(p) : at_most(p, self, left);
  return sum->may_rise ? at_most(p, left, self) : equal(p, self, expression(p, left));
}

static isl_set *division_set(const IslProblem *p, const Linear *self, const IslDimension *division) {
  const VariableDefinition *definition = &division->definition;
  if (division->may_fall) return everything(p);
  isl_aff *dividend = expression(p, &definition->left);
  isl_val *divisor = number(p, definition->right.constant);
  return equal(p, self,
               definition->kind == VARIABLE_REMAINDER ? isl_aff_mod_val(dividend, divisor)
                                                      : isl_aff_floor(isl_aff_scale_down_val(dividend, divisor)));
}

static isl_set *choice_set(IslProblem *p, const Linear *self, const VariableDefinition *choice) {
  const Linear zero = {0}, *left = &choice->left, *right = &choice->right;
  const Linear *low = choice->kind == VARIABLE_MIN ? left : choice->kind == VARIABLE_MAX ? right : &zero;
  const Linear *high = choice->kind == VARIABLE_MIN ? right : choice->kind == VARIABLE_MAX ? left : &choice->condition;
  if (p->disjunctions++ >= MAX_DISJUNCTIONS) return everything(p);
  isl_set *is_left = equal(p, self, expression(p, left)), *is_right = equal(p, self, expression(p, right));
  if (choice->kind == VARIABLE_CHOICE && !choice->has_condition) return isl_set_union(is_left, is_right);
  return isl_set_union(isl_set_intersect(is_left, at_most(p, low, high)),
                       isl_set_intersect(is_right, less(p, high, low)));
}

static isl_set *definition_set(IslProblem *p, const Linear *self, const IslDimension *dimension) {
  switch (dimension->is_stated ? dimension->definition.kind : VARIABLE_FREE) {
  case VARIABLE_FREE: return everything(p);
  case VARIABLE_INDEX: return index_set(p, self, &dimension->definition);
  case VARIABLE_SUM: return sum_set(p, self, dimension);
  case VARIABLE_QUOTIENT:
  case VARIABLE_REMAINDER: return division_set(p, self, dimension);
  default: return choice_set(p, self, &dimension->definition);
  }
}

static bool has_dimensions(const IslProblem *p, const Linear *sum) {
  FOR_EACH_TERM (term, sum)
    if (position_of(p, term->variable) == p->count) return false;
  return true;
}

static isl_set *problem_set(IslProblem *p) {
  isl_set *set = everything(p);
  for (const Linear *fact = p->space->facts; fact < p->space->facts + p->space->fact_count; fact++)
    if (has_dimensions(p, fact)) set = isl_set_intersect(set, at_most(p, &(Linear){0}, fact));
  for (const IslDimension *dimension = p->dimensions; dimension < p->dimensions + p->count; dimension++) {
    Linear self = linear_variable(dimension->variable);
    Range range = dimension->definition.range;
    if (range.least > INT64_MIN) set = isl_set_intersect(set, at_most(p, &(Linear){.constant = range.least}, &self));
    if (range.greatest < INT64_MAX)
      set = isl_set_intersect(set, at_most(p, &self, &(Linear){.constant = range.greatest}));
    set = isl_set_intersect(set, definition_set(p, &self, dimension));
  }
  return set;
}

static bool is_never_negative(const IndexSpace *space, const Linear *sum) {
  IslProblem p;
  if (!problem_begin(&p, space, sum)) return false;
  isl_set *negative = less(&p, sum, &(Linear){0});
  negative = isl_set_intersect(problem_set(&p), negative);
  bool is_empty = isl_set_is_empty(negative) == isl_bool_true && isl_ctx_last_error(p.isl) == isl_error_none;
  isl_set_free(negative);
  isl_ctx_free(p.isl);
  return is_empty;
}

bool exact_is_empty(const IndexSpace *space) { return is_never_negative(space, &(Linear){.constant = -1}); }

bool exact_is_nonnegative(const IndexSpace *space, const Linear *sum) {
  return range_is_at_least(space, sum, 0) || is_never_negative(space, sum);
}

// Frees `extreme`, which is NaN for an empty set.
static int64_t bound_from(isl_val *extreme, int64_t if_unknown, int64_t if_empty) {
  bool fits = isl_val_is_int(extreme) == isl_bool_true && isl_val_cmp_si(extreme, INT64_MIN) > 0 &&
              isl_val_cmp_si(extreme, INT64_MAX) < 0;
  int64_t bound = fits ? isl_val_get_num_si(extreme) : isl_val_is_nan(extreme) == isl_bool_true ? if_empty : if_unknown;
  isl_val_free(extreme);
  return bound;
}

Range exact_range(const IndexSpace *space, const Linear *sum) {
  IslProblem p;
  if (!problem_begin(&p, space, sum)) return ANY_INTEGER;
  isl_set *set = problem_set(&p);
  isl_aff *objective = expression(&p, sum);
  Range range = {.least = bound_from(isl_set_min_val(set, objective), INT64_MIN, INT64_MAX)};
  range.greatest = bound_from(isl_set_max_val(set, objective), INT64_MAX, INT64_MIN);
  if (isl_ctx_last_error(p.isl) != isl_error_none) range = ANY_INTEGER;
  isl_aff_free(objective);
  isl_set_free(set);
  isl_ctx_free(p.isl);
  return range;
}
