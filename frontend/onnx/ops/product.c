// Products of matrices and tensors, and determinants. Each product is a `reduce`, which later passes recognise and
// tile.
#include "frontend/onnx/ops/internal.h"

#include <ctype.h>

// A vector has only the dimension that is summed over, so the result has no row or no column for it.
Tensor *matrix_product(Element element, Tensor *a, Tensor *b) {
  Numbers a_batch = numbers_part(a->shape, 0, rank(a) - 2), b_batch = numbers_part(b->shape, 0, rank(b) - 2);
  Number k = loop_over(require_equal(size(a, -1), size(b, rank(b) == 1 ? -1 : -2), "inner sizes"));
  Numbers batch = loops_over(shape_broadcast(a_batch, b_batch));
  Numbers row = rank(a) == 1 ? NO_NUMBERS : NUMBERS(loop_over(size(a, -2)));
  Numbers column = rank(b) == 1 ? NO_NUMBERS : NUMBERS(loop_over(size(b, -1)));
  Number left = at_broadcast(a, numbers_join(batch, numbers_join(row, NUMBERS(k))));
  Number right = at_broadcast(b, numbers_join(batch, numbers_join(NUMBERS(k), column)));
  Element computed = elements[element].computed;
  return reduce(element, numbers_join(batch, numbers_join(row, column)), SCALAR_ADD, NUMBERS(k),
                mul(convert(computed, left), convert(computed, right)));
}

static Tensor *import_matmul(OnnxNode *n) {
  check_same_element(input(n, 0), input(n, 1));
  return matrix_product(input(n, 0)->element, input(n, 0), input(n, 1));
}

// Swaps the last two items if `is_transposed`.
static Numbers transposed_if(bool is_transposed, Numbers list) {
  int last = list.count - 1;
  if (!is_transposed || last < 1) return list;
  return numbers_with(numbers_with(list, last, list.items[last - 1]), last - 1, list.items[last]);
}

// Integers are scaled as F64, unless the factor is 1.
static Number scaled(Number x, double factor) { return mul(factor == 1 ? x : as_float(x), factor); }

static Tensor *import_gemm(OnnxNode *n) {
  Tensor *a = ranked_input(n, 0, n->opset < 29 ? 2 : 1, n->opset < 29 ? 2 : MAX_RANK), *b = ranked_input(n, 1, 2, 2);
  check_same_element(a, b);
  bool turns_a = integer(n, "transA", 0), turns_b = integer(n, "transB", 0);
  Numbers left = transposed_if(turns_a, a->shape), right = transposed_if(turns_b, b->shape);
  Numbers rows = loops_over(numbers_without(left, left.count - 1));
  Number k = loop_over(require_equal(VEC_LAST(left), right.items[0], "inner sizes")), j = loop_over(right.items[1]);
  Numbers i = numbers_join(rows, NUMBERS(j));
  Number term =
      mul(at(a, transposed_if(turns_a, numbers_join(rows, NUMBERS(k)))), at(b, transposed_if(turns_b, NUMBERS(k, j))));
  Number y = scaled(at(reduce(number_element(term), i, SCALAR_ADD, NUMBERS(k), term), i), real(n, "alpha", 1));
  if (!optional_input(n, 2) || real(n, "beta", 1) == 0) return tabulate(a->element, i, y);
  check_same_element(a, input(n, 2));
  Number bias = scaled(at_broadcast(input(n, 2), i), real(n, "beta", 1));
  if (number_element(bias) != number_element(y))
    return tabulate(a->element, i, add(convert(F64, y), convert(F64, bias)));
  return tabulate(a->element, i, add(y, bias));
}

static Tensor *import_grouped_matmul(OnnxNode *n) {
  Tensor *x = ranked_input(n, 0, 2, 2), *weights = ranked_input(n, 1, 3, 3), *groups = integer_input(n, 2);
  check_same_element(x, weights);
  bool turns = integer(n, "transB", 0);
  Numbers matrix = transposed_if(turns, weights->shape);
  Number row = loop_over(require_equal(size(x, 0), size(groups, 0), "numbers of rows")),
         pick = loop_over(size(groups, 1));
  Number k = loop_over(require_equal(size(x, 1), matrix.items[1], "inner sizes")), j = loop_over(matrix.items[2]);
  Number group = AT(groups, row, pick),
         term = mul(AT(x, row, k), at(weights, transposed_if(turns, NUMBERS(group, k, j))));
  Numbers i = NUMBERS(row, pick, j);
  Number y = at(reduce(number_element(term), i, SCALAR_ADD, NUMBERS(k), term), i);
  return tabulate(x->element, i, optional_input(n, 3) ? add(y, AT(input(n, 3), group, j)) : y);
}

