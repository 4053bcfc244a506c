// Edits that change a node's loops and subscripts, and neither what it computes nor in which order. Splitting lets two
// nodes agree on an array's shape across a reshape, and joining undoes it.
//   Y[i, n] = X[i, 768 + n]  over n in 0..768      ↔      Y[i, h, d] = X[i, 12 + h, d]  over h in 0..12, d in 0..64
#include "lowering/graph/nodes.h"

#include <stdlib.h>
#include <string.h>

enum { LEAST_REDUCED_RUN = 256 }; // In points. A shorter inner loop starves the accumulators of a reduction.

// Copies the operands before an edit, so that a saved copy of the node still has the old ones.
static void own_operands(Graph *graph, GraphNode *node) {
  node->operands.items = ARENA_COPY(graph->arena, GraphOperand, node->operands.items, node->operands.count);
  node->operands.capacity = node->operands.count;
}

// Splitting

// Rewrites one access of the node `before` for the node `after`, in which `loop` is split.
static bool split_in_access(Graph *graph, const GraphNode *before, const GraphNode *after, int loop,
                            GraphAccess *access) {
  Subscript dims[2 * MAX_RANK];
  int rank = 0;
  for (int i = 0; i < access->rank; i++) {
    Subscript dim = access->dims[i];
    if (subscript_loop(before, &dim) == loop) {
      dims[rank++] = subscript_of_loop(after, loop);
      dims[rank++] = subscript_of_loop(after, loop + 1);
      continue;
    }
    memmove(dim.steps + loop + 1, dim.steps + loop, (size_t)(MAX_RANK - 1 - loop) * sizeof *dim.steps);
    dim.steps[loop] = dynamic_product(dim.steps[loop], extent_size(after->extents[loop + 1]));
    if (dim.steps[loop] == DYNAMIC) return false;
    dims[rank++] = dim;
  }
  if (rank <= MAX_RANK) *access = access_make(graph, dims, rank);
  return rank <= MAX_RANK;
}

bool node_split_loop(Graph *graph, GraphNode *node, int loop, const Extent *inner) {
  const Extent *outer = extent_quotient(graph->context, node->extents[loop], inner);
  if (!outer || node->loop_count == MAX_RANK) return false;
  if ((node->reduced & loop_set(loop)) && extent_guess(inner) < LEAST_REDUCED_RUN) return false;
  GraphNode after = *node;
  memcpy(after.extents + loop + 1, node->extents + loop, (size_t)(after.loop_count++ - loop) * sizeof *node->extents);
  after.extents[loop] = outer;
  after.extents[loop + 1] = inner;
  after.reduced = (node->reduced & (loop_set(loop + 1) - 1)) | (node->reduced >> loop << (loop + 1));
  own_operands(graph, &after);
  VEC_EACH (operand, after.operands)
    if (!split_in_access(graph, node, &after, loop, &operand->access)) return false;
  *node = after;
  return true;
}

// Finds a loop that would carry from the inner part of the split dimension into the outer part, and so must be split
// first. Returns that loop or -1, and sets `*run` to its trips between two carries.
static int carrying_loop(Context *context, const GraphNode *node, const Subscript *dim, const Extent *inner,
                         const Extent **run) {
  FOR_EACH_LOOP (loop, subscript_loops(dim)) {
    *run = extent_quotient(context, inner, &(Extent){.factor = llabs(dim->steps[loop])});
    if (*run && !extent_is(*run, 1) && *run != node->extents[loop] &&
        extent_quotient(context, node->extents[loop], *run))
      return loop;
  }
  return -1;
}

