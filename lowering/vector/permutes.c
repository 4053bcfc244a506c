// Gathers that need no load for each lane: their elements lie within a few registers, which are loaded and permuted.
//
// A row that is resampled is mostly read at places close together, which a test at run time shows.
//   X[%y, index(f32(%x) * 0.75)]   →   if all lie within 16 of the first { X[%y, first …] permuted } else { gather }
#include "lowering/vector/widen.h"

enum { NARROW_PERMUTED_BITS = 128, MAX_POSITION_DEPTH = 12 };

// How many elements one instruction permutes.
static int permuted_lanes(const Machine *machine, const Type *element) {
  return (element->bits < 32 ? NARROW_PERMUTED_BITS : machine->vector_bits) / element->bits;
}

// Lane l is lane `offsets[l]` of `table`, which fills one such register. The gather is from a stack slot, which codegen
// keeps in a register.
static Value *build_permuted(Builder *b, Value *table, Value *offsets) {
  const Type *type = table->type;
  VectorAddress slot = {build_alloc(b, OP_ALLOCA, type_memref(b->context, type->element, type->sizes, 1), NULL),
                        {build_index(b, 0)}};
  build_vector_store(b, table, &slot);
  Value *all = build_splat(b, build_bool(b, true), lane_count(table));
  Value *const tail[] = {offsets, all, build_constant(b, type, 0)};
  return build_vector_access(b, OP_VECTOR_GATHER, &slot, tail)->results;
}

// What an index is computed from. Of two origins, the later one counts.
typedef enum { FROM_COUNTS, FROM_POSITIONS, FROM_DATA } IndexOrigin;

// Positions are floats that are computed from the lane, or loaded from a table of such floats or of their indices. Data
// may be anything.
static IndexOrigin origin_of(const Widener *w, const Value *value, int depth) {
  const Op *op = value->op;
  if (!op || !map_get(w->varying, value)) return FROM_COUNTS;
  if (op->kind == OP_LOAD) {
    Value *memref = access_memref(op);
    bool may_hold_positions = type_is_float(value->type) || value_is_allocation(memref_root(memref));
    return memref->type->rank == 1 && may_hold_positions ? FROM_POSITIONS : FROM_DATA;
  }
  if (!depth || !op_has(op, ELEMENTWISE)) return FROM_DATA;
  IndexOrigin origin =
      op->kind == OP_FPTOSI || op->kind == OP_FPTOUI || op_has(op, MAY_FAIL) ? FROM_POSITIONS : FROM_COUNTS;
  for (int i = 0; i < op->operand_count && origin != FROM_DATA; i++)
    origin = (IndexOrigin)max_int(origin, origin_of(w, op_operand(op, i), depth - 1));
  return origin;
}

// Whether the lanes of `load` differ only in their last index, along which whole bytes lie side by side.
static bool lies_in_one_row(const Widener *w, const Op *load) {
  const Type *type = access_memref(load)->type;
  int last = (int)type->rank - 1;
  for (int dim = 0; dim < last; dim++)
    if (!lanes_are_uniform(lanes_of(w, access_index(load, dim)))) return false;
  return memref_stride(type, last) == 1 && type->element->bits >= 8;
}

// The address of such a load, but for its last index.
static VectorAddress row_of(const Widener *w, const Op *load) {
  VectorAddress row = {.memref = lanes_of(w, access_memref(load)).first};
  for (int dim = 0; dim < row.memref->type->rank - 1; dim++)
    row.indices[dim] = lanes_of(w, access_index(load, dim)).first;
  return row;
}

static bool match_row(const Widener *w, const Op *load, VectorAddress *row) {
  int last = (int)access_memref(load)->type->rank - 1;
  if (last < 1 || lanes_of(w, access_index(load, last)).first || !lies_in_one_row(w, load)) return false;
  *row = row_of(w, load);
  return origin_of(w, access_index(load, last), MAX_POSITION_DEPTH) == FROM_POSITIONS;
}

// For each register of the result, the index of its first lane, and the offsets of the other lanes from that.
typedef struct {
  VectorAddress row;
  int parts, count; // Registers, and the lanes of each.
  Value **starts, **offsets;
  Value *spread, *last_start; // All offsets or-ed together, and the greatest start.
} RowWindows;

