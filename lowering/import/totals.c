// Adds up in blocks the float sums that plain loops keep in memory (the *totals* of sair/analysis/updates.h), so that
// their error does not grow with their length. The loop adds to an array of partial sums instead, and flushes that into
// the total after each block of trips.
//   for %i { for %j { Y[2 * %j] += X[%i, %j] } }
//   →  for %i { for %j { S[%j] += X[%i, %j] };  if (every 128th trip) flush };  flush
//      flush:  for %j { if (S[%j] is not -0) { Y[2 * %j] += S[%j];  S[%j] = what that addition lost } }
//
// The array has a *slot* for each trip of the inner loops that choose the element. A slot that nothing was added to
// stays -0, and a flush skips it. So only the elements that the program updates are ever accessed, however many slots
// there are. The other elements may belong to another thread, or not exist.
#include "lowering/checks/checks.h"
#include "lowering/import/import.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

enum { SLOTS_PER_ELEMENT = 4, SPARE_SLOTS = 4096 };
enum { MAX_NESTED_VERSIONS = 4 }; // Each doubles the code inside it.

// The slots of one total. Their first dimensions follow the inner indices, and the others are those of a linalg op's
// init.
typedef struct SumSlots {
  const Op *loop;
  Accumulation total;
  ValueList inner_indices; // The indices of the inner loops that choose the element, outermost first.
  int rank;
  Value *first[MAX_RANK], *step[MAX_RANK], *count[MAX_RANK]; // Of each dimension. A null step is 1.
  Value *whole;                                              // The array that the total is part of.
  Value *array;                                              // Holds the slots.
  bool has_every_view; // The loop makes the total's view for every inner index, so a flush may do so unguarded.
  const Attr *lanes;   // The vector width for the last dimension, or null.
  struct SumSlots *next_sharer; // Another op that adds to the same elements, and so to these slots; or null.
} SumSlots;

typedef struct {
  Context *context;
  Arena *scratch;
  OpList loops; // To be blocked, outer loops before inner ones.
  Map versions; // The branches that choose between a blocked loop and its plain copy.
} TotalsPass;

typedef struct {
  TotalsPass *pass;
  Op *loop;
  int64_t trips; // Of one block.
  VEC(SumSlots) slots;
  Hulls hulls;
} BlockedLoop;

// The shape of the slots

// Whether `value` can be computed again from the indices of inner loops. Adds the values that it needs to `found`.
static bool is_recomputable(const Op *loop, Value *value, Map *found) {
  if (!op_defines_inside(loop, value) || map_get(found, value)) return true;
  map_put(found, value, value);
  if (!value->op) return loop_of_index(value) && value->type->kind == TYPE_INDEX;
  for (int i = 0; i < value->op->operand_count; i++)
    if (!is_recomputable(loop, op_operand(value->op, i), found)) return false;
  return true;
}

// Finds the inner indices and the rank. Returns false if the total can have no slots.
static bool find_inner_indices(Arena *scratch, SumSlots *slots) {
  const Accumulation *total = &slots->total;
  Map found = {.arena = scratch};
  if (total->memref->type->rank == UNRANKED || !is_recomputable(slots->loop, total->memref, &found)) return false;
  for (int dim = 0; total->load && dim < total->memref->type->rank; dim++)
    if (!is_recomputable(slots->loop, access_index(total->op, dim), &found)) return false;
  ValueList inside_out = {0};
  for (const Block *block = total->op->block; block_parent(block) != slots->loop; block = block_parent(block)->block)
    for (int i = block->arguments.count - 1; i >= 0; i--)
      if (map_get(&found, block_argument(block, i))) VEC_PUSH(scratch, &inside_out, block_argument(block, i));
  while (inside_out.count) VEC_PUSH(scratch, &slots->inner_indices, VEC_POP(&inside_out));
  slots->rank = slots->inner_indices.count + (total->load ? 0 : (int)total->memref->type->rank);
  return slots->rank <= MAX_RANK;
}

