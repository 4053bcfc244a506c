// Emits the loop tree, and the code of each compute node in it. One loop of the plan becomes up to four, each of which
// runs over a subrange of the one before:
//   scf.parallel over chunks { for over blocks of a sum { for over groups of W { for over W lanes } } }
#include "lowering/loops/emitter.h"

static void write_result(PlanEmitter *e, PlanNode *node, int index, Value *value) {
  access_store(e, write_access(e->plan, &node->results[index]), value);
}

static Value **read_inputs(PlanEmitter *e, const PlanNode *node) {
  Value **values = ARENA_NEW(e->arena, Value *, node->input_count);
  for (int i = 0; i < node->input_count; i++) values[i] = emit_read(e, &node->inputs[i]);
  return values;
}

// Whether a copy would move nothing, as when `C = C + …` starts from C under one buffer name, and accumulates in C
// under another.
static bool is_same_element(PlanEmitter *e, StorageAccess from, StorageAccess to) {
  if (!from.buffer || !to.buffer || from.index != to.index) return false;
  if (!from.buffer->external || !to.buffer->external) return from.buffer == to.buffer;
  return emit_read(e, &from.buffer->external->inputs[0]) == emit_read(e, &to.buffer->external->inputs[0]);
}

static void emit_copy(PlanEmitter *e, PlanNode *node) {
  StorageAccess from = read_access(e->plan, &node->inputs[0]), to = write_access(e->plan, node->results);
  if (!is_same_element(e, from, to)) access_store(e, to, access_load(e, from));
}

// Clones `op`, and enters its loads and stores in `copies` beside its values.
static void clone_op(PlanEmitter *e, const Op *op, Map *copies) {
  Op *clone = build_clone(&e->b, op, copies);
  for (const Op *part = op, *cloned_part = clone; part;
       part = walk_next(op, part), cloned_part = walk_next(clone, cloned_part))
    if (part->kind == OP_LOAD || part->kind == OP_STORE) map_put(copies, part, cloned_part);
}

static void emit_map(PlanEmitter *e, PlanNode *node) {
  const Op *op = node->op;
  Map copies = {.arena = e->arena};
  for (int dim = 0; dim < node->rank; dim++) {
    if (!body_coordinate(op, dim)->first_use) continue;
    LoopAxis axis = expr_axis(e, node->point->exprs[dim]);
    map_put(&copies, body_coordinate(op, dim), axis_coordinate(&e->b, &axis));
  }
  for (int i = 0; i < node->input_count; i++)
    if (body_input(op, i)->first_use) map_put(&copies, body_input(op, i), emit_read(e, &node->inputs[i]));
  const LoopSkeleton *early = map_get(&e->early_assertions, node);
  FOR_EACH_OP (inner, op_body(op))
    if (inner->next && !(early && inner->kind == OP_ASSERT && skeleton_needs(early, inner)))
      clone_op(e, inner, &copies);
  emit_scatters(e, node, &copies);
  for (int r = 0; r < node->result_count; r++) {
    write_result(e, node, r, value_copy(&copies, body_result(op, r)));
    const PartialResult *partial = map_get(&e->partials, &node->results[r]);
    if (partial) partial_note_update(e, partial, &copies);
  }
}

static Value **layout_positions(PlanEmitter *e, const PlanNode *node) {
  return emit_positions(e, mapping_compose(e->context, node->point, op_attr(node->op, "layout")->mapping));
}

static void emit_node(PlanEmitter *e, PlanNode *node) {
  Builder *b = &e->b;
  b->loc = node->op->loc;
  if (node->kind == OP_MAP) {
    emit_map(e, node);
    return;
  }
  if (node->kind == OP_COPY) {
    emit_copy(e, node);
    return;
  }
  Value **inputs = read_inputs(e, node);
  switch (node->kind) {
  case OP_LOAD_FROM_MEMREF: write_result(e, node, 0, build_load(b, inputs[0], layout_positions(e, node))); break;
  case OP_STORE_TO_MEMREF: build_store(b, inputs[1], inputs[0], layout_positions(e, node)); break;
  case OP_SAIR_ALLOC:
    write_result(e, node, 0, build_alloc(b, OP_ALLOC, node->results->value->type->element, inputs));
    break;
  default: build_simple(b, OP_DEALLOC, inputs, 1, NULL);
  }
}

