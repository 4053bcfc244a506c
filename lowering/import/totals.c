// Blocks the sums that hand-written loops keep in memory (sair/analysis/totals.h). The body stays as it is, so the
// program's array holds the block, and a new one holds the total of the blocks before:
//   for %i { for %j { Y[%j] += X[%i, %j] } }
//   →  for %start step 128 { for %i in the block { … };   for %j { T[%j] += Y[%j];  Y[%j] = what was lost } }
// After the last block, Y takes the total. Elements may be listed twice, since each visit only moves what it finds.
#include "sair/analysis/totals.h"

#include "lowering/canonical/control_flow.h"
#include "lowering/import/arrays.h"
#include "lowering/import/import.h"
#include "sair/analysis/aliasing.h"
#include "sair/analysis/indices.h"
#include "sair/index/affine_sums.h"
#include "sair/support/integers.h"

enum { MAX_HOISTED_DEPTH = 8, MAX_TILE = 1 << 20 };

// The elements of `memref` that a loop adds to, or more.
typedef struct {
  Value *memref, *totals;
  Value *first[MAX_RANK], *count[MAX_RANK];
  bool is_single[MAX_RANK]; // The count is at most 1.
} Cover;

typedef struct {
  Op *loop;
  AccumulationList totals;
  int64_t trips;   // Of one block.
  bool may_exceed; // A cover may hold elements that the loop leaves alone, since no other thread can own them.
  Builder b;       // Before the loop.
  Map copies;
  OpList *innermost;
} Blocking;

// Null unless `value` can be computed before the loop.
static Value *hoist(Blocking *s, Value *value, int depth) {
  if (!op_defines_inside(s->loop, value) || map_get(&s->copies, value)) return value_copy(&s->copies, value);
  const Op *op = value->op;
  bool is_cheap = op && (op_has(op, ELEMENTWISE) || op->kind == OP_CONSTANT || op->kind == OP_GET_GLOBAL ||
                         (op->kind == OP_DIM && value_is(op_operand(op, 1), OP_CONSTANT)));
  if (!is_cheap || op_own_effects(op) || depth == MAX_HOISTED_DEPTH) return NULL;
  for (int i = 0; i < op->operand_count; i++)
    if (!hoist(s, op_operand(op, i), depth + 1)) return NULL;
  return build_clone(&s->b, op, &s->copies)->results + value->index;
}

// From `first` to before `end`. Null stands for the edge of the array.
typedef struct {
  Value *first, *end;
  bool is_exact;
  const Op *inner; // The loop that walks it, if any.
} Interval;

// What `size` elements from `start` on reach, if `start` follows at most one inner loop.
static Interval interval_of(Blocking *s, Value *start, Value *size) {
  Builder *b = &s->b;
  Linear fixed = linear_of(start), sum = fixed;
  const Op *inner = NULL;
  fixed.count = 0;
  FOR_EACH_TERM (term, &sum) {
    Value *outside = hoist(s, term->value, 0);
    if (outside) fixed.terms[fixed.count++] = (LinearTerm){{outside}, term->coefficient};
    if (outside) continue;
    if (inner || term->coefficient != 1 || !(inner = loop_of_index(term->value)) || inner->kind != OP_FOR)
      return (Interval){0};
  }
  Value *length = hoist(s, size, 0), *first = build_linear(b, &fixed);
  bool is_exact = length && (!inner || value_equals(for_step(inner), 1));
  if (!length && value_max(size) > MAX_TILE) return (Interval){0};
  Value *end = build_binary(b, OP_ADDI, first, length ? length : build_index(b, value_max(size)));
  if (!inner) return (Interval){first, end, is_exact, NULL};
  Value *lower = hoist(s, for_lower(inner), 0), *upper = hoist(s, for_upper(inner), 0);
  first = lower ? build_binary(b, OP_ADDI, first, lower) : NULL;
  end = upper ? build_binary(b, OP_ADDI, end, build_binary_int(b, OP_SUBI, upper, 1)) : NULL;
  return (Interval){first, end, is_exact && lower && upper, inner};
}

static bool runs_in_every_trip(const Op *loop, const Op *op) {
  for (op = op_parent(op); op != loop; op = op_parent(op))
    if (op->kind != OP_FOR) return false;
  return true;
}

// Whether a linalg op writes every element of its inits.
static bool fills_inits(Context *context, const Op *op) {
  Linalg linalg = linalg_of(context, op);
  for (int init = linalg.input_count; init < op->operand_count; init++)
    for (int dim = 0, seen = 0; dim < linalg.maps[init]->count; dim++) {
      const AffineExpr *expr = linalg.maps[init]->results[dim];
      if (expr->kind != AFFINE_DIM || seen >> expr->value & 1) return false;
      seen |= 1 << expr->value;
    }
  return true;
}

