// Each linalg op becomes a node, and gives it its body. What other ops still need becomes a result of the graph's call.
#include "lowering/graph/read.h"

#include "lowering/checks/checks.h"
#include "lowering/graph/tensors.h"
#include "sair/dialects/dialects.h"

// Checks

static const char *place_phrase(const Reader *r, const Op *op, OperandDim place) {
  return dimension_phrase(r->b.context, op_operand(op, place.operand), place.dim,
                          arena_printf(r->graph->arena, "operand %d", place.operand));
}

static const Extent *size_at(Reader *r, const Op *op, OperandDim place) {
  return read_tensor(r, op_operand(op, place.operand))->sizes[place.dim];
}

static void check_extent(Reader *r, const Linalg *linalg, OperandDim place, int loop) {
  OperandDim source = linalg_extent_source(linalg, loop);
  const Extent *size = size_at(r, linalg->op, place), *extent = size_at(r, linalg->op, source);
  if (extents_are_equal(r, size, extent)) return;
  Value *expected = build_read_extent(&r->b, r->graph, extent);
  build_check(&r->b, CMPI_EQ, expected, build_read_extent(&r->b, r->graph, size),
              "'%s' needs equal sizes, but %s has {0}, and %s has {1}", linalg->op->name,
              place_phrase(r, linalg->op, source), place_phrase(r, linalg->op, place));
  extents_equate(r->b.context, &r->graph->symbols, size, extent);
}

static void check_reach(Reader *r, const Op *op, const GraphNode *node, OperandDim place, const Subscript *dim) {
  Builder *b = &r->b;
  Value *first = build_index(b, dim->offset);
  IndexReach reach = {first, first, build_read_extent(b, r->graph, size_at(r, op, place)), build_bool(b, false)};
  for (int loop = 0; loop < node->loop_count; loop++) {
    if (!dim->steps[loop] && !node->extents[loop]->count) continue;
    Value *extent = build_read_extent(b, r->graph, node->extents[loop]);
    reach.is_empty = build_binary(b, OP_ORI, reach.is_empty, build_compare(b, CMPI_EQ, extent, build_index(b, 0)));
    if (!dim->steps[loop]) continue;
    Value *last = build_binary_int(b, OP_ADDI, extent, -1), **end = dim->steps[loop] < 0 ? &reach.least : &reach.most;
    *end = build_binary(b, OP_ADDI, *end, build_checked_product(b, op->name, last, build_index(b, dim->steps[loop])));
  }
  build_reach_check(b, op->name, place_phrase(r, op, place), reach);
}

// Nodes

static Operand read_operand(Reader *r, const Linalg *linalg, const GraphNode *node, int index) {
  Value *value = op_operand(linalg->op, index);
  if (value->type->kind != TYPE_TENSOR) return (Operand){ROLE_SCALAR, .scalar = value};
  Subscript dims[MAX_RANK] = {0};
  for (int dim = 0; dim < value->type->rank; dim++) {
    const AffineExpr *expr = linalg->maps[index]->results[dim];
    Linear sum = linear_of_affine(expr);
    dims[dim].offset = sum.constant;
    FOR_EACH_TERM (term, &sum) dims[dim].steps[((const AffineExpr *)term->variable)->value] = term->coefficient;
    if (expr->kind == AFFINE_DIM)
      check_extent(r, linalg, (OperandDim){index, dim}, (int)expr->value);
    else
      check_reach(r, linalg->op, node, (OperandDim){index, dim}, &dims[dim]);
  }
  return tensor_element(r, read_tensor(r, value), dims);
}

static Operand read_captured(Reader *r, Value *value) {
  if (value->type->kind != TYPE_TENSOR) return (Operand){ROLE_SCALAR, .scalar = value};
  Operand whole = tensor_element(r, read_tensor(r, value), (Subscript[MAX_RANK]){0});
  whole.role = ROLE_WHOLE;
  return whole;
}

// Constants and sizes leave the body of `op`, so that a fill is seen to be a move, and no tensor is asked in there.
static void hoist_from_body(Reader *r, Op *op) {
  OpList queries = op_collect(r->graph->arena, op, OP_TENSOR_DIM);
  int dim;
  VEC_EACH (query, queries) {
    op_asks_size(*query, &dim);
    const GraphTensor *tensor = read_tensor(r, op_operand(*query, 0));
    op_replace(*query, (Value *[]){build_read_extent(&r->b, r->graph, tensor->sizes[dim])});
  }
  const Value *yielded = linalg_yielded(op, 0);
  if (value_is(yielded, OP_CONSTANT) && yielded->op->block == op_body(op)) op_move(yielded->op, op->block, op);
}