// A nest over 2^40 x 0 points costs one test, outside all its loops. It is skipped if all its lasting effects lie
// inside loops that are empty:
//   scf.if (%n != 0) { for i < %m { %top = …;  for j < %n { Y[i, j] = … } } }

static bool has_lasting_effect(const PlanNode *node) {
  for (int i = 0; i < node->result_count; i++)
    if (node->results[i].buffer && node->results[i].buffer->scope->depth < 0) return true;
  return op_effects(node->op) & ~READS;
}

// Whether `loop` advances a register that outlasts the nest.
static bool advances_result(const PlanLoop *loop) {
  VEC_EACH (node, loop->carried)
    if ((*node)->outer_count == 0 && (*node)->loop_count == loop->depth + 1) return true;
  return false;
}

// Whether the range of `loop` is known before the nest, and may be empty when that of `outermost` is not.
static bool is_worth_testing(const PlanLoop *loop, const PlanLoop *outermost) {
  const PlanNode *range = loop->span.range;
  return range && range != outermost->span.range && range->kind == OP_DYN_RANGE && !range->rank && range->sequence < 0;
}

// A condition that is false only if `loop` would have no lasting effect.
static Value *build_has_work(PlanEmitter *e, const PlanLoop *loop, const PlanLoop *outermost) {
  Builder *b = &e->b;
  Value *any = build_bool(b, advances_result(loop));
  VEC_EACH (statement, loop->body) {
    if (value_equals(any, -1)) break;
    Value *has_work = statement->loop ? build_has_work(e, statement->loop, outermost)
                                      : build_bool(b, has_lasting_effect(statement->node));
    any = build_binary(b, OP_ORI, any, has_work);
  }
  if (!is_worth_testing(loop, outermost)) return any;
  LoopAxis axis = span_axis(e, &loop->span);
  return build_binary(b, OP_ANDI, any, build_compare(b, CMPI_NE, axis.length, axis.offset));
}

// Loops

static void agenda_begin(PlanEmitter *e, const Agenda *agenda) {
  if (!agenda) return;
  VEC_EACH (item, agenda->before) {
    if (item->check) check_emit(e, item->check);
    if (item->measured) temporary_measure(e, item->measured);
    if (item->allocated) temporary_allocate(e, item->allocated);
  }
}

static void agenda_end(PlanEmitter *e, const Agenda *agenda) {
  if (!agenda) return;
  VEC_EACH (array, agenda->freed_after) temporary_free(e, *array);
}

// `count` consecutive positions of an axis, or offsets if `counts_offsets`. `limit` bounds the number of positions, or
// is DYNAMIC.
typedef struct {
  LoopAxis axis;
  Value *first, *count;
  int64_t limit;
  bool counts_offsets;
} Subrange;

static int64_t subrange_step(const Subrange *subrange) { return subrange->counts_offsets ? subrange->axis.step : 1; }

static Subrange whole_range(PlanEmitter *e, const PlanLoop *loop) {
  LoopAxis axis = span_axis(e, &loop->span);
  return (Subrange){axis, axis.position, axis_count(&e->b, &axis), .limit = loop->span.max_count};
}

// At most `size` positions, from `start` on.
static Subrange subrange_part(Builder *b, const Subrange *subrange, Value *start, Value *size) {
  Subrange part = *subrange;
  part.first = build_binary(b, OP_ADDI, subrange->first, start);
  part.count = size;
  Scalar count;
  if (!value_constant(size, &part.limit)) part.limit = DYNAMIC;
  if (part.limit == DYNAMIC || !value_constant(subrange->count, &count) || count % part.limit)
    part.count = build_binary(b, OP_MINSI, build_binary(b, OP_SUBI, subrange->count, start), size);
  if (part.limit != DYNAMIC) part.limit = ceil_div(part.limit, subrange_step(subrange));
  return part;
}

static void emit_body(PlanEmitter *e, const PlanLoop *loop);

static void emit_iteration(PlanEmitter *e, const PlanLoop *loop, LoopAxis axis) {
  int depth = e->depth;
  e->axes[loop->depth] = axis;
  e->depth = loop->depth + 1;
  emit_body(e, loop);
  e->depth = depth;
}

