// Packs the factors of a product of narrow integers into words, each of which holds two or four neighbours along the
// sum. One dot instruction then makes all the products of two words. Weights are packed at load. To the later steps,
// the result looks like a product of floats with a shorter sum.
//   Y[i, n] += X[i, k] · W[k, n]
//   →   A[i, p] = (X[i, 2p], X[i, 2p + 1]);   B likewise;   Y[i, n] += dot(A[i, p], B[p, n])
#include "lowering/graph/steps.h"
#include "sair/analysis/analysis.h"

enum { LEAST_USES = 8 }; // An element that is packed at each call must be used this often.

typedef struct {
  Graph *graph;
  GraphNodeList nodes;
  Map words; // The packed arrays so far, by their source and its packing.
} WordPacker;

// One factor of a product.
typedef struct {
  const GraphNode *product;
  GraphOperand source;
  OpKind widening;
  int dim, group; // The dimension that is packed, and the elements in a word.
} NarrowFactor;

// Which products can take words

// The dimension in which `group` consecutive points of the loop name the parts of one word, or -1. If the loop has the
// dimension to itself, the last word may be partly empty.
static int grouped_dim(const GraphNode *node, GraphAccess access, int loop, int group) {
  int found = -1;
  for (int dim = 0; dim < access.rank; dim++) {
    if (!access.dims[dim].steps[loop]) continue;
    if (found >= 0) return -1;
    found = dim;
  }
  if (found < 0 || subscript_loop(node, &access.dims[found]) == loop) return found;
  const Subscript *dim = &access.dims[found];
  int64_t all = dim->offset | dim->size->factor | node->extents[loop]->factor;
  FOR_EACH_LOOP (other, subscript_loops(dim) & ~loop_set(loop)) all |= dim->steps[other];
  return dim->steps[loop] == 1 && !dim->shift && !dim->size->count && all % group == 0 ? found : -1;
}

static bool is_worth_grouping(const Graph *graph, const GraphNode *node, const GraphOperand *factor) {
  return is_known_at_load(graph, factor) ||
         node_points(node, node_loops(node)) >= LEAST_USES * access_elements(factor->access);
}

// The longest reduced loop along which both factors can be read `group` to a word; -1 if there is none, or if packing
// would not pay.
static int loop_of_words(const Graph *graph, const GraphNode *product, const GraphOperand *left,
                         const GraphOperand *right, int group) {
  if (!is_worth_grouping(graph, product, left) || !is_worth_grouping(graph, product, right)) return -1;
  int best = -1;
  FOR_EACH_LOOP (loop, product->reduced) {
    const Extent *extent = product->extents[loop];
    if (extent->count || grouped_dim(product, left->access, loop, group) < 0 ||
        grouped_dim(product, right->access, loop, group) < 0)
      continue;
    if (best < 0 || extent->factor > product->extents[best]->factor) best = loop;
  }
  return best;
}

bool may_take_words(const Graph *graph, const GraphNode *product, const GraphOperand factors[static 2]) {
  int group = graph->machine->has_half_dots ? 2 : graph->machine->has_byte_dots ? 4 : 0;
  return group && loop_of_words(graph, product, &factors[0], &factors[1], group) >= 0;
}

bool find_widenings(const GraphNode *node, const Op *widenings[2]) {
  const Value *term = term_of(node, OP_ADDI);
  if (!term || !value_is(term, OP_MULI) || term->type->bits != 32 || node->runs_at_load || node_may_fault(node))
    return false;
  for (int side = 0; side < 2; side++) {
    const Value *factor = op_operand(term->op, side);
    widenings[side] = factor->op;
    if (!(value_is(factor, OP_EXTSI) || value_is(factor, OP_EXTUI)) || !fits_half(factor) ||
        !array_of(node, op_source(factor->op)))
      return false;
  }
  return true;
}

// Packing

static const Extent *in_words(Graph *graph, const Extent *extent, int group) {
  return extent_of(graph->context, ceil_div(extent->factor, group));
}

