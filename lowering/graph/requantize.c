// Shortens what a quantised model does between its products. A quantisation divides by a scale, clamps the quotient to
// 256 steps, and rounds it by adding a large constant, which leaves the step in the low bits:
//   rounded = clamp(x / scale, low, low + 255) + 1.5 · 2²³;      code = i8(bitcast(rounded) + zero)
// A value that depends only on `rounded`, or only on one byte, has 256 cases. Trying them all proves a shorter form
// exact, and a long formula becomes a table. Only `fold_divisor` may change a result.
#include "lowering/graph/steps.h"
#include "sair/analysis/analysis.h"

#include <math.h>

enum {
  CODES = 256,
  ROUNDER = 3 << 22,         // 1.5 · 2²³. Around it, `f32`s are 1 apart.
  ROUNDER_BITS = 0x4B400000, // The bits of ROUNDER as an `f32`.
  EXACT_INTEGERS = 1 << 24,  // An `f32` holds every integer up to here.
  TABLE_WORK = 32,           // Looking up each lane of a vector costs as much as this many instructions.
};

// A value with 256 cases: a byte, or the `rounded` of a quantisation. Its *code* is its low eight bits, and its
// *number* is the integer from `low` to `low + 255` that has those bits.
typedef struct {
  Value *value;
  int64_t low;
} QuantizedValue;

static bool is_rounded(QuantizedValue coded) { return type_is_float(coded.value->type); }
static int64_t number_of(int code, int64_t low) { return low + ((code - low) & (CODES - 1)); }

static bool find_constant(const GraphNode *node, const Value *value, Scalar *bits) {
  const GraphOperand *operand = operand_of(node, value);
  bool is_outer = operand && operand->scalar && value->index >= node_first_input(node);
  return value_constant(is_outer ? operand->scalar : value, bits);
}

// The value of a constant `f32`; NaN for anything else.
static double float_constant(const GraphNode *node, const Value *value) {
  Scalar bits;
  bool is_known = type_is_float(value->type) && value->type->bits == 32 && find_constant(node, value, &bits);
  return is_known ? scalar_to_double(value->type, bits) : NAN;
}

// Matches `x < bound ? x : bound` or, for a lower bound, `bound < x ? x : bound`. Returns `x` and sets `*bound`, or
// returns null.
static Value *match_bound(const GraphNode *node, const Value *value, bool is_lower, double *bound) {
  const Op *test = value && value_is(value, OP_SELECT) ? select_condition(value->op)->op : NULL;
  if (!test || test->kind != OP_CMPF || compare_predicate(test) != CMPF_OLT) return NULL;
  Value *x = is_lower ? op_rhs(test) : op_lhs(test);
  *bound = float_constant(node, op_other_side(test, x));
  return select_true(value->op) == x && float_constant(node, select_false(value->op)) == *bound ? x : NULL;
}

// If `op` is the addition that rounds a quantisation, returns the quotient before its clamp and sets `*rounded`.
static Value *match_rounding(const GraphNode *node, const Op *op, QuantizedValue *rounded) {
  if (op->kind != OP_ADDF || float_constant(node, op_rhs(op)) != ROUNDER) return NULL;
  double low = 0, high = 0;
  Value *quotient = match_bound(node, match_bound(node, op_lhs(op), false, &high), true, &low);
  if (!quotient || fabs(low) > CODES || low != floor(low) || high != low + CODES - 1) return NULL;
  *rounded = (QuantizedValue){op->results, (int64_t)low};
  return quotient;
}

static bool has_rounding(const GraphNode *node) {
  FOR_EACH_OP (op, op_body(node->body))
    if (match_rounding(node, op, &(QuantizedValue){0})) return true;
  return false;
}

static bool erase_if_dead(Op *op) {
  if (!op_has(op, ELEMENTWISE) || op_own_effects(op) || op_is_used(op)) return false;
  op_erase(op);
  return true;
}

