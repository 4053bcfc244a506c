// A memref flows from an operand into results and block arguments. A write marks its operand, and the mark spreads
// back along those flows:
//   %row = memref.subview %A…      %A flows into %row,
//   func.call @clear(%row)         and that into the argument of @clear, which a `memref.store` marks.
#include "sair/analysis/writes.h"

#include "sair/dialects/destination.h"
#include "sair/dialects/standard.h"

#include <string.h>

typedef struct Flow {
  Value *from;
  struct Flow *next;
} Flow;

typedef struct {
  Arena *arena;
  Map symbols;
  Map flows; // Into each value.
  ValueList marked;
} Writes;

static bool holds_memref(const Value *value) {
  const Type *type = value->type;
  return (type->kind == TYPE_VALUE ? type->element : type)->kind == TYPE_MEMREF;
}

static void add_flow(Writes *w, Value *from, Value *to) {
  if (!holds_memref(to)) return;
  Flow *flow = ARENA_NEW(w->arena, Flow, 1);
  *flow = (Flow){from, map_get(&w->flows, to)};
  map_put(&w->flows, to, flow);
}

static void flow_into_results(Writes *w, Value *from, const Op *op) {
  for (int i = 0; i < op->result_count; i++) add_flow(w, from, op_result(op, i));
}

static void flow_into_block(Writes *w, Value *from, const Block *block) {
  VEC_EACH (argument, block->arguments) add_flow(w, from, *argument);
}

static void flow_out_of_block(Writes *w, Value *from, const Op *terminator) {
  for (int i = 0; i < terminator->successor_count; i++) flow_into_block(w, from, terminator->successors[i]);
  // A returned memref is covered by the flow from each call's operands to its results.
  if (terminator->successor_count || terminator->kind == OP_RETURN) return;
  const Op *parent = op_parent(terminator);
  flow_into_results(w, from, parent);
  FOR_EACH_CHILD_BLOCK (block, parent) flow_into_block(w, from, block);
}

// The last operands of an op become the last arguments of its body.
static void flow_into_body(Writes *w, const Use *use, const Block *body) {
  int position = body->arguments.count - (use->owner->operand_count - use_index(use));
  if (position >= 0) add_flow(w, use->value, block_argument(body, position));
}

// Of functions that we cannot see, only MLIR's printers are known not to write.
static bool may_write_unseen(const Op *callee) {
  return func_is_external(callee) && strncmp(symbol_name(callee), "printMemref", strlen("printMemref")) != 0;
}

static bool writes_operand(const Op *op, int index) {
  if (!op_has(op, WRITES)) return false;
  if (op->kind == OP_MEMREF_COPY) return index == 1;
  return !op_has_destination(op) || index >= destination_input_count(op);
}

static void visit_use(Writes *w, const Use *use) {
  const Op *op = use->owner;
  const Op *callee = op->kind == OP_CALL ? map_get(&w->symbols, op_attr(op, "callee")->string) : NULL;
  const Op *entered = callee ? callee : op;
  flow_into_results(w, use->value, op);
  if (entered->region_count && op_body(entered)) flow_into_body(w, use, op_body(entered));
  if (op_has(op, TERMINATOR)) flow_out_of_block(w, use->value, op);
  bool writes = callee ? may_write_unseen(callee) : writes_operand(op, use_index(use));
  if (writes) VEC_PUSH(w->arena, &w->marked, use->value);
}

Map written_memrefs(Arena *arena, const Op *module) {
  Arena *scratch = arena_child(arena);
  Writes w = {.arena = scratch, .symbols = module_symbols(scratch, module), .flows = {.arena = scratch}};
  WALK_OPS (op, module)
    for (int i = 0; i < op->operand_count; i++)
      if (holds_memref(op_operand(op, i))) visit_use(&w, &op->operands[i]);
  Map written = {.arena = arena};
  while (w.marked.count) {
    Value *value = VEC_POP(&w.marked);
    if (map_get(&written, value)) continue;
    map_put(&written, value, value);
    for (Flow *flow = map_get(&w.flows, value); flow; flow = flow->next) VEC_PUSH(scratch, &w.marked, flow->from);
  }
  arena_destroy(scratch);
  return written;
}
