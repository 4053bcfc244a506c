// What cannot be proved of a linear subscript, in indices with fixed ranges, is asserted on entry, in bare loops over
// those indices. The lowering turns such loops into one test of their corners.
//   Y[i, j] = X[i + 1, j] + X[i + 2, j] + X[i + 3, j]     →     if n > 0 { for i in 0..m { assert i + 3 < rows } }
#include "frontend/notation/direct/bounds.h"

#include "sair/index/range.h"

#include <string.h>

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

static bool is_in_doubt(const Term *access, int dim) { return (access->may_be_low | access->may_be_high) >> dim & 1; }

static void mark_checked(Term *access, int dim) {
  access->may_be_low &= ~((DimSet)1 << dim);
  access->may_be_high &= ~((DimSet)1 << dim);
}

static const char *spell_number(Arena *arena, int64_t number) { return arena_printf(arena, "%lld", (long long)number); }

static const char *describe_overrun(Arena *arena, const Array *array, int dim, bool is_upper, const char *subscript,
                                    const char *bound) {
  const Index *range = array->dims[dim];
  if (range->size)
    return arena_printf(arena, "%s has %s, but is indexed at %s", array->name,
                        describe_length(arena, array, dim, bound), subscript);
  return arena_printf(arena, "the range of %s in %s %s %s, but it is indexed at %s", range->name, array->name,
                      is_upper ? "ends before" : "starts at", bound, subscript);
}

void assert_subscript(Emitter *e, const Term *access, int dim, Value *const *subscripts) {
  Builder *b = &e->b;
  const Index *range = access->array->dims[dim];
  // Against a size one comparison does: as unsigned, a negative subscript is too large as well.
  for (int is_upper = range->size != NULL; is_in_doubt(access, dim) && is_upper < 2; is_upper++) {
    Value *bound = emit_bound_at(e, access->array, is_upper ? range->upper : range->lower, subscripts);
    IntPredicate predicate = range->size ? CMPI_ULT : is_upper ? CMPI_SLT : CMPI_SGE;
    const char *message = describe_overrun(b->context->arena, access->array, dim, is_upper, "{0}", "{1}");
    // The checks on entry cost next to nothing, so they stay in every mode.
    (e->body ? build_bounds_check : build_check)(b, predicate, subscripts[dim], bound, "%s", message);
  }
}

static const char *describe_mismatch(Arena *arena, const Term *access, int dim, const char *length, const char *count) {
  const Index *index = access->operands[dim]->index;
  return arena_printf(arena, "%s has %s, but %s runs over %s, from %s", access->array->name,
                      describe_length(arena, access->array, dim, length), index->name, count, index->origin);
}

bool require_lengths(EntryChecks *checks, Term *access) {
  Builder *b = checks->entry;
  Arena *arena = checks->sums->arena;
  b->loc = access->loc;
  for (int dim = 0; dim < access->count; dim++) {
    const Invariant *size = access->array->dims[dim]->size;
    const Index *index = access->operands[dim]->kind == TERM_INDEX ? access->operands[dim]->index : NULL;
    bool must_match = access->must_match >> dim & 1;
    if (!size || !index || index->is_given || !index->size || size == index->size) continue;
    if (!must_match && !is_in_doubt(access, dim)) continue;
    if (!size->name && !index->size->name)
      return diag_error(b->context->diags, b->loc, "%s",
                        describe_mismatch(arena, access, dim, spell_number(arena, size->number),
                                          spell_number(arena, index->size->number)));
    build_check(b, must_match ? CMPI_EQ : CMPI_SGE, size->value, index->size->value, "%s",
                describe_mismatch(arena, access, dim, "{0}", "{1}"));
    mark_checked(access, dim);
  }
  return true;
}

// One of the two subscripts that the rest of a span lies between.
typedef struct {
  Term access; // As it was before its checks were crossed off.
  Linear sum;
} End;

// The subscripts of one dimension that differ only by a constant, and are excused by the same empty ranges.
typedef struct Span {
  int dim;
  Indices excusing;
  End low, high;
} Span;

static bool is_box(Index *const *indices, int count) {
  for (int i = 0; i < count; i++) {
    const Term *lower = indices[i]->lower, *upper = indices[i]->upper;
    if (!term_is_invariant(lower) || !term_is_invariant(upper) || lower->may_fault || upper->may_fault) return false;
  }
  return true;
}

// Whether the sum is linear in the indices. A small constant keeps the ends of a span from wrapping round.
static bool is_linear(const Linear *sum) {
  FOR_EACH_TERM (term, sum) {
    const Variable *variable = term->variable;
    if (variable->depth && variable->kind != VARIABLE_INDEX) return false;
  }
  return sum->constant > -LONGEST_ARRAY && sum->constant < LONGEST_ARRAY;
}

