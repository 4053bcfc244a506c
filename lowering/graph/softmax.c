// Two rewrites of a softmax that weighs a product, as in attention. Both need relaxed floats.
//
// First, the exponentials are divided by their sum after the product and not before. That saves a pass over the widest
// array, and all but a few divisions. No other divisor moves, since it may be there to prevent an overflow.
//   E = exp(S - top);   sum = Σ_j E;   O = Σ_j E / sum · V      →      O = (Σ_j E · V) / sum
//
// Then, if the keys overflow the cache, the softmax becomes an online softmax. Its group takes a block of keys at a
// time, keeps a running maximum, and scales the sums so far down whenever the maximum rises.
//   for each block:   next = max(top, S);   E = exp(S - next);   c = exp(top - next);
//                     sum = c · sum + Σ E;   O = c · O + Σ E · V;   top = next
// The nodes of that loop read and write the same arrays, which no other rewrite of nodes expects, so it comes after
// them.
#include "lowering/graph/steps.h"

#include <float.h>
#include <math.h>

// Deferring the division

// The division that is the map's whole result, or null. The map may also turn its NaNs into zeros, as exporters do for
// a row that is fully masked.
static Op *find_division(const GraphNode *map) {
  Value *probability = node_yielded(map, 0);
  const Op *test = value_is(probability, OP_SELECT) ? select_condition(probability->op)->op : NULL;
  if (test) {
    bool makes_zeros = is_zero(map, select_true(probability->op));
    probability = select_false(probability->op);
    if (!makes_zeros || test->kind != OP_CMPF || op_lhs(test) != probability || op_rhs(test) != probability ||
        (compare_predicate(test) != CMPF_UNO && compare_predicate(test) != CMPF_UNE))
      return NULL;
  }
  return value_is(probability, OP_DIVF) && probability->type->bits >= 32 && !node_may_fault(map) ? probability->op
                                                                                                 : NULL;
}

// Rewrites the operands of `reduction` in the loops of `map`, if the reduction visits all of the array that the map's
// operand `index` names. Returns null otherwise. The map's loops may be split.
static const GraphOperand *operands_seen_from(Graph *graph, GraphNode *map, int index, const GraphNode *reduction) {
  FOR_EACH_READ (read, reduction) {
    if (read->role != ROLE_ELEMENT || read->array != map->operands.items[index].array ||
        !access_is_plain(reduction, read->access) || access_loops(read->access) != node_loops(reduction))
      continue;
    GraphNode reverse = *reduction; // It writes that array, and reads all the reduction's operands.
    reverse.operands.items = NULL;
    reverse.operands.count = reverse.operands.capacity = 0;
    VEC_PUSH(graph->arena, &reverse.operands, *read);
    VEC_EACH (operand, reduction->operands) VEC_PUSH(graph->arena, &reverse.operands, *operand);
    const GraphOperand *operands = translate_operands(graph, map, index, reverse);
    return operands ? operands + 1 : NULL;
  }
  return NULL;
}

// Compares the scores that the exponentials shift with those that the maximum visits. Their formula may have been
// inlined into both nodes.
typedef struct {
  const GraphNode *exp, *maximum;
  const GraphOperand *operands; // Of the maximum, in the loops of `exp`.
  Map equals;                   // From a value of `exp` to its equal in the maximum.
} ScoreMatcher;

static bool operands_agree(const GraphOperand *a, const GraphOperand *b) {
  Scalar bits;
  return a->role == b->role && a->array == b->array && accesses_equal(a->access, b->access) &&
         (a->scalar == b->scalar || (value_constant(a->scalar, &bits) && value_equals(b->scalar, bits)));
}

static bool scores_agree(ScoreMatcher *m, const Value *own, const Value *other) {
  if (map_get(&m->equals, own) == other) return true;
  if (own->type != other->type) return false;
  const Op *a = own->op, *b = other->op;
  if (!a || !b)
    return !a && !b && other->index >= node_first_input(m->maximum) &&
           operands_agree(operand_of(m->exp, own), &m->operands[other->index]);
  if (a->kind != b->kind || a->attrs != b->attrs || a->operand_count != b->operand_count || a->region_count ||
      own->index != other->index)
    return false;
  for (int i = 0; i < a->operand_count; i++)
    if (!scores_agree(m, op_operand(a, i), op_operand(b, i))) return false;
  map_put(&m->equals, own, other);
  return true;
}

