// Proofs about values. The IR says most of what there is to know; the notation adds that sizes are far from
// overflowing, what `mod` gives, and what its tables hold.
#include "frontend/notation/loops/emitter.h"
#include "sair/analysis/analysis.h"

typedef struct {
  Range range;
  Value *dividend, *divisor;
} Knowledge;

void know_range(Emitter *e, const Value *value, Range range) {
  map_put(&e->known, value, ARENA_COPY(e->arena, Knowledge, &(Knowledge){.range = range}, 1));
}

void know_floored_remainder(Emitter *e, const Value *result, Value *left, Value *right) {
  if (!value_is(result, OP_SELECT)) return;
  map_put(&e->known, result, ARENA_COPY(e->arena, Knowledge, (&(Knowledge){.dividend = left, .divisor = right}), 1));
}

static void place_define(const Space *space, const void *variable, Definition *definition) {
  const Knowledge *knowledge = map_get(((const Place *)space)->known, variable);
  if (!knowledge) {
    value_space.define(&value_space, variable, definition);
  } else if (knowledge->divisor) {
    definition->kind = VARIABLE_REMAINDER;
    definition->left = linear_whole(knowledge->dividend);
    definition->right = linear_whole(knowledge->divisor);
  } else {
    definition->range = knowledge->range;
  }
}

// Assertions give no facts: a later pass may move a load away from one that is not its own.
bool place_begin(Place *place, const Emitter *e, const Block *block, bool heeds_all) {
  bool has_skipped = false;
  place->facts.count = 0;
  for (; block != e->entry; block = block_parent(block)->block) {
    bool skips = !heeds_all && map_get(&e->tentative, block_parent(block));
    if (!skips) add_enclosure(&place->facts, block);
    has_skipped |= skips;
  }
  place->space = (Space){value_space.depth, place_define, place->facts.sums, place->facts.count};
  place->known = &e->known;
  return has_skipped;
}

void place_assume(Place *place, const Linear *sum) {
  if (place->facts.count < MAX_SPACE_FACTS) place->facts.sums[place->facts.count++] = *sum;
  place->space.fact_count = place->facts.count;
}

bool prove_nonnegative(Emitter *e, const Linear *sum) {
  if (!sum->count) return sum->constant >= 0;
  Place place;
  bool has_more = place_begin(&place, e, e->b.block, false);
  if (range_is_at_least(&place.space, sum, 0)) return true;
  if (!has_more) return false;
  place_begin(&place, e, e->b.block, true);
  bool is_proved = range_is_at_least(&place.space, sum, 0);
  e->risks += is_proved;
  return is_proved;
}

bool prove_order(Emitter *e, Value *low, int64_t gap, Value *high) {
  Linear from = linear_whole(low), to = linear_whole(high), room;
  return linear_difference(&to, &from, -gap, &room) && prove_nonnegative(e, &room);
}

bool prove_inside_unless_empty(const Emitter *e, Value *subscript, Value *size) {
  Linear position = linear_whole(subscript), last = linear_whole(size), room;
  Place place;
  place_begin(&place, e, e->b.block, true);
  if (!linear_add_constant(&last, -1) || !linear_difference(&last, &position, 0, &room)) return false;
  place_assume(&place, &last);
  return range_is_at_least(&place.space, &position, 0) && range_is_at_least(&place.space, &room, 0);
}
