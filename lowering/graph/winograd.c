// Winograd's minimal filtering, F(2, 3). Two neighbouring sums over a window of three taps take four products, not six:
//   v = (x₀ - x₂,  x₁ + x₂,  x₂ - x₁,  x₃ - x₁)      u = (w₀,  (w₀ + w₂ + w₁) / 2,  (w₀ + w₂ - w₁) / 2,  w₂)
//   mᵢ = Σ vᵢ · uᵢ  over the channels               y₀ = m₀ + m₁ + m₂      y₁ = m₁ - m₂ + m₃
// Along two axes, 16 products of matrices do the work of 36. Larger tiles would save more, but they lose digits, and
// let an element reach sums whose windows do not hold it.
//
// Pairs of bytes are transformed too, and exactly: the sums of both halves still fit a word, and `u` is doubled so that
// nothing is halved until the end.
//
// The new nodes number their loops as the convolution does. A window's loop over *places*, the positions in the output,
// now counts pairs of places.
#include "lowering/graph/steps.h"
#include "sair/analysis/analysis.h"

#include <math.h>

enum { TAPS = 3, PRODUCTS = 4, MAX_WINDOWS = 2, MAX_TERMS = TAPS * TAPS };
enum { ADDED_LOOPS = MAX_WINDOWS + 3 }; // The rewrite may add loops for the halves of windows, panels and strips.
enum { LEAST_TILES = 32 };              // With fewer tiles in an image, large weights are transformed along one axis.
static const double WORTHWHILE = 0.85;  // The share of the time that repays larger weights and more code.

// A dimension of the image whose subscript is `place + tap`, with three taps.
typedef struct {
  int dim;
  int place, tap;      // Loops.
  const Extent *pairs; // The number of pairs of places, rounded up.
} FilterWindow;

// A convolution that can be transformed along `count` windows.
typedef struct {
  Graph *graph;
  GraphNode *node;
  GraphOperand image, weights;
  int count;
  FilterWindow windows[MAX_WINDOWS];
  LoopSet places, taps; // Of all the windows.
} Filter;

static int power(int base, int exponent) { return exponent ? base * power(base, exponent - 1) : 1; }

// Recognition

// Whether the body is just `sum + a · b`, where `a` and `b` are the node's two inputs, in `f32` or `f64`.
static bool sums_products(const GraphNode *node) {
  const Value *term = term_of(node, OP_ADDF);
  if (!term || !value_is(term, OP_MULF) || term->type->bits < 32 || node->operands.count != 4) return false;
  const Block *body = op_body(node->body);
  return term->op == body->first && term->op->next->next == body->last && op_lhs(term->op) != op_rhs(term->op) &&
         array_of(node, op_lhs(term->op)) && array_of(node, op_rhs(term->op));
}

// Whether the body adds the dot of two pairs of bytes, whose sum fits a word even when it is doubled for each window.
static bool sums_pairs(const GraphNode *node) {
  const Value *term = term_of(node, OP_ADDI);
  Dot dot;
  if (!term || !term->op || node->operands.count != 4 || !match_dot(term->op, &dot)) return false;
  const GraphArray *image = array_of(node, dot.pairs[0]);
  const Value *weights = match_widened_pair(dot.pairs[1]);
  return image && image->pairs_unsigned_bytes && weights && array_of(node, weights) &&
         array_of(node, weights)->is_constant &&
         ldexp(node_points(node, node->reduced), 1 + MAX_WINDOWS) * UINT8_MAX * -INT8_MIN <= INT32_MAX;
}

static bool is_exact(const Filter *f) { return type_is_integer(f->image.array->element); }

static void add_window(Filter *f, int dim) {
  const GraphNode *node = f->node;
  const Subscript *index = &f->image.access.dims[dim];
  LoopSet loops = subscript_loops(index), place = loops & ~node->reduced, tap = loops & node->reduced;
  if (__builtin_popcount(place) != 1 || __builtin_popcount(tap) != 1 || index->shift) return;
  FilterWindow window = {dim, __builtin_ctz(place), __builtin_ctz(tap), NULL};
  if (index->steps[window.place] != 1 || index->steps[window.tap] != 1 || !extent_is(node->extents[window.tap], TAPS) ||
      (access_loops(f->weights.access) & loops) != tap)
    return;
  window.pairs = derive_with(f->graph, OP_CEILDIVSI, node->extents[window.place], 2);
  f->windows[f->count++] = window;
  f->places |= place;
  f->taps |= tap;
}