static const Value *before_widening(const Value *value) {
  return value_is(value, OP_EXTF) ? op_source(value->op) : value;
}

// Whether the exponent is a score less the greatest score of the row that `sum` adds up. With any other shift, the
// exponentials may be so large that the product overflows, or so small that it vanishes.
static bool is_shifted(Graph *graph, const GraphNode *exp, const GraphNode *sum) {
  const Op *shift = before_widening(op_source(node_yielded(exp, 0)->op))->op;
  if (!shift || shift->kind != OP_SUBF) return false;
  const Value *score = before_widening(op_lhs(shift)), *top = before_widening(op_rhs(shift));
  const GraphNode *maximum = array_producer(array_of(exp, top), NULL);
  const Value *term = term_of(maximum, OP_MAXIMUMF);
  if (!term && !(term = term_of(maximum, OP_MAXNUMF))) return false;
  for (int i = node_first_input(exp); i < exp->operands.count; i++) {
    GraphNode split = *exp;
    ScoreMatcher m = {&split, maximum, operands_seen_from(graph, &split, i, maximum), {.arena = graph->arena}};
    if (!m.operands || !scores_agree(&m, score, before_widening(term))) continue;
    if (!accesses_equal(operand_of(&split, top)->access, m.operands->access)) return false;
    const GraphOperand *total = operands_seen_from(graph, &split, 0, sum);
    return total && access_loops(total->access) == access_loops(operand_of(&split, top)->access);
  }
  return false;
}

static bool divides_exponentials_by_their_sum(Graph *graph, const GraphNode *map, const Op *division) {
  const GraphArray *exponentials = array_of(map, op_lhs(division));
  const GraphNode *exp = array_producer(exponentials, NULL),
                  *sum = array_producer(array_of(map, op_rhs(division)), NULL);
  const Value *term = summed_term(sum);
  return exp && !exp->reduced && exp->output_count == 1 && value_is(node_yielded(exp, 0), OP_EXP) && term &&
         array_of(sum, term) == exponentials && is_shifted(graph, exp, sum);
}

// If the product has no terms, it and the sum are both 0. The divider then divides by 1 instead.
static void guard_empty_product(Graph *graph, GraphNode *divider, const GraphNode *product) {
  Op *division = node_yielded(divider, 0)->op;
  Builder b = builder_before(graph->context, division);
  FOR_EACH_LOOP (loop, product->reduced)
    for (int i = 0; i < product->extents[loop]->count; i++) {
      GraphOperand size = {ROLE_SCALAR, .scalar = graph->symbols.items[product->extents[loop]->symbols[i]].value};
      Value *terms = node_add_operand(graph, divider, size, size.scalar->type), *sum = op_rhs(division);
      Value *is_empty = build_compare(&b, CMPI_EQ, terms, build_index(&b, 0));
      use_set(op_rhs_use(division), build_select(&b, is_empty, build_float(&b, sum->type, 1), sum));
    }
}

// Builds the node that divides `undivided` by `sum` into the product's output. If `makes_zeros` is set, a row whose sum
// is 0 or not finite gives zeros.
static GraphNode *build_divider(Graph *graph, const GraphNode *product, GraphOperand undivided, GraphOperand sum,
                                bool makes_zeros) {
  GraphNode *node = node_of_binary(graph, product, *node_output(product), OP_DIVF, undivided, sum);
  if (!makes_zeros) {
    guard_empty_product(graph, node, product);
    return node;
  }
  Op *yield = op_body(node->body)->last;
  Builder b = builder_before(graph->context, yield);
  Value *probability = node_yielded(node, 0), *divisor = op_rhs(probability->op);
  Value *one = build_binary(&b, OP_DIVF, divisor, divisor), *is_masked = build_compare(&b, CMPF_UNO, one, one);
  use_set(yield->operands, build_select(&b, is_masked, build_constant(&b, probability->type, 0), probability));
  return node;
}

