// The custom forms, and parts of forms, that several dialects share. syntax.h and dialects.h show the text of each.
#include "frontend/mlir/syntax/dialects.h"

#include <string.h>

bool parse_symbol_name(Parser *p, OpDraft *op) {
  const Attr *symbol;
  return parse(p, "%s", &symbol) && add_attr(p, op, "sym_name", attr_string(p->context, symbol->string));
}

void print_symbol_name(Printer *p, const Op *op) { print(p, " %a", attr_symbol(p->context, symbol_name(op))); }

bool parse_enum(Parser *p, OpDraft *op, const char *name, const char *prefix) {
  Text text = {.arena = p->scratch};
  text_add(&text, prefix);
  return (sees(p, "<") || expect(p, "<")) && lex_skip_brackets(&p->lexer, &text) &&
         add_attr(p, op, name, attr_text(p->context, ATTR_OPAQUE, text.chars, text.size));
}

void print_enum(Printer *p, const Op *op, const char *name, const char *keyword) {
  const Attr *attr = op_attr(op, name);
  if (attr) print(p, " %s%s", keyword, strchr(attr->string, '<'));
}

bool parse_condition(Parser *p, OpDraft *op) {
  Ref condition;
  return parse_ref(p, &condition) && add_operand(p, op, condition, type_integer(p->context, 1));
}

bool parse_yield(Parser *p, OpDraft *op) { return parse(p, "%D", op) && parse_typed_operands(p, op); }

void print_yield(Printer *p, const Op *op) {
  print(p, "%D", op, "");
  print_typed_operands(p, operands_from(op, 0));
}

bool parse_int_list_attr(Parser *p, OpDraft *op, const char *name) {
  Int64List list = {0};
  return expect(p, name) && parse(p, "= %I", &list) &&
         add_attr(p, op, name, attr_i64s(p->context, list.items, list.count));
}

bool parse_unit_attr(Parser *p, OpDraft *op, const char *name) {
  return !consume(p, name) || add_attr(p, op, name, attr_unit(p->context));
}

void print_unit_attr(Printer *p, const Op *op, const char *name) {
  if (op_attr(op, name)) print(p, " %s", name);
}

bool parse_functional_signature(Parser *p, OpDraft *op, RefList refs) {
  TypeList inputs = {0};
  return parse(p, "%D : ( %T )", op, &inputs) && add_typed_operands(p, op, refs, inputs) && expect(p, "->") &&
         parse_result_types(p, &op->results);
}

void print_functional_signature(Printer *p, const Op *op, const char *elided) {
  print(p, "%D : ", op, elided);
  print_functional_type(p, op);
}

bool parse_operand_and_type(Parser *p, OpDraft *op) {
  Ref operand;
  const Type *type;
  return parse(p, "%v %D : %t", &operand, op, &type) && add_operand(p, op, operand, type);
}

void print_operand_and_type(Printer *p, const Op *op) {
  print(p, " %v%D : %T", op_source(op), op, "", operands_from(op, 0));
}

bool parse_rank(Parser *p, OpDraft *op) {
  return parse_operand_and_type(p, op) && add_result(p, op, type_index(p->context));
}

bool parse_result_type(Parser *p, OpDraft *op) {
  const Type *type;
  return parse(p, "%D : %t", op, &type) && add_result(p, op, type);
}

// The forms that `memref` and `tensor` share

bool parse_load(Parser *p, OpDraft *op) {
  Ref array;
  RefList indices = {0};
  const Type *type;
  return parse(p, "%v [ %V ] %D : %t", &array, &indices, op, &type) && add_operand(p, op, array, type) &&
         add_index_operands(p, op, indices) && add_result(p, op, type_element(type));
}

void print_load(Printer *p, const Op *op) {
  print(p, " %v[%V]%D : %t", access_memref(op), operands_from(op, 1), op, "", access_memref(op)->type);
}

// In 2019 the dimension was a literal.
bool parse_dim(Parser *p, OpDraft *op) {
  Ref array, dim = {0};
  int64_t literal = 0;
  const Type *type, *index = type_index(p->context);
  return parse(p, "%D %v ,", op, &array) && (sees(p, "%") ? parse_ref(p, &dim) : parse(p, "%i", &literal)) &&
         parse(p, "%D : %t", op, &type) && add_operand(p, op, array, type) && add_result(p, op, index) &&
         (dim.name ? add_operand(p, op, dim, index)
                   : add_constant_operand(p, op, attr_scalar(p->context, index, literal)));
}

void print_dim(Printer *p, const Op *op) { print(p, "%D %V : %t", op, "", operands_from(op, 0), op_source(op)->type); }

bool parse_view_types(Parser *p, OpDraft *op, Ref source, const char *keyword) {
  const Type *from, *to;
  return parse(p, "%D : %t", op, &from) && expect(p, keyword) && parse_type(p, &to) &&
         add_operand(p, op, source, from) && add_result(p, op, to);
}

void print_view_types(Printer *p, const Op *op, const char *elided, const char *keyword) {
  print(p, "%D : %t %s %R", op, elided, op_source(op)->type, keyword, op);
}

bool parse_subview(Parser *p, OpDraft *op) {
  Ref source;
  SliceRefs slice;
  return parse_ref(p, &source) && parse_slice(p, op, &slice) && parse_view_types(p, op, source, "to") &&
         end_segment(p, op) && add_slice_operands(p, op, slice);
}

void print_subview(Printer *p, const Op *op) {
  print(p, " %v", op_source(op));
  print_slice(p, op, 1);
  print_view_types(p, op, SLICE_LISTS, "to");
}

static bool parse_reassociation(Parser *p, OpDraft *op, Ref *source) {
  const Attr *groups;
  return parse(p, "%v %a", source, &groups) && add_attr(p, op, "reassociation", groups);
}

bool parse_collapse_shape(Parser *p, OpDraft *op) {
  Ref source;
  return parse_reassociation(p, op, &source) && parse_view_types(p, op, source, "into");
}

void print_collapse_shape(Printer *p, const Op *op) {
  print(p, " %v %a", op_source(op), op_attr(op, "reassociation"));
  print_view_types(p, op, "reassociation", "into");
}

// Before MLIR 19 there was no `output_shape`; a static result type implies it.
static bool imply_output_shape(Parser *p, OpDraft *op) {
  const Type *type = op->results.items[0];
  if (!type_is_shaped(type) || type->rank == UNRANKED || type_dynamic_size_count(type))
    return PARSE_ERROR(p, op->loc, "'%s' needs 'output_shape [...]' for a result without static sizes", op->name);
  const Attr *sizes = attr_i64s(p->context, type->sizes, (int)type->rank);
  return add_attr(p, op, "static_output_shape", sizes);
}

bool parse_expand_shape(Parser *p, OpDraft *op) {
  Ref source;
  RefList sizes = {0};
  if (!parse_reassociation(p, op, &source)) return false;
  if (!consume(p, "output_shape")) return parse_view_types(p, op, source, "into") && imply_output_shape(p, op);
  return parse_mixed_list(p, op, "static_output_shape", &sizes) && parse_view_types(p, op, source, "into") &&
         add_index_operands(p, op, sizes);
}

void print_expand_shape(Printer *p, const Op *op) {
  print(p, " %v %a output_shape ", op_source(op), op_attr(op, "reassociation"));
  print_mixed_list(p, op_attr(op, "static_output_shape"), operands_from(op, 1));
  print_view_types(p, op, "reassociation static_output_shape", "into");
}
