// Decides where the arrays of a graph live. First, an output takes the memory of an operand that dies as it is written:
//   Y[i, j] = Σ_k … + X[i, j],   and nothing reads X later      →      X[i, j] += Σ_k …
// Then the arrays that pass between groups get slots in one workspace. An array holds a slot from its first group to
// its last, and a slot is as long as its longest array. Slots are assigned here, so a call only takes a few maxima and
// adds them up.
//   slot 0:  x₁ ─────┤ x₂ ─────┤          slot 1:     ├ hidden₁ ┤ ├ hidden₂ ┤
#include "lowering/checks/checks.h"
#include "lowering/graph/emit.h"
#include "lowering/graph/steps.h"

#include <math.h>
#include <string.h>

// Lifetimes, and updates in place

// Whether `output` can take the memory of `operand`. The group must read the operand nowhere else, or its program would
// have to keep the old elements aside.
static bool may_overwrite(const GraphNode *node, const GraphOperand *output, const GraphOperand *operand) {
  const GraphArray *array = operand->array;
  if (operand->role != ROLE_ELEMENT || array->last_user != node || array->is_local || array->is_constant ||
      array->base->result || array->element != output->array->element ||
      !accesses_equal(operand->access, output->access))
    return false;
  if (node->reduced && operand != node_first_init(node)) return false;
  VEC_EACH (member, node->group->nodes)
    VEC_EACH (other, (*member)->operands)
      if (other->array == array && other != operand) return false;
  return true;
}

static void update_in_place(const GraphNode *node) {
  const GraphOperand *output = node_output(node);
  GraphArray *array = output->array;
  if (node->output_count > 1 || array->is_local || array->is_constant || !array_producer(array, NULL)) return;
  FOR_EACH_READ (operand, node) {
    if (!may_overwrite(node, output, operand)) continue;
    array->base = operand->array->base;
    array->base->result = array->result;
    return;
  }
}

