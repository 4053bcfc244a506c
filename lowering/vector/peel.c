// Index-set splitting of scalar loops, before tiles are formed. Two steps each cut a loop's range so that its main
// part gets simpler: at the guard of a triangle, and at the first aligned store.
//
// A tile under a triangle's guard is full, cut or empty. The loop around it is split where that changes, and only the
// cut tiles keep the guard. A guard with MARK_SPARE is dropped from those too.
//   for %k = 0 to %n { for %l = 0 to 6 { if %k ≤ %i + %l { A } } }
//   →  for %k = 0 to %i + 1 { for %l = 0 to 6 { A } };  for %k = %i + 1 to %i + 6 { the same as before }
#include "lowering/vector/access.h"
#include "lowering/vector/tile.h"

enum { MAX_TILE_REACH = 256 };

// The guard holds where `slope · index + outer + i` is not negative, for the `i` in `inner` that the loops inside add.
typedef struct {
  Op *loop;
  int64_t slope;
  Linear outer;
  Range inner;
} GuardedLoop;

// Whether `store` writes back what was loaded from its place, if the guard fails.
static bool stores_back(const Op *store, const Op *guard) {
  const Value *stored = store_value(store);
  if (stored->op != guard || store->block != guard->block) return false;
  const Op *load = block_yielded(if_else(guard), stored->index)->op;
  if (!load || load->kind != OP_LOAD || load->block != guard->block) return false;
  for (int i = 0; i < load->operand_count; i++)
    if (op_operand(load, i) != op_operand(store, 1 + i)) return false;
  return true;
}

// Whether `loop` has no effect wherever `guard` fails.
static bool is_idle_without(const Op *loop, const Op *guard) {
  if (loop->kind != OP_FOR || loop->result_count) return false;
  for (const Op *op = walk_next(loop, loop); op; op = op == guard ? walk_skip(loop, op) : walk_next(loop, op)) {
    bool acts = op_own_effects(op) & WRITES || op->kind == OP_ASSERT || op->kind == OP_WHILE;
    if (acts && !(op->kind == OP_STORE && stores_back(op, guard))) return false;
  }
  return true;
}

static bool find_cut(Op *loop, const Linear *guard, GuardedLoop *cut) {
  *cut = (GuardedLoop){loop, 0, *guard, {0}};
  cut->slope = linear_remove(&cut->outer, for_index(loop));
  cut->inner = range_split_off(&value_space, &cut->outer, block_depth(op_body(loop)));
  Scalar step;
  return cut->slope >= -1 && cut->slope <= 1 && value_constant(for_step(loop), &step) && step > 0 &&
         step <= MAX_TILE_REACH && cut->inner.least > INT32_MIN && cut->inner.greatest < INT32_MAX &&
         cut->inner.greatest - cut->inner.least <= MAX_TILE_REACH;
}

static bool find_guard_sum(const Op *guard, Linear *sum) {
  Linear stated;
  if (!condition_as_sum(if_condition(guard), &stated)) return false;
  *sum = linear_constant(stated.constant);
  FOR_EACH_TERM (term, &stated) {
    Linear part = linear_of(term->value);
    if (!linear_add(sum, &part, term->coefficient)) return false;
  }
  return true;
}

static bool fits_mark(const Op *loop) {
  Linear extent = for_extent(loop);
  return linear_max(&extent) <= op_int_attr(loop, MARK_VECTORIZE, op_int_attr(loop, MARK_UNROLL, 0));
}

// Chooses the outermost loop that only tiles separate from the guard. A short loop is a tile itself, and is best kept
// whole.
static bool choose_cut(const Op *guard, const Linear *sum, GuardedLoop *chosen) {
  GuardedLoop cut;
  chosen->loop = NULL;
  for (Op *loop = op_parent(guard); is_idle_without(loop, guard) && find_cut(loop, sum, &cut); loop = op_parent(loop)) {
    bool is_tile = fits_mark(loop);
    if (!is_tile || !cut.slope) *chosen = cut;
    if (cut.slope && !is_tile) break;
  }
  return chosen->loop;
}

