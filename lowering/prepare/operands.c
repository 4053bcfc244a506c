// Lifts each operand of a reduction into a map over its own dimensions. The scheduler runs that map where it would pack
// the operand, so conversions, guards and gathers are done once for each panel, and not for each product.
//   Σ_k f32(A[i, k]) · B[max(j, k), min(j, k)]
//   →  a[i, k] = f32(A[i, k]);  b[j, k] = B[…];  Σ_k a[i, k] · b[j, k]
#include "lowering/prepare/expressions.h"
#include "lowering/prepare/prepare.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

// An operand is computed outside the loops that it does not change with, and must not touch memory if one is empty.
// So the reduction gets a range that is empty then too. False if it has none that could be.
static bool empty_together(Context *context, Op *reduction, DimSet shared) {
  int rank = domain_rank(reduction), depth = rank - 1;
  Builder b = builder_before(context, op_parent(reduction));
  Value *has_points = build_has_points(&b, reduction, ~shared);
  if (!has_points || value_equals(has_points, -1)) return has_points;
  while (depth >= domain_parallel_rank(reduction) &&
         (!(shared >> depth & 1) || !value_is(domain_range(reduction, depth), OP_DYN_RANGE)))
    depth--;
  Linear lower, upper;
  if (depth < domain_parallel_rank(reduction) || !range_bounds(domain_range(reduction, depth), &lower, &upper))
    return false;
  Value *first = build_linear(&b, &lower), *end = build_select(&b, has_points, build_linear(&b, &upper), first);
  Builder inside = builder_before(context, reduction);
  Value *range = build_dynamic_range(&inside, first, end);
  range->name = domain_range(reduction, depth)->name;
  use_set(&reduction->operands[depth], range);
  return true;
}

static Op *lift(Context *context, Arena *arena, Op *reduction, const Expression *operand) {
  int dims[MAX_RANK], places[MAX_RANK] = {0}, rank = 0;
  Value *ranges[MAX_RANK];
  for (int dim = 0; dim < domain_rank(reduction); dim++) {
    if (!(operand->dims >> dim & 1)) continue;
    ranges[places[dim] = rank] = domain_range(reduction, dim);
    dims[rank++] = dim;
  }
  Builder b = builder_before(context, reduction);
  b.loc = operand->root->op->loc;
  Op *map =
      build_domain_op(&b, OP_MAP, domain_of_ranges(context, ranges, rank, rank), NULL, 0, &operand->root->type, 1);
  Map copies = {.arena = arena};
  for (int i = 0; i < rank; i++) map_put(&copies, body_coordinate(reduction, dims[i]), body_coordinate(map, i));
  const Mapping *point = mapping_of_dims(context, rank, places, domain_rank(reduction));
  for (int i = 0; i < input_count(reduction); i++) {
    Input input = op_input(reduction, i);
    if (!map_get(&operand->is_used, body_input(reduction, i))) continue;
    input.mapping = mapping_compose(context, point, input.mapping);
    map_put(&copies, body_input(reduction, i), map_add_input(context, map, input));
  }
  build_expression_body(context, map, operand, &copies);
  Input lifted = {map->results, mapping_of_dims(context, domain_rank(reduction), dims, rank)};
  expression_replace(context, reduction, operand, map_add_input(context, reduction, lifted));
  return map;
}

bool lift_operands(Context *context, Op *reduction, DimSet apart, Map *lifted) {
  if (reduction->kind != OP_MAP_REDUCE || !has_independent_ranges(context, reduction) ||
      (op_effects(reduction) & WRITES))
    return false;
  ExpressionList operands = reduction_operands(lifted->arena, reduction, apart);
  DimSet shared = ~(DimSet)0;
  VEC_EACH (operand, operands)
    if (operand->has_effects) shared &= operand->dims;
  if (!operands.count || !empty_together(context, reduction, shared)) return false;
  // Operands may share ops, so each is found anew.
  for (int count = operands.count; count && operands.count; count--) {
    Op *map = lift(context, lifted->arena, reduction, operands.items);
    map_put(lifted, map, map);
    operands = reduction_operands(lifted->arena, reduction, apart);
  }
  return true;
}

//   Y[i, j] = X[i, j] · exp(R[j])     →     r[j] = exp(R[j]);  Y[i, j] = X[i, j] · r[j]
void lift_functions(Context *context, Op *program) {
  Arena *scratch = arena_child(context->arena);
  FOR_EACH_OP (op, op_body(program)) {
    if ((op->kind != OP_MAP && op->kind != OP_MAP_REDUCE) || domain_rank(op) < 2 ||
        !has_independent_ranges(context, op) || op_work(op) < costs.division.instructions)
      continue;
    for (ExpressionList found; (found = broadcast_functions(scratch, op)).count;)
      lift(context, scratch, op, found.items);
  }
  arena_destroy(scratch);
}
