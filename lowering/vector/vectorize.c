// Decides how a tile runs in lanes, and has it widened. A tile that cannot stays a scalar loop.
#include "lowering/vector/clipping.h"
#include "lowering/vector/divergence.h"
#include "lowering/vector/masks.h"
#include "lowering/vector/tile.h"
#include "lowering/vector/widen.h"
#include "sair/support/support.h"

enum { MAX_PRIVATE_ELEMENTS = 1 << 14 };

static bool can_give_lanes(const Op *alloca, int64_t lanes) {
  const Type *type = alloca->results[0].type;
  FOR_EACH_USE (use, alloca->results)
    if ((use->owner->kind != OP_LOAD && use->owner->kind != OP_STORE) ||
        use_index(use) != access_memref_position(use->owner))
      return false;
  int64_t elements = type_element_count(type);
  return !type->strides && type->rank < MAX_RANK && elements != DYNAMIC && elements <= MAX_PRIVATE_ELEMENTS / lanes;
}

// for %l { %t = alloca[4];  … %t[%k] … }  →  %t = alloca[4, W];  for %l { … %t[%k, %l] … }
static void give_lanes(const LoopPass *pass, Op *tile, Op *alloca) {
  const Type *type = alloca->results[0].type;
  int64_t sizes[MAX_RANK];
  for (int dim = 0; dim < type->rank; dim++) sizes[dim] = type->sizes[dim];
  sizes[type->rank] = tile_capacity(tile);
  Builder b = builder_before(pass->context, tile);
  Value *wide = build_alloc(&b, OP_ALLOCA, type_memref(b.context, type->element, sizes, (int)type->rank + 1), NULL);
  op_set_attr(b.context, wide->op, MARK_PADDED, op_attr(alloca, MARK_PADDED));
  while (alloca->results[0].first_use) {
    Op *access = alloca->results[0].first_use->owner;
    Value *operands[MAX_RANK + 2];
    for (int i = 0; i < access->operand_count; i++) operands[i] = op_operand(access, i);
    operands[access_memref_position(access)] = wide;
    operands[access->operand_count] = for_index(tile);
    op_set_operands(b.context, access, operands, access->operand_count + 1);
  }
  op_erase(alloca);
}

// Runs `count` iterations from `first` on. A later part may find no lane active, but what it then does for all lanes
// at once, the first part has done as well.
static void widen_part(const LoopPass *pass, Op *tile, const Map *varying, int first, int count) {
  Widener w = {builder_before(pass->context, tile), pass->scratch, pass->machine, count, varying,
               .lanes = {.arena = pass->scratch}};
  set_lanes(&w, for_index(tile), (Lanes){.first = build_index(&w.b, first), .step = 1});
  if (!tile_is_full(tile))
    w.mask = w.edge = build_prefix_mask(&w.b, build_binary_int(&w.b, OP_ADDI, for_upper(tile), -first), count);
  widen_block(&w, op_body(tile));
}

// LLVM keeps a vector in registers only if it fits one, or has a power of two of lanes: so 48 lanes run as 32 and 16.
static void widen_in_parts(const LoopPass *pass, Op *tile, const Map *varying) {
  int lanes = (int)tile_capacity(tile), fitting = pass->machine->vector_bits / (int)max_int(tile_widest_bits(tile), 32);
  for (int first = 0, count; first < lanes; first += count) {
    count = lanes - first;
    if (count > fitting) count = 1 << (31 - __builtin_clz((unsigned)count));
    widen_part(pass, tile, varying, first, count);
  }
  op_erase(tile);
}

// How far apart the lanes lie in a row, or DYNAMIC if they leave it.
static int64_t step_in_row(const Op *tile, const Op *access, const Map *varying) {
  const Type *type = access_memref(access)->type;
  int64_t step = 0;
  for (int dim = 0; dim < type->rank; dim++) {
    Linear index = linear_of(access_index(access, dim));
    if (dim == type->rank - 1 && memref_stride(type, dim) == 1) step = linear_remove(&index, for_index(tile));
    FOR_EACH_TERM (term, &index)
      if (map_get(varying, term->value)) return DYNAMIC;
  }
  return step;
}

// Whether the processor masks it, or else masks.h has a way.
static bool is_cheap_to_mask(const Machine *machine, const Op *tile, const Op *access, const Map *varying) {
  const Value *memref = access_memref(access);
  if (has_masked_loads(machine, memref->type->element)) return true;
  if (memref->type->element->bits < 8 || (op_parent(access) != tile && !clipped_load(op_parent(access)))) return false;
  int64_t step = step_in_row(tile, access, varying);
  if (access->kind == OP_STORE) return step == 1;
  return step == 0 || (step > 0 && step <= MAX_SHUFFLED_DISTANCE && loads_past_lanes(machine, memref));
}

// Where masks are not cheap, a lane costs more than a scalar trip. The edge of a register tile is worth it all the
// same, since its inner loop reads mostly whole vectors.
static bool is_worth_masking(const Machine *machine, const Op *tile, const Map *varying) {
  bool is_cheap = true;
  WALK_OPS (op, tile) {
    if (op->kind == OP_FOR) return true;
    if (op->kind == OP_STORE && is_padded(access_memref(op))) return true;
    if (op->kind == OP_LOAD || op->kind == OP_STORE) is_cheap &= is_cheap_to_mask(machine, tile, op, varying);
  }
  return is_cheap || tile_is_full(tile);
}

static void vectorize_tile(const LoopPass *pass, Op *tile) {
  OpList allocas = op_collect(pass->scratch, tile, OP_ALLOCA);
  VEC_EACH (alloca, allocas)
    if (can_give_lanes(*alloca, tile_capacity(tile))) give_lanes(pass, tile, *alloca);
  Map varying = {.arena = pass->scratch};
  if (find_varying_values(tile, &varying) && is_worth_masking(pass->machine, tile, &varying))
    widen_in_parts(pass, tile, &varying);
  else
    op_set_attr(pass->context, tile, MARK_VECTORIZE, NULL);
}

// Of two nested tiles, the inner one gets the lanes.
void vectorize_tiles(const LoopPass *pass) {
  OpList loops = collect_inside_out(pass->scratch, pass->function, OP_FOR);
  VEC_EACH (loop, loops)
    if (is_tile(*loop) && tile_is_vector(*loop)) vectorize_tile(pass, *loop);
}
