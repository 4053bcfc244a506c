// Where the keys of attention overflow the cache, the group takes them a block at a time. The maximum then runs along,
// and what has been summed so far is scaled down whenever it rises.
//   for each block:   next = max(top, S);   E = exp(S - next);   c = exp(top - next);
//                     sum = c · sum + Σ E;   O = c · O + Σ E · V;   top = next
// The nodes of that loop read and write the same arrays, so this comes after all other rewrites.
#include "lowering/graph/axes.h"
#include "lowering/graph/steps.h"
#include "sair/support/support.h"

#include <float.h>
#include <math.h>

typedef struct {
  Graph *graph;
  Axes axes;
  int maximum, first, end;    // Places in the group. The nodes between the last two run along the keys.
  int loops[MAX_GROUP_NODES]; // Of each of those: its loop over the keys.
  const Array *powers;
} Softmax;

static GraphNode *node_at(const Softmax *s, int place) { return s->axes.group->nodes.items[place]; }

static bool reads(const GraphNode *node, const Array *array) {
  FOR_EACH_READ (operand, node)
    if (operand->array == array) return true;
  return false;
}

// Whether the operand is computed anew for each block.
static bool is_of_block(const Softmax *s, const Operand *operand) {
  int place = producer_place(s->axes.group, operand, NULL);
  return place >= s->first && !(node_at(s, place)->reduced & loop_set(s->loops[place]));
}

// The element of the maximum that belongs to each point of a node. Its rank is -1 if there is none.
static GraphAccess row_access(const Softmax *s, int place) {
  const GraphNode *maximum = node_at(s, s->maximum);
  GraphAccess top = node_output(maximum)->access;
  int loops[MAX_RANK];
  for (int dim = 0; dim < top.rank; dim++) {
    LoopSet along =
        loops_along(&s->axes, place, axis_of(&s->axes, s->maximum, subscript_loop(maximum, &top.dims[dim])));
    if (__builtin_popcount(along) != 1 || (along & node_at(s, place)->reduced)) return (GraphAccess){.rank = -1};
    loops[dim] = __builtin_ctz(along);
  }
  return access_of_loops(s->graph, node_at(s, place), loops, top.rank);
}

static bool find_range(Softmax *s) {
  const GraphNode *maximum = node_at(s, s->maximum);
  if (__builtin_popcount(maximum->reduced) != 1 || !maximum->operands.items[1].scalar) return false;
  int keys = axis_of(&s->axes, s->maximum, __builtin_ctz(maximum->reduced));
  s->first = s->end = -1;
  for (int place = 0; place < s->axes.group->nodes.count; place++) {
    LoopSet along = loops_along(&s->axes, place, keys);
    if (!along) continue;
    if (__builtin_popcount(along) > 1 || (s->first >= 0 && s->end != place)) return false;
    if (s->first < 0) s->first = place;
    s->end = place + 1;
    s->loops[place] = __builtin_ctz(along);
    if (reads(node_at(s, place), node_output(maximum)->array)) s->powers = node_output(node_at(s, place))->array;
  }
  return s->powers;
}

// Only the maximum and the two sums may reduce along the keys, and only the sums may leave the loop.
static bool may_run_in_blocks(const Softmax *s, int place) {
  const GraphNode *node = node_at(s, place);
  const Array *output = node_output(node)->array;
  int reads_inside = 0;
  for (int other = s->first; other < s->end; other++)
    FOR_EACH_READ (operand, node_at(s, other)) reads_inside += operand->array == output;
  VEC_EACH (operand, node->operands)
    for (int dim = 0; dim < operand->access.rank; dim++)
      if (operand->access.dims[dim].shift && operand->access.dims[dim].steps[s->loops[place]]) return false;
  if (node->output_count > 1 || !array_producer(output, NULL) || output->result || row_access(s, place).rank < 0)
    return false;
  if (place == s->maximum || !(node->reduced & loop_set(s->loops[place]))) return reads_inside == output->read_count;
  return node->reduced == loop_set(s->loops[place]) && reads(node, s->powers) && !reads_inside &&
         output->read_count == 1;
}

