// Fuses a group that reads overlapping windows with the groups that compute them. The two cannot share a loop nest, but
// they can share a loop over strips of rows. The array between them then holds only the rows that one strip's windows
// reach:
//   for s {   P[u, x, c] = Σ_k X[4·s + u, x, k] · A[k, c]      over u in 0..6
//             Y[4·s + y, x, c] = Σ_r P[y + r, x, c] · B[r, c]  over y in 0..4   }
// Neighbouring strips both compute the rows that they have in common, so threads share nothing. All writers of the
// array move into the loop: the layer before, and the fills of its border.
#include "lowering/graph/steps.h"

#include <math.h>

// One read of a reduction, while it is being tested and priced.
typedef struct {
  Graph *graph;
  WindowStrips windows;
  const GraphNode *reader;
  const GraphOperand *read;
  int row_dim; // The outermost dimension with a window. Earlier dimensions choose an image.
  int64_t reach; // The rows that one window spans.
  VEC(NodeGroup *) producers;
} WindowCandidate;

// Legality

// Finds the outermost dimension of the read that is not plain. Fails unless its subscript is `stride · place + taps +
// offset`, with static sizes and no negative step.
static bool find_window(WindowCandidate *c) {
  const GraphNode *node = c->reader;
  GraphAccess access = c->read->access;
  while (c->row_dim < access.rank && subscript_loop(node, &access.dims[c->row_dim]) >= 0) c->row_dim++;
  if (c->row_dim == access.rank) return false;
  const Subscript *rows = &access.dims[c->row_dim];
  LoopSet place = subscript_loops(rows) & ~node->reduced, taps = subscript_loops(rows) & node->reduced;
  if (__builtin_popcount(place) != 1 || !taps || rows->shift || rows->size->count) return false;
  c->reach = 1;
  FOR_EACH_LOOP (loop, place | taps) {
    if (rows->steps[loop] < 0 || node->extents[loop]->count) return false;
    if (taps & loop_set(loop)) c->reach += rows->steps[loop] * (node->extents[loop]->factor - 1);
  }
  c->windows.stride = rows->steps[__builtin_ctz(place)];
  c->windows.offset = rows->offset;
  return true;
}

// Strips move only the array's leading dimensions, so no later subscript may use their loops, as P[y + r, x + y] does.
static bool is_skewed(const WindowCandidate *c) {
  GraphAccess access = c->read->access;
  int leading = c->row_dim + 1;
  LoopSet cut = access_loops((GraphAccess){leading, access.dims}) & ~c->reader->reduced;
  return cut & access_loops((GraphAccess){access.rank - leading, access.dims + leading});
}

static bool has_plain_loops(const NodeGroup *group) {
  return !group->blocks && !group->windows && !group_runs_at_load(group) && !node_strip_operand(group->nodes.items[0]);
}

// Follows the loops that `access`, an access of `node`, has along the images and rows through the node's whole group.
// Fails unless each is a parallel loop of every node there.
static bool find_part(const WindowCandidate *c, const GraphNode *node, GraphAccess access, WindowPart *part) {
  const NodeGroup *group = node->group;
  if (!has_plain_loops(group)) return false;
  GroupAxes axes;
  find_axes(group, &axes);
  int own = 0;
  while (group->nodes.items[own] != node) own++;
  part->nodes = group->nodes;
  for (int place = 0; place < group->nodes.count; place++) {
    LoopSet cut = 0;
    for (int dim = 0; dim <= c->row_dim; dim++) {
      LoopSet along = subscript_loops(&access.dims[dim]) & ~node->reduced;
      int loop = along ? parallel_loop_along(&axes, place, axis_of(&axes, own, __builtin_ctz(along))) : -1;
      bool is_single_row = !along && dim == c->row_dim && group->nodes.count == 1 && node->loop_count < MAX_RANK;
      if (loop < 0 ? !is_single_row : (cut & loop_set(loop)) != 0) return false;
      part->loops[place][dim] = loop;
      cut |= loop < 0 ? 0 : loop_set(loop);
    }
    if (!node_may_shift(group->nodes.items[place], cut)) return false;
  }
  return true;
}

