// Goes through each block in order, and gathers its statements into programs. A loop that is no statement stays, and
// has its body raised; if its iterations are independent, threads then share them.
#include "lowering/raise/raise.h"

#include "lowering/raise/group.h"
#include "lowering/raise/rewrites.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

typedef struct {
  Context *context;
  Arena *arena;
  const Machine *machine;
  Lengths lengths;
  Map lifetimes;
} Raiser;

bool loop_may_take_threads(Arena *arena, Op *loop) {
  Accesses accesses;
  return loop_is_range(loop) && !loop_is_short(loop) && !loop->result_count && !op_holds(loop, OP_ALLOCA) &&
         accesses_find(arena, loop, &accesses) && !accesses_are_carried(&accesses, loop, NULL);
}

static bool has_uneven_trips(const Op *loop) {
  WALK_OPS (inner, loop)
    for (int i = 0; inner->kind == OP_FOR && i < 2; i++)
      if (op_defines_inside(loop, op_operand(inner, i))) return true;
  return false;
}

void share_among_threads(Context *context, Op *loop, bool is_uneven) {
  Builder b = builder_before(context, loop);
  Op *parallel = build_parallel_begin(&b, (Value *[]){for_lower(loop)}, (Value *[]){for_upper(loop)},
                                      (Value *[]){for_step(loop)}, 1);
  Value *index = block_argument(op_body(parallel), 0);
  index->name = for_index(loop)->name;
  inline_block(&b, op_body(loop), &index);
  build_parallel_end(&b, parallel);
  if (is_uneven) op_set_attr(context, parallel, MARK_UNEVEN, attr_unit(context));
  op_erase(loop);
}

static void raise_inside(Raiser *r, Op *parent, bool has_threads);

static void raise_around(Raiser *r, Op *op, bool is_plain, bool has_threads) {
  bool takes_threads = is_plain && !has_threads && loop_may_take_threads(r->arena, op);
  bool is_uneven = takes_threads && has_uneven_trips(op);
  raise_inside(r, op, has_threads || takes_threads || op->kind == OP_PARALLEL);
  if (takes_threads && op_holds(op, OP_PROGRAM)) share_among_threads(r->context, op, is_uneven);
}

// Returns the op to take next. A statement is looked at anew once a program has ended, which may have replaced values.
static Op *take_op(Raiser *r, Group *group, Op *op, bool has_threads) {
  Op *next = op->next;
  lengths_learn(&r->lengths, op);
  bool is_plain = loop_is_plain(op);
  NestStatement *statement = is_plain ? statement_find(r->arena, &r->lengths, op) : NULL;
  if (statement) {
    if (group_add(group, statement)) return next;
    Op *given_up = group_give_up_feeders(group, r->machine, statement);
    group_finish(group);
    return given_up ? given_up : op;
  }
  if (!group_step_over(group, op)) group_finish(group);
  if (op_is_open(op)) raise_around(r, op, is_plain, has_threads);
  return next;
}

static void raise_block(Raiser *r, Block *block, bool has_threads) {
  Group group = group_begin(r->context, r->arena, &r->lengths, &r->lifetimes);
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
