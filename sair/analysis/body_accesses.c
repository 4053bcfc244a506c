// Collects the accesses of bodies, and asks the dependence test whether those of one loop conflict. They may lie in the
// bodies of different nodes, so each value that is the same in all of them becomes one variable: the loop's coordinate,
// or something that the loop leaves fixed.
//   ^bb0(%i, %j, %k, %n): load %A[%i + %n, %j + %k]    in the loop over j     →     A[fixed + n, loop + %k]
#include "sair/analysis/body_accesses.h"

#include "sair/analysis/aliasing.h"
#include "sair/analysis/effects.h"
#include "sair/analysis/memory_uses.h"
#include "sair/analysis/nests.h"

// The input whose element `value` is in the body of `node`, or null.
static const PlanRead *input_of(const PlanNode *node, const Value *value) {
  bool is_input = value->block == op_body(node->op) && value->index >= node->rank;
  return is_input ? &node->inputs[value->index - node->rank] : NULL;
}

static BodyAccess access_of_input(const PlanNode *node, const Op *op, bool writes, const PlanRead *input) {
  const void *array = result_is_one_to_one(input->result) ? result_memref(input->result) : NULL;
  return (BodyAccess){node, op, writes, input, result_origin(input->result), array};
}

static BodyAccess access_in_body(const PlanNode *node, const Op *op, bool writes) {
  Value *memref = accessed_memref(op);
  if (!memref) return (BodyAccess){.node = node, .op = op, .writes = writes};
  Value *root = memref_root(memref);
  const PlanRead *input = input_of(node, root);
  BodyAccess access =
      input ? access_of_input(node, op, writes, input) : (BodyAccess){node, op, writes, NULL, NULL, NULL};
  if (!input) access.origin = access.array = memref_origin(root);
  if (root != memref || op->kind == OP_DEALLOC) access.array = NULL;
  return access;
}

void body_accesses_collect(const Plan *plan, const PlanNode *node, BodyAccessList *accesses) {
  if (node->kind == OP_LOAD_FROM_MEMREF || node->kind == OP_STORE_TO_MEMREF || node->kind == OP_SAIR_FREE) {
    BodyAccess access = access_of_input(node, node->op, node->kind != OP_LOAD_FROM_MEMREF, &node->inputs[0]);
    if (node->kind == OP_SAIR_FREE) access.array = NULL;
    VEC_PUSH(plan->arena, accesses, access);
  }
  if (node->kind != OP_MAP) return;
  WALK_OPS (op, node->op) {
    unsigned effects = op_outer_effects(plan->context, op);
    if (effects) VEC_PUSH(plan->arena, accesses, access_in_body(node, op, effects & WRITES));
  }
}

bool body_access_may_reach(const BodyAccess *access, const void *origin) {
  if (access->input || access->origin) return !origin || !access->origin || access->origin == origin;
  for (int i = 0; i < access->op->operand_count; i++) {
    Value *operand = op_operand(access->op, i);
    if (operand->type->kind != TYPE_MEMREF) continue;
    const PlanRead *input = input_of(access->node, memref_root(operand));
    const void *own = input ? result_origin(input->result) : memref_origin(operand);
    if (!origin || !own || own == origin) return true;
  }
  return false;
}

BodyAccessList body_accesses_of_plan(const Plan *plan) {
  BodyAccessList accesses = {0};
  VEC_EACH (node, plan->sequence) body_accesses_collect(plan, *node, &accesses);
  return accesses;
}

BodyAccessList body_accesses_in(const Plan *plan, const PlanLoop *loop) {
  BodyAccessList accesses = {0};
  for (int i = loop->first->sequence; i <= loop->last->sequence; i++)
    if (node_is_in(plan->sequence.items[i], loop)) body_accesses_collect(plan, plan->sequence.items[i], &accesses);
  return accesses;
}

bool body_access_is_private(const Plan *plan, const BodyAccess *access, const PlanLoop *loop) {
  if (!access->input || read_producer(access->input)->kind != OP_SAIR_ALLOC) return false;
  if (node_is_in(read_producer(access->input), loop)) return true;
  const Mapping *inverse = mapping_invert(plan->context, access->input->mapping);
  return !expr_contains(expr_through(plan->context, inverse, access->node->iters->exprs[loop->depth]), EXPR_NONE);
}

