#include "lowering/vector/quotients.h"

#include "lowering/vector/gathers.h"
#include "sair/support/support.h"

// t / d is t · (2¹⁶ / d + 1) >> 16, for t below 256 and d up to 128: as many lanes as a tile may have.
enum { RECIPROCAL_BITS = 16, MAX_LOOP_DEPTH = 3 };

// Lane l has the quotient  `quotient` + (`phase` + l) / `period`.
typedef struct {
  Value *divisor, *quotient, *remainder; // Of the first lane, and without the divisor's sign.
  Value *phase, *period, *reciprocal;    // Of type `i32`.
} Periods;

static bool is_remainder(const Op *op) { return op->kind == OP_REMSI || op->kind == OP_REMUI; }
static bool is_signed(const Op *op) { return op->kind == OP_REMSI || op->kind == OP_DIVSI; }

// The first lane's dividend must be no less than 0, so it must be active, as it is under the tile's own mask.
static bool divides_count(const Widener *w, const Op *op) {
  if (!op || (!is_remainder(op) && op->kind != OP_DIVSI && op->kind != OP_DIVUI && op->kind != OP_FLOORDIVSI))
    return false;
  return op->results->type->kind == TYPE_INDEX && w->mask == w->edge && lanes_of(w, op_operand(op, 0)).step == 1 &&
         lanes_are_uniform(lanes_of(w, op_operand(op, 1))) && value_is_nonnegative(op_operand(op, 0)) &&
         (op->kind != OP_FLOORDIVSI || value_is_nonnegative(op_operand(op, 1)));
}

// Whether its factors, and the steps of the loops that it counts, show that.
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

// A divisor beyond the count of lanes ends at most one period, so the count can stand for it.
static Periods build_periods(Widener *w, const Op *division) {
  Builder *b = &w->b;
  const Type *i32 = type_integer(b->context, 32), *f32 = type_float(b->context, TYPE_F32);
  Value *first = lanes_of(w, op_operand(division, 0)).first, *divisor = lanes_of(w, op_operand(division, 1)).first;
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
  // Unlike one of integers, this division can leave the loop.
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

// Right wherever a period has ended, and everywhere if the period is the divisor.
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
    return build_select(b, is_first, lanes_as_vector(w, (Lanes){.first = p.remainder, .step = 1}), later);
  }
  Value *first = build_splat(b, p.quotient, w->count);
  Value *quotients = build_binary(b, OP_ADDI, first, build_cast(b, OP_INDEX_CAST, ended, indices));
  if (!is_signed(op) || value_is_nonnegative(op_operand(op, 1))) return quotients;
  Value *zero = build_index(b, 0);
  Value *is_negative = build_compare(b, CMPI_SLT, lanes_of(w, op_operand(op, 1)).first, zero);
  return build_select(b, is_negative, build_binary(b, OP_SUBI, build_splat(b, zero, w->count), quotients), quotients);
}

// Lane l is the element `offsets[l]` from `address` on.
static Value *build_permuted_read(Builder *b, const Address *address, Value *offsets) {
  const Type *element = address->memref->type->element, *type = type_with_element(b->context, offsets->type, element);
  Value *run = build_clipped_read(b, type, address->memref, address->indices, 1, build_constant(b, element, 0));
  return build_permuted(b, run, offsets);
}

static Value *build_repeated_part(Builder *b, const Op *division, const Periods *p, const Address *row, int first,
                                  int count) {
  Value *lanes = build_lane_numbers(b, first, count), *ended = build_periods_ended(b, p, lanes);
  if (is_remainder(division)) return build_permuted_read(b, row, build_place_in_period(b, p, lanes, ended));
  Value *skipped = build_periods_ended(b, p, build_constant(b, p->phase->type, first));
  Value *start = build_binary(b, OP_ADDI, p->quotient, build_cast(b, OP_INDEX_CAST, skipped, p->quotient->type));
  Address part = build_moved(b, row, start);
  return build_permuted_read(b, &part, build_binary(b, OP_SUBI, ended, build_like(b, skipped, ended)));
}

// If the last index of `load` is such a division plus something uniform, and the others are uniform.
static const Op *match_repeating_load(Widener *w, const Op *load, Address *row) {
  const Type *type = access_memref(load)->type;
  int last = (int)type->rank - 1;
  if (load->kind != OP_LOAD || memref_stride(type, last) != 1 || type->element->bits < 8) return NULL;
  row->memref = lanes_of(w, access_memref(load)).first;
  for (int dim = 0; dim < last; dim++) {
    if (!lanes_are_uniform(lanes_of(w, access_index(load, dim)))) return NULL;
    row->indices[dim] = lanes_of(w, access_index(load, dim)).first;
  }
  const Linear index = linear_of(access_index(load, last));
  Linear rest = linear_constant(index.constant);
  const Op *division = NULL;
  FOR_EACH_TERM (term, &index) {
    Lanes lanes = lanes_of(w, term->value);
    if (!division && term->coefficient == 1 && divides_count(w, term->value->op))
      division = term->value->op;
    else if (!lanes_are_uniform(lanes) || !linear_add_term(&rest, lanes.first, term->coefficient))
      return NULL;
  }
  if (division) row->indices[last] = build_linear(&w->b, &rest);
  return division;
}

Value *widen_repeating_load(Widener *w, const Op *load) {
  Address row;
  const Op *division = match_repeating_load(w, load, &row);
  if (!division || !is_power_of_two(w->count)) return NULL;
  Builder *b = &w->b;
  const Type *element = load->results->type, *type = type_vector(b->context, element, w->count);
  int count = (int)min_int(permuted_lanes(w->machine, element), w->count);
  Periods p = build_periods(w, division);
  Value *divisor = lanes_of(w, op_operand(division, 1)).first;
  Value *fits = is_remainder(division) ? build_compare(b, CMPI_ULE, p.divisor, build_index(b, count))
                                       : build_compare(b, CMPI_EQ, p.divisor, divisor);
  Op *branch = build_if_begin(b, fits, &type, 1);
  Value **parts = ARENA_NEW(w->scratch, Value *, w->count / count);
  for (int i = 0; i < w->count / count; i++) parts[i] = build_repeated_part(b, division, &p, &row, i * count, count);
  build_else(b, branch, (Value *[]){build_joined(b, parts, 1, w->count / count)});
  build_if_end(b, branch, (Value *[]){widen_access(w, load)});
  return branch->results;
}