// Its positions and what it captures become operands.
static void take_body(Reader *r, Op *op, GraphNode *node, Value *const *arguments) {
  Graph *graph = r->graph;
  Block *body = op_body(node->body);
  hoist_from_body(r, op);
  Builder b = builder_at_end(graph->context, body, op->loc);
  op_move(inline_block(&b, op_body(op), arguments), body, NULL);
  OpList positions = op_collect(graph->arena, node->body, OP_LINALG_INDEX);
  VEC_EACH (position, positions) {
    Operand operand = {ROLE_POSITION, .access = access_of_loops(graph, node, (int[]){linalg_index_loop(*position)}, 1)};
    op_replace(*position, (Value *[]){node_add_operand(graph, node, operand, (*position)->results->type)});
  }
  Map inner = {.arena = graph->arena};
  WALK_OPS (user, node->body)
    for (int i = 0; i < user->operand_count; i++) {
      Value *value = op_operand(user, i);
      if (op_defines_inside(node->body, value)) continue;
      if (!map_get(&inner, value))
        map_put(&inner, value, node_add_operand(graph, node, read_captured(r, value), value->type));
      use_set(&user->operands[i], map_get(&inner, value));
    }
}

static void read_nest(Reader *r, Op *op) {
  Graph *graph = r->graph;
  Linalg linalg = linalg_of(graph->context, op);
  GraphNode *node = node_create(graph, op->name, op->loc);
  node->loop_count = linalg.loop_count;
  node->output_count = op->result_count;
  for (int loop = 0; loop < linalg.loop_count; loop++)
    node->extents[loop] = size_at(r, op, linalg_extent_source(&linalg, loop));
  Operand *operands = ARENA_NEW(graph->arena, Operand, op->operand_count), *inits = operands + linalg.input_count;
  for (int i = 0; i < op->operand_count; i++) operands[i] = read_operand(r, &linalg, node, i);
  node->reduced = node_loops(node) & ~access_loops(inits->access);
  for (int i = 0; i < op->result_count; i++) {
    Value *result = op_result(op, i);
    Array *array = define_tensor(r, result, tensor_like(r, read_tensor(r, destination_init(op, i)), result))->array;
    node_add_operand(graph, node, (Operand){ROLE_OUTPUT, array, .access = inits[i].access}, array->element);
  }
  Value **arguments = ARENA_NEW(graph->arena, Value *, op->operand_count);
  for (int n = 0; n < op->operand_count; n++) {
    int i = (linalg.input_count + n) % op->operand_count;
    arguments[i] = node_add_operand(graph, node, operands[i], type_element(op_operand(op, i)->type));
  }
  take_body(r, op, node, arguments);
  VEC_PUSH(graph->arena, &graph->nodes, node);
}

// The graph

// An input's own sizes are what the symbols stand for.
static void answer_queries(Reader *r, const Stretch *stretch, Value *value) {
  const GraphTensor *tensor = read_tensor(r, value);
  if (tensor->array->input == value ||
      (!map_get(&stretch->members, value->op) && !type_dynamic_size_count(value->type)))
    return;
  int dim;
  FOR_EACH_USE (use, value) {
    if (!op_asks_size(use->owner, &dim)) continue;
    Builder b = builder_before(r->b.context, use->owner);
    Value *size = build_read_extent(&b, r->graph, tensor->sizes[dim]);
    const Extent *symbol = map_get(&r->extents, use->owner->results);
    if (symbol) r->graph->symbols.items[symbol->symbols[0]].value = size;
    map_put(&r->answers, use->owner->results, size);
    op_replace(use->owner, &size);
  }
}

static bool is_used_outside(const Stretch *stretch, const Value *value) {
  FOR_EACH_USE (use, value)
    if (!map_get(&stretch->members, use->owner)) return true;
  return false;
}

static const Extent **resolved_sizes(Graph *graph, const GraphTensor *tensor) {
  const Extent **sizes = ARENA_NEW(graph->arena, const Extent *, tensor->rank);
  for (int dim = 0; dim < tensor->rank; dim++)
    sizes[dim] = extent_resolve(graph->context, &graph->symbols, tensor->sizes[dim]);
  return sizes;
}

