// The rules of `arith`, `math` and `complex`. A regular op's row says how many operands it has, and which element types
// it takes and gives.
#include "sair/dialects/builder.h"
#include "sair/dialects/standard.h"
#include "sair/dialects/verifier.h"

static bool is_fixed_integer(const Type *type) { return type->kind == TYPE_INTEGER; }

// Null if the element types suit the op; else what it needs.
static const char *unmet_need(OpTypes types, const Type *from, const Type *to) {
  bool integers = is_fixed_integer(from) && is_fixed_integer(to), floats = type_is_float(from) && type_is_float(to);
  switch (types) {
  case TYPES_INTEGER: return type_is_integer(from) ? NULL : "integers";
  case TYPES_FLOAT: return type_is_float(from) ? NULL : "floats";
  case TYPES_WIDER_INTEGER: return integers && from->bits < to->bits ? NULL : "an integer and a wider one";
  case TYPES_NARROWER_INTEGER: return integers && from->bits > to->bits ? NULL : "an integer and a narrower one";
  case TYPES_WIDER_FLOAT: return floats && from->bits < to->bits ? NULL : "a float and a wider one";
  case TYPES_NARROWER_FLOAT: return floats && from->bits > to->bits ? NULL : "a float and a narrower one";
  case TYPES_INTEGER_TO_FLOAT:
    return is_fixed_integer(from) && type_is_float(to) ? NULL : "an integer other than 'index', and a float";
  case TYPES_FLOAT_TO_INTEGER:
    return type_is_float(from) && is_fixed_integer(to) ? NULL : "a float, and an integer other than 'index'";
  case TYPES_INDEX_CAST:
    return type_is_integer(from) && type_is_integer(to) && from->kind != to->kind ? NULL : "'index' and an integer";
  default:
    return type_is_scalar(from) && type_is_scalar(to) && from->bits == to->bits && from->kind != TYPE_INDEX &&
                   to->kind != TYPE_INDEX
               ? NULL
               : "integers or floats of one width";
  }
}

static bool check_elementwise_type(Verifier *v, const Op *op, const Type *type) {
  return (type_is_number(type_element(type)) && type->kind != TYPE_MEMREF && type->rank != UNRANKED) ||
         op_error(v, op, "needs a scalar, a vector or a ranked tensor, but has %s", spelled(v, type));
}

bool check_flags(Verifier *v, const Op *op) {
  static const char *const fastmath[] = {"none", "reassoc",  "nnan", "ninf", "nsz",
                                         "arcp", "contract", "afn",  "fast", NULL};
  static const char *const overflow[] = {"none", "nsw", "nuw", NULL};
  return check_optional_enum(v, op, "fastmath", "#arith.fastmath", fastmath) &&
         check_optional_enum(v, op, "overflowFlags", "#arith.overflow", overflow);
}

static bool verify_elementwise(Verifier *v, const Op *op) {
  const OpInfo *info = &op_infos[op->kind];
  const Type *from = op_operand(op, 0)->type, *to = op->results[0].type;
  if (!check_count(v, op, "operands", op->operand_count, syntax_arity(info->syntax)) ||
      !check_elementwise_type(v, op, from) || !check_elementwise_type(v, op, to) || !check_flags(v, op))
    return false;
  for (int i = 1; i < op->operand_count; i++)
    if (!check_type(v, op, "an operand", op_operand(op, i)->type, from)) return false;

  const char *need = unmet_need(info->types, type_element(from), type_element(to));
  if (need && info->syntax == SYNTAX_CAST)
    return op_error(v, op, "needs %s, but has %s and %s", need, spelled(v, from), spelled(v, to));
  if (need) return op_error(v, op, "needs %s, but has %s", need, spelled(v, from));
  if (op->kind == OP_TRUNCF && op_attr(op, "roundingmode") && !attr_is_int_within(op_attr(op, "roundingmode"), 0, 0))
    return op_error(v, op, "can only round to nearest even");

  const Type *element = type_element(info->syntax == SYNTAX_CAST ? to : from);
  if (info->syntax == SYNTAX_COMPARE) {
    if (!check_int_attr(v, op, "predicate", 0, op->kind == OP_CMPI ? CMPI_UGE : CMPF_TRUE)) return false;
    element = type_integer(v->context, 1);
  }
  return check_type(v, op, "a result", to, type_with_element(v->context, from, element));
}

