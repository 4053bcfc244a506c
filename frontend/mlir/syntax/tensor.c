// The custom forms of `tensor`. Those that `memref` has too are in forms.c.
#include "frontend/mlir/syntax/dialects.h"

static bool parse_empty(Parser *p, OpDraft *op) {
  RefList sizes = {0};
  const Type *type;
  return parse(p, "( %V ) %D : %t", &sizes, op, &type) && add_index_operands(p, op, sizes) && add_result(p, op, type);
}

static void print_empty(Printer *p, const Op *op) { print(p, "(%V)%D : %R", operands_from(op, 0), op, "", op); }

// `[%m, 4] : tensor<?x4xf32>`, as `tensor.empty` was written in 2022.
static bool parse_init_tensor(Parser *p, OpDraft *op) {
  RefList refs = {0};
  const Type *type;
  if (!parse_mixed_list(p, op, "static_sizes", &refs) || !parse(p, "%D : %t", op, &type)) return false;
  const Attr *sizes = draft_take_attr(op, "static_sizes");
  if (type->kind != TYPE_TENSOR || type != type_tensor(p->context, type->element, sizes->ints, sizes->count))
    return PARSE_ERROR(p, op->loc, "'%s' needs a tensor type with the sizes that it lists", op->name);
  return add_index_operands(p, op, refs) && add_result(p, op, type);
}

// %x into %t[%i, %j] : T
static bool parse_insert(Parser *p, OpDraft *op) {
  Ref scalar, tensor;
  RefList indices = {0};
  const Type *type;
  return parse(p, "%v into %v [ %V ] %D : %t", &scalar, &tensor, &indices, op, &type) &&
         add_operand(p, op, scalar, type_element(type)) && add_operand(p, op, tensor, type) &&
         add_index_operands(p, op, indices) && add_result(p, op, type);
}

static void print_insert(Printer *p, const Op *op) {
  print(p, " %v into %v[%V]%D : %R", store_value(op), access_memref(op), operands_from(op, 2), op, "", op);
}

// %part into %whole[OFFSETS] [SIZES] [STRIDES] : T into U
static bool parse_insert_slice(Parser *p, OpDraft *op) {
  Ref part, whole;
  SliceRefs slice = {0};
  const Type *part_type, *whole_type;
  return parse(p, "%v into %v", &part, &whole) && parse_slice(p, op, &slice) &&
         parse(p, "%D : %t into %t", op, &part_type, &whole_type) && add_operand(p, op, part, part_type) &&
         end_segment(p, op) && add_operand(p, op, whole, whole_type) && end_segment(p, op) &&
         add_slice_operands(p, op, slice) && (op->kind == OP_PARALLEL_INSERT_SLICE || add_result(p, op, whole_type));
}

static void print_insert_slice(Printer *p, const Op *op) {
  print(p, " %v into %v", op_source(op), op_destination(op));
  print_slice(p, op, 2);
  print(p, "%D : %t into %t", op, SLICE_LISTS, op_source(op)->type, op_destination(op)->type);
}

static bool parse_reshape(Parser *p, OpDraft *op) {
  RefList refs = {0};
  return parse(p, "%V ( %V )", &refs, &refs) && parse_functional_signature(p, op, refs);
}

static void print_reshape(Printer *p, const Op *op) {
  print(p, " %v(%v)", op_source(op), reshape_shape(op));
  print_functional_signature(p, op, "");
}

// dim(0) %a, %b : (T, U) -> V
static bool parse_concat(Parser *p, OpDraft *op) {
  int64_t dim;
  RefList refs = {0};
  return parse(p, "dim ( %i ) %V", &dim, &refs) && add_attr(p, op, "dim", attr_i64(p->context, dim)) &&
         parse_functional_signature(p, op, refs);
}

static void print_concat(Printer *p, const Op *op) {
  print(p, " dim(%i) %V", op_int_attr(op, "dim", 0), operands_from(op, 0));
  print_functional_signature(p, op, "dim");
}