// Builds the number of `coded` plus `offset`, wrapped to an integer type.
static Value *build_number(Builder *b, QuantizedValue coded, int64_t offset, const Type *type) {
  const Type *word = type_integer(b->context, 32);
  Value *number = is_rounded(coded) ? build_cast(b, OP_BITCAST, coded.value, word)
                                    : build_conversion(b, coded.value, word, coded.low == 0);
  offset -= is_rounded(coded) ? ROUNDER_BITS : 0;
  int unused_bits = 64 - type->bits;
  offset = (int64_t)((uint64_t)offset << unused_bits) >> unused_bits;
  return build_conversion(b, build_binary_int(b, OP_ADDI, number, offset), type, false);
}

// The inverse of `build_number`: builds the rounded quotient whose number is `low` plus the unsigned byte `step`.
static Value *build_rounded(Builder *b, Value *step, int64_t low, const Type *type) {
  Value *word = build_cast(b, OP_EXTUI, step, type_integer(b->context, 32));
  return build_cast(b, OP_BITCAST, build_binary_int(b, OP_ADDI, word, ROUNDER_BITS + low), type);
}

// Divisors

// Whether `value` is the sum of a product of floats, whose last bits relaxed floats leave open.
static bool is_relaxed_sum(const GraphNode *node, const Value *value) {
  if (value_is(value, OP_SITOFP)) value = op_source(value->op);
  if (value_is(value, OP_SUBI)) value = op_lhs(value->op);
  const GraphArray *array = array_of(node, value);
  const Value *term = term_of(array_producer(array, NULL), OP_ADDF);
  return array && (array->stands_for_float_sums || (term && value_is(term, OP_MULF)));
}

// Builds `factor / divisor`, with the division done now, on a constant.
static Value *build_divided(Builder *b, const GraphNode *node, Value *factor, double divisor) {
  double constant = float_constant(node, factor);
  if (!isnan(constant)) return build_float(b, factor->type, constant / divisor);
  for (int side = 0; value_is(factor, OP_MULF) && side < 2; side++)
    if (!isnan(float_constant(node, op_operand(factor->op, side))))
      return build_binary(b, OP_MULF, op_operand(factor->op, !side),
                          build_divided(b, node, op_operand(factor->op, side), divisor));
  return build_binary(b, OP_MULF, factor, build_float(b, factor->type, 1 / divisor));
}

// `value / divisor` without a division, if `value` is a product's sum that was scaled, shifted and clamped; or null.
//   max(sum · (s · t[n]) + bias[n], 0) / d      →      max(fma(sum, t[n] · (s / d), bias[n] · (1 / d)), 0)
static Value *fold_divisor(Builder *b, const Graph *graph, const GraphNode *node, Value *value, double divisor) {
  if (is_relaxed_sum(node, value)) return build_divided(b, node, value, divisor);
  const Op *op = value->op;
  for (int side = 0; op && op->operand_count == 2 && side < 2; side++) {
    Value *sum = op_operand(op, side), *other = op_operand(op, !side);
    if (op->kind == OP_MULF && is_relaxed_sum(node, sum))
      return build_binary(b, OP_MULF, sum, build_divided(b, node, other, divisor));
    bool is_clamp = (op->kind == OP_MAXIMUMF || op->kind == OP_MINIMUMF) && !isnan(float_constant(node, other));
    if ((op->kind != OP_ADDF && !is_clamp) || !(sum = fold_divisor(b, graph, node, sum, divisor))) continue;
    other = build_divided(b, node, other, divisor);
    if (is_clamp || !graph->machine->has_fma || !value_is(sum, OP_MULF)) return build_binary(b, op->kind, sum, other);
    return build_simple(b, OP_FMA, (Value *[]){op_lhs(sum->op), op_rhs(sum->op), other}, 3, sum->type)->results;
  }
  return NULL;
}

// A divisor far from 1 is not folded, since a quotient of scales could overflow where the original does not.
static void fold_divisors(Graph *graph, const GraphNode *node) {
  FOR_EACH_OP (op, op_body(node->body)) {
    Value *quotient = match_rounding(node, op, &(QuantizedValue){0});
    double divisor = quotient && value_is(quotient, OP_DIVF) ? float_constant(node, op_rhs(quotient->op)) : NAN;
    if (!(divisor >= 0x1p-32 && divisor <= 0x1p32)) continue;
    Builder b = builder_before(graph->context, quotient->op);
    Value *folded = fold_divisor(&b, graph, node, op_lhs(quotient->op), divisor);
    if (folded) value_replace_uses(quotient, folded);
  }
}

