// A load that is guarded by nothing but its array's bounds, as `X[i - 1] else v` is, needs no branch. In lanes it
// becomes a clipped read (see access.h), which may run anywhere, so the taps of a window can share it.
//   scf.if (0 <= %i < dim X) { load X[%i] } else { %v }   →   transfer_read X[%i], %v {clipped}
#include "lowering/vector/access.h"

#include <stdlib.h>

// Lanes are compared in 16 bits or more. A bound that is further away than FAR is as good as FAR.
enum { MAX_TAP_OFFSET = 1 << 12, FAR = 2 * MAX_TAP_OFFSET, LEAST_MARGIN_BITS = 16 };

// Recognition

static bool has_form_of_clipping(const Op *branch) {
  if (branch->result_count != 1 || !type_is_scalar(branch->results->type) || branch->results->type->bits < 8)
    return false;
  const Op *load = if_then(branch)->first, *yield = if_then(branch)->last;
  return load->kind == OP_LOAD && load->next == yield && block_yielded(if_then(branch), 0) == load->results &&
         if_else(branch)->first == if_else(branch)->last;
}

static bool is_asserted_before(const Value *condition, const Op *op) {
  FOR_EACH_USE (use, condition) {
    const Op *outer = op;
    while (outer && outer->block != use->owner->block) outer = op_parent(outer);
    for (; outer && use->owner->kind == OP_ASSERT; outer = outer->prev)
      if (outer == use->owner) return true;
  }
  return false;
}

static void add_upper_bound(Inequalities *facts, const Linear *index, Linear size) {
  if (facts->count < MAX_SPACE_FACTS) facts->count += linear_difference(&size, index, -1, &facts->sums[facts->count]);
}

// The facts that hold where one index of `load` is in bounds. A guard may name the size of another array, which is
// asserted to be equal.
static void describe_bounds(const Op *load, int dim, Inequalities *facts) {
  const Value *memref = access_memref(load);
  Linear index = facts->sums[0] = linear_whole(access_index(load, dim));
  facts->count = 1;
  if (memref->type->sizes[dim] != DYNAMIC) add_upper_bound(facts, &index, linear_constant(memref->type->sizes[dim]));
  FOR_EACH_USE (use, memref) {
    const Op *size = use->owner;
    if (size->kind != OP_DIM || !value_equals(dim_index(size), dim)) continue;
    add_upper_bound(facts, &index, linear_whole(size->results));
    FOR_EACH_USE (side, size->results) {
      const Op *test = side->owner;
      if (test->kind == OP_CMPI && compare_predicate(test) == CMPI_EQ && is_asserted_before(test->results, load))
        add_upper_bound(facts, &index, linear_whole(op_other_side(test, size->results)));
    }
  }
  if (value_is_allocation(memref) && memref->type->sizes[dim] == DYNAMIC)
    add_upper_bound(facts, &index, linear_whole(allocated_size(memref, dim)));
}

// The dimensions whose bounds imply the condition, or 0. The converse needs no proof: a load that runs is in bounds.
static int64_t find_tested_dims(const Op *branch) {
  const Op *load = if_then(branch)->first;
  Inequalities needs = {0}, facts;
  if (!condition_needs(if_condition(branch), &needs)) return 0;
  int64_t dims = 0;
  for (int dim = 0; dim < access_memref(load)->type->rank && needs.count; dim++) {
    describe_bounds(load, dim, &facts);
    IndexSpace space = value_space;
    space.facts = facts.sums;
    space.fact_count = facts.count;
    for (int i = needs.count - 1; i >= 0; i--) {
      if (!range_is_at_least(&space, &needs.sums[i], 0)) continue;
      needs.sums[i] = needs.sums[--needs.count];
      dims |= INT64_C(1) << dim;
    }
  }
  return needs.count ? 0 : dims;
}

void mark_clipped_loads(const LoopPass *pass) {
  WALK_OPS (op, pass->function) {
    if (op->kind != OP_IF) continue;
    int64_t dims = has_form_of_clipping(op) ? find_tested_dims(op) : 0;
    if (dims || op_attr(op, MARK_CLIPS))
      op_set_attr(pass->context, op, MARK_CLIPS, dims ? attr_i64(pass->context, dims) : NULL);
  }
}

// Strides

// Splits the last index of `read` into a value that neighbouring taps share, which it returns, and a constant `offset`.
static Value *build_shared_start(Builder *b, const MemoryAccess *read, int64_t *offset) {
  int last = access_rank(read) - 1;
  Linear start = linear_of(access_index(read->op, last));
  *offset = start.constant >= -MAX_TAP_OFFSET && start.constant <= MAX_TAP_OFFSET ? start.constant : 0;
  start.constant -= *offset;
  return build_linear(b, &start);
}

