// The custom forms of `linalg`. Where a form leaves the body out, the parser writes it, so every op has a body.
#include "frontend/mlir/syntax/dialects.h"

#include <string.h>

#define ITERATOR_PREFIX "#linalg.iterator_type<"

// `ins(%a, %b : T, U)`, which may be absent.
static bool parse_group(Parser *p, OpDraft *op, const char *keyword) {
  return !consume(p, keyword) || (expect(p, "(") && parse_typed_operands(p, op) && expect(p, ")"));
}

bool parse_ins_and_outs(Parser *p, OpDraft *op) {
  return parse_group(p, op, "ins") && end_segment(p, op) && parse_group(p, op, "outs") && end_segment(p, op);
}

// `ins(…) outs(…)` of an op without an arrow. Its results have the types of the tensors in `outs`.
static bool parse_operands_and_results(Parser *p, OpDraft *op) {
  if (!parse_group(p, op, "ins")) return false;
  int first_init = op->operands.count;
  if (!parse_group(p, op, "outs")) return false;
  if (first_init == op->operands.count) return lex_expected(&p->lexer, "'outs' with an operand");
  for (int i = first_init; i < op->operands.count; i++)
    if (op->operands.items[i]->type->kind == TYPE_TENSOR) add_result(p, op, op->operands.items[i]->type);
  return true;
}

static void print_operands(Printer *p, const Op *op) {
  OperandRange inputs = operands_at(op, 0, destination_input_count(op)), inits = operands_from(op, inputs.count);
  if (inputs.count) print(p, " ins(%V : %T)", inputs, inputs);
  print(p, " outs(%V : %T)", inits, inits);
}

// Adds a body that takes an element of each of the first `count` operands.
static Builder add_body(Parser *p, OpDraft *op, int count) {
  Block *body = block_append(p->context, add_region(p, op));
  for (int i = 0; i < count; i++) block_add_argument(p->context, body, type_element(op->operands.items[i]->type));
  return builder_at_end(p->context, body, op->loc);
}

static bool parse_generic(Parser *p, OpDraft *op) {
  const Attr *traits;
  if (!parse_attr_of(p, ATTR_DICT, "a dictionary with 'indexing_maps'", &traits)) return false;
  for (int i = 0; i < traits->count; i++) add_attr(p, op, traits->entries[i].name, traits->entries[i].value);
  if (!parse_ins_and_outs(p, op) || (consume(p, "attrs") && !parse(p, "= %D", op))) return false;
  return parse_region(p, op, (NamedArgumentList){0}) && parse_arrow_types(p, &op->results);
}

static const Attr *iterator_as_enum(Context *context, const Attr *iterator) {
  if (iterator->kind != ATTR_STRING) return iterator;
  const char *text = arena_printf(context->arena, ITERATOR_PREFIX "%s>", iterator->string);
  return attr_text(context, ATTR_OPAQUE, text, strlen(text));
}

static const Attr *iterator_as_string(Context *context, const Attr *iterator) {
  size_t skipped = strlen(ITERATOR_PREFIX);
  return attr_text(context, ATTR_STRING, iterator->string + skipped, strlen(iterator->string) - skipped - 1);
}

// Applies `respell_item` to each item of an array.
static const Attr *respell(Context *context, const Attr *array, const Attr *(*respell_item)(Context *, const Attr *)) {
  const Attr **items = ARENA_NEW(context->arena, const Attr *, array->count);
  for (int i = 0; i < array->count; i++) items[i] = respell_item(context, array->items[i]);
  return attr_array(context, items, array->count);
}

// The custom form spells an iterator as "parallel", and the generic form as an enum, which is what is stored.
static bool finish_generic(Parser *p, OpDraft *op) {
  const Attr *iterators = draft_take_attr(op, "iterator_types");
  if (iterators && iterators->kind == ATTR_ARRAY) iterators = respell(p->context, iterators, iterator_as_enum);
  return !iterators || add_attr(p, op, "iterator_types", iterators);
}

