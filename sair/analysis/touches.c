// States the touches of a loop as references, for the dependence test. They may lie in the bodies of different nodes,
// so each value that is the same for all of them becomes one variable: the loop's coordinate, or what the loop leaves
// fixed.
//   ^bb0(%i, %j, %k, %n): load %A[%i + %n, %j + %k]    in the loop over j     →     A[fixed + n, loop + %k]
#include "sair/analysis/touches.h"

#include "sair/analysis/aliasing.h"
#include "sair/analysis/effects.h"
#include "sair/analysis/nests.h"
#include "sair/analysis/references.h"
#include "sair/analysis/stages.h"

// The input whose element `value` is in the body of `node`, or null.
static const Read *input_of(const Node *node, const Value *value) {
  bool is_input = value->block == op_body(node->op) && value->index >= node->rank;
  return is_input ? &node->inputs[value->index - node->rank] : NULL;
}

static Touch touch_of_input(const Node *node, const Op *op, bool writes, const Read *input) {
  const void *array = result_is_one_to_one(input->result) ? result_memref(input->result) : NULL;
  return (Touch){node, op, writes, input, result_origin(input->result), array};
}

static Touch touch_in_body(const Node *node, const Op *op, bool writes) {
  Value *memref = accessed_memref(op);
  if (!memref) return (Touch){.node = node, .op = op, .writes = writes};
  Value *root = memref_root(memref);
  const Read *input = input_of(node, root);
  Touch touch = input ? touch_of_input(node, op, writes, input) : (Touch){node, op, writes, NULL, NULL, NULL};
  if (!input) touch.origin = touch.array = memref_origin(root);
  if (root != memref || op->kind == OP_DEALLOC) touch.array = NULL;
  return touch;
}

void touches_collect(const Plan *plan, const Node *node, TouchList *touches) {
  if (node->kind == OP_LOAD_FROM_MEMREF || node->kind == OP_STORE_TO_MEMREF || node->kind == OP_SAIR_FREE) {
    Touch touch = touch_of_input(node, node->op, node->kind != OP_LOAD_FROM_MEMREF, &node->inputs[0]);
    if (node->kind == OP_SAIR_FREE) touch.array = NULL;
    VEC_PUSH(plan->arena, touches, touch);
  }
  if (node->kind != OP_MAP) return;
  WALK_OPS (op, node->op) {
    unsigned effects = op_outer_effects(plan->context, op);
    if (effects) VEC_PUSH(plan->arena, touches, touch_in_body(node, op, effects & WRITES));
  }
}

bool touch_may_reach(const Touch *touch, const void *origin) {
  if (touch->input || touch->origin) return !origin || !touch->origin || touch->origin == origin;
  for (int i = 0; i < touch->op->operand_count; i++) {
    Value *operand = op_operand(touch->op, i);
    if (operand->type->kind != TYPE_MEMREF) continue;
    const Read *input = input_of(touch->node, memref_root(operand));
    const void *own = input ? result_origin(input->result) : memref_origin(operand);
    if (!origin || !own || own == origin) return true;
  }
  return false;
}

TouchList touches_of_plan(const Plan *plan) {
  TouchList touches = {0};
  VEC_EACH (node, plan->sequence) touches_collect(plan, *node, &touches);
  return touches;
}

TouchList touches_in(const Plan *plan, const Loop *loop) {
  TouchList touches = {0};
  for (int i = loop->first->sequence; i <= loop->last->sequence; i++)
    if (node_is_in(plan->sequence.items[i], loop)) touches_collect(plan, plan->sequence.items[i], &touches);
  return touches;
}

bool touch_is_private(const Plan *plan, const Touch *touch, const Loop *loop) {
  if (!touch->input || read_producer(touch->input)->kind != OP_SAIR_ALLOC) return false;
  if (node_is_in(read_producer(touch->input), loop)) return true;
  const Mapping *inverse = mapping_invert(plan->context, touch->input->mapping);
  return !expr_contains(expr_through(plan->context, inverse, touch->node->iters->exprs[loop->depth]), EXPR_NONE);
}

// The depths of the variables, which are all deeper than those around the program.
enum { FIXED = 1 << 20, LOOP, INNER };

// One touch, seen from one loop.
typedef struct {
  Space space;
  const Plan *plan;
  const Node *node;
  const Loop *loop;
  int dim;     // The one that the loop runs over, or -1.
  Map *depths; // Of the variables that `program_space` lacks.
} Viewpoint;

static bool is_fixed(const Viewpoint *view, const Mapping *over_loops) {
  return mapping_dims(over_loops) >> view->loop->depth == 0;
}

static const void *with_depth(const Viewpoint *view, const void *variable, int depth) {
  map_put_int(view->depths, variable, depth);
  return variable;
}

static const void *own_coordinate(const Viewpoint *view, int dim) {
  return coordinate_of(view->node->op, dim).terms[0].variable;
}

static const void *shared_coordinate(const Viewpoint *view, int dim) {
  if (dim == view->dim) return view->loop;
  const Expr *coordinate = view->node->point->exprs[dim];
  return expr_dims(coordinate) >> view->loop->depth ? own_coordinate(view, dim) : with_depth(view, coordinate, FIXED);
}

static const void *shared_input(const Viewpoint *view, int index) {
  const Node *node = view->node;
  const Read *input = &node->inputs[index];
  const Mapping *element = mapping_compose(view->plan->context, node->point, input->mapping);
  if (!is_fixed(view, element) || node_is_in(read_producer(input), view->loop)) return body_input(node->op, index);
  const void *parts[] = {input->result, element->exprs};
  return with_depth(view, intern_bytes(view->plan->context, (const void *)parts, sizeof parts), FIXED);
}

