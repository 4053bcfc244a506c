// `overlapping-memrefs`, between a program's boundary and its bodies. A `from_memref` gives its memref as the program
// found it, and a `to_memref` takes effect at the end, yet both are read and written where they lie. So no body may
// store to an input before that is read, nor use an output once that is written.
//   %y = sair.map[d0:%i] %A { load %A[d0 - 1] };  sair.to_memref %A %y(d0)        %y needs a buffer of its own
#include "sair/analysis/aliasing.h"
#include "sair/analysis/layouts.h"
#include "sair/analysis/references.h"
#include "sair/analysis/stages.h"

// A body, and a node that reads or writes the buffer of `external` at `index`.
typedef struct {
  const Plan *plan;
  const Node *body, *external, *user;
  const Mapping *index; // Null while the layout is open.
  MemoryUses in_body, at_boundary;
} Encounter;

static bool keeps_iterations_apart(const Encounter *e, int depth) {
  uint64_t dims = loop_dims(e->body, depth);
  if (!dims || (dims & (dims - 1))) return false;
  int own = __builtin_ctzll(dims);
  for (int dim = 0; dim < e->index->count; dim++) {
    int along = e->external->parallel_rank + dim;
    if ((expr_dims(e->index->exprs[dim]) >> depth & 1) && node_range(e->external, along) == node_range(e->body, own) &&
        memory_uses_agree(e->in_body, own, e->at_boundary, along))
      return true;
  }
  return false;
}

// Whether `first`, which is the body or the user, comes first at every element that they share.
static bool comes_first(Encounter *e, const Node *first) {
  const Node *second = first == e->body ? e->user : e->body;
  int common = common_loop_count(first, second);
  if (first->sequence <= second->sequence && (!common || !e->index)) return true;
  memory_uses_collect(e->plan->context, e->plan->arena, e->body->op, &e->in_body);
  memory_uses_collect(e->plan->context, e->plan->arena, e->external->op, &e->at_boundary);
  if (!memory_uses_meet(e->in_body, e->at_boundary)) return true;
  for (int depth = 0; first->sequence <= second->sequence && depth < common; depth++)
    if (!keeps_iterations_apart(e, depth)) return false;
  return first->sequence <= second->sequence;
}

static bool check_input(const Plan *plan, const Buffer *buffer, const Touch *store) {
  VEC_EACH (result, buffer->results)
    VEC_EACH (read, (*result)->reads) {
      const Node *user = (*read)->user;
      if (!node_computes(user)) continue;
      const Mapping *index = user->has_loops && (*result)->layout ? read_access(plan, *read).index : NULL;
      if (comes_first(&(Encounter){plan, store->node, buffer->external, user, .index = index}, user)) continue;
      NODE_ERROR(plan, store->node, "%s may overwrite the input \"%s\", while it is still needed",
                 node_name(plan, store->node), buffer->name);
      return NODE_NOTE(plan, user, "it is needed here");
    }
  return true;
}

static bool check_output(const Plan *plan, const Buffer *buffer, const Touch *touch) {
  VEC_EACH (write, buffer->writes) {
    const Node *user = (*write)->node;
    const Mapping *index = user->has_loops && (*write)->layout ? write_access(plan, *write).index : NULL;
    if (comes_first(&(Encounter){plan, touch->node, buffer->external, user, .index = index}, touch->node)) continue;
    NODE_ERROR(plan, user, "%s writes the output \"%s\" before a body has finished with that memory",
               node_name(plan, user), buffer->name);
    return diag_note(plan->context->diags, touch->op->loc, "this may use it");
  }
  return true;
}

static bool check_is_not_read_back(const Plan *plan, const Buffer *buffer) {
  VEC_EACH (write, buffer->writes)
    VEC_EACH (read, (*write)->reads)
      if ((*read)->user != buffer->external)
        return NODE_ERROR(plan, (*write)->node, "%s cannot be kept in \"%s\", whose elements may overlap one another",
                          result_name(plan, *write), buffer->name);
  return true;
}

bool check_boundary(const Plan *plan, const Buffer *buffer, TouchList touches) {
  const Node *external = buffer->external, *checked = NULL;
  if (!external || read_producer(&external->inputs[0])->kind != OP_FROM_SCALAR ||
      !rule_applies(plan->context, RULE_OVERLAPPING_MEMREFS))
    return true;
  const Result *memref = external->inputs[0].result;
  if (!result_is_one_to_one(memref) && !check_is_not_read_back(plan, buffer)) return false;
  bool is_output = external->kind == OP_TO_MEMREF;
  const void *origin = result_origin(memref);
  VEC_EACH (touch, touches) {
    if (touch->node == checked || !(is_output || touch->writes) || !touch_may_reach(touch, origin)) continue;
    if (!(is_output ? check_output : check_input)(plan, buffer, touch)) return false;
    checked = touch->node;
  }
  return true;
}
