// What each Sair op computes at one point of its parallel dimensions, or of all of them if its result has them all.
#include "runtime/interpreter/sair/values.h"
#include "runtime/interpreter/sums.h"
#include "sair/dialects/dialects.h"

#include <string.h>

static Walk second_part(const Node *node, int direction) {
  return (Walk){node, node->parallel_rank, node->rank, direction};
}

static void set_only_result(Run *run, const Node *node, Slot *element, Slot value) {
  if (!run->is_blocked) node_set_result(run, node, element, 0, value);
}

static void compute_range(Run *run, const Node *node, const Point *point, Slot *element) {
  const Type *type = node->results->type;
  SteppedRange range = {0};
  if (type->kind == TYPE_STATIC_RANGE) range = range_make(0, type->bound, type->step);
  if (node->kind == OP_DYN_RANGE) {
    int64_t lower = node->input_count == 2 ? edge_read(run, &node->edges[0], point).scalar : 0;
    int64_t upper = edge_read(run, &node->edges[node->input_count - 1], point).scalar;
    range = range_make(lower, upper, dyn_range_step(node->instruction->op));
  }
  memcpy(element, &range, sizeof range);
}

static void compute_fby(Run *run, const Node *node, const Point *point, Slot *element) {
  Point previous;
  memcpy(previous.positions, point->positions, node->rank * sizeof *point->positions);
  memcpy(previous.ranges, point->ranges, node->rank * sizeof *point->ranges);
  Walk backwards = second_part(node, -1);
  bool is_first = !walk_step(run, &backwards, &previous);
  if (!run->is_blocked) set_only_result(run, node, element, edge_read(run, &node->edges[!is_first], &previous));
}

static void compute_projection(Run *run, const Node *node, Point *point, Slot *element) {
  Walk backwards = second_part(node, -1);
  const Edge *source = walk_begin(run, &backwards, point) ? &node->edges[0] : node_fallback(node);
  if (source && !run->is_blocked) set_only_result(run, node, element, edge_read(run, source, point));
}

// Gives the body the inputs from `first` to before `end`.
static void bind_inputs(Run *run, const Node *node, const Point *point, int first, int end) {
  const Register *arguments = node->instruction->blocks[0]->arguments.items + node->rank;
  for (int i = first; i < end; i++) register_copy(run->in, arguments[i], edge_read(run, &node->edges[i], point));
}

static const Register *run_body(Run *run, const Node *node, const Point *point) {
  const Code *body = node->instruction->blocks[0];
  for (int dim = 0; dim < node->rank; dim++)
    run->in->slots[body->arguments.items[dim].slot].scalar =
        range_coordinate(&point->ranges[dim], point->positions[dim]);
  return run_block(run->in, body)->results.items;
}

static void set_results(Run *run, const Node *node, Slot *element, const Register *results) {
  for (int i = 0; i < node->result_count; i++) {
    node_set_result(run, node, element, i, run->in->slots[results[i].slot]);
    register_move(run->in, results[i], (Slot){0});
  }
}

static void compute_map(Run *run, const Node *node, const Point *point, Slot *element) {
  bind_inputs(run, node, point, 0, node->input_count);
  if (!run->is_blocked) set_results(run, node, element, run_body(run, node, point));
}

static void compute_map_reduce(Run *run, const Node *node, Point *point, Slot *element) {
  Walk reduced = second_part(node, 1);
  int init_count = node->result_count;
  bind_inputs(run, node, point, 0, init_count);
  // A fold cannot stop halfway, so on a cycle it first demands all that it will read.
  if (node->group->is_cycle) {
    FOR_EACH_POINT(run, &reduced, point) bind_inputs(run, node, point, init_count, node->input_count);
  }
  if (run->is_blocked) return;
  const Register *accumulators = node->instruction->blocks[0]->arguments.items + node->rank;
  sums_restart(node->instruction->blocks[0]);
  FOR_EACH_POINT(run, &reduced, point) {
    bind_inputs(run, node, point, init_count, node->input_count);
    registers_pass(run->in, accumulators, run_body(run, node, point), init_count);
  }
  set_results(run, node, element, accumulators);
}

static void compute_alloc(Run *run, const Node *node, const Point *point, Slot *element) {
  int64_t sizes[MAX_RANK];
  for (int i = 0; i < node->input_count; i++) sizes[i] = edge_read(run, &node->edges[i], point).scalar;
  if (run->is_blocked) return;
  Array *array = array_of_type(run->in, node->results->type->element, sizes, ORIGIN_HEAP);
  node_set_result(run, node, element, 0, (Slot){.array = array});
  object_release(&array->object);
}

// Says which memref is too small, and by how much, before `view_load` or `view_store` could say less.
static _Noreturn void fail_too_small(Run *run, const Node *node, const Point *point, const View *view) {
  int64_t needed[MAX_RANK];
  for (int dim = 0; dim < view->rank; dim++) needed[dim] = point->ranges[node->parallel_rank + dim].count;
  const Node *source = node->edges[0].node;
  const char *name = source->kind == OP_FROM_SCALAR ? op_operand(source->instruction->op, 0)->name : NULL;
  fail(run->in, "%s%s has sizes %s, but the domain needs at least %s", name ? "%" : "the memref", name ? name : "",
       spell_indices(run->in, view->sizes, view->rank), spell_indices(run->in, needed, view->rank));
}

// Any of the four ops that read or write an element of a memref. Those that write have a second input.
static void compute_access(Run *run, const Node *node, const Point *point, Slot *element) {
  const Array *memref = edge_read(run, &node->edges[0], point).array;
  if (run->is_blocked) return;
  const View *view = array_view(run->in, memref);
  int64_t laid_out[MAX_RANK];
  const int64_t *indices = node->layout ? laid_out : point->positions + node->parallel_rank;
  if (node->layout)
    mapping_positions(run->in, node->layout, point, laid_out);
  else if (!view_contains(view, indices))
    fail_too_small(run, node, point, view);
  if (node->input_count == 2)
    view_store(run->in, view, indices, edge_read(run, &node->edges[1], point));
  else
    node_set_result(run, node, element, 0, view_load(run->in, view, indices));
}

static void compute_exit(Run *run, const Node *node, const Point *point) {
  for (int i = 0; i < node->input_count; i++)
    register_copy(run->in, run->results[i], edge_read(run, &node->edges[i], point));
}

void node_compute(Run *run, const Node *node, Point *point, Slot *element) {
  run->in->op = node->instruction->op;
  switch (node->kind) {
  case OP_STATIC_RANGE:
  case OP_DYN_RANGE:
  case OP_PLACEHOLDER: compute_range(run, node, point, element); break;
  case OP_FROM_SCALAR: set_only_result(run, node, element, operand(run->in, node->instruction, 0)); break;
  case OP_COPY: set_only_result(run, node, element, edge_read(run, &node->edges[0], point)); break;
  case OP_FBY: compute_fby(run, node, point, element); break;
  case OP_PROJ_LAST:
  case OP_PROJ_ANY: compute_projection(run, node, point, element); break;
  case OP_MAP: compute_map(run, node, point, element); break;
  case OP_MAP_REDUCE: compute_map_reduce(run, node, point, element); break;
  case OP_SAIR_ALLOC: compute_alloc(run, node, point, element); break;
  case OP_SAIR_FREE: array_deallocate(run->in, edge_read(run, &node->edges[0], point).array); break;
  case OP_EXIT: compute_exit(run, node, point); break;
  default: compute_access(run, node, point, element);
  }
}