static void widen_span(EntryChecks *checks, End end, int dim, Indices excusing) {
  Arena *arena = checks->sums->arena;
  int64_t words[3 + 2 * MAX_LINEAR_TERMS] = {(intptr_t)&end.access.array->dims[dim], (intptr_t)excusing.innermost,
                                             excusing.set};
  memcpy(words + 3, end.sum.terms, (size_t)end.sum.count * sizeof *end.sum.terms);
  const void *shape = INTERN_ARRAY(checks->entry->context, words, 3 + 2 * end.sum.count);
  Span *span = map_get(&checks->spans_by_shape, shape);
  if (!span) {
    span = ARENA_NEW(arena, Span, 1);
    *span = (Span){dim, excusing, end, end};
    map_put(&checks->spans_by_shape, shape, span);
    VEC_PUSH(arena, &checks->spans, span);
  }
  if (end.sum.constant < span->low.sum.constant) span->low = end;
  if (end.sum.constant > span->high.sum.constant) span->high = end;
}

void require_inside(EntryChecks *checks, Term *access, Indices around, IndexSet excusing) {
  Index *indices[MAX_RANK];
  if (!is_box(indices, list_indices(around.innermost, around.set, indices))) return;
  for (int dim = 0; dim < access->count; dim++) {
    const Term *subscript = access->operands[dim];
    if (!is_in_doubt(access, dim) || subscript->reads_data || subscript->may_fault ||
        !is_box(&access->array->dims[dim], 1))
      continue;
    Linear sum = sum_of_term(checks->sums, subscript);
    if (!is_linear(&sum)) continue;
    widen_span(checks, (End){*access, sum}, dim, (Indices){around.innermost, excusing});
    mark_checked(access, dim);
  }
}

static bool has_numbered_points(const Variable *variable) {
  return variable->kind == VARIABLE_INDEX && !variable->left->count && !variable->right->count &&
         variable->left->constant < variable->right->constant;
}

// Where all sizes and ranges are numbers, a subscript reaches both ends of its range, so a fault is certain.
static bool check_can_pass(Sums *sums, const Span *span, const End *end) {
  const Array *array = end->access.array;
  const Index *range = array->dims[span->dim];
  Linear lower = sum_of_bound(sums, range->lower, NULL), upper = sum_of_bound(sums, range->upper, NULL);
  if (lower.count || upper.count) return true;
  for (const Index *index = span->excusing.innermost; index; index = index->outer)
    if ((span->excusing.set & index_bit(index)) && !has_numbered_points(variable_of_index(sums, index))) return true;
  FOR_EACH_TERM (term, &end->sum)
    if (!has_numbered_points(term->variable)) return true;
  Range reach = range_of(&notation_space, &end->sum);
  bool is_high = reach.greatest >= upper.constant;
  return (!is_high && reach.least >= lower.constant) ||
         diag_error(
             sums->context->diags, end->access.loc, "%s",
             describe_overrun(sums->arena, array, span->dim, is_high,
                              spell_number(sums->arena, is_high ? reach.greatest : reach.least),
                              spell_number(sums->arena, is_high || range->size ? upper.constant : lower.constant)));
}

static void assert_end(Emitter *e, const End *end, int dim) {
  Value *subscripts[MAX_RANK] = {0};
  e->b.loc = end->access.loc;
  subscripts[dim] = direct_term(e, end->access.operands[dim]);
  assert_subscript(e, &end->access, dim, subscripts);
}

static void build_span_check(const Builder *entry, const Span *span) {
  Emitter e = {.b = *entry};
  Builder *b = &e.b;
  b->loc = span->low.access.loc;
  IndexSet used = span->low.access.operands[span->dim]->uses | span->high.access.operands[span->dim]->uses;
  Value *is_reached = emit_has_point(&e, (Indices){span->excusing.innermost, span->excusing.set & ~used});
  Op *branch = value_equals(is_reached, -1) ? NULL : build_if_begin(b, is_reached, NULL, 0), *loops[MAX_RANK];
  Index *indices[MAX_RANK];
  int count = list_indices(span->excusing.innermost, used, indices);
  for (int i = 0; i < count; i++) {
    Value *lower = direct_term(&e, indices[i]->lower), *upper = direct_term(&e, indices[i]->upper);
    loops[i] = build_for_begin(b, lower, upper, build_index(b, 1), NULL, 0);
    indices[i]->coordinate = for_index(loops[i]);
    indices[i]->coordinate->name = indices[i]->name;
  }
  if (span->low.sum.constant < span->high.sum.constant && (span->low.access.may_be_low >> span->dim & 1))
    assert_end(&e, &span->low, span->dim);
  assert_end(&e, &span->high, span->dim);
  while (count--) build_for_end(b, loops[count], NULL);
  if (branch) build_if_end(b, branch, NULL);
}

bool direct_entry_checks(const EntryChecks *checks) {
  VEC_EACH (span, checks->spans) {
    if (!check_can_pass(checks->sums, *span, &(*span)->low) || !check_can_pass(checks->sums, *span, &(*span)->high))
      return false;
    build_span_check(checks->entry, *span);
  }
  return true;
}
