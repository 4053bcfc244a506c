// The custom forms of `gml_st`, a dialect of 2022 whose loops work on tiles and points of tensors.
#include "frontend/mlir/syntax/dialects.h"

#include <string.h>

// The length of a list of integers, as an array or as dense elements; -1 for any other attribute.
static int64_t integer_count(const Attr *list) {
  if (list->kind == ATTR_DENSE) return type_is_integer(list->type->element) ? type_element_count(list->type) : -1;
  if (list->kind != ATTR_ARRAY) return -1;
  for (int i = 0; i < list->count; i++)
    if (list->items[i]->kind != ATTR_SCALAR || !type_is_integer(list->items[i]->type)) return -1;
  return list->count;
}

// In 2022 a list of integers was `[5, -1]` or `dense<[0, 2]> : tensor<2xi64>`, and a dynamic size was -1.
static void modernize_list(Parser *p, OpDraft *op, const char *name) {
  const Attr *list = draft_attr(op, name);
  int64_t count = list ? integer_count(list) : -1;
  if (count < 0 || count > MAX_RANK) return;
  int64_t ints[MAX_RANK];
  for (int i = 0; i < count; i++) {
    ints[i] = list->kind == ATTR_DENSE ? dense_element(list, i) : list->items[i]->integer;
    if (ints[i] == -1 && strcmp(name, "static_sizes") == 0) ints[i] = DYNAMIC;
  }
  draft_take_attr(op, name);
  add_attr(p, op, name, attr_i64s(p->context, ints, (int)count));
}

static bool finish_lists(Parser *p, OpDraft *op) {
  static const char *const names[] = {"static_offsets", "static_sizes", "static_strides", "static_indices",
                                      "remaining_dims"};
  for (int i = 0; i < COUNT_OF(names); i++) modernize_list(p, op, names[i]);
  return true;
}

static bool parse_space(Parser *p, OpDraft *op) {
  RefList sizes = {0};
  const Type *type;
  return parse_mixed_list(p, op, "static_sizes", &sizes) && parse(p, "%D : %t", op, &type) &&
         add_index_operands(p, op, sizes) && add_result(p, op, type);
}

static void print_space(Printer *p, const Op *op) {
  print(p, " ");
  print_mixed_list(p, op_attr(op, "static_sizes"), operands_from(op, 0));
  print(p, "%D : %R", op, "static_sizes", op);
}

static bool parse_point(Parser *p, OpDraft *op) {
  Ref set;
  RefList indices = {0};
  const Type *set_type, *type;
  return parse_ref(p, &set) && parse_mixed_list(p, op, "static_indices", &indices) &&
         parse(p, "%D : %t to %t", op, &set_type, &type) && add_operand(p, op, set, set_type) &&
         add_index_operands(p, op, indices) && add_result(p, op, type);
}

static void print_point(Printer *p, const Op *op) {
  print(p, " %v ", op_source(op));
  print_mixed_list(p, op_attr(op, "static_indices"), operands_from(op, 1));
  print(p, "%D : %t to %R", op, "static_indices", op_source(op)->type, op);
}

static bool parse_collapse_tile(Parser *p, OpDraft *op) {
  Ref tile;
  Int64List dims = {0};
  const Type *tile_type, *type;
  return parse(p, "%v , %I %D : %t -> %t", &tile, &dims, op, &tile_type, &type) &&
         add_attr(p, op, "remaining_dims", attr_i64s(p->context, dims.items, dims.count)) &&
         add_operand(p, op, tile, tile_type) && add_result(p, op, type);
}

static void print_collapse_tile(Printer *p, const Op *op) {
  print(p, " %v, %I%D : %t -> %R", op_source(op), op_attr(op, "remaining_dims"), op, "remaining_dims",
        op_source(op)->type, op);
}

// `%tile[%dim] : T`, which asks for a size or an offset.
static bool parse_query(Parser *p, OpDraft *op) {
  Ref tile, dim;
  const Type *type, *index = type_index(p->context);
  return parse(p, "%v [ %v ] %D : %t", &tile, &dim, op, &type) && add_operand(p, op, tile, type) &&
         add_operand(p, op, dim, index) && add_result(p, op, index);
}

static void print_query(Printer *p, const Op *op) {
  print(p, " %v[%v]%D : %t", op_source(op), dim_index(op), op, "", op_source(op)->type);
}

