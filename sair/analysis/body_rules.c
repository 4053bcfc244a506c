// Checks what loops may do to carried values, and to the memory that bodies load and store by themselves, which no
// storage decision describes.
//   parallel for i { map { store %A[i + 1] = load %A[i] } }      breaks `independent-iterations`
#include "sair/analysis/aliasing.h"
#include "sair/analysis/layouts.h"
#include "sair/analysis/legality.h"
#include "sair/analysis/memory_uses.h"
#include "sair/analysis/nests.h"

// The rule `private-updates`. While an array has private copies, the loop may do nothing with it but update it.

// Why an array cannot have private copies, and the op to blame. Both are null if it can.
typedef struct {
  const Op *op;
  const char *reason;
} CopyObstacle;

static bool origins_may_overlap(const void *a, const void *b) { return !a || !b || a == b; }

static bool lives_in(const PlanResult *result, const void *origin) {
  const PlanNode *external = result->buffer ? result->buffer->external : NULL;
  return external && origins_may_overlap(result_origin(external->inputs[0].result), origin);
}

static const PlanNode *user_of_values_in(const Plan *plan, const PlanLoop *loop, const void *origin) {
  for (int i = loop->first->sequence; i <= loop->last->sequence; i++) {
    const PlanNode *node = plan->sequence.items[i];
    if (!node_is_in(node, loop)) continue;
    FOR_EACH_VALUE_READ (read, node)
      if (lives_in(read->result, origin)) return node;
    for (int r = 0; r < node->result_count; r++)
      if (lives_in(&node->results[r], origin)) return node;
  }
  return NULL;
}

static CopyObstacle find_copy_obstacle(const Plan *plan, const PlanLoop *loop, const BodyAccess *scatter) {
  if (!scatter->array || !scatter->input || read_producer(scatter->input)->kind != OP_FROM_SCALAR)
    return (CopyObstacle){scatter->op, "this stores to a view, or to a memref that is not from outside the program"};
  ScatterUpdate first = update_of(plan->arena, scatter->op);
  BodyAccessList accesses = body_accesses_in(plan, loop);
  Map loads = {.arena = plan->arena};
  for (int i = accesses.count - 1; i >= 0; i--) {
    const BodyAccess *access = &accesses.items[i];
    if (!origins_may_overlap(access->origin, scatter->origin)) continue;
    if (access->array != scatter->array)
      return (CopyObstacle){access->op, "this may use the same memory in another way"};
    if (map_get(&loads, access->op)) continue;
    if (!access->writes) return (CopyObstacle){access->op, "this reads the array, and would miss what the copies hold"};
    ScatterUpdate update = update_of(plan->arena, access->op);
    if (!update.load || !first.load)
      return (CopyObstacle){update.load ? scatter->op : access->op,
                            "this is not a sum, a product, a minimum, a maximum or a bitwise fold into its element"};
    if (!updates_combine_alike(&update.reduction, &first.reduction))
      return (CopyObstacle){access->op, "this updates the array by another operator"};
    map_put(&loads, update.load, access);
  }
  const PlanNode *user = user_of_values_in(plan, loop, scatter->origin);
  return user ? (CopyObstacle){user->op, "this uses a value that may be kept in the same memory"} : (CopyObstacle){0};
}

bool loop_only_updates(const Plan *plan, const PlanLoop *loop, const BodyAccess *scatter) {
  return !find_copy_obstacle(plan, loop, scatter).op;
}

static bool check_private_copies(const Plan *plan, const PlanLoop *loop) {
  BodyAccessList accesses = body_accesses_in(plan, loop);
  Map checked = {.arena = plan->arena};
  VEC_EACH (access, accesses) {
    if (!body_access_is_scatter(access) || (access->array && map_get(&checked, access->array))) continue;
    CopyObstacle obstacle = find_copy_obstacle(plan, loop, access);
    if (obstacle.op) {
      NODE_ERROR(plan, access->node, "loop \"%s\" cannot keep private copies of an array that it does more than update",
                 loop->name);
      return diag_note(plan->context->diags, obstacle.op->loc, "%s", obstacle.reason);
    }
    map_put(&checked, access->array, access);
  }
  return true;
}

// Repeated, parallel and reordered loops

// The rule `no-repeated-write`.
static bool check_not_repeated(const Plan *plan, const PlanNode *node) {
  if (!mapping_contains(node->iters, EXPR_NONE)) return true;
  BodyAccessList accesses = {0};
  body_accesses_collect(plan, node, &accesses);
  VEC_EACH (access, accesses) {
    for (int depth = 0; access->writes && depth < node->loop_count; depth++) {
      if (!loop_repeats(node, depth) || body_access_is_private(plan, access, node->loops[depth])) continue;
      NODE_ERROR(plan, node, "%s changes memory, so loop \"%s\" cannot run over 'none' and repeat it",
                 node_name(plan, node), node->loops[depth]->name);
      return access->op != node->op && diag_note(plan->context->diags, access->op->loc, "this would be repeated");
    }
  }
  return true;
}