static bool size_inner_dim(Hulls *hulls, SumSlots *slots, int dim) {
  Builder *b = &hulls->b;
  Induction inner = induction_of(slots->inner_indices.items[dim]);
  Value *first = hull_least(hulls, inner.lower), *end = hull_greatest(hulls, inner.upper);
  if (!first || !end) return false;
  Value *step = hull_exact(hulls, inner.lower) ? hull_exact(hulls, inner.step) : NULL;
  slots->first[dim] = first;
  slots->count[dim] = build_binary(b, OP_SUBI, build_binary(b, OP_MAXSI, end, first), first);
  if (!step || value_equals(step, 1)) return true;
  slots->step[dim] = build_binary_int(b, OP_MAXSI, step, 1);
  slots->count[dim] = build_binary(b, OP_CEILDIVUI, slots->count[dim], slots->step[dim]);
  return true;
}

// Builds the number of slots in each dimension before the loop. Returns false if it is not known there.
static bool size_slots(Hulls *hulls, SumSlots *slots) {
  Builder inside = builder_before(hulls->b.context, slots->total.op);
  for (int dim = 0; dim < slots->inner_indices.count; dim++)
    if (!size_inner_dim(hulls, slots, dim)) return false;
  for (int dim = slots->inner_indices.count; dim < slots->rank; dim++) {
    Value *size = hull_greatest(hulls, build_size(&inside, slots->total.memref, dim - slots->inner_indices.count));
    if (!size) return false;
    slots->count[dim] = build_binary_int(&hulls->b, OP_MAXSI, size, 0);
  }
  Value *memref = slots->total.memref;
  for (; slots->rank && !(slots->whole = hull_exact(hulls, memref)); memref = op_source(memref->op))
    if (!memref->op || !op_has(memref->op, VIEW)) return false;
  return !slots->rank || slots->whole->type->rank != UNRANKED;
}

static bool makes_every_view(Hulls *hulls, const SumSlots *slots) {
  const Op *op = slots->total.op;
  for (int dim = slots->inner_indices.count - 1; dim >= 0; dim--) {
    Induction inner = induction_of(slots->inner_indices.items[dim]);
    op = op_parent(op);
    if (op != loop_of_index(slots->inner_indices.items[dim]) || !hull_exact(hulls, inner.lower) ||
        !hull_exact(hulls, inner.upper) || !hull_exact(hulls, inner.step))
      return false;
  }
  return op_parent(op) == hulls->loop && op_is_indexed_loop(hulls->loop);
}

// Whether `a` and `b` are equal wherever the two totals' inner indices are. Those aside, they must be invariant.
static bool values_correspond(const SumSlots *of_a, Value *a, const SumSlots *of_b, Value *b) {
  Linear left = linear_of(a), right = linear_of(b);
  for (int dim = 0; dim < of_a->inner_indices.count; dim++)
    if (linear_remove(&left, of_a->inner_indices.items[dim]) != linear_remove(&right, of_b->inner_indices.items[dim]))
      return false;
  FOR_EACH_TERM (term, &left)
    if (op_defines_inside(of_a->loop, term->value)) return false;
  return linear_equals(&left, &right);
}

static bool are_same_invariant(Hulls *hulls, Value *a, Value *b) {
  int64_t distance;
  return hull_exact(hulls, a) && hull_exact(hulls, b) && value_distance(a, b, &distance) && !distance;
}

// Whether two stores add to the same elements in the same order, so that one array of slots serves both.
//   for %j = 0 to %n { Y[2 * %j] += … }      for %k = 0 to %n { Y[2 * %k] += … }
static bool may_share_slots(Hulls *hulls, const SumSlots *a, const SumSlots *b) {
  if (!a->total.load || !b->total.load || a->total.memref != b->total.memref || !a->rank || a->rank != b->rank ||
      op_defines_inside(a->loop, a->total.memref))
    return false;
  for (int dim = 0; dim < a->total.memref->type->rank; dim++)
    if (!values_correspond(a, access_index(a->total.op, dim), b, access_index(b->total.op, dim))) return false;
  for (int dim = 0; dim < a->rank; dim++) {
    Induction left = induction_of(a->inner_indices.items[dim]), right = induction_of(b->inner_indices.items[dim]);
    if (!are_same_invariant(hulls, left.lower, right.lower) || !are_same_invariant(hulls, left.upper, right.upper) ||
        !are_same_invariant(hulls, left.step, right.step))
      return false;
  }
  return true;
}