// Drops one of two windows if the weights overflow L2 and the image is small. The weights then grow by 4/3, not 16/9.
static void limit_weight_growth(Filter *f) {
  double bytes = node_points(f->node, access_loops(f->weights.access)) * type_bytes(f->weights.array->element);
  if (f->count < 2 || bytes <= (double)f->graph->machine->l2_bytes ||
      extent_guess(f->windows[0].pairs) * extent_guess(f->windows[1].pairs) >= LEAST_TILES)
    return;
  f->windows[0] = f->windows[--f->count];
  f->places = loop_set(f->windows[0].place);
  f->taps = loop_set(f->windows[0].tap);
}

// In a dilated convolution, places that lie a dilation apart have a plain window. So each phase gets a dimension and a
// loop of its own.
//   X[y + 2·r]      →      X[y' + r, phase]      where y = 2·y' + phase
static void separate_phases(Graph *graph, GraphNode *node, int image) {
  for (int dim = 0; dim < node->operands.items[image].access.rank; dim++) {
    Subscript index = node->operands.items[image].access.dims[dim];
    LoopSet place = subscript_loops(&index) & ~node->reduced, tap = subscript_loops(&index) & node->reduced;
    if (__builtin_popcount(place) != 1 || __builtin_popcount(tap) != 1 || index.steps[__builtin_ctz(place)] != 1)
      continue;
    int64_t dilation = index.steps[__builtin_ctz(tap)];
    if (dilation < 2 || !extent_is(node->extents[__builtin_ctz(tap)], TAPS) || index.offset % dilation ||
        node->extents[__builtin_ctz(place)]->factor <= dilation)
      continue;
    dim += node_split_dim(graph, node, image, dim, extent_of(graph->context, dilation));
  }
}

// Matches a convolution with constant weights, and with the channels last both in its image and in its output.
static bool find_filter(Filter *f) {
  const GraphNode *node = f->node;
  const Machine *machine = f->graph->machine;
  if (node->runs_at_load || !(sums_pairs(node) || (!machine->strict_fp && machine->has_fma && sums_products(node))))
    return false;
  const GraphOperand *inputs = node->operands.items + node_first_input(node);
  if (inputs[0].role != ROLE_ELEMENT || inputs[1].role != ROLE_ELEMENT) return false;
  f->image = inputs[inputs[0].array->is_constant];
  f->weights = inputs[!inputs[0].array->is_constant];
  GraphAccess image = f->image.access, output = node_output(node)->access;
  if (!f->weights.array->is_constant || !operand_is_static(node, &f->weights) || !output.rank ||
      !access_is_plain(node, output) || (access_loops(image) & subscript_loops(&output.dims[output.rank - 1])))
    return false;
  LoopSet seen = 0;
  for (int dim = 0; dim < image.rank; dim++) {
    LoopSet loops = subscript_loops(&image.dims[dim]);
    if (!loops || (loops & seen)) return false;
    seen |= loops;
    if (dim < image.rank - 1 && f->count < MAX_WINDOWS) add_window(f, dim);
  }
  limit_weight_growth(f);
  return f->count && (node->reduced & ~f->taps) && (subscript_loops(&image.dims[image.rank - 1]) & node->reduced);
}

// The estimate

// The multiplications of the transformed convolution, and the elements of its three transformed arrays.
typedef struct {
  double products, weights, image, sums;
} WinogradCounts;

static WinogradCounts count_transformed(const Filter *f) {
  const GraphNode *node = f->node;
  double each = power(PRODUCTS, f->count), all = each, others = access_elements(f->image.access);
  for (const FilterWindow *window = f->windows; window < f->windows + f->count; window++) {
    all *= extent_guess(window->pairs);
    others /= extent_guess(f->image.access.dims[window->dim].size);
  }
  LoopSet rest = node_loops(node) & ~f->places & ~f->taps;
  return (WinogradCounts){all * node_points(node, rest),
                          each * node_points(node, rest & access_loops(f->weights.access)), all * others,
                          all * node_points(node, rest & ~node->reduced)};
}

static double count_lanes(const Filter *f) { return (double)graph_lanes(f->graph, f->image.array->element); }

