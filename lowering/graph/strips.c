#include "lowering/graph/strips.h"

#include "lowering/graph/factors.h"
#include "sair/support/costs.h"

#include <math.h>

enum { MAX_STRIP_ROWS = 64 };
static const double WORTHWHILE = 0.99; // Larger strips take more memory, so they must be quicker.

// The first `rank` row loops count strips. The last of them leaves `rows` of its points to each.
typedef struct {
  int rank;
  int64_t rows;
  bool is_parallel;
  double cycles;
} Cut;

// Of the whole chain.
typedef struct {
  double arithmetic;
  double passed, constants; // In bytes.
  double rows;              // That share the constants.
  int count;
} Work;

static Work measure_chain(const Graph *graph, Node *const *chain, int count) {
  Work work = {.count = count};
  for (int i = 0; i < count; i++) {
    const Node *node = chain[i];
    const Operand *output = node_output(node);
    work.arithmetic +=
        node_points(node, node_loops(node)) * costs.issue / (double)graph_lanes(graph, output->array->element);
    if (i < count - 1) work.passed += access_elements(output->access) * type_bytes(output->array->element);
    FOR_EACH_READ(input, node) {
      if (!input->array || !input->array->is_constant) continue;
      work.constants += access_elements(input->access) * type_bytes(input->array->element);
      work.rows = node_points(node, ~access_loops(input->access));
    }
  }
  return work;
}

// To move so many bytes of a set that is used again and again.
static double traffic_cycles(const Machine *machine, double bytes, double set) {
  int level = (set > (double)machine->l2_bytes) + (set > (double)machine->l3_bytes / 4);
  return bytes / costs.levels[level].bytes_per_cycle;
}

// Each strip reads the constants again, and may end in a register tile that lacks rows.
static double strip_cycles(const Machine *machine, const Work *work, double strips) {
  double passed = work->passed / strips, rows = work->rows / strips;
  return work->arithmetic / strips * (1 + 1 / rows) + traffic_cycles(machine, 2 * passed, passed) +
         traffic_cycles(machine, work->constants, fmin(passed + work->constants, (double)machine->l3_bytes / 4));
}

// A size that only the run knows may well be 1, so threads cannot count on it.
static void weigh_cut(const Graph *graph, const Node *node, const int *rows, const Work *work, Cut cut, Cut *best) {
  double strips = 1 / (double)cut.rows, known = strips, team = machine_team(graph->machine);
  for (int i = 0; i < cut.rank; i++) {
    strips *= extent_guess(node->extents[rows[i]]);
    known *= (double)node->extents[rows[i]]->factor;
  }
  known = round(known);
  double each = strip_cycles(graph->machine, work, strips);
  double apart = each * ceil(known / team) / known, together = each / team + (team > 1) * work->count * costs.fork;
  cut.is_parallel = team > 1 && known > 1 && apart <= together;
  cut.cycles = strips * (cut.is_parallel ? apart : together);
  if (cut.cycles < best->cycles * WORTHWHILE) *best = cut;
}

// From the smallest strips up.
static Cut choose_cut(const Graph *graph, const Node *node, const int *rows, int row_count, const Work *work) {
  Cut best = {.cycles = INFINITY};
  for (int rank = row_count; rank > 0; rank--) {
    const Extent *extent = node->extents[rows[rank - 1]];
    for (int64_t count = 1; count <= MAX_STRIP_ROWS; count++)
      if (extent->factor % count == 0 && !extent_is(extent, count))
        weigh_cut(graph, node, rows, work, (Cut){rank, .rows = count}, &best);
    if (extent->count) return best;
  }
  weigh_cut(graph, node, rows, work, (Cut){.rows = 1}, &best);
  return best;
}

static void put_strips_first(Graph *graph, Operand *operand, const int *loops, int count) {
  Subscript dims[MAX_RANK];
  int rest = count;
  for (const Subscript *dim = operand->access.dims; dim != operand->access.dims + operand->access.rank; dim++) {
    int place = 0;
    while (place < count && subscript_loops(dim) != loop_set(loops[place])) place++;
    dims[place < count ? place : rest++] = *dim;
  }
  operand->access = access_make(graph, dims, rest);
}

void cut_into_strips(Graph *graph, Node *const *chain, int count, const int *rows, int row_count) {
  Work work = measure_chain(graph, chain, count);
  Cut cut = choose_cut(graph, chain[0], rows, row_count, &work);
  if (!cut.rank) return;
  int last = rows[cut.rank - 1], loops[MAX_RANK];
  for (int i = 0; i < cut.rank; i++) loops[i] = rows[i] + (rows[i] > last);
  const Strips *strips = ARENA_COPY(graph->arena, Strips, (&(Strips){cut.rank, cut.is_parallel}), 1);
  for (int i = 0; i < count; i++) {
    if (i < count - 1) node_output(chain[i])->array->strips = strips;
    node_split_loop(graph, chain[i], last, extent_of(graph->context, cut.rows));
    VEC_EACH (operand, chain[i]->operands)
      if (operand->array && operand->array->strips == strips) put_strips_first(graph, operand, loops, cut.rank);
  }
}

// Groups

const Operand *node_stripped_operand(const Node *node) {
  VEC_EACH (operand, node->operands)
    if (operand->array && operand->array->strips) return operand;
  return NULL;
}

// A subscript has room for one shift, which must not lead out of the array.
static bool may_shift(const Node *node, LoopSet loops) {
  VEC_EACH (operand, node->operands)
    for (const Subscript *dim = operand->access.dims; dim != operand->access.dims + operand->access.rank; dim++) {
      LoopSet own = subscript_loops(dim) & loops;
      if (own && (dim->shift || (own & (own - 1)) || dim->steps[__builtin_ctz(own)] < 0)) return false;
    }
  return true;
}

// Whether `operand` stays within the strip that the parallel loops of `leader` count.
static bool shares_strip(const Node *node, const Operand *operand, const Operand *leader) {
  const Strips *strips = operand->array->strips;
  Access written = node_output(operand->array->writers.items[0])->access;
  if (strips != leader->array->strips) return false;
  LoopSet loops = 0;
  for (int dim = 0; dim < strips->rank; dim++) {
    int loop = subscript_loop(node, &operand->access.dims[dim]);
    if (loop < 0 || loop != subscript_loop(node, &leader->access.dims[dim]) ||
        node->extents[loop] != written.dims[dim].size)
      return false;
    loops |= loop_set(loop);
  }
  return !(loops & node->reduced) && may_shift(node, loops);
}

Group *node_strip_group(const Node *node) {
  const Operand *leader = NULL;
  FOR_EACH_READ(input, node) {
    if (!input->array || !input->array->strips) continue;
    if (!shares_strip(node, input, leader ? leader : input))
      input->array->strips = NULL;
    else if (!leader)
      leader = input;
  }
  return leader && leader->array->strips ? leader->array->writers.items[0]->group : NULL;
}

Node *node_within_strip(Graph *graph, const Node *node, const Extent *const *indices) {
  const Extent *one = extent_of(graph->context, 1);
  const Operand *leader = node_stripped_operand(node);
  Node *inner = node_clone(graph, node);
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
    operand->access.dims = dims;
  }
  node_tidy(graph, inner);
  return inner;
}
