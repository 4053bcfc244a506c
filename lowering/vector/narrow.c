#include "lowering/vector/narrow.h"

#include "lowering/vector/access.h"
#include "lowering/vector/tile.h"
#include "sair/analysis/analysis.h"

enum {
  LEAST_ROWS = 4,    // So many accumulators hide their latency without any beside them.
  SHORT_TRIPS = 32,  // A shorter loop runs beside that of the next register.
  MAX_ACCESSES = 64, // They are compared in pairs.
};

typedef struct {
  Space space;
  Op *first;
  Map inside;   // Its ops.
  OpList tiles; // The vector ones.
  AccessList accesses;
  int64_t rows;
  bool has_long_loop;
} Edge;

static bool is_inside(const Edge *edge, const Value *value) {
  return map_get(&edge->inside, value->op ? value->op : block_parent(value->block));
}

static const Op *vector_tile_around(const Edge *edge, const Op *op) {
  for (op = op_parent(op); map_get(&edge->inside, op); op = op_parent(op))
    if (is_tile(op) && tile_is_vector(op)) return op;
  return NULL;
}

// False for an op that may not run once for each register. An assertion may guard the accesses of other registers.
static bool add_op(Arena *arena, Edge *edge, Op *op) {
  map_put(&edge->inside, op, op);
  if (is_plain_access(op)) {
    VEC_PUSH(arena, &edge->accesses, access_of(arena, op));
  } else if (is_tile(op) && tile_is_vector(op)) {
    VEC_PUSH(arena, &edge->tiles, op);
    return for_upper(op) == for_upper(edge->tiles.items[0]) && !vector_tile_around(edge, op);
  } else if (is_tile(op)) {
    edge->rows = max_int(edge->rows, tile_capacity(op));
  } else if (op->kind == OP_FOR) {
    Linear extent = for_extent(op);
    edge->has_long_loop |= linear_max(&extent) > SHORT_TRIPS;
  } else if (op->kind != OP_IF && op->kind != OP_ALLOCA) {
    return op->kind != OP_ASSERT && !op->region_count && !op_has(op, READS | WRITES | ALLOCATES);
  }
  return true;
}

// The variables of an edge: what comes from outside, then the lane, which the index of any of its vector tiles is.
static int edge_depth(const Space *space, const void *variable) {
  const Edge *edge = (const Edge *)space;
  return variable == edge ? 1 : is_inside(edge, variable) ? 2 : 0;
}

static void edge_define(const Space *space, const void *variable, Definition *definition) {
  (void)space, (void)variable, (void)definition;
}

// Whether, throughout the edge, no lane touches what another writes to `memref`.
static bool lanes_keep_apart(Arena *arena, const Edge *edge, Value *memref) {
  VEC(Reference) references = {0};
  int rank = (int)memref->type->rank;
  VEC_EACH (access, edge->accesses) {
    if (!memrefs_may_alias(access->memref, memref)) continue;
    const Op *tile = vector_tile_around(edge, access->op);
    if (access->memref != memref || !tile || !access->at) return false;
    Linear *at = ARENA_COPY(arena, Linear, access->at, rank);
    for (int dim = 0; dim < rank; dim++) linear_add_term(&at[dim], edge, linear_remove(&at[dim], for_index(tile)));
    VEC_PUSH(arena, &references, (Reference){&edge->space, rank, at, at, access->writes});
  }
  return !dependence_carried(references.items, references.count, &(Iterations){edge, linear_constant(1)}).write;
}

// A bit for each dimension whose index is just the lane.
static uint32_t lane_dims(const Edge *edge, const MemoryAccess *access) {
  const Op *tile = vector_tile_around(edge, access->op);
  uint32_t dims = 0;
  for (int dim = 0; tile && dim < access_rank(access); dim++)
    dims |= (uint32_t)(access_index(access->op, dim) == for_index(tile)) << dim;
  return dims;
}

