// Lanes that may meet in an array must touch it one after another. So a tile with such a store becomes two. The first
// computes the indices and the values in lanes, and the second, which is unrolled, is left with the updates.
//   for %l {vectorize} { %i = f(%l);  H[%i] += g(%l) }
//   →  for %l {vectorize} { I[%l] = f(%l);  V[%l] = g(%l) };   for %l {unroll} { H[I[%l]] += V[%l] }
#include "sair/analysis/scatters.h"

#include "lowering/vector/access.h"
#include "lowering/vector/tile.h"

enum { MAX_RECOMPUTED_DEPTH = 6 };

typedef struct {
  const LoopPass *pass;
  Op *tile;
  AccessList accesses; // All of the tile's.
  Map is_serial;       // Of the ops of its body.
  OpList serial;       // In order.
  Builder b;           // In the second tile.
  Map copies;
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
// later access.
static void find_serial_ops(Separation *s, AccessList waiting) {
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
         type_is_integer(op_operand(op, 0)->type) && op->results->type->bits >= op_operand(op, 0)->type->bits;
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
  Builder b = builder_before(context, s->tile);
  int64_t lanes = tile_capacity(s->tile);
  Value *buffer = build_alloc(&b, OP_ALLOCA, type_memref(context, value->type, &lanes, 1), NULL);
  Value *lane = for_index(s->tile);
  b = builder_before(context, for_yield(s->tile));
  build_store(&b, value, buffer, &lane);
  return build_load(&s->b, buffer, (Value *[]){value_copy(&s->copies, lane)});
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

static void move_serial_ops(Separation *s) {
  Context *context = s->pass->context;
  s->b = builder_after(context, s->tile);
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
}

// An edge stays scalar.
static bool separate(const LoopPass *pass, Op *tile) {
  Arena *scratch = pass->scratch;
  Separation s = {pass, tile, accesses_inside(scratch, tile), {.arena = scratch}, .copies = {.arena = scratch}};
  AccessList scatters = {0};
  VEC_EACH (access, s.accesses)
    if (op_attr(access->op, MARK_IN_ORDER)) VEC_PUSH(scratch, &scatters, *access);
  if (!scatters.count) return false;
  find_serial_ops(&s, scatters);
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
