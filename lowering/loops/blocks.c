// Blocks the long sums of a program, so that their error does not grow with their length. The terms go into a partial
// result, which is added to the total after every 128 or so, and then starts again from what that addition lost:
//   P = -0;   for block { for k in block { P += x[k] };   total += P;  P = what was lost }
// Like the partial results of lanes, P has an element for each point of the parallel loops inside. So any loop order
// can be blocked, and P stays in registers wherever the accumulator would have.
#include "lowering/loops/emitter.h"

// The length of a block of a sum whose terms are themselves sums.
enum { OUTER_BLOCK = 16 };

// The loops of a sum, from depth `first` to before `end`, that add to one accumulator.
typedef struct {
  PlanNode *fby, *map;
  int first, end;
  int64_t additions; // In each trip of the innermost loop.
  int64_t limit;     // The most additions that one block may have.
  bool is_product;
  bool is_in_register;
} SumLoops;

static bool is_sequential(const SumLoops *s, int depth) { return loop_is_sequential(s->map->loops[depth], s->fby); }

// For each value of the body, the parallel dimensions that it varies along.
static Map varying_dims(PlanEmitter *e, const SumLoops *s) {
  const Op *op = s->map->op;
  uint64_t parallel = 0;
  for (int depth = 0; depth < s->map->loop_count; depth++)
    if (!is_sequential(s, depth)) parallel |= loop_dims(s->map, depth);
  Map dims = {.arena = e->arena};
  for (int dim = 0; dim < s->map->rank; dim++)
    map_put_int(&dims, body_coordinate(op, dim), (int64_t)(parallel & UINT64_C(1) << dim));
  for (int i = 0; i < s->map->input_count; i++)
    map_put_int(&dims, body_input(op, i), (int64_t)(parallel & mapping_dims(s->map->inputs[i].mapping)));
  WALK_OPS (inner, op) {
    int64_t used = 0;
    for (int i = 0; i < inner->operand_count; i++) used |= map_get_int(&dims, op_operand(inner, i));
    const Op *producer = op_has(inner, TERMINATOR) && op_parent(inner) != op ? op_parent(inner) : inner;
    for (int i = 0; i < producer->result_count; i++)
      map_put_int(&dims, op_result(producer, i), used | map_get_int(&dims, op_result(producer, i)));
  }
  return dims;
}

// Whether each term is a product whose factors both serve many sums, as in a product of matrices or a convolution.
static bool is_matrix_product(const Map *dims, const Reduction *sum) {
  VEC_EACH (link, sum->links) {
    const Op *product = *link;
    if (product->kind != OP_FMA) product = (value_is(op_rhs(*link), OP_MULF) ? op_rhs(*link) : op_lhs(*link))->op;
    if (!product || (product->kind != OP_MULF && product->kind != OP_FMA)) return false;
    int64_t a = map_get_int(dims, op_lhs(product)), b = map_get_int(dims, op_rhs(product));
    if (!(a & ~b) || !(b & ~a)) return false;
  }
  return true;
}

// The depth at which the run of directly nested sequential loops starts that has the loop at `depth`.
static int run_start(const SumLoops *s, int depth) {
  while (depth > s->first && is_sequential(s, depth - 1)) depth--;
  return depth;
}

// The loop to cut into blocks, which is the innermost one that makes too many additions; or null. Leaves in
// `s->additions` the number that one of its trips makes.
static PlanLoop *find_long_loop(PlanEmitter *e, SumLoops *s) {
  int filled = -1; // The depth of a run of loops that fills at least half a block.
  int64_t trip_of_filled = 0;
  for (int depth = s->end - 1; depth >= s->first; depth--) {
    if (!is_sequential(s, depth)) continue;
    PlanLoop *loop = s->map->loops[depth];
    int64_t count = loop->span.max_count, lanes = max_int(loop_state(e, loop)->lanes, 1);
    if (count == DYNAMIC || ceil_div(count, lanes) > max_int(s->limit / s->additions, 1)) {
      if (filled < 0) return loop;
      s->additions = trip_of_filled;
      return s->map->loops[filled];
    }
    int64_t trip = s->additions;
    s->additions *= max_int(ceil_div(count, lanes), 1);
    if (s->is_product && filled < 0 && run_start(s, depth) == depth && 2 * s->additions >= s->limit) {
      filled = depth;
      trip_of_filled = trip;
    }
  }
  return NULL;
}

// Whether the parallel loops inside `loop` all become straight-line code, so that registers can hold its sums.
static bool is_register_tile(const PlanEmitter *e, const SumLoops *s, const PlanLoop *loop) {
  for (int depth = loop->depth + 1; depth < s->map->loop_count; depth++) {
    const PlanLoop *inner = s->map->loops[depth];
    int64_t count = inner->span.max_count, factor = max_int(inner->unroll, loop_state(e, inner)->lanes);
    if (!is_sequential(s, depth) && (count == DYNAMIC || count > max_int(factor, 1))) return false;
  }
  return true;
}