// A flush is vectorised if the program's own loop is, or else if the elements of a linalg op's init lie side by side.
static void choose_lanes(Hulls *hulls, SumSlots *slots) {
  const Type *type = slots->total.memref->type;
  if (slots->rank == slots->inner_indices.count) {
    if (slots->rank) slots->lanes = op_attr(loop_of_index(VEC_LAST(slots->inner_indices)), MARK_VECTORIZE);
    return;
  }
  slots->has_every_view = !op_defines_inside(hulls->loop, slots->total.memref) || makes_every_view(hulls, slots);
  if (slots->has_every_view && memref_stride(type, (int)type->rank - 1) == 1)
    slots->lanes = attr_i64(hulls->b.context, CACHE_LINE_BYTES / type_bytes(type->element));
}

// Builds the test that the slots, which have a rank, are not many more than the elements. They are where inner loops
// overlap, as in Y[%j + %k].
static Value *slots_are_few(Builder *b, const SumSlots *slots) {
  Value *room = build_index(b, SLOTS_PER_ELEMENT);
  for (int dim = 0; dim < slots->whole->type->rank; dim++)
    room = build_binary(b, OP_MULI, room, build_size(b, slots->whole, dim));
  room = build_binary_int(b, OP_ADDI, room, SPARE_SLOTS);
  for (int dim = 0; dim < slots->rank; dim++)
    room = build_binary(b, OP_DIVUI, room, build_binary_int(b, OP_MAXUI, slots->count[dim], 1));
  return build_compare(b, CMPI_NE, room, build_index(b, 0));
}

// Using the slots

// A nest of loops over all slots.
typedef struct {
  Op *loops[MAX_RANK];
  Value *at[MAX_RANK];
} SlotLoops;

static void sweep_begin(Builder *b, const SumSlots *slots, SlotLoops *sweep, int first, int end) {
  for (int dim = first; dim < end; dim++) {
    sweep->loops[dim] = build_for_begin(b, build_index(b, 0), slots->count[dim], build_index(b, 1), NULL, 0);
    sweep->at[dim] = for_index(sweep->loops[dim]);
    if (dim == slots->rank - 1) op_set_attr(b->context, sweep->loops[dim], MARK_VECTORIZE, slots->lanes);
  }
}

static void sweep_end(Builder *b, const SumSlots *slots, const SlotLoops *sweep) {
  for (int dim = slots->rank - 1; dim >= 0; dim--) build_for_end(b, sweep->loops[dim], NULL);
}

static void slots_allocate(Builder *b, SumSlots *slots) {
  int64_t sizes[MAX_RANK];
  Value *dynamic[MAX_RANK];
  for (int dim = 0, count = 0; dim < slots->rank; dim++) {
    int64_t least = value_min(slots->count[dim]);
    sizes[dim] =
        dim == slots->rank - 1 && least <= SPARE_SLOTS && least == value_max(slots->count[dim]) ? least : DYNAMIC;
    if (sizes[dim] == DYNAMIC) dynamic[count++] = slots->count[dim];
  }
  const Type *element = slots->total.sum.type;
  slots->array =
      build_alloc(b, slots->rank ? OP_ALLOC : OP_ALLOCA, type_memref(b->context, element, sizes, slots->rank), dynamic);
  SlotLoops sweep;
  sweep_begin(b, slots, &sweep, 0, slots->rank);
  build_store(b, build_float(b, element, -0.0), slots->array, sweep.at)->is_in_bounds = true;
  sweep_end(b, slots, &sweep);
}

// Copies the computation of `value` out of `loop`. `copies` gives the inner indices their values.
static Value *recompute(Builder *b, const Op *loop, Value *value, Map *copies) {
  if (!op_defines_inside(loop, value) || map_get(copies, value)) return value_copy(copies, value);
  for (int i = 0; i < value->op->operand_count; i++) recompute(b, loop, op_operand(value->op, i), copies);
  return build_clone(b, value->op, copies)->results + value->index;
}

