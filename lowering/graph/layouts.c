// Chooses the order of each temporary's dimensions, which no user can see. Each node in turn finds the loops that are
// cheapest to vectorize along, and their dimensions go last in its output. The candidates are the loops along which an
// input is contiguous and, in a product, the loops of the constant weights, which can be laid out at will.
//   Y[o, y, x] += X[c, y + r, x + s] · W[o, c, r, s];   Z[o, y, x] = max(Y[o, y, x], 0)
//   →   Y[y, x, o] += …;   Z[y, x, o] = max(Y[y, x, o], 0)
// A result, or a reader whose access cannot be permuted, gets a copy in the old order.
#include "lowering/checks/checks.h"
#include "lowering/graph/steps.h"

#include <math.h>

enum { TILE_ROWS = 6 }; // Of a typical register tile, whose rows share each load.
// Putting only one of the weights' loops last suits fewer readers, so it must cut the cycles to this share.
static const double WORTH_ONE_LOOP = 0.75;

typedef struct {
  Graph *graph;
  Map uses;      // By array.
  Map innermost; // By array: the extent of the dimensions that were chosen to go last.
  GraphNodeList nodes;
} LayoutChooser;

// A new order for an array. Its present dimensions are merged into runs, which alternate between going last and not.
typedef struct {
  int count;
  const Extent *sizes[MAX_RANK];
  bool goes_last[MAX_RANK];
} ArrayLayout;

// Choosing

// The input's access. For a tensor that the body extracts from, this has only the subscripts that are plain positions.
static GraphAccess known_access(Graph *graph, const GraphNode *node, const GraphOperand *input) {
  const Use *use = node_argument(node, (int)(input - node->operands.items))->first_use;
  if (input->role != ROLE_WHOLE || !use || use->owner->kind != OP_TENSOR_EXTRACT) return input->access;
  Subscript dims[MAX_RANK];
  for (int dim = 0; dim < input->access.rank; dim++) {
    const GraphOperand *position = operand_of(node, access_index(use->owner, dim));
    bool is_plain = position && position->role == ROLE_POSITION && position->access.rank == 1;
    dims[dim] = is_plain ? position->access.dims[0] : (Subscript){0};
    dims[dim].size = input->access.dims[dim].size;
  }
  return access_make(graph, dims, input->access.rank);
}

static bool is_variable(const GraphOperand *input) { return input->array && !input->array->is_constant; }

// The cycles to load one vector of an input along `loop`, shared among the points that reuse it.
static double load_cycles(Graph *graph, const GraphNode *node, const GraphOperand *input, int loop, double lanes) {
  GraphAccess access = known_access(graph, node, input);
  double stride = access_stride(access, loop), gather = lanes * costs.lane;
  if (input->role == ROLE_WHOLE && !stride) return gather;
  double cycles = stride <= 1 ? stride * costs.issue : stride <= SHUFFLED_STRIDE ? 2 * stride * costs.issue : gather;
  if (!(access_loops(access) & node->reduced)) cycles /= node_points(node, node->reduced);
  return node->reduced ? cycles / fmin(node_points(node, ~access_loops(access) & ~node->reduced), TILE_ROWS) : cycles;
}

// The cycles for one point of the node, if `loops` go last in its output.
static double lanes_cycles(Graph *graph, const GraphNode *node, LoopSet loops) {
  const GraphOperand *output = node_output(node);
  int loop = access_innermost_loop(output->access, loops);
  double lanes = (double)graph_lanes(graph, output->array->element);
  double cycles = costs.issue, run = node_points(node, node->reduced ? loop_set(loop) : loops);
  FOR_EACH_READ (input, node)
    if (is_variable(input)) cycles += load_cycles(graph, node, input, loop, lanes);
  return cycles * ceil(run / lanes) / run;
}