static ReductionSplit *add_block_split(PlanEmitter *e, const SumLoops *s, PlanLoop *start, PlanLoop *loop) {
  ReductionSplit *split = split_create(e, SPLIT_BLOCKS, loop, start, s->fby);
  for (int depth = 0; depth < s->end; depth++)
    if (loop_state(e, s->map->loops[depth])->lanes && (depth < start->depth || is_sequential(s, depth)))
      split->lane_loop = s->map->loops[depth];
  split_adopt(e, split);
  if (is_register_tile(e, s, loop ? loop : start)) return split;
  // Blocks in memory are added seldom enough to take a register at a time, which is much less code.
  VEC_EACH (level, split->inner.levels) {
    level->unroll = 0;
    level->vectorize = min_int(level->vectorize, e->machine->vector_bits / s->fby->reduction->type->bits);
  }
  return split;
}

static void cut_into_subranges(PlanEmitter *e, const SumLoops *s, ReductionSplit *split) {
  LoopState *state = loop_state(e, split->loop);
  int64_t trips = max_int(s->limit / s->additions, 1), unroll = split->loop->unroll;
  if (unroll > 1 && unroll <= trips) trips -= trips % unroll;
  state->block_trips = state->block_trips ? min_int(state->block_trips, trips) : trips;
  VEC_PUSH(e->arena, &state->cut_splits, split);
}

static void block_loops(PlanEmitter *e, SumLoops *s) {
  PlanLoop *const *loops = s->map->loops, *loop = find_long_loop(e, s);
  if (!loop) return;
  bool can_count = !vector_loop_around(e, loop->parent); // Lanes would not agree on when a block is full.
  int run = can_count ? run_start(s, loop->depth) : loop->depth;
  // A matrix product is not compensated, as in a BLAS: that would take a second copy of the result.
  int start = s->is_product ? run : s->first;
  while (!is_sequential(s, start) || !split_create(e, SPLIT_BLOCKS, loop, loops[start], s->fby)->partials.count)
    if (++start > loop->depth) return;
  run = (int)max_int(run, start);

  // A register cannot change in some trips of a loop and not in others, so the total moves to memory.
  if (s->is_in_register) add_block_split(e, s, loops[start], NULL);
  ReductionSplit *split = add_block_split(e, s, loops[start], loop);
  split->is_compensated = !s->is_product;
  cut_into_subranges(e, s, split);
  // Ending late lets short inner loops share a block, and spares a sum of one block its compensation.
  split->ends_late = run < loop->depth || (can_count && split->is_compensated && is_register_tile(e, s, loop));
  if (split->ends_late) VEC_PUSH(e->arena, &loop_state(e, loops[run])->run_splits, split);
}

// The depth of the outermost loop around which lanes or threads keep partial results of `fby`, or -1.
static int split_depth(const SplitList *splits, const PlanNode *fby) {
  int depth = -1;
  VEC_EACH (split, *splits)
    VEC_EACH (partial, (*split)->partials)
      if (partial->fby == fby && (depth < 0 || (*split)->start->depth < depth)) depth = (*split)->start->depth;
  return depth;
}

// The sums that a map makes along the same loops share their blocks, so the most demanding one decides.
static SumLoops all_sum_loops(PlanEmitter *e, PlanNode *fby, Map *blocked) {
  PlanNode *map = read_producer(node_value(fby));
  SumLoops s = {
      fby, map, fby->outer_count, map->loop_count, .additions = 1, .limit = PRODUCT_BLOCK, .is_product = true};
  Map dims = varying_dims(e, &s);
  const ReductionSplit *shared = split_create(e, SPLIT_BLOCKS, NULL, map->loops[map->loop_count - 1], fby);
  VEC_EACH (partial, shared->partials) {
    const Reduction *sum = partial->reduction;
    map_put(blocked, partial->fby, partial);
    s.is_product &= sum->type->bits > 16 && is_matrix_product(&dims, sum);
    s.additions = max_int(s.additions, sum->links.count);
    s.limit = min_int(s.limit, block_length(sum->type, s.is_product ? PRODUCT_BLOCK : SUM_BLOCK));
    s.is_in_register |= !partial->next->buffer;
  }
  return s;
}

// Where lanes or threads combine their results inside further loops of the sum, those outer loops are blocked
// separately.
static void block_sum(PlanEmitter *e, SumLoops s, const SplitList *splits) {
  int depth = split_depth(splits, s.fby);
  if (depth > s.first) {
    SumLoops outer = {
        s.fby, s.map, s.first, depth, 1, min_int(OUTER_BLOCK, s.limit), .is_in_register = s.is_in_register};
    block_loops(e, &outer);
    s.first = depth;
  }
  s.is_in_register &= depth < 0;
  block_loops(e, &s);
}