// Weights come from memory while the arithmetic runs, so the shorter of the two is mostly hidden.
static double product_cycles(const Filter *f, double products, double weights, const GraphOperand *like) {
  double arithmetic = products * costs.issue / count_lanes(f);
  double traffic = weights * type_bytes(like->array->element) / costs.levels[2].bytes_per_cycle;
  return fmax(arithmetic, traffic) + costs.exposed * fmin(arithmetic, traffic);
}

// The arrays between the new nodes are stored and loaded in L2. An element of the transformed image has two terms for
// each window, and a transformed sum is read about twice.
static bool pays(const Filter *f) {
  WinogradCounts n = count_transformed(f);
  double moves = (n.image * (2 + power(2, f->count)) + n.sums * 4) / count_lanes(f);
  double products = node_points(f->node, node_loops(f->node) & ~f->places);
  for (const FilterWindow *window = f->windows; window < f->windows + f->count; window++)
    products *= window->pairs->count ? 2 * extent_guess(window->pairs) : extent_guess(f->node->extents[window->place]);
  double plain = product_cycles(f, products, node_points(f->node, access_loops(f->weights.access)), &f->weights);
  return product_cycles(f, n.products, n.weights, &f->image) + moves < WORTHWHILE * plain;
}

// Chooses strips, and lists in `loops` the loops that they may cut: the first window's places, and the loops before it
// that only choose an image.
static Strips plan_strips(Filter *f, int *loops) {
  Graph *graph = f->graph;
  WinogradCounts n = count_transformed(f);
  FilterWindow *first = f->windows;
  double bytes = type_bytes(f->image.array->element);
  double passed = (n.image + n.sums) * bytes;
  ChainWork work = {.node_count = 3,
                    .cycles = n.products * costs.issue / count_lanes(f),
                    .chain = {.footprint = passed, .passed = 2 * passed, .reread = n.weights * bytes},
                    .across = f->count > 1 ? first[1].pairs : extent_of(graph->context, 1)};
  for (int dim = 0; dim <= first->dim; dim++) {
    int loop = dim < first->dim ? subscript_loop(f->node, &f->image.access.dims[dim]) : first->place;
    if (loop < 0 || (loop_set(loop) & (f->node->reduced | access_loops(f->weights.access)))) continue;
    loops[work.rank] = loop;
    work.rows[work.rank++] = dim < first->dim ? f->node->extents[loop] : first->pairs;
  }
  work.chain.rows = extent_guess(work.across);
  for (int i = 0; i < work.rank; i++) work.chain.rows *= extent_guess(work.rows[i]);
  work.chain.repeated = work.cycles / work.chain.rows; // A strip may end in a register tile that lacks rows.
  Strips strips = choose_strips(graph, &work);
  if (strips.rows && !strips.rows->count && strips.rows->factor <= strips.length) return (Strips){0};
  if (strips.rows)
    first->pairs = extent_product(graph->context, derive_with(graph, OP_CEILDIVSI, strips.rows, strips.length),
                                  extent_of(graph->context, strips.length));
  return strips;
}

// The new nodes

// Starts a node with these loops of the convolution, and `taps` points in each loop over taps. Its other loops have one
// point.
static GraphNode *start_node(const Filter *f, LoopSet loops, int64_t taps) {
  Context *context = f->graph->context;
  GraphNode *node = node_create(f->graph, f->node->name, f->node->loc);
  node->output_count = 1;
  node->loop_count = f->node->loop_count;
  for (int loop = 0; loop < node->loop_count; loop++)
    node->extents[loop] = loops & loop_set(loop) ? f->node->extents[loop] : extent_of(context, 1);
  for (const FilterWindow *window = f->windows; window < f->windows + f->count; window++) {
    if (loops & f->places) node->extents[window->place] = window->pairs;
    node->extents[window->tap] = extent_of(context, taps);
  }
  return node;
}

static GraphArray *add_output(const Filter *f, GraphNode *node, GraphAccess access, const char *name) {
  GraphArray *array = graph_add_array(f->graph, f->image.array->element, name);
  node_add_operand(f->graph, node, (GraphOperand){ROLE_OUTPUT, array, .access = access}, array->element);
  return array;
}

static Value *add_input(Graph *graph, GraphNode *node, GraphArray *array, const Subscript *dims, int rank) {
  return node_add_operand(graph, node, (GraphOperand){ROLE_ELEMENT, array, .access = access_make(graph, dims, rank)},
                          array->element);
}