// Round trips

// What one value of a body is for each code of `source`.
typedef struct {
  QuantizedValue source;
  bool has_rounded; // The source is a rounding, or the value depends on it through one.
  Scalar results[CODES];
} ValuesByCode;

static ValuesByCode *values_of_source(Arena *arena, QuantizedValue source) {
  ValuesByCode *values = ARENA_COPY(arena, ValuesByCode, (&(ValuesByCode){source, is_rounded(source), {0}}), 1);
  for (int code = 0; code < CODES; code++)
    values->results[code] = is_rounded(source) ? ROUNDER_BITS + number_of(code, source.low) : (int8_t)code;
  return values;
}

// Evaluates `op` for every code. Returns null unless each operand is a constant or is in `known`, all with one source.
static ValuesByCode *evaluate_op(Arena *arena, const GraphNode *node, const Op *op, const Map *known) {
  if (!op_has(op, ELEMENTWISE) || kind_has_formula(op->kind) || op->result_count != 1) return NULL;
  const ValuesByCode *inputs[3] = {0};
  Scalar operands[COUNT_OF(inputs)];
  ValuesByCode values = {0};
  for (int i = 0; i < op->operand_count; i++) {
    if (find_constant(node, op_operand(op, i), &operands[i])) continue;
    inputs[i] = map_get(known, op_operand(op, i));
    if (!inputs[i] || (values.source.value && values.source.value != inputs[i]->source.value)) return NULL;
    values.source = inputs[i]->source;
    values.has_rounded |= inputs[i]->has_rounded;
  }
  if (!values.source.value) return NULL;
  Calculation calculation = calculation_of(op);
  for (int code = 0; code < CODES; code++) {
    for (int i = 0; i < op->operand_count; i++)
      if (inputs[i]) operands[i] = inputs[i]->results[code];
    if (!calculation_evaluate(&calculation, operands, &values.results[code])) return NULL;
  }
  return ARENA_COPY(arena, ValuesByCode, &values, 1);
}

// Whether the value is always the source's number plus one offset, which it sets: modulo the width for an integer, and
// exactly for an `f32`.
static bool is_shifted_number(const ValuesByCode *values, const Type *type, int64_t low, int64_t *offset) {
  if (type->bits < 8 || type->bits > 32 || (type_is_float(type) && type->bits != 32)) return false;
  Scalar first = values->results[0];
  double value = type_is_float(type) ? scalar_to_double(type, first) : (double)first;
  if (type_is_float(type) && !(value > -CODES * 2 && value < EXACT_INTEGERS - CODES)) return false;
  *offset = (int64_t)value - number_of(0, low);
  for (int code = 0; code < CODES; code++) {
    int64_t number = number_of(code, low) + *offset;
    if (type_is_float(type) ? values->results[code] != scalar_from_double(type, (double)number)
                            : (uint64_t)(values->results[code] - number) << (64 - type->bits))
      return false;
  }
  return true;
}

// Tries `is_shifted_number` for each reading of the source, since a byte may be signed or not. Sets `*source` to the
// reading that works.
static bool find_shift(const ValuesByCode *values, const Type *type, QuantizedValue *source, int64_t *offset) {
  *source = values->source;
  if (is_shifted_number(values, type, source->low, offset)) return true;
  source->low = INT8_MIN;
  return !is_rounded(*source) && is_shifted_number(values, type, source->low, offset);
}

