// Unrolls tiles and the taps of windows whole, and long loops in part. It stops at a size of code beyond which LLVM
// would take long, and the processor gain nothing.
//   for %i = 0 to 3 { A(%i) } {unroll = 3}   →   A(0);  A(1);  A(2)
#include "lowering/vector/access.h"
#include "lowering/vector/tile.h"

enum { MAX_UNROLLED_TILE_SIZE = 1200, MAX_UNROLLED_LOOP_SIZE = 400 };

// The loop counts from 0 to a constant.
static void unroll_whole(const LoopPass *pass, Op *loop) {
  loop_unroll(pass->context, pass->scratch, loop, value_max(for_upper(loop)));
}

// The operand by which `op` picks the tile's own row of a padded buffer, or null.
static Use *padded_row(const Op *tile, const Op *op) {
  if (!is_plain_access(op) || !is_padded(access_memref(op))) return NULL;
  for (int i = 0; i < op->operand_count; i++)
    if (i > access_memref_position(op) && op_operand(op, i) == for_index(tile)) return &op->operands[i];
  return NULL;
}

// Whether `op` can take a meaningless value as this operand, without harm.
static bool takes_any_value(const Op *op, int operand) {
  if (is_plain_access(op)) return operand < access_memref_position(op);
  return op_has(op, PURE) && !op_has(op, VIEW) && !op_effects(op);
}

// A trip beyond the count may write only its own rows of padding, and nothing may depend on what it reads from them.
static bool can_run_past_count(Arena *arena, const Op *tile) {
  Map from_padding = {.arena = arena};
  WALK_OPS (op, tile) {
    if (op_has(op, WRITES) && !padded_row(tile, op)) return false;
    if (padded_row(tile, op)) map_put(&from_padding, op, op);
    for (int i = 0; i < op->operand_count; i++) {
      if (!op_operand(op, i)->op || !map_get(&from_padding, op_operand(op, i)->op)) continue;
      if (!takes_any_value(op, i)) return false;
      map_put(&from_padding, op, op);
    }
  }
  return !tile->result_count;
}

// A clipped read is safe beyond the count, so it keeps its own row, and stays equal to what other rows read.
static void read_at_row(Context *context, const Op *tile, Op *read, Value *row) {
  Builder b = builder_before(context, read);
  for (int dim = 0; dim < access_memref(read)->type->rank; dim++) {
    Linear index = linear_of(access_index(read, dim));
    int64_t step = linear_remove(&index, for_index(tile));
    if (!step) continue;
    Value *rest = build_linear(&b, &index);
    use_set(access_index_use(read, dim), build_binary(&b, OP_ADDI, rest, build_binary_int(&b, OP_MULI, row, step)));
  }
}

// The trips beyond the count read what the last real one reads, but accumulate into rows of their own.
//   for %i = 0 to %n { T[%i] += A[%i] }  →  T[0] += A[0];  T[1] += A[min(1, %n - 1)];  …
static void unroll_edge_tile(const LoopPass *pass, Op *tile) {
  Builder b = builder_before(pass->context, tile);
  Value *last = build_binary_int(&b, OP_ADDI, for_upper(tile), -1);
  Op *stand_in = build_simple(&b, OP_CONSTANT, NULL, 0, last->type);
  Value *row = stand_in->results;
  WALK_OPS (op, tile) {
    Use *use = padded_row(tile, op);
    if (use) use_set(use, row);
    if (op_attr(op, TRANSFER_CLIPPED)) read_at_row(pass->context, tile, op, row);
  }
  Map copies = {.arena = pass->scratch};
  for (int64_t i = 0, count = tile_capacity(tile); i < count; i++) {
    map_put(&copies, row, build_index(&b, i));
    build_loop_trip(&b, tile, i ? build_binary_int(&b, OP_MINSI, last, i) : value_copy(&copies, row), NULL, &copies);
  }
  op_erase(tile);
  op_erase(stand_in);
}