static bool check_not_carried(const Plan *plan, const PlanNode *node, const PlanLoop *loop) {
  bool passes_along = loop_is_sequential(loop, node) || loop_repeats(node, loop->depth);
  if (!passes_along || (node->kind == OP_FBY && (node->reduction || !node->results[0].reads.count))) return true;
  if (node->kind == OP_FBY)
    return NODE_ERROR(plan, node,
                      "loop \"%s\" cannot be marked '%s': %s passes a value from one iteration to the next, %s",
                      loop->name, mark_name(loop), node_name(plan, node),
                      "and is not a sum, a product, a minimum, a maximum or a bitwise fold used only at its end");
  return is_split_reduction(node_value(node)->result, loop) ||
         NODE_ERROR(plan, node, "loop \"%s\" cannot be marked '%s': %s keeps the value of its last iteration",
                    loop->name, mark_name(loop), node_name(plan, node));
}

// Leaves out the arrays that the loop scatters to: lanes store to those one after another, and threads may have private
// copies of them.
static BodyAccessList accesses_that_may_race(const Plan *plan, const PlanLoop *loop) {
  BodyAccessList all = body_accesses_in(plan, loop), rest = {0};
  if (loop->parallel && !loop->private_copies) return all;
  Map scattered = {.arena = plan->arena};
  VEC_EACH (access, all)
    if (access->origin && body_access_is_scatter(access)) map_put(&scattered, access->origin, access);
  VEC_EACH (access, all)
    if (!access->origin || !map_get(&scattered, access->origin)) VEC_PUSH(plan->arena, &rest, *access);
  return rest;
}

bool check_marked_loop(const Plan *plan, const PlanLoop *loop) {
  for (int is_fby = 1; is_fby >= 0; is_fby--) // An `fby` explains more than its projection does.
    VEC_EACH (node, loop->carried)
      if (((*node)->kind == OP_FBY) == is_fby && !check_not_carried(plan, *node, loop)) return false;
  AccessConflict conflict = body_accesses_conflict(plan, accesses_that_may_race(plan, loop), loop);
  if (!conflict.write) return true;
  Diagnostics *diags = plan->context->diags;
  NODE_ERROR(plan, conflict.write->node, "loop \"%s\" cannot be marked '%s': %s", loop->name, mark_name(loop),
             "one iteration may write memory that another one uses");
  diag_note(diags, conflict.write->op->loc, "this writes it");
  return conflict.other != conflict.write && diag_note(diags, conflict.other->op->loc, "this may use it too");
}

bool check_effects(const Plan *plan) {
  VEC_EACH (node, plan->sequence)
    if (rule_applies(plan->context, RULE_NO_REPEATED_WRITE) && !check_not_repeated(plan, *node)) return false;
  VEC_EACH (loop, plan->loops) {
    if (rule_applies(plan->context, RULE_PRIVATE_UPDATES) && (*loop)->private_copies &&
        !check_private_copies(plan, *loop))
      return false;
    if (rule_applies(plan->context, RULE_INDEPENDENT_ITERATIONS) && loop_is_marked(*loop) &&
        !check_marked_loop(plan, *loop))
      return false;
  }
  return true;
}

// The ops on a cycle through an `fby` alternate by definition, so no loop changes their order.
static bool carries_cycle(const PlanLoop *loop) {
  VEC_EACH (node, loop->carried)
    if ((*node)->op->kind == OP_FBY && node_value(*node)->is_cut) return true;
  return false;
}

// Whether `loop` keeps the node's dependent points in order: no loop inside it runs over an earlier dimension along
// which the points depend on each other.
static bool keeps_points_in_order(const Plan *plan, const PlanNode *node, const PlanLoop *loop) {
  uint64_t dims = loop_dims(node, loop->depth), earlier = (dims & -dims) - 1, overtaken = 0;
  for (int depth = loop->depth + 1; dims && depth < node->loop_count; depth++)
    overtaken |= loop_dims(node, depth) & earlier;
  MemoryUses uses = {0};
  if (overtaken) memory_uses_collect(plan->context, plan->arena, node->op, &uses);
  for (int dim = 0; dim < node->rank; dim++)
    if ((overtaken >> dim & 1) && !memory_uses_agree(uses, dim, uses, dim)) return false;
  return true;
}