static Value **register_values(PlanEmitter *e, PlanNodeList nodes) {
  Value **values = ARENA_NEW(e->arena, Value *, nodes.count);
  for (int i = 0; i < nodes.count; i++) values[i] = map_get(&e->registers, nodes.items[i]->results);
  return values;
}

static void set_registers(PlanEmitter *e, PlanNodeList nodes, Value *const *values) {
  for (int i = 0; i < nodes.count; i++) map_put(&e->registers, nodes.items[i]->results, values[i]);
}

// A loop over tiles counts in points, so that its index is the start of the tile.
static bool counts_offsets(const PlanEmitter *e, const PlanLoop *loop, const LoopAxis *axis) {
  const LoopState *state = loop_state(e, loop);
  return axis->is_dense && loop->unroll <= 1 && !state->lanes && !state->chunk_splits.count;
}

// The tiles of a subrange end with it, so that only its last tile can be short.
static LoopAxis axis_in_subrange(Builder *b, const Subrange *subrange, Value *index) {
  Value *point = build_binary(b, OP_ADDI, subrange->first, index);
  if (!subrange->counts_offsets) return axis_at(b, subrange->axis, point);
  LoopAxis axis = axis_at_offset(b, subrange->axis, point);
  if (axis.step > 1 && subrange->count != axis.length) axis.rest = build_binary(b, OP_SUBI, subrange->count, index);
  return axis;
}

