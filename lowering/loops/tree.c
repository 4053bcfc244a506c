// Emits the loop tree. One loop of the plan becomes up to four, each of which runs over a window of the one before:
//   scf.parallel over chunks { for over blocks of a sum { for over groups of W { for over W lanes } } }
#include "lowering/loops/private_copies.h"
#include "lowering/loops/splits.h"
#include "sair/support/support.h"

// `count` consecutive positions of an axis, or offsets. `limit` is DYNAMIC, or no less than the positions.
typedef struct {
  Axis axis;
  Value *first, *count;
  int64_t limit;
  bool counts_offsets;
} Window;

static int64_t window_step(const Window *window) { return window->counts_offsets ? window->axis.step : 1; }

static Window whole_window(Emitter *e, const Loop *loop) {
  Axis axis = span_axis(e, &loop->span);
  return (Window){axis, axis.position, axis_count(&e->b, &axis), .limit = loop->span.max_count};
}

// At most `size` positions, from `start` on.
static Window sub_window(Builder *b, const Window *window, Value *start, Value *size) {
  Window part = *window;
  part.first = build_binary(b, OP_ADDI, window->first, start);
  part.count = size;
  Scalar count;
  if (!value_constant(size, &part.limit)) part.limit = DYNAMIC;
  if (part.limit == DYNAMIC || !value_constant(window->count, &count) || count % part.limit)
    part.count = build_binary(b, OP_MINSI, build_binary(b, OP_SUBI, window->count, start), size);
  if (part.limit != DYNAMIC) part.limit = ceil_div(part.limit, window_step(window));
  return part;
}

static void emit_iteration(Emitter *e, const Loop *loop, Axis axis) {
  int depth = e->depth;
  e->axes[loop->depth] = axis;
  e->depth = loop->depth + 1;
  emit_body(e, loop);
  e->depth = depth;
}

static Value **register_values(Emitter *e, NodeList nodes) {
  Value **values = ARENA_NEW(e->arena, Value *, nodes.count);
  for (int i = 0; i < nodes.count; i++) values[i] = map_get(&e->registers, nodes.items[i]->results);
  return values;
}

static void set_registers(Emitter *e, NodeList nodes, Value *const *values) {
  for (int i = 0; i < nodes.count; i++) map_put(&e->registers, nodes.items[i]->results, values[i]);
}

// A loop over tiles counts in points, so that its index is the start of the tile.
static bool counts_offsets(const Emitter *e, const Loop *loop, const Axis *axis) {
  const LoopState *state = loop_state(e, loop);
  return axis->is_dense && loop->unroll <= 1 && !state->lanes && !state->chunk_splits.count;
}

// The tiles of a window end with it, so that only its last can be short.
static Axis axis_in_window(Builder *b, const Window *window, Value *index) {
  Value *point = build_binary(b, OP_ADDI, window->first, index);
  if (!window->counts_offsets) return axis_at(b, window->axis, point);
  Axis axis = axis_at_offset(b, window->axis, point);
  if (axis.step > 1 && window->count != axis.length) axis.rest = build_binary(b, OP_SUBI, window->count, index);
  return axis;
}

// Whether no result depends on which lane takes which point, as a sum of floats would.
static bool may_regroup(const Emitter *e, const Loop *loop) {
  const LoopState *state = loop_state(e, loop);
  if (state->cut_splits.count || state->lanes_may_meet || loop->private_copies) return false;
  for (const Loop *around = loop; around->depth >= 0; around = around->parent)
    VEC_EACH (split, loop_state(e, around)->lane_splits)
      VEC_EACH (partial, (*split)->partials) {
        const Reduction *reduction = partial->reduction;
        bool is_extreme = reduction->combine == OP_MAXIMUMF || reduction->combine == OP_MINIMUMF;
        if (reduction->kind != REDUCTION_PLAIN || reduction->by_comparison) return false;
        if (type_is_float(reduction->type) && !is_extreme) return false;
      }
  VEC_EACH (statement, loop->body)
    if (statement->loop) return false;
  return true;
}

static void mark_aligned(const Emitter *e, const Loop *loop, const Window *window, Op *op) {
  int64_t lanes = loop_state(e, loop)->lanes;
  if (loop->align && lanes && (window->limit == DYNAMIC || window->limit > lanes) && may_regroup(e, loop))
    op_set_attr(e->context, op, MARK_ALIGN, attr_unit(e->context));
}

