// Two analyses of a whole module, each of which propagates facts along a graph until nothing changes.
#include "sair/analysis/effects.h"

#include <string.h>

// The effects of functions. Each starts with those of its own ops, and passes them on to its callers.

// This bit is set in each summary, so that a function without effects differs from one that is unknown.
enum { SUMMARIZED = PURE };

Value *accessed_memref(const Op *op) {
  if (op->kind == OP_LOAD || op->kind == OP_STORE) return access_memref(op);
  return op->kind == OP_DEALLOC ? dealloc_memref(op) : NULL;
}

static const char *callee_name(const Op *call) { return op_attr(call, "callee")->string; }

// `roots` holds the roots of some views, which spares a walk along a chain of them. It may be empty.
static Value *find_root(const Map *roots, Value *memref) {
  Value *known = map_get(roots, memref);
  return known ? known : memref_root(memref);
}

static unsigned outer_effects(const Context *context, const Map *roots, const Op *op) {
  Value *memref = accessed_memref(op);
  if (op->kind == OP_PREFETCH || (memref && value_is_allocation(find_root(roots, memref)))) return 0;
  int64_t summary = op->kind == OP_CALL ? map_get_int(&context->function_effects, callee_name(op)) : 0;
  return (summary ? (unsigned)summary : op_infos[op->kind].traits) & (READS | WRITES);
}

unsigned op_outer_effects(const Context *context, const Op *op) { return outer_effects(context, &(Map){0}, op); }

typedef VEC(const char *) NameList;

// Maps the name of each function to a `NameList` of the functions that call it.
static Map find_callers(Arena *arena, const Op *module) {
  Map callers = {.arena = arena};
  WALK_OPS (call, module) {
    if (call->kind != OP_CALL || !op_enclosing(call, OP_FUNC)) continue;
    NameList *names = map_get(&callers, callee_name(call));
    if (!names) map_put(&callers, callee_name(call), names = ARENA_NEW(arena, NameList, 1));
    VEC_PUSH(arena, names, symbol_name(op_enclosing(call, OP_FUNC)));
  }
  return callers;
}

static unsigned effects_without_calls(const Context *context, Arena *scratch, const Op *func) {
  unsigned effects = func_is_external(func) || op_attr(func, MARK_AWAIT) ? READS | WRITES : 0;
  Map roots = {.arena = scratch};
  WALK_OPS (op, func) {
    if (op_has(op, VIEW)) map_put(&roots, op_result(op, 0), find_root(&roots, op_source(op)));
    if (op->kind != OP_CALL) effects |= outer_effects(context, &roots, op);
  }
  return effects;
}

void summarize_functions(Context *context, const Op *module) {
  Arena *scratch = arena_child(context->arena);
  Map *summaries = &context->function_effects, callers = find_callers(scratch, module);
  *summaries = (Map){.arena = context->arena};
  NameList changed = {0};
  FOR_EACH_OP (func, op_body(module)) {
    if (func->kind != OP_FUNC) continue;
    map_put_int(summaries, symbol_name(func), SUMMARIZED | effects_without_calls(context, scratch, func));
    VEC_PUSH(scratch, &changed, symbol_name(func));
  }
  while (changed.count) {
    const char *callee = VEC_POP(&changed);
    const NameList *names = map_get(&callers, callee);
    for (int i = 0; names && i < names->count; i++) {
      int64_t before = map_get_int(summaries, names->items[i]), after = before | map_get_int(summaries, callee);
      map_put_int(summaries, names->items[i], after);
      if (after != before) VEC_PUSH(scratch, &changed, names->items[i]);
    }
  }
  arena_destroy(scratch);
}

// The uses of memrefs. A memref flows from an operand into results and block arguments. A use such as a write marks its
// operand, and the mark spreads back along those flows:
//   %row = memref.subview %A…      %A flows into %row,
//   func.call @clear(%row)         and that into the argument of @clear, which a `memref.store` marks.

typedef struct FlowEdge {
  const void *from;
  struct FlowEdge *next;
} FlowEdge;

// Whether a use marks its operand. `callee` is null unless the user is a call.
typedef bool UsePredicate(const Use *use, const Op *callee);