void plan_blocks(PlanEmitter *e, const SplitList *splits) {
  Map blocked = {.arena = e->arena};
  VEC_EACH (entry, e->plan->nodes) {
    PlanNode *fby = *entry;
    if (e->machine->strict_fp || !fby->reduction || !reduction_sums_floats(fby->reduction)) continue;
    mark_accumulations(e->context, fby->reduction);
    if (fby->outer_count < fby->loop_count && !map_get(&blocked, fby))
      block_sum(e, all_sum_loops(e, fby, &blocked), splits);
  }
}

// Emitting

void blocks_enter_loop(PlanEmitter *e, const PlanLoop *loop) {
  const LoopState *state = loop_state(e, loop);
  VEC_EACH (split, state->block_splits) split_begin(e, *split);
  VEC_EACH (split, state->run_splits) {
    if ((*split)->loop == loop) continue;
    (*split)->block_fill =
        build_alloc(&e->b, OP_ALLOCA, type_memref(e->context, type_index(e->context), NULL, 0), NULL);
    build_store(&e->b, build_index(&e->b, 0), (*split)->block_fill, NULL);
  }
}

void blocks_leave_loop(PlanEmitter *e, const PlanLoop *loop) {
  const LoopState *state = loop_state(e, loop);
  VEC_EACH (split, state->run_splits) ((*split)->start == loop ? split_add_last_block : split_add_block)(e, *split);
  for (int i = state->block_splits.count - 1; i >= 0; i--) {
    ReductionSplit *split = state->block_splits.items[i];
    if (!split->loop) split_add_last_block(e, split);
    split_end(e, split);
  }
}

// MARK_RARE keeps the totals out of the registers that the terms need.
static void end_block_if(PlanEmitter *e, ReductionSplit *split, Value *condition) {
  Op *branch = build_if_begin(&e->b, condition, NULL, 0);
  op_set_attr(e->context, branch, MARK_RARE, attr_unit(e->context));
  split_add_block(e, split);
  build_if_end(&e->b, branch, NULL);
}

// Adds the subrange's trips to the block's count. Returns whether they overfill it, in which case they start the next
// block.
static Value *fill_block(Builder *b, const ReductionSplit *split, Value *length, int64_t step, int64_t capacity) {
  Value *trips = build_binary_int(b, OP_DIVUI, build_binary_int(b, OP_ADDI, length, step - 1), step);
  Value *block_fill = build_binary(b, OP_ADDI, build_load(b, split->block_fill, NULL), trips);
  Value *overflows = build_compare(b, CMPI_SGT, block_fill, build_index(b, capacity));
  build_store(b, build_select(b, overflows, trips, block_fill), split->block_fill, NULL);
  return overflows;
}

void blocks_enter_subrange(PlanEmitter *e, const PlanLoop *loop, Value *start, Value *length, int64_t step) {
  Builder *b = &e->b;
  const LoopState *state = loop_state(e, loop);
  VEC_EACH (split, state->cut_splits) {
    if (!(*split)->ends_late) continue;
    Value *is_full = (*split)->block_fill ? fill_block(b, *split, length, step, state->block_trips)
                                          : build_compare(b, CMPI_NE, start, build_index(b, 0));
    end_block_if(e, *split, is_full);
  }
}

void blocks_leave_subrange(PlanEmitter *e, const PlanLoop *loop) {
  VEC_EACH (split, loop_state(e, loop)->cut_splits)
    if (!(*split)->ends_late) split_add_block(e, *split);
}

// A loop over subranges would cost a short row more than its additions do. Where a trip is one group of lanes, or one
// scalar of a ragged row, it is cheap enough for each trip to test for the end of a block.
bool blocks_end_in_groups(const PlanEmitter *e, const PlanLoop *loop) {
  const LoopState *state = loop_state(e, loop);
  VEC_EACH (split, state->cut_splits) {
    if (!(*split)->ends_late || (*split)->block_fill) return false;
    VEC_EACH (level, (*split)->inner.levels)
      if (level->is_needed) return false;
  }
  bool is_ragged = !state->lanes && loop->span.range && loop->span.range->rank && loop->span.step == 1 &&
                   loop->depth == (state->cut_splits.count ? state->cut_splits.items[0]->map->loop_count - 1 : -1);
  return state->cut_splits.count && (state->has_lane_arrays || is_ragged) && loop->unroll <= 1;
}

// A group that is not full is the last, so it need not end a block.
void blocks_leave_group(PlanEmitter *e, const PlanLoop *loop, Value *start, Value *count) {
  if (!blocks_end_in_groups(e, loop)) return;
  Builder *b = &e->b;
  const LoopState *state = loop_state(e, loop);
  int64_t lanes = max_int(state->lanes, 1), size = lanes << (63 - __builtin_clzll(state->block_trips));
  Value *is_full = build_compare(b, CMPI_EQ, count, build_index(b, lanes));
  Value *excess = build_binary_int(b, OP_REMUI, build_binary_int(b, OP_ADDI, start, lanes), size);
  Value *is_at_end = build_compare(b, CMPI_EQ, excess, build_index(b, 0));
  VEC_EACH (split, state->cut_splits) end_block_if(e, *split, build_binary(b, OP_ANDI, is_full, is_at_end));
}
