// Two references meet where the first element of each comes no later than the last of the other, in every dimension.
// These inequalities are facts in a space that holds both references, with a primed copy of each variable that the
// second has for itself. Mostly the range of one inequality refutes it; isl takes them all together.
//   A[i + 1] = A[i]      i + 1 = i′      so the distance i′ - i is 1
#include "sair/index/dependence.h"

#include "sair/index/exact.h"
#include "sair/index/range.h"

#include <stdlib.h>

// Each write is compared with each other reference. Past the first limit a dependence is assumed, and past the second
// isl is no longer asked.
enum { MAX_PAIRS = 4096, MAX_EXACT_QUERIES = 32 };
enum { MAX_SPELLED_DEPTH = 4 };

typedef struct {
  IndexSpace space;
  const ArrayReference *sides[2];
  int depth; // The second side's variables of this depth or more are primed.
  Linear facts[2 * MAX_SPACE_FACTS + 6 * MAX_RANK + 2 * MAX_GIVEN_DISTANCES];
} ReferencePair;

// NOLINTBEGIN(performance-no-int-to-ptr): variables are even addresses, which leaves a bit for the prime.
static int side_of(const void *variable) { return (int)((uintptr_t)variable & 1); }
static const void *with_prime(const void *variable) { return (const void *)((uintptr_t)variable | 1); }
static const void *without_prime(const void *variable) { return (const void *)((uintptr_t)variable & ~(uintptr_t)1); }
// NOLINTEND(performance-no-int-to-ptr)

static int depth_in(const IndexSpace *space, const void *variable) { return space->depth(space, variable); }

static void add_primes(const ReferencePair *pair, Linear *sum) {
  for (LinearTerm *term = sum->terms; term < sum->terms + sum->count; term++)
    if (depth_in(pair->sides[1]->space, term->variable) >= pair->depth) term->variable = with_prime(term->variable);
}

static Linear on_side(const ReferencePair *pair, int side, const Linear *sum) {
  Linear copy = *sum;
  if (side) add_primes(pair, &copy);
  return copy;
}

static int pair_depth(const IndexSpace *space, const void *variable) {
  int side = side_of(variable);
  return 2 * depth_in(((const ReferencePair *)space)->sides[side]->space, without_prime(variable)) + side;
}

static void pair_define(const IndexSpace *space, const void *variable, VariableDefinition *definition) {
  const ReferencePair *pair = (const ReferencePair *)space;
  int side = side_of(variable);
  const IndexSpace *own = pair->sides[side]->space;
  own->define(own, without_prime(variable), definition);
  for (int i = 0; side && i < COUNT_OF(definition->operands); i++) add_primes(pair, &definition->operands[i]);
}

static void add_fact(ReferencePair *pair, Linear fact) { pair->facts[pair->space.fact_count++] = fact; }

// `order` may be null.
static void pair_begin(ReferencePair *pair, const ArrayReference *a, const ArrayReference *b, int depth,
                       const Linear *order) {
  pair->space = (IndexSpace){pair_depth, pair_define, pair->facts, 0};
  pair->sides[0] = a;
  pair->sides[1] = b;
  pair->depth = depth;
  if (order) add_fact(pair, *order);
  for (int side = 0; side < 2; side++) {
    const ArrayReference *reference = pair->sides[side];
    for (int i = 0; i < reference->space->fact_count && i < MAX_SPACE_FACTS; i++)
      add_fact(pair, on_side(pair, side, &reference->space->facts[i]));
    for (int dim = 0; dim < reference->rank; dim++) add_fact(pair, on_side(pair, side, &reference->last[dim]));
  }
}

// The distance from the first element of one side to the last of the other. It is not negative where they meet.
static bool find_overlap(const ReferencePair *pair, int side, int dim, Linear *overlap) {
  Linear first = on_side(pair, side, &pair->sides[side]->first[dim]);
  Linear last = on_side(pair, !side, &pair->sides[!side]->last[dim]);
  return linear_difference(&last, &first, 0, overlap);
}