static Builder body_builder(const Filter *f, const GraphNode *node) {
  return builder_at_end(f->graph->context, op_body(node->body), node->loc);
}

static Value *build_is_at(Graph *graph, Builder *b, GraphNode *node, Subscript position, int64_t index) {
  GraphOperand operand = {ROLE_POSITION, .access = access_make(graph, &position, 1)};
  return build_compare(b, CMPI_EQ, node_add_operand(graph, node, operand, type_index(b->context)),
                       build_index(b, index));
}

static Value *build_sum(Builder *b, Value *x, Value *y) {
  return build_binary(b, type_is_float(x->type) ? OP_ADDF : OP_ADDI, x, y);
}

// Builds `adds ? sum + term : sum - term`, in a form that computes the sign once, outside the loop over channels.
static Value *build_signed_sum(Builder *b, Value *sum, Value *term, Value *adds) {
  if (type_is_integer(sum->type)) {
    Value *flips = build_select(b, adds, build_constant(b, sum->type, 0), build_constant(b, sum->type, -1));
    return build_sum(b, sum, build_binary(b, OP_SUBI, build_binary(b, OP_XORI, term, flips), flips));
  }
  Value *plus = build_float(b, sum->type, 1), *sign = build_select(b, adds, plus, build_float(b, sum->type, -1));
  Value *operands[] = {sign, term, sum};
  return build_elementwise(b, OP_FMA, operands, COUNT_OF(operands), sum->type, NULL);
}

static void finish_body(Builder *b, Value *result) { build_simple(b, OP_LINALG_YIELD, &result, 1, NULL); }

// Moves each subscript that has `loop` by `steps` of that loop.
static void advance(Subscript *dims, int rank, int loop, int steps) {
  for (int dim = 0; dim < rank; dim++) dims[dim].offset += dims[dim].steps[loop] * steps;
}

static GraphNode *add_at_load(const Filter *f, GraphNode *node, GraphNodeList *nodes) {
  node->runs_at_load = node_output(node)->array->is_constant = true;
  VEC_PUSH(f->graph->arena, nodes, node);
  return node;
}

// Adds a node that turns the three taps of `source` along the loop `tap` into the four values `u`. `shape` has the
// loops of `source`, and is updated to those of the result.
static GraphOperand transform_taps(const Filter *f, GraphNode *shape, const int *loops, GraphOperand source, int tap,
                                   GraphNodeList *nodes) {
  Graph *graph = f->graph;
  shape->extents[tap] = extent_of(graph->context, PRODUCTS);
  GraphNode *node = start_node(f, 0, 1);
  for (int loop = 0; loop < node->loop_count; loop++) node->extents[loop] = shape->extents[loop];
  add_output(f, node, access_of_loops(graph, node, loops, source.access.rank), source.array->name);
  Value *w[TAPS], *is_at[PRODUCTS - 1];
  for (int i = 0; i < TAPS; i++) {
    Subscript *dims = ARENA_COPY(graph->arena, Subscript, source.access.dims, source.access.rank);
    advance(dims, source.access.rank, tap, i);
    for (int dim = 0; dim < source.access.rank; dim++) dims[dim].steps[tap] = 0;
    w[i] = add_input(graph, node, source.array, dims, source.access.rank);
  }
  Builder b = body_builder(f, node);
  for (int i = 0; i < COUNT_OF(is_at); i++)
    is_at[i] = build_is_at(graph, &b, node, subscript_of_loop(node, tap), i < 2 ? i : PRODUCTS - 1);
  for (int i = 0; is_exact(f) && i < TAPS; i++)
    w[i] = build_pair_as_number(&b, w[i]->type->bits == 16 ? build_widened_pair(&b, w[i]) : w[i]);
  Value *middle = build_signed_sum(&b, build_sum(&b, w[0], w[2]), w[1], is_at[1]),
        *end = build_select(&b, is_at[0], w[0], w[2]);
  if (is_exact(f))
    end = build_sum(&b, end, end);
  else
    middle = build_binary(&b, OP_MULF, middle, build_float(&b, middle->type, 0.5));
  Value *weight = build_select(&b, build_binary(&b, OP_ORI, is_at[0], is_at[2]), end, middle);
  finish_body(&b, is_exact(f) ? build_number_as_pair(&b, weight) : weight);
  GraphOperand result = *node_output(node);
  node_canonicalize(graph, add_at_load(f, node, nodes));
  return result;
}

