#include "lowering/pipeline/totals.h"

#include "lowering/rewrite/rewrite.h"

// The scalar from around the program that a result of a reduction starts from, or null.
static Value *outer_init(const Value *result) {
  const Value *init = op_input(result->op, result->index).value;
  return outer_scalar(value_is(init, OP_COPY) ? op_input(init->op, 0).value : init);
}

bool op_is_total(const Op *op) {
  if (op->kind != OP_MAP_REDUCE || domain_parallel_rank(op) || !op_is_used(op)) return false;
  for (int i = 0; i < op->result_count; i++)
    FOR_EACH_USE (use, op_result(op, i))
      if (use->owner->kind != OP_EXIT || use->next) return false;
  return true;
}

bool yields_totals(Arena *arena, const Op *program, bool strict_fp) {
  for (int i = 0; i < program->result_count; i++) {
    const Value *result = op_operand(op_body(program)->last, i);
    if (!op_is_total(result->op) || !outer_init(result) || (op_effects(result->op) & WRITES)) return false;
    const Reduction *reduction = &reductions_find(arena, result->op, NULL)[result->index];
    if (reduction->kind != REDUCTION_PLAIN || (strict_fp && reduction_is_inexact(reduction))) return false;
  }
  return true;
}

Totals totals_begin(Builder *b, Arena *arena, Op *program, Value *const *piece_counts, int levels) {
  Context *context = b->context;
  int64_t sizes[MAX_PIPELINE_LEVELS];
  for (int level = 0; level < levels; level++) sizes[level] = DYNAMIC;
  Totals totals = {0};
  for (int i = 0; i < program->result_count; i++) {
    const Value *result = op_operand(op_body(program)->last, i);
    const Reduction *reduction = &reductions_find(arena, result->op, NULL)[result->index];
    Value *shares = build_alloc(b, OP_ALLOC, type_memref(context, reduction->type, sizes, levels), piece_counts);
    shares->name = "shares";
    VEC_PUSH(arena, &totals, (Total){reduction, outer_init(result), shares});
    Builder inside = builder_before(context, result->op);
    Value *identity = build_from_scalar(&inside, build_constant(b, reduction->type, reduction->identity));
    identity = build_copy(&inside, domain_of_ranges(context, NULL, 0, 0), input_identity(context, identity, 0));
    op_set_input(context, result->op, result->index, input_identity(context, identity, domain_rank(result->op)));
  }
  return totals;
}

// Floats add up in `f64`, so that the second sum loses nothing beside the first.
Value *build_total(Builder *b, const Total *total) {
  const Reduction *reduction = total->reduction;
  const Type *wide = reduction_sums_floats(reduction) ? type_float(b->context, TYPE_F64) : reduction->type;
  int levels = (int)total->shares->type->rank;
  Value *zero = build_index(b, 0), *one = build_index(b, 1), *piece[MAX_PIPELINE_LEVELS];
  Value *value = build_cast(b, OP_EXTF, total->init, wide);
  for (int level = 0; level < levels; level++) {
    Op *loop = build_for_begin(b, zero, build_size(b, total->shares, level), one, &value, 1);
    piece[level] = for_index(loop);
    value = for_carried(loop, 0);
  }
  Value *share = build_load(b, total->shares, piece);
  share->op->is_in_bounds = true;
  value = reduction_combine(b, reduction, value, build_cast(b, OP_EXTF, share, wide));
  while (levels--) {
    Op *loop = block_parent(b->block);
    build_for_end(b, loop, &value);
    value = loop->results;
  }
  build_simple(b, OP_DEALLOC, &total->shares, 1, NULL);
  return build_cast(b, OP_TRUNCF, value, reduction->type);
}
