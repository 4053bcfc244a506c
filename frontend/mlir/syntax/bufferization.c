// The custom forms of the ops that connect tensors to memory: `bufferization` and `ml_program`.
#include "frontend/mlir/syntax/dialects.h"

#include <string.h>

// `(%m) copy(%x) size_hint = %n : T`
static bool parse_alloc_tensor(Parser *p, OpDraft *op) {
  RefList sizes = {0}, copy = {0}, hint = {0};
  const Type *type;
  if (!parse(p, "( %V )", &sizes) || (consume(p, "copy") && !parse(p, "( %V )", &copy))) return false;
  if (consume(p, "size_hint") && !parse(p, "= %V", &hint)) return false;
  return parse(p, "%D : %t", op, &type) && add_index_operands(p, op, sizes) && end_segment(p, op) &&
         add_operands(p, op, copy, type) && end_segment(p, op) && add_index_operands(p, op, hint) &&
         end_segment(p, op) && add_result(p, op, type);
}

static void print_alloc_tensor(Printer *p, const Op *op) {
  print(p, "(%V)", operands_in(op, 0));
  if (operands_in(op, 1).count) print(p, " copy(%V)", operands_in(op, 1));
  if (operands_in(op, 2).count) print(p, " size_hint = %V", operands_in(op, 2));
  print(p, "%D : %R", op, "", op);
}

#define CONVERSION_FLAGS "read_only restrict writable"

static bool parse_conversion_flags(Parser *p, OpDraft *op) {
  return parse_unit_attr(p, op, "restrict") && parse_unit_attr(p, op, "writable") &&
         parse_unit_attr(p, op, "read_only");
}

static void print_conversion_flags(Printer *p, const Op *op) {
  print_unit_attr(p, op, "restrict");
  print_unit_attr(p, op, "writable");
  print_unit_attr(p, op, "read_only");
}

// `%x : T to U`. MLIR 19 writes only the memref's type.
static bool parse_conversion(Parser *p, OpDraft *op) {
  Ref source;
  const Type *from, *to;
  if (!parse_ref(p, &source) || !parse_conversion_flags(p, op) || !parse(p, "%D : %t", op, &from)) return false;
  if (consume(p, "to")) return parse_type(p, &to) && add_operand(p, op, source, from) && add_result(p, op, to);
  if (from->kind != TYPE_MEMREF) return PARSE_ERROR(p, op->loc, "'%s' needs a memref type", op->name);
  const Type *tensor = type_tensor(p->context, from->element, from->sizes, (int)from->rank);
  bool gives_tensor = op->kind == OP_BUFFER_TO_TENSOR;
  return add_operand(p, op, source, gives_tensor ? from : tensor) && add_result(p, op, gives_tensor ? tensor : from);
}

static void print_conversion(Printer *p, const Op *op) {
  print(p, " %v", op_source(op));
  print_conversion_flags(p, op);
  const Value *memref = op->kind == OP_BUFFER_TO_TENSOR ? op_source(op) : op_result(op, 0);
  print(p, "%D : %t", op, CONVERSION_FLAGS, memref->type);
}

// `%x in restrict writable %y : (T, U) -> V`
static bool parse_copy_to_destination(Parser *p, OpDraft *op) {
  RefList refs = {0};
  return parse(p, "%V in", &refs) && parse_conversion_flags(p, op) && parse_refs(p, &refs) &&
         parse_functional_signature(p, op, refs);
}

static void print_copy_to_destination(Printer *p, const Op *op) {
  print(p, " %v in", op_source(op));
  print_conversion_flags(p, op);
  print(p, " %v", op_destination(op));
  print_functional_signature(p, op, CONVERSION_FLAGS);
}

// `private mutable @name(dense<0> : T) : T`
static bool parse_global(Parser *p, OpDraft *op) {
  Context *context = p->context;
  const Attr *value;
  const Type *type;
  if (sees(p, "private") || sees(p, "public"))
    add_attr(p, op, "sym_visibility", attr_string(context, lex_word(&p->lexer)));
  if (consume(p, "mutable")) add_attr(p, op, "is_mutable", attr_unit(context));
  if (!parse_symbol_name(p, op)) return false;
  if (consume(p, "(") && !(parse(p, "%a )", &value) && add_attr(p, op, "value", value))) return false;
  return parse(p, ": %t %D", &type, op) && add_attr(p, op, "type", attr_type(context, type));
}

#define GLOBAL_PROPERTIES "is_mutable sym_name sym_visibility type value"

static void print_global(Printer *p, const Op *op) {
  const Attr *visibility = op_attr(op, "sym_visibility");
  print(p, visibility && strcmp(visibility->string, "public") != 0 ? " private" : " public");
  if (op_attr(op, "is_mutable")) print(p, " mutable");
  print_symbol_name(p, op);
  if (op_attr(op, "value")) print(p, "(%a)", op_attr(op, "value"));
  print(p, " : %a%D", op_attr(op, "type"), op, GLOBAL_PROPERTIES);
}

// `@name : T`, or `@name = %x : T` for a store.
static bool parse_global_access(Parser *p, OpDraft *op) {
  const Attr *global;
  Ref value;
  const Type *type;
  bool stores = op->kind == OP_TENSOR_GLOBAL_STORE;
  if (!parse(p, "%s", &global) || (stores && !parse(p, "= %v", &value)) || !parse(p, ": %t %D", &type, op))
    return false;
  return add_attr(p, op, "global", global) && (stores ? add_operand(p, op, value, type) : add_result(p, op, type));
}

static void print_global_access(Printer *p, const Op *op) {
  const Value *value = op->operand_count ? op_source(op) : op_result(op, 0);
  print(p, " %a", op_attr(op, "global"));
  if (op->operand_count) print(p, " = %v", value);
  print(p, " : %t%D", value->type, op, "global");
}

const Syntax bufferization_syntax[] = {
    {OP_ALLOC_TENSOR, parse_alloc_tensor, .print = print_alloc_tensor},
    {OP_DEALLOC_TENSOR, parse_operand_and_type, .print = print_operand_and_type},
    {OP_BUFFER_TO_TENSOR, parse_conversion, print_conversion, .properties = CONVERSION_FLAGS},
    {OP_TENSOR_TO_BUFFER, parse_conversion, print_conversion, .properties = CONVERSION_FLAGS},
    {OP_TENSOR_TO_BUFFER, parse_conversion, .other_name = "bufferization.to_buffer"},
    {OP_COPY_TO_DESTINATION, parse_copy_to_destination, print_copy_to_destination, .properties = CONVERSION_FLAGS},
    {OP_TENSOR_GLOBAL, parse_global, print_global, .properties = GLOBAL_PROPERTIES},
    {OP_TENSOR_GLOBAL_LOAD, parse_global_access, print_global_access, .properties = "global"},
    {OP_TENSOR_GLOBAL_LOAD, parse_global_access, .other_name = "ml_program.global_load_const"},
    {OP_TENSOR_GLOBAL_STORE, parse_global_access, print_global_access, .properties = "global"},
    {0},
};