// The weights are first copied into the order that the product reads them in, so that the transforms run along long
// rows.
static GraphOperand transform_weights(const Filter *f, GraphNodeList *nodes) {
  Graph *graph = f->graph;
  LoopSet own = access_loops(f->weights.access), reduced = f->node->reduced;
  LoopSet columns = loop_set(access_innermost_loop(node_output(f->node)->access, node_loops(f->node)));
  const LoopSet order[] = {f->taps, own & ~reduced & ~columns, own & reduced & ~f->taps, own & columns};
  int loops[MAX_RANK], rank = 0;
  for (int i = 0; i < COUNT_OF(order); i++)
    FOR_EACH_LOOP (loop, order[i]) loops[rank++] = loop;
  GraphNode *shape = start_node(f, own, TAPS);
  GraphOperand weights = {ROLE_OUTPUT, graph_add_array(graph, f->weights.array->element, f->weights.array->name),
                          .access = access_of_loops(graph, shape, loops, rank)};
  add_at_load(f, node_of_move(graph, shape, weights, f->weights), nodes);
  for (int i = 0; i < f->count; i++) weights = transform_taps(f, shape, loops, weights, f->windows[i].tap, nodes);
  return weights;
}

// An odd number of places needs one more element of the image, which only the spare sum reads. Pads the image with
// zeros if it is too short.
static GraphOperand lengthen_image(const Filter *f, GraphNodeList *nodes) {
  Graph *graph = f->graph;
  GraphOperand image = f->image;
  Subscript *dims = ARENA_COPY(graph->arena, Subscript, image.access.dims, image.access.rank);
  for (const FilterWindow *window = f->windows; window < f->windows + f->count; window++) {
    Subscript *dim = &dims[window->dim];
    const Extent *reach = derive_with(graph, OP_ADDI, derive_with(graph, OP_MULI, window->pairs, 2), dim->offset + 2);
    dim->size = derive_extent(graph, OP_MAXSI, dim->size, reach);
  }
  image.access.dims = dims;
  if (accesses_equal(image.access, f->image.access)) return image;
  image.array = graph_add_array(graph, image.array->element, image.array->name);
  GraphNode whole = node_over_shape(f->node, image.access), part = node_over_shape(f->node, f->image.access);
  GraphOperand output = {ROLE_OUTPUT, image.array, .access = access_of_all_loops(graph, &whole)};
  VEC_PUSH(graph->arena, nodes, node_of_move(graph, &whole, output, graph_constant(graph, image.array->element, 0)));
  GraphOperand source = {ROLE_ELEMENT, f->image.array, .access = access_of_all_loops(graph, &part)};
  VEC_PUSH(graph->arena, nodes, node_of_move(graph, &part, output, source));
  return image;
}

// Computes `v`. Value  2·tap + half  of a window is  x[2·tap + half] ± x[2 - tap].  Each other dimension of the image
// is transformed whole, along the first of its loops.
static GraphNode *transform_image(const Filter *f, GraphOperand image) {
  Graph *graph = f->graph;
  GraphNode *node = start_node(f, f->places, 2);
  int loops[MAX_RANK], rank = 0, halves = node->loop_count;
  for (int i = 0; i < f->count; i++) {
    loops[rank++] = f->windows[i].tap;
    node->extents[loops[rank++] = node->loop_count++] = extent_of(graph->context, 2);
  }
  Subscript dims[MAX_RANK];
  for (int dim = 0; dim < image.access.rank; dim++) {
    LoopSet own = subscript_loops(&image.access.dims[dim]);
    int loop = loops[rank++] = __builtin_ctz(own & ~f->taps);
    if (!(own & f->places)) node->extents[loop] = image.access.dims[dim].size;
    dims[dim] = subscript_of_loop(node, loop);
  }
  add_output(f, node, access_of_loops(graph, node, loops, rank), image.array->name);

  Value *terms[MAX_TERMS] = {0};
  for (int term = 0; term < power(2, f->count); term++) {
    for (int i = 0; i < f->count; i++) {
      const FilterWindow *window = &f->windows[i];
      Subscript *dim = &dims[window->dim];
      bool is_second = term >> i & 1;
      *dim = image.access.dims[window->dim];
      dim->offset += is_second ? 2 : 0;
      dim->steps[window->place] = 2;
      dim->steps[window->tap] = is_second ? -1 : 2;
      dim->steps[halves + i] = !is_second;
    }
    terms[term] = add_input(graph, node, image.array, dims, image.access.rank);
  }
  Builder b = body_builder(f, node);
  for (int i = 0; i < f->count; i++) {
    Subscript product = {.size = extent_of(graph->context, PRODUCTS)};
    product.steps[f->windows[i].tap] = 2;
    product.steps[halves + i] = 1;
    Value *adds = build_is_at(graph, &b, node, product, 1);
    for (ptrdiff_t term = 0; term < power(2, f->count - 1 - i); term++)
      terms[term] = build_signed_sum(&b, terms[2 * term], terms[2 * term + 1], adds);
  }
  finish_body(&b, is_exact(f) ? build_number_as_pair(&b, terms[0]) : terms[0]);
  return node;
}