// The keys whose operands fill half of L2, or 0 if one row is all that reads them.
static int64_t block_length(const Softmax *s) {
  double bytes = 0;
  for (int place = s->first; place < s->end; place++) {
    const GraphNode *node = node_at(s, place);
    LoopSet rows = access_loops(row_access(s, place)), keys = loop_set(s->loops[place]);
    FOR_EACH_READ (operand, node) {
      LoopSet loops = access_loops(operand->access);
      if (operand->role == ROLE_ELEMENT && (loops & keys) && (rows & ~loops) && (loops & ~rows & ~keys))
        bytes += type_bytes(operand->array->element) * node_points(node, loops & ~rows & ~keys);
    }
  }
  return bytes > 0 ? (int64_t)exp2(ceil(log2(fmax((double)s->graph->machine->l2_bytes / 2 / bytes, CACHE_LINE_BYTES))))
                   : 0;
}

static void narrow_to_block(const Softmax *s, int place, const Blocks *blocks) {
  Graph *graph = s->graph;
  GraphNode *node = node_at(s, place);
  int keys = s->loops[place];
  VEC_EACH (operand, node->operands) {
    bool is_own = operand->role == ROLE_OUTPUT || is_of_block(s, operand);
    Subscript *dims = ARENA_COPY(graph->arena, Subscript, operand->access.dims, operand->access.rank);
    for (int dim = 0; dim < operand->access.rank; dim++) {
      int64_t step = dims[dim].steps[keys];
      if (step && is_own) dims[dim].size = blocks->count;
      if (step && !is_own) dims[dim].shift = extent_product(graph->context, blocks->start, &(Extent){.factor = step});
    }
    operand->access.dims = dims;
  }
  node->extents[keys] = blocks->count;
}

// The loop

typedef struct {
  Graph *graph;
  Group *group;
  GraphNodeList before, inside;
} Rewrite;

static Operand element_of(Array *array, GraphAccess access) { return (Operand){ROLE_ELEMENT, array, .access = access}; }
static Operand output_of(Array *array, GraphAccess access) { return (Operand){ROLE_OUTPUT, array, .access = access}; }

static Array *array_like(Graph *graph, const Array *model) {
  return graph_add_array(graph, model->element, model->name);
}

static void add_node(const Rewrite *r, GraphNodeList *nodes, GraphNode *node) {
  node->group = r->group;
  VEC_PUSH(r->graph->arena, &node_output(node)->array->writers, node);
  VEC_PUSH(r->graph->arena, nodes, node);
}

// No power may be that of -∞ less -∞, so the maximum starts at a number.
static Operand finite_start(Graph *graph, const GraphNode *maximum, Value *init) {
  Builder b = builder_before(graph->context, graph->call);
  Value *least = build_float(&b, init->type, init->type->bits == 32 ? -FLT_MAX : -DBL_MAX);
  Scalar bits;
  bool is_least = value_constant(init, &bits) && scalar_to_double(init->type, bits) == -INFINITY;
  return is_least ? (Operand){ROLE_SCALAR, .scalar = least} : maximum->operands.items[1];
}

// Returns the factors by which the sums so far shrink.
static Array *run_maximum(Rewrite *r, GraphNode *maximum, GraphNode **advance) {
  Graph *graph = r->graph;
  Operand next = *node_output(maximum), top = element_of(array_like(graph, next.array), next.access);
  Operand kept = output_of(top.array, top.access), risen = element_of(next.array, next.access);
  add_node(r, &r->before,
           node_of_move(graph, maximum, kept, finite_start(graph, maximum, maximum->operands.items[1].scalar)));
  node_set_operand(maximum, 1, top);
  VEC_PUSH(graph->arena, &r->inside, maximum);
  Array *factors = array_like(graph, next.array);
  GraphNode *shrink = node_of_binary(graph, maximum, output_of(factors, next.access), OP_SUBF, top, risen);
  Op *yield = op_body(shrink->body)->last;
  Builder b = builder_before(graph->context, yield);
  use_set(yield->operands, build_unary(&b, OP_EXP, op_operand(yield, 0)));
  add_node(r, &r->inside, shrink);
  *advance = node_of_move(graph, maximum, kept, risen);
  return factors;
}

