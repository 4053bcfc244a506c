// The first half of raising, which brings plain loops into the form in which each nest is one statement.
// `normalize_function` lists the steps. The checks are hoisted early, so that they tie no statements together, and so
// that a fault still comes before the nest writes anything.
#include "lowering/checks/checks.h"
#include "lowering/raise/raise.h"
#include "lowering/raise/rewrites.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

// Loop rotation. A test of convergence reduces what the body of a `while` has just computed. At the end of the body,
// its loops can fuse with those of the body.
//   while max|R| > ε { …;  R = … }      →      c = max|R| > ε;  while c { …;  R = …;  c = max|R| > ε }

static bool tests_an_array(const Op *loop) {
  bool holds_loop = false;
  FOR_EACH_OP (op, op_body(loop)) {
    if (op_writes(op) || op->kind == OP_WHILE || op_holds(op, OP_WHILE)) return false;
    holds_loop |= op->kind == OP_FOR;
  }
  return holds_loop && op_writes(loop) && !loop->attrs;
}

// Copies the test. Returns its condition, followed by the values that it forwards.
static Value **build_test(LoopRewriter *r, Builder *b, const Block *test, Value *const *carried) {
  Map copies = {.arena = r->arena};
  VEC_EACH (argument, test->arguments) map_put(&copies, *argument, carried[(*argument)->index]);
  return build_block_copy(b, test, &copies);
}

static void rotate(LoopRewriter *r, Op *loop) {
  Context *context = r->context;
  Block *test = op_body(loop);
  Op *yield = loop->regions[1].first->last;
  int count = test->last->operand_count;
  Builder b = builder_before(context, loop);
  op_set_operands(context, loop, build_test(r, &b, test, op_operand_values(r->arena, loop, 0)), count);
  b = builder_before(context, yield);
  op_set_operands(context, yield, build_test(r, &b, test, op_operand_values(r->arena, yield, 0)), count);

  Location loc = test->last->loc;
  FOR_EACH_OP_REVERSED (op, test) op_erase(op);
  while (test->arguments.count) block_erase_argument(test, test->arguments.count - 1);
  for (int i = 0; i < count; i++) block_add_argument(context, test, op_operand(loop, i)->type);
  b = builder_at_end(context, test, loc);
  build_simple(&b, OP_CONDITION, test->arguments.items, count, NULL);
}

static void rotate_tests(LoopRewriter *r, Op *function) {
  OpList loops = op_collect(r->arena, function, OP_WHILE);
  VEC_EACH (loop, loops)
    if (tests_an_array(*loop)) rotate(r, *loop);
}

// The steps, each applied to all loops

static void insert_bounds_checks(LoopRewriter *r, Op *nest, bool checks_bounds) {
  for (Op *op = walk_next(nest, nest), *next; op; op = next) {
    next = walk_next(nest, op);
    if (!checks_bounds && op->kind == OP_ASSERT && op_attr(op, MARK_BOUNDS)) op_erase(op);
    if (checks_bounds) insert_bounds_check(r->context, op);
    op->is_in_bounds = true;
  }
}

static void serialize_inside_out(LoopRewriter *r, Op *op) {
  if (!op_allows_raising(op)) return;
  FOR_EACH_CHILD_BLOCK (block, op)
    FOR_EACH_OP (inner, block) serialize_inside_out(r, inner);
  if (op->kind == OP_PARALLEL) serialize_if_independent(r, op);
}

static void absorb_inside_out(LoopRewriter *r, Op *op) {
  FOR_EACH_CHILD_BLOCK (block, op)
    FOR_EACH_OP (inner, block) absorb_inside_out(r, inner);
  if (op->kind == OP_FOR) absorb_branch(r, op);
}

// Works from the inside out. Returns whether it has merged any tiles.
static bool merge_all_tiles(LoopRewriter *r, OpList nests) {
  bool has_merged = false;
  OpList loops = {0};
  VEC_EACH (nest, nests)
    WALK_OPS_FROM (op, *nest)
      if (op->kind == OP_FOR && !value_equals(for_step(op), 1)) VEC_PUSH(r->arena, &loops, op);
  while (loops.count) has_merged |= merge_tiles(r, VEC_POP(&loops));
  return has_merged;
}

static void separate_statements(LoopRewriter *r, Op *loop) {
  if (!loop_is_range(loop)) return;
  reload_stored_values(r, loop);
  privatize_work_arrays(r, loop);
  expand_locals(r, loop);
  distribute_loop(r, loop);
}

// Inner loops come first, so that an outer loop finds each of its statements in a loop of its own. Returns whether `op`
// was split. The loop around the pieces of a split row is not distributed, so that it goes through memory in order.
static bool separate_inside_out(LoopRewriter *r, Op *op) {
  bool holds_pieces = false;
  FOR_EACH_CHILD_BLOCK (block, op)
    FOR_EACH_OP (inner, block) holds_pieces |= separate_inside_out(r, inner);
  if (op->kind != OP_FOR || !op_writes(op)) return false;
  Op *before = split_iteration_off(r, op);
  if (before && !holds_pieces) separate_statements(r, before);
  if (!holds_pieces) separate_statements(r, op);
  return before;
}

// Offers each plain loop to `reshape`, and then the loops inside those that it declines. Returns whether it took any.
static bool reshape_statements(LoopRewriter *r, Op *parent, bool (*reshape)(LoopRewriter *, Op *)) {
  bool took_any = false;
  FOR_EACH_CHILD_BLOCK (block, parent)
    FOR_EACH_OP (op, block) {
      lengths_learn(&r->lengths, op);
      took_any |=
          (loop_is_plain(op) && reshape(r, op)) || (op_allows_raising(op) && reshape_statements(r, op, reshape));
    }
  return took_any;
}

// Cleans up, and returns the plain nests. Afterwards equal sums are one value, and each is computed as far out as it
// can be.
static OpList clean_nests(LoopRewriter *r, Op *function) {
  clean_up_keeping_loops(r->context, function);
  return plain_nests(r->arena, function);
}

static void normalize_function(LoopRewriter *r, Op *function) {
  serialize_inside_out(r, function);
  if (!plain_nests(r->arena, function).count) return;
  keep_scalars_in_registers(r, function);
  rotate_tests(r, function);
  OpList nests = clean_nests(r, function);
  VEC_EACH (nest, nests) absorb_inside_out(r, *nest);
  VEC_EACH (nest, nests) insert_bounds_checks(r, *nest, r->options->machine.check_bounds);
  nests = clean_nests(r, function);
  VEC_EACH (nest, nests) hoist_checks_out_of(r->context, r->arena, *nest);
  nests = clean_nests(r, function);
  if (reshape_time_loops(r, function)) nests = clean_nests(r, function);
  VEC_EACH (nest, nests) separate_inside_out(r, *nest);
  if (merge_all_tiles(r, clean_nests(r, function))) clean_up_keeping_loops(r->context, function);
  reshape_statements(r, function, promote_totals);
  if (reshape_statements(r, function, compute_before_storing)) remove_dead_code(r->context, function);
}

void normalize_loops(Context *context, Op *module, const ScheduleOptions *options) {
  survey_calls(context, module);
  FOR_EACH_OP (function, op_body(module)) {
    if (function->kind != OP_FUNC) continue;
    Arena *scratch = arena_child(context->arena);
    normalize_function(&(LoopRewriter){context, scratch, lengths_begin(scratch), options}, function);
    arena_destroy(scratch);
  }
}
