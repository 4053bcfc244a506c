// Computes a small formula while the function is built, by putting constants in the place of its loops. The elements
// may stay symbolic, so a program's arithmetic on shapes builds no op:
//   tabulate(I64, i, 2 · at([batch, 12], i))      →      [2·batch, 24]
#include "frontend/tensors/internal.h"

enum { MAX_KNOWN_POINTS = 256 };

// These two work within one visit.

static void bind(Number variable, Number value) {
  variable->state->visit = variable->t->visit;
  variable->state->image = value;
}

static Number substitute(Number x) {
  if (x->state->visit == x->t->visit) return x->state->image;
  if (!x->is_open || number_is_leaf(x)) return x;
  Number operands[2 * MAX_RANK];
  for (int i = 0; i < x->key.count; i++) operands[i] = substitute(number_operand(x, i));
  bind(x, number_remake(x, operands));
  return x->state->image;
}

static bool reads_only_known(Number x) {
  if (!x->has_reads || number_is_hoisted(x) || x->state->visit == x->t->visit) return true;
  x->state->visit = x->t->visit;
  if (x->key.kind == NUMBER_READ && !tensor_is_known(x->key.tensor)) return false;
  for (int i = 0; i < x->key.count; i++)
    if (!reads_only_known(number_operand(x, i))) return false;
  return true;
}

static bool can_be_known(Number x) {
  x->t->visit++;
  return reads_only_known(x);
}

// More than MAX_KNOWN_POINTS if it is not known.
static int64_t point_count(Numbers loops) {
  int64_t count = 1, extent;
  for (int i = 0; i < loops.count && count <= MAX_KNOWN_POINTS; i++)
    count *= number_as_integer(loop_extent(loops.items[i]), &extent) && extent <= MAX_KNOWN_POINTS
                 ? extent
                 : MAX_KNOWN_POINTS + 1;
  return count;
}

static void bind_point(Numbers loops, int64_t point) {
  for (int i = loops.count - 1; i >= 0; i--) {
    int64_t extent = loop_extent(loops.items[i])->key.constant;
    bind(loops.items[i], number_index(loops.items[i]->t, point % extent));
    point /= extent;
  }
}

static Number value_at(Number x, Numbers loops, int64_t point) {
  x->t->visit++;
  bind_point(loops, point);
  return substitute(x);
}

static bool has_no_points(Numbers loops) {
  for (int i = 0; i < loops.count; i++)
    if (number_is(loop_extent(loops.items[i]), 0)) return true;
  return false;
}

static bool is_settled(Number x) { return !x->is_open && !x->may_fault; }

Tensor *tabulate_known(Element element, Numbers loops, Number value) {
  TensorBuilder *t = value->t;
  Numbers shape = loop_extents(loops);
  if (has_no_points(loops)) return tensor_fill(element, shape, number_constant(t, element, 0));
  if (!can_be_known(value)) return NULL;
  if (is_settled(value)) return tensor_fill(element, shape, value);
  int64_t count = point_count(loops);
  if (count > MAX_KNOWN_ELEMENTS) return NULL;
  Number *entries = ARENA_NEW(t->arena, Number, count);
  for (int64_t point = 0; point < count; point++) {
    entries[point] = convert(element, value_at(value, loops, point));
    if (!is_settled(entries[point])) return NULL;
  }
  return tensor_of_entries(t, element, shape, entries);
}

// Takes `totals`, one for each fold, over one point.
static bool fold_point(Numbers all, int64_t point, const Fold *folds, int count, Number *totals) {
  totals[0]->t->visit++;
  bind_point(all, point);
  for (int k = 0; k < count; k++) bind(folds[k].accumulator, totals[k]);
  for (int k = 0; k < count; k++) {
    totals[k] = substitute(folds[k].next);
    if (!is_settled(totals[k])) return false;
  }
  return true;
}

bool fold_known(Numbers loops, Numbers reduced, Fold *folds, int count) {
  TensorBuilder *t = folds->next->t;
  Numbers all = numbers_join(loops, reduced);
  int64_t results = point_count(loops), steps = point_count(reduced);
  if (results > MAX_KNOWN_ELEMENTS || steps > MAX_KNOWN_POINTS || results * steps > MAX_KNOWN_POINTS) return false;
  for (int k = 0; k < count; k++)
    if (!can_be_known(folds[k].next) || !can_be_known(number_operand(folds[k].accumulator, 0))) return false;
  Number *totals = ARENA_NEW(t->arena, Number, count), *entries = ARENA_NEW(t->arena, Number, count * results);
  for (int64_t result = 0; result < results; result++) {
    for (int k = 0; k < count; k++) {
      totals[k] = value_at(number_operand(folds[k].accumulator, 0), loops, result);
      if (!is_settled(totals[k])) return false;
    }
    for (int64_t step = 0; step < steps; step++)
      if (!fold_point(all, result * steps + step, folds, count, totals)) return false;
    for (int k = 0; k < count; k++) entries[k * results + result] = totals[k];
  }
  for (int k = 0; k < count; k++)
    folds[k].result = tensor_of_entries(t, folds[k].next->key.element, loop_extents(loops), entries + k * results);
  return true;
}