static void add_to_element(Builder *b, const SumSlots *slots, Value *const *at, Map *copies, Value **block) {
  const Accumulation *total = &slots->total;
  Value *memref = recompute(b, slots->loop, total->memref, copies), *indices[MAX_RANK];
  for (int dim = 0; dim < memref->type->rank; dim++)
    indices[dim] = total->load ? recompute(b, slots->loop, access_index(total->op, dim), copies)
                               : at[slots->inner_indices.count + dim];
  Value *element = build_load(b, memref, indices);
  element->op->is_in_bounds = true;
  build_compensated_sum(b, &element, block);
  build_store(b, element, memref, indices)->is_in_bounds = true;
}

static Value *build_has_terms(Builder *b, Value *block) {
  const Type *bits = type_integer(b->context, 8 * (int)type_bytes(block->type));
  Value *empty = build_cast(b, OP_BITCAST, build_float(b, block->type, -0.0), bits);
  return build_compare(b, CMPI_NE, build_cast(b, OP_BITCAST, block, bits), empty);
}

// Adds each slot to its element, and leaves in the slot what that addition has lost to rounding.
static void slots_flush(Builder *b, Arena *scratch, const SumSlots *slots) {
  Map copies = {.arena = scratch};
  SlotLoops sweep;
  sweep_begin(b, slots, &sweep, 0, slots->inner_indices.count);
  for (int dim = 0; dim < slots->inner_indices.count; dim++) {
    Value *distance = slots->step[dim] ? build_binary(b, OP_MULI, sweep.at[dim], slots->step[dim]) : sweep.at[dim];
    map_put(&copies, slots->inner_indices.items[dim], build_binary(b, OP_ADDI, slots->first[dim], distance));
  }
  if (slots->has_every_view) recompute(b, slots->loop, slots->total.memref, &copies);
  sweep_begin(b, slots, &sweep, slots->inner_indices.count, slots->rank);
  Value *block = build_load(b, slots->array, sweep.at);
  block->op->is_in_bounds = true;
  Op *branch = build_if_begin(b, build_has_terms(b, block), NULL, 0);
  add_to_element(b, slots, sweep.at, &copies, &block);
  build_store(b, block, slots->array, sweep.at)->is_in_bounds = true;
  build_if_end(b, branch, NULL);
  sweep_end(b, slots, &sweep);
}

// The program's own access and its views are about to be unused, but their faults must remain.
static void keep_checks(Context *context, const SumSlots *slots) {
  if (slots->total.load) insert_bounds_check(context, slots->total.load);
  for (Op *view = slots->total.memref->op; view && op_has(view, VIEW); view = op_source(view)->op)
    if (view->kind == OP_SUBVIEW) insert_bounds_check(context, view);
}

// Makes the op of `sharer`, which may be `slots` itself, add to the slots. No flush can be built after this.
static void slots_redirect(Context *context, const SumSlots *slots, const SumSlots *sharer) {
  const Accumulation *total = &sharer->total;
  keep_checks(context, sharer);
  Builder b = builder_before(context, total->load ? total->load : total->op);
  Value *at[MAX_RANK];
  for (int dim = 0; dim < slots->inner_indices.count; dim++) {
    at[dim] = build_binary(&b, OP_SUBI, sharer->inner_indices.items[dim], slots->first[dim]);
    if (slots->step[dim]) at[dim] = build_binary(&b, OP_DIVUI, at[dim], slots->step[dim]);
  }
  if (total->load) {
    Value *block = build_load(&b, slots->array, at);
    op_replace(total->load, &block);
    b = builder_before(context, total->op);
    build_store(&b, store_value(total->op), slots->array, at)->is_in_bounds = true;
    op_erase(total->op);
    return;
  }
  Slice part = build_whole_slice(&b, total->memref), slice = {.rank = slots->rank};
  for (int dim = 0, first = slots->inner_indices.count; dim < slots->rank; dim++) {
    slice.offsets[dim] = dim < first ? mixed_dynamic(at[dim]) : mixed_constant(0);
    slice.sizes[dim] = dim < first ? mixed_constant(1) : part.sizes[dim - first];
    slice.strides[dim] = mixed_constant(1);
  }
  Value *view = slots->rank ? build_slice(&b, slots->array, &slice, total->memref->type) : slots->array;
  if (slots->rank) view->op->is_in_bounds = false;
  use_set(total->written, view);
}

// The length of a block

