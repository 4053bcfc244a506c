// Lanes that may conflict in an array must update it one after another. So a tile with such a store is distributed into
// two. The first computes the indices and the values in lanes, and the second, which is unrolled, is left with the
// updates.
//   for %l {vectorize} { %i = f(%l);  H[%i] += g(%l) }
//   →  for %l {vectorize} { I[%l] = f(%l);  V[%l] = g(%l) };   for %l {unroll} { H[I[%l]] += V[%l] }
// If the lanes take long, the second tile runs a trip behind the first, so that no update waits for its index.

#include "lowering/vector/access.h"
#include "lowering/vector/tile.h"

enum { MAX_RECOMPUTED_DEPTH = 6, LEAST_HIDDEN_CYCLES = 16 };

typedef struct {
  const LoopPass *pass;
  Op *tile;
  AccessList accesses; // All of the tile's.
  Map is_serial;       // The set of ops of its body that move to the second tile.
  OpList serial;       // The same ops, in order.
  Builder b;           // In the second tile.
  Map copies;
  Op *trips;        // The loop around, if the second tile lags; else null.
  Value *halves[2]; // The half of each buffer that the first tile fills, and the half that the second reads.
} Separation;

static AccessList accesses_of(Arena *arena, Op *op) {
  AccessList accesses = accesses_inside(arena, op);
  if (op_has(op, READS | WRITES)) VEC_PUSH(arena, &accesses, access_of(arena, op));
  return accesses;
}

static bool conflicts(const MemoryAccess *access, AccessList others) {
  VEC_EACH (other, others)
    if ((access->writes || other->writes) && memrefs_may_alias(access->memref, other->memref)) return true;
  return false;
}

static bool uses_serial_value(const Separation *s, const Op *op) {
  for (const Op *part = op; part; part = walk_next(op, part))
    for (int i = 0; i < part->operand_count; i++)
      if (op_operand(part, i)->op && map_get(&s->is_serial, op_operand(part, i)->op)) return true;
  return false;
}

// The serial ops will run after all the others, so whatever must follow one is serial too. An assertion may guard any
// later access. Returns `waiting`, extended by the accesses of the serial ops.
static AccessList find_serial_ops(Separation *s, AccessList waiting) {
  Arena *scratch = s->pass->scratch;
  bool follows_assertion = false;
  for (Op *op = op_body(s->tile)->first; op != for_yield(s->tile); op = op->next) {
    AccessList own = accesses_of(scratch, op);
    bool is_serial = uses_serial_value(s, op) || (follows_assertion && op_effects(op));
    VEC_EACH (access, own) is_serial = is_serial || conflicts(access, waiting);
    if (!is_serial) continue;
    map_put(&s->is_serial, op, op);
    VEC_PUSH(scratch, &s->serial, op);
    VEC_EACH (access, own) VEC_PUSH(scratch, &waiting, *access);
    follows_assertion |= op->kind == OP_ASSERT || holds_assertion(op);
  }
  return waiting;
}

static bool comes_from_lanes(const Separation *s, const Value *value) {
  return value->op && value->op->block == op_body(s->tile) && !map_get(&s->is_serial, value->op);
}

static bool passes_only_scalars(const Separation *s) {
  VEC_EACH (op, s->serial)
    for (const Op *part = *op; part; part = walk_next(*op, part))
      for (int i = 0; i < part->operand_count; i++)
        if (comes_from_lanes(s, op_operand(part, i)) && !type_is_scalar(op_operand(part, i)->type)) return false;
  return true;
}

static bool extends_integer(const Op *op) {
  return op_infos[op->kind].syntax == SYNTAX_CAST && type_is_integer(op->results->type) &&
         type_is_integer(op_source(op)->type) && op->results->type->bits >= op_source(op)->type->bits;
}

// To load an element again, or to work out an address, is quicker than to take a lane out of its register.
static bool is_cheaper_again(const Separation *s, const Value *value, int depth) {
  if (!comes_from_lanes(s, value)) return true;
  Op *op = value->op;
  if (op->kind == OP_LOAD) {
    MemoryAccess load = access_of(s->pass->scratch, op);
    if (conflicts(&load, s->accesses)) return false;
  } else if (op->kind != OP_ADDI && op->kind != OP_SUBI && op->kind != OP_REMUI && !extends_integer(op)) {
    return false;
  } else if (value->type->kind != TYPE_INDEX && !extends_integer(op)) {
    return false;
  }
  for (int i = 0; i < op->operand_count; i++)
    if (!depth || !is_cheaper_again(s, op_operand(op, i), depth - 1)) return false;
  return true;
}

static Value *build_handed_over(Separation *s, Value *value) {
  Context *context = s->pass->context;
  Builder b = builder_before(context, s->trips ? s->trips : s->tile);
  const int64_t sizes[] = {s->trips ? 2 : 1, tile_capacity(s->tile)};
  Value *buffer = build_alloc(&b, OP_ALLOCA, type_memref(context, value->type, sizes, 2), NULL);
  Value *lane = for_index(s->tile);
  b = builder_before(context, for_yield(s->tile));
  build_store(&b, value, buffer, (Value *[]){s->halves[0], lane});
  return build_load(&s->b, buffer, (Value *[]){s->halves[1], value_copy(&s->copies, lane)});
}

// Makes a value of the first tile known in the second.
static void fetch(Separation *s, Value *value) {
  if (!comes_from_lanes(s, value) || map_get(&s->copies, value)) return;
  if (!extends_integer(value->op) && !is_cheaper_again(s, value, MAX_RECOMPUTED_DEPTH)) {
    map_put(&s->copies, value, build_handed_over(s, value));
    return;
  }
  for (int i = 0; i < value->op->operand_count; i++) fetch(s, op_operand(value->op, i));
  build_clone(&s->b, value->op, &s->copies);
}