static void print_generic(Printer *p, const Op *op) {
  const Attr *traits = dict_set(p->context, op->attrs, "operandSegmentSizes", NULL);
  const Attr *iterators = respell(p->context, op_attr(op, "iterator_types"), iterator_as_string);
  print(p, " %a", dict_set(p->context, traits, "iterator_types", iterators));
  print_operands(p, op);
  print_region(p, &op->regions[0], REGION_PLAIN);
  print_arrow_types(p, op);
}

// `name = ATTRIBUTE`, which may be absent.
static bool parse_keyword_attr(Parser *p, OpDraft *op, const char *name) {
  const Attr *value;
  return !consume(p, name) || (parse(p, "= %a", &value) && add_attr(p, op, name, value));
}

// Writes the body that a named op stands for. If the operands do not suit the op, the body stays empty, and the
// verifier says what is wrong with them.
static bool add_named_body(Parser *p, OpDraft *op) {
  const Attr *attrs = attr_dict(p->context, op->attrs.items, op->attrs.count);
  Builder b = add_body(p, op, op->operands.count);
  if (named_linalg_input_count(op->kind, attrs) != op->operands.count - 1 || !op->operands.count) return true;
  VEC_EACH (argument, b.block->arguments)
    if (!type_is_number((*argument)->type)) return true;
  if (build_named_linalg_body(&b, op->kind, attrs)) return true;
  return PARSE_ERROR(p, op->loc, "'%s' is not defined on elements of type %s", op->name,
                     type_spelling(p->context, VEC_LAST(b.block->arguments)->type));
}

static bool parse_named(Parser *p, OpDraft *op) {
  return parse(p, "%D", op) && parse_keyword_attr(p, op, "kind") && parse_keyword_attr(p, op, "indexing_maps") &&
         parse(p, "%D", op) && parse_ins_and_outs(p, op) && parse(p, "%D", op) && parse_arrow_types(p, &op->results) &&
         add_named_body(p, op);
}

// Drops MLIR's cache of the indexing maps, which the op's definition already gives.
static bool finish_named(Parser *p, OpDraft *op) {
  (void)p;
  draft_take_attr(op, "linalg.memoized_indexing_maps");
  return true;
}

static void print_named(Printer *p, const Op *op) {
  if (op_attr(op, "kind")) print(p, " kind=%a", op_attr(op, "kind"));
  if (op_attr(op, "indexing_maps")) print(p, " indexing_maps = %a", op_attr(op, "indexing_maps"));
  print(p, "%D", op, "kind indexing_maps");
  print_operands(p, op);
  print_arrow_types(p, op);
}

static const char *dimensions_name(OpKind kind) { return kind == OP_LINALG_TRANSPOSE ? "permutation" : "dimensions"; }

// `linalg.transpose` and `linalg.broadcast`.
static bool parse_rearrangement(Parser *p, OpDraft *op) {
  if (!parse_operands_and_results(p, op) || !parse_int_list_attr(p, op, dimensions_name(op->kind))) return false;
  Builder b = add_body(p, op, op->operands.count);
  build_simple(&b, OP_LINALG_YIELD, b.block->arguments.items, 1, NULL);
  return parse(p, "%D", op);
}

static void print_rearrangement(Printer *p, const Op *op) {
  const char *name = dimensions_name(op->kind);
  print_operands(p, op);
  print(p, " %s = %I%D", name, op_attr(op, name), op, name);
}

// `{ arith.addf }`, with the op's attributes if it has any.
static bool parse_payload(Parser *p, OpState *payload) {
  payload->loc = here(p);
  const char *name = lex_word(&p->lexer);
  for (int kind = 0; name && kind < OP_KIND_COUNT; kind++)
    if ((op_infos[kind].traits & ELEMENTWISE) && strcmp(op_infos[kind].name, name) == 0) payload->kind = kind;
  if (!payload->kind) return PARSE_ERROR(p, payload->loc, "expected the name of an 'arith' or 'math' op");
  NamedAttrList attrs = {0};
  if (sees(p, "{") && !(parse_dict(p, &attrs) && make_dict(p, attrs, payload->loc, &payload->attrs))) return false;
  return expect(p, "}");
}