static int64_t block_terms(const Reduction *sum) {
  bool is_product = true;
  VEC_EACH (link, sum->links)
    is_product &= (*link)->kind == OP_FMA || value_is(op_lhs(*link), OP_MULF) || value_is(op_rhs(*link), OP_MULF);
  return block_length(sum->type, is_product ? PRODUCT_BLOCK : SUM_BLOCK);
}

// The product, capped at the length of the longest block.
static int64_t times(int64_t terms, int64_t trips) {
  return min_int(terms * min_int(trips, PRODUCT_BLOCK), PRODUCT_BLOCK);
}

// How many terms one run of the op adds to an element, capped like `times`.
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

static bool is_serial_loop(const Op *op) { return op->kind == OP_FOR || op->kind == OP_WHILE; }

static int64_t most_trips(const Op *loop) {
  if (!op_is_indexed_loop(loop)) return INT64_MAX;
  Linear extent = for_extent(loop);
  return (max_int(linear_max(&extent), 1) - 1) / max_int(value_min(for_step(loop)), 1) + 1;
}

// How many terms the op adds to each slot in one trip of the loop, capped like `times`.
static int64_t terms_per_trip(Context *context, const SumSlots *slots) {
  int64_t terms = own_terms(context, &slots->total);
  for (const Op *op = op_parent(slots->total.op); op != slots->loop; op = op_parent(op)) {
    bool adds_terms = is_serial_loop(op);
    VEC_EACH (inner, slots->inner_indices) adds_terms &= loop_of_index(*inner) != op;
    if (adds_terms) terms = times(terms, most_trips(op));
  }
  return terms;
}

// How many trips of the loop add one block of terms to each slot.
static int64_t block_trips(Context *context, const SumSlots *slots) {
  int64_t block = block_terms(&slots->total.sum), terms = terms_per_trip(context, slots);
  for (const SumSlots *sharer = slots->next_sharer; sharer; sharer = sharer->next_sharer) {
    block = min_int(block, block_terms(&sharer->total.sum));
    terms += terms_per_trip(context, sharer);
  }
  return max_int(block / terms, 1);
}

// The loop

static void flush(Builder *b, const BlockedLoop *s) {
  VEC_EACH (slots, s->slots) slots_flush(b, s->pass->scratch, slots);
}

static void add_loops(TotalsPass *pass, Op *root) {
  WALK_OPS (op, root)
    if (is_serial_loop(op)) VEC_PUSH(pass->scratch, &pass->loops, op);
}

// Slots that need an allocation pay only if the loop is long and they are few. Where that fails at run time, an
// unblocked copy of the loop runs.
static void keep_plain_version(BlockedLoop *s) {
  Builder *b = &s->hulls.b;
  Arena *scratch = s->pass->scratch;
  Op *loop = s->loop;
  Value *pays = NULL;
  VEC_EACH (slots, s->slots) {
    Value *are_few = slots->rank ? slots_are_few(b, slots) : NULL;
    if (are_few) pays = pays ? build_binary(b, OP_ANDI, pays, are_few) : are_few;
  }
  if (!pays) return;
  bool may_be_short = s->trips > 1 && op_is_indexed_loop(loop);
  if (may_be_short) {
    Value *extent =
        build_binary(b, OP_SUBI, build_binary(b, OP_MAXSI, for_upper(loop), for_lower(loop)), for_lower(loop));
    Value *steps = build_binary_int(b, OP_DIVUI, extent, s->trips + 1);
    pays = build_binary(b, OP_ANDI, pays, build_compare(b, CMPI_UGE, steps, for_step(loop)));
  }
  Value **results = op_result_values(scratch, loop);
  Op *branch = build_if_begin(b, pays, value_types(scratch, results, loop->result_count), loop->result_count);
  for (int i = 0; i < loop->result_count; i++) value_replace_uses(results[i], op_result(branch, i));
  op_move(loop, b->block, b->before);
  build_else(b, branch, results);
  Op *copy = build_clone(b, loop, &(Map){.arena = scratch});
  build_if_end(b, branch, op_result_values(scratch, copy));
  map_put(&s->pass->versions, branch, branch);
  if (may_be_short) add_loops(s->pass, copy);
}

