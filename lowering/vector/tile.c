// Forms tiles from marked loops, and answers questions about tiles and the loops around them. A long vectorised loop is
// strip-mined into a loop over tiles, and a tile that may be empty gets a guard.
//   for %i = 0 to %n { A(%i) } {vectorize = 16}
//   →  for %c = 0 to %n step 16 { for %l = 0 to min(%n - %c, 16) { A(%c + %l) } {vectorize = 16} }
#include "lowering/vector/tile.h"

// More lanes than this would only spill, and take long to compile.
enum { MAX_LANES = 128 };

static int64_t mark_factor(const Op *loop) {
  return op_int_attr(loop, MARK_VECTORIZE, op_int_attr(loop, MARK_UNROLL, 0));
}

static bool fits_its_mark(const Op *op) {
  if (op->kind != OP_FOR || !mark_factor(op)) return false;
  Linear count = linear_whole(for_upper(op));
  return value_equals(for_lower(op), 0) && value_equals(for_step(op), 1) &&
         range_is_at_most(&value_space, &count, mark_factor(op));
}

bool is_tile(const Op *op) { return fits_its_mark(op) && (op_attr(op, MARK_TILE) || value_min(for_upper(op)) > 0); }
bool tile_is_full(const Op *tile) { return value_is(for_upper(tile), OP_CONSTANT); }

// An edge of at most 15 lanes still takes a vector of 16.
int64_t tile_capacity(const Op *tile) {
  int64_t count = max_int(value_max(for_upper(tile)), 1), lanes = 1;
  if (tile_is_full(tile) || !tile_is_vector(tile)) return count;
  while (lanes < count) lanes *= 2;
  return min_int(lanes, mark_factor(tile));
}

int tile_widest_bits(const Op *tile) {
  int bits = 8;
  WALK_OPS (op, tile) {
    const Value *value = op->kind == OP_STORE ? store_value(op) : op->result_count ? op->results : NULL;
    if (value && type_is_scalar(value->type) && value->type->kind != TYPE_INDEX)
      bits = (int)max_int(bits, value->type->bits);
  }
  return bits;
}

Op *tile_of_index(const Value *value) {
  Op *loop = value->op || value->index ? NULL : block_parent(value->block);
  return loop && is_tile(loop) ? loop : NULL;
}

OpList collect_inside_out(Arena *arena, const Op *root, OpKind kind) {
  OpList ops = op_collect(arena, root, kind);
  for (int i = 0, j = ops.count - 1; i < j; i++, j--) {
    Op *swapped = ops.items[i];
    ops.items[i] = ops.items[j];
    ops.items[j] = swapped;
  }
  return ops;
}

int64_t code_size(const Machine *machine, const Op *op) {
  int64_t size = 0;
  WALK_OPS (inner, op) {
    const Type *type = inner->result_count ? inner->results[0].type : NULL;
    if (inner->kind == OP_CONSTANT || op_has(inner, TERMINATOR) || (type && type->kind == TYPE_INDEX)) continue;
    bool is_vector = type && type->kind == TYPE_VECTOR;
    int64_t registers = is_vector ? ceil_div(type_element_count(type) * type->element->bits, machine->vector_bits) : 1;
    size += registers * (op_has(inner, APPROXIMATED) ? costs.function.instructions : 1);
  }
  return size;
}

// The difference of the bounds, or 0, as an unsigned number, so that they may lie any distance apart.
static Value *build_extent(Builder *b, Value *lower, Value *upper) {
  Linear from = linear_whole(lower), to = linear_whole(upper), extent;
  if (!linear_difference(&to, &from, 0, &extent) || !range_is_at_least(&value_space, &extent, 0))
    upper = build_binary(b, OP_MAXSI, upper, lower);
  Value *difference = build_binary(b, OP_SUBI, upper, lower);
  extent = linear_of(difference);
  return extent.count ? difference : build_constant(b, difference->type, extent.constant);
}

Value *build_whole_steps(Builder *b, Value *lower, Value *upper, int64_t step) {
  Value *steps = build_binary_int(b, OP_DIVUI, build_extent(b, lower, upper), step);
  return build_binary(b, OP_ADDI, lower, build_binary_int(b, OP_MULI, steps, step));
}

bool is_reached_in_every_trip(const Op *loop, const Op *op) {
  for (const Op *parent = op_parent(op); parent != loop; parent = op_parent(parent))
    if (parent->kind != OP_FOR || op_defines_inside(loop, for_lower(parent)) ||
        op_defines_inside(loop, for_upper(parent)))
      return false;
  return true;
}

static Value *build_has_trips(Builder *b, const Op *loop) {
  Linear extent = for_extent(loop);
  return linear_min(&extent) > 0 ? build_bool(b, true) : build_compare(b, CMPI_SLT, for_lower(loop), for_upper(loop));
}

