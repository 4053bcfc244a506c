#include "lowering/import/slots.h"

#include "lowering/checks/checks.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

enum { SLOTS_PER_ELEMENT = 4, SPARE_SLOTS = 4096 };

// Whether `value` can be computed again from the indices of inner loops, which it adds to `found`.
static bool find_walkers(const Op *loop, Value *value, Map *found) {
  if (!op_defines_inside(loop, value) || map_get(found, value)) return true;
  map_put(found, value, value);
  if (!value->op) return loop_of_index(value) && value->type->kind == TYPE_INDEX;
  for (int i = 0; i < value->op->operand_count; i++)
    if (!find_walkers(loop, op_operand(value->op, i), found)) return false;
  return true;
}

bool slots_find_walkers(Arena *scratch, Slots *slots) {
  const Accumulation *total = &slots->total;
  Map found = {.arena = scratch};
  if (total->memref->type->rank == UNRANKED || !find_walkers(slots->loop, total->memref, &found)) return false;
  for (int dim = 0; total->load && dim < total->memref->type->rank; dim++)
    if (!find_walkers(slots->loop, access_index(total->op, dim), &found)) return false;
  ValueList inside_out = {0};
  for (const Block *block = total->op->block; block_parent(block) != slots->loop; block = block_parent(block)->block)
    for (int i = block->arguments.count - 1; i >= 0; i--)
      if (map_get(&found, block_argument(block, i))) VEC_PUSH(scratch, &inside_out, block_argument(block, i));
  while (inside_out.count) VEC_PUSH(scratch, &slots->walkers, VEC_POP(&inside_out));
  slots->rank = slots->walkers.count + (total->load ? 0 : (int)total->memref->type->rank);
  return slots->rank <= MAX_RANK;
}

static bool find_walker_slots(Hulls *hulls, Slots *slots, int dim) {
  Builder *b = &hulls->b;
  Induction walker = induction_of(slots->walkers.items[dim]);
  Value *first = hull_least(hulls, walker.lower), *end = hull_greatest(hulls, walker.upper);
  if (!first || !end) return false;
  Value *step = hull_exact(hulls, walker.lower) ? hull_exact(hulls, walker.step) : NULL;
  slots->first[dim] = first;
  slots->count[dim] = build_binary(b, OP_SUBI, build_binary(b, OP_MAXSI, end, first), first);
  if (!step || value_equals(step, 1)) return true;
  slots->step[dim] = build_binary_int(b, OP_MAXSI, step, 1);
  slots->count[dim] = build_binary(b, OP_CEILDIVUI, slots->count[dim], slots->step[dim]);
  return true;
}

// False unless the number of slots is known before the loop.
static bool size_slots(Hulls *hulls, Slots *slots) {
  Builder inside = builder_before(hulls->b.context, slots->total.op);
  for (int dim = 0; dim < slots->walkers.count; dim++)
    if (!find_walker_slots(hulls, slots, dim)) return false;
  for (int dim = slots->walkers.count; dim < slots->rank; dim++) {
    Value *size = hull_greatest(hulls, build_size(&inside, slots->total.memref, dim - slots->walkers.count));
    if (!size) return false;
    slots->count[dim] = build_binary_int(&hulls->b, OP_MAXSI, size, 0);
  }
  Value *memref = slots->total.memref;
  for (; slots->rank && !(slots->whole = hull_exact(hulls, memref)); memref = op_operand(memref->op, 0))
    if (!memref->op || !op_has(memref->op, VIEW)) return false;
  return !slots->rank || slots->whole->type->rank != UNRANKED;
}

static bool makes_every_view(Hulls *hulls, const Slots *slots) {
  const Op *op = slots->total.op;
  for (int dim = slots->walkers.count - 1; dim >= 0; dim--) {
    Induction walker = induction_of(slots->walkers.items[dim]);
    op = op_parent(op);
    if (op != loop_of_index(slots->walkers.items[dim]) || !hull_exact(hulls, walker.lower) ||
        !hull_exact(hulls, walker.upper) || !hull_exact(hulls, walker.step))
      return false;
  }
  return op_parent(op) == hulls->loop && op_is_indexed_loop(hulls->loop);
}