// The loop around the tile, if it does nothing else but work out indices. Its trips are then more of the same lanes.
static Op *find_trips(const Separation *s) {
  Op *loop = op_parent(s->tile);
  if (loop->kind != OP_FOR || loop->result_count || is_tile(loop) || for_index(loop)->type->kind != TYPE_INDEX ||
      !value_equals(for_step(loop), tile_capacity(s->tile)) || s->tile->next != for_yield(loop))
    return NULL;
  for (const Op *op = s->tile->prev; op; op = op->prev)
    if (!op_has(op, ELEMENTWISE) || op_effects(op)) return NULL;
  return loop;
}

// Whether the lanes take long, and use nothing that the serial ops do, so that they may run ahead.
static bool should_run_ahead(const Separation *s, AccessList serial) {
  int latency = 0;
  FOR_EACH_OP (op, op_body(s->tile)) {
    if (map_get(&s->is_serial, op)) continue;
    AccessList own = accesses_of(s->pass->scratch, op);
    VEC_EACH (access, own)
      if (conflicts(access, serial)) return false;
    latency += op_cost(op).latency;
  }
  return latency >= LEAST_HIDDEN_CYCLES;
}

static Value *build_half(Builder *b, const Op *trips, Value *index) {
  Value *count = build_binary(b, OP_DIVUI, build_binary(b, OP_SUBI, index, for_lower(trips)), for_step(trips));
  return build_binary_int(b, OP_ANDI, count, 1);
}

// Opens a branch that runs for the trip before this one, and computes again what the loop had then.
static Op *begin_earlier_trip(Separation *s) {
  Builder before = builder_before(s->pass->context, s->tile), *b = &s->b;
  Value *index = for_index(s->trips);
  s->halves[0] = build_half(&before, s->trips, index);
  Op *branch = build_if_begin(b, build_compare(b, CMPI_SGT, index, for_lower(s->trips)), NULL, 0);
  map_put(&s->copies, index, build_binary(b, OP_SUBI, index, for_step(s->trips)));
  for (const Op *op = op_body(s->trips)->first; op != s->tile; op = op->next) build_clone(b, op, &s->copies);
  s->halves[1] = value_copy(&s->copies, s->halves[0]);
  return branch;
}

// After the loop, the branch runs once more for the last trip, with a loop that is not unrolled.
static void finish_last_trip(const Separation *s, const Op *branch) {
  Builder b = builder_after(s->pass->context, s->trips);
  int64_t step = tile_capacity(s->tile);
  Value *last = build_binary_int(&b, OP_ADDI, for_upper(s->trips), -1);
  Op *guard = build_if_begin(&b, build_compare(&b, CMPI_SLT, for_lower(s->trips), for_upper(s->trips)), NULL, 0);
  Map copies = {.arena = s->pass->scratch};
  map_put(&copies, for_index(s->trips),
          build_binary_int(&b, OP_ADDI, build_whole_steps(&b, for_lower(s->trips), last, step), step));
  build_block_copy(&b, if_then(branch), &copies);
  op_set_attr(b.context, b.before ? b.before->prev : b.block->last, MARK_UNROLL, NULL);
  build_if_end(&b, guard, NULL);
}

static void move_serial_ops(Separation *s) {
  Context *context = s->pass->context;
  s->b = builder_after(context, s->tile);
  s->halves[0] = s->halves[1] = for_lower(s->tile);
  Op *branch = s->trips ? begin_earlier_trip(s) : NULL;
  Op *second = build_for_begin(&s->b, for_lower(s->tile), for_upper(s->tile), for_step(s->tile), NULL, 0);
  op_set_attr(context, second, MARK_UNROLL, attr_i64(context, tile_capacity(s->tile)));
  map_put(&s->copies, for_index(s->tile), for_index(second));
  VEC_EACH (op, s->serial) {
    for (const Op *part = *op; part; part = walk_next(*op, part))
      for (int i = 0; i < part->operand_count; i++) fetch(s, op_operand(part, i));
    build_clone(&s->b, *op, &s->copies);
  }
  build_for_end(&s->b, second, NULL);
  while (s->serial.count) op_erase(VEC_POP(&s->serial));
  if (!branch) return;
  build_if_end(&s->b, branch, NULL);
  finish_last_trip(s, branch);
}

// Returns whether the tile has such a store. An edge then stays scalar.
static bool separate(const LoopPass *pass, Op *tile) {
  Arena *scratch = pass->scratch;
  Separation s = {pass, tile, accesses_inside(scratch, tile), {.arena = scratch}, .copies = {.arena = scratch}};
  AccessList scatters = {0};
  VEC_EACH (access, s.accesses)
    if (op_attr(access->op, MARK_IN_ORDER)) VEC_PUSH(scratch, &scatters, *access);
  if (!scatters.count) return false;
  if (should_run_ahead(&s, find_serial_ops(&s, scatters))) s.trips = find_trips(&s);
  if (tile_is_full(tile) && passes_only_scalars(&s))
    move_serial_ops(&s);
  else
    op_set_attr(pass->context, tile, MARK_VECTORIZE, NULL);
  return true;
}

bool separate_scatters(const LoopPass *pass) {
  bool has_scatters = false, has_changed = false;
  WALK_OPS (op, pass->function) has_scatters |= op->kind == OP_STORE && op_attr(op, MARK_IN_ORDER);
  OpList loops = has_scatters ? collect_inside_out(pass->scratch, pass->function, OP_FOR) : (OpList){0};
  VEC_EACH (loop, loops)
    if (is_tile(*loop) && tile_is_vector(*loop)) has_changed |= separate(pass, *loop);
  return has_changed;
}
