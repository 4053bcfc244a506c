// The custom forms of `arith`, `math` and `complex`. Nearly all are regular: one pair of functions reads and prints
// them, by what the op's row in sair/ops says.
//   %c = arith.addf %a, %b fastmath<fast> : f32      %c = arith.cmpi slt, %a, %b : i32
#include "frontend/mlir/syntax/dialects.h"

#include <stdio.h>
#include <string.h>

// Both lists are indexed by the value of the attribute `predicate`.
static const char *const int_predicates[] = {"eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge", NULL};
static const char *const float_predicates[] = {"false", "oeq", "ogt", "oge", "olt", "ole", "one",  "ord", "ueq",
                                               "ugt",   "uge", "ult", "ule", "une", "uno", "true", NULL};

static const char *const *predicates_of(OpKind kind) { return kind == OP_CMPI ? int_predicates : float_predicates; }

bool parse_flags(Parser *p, OpDraft *op) {
  // These two only promise something of the operands. No pass relies on that, so they are dropped.
  if (!consume(p, "exact")) consume(p, "nneg");
  if (consume(p, "overflow")) return parse_enum(p, op, "overflowFlags", "#arith.overflow");
  return !consume(p, "fastmath") || parse_enum(p, op, "fastmath", "#arith.fastmath");
}

// The generic form spells out `<none>`, which is stored as no attribute.
bool finish_flags(Parser *p, OpDraft *op) {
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

// Returns false, with no error, if `word` names no predicate of the op.
static bool add_predicate(Parser *p, OpDraft *op, const char *word) {
  const char *const *predicates = predicates_of(op->kind);
  for (int i = 0; predicates[i]; i++)
    if (strcmp(word, predicates[i]) == 0) return add_attr(p, op, "predicate", attr_i64(p->context, i));
  return false;
}

// A predicate was a string until 2021.
static bool parse_predicate(Parser *p, OpDraft *op) {
  Lexer start = p->lexer;
  const char *word;
  if (!parse_key(p, "a predicate", &word)) return false;
  if (add_predicate(p, op, word)) return true;
  return lex_expected(&start, op->kind == OP_CMPI ? "a predicate such as 'eq', 'slt' or 'uge'"
                                                  : "a predicate such as 'oeq', 'olt' or 'une'");
}

// A `complex` op writes only its complex type, from which those of its real operands or results follow.
static bool add_complex_types(Parser *p, OpDraft *op, RefList operands, const Type *type) {
  if (!type_is_complex(type))
    return PARSE_ERROR(p, op->loc, "'%s' needs a complex type, but has %s", op->name, type_spelling(p->context, type));
  if (op->kind == OP_COMPLEX_CREATE) type = type->element;
  return add_operands(p, op, operands, type) && add_result(p, op, complex_result_type(p->context, op->kind, type));
}

bool parse_arithmetic(Parser *p, OpDraft *op) {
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
  const Value *typed = op->kind == OP_COMPLEX_CREATE ? op->results : op_source(op);
  print(p, syntax == SYNTAX_CAST ? " : %t to %R" : " : %t", typed->type, op);
}

static bool parse_constant(Parser *p, OpDraft *op) {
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
static bool parse_complex_constant(Parser *p, OpDraft *op) {
  const Attr *parts;
  return parse(p, "%a %D", &parts, op) && add_attr(p, op, "value", parts) && parse_result_type(p, op);
}

static void print_complex_constant(Printer *p, const Op *op) {
  print(p, " %a%D : %R", op_attr(op, "value"), op, "value", op);
}

// `%c, %a, %b : T`, or `: CONDITION, T`. In 2019 the condition's type was left out even if it had T's shape.
static bool parse_select(Parser *p, OpDraft *op) {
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
  const Type *condition = select_condition(op)->type;
  print(p, " %V%D : ", operands_from(op, 0), op, "");
  if (type_is_shaped(condition)) print(p, "%t, ", condition);
  print(p, "%R", op);
}

// %x, %n : T, U
static bool parse_fpowi(Parser *p, OpDraft *op) {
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

// Exporters also use a few ops of `index`, `ub` and `llvm`. Each is read as the op of ours that means the same:
//   %c = index.mul %a, %b      →      %c = arith.muli %a, %b : index

static bool parse_index_binary(Parser *p, OpDraft *op) {
  RefList operands = {0};
  return parse(p, "%V %D", &operands, op) && add_index_operands(p, op, operands) &&
         add_result(p, op, type_index(p->context));
}

static bool parse_index_comparison(Parser *p, OpDraft *op) {
  RefList operands = {0};
  return parse_predicate(p, op) && parse(p, "( %V ) %D", &operands, op) && add_index_operands(p, op, operands) &&
         add_result(p, op, type_integer(p->context, 1));
}

// The generic form has `pred = #index<cmp_predicate slt>`.
static bool finish_index_comparison(Parser *p, OpDraft *op) {
  const Attr *predicate = draft_take_attr(op, "pred");
  char word[8];
  if (!predicate) return true;
  return (predicate->kind == ATTR_OPAQUE && sscanf(predicate->string, "#index<cmp_predicate %7[a-z]", word) == 1 &&
          add_predicate(p, op, word)) ||
         PARSE_ERROR(p, op->loc, "'%s' needs a predicate such as 'eq', 'slt' or 'uge'", op->name);
}

static bool parse_bool_constant(Parser *p, OpDraft *op) {
  const Attr *value;
  return parse(p, "%D %a", op, &value) && add_attr(p, op, "value", value) &&
         add_result(p, op, type_integer(p->context, 1));
}

static bool parse_index_width(Parser *p, OpDraft *op) {
  return parse(p, "%D", op) && add_result(p, op, type_index(p->context));
}

static bool finish_index_width(Parser *p, OpDraft *op) {
  const Type *index = type_index(p->context);
  return add_attr(p, op, "value", attr_scalar(p->context, index, index->bits));
}

static bool parse_index_constant(Parser *p, OpDraft *op) {
  int64_t value;
  const Type *index = type_index(p->context);
  return parse(p, "%D %i", op, &value) && add_attr(p, op, "value", attr_scalar(p->context, index, value)) &&
         add_result(p, op, index);
}

// The generic form spells out `#ub.poison`, the only value that there is.
static bool finish_poison(Parser *p, OpDraft *op) {
  (void)p;
  draft_take_attr(op, "value");
  return true;
}

#define INDEX_BINARY(kind, name) {kind, parse_index_binary, .other_name = "index." name}

const Syntax arith_syntax[] = {
    {OP_CONSTANT, parse_constant, print_constant, .properties = "value"},
    {OP_COMPLEX_CONSTANT, parse_complex_constant, print_complex_constant, .properties = "value"},
    {OP_SELECT, parse_select, print_select, .properties = NULL},
    {OP_FPOWI, parse_fpowi, print_fpowi, .properties = "fastmath", .finish = finish_flags},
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