// The depths of the variables, which are all deeper than those around the program.
enum { FIXED = 1 << 20, LOOP, INNER };

// The space of one access, as one loop sees it.
typedef struct {
  IndexSpace space;
  const Plan *plan;
  const PlanNode *node;
  const PlanLoop *loop;
  int dim;     // The node's dimension that the loop runs over, or -1.
  Map *depths; // Of the variables that `program_space` lacks.
} LoopView;

static bool is_fixed(const LoopView *view, const Mapping *over_loops) {
  return mapping_dims(over_loops) >> view->loop->depth == 0;
}

static const void *with_depth(const LoopView *view, const void *variable, int depth) {
  map_put_int(view->depths, variable, depth);
  return variable;
}

static const void *own_coordinate(const LoopView *view, int dim) {
  return coordinate_of(view->node->op, dim).terms[0].variable;
}

static const void *shared_coordinate(const LoopView *view, int dim) {
  if (dim == view->dim) return view->loop;
  const Expr *coordinate = view->node->point->exprs[dim];
  return expr_dims(coordinate) >> view->loop->depth ? own_coordinate(view, dim) : with_depth(view, coordinate, FIXED);
}

static const void *shared_input(const LoopView *view, int index) {
  const PlanNode *node = view->node;
  const PlanRead *input = &node->inputs[index];
  const Mapping *element = mapping_compose(view->plan->context, node->point, input->mapping);
  if (!is_fixed(view, element) || node_is_in(read_producer(input), view->loop)) return body_input(node->op, index);
  const void *parts[] = {input->result, element->exprs};
  return with_depth(view, intern_bytes(view->plan->context, (const void *)parts, sizeof parts), FIXED);
}

static const void *shared_variable(const LoopView *view, const void *variable) {
  for (int dim = 0; dim < view->node->rank; dim++)
    if (variable == own_coordinate(view, dim)) return shared_coordinate(view, dim);
  for (int i = 0; view->node->op->region_count && i < view->node->input_count; i++)
    if (variable == body_input(view->node->op, i)) return shared_input(view, i);
  return variable;
}

// False if two variables become one, and their sum overflows.
static bool translate(const LoopView *view, Linear *sum) {
  Linear own = *sum;
  sum->count = 0;
  FOR_EACH_TERM (term, &own)
    if (!linear_add_term(sum, shared_variable(view, term->variable), term->coefficient)) return false;
  return true;
}

static int view_depth(const IndexSpace *space, const void *variable) {
  const LoopView *view = (const LoopView *)space;
  int known = (int)map_get_int(view->depths, variable);
  if (known) return known;
  bool is_inner = false;
  for (int dim = 0; dim < view->node->rank; dim++) is_inner |= variable == own_coordinate(view, dim);
  is_inner = is_inner || op_defines_inside(view->plan->program, variable);
  return (is_inner ? INNER : 0) + program_space.depth(&program_space, variable);
}

static void view_define(const IndexSpace *space, const void *variable, VariableDefinition *definition) {
  const LoopView *view = (const LoopView *)space;
  const void *own = map_get_int(view->depths, variable) ? NULL : variable;
  for (int dim = 0; !own && dim < view->node->rank; dim++)
    if (shared_coordinate(view, dim) == variable) own = own_coordinate(view, dim);
  if (!own) return;
  program_space.define(&program_space, own, definition);
  for (Linear *operand = definition->operands; operand < definition->operands + COUNT_OF(definition->operands);
       operand++) {
    if (!translate(view, operand)) definition->kind = VARIABLE_FREE;
    FOR_EACH_TERM (term, operand)
      if (view_depth(space, term->variable) > view_depth(space, variable)) definition->kind = VARIABLE_FREE;
  }
}

