// The custom forms of `memref`. Those that `tensor` has too are in forms.c.
#include "frontend/mlir/syntax/dialects.h"

// (%size)[%symbol] : T
static bool parse_alloc(Parser *p, OpDraft *op) {
  RefList sizes = {0}, symbols = {0};
  const Type *type;
  return parse(p, "( %V )", &sizes) && (!sees(p, "[") || parse(p, "[ %V ]", &symbols)) &&
         parse(p, "%D : %t", op, &type) && add_index_operands(p, op, sizes) && end_segment(p, op) &&
         add_index_operands(p, op, symbols) && end_segment(p, op) && add_result(p, op, type);
}

static void print_alloc(Printer *p, const Op *op) { print(p, "(%V)%D : %R", operands_from(op, 0), op, "", op); }

static bool parse_store(Parser *p, OpDraft *op) {
  Ref value, memref;
  RefList indices = {0};
  const Type *type;
  return parse(p, "%v , %v [ %V ] %D : %t", &value, &memref, &indices, op, &type) &&
         add_operand(p, op, value, type_element(type)) && add_operand(p, op, memref, type) &&
         add_index_operands(p, op, indices);
}

static void print_store(Printer *p, const Op *op) {
  print(p, " %V[%V]%D : %t", operands_at(op, 0, 2), operands_from(op, 2), op, "", access_memref(op)->type);
}

// One of two keywords, as a flag.
static bool parse_choice(Parser *p, OpDraft *op, const char *name, const char *if_true, const char *if_false) {
  bool choice = consume(p, if_true);
  return (choice || expect(p, if_false)) &&
         add_attr(p, op, name, attr_scalar(p->context, type_integer(p->context, 1), choice));
}

bool parse_prefetch_hints(Parser *p, OpDraft *op) {
  int64_t locality;
  return expect(p, ",") && parse_choice(p, op, "isWrite", "write", "read") &&
         parse(p, ", locality < %i > ,", &locality) && parse_choice(p, op, "isDataCache", "data", "instr") &&
         add_attr(p, op, "localityHint", attr_scalar(p->context, type_integer(p->context, 32), locality));
}

// %m[%i], read, locality<3>, data : T
static bool parse_prefetch(Parser *p, OpDraft *op) {
  Ref memref;
  RefList indices = {0};
  const Type *type;
  return parse(p, "%v [ %V ]", &memref, &indices) && parse_prefetch_hints(p, op) && parse(p, "%D : %t", op, &type) &&
         add_operand(p, op, memref, type) && add_index_operands(p, op, indices);
}

static void print_prefetch(Printer *p, const Op *op) {
  print(p, " %v[%V], %s, locality<%i>, %s", access_memref(op), operands_from(op, 1),
        op_int_attr(op, "isWrite", 0) ? "write" : "read", op_int_attr(op, "localityHint", 0),
        op_int_attr(op, "isDataCache", 0) ? "data" : "instr");
  print(p, "%D : %t", op, "isDataCache isWrite localityHint", access_memref(op)->type);
}

static bool parse_copy(Parser *p, OpDraft *op) {
  Ref from, to;
  const Type *from_type, *to_type;
  return parse(p, "%v , %v %D : %t to %t", &from, &to, op, &from_type, &to_type) &&
         add_operand(p, op, from, from_type) && add_operand(p, op, to, to_type);
}

static void print_copy(Printer *p, const Op *op) {
  print(p, " %V%D : %t to %t", operands_from(op, 0), op, "", op_source(op)->type, op_destination(op)->type);
}

static bool parse_reinterpret_cast(Parser *p, OpDraft *op) {
  Ref source;
  SliceRefs slice = {0};
  return parse(p, "%v to offset :", &source) && parse_mixed_list(p, op, "static_offsets", &slice.offsets) &&
         parse(p, ", sizes :") && parse_mixed_list(p, op, "static_sizes", &slice.sizes) && parse(p, ", strides :") &&
         parse_mixed_list(p, op, "static_strides", &slice.strides) && parse_view_types(p, op, source, "to") &&
         end_segment(p, op) && add_slice_operands(p, op, slice);
}

static void print_reinterpret_cast(Printer *p, const Op *op) {
  print(p, " %v to offset: ", op_source(op));
  print_mixed_list(p, op_attr(op, "static_offsets"), operands_in(op, 1));
  print(p, ", sizes: ");
  print_mixed_list(p, op_attr(op, "static_sizes"), operands_in(op, 2));
  print(p, ", strides: ");
  print_mixed_list(p, op_attr(op, "static_strides"), operands_in(op, 3));
  print_view_types(p, op, SLICE_LISTS, "to");
}

// %bytes[%shift][%size] : T to U
static bool parse_byte_view(Parser *p, OpDraft *op) {
  Ref source, shift;
  RefList sizes = {0};
  return parse(p, "%v [ %v ] [ %V ]", &source, &shift, &sizes) && parse_view_types(p, op, source, "to") &&
         add_operand(p, op, shift, type_index(p->context)) && add_index_operands(p, op, sizes);
}

