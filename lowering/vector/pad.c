// An unrolled tile whose count is not known cannot keep its accumulators in registers, since it does not know which of
// them exist. So it works on a copy that has room for all:
//   for %k { for %i = 0 to %count { C[%row + %i] += … } }
//   →  for %i { T[%i] = C[%row + %i] };  for %k { for %i { T[%i] += … } };  for %i { C[%row + %i] = T[%i] }
// The first two nests write nothing but T, which lets `unroll_tiles` run them in full. Only the last one is guarded.
// An array on the stack may already be such a T, and then needs no copy.
#include "lowering/vector/access.h"
#include "lowering/vector/tile.h"
#include "sair/analysis/analysis.h"

enum { MAX_PADDED_ROWS = 32, MAX_ACCUMULATORS = 16 };

// The elements that `store` writes in each trip of `loop`.
typedef struct {
  Op *loop;
  const MemoryAccess *store;
  int rank;
  Op *tiles[MAX_RANK]; // Those that choose the element, with a vector tile last.
} Accumulator;

static bool add_tile(Accumulator *a, Op *tile) {
  for (int i = 0; i < a->rank; i++)
    if (a->tiles[i] == tile) return true;
  if (a->rank && tile_is_vector(a->tiles[a->rank - 1])) {
    if (tile_is_vector(tile)) return false;
    a->tiles[a->rank] = a->tiles[a->rank - 1];
    a->tiles[a->rank++ - 1] = tile;
    return true;
  }
  a->tiles[a->rank++] = tile;
  return true;
}

// Inside the loop, each index may depend on one tile and on nothing else.
static bool find_tiles(Accumulator *a) {
  for (int dim = 0; dim < access_rank(a->store); dim++) {
    const Linear *index = &a->store->at[dim];
    int inner_terms = 0;
    for (int i = 0; i < index->count; i++) {
      if (!op_defines_inside(a->loop, index->terms[i].value)) continue;
      Op *tile = tile_of_index(index->terms[i].value);
      if (!tile || ++inner_terms > 1 || !add_tile(a, tile)) return false;
    }
  }
  return true;
}

static bool needs_padding(const Accumulator *a) {
  bool has_edge = false;
  int64_t rows = 1;
  for (int i = 0; i < a->rank && rows <= MAX_PADDED_ROWS; i++) {
    if (tile_is_vector(a->tiles[i])) continue;
    has_edge |= !tile_is_full(a->tiles[i]);
    rows *= tile_capacity(a->tiles[i]);
  }
  return has_edge && rows <= MAX_PADDED_ROWS;
}

static bool is_touched_only_in_place(const Accumulator *a, AccessList accesses) {
  VEC_EACH (other, accesses)
    if (memrefs_may_alias(other->memref, a->store->memref) &&
        (other->op->block != a->store->op->block || !accesses_coincide(other, a->store)))
      return false;
  return memref_is_one_to_one(a->store->memref);
}

// The element of the original that the tiles would touch at `position`.
static void build_original_indices(Builder *b, const Accumulator *a, Value *const *position, Value **indices) {
  for (int dim = 0; dim < access_rank(a->store); dim++) {
    Linear index = a->store->at[dim];
    for (int term = 0; term < index.count; term++)
      for (int i = 0; i < a->rank; i++)
        if (index.terms[term].value == for_index(a->tiles[i])) index.terms[term].value = position[i];
    indices[dim] = build_linear(b, &index);
  }
}

static void copy_accumulator(Builder *b, const Accumulator *a, Value *condition, Value *padded, bool is_inwards) {
  Op *branch = build_if_begin(b, condition, NULL, 0), *loops[MAX_RANK];
  Value *position[MAX_RANK], *indices[MAX_RANK], *original = a->store->memref;
  for (int i = 0; i < a->rank; i++) {
    const Op *tile = a->tiles[i];
    loops[i] = build_for_begin(b, build_index(b, 0), for_upper(tile), for_step(tile), NULL, 0);
    loops[i]->attrs = tile->attrs;
    position[i] = for_index(loops[i]);
  }
  build_original_indices(b, a, position, indices);
  if (is_inwards)
    build_store(b, build_load(b, original, indices), padded, position);
  else
    build_store(b, build_load(b, padded, position), original, indices);
  for (int i = a->rank - 1; i >= 0; i--) build_for_end(b, loops[i], NULL);
  build_if_end(b, branch, NULL);
}