// The first index at which the guard's sum, with `inner` from the tile, changes its sign.
static Value *build_sign_change(Builder *b, const GuardedLoop *cut, int64_t inner) {
  const Op *loop = cut->loop;
  Value *sum = build_binary_int(b, OP_ADDI, build_linear(b, &cut->outer), inner), *lower = for_lower(loop);
  Value *end = build_binary(b, OP_MAXSI, for_upper(loop), lower);
  if (!cut->slope) return build_select(b, build_compare(b, CMPI_SGE, sum, build_index(b, 0)), end, lower);
  Value *change =
      cut->slope < 0 ? build_binary_int(b, OP_ADDI, sum, 1) : build_binary(b, OP_SUBI, build_index(b, 0), sum);
  Value *distance =
      build_binary(b, OP_SUBI, build_binary(b, OP_MINSI, build_binary(b, OP_MAXSI, change, lower), end), lower);
  Value *steps = build_binary(b, OP_CEILDIVSI, distance, for_step(loop));
  return build_binary(b, OP_MINSI, build_binary(b, OP_ADDI, lower, build_binary(b, OP_MULI, steps, for_step(loop))),
                      end);
}

static Use *bound_use(const Op *loop, bool is_upper) { return is_upper ? for_upper_use(loop) : for_lower_use(loop); }

static void split_at_guard(const LoopPass *pass, Op *guard, const GuardedLoop *cut) {
  Op *loop = cut->loop;
  Builder b = builder_before(pass->context, loop);
  bool ends_empty = cut->slope <= 0; // Otherwise the empty tiles come first.
  Value *always = build_bool(&b, true), *to_empty = build_sign_change(&b, cut, cut->inner.greatest);
  if (!cut->slope && op_attr(guard, MARK_SPARE)) {
    Op *branch = build_if_begin(&b, build_compare(&b, CMPI_NE, to_empty, for_lower(loop)), NULL, 0);
    op_move(loop, b.block, NULL);
    build_if_end(&b, branch, NULL);
  } else if (op_attr(guard, MARK_SPARE) || cut->inner.least == cut->inner.greatest) {
    use_set(bound_use(loop, ends_empty), to_empty);
  } else {
    Value *to_cut = build_sign_change(&b, cut, cut->inner.least);
    Map copies = {.arena = pass->scratch};
    if (ends_empty) b = builder_after(pass->context, loop);
    Op *guarded = build_clone(&b, loop, &copies);
    use_set(bound_use(guarded, ends_empty), to_empty);
    use_set(bound_use(guarded, !ends_empty), to_cut);
    use_set(bound_use(loop, ends_empty), to_cut);
  }
  use_set(if_condition_use(guard), always);
}

// Where the loop over the tiles does other work too, each tile tests whether it is full, cut or empty.
static bool branch_around_tile(const LoopPass *pass, Op *guard, Linear sum) {
  Op *tile = NULL;
  for (Op *loop = op_parent(guard); is_idle_without(loop, guard) && fits_mark(loop); loop = op_parent(loop))
    tile = loop;
  if (!tile || !op_attr(guard, MARK_CUT)) return false;
  Range inner = range_split_off(&value_space, &sum, block_depth(op_body(tile)));
  if (inner.least <= INT32_MIN || inner.greatest >= INT32_MAX) return false;
  Builder b = builder_before(pass->context, tile);
  Value *outer = build_linear(&b, &sum), *always = build_bool(&b, true);
  Op *is_full = build_if_begin(&b, build_compare(&b, CMPI_SGE, outer, build_index(&b, -inner.least)), NULL, 0);
  op_move(tile, b.block, NULL);
  build_else(&b, is_full, NULL);
  Op *is_cut = build_if_begin(&b, build_compare(&b, CMPI_SGE, outer, build_index(&b, -inner.greatest)), NULL, 0);
  build_clone(&b, tile, &(Map){.arena = pass->scratch});
  build_if_end(&b, is_cut, NULL);
  build_if_end(&b, is_full, NULL);
  use_set(if_condition_use(guard), always);
  return true;
}

