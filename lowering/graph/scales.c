// Takes the scales and the zero points of quantised factors out of a product, which then multiplies plain integers.
//   Σ_k (s · f32(P[i, k])) · (t[n] · f32(Q[k, n]))      →      s · t[n] · f32(Σ_k P[i, k] · Q[k, n])
//   Σ_k (X[i, k] - z) · Q[k, n]                         →      Σ_k X[i, k] · Q[k, n]  -  z · Σ_k Q[k, n]
// Neither a scale nor a zero point may change along the sum. If a factor is padded with zeros, P is padded with zeros
// too, and X with z.
#include "lowering/graph/steps.h"
#include "sair/analysis/analysis.h"

#include <math.h>

// The nodes that compute one factor of a product.
typedef struct {
  const GraphNode *map;
  const GraphNode *fill, *move; // The nodes that pad the map's output with zeros, or null.
} FactorNodes;

typedef struct {
  Graph *graph;
  GraphNodeList nodes;
  Map plain; // From a map and a `Simplifier` to the array that the simplified map writes.
} ProductRewriter;

static bool find_factor_nodes(const GraphArray *array, FactorNodes *s) {
  *s = (FactorNodes){0};
  if (array && array->writers.count == 2) {
    s->fill = array->writers.items[0];
    s->move = array->writers.items[1];
    if (!node_move_source(s->fill) || !is_zero(s->fill, node_yielded(s->fill, 0)) || !node_move_source(s->move))
      return false;
    array = node_move_source(s->move)->array;
  }
  s->map = array_producer(array, NULL);
  return s->map && !s->map->reduced && s->map->output_count == 1 && !node_may_fault(s->map);
}

static GraphOperand in_array(GraphOperand operand, GraphArray *array) { return operand.array = array, operand; }

// Whether a value of the map's body is the same at all its points; if so, sets `*operand` to read that value.
static bool find_uniform(Graph *graph, const GraphNode *map, const Value *value, GraphOperand *operand) {
  Scalar bits;
  const GraphOperand *own = operand_of(map, value);
  if (own && own->scalar) value = own->scalar;
  if (value_constant(value, &bits)) return *operand = graph_constant(graph, value->type, bits), true;
  return own && !access_loops(own->access) && (*operand = *own, true);
}

static void add_node(ProductRewriter *r, GraphNode *node) {
  node_canonicalize(r->graph, node);
  VEC_PUSH(r->graph->arena, &r->nodes, node);
}

// Builds what a copy of a factor's map yields in place of `yielded`.
typedef Value *Simplifier(Builder *b, Value *yielded);

// Adds nodes that compute the factor again with a simplified map, and returns their array. If the factor was padded,
// the new one is padded with `padding`, or with zeros if that is null.
static GraphArray *rebuild_factor(ProductRewriter *r, const FactorNodes *s, Simplifier *simplify,
                                  const GraphOperand *padding) {
  Graph *graph = r->graph;
  const void *parts[] = {s->map, simplify}, *key = INTERN_ARRAY(graph->context, parts, COUNT_OF(parts));
  GraphArray *array = map_get(&r->plain, key);
  if (!array) {
    GraphNode *map = node_clone(graph, s->map);
    Builder b = builder_before(graph->context, op_body(map->body)->last);
    Value *value = simplify(&b, node_yielded(map, 0));
    node_output(map)->array = array = graph_add_array(graph, value->type, node_output(map)->array->name);
    node_argument(map, 0)->type = value->type;
    array->is_constant = map->runs_at_load;
    node_yield_instead(map, value);
    map_put(&r->plain, key, array);
    add_node(r, map);
  }
  if (!s->move) return array;
  GraphArray *padded = graph_add_array(graph, array->element, array->name);
  GraphOperand border = padding ? *padding : graph_constant(graph, array->element, 0);
  add_node(r, node_of_move(graph, s->fill, in_array(*node_output(s->fill), padded), border));
  add_node(r, node_of_move(graph, s->move, in_array(*node_output(s->move), padded),
                           in_array(*node_move_source(s->move), array)));
  return padded;
}

// Starts a node with these loops of `model`, and leaves `*b` in its empty body.
static GraphNode *begin_node(Graph *graph, const GraphNode *model, LoopSet loops, GraphOperand output, Builder *b) {
  GraphNode *node = node_create_like(graph, model, loops, output);
  node->reduced = model->reduced & loops;
  *b = builder_at_end(graph->context, op_body(node->body), node->loc);
  return node;
}