static bool warn_of_loop(const Plan *plan, const PlanLoop *loop) {
  AccessConflict conflict = body_accesses_conflict(plan, body_accesses_in(plan, loop), loop);
  if (!conflict.write) return false;
  const PlanNode *writer = conflict.write->node, *other = conflict.other->node;
  if (writer == other ? keeps_points_in_order(plan, writer, loop) : carries_cycle(loop)) return false;
  diag_warning(plan->context->diags, writer->op->loc,
               "loop \"%s\" may change the order of accesses to memory that %s writes; it runs as written", loop->name,
               node_name(plan, writer));
  diag_note(plan->context->diags, conflict.other->op->loc, "this may use that memory in another iteration");
  return true;
}

void warn_of_reordered_effects(const Plan *plan) {
  VEC_EACH (loop, plan->loops)
    if (warn_of_loop(plan, *loop)) return;
}

// The rule `overlapping-memrefs`, between a program's boundary and its bodies. A `from_memref` gives its memref as the
// program found it, and a `to_memref` takes effect at the end, yet both are read and written where they lie. So no body
// may store to an input before that input is read, nor use an output once that output is written.
//   %y = sair.map[d0:%i] %A { load %A[d0 - 1] };  sair.to_memref %A %y(d0)        %y needs a buffer of its own

// A node with a body, and a node `user` that reads or writes the buffer of `external` at `index`.
typedef struct {
  const Plan *plan;
  const PlanNode *body, *external, *user;
  const Mapping *index; // Null while the layout is open.
  MemoryUses in_body, at_boundary;
} BoundaryPair;

static bool keeps_iterations_apart(const BoundaryPair *e, int depth) {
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

// Whether `first`, which is the pair's body or its user, comes before the other at every element that they share.
static bool comes_first(BoundaryPair *e, const PlanNode *first) {
  const PlanNode *second = first == e->body ? e->user : e->body;
  int common = common_loop_count(first, second);
  if (first->sequence <= second->sequence && (!common || !e->index)) return true;
  memory_uses_collect(e->plan->context, e->plan->arena, e->body->op, &e->in_body);
  memory_uses_collect(e->plan->context, e->plan->arena, e->external->op, &e->at_boundary);
  if (!memory_uses_meet(e->in_body, e->at_boundary)) return true;
  for (int depth = 0; first->sequence <= second->sequence && depth < common; depth++)
    if (!keeps_iterations_apart(e, depth)) return false;
  return first->sequence <= second->sequence;
}

static bool check_input(const Plan *plan, const Buffer *buffer, const BodyAccess *store) {
  VEC_EACH (result, buffer->results)
    VEC_EACH (read, (*result)->reads) {
      const PlanNode *user = (*read)->user;
      if (!node_computes(user)) continue;
      const Mapping *index = user->has_loops && (*result)->layout ? read_access(plan, *read).index : NULL;
      if (comes_first(&(BoundaryPair){plan, store->node, buffer->external, user, .index = index}, user)) continue;
      NODE_ERROR(plan, store->node, "%s may overwrite the input \"%s\", while it is still needed",
                 node_name(plan, store->node), buffer->name);
      return NODE_NOTE(plan, user, "it is needed here");
    }
  return true;
}

static bool check_output(const Plan *plan, const Buffer *buffer, const BodyAccess *access) {
  VEC_EACH (write, buffer->writes) {
    const PlanNode *user = (*write)->node;
    const Mapping *index = user->has_loops && (*write)->layout ? write_access(plan, *write).index : NULL;
    if (comes_first(&(BoundaryPair){plan, access->node, buffer->external, user, .index = index}, access->node))
      continue;
    NODE_ERROR(plan, user, "%s writes the output \"%s\" before a body has finished with that memory",
               node_name(plan, user), buffer->name);
    return diag_note(plan->context->diags, access->op->loc, "this may use it");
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

bool check_boundary(const Plan *plan, const Buffer *buffer, BodyAccessList accesses) {
  const PlanNode *external = buffer->external, *checked = NULL;
  if (!external || read_producer(&external->inputs[0])->kind != OP_FROM_SCALAR ||
      !rule_applies(plan->context, RULE_OVERLAPPING_MEMREFS))
    return true;
  const PlanResult *memref = external->inputs[0].result;
  if (!result_is_one_to_one(memref) && !check_is_not_read_back(plan, buffer)) return false;
  bool is_output = external->kind == OP_TO_MEMREF;
  const void *origin = result_origin(memref);
  VEC_EACH (access, accesses) {
    // A freed memref that cannot be traced comes from a `sair.alloc`, and so is neither an input nor an output.
    if (access->node->kind == OP_SAIR_FREE && !access->origin) continue;
    if (access->node == checked || !(is_output || access->writes) || !body_access_may_reach(access, origin)) continue;
    if (!(is_output ? check_output : check_input)(plan, buffer, access)) return false;
    checked = access->node;
  }
  return true;
}