// Whether the node writes consecutive rows of all images, in the shape that the reader gives the array.
static bool find_written_rows(const WindowCandidate *c, const GraphNode *writer, WindowPart *part) {
  GraphAccess access = node_output(writer)->access;
  if (writer->output_count > 1 || access.rank <= c->row_dim) return false;
  for (int dim = 0; dim <= c->row_dim; dim++)
    if (access.dims[dim].size != c->read->access.dims[dim].size ||
        (dim < c->row_dim && subscript_loop(writer, &access.dims[dim]) < 0))
      return false;
  const Subscript *rows = &access.dims[c->row_dim];
  LoopSet loops = subscript_loops(rows);
  part->first_row = rows->offset;
  part->row_count = loops ? extent_size(writer->extents[__builtin_ctz(loops)]) : 1;
  return !rows->shift && part->row_count > 0 &&
         (!loops || (__builtin_popcount(loops) == 1 && rows->steps[__builtin_ctz(loops)] == 1));
}

// Whether the group does nothing but feed `writer`. Strips compute some rows twice, and never compute the rows that no
// window reaches, so no fault and no other reader may depend on them.
static bool serves_only(const NodeGroup *group, const GraphNode *writer) {
  VEC_EACH (node, group->nodes) {
    if (node_may_fault(*node)) return false;
    for (int i = 0; *node != writer && i < (*node)->output_count; i++) {
      const GraphArray *array = (*node)->operands.items[i].array;
      int reads = 0;
      VEC_EACH (reader, group->nodes)
        FOR_EACH_READ (operand, *reader) reads += operand->array == array;
      if (array->result || reads != array->read_count || !array_producer(array, NULL)) return false;
    }
  }
  return true;
}

static bool find_parts(WindowCandidate *c) {
  Arena *arena = c->graph->arena;
  const GraphArray *array = c->read->array;
  WindowPart reader = {0};
  if (array->read_count > 1 || array->result || !array->writers.count || !find_window(c) || is_skewed(c) ||
      !find_part(c, c->reader, c->read->access, &reader))
    return false;
  VEC_EACH (writer, array->writers) {
    WindowPart part = {0};
    if (!find_written_rows(c, *writer, &part) || !find_part(c, *writer, node_output(*writer)->access, &part) ||
        !serves_only((*writer)->group, *writer))
      return false;
    VEC_PUSH(arena, &c->windows.parts, part);
    VEC_PUSH(arena, &c->producers, (*writer)->group);
  }
  VEC_PUSH(arena, &c->windows.parts, reader);
  return true;
}

// The price

// The extent of the reader's parallel loop along one of the leading dimensions.
static const Extent *reader_extent(const WindowCandidate *c, int dim) {
  return c->reader->extents[__builtin_ctz(subscript_loops(&c->read->access.dims[dim]) & ~c->reader->reduced)];
}

// A number of images that only the run knows may well be 1, so each symbol counts as 1 here.
static ChainWork describe_work(const WindowCandidate *c) {
  Graph *graph = c->graph;
  ChainWork work = {.node_count = 2, .chain.rows = 1, .rank = c->row_dim + 1, .across = extent_of(graph->context, 1)};
  double scale = 1;
  for (int dim = 0; dim < work.rank; dim++) {
    work.rows[dim] = extent_of(graph->context, reader_extent(c, dim)->factor);
    work.chain.rows *= extent_guess(work.rows[dim]);
    scale *= extent_guess(work.rows[dim]) / extent_guess(reader_extent(c, dim));
  }
  double images = work.chain.rows / extent_guess(work.rows[c->row_dim]);
  double shared_rows = fmax((double)(c->reach - c->windows.stride), 0);
  work.chain.footprint = scale * operand_bytes(c->reader, c->read, node_loops(c->reader));
  work.chain.passed = costs.exposed * temporary_traffic(work.chain.footprint, 1); // Arithmetic hides the rest.
  VEC_EACH (part, c->windows.parts)
    for (int place = 0; place < part->nodes.count; place++) {
      const GraphNode *node = part->nodes.items[place];
      int rows = part->loops[place][c->row_dim];
      double cycles = scale * node_cycles(graph, node);
      work.cycles += cycles;
      work.overlap += part->row_count ? cycles / images * shared_rows / (double)part->row_count : 0;
      work.chain.repeated += costs.stage;
      FOR_EACH_READ (operand, node)
        if (operand->role == ROLE_ELEMENT && rows >= 0 && !(access_loops(operand->access) & loop_set(rows)))
          work.chain.reread += operand_bytes(node, operand, node_loops(node));
    }
  return work;
}