// Computes `m`, with a loop of four points in place of each loop over taps.
static GraphNode *multiply(const Filter *f, GraphArray *image, GraphOperand weights) {
  Graph *graph = f->graph;
  GraphNode *node = start_node(f, node_loops(f->node), PRODUCTS);
  node->reduced = f->node->reduced & ~f->taps;
  GraphAccess output = node_output(f->node)->access;
  Subscript dims[MAX_RANK];
  for (int i = 0; i < f->count; i++) dims[i] = subscript_of_loop(node, f->windows[i].tap);
  Subscript *rest = dims + f->count;
  for (int dim = 0; dim < output.rank; dim++)
    rest[dim] = subscript_of_loop(node, subscript_loop(f->node, &output.dims[dim]));
  add_output(f, node, access_make(graph, dims, f->count + output.rank), node_output(f->node)->array->name);
  Value *sum = node_add_operand(graph, node, graph_constant(graph, image->element, 0), image->element);

  for (int dim = 0; dim < f->image.access.rank; dim++) rest[dim] = f->image.access.dims[dim];
  for (int i = 0; i < f->count; i++) rest[f->windows[i].dim] = subscript_of_loop(node, f->windows[i].place);
  Value *left = add_input(graph, node, image, dims, f->count + f->image.access.rank);
  Value *right = add_input(graph, node, weights.array, weights.access.dims, weights.access.rank);
  Builder b = body_builder(f, node);
  finish_body(&b, is_exact(f) ? build_dot(&b, sum, left, right)
                              : build_sum(&b, sum, build_binary(&b, OP_MULF, left, right)));
  return node;
}

// Computes `y`. Sum number `tap` of a pair is  m[tap] ± m[tap + 1] + m[tap + 2].
static GraphNode *transform_sums(const Filter *f, const GraphOperand *sums) {
  Graph *graph = f->graph;
  GraphNode *node = start_node(f, node_parallel_loops(f->node), 2);
  GraphAccess output = node_output(f->node)->access;
  int loops[MAX_RANK], rank = 0;
  for (int dim = 0; dim < output.rank; dim++) {
    int loop = loops[rank++] = subscript_loop(f->node, &output.dims[dim]);
    for (int i = 0; i < f->count; i++)
      if (f->windows[i].place == loop) loops[rank++] = f->windows[i].tap;
  }
  add_output(f, node, access_of_loops(graph, node, loops, rank), sums->array->name);
  Value *terms[MAX_TERMS] = {0};
  for (int term = 0; term < power(TAPS, f->count); term++) {
    Subscript *dims = ARENA_COPY(graph->arena, Subscript, sums->access.dims, sums->access.rank);
    for (int i = 0; i < f->count; i++)
      advance(dims, sums->access.rank, f->windows[i].tap, term / power(TAPS, i) % TAPS);
    terms[term] = add_input(graph, node, sums->array, dims, sums->access.rank);
  }
  Builder b = body_builder(f, node);
  for (int i = 0; i < f->count; i++) {
    Value *adds = build_is_at(graph, &b, node, subscript_of_loop(node, f->windows[i].tap), 0);
    for (int term = 0; term < power(TAPS, f->count - 1 - i); term++) {
      Value **m = &terms[(ptrdiff_t)TAPS * term];
      terms[term] = build_sum(&b, build_signed_sum(&b, m[0], m[1], adds), m[2]);
    }
  }
  finish_body(&b, terms[0]);
  return node;
}