// Marks the maximum that only shifts these exponentials, if there is one. A NaN in a row reaches the sum anyway, so
// that maximum may ignore NaNs, and take one instruction.
static void relax_maximum(Graph *graph, const GraphArray *exponentials) {
  const GraphNode *exp = array_producer(exponentials, NULL);
  const Op *shift = op_source(node_yielded(exp, 0)->op)->op;
  GraphArray *top = shift && shift->kind == OP_SUBF ? array_of(exp, op_rhs(shift)) : NULL;
  const GraphNode *maximum = array_producer(top, NULL);
  Value *term = term_of(maximum, OP_MAXIMUMF);
  if (!term || top->read_count > 1 || top->result || exponentials->result || exponentials->read_count > 2 ||
      !value_only_use(op_rhs(shift)) || !array_of(maximum, term) ||
      array_of(maximum, term) != array_of(exp, op_lhs(shift)))
    return;
  top->is_softmax_maximum = true;
  Op *link = node_yielded(maximum, 0)->op;
  Builder b = builder_before(graph->context, link);
  Value *held = node_accumulator(maximum, 0), *is_greater = build_compare(&b, CMPF_OGT, term, held);
  op_replace(link, (Value *[]){build_select(&b, is_greater, term, held)});
}

// Makes `product` read the exponentials in place of `factor`. Returns the divider that must follow it, or null if
// nothing changed.
static GraphNode *defer_division(Graph *graph, GraphNode *product, const Value *factor) {
  GraphArray *probabilities = array_of(product, factor);
  GraphNode *map = array_producer(probabilities, NULL);
  if (!map || map->reduced || map->output_count != 1 || probabilities->read_count > 1 || probabilities->result ||
      !value_only_use(factor) || map->runs_at_load || !array_producer(node_output(product)->array, NULL))
    return NULL;
  const Op *division = find_division(map);
  if (!division || !divides_exponentials_by_their_sum(graph, map, division)) return NULL;
  const GraphOperand *operands = translate_operands(graph, product, factor->index, *map);
  if (!operands || (access_loops(operands[op_rhs(division)->index].access) & product->reduced)) return NULL;
  GraphOperand exponentials = operands[op_lhs(division)->index], sum = operands[op_rhs(division)->index];
  GraphOperand undivided = *node_output(product);
  undivided.array = graph_add_array(graph, undivided.array->element, undivided.array->name);
  GraphNode *divider =
      build_divider(graph, product, (GraphOperand){ROLE_ELEMENT, undivided.array, .access = undivided.access}, sum,
                    node_yielded(map, 0)->op != division);
  node_set_operand(product, 0, undivided);
  node_set_operand(product, factor->index, exponentials);
  node_erase(map);
  relax_maximum(graph, exponentials.array);
  return divider;
}

void defer_divisions(Graph *graph) {
  if (graph->machine->strict_fp) return;
  GraphNodeList nodes = {0};
  VEC_EACH (node, graph->nodes) {
    VEC_PUSH(graph->arena, &nodes, *node);
    const Value *term = summed_term(*node);
    GraphNode *divider = NULL;
    for (int side = 0; term && value_is(term, OP_MULF) && !divider && side < 2; side++)
      divider = defer_division(graph, *node, op_operand(term->op, side));
    if (divider) VEC_PUSH(graph->arena, &nodes, divider);
  }
  graph->nodes = nodes;
  graph_refresh(graph);
}

// Finding an online softmax

typedef struct {
  Graph *graph;
  GroupAxes axes;
  int maximum, first, end;    // Places in the group. The nodes from `first` up to `end` run along the keys.
  int loops[MAX_GROUP_NODES]; // By place: the node's loop over the keys.
  const GraphArray *exponentials;
} Softmax;

static GraphNode *node_at(const Softmax *s, int place) { return s->axes.group->nodes.items[place]; }

static bool reads(const GraphNode *node, const GraphArray *array) {
  FOR_EACH_READ (operand, node)
    if (operand->array == array) return true;
  return false;
}

// Whether the operand is computed anew for each block.
static bool is_of_block(const Softmax *s, const GraphOperand *operand) {
  int place = producer_place(s->axes.group, operand, NULL);
  return place >= s->first && !(node_at(s, place)->reduced & loop_set(s->loops[place]));
}

// The access to the maximum's array from the points of the node at `place`. Its rank is -1 if the node lacks a loop for
// it.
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

