#include "lowering/recurrences/margins.h"

#include "sair/analysis/analysis.h"

enum { WIDEST_MARGIN = 4, MAX_GUARDS = 64 };

static void assume_margins(Inequalities *facts, const Op *loop, int64_t before, int64_t after) {
  Linear index = linear_variable(for_index(loop)), lower = linear_whole(for_lower(loop));
  Linear upper = linear_whole(for_upper(loop));
  facts->count += linear_difference(&index, &lower, -before, &facts->sums[facts->count]);
  facts->count += linear_difference(&upper, &index, -after - 1, &facts->sums[facts->count]);
}

static bool hold_inside(const Inequalities *needs, const Op *loop, const Op *outer, int64_t before, int64_t after) {
  Inequalities facts = {0};
  assume_margins(&facts, loop, before, after);
  if (outer) assume_margins(&facts, outer, before, after);
  Space space = value_space;
  space.facts = facts.sums;
  space.fact_count = facts.count;
  for (int i = 0; i < needs->count; i++)
    if (!range_is_at_least(&space, &needs->sums[i], 0)) return false;
  return true;
}

Margins find_margins(Arena *arena, const Op *loop, const Op *outer) {
  Margins margins = {0};
  int budget = MAX_GUARDS;
  WALK_OPS (branch, loop) {
    Inequalities needs = {0};
    int64_t before = WIDEST_MARGIN, after = WIDEST_MARGIN;
    if (branch->kind != OP_IF || budget-- <= 0 || !condition_needs(op_operand(branch, 0), &needs) ||
        !hold_inside(&needs, loop, outer, before, after))
      continue;
    while (before > margins.before && hold_inside(&needs, loop, outer, before - 1, after)) before--;
    while (after > margins.after && hold_inside(&needs, loop, outer, before, after - 1)) after--;
    margins.before = max_int(margins.before, before);
    margins.after = max_int(margins.after, after);
    VEC_PUSH(arena, &margins.conditions, op_operand(branch, 0));
  }
  return margins;
}

void drop_guards(Context *context, const Margins *margins, const Map *copies, Op *root) {
  Builder b = builder_before(context, root);
  VEC_EACH (condition, margins->conditions) {
    Value *always = build_bool(&b, true);
    FOR_EACH_USE (use, value_copy(copies, *condition))
      if (op_contains(root, use->owner)) use_set(use, always);
  }
}