// The loops along which an input is contiguous: those that its writer put last, or else those of its last dimension.
static LoopSet input_lanes(const LayoutChooser *c, const GraphNode *node, const GraphOperand *input) {
  GraphAccess access = known_access(c->graph, node, input);
  const Extent *rest = map_get(&c->innermost, input->array);
  if (!rest && (node_parallel_loops(node) & ~access_loops(access))) return 0;
  LoopSet loops = 0;
  for (int dim = access.rank - 1; dim >= 0; dim--) {
    loops |= subscript_loops(&access.dims[dim]);
    rest = rest ? extent_quotient(c->graph->context, rest, access.dims[dim].size) : NULL;
    if (!rest || extent_is(rest, 1)) break;
  }
  return loops;
}

static bool is_product(const GraphNode *node) {
  FOR_EACH_READ (input, node)
    if (is_variable(input) && node_reuses(node, input)) return true;
  return false;
}

// The loops that should go last in the node's output; none if the output is best as it is. A tie goes to the loops of
// weights, or to those that an earlier node chose, since the readers may gain too.
static LoopSet choose_lanes(const LayoutChooser *c, const GraphNode *node) {
  GraphAccess written = node_output(node)->access;
  LoopSet present = written.rank ? subscript_loops(&written.dims[written.rank - 1]) : 0, best = 0;
  double least = present ? lanes_cycles(c->graph, node, present) : 0;
  FOR_EACH_READ (input, node) {
    bool is_weights = input->array && input->array->is_constant && node_reuses(node, input);
    if (is_product(node) ? !is_weights : !is_variable(input)) continue;
    LoopSet loops = (is_weights ? access_loops(input->access) : input_lanes(c, node, input)) & access_loops(written);
    double cycles = loops ? lanes_cycles(c->graph, node, loops) : INFINITY;
    bool wins_ties = is_weights || map_get(&c->innermost, input->array);
    if (cycles < least || (cycles == least && wins_ties)) least = cycles, best = loops;
    // The last of the weights' loops may be short, as the taps of a transposed convolution are.
    FOR_EACH_LOOP (loop, is_weights ? loops : 0) {
      double alone = lanes_cycles(c->graph, node, loop_set(loop));
      if (alone < least && alone < cycles * WORTH_ONE_LOOP) least = alone, best = loop_set(loop);
    }
  }
  return best;
}

// Moving dimensions

// The layout that puts the dimensions of `lanes` last. It has no runs if their sizes overflow.
static ArrayLayout layout_for(Context *context, GraphAccess written, LoopSet lanes) {
  ArrayLayout layout = {0};
  for (int dim = 0; dim < written.rank; dim++) {
    bool goes_last = subscript_loops(&written.dims[dim]) & lanes;
    if (!dim || goes_last != layout.goes_last[layout.count - 1]) layout.sizes[layout.count++] = extent_of(context, 1);
    const Extent **size = &layout.sizes[layout.count - 1];
    layout.goes_last[layout.count - 1] = goes_last;
    if (!(*size = extent_product(context, *size, written.dims[dim].size))) return (ArrayLayout){0};
  }
  return layout;
}

static bool changes_order(const ArrayLayout *layout) { return layout->count > 1 + !layout->goes_last[0]; }

// Lists the dimensions of `access` in their new order. Fails unless each dimension lies within one run.
static bool order_dims(Context *context, const ArrayLayout *layout, GraphAccess access, int *order) {
  bool goes_last[MAX_RANK];
  const Extent *rest = layout->sizes[0];
  for (int dim = 0, run = 0; dim < access.rank; dim++) {
    if (extent_is(rest, 1) && run + 1 < layout->count) rest = layout->sizes[++run];
    if (!(rest = extent_quotient(context, rest, access.dims[dim].size))) return false;
    goes_last[dim] = layout->goes_last[run];
  }
  for (int are_last = 0; are_last < 2; are_last++)
    for (int dim = 0; dim < access.rank; dim++)
      if (goes_last[dim] == are_last) *order++ = dim;
  return extent_is(rest, 1);
}