// A map applies the payload to its inputs. A reduction applies it to the accumulator, and then the input.
static bool add_payload_body(Parser *p, OpDraft *op, OpState payload) {
  bool reduces = op->kind == OP_LINALG_REDUCE;
  if (reduces && op->operands.count != 2) return PARSE_ERROR(p, op->loc, "the short form reduces just one input");
  Builder b = add_body(p, op, op->operands.count - !reduces);
  Value **arguments = b.block->arguments.items;
  Value *swapped[] = {reduces ? arguments[1] : NULL, reduces ? arguments[0] : NULL};
  const Type *element = type_element(VEC_LAST(op->operands)->type);
  payload.operands = reduces ? swapped : arguments;
  payload.operand_count = b.block->arguments.count;
  payload.result_types = &element;
  payload.result_count = 1;
  Value *result = op_result(build_op(&b, payload), 0);
  build_simple(&b, OP_LINALG_YIELD, &result, 1, NULL);
  return true;
}

static bool parse_map_or_reduce(Parser *p, OpDraft *op) {
  OpState payload = {0};
  if (consume(p, "{") && !parse_payload(p, &payload)) return false;
  if (!parse_operands_and_results(p, op)) return false;
  if (op->kind == OP_LINALG_REDUCE && !parse_int_list_attr(p, op, "dimensions")) return false;
  if (!parse(p, "%D", op)) return false;
  if (payload.kind) return add_payload_body(p, op, payload);
  NamedArgumentList arguments = {0};
  return parse_arguments(p, &arguments) && parse_region(p, op, arguments);
}

static void print_map_or_reduce(Printer *p, const Op *op) {
  print_operands(p, op);
  if (op->kind == OP_LINALG_REDUCE) print(p, " dimensions = %I", op_attr(op, "dimensions"));
  print(p, "%D ", op, op->kind == OP_LINALG_REDUCE ? "dimensions" : "");
  print_arguments(p, op_body(op));
  print_region(p, &op->regions[0], HIDE_ARGUMENTS);
}

static bool parse_softmax(Parser *p, OpDraft *op) {
  int64_t dimension;
  return parse(p, "%D dimension ( %i )", op, &dimension) &&
         add_attr(p, op, "dimension", attr_i64(p->context, dimension)) && parse_group(p, op, "ins") &&
         parse_group(p, op, "outs") && parse_arrow_types(p, &op->results);
}

static void print_softmax(Printer *p, const Op *op) {
  print(p, "%D dimension(%i)", op, "dimension", op_int_attr(op, "dimension", 0));
  print_operands(p, op);
  print_arrow_types(p, op);
}

static bool parse_index(Parser *p, OpDraft *op) {
  int64_t dim;
  const Type *type;
  return parse(p, "%i %D : %t", &dim, op, &type) && add_attr(p, op, "dim", attr_i64(p->context, dim)) &&
         add_result(p, op, type);
}

static void print_index(Printer *p, const Op *op) { print(p, " %i%D : %R", op_int_attr(op, "dim", 0), op, "dim", op); }

#define NAMED_SYNTAX(X, KIND, ...) \
  {OP_LINALG_##KIND, parse_named, print_named, "cast dilations fun indexing_maps kind strides", .finish = finish_named},

const Syntax linalg_syntax[] = {
    {OP_LINALG_GENERIC, parse_generic, print_generic, "doc indexing_maps iterator_types library_call",
     .finish = finish_generic},
    {OP_LINALG_MAP, parse_map_or_reduce, .print = print_map_or_reduce},
    {OP_LINALG_REDUCE, parse_map_or_reduce, print_map_or_reduce, .properties = "dimensions"},
    {OP_LINALG_TRANSPOSE, parse_rearrangement, print_rearrangement, .properties = "permutation"},
    {OP_LINALG_BROADCAST, parse_rearrangement, print_rearrangement, .properties = "dimensions"},
    {OP_LINALG_SOFTMAX, parse_softmax, print_softmax, .properties = "dimension"},
    {OP_LINALG_INDEX, parse_index, print_index, .properties = "dim"},
    NAMED_LINALG_OPS(NAMED_SYNTAX, ){0},
};
