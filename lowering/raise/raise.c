// The second half of raising. It goes through each block in order, and gathers neighbouring statements into programs. A
// loop that is no statement stays, and its body is raised in turn. If its iterations are independent, threads share
// them.
#include "lowering/raise/raise.h"

#include "lowering/raise/group.h"
#include "lowering/raise/rewrites.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

typedef struct {
  Context *context;
  Arena *arena;
  const Machine *machine;
  KnownLengths lengths;
  Map lifetimes;
} Raiser;

// Whether the bounds of an inner loop vary, so that some iterations have more work than others.
static bool has_uneven_trips(const Op *loop) {
  WALK_OPS (inner, loop)
    if (inner->kind == OP_FOR &&
        (op_defines_inside(loop, for_lower(inner)) || op_defines_inside(loop, for_upper(inner))))
      return true;
  return false;
}

static void raise_inside(Raiser *r, Op *parent, bool has_threads);

// Raises the loops inside `op`, which stays. `has_threads` says that a loop around it runs on threads.
static void raise_inside_kept_op(Raiser *r, Op *op, bool is_plain, bool has_threads) {
  bool takes_threads = is_plain && !has_threads && loop_may_take_threads(r->arena, op);
  bool is_uneven = takes_threads && has_uneven_trips(op);
  raise_inside(r, op, has_threads || takes_threads || op->kind == OP_PARALLEL);
  if (takes_threads && op_holds(op, OP_PROGRAM)) share_among_threads(r->context, op, is_uneven);
}

// Returns the op to take next. A statement that ends a program is analysed again, since the program may have replaced
// values that it uses.
static Op *take_op(Raiser *r, StatementGroup *group, Op *op, bool has_threads) {
  Op *next = op->next;
  lengths_learn(&r->lengths, op);
  bool is_plain = loop_is_plain(op);
  NestStatement *statement = is_plain ? statement_find(r->arena, &r->lengths, op) : NULL;
  if (statement) {
    if (group_add(group, statement)) return next;
    Op *released = group_release_producers(group, r->machine, statement);
    group_finish(group);
    return released ? released : op;
  }
  if (!group_step_over(group, op)) group_finish(group);
  if (op_allows_raising(op)) raise_inside_kept_op(r, op, is_plain, has_threads);
  return next;
}

static void raise_block(Raiser *r, Block *block, bool has_threads) {
  StatementGroup group = group_begin(r->context, r->arena, &r->lengths, &r->lifetimes);
  for (Op *op = block->first; op;) op = take_op(r, &group, op, has_threads);
  group_finish(&group);
}

static void raise_inside(Raiser *r, Op *parent, bool has_threads) {
  FOR_EACH_CHILD_BLOCK (block, parent) raise_block(r, block, has_threads);
}

void raise_loops(Context *context, Op *module, const Machine *machine) {
  survey_calls(context, module);
  FOR_EACH_OP (function, op_body(module)) {
    Arena *scratch = arena_child(context->arena);
    if (function->kind == OP_FUNC && plain_nests(scratch, function).count) {
      clean_up_keeping_loops(context, function);
      op_number(function);
      raise_inside(&(Raiser){context, scratch, machine, lengths_begin(scratch), find_lifetimes(scratch, function)},
                   function, false);
      remove_dead_code(context, function);
    }
    arena_destroy(scratch);
  }
}