// Adds a node that writes `count` words from `first` on. Each holds `filled` elements, and zeros after them.
static void add_words(WordPacker *packer, const NarrowFactor *side, GraphArray *words, int64_t first, int64_t count,
                      int filled) {
  Graph *graph = packer->graph;
  GraphOperand source = side->source;
  GraphNode *node = node_create(graph, side->product->name, side->product->loc);
  Subscript dims[MAX_RANK], *along = &dims[side->dim];
  node->loop_count = source.access.rank;
  node->output_count = 1;
  node->runs_at_load = words->is_constant;
  for (int dim = 0; dim < source.access.rank; dim++) {
    node->extents[dim] = dim == side->dim ? extent_of(graph->context, count) : source.access.dims[dim].size;
    dims[dim] = subscript_of_loop(node, dim);
  }
  const Extent *depth = source.access.dims[side->dim].size;
  along->size = in_words(graph, depth, side->group);
  along->offset = first;
  node_add_operand(graph, node,
                   (GraphOperand){ROLE_OUTPUT, words, .access = access_make(graph, dims, node->loop_count)},
                   words->element);
  Builder b = builder_at_end(graph->context, op_body(node->body), node->loc);
  int bits = words->element->bits / side->group;
  Value *word = build_constant(&b, words->element, 0);
  along->size = depth;
  along->steps[side->dim] = side->group;
  for (int part = 0; part < filled; part++) {
    along->offset = side->group * first + part;
    source.access = access_make(graph, dims, node->loop_count);
    Value *element = node_add_operand(graph, node, source, source.array->element);
    element = build_conversion(&b, element, type_integer(graph->context, bits), side->widening == OP_EXTUI);
    word = build_binary(
        &b, OP_ORI, word,
        build_binary_int(&b, OP_SHLI, build_conversion(&b, element, word->type, true), (int64_t)bits * part));
  }
  build_simple(&b, OP_LINALG_YIELD, &word, 1, NULL);
  node_canonicalize(graph, node);
  VEC_PUSH(graph->arena, &packer->nodes, node);
}

// The array of the factor's words, which products share. A pair of signed bytes among weights takes only 16 bits, and
// is widened as it is loaded.
static GraphArray *words_of(WordPacker *packer, const NarrowFactor *side) {
  Graph *graph = packer->graph;
  const GraphArray *source = side->source.array;
  GraphAccess shape = side->source.access;
  const void *parts[3 + MAX_RANK] = {source, &op_infos[side->widening],
                                     extent_of(graph->context, side->group * MAX_RANK + side->dim)};
  for (int dim = 0; dim < shape.rank; dim++) parts[3 + dim] = shape.dims[dim].size;
  const void *key = INTERN_ARRAY(graph->context, parts, COUNT_OF(parts));
  if (map_get(&packer->words, key)) return map_get(&packer->words, key);
  bool at_load = is_known_at_load(graph, &side->source);
  bool stays_bytes = at_load && side->widening == OP_EXTSI && source->element->bits == 8;
  GraphArray *words =
      graph_add_array(graph, type_integer(graph->context, stays_bytes ? 8 * side->group : 32), source->name);
  words->is_constant = at_load;
  words->pairs_unsigned_bytes = side->group == 2 && side->widening == OP_EXTUI && source->element->bits <= 8;
  map_put(&packer->words, key, words);
  int64_t depth = shape.dims[side->dim].size->factor, full = depth / side->group;
  if (full) add_words(packer, side, words, 0, full, side->group);
  if (depth % side->group) add_words(packer, side, words, full, 1, (int)(depth % side->group));
  return words;
}

