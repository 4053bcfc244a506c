// A subscript that is linear has its extremes at the corners of its indices' ranges. To prove `k < m` for
// `k in i + 1..m`, take `m - 1 - k`, replace each index, innermost first, by the end of its range that makes the sum
// least, and see that what is left cannot be negative.
#include "frontend/notation/bounds.h"

#include "frontend/notation/emitter.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_VARIABLES = 2 * MAX_RANK, LARGEST_COEFFICIENT = 1 << 30 };
#define LONGEST_SPAN (INT64_MAX / MOST_VARIABLES)

// A constant, plus multiples of indices and invariants.
typedef struct {
  int64_t constant;
  int count;
  struct Multiple {
    const Index *index;
    const Invariant *invariant;
    int64_t coefficient;
  } multiples[MOST_VARIABLES];
} Sum;

static bool is_small(int64_t value) { return value > -LARGEST_COEFFICIENT && value < LARGEST_COEFFICIENT; }

static bool add_constant(Sum *sum, int64_t value, int64_t scale) {
  return is_small(value) && is_small(sum->constant += value * scale);
}

static bool add_multiple(Sum *sum, const Index *index, const Invariant *invariant, int64_t scale) {
  int i = 0;
  while (i < sum->count && (sum->multiples[i].index != index || sum->multiples[i].invariant != invariant)) i++;
  if (i == MOST_VARIABLES) return false;
  if (i == sum->count) sum->multiples[sum->count++] = (struct Multiple){index, invariant, 0};
  bool ok = is_small(sum->multiples[i].coefficient += scale);
  if (!sum->multiples[i].coefficient) sum->multiples[i] = sum->multiples[--sum->count];
  return ok;
}

static bool add_term(Sum *sum, const Term *term, int64_t scale, Term *const *subscripts);

static bool add_chain(Sum *sum, const Term *term, int64_t scale, Term *const *subscripts) {
  if (term->links->operation->kinds[FAMILY_SIGNED] != OP_MULI) {
    for (int i = 0; i < term->count; i++) {
      OpKind kind = i ? term->links[i - 1].operation->kinds[FAMILY_SIGNED] : OP_ADDI;
      if ((kind != OP_ADDI && kind != OP_SUBI) ||
          !add_term(sum, term->operands[i], kind == OP_ADDI ? scale : -scale, subscripts))
        return false;
    }
    return true;
  }
  const Term *scaled = NULL;
  for (int i = 0; i < term->count; i++) {
    const Term *factor = term->operands[i];
    if (i && term->links[i - 1].operation->kinds[FAMILY_SIGNED] != OP_MULI) return false;
    if (factor->kind != TERM_LITERAL ? scaled != NULL : !is_small(factor->bits) || !is_small(scale *= factor->bits))
      return false;
    if (factor->kind != TERM_LITERAL) scaled = factor;
  }
  return scaled && add_term(sum, scaled, scale, subscripts);
}

// Adds `scale * term`; false if that is not linear. If `subscripts` are given, they stand for the term's indices.
static bool add_term(Sum *sum, const Term *term, int64_t scale, Term *const *subscripts) {
  switch (term->kind) {
  case TERM_LITERAL: return add_constant(sum, term->bits, scale);
  case TERM_CHAIN: return add_chain(sum, term, scale, subscripts);
  case TERM_OPERATION:
    return term->operation.kinds[FAMILY_SIGNED] == OP_SUBI && add_term(sum, term->operands[0], -scale, subscripts);
  case TERM_INVARIANT:
    return term->invariant->name ? add_multiple(sum, NULL, term->invariant, scale)
                                 : add_constant(sum, term->invariant->number, scale);
  case TERM_INDEX:
    return subscripts ? add_term(sum, subscripts[term->index->depth], scale, NULL)
                      : add_multiple(sum, term->index, NULL, scale);
  default: return false;
  }
}

static const struct Multiple *innermost_multiple(const Sum *sum) {
  const struct Multiple *innermost = NULL;
  for (const struct Multiple *m = sum->multiples; m < sum->multiples + sum->count; m++)
    if (m->index && (!innermost || m->index->depth > innermost->index->depth)) innermost = m;
  return innermost;
}

static bool is_never_negative(Sum *sum) {
  for (const struct Multiple *m; (m = innermost_multiple(sum));) {
    const Index *index = m->index;
    int64_t scale = m->coefficient;
    if (!add_multiple(sum, index, NULL, -scale) ||
        !add_term(sum, scale > 0 ? index->lower : index->upper, scale, NULL) ||
        !add_constant(sum, scale > 0 ? 0 : -1, scale))
      return false;
  }
  for (int i = 0; i < sum->count; i++)
    if (sum->multiples[i].coefficient < 0 || !sum->multiples[i].invariant->is_size) return false;
  return sum->constant >= 0;
}