static bool verify_constant(Verifier *v, const Op *op) {
  const Attr *value = op_attr(op, "value");
  if (!value || (value->kind != ATTR_SCALAR && value->kind != ATTR_DENSE))
    return op_error(v, op, "needs the attribute 'value' as a number or a 'dense<...>'");
  return check_elementwise_type(v, op, value->type) && check_type(v, op, "a result", op->results[0].type, value->type);
}

static bool verify_select(Verifier *v, const Op *op) {
  const Type *condition = op_operand(op, 0)->type, *type = op->results[0].type, *i1 = type_integer(v->context, 1);
  if (type->kind != TYPE_MEMREF && !check_elementwise_type(v, op, type)) return false;
  bool picks_elements = type_is_shaped(condition) && type->kind != TYPE_MEMREF;
  return check_type(v, op, "a condition", condition, picks_elements ? type_with_element(v->context, type, i1) : i1) &&
         check_type(v, op, "an operand", op_operand(op, 1)->type, type) &&
         check_type(v, op, "an operand", op_operand(op, 2)->type, type);
}

static bool verify_fpowi(Verifier *v, const Op *op) {
  const Type *base = op_operand(op, 0)->type, *power = op_operand(op, 1)->type;
  if (!type_is_float(type_element(base)) || !type_is_integer(type_element(power)))
    return op_error(v, op, "needs a float and an integer, but has %s and %s", spelled(v, base), spelled(v, power));
  return check_elementwise_type(v, op, base) && check_flags(v, op) &&
         check_type(v, op, "a power", power, type_with_element(v->context, base, type_element(power))) &&
         check_type(v, op, "a result", op->results[0].type, base);
}

const OpRule elementwise_rule = {.verify = verify_elementwise, .operands = AT_LEAST(1), .results = 1};

const OpRule arith_rules[] = {
    {OP_CONSTANT, verify_constant, .results = 1},
    {OP_SELECT, verify_select, .operands = 3, .results = 1},
    {OP_FPOWI, verify_fpowi, .operands = 2, .results = 1},
    {0},
};

// The ops of `complex` take single numbers, never vectors or tensors of them.

static bool check_complex(Verifier *v, const Op *op, const Type *type) {
  return type_is_complex(type) || op_error(v, op, "needs a complex number, but has %s", spelled(v, type));
}

static bool check_part(Verifier *v, const Op *op, const Type *type) {
  return type_can_be_part(type) || op_error(v, op, "needs parts of type f32 or f64, but has %s", spelled(v, type));
}

static bool verify_regular_complex(Verifier *v, const Op *op) {
  const Type *type = op_operand(op, 0)->type;
  return check_count(v, op, "operands", op->operand_count, syntax_arity(op_infos[op->kind].syntax)) &&
         (op->kind == OP_COMPLEX_CREATE ? check_part : check_complex)(v, op, type) && check_flags(v, op) &&
         check_type(v, op, "an operand", op_operand(op, op->operand_count - 1)->type, type) &&
         check_type(v, op, "a result", op->results[0].type, complex_result_type(v->context, op->kind, type));
}

static bool verify_complex_constant(Verifier *v, const Op *op) {
  const Type *type = op->results[0].type;
  if (!check_complex(v, op, type) || !check_attr(v, op, "value", ATTR_ARRAY)) return false;
  const Attr *parts = op_attr(op, "value");
  if (parts->count != 2 || parts->items[0]->kind != ATTR_SCALAR || parts->items[1]->kind != ATTR_SCALAR)
    return op_error(v, op, "needs two numbers, the real and the imaginary part");
  return check_type(v, op, "a real part", parts->items[0]->type, type->element) &&
         check_type(v, op, "an imaginary part", parts->items[1]->type, type->element);
}

static bool verify_complex_bitcast(Verifier *v, const Op *op) {
  const Type *from = op_operand(op, 0)->type, *to = op->results[0].type, *other = type_is_complex(from) ? to : from;
  bool suits = type_is_number(other) && other->kind != TYPE_INDEX && from->bits == to->bits;
  return (suits && (type_is_complex(from) || type_is_complex(to))) ||
         op_error(v, op, "needs a complex number, and an integer or a float of its width, but has %s and %s",
                  spelled(v, from), spelled(v, to));
}

const OpRule regular_complex_rule = {.verify = verify_regular_complex, .operands = AT_LEAST(1), .results = 1};

const OpRule complex_rules[] = {
    {OP_COMPLEX_CONSTANT, verify_complex_constant, .results = 1},
    {OP_COMPLEX_BITCAST, verify_complex_bitcast, .operands = 1, .results = 1},
    {0},
};
