// The custom forms of the `vector` ops that the IR has. The rest of the dialect is in frontend/mlir/expansions.
#include "frontend/mlir/syntax/dialects.h"

#include <string.h>

// `%m[%i, %j]`, before the type of `%m` is known.
typedef struct {
  Ref array;
  RefList indices;
} IndexedArray;

static bool parse_place(Parser *p, IndexedArray *place) {
  *place = (IndexedArray){0};
  return parse(p, "%v [ %V ]", &place->array, &place->indices);
}

static bool add_place(Parser *p, OpDraft *op, IndexedArray place, const Type *type) {
  return add_operand(p, op, place.array, type) && add_index_operands(p, op, place.indices);
}

// Prints the operands up to the last index, and returns those that follow it.
static OperandRange print_place(Printer *p, const Op *op) {
  int first_index = access_memref_position(op) + 1, rank = (int)access_memref(op)->type->rank;
  print(p, " %V[%V]", operands_at(op, 0, first_index), operands_at(op, first_index, rank));
  return operands_from(op, first_index + rank);
}

static bool parse_vector_load(Parser *p, OpDraft *op) {
  IndexedArray place;
  const Type *memref, *vector;
  return parse_place(p, &place) && parse(p, "%D : %t , %t", op, &memref, &vector) && add_place(p, op, place, memref) &&
         add_result(p, op, vector);
}

static bool parse_vector_store(Parser *p, OpDraft *op) {
  Ref value;
  IndexedArray place;
  const Type *memref, *vector;
  return parse(p, "%v ,", &value) && parse_place(p, &place) && parse(p, "%D : %t , %t", op, &memref, &vector) &&
         add_operand(p, op, value, vector) && add_place(p, op, place, memref);
}

static void print_vector_access(Printer *p, const Op *op) {
  print_place(p, op);
  print(p, "%D : %t, %t", op, "", access_memref(op)->type, (op->result_count ? op->results : store_value(op))->type);
}

static bool has_offsets(OpKind kind) { return kind == OP_VECTOR_GATHER || kind == OP_VECTOR_SCATTER; }

bool parse_masked_access(Parser *p, OpDraft *op) {
  IndexedArray place;
  RefList vectors = {0};
  TypeList types = {0};
  const Type *memref;
  return parse_place(p, &place) && (!has_offsets(op->kind) || parse(p, "[ %V ]", &vectors)) &&
         parse(p, ", %V %D : %t , %T", &vectors, op, &memref, &types) && add_place(p, op, place, memref) &&
         add_typed_operands(p, op, vectors, types) && (!consume(p, "into") || parse_types(p, &op->results));
}

static void print_masked_access(Printer *p, const Op *op) {
  OperandRange vectors = print_place(p, op);
  if (has_offsets(op->kind)) print(p, "[%v]", op_operand(op, vectors.first));
  print(p, ", %V%D : %t, %T", operands_from(op, op->operand_count - 2), op, "", access_memref(op)->type, vectors);
  if (op->result_count) print(p, " into %R", op);
}

// Unless a transfer says otherwise, its vector runs along the last dimensions of its array.
static const Attr *default_permutation(Context *context, const Type *array, const Type *vector) {
  if (array->rank < vector->rank || vector->rank < 0) return NULL;
  const AffineExpr **results = ARENA_NEW(context->arena, const AffineExpr *, vector->rank);
  for (int i = 0; i < vector->rank; i++) results[i] = affine_leaf(context, AFFINE_DIM, array->rank - vector->rank + i);
  return attr_affine_map(context, affine_map(context, (int)array->rank, 0, results, (int)vector->rank));
}

static const Attr *default_in_bounds(Context *context, const Type *vector) {
  if (vector->rank < 0) return NULL;
  const Attr **flags = ARENA_NEW(context->arena, const Attr *, vector->rank);
  for (int i = 0; i < vector->rank; i++) flags[i] = attr_scalar(context, type_integer(context, 1), 0);
  return attr_array(context, flags, (int)vector->rank);
}

// Adds the array and the indices, and the defaults of two attributes. If the array's elements are vectors, those
// attributes leave out their dimensions.
static bool add_transfer_place(Parser *p, OpDraft *op, IndexedArray place, const Type *array, const Type *vector) {
  Type outer = *vector;
  if (type_element(array)->kind == TYPE_VECTOR) outer.rank -= type_element(array)->rank;
  if (!draft_attr(op, "permutation_map"))
    add_attr(p, op, "permutation_map", default_permutation(p->context, array, &outer));
  if (!draft_attr(op, "in_bounds")) add_attr(p, op, "in_bounds", default_in_bounds(p->context, &outer));
  return add_operand(p, op, place.array, array) && end_segment(p, op) && add_index_operands(p, op, place.indices) &&
         end_segment(p, op);
}

static bool parse_transfer_mask(Parser *p, RefList *mask) { return !consume(p, ",") || parse_refs(p, mask); }

