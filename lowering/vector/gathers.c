#include "lowering/vector/gathers.h"

#include "sair/support/integers.h"

enum { NARROW_PERMUTED_BITS = 128, MAX_POSITION_DEPTH = 12 };

int permuted_lanes(const Machine *machine, const Type *element) {
  return (element->bits < 32 ? NARROW_PERMUTED_BITS : machine->vector_bits) / element->bits;
}

// Codegen keeps so small a table in a register.
Value *build_permuted(Builder *b, Value *table, Value *offsets) {
  const Type *type = table->type;
  Address slot = {build_alloc(b, OP_ALLOCA, type_memref(b->context, type->element, type->sizes, 1), NULL),
                  {build_index(b, 0)}};
  build_vector_store(b, table, &slot);
  Value *all = build_splat(b, build_bool(b, true), lane_count(table));
  Value *const tail[] = {offsets, all, build_constant(b, type, 0)};
  return build_vector_access(b, OP_VECTOR_GATHER, &slot, tail)->results;
}

// What an index is made from, in rising order of strength.
typedef enum { FROM_COUNTS, FROM_POSITIONS, FROM_DATA } Origin;

// Positions are floats that are computed from the lane, or a vector of them or of their indices. Data may be anything.
static Origin origin_of(const Widener *w, const Value *value, int depth) {
  const Op *op = value->op;
  if (!op || !map_get(w->varying, value)) return FROM_COUNTS;
  if (op->kind == OP_LOAD) {
    Value *memref = access_memref(op);
    bool may_hold_positions = type_is_float(value->type) || value_is_allocation(memref_root(memref));
    return memref->type->rank == 1 && may_hold_positions ? FROM_POSITIONS : FROM_DATA;
  }
  if (!depth || !op_has(op, ELEMENTWISE)) return FROM_DATA;
  Origin origin = op->kind == OP_FPTOSI || op->kind == OP_FPTOUI || op_has(op, MAY_FAIL) ? FROM_POSITIONS : FROM_COUNTS;
  for (int i = 0; i < op->operand_count && origin != FROM_DATA; i++)
    origin = (Origin)max_int(origin, origin_of(w, op_operand(op, i), depth - 1));
  return origin;
}

static bool match_row(const Widener *w, const Op *load, Address *row) {
  const Type *type = access_memref(load)->type;
  int last = (int)type->rank - 1;
  if (last < 1 || memref_stride(type, last) != 1 || lanes_of(w, access_index(load, last)).first) return false;
  row->memref = lanes_of(w, access_memref(load)).first;
  for (int dim = 0; dim < last; dim++) {
    if (!lanes_are_uniform(lanes_of(w, access_index(load, dim)))) return false;
    row->indices[dim] = lanes_of(w, access_index(load, dim)).first;
  }
  return origin_of(w, access_index(load, last), MAX_POSITION_DEPTH) == FROM_POSITIONS;
}

// Two registers of the row, and where in them some lanes lie.
typedef struct {
  Value *start, *offsets;
} Window;

static Value *build_window_read(Builder *b, const Address *row, Window window) {
  int count = lane_count(window.offsets);
  const Type *element = row->memref->type->element, *type = type_vector(b->context, element, count);
  Value *offsets = build_cast(b, OP_INDEX_CAST, window.offsets,
                              type_vector(b->context, type_integer(b->context, element->bits), count));
  Value *halves[2], *within = build_binary_int(b, OP_ANDI, offsets, count - 1);
  for (int half = 0; half < 2; half++) {
    Address address = *row;
    address.indices[row->memref->type->rank - 1] = build_binary_int(b, OP_ADDI, window.start, (int64_t)half * count);
    halves[half] = build_permuted(b, build_vector_load(b, &address, type), within);
  }
  return build_select(b, build_compare(b, CMPI_EQ, offsets, within), halves[0], halves[1]);
}

Value *widen_resampling_load(Widener *w, const Op *load) {
  const Type *element = load->results->type;
  Address row;
  if (w->mask || !w->machine->has_permutes || element->bits < 8 || !is_power_of_two(element->bits)) return NULL;
  int count = permuted_lanes(w->machine, element), parts = w->count / count;
  if (w->count % count || !is_power_of_two(parts) || !match_row(w, load, &row)) return NULL;
  Builder *b = &w->b;
  int last = (int)row.memref->type->rank - 1;
  Value *indices = vector_of(w, access_index(load, last)), *spread = NULL;
  Value *last_start = build_binary_int(b, OP_ADDI, build_dim(b, row.memref, last), INT64_C(-2) * count);
  Window *windows = ARENA_NEW(w->scratch, Window, parts);
  for (int i = 0; i < parts; i++) {
    Value *start = build_binary(b, OP_MINSI, build_lane(b, indices, i * count), last_start);
    Value *own = build_lanes(b, indices, indices, i * count, count);
    windows[i] = (Window){start, build_binary(b, OP_SUBI, own, build_splat(b, start, count))};
    spread = i ? build_binary(b, OP_ORI, spread, windows[i].offsets) : windows[i].offsets;
  }
  Value *zero = build_index(b, 0);
  Value *beyond = build_across_lanes(b, OP_ORI, build_binary_int(b, OP_ANDI, spread, INT64_C(-2) * count));
  Value *is_near = build_compare(b, CMPI_EQ, beyond, zero);
  const Type *type = type_vector(b->context, element, w->count);
  Op *branch =
      build_if_begin(b, build_binary(b, OP_ANDI, is_near, build_compare(b, CMPI_SGE, last_start, zero)), &type, 1);
  Value **reads = ARENA_NEW(w->scratch, Value *, parts);
  for (int i = 0; i < parts; i++) reads[i] = build_window_read(b, &row, windows[i]);
  build_else(b, branch, (Value *[]){build_joined(b, reads, 1, parts)});
  build_if_end(b, branch, (Value *[]){widen_access(w, load)});
  return branch->results;
}