// The GCD test: 2·i - 2·j + 1 is never 0.
static bool fails_gcd_test(const Linear *sum) {
  int64_t divisor = 0;
  FOR_EACH_TERM (term, sum)
    divisor = term->coefficient == INT64_MIN ? 1 : greatest_common_divisor(divisor, llabs(term->coefficient));
  return divisor && sum->constant % divisor;
}

// Adds `scale` times `sum` to `total`, with each 64-bit sum in it spelled out.
static bool add_spelled_out(const IndexSpace *space, Linear *total, const Linear *sum, int64_t scale, int room) {
  if (!linear_add(total, &(Linear){.constant = sum->constant}, scale)) return false;
  FOR_EACH_TERM (term, sum) {
    VariableDefinition definition;
    space_define(space, term->variable, &definition);
    bool is_sum = room && definition.kind == VARIABLE_SUM && definition.range.greatest == INT64_MAX;
    int64_t factor;
    if (__builtin_mul_overflow(scale, term->coefficient, &factor) ||
        !(is_sum ? add_spelled_out(space, total, &definition.left, factor, room - 1)
                 : linear_add_term(total, term->variable, factor)))
      return false;
  }
  return true;
}

// A term `stride · index` of a subscript.
typedef struct {
  Linear stride, index;
} StridedTerm;

static bool find_strided(const IndexSpace *space, LinearTerm term, int sign, int side, StridedTerm *found) {
  VariableDefinition product;
  space_define(space, term.variable, &product);
  *found = (StridedTerm){linear_constant(0), linear_constant(0)};
  return product.kind == VARIABLE_PRODUCT && product.range.greatest == INT64_MAX && term.coefficient != INT64_MIN &&
         add_spelled_out(space, &found->stride, &product.operands[side], sign * term.coefficient, MAX_SPELLED_DEPTH) &&
         add_spelled_out(space, &found->index, &product.operands[!side], 1, MAX_SPELLED_DEPTH);
}

static bool is_within_stride(const IndexSpace *space, const Linear *rest, const Linear *stride) {
  for (int sign = -1; sign <= 1; sign += 2) {
    Linear room = *stride;
    if (!linear_add(&room, rest, sign) || !(range_is_at_least(space, &room, 1) || exact_range(space, &room).least >= 1))
      return false;
  }
  return true;
}

// A stride that is known only at run time makes two subscripts of one. If `stride · (i′ - i) + rest` is zero, and the
// rest is shorter than the stride, then both parts are zero. Leaves the rest in `differences[0]`, and sets the other.
static bool delinearize(const IndexSpace *space, Linear differences[static 2]) {
  const Linear *whole = &differences[0];
  StridedTerm to, from;
  FOR_EACH_TERM (added, whole)
    for (int side = 0; added->coefficient > 0 && side < 2 && find_strided(space, *added, 1, side, &to); side++)
      FOR_EACH_TERM (taken, whole)
        for (int other = 0; taken->coefficient < 0 && other < 2 && find_strided(space, *taken, -1, other, &from);
             other++) {
          Linear rest = *whole;
          linear_remove(&rest, added->variable);
          linear_remove(&rest, taken->variable);
          if (!linear_equals(&to.stride, &from.stride) ||
              !linear_difference(&to.index, &from.index, 0, &differences[1]) ||
              !is_within_stride(space, &rest, &to.stride))
            continue;
          differences[0] = rest;
          return true;
        }
  return false;
}