typedef struct {
  Arena *arena;
  Map symbols;
  Map flows; // The edges into each value, op and block. An op stands for its results, and a block for its arguments.
  VEC(const void *) marked;
  bool follows_returns; // A function then stands for all that it returns.
} FlowGraph;

static bool holds_memref(const Value *value) {
  const Type *type = value->type;
  return (type->kind == TYPE_VALUE ? type->element : type)->kind == TYPE_MEMREF;
}

static void add_flow(FlowGraph *graph, const void *from, const void *to) {
  map_put(&graph->flows, to, ARENA_COPY(graph->arena, FlowEdge, (&(FlowEdge){from, map_get(&graph->flows, to)}), 1));
}

static void flow_out_of_block(FlowGraph *graph, const Value *from, const Op *terminator) {
  for (int i = 0; i < terminator->successor_count; i++) add_flow(graph, from, terminator->successors[i]);
  // A returned memref is covered by the flow from each call's operands to its results.
  if (terminator->successor_count || terminator->kind == OP_RETURN) return;
  const Op *parent = op_parent(terminator);
  add_flow(graph, from, parent);
  FOR_EACH_CHILD_BLOCK (block, parent) add_flow(graph, from, block);
}

// The last operands of an op become the last arguments of its body.
static void flow_into_body(FlowGraph *graph, const Use *use, const Block *body) {
  int position = body->arguments.count - (use->owner->operand_count - use_index(use));
  if (position >= 0) add_flow(graph, use->value, block_argument(body, position));
}

static void visit_use(FlowGraph *graph, const Use *use, UsePredicate *marks) {
  const Op *op = use->owner;
  const Op *callee = op->kind == OP_CALL ? map_get(&graph->symbols, op_attr(op, "callee")->string) : NULL;
  const Op *entered = callee ? callee : op;
  add_flow(graph, use->value, op);
  if (entered->region_count && op_body(entered)) flow_into_body(graph, use, op_body(entered));
  if (op_has(op, TERMINATOR)) flow_out_of_block(graph, use->value, op);
  if (marks(use, callee)) VEC_PUSH(graph->arena, &graph->marked, use->value);
}

static void visit_op(FlowGraph *graph, const Op *op, UsePredicate *marks) {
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
static Map marked_memrefs(Arena *arena, const Op *module, UsePredicate *marks, const OpList *returners) {
  Arena *scratch = arena_child(arena);
  FlowGraph graph = {.arena = scratch, .symbols = module_symbols(scratch, module), .flows = {.arena = scratch}};
  graph.follows_returns = returners;
  for (int i = 0; returners && i < returners->count; i++) VEC_PUSH(scratch, &graph.marked, returners->items[i]);
  WALK_OPS (op, module) visit_op(&graph, op, marks);
  Map reached = {.arena = arena};
  while (graph.marked.count) {
    const void *place = VEC_POP(&graph.marked);
    if (map_get(&reached, place)) continue;
    map_put(&reached, place, place);
    for (const FlowEdge *flow = map_get(&graph.flows, place); flow; flow = flow->next)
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
  if (op->kind == OP_MEMREF_COPY) return use == op_destination_use(op);
  return !op_has_destination(op) || use_index(use) >= destination_input_count(op);
}

static bool is_stored_value(const Use *use) {
  return use->owner->kind == OP_STORE && use == store_value_use(use->owner);
}

// As everywhere in MLIR, a function that we cannot see only borrows its arguments.
static bool use_takes_ownership(const Use *use, const Op *callee) {
  const Op *op = use->owner;
  if (callee) return false;
  if (op->kind == OP_STORE_TO_MEMREF || op->kind == OP_TO_MEMREF) return use_index(use) == op->operand_count - 1;
  return op->kind == OP_DEALLOC || op->kind == OP_SAIR_FREE || is_stored_value(use);
}

static bool use_escapes(const Use *use, const Op *callee) {
  return callee ? func_is_opaque(callee) && !op_attr(callee, MARK_GROUP) : is_stored_value(use);
}

Map escaping_memrefs(Arena *arena, const Op *module, const OpList *returners) {
  return marked_memrefs(arena, module, use_escapes, returners);
}

Map written_memrefs(Arena *arena, const Op *module) { return marked_memrefs(arena, module, use_writes, NULL); }
Map consumed_memrefs(Arena *arena, const Op *module) {
  return marked_memrefs(arena, module, use_takes_ownership, NULL);
}