// Finds the nodes that run along the keys, which must be consecutive, and the exponentials among their outputs. The
// maximum must start from a constant, so that `finite_start` can tell whether that is -∞.
static bool find_range(Softmax *s) {
  const GraphNode *maximum = node_at(s, s->maximum);
  const Value *start = node_first_init(maximum)->scalar;
  if (__builtin_popcount(maximum->reduced) != 1 || !start || !value_is(start, OP_CONSTANT)) return false;
  int keys = axis_of(&s->axes, s->maximum, __builtin_ctz(maximum->reduced));
  s->first = s->end = -1;
  for (int place = 0; place < s->axes.group->nodes.count; place++) {
    LoopSet along = loops_along(&s->axes, place, keys);
    if (!along) continue;
    if (__builtin_popcount(along) > 1 || (s->first >= 0 && s->end != place)) return false;
    if (s->first < 0) s->first = place;
    s->end = place + 1;
    s->loops[place] = __builtin_ctz(along);
    if (reads(node_at(s, place), node_output(maximum)->array)) s->exponentials = node_output(node_at(s, place))->array;
  }
  return s->exponentials;
}

// Whether the node at `place` can run a block at a time. Only the maximum and the two sums may reduce along the keys,
// and only the sums may be read after the loop.
static bool may_be_online(const Softmax *s, int place) {
  const GraphNode *node = node_at(s, place);
  const GraphArray *output = node_output(node)->array;
  int reads_inside = 0;
  for (int other = s->first; other < s->end; other++)
    FOR_EACH_READ (operand, node_at(s, other)) reads_inside += operand->array == output;
  VEC_EACH (operand, node->operands)
    for (int dim = 0; dim < operand->access.rank; dim++)
      if (operand->access.dims[dim].shift && operand->access.dims[dim].steps[s->loops[place]]) return false;
  if (node->output_count > 1 || !array_producer(output, NULL) || output->result || row_access(s, place).rank < 0)
    return false;
  if (place == s->maximum || !(node->reduced & loop_set(s->loops[place]))) return reads_inside == output->read_count;
  return node->reduced == loop_set(s->loops[place]) && reads(node, s->exponentials) && !reads_inside &&
         output->read_count == 1;
}

// The number of keys whose operands fill half of L2, as a power of two; or 0 if rows do not share those operands.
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

