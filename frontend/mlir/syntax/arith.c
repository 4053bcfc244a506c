// The custom forms of `arith`, `math` and `complex`. Nearly all are regular, and follow from the op's row in the table.
#include "frontend/mlir/syntax/syntax.h"
#include "sair/dialects/dialects.h"

#include <string.h>

// Each is indexed by the value of its attribute.
static const char *const int_predicates[] = {"eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge", NULL};
static const char *const float_predicates[] = {"false", "oeq", "ogt", "oge", "olt", "ole", "one",  "ord", "ueq",
                                               "ugt",   "uge", "ult", "ule", "une", "uno", "true", NULL};

static const char *const *predicates_of(OpKind kind) { return kind == OP_CMPI ? int_predicates : float_predicates; }

bool parse_enum(Parser *p, Draft *op, const char *name, const char *prefix) {
  Text text = {.arena = p->scratch};
  text_add(&text, prefix);
  return (sees(p, "<") || expect(p, "<")) && lex_skip_brackets(&p->lexer, &text) &&
         add_attr(p, op, name, attr_text(p->context, ATTR_OPAQUE, text.chars, text.size));
}

void print_enum(Printer *p, const Op *op, const char *name, const char *keyword) {
  const Attr *attr = op_attr(op, name);
  if (attr) print(p, " %s%s", keyword, strchr(attr->string, '<'));
}

bool parse_flags(Parser *p, Draft *op) {
  // These two only promise something of the operands, which no step relies on.
  if (!consume(p, "exact")) consume(p, "nneg");
  if (consume(p, "overflow")) return parse_enum(p, op, "overflowFlags", "#arith.overflow");
  return !consume(p, "fastmath") || parse_enum(p, op, "fastmath", "#arith.fastmath");
}

// The generic form spells out the default, which is stored as no attribute.
bool finish_flags(Parser *p, Draft *op) {
  static const char *const names[] = {"fastmath", "overflowFlags"};
  draft_take_attr(op, "isExact");
  draft_take_attr(op, "nonNeg");
  for (int i = 0; i < COUNT_OF(names); i++) {
    const Attr *flags = draft_take_attr(op, names[i]);
    if (flags && (flags->kind != ATTR_OPAQUE || !strstr(flags->string, "<none>"))) add_attr(p, op, names[i], flags);
  }
  return true;
}

static void print_flags(Printer *p, const Op *op) {
  print_enum(p, op, "overflowFlags", "overflow");
  print_enum(p, op, "fastmath", "fastmath");
  print(p, "%D", op, op_infos[op->kind].syntax == SYNTAX_COMPARE ? "fastmath predicate" : "fastmath overflowFlags");
}

bool add_predicate(Parser *p, Draft *op, const char *word) {
  const char *const *predicates = predicates_of(op->kind);
  for (int i = 0; predicates[i]; i++)
    if (strcmp(word, predicates[i]) == 0) return add_attr(p, op, "predicate", attr_i64(p->context, i));
  return false;
}

// It was a string until 2021.
bool parse_predicate(Parser *p, Draft *op) {
  Lexer start = p->lexer;
  const char *word;
  if (!parse_key(p, "a predicate", &word)) return false;
  if (add_predicate(p, op, word)) return true;
  return lex_expected(&start, op->kind == OP_CMPI ? "a predicate such as 'eq', 'slt' or 'uge'"
                                                  : "a predicate such as 'oeq', 'olt' or 'une'");
}

// The type that is written is always the complex one.
static bool add_complex_types(Parser *p, Draft *op, RefList operands, const Type *type) {
  if (!type_is_complex(type))
    return PARSE_ERROR(p, op->loc, "'%s' needs a complex type, but has %s", op->name, type_spelling(p->context, type));
  if (op->kind == OP_COMPLEX_CREATE) type = type->element;
  return add_operands(p, op, operands, type) && add_result(p, op, complex_result_type(p->context, op->kind, type));
}

