// Edges: the tiles that are not full. They are separated from the full tiles, narrowed to one register, and given
// accumulators that can stay in registers.
//
// Narrowing. An edge may need any number of the registers that lie side by side in a full tile, so it takes them one at
// a time, which is less code too.
//   for %k { for %l = 0 to %count { A(%k, %l) } {vectorize = 64} }
//   →  for %r = 0 to %count step 16 {
//        for %k { for %l = 0 to min(%count - %r, 16) { A(%k, %r + %l) } {vectorize = 16} } }
#include "lowering/vector/access.h"
#include "lowering/vector/tile.h"

enum {
  LEAST_ROWS = 4,    // So many accumulators hide their latency without any beside them.
  SHORT_TRIPS = 32,  // A shorter loop runs beside that of the next register.
  MAX_ACCESSES = 64, // They are compared in pairs.
};

typedef struct {
  IndexSpace space;
  Op *first;
  Map inside;   // The set of its ops.
  OpList tiles; // Its vector tiles.
  AccessList accesses;
  int64_t rows;
  bool has_long_loop;
} EdgeCode;

static bool is_inside(const EdgeCode *edge, const Value *value) {
  return map_get(&edge->inside, value->op ? value->op : block_parent(value->block));
}

static const Op *vector_tile_around(const EdgeCode *edge, const Op *op) {
  for (op = op_parent(op); map_get(&edge->inside, op); op = op_parent(op))
    if (is_tile(op) && tile_is_vector(op)) return op;
  return NULL;
}

