// Brings plain loops into the form in which each nest is one statement. The checks leave first, so that they tie
// nothing together, and so that a fault still comes before the nest writes anything.
#include "lowering/checks/checks.h"
#include "lowering/raise/raise.h"
#include "lowering/raise/rounds.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

static void insert_bounds_checks(Rewriter *r, Op *nest, bool checks_bounds) {
  for (Op *op = walk_next(nest, nest), *next; op; op = next) {
    next = walk_next(nest, op);
    if (!checks_bounds && op->kind == OP_ASSERT && op_attr(op, MARK_BOUNDS)) op_erase(op);
    if (checks_bounds) insert_bounds_check(r->context, op);
    op->is_in_bounds = true;
  }
}

static void serialize_inside_out(Rewriter *r, Op *op) {
  if (!op_is_open(op)) return;
  FOR_EACH_CHILD_BLOCK (block, op)
    FOR_EACH_OP (inner, block) serialize_inside_out(r, inner);
  if (op->kind == OP_PARALLEL) serialize_if_independent(r, op);
}

static void absorb_inside_out(Rewriter *r, Op *op) {
  FOR_EACH_CHILD_BLOCK (block, op)
    FOR_EACH_OP (inner, block) absorb_inside_out(r, inner);
  if (op->kind == OP_FOR) absorb_branch(r, op);
}

// From the inside out. Returns whether it has merged any.
static bool merge_all_tiles(Rewriter *r, OpList nests) {
  bool has_merged = false;
  OpList loops = {0};
  VEC_EACH (nest, nests)
    WALK_OPS_FROM (op, *nest)
      if (op->kind == OP_FOR && !value_equals(for_step(op), 1)) VEC_PUSH(r->arena, &loops, op);
  while (loops.count) has_merged |= merge_tiles(r, VEC_POP(&loops));
  return has_merged;
}

static void separate_statements(Rewriter *r, Op *loop) {
  if (!loop_is_range(loop)) return;
  reload_stored_values(r, loop);
  privatize_work_arrays(r, loop);
  expand_locals(r, loop);
  distribute_loop(r, loop, true);
}

// Inner loops come first, so that the outer ones find each of their statements in a loop of its own. Returns whether
// `op` was split. The pieces of a row then stay in one loop, which goes through memory in order.
static bool separate_inside_out(Rewriter *r, Op *op) {
  bool holds_pieces = false;
  FOR_EACH_CHILD_BLOCK (block, op)
    FOR_EACH_OP (inner, block) holds_pieces |= separate_inside_out(r, inner);
  if (op->kind != OP_FOR || !op_writes(op)) return false;
  Op *before = split_iteration_off(r, op);
  if (before && !holds_pieces) separate_statements(r, before);
  if (!holds_pieces) separate_statements(r, op);
  return before;
}

// Offers each loop to `reshape`, from the outside in, until it takes one.
static void reshape_statements(Rewriter *r, Op *parent, bool (*reshape)(Rewriter *, Op *)) {
  FOR_EACH_CHILD_BLOCK (block, parent)
    FOR_EACH_OP (op, block) {
      lengths_learn(&r->lengths, op);
      if (!(loop_is_plain(op) && reshape(r, op)) && op_is_open(op)) reshape_statements(r, op, reshape);
    }
}

// Afterwards equal sums are one value, and each is computed as far out as it can be.
static OpList clean_nests(Rewriter *r, Op *function) {
  clean_up_keeping_loops(r->context, function);
  return plain_nests(r->arena, function);
}

static void normalize_function(Rewriter *r, Op *function) {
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
  if (reshape_rounds(r, function)) nests = clean_nests(r, function);
  VEC_EACH (nest, nests) separate_inside_out(r, *nest);
  if (merge_all_tiles(r, clean_nests(r, function))) clean_up_keeping_loops(r->context, function);
  reshape_statements(r, function, fold_totals);
  reshape_statements(r, function, compute_before_storing);
}

void normalize_loops(Context *context, Op *module, const ScheduleOptions *options) {
  survey_calls(context, module);
  FOR_EACH_OP (function, op_body(module)) {
    if (function->kind != OP_FUNC) continue;
    Arena *scratch = arena_child(context->arena);
    normalize_function(&(Rewriter){context, scratch, lengths_begin(scratch), options}, function);
    arena_destroy(scratch);
  }
}