static void run_sum(Rewrite *r, GraphNode *sum, Operand factor) {
  Graph *graph = r->graph;
  Operand total = *node_output(sum), shrunk = output_of(array_like(graph, total.array), total.access);
  add_node(r, &r->before, node_of_move(graph, sum, total, sum->operands.items[1]));
  add_node(r, &r->inside, node_of_binary(graph, sum, shrunk, OP_MULF, element_of(total.array, total.access), factor));
  node_set_operand(sum, 1, element_of(shrunk.array, shrunk.access));
  VEC_PUSH(graph->arena, &r->inside, sum);
}

static void run_in_blocks(const Softmax *s, Group *group, int64_t length) {
  Graph *graph = s->graph;
  const Extent *keys = node_at(s, s->maximum)->extents[s->loops[s->maximum]];
  if (!keys->count) length = ceil_div(keys->factor, ceil_div(keys->factor, length));
  Blocks blocks = {.keys = keys,
                   .length = length,
                   .start = extent_of_new_symbol(graph->context, graph->arena, &graph->symbols, NULL)};
  blocks.count = keys->factor % length ? extent_of_new_symbol(graph->context, graph->arena, &graph->symbols, NULL)
                                       : extent_of(graph->context, length);
  for (int place = 0; keys->count && place < group->nodes.count; place++)
    VEC_PUSH(graph->arena, &blocks.plain, node_clone(graph, node_at(s, place)));
  GraphAccess rows[MAX_GROUP_NODES];
  for (int place = s->first; place < s->end; place++) rows[place] = row_access(s, place);
  // Readers go first, while their producers still write whole arrays.
  for (int place = s->end - 1; place >= s->first; place--) narrow_to_block(s, place, &blocks);

  Rewrite r = {graph, .group = group};
  Array *factors = NULL;
  GraphNode *advance = NULL;
  for (int place = 0; place < s->end; place++) {
    GraphNode *node = node_at(s, place);
    if (place == s->maximum)
      factors = run_maximum(&r, node, &advance);
    else if (place >= s->first && (node->reduced & loop_set(s->loops[place])))
      run_sum(&r, node, element_of(factors, rows[place]));
    else
      VEC_PUSH(graph->arena, place < s->first ? &r.before : &r.inside, node);
  }
  add_node(&r, &r.inside, advance);
  blocks.first = r.before.count;
  VEC_EACH (node, r.inside) VEC_PUSH(graph->arena, &r.before, *node);
  blocks.end = r.before.count;
  for (int place = s->end; place < group->nodes.count; place++) VEC_PUSH(graph->arena, &r.before, node_at(s, place));
  group->nodes = r.before;
  group->blocks = ARENA_COPY(graph->arena, Blocks, &blocks, 1);
}

static void try_blocks(Graph *graph, Group *group, int maximum) {
  Softmax s = {graph, .maximum = maximum};
  group_join_loops(graph, group);
  find_axes(group, &s.axes);
  if (!find_range(&s)) return;
  for (int place = s.first; place < s.end; place++)
    if (!may_run_in_blocks(&s, place)) return;
  int64_t length = block_length(&s);
  const Extent *keys = node_at(&s, maximum)->extents[s.loops[maximum]];
  if (length && (keys->count || keys->factor > LEAST_BLOCKS * length)) run_in_blocks(&s, group, length);
}

void run_long_softmaxes(Graph *graph) {
  VEC_EACH (group, graph->groups)
    for (int place = 0; !(*group)->blocks && place < (*group)->nodes.count; place++) {
      const GraphNode *node = (*group)->nodes.items[place];
      if (node_output(node)->array->only_shifts && !node->runs_at_load) try_blocks(graph, *group, place);
    }
}