// Builds the flushes and frees the slots. The trips are counted in memory, so that the loop's carried values stay as
// they are.
static void flush_blocks(const BlockedLoop *s) {
  Context *context = s->pass->context;
  Builder before = builder_before(context, s->loop), after = builder_after(context, s->loop);
  Builder b = builder_before(context, s->loop->regions[s->loop->region_count - 1].first->last);
  if (s->trips > 1 || s->loop->kind == OP_WHILE) flush(&after, s);
  VEC_EACH (slots, s->slots)
    if (slots->rank) build_simple(&after, OP_DEALLOC, &slots->array, 1, NULL);
  if (s->trips == 1) {
    flush(&b, s);
    return;
  }
  Value *counter = build_alloc(&before, OP_ALLOCA, type_memref(context, type_index(context), NULL, 0), NULL);
  build_store(&before, build_index(&before, 0), counter, NULL);
  Value *count = build_binary_int(&b, OP_ADDI, build_load(&b, counter, NULL), 1);
  Value *is_full = build_compare(&b, CMPI_EQ, count, build_index(&b, s->trips));
  build_store(&b, build_select(&b, is_full, build_index(&b, 0), count), counter, NULL);
  Op *branch = build_if_begin(&b, is_full, NULL, 0);
  flush(&b, s);
  build_if_end(&b, branch, NULL);
}

// Nothing can be allocated inside a vectorised loop, a linalg op or a program.
static bool may_be_blocked(const Op *loop) {
  for (const Op *op = loop; op; op = op_parent(op))
    if (op_attr(op, MARK_VECTORIZE) || op_is_linalg(op) || op->kind == OP_PROGRAM) return false;
  return true;
}

static int versions_around(const TotalsPass *pass, const Op *op) {
  int count = 0;
  for (; op; op = op_parent(op)) count += map_get(&pass->versions, op) != NULL;
  return count;
}

// Lets a total use the slots of an earlier one, if that has the same elements.
static bool share_slots(BlockedLoop *s, SumSlots sharer) {
  VEC_EACH (slots, s->slots) {
    if (!may_share_slots(&s->hulls, slots, &sharer)) continue;
    sharer.next_sharer = slots->next_sharer;
    slots->next_sharer = ARENA_COPY(s->pass->scratch, SumSlots, &sharer, 1);
    s->trips = min_int(s->trips, block_trips(s->pass->context, slots));
    return true;
  }
  return false;
}

static void block_loop(TotalsPass *pass, Op *loop) {
  if (!may_be_blocked(loop)) return;
  BlockedLoop s = {pass, loop, INT64_MAX,
                   .hulls = {loop, builder_before(pass->context, loop), {.arena = pass->scratch}}};
  AccumulationList totals = loop_totals(pass->scratch, loop);
  VEC_EACH (total, totals) {
    SumSlots slots = {.loop = loop, .total = *total};
    if (!find_inner_indices(pass->scratch, &slots)) continue;
    int64_t trips = block_trips(pass->context, &slots);
    bool may_be_versioned = !slots.rank || versions_around(pass, loop) < MAX_NESTED_VERSIONS;
    if (trips >= most_trips(loop) || !may_be_versioned || share_slots(&s, slots) || !size_slots(&s.hulls, &slots))
      continue;
    choose_lanes(&s.hulls, &slots);
    s.trips = min_int(s.trips, trips);
    VEC_PUSH(pass->scratch, &s.slots, slots);
  }
  if (!s.slots.count) return;
  keep_plain_version(&s);
  Builder b = builder_before(pass->context, loop);
  VEC_EACH (slots, s.slots) slots_allocate(&b, slots);
  flush_blocks(&s);
  VEC_EACH (slots, s.slots)
    for (const SumSlots *sharer = slots; sharer; sharer = sharer->next_sharer)
      slots_redirect(pass->context, slots, sharer);
}

void block_totals(Context *context, Arena *scratch, Op *module, const OpList *loops) {
  TotalsPass pass = {context, scratch, loops ? *loops : (OpList){0}, {.arena = scratch}};
  if (!loops) add_loops(&pass, module);
  if (pass.loops.count) survey_calls(context, module);
  for (int i = 0; i < pass.loops.count; i++) block_loop(&pass, pass.loops.items[i]);
}