static void end_node(ProductRewriter *r, GraphNode *node, Builder *b, Value *yielded) {
  build_simple(b, OP_LINALG_YIELD, &yielded, 1, NULL);
  add_node(r, node);
}

static Value *add_input(Graph *graph, GraphNode *node, GraphOperand operand) {
  if (operand.array) operand.role = ROLE_ELEMENT;
  return node_add_operand(graph, node, operand, operand.array ? operand.array->element : operand.scalar->type);
}

// Adds a node that sums one factor, or the product of two, over these loops of `model`. Returns its output, a new array
// of `i32` with the given access.
static GraphOperand add_integer_sum(ProductRewriter *r, const GraphNode *model, LoopSet loops, GraphAccess access,
                                    const GraphOperand *factors, const OpKind *widenings, int count) {
  Graph *graph = r->graph;
  const Type *word = type_integer(graph->context, 32);
  GraphOperand sums = {ROLE_OUTPUT, graph_add_array(graph, word, node_output(model)->array->name), .access = access};
  Builder b;
  GraphNode *node = begin_node(graph, model, loops, sums, &b);
  Value *total = add_input(graph, node, graph_constant(graph, word, 0)), *term = NULL;
  for (int i = 0; i < count; i++) {
    Value *factor = build_cast(&b, widenings[i], add_input(graph, node, factors[i]), word);
    term = term ? build_binary(&b, OP_MULI, term, factor) : factor;
  }
  end_node(r, node, &b, build_binary(&b, OP_ADDI, total, term));
  return sums;
}

// Scales

// Matches `f32(integer) · scale`, and returns which operand is the conversion; or -1.
static int converted_side(const Value *value) {
  for (int side = 0; value_is(value, OP_MULF) && side < 2; side++)
    if (value_is(op_operand(value->op, side), OP_SITOFP)) return side;
  return -1;
}

static Value *scaled_integer(const Value *value) { return op_source(op_operand(value->op, converted_side(value))->op); }

static Value *without_scale(Builder *b, Value *value) {
  Value *integer = scaled_integer(value);
  return value_is(integer, OP_EXTSI) ? op_source(integer->op)
                                     : build_cast(b, OP_TRUNCI, integer, type_integer(b->context, 16));
}

// Appends the factor's scale to the product's operands, so that its access follows when the product's loops are split.
// Fails if the scale changes along the sum.
static bool add_scale(Graph *graph, GraphNode *product, int index, const FactorNodes *s) {
  const Value *scaled = node_yielded(s->map, 0), *scale = op_operand(scaled->op, !converted_side(scaled));
  GraphOperand operand;
  if (!find_uniform(graph, s->map, scale, &operand)) {
    const GraphOperand *operands =
        s->move || !array_of(s->map, scale) ? NULL : translate_operands(graph, product, index, *s->map);
    if (!operands) return false;
    operand = operands[scale->index];
  }
  node_add_operand(graph, product, operand, scale->type);
  return !(access_loops(operand.access) & product->reduced);
}

// Whether both factors are scaled integers of at most 16 bits, whose sum fits 32.
static bool find_scaled_factors(const GraphNode *node, const Op *product, FactorNodes *makers) {
  double greatest = node_points(node, node->reduced);
  FOR_EACH_LOOP (loop, node->reduced)
    if (node->extents[loop]->count) return false;
  for (int side = 0; side < 2; side++) {
    if (!find_factor_nodes(array_of(node, op_operand(product, side)), &makers[side]) ||
        converted_side(node_yielded(makers[side].map, 0)) < 0)
      return false;
    const Value *integer = scaled_integer(node_yielded(makers[side].map, 0));
    if (integer->type->bits != 32 || !fits_half(integer)) return false;
    greatest = ldexp(greatest, integer_bits(integer) - 1);
  }
  return greatest <= INT32_MAX;
}

// A processor whose dot instructions take only bytes needs one factor without a zero point, as symmetric weights are.
static bool suit_dots(const Graph *graph, const FactorNodes *makers) {
  for (int side = 0; side < 2; side++)
    if (integer_bits(scaled_integer(node_yielded(makers[side].map, 0))) <= 8) return true;
  return graph->machine->has_half_dots;
}

