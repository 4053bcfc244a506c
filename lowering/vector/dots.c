// Gives a dot product of narrow integers the processor's dot instruction. Partial sums that are only ever added up
// across their lanes do not care which lane a term joins. So neighbouring products are summed first, as the instruction
// sums them, and the upper half of the accumulators falls idle.
//   T[l] += a[l] · b[l]   →   T[l] += a[2l] · b[2l] + a[2l + 1] · b[2l + 1]   in the lower half of the lanes
#include "lowering/vector/access.h"
#include "lowering/vector/steps.h"
#include "lowering/vector/tile.h"
#include "lowering/vector/widen.h"
#include "sair/analysis/analysis.h"

static Value *last_index(const Op *access) { return access_index(access, (int)access_memref(access)->type->rank - 1); }

static bool is_summed_across_lanes(const Op *load) {
  const Type *array = access_memref(load)->type;
  const Op *sum = value_only_user(load->results);
  return sum && sum->kind == OP_VECTOR_REDUCTION && vector_reduction_combiner(sum) == OP_ADDI &&
         value_equals(last_index(load), 0) && type_element_count(load->results->type) == array->sizes[array->rank - 1];
}

// Whether each trip of a vector tile has its own lane of one row.
static bool runs_along_row(const Op *access) {
  const Op *tile = tile_of_index(last_index(access));
  if (tile != op_parent(access) || !tile_is_vector(tile)) return false;
  for (int dim = 0; dim < access_memref(access)->type->rank - 1; dim++)
    if (op_defines_inside(tile, access_index(access, dim))) return false;
  return true;
}

// The addition of  T[…] = T[…] + x,  or null.
static Op *match_update(Arena *arena, Op *load) {
  Op *addition = value_only_user(load->results);
  Op *store = addition && addition->kind == OP_ADDI ? value_only_user(addition->results) : NULL;
  if (!store || store->kind != OP_STORE || store->block != load->block || !runs_along_row(load)) return NULL;
  for (const Op *op = load->next; op != store; op = op->next)
    if (op_has(op, WRITES) || op->region_count) return NULL;
  MemoryAccess read = access_of(arena, load), write = access_of(arena, store);
  return accesses_coincide(&read, &write) ? addition : NULL;
}

// Whether the store fills a whole row with a constant, or ends an update.
static bool keeps_sum_of_row(Arena *arena, const Op *store) {
  const Value *array = access_memref(store);
  const Op *stored = store_value(store)->op;
  if (!stored || !runs_along_row(store)) return false;
  if (stored->kind == OP_CONSTANT)
    return value_equals(for_upper(op_parent(store)), array->type->sizes[array->type->rank - 1]);
  for (int i = 0; stored->kind == OP_ADDI && i < 2; i++) {
    Op *load = op_operand(stored, i)->op;
    if (load && load->kind == OP_LOAD && access_memref(load) == array && match_update(arena, load)) return true;
  }
  return false;
}

static bool has_interchangeable_lanes(Arena *arena, const Value *array) {
  FOR_EACH_USE (use, array) {
    Op *op = use->owner;
    if (op->kind == OP_LOAD    ? !match_update(arena, op)
        : op->kind == OP_STORE ? use_index(use) == 0 || !keeps_sum_of_row(arena, op)
                               : op->kind != OP_VECTOR_LOAD || !is_summed_across_lanes(op))
      return false;
  }
  return true;
}

static void mark_dot(const LoopPass *pass, Op *addition, Value *partial) {
  Value *product = op_other_side(addition, partial);
  if (!value_is(product, OP_MULI) || !multiplies_halves(product->op)) return;
  int64_t registers = tile_capacity(op_parent(addition)) * product->type->bits / pass->machine->vector_bits;
  int group = pass->machine->has_byte_dots && registers >= 4 && multiplies_bytes(product->op) ? 4 : 2;
  if (registers < group) return;
  use_set(op_lhs_use(addition), partial);
  use_set(op_rhs_use(addition), product);
  op_set_attr(pass->context, addition, MARK_DOT, attr_i64(pass->context, group));
}

void mark_dots(const LoopPass *pass) {
  WALK_OPS (op, pass->function)
    if (op_attr(op, MARK_DOT)) op_set_attr(pass->context, op, MARK_DOT, NULL);
  OpList allocas = op_collect(pass->scratch, pass->function, OP_ALLOCA);
  VEC_EACH (alloca, allocas) {
    const Value *array = (*alloca)->results;
    if (array->type->element != type_integer(pass->context, 32) || !array->type->rank || array->type->strides ||
        !has_interchangeable_lanes(pass->scratch, array))
      continue;
    FOR_EACH_USE (use, array)
      if (use->owner->kind == OP_LOAD) mark_dot(pass, value_only_user(use->owner->results), use->owner->results);
  }
}

static Value *build_sums_of_pairs(Widener *w, Value *terms) {
  int count = lane_count(terms) / 2;
  int64_t *picks = ARENA_NEW(w->scratch, int64_t, count);
  Value *halves[2];
  for (int parity = 0; parity < 2; parity++) {
    for (int l = 0; l < count; l++) picks[l] = 2 * l + parity;
    halves[parity] = build_shuffle(&w->b, terms, terms, picks, count);
  }
  return build_binary(&w->b, OP_ADDI, halves[0], halves[1]);
}

// An inactive lane gives 0. Masking the narrow value takes the fewest registers.
static Value *build_masked_factor(Widener *w, Value *factor) {
  if (!w->mask) return factor;
  bool is_widened = value_is(factor, OP_EXTSI) || value_is(factor, OP_EXTUI);
  Value *narrow = is_widened ? op_source(factor->op) : factor;
  narrow = active_where(w, narrow);
  return is_widened ? build_cast(&w->b, factor->op->kind, narrow, factor->type) : narrow;
}

// False if the sum's own tile has stayed scalar, and the lanes are those of a tile around it.
static bool has_lanes_of_row(const Widener *w, const Value *partial) {
  return value_is(partial, OP_LOAD) && lanes_of(w, last_index(partial->op)).step == 1;
}

// A term moves to a lower lane, which is active too, since the mask is the tile's own.
Value *widen_dot(Widener *w, const Op *addition) {
  int64_t group = op_int_attr(addition, MARK_DOT, 0);
  const Op *product = group ? op_rhs(addition)->op : NULL;
  if (!product || product->kind != OP_MULI || w->count % group || !has_lanes_of_row(w, op_lhs(addition))) return NULL;
  Builder *b = &w->b;
  Value *left = build_masked_factor(w, vector_of(w, op_lhs(product)));
  Value *sums = build_binary(b, OP_MULI, left, vector_of(w, op_rhs(product)));
  for (; group > 1; group /= 2) sums = build_sums_of_pairs(w, sums);
  int64_t *picks = ARENA_NEW(w->scratch, int64_t, w->count);
  for (int l = 0; l < w->count; l++) picks[l] = l < lane_count(sums) ? l : lane_count(sums);
  Value *terms = build_shuffle(b, sums, build_constant(b, sums->type, 0), picks, w->count);
  return build_binary(b, OP_ADDI, vector_of(w, op_lhs(addition)), terms);
}