// Einsum

// A label is a letter. The dimensions of an ellipsis have the labels below MAX_RANK, the last of them 0.
enum { LABEL_COUNT = 128 };

typedef struct {
  int count;
  int items[MAX_RANK];
} EinsumLabels;

typedef struct {
  const OnnxNode *n;
  const char *text;      // What remains of the equation.
  int ellipsis_rank;     // The most dimensions that an ellipsis has stood for so far.
  int uses[LABEL_COUNT]; // How often each label occurs in the result and in the terms that remain.
  Number sizes[LABEL_COUNT];
} EinsumEquation;

static void add_label(EinsumEquation *e, EinsumLabels *labels, int label) {
  if (labels->count == MAX_RANK) refuse(e->n->t, "needs more dimensions than the limit of %d", MAX_RANK);
  labels->items[labels->count++] = label;
  e->uses[label]++;
}

static void add_ellipsis(EinsumEquation *e, EinsumLabels *labels, int count) {
  for (int label = count - 1; label >= 0; label--) add_label(e, labels, label);
}

// Reads the labels of one input, or those of the result if `x` is null.
static EinsumLabels parse_term(EinsumEquation *e, const Tensor *x) {
  EinsumLabels labels = {0};
  int length = (int)strcspn(e->text, ",-"), ellipsis = x ? rank(x) - (length - 3) : e->ellipsis_rank;
  for (const char *end = e->text + length; e->text < end; e->text++) {
    if (*e->text > 0 && isalpha(*e->text)) {
      add_label(e, &labels, *e->text);
      continue;
    }
    if (ellipsis < 0 || strncmp(e->text, "...", 3) != 0) refuse(e->n->t, "the equation does not suit the inputs");
    add_ellipsis(e, &labels, ellipsis);
    if (ellipsis > e->ellipsis_rank) e->ellipsis_rank = ellipsis;
    ellipsis = -1;
    e->text += 2;
  }
  if (x && labels.count != rank(x))
    refuse(e->n->t, "the equation has %d labels for %s", labels.count, tensor_spelling(x));
  return labels;
}

// A size of 1 broadcasts. A symbolic size may do so only in an ellipsis.
static void learn_sizes(EinsumEquation *e, EinsumLabels labels, const Tensor *x) {
  for (int dim = 0; dim < labels.count; dim++) {
    Number *known = &e->sizes[labels.items[dim]], here = size(x, dim);
    if (!*known)
      *known = here;
    else if (labels.items[dim] < MAX_RANK || number_is(*known, 1) || number_is(here, 1))
      *known = shape_broadcast(NUMBERS(*known), NUMBERS(here)).items[0];
    else
      *known = require_equal(*known, here, "sizes for one label");
  }
}

// Without `->`, the result has the ellipsis and then the letters that occur once, in alphabetical order.
static EinsumLabels parse_result(EinsumEquation *e) {
  EinsumLabels labels = {0};
  if (strncmp(e->text, "->", 2) == 0) {
    e->text += 2;
    labels = parse_term(e, NULL);
  } else {
    add_ellipsis(e, &labels, e->ellipsis_rank);
    for (int label = MAX_RANK; label < LABEL_COUNT; label++)
      if (e->uses[label] == 1) add_label(e, &labels, label);
  }
  bool is_valid = !*e->text, seen[LABEL_COUNT] = {0};
  for (int dim = 0; dim < labels.count; seen[labels.items[dim++]] = true)
    is_valid &= e->sizes[labels.items[dim]] && !seen[labels.items[dim]];
  if (!is_valid) refuse(e->n->t, "the equation does not suit the inputs");
  return labels;
}

// Multiplies one or two factors, and sums over the labels that nothing else uses. The other labels are added to
// `result`, except in the last product, where it holds the equation's result already.
static Tensor *contract(EinsumEquation *e, Tensor *const *factors, const EinsumLabels *labels, int count,
                        EinsumLabels *result, bool is_last) {
  Number loops[LABEL_COUNT] = {0}, product = NULL;
  Numbers kept = {0}, summed = {0};
  for (int k = 0; k < count; k++)
    for (int dim = 0; dim < labels[k].count; dim++) e->uses[labels[k].items[dim]]--;
  for (int k = 0; k < count; k++) {
    Numbers subscripts = {0};
    for (int dim = 0; dim < labels[k].count; dim++) {
      int label = labels[k].items[dim];
      if (!loops[label]) {
        loops[label] = loop_over(e->sizes[label]);
        if (!e->uses[label]) numbers_push(&summed, loops[label]);
        if (e->uses[label] && !is_last) add_label(e, result, label);
      }
      numbers_push(&subscripts, loops[label]);
    }
    product = k ? mul(product, at_broadcast(factors[k], subscripts)) : at_broadcast(factors[k], subscripts);
  }
  for (int dim = 0; dim < result->count; dim++) numbers_push(&kept, loops[result->items[dim]]);
  return reduce(is_last ? input(e->n, 0)->element : number_element(product), kept, SCALAR_ADD, summed, product);
}