// A flush takes lanes if the program's own loop does, or else if the elements of a view lie side by side.
static void choose_lanes(Hulls *hulls, Slots *slots) {
  const Type *type = slots->total.memref->type;
  if (slots->rank == slots->walkers.count) {
    if (slots->rank) slots->lanes = op_attr(loop_of_index(VEC_LAST(slots->walkers)), MARK_VECTORIZE);
    return;
  }
  slots->has_every_view = !op_defines_inside(hulls->loop, slots->total.memref) || makes_every_view(hulls, slots);
  if (slots->has_every_view && memref_stride(type, (int)type->rank - 1) == 1)
    slots->lanes = attr_i64(hulls->b.context, CACHE_LINE_BYTES / type_bytes(type->element));
}

bool slots_find_shape(Hulls *hulls, Slots *slots) {
  if (!size_slots(hulls, slots)) return false;
  choose_lanes(hulls, slots);
  return true;
}

Value *slots_are_few(Builder *b, const Slots *slots) {
  Value *room = build_index(b, SLOTS_PER_ELEMENT);
  for (int dim = 0; dim < slots->whole->type->rank; dim++)
    room = build_binary(b, OP_MULI, room, build_size(b, slots->whole, dim));
  room = build_binary_int(b, OP_ADDI, room, SPARE_SLOTS);
  for (int dim = 0; dim < slots->rank; dim++)
    room = build_binary(b, OP_DIVUI, room, build_binary_int(b, OP_MAXUI, slots->count[dim], 1));
  return build_compare(b, CMPI_NE, room, build_index(b, 0));
}

typedef struct {
  Op *loops[MAX_RANK];
  Value *at[MAX_RANK];
} Sweep;

static void sweep_begin(Builder *b, const Slots *slots, Sweep *sweep, int first, int end) {
  for (int dim = first; dim < end; dim++) {
    sweep->loops[dim] = build_for_begin(b, build_index(b, 0), slots->count[dim], build_index(b, 1), NULL, 0);
    sweep->at[dim] = for_index(sweep->loops[dim]);
    if (dim == slots->rank - 1) op_set_attr(b->context, sweep->loops[dim], MARK_VECTORIZE, slots->lanes);
  }
}

static void sweep_end(Builder *b, const Slots *slots, const Sweep *sweep) {
  for (int dim = slots->rank - 1; dim >= 0; dim--) build_for_end(b, sweep->loops[dim], NULL);
}

void slots_allocate(Builder *b, Slots *slots) {
  int64_t sizes[MAX_RANK];
  Value *dynamic[MAX_RANK];
  for (int dim = 0, count = 0; dim < slots->rank; dim++) {
    int64_t least = value_min(slots->count[dim]);
    sizes[dim] =
        dim == slots->rank - 1 && least <= SPARE_SLOTS && least == value_max(slots->count[dim]) ? least : DYNAMIC;
    if (sizes[dim] == DYNAMIC) dynamic[count++] = slots->count[dim];
  }
  const Type *element = slots->total.sum.type;
  slots->array =
      build_alloc(b, slots->rank ? OP_ALLOC : OP_ALLOCA, type_memref(b->context, element, sizes, slots->rank), dynamic);
  Sweep sweep;
  sweep_begin(b, slots, &sweep, 0, slots->rank);
  build_store(b, build_float(b, element, -0.0), slots->array, sweep.at)->is_in_bounds = true;
  sweep_end(b, slots, &sweep);
}

static Value *recompute(Builder *b, const Op *loop, Value *value, Map *copies) {
  if (!op_defines_inside(loop, value) || map_get(copies, value)) return value_copy(copies, value);
  for (int i = 0; i < value->op->operand_count; i++) recompute(b, loop, op_operand(value->op, i), copies);
  return build_clone(b, value->op, copies)->results + value->index;
}