// A result needs memory of its own, which is given away.
static void add_result(Reader *r, const Value *value, int index) {
  GraphTensor *tensor = map_get(&r->tensors, value);
  if (tensor->array->input || tensor->array->constant || tensor->array->result) {
    GraphTensor copy = tensor_like(r, tensor, value);
    add_move(r, value->op, &copy, all_elements(r, &copy), all_elements(r, tensor));
    *tensor = copy;
  }
  tensor->array->result =
      ARENA_COPY(r->graph->arena, GraphResult, (&(GraphResult){index, resolved_sizes(r->graph, tensor)}), 1);
}

static void resolve_sizes(Graph *graph, GraphNode *node) {
  for (int loop = 0; loop < node->loop_count; loop++)
    node->extents[loop] = extent_resolve(graph->context, &graph->symbols, node->extents[loop]);
  VEC_EACH (operand, node->operands) {
    Subscript *dims = ARENA_COPY(graph->arena, Subscript, operand->access.dims, operand->access.rank);
    for (int dim = 0; dim < operand->access.rank; dim++)
      dims[dim].size = extent_resolve(graph->context, &graph->symbols, dims[dim].size);
    operand->access.dims = dims;
  }
  node_tidy(graph, node);
}

static void pass_value(Graph *graph, const Map *answers, ValueList *operands, Value *value) {
  if (!value || value_is(value, OP_CONSTANT) || map_get(&graph->call_places, value)) return;
  Value *answer = value;
  while (map_get(answers, answer)) answer = map_get(answers, answer);
  VEC_PUSH(graph->arena, operands, answer);
  map_put_int(&graph->call_places, value, operands->count);
}

void graph_build_call(Graph *graph, Builder b, const Map *answers, ValueList results) {
  ValueList operands = {0};
  VEC_EACH (symbol, graph->symbols) pass_value(graph, answers, &operands, symbol->value);
  VEC_EACH (node, graph->nodes)
    FOR_EACH_READ (operand, *node)
      pass_value(graph, answers, &operands, operand->array ? operand->array->input : operand->scalar);
  graph->call = build_op(&b, (OpState){.kind = OP_CALL,
                                       .operands = operands.items,
                                       .operand_count = operands.count,
                                       .result_types = value_types(graph->arena, results.items, results.count),
                                       .result_count = results.count});
  for (int i = 0; i < results.count; i++) {
    op_result(graph->call, i)->name = results.items[i]->name;
    value_replace_uses(results.items[i], op_result(graph->call, i));
  }
}

static void read_op(Reader *r, Op *op) {
  r->b = builder_before(r->graph->context, op);
  if (op_is_linalg(op))
    read_nest(r, op);
  else if (op->kind == OP_INSERT_SLICE)
    read_insertion(r, op);
  else
    read_view(r, op);
}

void graph_read(Graph *graph, const Stretch *stretch) {
  Map map = {.arena = graph->arena};
  Reader r = {graph, .tensors = map, .extents = map, .constants = map, .unchecked = map, .answers = map};
  graph->call_places = graph->derived = map;
  VEC_EACH (op, stretch->ops) read_op(&r, *op);
  VEC_EACH (node, graph->nodes) read_plain_lookups(&r, *node);
  ValueList results = {0};
  VEC_EACH (value, r.seen) answer_queries(&r, stretch, *value);
  VEC_EACH (value, r.seen) {
    const GraphTensor *tensor = read_tensor(&r, *value);
    if (tensor->array->input == *value) tensor->array->sizes = resolved_sizes(graph, tensor);
    if (!(*value)->op || !map_get(&stretch->members, (*value)->op) || !is_used_outside(stretch, *value)) continue;
    add_result(&r, *value, results.count);
    VEC_PUSH(graph->arena, &results, *value);
  }
  VEC_EACH (node, graph->nodes) resolve_sizes(graph, *node);
  graph_survey(graph);

  graph_build_call(graph, r.b, &r.answers, results);
  VEC_EACH (op, stretch->ops) op_erase(*op);
  while (r.seen.count) {
    Value *value = VEC_POP(&r.seen);
    if (!value->first_use && value->op && read_tensor(&r, value)->array->input != value) op_erase(value->op);
  }
}
