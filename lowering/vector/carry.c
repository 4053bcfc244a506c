// Hands from one trip of a loop to the next, in a register, what the next would load again. That takes a store and a
// load out of the chain of a recurrence, and spares its gathers the neighbours that they have just read.
//   for %j { %left = load A[%j - 1];  store f(%left), A[%j] }
//   →  for %j iter_args(%left = A[first - 1]) { %new = f(%left);  store %new, A[%j];  yield %new }
#include "lowering/vector/access.h"
#include "lowering/vector/flat.h"
#include "lowering/vector/tile.h"
#include "sair/analysis/analysis.h"

#include <stdlib.h>

enum { MAX_ACCESSES = 96 };

typedef struct {
  const MemoryAccess *load, *source;
} Handover;

typedef struct {
  Arena *arena;
  Op *loop;
  int64_t step;
  AccessList accesses;
  VEC(Handover) handovers;
} Carrying;

// Whether the subscripts of `b`, so many trips later, differ from those of `a` by constants; if so, sets them.
static bool find_offsets(const Carrying *c, const MemoryAccess *a, const MemoryAccess *b, int trips, int64_t *offsets) {
  if (a->memref != b->memref || !a->at || !b->at) return false;
  for (int dim = 0; dim < access_rank(a); dim++) {
    FOR_EACH_TERM (term, &a->at[dim])
      if (term->value != for_index(c->loop) && op_defines_inside(c->loop, term->value)) return false;
    int64_t moved;
    if (a->steps[dim] != b->steps[dim] || !linear_distance(&a->at[dim], &b->at[dim], &offsets[dim]) ||
        __builtin_mul_overflow(linear_coefficient(&b->at[dim], for_index(c->loop)), trips * c->step, &moved) ||
        __builtin_add_overflow(offsets[dim], moved, &offsets[dim]))
      return false;
  }
  return true;
}

static bool is_offset_by_lanes(const MemoryAccess *access, const int64_t *offsets, int lanes) {
  for (int dim = 0; dim < access_rank(access); dim++)
    if (offsets[dim] != lanes * access->steps[dim]) return false;
  return true;
}

// Whether `store` may write an element that `load` reads so many trips later.
static bool may_overwrite(const Carrying *c, const MemoryAccess *store, const MemoryAccess *load, int trips) {
  int64_t offsets[MAX_RANK];
  if (!store->writes || !memrefs_may_alias(store->memref, load->memref)) return false;
  if (!find_offsets(c, store, load, trips, offsets)) return true;
  for (int lanes = 1 - access_lanes(load); lanes < access_lanes(store); lanes++)
    if (is_offset_by_lanes(load, offsets, lanes)) return true;
  return false;
}

// The last access of the trip before that has just the elements of `load`, unless they may change in between.
static const MemoryAccess *find_source(const Carrying *c, const MemoryAccess *load) {
  if (load->writes || !load->at || load->mask || load->fill || load->op->block != op_body(c->loop) ||
      !memref_is_one_to_one(load->memref) || op_defines_inside(c->loop, load->memref))
    return NULL;
  for (const MemoryAccess *store = c->accesses.items; store < load; store++)
    if (may_overwrite(c, store, load, 0)) return NULL;
  for (int i = c->accesses.count - 1; i >= 0; i--) {
    const MemoryAccess *source = &c->accesses.items[i];
    int64_t offsets[MAX_RANK];
    if (source != load && source->type == load->type && !source->mask && !source->fill &&
        source->op->block == load->op->block && find_offsets(c, source, load, 1, offsets) &&
        is_offset_by_lanes(load, offsets, 0))
      return source;
    if (may_overwrite(c, source, load, 1)) return NULL;
  }
  return NULL;
}

// A register is worth more than a load of consecutive lanes, unless that would wait for a store.
static bool find_handovers(Carrying *c, const Machine *machine) {
  int64_t registers = machine->vector_registers - machine->vector_registers / 4;
  for (int from_stores = 1; from_stores >= 0; from_stores--) {
    VEC_EACH (load, c->accesses) {
      const MemoryAccess *source = find_source(c, load);
      if (!source || source->writes != from_stores ||
          (!from_stores && is_transfer(load->op) && lane_distance(load) == 1))
        continue;
      registers -= ceil_div((int64_t)access_lanes(load) * type_element(load->type)->bits, machine->vector_bits);
      if (registers >= 0) VEC_PUSH(c->arena, &c->handovers, (Handover){load, source});
    }
    if (!c->handovers.count) return false;
  }
  return true;
}

static Value *build_first_load(Builder *b, const Carrying *c, const MemoryAccess *load) {
  Value *indices[MAX_RANK];
  for (int dim = 0; dim < access_rank(load); dim++) {
    Linear at = load->at[dim];
    Value *moved = build_binary_int(b, OP_MULI, for_lower(c->loop), linear_remove(&at, for_index(c->loop)));
    indices[dim] = build_binary(b, OP_ADDI, build_linear(b, &at), moved);
  }
  return is_transfer(load->op) ? build_transfer_read(b, load->type, load->memref, indices, load->steps, NULL)
                               : build_load(b, load->memref, indices);
}

static void hand_over(Context *context, const Carrying *c) {
  Op *loop = c->loop, *yield = for_yield(loop);
  Builder b = builder_before(context, loop);
  ValueList operands = {0}, yielded = {0}, zeros = {0}, firsts = {0};
  for (int i = 0; i < loop->operand_count; i++) VEC_PUSH(c->arena, &operands, op_operand(loop, i));
  for (int i = 0; i < yield->operand_count; i++) VEC_PUSH(c->arena, &yielded, op_operand(yield, i));
  VEC_EACH (handover, c->handovers) VEC_PUSH(c->arena, &zeros, build_constant(&b, handover->load->type, 0));
  Value *has_trips = build_compare(&b, CMPI_SLT, for_lower(loop), for_upper(loop));
  Op *branch = build_if_begin(&b, has_trips, value_types(c->arena, zeros.items, zeros.count), zeros.count);
  VEC_EACH (handover, c->handovers) {
    const MemoryAccess *source = handover->source;
    VEC_PUSH(c->arena, &firsts, build_first_load(&b, c, handover->load));
    VEC_PUSH(c->arena, &operands, op_result(branch, firsts.count - 1));
    VEC_PUSH(c->arena, &yielded, source->writes ? op_operand(source->op, 0) : source->op->results);
  }
  build_else(&b, branch, firsts.items);
  build_if_end(&b, branch, zeros.items);
  op_set_operands(context, yield, yielded.items, yielded.count);
  const Type **types = value_types(c->arena, yielded.items, yielded.count);
  VEC_EACH (handover, c->handovers)
    op_replace(handover->load->op, (Value *[]){block_add_argument(context, op_body(loop), handover->load->type)});
  op_replace(loop, op_result_values(c->arena, op_rebuild(context, loop, operands, types, yielded.count)));
}

void carry_accesses(const LoopPass *pass) {
  OpList loops = op_collect(pass->scratch, pass->function, OP_FOR);
  VEC_EACH (loop, loops) {
    Carrying c = {.loop = *loop};
    if (op_holds(*loop, OP_FOR) || holds_assertion(*loop) || for_index(*loop)->type->kind != TYPE_INDEX ||
        !value_constant(for_step(*loop), &c.step))
      continue;
    c.arena = arena_child(pass->scratch);
    c.accesses = accesses_inside(c.arena, *loop);
    if (c.accesses.count <= MAX_ACCESSES && find_handovers(&c, pass->machine)) hand_over(pass->context, &c);
    arena_destroy(c.arena);
  }
}