static void measure_windows(Widener *w, RowWindows *windows, Value *indices) {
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
static Value *build_is_within(Builder *b, const RowWindows *windows, int registers) {
  int64_t span = (int64_t)registers * windows->count;
  Value *excess = build_binary_int(b, OP_ANDI, windows->spread, -span);
  Value *is_near =
      build_across_lanes(b, OP_ANDI, build_compare(b, CMPI_EQ, excess, build_constant(b, excess->type, 0)));
  Value *size = build_dim(b, windows->row.memref, (int)windows->row.memref->type->rank - 1);
  Value *is_inside = build_compare(b, CMPI_SLE, windows->last_start, build_binary_int(b, OP_ADDI, size, -span));
  return build_binary(b, OP_ANDI, is_inside, is_near);
}

static Value *build_window_read(Builder *b, const RowWindows *windows, int part, int registers) {
  int count = windows->count;
  VectorAddress address = windows->row;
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

// Tries windows of one register, which serve a row that grows; then of two, for a row that shrinks by up to a half; and
// then gathers.
static Value *build_reads(Widener *w, const Op *load, const RowWindows *windows, int registers) {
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
  RowWindows windows = {.count = permuted_lanes(w->machine, element)};
  windows.parts = w->count / windows.count;
  if (w->count % windows.count || !is_power_of_two(windows.parts) || !match_row(w, load, &windows.row)) return NULL;
  measure_windows(w, &windows, vector_of(w, access_index(load, (int)windows.row.memref->type->rank - 1)));
  return build_reads(w, load, &windows, 1);
}

// Quotients and remainders of an index that counts up with the lanes, by a divisor that the lanes share. One scalar
// division places the first lane, and a multiplication of small numbers places the others after it.
//   X[(%i + l) / 3]   →   X[%i / 3 …] permuted by (%i mod 3 + l) / 3

// t / d is t · (2¹⁶ / d + 1) >> 16, for t below 256 and d up to 128: as many lanes as a tile may have.
enum { RECIPROCAL_BITS = 16, MAX_LOOP_DEPTH = 3 };

// Lane l has the quotient  `quotient` + (`phase` + l) / `period`.
typedef struct {
  Value *divisor, *quotient, *remainder; // Of the first lane, and without the divisor's sign.
  Value *phase, *period, *reciprocal;    // Of type `i32`.
} Periods;

static bool is_signed(const Op *op) { return op->kind == OP_REMSI || op->kind == OP_DIVSI; }

// Whether `op` is such a division. The first lane's dividend must not be negative, so that lane must be active, as it
// is under the tile's own mask.
static bool divides_count(const Widener *w, const Op *op) {
  if (!op || (!is_remainder(op) && op->kind != OP_DIVSI && op->kind != OP_DIVUI && op->kind != OP_FLOORDIVSI))
    return false;
  return op->results->type->kind == TYPE_INDEX && w->mask == w->edge && lanes_of(w, op_lhs(op)).step == 1 &&
         lanes_are_uniform(lanes_of(w, op_rhs(op))) && value_is_nonnegative(op_lhs(op)) &&
         (op->kind != OP_FLOORDIVSI || value_is_nonnegative(op_rhs(op)));
}

// Whether the coefficients of `value`, and the steps of the loops that it counts, show it to be a multiple of
// `divisor`.
static bool is_multiple(Value *value, int64_t divisor, int depth) {
  Linear sum = linear_of(value);
  FOR_EACH_TERM (term, &sum) {
    const Op *loop = loop_of_index(term->value);
    if (term->coefficient % divisor == 0) continue;
    if (!depth || !loop || loop->kind != OP_FOR || !is_multiple(for_lower(loop), divisor, depth - 1) ||
        !is_multiple(for_step(loop), divisor, 0))
      return false;
  }
  return sum.constant % divisor == 0;
}

// A divisor beyond the number of lanes ends at most one period, so that number can stand for it.
static Periods build_periods(Widener *w, const Op *division) {
  Builder *b = &w->b;
  const Type *i32 = type_integer(b->context, 32), *f32 = type_float(b->context, TYPE_F32);
  Value *first = lanes_of(w, op_lhs(division)).first, *divisor = lanes_of(w, op_rhs(division)).first;
  if (is_signed(division)) divisor = build_binary(b, OP_MAXSI, divisor, build_binary_int(b, OP_MULI, divisor, -1));
  Periods p = {.divisor = build_binary_int(b, OP_MAXUI, divisor, 1)};
  p.quotient = build_binary(b, OP_DIVUI, first, p.divisor);
  Scalar known; // Only a power of two divides a sum that may have wrapped round.
  bool starts_period = value_constant(p.divisor, &known) && known > 0 && is_power_of_two(known) &&
                       is_multiple(first, known, MAX_LOOP_DEPTH);
  p.remainder = starts_period ? build_index(b, 0)
                              : build_binary(b, OP_SUBI, first, build_binary(b, OP_MULI, p.quotient, p.divisor));
  Value *period = build_binary_int(b, OP_MINUI, p.divisor, w->count);
  Value *rest = build_binary(b, OP_MINUI, build_binary(b, OP_SUBI, p.divisor, p.remainder), period);
  p.phase = build_cast(b, OP_INDEX_CAST, build_binary(b, OP_SUBI, period, rest), i32);
  p.period = build_cast(b, OP_INDEX_CAST, period, i32);
  // Unlike a division of integers, this one cannot fault, so it can leave the loop.
  Value *one = build_float(b, f32, 1 << RECIPROCAL_BITS);
  Value *ratio = build_binary(b, OP_DIVF, one, build_cast(b, OP_SITOFP, p.period, f32));
  p.reciprocal = build_binary_int(b, OP_ADDI, build_cast(b, OP_FPTOSI, ratio, i32), 1);
  return p;
}

static Value *build_like(Builder *b, Value *scalar, const Value *model) {
  return model->type->kind == TYPE_VECTOR ? build_splat(b, scalar, lane_count(model)) : scalar;
}

// How many periods end before these lanes.
static Value *build_periods_ended(Builder *b, const Periods *p, Value *lanes) {
  Value *reciprocal = build_like(b, p->reciprocal, lanes), *own = build_binary(b, OP_MULI, lanes, reciprocal);
  Value *shared = build_like(b, build_binary(b, OP_MULI, p->phase, p->reciprocal), lanes);
  return build_binary_int(b, OP_SHRUI, build_binary(b, OP_ADDI, own, shared), RECIPROCAL_BITS);
}

static Value *build_lane_numbers(Builder *b, int first, int count) {
  const Type *type = type_vector(b->context, type_integer(b->context, 32), count);
  return build_binary_int(b, OP_ADDI, build_ramp(b, type, 1), first);
}

// The remainder in each lane. It is right wherever a period has ended, and everywhere if the period is the divisor.
static Value *build_place_in_period(Builder *b, const Periods *p, Value *lanes, Value *ended) {
  Value *place = build_binary(b, OP_ADDI, lanes, build_like(b, p->phase, lanes));
  return build_binary(b, OP_SUBI, place, build_binary(b, OP_MULI, ended, build_like(b, p->period, lanes)));
}

Value *widen_division(Widener *w, const Op *op) {
  if (!divides_count(w, op)) return NULL;
  Builder *b = &w->b;
  const Type *indices = type_vector(b->context, op->results->type, w->count);
  Periods p = build_periods(w, op);
  Value *lanes = build_lane_numbers(b, 0, w->count), *ended = build_periods_ended(b, &p, lanes);
  if (is_remainder(op)) {
    Value *later = build_cast(b, OP_INDEX_CAST, build_place_in_period(b, &p, lanes, ended), indices);
    Value *is_first = build_compare(b, CMPI_EQ, ended, build_constant(b, ended->type, 0));
    return build_select(b, is_first, lanes_as_vector(w, (WideValue){.first = p.remainder, .step = 1}), later);
  }
  Value *first = build_splat(b, p.quotient, w->count);
  Value *quotients = build_binary(b, OP_ADDI, first, build_cast(b, OP_INDEX_CAST, ended, indices));
  if (!is_signed(op) || value_is_nonnegative(op_rhs(op))) return quotients;
  Value *zero = build_index(b, 0);
  Value *is_negative = build_compare(b, CMPI_SLT, lanes_of(w, op_rhs(op)).first, zero);
  return build_select(b, is_negative, build_binary(b, OP_SUBI, build_splat(b, zero, w->count), quotients), quotients);
}

// Lane l is the element `offsets[l]` from `address` on.
static Value *build_permuted_read(Builder *b, const VectorAddress *address, Value *offsets) {
  const Type *element = address->memref->type->element, *type = type_with_element(b->context, offsets->type, element);
  Value *run = build_clipped_read(b, type, address->memref, address->indices, 1, build_constant(b, element, 0));
  return build_permuted(b, run, offsets);
}

static Value *build_repeated_part(Builder *b, const Op *division, const Periods *p, const VectorAddress *row, int first,
                                  int count) {
  Value *lanes = build_lane_numbers(b, first, count), *ended = build_periods_ended(b, p, lanes);
  if (is_remainder(division)) return build_permuted_read(b, row, build_place_in_period(b, p, lanes, ended));
  Value *skipped = build_periods_ended(b, p, build_constant(b, p->phase->type, first));
  Value *start = build_binary(b, OP_ADDI, p->quotient, build_cast(b, OP_INDEX_CAST, skipped, p->quotient->type));
  VectorAddress part = build_moved(b, row, start);
  return build_permuted_read(b, &part, build_binary(b, OP_SUBI, ended, build_like(b, skipped, ended)));
}

// The division, if the last index of `load` is such a division plus something uniform, and the other indices are
// uniform; else null.
static const Op *match_repeating_load(Widener *w, const Op *load, VectorAddress *row) {
  int last = (int)access_memref(load)->type->rank - 1;
  if (!lies_in_one_row(w, load)) return NULL;
  *row = row_of(w, load);
  const Linear index = linear_of(access_index(load, last));
  Linear rest = linear_constant(index.constant);
  const Op *division = NULL;
  FOR_EACH_TERM (term, &index) {
    WideValue lanes = lanes_of(w, term->value);
    if (!division && term->coefficient == 1 && divides_count(w, term->value->op))
      division = term->value->op;
    else if (!lanes_are_uniform(lanes) || !linear_add_term(&rest, lanes.first, term->coefficient))
      return NULL;
  }
  if (division) row->indices[last] = build_linear(&w->b, &rest);
  return division;
}

Value *widen_repeating_load(Widener *w, const Op *load) {
  VectorAddress row;
  const Op *division = match_repeating_load(w, load, &row);
  if (!division || !is_power_of_two(w->count)) return NULL;
  Builder *b = &w->b;
  const Type *element = load->results->type, *type = type_vector(b->context, element, w->count);
  int count = (int)min_int(permuted_lanes(w->machine, element), w->count);
  Periods p = build_periods(w, division);
  Value *divisor = lanes_of(w, op_rhs(division)).first;
  Value *fits = is_remainder(division) ? build_compare(b, CMPI_ULE, p.divisor, build_index(b, count))
                                       : build_compare(b, CMPI_EQ, p.divisor, divisor);
  Op *branch = build_if_begin(b, fits, &type, 1);
  Value **parts = ARENA_NEW(w->scratch, Value *, w->count / count);
  for (int i = 0; i < w->count / count; i++) parts[i] = build_repeated_part(b, division, &p, &row, i * count, count);
  build_else(b, branch, (Value *[]){build_joined(b, parts, 1, w->count / count)});
  build_if_end(b, branch, (Value *[]){widen_access(w, load)});
  return branch->results;
}

// Where the divisor is a power of two and each tile starts at the same place in a period, the lanes' quotients and
// remainders lie at constant distances from those of the first lane.
//   X[(%i + l) / 2]   for an even %i   →   X[%i / 2 …] shuffled by [0, 0, 1, 1, …]

// Adds `scale` times the distance of each lane's `value` from the first lane's to `offsets`. Returns the first lane's
// value, or null if the distances are not constant.
static Value *add_lane_offsets(Widener *w, Value *value, int64_t scale, int64_t *offsets) {
  WideValue lanes = lanes_of(w, value);
  if (lanes_are_uniform(lanes)) return lanes.first;
  if (scale < -MAX_SHUFFLED_DISTANCE || scale > MAX_SHUFFLED_DISTANCE) return NULL;
  for (int l = 0; lanes.first && l < w->count; l++) offsets[l] += scale * lanes.step * l;
  if (lanes.first) return lanes.first;
  const Op *division = value->op;
  Scalar divisor;
  if (!divides_count(w, division) || !value_constant(op_rhs(division), &divisor) || divisor < 1 || divisor > w->count ||
      !is_power_of_two(divisor))
    return NULL;
  Value *first = lanes_of(w, op_lhs(division)).first;
  int64_t phase = linear_of(first).constant & (divisor - 1);
  if (!is_multiple(build_binary_int(&w->b, OP_ADDI, first, -phase), divisor, MAX_LOOP_DEPTH)) return NULL;
  for (int l = 0; l < w->count; l++)
    offsets[l] += scale * (is_remainder(division) ? (phase + l) % divisor - phase : (phase + l) / divisor);
  return is_remainder(division) ? build_index(&w->b, phase) : build_binary_int(&w->b, OP_DIVUI, first, divisor);
}

Value *widen_patterned_load(Widener *w, const Op *load) {
  const Type *type = access_memref(load)->type;
  int last = (int)type->rank - 1;
  if (w->mask || last < 0 || lanes_of(w, access_index(load, last)).first || !lies_in_one_row(w, load)) return NULL;
  Linear index = linear_of(access_index(load, last)), first = linear_constant(index.constant);
  int64_t *offsets = ARENA_NEW(w->scratch, int64_t, w->count), least = 0, greatest = 0;
  FOR_EACH_TERM (term, &index) {
    Value *own = add_lane_offsets(w, term->value, term->coefficient, offsets);
    if (!own || !linear_add_term(&first, own, term->coefficient)) return NULL;
  }
  for (int l = 0; l < w->count; l++) {
    least = min_int(least, offsets[l]);
    greatest = max_int(greatest, offsets[l]);
  }
  if (greatest - least >= w->count || !linear_add_constant(&first, least)) return NULL;
  for (int l = 0; l < w->count; l++) offsets[l] -= least;
  VectorAddress row = row_of(w, load);
  row.indices[last] = build_linear(&w->b, &first);
  int64_t steps[MAX_RANK] = {0};
  steps[last] = 1;
  const Type *span = type_vector(w->b.context, type->element, greatest - least + 1);
  Value *run = build_transfer_read(&w->b, span, row.memref, row.indices, steps, NULL);
  return build_shuffle(&w->b, run, run, offsets, w->count);
}