// Adds the convolution's init to the sums, and leaves out the spare ones.
static GraphNode *finish_sums(const Filter *f, GraphArray *sums) {
  Graph *graph = f->graph;
  const GraphOperand *output = node_output(f->node);
  GraphNode *node = start_node(f, 0, 1);
  FOR_EACH_LOOP (loop, node_parallel_loops(f->node)) node->extents[loop] = f->node->extents[loop];
  Subscript dims[MAX_RANK];
  for (int dim = 0; dim < output->access.rank; dim++) {
    dims[dim] = output->access.dims[dim];
    for (const FilterWindow *window = f->windows; window < f->windows + f->count; window++)
      if (dims[dim].steps[window->place])
        dims[dim].size = extent_product(graph->context, window->pairs, extent_of(graph->context, 2));
  }
  node_add_operand(graph, node, *output, sums->element);
  Value *init = node_add_operand(graph, node, *node_first_init(f->node), sums->element);
  Builder b = body_builder(f, node);
  Value *sum = add_input(graph, node, sums, dims, output->access.rank);
  finish_body(&b, build_sum(&b, init, is_exact(f) ? build_binary_int(&b, OP_SHRSI, sum, f->count) : sum));
  return node;
}

// Layers that share their weights share the transformed weights too. Nodes that turn out to repeat others go at the
// next refresh.
static GraphOperand shared_weights(const Filter *f, Map *transformed, GraphNodeList *nodes) {
  Context *context = f->graph->context;
  GraphOperand own = transform_weights(f, nodes);
  const void *parts[] = {f->weights.array, INTERN_ARRAY(context, f->weights.access.dims, f->weights.access.rank),
                         INTERN_ARRAY(context, own.access.dims, own.access.rank), extent_of(context, f->taps)};
  const void *key = INTERN_ARRAY(context, parts, COUNT_OF(parts));
  if (!map_get(transformed, key)) map_put(transformed, key, own.array);
  own.array = map_get(transformed, key);
  return own;
}

// Splits the columns into panels now. `pack_panels` would do it later, but with one more copy of the weights.
static void cut_into_panels(Graph *graph, GraphNode *node) {
  const GraphOperand *output = node_output(node);
  int columns = access_innermost_loop(output->access, node_loops(node));
  const Extent *count = node->extents[columns];
  const Extent *width = extent_of(graph->context, panel_width(graph, output->array->element, count->factor));
  if (count != width) node_split_loop(graph, node, columns, width);
}

static void rewrite_filter(Filter f, Map *transformed, GraphNodeList *nodes) {
  Graph *graph = f.graph;
  int rows[MAX_RANK];
  Strips strips = plan_strips(&f, rows);
  GraphOperand weights = shared_weights(&f, transformed, nodes);
  GraphNode *first = transform_image(&f, lengthen_image(&f, nodes));
  GraphNode *product = multiply(&f, node_output(first)->array, weights),
            *last = transform_sums(&f, node_output(product));
  GraphNode *chain[] = {first, product, last, finish_sums(&f, node_output(last)->array)};
  cut_into_strips(graph, chain, COUNT_OF(chain) - 1, rows, strips);
  for (int i = 0; i < COUNT_OF(chain); i++) {
    node_canonicalize(graph, chain[i]);
    VEC_PUSH(graph->arena, nodes, chain[i]);
  }
}

void apply_winograd(Graph *graph) {
  if (graph->constant_elements < LEAST_LOADED_ELEMENTS) return;
  GraphNodeList nodes = {0};
  Map transformed = {.arena = graph->arena};
  VEC_EACH (node, graph->nodes) {
    GraphNode before = **node;
    for (int i = node_first_input(*node); i < (*node)->operands.count; i++) separate_phases(graph, *node, i);
    Filter filter = {graph, .node = *node};
    if ((*node)->loop_count + ADDED_LOOPS > MAX_RANK || !find_filter(&filter) || !pays(&filter)) {
      **node = before;
      VEC_PUSH(graph->arena, &nodes, *node);
      continue;
    }
    cut_into_panels(graph, *node);
    filter = (Filter){graph, .node = *node};
    find_filter(&filter);
    rewrite_filter(filter, &transformed, &nodes);
  }
  graph->nodes = nodes;
  graph_refresh(graph);
}