// In the memref that `view` is made of, or with no view in the total's own.
static Interval dim_interval(Blocking *s, const Accumulation *total, const Op *view, int dim) {
  Builder *b = &s->b;
  if (!view)
    return total->load ? interval_of(s, access_index(total->op, dim), build_index(b, 1)) : (Interval){.is_exact = true};
  Slice slice = view->kind == OP_SUBVIEW ? op_slice(view) : (Slice){0};
  if (!slice.rank || slice.strides[dim].constant != 1) return (Interval){0};
  Value *offset = build_mixed(b, slice.offsets[dim]);
  return interval_of(s, offset, build_mixed(b, slice.sizes[dim]));
}

static bool find_cover(Blocking *s, const Accumulation *total, Cover *cover) {
  Builder *b = &s->b;
  const Op *view = NULL;
  for (Value *memref = total->memref; !(cover->memref = hoist(s, memref, 0)); memref = op_operand(view, 0))
    if (!(view = memref->op) || !op_has(view, VIEW) || view->kind == OP_REINTERPRET_CAST) return false;
  const Type *type = cover->memref->type;
  if (type->rank == UNRANKED || type->element != total->sum.type) return false;
  bool is_exact = runs_in_every_trip(s->loop, total->op) &&
                  (total->load ? !view : fills_inits(b->context, total->op) && (!view || view == total->memref->op));
  Map walkers = {.arena = s->copies.arena};
  for (int dim = 0; dim < type->rank; dim++) {
    Interval interval = dim_interval(s, total, view, dim);
    if (interval.inner && map_get(&walkers, interval.inner)) return false; // A diagonal is too little of its square.
    if (interval.inner) map_put(&walkers, interval.inner, interval.inner);
    is_exact &= interval.is_exact;
    cover->is_single[dim] = total->load && !view && interval.is_exact && !interval.inner;
    // A guard may keep the loop from an element that does not exist.
    Value *zero = build_index(b, 0), *size = build_size(b, cover->memref, dim);
    Value *first = interval.first ? build_binary(b, OP_MAXSI, interval.first, zero) : zero;
    Value *end = build_binary(b, OP_MAXSI, interval.end ? build_binary(b, OP_MINSI, interval.end, size) : size, first);
    cover->first[dim] = first;
    cover->count[dim] = build_binary(b, OP_SUBI, end, first);
  }
  return is_exact || s->may_exceed;
}

// Room for the totals. A loop of one block needs none.
static void allocate_totals(Builder *b, Cover *cover, Value *is_long) {
  const Type *type = cover->memref->type;
  int64_t sizes[MAX_RANK];
  Value *dynamic[MAX_RANK];
  int count = 0;
  for (int dim = 0; dim < type->rank; dim++) {
    sizes[dim] = cover->is_single[dim] ? 1 : DYNAMIC;
    if (!cover->is_single[dim]) dynamic[count++] = build_select(b, is_long, cover->count[dim], build_index(b, 0));
  }
  const Type *totals = type_memref(b->context, type->element, sizes, (int)type->rank);
  cover->totals = build_alloc(b, count ? OP_ALLOC : OP_ALLOCA, totals, dynamic);
}

static Value *build_known_load(Builder *b, Value *memref, Value *const *indices) {
  Value *element = build_load(b, memref, indices);
  element->op->is_in_bounds = true;
  return element;
}

static void end_block(Blocking *s, const Cover *cover, Value *is_first, Value *is_last) {
  Builder *b = &s->b;
  int rank = (int)cover->memref->type->rank;
  Op *loops[MAX_RANK];
  Value *zero = build_index(b, 0), *one = build_index(b, 1), *inside[MAX_RANK], *at[MAX_RANK];
  for (int dim = 0; dim < rank; dim++) {
    loops[dim] = build_for_begin(b, zero, cover->count[dim], one, NULL, 0);
    inside[dim] = cover->is_single[dim] ? zero : for_index(loops[dim]);
    at[dim] = build_binary(b, OP_ADDI, cover->first[dim], inside[dim]);
  }
  Value *block = build_known_load(b, cover->memref, at), *total = build_known_load(b, cover->totals, inside);
  total = build_select(b, is_first, build_float(b, total->type, -0.0), total);
  build_compensated_sum(b, &total, &block);
  build_store(b, total, cover->totals, inside)->is_in_bounds = true;
  build_store(b, build_select(b, is_last, total, block), cover->memref, at)->is_in_bounds = true;
  for (int dim = rank - 1; dim >= 0; dim--) build_for_end(b, loops[dim], NULL);
  if (rank) VEC_PUSH(s->copies.arena, s->innermost, loops[rank - 1]);
}

// The distance between blocks. A step so large that it would overflow makes few trips.
static Value *build_stride(Builder *b, Value *step, int64_t trips) {
  Value *fits = build_compare(b, CMPI_SLE, step, build_index(b, INT64_MAX / trips));
  Value *is_valid = build_compare(b, CMPI_SGT, step, build_index(b, 0));
  return build_select(b, build_binary(b, OP_ANDI, fits, is_valid), build_binary_int(b, OP_MULI, step, trips), step);
}

