// Runs a chain of nodes a few rows at a time, in one loop over such *strips*. The arrays between the nodes then hold
// one strip, which stays in the cache, and each node is still scheduled by itself.
//   for s { V[i, y, c] = X[4·s + y, …];   M[i, y, o] += V[i, y, c] · U[i, c, o];   Y[4·s + y, …] = M[i, y, o] … }
// Until the loop is emitted, such an array is whole, and its leading dimensions count the strips. So a later step can
// still give the strips up.
#include "lowering/graph/groups.h"

#include <math.h>

enum {
  MAX_STRIP_ROWS = 64,
  // Where only the run knows the sizes:
  GUESSED_WIDTH = 32,
  MAX_GUESSED_POINTS = 256, // In one strip, whose rows may be much longer than was guessed.
  MAX_PARALLEL_POINTS = 64, // Larger strips may be too few to keep the threads busy.
};
static const double WORTHWHILE = 0.99; // Larger strips take more memory, so they must be quicker.

// Choosing strips

// The cycles of one strip of `points` points.
static double strip_cycles(const Machine *machine, const ChainWork *work, double points) {
  return work->cycles * points / work->chain.rows + chain_block_cycles(machine, &work->chain, points);
}

// A size that only the run knows may well be 1, so only static factors count as work for other threads.
double price_strips(const Machine *machine, const ChainWork *work, Strips *strips) {
  double count = 1 / (double)strips->length, known = count, team = machine_team(machine);
  for (int i = 0; i < strips->rank; i++) {
    count *= extent_guess(work->rows[i]);
    known *= (double)work->rows[i]->factor;
  }
  known = round(known);
  double each =
      strip_cycles(machine, work, work->chain.rows / count) + (strips->rank == work->rank ? work->overlap : 0);
  double apart = each * ceil(known / team) / known, together = each / team + (team > 1) * work->node_count * costs.fork;
  strips->are_parallel = team > 1 && known > 1 && apart <= together;
  return count * (strips->are_parallel ? apart : together);
}

static void weigh_strips(const Machine *machine, const ChainWork *work, Strips strips, Strips *best, double *least) {
  double cycles = price_strips(machine, work, &strips);
  if (cycles < *least * WORTHWHILE) {
    *best = strips;
    *least = cycles;
  }
}

// Chooses strips for an image whose size only the run knows.
static Strips guess_strips(const Machine *machine, const ChainWork *work) {
  int64_t across = work->across->count ? GUESSED_WIDTH : work->across->factor, length = 1;
  double least = INFINITY;
  for (int64_t rows = 1; rows * across <= MAX_GUESSED_POINTS; rows *= 2) {
    double cycles = strip_cycles(machine, work, (double)(rows * across)) / (double)rows;
    if (cycles < least * WORTHWHILE) length = rows, least = cycles;
  }
  return (Strips){work->rank, length, length > 1 ? work->rows[work->rank - 1] : NULL,
                  machine_team(machine) > 1 && (length == 1 || length * across <= MAX_PARALLEL_POINTS)};
}

// Tries the smallest strips first, so that they win a tie.
Strips choose_strips(const Graph *graph, const ChainWork *work) {
  if (work->across->count || work->rows[work->rank - 1]->count) return guess_strips(graph->machine, work);
  Strips best = {0};
  double least = INFINITY;
  for (int rank = work->rank; rank > 0; rank--) {
    const Extent *extent = work->rows[rank - 1];
    for (int64_t length = 1; length <= MAX_STRIP_ROWS; length++)
      if (extent->factor % length == 0 && !extent_is(extent, length))
        weigh_strips(graph->machine, work, (Strips){rank, .length = length}, &best, &least);
    if (extent->count) return best;
  }
  weigh_strips(graph->machine, work, (Strips){.length = 1}, &best, &least);
  return best;
}

// Cutting a chain

// Makes the dimensions of `loops` the operand's leading dimensions.
static void put_strips_first(Graph *graph, GraphOperand *operand, const int *loops, int count) {
  Subscript dims[MAX_RANK];
  int rest = count;
  for (const Subscript *dim = operand->access.dims; dim != operand->access.dims + operand->access.rank; dim++) {
    int place = 0;
    while (place < count && subscript_loops(dim) != loop_set(loops[place])) place++;
    dims[place < count ? place : rest++] = *dim;
  }
  operand->access = access_make(graph, dims, rest);
}