// Maps each value of the body that depends on one source to its `ValuesByCode`. Bytes are sources. So is each rounding,
// unless it only gives the number of an earlier source again.
static Map evaluate_body(Arena *arena, const GraphNode *node) {
  Map known = {.arena = arena};
  VEC_EACH (argument, op_body(node->body)->arguments)
    if (type_is_scalar((*argument)->type) && (*argument)->type->bits == 8)
      map_put(&known, *argument, values_of_source(arena, (QuantizedValue){*argument, 0}));
  FOR_EACH_OP (op, op_body(node->body)) {
    ValuesByCode *values = evaluate_op(arena, node, op, &known);
    QuantizedValue rounded;
    if (match_rounding(node, op, &rounded)) {
      if (values && find_shift(values, op->results->type, &(QuantizedValue){0}, &(int64_t){0}))
        values->has_rounded = true;
      else
        values = values_of_source(arena, rounded);
    }
    if (values) map_put(&known, op->results, values);
  }
  return known;
}

static Value *build_shifted(Builder *b, QuantizedValue source, int64_t offset, const Type *type) {
  if (!type_is_float(type)) return build_number(b, source, offset, type);
  if (is_rounded(source))
    return build_binary(b, OP_SUBF, source.value, build_float(b, type, (double)(ROUNDER - offset)));
  return build_cast(b, OP_SITOFP, build_number(b, source, offset, type_integer(b->context, 32)), type);
}

// Computes a number straight from its source, past the conversions and quantisations that cancel.
//   f32(i32(i8(bitcast(rounded) + zero)) - zero)      →      rounded - 1.5 · 2²³
//   quantise(dequantise(code, s, z), s, z)            →      code
static void skip_round_trips(Graph *graph, const GraphNode *node) {
  Arena *scratch = arena_child(graph->arena);
  Map known = evaluate_body(scratch, node);
  FOR_EACH_OP_REVERSED (op, op_body(node->body)) {
    const ValuesByCode *values = !erase_if_dead(op) && op->result_count ? map_get(&known, op->results) : NULL;
    QuantizedValue source;
    int64_t offset;
    if (!values || !values->has_rounded || values->source.value == op->results ||
        !find_shift(values, op->results->type, &source, &offset))
      continue;
    Builder b = builder_before(graph->context, op);
    op_replace(op, (Value *[]){build_shifted(&b, source, offset, op->results->type)});
  }
  arena_destroy(scratch);
}

void simplify_requantizations(Graph *graph) {
  VEC_EACH (node, graph->nodes) {
    if (!has_rounding(*node)) continue;
    if (!graph->machine->strict_fp) fold_divisors(graph, *node);
    skip_round_trips(graph, *node);
    node_canonicalize(graph, *node);
  }
  graph_refresh(graph);
}

// Tables

// Maps each value of the body that depends on only one byte or rounding to the earliest such source.
static Map find_sources(Arena *arena, const GraphNode *node) {
  Map sources = {.arena = arena};
  VEC_EACH (argument, op_body(node->body)->arguments)
    if (type_is_scalar((*argument)->type) && (*argument)->type->bits == 8)
      map_put(&sources, *argument, ARENA_COPY(arena, QuantizedValue, (&(QuantizedValue){*argument, 0}), 1));
  FOR_EACH_OP (op, op_body(node->body)) {
    QuantizedValue *source = NULL, rounded;
    bool has_one_source = op_has(op, ELEMENTWISE) && !op_own_effects(op) && op->result_count == 1;
    for (int i = 0; has_one_source && i < op->operand_count; i++) {
      if (find_constant(node, op_operand(op, i), &(Scalar){0})) continue;
      QuantizedValue *own = map_get(&sources, op_operand(op, i));
      has_one_source = own && (!source || source == own);
      source = own;
    }
    if (has_one_source && source)
      map_put(&sources, op->results, source);
    else if (match_rounding(node, op, &rounded))
      map_put(&sources, op->results, ARENA_COPY(arena, QuantizedValue, &rounded, 1));
  }
  return sources;
}

// Computes `value` again at `b`, from the values in `copies` and from constants.
static Value *build_again(Builder *b, const GraphNode *node, const Value *value, Map *copies) {
  Scalar bits;
  if (map_get(copies, value)) return map_get(copies, value);
  if (find_constant(node, value, &bits)) {
    map_put(copies, value, build_constant(b, value->type, bits));
  } else {
    for (int i = 0; i < value->op->operand_count; i++) build_again(b, node, op_operand(value->op, i), copies);
    build_clone(b, value->op, copies);
  }
  return map_get(copies, value);
}

