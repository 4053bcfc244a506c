// The standard ops of 2019 to 2022. Each is one of today's under an old name, bare or after `std.`.
#include "frontend/mlir/syntax/syntax.h"

#include <string.h>

static const struct {
  const char *name;
  OpKind kind;
} renamed[] = {
    {"divis", OP_DIVSI},
    {"diviu", OP_DIVUI},
    {"remis", OP_REMSI},
    {"remiu", OP_REMUI},
    {"divi_signed", OP_DIVSI},
    {"divi_unsigned", OP_DIVUI},
    {"remi_signed", OP_REMSI},
    {"remi_unsigned", OP_REMUI},
    {"and", OP_ANDI},
    {"or", OP_ORI},
    {"xor", OP_XORI},
    {"shlis", OP_SHLI},
    {"shift_left", OP_SHLI},
    {"shift_right_signed", OP_SHRSI},
    {"shift_right_unsigned", OP_SHRUI},
    {"sexti", OP_EXTSI},
    {"zexti", OP_EXTUI},
    {"fpext", OP_EXTF},
    {"fptrunc", OP_TRUNCF},
    {"tensor_cast", OP_TENSOR_CAST},
    {"memref_cast", OP_MEMREF_CAST},
    {"arith.maxf", OP_MAXIMUMF},
    {"arith.minf", OP_MINIMUMF},
    {"math.abs", OP_ABSF},
    {"vector.fma", OP_FMA},
};

// The dialects into which the other ops moved with their names.
static const char *const heirs[] = {"func", "builtin", "arith", "std", "memref", "cf", "math"};

const char *modern_op_name(Parser *p, const char *name) {
  const char *bare = strncmp(name, "std.", strlen("std.")) == 0 ? name + strlen("std.") : name;
  for (int i = 0; i < COUNT_OF(renamed); i++)
    if (strcmp(bare, renamed[i].name) == 0) return intern_string(p->context, op_infos[renamed[i].kind].name);
  for (int i = 0; i < COUNT_OF(heirs); i++) {
    const char *moved = intern_string(p->context, arena_printf(p->scratch, "%s.%s", heirs[i], bare));
    if (map_get(&p->syntax_by_name, moved)) return moved;
  }
  return name;
}

static bool acts_on(const Draft *op, TypeKind kind) {
  const Type *type = op->operands.count ? op->operands.items[0]->type : NULL;
  return type && type->kind == kind;
}

// One `dim` served memrefs and tensors. Its generic form had the dimension as an attribute.
static bool finish_dim(Parser *p, Draft *op) {
  if (acts_on(op, TYPE_TENSOR)) op->kind = OP_TENSOR_DIM;
  const Attr *dim = draft_take_attr(op, "index");
  return !dim || dim->kind != ATTR_SCALAR ||
         add_constant_operand(p, op, attr_scalar(p->context, type_index(p->context), dim->integer));
}

// One `extract_element` served tensors and vectors.
static bool finish_extract_element(Parser *p, Draft *op) {
  if (!acts_on(op, TYPE_VECTOR)) return true;
  op->kind = OP_VECTOR_EXTRACT;
  Int64List position = {0};
  for (int i = 1; i < op->operands.count; i++) VEC_PUSH(p->scratch, &position, DYNAMIC);
  return add_attr(p, op, "static_position", attr_i64s(p->context, position.items, position.count));
}

const Syntax std_syntax[] = {
    {OP_DIM, parse_dim, .other_name = "std.dim", .finish = finish_dim},
    {OP_TENSOR_EXTRACT, parse_load, .other_name = "std.extract_element", .finish = finish_extract_element},
    {0},
};