// X[2·l + 1]  →  the odd lanes of X[0…] and X[W…], which X[2·l] reads too.
static void read_span(const LoopPass *pass, const MemoryAccess *read) {
  Builder b = builder_before(pass->context, read->op);
  int last = access_rank(read) - 1, lanes = access_lanes(read);
  int64_t step = read->steps[last], offset, *picks = ARENA_NEW(pass->scratch, int64_t, lanes);
  Value *start = build_shared_start(&b, read, &offset), **indices = access_index_values(pass->scratch, read->op),
        *result = NULL;
  int64_t phase = (offset % step + step) % step;
  for (int64_t part = 0; part < step; part++) {
    indices[last] = build_binary_int(&b, OP_ADDI, start, offset - phase + part * lanes);
    Value *run = build_clipped_read(&b, read->type, read->memref, indices, 1, read->fill);
    for (int l = 0; l < lanes; l++) {
      int64_t place = l * step + phase;
      picks[l] = place / lanes == part ? lanes + place % lanes : part == 1 ? place % lanes : l;
    }
    result = part ? build_shuffle(&b, result, run, picks, lanes) : run;
  }
  op_replace(read->op, &result);
}

void read_clipped_spans(const LoopPass *pass) {
  OpList transfers = transfers_inside(pass->scratch, pass->function);
  VEC_EACH (op, transfers) {
    if (!op_attr(*op, TRANSFER_CLIPPED)) continue;
    MemoryAccess read = access_of(pass->scratch, *op);
    if (read.steps[access_rank(&read) - 1] > 1) read_span(pass, &read);
  }
}

// Masks
// A margin is a vector of integers that are negative in the lanes that pass a test. Unlike a mask, it stays in an
// ordinary register, and x86 takes its signs for a mask as they are.

static Value *build_clamped(Builder *b, Value *value, int64_t least, int64_t most) {
  return build_binary_int(b, OP_MINSI, build_binary_int(b, OP_MAXSI, value, least), most);
}

static Value *build_spread(Builder *b, Value *scalar, const Type *margin) {
  OpKind cast = scalar->type->kind == TYPE_INDEX ? OP_INDEX_CAST : OP_EXTSI;
  return build_splat(b, build_cast(b, cast, scalar, margin->element), (int)margin->sizes[0]);
}

// Lane l lies in its row if l + offset is from `from` to before `to`.
typedef struct {
  Value *from, *to;
  int64_t offset;
} RowBounds;

static Value *build_row_margin(Builder *b, const RowBounds *row, const Type *margin) {
  Value *places = build_binary_int(b, OP_ADDI, build_ramp(b, margin, 1), row->offset);
  Value *before_end = build_binary(b, OP_SUBI, places, build_spread(b, row->to, margin));
  Value *complement = build_binary_int(b, OP_XORI, places, -1);
  Value *after_start = build_binary(b, OP_ADDI, complement, build_spread(b, row->from, margin));
  return build_binary(b, OP_ANDI, before_end, after_start);
}

// A row that does not exist is read at index 0, since even a load of no lanes is slow where there is no memory.
static Value *build_has_index(Builder *b, VectorAddress *address, int dim) {
  Value *index = address->indices[dim];
  Value *is_inside = build_compare(b, CMPI_ULT, index, build_dim(b, address->memref, dim));
  address->indices[dim] = build_select(b, is_inside, index, build_index(b, 0));
  return is_inside;
}

Value *lower_clipped_read(Builder *b, const Machine *machine, const MemoryAccess *read) {
  int last = access_rank(read) - 1, lanes = access_lanes(read);
  VectorAddress address = address_of(read);
  RowBounds row;
  Value *start = build_shared_start(b, read, &row.offset), *near = build_binary_int(b, OP_MAXSI, start, -FAR);
  address.indices[last] = build_binary_int(b, OP_ADDI, start, row.offset);
  row.from = build_binary_int(b, OP_MULI, build_binary_int(b, OP_MINSI, near, FAR), -1);
  row.to = build_clamped(b, build_binary(b, OP_SUBI, build_dim(b, read->memref, last), near), -FAR, FAR);

  // Taps differ most in the last two indices, so joining the others first leaves one instruction for each.
  Value *has_plane = build_bool(b, true), *has_row = has_plane;
  for (int dim = 0; dim < last; dim++) {
    has_plane = build_binary(b, OP_ANDI, has_plane, has_row);
    has_row = build_has_index(b, &address, dim);
  }
  int bits = (int)max_int(read->type->element->bits, LEAST_MARGIN_BITS);
  const Type *type = type_vector(b->context, type_integer(b->context, bits), lanes);
  Value *margin = build_row_margin(b, &row, type);
  margin = build_binary(b, OP_ANDI, margin, build_spread(b, has_plane, type));
  margin = build_binary(b, OP_ANDI, margin, build_spread(b, has_row, type));
  Value *mask = build_compare(b, CMPI_SLT, margin, build_constant(b, type, 0));
  Value *fill = build_splat(b, read->fill, lanes);
  if (!loads_past_lanes(machine, read->memref)) return build_masked_load(b, &address, mask, fill);

  Value *from = build_binary_int(b, OP_MAXSI, build_binary_int(b, OP_ADDI, row.from, -row.offset), 0);
  Value *to = build_binary_int(b, OP_ADDI, row.to, -row.offset);
  to = build_select(b, build_binary(b, OP_ANDI, has_plane, has_row), to, from);
  return build_select(b, mask, build_load_of_lanes(b, &address, read->type, from, to), fill);
}