bool split_guarded_loops(const LoopPass *pass) {
  OpList branches = op_collect(pass->scratch, pass->function, OP_IF);
  bool has_split = false;
  VEC_EACH (guard, branches) {
    GuardedLoop cut;
    Linear sum;
    bool is_marked = op_attr(*guard, MARK_CUT) || op_attr(*guard, MARK_SPARE);
    if (!is_marked || (if_else(*guard) && if_else(*guard)->first->next) || !find_guard_sum(*guard, &sum)) continue;
    bool has_loop = choose_cut(*guard, &sum, &cut);
    if (has_loop) split_at_guard(pass, *guard, &cut);
    has_split |= has_loop || branch_around_tile(pass, *guard, sum);
  }
  return has_split;
}

// A vector that straddles two cache lines takes two accesses, which slows stores most. So a row with MARK_ALIGN peels
// its first few points, and the rest stores whole aligned registers.
//   for %j = 1 to %n { A[%i, %j] = … }   →   for %j = 1 to %start { the same };  for %j = %start to %n { the same }
// A temporary is padded so that its rows lie in their cache lines as those of an argument beside it do. One start then
// suits the loads as well.

enum { LEAST_PADDED_LINES = 8 }; // In a shorter row, the padding would take too much of the cache.

typedef struct {
  Op *loop;
  Op *lanes;           // `loop` itself, or the tile inside it if it runs over groups of lanes.
  AccessList accesses; // The accesses that go along the row.
  Op *store;           // The first store among them.
} AlignedRow;

typedef VEC(AlignedRow) AlignedRowList;

static int last_dim(const Value *memref) { return (int)memref->type->rank - 1; }
static int element_bytes(const Value *memref) { return type_bytes(memref->type->element); }

// for %g = … to %n step W { for %l = 0 to min(%n - %g, W) { … } }
static Op *find_tile(const Op *groups) {
  Op *tile = for_yield(groups)->prev;
  if (!tile || tile->kind != OP_FOR || !value_equals(for_step(groups), op_int_attr(tile, MARK_VECTORIZE, 0)) ||
      !value_equals(for_lower(tile), 0) || !value_is(for_upper(tile), OP_MINSI))
    return NULL;
  FOR_EACH_OP (op, op_body(groups))
    if (op != tile && op_effects(op)) return NULL;
  const Op *count = for_upper(tile)->op;
  Linear end = linear_of(op_lhs(count)), upper = linear_of(for_upper(groups));
  bool shrinks = linear_remove(&end, for_index(groups)) == -1 && linear_equals(&end, &upper);
  return shrinks && op_rhs(count) == for_step(groups) ? tile : NULL;
}

// Gives the subscript at the row's first point, less the loop's lower bound. Returns false unless it grows by `step` at
// each point.
static bool find_start(const AlignedRow *row, const Op *access, int dim, int64_t step, Linear *start) {
  *start = linear_of(access_index(access, dim));
  if (linear_remove(start, for_index(row->loop)) != step) return false;
  if (row->lanes != row->loop && linear_remove(start, for_index(row->lanes)) != step) return false;
  FOR_EACH_TERM (term, start)
    if (op_defines_inside(row->loop, term->value)) return false;
  return true;
}

static bool goes_along(const AlignedRow *row, const Op *access) {
  const Value *memref = access_memref(access);
  for (int dim = 0; dim <= last_dim(memref); dim++)
    if (!find_start(row, access, dim, dim == last_dim(memref), &(Linear){0})) return false;
  return last_dim(memref) >= 0 && memref_stride(memref->type, last_dim(memref)) == 1 &&
         !op_defines_inside(row->loop, memref);
}