bool parse_arithmetic(Parser *p, Draft *op) {
  OpSyntax syntax = op_infos[op->kind].syntax;
  RefList operands = {0};
  const Type *type;
  if (syntax == SYNTAX_COMPARE && !(parse_predicate(p, op) && expect(p, ","))) return false;
  if (!parse_refs(p, &operands)) return false;
  if (op->kind == OP_TRUNCF) consume(p, "to_nearest_even");
  if (!parse_flags(p, op) || !parse(p, "%D : %t", op, &type)) return false;
  if (types_are_complex(op_infos[op->kind].types)) return add_complex_types(p, op, operands, type);
  if (!add_operands(p, op, operands, type)) return false;
  if (syntax == SYNTAX_CAST && !parse(p, "to %t", &type)) return false;
  if (syntax == SYNTAX_COMPARE) type = type_with_element(p->context, type, type_integer(p->context, 1));
  return add_result(p, op, type);
}

void print_arithmetic(Printer *p, const Op *op) {
  OpSyntax syntax = op_infos[op->kind].syntax;
  if (syntax == SYNTAX_COMPARE) print(p, " %s,", predicates_of(op->kind)[op_int_attr(op, "predicate", 0)]);
  print(p, " %V", operands_from(op, 0));
  print_flags(p, op);
  const Value *typed = op->kind == OP_COMPLEX_CREATE ? op->results : op_operand(op, 0);
  print(p, syntax == SYNTAX_CAST ? " : %t to %R" : " : %t", typed->type, op);
}

static bool parse_constant(Parser *p, Draft *op) {
  const Attr *value;
  if (!parse(p, "%D", op)) return false;
  Lexer start = p->lexer;
  if (!parse_attr(p, &value)) return false;
  if (value->kind != ATTR_SCALAR && value->kind != ATTR_DENSE) return lex_expected(&start, "a number or 'dense<…>'");
  if (value->type->bits == 1 && consume(p, ":") && !expect(p, "i1")) return false;
  return add_attr(p, op, "value", value) && add_result(p, op, value->type);
}

static void print_constant(Printer *p, const Op *op) { print(p, "%D %a", op, "value", op_attr(op, "value")); }

// [1.0, 2.0] : complex<f64>
static bool parse_complex_constant(Parser *p, Draft *op) {
  const Attr *parts;
  return parse(p, "%a %D", &parts, op) && add_attr(p, op, "value", parts) && parse_result_type(p, op);
}

static void print_complex_constant(Printer *p, const Op *op) {
  print(p, " %a%D : %R", op_attr(op, "value"), op, "value", op);
}

// %c, %a, %b : T, or with the condition's type first. In 2019 a condition of T's shape went without saying.
static bool parse_select(Parser *p, Draft *op) {
  Ref condition;
  RefList choices = {0};
  const Type *condition_type = NULL, *type;
  if (!parse(p, "%v , %V %D : %t", &condition, &choices, op, &type)) return false;
  if (consume(p, ",")) {
    condition_type = type;
    if (!parse_type(p, &type)) return false;
  }
  return add_operand(p, op, condition, condition_type) && add_operands(p, op, choices, type) && add_result(p, op, type);
}

static void print_select(Printer *p, const Op *op) {
  const Type *condition = op_operand(op, 0)->type;
  print(p, " %V%D : ", operands_from(op, 0), op, "");
  if (type_is_shaped(condition)) print(p, "%t, ", condition);
  print(p, "%R", op);
}

// %x, %n : T, U
static bool parse_fpowi(Parser *p, Draft *op) {
  RefList operands = {0};
  TypeList types = {0};
  return parse_refs(p, &operands) && parse_flags(p, op) && parse(p, "%D : %T", op, &types) &&
         add_typed_operands(p, op, operands, types) && add_result(p, op, types.items[0]);
}

static void print_fpowi(Printer *p, const Op *op) {
  print(p, " %V", operands_from(op, 0));
  print_flags(p, op);
  print(p, " : %T", operands_from(op, 0));
}

const Syntax arith_syntax[] = {
    {OP_CONSTANT, parse_constant, print_constant, .properties = "value"},
    {OP_COMPLEX_CONSTANT, parse_complex_constant, print_complex_constant, .properties = "value"},
    {OP_SELECT, parse_select, print_select, .properties = NULL},
    {OP_FPOWI, parse_fpowi, print_fpowi, .properties = "fastmath", .finish = finish_flags},
    {0},
};