// Whether `sign * (subscript - bound) + constant` is never negative.
static bool proves(const Term *access, int dim, const Term *bound, int sign, int constant) {
  Sum sum = {.constant = constant};
  return add_term(&sum, access->operands[dim], sign, NULL) && add_term(&sum, bound, -sign, access->operands) &&
         is_never_negative(&sum);
}

void prove_bounds(Term *access) {
  access->may_be_low = access->may_be_high = 0;
  for (int dim = 0; dim < access->count; dim++) {
    const Index *range = access->array->dims[dim],
                *alone = access->operands[dim]->kind == TERM_INDEX ? access->operands[dim]->index : NULL;
    if (alone && alone->size && alone->size == range->size) continue;
    access->may_be_low |= (DimSet)!proves(access, dim, range->lower, 1, 0) << dim;
    access->may_be_high |= (DimSet)!proves(access, dim, range->upper, -1, -1) << dim;
  }
}

bool is_offset_from(const Term *subscript, const Index *index, int64_t *offset) {
  Sum sum = {0};
  bool ok = add_term(&sum, subscript, 1, NULL) && add_multiple(&sum, index, NULL, -1) && !sum.count;
  *offset = sum.constant;
  return ok;
}

bool is_mirror_of(const Term *subscript, const Index *index) {
  Sum sum = {.constant = 1};
  return add_term(&sum, subscript, 1, NULL) && add_multiple(&sum, index, NULL, 1) &&
         add_term(&sum, index->upper, -1, NULL) && !sum.count && !sum.constant;
}

// Whether `sign * (subscript - index) + constant` is never negative.
static bool proves_order(const Term *access, const Term *target, int dim, int sign, int constant) {
  Sum sum = {.constant = constant};
  return add_term(&sum, access->operands[dim], sign, NULL) && add_term(&sum, target->operands[dim], -sign, NULL) &&
         is_never_negative(&sum);
}

bool may_look_back(const Term *access, const Term *target) {
  for (int dim = 0; dim < access->count; dim++) {
    const Index *index = target->operands[dim]->index;
    if (proves(access, dim, index->lower, -1, -1) || proves(access, dim, index->upper, 1, 0)) return false;
  }
  for (int dim = 0; dim < access->count && !proves_order(access, target, dim, 1, -1); dim++)
    if (!proves_order(access, target, dim, 1, 0)) return true;
  return false;
}

bool always_looks_back(const Term *access, const Term *target) {
  for (int dim = 0; dim < access->count && proves_order(access, target, dim, -1, 0); dim++)
    if (proves_order(access, target, dim, -1, -1)) return true;
  return false;
}

static const char *fill_in(Arena *arena, const char *message, const char *place, Scalar value) {
  const char *at = strstr(message, place);
  return at ? arena_printf(arena, "%.*s%lld%s", (int)(at - message), message, (long long)value, at + strlen(place))
            : message;
}

// Builds a check that `left predicate right`, or fails if both are constants and it cannot pass.
static bool require(Builder *b, IntPredicate predicate, Value *left, Value *right, const char *message) {
  Arena *arena = b->context->arena;
  Scalar first, second;
  if (value_constant(left, &first) && value_constant(right, &second) &&
      value_equals(build_compare(b, predicate, left, right), 0))
    return diag_error(b->context->diags, b->loc, "%s",
                      fill_in(arena, fill_in(arena, message, "{0}", first), "{1}", second));
  build_check(b, predicate, left, right, "%s", message);
  return true;
}

static bool is_in_doubt(const Term *access, int dim) { return (access->may_be_low | access->may_be_high) >> dim & 1; }

int list_bound_checks(Arena *arena, const Term *access, int dim, BoundCheck checks[static 2]) {
  const Array *array = access->array;
  const Index *range = array->dims[dim];
  if (!is_in_doubt(access, dim)) return 0;
  if (range->size) { // As unsigned, a negative subscript is too large as well.
    const char *length = describe_length(arena, array, dim, "{1}");
    checks[0] = (BoundCheck){CMPI_ULT, range->upper,
                             arena_printf(arena, "%s has %s, but is indexed at {0}", array->name, length)};
    return 1;
  }
  for (int is_upper = 0; is_upper < 2; is_upper++)
    checks[is_upper] = (BoundCheck){is_upper ? CMPI_SLT : CMPI_SGE, is_upper ? range->upper : range->lower,
                                    arena_printf(arena, "the range of %s in %s %s {1}, but it is indexed at {0}",
                                                 range->name, array->name, is_upper ? "ends before" : "starts at")};
  return 2;
}

static void mark_checked(Term *access, int dim) {
  access->may_be_low &= ~((DimSet)1 << dim);
  access->may_be_high &= ~((DimSet)1 << dim);
}