static const void *shared_variable(const Viewpoint *view, const void *variable) {
  for (int dim = 0; dim < view->node->rank; dim++)
    if (variable == own_coordinate(view, dim)) return shared_coordinate(view, dim);
  for (int i = 0; view->node->op->region_count && i < view->node->input_count; i++)
    if (variable == body_input(view->node->op, i)) return shared_input(view, i);
  return variable;
}

// False if two variables become one, and their sum overflows.
static bool translate(const Viewpoint *view, Linear *sum) {
  Linear own = *sum;
  sum->count = 0;
  FOR_EACH_TERM (term, &own)
    if (!linear_add_term(sum, shared_variable(view, term->variable), term->coefficient)) return false;
  return true;
}

static int view_depth(const Space *space, const void *variable) {
  const Viewpoint *view = (const Viewpoint *)space;
  int known = (int)map_get_int(view->depths, variable);
  if (known) return known;
  bool is_inner = false;
  for (int dim = 0; dim < view->node->rank; dim++) is_inner |= variable == own_coordinate(view, dim);
  is_inner = is_inner || op_defines_inside(view->plan->program, variable);
  return (is_inner ? INNER : 0) + program_space.depth(&program_space, variable);
}

static void view_define(const Space *space, const void *variable, Definition *definition) {
  const Viewpoint *view = (const Viewpoint *)space;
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
static Linear layout_subscript(const Viewpoint *view, const Expr *const *entry) {
  if ((*entry)->kind != EXPR_DIM || (*entry)->dim != view->dim)
    return linear_variable(with_depth(view, (const void *)entry, INNER));
  Linear position = linear_variable(view->loop);
  linear_add_term(&position, with_depth(view, node_range(view->node, view->dim), FIXED), -1);
  return position;
}

// False if its indices say nothing of how it moves with the loop.
static bool find_reference(const Plan *plan, const Touch *touch, const Loop *loop, Map *depths, Reference *reference) {
  const Node *node = touch->node;
  uint64_t dims = loop_dims(node, loop->depth);
  if (dims & (dims - 1)) return false;
  int along = loop_repeats(node, loop->depth) ? -1 : __builtin_ctzll(dims);
  Viewpoint *view = ARENA_NEW(plan->arena, Viewpoint, 1);
  *view = (Viewpoint){{.depth = view_depth, .define = view_define}, plan, node, loop, along, depths};
  if (touch->input && !is_fixed(view, mapping_compose(plan->context, node->point, touch->input->mapping))) return false;

  const Mapping *layout = touch->op == node->op ? op_attr(touch->op, "layout")->mapping : NULL;
  int rank = layout ? layout->count : (int)access_memref(touch->op)->type->rank;
  Linear *at = ARENA_NEW(plan->arena, Linear, rank);
  for (int dim = 0; dim < rank; dim++) {
    at[dim] = layout ? layout_subscript(view, &layout->exprs[dim]) : program_sum(access_index(touch->op, dim));
    if (!layout && !translate(view, &at[dim])) return false;
  }
  *reference = (Reference){&view->space, rank, at, at, touch->writes};
  return true;
}

// All the touches of one written array.
typedef struct {
  const Touch *write;
  VEC(const Touch *) touches;
} Array;

static Collision array_collision(const Plan *plan, Array *array, const Loop *loop) {
  Map depths = {.arena = plan->arena};
  map_put_int(&depths, loop, LOOP);
  Reference *references = ARENA_NEW(plan->arena, Reference, array->touches.count), *next = references;
  VEC_EACH (touch, array->touches) {
    if (!(*touch)->array || (*touch)->array != array->write->array ||
        !find_reference(plan, *touch, loop, &depths, next++))
      return (Collision){array->write, *touch};
  }
  Dependence found = dependence_carried(references, array->touches.count, &(Iterations){loop, linear_constant(1)});
  if (!found.write) return (Collision){0};
  return (Collision){array->touches.items[found.write - references], array->touches.items[found.other - references]};
}

Collision touches_collide(const Plan *plan, TouchList touches, const Loop *loop) {
  VEC(const Touch *) shared = {0};
  bool all_may_overlap = false;
  VEC_EACH (touch, touches) {
    if (touch_is_private(plan, touch, loop)) continue;
    VEC_PUSH(plan->arena, &shared, touch);
    all_may_overlap |= !touch->origin;
  }
  Map by_origin = {.arena = plan->arena};
  VEC(Array *) arrays = {0};
  VEC_EACH (touch, shared) {
    const void *origin = all_may_overlap ? plan : (*touch)->origin;
    if (!(*touch)->writes || map_get(&by_origin, origin)) continue;
    VEC_PUSH(plan->arena, &arrays, ARENA_COPY(plan->arena, Array, &(Array){.write = *touch}, 1));
    map_put(&by_origin, origin, VEC_LAST(arrays));
  }
  VEC_EACH (touch, shared) {
    Array *array = map_get(&by_origin, all_may_overlap ? plan : (*touch)->origin);
    if (array) VEC_PUSH(plan->arena, &array->touches, *touch);
  }
  Collision collision = {0};
  for (int i = 0; i < arrays.count && !collision.write; i++) collision = array_collision(plan, arrays.items[i], loop);
  return collision;
}