// A model node with a loop for each run, which writes `output` in the array's present order.
static GraphNode node_over(Graph *graph, const ArrayLayout *layout, GraphOperand *output) {
  GraphNode node = {.loop_count = layout->count, .operands = {output, 1, 1}, .output_count = 1};
  for (int run = 0; run < layout->count; run++) node.extents[run] = layout->sizes[run];
  output->access = access_of_all_loops(graph, &node);
  return node;
}

static bool only_extracts(const Value *tensor) {
  FOR_EACH_USE (use, tensor)
    if (use->owner->kind != OP_TENSOR_EXTRACT) return false;
  return true;
}

// Splits the use's access at the ends of the runs. If that fails, the node stays as it was.
static bool split_use(Graph *graph, const ArrayLayout *layout, ArrayUse use) {
  GraphNode before = *use.node, model = node_over(graph, layout, &(GraphOperand){.role = ROLE_OUTPUT});
  bool is_cut = used_operand(use)->role == ROLE_WHOLE ? only_extracts(node_argument(use.node, use.operand))
                                                      : operands_align(graph, use.node, use.operand, &model, 0);
  if (is_cut && order_dims(graph->context, layout, used_operand(use)->access, (int[MAX_RANK]){0})) return true;
  *use.node = before;
  return false;
}

static void permute_extractions(Context *context, Value *tensor, const int *order) {
  int rank = (int)tensor->type->rank;
  int64_t sizes[MAX_RANK], written[MAX_RANK];
  for (int dim = 0; dim < rank; dim++) sizes[dim] = tensor->type->sizes[written[dim] = order[dim]];
  tensor->type = type_tensor(context, tensor->type->element, sizes, rank);
  FOR_EACH_USE (use, tensor) {
    Value *indices[MAX_RANK];
    for (int dim = 0; dim < rank; dim++) indices[dim] = access_index(use->owner, order[dim]);
    for (int dim = 0; dim < rank; dim++) use_set(access_index_use(use->owner, dim), indices[dim]);
    op_set_attr(context, use->owner, MARK_DIMENSIONS, attr_i64s(context, written, rank));
  }
}

// Makes a use that `split_use` has prepared access `array`, which has the new layout.
static void redirect_use(Graph *graph, const ArrayLayout *layout, ArrayUse use, GraphArray *array) {
  GraphOperand operand = *used_operand(use);
  int order[MAX_RANK];
  Subscript dims[MAX_RANK];
  order_dims(graph->context, layout, operand.access, order);
  for (int dim = 0; dim < operand.access.rank; dim++) dims[dim] = operand.access.dims[order[dim]];
  if (operand.role == ROLE_WHOLE) permute_extractions(graph->context, node_argument(use.node, use.operand), order);
  node_set_operand(use.node, use.operand,
                   (GraphOperand){operand.role, array, .access = access_make(graph, dims, operand.access.rank)});
}

// Adds a move from `from`, in the new layout, to `to`, in the old one.
static void add_conversion(LayoutChooser *c, const ArrayLayout *layout, const GraphNode *writer, GraphArray *from,
                           GraphArray *to) {
  GraphOperand output = {.role = ROLE_OUTPUT, .array = to};
  GraphNode model = node_over(c->graph, layout, &output);
  model.name = writer->name;
  model.loc = writer->loc;
  GraphNode *move = node_of_move(c->graph, &model, output, (GraphOperand){ROLE_ELEMENT, to, .access = output.access});
  redirect_use(c->graph, layout, (ArrayUse){move, 1}, from);
  VEC_PUSH(c->graph->arena, &c->nodes, move);
}

static void note_innermost(LayoutChooser *c, const ArrayLayout *layout, const GraphArray *array) {
  const Extent *size = extent_of(c->graph->context, 1);
  for (int run = 0; size && run < layout->count; run++)
    if (layout->goes_last[run]) size = extent_product(c->graph->context, size, layout->sizes[run]);
  map_put(&c->innermost, array, size);
}