// Whether two single elements provably differ along `dim`. If not, the equality of their subscripts is added to the
// pair's facts, from `*count` on.
static bool subscripts_differ(ReferencePair *pair, int dim, int *count) {
  Linear differences[2];
  if (!find_overlap(pair, 0, dim, differences)) return false;
  for (int part = delinearize(&pair->space, differences); part >= 0; part--)
    for (int sign = 1; sign >= -1; sign -= 2) {
      Linear *overlap = &pair->facts[*count];
      *overlap = linear_constant(0);
      if (!linear_add(overlap, &differences[part], sign)) continue;
      if (fails_gcd_test(overlap) || range_is_at_most(&pair->space, overlap, -1)) return true;
      ++*count;
    }
  return false;
}

static bool boxes_are_apart(ReferencePair *pair, int dim, int *count) {
  for (int side = 0; side < 2; side++) {
    Linear *overlap = &pair->facts[*count];
    if (!find_overlap(pair, side, dim, overlap)) continue;
    if (range_is_at_most(&pair->space, overlap, -1)) return true;
    ++*count;
  }
  return false;
}

// Whether the range prover shows that the two never meet. If not, the pair's facts now say that they do meet.
static bool are_apart_by_ranges(ReferencePair *pair) {
  const ArrayReference *a = pair->sides[0], *b = pair->sides[1];
  bool are_elements = a->first == a->last && b->first == b->last;
  int count = pair->space.fact_count;
  for (int dim = 0; dim < a->rank; dim++)
    if ((are_elements ? subscripts_differ : boxes_are_apart)(pair, dim, &count)) return true;
  pair->space.fact_count = count;
  return false;
}

bool references_may_overlap(const ArrayReference *a, const ArrayReference *b) {
  int64_t overlap;
  for (int dim = 0; dim < a->rank; dim++)
    if ((linear_distance(&a->first[dim], &b->last[dim], &overlap) && overlap < 0) ||
        (linear_distance(&b->first[dim], &a->last[dim], &overlap) && overlap < 0))
      return false;
  return true;
}

bool references_may_meet(const ArrayReference *a, const ArrayReference *b, int depth) {
  ReferencePair pair;
  pair_begin(&pair, a, b, depth, NULL);
  return !are_apart_by_ranges(&pair) && !exact_is_empty(&pair.space);
}

static Linear distance_along(const void *index) {
  return (Linear){.count = 2, .terms = {{{with_prime(index)}, 1}, {{index}, -1}}};
}

static bool find_distance(const ReferencePair *pair, const Distance *distance, Linear *difference) {
  Linear to = on_side(pair, 1, &distance->to);
  return linear_difference(&to, &distance->from, 0, difference);
}

static void add_given(ReferencePair *pair, const Distance *given) {
  Linear distance, fact, least = linear_constant(given->range.least), greatest = linear_constant(given->range.greatest);
  if (!find_distance(pair, given, &distance)) return;
  if (least.constant > INT64_MIN && linear_difference(&distance, &least, 0, &fact)) add_fact(pair, fact);
  if (greatest.constant < INT64_MAX && linear_difference(&greatest, &distance, 0, &fact)) add_fact(pair, fact);
}

// An overlap is not negative, so adding it gives an upper bound, in which the indices may cancel.
//   y′ - y   where   y + i = y′ + i′ - 1      is at most  i - i′ + 1
static Range narrow_by_overlap(const IndexSpace *space, const Linear *distance, const Linear *overlap, Range range) {
  Linear above = *distance, below = *distance;
  if (linear_add(&above, overlap, 1)) range.greatest = min_int(range.greatest, range_greatest(space, &above));
  if (linear_add(&below, overlap, -1)) range.least = max_int(range.least, range_least(space, &below));
  return range;
}