// %x padding_value(%zero : T) outer_dims_perm = […] inner_dims_pos = […] inner_tiles = […] into %y : T -> U
static bool parse_packing(Parser *p, OpDraft *op) {
  Ref source, init;
  RefList padding = {0}, tiles = {0};
  TypeList padding_types = {0};
  const Type *source_type, *init_type;
  bool packs = op->kind == OP_TENSOR_PACK;
  if (!parse_ref(p, &source)) return false;
  if (packs && consume(p, "padding_value") && !parse(p, "( %V : %T )", &padding, &padding_types)) return false;
  if (sees(p, "outer_dims_perm") && !parse_int_list_attr(p, op, "outer_dims_perm")) return false;
  if (!parse_int_list_attr(p, op, "inner_dims_pos") || !parse(p, "inner_tiles =") ||
      !parse_mixed_list(p, op, "static_inner_tiles", &tiles) ||
      !parse(p, "into %v %D : %t -> %t", &init, op, &source_type, &init_type))
    return false;
  int64_t segments[] = {1, 1, padding.count, tiles.count};
  if (packs) add_attr(p, op, "operandSegmentSizes", attr_ints(p->context, type_integer(p->context, 32), segments, 4));
  return add_operand(p, op, source, source_type) && add_operand(p, op, init, init_type) &&
         add_typed_operands(p, op, padding, padding_types) && add_index_operands(p, op, tiles) &&
         add_result(p, op, init_type);
}

#define PACKING_LISTS "inner_dims_pos outer_dims_perm static_inner_tiles"

static void print_packing(Printer *p, const Op *op) {
  int padding_count = op->kind == OP_TENSOR_PACK ? op_segment(op, 2).count : 0;
  print(p, " %v", op_source(op));
  if (padding_count) print(p, " padding_value(%v : %t)", pack_padding(op), pack_padding(op)->type);
  if (op_attr(op, "outer_dims_perm")) print(p, " outer_dims_perm = %I", op_attr(op, "outer_dims_perm"));
  print(p, " inner_dims_pos = %I inner_tiles = ", op_attr(op, "inner_dims_pos"));
  print_mixed_list(p, op_attr(op, "static_inner_tiles"), operands_from(op, 2 + padding_count));
  print(p, " into %v%D : %t -> %R", op_destination(op), op, PACKING_LISTS, op_source(op)->type, op);
}

static bool parse_from_elements(Parser *p, OpDraft *op) {
  RefList elements = {0};
  const Type *type;
  return parse(p, "%V %D : %t", &elements, op, &type) && add_operands(p, op, elements, type_element(type)) &&
         add_result(p, op, type);
}

static void print_from_elements(Printer *p, const Op *op) { print(p, " %V%D : %R", operands_from(op, 0), op, "", op); }

static bool parse_splat(Parser *p, OpDraft *op) {
  Ref element;
  RefList sizes = {0};
  const Type *type;
  if (!parse_ref(p, &element) || (consume(p, "[") && !parse(p, "%V ]", &sizes))) return false;
  return parse(p, "%D : %t", op, &type) && add_operand(p, op, element, type_element(type)) &&
         add_index_operands(p, op, sizes) && add_result(p, op, type);
}

static void print_splat(Printer *p, const Op *op) {
  print(p, " %v", op_source(op));
  if (op->operand_count > 1) print(p, "[%V]", operands_from(op, 1));
  print(p, "%D : %R", op, "", op);
}

static bool parse_generate(Parser *p, OpDraft *op) {
  RefList sizes = {0};
  const Type *type;
  return parse_refs(p, &sizes) && add_index_operands(p, op, sizes) && parse_region(p, op, (NamedArgumentList){0}) &&
         parse(p, "%D : %t", op, &type) && add_result(p, op, type);
}

static void print_generate(Printer *p, const Op *op) {
  if (op->operand_count) print(p, " %V", operands_from(op, 0));
  print_region(p, &op->regions[0], REGION_PLAIN);
  print(p, "%D : %R", op, "", op);
}

// %x nofold low[0, %a] high[1, %b] {…} : T to U
static bool parse_pad(Parser *p, OpDraft *op) {
  Ref source;
  RefList low = {0}, high = {0};
  const Type *source_type, *result_type;
  return parse_ref(p, &source) && parse_unit_attr(p, op, "nofold") && expect(p, "low") &&
         parse_mixed_list(p, op, "static_low", &low) && expect(p, "high") &&
         parse_mixed_list(p, op, "static_high", &high) && parse_region(p, op, (NamedArgumentList){0}) &&
         parse(p, "%D : %t to %t", op, &source_type, &result_type) && add_operand(p, op, source, source_type) &&
         end_segment(p, op) && add_index_operands(p, op, low) && end_segment(p, op) &&
         add_index_operands(p, op, high) && end_segment(p, op) && add_result(p, op, result_type);
}