// Moves the array's writers, and all readers that can follow, to a new array with this layout. If no reader can follow
// a map, nothing changes, since the map does the conversion as well as a copy would.
static void change_layout(LayoutChooser *c, const ArrayLayout *layout, const GraphNode *writer, GraphArray *array) {
  Graph *graph = c->graph;
  ArrayUseList uses = *(ArrayUseList *)map_get(&c->uses, array), followers = {0};
  VEC_EACH (use, uses)
    if (split_use(graph, layout, *use))
      VEC_PUSH(graph->arena, &followers, *use);
    else if (used_operand(*use)->role == ROLE_OUTPUT)
      return;
  if (followers.count == array->writers.count && !writer->reduced) return;
  GraphArray *changed = graph_add_array(graph, array->element, array->name);
  VEC_EACH (use, followers) redirect_use(graph, layout, *use, changed);
  note_innermost(c, layout, changed);
  if (array->result || array->read_count) add_conversion(c, layout, writer, changed, array);
  array->writers.count = 0; // This keeps the old array from being changed again.
}

// The writer that decides an array's layout: of the parts of a pad or a concatenation, the largest that is no fill.
static const GraphNode *main_writer(const GraphArray *array) {
  const GraphNode *main = NULL;
  double most = 0;
  VEC_EACH (writer, array->writers) {
    double points = node_points(*writer, node_loops(*writer));
    if (points > most && !node_fill_value(*writer)) main = *writer, most = points;
  }
  return main;
}

// A product with overlapping windows reads each element of its image many times. If a map writes that image, as a pad
// does, the map may as well put the channels that the product sums last.
static void ask_for_channels(LayoutChooser *c, const GraphNode *product, const GraphOperand *image) {
  const GraphNode *writer = image->role == ROLE_ELEMENT && is_variable(image) ? main_writer(image->array) : NULL;
  if (!writer || writer->reduced || image->array->read_count > 1 || image->array->result) return;
  LoopSet channels = 0, taps = 0;
  for (int dim = 0; dim < image->access.rank; dim++) {
    LoopSet loops = subscript_loops(&image->access.dims[dim]);
    *(loops & ~product->reduced ? &taps : &channels) |= loops & product->reduced;
  }
  ArrayLayout layout = layout_for(c->graph->context, image->access, channels);
  if (taps && node_points(product, channels) > (double)graph_lanes(c->graph, image->array->element) &&
      changes_order(&layout))
    change_layout(c, &layout, writer, image->array);
}

static void choose_layout(LayoutChooser *c, GraphArray *array) {
  const GraphNode *writer = array->is_constant ? NULL : main_writer(array);
  LoopSet lanes = writer ? choose_lanes(c, writer) : 0;
  if (lanes && is_product(writer) && writer == VEC_LAST(array->writers))
    FOR_EACH_READ (input, writer) ask_for_channels(c, writer, input);
  for (int i = 0; lanes && i < writer->output_count; i++) {
    if (writer->operands.items[i].array != array) continue;
    ArrayLayout layout = layout_for(c->graph->context, writer->operands.items[i].access, lanes);
    if (changes_order(&layout))
      change_layout(c, &layout, writer, array);
    else
      note_innermost(c, &layout, array);
  }
}

void choose_layouts(Graph *graph) {
  LayoutChooser c = {graph, graph_array_uses(graph), .innermost.arena = graph->arena};
  VEC_EACH (node, graph->nodes) {
    VEC_PUSH(graph->arena, &c.nodes, *node);
    for (int i = 0; i < (*node)->output_count; i++) {
      GraphArray *array = (*node)->operands.items[i].array;
      if (VEC_LAST(array->writers) == *node) choose_layout(&c, array);
    }
  }
  graph->nodes = c.nodes;
  graph_refresh(graph);
}
