// The rules of `complex`. Its ops take single numbers, never vectors or tensors of them.
#include "sair/dialects/complex.h"
#include "sair/dialects/verifier.h"

static bool check_complex(Verifier *v, const Op *op, const Type *type) {
  return type_is_complex(type) || op_error(v, op, "needs a complex number, but has %s", spelled(v, type));
}

static bool check_part(Verifier *v, const Op *op, const Type *type) {
  return type_can_be_part(type) || op_error(v, op, "needs parts of type f32 or f64, but has %s", spelled(v, type));
}

static bool verify_regular(Verifier *v, const Op *op) {
  const Type *type = op_operand(op, 0)->type;
  return check_count(v, op, "operands", op->operand_count, syntax_arity(op_infos[op->kind].syntax)) &&
         (op->kind == OP_COMPLEX_CREATE ? check_part : check_complex)(v, op, type) && check_flags(v, op) &&
         check_type(v, op, "an operand", op_operand(op, op->operand_count - 1)->type, type) &&
         check_type(v, op, "a result", op->results[0].type, complex_result_type(v->context, op->kind, type));
}

static bool verify_constant(Verifier *v, const Op *op) {
  const Type *type = op->results[0].type;
  if (!check_complex(v, op, type) || !check_attr(v, op, "value", ATTR_ARRAY)) return false;
  const Attr *parts = op_attr(op, "value");
  if (parts->count != 2 || parts->items[0]->kind != ATTR_SCALAR || parts->items[1]->kind != ATTR_SCALAR)
    return op_error(v, op, "needs two numbers, the real and the imaginary part");
  return check_type(v, op, "a real part", parts->items[0]->type, type->element) &&
         check_type(v, op, "an imaginary part", parts->items[1]->type, type->element);
}

static bool verify_bitcast(Verifier *v, const Op *op) {
  const Type *from = op_operand(op, 0)->type, *to = op->results[0].type, *other = type_is_complex(from) ? to : from;
  bool suits = type_is_number(other) && other->kind != TYPE_INDEX && from->bits == to->bits;
  return (suits && (type_is_complex(from) || type_is_complex(to))) ||
         op_error(v, op, "needs a complex number, and an integer or a float of its width, but has %s and %s",
                  spelled(v, from), spelled(v, to));
}

const OpRule regular_complex_rule = {.verify = verify_regular, .operands = AT_LEAST(1), .results = 1};

const OpRule complex_rules[] = {
    {OP_COMPLEX_CONSTANT, verify_constant, .results = 1},
    {OP_COMPLEX_BITCAST, verify_bitcast, .operands = 1, .results = 1},
    {0},
};