#define PAD_PROPERTIES "nofold static_high static_low"

static void print_pad(Printer *p, const Op *op) {
  print(p, " %v", op_source(op));
  print_unit_attr(p, op, "nofold");
  print(p, " low");
  print_mixed_list(p, op_attr(op, "static_low"), operands_in(op, 1));
  print(p, " high");
  print_mixed_list(p, op_attr(op, "static_high"), operands_in(op, 2));
  print_region(p, &op->regions[0], REGION_PLAIN);
  print(p, "%D : %t to %R", op, PAD_PROPERTIES, op_source(op)->type, op);
}

static bool acts_on(const OpDraft *op, TypeKind kind) {
  const Type *type = op->operands.count ? op->operands.items[0]->type : NULL;
  return type && type->kind == kind;
}

// Until 2021 one `dim` served memrefs and tensors. Its generic form had the dimension as an attribute.
static bool finish_dim(Parser *p, OpDraft *op) {
  if (acts_on(op, TYPE_TENSOR)) op->kind = OP_TENSOR_DIM;
  const Attr *dim = draft_take_attr(op, "index");
  return !dim || dim->kind != ATTR_SCALAR ||
         add_constant_operand(p, op, attr_scalar(p->context, type_index(p->context), dim->integer));
}

// Until 2021 one `extract_element` served tensors and vectors.
static bool finish_extract_element(Parser *p, OpDraft *op) {
  if (!acts_on(op, TYPE_VECTOR)) return true;
  op->kind = OP_VECTOR_EXTRACT;
  Int64List position = {0};
  for (int i = 1; i < op->operands.count; i++) VEC_PUSH(p->scratch, &position, DYNAMIC);
  return add_attr(p, op, "static_position", attr_i64s(p->context, position.items, position.count));
}

const Syntax tensor_syntax[] = {
    {OP_TENSOR_EMPTY, parse_empty, .print = print_empty},
    {OP_TENSOR_EMPTY, parse_init_tensor, .other_name = "linalg.init_tensor"},
    {OP_TENSOR_DIM, parse_dim, .print = print_dim},
    {OP_TENSOR_RANK, parse_rank, .print = print_operand_and_type},
    {OP_TENSOR_EXTRACT, parse_load, .print = print_load},
    {OP_TENSOR_INSERT, parse_insert, .print = print_insert},
    {OP_EXTRACT_SLICE, parse_subview, print_subview, .properties = SLICE_LISTS},
    {OP_INSERT_SLICE, parse_insert_slice, print_insert_slice, .properties = SLICE_LISTS},
    {OP_PARALLEL_INSERT_SLICE, parse_insert_slice, print_insert_slice, .properties = SLICE_LISTS},
    {OP_TENSOR_COLLAPSE_SHAPE, parse_collapse_shape, print_collapse_shape, .properties = "reassociation"},
    {OP_TENSOR_EXPAND_SHAPE, parse_expand_shape, print_expand_shape, .properties = "reassociation static_output_shape"},
    {OP_TENSOR_RESHAPE, parse_reshape, .print = print_reshape},
    {OP_TENSOR_CONCAT, parse_concat, print_concat, .properties = "dim"},
    {OP_TENSOR_PACK, parse_packing, print_packing, .properties = PACKING_LISTS},
    {OP_TENSOR_PACK, parse_packing, .other_name = "linalg.pack"},
    {OP_TENSOR_UNPACK, parse_packing, print_packing, .properties = PACKING_LISTS},
    {OP_TENSOR_UNPACK, parse_packing, .other_name = "linalg.unpack"},
    {OP_TENSOR_FROM_ELEMENTS, parse_from_elements, .print = print_from_elements},
    {OP_TENSOR_SPLAT, parse_splat, .print = print_splat},
    {OP_TENSOR_GENERATE, parse_generate, .print = print_generate},
    {OP_TENSOR_PAD, parse_pad, print_pad, .properties = PAD_PROPERTIES},
    {OP_DIM, parse_dim, .other_name = "std.dim", .finish = finish_dim},
    {OP_TENSOR_EXTRACT, parse_load, .other_name = "std.extract_element", .finish = finish_extract_element},
    {0},
};