static void print_byte_view(Printer *p, const Op *op) {
  print(p, " %v[%v][%V]", op_source(op), byte_view_shift(op), operands_from(op, 2));
  print_view_types(p, op, "", "to");
}

// %m : T -> U, …
static bool parse_extraction(Parser *p, OpDraft *op) {
  return parse_operand_and_type(p, op) && parse(p, "-> %T %D", &op->results, op);
}

static void print_extraction(Printer *p, const Op *op) {
  print(p, " %v : %T -> %R%D", op_source(op), operands_from(op, 0), op, op, "");
}

static bool parse_initial_value(Parser *p, OpDraft *op, const Type *memref) {
  const Attr *value = attr_unit(p->context);
  if (consume(p, "uninitialized")) return add_attr(p, op, "initial_value", value);
  if (memref->rank == UNRANKED || type_element_count(memref) == DYNAMIC || !type_is_number(memref->element))
    return PARSE_ERROR(p, op->loc, "a global needs static sizes and scalar elements");
  return parse_elements_of(p, type_tensor(p->context, memref->element, memref->sizes, (int)memref->rank), &value) &&
         add_attr(p, op, "initial_value", value);
}

// "private" constant @name : T = dense<…>
static bool parse_global(Parser *p, OpDraft *op) {
  const Attr *visibility = NULL;
  const Type *type;
  if (sees(p, "\"") && !parse_attr(p, &visibility)) return false;
  if (consume(p, "constant")) add_attr(p, op, "constant", attr_unit(p->context));
  return add_attr(p, op, "sym_visibility", visibility) && parse_symbol_name(p, op) && expect(p, ":") &&
         parse_type_of(p, TYPE_MEMREF, "a memref type", &type) &&
         add_attr(p, op, "type", attr_type(p->context, type)) &&
         (!consume(p, "=") || parse_initial_value(p, op, type)) && parse(p, "%D", op);
}

static void print_global(Printer *p, const Op *op) {
  const Attr *visibility = op_attr(op, "sym_visibility"), *value = op_attr(op, "initial_value");
  if (visibility) print(p, " %a", visibility);
  if (op_attr(op, "constant")) print(p, " constant");
  print_symbol_name(p, op);
  print(p, " : %a", op_attr(op, "type"));
  if (value) print(p, value->kind == ATTR_UNIT ? " = uninitialized" : " = ");
  if (value && value->kind == ATTR_DENSE) print_dense(p, value);
  print(p, "%D", op, "constant initial_value sym_name sym_visibility type");
}

static bool parse_get_global(Parser *p, OpDraft *op) {
  const Attr *name;
  const Type *type;
  return parse(p, "%s : %t %D", &name, &type, op) && add_attr(p, op, "name", name) && add_result(p, op, type);
}

static void print_get_global(Printer *p, const Op *op) { print(p, " %a : %R%D", op_attr(op, "name"), op, op, "name"); }

const Syntax memref_syntax[] = {
    {OP_ALLOC, parse_alloc, print_alloc, .properties = "alignment"},
    {OP_ALLOCA, parse_alloc, print_alloc, .properties = "alignment"},
    {OP_DEALLOC, parse_operand_and_type, print_operand_and_type, .properties = NULL},
    {OP_LOAD, parse_load, print_load, .properties = "nontemporal"},
    {OP_STORE, parse_store, print_store, .properties = "nontemporal"},
    {OP_DIM, parse_dim, print_dim, .properties = NULL},
    {OP_RANK, parse_rank, print_operand_and_type, .properties = NULL},
    {OP_PREFETCH, parse_prefetch, print_prefetch, .properties = "isDataCache isWrite localityHint"},
    {OP_MEMREF_COPY, parse_copy, print_copy, .properties = NULL},
    {OP_SUBVIEW, parse_subview, print_subview, .properties = SLICE_LISTS},
    {OP_REINTERPRET_CAST, parse_reinterpret_cast, print_reinterpret_cast, .properties = SLICE_LISTS},
    {OP_BYTE_VIEW, parse_byte_view, print_byte_view, .properties = NULL},
    {OP_EXPAND_SHAPE, parse_expand_shape, print_expand_shape, .properties = "reassociation static_output_shape"},
    {OP_COLLAPSE_SHAPE, parse_collapse_shape, print_collapse_shape, .properties = "reassociation"},
    {OP_EXTRACT_STRIDED_METADATA, parse_extraction, print_extraction, .properties = NULL},
    {OP_EXTRACT_POINTER, parse_extraction, print_extraction, .properties = NULL},
    {OP_GLOBAL, parse_global, print_global,
     .properties = "alignment constant initial_value sym_name sym_visibility type"},
    {OP_GET_GLOBAL, parse_get_global, print_get_global, .properties = "name"},
    {0},
};