// Creates a node that writes, for each code of `source`, the number of `result` less its `low`. The table is filled at
// load and not here, so that a math function takes the same formula as everywhere else.
static GraphNode *create_table(Graph *graph, const GraphNode *node, QuantizedValue source, QuantizedValue result) {
  const Type *byte = type_integer(graph->context, 8);
  GraphNode *table = node_create(graph, node->name, node->loc);
  table->loop_count = table->output_count = 1;
  table->extents[0] = extent_of(graph->context, CODES);
  GraphOperand entries = {ROLE_OUTPUT, graph_add_array(graph, byte, "table"),
                          .access = access_of_all_loops(graph, table)};
  table->runs_at_load = entries.array->is_constant = true;
  node_add_operand(graph, table, entries, byte);
  Value *position = node_add_operand(graph, table, (GraphOperand){ROLE_POSITION, .access = entries.access},
                                     type_index(graph->context));
  Builder b = builder_at_end(graph->context, op_body(table->body), table->loc);
  Value *input = build_cast(&b, OP_INDEX_CAST, build_binary_int(&b, OP_ADDI, position, -source.low), byte);
  Map copies = {.arena = graph->arena};
  map_put(&copies, source.value, is_rounded(source) ? build_rounded(&b, input, source.low, source.value->type) : input);
  Value *entry =
      build_number(&b, (QuantizedValue){build_again(&b, node, result.value, &copies), result.low}, -result.low, byte);
  build_simple(&b, OP_LINALG_YIELD, &entry, 1, NULL);
  return table;
}

static Value *build_lookup(Graph *graph, Builder *b, GraphNode *node, GraphArray *entries, QuantizedValue source) {
  Subscript all = {.size = extent_of(graph->context, CODES)};
  Value *table =
      node_add_operand(graph, node, (GraphOperand){ROLE_WHOLE, entries, .access = access_make(graph, &all, 1)},
                       type_tensor(graph->context, entries->element, (int64_t[]){CODES}, 1));
  Value *code = is_rounded(source) ? build_number(b, source, 0, entries->element) : source.value;
  Value *index = build_conversion(b, code, type_index(graph->context), true);
  Value *entry = build_tensor_extract(b, table, &index);
  entry->op->is_in_bounds = true;
  return entry;
}

// Replaces each rounding that is a long function of one source by a lookup, and appends the tables' nodes to `tables`.
//   quantise(gelu(dequantise(code)))      →      table[code]
static void tabulate_roundings(Graph *graph, GraphNode *node, GraphNodeList *tables) {
  Map sources = find_sources(graph->arena, node);
  FOR_EACH_OP_REVERSED (op, op_body(node->body)) {
    QuantizedValue result;
    const QuantizedValue *source =
        !erase_if_dead(op) && match_rounding(node, op, &result) ? map_get(&sources, op->results) : NULL;
    if (!source || source->value == result.value) continue;
    GraphNode *table = create_table(graph, node, *source, result);
    if (op_work(table->body) <= TABLE_WORK) continue;
    VEC_PUSH(graph->arena, tables, table);
    Builder b = builder_before(graph->context, op);
    Value *step = build_lookup(graph, &b, node, node_output(table)->array, *source);
    op_replace(op, (Value *[]){build_rounded(&b, step, result.low, result.value->type)});
  }
  node_canonicalize(graph, node);
}

void tabulate_requantizations(Graph *graph) {
  if (graph->constant_elements < LEAST_LOADED_ELEMENTS) return;
  GraphNodeList nodes = {0};
  VEC_EACH (node, graph->nodes) {
    if (!(*node)->runs_at_load && has_rounding(*node)) tabulate_roundings(graph, *node, &nodes);
    VEC_PUSH(graph->arena, &nodes, *node);
  }
  graph->nodes = nodes;
  graph_refresh(graph);
}