// Chooses the strips, and completes `c->windows` if they pay.
static bool choose_window_strips(WindowCandidate *c) {
  const Machine *machine = c->graph->machine;
  WindowStrips *windows = &c->windows;
  ChainWork work = describe_work(c);
  Strips *strips = &windows->strips, whole = {.length = 1};
  *strips = choose_strips(c->graph, &work);
  FusionPrice price = {price_strips(machine, &work, strips), price_strips(machine, &work, &whole), false};
  if (!fusion_pays(price)) return false;

  Context *context = c->graph->context;
  int last = strips->rank - 1;
  for (int dim = 0; dim <= last; dim++)
    windows->counts[dim] =
        extent_quotient(context, reader_extent(c, dim), extent_of(context, dim == last ? strips->length : 1));
  windows->span = last == c->row_dim ? windows->stride * (strips->length - 1) + c->reach : strips->length;
  VEC_EACH (part, windows->parts)
    if (last < c->row_dim) part->first_row = part->row_count = 0;
  return true;
}

// Merging the groups

// The writers are delayed until the reader's turn, and leave their own groups empty.
static void try_window_strips(Graph *graph, const GraphNode *reader, const GraphOperand *read) {
  WindowCandidate c = {graph, {.array = read->array}, reader, read, .row_dim = 0};
  if (!find_parts(&c) || !choose_window_strips(&c)) return;
  NodeGroup *group = reader->group;
  group->nodes = (GraphNodeList){0};
  group->windows = ARENA_COPY(graph->arena, WindowStrips, &c.windows, 1);
  VEC_EACH (producer, c.producers) (*producer)->nodes.count = 0;
  VEC_EACH (part, c.windows.parts)
    VEC_EACH (node, part->nodes) {
      (*node)->group = group;
      VEC_PUSH(graph->arena, &group->nodes, *node);
    }
}

void fuse_windows(Graph *graph) {
  VEC_EACH (node, graph->nodes)
    FOR_EACH_READ (operand, *node)
      if ((*node)->reduced && operand->role == ROLE_ELEMENT) try_window_strips(graph, *node, operand);
  drop_empty_groups(graph);
}

// The nodes of one strip

// Adapts an operand to a loop that now runs over `count` points from `first` on. An array that stays within the part
// shrinks to those points, and any other is accessed at a shift.
static void narrow_operand(Graph *graph, GraphOperand *operand, int loop, const Extent *first, const Extent *count) {
  bool is_private = operand->array && operand->array->is_local && array_producer(operand->array, NULL);
  Subscript *dims = ARENA_COPY(graph->arena, Subscript, operand->access.dims, operand->access.rank);
  for (Subscript *dim = dims; dim != dims + operand->access.rank; dim++) {
    if (!dim->steps[loop]) continue;
    if (is_private)
      dim->size = count;
    else
      dim->shift = extent_product(graph->context, first, &(Extent){.factor = dim->steps[loop]});
  }
  operand->access.dims = dims;
}

// Adapts an operand of the windowed array, which now holds one strip.
static void address_strip(Graph *graph, const WindowStrips *windows, GraphOperand *operand, int row_loop,
                          StripRows rows) {
  int last = windows->strips.rank - 1;
  Subscript *dims = ARENA_COPY(graph->arena, Subscript, operand->access.dims, operand->access.rank);
  for (int dim = 0; dim < last; dim++) dims[dim].size = extent_of(graph->context, 1);
  dims[last].size = extent_of(graph->context, windows->span);
  dims[last].offset = 0;
  dims[last].shift = rows.place;
  if (operand->role == ROLE_OUTPUT) dims[last].steps[row_loop] = 1;
  operand->access.dims = dims;
}

GraphNode *node_within_window_strip(Graph *graph, const WindowStrips *windows, const WindowPart *part, int place,
                                    const Extent *const *indices, StripRows rows) {
  const Extent *one = extent_of(graph->context, 1);
  GraphNode *inner = node_clone(graph, part->nodes.items[place]);
  const int *loops = part->loops[place], last = windows->strips.rank - 1;
  int row_loop = loops[last] >= 0 ? loops[last] : inner->loop_count++;
  for (int dim = 0; dim < last; dim++) inner->extents[loops[dim]] = one;
  inner->extents[row_loop] = rows.count;
  VEC_EACH (operand, inner->operands) {
    if (operand->array == windows->array) {
      address_strip(graph, windows, operand, row_loop, rows);
      continue;
    }
    for (int dim = 0; dim < last; dim++) narrow_operand(graph, operand, loops[dim], indices[dim], one);
    narrow_operand(graph, operand, row_loop, rows.first, rows.count);
  }
  node_canonicalize(graph, inner);
  return inner;
}
