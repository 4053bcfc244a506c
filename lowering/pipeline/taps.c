// Unrolls a short reduction over a constant table, or over a sliding window. Its terms are the *taps* of a
// filter. The weights become constants, and the statement becomes a plain stencil, which can fuse with its neighbours.
//   sum[r](taps[r] * T[y + r])   with taps = [1, 2, 1]      →      0 + 1 * T[y] + 2 * T[y + 1] + 1 * T[y + 2]
#include "lowering/pipeline/pipeline.h"

#include "lowering/rewrite/rewrite.h"
#include "sair/support/support.h"

enum { MAX_TAPS = 49, MAX_WINDOW_TAPS = 9, MAX_UNROLLED_OPS = 1200, MAX_INDEX_DEPTH = 6 };

static bool is_reduction(const Op *op) {
  return op->kind == OP_FOR && op->result_count && !op->attrs && !(op_effects(op) & (WRITES | ALLOCATES));
}

// Returns more than MAX_TAPS if the trip count is not constant.
static int64_t count_trips(const Op *loop) {
  Scalar lower, upper;
  if (!value_constant(for_lower(loop), &lower) || !value_constant(for_upper(loop), &upper) ||
      !value_equals(for_step(loop), 1) || __builtin_sub_overflow(upper, lower, &upper))
    return MAX_TAPS + 1;
  return max_int(min_int(upper, MAX_TAPS + 1), 0);
}

// How often the most frequent op inside `op` runs. Returns more than MAX_TAPS if that is unknown. An empty loop
// counts as one trip, since the loops inside it are unrolled first.
static int64_t count_taps(const Op *op) {
  int64_t most = op->kind == OP_FOR || op->kind == OP_IF || !op->region_count ? 1 : MAX_TAPS + 1;
  FOR_EACH_CHILD_BLOCK (block, op)
    FOR_EACH_OP (inner, block) most = max_int(most, count_taps(inner));
  return min_int(op->kind == OP_FOR ? most * max_int(count_trips(op), 1) : most, MAX_TAPS + 1);
}

// Null unless `memref` is a constant global.
static const Attr *table_contents(const Map *symbols, const Value *memref) {
  const Op *global = value_is(memref, OP_GET_GLOBAL) ? map_get(symbols, op_attr(memref->op, "name")->string) : NULL;
  const Attr *contents = global && op_attr(global, "constant") ? op_attr(global, "initial_value") : NULL;
  return contents && contents->kind == ATTR_DENSE && type_is_scalar(memref->type->element) ? contents : NULL;
}

// Whether at most `depth` element-wise ops compute `value` from the index of `loop`, or of a loop inside it.
static bool depends_on_loop_index(const Op *loop, const Value *value, int depth) {
  if (!op_defines_inside(loop, value)) return false;
  if (!value->op) return loop_of_index(value);
  for (int i = 0; depth && op_has(value->op, ELEMENTWISE) && i < value->op->operand_count; i++)
    if (depends_on_loop_index(loop, op_operand(value->op, i), depth - 1)) return true;
  return false;
}

// Whether the loop steps through a constant table, or through a temporary at a computed index such as `y + r`.
static bool reads_taps(const Map *symbols, const Op *loop) {
  WALK_OPS (op, loop)
    for (int dim = 0; op->kind == OP_LOAD && dim < access_memref(op)->type->rank; dim++) {
      const Value *memref = access_memref(op), *index = access_index(op, dim);
      if (!depends_on_loop_index(loop, index, MAX_INDEX_DEPTH)) continue;
      if (table_contents(symbols, memref) || (value_is(memref, OP_ALLOC) && index->op)) return true;
    }
  return false;
}

// Counts the loops around `loop` that `index` follows one step at a time, but for clamps and remainders.
static int count_sliding_loops(const Op *loop, const Value *index, int depth) {
  if (loop_of_index(index)) return !op_defines_inside(loop, index);
  const Op *op = index->op;
  if (!depth || !op || !op_has(op, ELEMENTWISE) || op->kind == OP_MULI) return 0;
  int64_t count = 0;
  for (int i = 0; i < op->operand_count; i++) {
    int own = count_sliding_loops(loop, op_operand(op, i), depth - 1);
    count = op->kind == OP_ADDI || op->kind == OP_SUBI ? count + own : max_int(count, own);
  }
  return (int)count;
}

// Whether all that the loop steps through is windows that overlap their neighbours, with no array of weights. A
// window that two loops move, as in block matching, is better off in a register tile.
static bool reads_only_windows(const Op *loop) {
  bool has_window = false;
  WALK_OPS (op, loop)
    for (int dim = 0; op->kind == OP_LOAD && dim < access_memref(op)->type->rank; dim++) {
      if (!depends_on_loop_index(loop, access_index(op, dim), MAX_INDEX_DEPTH)) continue;
      if (count_sliding_loops(loop, access_index(op, dim), MAX_INDEX_DEPTH) != 1) return false;
      has_window = true;
    }
  return has_window;
}

// The unrolled additions still belong to a reduction, so they may fuse with products as a reduction's do.
static void mark_terms(Context *context, const Op *loop) {
  for (int i = 0; i < loop->result_count; i++) {
    Op *addition = value_only_user(for_carried(loop, i));
    if (addition && addition->kind == OP_ADDF) op_set_attr(context, addition, MARK_ACCUMULATES, attr_unit(context));
  }
}

static void unroll(Context *context, Arena *arena, Op *loop) {
  OpList inner = op_collect(arena, loop, OP_FOR);
  while (inner.count) unroll(context, arena, VEC_POP(&inner));
  mark_terms(context, loop);
  loop_unroll(context, arena, loop, count_trips(loop));
}

// Replaces a load from a constant table at constant indices by its value.
static void fold_table_load(Context *context, const Map *symbols, Op *load) {
  const Type *type = access_memref(load)->type;
  const Attr *contents = table_contents(symbols, access_memref(load));
  int64_t position = 0;
  for (int dim = 0; contents && dim < type->rank; dim++) {
    Scalar index;
    if (!value_constant(access_index(load, dim), &index) || index < 0 || index >= type->sizes[dim]) return;
    position = position * type->sizes[dim] + index;
  }
  Builder b = builder_before(context, load);
  if (contents) op_replace(load, (Value *[]){build_constant(&b, type->element, dense_element(contents, position))});
}

void unroll_taps_of_stencils(Context *context, Op *module) {
  Arena *scratch = arena_child(context->arena);
  Map symbols = module_symbols(scratch, module);
  OpList loops = {0};
  for (Op *op = walk_next(module, module); op;) {
    bool reduces = is_reduction(op);
    int64_t taps = reduces ? count_taps(op) : MAX_TAPS + 1;
    if (taps <= MAX_TAPS && taps * op_number(op).ops <= MAX_UNROLLED_OPS &&
        (reads_taps(&symbols, op) || (taps <= MAX_WINDOW_TAPS && reads_only_windows(op))))
      VEC_PUSH(scratch, &loops, op);
    op = reduces || op->kind == OP_PROGRAM ? walk_skip(module, op) : walk_next(module, op);
  }
  VEC_EACH (loop, loops) unroll(context, scratch, *loop);
  if (loops.count) clean_up(context, module);
  OpList loads = op_collect(scratch, module, OP_LOAD);
  VEC_EACH (load, loads) fold_table_load(context, &symbols, *load);
  arena_destroy(scratch);
}