// Gives the product an operand that reads the factor's words along `loop`, and returns the word.
static Value *read_words(WordPacker *packer, Builder *b, GraphNode *product, NarrowFactor side, int loop) {
  Graph *graph = packer->graph;
  GraphAccess access = side.source.access;
  side.dim = grouped_dim(product, access, loop, side.group);
  Subscript *dims = ARENA_COPY(graph->arena, Subscript, access.dims, access.rank), *along = &dims[side.dim];
  along->size = in_words(graph, along->size, side.group);
  along->offset /= side.group;
  FOR_EACH_LOOP (other, node_loops(product) & ~loop_set(loop)) along->steps[other] /= side.group;
  GraphArray *words = words_of(packer, &side);
  Value *word = node_add_operand(graph, product, (GraphOperand){ROLE_ELEMENT, words, .access = {access.rank, dims}},
                                 words->element);
  return words->element->bits == 16 ? build_widened_pair(b, word) : word;
}

// Whether the bytes are a literal constant, or are only moved from one, and all lie within ±SMALL_BYTE.
static bool are_small(const GraphArray *bytes) {
  VEC_EACH (writer, bytes->writers)
    if (!node_move_source(*writer) || !node_move_source(*writer)->array || (VEC_LAST(bytes->writers) != *writer))
      return false;
  if (bytes->writers.count) return are_small(node_move_source(bytes->writers.items[0])->array);
  if (!bytes->constant) return false;
  const int8_t *elements = bytes->constant->bytes;
  bool is_small = true;
  for (int64_t i = 0; i < bytes->constant->integer; i++)
    is_small &= (uint8_t)(elements[i] + SMALL_BYTE) <= 2 * SMALL_BYTE;
  return is_small;
}

// Whether the processor can make four products of these factors at once. x86 takes only unsigned bytes on the left and
// signed bytes on the right, and without VNNI it would saturate unless the signed bytes are small.
static bool find_quad_kind(const Machine *machine, const NarrowFactor *sides, QuadKind *kind) {
  if (sides[0].source.array->element->bits != 8 || sides[1].source.array->element->bits != 8) return false;
  *kind = sides[0].widening == OP_EXTSI ? QUADS_SIGNED : sides[1].widening == OP_EXTUI ? QUADS_UNSIGNED : QUADS_MIXED;
  if (machine->has_byte_dots || *kind != QUADS_MIXED) return machine->has_byte_dots;
  if (machine->has_mixed_dots) return true;
  *kind = QUADS_SMALL;
  return machine->has_permutes && are_small(sides[1].source.array);
}

// Tries four elements to a word, and then two. An unsigned factor goes on the left.
static void pack_factors(WordPacker *packer, GraphNode *node) {
  Graph *graph = packer->graph;
  const Op *widenings[2];
  if (!find_widenings(node, widenings)) return;
  NarrowFactor sides[2];
  for (int i = 0; i < 2; i++) {
    const Op *widening = widenings[i ^ (widenings[1]->kind == OP_EXTUI)];
    sides[i] = (NarrowFactor){node, *operand_of(node, op_source(widening)), widening->kind, .group = 4};
  }
  int loop = loop_of_words(graph, node, &sides[0].source, &sides[1].source, 4);
  QuadKind kind = QUADS_MIXED;
  if (loop < 0 || !find_quad_kind(graph->machine, sides, &kind)) {
    sides[0].group = sides[1].group = 2;
    loop = graph->machine->has_half_dots ? loop_of_words(graph, node, &sides[0].source, &sides[1].source, 2) : -1;
  }
  if (loop < 0) return;
  Builder b = builder_before(graph->context, op_body(node->body)->last);
  Value *left = read_words(packer, &b, node, sides[0], loop), *right = read_words(packer, &b, node, sides[1], loop);
  Value *sum = node_accumulator(node, 0);
  node->extents[loop] = in_words(graph, node->extents[loop], sides[0].group);
  node_yield_instead(node, sides[0].group == 2 ? build_dot(&b, sum, left, right)
                                               : build_quad_dot(&b, sum, left, right, kind));
  node_canonicalize(graph, node);
}

void pack_words(Graph *graph) {
  WordPacker packer = {graph, .words.arena = graph->arena};
  VEC_EACH (node, graph->nodes) {
    pack_factors(&packer, *node);
    VEC_PUSH(graph->arena, &packer.nodes, *node);
  }
  graph->nodes = packer.nodes;
  graph_refresh(graph);
}
