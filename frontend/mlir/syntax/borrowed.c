// Ops that exporters borrow from dialects which we otherwise lack. Each is read as the op that means the same.
//   %c = index.mul %a, %b      %c = arith.muli %a, %b : index
#include "frontend/mlir/syntax/syntax.h"

#include <stdio.h>

static bool parse_index_binary(Parser *p, Draft *op) {
  RefList operands = {0};
  return parse(p, "%V %D", &operands, op) && add_index_operands(p, op, operands) &&
         add_result(p, op, type_index(p->context));
}

static bool parse_index_comparison(Parser *p, Draft *op) {
  RefList operands = {0};
  return parse_predicate(p, op) && parse(p, "( %V ) %D", &operands, op) && add_index_operands(p, op, operands) &&
         add_result(p, op, type_integer(p->context, 1));
}

// The generic form has `pred = #index<cmp_predicate slt>`.
static bool finish_index_comparison(Parser *p, Draft *op) {
  const Attr *predicate = draft_take_attr(op, "pred");
  char word[8];
  if (!predicate) return true;
  return (predicate->kind == ATTR_OPAQUE && sscanf(predicate->string, "#index<cmp_predicate %7[a-z]", word) == 1 &&
          add_predicate(p, op, word)) ||
         PARSE_ERROR(p, op->loc, "'%s' needs a predicate such as 'eq', 'slt' or 'uge'", op->name);
}

static bool parse_bool_constant(Parser *p, Draft *op) {
  const Attr *value;
  return parse(p, "%D %a", op, &value) && add_attr(p, op, "value", value) &&
         add_result(p, op, type_integer(p->context, 1));
}

static bool parse_index_width(Parser *p, Draft *op) {
  return parse(p, "%D", op) && add_result(p, op, type_index(p->context));
}

static bool finish_index_width(Parser *p, Draft *op) {
  const Type *index = type_index(p->context);
  return add_attr(p, op, "value", attr_scalar(p->context, index, index->bits));
}

static bool parse_index_constant(Parser *p, Draft *op) {
  int64_t value;
  const Type *index = type_index(p->context);
  return parse(p, "%D %i", op, &value) && add_attr(p, op, "value", attr_scalar(p->context, index, value)) &&
         add_result(p, op, index);
}

// The generic form spells out the only value that there is.
static bool finish_poison(Parser *p, Draft *op) {
  (void)p;
  draft_take_attr(op, "value");
  return true;
}

#define INDEX_BINARY(kind, name) {kind, parse_index_binary, .other_name = "index." name}

const Syntax borrowed_syntax[] = {
    INDEX_BINARY(OP_ADDI, "add"),
    INDEX_BINARY(OP_SUBI, "sub"),
    INDEX_BINARY(OP_MULI, "mul"),
    INDEX_BINARY(OP_DIVSI, "divs"),
    INDEX_BINARY(OP_DIVUI, "divu"),
    INDEX_BINARY(OP_CEILDIVSI, "ceildivs"),
    INDEX_BINARY(OP_CEILDIVUI, "ceildivu"),
    INDEX_BINARY(OP_FLOORDIVSI, "floordivs"),
    INDEX_BINARY(OP_REMSI, "rems"),
    INDEX_BINARY(OP_REMUI, "remu"),
    INDEX_BINARY(OP_MAXSI, "maxs"),
    INDEX_BINARY(OP_MAXUI, "maxu"),
    INDEX_BINARY(OP_MINSI, "mins"),
    INDEX_BINARY(OP_MINUI, "minu"),
    INDEX_BINARY(OP_SHLI, "shl"),
    INDEX_BINARY(OP_SHRSI, "shrs"),
    INDEX_BINARY(OP_SHRUI, "shru"),
    INDEX_BINARY(OP_ANDI, "and"),
    INDEX_BINARY(OP_ORI, "or"),
    INDEX_BINARY(OP_XORI, "xor"),
    {OP_INDEX_CAST, parse_arithmetic, .other_name = "index.casts"},
    {OP_INDEX_CASTUI, parse_arithmetic, .other_name = "index.castu"},
    {OP_CMPI, parse_index_comparison, .other_name = "index.cmp", .finish = finish_index_comparison},
    {OP_CONSTANT, parse_index_constant, .other_name = "index.constant"},
    {OP_CONSTANT, parse_bool_constant, .other_name = "index.bool.constant"},
    {OP_CONSTANT, parse_index_width, .other_name = "index.sizeof", .finish = finish_index_width},
    {OP_UNDEF, parse_result_type, .other_name = "llvm.mlir.undef"},
    {OP_UNDEF, parse_result_type, .other_name = "ub.poison", .finish = finish_poison},
    {0},
};
