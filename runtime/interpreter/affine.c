// Evaluates affine maps, and runs the `affine` ops, which apply such maps to their operands.
#include "runtime/interpreter/instructions.h"

#include <inttypes.h>

// The inputs of a map are read through `registers`, or from `values` if that is null.
typedef struct {
  Interpreter *in;
  int dim_count;
  const Register *registers;
  const int64_t *values;
} AffineInputs;

static int64_t input_at(const AffineInputs *inputs, int64_t index) {
  return inputs->registers ? inputs->in->slots[inputs->registers[index].slot].scalar : inputs->values[index];
}

static int64_t evaluate(const AffineInputs *inputs, const AffineExpr *expr) {
  if (expr->kind == AFFINE_DIM) return input_at(inputs, expr->value);
  if (expr->kind == AFFINE_SYMBOL) return input_at(inputs, inputs->dim_count + expr->value);
  if (expr->kind == AFFINE_CONSTANT) return expr->value;
  int64_t left = evaluate(inputs, expr->left), right = evaluate(inputs, expr->right);
  if (expr->kind == AFFINE_ADD) return (int64_t)((uint64_t)left + right);
  if (expr->kind == AFFINE_MUL) return (int64_t)((uint64_t)left * right);
  if (right <= 0) fail(inputs->in, "an affine map divides by %" PRId64 ", which is not positive", right);
  if (expr->kind == AFFINE_MOD) return left % right + (left % right < 0 ? right : 0);
  return expr->kind == AFFINE_FLOORDIV ? floor_div(left, right) : ceil_div(left, right);
}

void affine_evaluate(Interpreter *in, const AffineMap *map, const int64_t *inputs, int64_t *results) {
  AffineInputs source = {in, map->dim_count, .values = inputs};
  for (int i = 0; i < map->count; i++) {
    const AffineExpr *expr = map->results[i];
    results[i] = expr->kind == AFFINE_DIM ? inputs[expr->value] : evaluate(&source, expr);
  }
}

static int64_t apply(Interpreter *in, const Instruction *self, const AppliedMap *applied, int result) {
  AffineInputs source = {in, applied->map->dim_count, .registers = self->operands.items + applied->first};
  return evaluate(&source, applied->map->results[result]);
}

static int64_t extreme_result(Interpreter *in, const Instruction *self, const AppliedMap *applied, bool greatest) {
  int64_t extreme = greatest ? INT64_MIN : INT64_MAX;
  for (int i = 0; i < applied->map->count; i++)
    extreme = (greatest ? max_int : min_int)(extreme, apply(in, self, applied, i));
  return extreme;
}

// This serves `affine.apply` too, whose one result is also its least.
static void run_extreme(Interpreter *in, const Instruction *self) {
  return_scalar(in, self, extreme_result(in, self, self->detail, self->op->kind == OP_AFFINE_MAX));
}

static void run_access(Interpreter *in, const Instruction *self) {
  bool stores = self->op->kind == OP_AFFINE_STORE;
  const StridedView *view = operand_view(in, self, stores);
  int64_t indices[MAX_RANK];
  for (int dim = 0; dim < view->rank; dim++) indices[dim] = apply(in, self, self->detail, dim);
  if (stores)
    (self->is_total ? total_store : view_store)(in, view, indices, operand(in, self, 0));
  else
    register_copy(in, self->results.items[0], (self->is_total ? total_load : view_load)(in, view, indices));
}

static void run_for(Interpreter *in, const Instruction *self) {
  AppliedMap lower = affine_for_lower(self->op), upper = affine_for_upper(self->op);
  int64_t first = extreme_result(in, self, &lower, true), end = extreme_result(in, self, &upper, false);
  run_counted_loop(in, self, loop_range(in, first, end, affine_for_step(self->op)));
}

static void run_if(Interpreter *in, const Instruction *self) {
  const AppliedMap *constraints = self->detail;
  bool holds = true;
  for (int i = 0; i < constraints->map->count; i++) {
    int64_t value = apply(in, self, constraints, i);
    holds &= affine_if_is_equality(self->op, i) ? value == 0 : value >= 0;
  }
  run_branch(in, self, holds);
}

static Step *with_map(Decoder *decoder, Instruction *instruction, Step *step) {
  AppliedMap applied = op_applied_map(instruction->op);
  instruction->detail = ARENA_COPY(decoder->arena, AppliedMap, &applied, 1);
  return step;
}

Step *decode_affine(Decoder *decoder, Instruction *instruction) {
  switch (instruction->op->kind) {
  case OP_AFFINE_APPLY:
  case OP_AFFINE_MIN:
  case OP_AFFINE_MAX: return with_map(decoder, instruction, run_extreme);
  case OP_AFFINE_LOAD:
  case OP_AFFINE_STORE: return with_map(decoder, instruction, run_access);
  case OP_AFFINE_IF: return with_map(decoder, instruction, run_if);
  case OP_AFFINE_FOR: return run_for;
  default: return NULL;
  }
}