// Restricts the node to the present block. Arrays inside the loop shrink to a block, and the others are read at a
// shift.
static void narrow_to_block(const Softmax *s, int place, const KeyBlocks *blocks) {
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

// Building its loop

typedef struct {
  Graph *graph;
  NodeGroup *group;
  GraphNodeList before, inside; // The nodes before the loop, and in it.
} OnlineLoop;

static GraphOperand element_of(GraphArray *array, GraphAccess access) {
  return (GraphOperand){ROLE_ELEMENT, array, .access = access};
}
static GraphOperand output_of(GraphArray *array, GraphAccess access) {
  return (GraphOperand){ROLE_OUTPUT, array, .access = access};
}

static GraphArray *array_like(Graph *graph, const GraphArray *model) {
  return graph_add_array(graph, model->element, model->name);
}

static void add_node(const OnlineLoop *r, GraphNodeList *nodes, GraphNode *node) {
  node->group = r->group;
  VEC_PUSH(r->graph->arena, &node_output(node)->array->writers, node);
  VEC_PUSH(r->graph->arena, nodes, node);
}

// The start of the running maximum. -∞ becomes the least finite number, since a masked block would otherwise compute
// exp(-∞ - -∞).
static GraphOperand finite_start(Graph *graph, const GraphNode *maximum, Value *init) {
  Builder b = builder_before(graph->context, graph->call);
  Value *least = build_float(&b, init->type, init->type->bits == 32 ? -FLT_MAX : -DBL_MAX);
  Scalar bits;
  bool is_least = value_constant(init, &bits) && scalar_to_double(init->type, bits) == -INFINITY;
  return is_least ? (GraphOperand){ROLE_SCALAR, .scalar = least} : *node_first_init(maximum);
}

// Adds the running maximum. Returns the array of factors by which the sums so far shrink, and sets `*advance` to the
// node `top = next`, which must end the loop.
static GraphArray *add_online_maximum(OnlineLoop *r, GraphNode *maximum, GraphNode **advance) {
  Graph *graph = r->graph;
  GraphOperand next = *node_output(maximum), top = element_of(array_like(graph, next.array), next.access);
  GraphOperand kept = output_of(top.array, top.access), risen = element_of(next.array, next.access);
  add_node(r, &r->before,
           node_of_move(graph, maximum, kept, finite_start(graph, maximum, node_first_init(maximum)->scalar)));
  node_set_operand(maximum, 1, top);
  VEC_PUSH(graph->arena, &r->inside, maximum);
  GraphArray *factors = array_like(graph, next.array);
  GraphNode *shrink = node_of_binary(graph, maximum, output_of(factors, next.access), OP_SUBF, top, risen);
  Op *yield = op_body(shrink->body)->last;
  Builder b = builder_before(graph->context, yield);
  use_set(yield->operands, build_unary(&b, OP_EXP, node_yielded(shrink, 0)));
  add_node(r, &r->inside, shrink);
  *advance = node_of_move(graph, maximum, kept, risen);
  return factors;
}

// Makes `sum` continue from its own output of the previous block, scaled by `factor`.
static void add_online_sum(OnlineLoop *r, GraphNode *sum, GraphOperand factor) {
  Graph *graph = r->graph;
  GraphOperand total = *node_output(sum), shrunk = output_of(array_like(graph, total.array), total.access);
  add_node(r, &r->before, node_of_move(graph, sum, total, *node_first_init(sum)));
  add_node(r, &r->inside, node_of_binary(graph, sum, shrunk, OP_MULF, element_of(total.array, total.access), factor));
  node_set_operand(sum, 1, element_of(shrunk.array, shrunk.access));
  VEC_PUSH(graph->arena, &r->inside, sum);
}

// A static number of keys is spread evenly over the blocks.
static KeyBlocks plan_blocks(const Softmax *s, int64_t length) {
  Graph *graph = s->graph;
  const Extent *keys = node_at(s, s->maximum)->extents[s->loops[s->maximum]];
  if (!keys->count) length = ceil_div(keys->factor, ceil_div(keys->factor, length));
  KeyBlocks blocks = {.keys = keys,
                      .length = length,
                      .start = extent_of_new_symbol(graph->context, graph->arena, &graph->symbols, NULL)};
  blocks.count = keys->factor % length ? extent_of_new_symbol(graph->context, graph->arena, &graph->symbols, NULL)
                                       : extent_of(graph->context, length);
  for (int place = 0; keys->count && place < s->axes.group->nodes.count; place++)
    VEC_PUSH(graph->arena, &blocks.plain, node_clone(graph, node_at(s, place)));
  return blocks;
}

static void make_online(const Softmax *s, NodeGroup *group, int64_t length) {
  Graph *graph = s->graph;
  KeyBlocks blocks = plan_blocks(s, length);
  GraphAccess rows[MAX_GROUP_NODES];
  for (int place = s->first; place < s->end; place++) rows[place] = row_access(s, place);
  // Readers go first, while their producers still write whole arrays.
  for (int place = s->end - 1; place >= s->first; place--) narrow_to_block(s, place, &blocks);

  OnlineLoop r = {graph, .group = group};
  GraphArray *factors = NULL;
  GraphNode *advance = NULL;
  for (int place = 0; place < s->end; place++) {
    GraphNode *node = node_at(s, place);
    if (place == s->maximum)
      factors = add_online_maximum(&r, node, &advance);
    else if (place >= s->first && (node->reduced & loop_set(s->loops[place])))
      add_online_sum(&r, node, element_of(factors, rows[place]));
    else
      VEC_PUSH(graph->arena, place < s->first ? &r.before : &r.inside, node);
  }
  add_node(&r, &r.inside, advance);
  blocks.first = r.before.count;
  VEC_EACH (node, r.inside) VEC_PUSH(graph->arena, &r.before, *node);
  blocks.end = r.before.count;
  for (int place = s->end; place < group->nodes.count; place++) VEC_PUSH(graph->arena, &r.before, node_at(s, place));
  group->nodes = r.before;
  group->blocks = ARENA_COPY(graph->arena, KeyBlocks, &blocks, 1);
}

static void try_online(Graph *graph, NodeGroup *group, int maximum) {
  Softmax s = {graph, .maximum = maximum};
  group_join_loops(graph, group);
  find_axes(group, &s.axes);
  if (!find_range(&s)) return;
  for (int place = s.first; place < s.end; place++)
    if (!may_be_online(&s, place)) return;
  int64_t length = block_length(&s);
  const Extent *keys = node_at(&s, maximum)->extents[s.loops[maximum]];
  if (length && (keys->count || keys->factor > LEAST_BLOCKS * length)) make_online(&s, group, length);
}

void make_softmaxes_online(Graph *graph) {
  VEC_EACH (group, graph->groups)
    for (int place = 0; !(*group)->blocks && place < (*group)->nodes.count; place++) {
      const GraphNode *node = (*group)->nodes.items[place];
      if (node_output(node)->array->is_softmax_maximum && !node->runs_at_load) try_online(graph, *group, place);
    }
}