Range dependence_range(const ArrayReference *from, const ArrayReference *to, int depth, const Distance *asked,
                       const Distance *givens, int given_count) {
  ReferencePair pair;
  Linear distance;
  pair_begin(&pair, from, to, depth, NULL);
  for (int i = 0; i < given_count && i < MAX_GIVEN_DISTANCES; i++) add_given(&pair, &givens[i]);
  int first_overlap = pair.space.fact_count;
  if (are_apart_by_ranges(&pair)) return (Range){1, 0};
  if (!find_distance(&pair, asked, &distance)) return ANY_INTEGER;
  Range range = ANY_INTEGER;
  for (int i = first_overlap; i < pair.space.fact_count && range.least < range.greatest; i++) {
    range = narrow_by_overlap(&pair.space, &distance, &pair.facts[i], range);
    // The two overlaps of one dimension mostly settle it.
    if (asked->is_rough && (i - first_overlap) % 2 && range.least > -INT32_MAX && range.greatest < INT32_MAX)
      return range;
  }
  range = narrow_by_overlap(&pair.space, &distance, &(Linear){0}, range);
  if (range.least >= range.greatest || asked->is_rough) return range;
  Range exact = exact_range(&pair.space, &distance);
  return (Range){max_int(range.least, exact.least), min_int(range.greatest, exact.greatest)};
}

Range dependence_distances(const ArrayReference *from, const ArrayReference *to, const void *index) {
  Distance along = {linear_variable(index), linear_variable(index), .range = ANY_INTEGER};
  return dependence_range(from, to, depth_in(from->space, index), &along, NULL, 0);
}

static bool may_meet_later(const ArrayReference *from, const ArrayReference *to, const Iterations *iterations,
                           int *exact_queries) {
  ReferencePair pair;
  Linear order = distance_along(iterations->index);
  if (!linear_add(&order, &iterations->step, -1)) return true;
  pair_begin(&pair, from, to, depth_in(from->space, iterations->index), &order);
  return !are_apart_by_ranges(&pair) && (++*exact_queries > MAX_EXACT_QUERIES || !exact_is_empty(&pair.space));
}

// Leaves in `subscript` what the loop's index and the variables around it give, and returns the range of the rest.
static Range split_off_inner(const IndexSpace *space, const void *index, Linear *subscript) {
  int64_t stride = linear_remove(subscript, index);
  Range rest = range_split_off(space, subscript, depth_in(space, index));
  linear_add_term(subscript, index, stride);
  return rest;
}

// The usual case, in linear time: all references keep to one window, which each iteration moves by more than its width.
//   A[2·i + 1, j] = A[2·i, k]        along the first dimension the window is 2·i + [0, 1]
static bool share_a_moving_window(const ArrayReference *references, int count, const void *index, int dim) {
  Linear common = references->first[dim];
  split_off_inner(references->space, index, &common);
  int64_t stride = linear_coefficient(&common, index), width;
  Range window = {INT64_MAX, INT64_MIN};
  for (const ArrayReference *r = references; stride && r < references + count; r++) {
    Linear first = r->first[dim], last = r->last[dim];
    Range low = split_off_inner(r->space, index, &first), high = split_off_inner(r->space, index, &last);
    if (!linear_equals(&first, &common) || !linear_equals(&last, &common)) return false;
    window.least = min_int(window.least, low.least);
    window.greatest = max_int(window.greatest, high.greatest);
  }
  return stride && stride != INT64_MIN && window.least > INT64_MIN && window.greatest < INT64_MAX &&
         !__builtin_sub_overflow(window.greatest, window.least, &width) && width < llabs(stride);
}

Dependence dependence_carried(const ArrayReference *references, int count, const Iterations *iterations) {
  for (int dim = 0; count && dim < references->rank; dim++)
    if (share_a_moving_window(references, count, iterations->index, dim)) return (Dependence){0};
  int pairs = 0, exact_queries = 0;
  for (const ArrayReference *write = references; write < references + count; write++)
    for (const ArrayReference *other = references; write->writes && other < references + count; other++)
      if (++pairs > MAX_PAIRS || may_meet_later(write, other, iterations, &exact_queries) ||
          (!other->writes && may_meet_later(other, write, iterations, &exact_queries)))
        return (Dependence){write, other};
  return (Dependence){0};
}