// Adds the nodes that replace `node`, a product of scaled integers. Returns false if the node is to stay.
static bool take_out_scales(ProductRewriter *r, const GraphNode *node) {
  Graph *graph = r->graph;
  const Value *term = summed_term(node);
  FactorNodes makers[2];
  if (!term || !value_is(term, OP_MULF) || term->type->bits < 32 || node_may_fault(node) ||
      !find_scaled_factors(node, term->op, makers))
    return false;
  GraphNode *product = node_clone(graph, node);
  GraphOperand factors[2];
  for (int side = 0; side < 2; side++)
    if (!add_scale(graph, product, op_operand(term->op, side)->index, &makers[side])) return false;
  for (int side = 0; side < 2; side++) factors[side] = product->operands.items[op_operand(term->op, side)->index];
  if (!may_take_words(graph, product, factors) || !suit_dots(graph, makers)) return false;
  for (int side = 0; side < 2; side++) factors[side].array = rebuild_factor(r, &makers[side], without_scale, NULL);
  GraphOperand sums = add_integer_sum(r, product, node_loops(product), node_output(product)->access, factors,
                                      (OpKind[]){OP_EXTSI, OP_EXTSI}, 2);
  sums.array->stands_for_float_sums = true;
  Builder b;
  GraphNode *last = begin_node(graph, product, node_parallel_loops(product), *node_output(product), &b);
  Value *total = build_cast(&b, OP_SITOFP, add_input(graph, last, sums), term->type);
  Value *left = add_input(graph, last, product->operands.items[node->operands.count]);
  Value *scale = build_binary(&b, OP_MULF, left, add_input(graph, last, VEC_LAST(product->operands)));
  end_node(r, last, &b, build_binary(&b, OP_MULF, total, scale));
  return true;
}

// Zero points

// `byte - zero`, where the byte is widened with or without its sign. If `zero` is null, the zero point is `constant`.
typedef struct {
  Value *byte, *zero;
  int64_t constant;
  bool is_signed;
} ByteDifference;

static bool is_widened_byte(const Value *value) {
  return (value_is(value, OP_EXTSI) || value_is(value, OP_EXTUI)) && op_source(value->op)->type->bits == 8;
}

// Matches a factor that the product widens with its sign.
static bool find_difference(Value *value, ByteDifference *d) {
  *d = (ByteDifference){.byte = value, .is_signed = true};
  if (value->type->bits == 8) return true;
  if (value->type->bits != 16) return false;
  if (value_is(value, OP_TRUNCI)) value = op_source(value->op);
  if (value_is(value, OP_SUBI) || value_is(value, OP_ADDI)) {
    const Value *second = op_rhs(value->op);
    if (value_is(value, OP_SUBI) && value_is(second, OP_EXTUI) && is_widened_byte(second))
      d->zero = op_source(second->op);
    else if (!value_constant(second, &d->constant) || d->constant < -UINT8_MAX || d->constant > UINT8_MAX)
      return false;
    if (value_is(value, OP_ADDI)) d->constant = -d->constant;
    value = op_lhs(value->op);
  }
  if (!is_widened_byte(value)) return false;
  d->byte = op_source(value->op);
  d->is_signed = value_is(value, OP_EXTSI);
  return !(d->zero && d->is_signed);
}

// The byte of a difference, as an unsigned byte. A signed byte gains 128, and `find_zero` adds the same to its zero
// point.
static Value *without_zero(Builder *b, Value *value) {
  ByteDifference d;
  find_difference(value, &d);
  return d.is_signed ? build_binary_int(b, OP_XORI, d.byte, INT8_MIN) : d.byte;
}

// The byte of a difference, as a signed byte. An unsigned byte loses 128, and `signed_zero` takes the same from its
// zero point.
static Value *without_zero_signed(Builder *b, Value *value) {
  ByteDifference d;
  find_difference(value, &d);
  return d.is_signed ? d.byte : build_binary_int(b, OP_XORI, d.byte, INT8_MIN);
}

