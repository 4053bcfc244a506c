#include "lowering/prepare/work.h"

#include "sair/support/integers.h"

enum { DIVISION_WORK = 8, FUNCTION_WORK = 16, TYPICAL_TRIPS = 8, MOST_WORK = 1 << 20 };

static bool feeds_only_a_sum(const Value *product) {
  const Use *use = product->first_use;
  return use && !use->next && (use->owner->kind == OP_ADDF || use->owner->kind == OP_SUBF);
}

static int64_t own_work(const Op *op) {
  if (op->kind == OP_CALL) return FUNCTION_WORK;
  if (!op_has(op, ELEMENTWISE) || op->results[0].type->kind == TYPE_INDEX) return 0;
  if (op_has(op, MAY_FAIL)) return DIVISION_WORK;
  switch (op->kind) {
  case OP_MULF: return !feeds_only_a_sum(op_result(op, 0));
  case OP_DIVF:
  case OP_SQRT:
  case OP_RSQRT: return DIVISION_WORK;
  default: return op_has(op, APPROXIMATED) ? FUNCTION_WORK : 1;
  }
}

int op_work(const Op *op) {
  int64_t work = 0;
  FOR_EACH_CHILD_BLOCK (block, op)
    FOR_EACH_OP (inner, block) work += own_work(inner) + op_work(inner);
  if (op->kind == OP_FOR || op->kind == OP_WHILE) work *= TYPICAL_TRIPS;
  return (int)min_int(work, MOST_WORK);
}

int op_widest_bytes(const Op *op) {
  int64_t bytes = 1;
  for (int i = 0; i < op->result_count; i++) bytes = max_int(bytes, type_bytes(op->results[i].type->element));
  WALK_OPS (inner, op) {
    const Type *type = inner->result_count ? inner->results[0].type : NULL;
    if (!type || type->kind == TYPE_INDEX || !type_is_scalar(type)) continue;
    // Short floats compute as `f32`.
    bytes = max_int(bytes, max_int(type_bytes(type), type_is_float(type) ? sizeof(float) : 1));
  }
  return (int)bytes;
}