// Distributes the terms of `dim` over two subscripts whose sizes are set. Fails if the inner subscript might leave its
// range.
static bool distribute_terms(Context *context, const GraphNode *node, const Subscript *dim, Subscript *outer,
                             Subscript *inner) {
  int64_t size = extent_size(inner->size);
  if (size == DYNAMIC) {
    const Extent *own = inner->size;
    *inner = *dim;
    inner->size = own;
    return subscript_loop(node, inner) >= 0 || (!subscript_loops(dim) && !dim->offset && !dim->shift);
  }
  if (dim->shift && !(outer->shift = extent_quotient(context, dim->shift, inner->size))) return false;
  outer->offset = floor_div(dim->offset, size);
  int64_t least = inner->offset = dim->offset - outer->offset * size, most = least;
  FOR_EACH_LOOP (loop, subscript_loops(dim)) {
    int64_t step = dim->steps[loop], *end = step < 0 ? &least : &most;
    if (step % size == 0) {
      outer->steps[loop] = step / size;
      continue;
    }
    inner->steps[loop] = step;
    *end = dynamic_sum(*end, dynamic_product(step, dynamic_sum(extent_size(node->extents[loop]), -1)));
  }
  return least >= 0 && most >= 0 && most < size;
}

// Makes one split: of a loop that stands in the way, or else of the dimension itself.
static bool split_dim(Graph *graph, GraphNode *node, int operand, int dim, const Extent *inner) {
  GraphAccess access = node->operands.items[operand].access;
  const Extent *outer = extent_quotient(graph->context, access.dims[dim].size, inner), *run;
  if (!outer || access.rank == MAX_RANK) return false;
  int loop = carrying_loop(graph->context, node, &access.dims[dim], inner, &run);
  if (loop >= 0) return node_split_loop(graph, node, loop, run);
  Subscript dims[MAX_RANK];
  for (int i = 0; i < access.rank; i++) dims[i + (i > dim)] = access.dims[i];
  dims[dim] = (Subscript){.size = outer};
  dims[dim + 1] = (Subscript){.size = inner};
  if (!distribute_terms(graph->context, node, &access.dims[dim], &dims[dim], &dims[dim + 1])) return false;
  own_operands(graph, node);
  node->operands.items[operand].access = access_make(graph, dims, access.rank + 1);
  return true;
}

bool node_split_dim(Graph *graph, GraphNode *node, int operand, int dim, const Extent *inner) {
  int rank = node->operands.items[operand].access.rank;
  while (node->operands.items[operand].access.rank == rank)
    if (!split_dim(graph, node, operand, dim, inner)) return false;
  return true;
}

bool operands_align(Graph *graph, GraphNode *first, int first_operand, GraphNode *second, int second_operand) {
  for (;;) {
    GraphAccess a = first->operands.items[first_operand].access, b = second->operands.items[second_operand].access;
    int i = a.rank - 1, j = b.rank - 1;
    while (i >= 0 && j >= 0 && a.dims[i].size == b.dims[j].size) i--, j--;
    if (i < 0 || j < 0) return i == j;
    if (!split_dim(graph, first, first_operand, i, b.dims[j].size) &&
        !split_dim(graph, second, second_operand, j, a.dims[i].size))
      return false;
  }
}

// Composing

// Adds `step` times `term` to `sum`. Fails on overflow, or if both have a shift.
static bool add_multiple(Context *context, Subscript *sum, const Subscript *term, int64_t step) {
  if (term->shift && (sum->shift || !(sum->shift = extent_product(context, term->shift, &(Extent){.factor = step}))))
    return false;
  FOR_EACH_LOOP (loop, subscript_loops(term))
    if ((sum->steps[loop] = dynamic_sum(sum->steps[loop], dynamic_product(term->steps[loop], step))) == DYNAMIC)
      return false;
  return (sum->offset = dynamic_sum(sum->offset, dynamic_product(term->offset, step))) != DYNAMIC;
}

