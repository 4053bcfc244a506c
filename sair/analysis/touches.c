// Iterations of a loop are independent if every touch of a written array keeps, along one of its dimensions, to a
// window that moves on by more than its width from one iteration to the next:
//   A[2·i + 1, j] = A[2·i, k]        along the first dimension the window is 2·i + [0, 1]
// Comparing each touch with one running window, and not with every other touch, takes linear time.
#include "sair/analysis/touches.h"

#include "sair/analysis/aliasing.h"
#include "sair/analysis/effects.h"
#include "sair/analysis/linear.h"
#include "sair/analysis/nests.h"
#include "sair/analysis/stages.h"
#include "sair/support/integers.h"

// The input whose element `value` is in the body of `node`, or null.
static const Read *input_of(const Node *node, const Value *value) {
  bool is_input = value->block == op_body(node->op) && value->index >= node->rank;
  return is_input ? &node->inputs[value->index - node->rank] : NULL;
}

static Touch touch_of_input(const Node *node, const Op *op, bool writes, const Read *input) {
  return (Touch){node, op, writes, input, result_origin(input->result), result_memref(input->result)};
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

bool touch_is_private(const Plan *plan, const Touch *touch, const Loop *loop) {
  if (!touch->input || read_producer(touch->input)->kind != OP_SAIR_ALLOC) return false;
  if (node_is_in(read_producer(touch->input), loop)) return true;
  const Mapping *inverse = mapping_invert(plan->context, touch->input->mapping);
  return !expr_contains(expr_through(plan->context, inverse, touch->node->iters->exprs[loop->depth]), EXPR_NONE);
}

// A multiple of something that has one value throughout the loop.
typedef struct {
  const void *what, *where;
  int64_t coefficient;
} FixedTerm;

// The indices `stride` · coordinate + the fixed terms + [low, high]. The coordinate is the one that the loop runs over.
typedef struct {
  int64_t stride; // 0 if the index has no such form.
  int64_t low, high;
  int count;
  FixedTerm terms[MAX_LINEAR_TERMS];
} Window;

// One touch, seen from one loop.
typedef struct {
  const Plan *plan;
  const Node *node;
  int depth, dim; // The loop, and the dimension that it runs over.
} Viewpoint;

static bool is_fixed(const Viewpoint *view, const Mapping *over_loops) {
  return mapping_dims(over_loops) >> view->depth == 0;
}

static bool widen(Window *window, int64_t coefficient, int64_t low, int64_t high) {
  if (low == INT64_MIN || high == INT64_MAX || __builtin_mul_overflow(low, coefficient, &low) ||
      __builtin_mul_overflow(high, coefficient, &high))
    return false;
  return !__builtin_add_overflow(window->low, min_int(low, high), &window->low) &&
         !__builtin_add_overflow(window->high, max_int(low, high), &window->high);
}

static bool add_coordinate(const Viewpoint *view, Window *window, int dim, int64_t coefficient) {
  const Expr *coordinate = view->node->point->exprs[dim];
  const Type *range = view->node->shape->dims[dim].range;
  if (dim == view->dim)
    window->stride = coefficient;
  else if (expr_dims(coordinate) >> view->depth == 0)
    window->terms[window->count++] = (FixedTerm){coordinate, NULL, coefficient};
  else
    return range->kind == TYPE_STATIC_RANGE && widen(window, coefficient, 0, range->bound - 1);
  return true;
}

static bool add_term(const Viewpoint *view, Window *window, LinearTerm term) {
  const Node *node = view->node;
  const Read *input = input_of(node, term.value);
  if (!input && term.value->block == op_body(node->op))
    return add_coordinate(view, window, term.value->index, term.coefficient);
  if (!input) return widen(window, term.coefficient, value_min(term.value), value_max(term.value));
  const Mapping *element = mapping_compose(view->plan->context, node->point, input->mapping);
  if (!is_fixed(view, element) || node_is_in(read_producer(input), node->loops[view->depth])) return false;
  window->terms[window->count++] = (FixedTerm){input->result, element->exprs, term.coefficient};
  return true;
}

static Window window_of(const Viewpoint *view, const Touch *touch, int memref_dim) {
  if (touch->op == view->node->op) {
    // A position is the coordinate less the range's start, which the range itself stands for here.
    const Expr *entry = op_attr(touch->op, "layout")->mapping->exprs[memref_dim];
    if (entry->kind != EXPR_DIM || entry->dim != view->dim) return (Window){0};
    return (Window){.stride = 1, .count = 1, .terms = {{node_range(view->node, view->dim), NULL, 1}}};
  }
  Linear index = linear_of(access_index(touch->op, memref_dim));
  Window window = {.low = index.constant, .high = index.constant};
  for (int i = 0; i < index.count; i++)
    if (!add_term(view, &window, index.terms[i])) return (Window){0};
  return window;
}

static bool has_term(const Window *window, FixedTerm term) {
  for (const FixedTerm *own = window->terms; own < window->terms + window->count; own++)
    if (own->what == term.what && own->where == term.where && own->coefficient == term.coefficient) return true;
  return false;
}

// Grows `window` to hold `other`. Returns whether it still moves on by more than its width.
static bool absorb(Window *window, const Window *other) {
  bool is_alike = window->stride == other->stride && window->count == other->count;
  for (int i = 0; is_alike && i < other->count; i++)
    is_alike = has_term(window, other->terms[i]) && has_term(other, window->terms[i]);
  window->low = min_int(window->low, other->low);
  window->high = max_int(window->high, other->high);
  uint64_t distance = window->stride < 0 ? -(uint64_t)window->stride : (uint64_t)window->stride;
  if (!is_alike || (uint64_t)window->high - (uint64_t)window->low >= distance) window->stride = 0;
  return window->stride;
}

// All the touches of one written array.
typedef struct {
  const Touch *write;
  int rank;
  Window *windows; // For each dimension; null before the first touch.
} Footprint;

static int touched_rank(const Touch *touch) {
  if (touch->op == touch->node->op) return op_attr(touch->op, "layout")->mapping->count;
  return (int)access_memref(touch->op)->type->rank;
}

// Whether the footprints of different iterations are still apart.
static bool footprint_add(const Plan *plan, Footprint *footprint, const Touch *touch, const Loop *loop) {
  const Node *node = touch->node;
  uint64_t dims = loop_dims(node, loop->depth);
  if (!touch->array || touch->array != footprint->write->array) return false;
  if (loop_repeats(node, loop->depth) || (dims & (dims - 1))) return false;
  Viewpoint view = {plan, node, loop->depth, __builtin_ctzll(dims)};
  if (touch->input && !is_fixed(&view, mapping_compose(plan->context, node->point, touch->input->mapping)))
    return false;

  bool is_first = !footprint->windows, is_apart = false;
  if (is_first) footprint->windows = ARENA_NEW(plan->arena, Window, footprint->rank = touched_rank(touch));
  for (int dim = 0; dim < footprint->rank; dim++) {
    Window window = window_of(&view, touch, dim);
    if (is_first) footprint->windows[dim] = window;
    is_apart |= absorb(&footprint->windows[dim], &window);
  }
  return is_apart;
}

Collision touches_collide(const Plan *plan, TouchList touches, const Loop *loop) {
  VEC(const Touch *) shared = {0};
  bool all_may_overlap = false;
  VEC_EACH (touch, touches) {
    if (touch_is_private(plan, touch, loop)) continue;
    VEC_PUSH(plan->arena, &shared, touch);
    all_may_overlap |= !touch->origin;
  }
  Map footprints = {.arena = plan->arena};
  VEC_EACH (touch, shared) {
    const void *origin = all_may_overlap ? plan : (*touch)->origin;
    if ((*touch)->writes && !map_get(&footprints, origin))
      map_put(&footprints, origin, ARENA_COPY(plan->arena, Footprint, &(Footprint){.write = *touch}, 1));
  }
  VEC_EACH (touch, shared) {
    Footprint *footprint = map_get(&footprints, all_may_overlap ? plan : (*touch)->origin);
    if (footprint && !footprint_add(plan, footprint, *touch, loop)) return (Collision){footprint->write, *touch};
  }
  return (Collision){0};
}
