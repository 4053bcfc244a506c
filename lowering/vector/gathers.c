#include "lowering/vector/gathers.h"

#include "sair/support/support.h"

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

// Where the lanes of each register lie, from the first of them.
typedef struct {
  Address row;
  int parts, count; // Registers, and the lanes of each.
  Value **starts, **offsets;
  Value *spread, *last_start; // All offsets or-ed together, and the greatest start.
} Windows;

static void measure_windows(Widener *w, Windows *windows, Value *indices) {
  Builder *b = &w->b;
  windows->starts = ARENA_NEW(w->scratch, Value *, windows->parts);
  windows->offsets = ARENA_NEW(w->scratch, Value *, windows->parts);
  const int64_t *firsts = ARENA_NEW(w->scratch, int64_t, windows->count);
  for (int i = 0; i < windows->parts; i++) {
    Value *own = build_lanes(b, indices, indices, i * windows->count, windows->count);
    Value *start = windows->starts[i] = build_lane(b, own, 0);
    Value *offsets = windows->offsets[i] =
        build_binary(b, OP_SUBI, own, build_shuffle(b, own, own, firsts, windows->count));
    windows->spread = i ? build_binary(b, OP_ORI, windows->spread, offsets) : offsets;
    windows->last_start = i ? build_binary(b, OP_MAXSI, windows->last_start, start) : start;
  }
}

// Whether so many registers from each start hold all its lanes, and lie inside the row.
static Value *build_is_within(Builder *b, const Windows *windows, int registers) {
  int64_t span = (int64_t)registers * windows->count;
  Value *excess = build_binary_int(b, OP_ANDI, windows->spread, -span);
  Value *is_near =
      build_across_lanes(b, OP_ANDI, build_compare(b, CMPI_EQ, excess, build_constant(b, excess->type, 0)));
  Value *size = build_dim(b, windows->row.memref, (int)windows->row.memref->type->rank - 1);
  Value *is_inside = build_compare(b, CMPI_SLE, windows->last_start, build_binary_int(b, OP_ADDI, size, -span));
  return build_binary(b, OP_ANDI, is_inside, is_near);
}

static Value *build_window_read(Builder *b, const Windows *windows, int part, int registers) {
  int count = windows->count;
  Address address = windows->row;
  const Type *element = address.memref->type->element, *type = type_vector(b->context, element, count);
  Value *offsets = build_cast(b, OP_INDEX_CAST, windows->offsets[part],
                              type_vector(b->context, type_integer(b->context, element->bits), count));
  Value **start = &address.indices[address.memref->type->rank - 1];
  *start = windows->starts[part];
  if (registers == 1) return build_permuted(b, build_vector_load(b, &address, type), offsets);
  Value *within = build_binary_int(b, OP_ANDI, offsets, count - 1);
  Value *low = build_permuted(b, build_vector_load(b, &address, type), within);
  *start = build_binary_int(b, OP_ADDI, *start, count);
  Value *high = build_permuted(b, build_vector_load(b, &address, type), within);
  return build_select(b, build_compare(b, CMPI_EQ, offsets, within), low, high);
}

// One register serves a row that grows, and two one that shrinks by up to a half.
static Value *build_reads(Widener *w, const Op *load, const Windows *windows, int registers) {
  if (registers > 2) return widen_access(w, load);
  Builder *b = &w->b;
  const Type *type = type_vector(b->context, load->results->type, w->count);
  Op *branch = build_if_begin(b, build_is_within(b, windows, registers), &type, 1);
  Value **reads = ARENA_NEW(w->scratch, Value *, windows->parts);
  for (int i = 0; i < windows->parts; i++) reads[i] = build_window_read(b, windows, i, registers);
  build_else(b, branch, (Value *[]){build_joined(b, reads, 1, windows->parts)});
  build_if_end(b, branch, (Value *[]){build_reads(w, load, windows, registers + 1)});
  return branch->results;
}

Value *widen_resampling_load(Widener *w, const Op *load) {
  const Type *element = load->results->type;
  if (w->mask || !w->machine->has_permutes || element->bits < 8 || !is_power_of_two(element->bits)) return NULL;
  Windows windows = {.count = permuted_lanes(w->machine, element)};
  windows.parts = w->count / windows.count;
  if (w->count % windows.count || !is_power_of_two(windows.parts) || !match_row(w, load, &windows.row)) return NULL;
  measure_windows(w, &windows, vector_of(w, access_index(load, (int)windows.row.memref->type->rank - 1)));
  return build_reads(w, load, &windows, 1);
}
