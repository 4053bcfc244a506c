// The workspace is a row of slots. An array takes a slot from its first group to its last, and a slot is as long as its
// longest array. Who has which slot is settled here; the run only takes a few maxima, and adds them up.
//   slot 0:  x₁ ─────┤ x₂ ─────┤          slot 1:     ├ hidden₁ ┤ ├ hidden₂ ┤
#include "lowering/graph/workspace.h"

#include "lowering/checks/checks.h"
#include "sair/support/support.h"

#include <math.h>
#include <string.h>

enum {
  SEARCHED_SLOTS = 16,
  STAGGER_BYTES = 5 * CACHE_LINE_BYTES, // Between slots, or equal indices would all fall into one set of the cache.
  MAX_SLOT_BYTES_LOG2 = 44,
};

typedef struct {
  double guessed_bytes;
  Value *bytes, *offset;
  Map sizes; // That `bytes` has been compared with.
  Map views; // By element.
} Slot;

typedef struct {
  Scope *scope;
  VEC(Slot *) slots, vacant; // The latest to be left comes last.
  VEC(const Array *) homes;
  Map slot_of; // By home.
  Map bytes;   // By element and shape.
} Planner;

static Value *build_bytes(Planner *p, const Operand *operand) {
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

// The vacant slot whose length is nearest, and of equal ones the warmest.
static Slot *take_slot(Planner *p, double bytes) {
  Slot **best = NULL;
  for (int i = (int)max_int(p->vacant.count - SEARCHED_SLOTS, 0); i < p->vacant.count; i++)
    if (!best || fabs(p->vacant.items[i]->guessed_bytes - bytes) <= fabs((*best)->guessed_bytes - bytes))
      best = &p->vacant.items[i];
  Arena *arena = p->scope->graph->arena;
  if (!best) {
    VEC_PUSH(arena, &p->slots, ARENA_COPY(arena, Slot, (&(Slot){.sizes.arena = arena, .views.arena = arena}), 1));
    return VEC_LAST(p->slots);
  }
  Slot *slot = *best;
  memmove(best, best + 1, (size_t)(p->vacant.items + --p->vacant.count - best) * sizeof *best);
  return slot;
}

static void place_array(Planner *p, const Operand *output) {
  const Array *home = output->array->home;
  if (home->is_local || home->result || map_get(&p->slot_of, home)) return;
  double guess = access_elements(output->access) * type_bytes(home->element);
  Slot *slot = take_slot(p, guess);
  slot->guessed_bytes = fmax(slot->guessed_bytes, guess);
  Value *bytes = build_bytes(p, output);
  if (!map_get(&slot->sizes, bytes))
    slot->bytes = slot->bytes ? build_binary(&p->scope->b, OP_MAXSI, slot->bytes, bytes) : bytes;
  map_put(&slot->sizes, bytes, bytes);
  map_put(&p->slot_of, home, slot);
  VEC_PUSH(p->scope->graph->arena, &p->homes, home);
}

static void assign_slots(Planner *p) {
  const Graph *graph = p->scope->graph;
  Map is_left = {.arena = graph->arena};
  VEC_EACH (group, graph->groups) {
    if (group_runs_at_load(*group)) continue;
    VEC_EACH (node, (*group)->nodes)
      for (int i = 0; i < (*node)->output_count; i++) place_array(p, &(*node)->operands.items[i]);
    VEC_EACH (node, (*group)->nodes)
      VEC_EACH (operand, (*node)->operands) {
        const Array *home = operand->array ? operand->array->home : NULL;
        if (!home || home->last_toucher != *node || !map_get(&p->slot_of, home) || map_get(&is_left, home)) continue;
        map_put(&is_left, home, home);
        VEC_PUSH(graph->arena, &p->vacant, map_get(&p->slot_of, home));
      }
  }
}

static Value *slot_view(Builder *b, Value *workspace, Slot *slot, const Type *element) {
  if (map_get(&slot->views, element)) return map_get(&slot->views, element);
  Value *operands[] = {workspace, slot->offset, build_binary_int(b, OP_DIVUI, slot->bytes, type_bytes(element))};
  const Type *type = type_memref(b->context, element, (int64_t[]){DYNAMIC}, 1);
  map_put(&slot->views, element, build_simple(b, OP_BYTE_VIEW, operands, COUNT_OF(operands), type)->results);
  return map_get(&slot->views, element);
}

Value *build_workspace(Scope *scope) {
  Builder *b = &scope->b;
  Planner p = {scope, .slot_of.arena = scope->graph->arena, .bytes.arena = scope->graph->arena};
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
  VEC_EACH (home, p.homes)
    map_put(&scope->memrefs, *home, slot_view(b, workspace, map_get(&p.slot_of, *home), (*home)->element));
  return workspace;
}