static bool find_row(Arena *arena, Op *loop, AlignedRow *row) {
  *row = (AlignedRow){.loop = loop, .lanes = op_attr(loop, MARK_VECTORIZE) ? loop : find_tile(loop)};
  if (!row->lanes || loop->result_count || !value_equals(for_step(row->lanes), 1)) return false;
  FOR_EACH_OP (op, op_body(row->lanes)) {
    if (op->region_count) return false;
    if ((op->kind != OP_LOAD && op->kind != OP_STORE) || !goes_along(row, op)) continue;
    MemoryAccess access = access_of(arena, op);
    if (!access.at) return false;
    VEC_PUSH(arena, &row->accesses, access);
    if (op->kind == OP_STORE && !row->store) row->store = op;
  }
  return row->store;
}

// The address, in elements.
static Value *build_position(Builder *b, const VectorAddress *address) {
  Value *base = build_simple(b, OP_EXTRACT_POINTER, &address->memref, 1, type_index(b->context))->results;
  Value *first = build_binary_int(b, OP_DIVUI, base, element_bytes(address->memref));
  first = build_binary(b, OP_ADDI, first, op_result(build_strided_metadata(b, address->memref), 1));
  return build_binary(b, OP_ADDI, first, build_flat_at(b, address).start);
}

// A clipped load is quicker if its array's bounds stay as they are, so such an array is not padded.
static bool may_be_padded(const Value *memref) {
  if (!value_is(memref, OP_ALLOC) || memref->type->strides || memref->type->sizes[last_dim(memref)] != DYNAMIC)
    return false;
  FOR_EACH_USE (use, memref) {
    const Op *user = use->owner;
    bool is_access = user->kind == OP_LOAD || user->kind == OP_STORE;
    if (is_access ? use_index(use) != access_memref_position(user) : user->kind != OP_DEALLOC) return false;
    if (user->kind == OP_LOAD && op_parent(user)->kind == OP_IF && value_only_user(user->results) == user->block->last)
      return false;
  }
  return true;
}

static bool is_argument(const LoopPass *pass, Value *memref) {
  const Value *root = memref_root(memref);
  return !root->op && root->block == op_body(pass->function);
}

static bool are_in_one_column(const MemoryAccess *a, const MemoryAccess *b) {
  return element_bytes(a->memref) == element_bytes(b->memref) &&
         linear_equals(&a->at[last_dim(a->memref)], &b->at[last_dim(b->memref)]);
}

// An argument that the row accesses in the same columns as the temporary, or null.
static Value *find_neighbour(const LoopPass *pass, const AlignedRow *row, const MemoryAccess *own) {
  VEC_EACH (other, row->accesses)
    if (!other->memref->op && is_argument(pass, other->memref) && access_rank(other) == access_rank(own) &&
        are_in_one_column(other, own))
      return other->memref;
  return NULL;
}

// Whether the array of `access` lies in its cache lines as the arguments do, or can be padded to.
static bool follows_arguments(const LoopPass *pass, const AlignedRow *row, const MemoryAccess *access) {
  return is_argument(pass, access->memref) || (find_neighbour(pass, row, access) && may_be_padded(access->memref));
}

static void pad_like(Context *context, Value *temporary, Value *neighbour) {
  Builder b = builder_before(context, temporary->op);
  int64_t line = CACHE_LINE_BYTES / element_bytes(temporary);
  VectorAddress origin = {.memref = neighbour};
  for (int dim = 0; dim <= last_dim(neighbour); dim++) origin.indices[dim] = build_index(&b, 0);
  Value *margin = build_position(&b, &origin);
  Use *length = &temporary->op->operands[temporary->op->operand_count - 1];
  Value *least = build_binary_int(&b, OP_ADDI, length->value, line - 1);
  Value *pitch = last_dim(neighbour) ? build_flat_at(&b, &origin).strides[last_dim(neighbour) - 1] : least;
  pitch = build_binary_int(&b, OP_ANDI, build_binary(&b, OP_SUBI, pitch, least), line - 1);
  pitch = build_binary(&b, OP_ADDI, least, pitch);
  Value *excess = build_binary_int(&b, OP_SUBI, length->value, LEAST_PADDED_LINES * line);
  Value *is_long = build_compare(&b, CMPI_ULT, excess, build_index(&b, INT32_MAX));
  use_set(length, build_select(&b, is_long, pitch, length->value));
  margin = build_binary_int(&b, OP_ANDI, build_select(&b, is_long, margin, origin.indices[0]), line - 1);
  FOR_EACH_USE (use, temporary) {
    Op *access = use->owner;
    if (access->kind == OP_DEALLOC) continue;
    b = builder_before(context, access);
    Use *column = access_index_use(access, last_dim(temporary));
    use_set(column, build_binary(&b, OP_ADDI, column->value, margin));
  }
}

