// Constants, and the `arith` and `math` ops, on scalars and on each element of a vector or tensor. What each op
// computes is defined once, in sair/dialects, for the folder too.
#include "runtime/interpreter/instructions.h"

enum { MAX_OPERANDS = 3 };

static void run_scalar_constant(Interpreter *in, const Instruction *self) {
  return_scalar(in, self, ((const Attr *)self->detail)->integer);
}

static void run_dense_constant(Interpreter *in, const Instruction *self) {
  return_array(in, self, array_of_dense(in, self->detail));
}

static void run_undef(Interpreter *in, const Instruction *self) { return_scalar(in, self, 0); }

static Scalar calculate(Interpreter *in, const Calculation *calculation, const Scalar *operands) {
  Scalar result;
  if (!calculation_evaluate(calculation, operands, &result)) fail(in, "integer division by zero");
  return result;
}

static void run_on_scalars(Interpreter *in, const Instruction *self) {
  Scalar operands[MAX_OPERANDS];
  operand_scalars(in, self, 0, self->operands.count, operands);
  return_scalar(in, self, calculate(in, self->detail, operands));
}

static void run_on_elements(Interpreter *in, const Instruction *self) {
  const StridedView *views[MAX_OPERANDS], *first = operand_view(in, self, 0);
  for (int i = 0; i < self->operands.count; i++) {
    views[i] = operand_view(in, self, i);
    view_check_same_sizes(in, first, views[i]);
  }
  ArrayObject *result = array_create(in, result_type(self)->element, first->sizes, first->rank);
  for (int64_t element = 0, count = view_count(first); element < count; element++) {
    Scalar operands[MAX_OPERANDS];
    for (int i = 0; i < self->operands.count; i++) operands[i] = view_load_at(in, views[i], element).scalar;
    view_store_at(in, &result->view, element, (RuntimeValue){calculate(in, self->detail, operands)});
  }
  return_array(in, self, result);
}

// A scalar condition chooses between whole values, of any type.
static void run_select(Interpreter *in, const Instruction *self) {
  registers_pass(in, self->results.items, &self->operands.items[operand(in, self, 0).scalar ? 1 : 2], 1);
}

static Step *decode_elementwise(Decoder *decoder, Instruction *instruction) {
  bool is_scalar = !instruction->operands.items[0].is_object;
  if (instruction->op->kind == OP_SELECT && is_scalar) return run_select;
  Calculation calculation = calculation_of(instruction->op);
  instruction->detail = ARENA_COPY(decoder->arena, Calculation, &calculation, 1);
  return is_scalar ? run_on_scalars : run_on_elements;
}

static Step *decode_constant(Instruction *instruction) {
  const Attr *value = instruction->detail = op_attr(instruction->op, "value");
  return value->kind == ATTR_SCALAR ? run_scalar_constant : run_dense_constant;
}

Step *decode_arithmetic(Decoder *decoder, Instruction *instruction) {
  if (instruction->op->kind == OP_CONSTANT) return decode_constant(instruction);
  if (instruction->op->kind == OP_UNDEF) return run_undef;
  return op_has(instruction->op, ELEMENTWISE) ? decode_elementwise(decoder, instruction) : NULL;
}
