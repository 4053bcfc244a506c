// Builds code that estimates, just before a parallel loop, how many instructions it will run. The bounds of the loops
// inside are evaluated for the middle iteration of those around them, which is exact for boxes and triangles.
//   scf.parallel (%i) = 0 to %n { scf.for %j = 0 to %i { three ops } }   →   n × (n / 2) × 3
// A value that is not bound yet is unknown, since the loop's body is translated only afterwards.
#include "codegen/instructions.h"
#include "sair/analysis/analysis.h"

enum { UNKNOWN_TRIPS = 64, OPAQUE_INSTRUCTIONS = 1000 };

static Ir amount(Translator *t, int64_t count) { return LLVMConstReal(t->f32, (double)count); }

static bool is_known(const Translator *t, const Value *value) {
  return t->bindings[value->id].ir || t->bindings[value->id].memref;
}

// Index arithmetic is safe to run early: even its division never traps.
static bool can_evaluate(const Translator *t, const Op *op) {
  if (op->kind != OP_CONSTANT && op->kind != OP_DIM && !op_has(op, ELEMENTWISE)) return false;
  if (op->kind == OP_DIM && !value_is(op_operand(op, 1), OP_CONSTANT)) return false;
  for (int i = 0; i < op->operand_count; i++)
    if (!is_known(t, op_operand(op, i))) return false;
  return type_is_integer(op_result(op, 0)->type);
}

int64_t op_instructions(const Translator *t, const Op *op) {
  if (op->kind == OP_CALL || op->kind == OP_MEMREF_COPY) return OPAQUE_INSTRUCTIONS;
  if (op->kind == OP_CONSTANT || !(op->result_count || op->operand_count)) return 0;
  const Type *type = op->result_count ? op_result(op, 0)->type : op_operand(op, op->operand_count - 1)->type;
  if (op->kind == OP_STORE || op->kind == OP_VECTOR_STORE) type = op_operand(op, 0)->type;
  if (type->kind == TYPE_INDEX) return 0; // Mostly folded into addresses.
  int64_t lanes = type->kind == TYPE_VECTOR ? type_element_count(type) : 1;
  if (calls_library(op->kind)) return lanes * costs.library_call.instructions;
  if (op->kind == OP_VECTOR_GATHER || op->kind == OP_VECTOR_SCATTER) return lanes;
  int64_t registers = max_int(1, lanes * type_element(type)->bits / t->machine->vector_bits);
  // A wide access is bound by the caches.
  if (op_has(op, READS | WRITES) && lanes > 1) return registers * t->machine->vector_bits / 128;
  return registers * max_int(op_cost(op).instructions, 1);
}

// Binds `index` to the middle iteration, if the bounds are known.
static Ir trips(Translator *t, const Value *index, Value *const bounds[3]) {
  Ir known[3];
  for (int i = 0; i < 3; i++) {
    if (!is_known(t, bounds[i])) return amount(t, UNKNOWN_TRIPS);
    known[i] = ir_resize(t, value_ir(t, bounds[i]), t->i64, true);
  }
  Ir step = LLVMIsConstant(known[2]) && !LLVMIsNull(known[2]) ? known[2]
                                                              : IR_INTRINSIC(t, "llvm.smax", known[2], ir_index(t, 1));
  Ir count = ir_trip_count(t, known[0], known[1], step);
  // The earlier of two middles: the later may be a short last tile.
  Ir middle = ir_binary_int(t, LLVMAShr, ir_binary_int(t, LLVMSub, count, 1), 1);
  bind_ir(t, index, ir_resize(t, ir_add(t, known[0], ir_mul(t, middle, step)), llvm_type(t, index->type), true));
  return ir_cast(t, LLVMSIToFP, count, t->f32);
}

static Ir block_work(Translator *t, const Block *block) {
  if (!block) return amount(t, 0);
  const Op *last_nested = block->last;
  while (last_nested && !last_nested->region_count) last_nested = last_nested->prev;

  int64_t flat = 1;
  Ir nested = NULL;
  FOR_EACH_OP (op, block) {
    if (last_nested && op->id < last_nested->id && can_evaluate(t, op)) translate_in_place(t, op);
    if (!op->region_count) {
      flat += op_has(op, TERMINATOR) ? 0 : op_instructions(t, op);
      continue;
    }
    Ir work = estimate_work(t, op);
    nested = nested ? ir_binary(t, LLVMFAdd, nested, work) : work;
  }
  return nested ? ir_binary(t, LLVMFAdd, nested, amount(t, flat)) : amount(t, flat);
}

static Ir branch_work(Translator *t, const Op *branch) {
  Ir then = block_work(t, if_then(branch)), otherwise = block_work(t, if_else(branch));
  if (is_known(t, op_operand(branch, 0))) return ir_select(t, operand_ir(t, branch, 0), then, otherwise);
  return ir_binary(t, LLVMFAdd, then, otherwise);
}

static Ir iterations(Translator *t, const Op *loop) {
  if (loop->kind == OP_WHILE) return amount(t, UNKNOWN_TRIPS);
  if (loop->kind == OP_FOR) return trips(t, for_index(loop), op_operand_values(t->arena, loop, 0));
  Ir product = NULL;
  for (int dim = 0; dim < parallel_rank(loop); dim++) {
    Value *bounds[] = {parallel_lower(loop, dim), parallel_upper(loop, dim), parallel_step(loop, dim)};
    Ir count = trips(t, block_argument(op_body(loop), dim), bounds);
    product = product ? ir_binary(t, LLVMFMul, product, count) : count;
  }
  return product;
}

Ir estimate_work(Translator *t, const Op *op) {
  if (op->kind == OP_IF) return branch_work(t, op);
  Ir count = iterations(t, op), each = block_work(t, op_body(op));
  if (op->kind == OP_WHILE) each = ir_binary(t, LLVMFAdd, each, block_work(t, op->regions[1].first));
  return ir_binary(t, LLVMFMul, count, each);
}