static void block_loop(Arena *scratch, Blocking *s) {
  Builder *b = &s->b;
  Op *loop = s->loop;
  VEC(Cover) covers = {0};
  VEC_EACH (total, s->totals) {
    Cover cover = {0};
    if (find_cover(s, total, &cover)) VEC_PUSH(scratch, &covers, cover);
  }
  if (!covers.count) return;
  Value *lower = for_lower(loop), *upper = for_upper(loop), *stride = build_stride(b, for_step(loop), s->trips);
  Value *is_long = build_compare(b, CMPI_UGT, build_binary(b, OP_SUBI, upper, lower), stride);
  VEC_EACH (cover, covers) allocate_totals(b, cover, is_long);

  Op *blocks = loop_begin_blocks(b, scratch, loop, stride);
  Value *start = for_index(blocks), *rest = build_binary(b, OP_SUBI, upper, start);
  Op *branch = build_if_begin(b, is_long, NULL, 0);
  Value *is_first = build_compare(b, CMPI_EQ, start, lower), *is_last = build_compare(b, CMPI_ULE, rest, stride);
  VEC_EACH (cover, covers) end_block(s, cover, is_first, is_last);
  build_if_end(b, branch, NULL);
  build_for_end(b, blocks, op_result_values(scratch, loop));
  VEC_EACH (cover, covers)
    if (value_is(cover->totals, OP_ALLOC)) build_simple(b, OP_DEALLOC, &cover->totals, 1, NULL);
}

// The most terms that a block of this sum may have.
static int64_t block_terms(const Reduction *sum) {
  bool is_product = true;
  VEC_EACH (link, sum->links)
    is_product &=
        (*link)->kind == OP_FMA || value_is(op_operand(*link, 0), OP_MULF) || value_is(op_operand(*link, 1), OP_MULF);
  return block_length(sum->type, is_product ? PRODUCT_BLOCK : SUM_BLOCK);
}

static int64_t times(int64_t terms, int64_t trips) {
  return min_int(terms * min_int(trips, PRODUCT_BLOCK), PRODUCT_BLOCK);
}

// How many terms one run of the op adds to an element, or as many as any block has.
static int64_t own_terms(Context *context, const Accumulation *total) {
  int64_t terms = total->sum.links.count;
  if (total->load) return terms;
  Linalg linalg = linalg_of(context, total->op);
  uint32_t parallel = 0;
  for (int dim = 0; dim < linalg.maps[linalg.input_count]->count; dim++)
    parallel |= affine_dims(linalg.maps[linalg.input_count]->results[dim]);
  Builder b = builder_before(context, total->op);
  for (int loop = 0; loop < linalg.loop_count; loop++) {
    OperandDim source = linalg_extent_source(&linalg, loop);
    if (!(parallel >> loop & 1))
      terms = times(terms, max_int(value_max(build_size(&b, op_operand(total->op, source.operand), source.dim)), 1));
  }
  return terms;
}

static int64_t most_trips(const Op *loop) {
  Linear extent = for_extent(loop);
  return (max_int(linear_max(&extent), 1) - 1) / max_int(value_min(for_step(loop)), 1) + 1;
}

// Lanes and bodies can allocate nothing.
static bool may_be_blocked(const Op *loop) {
  for (const Op *op = loop; op; op = op_parent(op))
    if (op_attr(op, MARK_VECTORIZE) || op_is_linalg(op) || op->kind == OP_PROGRAM) return false;
  return for_index(loop)->type->kind == TYPE_INDEX;
}

void block_totals(Context *context, Arena *scratch, Op *module, OpList loops) {
  if (!loops.count) return;
  survey_calls(context, module);
  bool has_threads = op_holds(module, OP_PARALLEL);
  OpList innermost = {0};
  VEC(Blocking) long_loops = {0};
  Map terms = {.arena = scratch}; // By accumulation: in one trip of the loop that comes next, from the inside out.
  for (int i = loops.count - 1; i >= 0; i--) {
    Op *loop = loops.items[i];
    if (!may_be_blocked(loop)) continue;
    Blocking s = {loop, loop_totals(scratch, loop), INT64_MAX, !has_threads, .innermost = &innermost};
    VEC_EACH (total, s.totals) {
      int64_t each = map_get_int(&terms, total->op) ? map_get_int(&terms, total->op) : own_terms(context, total);
      s.trips = min_int(s.trips, max_int(block_terms(&total->sum) / each, 1));
      map_put_int(&terms, total->op, times(each, most_trips(loop)));
    }
    if (most_trips(loop) > s.trips) VEC_PUSH(scratch, &long_loops, s);
  }
  // From the outside in, while the inner loops still have their own bounds.
  while (long_loops.count) {
    Blocking s = VEC_POP(&long_loops);
    s.b = builder_before(context, s.loop);
    s.copies = (Map){.arena = scratch};
    block_loop(scratch, &s);
  }
  mark_independent_loops(context, scratch, module, innermost);
}