static void emit_for(Emitter *e, const Loop *loop, const Window *window, int64_t unroll) {
  Builder *b = &e->b;
  NodeList carried = registers_carried(e, loop);
  Op *op = build_counted_loop(b, window->count, window_step(window), register_values(e, carried), carried.count);
  mark_loop(e->context, op, unroll, loop_state(e, loop)->lanes);
  mark_aligned(e, loop, window, op);
  Value *index = loop_state(e, loop)->lane = for_index(op);
  set_registers(e, carried, op_body(op)->arguments.items + 1);

  emit_iteration(e, loop, axis_in_window(b, window, index));
  if (!loop_state(e, loop)->lanes) blocks_leave_group(e, loop, index, build_index(b, 1));
  registers_advance(e, loop, carried);
  build_for_end(b, op, register_values(e, carried));
  set_registers(e, carried, op_result_values(e->arena, op));
}

static void emit_lane_groups(Emitter *e, const Loop *loop, const Window *window) {
  Op *groups = build_counted_loop(&e->b, window->count, loop_state(e, loop)->lanes, NULL, 0);
  mark_loop(e->context, groups, loop->unroll, 0);
  mark_aligned(e, loop, window, groups);
  Window lanes = sub_window(&e->b, window, for_index(groups), for_step(groups));
  emit_for(e, loop, &lanes, 0);
  blocks_leave_group(e, loop, for_index(groups), lanes.count);
  build_for_end(&e->b, groups, NULL);
}

static void emit_window(Emitter *e, const Loop *loop, const Window *window, Value *start) {
  const LoopState *state = loop_state(e, loop);
  blocks_enter_window(e, loop, start, window->count, window_step(window) * max_int(state->lanes, 1));
  if (state->numbers_lanes && (window->limit == DYNAMIC || window->limit > state->lanes))
    emit_lane_groups(e, loop, window);
  else
    emit_for(e, loop, window, loop->unroll);
  blocks_leave_window(e, loop);
}

static void emit_blocks(Emitter *e, const Loop *loop, const Window *window, int64_t size) {
  NodeList carried = registers_carried(e, loop);
  int64_t step = scaled_step(window_step(window), size);
  Op *blocks = build_counted_loop(&e->b, window->count, step, register_values(e, carried), carried.count);
  set_registers(e, carried, op_body(blocks)->arguments.items + 1);
  Window block = sub_window(&e->b, window, for_index(blocks), for_step(blocks));
  emit_window(e, loop, &block, for_index(blocks));
  build_for_end(&e->b, blocks, register_values(e, carried));
  set_registers(e, carried, op_result_values(e->arena, blocks));
}

// The part of `loop` that one thread runs.
static void emit_serial(Emitter *e, const Loop *loop, const Window *window) {
  const LoopState *state = loop_state(e, loop);
  VEC_EACH (split, state->lane_splits) split_begin(e, *split);
  blocks_enter_loop(e, loop);
  int64_t block_size = state->block_trips * max_int(state->lanes, 1);
  if (block_size && !blocks_end_in_groups(e, loop) && (window->limit == DYNAMIC || window->limit > block_size))
    emit_blocks(e, loop, window, block_size);
  else
    emit_window(e, loop, window, build_index(&e->b, 0));
  blocks_leave_loop(e, loop);
  VEC_EACH (split, state->lane_splits) {
    split_end(e, *split);
    split_combine(e, *split, build_index(&e->b, loop_state(e, (*split)->loop)->lanes));
  }
}

// The iterations that a thread takes at a time: whole unrolled vectors, and so many that each chunk can have a
// partial result, or a private copy. Null for one.
static Value *chunk_size(Emitter *e, const Loop *loop, Value *count) {
  Builder *b = &e->b;
  const LoopState *state = loop_state(e, loop);
  int64_t grain = max_int(state->lanes, 1) * max_int(loop->unroll, 1);
  if (!state->chunk_splits.count && !loop->private_copies) return grain > 1 ? build_index(b, grain) : NULL;
  int64_t chunks = min_int(loop->private_copies ? loop->private_copies : MAX_CHUNKS, MAX_CHUNKS);
  Value *grains = build_binary_int(b, OP_CEILDIVSI, count, grain * chunks);
  return build_binary_int(b, OP_MULI, build_binary_int(b, OP_MAXSI, grains, 1), grain);
}

// Directly nested threaded loops, which are the dimensions of one `scf.parallel`. Only the last can have chunks.
typedef struct {
  const Loop *loops[MAX_LOOPS];
  int rank;
  Value *counts[MAX_LOOPS], *chunk_size;
} Group;

// Then its dimension runs to its largest count, and a guard skips the rest.
static bool varies_in_group(const Group *group, const Loop *loop) {
  return loop_dependencies(loop) >> group->loops[0]->depth;
}

static void group_collect(Emitter *e, Group *group, const Loop *loop) {
  for (; loop && loop_state(e, loop)->is_threaded; loop = loop->body.items[0].loop) {
    group->loops[group->rank] = loop;
    group->counts[group->rank++] =
        varies_in_group(group, loop) ? build_index(&e->b, loop->span.max_count) : whole_window(e, loop).count;
  }
  Value **last = &group->counts[group->rank - 1];
  group->chunk_size = chunk_size(e, group->loops[group->rank - 1], *last);
  if (group->chunk_size) *last = build_binary(&e->b, OP_CEILDIVSI, *last, group->chunk_size);
}