// %m[%i], %padding, %mask : ARRAY, VECTOR
static bool parse_transfer_read(Parser *p, OpDraft *op) {
  IndexedArray place;
  Ref padding;
  RefList mask = {0};
  const Type *array, *vector;
  return parse_place(p, &place) && parse(p, ", %v", &padding) && parse_transfer_mask(p, &mask) &&
         parse(p, "%D : %t , %t", op, &array, &vector) && add_transfer_place(p, op, place, array, vector) &&
         add_operand(p, op, padding, type_element(array)) && end_segment(p, op) && add_operands(p, op, mask, NULL) &&
         end_segment(p, op) && add_result(p, op, vector);
}

// %vector, %m[%i], %mask : VECTOR, ARRAY
static bool parse_transfer_write(Parser *p, OpDraft *op) {
  Ref value;
  IndexedArray place;
  RefList mask = {0};
  const Type *array, *vector;
  return parse(p, "%v ,", &value) && parse_place(p, &place) && parse_transfer_mask(p, &mask) &&
         parse(p, "%D : %t , %t", op, &vector, &array) && add_operand(p, op, value, vector) && end_segment(p, op) &&
         add_transfer_place(p, op, place, array, vector) && add_operands(p, op, mask, NULL) && end_segment(p, op) &&
         (array->kind != TYPE_TENSOR || add_result(p, op, array));
}

static void print_transfer(Printer *p, const Op *op) {
  bool reads = op->kind == OP_VECTOR_TRANSFER_READ;
  const Type *array = access_memref(op)->type, *vector = (reads ? op->results : store_value(op))->type;
  OperandRange rest = print_place(p, op);
  if (rest.count) print(p, ", %V", rest);
  bool is_default = op_attr(op, "permutation_map") == default_permutation(p->context, array, vector);
  print(p, "%D : %t, %t", op, is_default ? "permutation_map" : "", reads ? array : vector, reads ? vector : array);
}

// %v[3, %i] : T from VECTOR
static bool parse_extract(Parser *p, OpDraft *op) {
  Ref vector;
  RefList position = {0};
  const Type *part, *type;
  return parse_ref(p, &vector) && parse_mixed_list(p, op, "static_position", &position) &&
         parse(p, "%D : %t from %t", op, &part, &type) && add_operand(p, op, vector, type) &&
         add_index_operands(p, op, position) && add_result(p, op, part);
}

static void print_extract(Printer *p, const Op *op) {
  print(p, " %v", op_source(op));
  print_mixed_list(p, op_attr(op, "static_position"), operands_from(op, 1));
  print(p, "%D : %R from %t", op, "static_position", op, op_source(op)->type);
}

// %x, %v[3, %i] : T into VECTOR
static bool parse_insert(Parser *p, OpDraft *op) {
  Ref value, vector;
  RefList position = {0};
  const Type *part, *type;
  return parse(p, "%v , %v", &value, &vector) && parse_mixed_list(p, op, "static_position", &position) &&
         parse(p, "%D : %t into %t", op, &part, &type) && add_operand(p, op, value, part) &&
         add_operand(p, op, vector, type) && add_index_operands(p, op, position) && add_result(p, op, type);
}

static void print_insert(Printer *p, const Op *op) {
  print(p, " %V", operands_at(op, 0, 2));
  print_mixed_list(p, op_attr(op, "static_position"), operands_from(op, 2));
  print(p, "%D : %t into %R", op, "static_position", op_source(op)->type, op);
}

// %a, %b [0, 9] : T, U
static bool parse_shuffle(Parser *p, OpDraft *op) {
  RefList operands = {0};
  TypeList types = {0};
  const Attr *mask;
  if (!parse_refs(p, &operands) || !parse_attr_of(p, ATTR_ARRAY, "a list of lanes", &mask) ||
      !parse(p, "%D : %T", op, &types) || !add_typed_operands(p, op, operands, types))
    return false;
  const Type *first = types.items[0];
  int64_t sizes[MAX_RANK] = {mask->count};
  Type result = {TYPE_VECTOR, .element = type_element(first), .rank = 1, .sizes = sizes};
  for (; first->kind == TYPE_VECTOR && result.rank < first->rank; result.rank++)
    sizes[result.rank] = first->sizes[result.rank];
  if (type_element_count(&result) > MAX_VECTOR_ELEMENTS)
    return PARSE_ERROR(p, op->loc, "a vector can have at most %d elements", MAX_VECTOR_ELEMENTS);
  return add_attr(p, op, "mask", mask) && add_result(p, op, type_intern(p->context, result));
}

static void print_shuffle(Printer *p, const Op *op) {
  print(p, " %V %a%D : %T", operands_from(op, 0), op_attr(op, "mask"), op, "mask", operands_from(op, 0));
}