void cut_into_strips(Graph *graph, GraphNode *const *chain, int count, const int *rows, Strips strips) {
  for (int i = 0; i < count - 1; i++) node_output(chain[i])->array->stays_whole = !strips.rank;
  if (!strips.rank) return;
  int last = rows[strips.rank - 1], loops[MAX_RANK];
  for (int i = 0; i < strips.rank; i++) loops[i] = rows[i] + (rows[i] > last);
  const Strips *own = ARENA_COPY(graph->arena, Strips, &strips, 1);
  for (int i = 0; i < count; i++) {
    if (i < count - 1) node_output(chain[i])->array->strips = own;
    node_split_loop(graph, chain[i], last, extent_of(graph->context, strips.length));
    VEC_EACH (operand, chain[i]->operands)
      if (operand->array && operand->array->strips == own) put_strips_first(graph, operand, loops, strips.rank);
  }
}

// The nodes of one strip

const GraphOperand *node_strip_operand(const GraphNode *node) {
  VEC_EACH (operand, node->operands)
    if (operand->array && operand->array->strips) return operand;
  return NULL;
}

// A subscript has room for only one shift, and a negative shift would lead out of the array.
bool node_may_shift(const GraphNode *node, LoopSet loops) {
  VEC_EACH (operand, node->operands)
    for (const Subscript *dim = operand->access.dims; dim != operand->access.dims + operand->access.rank; dim++) {
      LoopSet own = subscript_loops(dim) & loops;
      if (own && (dim->shift || (own & (own - 1)) || dim->steps[__builtin_ctz(own)] < 0)) return false;
    }
  return true;
}

// Whether `operand` stays within one strip, which parallel loops of the node choose, and those loops also choose the
// strip of `leader`.
static bool shares_strip(const GraphNode *node, const GraphOperand *operand, const GraphOperand *leader) {
  const Strips *strips = operand->array->strips;
  GraphAccess written = node_output(operand->array->writers.items[0])->access;
  if (strips != leader->array->strips) return false;
  LoopSet loops = 0;
  for (int dim = 0; dim < strips->rank; dim++) {
    int loop = subscript_loop(node, &operand->access.dims[dim]);
    if (loop < 0 || loop != subscript_loop(node, &leader->access.dims[dim]) ||
        node->extents[loop] != written.dims[dim].size)
      return false;
    loops |= loop_set(loop);
  }
  return !(loops & node->reduced) && node_may_shift(node, loops);
}

// Inlining and placing parts change accesses after a chain is cut, so even the chain's own nodes are tested here.
NodeGroup *node_strip_group(const GraphNode *node) {
  const GraphOperand *output = node_output(node);
  if (output->array->strips && !shares_strip(node, output, output)) output->array->strips = NULL;
  const GraphOperand *leader = NULL;
  FOR_EACH_READ (input, node) {
    if (!input->array || !input->array->strips) continue;
    if (!shares_strip(node, input, leader ? leader : input))
      input->array->strips = NULL;
    else if (!leader)
      leader = input;
  }
  if (leader && leader->array->strips) return leader->array->writers.items[0]->group;
  // The node starts a loop of its own, which the other writers of its output would not share.
  if (output->array->writers.count > 1) output->array->strips = NULL;
  return NULL;
}

GraphNode *node_within_strip(Graph *graph, const GraphNode *node, const Extent *const *indices, const Extent *length) {
  const Extent *one = extent_of(graph->context, 1);
  const GraphOperand *leader = node_strip_operand(node);
  GraphNode *inner = node_clone(graph, node);
  int rows = subscript_loop(node, &leader->access.dims[leader->array->strips->rank - 1]) + 1;
  if (length) inner->extents[rows] = length;
  VEC_EACH (operand, inner->operands) {
    Subscript *dims = ARENA_COPY(graph->arena, Subscript, operand->access.dims, operand->access.rank);
    for (int i = 0; i < leader->array->strips->rank; i++) {
      int loop = subscript_loop(node, &leader->access.dims[i]);
      inner->extents[loop] = one;
      if (operand->array && operand->array->strips) dims[i].size = one;
      for (Subscript *dim = dims; dim != dims + operand->access.rank; dim++)
        if (dim->steps[loop])
          dim->shift = extent_product(graph->context, indices[i], &(Extent){.factor = dim->steps[loop]});
    }
    for (int dim = 0; length && operand->array && operand->array->strips && dim < operand->access.rank; dim++)
      if (dims[dim].steps[rows]) dims[dim].size = length;
    operand->access.dims = dims;
  }
  node_canonicalize(graph, inner);
  return inner;
}