static void emit_chunk(Emitter *e, const Loop *loop, const Window *window, Value *chunk, Value *size) {
  LoopState *state = loop_state(e, loop);
  state->chunk = chunk;
  VEC_EACH (split, state->chunk_splits) {
    (*split)->chunk = chunk;
    split_begin(e, *split);
  }
  Window part = sub_window(&e->b, window, build_binary(&e->b, OP_MULI, chunk, size), size);
  emit_serial(e, loop, &part);
  VEC_EACH (split, state->chunk_splits) split_end(e, *split);
}

// The body of `parallel`, from its dimension `dim` inwards.
static void emit_dimension(Emitter *e, const Group *group, const Op *parallel, int dim) {
  Builder *b = &e->b;
  const Loop *loop = group->loops[dim];
  Value *index = block_argument(op_body(parallel), dim), *size = dim + 1 == group->rank ? group->chunk_size : NULL;
  e->depth = loop->depth;
  Window window = whole_window(e, loop);
  Op *guard = NULL;
  if (varies_in_group(group, loop)) {
    Value *first = size ? build_binary(b, OP_MULI, index, size) : index;
    guard = build_if_begin(b, build_compare(b, CMPI_SLT, first, window.count), NULL, 0);
  }
  e->axes[loop->depth] = axis_at(b, window.axis, index);
  if (size)
    emit_chunk(e, loop, &window, index, size);
  else if (dim + 1 < group->rank)
    emit_dimension(e, group, parallel, dim + 1);
  else
    emit_iteration(e, loop, e->axes[loop->depth]);
  if (guard) build_if_end(b, guard, NULL);
  e->depth = group->loops[0]->depth;
}

static void emit_threaded(Emitter *e, const Loop *loop) {
  Builder *b = &e->b;
  Group group = {0};
  group_collect(e, &group, loop);
  Value *zeros[MAX_LOOPS], *ones[MAX_LOOPS];
  bool is_uneven = false;
  for (int dim = 0; dim < group.rank; dim++) {
    zeros[dim] = build_index(b, 0);
    ones[dim] = build_index(b, 1);
    is_uneven |= loop_state(e, group.loops[dim])->is_uneven;
  }
  Op *parallel = build_parallel_begin(b, zeros, group.counts, ones, group.rank);
  if (is_uneven) op_set_attr(e->context, parallel, MARK_UNEVEN, attr_unit(e->context));
  const LoopState *innermost = loop_state(e, group.loops[group.rank - 1]);
  VEC_EACH (array, innermost->thread_arrays) temporary_allocate(e, *array);
  emit_dimension(e, &group, parallel, 0);
  VEC_EACH (array, innermost->thread_arrays) temporary_free(e, *array);
  build_parallel_end(b, parallel);
  VEC_EACH (split, innermost->chunk_splits) split_combine(e, *split, group.counts[0]);
}

static void emit_iterations(Emitter *e, const Loop *loop) {
  copies_begin(e, loop);
  if (loop_state(e, loop)->is_threaded) {
    emit_threaded(e, loop);
  } else {
    Window window = whole_window(e, loop);
    window.counts_offsets = counts_offsets(e, loop, &window.axis);
    if (window.counts_offsets) window.count = window.axis.length;
    emit_serial(e, loop, &window);
  }
  copies_end(e, loop);
}

static void emit_iterations_if(Emitter *e, const Loop *loop, Value *condition) {
  NodeList carried = registers_carried(e, loop);
  Value **starts = register_values(e, carried);
  Op *guard = build_if_begin(&e->b, condition, value_types(e->arena, starts, carried.count), carried.count);
  emit_iterations(e, loop);
  if (carried.count) build_else(&e->b, guard, register_values(e, carried));
  build_if_end(&e->b, guard, starts);
  set_registers(e, carried, op_result_values(e->arena, guard));
}

static void emit_loop(Emitter *e, const Loop *loop) {
  e->b.loc = loop->first->op->loc;
  registers_start(e, loop);
  Value *has_work = loop->depth == 0 ? build_nest_has_work(e, loop) : NULL;
  if (has_work && !value_equals(has_work, -1))
    emit_iterations_if(e, loop, has_work);
  else
    emit_iterations(e, loop);
}

void emit_body(Emitter *e, const Loop *loop) {
  VEC_EACH (statement, loop->body) {
    const Agenda *agenda = map_get(&e->agendas, statement->loop ? (const void *)statement->loop : statement->node);
    agenda_begin(e, agenda);
    if (statement->loop)
      emit_loop(e, statement->loop);
    else
      emit_node(e, statement->node);
    agenda_end(e, agenda);
  }
}