#define FOR_EACH_GROUPED_NODE(node, graph) \
  VEC_EACH (node##_group, (graph)->groups) \
    VEC_EACH (node, (*node##_group)->nodes)

void plan_storage(Graph *graph) {
  VEC_EACH (array, graph->arrays) (*array)->base = *array;
  FOR_EACH_GROUPED_NODE (node, graph)
    VEC_EACH (operand, (*node)->operands) {
      GraphArray *array = operand->array;
      if (!array || array->input || array->constant) continue;
      const GraphNode *before = array->last_user;
      array->is_local = before ? array->is_local && before->group == (*node)->group : !array->result;
      array->last_user = *node;
    }
  FOR_EACH_GROUPED_NODE (node, graph) update_in_place(*node);
  FOR_EACH_GROUPED_NODE (node, graph)
    VEC_EACH (operand, (*node)->operands)
      if (operand->array && operand->array->last_user) operand->array->base->last_user = *node;
}

// The workspace

enum {
  SEARCHED_SLOTS = 16,                  // Only the latest vacant slots are considered, which keeps the time linear.
  STAGGER_BYTES = 5 * CACHE_LINE_BYTES, // Between slots, or equal indices would all fall into one set of the cache.
  MAX_SLOT_BYTES_LOG2 = 44,
};

typedef struct {
  double guessed_bytes;
  Value *bytes, *offset;
  Map sizes; // The sizes that `bytes` is already the maximum of.
  Map views; // By element type.
} ArraySlot;

typedef struct {
  EmitScope *scope;
  VEC(ArraySlot *) slots, vacant; // The slot that was vacated last comes last.
  VEC(const GraphArray *) bases;
  Map slot_of; // By base array.
  Map bytes;   // By element type and shape.
} WorkspacePlanner;

// Builds the size of the operand's array, with a check that it can be allocated.
static Value *build_bytes(WorkspacePlanner *p, const GraphOperand *operand) {
  Builder *b = &p->scope->b;
  const void *parts[MAX_RANK + 1] = {operand->array->element};
  for (int dim = 0; dim < operand->access.rank; dim++) parts[dim + 1] = operand->access.dims[dim].size;
  const void *key = INTERN_ARRAY(b->context, parts, operand->access.rank + 1);
  if (map_get(&p->bytes, key)) return map_get(&p->bytes, key);
  Value *bytes = build_index(b, type_bytes(operand->array->element));
  for (int dim = 0; dim < operand->access.rank; dim++) {
    const Extent *size = operand->access.dims[dim].size;
    bytes = build_checked_product(b, "tensor.empty", bytes, build_index(b, size->factor));
    for (int i = 0; i < size->count; i++)
      bytes = build_checked_product(b, "tensor.empty", bytes,
                                    scope_scalar(p->scope, p->scope->graph->symbols.items[size->symbols[i]].value));
  }
  build_check(b, CMPI_ULE, bytes, build_index(b, INT64_C(1) << MAX_SLOT_BYTES_LOG2),
              "out of memory: cannot allocate {0} bytes");
  map_put(&p->bytes, key, bytes);
  return bytes;
}

// Takes the vacant slot whose length is nearest to `bytes`, or else a new one. A tie goes to the slot that was vacated
// last, which is likeliest to be in the cache.
static ArraySlot *take_slot(WorkspacePlanner *p, double bytes) {
  ArraySlot **best = NULL;
  for (int i = (int)max_int(p->vacant.count - SEARCHED_SLOTS, 0); i < p->vacant.count; i++)
    if (!best || fabs(p->vacant.items[i]->guessed_bytes - bytes) <= fabs((*best)->guessed_bytes - bytes))
      best = &p->vacant.items[i];
  Arena *arena = p->scope->graph->arena;
  if (!best) {
    VEC_PUSH(arena, &p->slots,
             ARENA_COPY(arena, ArraySlot, (&(ArraySlot){.sizes.arena = arena, .views.arena = arena}), 1));
    return VEC_LAST(p->slots);
  }
  ArraySlot *slot = *best;
  memmove(best, best + 1, (size_t)(p->vacant.items + --p->vacant.count - best) * sizeof *best);
  return slot;
}

static void place_array(WorkspacePlanner *p, const GraphOperand *output) {
  const GraphArray *base = output->array->base;
  if (base->is_local || base->result || map_get(&p->slot_of, base)) return;
  double guess = access_elements(output->access) * type_bytes(base->element);
  ArraySlot *slot = take_slot(p, guess);
  slot->guessed_bytes = fmax(slot->guessed_bytes, guess);
  Value *bytes = build_bytes(p, output);
  if (!map_get(&slot->sizes, bytes))
    slot->bytes = slot->bytes ? build_binary(&p->scope->b, OP_MAXSI, slot->bytes, bytes) : bytes;
  map_put(&slot->sizes, bytes, bytes);
  map_put(&p->slot_of, base, slot);
  VEC_PUSH(p->scope->graph->arena, &p->bases, base);
}

static void assign_slots(WorkspacePlanner *p) {
  const Graph *graph = p->scope->graph;
  Map is_left = {.arena = graph->arena};
  VEC_EACH (group, graph->groups) {
    if (group_runs_at_load(*group)) continue;
    VEC_EACH (node, (*group)->nodes)
      for (int i = 0; i < (*node)->output_count; i++) place_array(p, &(*node)->operands.items[i]);
    VEC_EACH (node, (*group)->nodes)
      VEC_EACH (operand, (*node)->operands) {
        const GraphArray *base = operand->array ? operand->array->base : NULL;
        if (!base || base->last_user != *node || !map_get(&p->slot_of, base) || map_get(&is_left, base)) continue;
        map_put(&is_left, base, base);
        VEC_PUSH(graph->arena, &p->vacant, map_get(&p->slot_of, base));
      }
  }
}

static Value *slot_view(Builder *b, Value *workspace, ArraySlot *slot, const Type *element) {
  if (map_get(&slot->views, element)) return map_get(&slot->views, element);
  Value *operands[] = {workspace, slot->offset, build_binary_int(b, OP_DIVUI, slot->bytes, type_bytes(element))};
  const Type *type = type_memref(b->context, element, (int64_t[]){DYNAMIC}, 1);
  map_put(&slot->views, element, build_simple(b, OP_BYTE_VIEW, operands, COUNT_OF(operands), type)->results);
  return map_get(&slot->views, element);
}

Value *build_workspace(EmitScope *scope) {
  Builder *b = &scope->b;
  WorkspacePlanner p = {scope, .slot_of.arena = scope->graph->arena, .bytes.arena = scope->graph->arena};
  assign_slots(&p);
  if (!p.slots.count) return NULL;
  Value *end = build_index(b, 0);
  VEC_EACH (slot, p.slots) {
    (*slot)->offset = end;
    Value *spaced = build_binary_int(b, OP_ADDI, (*slot)->bytes, STAGGER_BYTES + CACHE_LINE_BYTES - 1);
    end = build_binary(b, OP_ADDI, end, build_binary_int(b, OP_ANDI, spaced, -CACHE_LINE_BYTES));
  }
  const Type *type = type_memref(b->context, type_integer(b->context, 8), (int64_t[]){DYNAMIC}, 1);
  Value *workspace = build_alloc(b, OP_ALLOC, type, &end);
  workspace->name = "workspace";
  VEC_EACH (base, p.bases)
    map_put(&scope->memrefs, *base, slot_view(b, workspace, map_get(&p.slot_of, *base), (*base)->element));
  return workspace;
}