static void redirect(Context *context, const Accumulator *a, const MemoryAccess *access, Value *padded) {
  Value *operands[MAX_RANK + 2] = {op_operand(access->op, 0)};
  int count = access->writes;
  operands[count++] = padded;
  for (int i = 0; i < a->rank; i++) operands[count++] = for_index(a->tiles[i]);
  op_set_operands(context, access->op, operands, count);
}

static void pad(Context *context, const Accumulator *a, AccessList accesses) {
  int64_t sizes[MAX_RANK];
  for (int i = 0; i < a->rank; i++) sizes[i] = tile_capacity(a->tiles[i]);
  Builder b = builder_before(context, a->loop);
  Value *padded = build_alloc(&b, OP_ALLOCA, type_memref(context, a->store->type, sizes, a->rank), NULL);
  op_set_attr(context, padded->op, MARK_PADDED, attr_unit(context));
  Value *is_reached = build_is_reached(&b, a->loop, a->store->op);
  copy_accumulator(&b, a, is_reached, padded, true);
  b = builder_after(context, a->loop);
  copy_accumulator(&b, a, is_reached, padded, false);
  VEC_EACH (access, accesses)
    if (access->memref == a->store->memref) redirect(context, a, access, padded);
}

static void pad_loop(const LoopPass *pass, Op *loop) {
  Arena *scratch = arena_child(pass->scratch);
  AccessList accesses = accesses_inside(scratch, loop);
  int budget = MAX_ACCUMULATORS;
  VEC_EACH (store, accesses) {
    if (!store->writes || !store->at || is_padded(access_memref(store->op))) continue;
    Accumulator a = {.loop = loop, .store = store};
    if (!op_defines_inside(loop, store->memref) && is_reached_in_every_trip(loop, store->op) && find_tiles(&a) &&
        needs_padding(&a) && budget-- > 0 && is_touched_only_in_place(&a, accesses))
      pad(pass->context, &a, accesses);
  }
  arena_destroy(scratch);
}

// The count of the tile whose index selects along `dim`, if that stays the same for as long as the array lives.
static Value *fixed_count(const Op *alloca, const Op *access, int dim) {
  const Op *tile = tile_of_index(access_index(access, dim));
  if (!tile || op_contains(tile, alloca)) return NULL;
  const Block *home = value_block(for_upper(tile));
  bool is_fixed = home == alloca->block || !op_defines_inside(op_parent(alloca), for_upper(tile));
  return is_fixed && tile_capacity(tile) <= alloca->results[0].type->sizes[dim] ? for_upper(tile) : NULL;
}

// Whether all accesses run over one and the same corner of the array, so that nothing ever reads the rest.
static bool is_used_as_one_tile(const Op *alloca) {
  const Value *array = alloca->results;
  Value *counts[MAX_RANK] = {0};
  bool has_edge = false;
  FOR_EACH_USE (use, array) {
    if (!is_plain_access(use->owner) || use_index(use) != access_memref_position(use->owner)) return false;
    for (int dim = 0; dim < array->type->rank; dim++) {
      Value *count = fixed_count(alloca, use->owner, dim);
      if (!count || (counts[dim] && counts[dim] != count)) return false;
      for (int other = 0; other < dim; other++)
        if (access_index(use->owner, other) == access_index(use->owner, dim)) return false;
      counts[dim] = count;
      has_edge |= !value_is(count, OP_CONSTANT);
    }
  }
  return has_edge && !array->type->strides && type_is_scalar(array->type->element);
}

// Padding is only as large as a tile's capacity, so from here on that may not grow.
static void fix_capacity(Context *context, Op *tile) {
  op_set_attr(context, tile, tile_is_vector(tile) ? MARK_VECTORIZE : MARK_UNROLL,
              attr_i64(context, tile_capacity(tile)));
}

void pad_accumulators(const LoopPass *pass) {
  WALK_OPS (op, pass->function)
    if (is_tile(op)) fix_capacity(pass->context, op);
  OpList allocas = op_collect(pass->scratch, pass->function, OP_ALLOCA);
  VEC_EACH (alloca, allocas)
    if (is_used_as_one_tile(*alloca)) op_set_attr(pass->context, *alloca, MARK_PADDED, attr_unit(pass->context));
  OpList loops = op_collect(pass->scratch, pass->function, OP_FOR);
  VEC_EACH (loop, loops)
    if (!is_tile(*loop) && !holds_assertion(*loop)) pad_loop(pass, *loop);
}