// Whether no result depends on which lane takes which point. A sum of floats does.
static bool may_regroup(const PlanEmitter *e, const PlanLoop *loop) {
  const LoopState *state = loop_state(e, loop);
  if (state->cut_splits.count || state->lanes_may_conflict || loop->private_copies) return false;
  for (const PlanLoop *around = loop; around->depth >= 0; around = around->parent)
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

static void mark_aligned(const PlanEmitter *e, const PlanLoop *loop, const Subrange *subrange, Op *op) {
  int64_t lanes = loop_state(e, loop)->lanes;
  if (loop->align && lanes && (subrange->limit == DYNAMIC || subrange->limit > lanes) && may_regroup(e, loop))
    op_set_attr(e->context, op, MARK_ALIGN, attr_unit(e->context));
}

static void emit_for(PlanEmitter *e, const PlanLoop *loop, const Subrange *subrange, int64_t unroll) {
  Builder *b = &e->b;
  PlanNodeList carried = registers_carried(e, loop);
  Op *op = build_counted_loop(b, subrange->count, subrange_step(subrange), register_values(e, carried), carried.count);
  mark_loop(e->context, op, unroll, loop_state(e, loop)->lanes);
  mark_aligned(e, loop, subrange, op);
  Value *index = loop_state(e, loop)->lane = for_index(op);
  set_registers(e, carried, op_body(op)->arguments.items + 1);

  emit_iteration(e, loop, axis_in_subrange(b, subrange, index));
  if (!loop_state(e, loop)->lanes) blocks_leave_group(e, loop, index, build_index(b, 1));
  registers_advance(e, loop, carried);
  build_for_end(b, op, register_values(e, carried));
  set_registers(e, carried, op_result_values(e->arena, op));
}

static void emit_lane_groups(PlanEmitter *e, const PlanLoop *loop, const Subrange *subrange) {
  Op *groups = build_counted_loop(&e->b, subrange->count, loop_state(e, loop)->lanes, NULL, 0);
  mark_loop(e->context, groups, loop->unroll, 0);
  mark_aligned(e, loop, subrange, groups);
  Subrange lanes = subrange_part(&e->b, subrange, for_index(groups), for_step(groups));
  emit_for(e, loop, &lanes, 0);
  blocks_leave_group(e, loop, for_index(groups), lanes.count);
  build_for_end(&e->b, groups, NULL);
}

static void emit_subrange(PlanEmitter *e, const PlanLoop *loop, const Subrange *subrange, Value *start) {
  const LoopState *state = loop_state(e, loop);
  blocks_enter_subrange(e, loop, start, subrange->count, subrange_step(subrange) * max_int(state->lanes, 1));
  if (state->has_lane_arrays && (subrange->limit == DYNAMIC || subrange->limit > state->lanes))
    emit_lane_groups(e, loop, subrange);
  else
    emit_for(e, loop, subrange, loop->unroll);
  blocks_leave_subrange(e, loop);
}

static void emit_blocks(PlanEmitter *e, const PlanLoop *loop, const Subrange *subrange, int64_t size) {
  PlanNodeList carried = registers_carried(e, loop);
  int64_t step = scaled_step(subrange_step(subrange), size);
  Op *blocks = build_counted_loop(&e->b, subrange->count, step, register_values(e, carried), carried.count);
  set_registers(e, carried, op_body(blocks)->arguments.items + 1);
  Subrange block = subrange_part(&e->b, subrange, for_index(blocks), for_step(blocks));
  emit_subrange(e, loop, &block, for_index(blocks));
  build_for_end(&e->b, blocks, register_values(e, carried));
  set_registers(e, carried, op_result_values(e->arena, blocks));
}

// Emits the part of `loop` that one thread runs.
static void emit_serial(PlanEmitter *e, const PlanLoop *loop, const Subrange *subrange) {
  const LoopState *state = loop_state(e, loop);
  VEC_EACH (split, state->lane_splits) split_begin(e, *split);
  blocks_enter_loop(e, loop);
  int64_t block_size = state->block_trips * max_int(state->lanes, 1);
  if (block_size && !blocks_end_in_groups(e, loop) && (subrange->limit == DYNAMIC || subrange->limit > block_size))
    emit_blocks(e, loop, subrange, block_size);
  else
    emit_subrange(e, loop, subrange, build_index(&e->b, 0));
  blocks_leave_loop(e, loop);
  VEC_EACH (split, state->lane_splits) {
    split_end(e, *split);
    split_combine(e, *split, build_index(&e->b, loop_state(e, (*split)->loop)->lanes));
  }
}

// How many iterations a thread takes at a time: whole unrolled vectors, and so many that each chunk can have a partial
// result or a private copy. Null stands for one.
static Value *chunk_size(PlanEmitter *e, const PlanLoop *loop, Value *count) {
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
  const PlanLoop *loops[MAX_LOOPS];
  int rank;
  Value *counts[MAX_LOOPS], *chunk_size;
} ThreadedBand;

// Whether the range of `loop` depends on the band's loops. Its dimension then runs to its largest count, and a guard
// skips the rest.
static bool varies_in_band(const ThreadedBand *band, const PlanLoop *loop) {
  return loop_dependencies(loop) >> band->loops[0]->depth;
}

static void band_collect(PlanEmitter *e, ThreadedBand *band, const PlanLoop *loop) {
  for (; loop && loop_state(e, loop)->is_threaded; loop = loop->body.items[0].loop) {
    band->loops[band->rank] = loop;
    band->counts[band->rank++] =
        varies_in_band(band, loop) ? build_index(&e->b, loop->span.max_count) : whole_range(e, loop).count;
  }
  Value **last = &band->counts[band->rank - 1];
  band->chunk_size = chunk_size(e, band->loops[band->rank - 1], *last);
  if (band->chunk_size) *last = build_binary(&e->b, OP_CEILDIVSI, *last, band->chunk_size);
}

static void emit_chunk(PlanEmitter *e, const PlanLoop *loop, const Subrange *subrange, Value *chunk, Value *size) {
  LoopState *state = loop_state(e, loop);
  state->chunk = chunk;
  VEC_EACH (split, state->chunk_splits) {
    (*split)->chunk = chunk;
    split_begin(e, *split);
  }
  Subrange part = subrange_part(&e->b, subrange, build_binary(&e->b, OP_MULI, chunk, size), size);
  emit_serial(e, loop, &part);
  VEC_EACH (split, state->chunk_splits) split_end(e, *split);
}

// Emits the body of `parallel`, from its dimension `dim` inwards.
static void emit_dimension(PlanEmitter *e, const ThreadedBand *band, const Op *parallel, int dim) {
  Builder *b = &e->b;
  const PlanLoop *loop = band->loops[dim];
  Value *index = block_argument(op_body(parallel), dim), *size = dim + 1 == band->rank ? band->chunk_size : NULL;
  e->depth = loop->depth;
  Subrange subrange = whole_range(e, loop);
  Op *guard = NULL;
  if (varies_in_band(band, loop)) {
    Value *first = size ? build_binary(b, OP_MULI, index, size) : index;
    guard = build_if_begin(b, build_compare(b, CMPI_SLT, first, subrange.count), NULL, 0);
  }
  e->axes[loop->depth] = axis_at(b, subrange.axis, index);
  if (size)
    emit_chunk(e, loop, &subrange, index, size);
  else if (dim + 1 < band->rank)
    emit_dimension(e, band, parallel, dim + 1);
  else
    emit_iteration(e, loop, e->axes[loop->depth]);
  if (guard) build_if_end(b, guard, NULL);
  e->depth = band->loops[0]->depth;
}

static void emit_threaded(PlanEmitter *e, const PlanLoop *loop) {
  Builder *b = &e->b;
  ThreadedBand band = {0};
  band_collect(e, &band, loop);
  Value *zeros[MAX_LOOPS], *ones[MAX_LOOPS];
  bool is_uneven = false;
  for (int dim = 0; dim < band.rank; dim++) {
    zeros[dim] = build_index(b, 0);
    ones[dim] = build_index(b, 1);
    is_uneven |= loop_state(e, band.loops[dim])->is_uneven;
  }
  Op *parallel = build_parallel_begin(b, zeros, band.counts, ones, band.rank);
  if (is_uneven) op_set_attr(e->context, parallel, MARK_UNEVEN, attr_unit(e->context));
  const LoopState *innermost = loop_state(e, band.loops[band.rank - 1]);
  VEC_EACH (array, innermost->thread_arrays) temporary_allocate(e, *array);
  emit_dimension(e, &band, parallel, 0);
  VEC_EACH (array, innermost->thread_arrays) temporary_free(e, *array);
  build_parallel_end(b, parallel);
  VEC_EACH (split, innermost->chunk_splits) split_combine(e, *split, band.counts[0]);
}

static void emit_iterations(PlanEmitter *e, const PlanLoop *loop) {
  copies_begin(e, loop);
  if (loop_state(e, loop)->is_threaded) {
    emit_threaded(e, loop);
  } else {
    Subrange subrange = whole_range(e, loop);
    subrange.counts_offsets = counts_offsets(e, loop, &subrange.axis);
    if (subrange.counts_offsets) subrange.count = subrange.axis.length;
    emit_serial(e, loop, &subrange);
  }
  copies_end(e, loop);
}

static void emit_iterations_if(PlanEmitter *e, const PlanLoop *loop, Value *condition) {
  PlanNodeList carried = registers_carried(e, loop);
  Value **starts = register_values(e, carried);
  Op *guard = build_if_begin(&e->b, condition, value_types(e->arena, starts, carried.count), carried.count);
  emit_iterations(e, loop);
  if (carried.count) build_else(&e->b, guard, register_values(e, carried));
  build_if_end(&e->b, guard, starts);
  set_registers(e, carried, op_result_values(e->arena, guard));
}

static void emit_loop(PlanEmitter *e, const PlanLoop *loop) {
  e->b.loc = loop->first->op->loc;
  registers_start(e, loop);
  Value *has_work = loop->depth == 0 ? build_has_work(e, loop, loop) : NULL;
  if (has_work && !value_equals(has_work, -1))
    emit_iterations_if(e, loop, has_work);
  else
    emit_iterations(e, loop);
}

static void emit_body(PlanEmitter *e, const PlanLoop *loop) {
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

void emit_plan(PlanEmitter *e) {
  const Plan *plan = e->plan;
  e->b = builder_before(e->context, plan->program);
  VEC_EACH (node, plan->nodes)
    if ((*node)->kind == OP_FROM_SCALAR) map_put(&e->registers, (*node)->results, op_source((*node)->op));
  agenda_begin(e, &e->entry);
  emit_body(e, plan->root);
  Value **results = ARENA_NEW(e->arena, Value *, plan->exit->input_count);
  for (int i = 0; i < plan->exit->input_count; i++) results[i] = emit_read(e, &plan->exit->inputs[i]);
  agenda_end(e, map_get(&e->agendas, plan->exit));
  op_replace(plan->program, results);
}