bool require_lengths(Builder *entry, Term *access) {
  Arena *arena = entry->context->arena;
  entry->loc = access->loc;
  for (int dim = 0; dim < access->count; dim++) {
    const Invariant *size = access->array->dims[dim]->size;
    const Index *index = access->operands[dim]->kind == TERM_INDEX ? access->operands[dim]->index : NULL;
    bool must_match = access->must_match >> dim & 1;
    if (!size || !index || index->is_given || !index->size || size == index->size) continue;
    if (!must_match && !is_in_doubt(access, dim)) continue;
    const char *message = arena_printf(arena, "%s has %s, but %s runs over {1}, from %s", access->array->name,
                                       describe_length(arena, access->array, dim, "{0}"), index->name, index->origin);
    if (!require(entry, must_match ? CMPI_EQ : CMPI_SGE, size->value, index->size->value, message)) return false;
    mark_checked(access, dim);
  }
  return true;
}

static bool is_box(Index *const *indices, int count) {
  for (int i = 0; i < count; i++) {
    const Term *lower = indices[i]->lower, *upper = indices[i]->upper;
    if (!term_is_invariant(lower) || !term_is_invariant(upper) || lower->may_fault || upper->may_fault) return false;
  }
  return true;
}

static Value *build_is_empty(Builder *b, Index *const *indices, int count) {
  Value *is_empty = build_bool(b, false);
  for (int i = 0; i < count; i++) {
    Value *lower = emit_invariant(b, indices[i]->lower), *upper = emit_invariant(b, indices[i]->upper);
    is_empty = build_binary(b, OP_ORI, is_empty, build_compare(b, CMPI_SLE, upper, lower));
  }
  return is_empty;
}

static Value *build_extreme(Builder *b, const Sum *sum, bool is_highest) {
  Value *extreme = build_index(b, sum->constant);
  for (const struct Multiple *m = sum->multiples; m < sum->multiples + sum->count; m++) {
    Value *value = !m->index ? m->invariant->value
                   : (m->coefficient > 0) == is_highest
                       ? build_binary_int(b, OP_SUBI, emit_invariant(b, m->index->upper), 1)
                       : emit_invariant(b, m->index->lower);
    extreme = build_binary(b, OP_ADDI, build_binary_int(b, OP_MULI, value, m->coefficient), extreme);
  }
  return extreme;
}

// `left predicate right` holds, unless the box is empty. Then it passes as `0 < 1`, or as `1 >= 0`.
static bool require_unless(Builder *b, Value *is_empty, BoundCheck check, Value *left, Value *right) {
  left = build_select(b, is_empty, build_index(b, check.predicate == CMPI_SGE), left);
  right = build_select(b, is_empty, build_index(b, check.predicate != CMPI_SGE), right);
  return require(b, check.predicate, left, right, check.message);
}

static bool require_corner(Builder *b, const Term *access, int dim, Value *subscript, Value *is_empty) {
  BoundCheck checks[2];
  int count = list_bound_checks(b->context->arena, access, dim, checks);
  for (int i = 0; i < count; i++)
    if (!require_unless(b, is_empty, checks[i], subscript, emit_invariant(b, checks[i].bound))) return false;
  return true;
}

// Both ends of a subscript can be inside because it wraps around, as `4 * i` does for `i in 0..2^62 + 1`. No array is
// as long as the span that this takes, nor is the range of an index that has a size.
static bool require_no_wrapping(Builder *b, const Term *access, const Sum *sum, Value *is_empty) {
  for (const struct Multiple *m = sum->multiples; m < sum->multiples + sum->count; m++) {
    if (!m->index || m->index->size) continue;
    Value *lower = emit_invariant(b, m->index->lower), *upper = emit_invariant(b, m->index->upper);
    Value *count = build_binary(b, OP_SUBI, upper, lower),
          *limit = build_index(b, LONGEST_SPAN / llabs(m->coefficient));
    const char *message = arena_printf(b->context->arena, "%s runs over {0} values, which leaves %s", m->index->name,
                                       access->array->name);
    if (!require_unless(b, is_empty, (BoundCheck){CMPI_ULT, .message = message}, count, limit)) return false;
  }
  return true;
}

bool require_extremes(Builder *entry, Term *access, Indices around, IndexSet excusing) {
  Index *indices[MAX_RANK];
  if (!is_box(indices, list_indices(around.innermost, around.set, indices))) return true;
  int count = list_indices(around.innermost, excusing, indices);
  entry->loc = access->loc;
  Value *is_empty = NULL;
  for (int dim = 0; dim < access->count; dim++) {
    Sum sum = {0};
    if (!is_in_doubt(access, dim) || !is_box(&access->array->dims[dim], 1) ||
        !add_term(&sum, access->operands[dim], 1, NULL))
      continue;
    if (!is_empty) is_empty = build_is_empty(entry, indices, count);
    if ((access->may_be_low >> dim & 1) &&
        !require_corner(entry, access, dim, build_extreme(entry, &sum, false), is_empty))
      return false;
    if (!require_corner(entry, access, dim, build_extreme(entry, &sum, true), is_empty) ||
        !require_no_wrapping(entry, access, &sum, is_empty))
      return false;
    mark_checked(access, dim);
  }
  return true;
}