// <add>, %v, %start : VECTOR into T
static bool parse_reduction(Parser *p, OpDraft *op) {
  Ref vector;
  RefList start = {0};
  const Type *type, *result;
  return parse_enum(p, op, "kind", "#vector.kind") && parse(p, ", %v", &vector) &&
         (!consume(p, ",") || parse_refs(p, &start)) && parse_flags(p, op) &&
         parse(p, "%D : %t into %t", op, &type, &result) && add_operand(p, op, vector, type) &&
         add_operands(p, op, start, result) && add_result(p, op, result);
}

static void print_reduction(Printer *p, const Op *op) {
  print_enum(p, op, "kind", "");
  print(p, ", %V", operands_from(op, 0));
  print_enum(p, op, "fastmath", "fastmath");
  print(p, "%D : %t into %R", op, "fastmath kind", op_source(op)->type, op);
}

static bool parse_create_mask(Parser *p, OpDraft *op) {
  RefList counts = {0};
  return parse(p, "%V %D : %T", &counts, op, &op->results) && add_index_operands(p, op, counts);
}

static void print_create_mask(Printer *p, const Op *op) { print(p, " %V%D : %R", operands_from(op, 0), op, "", op); }

// Whether the next op begins here, with `%a =`, `%a, %b =` or `%a:2 =`. Then `%a` is no operand of a `vector.print`.
static bool sees_result_names(const Parser *p) {
  Lexer ahead = p->lexer;
  const char *name;
  if (ahead.line == ahead.previous_line || !lex_sees(&ahead, "%") || !lex_name(&ahead, '%', &name)) return false;
  return lex_sees(&ahead, "=") || lex_sees(&ahead, ",") || (lex_accept(&ahead, ":") && lex_sees_number(&ahead));
}

// %x : T punctuation <comma>, or str "text"
static bool parse_print(Parser *p, OpDraft *op) {
  const Attr *literal = NULL;
  bool stands_alone = sees_result_names(p);
  return (stands_alone || parse_typed_operands(p, op)) && (!consume(p, "str") || parse_attr(p, &literal)) &&
         add_attr(p, op, "stringLiteral", literal) &&
         (!consume(p, "punctuation") || parse_enum(p, op, "punctuation", "#vector.punctuation")) && parse(p, "%D", op);
}

// The default punctuation, a new line, is stored as no attribute.
static bool finish_print(Parser *p, OpDraft *op) {
  const Attr *punctuation = draft_take_attr(op, "punctuation");
  bool is_default = punctuation && punctuation->kind == ATTR_OPAQUE && strstr(punctuation->string, "<newline>");
  return is_default || add_attr(p, op, "punctuation", punctuation);
}

static void print_print(Printer *p, const Op *op) {
  const Attr *literal = op_attr(op, "stringLiteral");
  print_typed_operands(p, operands_from(op, 0));
  if (literal) print(p, " str %a", literal);
  print_enum(p, op, "punctuation", "punctuation ");
  if (!op->operand_count && !literal && !op_attr(op, "punctuation")) print(p, " punctuation <newline>");
  print(p, "%D", op, "punctuation stringLiteral");
}

// `vector.splat %x : VECTOR` is a broadcast of a scalar.
static bool parse_splat(Parser *p, OpDraft *op) {
  Ref scalar;
  const Type *type;
  return parse(p, "%v %D : %t", &scalar, op, &type) && add_operand(p, op, scalar, type_element(type)) &&
         add_result(p, op, type);
}

const Syntax vector_syntax[] = {
    {OP_VECTOR_LOAD, parse_vector_load, print_vector_access, .properties = "nontemporal"},
    {OP_VECTOR_STORE, parse_vector_store, print_vector_access, .properties = "nontemporal"},
    {OP_VECTOR_MASKEDLOAD, parse_masked_access, print_masked_access, .properties = NULL},
    {OP_VECTOR_MASKEDSTORE, parse_masked_access, print_masked_access, .properties = NULL},
    {OP_VECTOR_GATHER, parse_masked_access, print_masked_access, .properties = NULL},
    {OP_VECTOR_SCATTER, parse_masked_access, print_masked_access, .properties = NULL},
    {OP_VECTOR_TRANSFER_READ, parse_transfer_read, print_transfer, .properties = "in_bounds permutation_map"},
    {OP_VECTOR_TRANSFER_WRITE, parse_transfer_write, print_transfer, .properties = "in_bounds permutation_map"},
    {OP_VECTOR_EXTRACT, parse_extract, print_extract, .properties = "static_position"},
    {OP_VECTOR_INSERT, parse_insert, print_insert, .properties = "static_position"},
    {OP_VECTOR_SHUFFLE, parse_shuffle, print_shuffle, .properties = "mask"},
    {OP_VECTOR_REDUCTION, parse_reduction, print_reduction, "fastmath kind", .finish = finish_flags},
    {OP_VECTOR_CREATE_MASK, parse_create_mask, print_create_mask, .properties = NULL},
    {OP_VECTOR_PRINT, parse_print, print_print, .properties = "punctuation stringLiteral", .finish = finish_print},
    {OP_VECTOR_BROADCAST, parse_splat, .other_name = "vector.splat"},
    {0},
};