void unroll_tiles(const LoopPass *pass) {
  OpList loops = collect_inside_out(pass->scratch, pass->function, OP_FOR);
  VEC_EACH (loop, loops) {
    if (!is_tile(*loop) || tile_is_vector(*loop)) continue;
    bool is_small = tile_capacity(*loop) <= MAX_UNROLLED_TILE_SIZE / (code_size(pass->machine, *loop) + 1);
    if (is_small && tile_is_full(*loop))
      unroll_whole(pass, *loop);
    else if (is_small && can_run_past_count(pass->scratch, *loop))
      unroll_edge_tile(pass, *loop);
    else
      op_set_attr(pass->context, *loop, MARK_UNROLL, NULL);
  }
}

// Whether the index of `loop` shifts a vector read that is clipped, or that other loops move too.
static bool shifts_read(const Op *loop, const Op *read) {
  for (int dim = 0; dim < access_memref(read)->type->rank; dim++) {
    if (access_index(read, dim)->type->kind != TYPE_INDEX) continue;
    Linear index = linear_of(access_index(read, dim));
    if ((index.count > 1 || op_attr(read, TRANSFER_CLIPPED)) && linear_coefficient(&index, for_index(loop)))
      return true;
  }
  return false;
}

static bool runs_over_taps(const Machine *machine, const Op *loop) {
  Scalar count;
  if (!value_equals(for_lower(loop), 0) || !value_equals(for_step(loop), 1) ||
      !value_constant(for_upper(loop), &count) || count < 2 || count > MAX_UNROLLED_TAPS || op_attr(loop, MARK_UNROLL))
    return false;
  bool has_taps = false;
  FOR_EACH_OP (op, op_body(loop)) {
    if (op->region_count) return false;
    if (op->kind != OP_VECTOR_TRANSFER_READ || !is_transfer(op)) continue;
    if (op_attr(op, TRANSFER_CLIPPED) && !has_masked_loads(machine, op->results->type->element)) return false;
    has_taps = has_taps || shifts_read(loop, op);
  }
  return has_taps && count * code_size(machine, loop) <= MAX_WINDOW_SIZE;
}

bool unroll_taps(const LoopPass *pass) {
  OpList loops = collect_inside_out(pass->scratch, pass->function, OP_FOR);
  bool has_changed = false;
  VEC_EACH (loop, loops) {
    if (!runs_over_taps(pass->machine, *loop)) continue;
    unroll_whole(pass, *loop);
    has_changed = true;
  }
  return has_changed;
}

// for %i = 0 to %n { A(%i) }  →  for %i = 0 to %m step 2 { A(%i); A(%i + 1) };  for %i = %m to %n { A(%i) }
static void unroll_in_part(const LoopPass *pass, Op *loop, int64_t step, int64_t factor) {
  Builder b = builder_before(pass->context, loop);
  Value *end = build_whole_steps(&b, for_lower(loop), for_upper(loop), factor * step);
  Value **carried = for_inits(pass->scratch, loop);
  Op *unrolled = build_for_begin(&b, for_lower(loop), end, build_index(&b, factor * step), carried, loop->result_count);
  for (int i = 0; i < loop->result_count; i++) carried[i] = for_carried(unrolled, i);
  Map copies = {.arena = pass->scratch};
  for (int64_t i = 0; i < factor; i++)
    carried = build_loop_trip(&b, loop, build_binary_int(&b, OP_ADDI, for_index(unrolled), i * step), carried, &copies);
  build_for_end(&b, unrolled, carried);
  use_set(for_lower_use(loop), end);
  for (int i = 0; i < loop->result_count; i++) use_set(for_init_use(loop, i), op_result(unrolled, i));
}

void unroll_long_loops(const LoopPass *pass) {
  OpList loops = collect_inside_out(pass->scratch, pass->function, OP_FOR);
  VEC_EACH (loop, loops) {
    int64_t factor = min_int(op_int_attr(*loop, MARK_UNROLL, 1), MAX_UNROLL), step;
    if (factor == 1 || !value_constant(for_step(*loop), &step) || step <= 0 || step > INT32_MAX) continue;
    int64_t size = code_size(pass->machine, *loop);
    while (factor > 1 && factor * size > MAX_UNROLLED_LOOP_SIZE) factor /= 2;
    if (factor > 1) unroll_in_part(pass, *loop, step, factor);
  }
}
