// Exponentials that are divided by their own sum, and then weigh a product, are divided after the product instead. That
// saves a pass over the widest array, and all but a few of its divisions.
//   E = exp(S - top);   sum = Σ_j E;   O = Σ_j E / sum · V      →      O = (Σ_j E · V) / sum
// No other divisor moves, since it may be there to prevent an overflow.
#include "lowering/graph/absorb.h"
#include "lowering/graph/steps.h"
#include "lowering/graph/terms.h"

// The division that is all that a map does, but for making zeros of its NaNs, as for a row that is masked altogether.
static Op *find_division(const GraphNode *map) {
  Value *share = node_yielded(map, 0);
  const Op *test = value_is(share, OP_SELECT) ? op_operand(share->op, 0)->op : NULL;
  if (test) {
    bool makes_zeros = is_zero(map, op_operand(share->op, 1));
    share = op_operand(share->op, 2);
    if (!makes_zeros || test->kind != OP_CMPF || op_operand(test, 0) != share || op_operand(test, 1) != share ||
        (compare_predicate(test) != CMPF_UNO && compare_predicate(test) != CMPF_UNE))
      return NULL;
  }
  return value_is(share, OP_DIVF) && share->type->bits >= 32 && !node_may_fault(map) ? share->op : NULL;
}

// By something that is found for each row, as its maximum is. Other powers may be too large to weigh anything.
static bool is_shifted(const GraphNode *exp) {
  FOR_EACH_READ (operand, exp) {
    const GraphNode *source = operand->role == ROLE_ELEMENT ? array_producer(operand->array, NULL) : NULL;
    if (source && source->reduced && access_loops(operand->access) != node_loops(exp)) return true;
  }
  return false;
}

static bool divides_powers_by_their_sum(const GraphNode *map, const Op *division) {
  const Array *powers = array_of(map, op_operand(division, 0));
  const GraphNode *exp = array_producer(powers, NULL),
                  *sum = array_producer(array_of(map, op_operand(division, 1)), NULL);
  const Value *term = summed_term(sum);
  return exp && !exp->reduced && exp->output_count == 1 && value_is(node_yielded(exp, 0), OP_EXP) && term &&
         array_of(sum, term) == powers && is_shifted(exp);
}

// A product over no terms is 0, and so is the sum, which must then not divide it.
static void spare_empty_product(Graph *graph, GraphNode *divider, const GraphNode *product) {
  Op *division = node_yielded(divider, 0)->op;
  Builder b = builder_before(graph->context, division);
  FOR_EACH_LOOP (loop, product->reduced)
    for (int i = 0; i < product->extents[loop]->count; i++) {
      Operand size = {ROLE_SCALAR, .scalar = graph->symbols.items[product->extents[loop]->symbols[i]].value};
      Value *terms = node_add_operand(graph, divider, size, size.scalar->type), *sum = op_operand(division, 1);
      Value *is_empty = build_compare(&b, CMPI_EQ, terms, build_index(&b, 0));
      use_set(&division->operands[1], build_select(&b, is_empty, build_float(&b, sum->type, 1), sum));
    }
}

// The node that divides what `product` now writes to `undivided`.
static GraphNode *build_divider(Graph *graph, const GraphNode *product, Operand undivided, Operand sum,
                                bool makes_zeros) {
  GraphNode *node = node_of_binary(graph, product, *node_output(product), OP_DIVF, undivided, sum);
  if (!makes_zeros) {
    spare_empty_product(graph, node, product);
    return node;
  }
  Op *yield = op_body(node->body)->last;
  Builder b = builder_before(graph->context, yield);
  Value *share = op_operand(yield, 0), *divisor = op_operand(share->op, 1);
  Value *one = build_binary(&b, OP_DIVF, divisor, divisor), *is_void = build_compare(&b, CMPF_UNO, one, one);
  use_set(yield->operands, build_select(&b, is_void, build_constant(&b, share->type, 0), share));
  return node;
}

// A NaN in a row reaches its sum anyway, so a maximum that only shifts the row may skip it, and take one instruction.
static void relax_maximum(Graph *graph, const Array *powers) {
  const GraphNode *exp = array_producer(powers, NULL);
  const Op *shift = op_operand(node_yielded(exp, 0)->op, 0)->op;
  Array *top = shift && shift->kind == OP_SUBF ? array_of(exp, op_operand(shift, 1)) : NULL;
  const GraphNode *maximum = array_producer(top, NULL);
  Value *term = term_of(maximum, OP_MAXIMUMF);
  if (!term || top->read_count > 1 || top->result || powers->result || powers->read_count > 2 ||
      !value_only_use(op_operand(shift, 1)) || !array_of(maximum, term) ||
      array_of(maximum, term) != array_of(exp, op_operand(shift, 0)))
    return;
  top->only_shifts = true;
  Op *link = node_yielded(maximum, 0)->op;
  Builder b = builder_before(graph->context, link);
  Value *held = node_argument(maximum, 1), *is_greater = build_compare(&b, CMPF_OGT, term, held);
  op_replace(link, (Value *[]){build_select(&b, is_greater, term, held)});
}

// Returns the node that must follow `product`, or null if that stays as it is.
static GraphNode *defer_division(Graph *graph, GraphNode *product, const Value *factor) {
  Array *shares = array_of(product, factor);
  GraphNode *map = array_producer(shares, NULL);
  if (!map || map->reduced || map->output_count != 1 || shares->read_count > 1 || shares->result ||
      !value_only_use(factor) || map->runs_at_load || !array_producer(node_output(product)->array, NULL))
    return NULL;
  const Op *division = find_division(map);
  if (!division || !divides_powers_by_their_sum(map, division)) return NULL;
  const Operand *operands = translate_operands(graph, product, factor->index, *map);
  if (!operands || (access_loops(operands[op_operand(division, 1)->index].access) & product->reduced)) return NULL;
  Operand powers = operands[op_operand(division, 0)->index], sum = operands[op_operand(division, 1)->index];
  Operand undivided = *node_output(product);
  undivided.array = graph_add_array(graph, undivided.array->element, undivided.array->name);
  GraphNode *divider =
      build_divider(graph, product, (Operand){ROLE_ELEMENT, undivided.array, .access = undivided.access}, sum,
                    node_yielded(map, 0)->op != division);
  node_set_operand(product, 0, undivided);
  node_set_operand(product, factor->index, powers);
  node_erase(map);
  relax_maximum(graph, powers.array);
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
  graph_survey(graph);
}
