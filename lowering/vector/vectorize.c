// Decides how a tile runs in lanes, and has it widened. A tile that cannot stays a scalar loop.
#include "lowering/vector/divergence.h"
#include "lowering/vector/tile.h"
#include "lowering/vector/widen.h"
#include "sair/support/integers.h"
#include "sair/support/limits.h"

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
  Widener w = {builder_before(pass->context, tile), pass->scratch, count, varying, .lanes = {.arena = pass->scratch}};
  set_lanes(&w, for_index(tile), (Lanes){.first = build_index(&w.b, first), .step = 1});
  if (!tile_is_full(tile))
    w.mask = build_prefix_mask(&w.b, build_binary_int(&w.b, OP_ADDI, for_upper(tile), -first), count);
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

static bool masks_are_cheap(const Machine *machine, const Op *access) {
  return machine->has_mask_registers || (machine->has_masked_loads && access_memref(access)->type->element->bits >= 32);
}

// Where masks are not cheap, a lane costs more than a scalar trip. The edge of a register tile is worth it all the
// same, since its inner loop reads mostly whole vectors.
static bool is_worth_masking(const Machine *machine, const Op *tile) {
  bool is_cheap = true;
  WALK_OPS (op, tile) {
    if (op->kind == OP_FOR) return true;
    if (op->kind == OP_STORE && is_padded(access_memref(op))) return true;
    if (op->kind == OP_LOAD || op->kind == OP_STORE) is_cheap &= masks_are_cheap(machine, op);
  }
  return is_cheap || tile_is_full(tile);
}

static void vectorize_tile(const LoopPass *pass, Op *tile) {
  OpList allocas = op_collect(pass->scratch, tile, OP_ALLOCA);
  VEC_EACH (alloca, allocas)
    if (can_give_lanes(*alloca, tile_capacity(tile))) give_lanes(pass, tile, *alloca);
  Map varying = {.arena = pass->scratch};
  if (is_worth_masking(pass->machine, tile) && find_varying_values(tile, &varying))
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