// Whether only the indices of tiles choose the element.
static bool unrolls_to_constants(const MemoryAccess *access) {
  for (int dim = 0; dim < access_rank(access); dim++)
    FOR_EACH_TERM (term, &access->at[dim])
      if (!tile_of_index(term->value)) return false;
  return true;
}

// The edge's own arrays on the stack serve each register in turn, so all must index them by the lane alike. Partial
// results from further out stay in registers only while their addresses are constant.
static bool may_write(Arena *arena, const Edge *edge, const MemoryAccess *store) {
  if (!store->at || !memref_is_one_to_one(store->memref)) return false;
  uint32_t dims = lane_dims(edge, store);
  bool is_on_stack = value_is(store->memref, OP_ALLOCA);
  if (is_inside(edge, store->memref) ? !is_on_stack || !is_power_of_two(dims)
                                     : is_on_stack && unrolls_to_constants(store))
    return false;
  VEC_EACH (other, edge->accesses)
    if (is_inside(edge, store->memref) && other->memref == store->memref && lane_dims(edge, other) != dims)
      return false;
  return lanes_keep_apart(arena, edge, store->memref);
}

static bool find_edge(Arena *arena, Edge *edge) {
  const Op *terminator = edge->first->block->last;
  for (Op *top = edge->first; top != terminator; top = top->next)
    for (Op *op = top; op; op = walk_next(top, op))
      if (!add_op(arena, edge, op) || edge->accesses.count > MAX_ACCESSES) return false;
  if (terminator->operand_count || !edge->tiles.count || is_inside(edge, for_upper(edge->tiles.items[0]))) return false;
  VEC_EACH (access, edge->accesses)
    if (access->writes && !may_write(arena, edge, access)) return false;
  return true;
}

static bool indexes_own_array(const Edge *edge, const Use *use) {
  const Op *user = use->owner;
  return is_plain_access(user) && use_index(use) > access_memref_position(user) &&
         value_is(access_memref(user), OP_ALLOCA) && is_inside(edge, access_memref(user));
}

static void narrow_tile(Context *context, const Edge *edge, Op *tile, Value *start, Value *count) {
  Builder b = builder_at_start(context, op_body(tile), tile->loc);
  Value *lane = build_binary(&b, OP_ADDI, start, for_index(tile));
  FOR_EACH_USE (use, for_index(tile))
    if (use->owner != lane->op && !indexes_own_array(edge, use)) use_set(use, lane);
  use_set(&tile->operands[1], count);
  op_set_attr(context, tile, MARK_VECTORIZE, attr_i64(context, value_max(count)));
}

Op *narrow_edge(const LoopPass *pass, Op *first) {
  Edge edge = {{.depth = edge_depth, .define = edge_define}, first, .inside = {.arena = pass->scratch}};
  if (!find_edge(pass->scratch, &edge) || (edge.has_long_loop && edge.rows < LEAST_ROWS)) return NULL;
  const Op *some_tile = edge.tiles.items[0];
  int bits = 8;
  VEC_EACH (tile, edge.tiles) bits = (int)max_int(bits, tile_widest_bits(*tile));
  int64_t lanes = pass->machine->vector_bits / bits;
  if (tile_capacity(some_tile) <= lanes) return NULL;

  Builder b = builder_before(pass->context, first);
  Value *count = for_upper(some_tile), *width = build_index(&b, lanes);
  Op *loop = build_for_begin(&b, build_index(&b, 0), count, width, NULL, 0);
  bool parts_are_full = tile_is_full(some_tile) && tile_capacity(some_tile) % lanes == 0;
  Value *part =
      parts_are_full ? width : build_binary(&b, OP_MINSI, build_binary(&b, OP_SUBI, count, for_index(loop)), width);
  while (loop->next != loop->block->last) op_move(loop->next, b.block, NULL);
  build_for_end(&b, loop, NULL);
  VEC_EACH (tile, edge.tiles) narrow_tile(pass->context, &edge, *tile, for_index(loop), part);
  return loop;
}
