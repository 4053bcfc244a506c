// A memref flows from an operand into results and block arguments. A use such as a write marks its operand, and the
// mark spreads back along those flows:
//   %row = memref.subview %A…      %A flows into %row,
//   func.call @clear(%row)         and that into the argument of @clear, which a `memref.store` marks.
#include "sair/analysis/flows.h"

#include "sair/dialects/dialects.h"

#include <string.h>

typedef struct Flow {
  const void *from;
  struct Flow *next;
} Flow;

// Whether a use marks its operand. `callee` is null unless the user is a call.
typedef bool Marks(const Use *use, const Op *callee);

typedef struct {
  Arena *arena;
  Map symbols;
  Map flows; // Into each value, op and block. An op stands for all its results, and a block for all its arguments.
  VEC(const void *) marked;
  bool follows_returns; // A function then stands for all that it returns.
} Graph;

static bool holds_memref(const Value *value) {
  const Type *type = value->type;
  return (type->kind == TYPE_VALUE ? type->element : type)->kind == TYPE_MEMREF;
}

static void add_flow(Graph *graph, const void *from, const void *to) {
  map_put(&graph->flows, to, ARENA_COPY(graph->arena, Flow, (&(Flow){from, map_get(&graph->flows, to)}), 1));
}

static void flow_out_of_block(Graph *graph, const Value *from, const Op *terminator) {
  for (int i = 0; i < terminator->successor_count; i++) add_flow(graph, from, terminator->successors[i]);
  // A returned memref is covered by the flow from each call's operands to its results.
  if (terminator->successor_count || terminator->kind == OP_RETURN) return;
  const Op *parent = op_parent(terminator);
  add_flow(graph, from, parent);
  FOR_EACH_CHILD_BLOCK (block, parent) add_flow(graph, from, block);
}

// The last operands of an op become the last arguments of its body.
static void flow_into_body(Graph *graph, const Use *use, const Block *body) {
  int position = body->arguments.count - (use->owner->operand_count - use_index(use));
  if (position >= 0) add_flow(graph, use->value, block_argument(body, position));
}

static void visit_use(Graph *graph, const Use *use, Marks *marks) {
  const Op *op = use->owner;
  const Op *callee = op->kind == OP_CALL ? map_get(&graph->symbols, op_attr(op, "callee")->string) : NULL;
  const Op *entered = callee ? callee : op;
  add_flow(graph, use->value, op);
  if (entered->region_count && op_body(entered)) flow_into_body(graph, use, op_body(entered));
  if (op_has(op, TERMINATOR)) flow_out_of_block(graph, use->value, op);
  if (marks(use, callee)) VEC_PUSH(graph->arena, &graph->marked, use->value);
}

static void visit_op(Graph *graph, const Op *op, Marks *marks) {
  for (int i = 0; i < op->operand_count; i++)
    if (holds_memref(op_operand(op, i))) visit_use(graph, &op->operands[i], marks);
  if (graph->follows_returns && op->kind == OP_RETURN) add_flow(graph, op, op_parent(op));
  if (graph->follows_returns && op->kind == OP_CALL)
    add_flow(graph, map_get(&graph->symbols, op_attr(op, "callee")->string), op);
  for (int i = 0; i < op->result_count; i++)
    if (holds_memref(op_result(op, i))) add_flow(graph, op, op_result(op, i));
  FOR_EACH_CHILD_BLOCK (block, op)
    VEC_EACH (argument, block->arguments)
      if (holds_memref(*argument)) add_flow(graph, block, *argument);
}

// If `returners` is not null, allocations are followed out of their functions, and what those return is marked.
static Map marked_memrefs(Arena *arena, const Op *module, Marks *marks, const OpList *returners) {
  Arena *scratch = arena_child(arena);
  Graph graph = {.arena = scratch, .symbols = module_symbols(scratch, module), .flows = {.arena = scratch}};
  graph.follows_returns = returners;
  for (int i = 0; returners && i < returners->count; i++) VEC_PUSH(scratch, &graph.marked, returners->items[i]);
  WALK_OPS (op, module) visit_op(&graph, op, marks);
  Map reached = {.arena = arena};
  while (graph.marked.count) {
    const void *place = VEC_POP(&graph.marked);
    if (map_get(&reached, place)) continue;
    map_put(&reached, place, place);
    for (const Flow *flow = map_get(&graph.flows, place); flow; flow = flow->next)
      VEC_PUSH(scratch, &graph.marked, flow->from);
  }
  arena_destroy(scratch);
  return reached;
}

bool func_is_opaque(const Op *func) {
  return func_is_external(func) && strncmp(symbol_name(func), "printMemref", strlen("printMemref")) != 0;
}

static bool use_writes(const Use *use, const Op *callee) {
  const Op *op = use->owner;
  if (callee) return func_is_opaque(callee);
  if (!op_has(op, WRITES)) return false;
  if (op->kind == OP_MEMREF_COPY) return use_index(use) == 1;
  return !op_has_destination(op) || use_index(use) >= destination_input_count(op);
}

// As everywhere in MLIR, a function that we cannot see only borrows its arguments.
static bool use_claims(const Use *use, const Op *callee) {
  const Op *op = use->owner;
  if (callee) return false;
  if (op->kind == OP_STORE_TO_MEMREF || op->kind == OP_TO_MEMREF) return use_index(use) == op->operand_count - 1;
  return op->kind == OP_DEALLOC || op->kind == OP_SAIR_FREE || (op->kind == OP_STORE && use_index(use) == 0);
}

static bool use_exposes(const Use *use, const Op *callee) {
  return callee ? func_is_opaque(callee) && !op_attr(callee, MARK_GROUP)
                : use->owner->kind == OP_STORE && use_index(use) == 0;
}

Map escaping_memrefs(Arena *arena, const Op *module, const OpList *returners) {
  return marked_memrefs(arena, module, use_exposes, returners);
}

Map written_memrefs(Arena *arena, const Op *module) { return marked_memrefs(arena, module, use_writes, NULL); }
Map claimed_memrefs(Arena *arena, const Op *module) { return marked_memrefs(arena, module, use_claims, NULL); }