static void pad_temporaries(const LoopPass *pass, AlignedRowList rows) {
  Map padded = {.arena = pass->scratch};
  VEC_EACH (row, rows)
    VEC_EACH (access, row->accesses) {
      Value *neighbour = map_get(&padded, access->memref) ? NULL : find_neighbour(pass, row, access);
      if (!neighbour || !may_be_padded(access->memref)) continue;
      map_put(&padded, access->memref, access);
      pad_like(pass->context, access->memref, neighbour);
    }
}

static void peel_head(const LoopPass *pass, const AlignedRow *row) {
  Op *loop = row->loop;
  Builder b = builder_before(pass->context, loop);
  VectorAddress first = {.memref = access_memref(row->store)};
  int64_t lanes = pass->machine->vector_bits / 8 / element_bytes(first.memref);
  if (lanes < 2 || lanes > op_int_attr(row->lanes, MARK_VECTORIZE, 0)) return;
  for (int dim = 0; dim <= last_dim(first.memref); dim++) {
    Linear start;
    if (!find_start(row, row->store, dim, dim == last_dim(first.memref), &start)) return;
    first.indices[dim] = build_linear(&b, &start);
  }
  first = build_moved(&b, &first, for_lower(loop));
  Value *head = build_binary_int(&b, OP_ANDI, build_binary_int(&b, OP_MULI, build_position(&b, &first), -1), lanes - 1);
  Value *end = build_binary(&b, OP_MAXSI, for_upper(loop), for_lower(loop));
  head = build_binary(&b, OP_MINUI, head, build_binary(&b, OP_SUBI, end, for_lower(loop)));
  head = build_binary_int(&b, OP_ANDI, head, lanes - 1); // Shows the range prover that one masked vector is enough.
  Value *start = build_binary(&b, OP_ADDI, for_lower(loop), head);

  Map copies = {.arena = pass->scratch};
  Op *copy = build_clone(&b, loop, &copies), *tile = row->lanes == loop ? copy : for_yield(copy)->prev;
  op_set_attr(b.context, copy, MARK_UNROLL, NULL);
  op_set_attr(b.context, tile, MARK_VECTORIZE, attr_i64(b.context, lanes));
  use_set(for_upper_use(tile), tile == copy ? start : head);
  if (tile != copy) op_inline_block(b.context, copy, op_body(copy), (Value *[]){for_lower(loop)});
  use_set(for_lower_use(loop), start);
  if (op_attr(loop, MARK_OVERLAP)) op_set_attr(b.context, loop, MARK_OVERLAP, attr_i64(b.context, 0));
}

// A start that aligns the store and little else gains nothing. Large arguments tend to lie alike in their lines.
static bool aligns_most(const LoopPass *pass, const AlignedRow *row) {
  MemoryAccess store = access_of(pass->scratch, row->store);
  bool store_follows = follows_arguments(pass, row, &store);
  int aligned = 0;
  VEC_EACH (access, row->accesses)
    aligned += are_in_one_column(access, &store) &&
               (access->memref == store.memref || (store_follows && follows_arguments(pass, row, access)));
  return 2 * aligned > row->accesses.count;
}

void align_rows(const LoopPass *pass) {
  AlignedRowList rows = {0};
  AlignedRow found;
  WALK_OPS (op, pass->function)
    if (op->kind == OP_FOR && op_attr(op, MARK_ALIGN) && find_row(pass->scratch, op, &found) &&
        aligns_most(pass, &found))
      VEC_PUSH(pass->scratch, &rows, found);
  pad_temporaries(pass, rows);
  VEC_EACH (row, rows) peel_head(pass, row);
}
