// What cannot be proved of a subscript that is linear, in indices with fixed ranges, is checked at the corners of those
// ranges. Subscripts that differ by a constant share their checks, so a stencil of any width has two for each
// dimension.
#include "frontend/notation/bounds.h"

#include "frontend/notation/emitter.h"
#include "sair/index/range.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_COEFFICIENT = 1 << 30 };
#define LONGEST_SPAN (INT64_MAX / (MAX_LINEAR_TERMS + 1))

// Whether `low + gap <= high`.
static bool is_ordered(const Linear *low, int64_t gap, const Linear *high) {
  Linear difference;
  return linear_difference(high, low, 0, &difference) && range_is_at_least(&notation_space, &difference, gap);
}

void prove_bounds(Sums *sums, Term *access) {
  access->may_be_low = access->may_be_high = 0;
  for (int dim = 0; dim < access->count; dim++) {
    const Index *range = access->array->dims[dim];
    const Term *written = access->operands[dim];
    if (written->kind == TERM_INDEX && range->size && written->index->size == range->size) continue;
    Linear subscript = sum_of_term(sums, written);
    Linear lower = sum_of_bound(sums, range->lower, access->operands),
           upper = sum_of_bound(sums, range->upper, access->operands);
    access->may_be_low |= (DimSet)!is_ordered(&lower, 0, &subscript) << dim;
    access->may_be_high |= (DimSet)!is_ordered(&subscript, 1, &upper) << dim;
  }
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

bool require_lengths(EntryChecks *checks, Term *access) {
  Builder *entry = checks->entry;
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

static Value *build_is_empty(Builder *b, Indices box) {
  Index *indices[MAX_RANK];
  int count = list_indices(box.innermost, box.set, indices);
  Value *is_empty = build_bool(b, false);
  for (int i = 0; i < count; i++) {
    Value *lower = emit_invariant(b, indices[i]->lower), *upper = emit_invariant(b, indices[i]->upper);
    is_empty = build_binary(b, OP_ORI, is_empty, build_compare(b, CMPI_SLE, upper, lower));
  }
  return is_empty;
}

// One end of what a dimension's subscripts reach.
typedef struct {
  Term access; // As it was before its checks were crossed off.
  int64_t constant;
} End;

// The subscripts of one dimension that differ only by a constant, and are excused by the same empty ranges.
typedef struct Span {
  Linear sum;
  int dim;
  Indices excusing;
  End low, high;
} Span;

static Value *build_extreme(Builder *b, const Span *span, bool is_highest) {
  Value *extreme = build_index(b, (is_highest ? span->high : span->low).constant);
  FOR_EACH_TERM (term, &span->sum) {
    const Variable *variable = term->variable;
    Value *value = !variable->index ? variable->invariant->value
                   : (term->coefficient > 0) == is_highest
                       ? build_binary_int(b, OP_SUBI, emit_invariant(b, variable->index->upper), 1)
                       : emit_invariant(b, variable->index->lower);
    extreme = build_binary(b, OP_ADDI, build_binary_int(b, OP_MULI, value, term->coefficient), extreme);
  }
  return extreme;
}

// `left predicate right` holds, unless the box is empty. Then it passes as `0 < 1`, or as `1 >= 0`.
static bool require_unless(Builder *b, Value *is_empty, BoundCheck check, Value *left, Value *right) {
  left = build_select(b, is_empty, build_index(b, check.predicate == CMPI_SGE), left);
  right = build_select(b, is_empty, build_index(b, check.predicate != CMPI_SGE), right);
  return require(b, check.predicate, left, right, check.message);
}

static bool require_corner(Builder *b, const Span *span, bool is_highest, Value *is_empty) {
  const Term *access = is_highest ? &span->high.access : &span->low.access;
  b->loc = access->loc;
  Value *subscript = build_extreme(b, span, is_highest);
  BoundCheck checks[2];
  int count = list_bound_checks(b->context->arena, access, span->dim, checks);
  for (int i = 0; i < count; i++)
    if (!require_unless(b, is_empty, checks[i], subscript, emit_invariant(b, checks[i].bound))) return false;
  return true;
}

// Both ends of a subscript can be inside because it wraps around, as `4 * i` does for `i in 0..2^62 + 1`. No array is
// as long as the span that this takes, nor is the range of an index that has a size.
static bool require_no_wrapping(Builder *b, const Span *span, Value *is_empty) {
  FOR_EACH_TERM (term, &span->sum) {
    const Index *index = ((const Variable *)term->variable)->index;
    if (!index || index->size) continue;
    Value *lower = emit_invariant(b, index->lower), *upper = emit_invariant(b, index->upper);
    Value *count = build_binary(b, OP_SUBI, upper, lower),
          *limit = build_index(b, LONGEST_SPAN / llabs(term->coefficient));
    const char *message = arena_printf(b->context->arena, "%s runs over {0} values, which leaves %s", index->name,
                                       span->high.access.array->name);
    if (!require_unless(b, is_empty, (BoundCheck){CMPI_ULT, .message = message}, count, limit)) return false;
  }
  return true;
}

bool build_extreme_checks(const EntryChecks *checks) {
  Builder *b = checks->entry;
  VEC_EACH (entry, checks->spans) {
    const Span *span = *entry;
    b->loc = span->low.access.loc;
    Value *is_empty = build_is_empty(b, span->excusing);
    if (((span->low.access.may_be_low >> span->dim & 1) && !require_corner(b, span, false, is_empty)) ||
        !require_corner(b, span, true, is_empty) || !require_no_wrapping(b, span, is_empty))
      return false;
  }
  return true;
}

static bool is_small(int64_t value) { return value > -LARGEST_COEFFICIENT && value < LARGEST_COEFFICIENT; }

// Whether the sum is made of indices and `index` parameters, with small factors.
static bool has_corners(const Linear *sum) {
  FOR_EACH_TERM (term, sum) {
    const Variable *variable = term->variable;
    bool is_plain = variable->index || (variable->invariant && variable->invariant->type->ir->kind == TYPE_INDEX);
    if (!is_plain || !is_small(term->coefficient)) return false;
  }
  return is_small(sum->constant);
}

static void widen_span(EntryChecks *checks, const Term *access, int dim, const Linear *sum, Indices excusing) {
  Arena *arena = checks->sums->arena;
  int64_t words[3 + 2 * MAX_LINEAR_TERMS] = {(intptr_t)&access->array->dims[dim], (intptr_t)excusing.innermost,
                                             excusing.set};
  memcpy(words + 3, sum->terms, (size_t)sum->count * sizeof *sum->terms);
  const void *shape = INTERN_ARRAY(checks->entry->context, words, 3 + 2 * sum->count);
  Span *span = map_get(&checks->spans_by_shape, shape);
  End end = {*access, sum->constant};
  if (!span) {
    span = ARENA_NEW(arena, Span, 1);
    *span = (Span){*sum, dim, excusing, end, end};
    map_put(&checks->spans_by_shape, shape, span);
    VEC_PUSH(arena, &checks->spans, span);
  }
  if (end.constant < span->low.constant) span->low = end;
  if (end.constant > span->high.constant) span->high = end;
}

void require_extremes(EntryChecks *checks, Term *access, Indices around, IndexSet excusing) {
  Index *indices[MAX_RANK];
  if (!is_box(indices, list_indices(around.innermost, around.set, indices))) return;
  for (int dim = 0; dim < access->count; dim++) {
    if (!is_in_doubt(access, dim) || !is_box(&access->array->dims[dim], 1)) continue;
    Linear sum = sum_of_term(checks->sums, access->operands[dim]);
    if (!has_corners(&sum)) continue;
    widen_span(checks, access, dim, &sum, (Indices){around.innermost, excusing});
    mark_checked(access, dim);
  }
}