// A position is the coordinate less the range's start, which the range itself stands for here. Along the other
// dimensions it may be anything.
static Linear layout_subscript(const LoopView *view, const Expr *const *entry) {
  if ((*entry)->kind != EXPR_DIM || (*entry)->dim != view->dim)
    return linear_variable(with_depth(view, (const void *)entry, INNER));
  Linear position = linear_variable(view->loop);
  linear_add_term(&position, with_depth(view, node_range(view->node, view->dim), FIXED), -1);
  return position;
}

// States an access for the dependence test. False if its indices do not say how it moves with the loop.
static bool find_reference(const Plan *plan, const BodyAccess *access, const PlanLoop *loop, Map *depths,
                           ArrayReference *reference) {
  const PlanNode *node = access->node;
  uint64_t dims = loop_dims(node, loop->depth);
  if (dims & (dims - 1)) return false;
  int along = loop_repeats(node, loop->depth) ? -1 : __builtin_ctzll(dims);
  LoopView *view = ARENA_NEW(plan->arena, LoopView, 1);
  *view = (LoopView){{.depth = view_depth, .define = view_define}, plan, node, loop, along, depths};
  if (access->input && !is_fixed(view, mapping_compose(plan->context, node->point, access->input->mapping)))
    return false;

  const Mapping *layout = access->op == node->op ? op_attr(access->op, "layout")->mapping : NULL;
  int rank = layout ? layout->count : (int)access_memref(access->op)->type->rank;
  Linear *at = ARENA_NEW(plan->arena, Linear, rank);
  for (int dim = 0; dim < rank; dim++) {
    at[dim] = layout ? layout_subscript(view, &layout->exprs[dim]) : program_sum(access_index(access->op, dim));
    if (!layout && !translate(view, &at[dim])) return false;
  }
  *reference = (ArrayReference){&view->space, rank, at, at, access->writes};
  return true;
}

// All accesses to one array that is written.
typedef struct {
  const BodyAccess *write;
  VEC(const BodyAccess *) accesses;
} WrittenArray;

static AccessConflict array_conflict(const Plan *plan, WrittenArray *array, const PlanLoop *loop) {
  Map depths = {.arena = plan->arena};
  map_put_int(&depths, loop, LOOP);
  ArrayReference *references = ARENA_NEW(plan->arena, ArrayReference, array->accesses.count), *next = references;
  VEC_EACH (access, array->accesses) {
    if (!(*access)->array || (*access)->array != array->write->array ||
        !find_reference(plan, *access, loop, &depths, next++))
      return (AccessConflict){array->write, *access};
  }
  Dependence found = dependence_carried(references, array->accesses.count, &(Iterations){loop, linear_constant(1)});
  if (!found.write) return (AccessConflict){0};
  return (AccessConflict){array->accesses.items[found.write - references],
                          array->accesses.items[found.other - references]};
}

AccessConflict body_accesses_conflict(const Plan *plan, BodyAccessList accesses, const PlanLoop *loop) {
  VEC(const BodyAccess *) shared = {0};
  bool all_may_overlap = false;
  VEC_EACH (access, accesses) {
    if (body_access_is_private(plan, access, loop)) continue;
    VEC_PUSH(plan->arena, &shared, access);
    all_may_overlap |= !access->origin;
  }
  Map by_origin = {.arena = plan->arena};
  VEC(WrittenArray *) arrays = {0};
  VEC_EACH (access, shared) {
    const void *origin = all_may_overlap ? plan : (*access)->origin;
    if (!(*access)->writes || map_get(&by_origin, origin)) continue;
    VEC_PUSH(plan->arena, &arrays, ARENA_COPY(plan->arena, WrittenArray, &(WrittenArray){.write = *access}, 1));
    map_put(&by_origin, origin, VEC_LAST(arrays));
  }
  VEC_EACH (access, shared) {
    WrittenArray *array = map_get(&by_origin, all_may_overlap ? plan : (*access)->origin);
    if (array) VEC_PUSH(plan->arena, &array->accesses, *access);
  }
  AccessConflict conflict = {0};
  for (int i = 0; i < arrays.count && !conflict.write; i++) conflict = array_conflict(plan, arrays.items[i], loop);
  return conflict;
}