static bool parse_materialize(Parser *p, OpDraft *op) {
  Ref array, set;
  const Type *array_type, *set_type;
  return parse(p, "%v [ %v ] %D : %t [ %t ]", &array, &set, op, &array_type, &set_type) &&
         add_operand(p, op, array, array_type) && add_operand(p, op, set, set_type) &&
         add_result(p, op, materialized_type(p->context, array_type, set_type));
}

static void print_materialize(Printer *p, const Op *op) {
  const Value *array = op_source(op), *set = materialize_set(op);
  print(p, " %v[%v]%D : %t[%t]", array, set, op, "", array->type, set->type);
}

// `(%a = %x : T, …)`
static bool parse_outs(Parser *p, OpDraft *op, NamedArgumentList *arguments) {
  if (!expect(p, "(")) return false;
  do {
    NamedArgument argument;
    Ref init;
    if (!parse(p, "%n = %v : %t", &argument.ref, &init, &argument.type) || !add_operand(p, op, init, argument.type))
      return false;
    VEC_PUSH(p->scratch, arguments, argument);
  } while (consume(p, ","));
  return expect(p, ")");
}

static bool parse_loop(Parser *p, OpDraft *op) {
  NamedArgumentList arguments = {0};
  if (!parse_loop_space(p, op, &arguments)) return false;
  if (op->kind == OP_GML_FOR && !((!consume(p, "outs") || parse_outs(p, op, &arguments)) && end_segment(p, op)))
    return false;
  return parse_region(p, op, arguments) && ensure_terminator(p, op, OP_GML_SET_YIELD) && parse(p, "%D", op) &&
         (!consume(p, ":") || parse_types(p, &op->results));
}

static void print_loop(Printer *p, const Op *op) {
  LoopNest nest = op_loop_nest(op);
  print_loop_space(p, op);
  for (int i = 0; i < nest.outs.count; i++) {
    const Value *init = op_operand(op, nest.outs.first + i), *argument = block_argument(op_body(op), nest.rank + i);
    print(p, "%s%v = %v : %t%s", i ? ", " : " outs (", argument, init, init->type, i + 1 < nest.outs.count ? "" : ")");
  }
  print_region(p, &op->regions[0], HIDE_ARGUMENTS);
  print(p, "%D", op, "");
  if (op->result_count) print(p, " : %R", op);
}

static bool parse_set_yield(Parser *p, OpDraft *op) {
  RefList sources = {0}, destinations = {0}, sets = {0};
  TypeList source_types = {0}, destination_types = {0}, set_types = {0};
  if (!parse(p, "%D %V", op, &sources)) return false;
  if (!sources.count) return true;
  return parse(p, "into %V [ %V ] : %T into %T [ %T ]", &destinations, &sets, &source_types, &destination_types,
               &set_types) &&
         add_typed_operands(p, op, sources, source_types) &&
         add_typed_operands(p, op, destinations, destination_types) && add_typed_operands(p, op, sets, set_types);
}

static void print_set_yield(Printer *p, const Op *op) {
  int count = op->operand_count / 3;
  OperandRange sources = operands_at(op, 0, count), destinations = operands_at(op, count, count);
  OperandRange sets = operands_from(op, 2 * count);
  print(p, "%D", op, "");
  if (count) print(p, " %V into %V[%V] : %T into %T[%T]", sources, destinations, sets, sources, destinations, sets);
}

const Syntax gml_st_syntax[] = {
    {OP_GML_SPACE, parse_space, print_space, .finish = finish_lists},
    {OP_GML_TILE, parse_subview, print_subview, .finish = finish_lists},
    {OP_GML_POINT, parse_point, print_point, .finish = finish_lists},
    {OP_GML_COLLAPSE_TILE, parse_collapse_tile, print_collapse_tile, .finish = finish_lists},
    {OP_GML_SIZE, parse_query, .print = print_query},
    {OP_GML_DIM, parse_query, .print = print_query},
    {OP_GML_OFFSET, parse_query, .print = print_query},
    {OP_GML_MATERIALIZE, parse_materialize, .print = print_materialize},
    {OP_GML_PARALLEL, parse_loop, .print = print_loop},
    {OP_GML_FOR, parse_loop, .print = print_loop},
    {OP_GML_SET_YIELD, parse_set_yield, .print = print_set_yield},
    {0},
};
