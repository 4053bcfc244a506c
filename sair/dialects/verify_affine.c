// The rules of `affine`. Any `index` value may be a dimension or a symbol: nothing here depends on the difference.
#include "sair/dialects/structured.h"
#include "sair/dialects/verifier.h"

static bool check_map_operands(Verifier *v, const Op *op, const AffineMap *map, Segment operands) {
  return check_count(v, op, "operands for its map", operands.count, map->dim_count + map->symbol_count) &&
         check_indices(v, op, operands);
}

// A map whose least or greatest result is taken.
static bool check_bound(Verifier *v, const Op *op, const char *name, Segment operands) {
  if (!check_attr(v, op, name, ATTR_AFFINE_MAP)) return false;
  const AffineMap *map = op_attr(op, name)->affine_map;
  return map->count ? check_map_operands(v, op, map, operands) : op_error(v, op, "needs a result in '%s'", name);
}

static bool verify_apply(Verifier *v, const Op *op) {
  return check_bound(v, op, "map", segment_from(op, 0)) &&
         (op->kind != OP_AFFINE_APPLY || check_count(v, op, "results in its map", op_applied_map(op).map->count, 1)) &&
         check_type(v, op, "a result", op_result(op, 0)->type, type_index(v->context));
}

static bool verify_access(Verifier *v, const Op *op) {
  if (!check_attr(v, op, "map", ATTR_AFFINE_MAP)) return false;
  AppliedMap applied = op_applied_map(op);
  const Type *memref = op_operand(op, applied.first - 1)->type;
  const Value *element = op->kind == OP_AFFINE_STORE ? op_operand(op, 0) : op_result(op, 0);
  return check_ranked(v, op, memref, TYPE_MEMREF) && check_count(v, op, "indices", applied.map->count, memref->rank) &&
         check_map_operands(v, op, applied.map, segment_from(op, applied.first)) &&
         check_type(v, op, "an element", element->type, memref->element);
}

static bool verify_for(Verifier *v, const Op *op) {
  return check_bound(v, op, "lowerBoundMap", op_segment(op, 0)) &&
         check_bound(v, op, "upperBoundMap", op_segment(op, 1)) && check_int_attr(v, op, "step", 1, INT64_MAX) &&
         check_body(v, op, 0, OP_AFFINE_YIELD) && check_arguments(v, op, op_body(op), 1, affine_for_inits(op)) &&
         check_result_types(v, op, affine_for_inits(op), op);
}

static bool check_branch(Verifier *v, const Op *op, int region) {
  return check_body(v, op, region, OP_AFFINE_YIELD) &&
         check_arguments(v, op, op->regions[region].first, 0, (Segment){0});
}

static bool verify_if(Verifier *v, const Op *op) {
  bool needs_else = op->result_count || op->regions[1].first;
  return check_attr(v, op, "condition", ATTR_AFFINE_SET) &&
         check_map_operands(v, op, op_applied_map(op).map, segment_from(op, 0)) && check_branch(v, op, 0) &&
         (!needs_else || check_branch(v, op, 1));
}

static bool verify_yield(Verifier *v, const Op *op) {
  return (op_parent(op)->kind == OP_AFFINE_IF || check_parent(v, op, OP_AFFINE_FOR)) &&
         check_result_types(v, op, segment_from(op, 0), op_parent(op));
}

const OpRule affine_rules[] = {
    {OP_AFFINE_APPLY, verify_apply, AT_LEAST(0), .results = 1},
    {OP_AFFINE_MIN, verify_apply, AT_LEAST(0), .results = 1},
    {OP_AFFINE_MAX, verify_apply, AT_LEAST(0), .results = 1},
    {OP_AFFINE_LOAD, verify_access, AT_LEAST(1), .results = 1},
    {OP_AFFINE_STORE, verify_access, .operands = AT_LEAST(2)},
    {OP_AFFINE_FOR, verify_for, AT_LEAST(0), AT_LEAST(0), 1, .segments = 3},
    {OP_AFFINE_IF, verify_if, AT_LEAST(0), AT_LEAST(0), .regions = 2},
    {OP_AFFINE_YIELD, verify_yield, .operands = AT_LEAST(0)},
    {0},
};