static void add_to_element(Builder *b, const Slots *slots, Value *const *at, Map *copies, Value **block) {
  const Accumulation *total = &slots->total;
  Value *memref = recompute(b, slots->loop, total->memref, copies), *indices[MAX_RANK];
  for (int dim = 0; dim < memref->type->rank; dim++)
    indices[dim] =
        total->load ? recompute(b, slots->loop, access_index(total->op, dim), copies) : at[slots->walkers.count + dim];
  Value *element = build_load(b, memref, indices);
  element->op->is_in_bounds = true;
  build_compensated_sum(b, &element, block);
  build_store(b, element, memref, indices)->is_in_bounds = true;
}

static Value *build_is_touched(Builder *b, Value *block) {
  const Type *bits = type_integer(b->context, 8 * (int)type_bytes(block->type));
  Value *untouched = build_cast(b, OP_BITCAST, build_float(b, block->type, -0.0), bits);
  return build_compare(b, CMPI_NE, build_cast(b, OP_BITCAST, block, bits), untouched);
}

void slots_flush(Builder *b, Arena *scratch, const Slots *slots) {
  Map copies = {.arena = scratch};
  Sweep sweep;
  sweep_begin(b, slots, &sweep, 0, slots->walkers.count);
  for (int dim = 0; dim < slots->walkers.count; dim++) {
    Value *distance = slots->step[dim] ? build_binary(b, OP_MULI, sweep.at[dim], slots->step[dim]) : sweep.at[dim];
    map_put(&copies, slots->walkers.items[dim], build_binary(b, OP_ADDI, slots->first[dim], distance));
  }
  if (slots->has_every_view) recompute(b, slots->loop, slots->total.memref, &copies);
  sweep_begin(b, slots, &sweep, slots->walkers.count, slots->rank);
  Value *block = build_load(b, slots->array, sweep.at);
  block->op->is_in_bounds = true;
  Op *branch = build_if_begin(b, build_is_touched(b, block), NULL, 0);
  add_to_element(b, slots, sweep.at, &copies, &block);
  build_store(b, block, slots->array, sweep.at)->is_in_bounds = true;
  build_if_end(b, branch, NULL);
  sweep_end(b, slots, &sweep);
}

// The program's own access and its views are about to be unused, but their faults must remain.
static void keep_checks(Context *context, const Slots *slots) {
  if (slots->total.load) insert_bounds_check(context, slots->total.load);
  for (Op *view = slots->total.memref->op; view && op_has(view, VIEW); view = op_operand(view, 0)->op)
    if (view->kind == OP_SUBVIEW) insert_bounds_check(context, view);
}

void slots_redirect(Context *context, const Slots *slots) {
  const Accumulation *total = &slots->total;
  keep_checks(context, slots);
  Builder b = builder_before(context, total->load ? total->load : total->op);
  Value *at[MAX_RANK];
  for (int dim = 0; dim < slots->walkers.count; dim++) {
    at[dim] = build_binary(&b, OP_SUBI, slots->walkers.items[dim], slots->first[dim]);
    if (slots->step[dim]) at[dim] = build_binary(&b, OP_DIVUI, at[dim], slots->step[dim]);
  }
  if (total->load) {
    Value *block = build_load(&b, slots->array, at);
    op_replace(total->load, &block);
    b = builder_before(context, total->op);
    build_store(&b, op_operand(total->op, 0), slots->array, at)->is_in_bounds = true;
    op_erase(total->op);
    return;
  }
  Slice part = build_whole_slice(&b, total->memref), slice = {.rank = slots->rank};
  for (int dim = 0, first = slots->walkers.count; dim < slots->rank; dim++) {
    slice.offsets[dim] = dim < first ? mixed_dynamic(at[dim]) : mixed_constant(0);
    slice.sizes[dim] = dim < first ? mixed_constant(1) : part.sizes[dim - first];
    slice.strides[dim] = mixed_constant(1);
  }
  Value *view = slots->rank ? build_slice(&b, slots->array, &slice, total->memref->type) : slots->array;
  if (slots->rank) view->op->is_in_bounds = false;
  use_set(total->written, view);
}
