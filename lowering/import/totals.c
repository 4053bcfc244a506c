// Blocks the sums that hand-written loops keep in memory (sair/analysis/totals.h). The loop adds to slots instead, and
// empties them now and then:
//   for %i { for %j { Y[2 * %j] += X[%i, %j] } }
//   →  for %i { for %j { S[%j] += X[%i, %j] };  if (every 128th trip) flush };  flush
//      flush:  for %j { if (S[%j] is not -0) { Y[2 * %j] += S[%j];  S[%j] = what was lost } }
#include "sair/analysis/analysis.h"

#include "lowering/import/import.h"
#include "lowering/import/slots.h"
#include "lowering/rewrite/rewrite.h"

enum { MAX_NESTED_VERSIONS = 4 }; // Each doubles the code inside it.

typedef struct {
  Context *context;
  Arena *scratch;
  OpList loops; // Each comes before those inside it.
  Map versions; // The branches between a blocked loop and its copy.
} Pass;

typedef struct {
  Pass *pass;
  Op *loop;
  int64_t trips; // Of one block.
  VEC(Slots) slots;
  Hulls hulls;
} Blocking;

// The length of a block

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

static bool is_serial_loop(const Op *op) { return op->kind == OP_FOR || op->kind == OP_WHILE; }

static int64_t most_trips(const Op *loop) {
  if (!op_is_indexed_loop(loop)) return INT64_MAX;
  Linear extent = for_extent(loop);
  return (max_int(linear_max(&extent), 1) - 1) / max_int(value_min(for_step(loop)), 1) + 1;
}

static int64_t block_trips(Context *context, const Slots *slots) {
  int64_t terms = own_terms(context, &slots->total);
  for (const Op *op = op_parent(slots->total.op); op != slots->loop; op = op_parent(op)) {
    bool adds_terms = is_serial_loop(op);
    VEC_EACH (walker, slots->walkers) adds_terms &= loop_of_index(*walker) != op;
    if (adds_terms) terms = times(terms, most_trips(op));
  }
  return max_int(block_terms(&slots->total.sum) / terms, 1);
}

// The loop

static void flush(Builder *b, const Blocking *s) {
  VEC_EACH (slots, s->slots) slots_flush(b, s->pass->scratch, slots);
}

static void add_loops(Pass *pass, Op *root) {
  WALK_OPS (op, root)
    if (is_serial_loop(op)) VEC_PUSH(pass->scratch, &pass->loops, op);
}

// Slots that take memory are for loops that are long, and need few. A copy runs otherwise.
static void keep_plain_version(Blocking *s) {
  Builder *b = &s->hulls.b;
  Arena *scratch = s->pass->scratch;
  Op *loop = s->loop;
  Value *is_worthy = NULL;
  VEC_EACH (slots, s->slots) {
    Value *are_few = slots->rank ? slots_are_few(b, slots) : NULL;
    if (are_few) is_worthy = is_worthy ? build_binary(b, OP_ANDI, is_worthy, are_few) : are_few;
  }
  if (!is_worthy) return;
  bool may_be_short = s->trips > 1 && op_is_indexed_loop(loop);
  if (may_be_short) {
    Value *extent =
        build_binary(b, OP_SUBI, build_binary(b, OP_MAXSI, for_upper(loop), for_lower(loop)), for_lower(loop));
    Value *steps = build_binary_int(b, OP_DIVUI, extent, s->trips + 1);
    is_worthy = build_binary(b, OP_ANDI, is_worthy, build_compare(b, CMPI_UGE, steps, for_step(loop)));
  }
  Value **results = op_result_values(scratch, loop);
  Op *branch = build_if_begin(b, is_worthy, value_types(scratch, results, loop->result_count), loop->result_count);
  for (int i = 0; i < loop->result_count; i++) value_replace_uses(results[i], op_result(branch, i));
  op_move(loop, b->block, b->before);
  build_else(b, branch, results);
  Op *copy = build_clone(b, loop, &(Map){.arena = scratch});
  build_if_end(b, branch, op_result_values(scratch, copy));
  map_put(&s->pass->versions, branch, branch);
  if (may_be_short) add_loops(s->pass, copy);
}

// Counts the trips in memory, which leaves the loop and what it carries as they are.
static void flush_blocks(const Blocking *s) {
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

// Lanes and bodies can allocate nothing.
static bool may_be_blocked(const Op *loop) {
  for (const Op *op = loop; op; op = op_parent(op))
    if (op_attr(op, MARK_VECTORIZE) || op_is_linalg(op) || op->kind == OP_PROGRAM) return false;
  return true;
}

static int versions_around(const Pass *pass, const Op *op) {
  int count = 0;
  for (; op; op = op_parent(op)) count += map_get(&pass->versions, op) != NULL;
  return count;
}

static void block_loop(Pass *pass, Op *loop) {
  if (!may_be_blocked(loop)) return;
  Blocking s = {pass, loop, INT64_MAX, .hulls = {loop, builder_before(pass->context, loop), {.arena = pass->scratch}}};
  AccumulationList totals = loop_totals(pass->scratch, loop);
  VEC_EACH (total, totals) {
    Slots slots = {.loop = loop, .total = *total};
    if (!slots_find_walkers(pass->scratch, &slots)) continue;
    int64_t trips = block_trips(pass->context, &slots);
    bool may_be_versioned = !slots.rank || versions_around(pass, loop) < MAX_NESTED_VERSIONS;
    if (trips >= most_trips(loop) || !may_be_versioned || !slots_find_shape(&s.hulls, &slots)) continue;
    s.trips = min_int(s.trips, trips);
    VEC_PUSH(pass->scratch, &s.slots, slots);
  }
  if (!s.slots.count) return;
  keep_plain_version(&s);
  Builder b = builder_before(pass->context, loop);
  VEC_EACH (slots, s.slots) slots_allocate(&b, slots);
  flush_blocks(&s);
  VEC_EACH (slots, s.slots) slots_redirect(pass->context, slots);
}

void block_totals(Context *context, Arena *scratch, Op *module, const OpList *loops) {
  Pass pass = {context, scratch, loops ? *loops : (OpList){0}, {.arena = scratch}};
  if (!loops) add_loops(&pass, module);
  if (pass.loops.count) survey_calls(context, module);
  for (int i = 0; i < pass.loops.count; i++) block_loop(&pass, pass.loops.items[i]);
}