// Returns false for an op that may not run once for each register. An assertion may guard the accesses of other
// registers.
static bool add_op(Arena *arena, EdgeCode *edge, Op *op) {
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

// The variables of an edge are the values from outside, then the lane, for which the edge's own address stands, and
// then the values inside.
static int edge_depth(const IndexSpace *space, const void *variable) {
  const EdgeCode *edge = (const EdgeCode *)space;
  return variable == edge ? 1 : is_inside(edge, variable) ? 2 : 0;
}

static void edge_define(const IndexSpace *space, const void *variable, VariableDefinition *definition) {
  (void)space, (void)variable, (void)definition;
}

// Whether, throughout the edge, no lane accesses an element of `memref` that another lane writes.
static bool lanes_keep_apart(Arena *arena, const EdgeCode *edge, Value *memref) {
  VEC(ArrayReference) references = {0};
  int rank = (int)memref->type->rank;
  VEC_EACH (access, edge->accesses) {
    if (!memrefs_may_alias(access->memref, memref)) continue;
    const Op *tile = vector_tile_around(edge, access->op);
    if (access->memref != memref || !tile || !access->at) return false;
    Linear *at = ARENA_COPY(arena, Linear, access->at, rank);
    for (int dim = 0; dim < rank; dim++) linear_add_term(&at[dim], edge, linear_remove(&at[dim], for_index(tile)));
    VEC_PUSH(arena, &references, (ArrayReference){&edge->space, rank, at, at, access->writes});
  }
  return !dependence_carried(references.items, references.count, &(Iterations){edge, linear_constant(1)}).write;
}

// A bit for each dimension whose index is just the lane.
static uint32_t lane_dims(const EdgeCode *edge, const MemoryAccess *access) {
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

// The edge's own arrays on the stack serve each register in turn, so all their accesses must index them by the lane
// alike. Partial results from further out stay in registers only while their addresses are constant.
static bool may_write(Arena *arena, const EdgeCode *edge, const MemoryAccess *store) {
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

static bool find_edge(Arena *arena, EdgeCode *edge) {
  const Op *terminator = edge->first->block->last;
  for (Op *top = edge->first; top != terminator; top = top->next)
    for (Op *op = top; op; op = walk_next(top, op))
      if (!add_op(arena, edge, op) || edge->accesses.count > MAX_ACCESSES) return false;
  if (terminator->operand_count || !edge->tiles.count || is_inside(edge, for_upper(edge->tiles.items[0]))) return false;
  VEC_EACH (access, edge->accesses)
    if (access->writes && !may_write(arena, edge, access)) return false;
  return true;
}

static bool indexes_own_array(const EdgeCode *edge, const Use *use) {
  const Op *user = use->owner;
  return is_plain_access(user) && use_index(use) > access_memref_position(user) &&
         value_is(access_memref(user), OP_ALLOCA) && is_inside(edge, access_memref(user));
}

static void narrow_tile(Context *context, const EdgeCode *edge, Op *tile, Value *start, Value *count) {
  Builder b = builder_at_start(context, op_body(tile), tile->loc);
  Value *lane = build_binary(&b, OP_ADDI, start, for_index(tile));
  FOR_EACH_USE (use, for_index(tile))
    if (use->owner != lane->op && !indexes_own_array(edge, use)) use_set(use, lane);
  use_set(for_upper_use(tile), count);
  op_set_attr(context, tile, MARK_VECTORIZE, attr_i64(context, value_max(count)));
}

Op *narrow_edge(const LoopPass *pass, Op *first) {
  EdgeCode edge = {{.depth = edge_depth, .define = edge_define}, first, .inside = {.arena = pass->scratch}};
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

// Separating. A loop whose index decides the count of a tile becomes two. The first runs while the tile is full, and
// sees a constant count.
//   for %t = 0 to %n step 6 { A(min(%n - %t, 6)) }
//   →  for %t = 0 to %m step 6 { A(6) };  if %m < %n { A(%n - %m) }
// Counts that come from further out join the same test, so a register tile has two variants however many dimensions it
// has. Where the full trips do not come first, the body branches instead.

enum { MAX_SPLIT_SIZE = 4000, MAX_COUNT_DEPTH = 12, MAX_STEPPED_SIZE = 12 };

typedef struct {
  const LoopPass *pass;
  Op *loop;
  ValueList own, outer; // The counts that the body computes, and those that come from outside.
  OpList tiles;         // The tiles with one of these counts.
  int64_t size;         // The first own count, where its tile is full.
} EdgeSplit;

// Whether the body computes `value` by arithmetic alone; if so, moves that to the top of the body.
static bool move_to_top(Block *body, Value *value, Op **after_top, Map *moved, int depth) {
  Op *op = value->op;
  if (!op || op->block != body || map_get(moved, op)) return true;
  if (depth == MAX_COUNT_DEPTH || !op_has(op, PURE) || op_effects(op)) return false;
  for (int i = 0; i < op->operand_count; i++)
    if (!move_to_top(body, op_operand(op, i), after_top, moved, depth + 1)) return false;
  if (op == *after_top)
    *after_top = op->next;
  else
    op_move(op, body, *after_top);
  map_put(moved, op, op);
  return true;
}

// Whether each trip writes an output of its own. If instead the loop only accumulates, it is best kept whole for the
// sake of an outer edge, which can then keep its sums in registers too.
static bool writes_output_per_trip(const Op *loop) {
  if (loop->kind == OP_PARALLEL) return true;
  WALK_OPS (op, loop)
    for (int dim = 0; op->kind == OP_STORE && dim < access_memref(op)->type->rank; dim++) {
      Linear index = linear_of(access_index(op, dim));
      if (linear_coefficient(&index, for_index(loop))) return true;
    }
  return false;
}

static void add_count(Arena *arena, ValueList *counts, Value *count) {
  VEC_EACH (known, *counts)
    if (*known == count) return;
  VEC_PUSH(arena, counts, count);
}

// Returns the first op of the body after those that compute its counts.
static Op *find_counts(EdgeSplit *s) {
  Arena *scratch = s->pass->scratch;
  Block *body = op_body(s->loop);
  Op *after_top = body->first;
  Map moved = {.arena = scratch};
  bool takes_outer = writes_output_per_trip(s->loop);
  OpList loops = op_collect(scratch, s->loop, OP_FOR);
  VEC_EACH (tile, loops) {
    if (!is_tile(*tile) || tile_is_full(*tile) || op_attr(*tile, MARK_EDGE)) continue;
    Value *count = for_upper(*tile);
    bool is_own = value_block(count) == body && move_to_top(body, count, &after_top, &moved, 0);
    if (!is_own && (!takes_outer || op_defines_inside(s->loop, count))) continue;
    add_count(scratch, is_own ? &s->own : &s->outer, count);
    VEC_PUSH(scratch, &s->tiles, *tile);
  }
  return after_top;
}

static Value *build_all_full(Builder *b, ValueList counts, Value *condition) {
  VEC_EACH (count, counts) {
    Value *is_full = build_compare(b, CMPI_EQ, *count, build_index(b, value_max(*count)));
    condition = build_binary(b, OP_ANDI, condition, is_full);
  }
  return condition;
}

static void assume_full(Builder *b, ValueList counts, Map *copies) {
  VEC_EACH (count, counts) map_put(copies, *count, build_index(b, value_max(*count)));
}

static bool is_multiple(const LinearTerm *term, int64_t size) {
  if (term->coefficient % size == 0) return true;
  if (!loop_of_index(term->value)) return false;
  Induction loop = induction_of(term->value);
  Scalar lower, step;
  return value_constant(loop.lower, &lower) && value_constant(loop.step, &step) && lower % size == 0 &&
         step % size == 0;
}

// The remainder of `count` by `size`, in the trips where that is not 0; or 0 if it is not known.
//   min(min(49 - %block, 24) - %tile, 6)   leaves 1
static int64_t known_remainder(Value *count, int64_t size, int depth) {
  Scalar bound;
  if (!depth || !value_is(count, OP_MINSI) || !value_constant(op_rhs(count->op), &bound) || bound % size) return 0;
  Linear rest = linear_of(op_lhs(count->op));
  int64_t remainder = rest.constant % size;
  FOR_EACH_TERM (term, &rest) {
    if (is_multiple(term, size)) continue;
    if (remainder || term->coefficient != 1 || !(remainder = known_remainder(term->value, size, depth - 1))) return 0;
  }
  return remainder > 0 ? remainder : 0;
}

// If only one count was tested, the edge knows that it is not full, so inner loops need no full variant. Along a static
// range it even knows its count, and is just a smaller tile.
static void assume_not_full(const EdgeSplit *s, Builder *b, const Op *edge) {
  if (s->own.count != 1 || s->outer.count) return;
  Value *count = s->own.items[0];
  FOR_EACH_USE (use, count) {
    Op *test = use->owner;
    if (test->kind == OP_CMPI && compare_predicate(test) == CMPI_EQ && op_contains(edge, test) &&
        value_equals(op_rhs(test), s->size))
      value_replace_uses(test->results, build_bool(b, false));
  }
  int64_t remainder = known_remainder(count, s->size, MAX_COUNT_DEPTH);
  VEC_EACH (tile, s->tiles)
    if (remainder && !tile_is_vector(*tile)) use_set(for_upper_use(*tile), build_index(b, remainder));
}

static void split_loop(const LoopPass *pass, Op *loop);

// In a short body the masks are much of the work, so the whole registers of an edge run without them.
static void step_down(const EdgeSplit *s, Op *over_registers) {
  if (code_size(s->pass->machine, over_registers) > MAX_STEPPED_SIZE || s->tiles.count > 1) return;
  WALK_OPS (op, over_registers)
    if (op->kind == OP_IF || op_has(op, MAY_FAIL)) return; // A branch or a division outweighs the masks.
  op_set_attr(s->pass->context, s->tiles.items[0], MARK_EDGE, NULL);
  split_loop(s->pass, over_registers);
}

// Edges run seldom, so their long loops stay rolled. The edge's code starts at `first`, inside `edge`.
static void simplify_edge(const EdgeSplit *s, Op *edge, Op *first) {
  Context *context = s->pass->context;
  Builder b = builder_before(context, edge);
  assume_not_full(s, &b, edge);
  VEC_EACH (tile, s->tiles) op_set_attr(context, *tile, MARK_EDGE, attr_unit(context));
  FOR_EACH_OP (top, first->block)
    for (Op *op = top; op; op = walk_next(top, op))
      if (op->kind == OP_FOR && !is_tile(op)) op_set_attr(context, op, MARK_UNROLL, NULL);
  bool lacks_lanes = false;
  VEC_EACH (tile, s->tiles) lacks_lanes |= tile_is_vector(*tile);
  Op *over_registers = lacks_lanes ? narrow_edge(s->pass, first) : NULL;
  if (over_registers) step_down(s, over_registers);
}

static void branch_in_body(const EdgeSplit *s, Op *after_top) {
  Op *terminator = op_body(s->loop)->last;
  Builder b = builder_before(s->pass->context, after_top);
  Map copies = {.arena = s->pass->scratch};
  assume_full(&b, s->own, &copies);
  assume_full(&b, s->outer, &copies);
  Value *is_full = build_all_full(&b, s->own, build_all_full(&b, s->outer, build_bool(&b, true)));
  int count = terminator->operand_count;
  Value **yielded = op_operand_values(copies.arena, terminator, 0), **full = ARENA_NEW(copies.arena, Value *, count);
  Op *branch = build_if_begin(&b, is_full, value_types(copies.arena, yielded, count), count);
  for (const Op *op = after_top; op != terminator; op = op->next) build_clone(&b, op, &copies);
  for (int i = 0; i < count; i++) full[i] = value_copy(&copies, yielded[i]);
  build_else(&b, branch, full);
  while (branch->next != terminator) op_move(branch->next, b.block, NULL);
  build_if_end(&b, branch, yielded);
  for (int i = 0; i < count; i++) use_set(&terminator->operands[i], op_result(branch, i));
  simplify_edge(s, branch, after_top);
}

// A count of the form min(total - shrink · index, size), where only the index changes with the loop.
typedef struct {
  Linear total;
  int64_t shrink, size;
  int64_t step; // Of the loop.
} ShrinkingCount;

static bool match_shrinking_count(const EdgeSplit *s, ShrinkingCount *match) {
  const Op *loop = s->loop;
  Value *count = s->own.items[0];
  if (loop->kind != OP_FOR || s->own.count != 1 || !value_constant(for_step(loop), &match->step) ||
      !value_is(count, OP_MINSI) || for_index(loop)->type != count->type ||
      !value_constant(op_rhs(count->op), &match->size))
    return false;
  match->total = linear_of(op_lhs(count->op));
  match->shrink = -linear_remove(&match->total, for_index(loop));
  for (int i = 0; i < match->total.count; i++)
    if (op_defines_inside(loop, match->total.terms[i].value)) return false;
  return match->shrink > 0 && match->step > 0 && match->size == s->size;
}

// Whether the loop steps through the total a tile at a time, so that only its last trip can be an edge.
static bool steps_by_tiles(const Op *loop, const ShrinkingCount *count) {
  Linear upper = linear_of(for_upper(loop));
  return count->shrink == 1 && count->step == count->size && linear_equals(&upper, &count->total);
}

// The first index whose tile is not full.
static Value *build_first_edge(Builder *b, const Op *loop, const ShrinkingCount *count) {
  if (steps_by_tiles(loop, count)) return build_whole_steps(b, for_lower(loop), for_upper(loop), count->step);
  Value *room = build_binary_int(b, OP_ADDI, build_linear(b, &count->total), count->shrink - count->size);
  Value *limit = build_binary(b, OP_MINSI, build_binary_int(b, OP_FLOORDIVSI, room, count->shrink), for_upper(loop));
  return build_whole_steps(b, for_lower(loop), build_binary_int(b, OP_ADDI, limit, count->step - 1), count->step);
}

// for %t = %first to %n { A(%t) }  →  if %first < %n { A(%first) }
static void run_at_most_once(const LoopPass *pass, Op *loop) {
  Builder b = builder_before(pass->context, loop);
  Value **arguments = for_first_arguments(pass->scratch, loop, for_lower(loop)), **inits = arguments + 1;
  Value *runs = build_compare(&b, CMPI_SLT, for_lower(loop), for_upper(loop));
  Op *branch = build_if_begin(&b, runs, value_types(pass->scratch, inits, loop->result_count), loop->result_count);
  for (int i = 0; i < loop->result_count; i++) value_replace_uses(op_result(loop, i), op_result(branch, i));
  op_move(loop, b.block, NULL);
  if (loop->result_count) build_else(&b, branch, op_result_values(pass->scratch, loop));
  build_if_end(&b, branch, inits);
  op_inline_block(pass->context, loop, op_body(loop), arguments);
}

// Gives the whole row to the full tiles if it has room for one. That is right only once `overlap_tiles` has moved the
// last tile inwards.
static void branch_around_row(const EdgeSplit *s, Op *after_top) {
  Op *edge = s->loop;
  Builder b = builder_before(s->pass->context, edge);
  Value *size = build_index(&b, s->size), *whole_end = build_whole_steps(&b, for_lower(edge), for_upper(edge), s->size);
  Value *has_full = build_all_full(&b, s->outer, build_compare(&b, CMPI_SGT, whole_end, for_lower(edge)));
  Map copies = {.arena = s->pass->scratch};
  assume_full(&b, s->outer, &copies);
  Op *branch = build_if_begin(&b, has_full, NULL, 0);
  build_clone(&b, edge, &copies);
  value_replace_uses(value_copy(&copies, s->own.items[0]), size);
  op_set_attr(b.context, branch, MARK_OVERLAP, op_attr(edge, MARK_OVERLAP));
  build_else(&b, branch, NULL);
  op_move(edge, b.block, NULL);
  build_if_end(&b, branch, NULL);
  op_set_attr(b.context, edge, MARK_UNROLL, NULL);
  simplify_edge(s, edge, after_top);
}

static void peel_edge(const EdgeSplit *s, Op *after_top, const ShrinkingCount *count) {
  Op *edge = s->loop;
  Builder b = builder_before(s->pass->context, edge);
  bool has_one_edge = steps_by_tiles(edge, count) && !s->outer.count;
  Value *is_outer_full = build_all_full(&b, s->outer, build_bool(&b, true));
  Value *first_edge = build_select(&b, is_outer_full, build_first_edge(&b, edge, count), for_lower(edge));
  Map copies = {.arena = s->pass->scratch};
  assume_full(&b, s->outer, &copies);
  Value *size = build_index(&b, count->size);
  // No full tile starts later, and saying so shows the prover that its indices do not wrap round.
  Value *end = steps_by_tiles(edge, count) ? build_binary_int(&b, OP_MINSI, first_edge, INT64_MAX - count->size + 1)
                                           : first_edge;
  Op *full = build_clone(&b, edge, &copies);
  value_replace_uses(value_copy(&copies, s->own.items[0]), size);
  use_set(for_upper_use(full), end);
  use_set(for_lower_use(edge), first_edge);
  for (int i = 0; i < edge->result_count; i++) use_set(for_init_use(edge, i), op_result(full, i));
  op_set_attr(b.context, edge, MARK_UNROLL, NULL);
  simplify_edge(s, edge, after_top);
  if (has_one_edge) run_at_most_once(s->pass, edge);
}

static void split_loop(const LoopPass *pass, Op *loop) {
  if (is_tile(loop) || code_size(pass->machine, loop) > MAX_SPLIT_SIZE) return;
  EdgeSplit s = {.pass = pass, .loop = loop};
  Op *after_top = find_counts(&s);
  if (!s.own.count) return;
  s.size = value_max(s.own.items[0]);
  ShrinkingCount count;
  if (!match_shrinking_count(&s, &count))
    branch_in_body(&s, after_top);
  else if (op_attr(loop, MARK_OVERLAP) && steps_by_tiles(loop, &count))
    branch_around_row(&s, after_top);
  else
    peel_edge(&s, after_top, &count);
}

static void split_inside(const LoopPass *pass, Op *parent) {
  FOR_EACH_CHILD_BLOCK (block, parent)
    FOR_EACH_OP (op, block) {
      split_inside(pass, op);
      if (op->kind == OP_FOR || op->kind == OP_PARALLEL) split_loop(pass, op);
    }
}

void split_edges(const LoopPass *pass) { split_inside(pass, pass->function); }

// Padding. An unrolled tile whose count is not known cannot keep its accumulators in registers, since it does not know
// which of them exist. So it works on a copy that has room for all:
//   for %k { for %i = 0 to %count { C[%row + %i] += … } }
//   →  for %i { T[%i] = C[%row + %i] };  for %k { for %i { T[%i] += … } };  for %i { C[%row + %i] = T[%i] }
// The first two nests write nothing but T, which lets `unroll_tiles` run them in full. Only the last one is guarded. An
// array on the stack may already be such a T, and then needs no copy.

enum { MAX_PADDED_ROWS = 32, MAX_ACCUMULATORS = 16 };

// The elements that `store` writes in each trip of `loop`.
typedef struct {
  Op *loop;
  const MemoryAccess *store;
  int rank;
  Op *tiles[MAX_RANK]; // The tiles that choose the element, with a vector tile last.
} TileAccumulator;

static bool add_tile(TileAccumulator *a, Op *tile) {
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
static bool find_tiles(TileAccumulator *a) {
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

static bool needs_padding(const TileAccumulator *a) {
  bool has_edge = false;
  int64_t rows = 1;
  for (int i = 0; i < a->rank && rows <= MAX_PADDED_ROWS; i++) {
    if (tile_is_vector(a->tiles[i])) continue;
    has_edge |= !tile_is_full(a->tiles[i]);
    rows *= tile_capacity(a->tiles[i]);
  }
  return has_edge && rows <= MAX_PADDED_ROWS;
}

static bool is_accessed_only_in_place(const TileAccumulator *a, AccessList accesses) {
  VEC_EACH (other, accesses)
    if (memrefs_may_alias(other->memref, a->store->memref) &&
        (other->op->block != a->store->op->block || !accesses_coincide(other, a->store)))
      return false;
  return memref_is_one_to_one(a->store->memref);
}

// The element of the original that the tiles would access at `position`.
static void build_original_indices(Builder *b, const TileAccumulator *a, Value *const *position, Value **indices) {
  for (int dim = 0; dim < access_rank(a->store); dim++) {
    Linear index = a->store->at[dim];
    for (int term = 0; term < index.count; term++)
      for (int i = 0; i < a->rank; i++)
        if (index.terms[term].value == for_index(a->tiles[i])) index.terms[term].value = position[i];
    indices[dim] = build_linear(b, &index);
  }
}

static void copy_accumulator(Builder *b, const TileAccumulator *a, Value *condition, Value *padded, bool is_inwards) {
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

static void pad_accumulator(Context *context, const TileAccumulator *a, AccessList accesses) {
  int64_t sizes[MAX_RANK];
  for (int i = 0; i < a->rank; i++) sizes[i] = tile_capacity(a->tiles[i]);
  Builder b = builder_before(context, a->loop);
  Value *padded = build_alloc(&b, OP_ALLOCA, type_memref(context, a->store->type, sizes, a->rank), NULL);
  op_set_attr(context, padded->op, MARK_PADDED, attr_unit(context));
  Value *is_reached = build_is_reached(&b, a->loop, a->store->op);
  copy_accumulator(&b, a, is_reached, padded, true);
  b = builder_after(context, a->loop);
  copy_accumulator(&b, a, is_reached, padded, false);
  Value *indices[MAX_RANK];
  for (int i = 0; i < a->rank; i++) indices[i] = for_index(a->tiles[i]);
  VEC_EACH (access, accesses)
    if (access->memref == a->store->memref) access_redirect(context, access->op, padded, indices);
}

static void pad_loop(const LoopPass *pass, Op *loop) {
  Arena *scratch = arena_child(pass->scratch);
  AccessList accesses = accesses_inside(scratch, loop);
  int budget = MAX_ACCUMULATORS;
  VEC_EACH (store, accesses) {
    if (!store->writes || !store->at || is_padded(access_memref(store->op))) continue;
    TileAccumulator a = {.loop = loop, .store = store};
    if (!op_defines_inside(loop, store->memref) && is_reached_in_every_trip(loop, store->op) && find_tiles(&a) &&
        needs_padding(&a) && budget-- > 0 && is_accessed_only_in_place(&a, accesses))
      pad_accumulator(pass->context, &a, accesses);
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