static const char *without_spaces(Arena *arena, const char *text) {
  Text packed = {.arena = arena};
  for (; *text; text++)
    if (*text != ' ') text_add_bytes(&packed, text, 1);
  return text_string(&packed);
}

// Multiplies from the left, two at a time.
static Tensor *import_einsum(OnnxNode *n) {
  if (!has_attribute(n, "equation")) refuse(n->t, "needs the attribute 'equation'");
  EinsumEquation e = {.n = n, .text = without_spaces(n->arena, string(n, "equation", ""))};
  EinsumLabels *labels = ARENA_NEW(n->arena, EinsumLabels, n->input_count);
  for (int k = 0; k < n->input_count; k++) {
    if (k && *e.text++ != ',') refuse(n->t, "the equation has fewer terms than the %d inputs", n->input_count);
    check_same_element(input(n, 0), input(n, k));
    labels[k] = parse_term(&e, input(n, k));
    learn_sizes(&e, labels[k], input(n, k));
  }
  EinsumLabels result = parse_result(&e);
  Tensor *product = input(n, 0);
  if (n->input_count == 1) return contract(&e, &product, labels, 1, &result, true);
  for (int k = 1; k < n->input_count; k++) {
    bool is_last = k + 1 == n->input_count;
    EinsumLabels next = is_last ? result : (EinsumLabels){0};
    product = contract(&e, (Tensor *[]){product, input(n, k)}, labels + k - 1, 2, &next, is_last);
    labels[k] = next;
  }
  return product;
}

// Determinants

// Gaussian elimination with partial pivoting. Rows up to the pivot's are not read again, so they may hold anything.
static Tensor *import_det(OnnxNode *n) {
  Tensor *x = ranked_input(n, 0, 2, MAX_RANK);
  Element element = elements[float_input(n, 0)->element].computed;
  Number order = require_equal(size(x, -2), size(x, -1), "numbers of rows and columns");
  Numbers shape = numbers_part(x->shape, 0, rank(x) - 2), batch = loops_over(shape);
  Tensor *state[] = {tensor_convert(element, x), tensor_fill(element, shape, number_index(n->t, 1))};
  TensorLoop steps = {.carried = state, .count = 2};
  repeat_begin(&steps, order);
  Tensor *a = state[0];
  Number k = steps.index, i = loop_over(order), j = loop_over(order);
  Number candidate = choose(less(i, k), -1, absolute(at(a, numbers_join(batch, NUMBERS(i, k)))));
  Number chosen = convert(INDEX, at(position_of_extreme(batch, NUMBERS(i), candidate, i, SCALAR_MAX, false), batch));
  Number pivot = at(a, numbers_join(batch, NUMBERS(chosen, k))), row = choose(equal(i, chosen), k, i);
  state[1] = tabulate(element, batch, mul(at(state[1], batch), choose(equal(chosen, k), pivot, minus(pivot))));
  Number factor = choose(equal(pivot, 0), 0, divide(at(a, numbers_join(batch, NUMBERS(row, k))), pivot));
  Number eliminated =
      sub(at(a, numbers_join(batch, NUMBERS(row, j))), mul(factor, at(a, numbers_join(batch, NUMBERS(chosen, j)))));
  state[0] = tabulate(element, numbers_join(batch, NUMBERS(i, j)), eliminated);
  repeat_end(&steps);
  return tensor_convert(x->element, state[1]);
}

const OnnxOp onnx_product_ops[] = {
    {"MatMul", 1, import_matmul, .inputs = {2, 2}},
    {"Gemm", 7, import_gemm, .inputs = {2, 3}, .attributes = "alpha beta transA transB"},
    {"GroupedMatMul", 29, import_grouped_matmul, .inputs = {3, 4}, .attributes = "transB"},
    {"Einsum", 12, import_einsum, .inputs = {1, MANY}, .attributes = "equation"},
    {"Det", 11, import_det, .inputs = {1, 1}},
    {0},
};