// Rewrites an operand of the producer in the loops of the reader, whose access `read` has the shape of the producer's
// output.
//   producer T[j, i] = X[i, j];   read T[a + 1, b]      →      X[b, a + 1]
static bool translate(Graph *graph, const GraphNode *producer, GraphAccess read, GraphOperand *operand) {
  Subscript dims[MAX_RANK];
  GraphAccess written = node_output(producer)->access;
  for (int i = 0; i < operand->access.rank; i++) {
    const Subscript *dim = &operand->access.dims[i];
    dims[i] = (Subscript){dim->size, dim->shift, dim->offset, {0}};
    for (int own = 0; own < written.rank; own++) {
      int64_t step = dim->steps[subscript_loop(producer, &written.dims[own])];
      if (step && !add_multiple(graph->context, &dims[i], &read.dims[own], step)) return false;
    }
  }
  operand->access = access_make(graph, dims, operand->access.rank);
  return true;
}

GraphOperand *translate_operands(Graph *graph, GraphNode *reader, int index, GraphNode producer) {
  GraphNode cut = *reader;
  if (!operands_align(graph, &cut, index, &producer, 0)) return NULL;
  GraphOperand *operands = ARENA_COPY(graph->arena, GraphOperand, producer.operands.items, producer.operands.count);
  for (int i = 1; i < producer.operands.count; i++)
    if (!translate(graph, &producer, cut.operands.items[index].access, &operands[i])) return NULL;
  *reader = cut;
  return operands;
}

// Joining and narrowing

// Writes the subscripts that `access` has once `inner` runs over both loops. Returns their number, or -1 if the access
// uses the loops separately.
static int join_in_access(Context *context, const GraphNode *node, GraphAccess access, int outer, int inner,
                          Subscript *dims) {
  int rank = 0;
  int64_t run = extent_size(node->extents[inner]);
  for (int i = 0; i < access.rank; i++) {
    Subscript dim = access.dims[i];
    bool has_next = subscript_loops(&dim) == loop_set(outer) && dim.steps[outer] == 1 && !dim.shift &&
                    i + 1 < access.rank && subscript_loop(node, &access.dims[i + 1]) == inner;
    if (has_next) {
      dim.size = extent_product(context, dim.size, access.dims[++i].size);
      dim.offset = dynamic_product(dim.offset, run);
      dim.steps[inner] = 1;
      if (!dim.size || dim.offset == DYNAMIC) return -1;
    } else if (dim.steps[outer] != dynamic_product(dim.steps[inner], run)) {
      return -1;
    }
    dim.steps[outer] = 0;
    dims[rank++] = dim;
  }
  return rank;
}

bool node_may_join_loops(Graph *graph, const GraphNode *node, int outer, int inner) {
  LoopSet both = loop_set(outer) | loop_set(inner);
  if ((node->reduced & both) && ((node->reduced & both) != both || inner != outer + 1)) return false;
  Subscript dims[MAX_RANK];
  VEC_EACH (operand, node->operands)
    if (join_in_access(graph->context, node, operand->access, outer, inner, dims) < 0) return false;
  return extent_product(graph->context, node->extents[outer], node->extents[inner]);
}

void node_join_loops(Graph *graph, GraphNode *node, int outer, int inner) {
  own_operands(graph, node);
  Subscript dims[MAX_RANK];
  VEC_EACH (operand, node->operands)
    operand->access =
        access_make(graph, dims, join_in_access(graph->context, node, operand->access, outer, inner, dims));
  node->extents[inner] = extent_product(graph->context, node->extents[outer], node->extents[inner]);
  node->extents[outer] = extent_of(graph->context, 1);
}

void node_narrow_loop(Graph *graph, GraphNode *node, int loop, int64_t first, int64_t count) {
  own_operands(graph, node);
  VEC_EACH (operand, node->operands) {
    Subscript *dims = ARENA_COPY(graph->arena, Subscript, operand->access.dims, operand->access.rank);
    for (int dim = 0; dim < operand->access.rank; dim++) dims[dim].offset += first * dims[dim].steps[loop];
    operand->access.dims = dims;
  }
  node->extents[loop] = extent_of(graph->context, count);
}