Value *build_is_reached(Builder *b, const Op *loop, const Op *op) {
  Value *is_reached = build_bool(b, true);
  do {
    op = op_parent(op);
    if (!is_tile(op)) is_reached = build_binary(b, OP_ANDI, is_reached, build_has_trips(b, op));
  } while (op != loop);
  return is_reached;
}

bool holds_assertion(const Op *loop) {
  WALK_OPS (op, loop)
    if (op->kind == OP_ASSERT) return true;
  return false;
}

// Makes the body see `offset + scale · index` in place of its index.
static void remap_index(Context *context, Op *loop, Value *offset, Value *scale) {
  Value *index = for_index(loop);
  Builder b = builder_at_start(context, op_body(loop), loop->loc);
  Op *stand_in = build_simple(&b, OP_CONSTANT, NULL, 0, index->type);
  value_replace_uses(index, stand_in->results);
  op_replace(stand_in, (Value *[]){build_binary(&b, OP_ADDI, offset, build_binary(&b, OP_MULI, index, scale))});
}

// for %i = 3 to %n step 2 { A(%i) }  →  for %t = 0 to ceildiv(%n - 3, 2) { A(3 + 2·%t) }
static void count_from_zero(Context *context, Op *loop) {
  if (value_equals(for_lower(loop), 0) && value_equals(for_step(loop), 1)) return;
  Builder b = builder_before(context, loop);
  remap_index(context, loop, for_lower(loop), for_step(loop));
  Value *extent = build_extent(&b, for_lower(loop), for_upper(loop));
  use_set(for_upper_use(loop),
          build_binary(&b, value_is_nonnegative(extent) ? OP_CEILDIVSI : OP_CEILDIVUI, extent, for_step(loop)));
  use_set(for_lower_use(loop), build_index(&b, 0));
  use_set(for_step_use(loop), build_index(&b, 1));
}

static void strip_mine(Context *context, Op *loop, int64_t lanes) {
  Builder b = builder_before(context, loop);
  Value *extent = for_upper(loop), *width = build_index(&b, lanes);
  Op *chunks = build_for_begin(&b, for_lower(loop), extent, width, NULL, 0);
  op_set_attr(context, chunks, MARK_UNROLL, op_attr(loop, MARK_UNROLL));
  op_set_attr(context, chunks, MARK_OVERLAP, op_attr(loop, MARK_OVERLAP));
  use_set(for_upper_use(loop), build_binary(&b, OP_MINSI, build_binary(&b, OP_SUBI, extent, for_index(chunks)), width));
  op_move(loop, b.block, NULL);
  build_for_end(&b, chunks, NULL);
  remap_index(context, loop, for_index(chunks), for_step(loop));
}

static void skip_if_empty(Context *context, Op *tile) {
  op_set_attr(context, tile, MARK_TILE, attr_unit(context));
  if (value_min(for_upper(tile)) > 0) return;
  Builder b = builder_before(context, tile);
  Op *branch = build_if_begin(&b, build_has_trips(&b, tile), NULL, 0);
  op_move(tile, b.block, NULL);
  build_if_end(&b, branch, NULL);
}

static void form_tile(Context *context, Op *loop) {
  bool counts_indices = for_index(loop)->type->kind == TYPE_INDEX;
  int64_t lanes = min_int(op_int_attr(loop, MARK_VECTORIZE, 0), MAX_LANES);
  bool is_vector = counts_indices && lanes > 1 && !loop->result_count;
  op_set_attr(context, loop, MARK_VECTORIZE, is_vector ? attr_i64(context, lanes) : NULL);
  if (!counts_indices || op_int_attr(loop, MARK_UNROLL, 0) < 2) op_set_attr(context, loop, MARK_UNROLL, NULL);
  if (!mark_factor(loop)) return;
  int64_t extent;
  if (is_vector || value_equals(for_step(loop), 1) || value_distance(for_lower(loop), for_upper(loop), &extent))
    count_from_zero(context, loop);
  if (is_vector && !fits_its_mark(loop)) strip_mine(context, loop, lanes);
  if (is_vector) op_set_attr(context, loop, MARK_UNROLL, NULL);
}

void form_tiles(const LoopPass *pass) {
  OpList loops = op_collect(pass->scratch, pass->function, OP_FOR);
  VEC_EACH (loop, loops) form_tile(pass->context, *loop);
  // Cleans up now, not later: a test that has been hoisted away from its tile would not fold in the full variant.
  clean_up(pass->context, pass->function);
  loops = op_collect(pass->scratch, pass->function, OP_FOR);
  VEC_EACH (loop, loops)
    if (fits_its_mark(*loop) && !(*loop)->result_count) skip_if_empty(pass->context, *loop);
}
