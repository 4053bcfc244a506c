// Lowers `affine` by writing out its maps as arithmetic.
//   affine.for %i = 0 to min #tile(%j) { affine.load %A[%i + 1] }
//   →  scf.for %i = %c0 to (arith.minsi …) step %c1 { memref.load %A[(arith.addi %i, %c1)] }
#include "lowering/import/import.h"
#include "sair/dialects/dialects.h"

static Value **build_results(Builder *b, Arena *scratch, AppliedMap applied) {
  Value **operands = op_operand_values(scratch, applied.op, applied.first);
  Value **results = ARENA_NEW(scratch, Value *, applied.map->count);
  for (int i = 0; i < applied.map->count; i++)
    results[i] = build_affine(b, applied.map->results[i], operands, applied.map->dim_count);
  return results;
}

// The least or the greatest result of the map, for a `kind` of OP_MINSI or OP_MAXSI.
static Value *build_extreme(Builder *b, Arena *scratch, AppliedMap applied, OpKind kind) {
  Value **results = build_results(b, scratch, applied), *extreme = results[0];
  for (int i = 1; i < applied.map->count; i++) extreme = build_binary(b, kind, extreme, results[i]);
  return extreme;
}

static Value *build_condition(Builder *b, Arena *scratch, const Op *branch) {
  AppliedMap applied = op_applied_map(branch);
  Value **constraints = build_results(b, scratch, applied), *all = build_bool(b, true);
  for (int i = 0; i < applied.map->count; i++) {
    IntPredicate predicate = affine_if_is_equality(branch, i) ? CMPI_EQ : CMPI_SGE;
    all = build_binary(b, OP_ANDI, all, build_compare(b, predicate, constraints[i], build_index(b, 0)));
  }
  return all;
}

// Turns `op` into an `scf` op with the same regions and results.
static void convert_to_scf(Context *context, Op *op, OpKind kind, Value *const *operands, int count) {
  op_set_kind(op, kind);
  op->attrs = NULL;
  op_set_operands(context, op, operands, count);
}

static void lower_for(Builder *b, Arena *scratch, Op *loop) {
  Value **operands = ARENA_NEW(scratch, Value *, 3 + loop->result_count);
  operands[0] = build_extreme(b, scratch, affine_for_lower(loop), OP_MAXSI);
  operands[1] = build_extreme(b, scratch, affine_for_upper(loop), OP_MINSI);
  operands[2] = build_index(b, affine_for_step(loop));
  for (int i = 0; i < loop->result_count; i++) operands[3 + i] = op_operand(loop, affine_for_inits(loop).first + i);
  convert_to_scf(b->context, loop, OP_FOR, operands, 3 + loop->result_count);
}

// Builds what an op without regions stands for, and returns its result if it has one.
static Value *build_equivalent(Builder *b, Arena *scratch, const Op *op) {
  AppliedMap applied = op_applied_map(op);
  switch (op->kind) {
  case OP_AFFINE_LOAD: return build_load(b, access_memref(op), build_results(b, scratch, applied));
  case OP_AFFINE_STORE:
    build_store(b, store_value(op), access_memref(op), build_results(b, scratch, applied));
    return NULL;
  default: return build_extreme(b, scratch, applied, op->kind == OP_AFFINE_MAX ? OP_MAXSI : OP_MINSI);
  }
}

static void lower_op(Context *context, Arena *scratch, Op *op) {
  Builder b = builder_before(context, op);
  switch (op->kind) {
  case OP_AFFINE_FOR: lower_for(&b, scratch, op); break;
  case OP_AFFINE_IF: convert_to_scf(context, op, OP_IF, (Value *[]){build_condition(&b, scratch, op)}, 1); break;
  case OP_AFFINE_YIELD:
    convert_to_scf(context, op, OP_YIELD, op_operand_values(scratch, op, 0), op->operand_count);
    break;
  default: op_replace(op, (Value *[]){build_equivalent(&b, scratch, op)});
  }
}

static bool is_affine(const Op *op) { return op->kind >= OP_AFFINE_APPLY && op->kind <= OP_AFFINE_YIELD; }

void lower_affine(Context *context, Arena *scratch, Op *module) {
  OpList ops = ops_where(scratch, module, is_affine);
  VEC_EACH (op, ops) lower_op(context, scratch, *op);
}
