// A vector that straddles two cache lines takes two accesses, which slows stores most. So a row with MARK_ALIGN runs
// its first few points apart, and the rest stores whole registers where they lie.
//   for %j = 1 to %n { A[%i, %j] = … }   →   for %j = 1 to %start { the same };  for %j = %start to %n { the same }
// A temporary is padded so that its rows lie in their lines as those of an argument beside it do. One start then suits
// the loads as well.
#include "lowering/vector/flat.h"
#include "lowering/vector/tile.h"

enum { LEAST_PADDED_LINES = 8 }; // In a shorter row, the padding would take too much of the cache.

typedef struct {
  Op *loop;
  Op *lanes;           // The same, or the tile inside a loop over groups of lanes.
  AccessList accesses; // Those that go along the row.
  Op *store;           // The first of them.
} Row;

typedef VEC(Row) Rows;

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
  Linear end = linear_of(op_operand(count, 0)), upper = linear_of(for_upper(groups));
  bool shrinks = linear_remove(&end, for_index(groups)) == -1 && linear_equals(&end, &upper);
  return shrinks && op_operand(count, 1) == for_step(groups) ? tile : NULL;
}

// The subscript at the row's first point, less the loop's lower bound. False unless it goes `step` further each point.
static bool find_start(const Row *row, const Op *access, int dim, int64_t step, Linear *start) {
  *start = linear_of(access_index(access, dim));
  if (linear_remove(start, for_index(row->loop)) != step) return false;
  if (row->lanes != row->loop && linear_remove(start, for_index(row->lanes)) != step) return false;
  FOR_EACH_TERM (term, start)
    if (op_defines_inside(row->loop, term->value)) return false;
  return true;
}

static bool goes_along(const Row *row, const Op *access) {
  const Value *memref = access_memref(access);
  for (int dim = 0; dim <= last_dim(memref); dim++)
    if (!find_start(row, access, dim, dim == last_dim(memref), &(Linear){0})) return false;
  return last_dim(memref) >= 0 && memref_stride(memref->type, last_dim(memref)) == 1 &&
         !op_defines_inside(row->loop, memref);
}

static bool find_row(Arena *arena, Op *loop, Row *row) {
  *row = (Row){.loop = loop, .lanes = op_attr(loop, MARK_VECTORIZE) ? loop : find_tile(loop)};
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

// In elements, from address 0.
static Value *build_position(Builder *b, const Address *address) {
  Value *base = build_simple(b, OP_EXTRACT_POINTER, &address->memref, 1, type_index(b->context))->results;
  Value *first = build_binary_int(b, OP_DIVUI, base, element_bytes(address->memref));
  first = build_binary(b, OP_ADDI, first, op_result(build_strided_metadata(b, address->memref), 1));
  return build_binary(b, OP_ADDI, first, build_flat_at(b, address).start);
}

// Temporaries

// A load that its array's bounds guard is quicker if those stay as they are (see clipping.h).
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
static Value *find_neighbour(const LoopPass *pass, const Row *row, const MemoryAccess *own) {
  VEC_EACH (other, row->accesses)
    if (!other->memref->op && is_argument(pass, other->memref) && access_rank(other) == access_rank(own) &&
        are_in_one_column(other, own))
      return other->memref;
  return NULL;
}

static bool follows_arguments(const LoopPass *pass, const Row *row, const MemoryAccess *access) {
  return is_argument(pass, access->memref) || (find_neighbour(pass, row, access) && may_be_padded(access->memref));
}

static void pad_like(Context *context, Value *temporary, Value *neighbour) {
  Builder b = builder_before(context, temporary->op);
  int64_t line = CACHE_LINE_BYTES / element_bytes(temporary);
  Address origin = {.memref = neighbour};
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
    Use *column = &access->operands[access->operand_count - 1];
    use_set(column, build_binary(&b, OP_ADDI, column->value, margin));
  }
}

static void pad_temporaries(const LoopPass *pass, Rows rows) {
  Map is_padded = {.arena = pass->scratch};
  VEC_EACH (row, rows)
    VEC_EACH (access, row->accesses) {
      Value *neighbour = map_get(&is_padded, access->memref) ? NULL : find_neighbour(pass, row, access);
      if (!neighbour || !may_be_padded(access->memref)) continue;
      map_put(&is_padded, access->memref, access);
      pad_like(pass->context, access->memref, neighbour);
    }
}

// Heads

static void peel_head(const LoopPass *pass, const Row *row) {
  Op *loop = row->loop;
  Builder b = builder_before(pass->context, loop);
  Address first = {.memref = access_memref(row->store)};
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
  use_set(&tile->operands[1], tile == copy ? start : head);
  if (tile != copy) op_inline_block(b.context, copy, op_body(copy), (Value *[]){for_lower(loop)});
  use_set(&loop->operands[0], start);
}

// A start that aligns the store and little else gains nothing. Large arguments tend to lie alike in their lines.
static bool aligns_most(const LoopPass *pass, const Row *row) {
  MemoryAccess store = access_of(pass->scratch, row->store);
  bool store_follows = follows_arguments(pass, row, &store);
  int aligned = 0;
  VEC_EACH (access, row->accesses)
    aligned += are_in_one_column(access, &store) &&
               (access->memref == store.memref || (store_follows && follows_arguments(pass, row, access)));
  return 2 * aligned > row->accesses.count;
}

void align_rows(const LoopPass *pass) {
  Rows rows = {0};
  Row found;
  WALK_OPS (op, pass->function)
    if (op->kind == OP_FOR && op_attr(op, MARK_ALIGN) && find_row(pass->scratch, op, &found) &&
        aligns_most(pass, &found))
      VEC_PUSH(pass->scratch, &rows, found);
  pad_temporaries(pass, rows);
  VEC_EACH (row, rows) peel_head(pass, row);
}
