// An `scf.parallel` with reductions becomes a nest of plain loops, which reduces in order.
//   scf.parallel (%i) = … init (%zero) -> f32 { …  scf.reduce(%x : f32) { ^bb0(%a, %b): COMBINE } }
//   scf.for %i = … iter_args(%a = %zero) -> f32 { …  COMBINE }
#include "frontend/syntax/syntax.h"
#include "sair/dialects/builder.h"

static bool check_combiner(Verifier *v, const Op *reduce, int index) {
  const Type *type = op_operand(reduce, index)->type;
  if (!check_body(v, reduce, index, OP_YIELD)) return false;
  const Block *block = reduce->regions[index].first;
  return check_count(v, reduce, "block arguments", block->arguments.count, 2) &&
         check_count(v, reduce, "values from 'scf.reduce.return'", block->last->operand_count, 1) &&
         check_type(v, reduce, "a block argument", block_argument(block, 0)->type, type) &&
         check_type(v, reduce, "a block argument", block_argument(block, 1)->type, type) &&
         check_type(v, reduce, "a combined value", op_operand(block->last, 0)->type, type);
}

static bool check_reductions(Verifier *v, const Op *loop) {
  if (!check_parallel_loop(v, loop)) return false;
  const Op *reduce = op_body(loop)->last;
  if (!check_result_types(v, reduce, segment_from(reduce, 0), loop) ||
      !check_count(v, reduce, "regions", reduce->region_count, loop->result_count))
    return false;
  for (int i = 0; i < loop->result_count; i++)
    if (!check_combiner(v, reduce, i)) return false;
  return true;
}

// Builds the loops from `dim` on, which update `totals`.
static void build_nest(Builder *b, const Op *parallel, int dim, Value **indices, Value **totals) {
  int count = parallel->result_count;
  if (dim == parallel_rank(parallel)) {
    const Op *reduce = inline_block(b, op_body(parallel), indices);
    for (int i = 0; i < count; i++)
      totals[i] =
          op_operand(inline_block(b, reduce->regions[i].first, (Value *[]){totals[i], op_operand(reduce, i)}), 0);
    return;
  }
  Op *loop = build_for_begin(b, parallel_lower(parallel, dim), parallel_upper(parallel, dim),
                             parallel_step(parallel, dim), totals, count);
  indices[dim] = for_index(loop);
  for (int i = 0; i < count; i++) totals[i] = for_carried(loop, i);
  build_nest(b, parallel, dim + 1, indices, totals);
  build_for_end(b, loop, totals);
  for (int i = 0; i < count; i++) totals[i] = op_result(loop, i);
}

bool expand_parallel_reductions(Verifier *v, Op *loop) {
  static const OpRule rule = {.verify = check_reductions, AT_LEAST(0), AT_LEAST(1), .regions = 1, .segments = 4};
  if (!loop->result_count) return true;
  if (!check_rule(v, loop, &rule)) return false;
  Builder b = builder_before(v->context, loop);
  Value **totals = op_operand_values(v->scratch, loop, op_segment(loop, 3).first);
  build_nest(&b, loop, 0, ARENA_NEW(v->scratch, Value *, parallel_rank(loop)), totals);
  op_replace(loop, totals);
  return true;
}