// Subtracts 128 from an unsigned zero point.
static GraphOperand signed_zero(ProductRewriter *r, const GraphNode *model, GraphOperand zero) {
  Graph *graph = r->graph;
  const Type *byte = type_integer(graph->context, 8);
  Scalar known;
  if (zero.scalar && value_constant(zero.scalar, &known)) return graph_constant(graph, byte, known ^ INT8_MIN);
  GraphOperand flipped = {ROLE_OUTPUT, graph_add_array(graph, byte, "zero"), .access = {0}};
  add_node(r, node_of_binary(graph, model, flipped, OP_XORI, zero, graph_constant(graph, byte, INT8_MIN)));
  return (GraphOperand){ROLE_ELEMENT, flipped.array, .access = {0}};
}

// Finds the zero point of the map, as an unsigned byte.
static bool find_zero(Graph *graph, const GraphNode *map, GraphOperand *zero) {
  ByteDifference d;
  if (!find_difference(node_yielded(map, 0), &d)) return false;
  if (d.zero) return find_uniform(graph, map, d.zero, zero);
  int64_t known = d.constant - (d.is_signed ? INT8_MIN : 0);
  *zero = graph_constant(graph, d.byte->type, (int8_t)known);
  return known >= 0 && known <= UINT8_MAX;
}

// Adds the nodes that replace `node`, a product of weights and bytes less a zero point. Returns false if the node is to
// stay. The sums of the weights are computed at load. The identity holds modulo 2³², so it adds no overflow.
static bool take_out_zero(ProductRewriter *r, const GraphNode *node) {
  Graph *graph = r->graph;
  const Op *widenings[2];
  if (!find_widenings(node, widenings) || !is_zero(node, node_accumulator(node, 0))) return false;
  int left = array_of(node, op_source(widenings[0]))->is_constant;
  GraphOperand factors[] = {*operand_of(node, op_source(widenings[left])),
                            *operand_of(node, op_source(widenings[!left]))},
               zero;
  OpKind kinds[] = {OP_EXTUI, widenings[!left]->kind};
  LoopSet loops = access_loops(factors[1].access);
  FactorNodes maker;
  if (widenings[left]->kind != OP_EXTSI || factors[0].array->is_constant || !is_known_at_load(graph, &factors[1]) ||
      (node->reduced & ~loops) || !may_take_words(graph, node, factors) ||
      !find_factor_nodes(factors[0].array, &maker) || !find_zero(graph, maker.map, &zero))
    return false;
  int columns[MAX_RANK], rank = 0;
  FOR_EACH_LOOP (loop, loops) {
    if (node->extents[loop]->count) return false;
    if (!(node->reduced & loop_set(loop))) columns[rank++] = loop;
  }
  // AArch64's `sdot` needs both factors signed.
  bool is_signed = graph->machine->has_byte_dots && !graph->machine->has_mixed_dots && kinds[1] == OP_EXTSI;
  if (is_signed) {
    kinds[0] = OP_EXTSI;
    zero = signed_zero(r, node, zero);
  }
  factors[0].array = rebuild_factor(r, &maker, is_signed ? without_zero_signed : without_zero, &zero);
  GraphOperand sums = add_integer_sum(r, node, node_loops(node), node_output(node)->access, factors, kinds, 2);
  sums.array->stands_for_float_sums = node_output(node)->array->stands_for_float_sums;
  GraphOperand totals =
      add_integer_sum(r, node, loops, access_of_loops(graph, node, columns, rank), &factors[1], &kinds[1], 1);
  VEC_LAST(r->nodes)->runs_at_load = totals.array->is_constant = true;
  Builder b;
  GraphNode *last = begin_node(graph, node, node_parallel_loops(node), *node_output(node), &b);
  Value *sum = add_input(graph, last, sums),
        *widened = build_cast(&b, kinds[0], add_input(graph, last, zero), sum->type);
  end_node(r, last, &b,
           build_binary(&b, OP_SUBI, sum, build_binary(&b, OP_MULI, add_input(graph, last, totals), widened)));
  return true;
}

static void rewrite_products(Graph *graph, bool (*replace)(ProductRewriter *, const GraphNode *)) {
  ProductRewriter r = {graph, .plain.arena = graph->arena};
  VEC_EACH (node, graph->nodes)
    if (!replace(&r, *node)) VEC_PUSH(graph->arena, &r.nodes, *node);
  graph->nodes = r.nodes;
  graph_refresh(graph);
}

void factor_scales(Graph *graph) {
  if (!graph->machine->strict_fp) rewrite_products(graph, take_out_scales);
}

void factor_zero_points(Graph *graph) { rewrite_products(graph, take_out_zero); }
