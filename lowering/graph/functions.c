// A group's function takes flat arrays and the sizes that only the run knows, in the order in which it needs them. So
// it says nothing of which layer it is, and two layers of one form spell the same function.
#include "lowering/graph/functions.h"

#include "lowering/graph/nests.h"
#include "lowering/graph/steps.h"
#include "sair/dialects/dialects.h"

enum { LEAST_SHARED_POINTS = 1024 }; // At load, fewer are interpreted.

typedef struct {
  Arena *arena;
  VEC(uintptr_t) words;
  Map numbers; // Of values.
} Spelling;

static void spell(Spelling *s, uintptr_t word) { VEC_PUSH(s->arena, &s->words, word); }

static void spell_definition(Spelling *s, const Value *value) {
  map_put_int(&s->numbers, value, (int64_t)s->numbers.count + 1);
  spell(s, (uintptr_t)value->type);
}

// An op that may fault keeps its place, which the message names.
static void spell_op(Spelling *s, const Op *op) {
  const uintptr_t head[] = {op->kind, (uintptr_t)op->attrs, op->operand_count, op->result_count, op->region_count};
  for (int i = 0; i < COUNT_OF(head); i++) spell(s, head[i]);
  if (linalg_enclosing(op) && op_own_effects(op)) {
    const uintptr_t place[] = {(uintptr_t)op->loc.source, op->loc.line, op->loc.column, op->is_in_bounds};
    for (int i = 0; i < COUNT_OF(place); i++) spell(s, place[i]);
  }
  for (int i = 0; i < op->operand_count; i++) spell(s, map_get_int(&s->numbers, op_operand(op, i)));
  for (int i = 0; i < op->result_count; i++) spell_definition(s, op_result(op, i));
  FOR_EACH_CHILD_BLOCK (block, op) {
    spell(s, block->arguments.count);
    VEC_EACH (argument, block->arguments) spell_definition(s, *argument);
    FOR_EACH_OP (inner, block) spell_op(s, inner);
    spell(s, OP_KIND_COUNT + block_region);
  }
}

// One address for all functions that do the same.
static const void *function_key(const Scope *scope, const Op *func) {
  const Linker *linker = scope->linker;
  Arena *scratch = arena_child(linker->arena);
  Spelling spelling = {scratch, .numbers.arena = scratch};
  spell_op(&spelling, func);
  VEC_EACH (value, scope->passed)
    if (scope->graph->has_open_widths && (*value)->type->kind == TYPE_INDEX) spell(&spelling, (uintptr_t)*value);
  const void *key = INTERN_ARRAY(linker->context, spelling.words.items, spelling.words.count);
  arena_destroy(scratch);
  return key;
}

// The node that takes the most time, which a profile names.
static const GraphNode *main_node(const Group *group) {
  const GraphNode *main = group->nodes.items[0];
  VEC_EACH (node, group->nodes)
    if (node_points(*node, node_loops(*node)) > node_points(main, node_loops(main))) main = *node;
  return main;
}

// Copies, fills and what runs at load gain little from their sizes, so one function serves them all. A short row stays
// static, since it would otherwise be nothing but an edge. Returns its length, or null if all sizes are to stay.
static const Extent *only_static_extent(Graph *graph, const Group *group) {
  const GraphNode *node = group->nodes.items[0];
  if (group->nodes.count > 1 || node->reduced || !node->loop_count) return NULL;
  if (node->runs_at_load ? node_points(node, node_loops(node)) < LEAST_SHARED_POINTS : !node_copies_rows(node))
    return NULL;
  VEC_EACH (operand, node->operands)
    if (operand->role == ROLE_WHOLE || (operand->array && operand->array->home->is_local)) return NULL;
  const Operand *output = node_output(node);
  const Extent *row = node->extents[access_innermost_loop(output->access, node_loops(node))];
  int64_t longest = graph->machine->vector_registers / 4 * graph_lanes(graph, output->array->element);
  return extent_guess(row) <= (double)longest ? row : extent_of(graph->context, 1);
}

void call_group(Scope *caller, Group *group) {
  Linker *linker = caller->linker;
  Context *context = linker->context;
  group_join_loops(caller->graph, group);
  caller->b.loc = main_node(group)->loc;
  Op *func = linker_add_function(linker, MARK_GROUP, caller->b.loc);
  Scope scope = scope_create(caller->graph, linker, builder_at_end(context, op_body(func), func->loc), caller);
  scope.only_static = only_static_extent(caller->graph, group);
  emit_group(&scope, group);

  const void *key = function_key(&scope, func);
  if (map_get(&linker->functions, key)) {
    op_erase(func);
    func = map_get(&linker->functions, key);
  } else {
    const Type **types = value_types(linker->arena, scope.passed.items, scope.passed.count);
    op_set_attr(context, func, "function_type",
                attr_type(context, type_function(context, types, scope.passed.count, NULL, 0)));
    op_set_attr(context, func, "sym_name", linker_name(linker, "group"));
    map_put(&linker->functions, key, func);
  }
  Op *call = build_simple(&caller->b, OP_CALL, scope.passed.items, scope.passed.count, NULL);
  op_set_attr(context, call, "callee", attr_symbol(context, symbol_name(func)));
}
