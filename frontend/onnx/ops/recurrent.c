// `RNN`, `GRU` and `LSTM`. One product takes the inputs of all steps through their weights, so the loop keeps only the
// work that depends on the state. A sequence that has ended, or has not begun in reverse, keeps its state and gives
// zeros.
#include "frontend/onnx/ops/internal.h"

typedef enum { RNN, GRU, LSTM } CellKind;
enum { X, WEIGHTS, RECURRENCE, BIASES, LENGTHS, FIRST_STATE, PEEPHOLES = 7, SCALES_AND_ZEROS };

// One direction of a layer.
typedef struct {
  const OnnxNode *n;
  Element element;
  Number direction, width;
  Number b, j; // The loops over the batch and a gate's width.
  Activation functions[3];
  Tensor *projected; // The inputs times their weights: [step, batch, gates·width].
  Number step;
  Tensor *states[2]; // The hidden state, and an LSTM's cell.
} RecurrentCell;

// The gates lie side by side in the weights and the biases.
static Number column(const RecurrentCell *c, int gate) { return add(mul(c->width, gate), c->j); }

// `value`, plus the bias that goes with a gate's recurrence.
static Number with_bias(const RecurrentCell *c, int gate, Number value) {
  Tensor *biases = optional_input(c->n, BIASES);
  return biases ? add(value, AT(biases, c->direction, add(size(c->projected, 2), column(c, gate)))) : value;
}

// ONNX Runtime's quantiser transposes the weights of an LSTM, and gives them scales and zeros as further inputs.
static bool is_quantized(const OnnxNode *n) { return n->input_count > SCALES_AND_ZEROS; }

static Tensor *quantized_product(const RecurrentCell *c, Tensor *x, int position) {
  int scale = SCALES_AND_ZEROS + 2 * (position - WEIGHTS);
  QuantizedTensor weights = quantized_input(c->n, position, scale, scale + 1);
  Tensor **parts[] = {&weights.values, &weights.scale, &weights.zero};
  for (int i = 0; i < COUNT_OF(parts); i++) {
    if (!*parts[i]) continue;
    require(equal(size(*parts[i], 0), size(input(c->n, position), 0)),
            "has {0} scales or zero points for {1} directions");
    *parts[i] = tensor_pick(*parts[i], 0, c->direction);
  }
  return scaled_product(quantize_dynamically(tensor_convert(F32, x)), weights, NULL);
}

// The product of a state and the recurrence weights of some neighbouring gates.
static Tensor *recur(const RecurrentCell *c, Tensor *state, int first_gate, int gate_count) {
  if (is_quantized(c->n)) return quantized_product(c, state, RECURRENCE);
  Number k = loop_over(c->width), j = loop_over(mul(c->width, gate_count));
  Number weight = AT(input(c->n, RECURRENCE), c->direction, add(mul(c->width, first_gate), j), k);
  return reduce(c->element, NUMBERS(c->b, j), SCALAR_ADD, NUMBERS(k), mul(AT(state, c->b, k), weight));
}

// One gate's part of that product, with its bias.
static Number recurred(const RecurrentCell *c, Tensor *sums, int gate) {
  return with_bias(c, gate, AT(sums, c->b, column(c, gate)));
}

// Adds the input's part to the state's, and activates the sum.
static Number gate_of(const RecurrentCell *c, int gate, int function, Number from_state) {
  Number x = add(AT(c->projected, c->step, c->b, column(c, gate)), from_state);
  if (has_attribute(c->n, "clip")) x = clamp(x, -real(c->n, "clip", 0), real(c->n, "clip", 0));
  return activate(c->functions[function], x);
}

static Number state_of(const RecurrentCell *c, int which) { return AT(c->states[which], c->b, c->j); }

static void step_rnn(const RecurrentCell *c, Number *next) {
  next[0] = gate_of(c, 0, 0, recurred(c, recur(c, c->states[0], 0, 1), 0));
}

static void step_gru(const RecurrentCell *c, Number *next) {
  enum { UPDATE, RESET, CANDIDATE };
  bool resets_last = integer(c->n, "linear_before_reset", 0);
  Tensor *sums = recur(c, c->states[0], 0, 2 + resets_last);
  Number update = gate_of(c, UPDATE, 0, recurred(c, sums, UPDATE)),
         reset = gate_of(c, RESET, 0, recurred(c, sums, RESET));
  Number from_state;
  if (resets_last) {
    from_state = mul(reset, recurred(c, sums, CANDIDATE));
  } else {
    Tensor *kept = tabulate(c->element, NUMBERS(c->b, c->j), mul(reset, state_of(c, 0)));
    from_state = with_bias(c, CANDIDATE, AT(recur(c, kept, CANDIDATE, 1), c->b, c->j));
  }
  next[0] = add(mul(sub(1, update), gate_of(c, CANDIDATE, 1, from_state)), mul(update, state_of(c, 0)));
}

// A gate of an LSTM, which also sees the cell if the layer has peepholes.
static Number peeping_gate(const RecurrentCell *c, Tensor *sums, int gate, Number cell) {
  Tensor *peepholes = optional_input(c->n, PEEPHOLES);
  Number x = recurred(c, sums, gate);
  return gate_of(c, gate, 0, peepholes ? add(x, mul(AT(peepholes, c->direction, column(c, gate)), cell)) : x);
}

static void step_lstm(const RecurrentCell *c, Number *next) {
  enum { IN, OUT, FORGET, CANDIDATE };
  Tensor *sums = recur(c, c->states[0], 0, 4);
  Number cell = state_of(c, 1), in = peeping_gate(c, sums, IN, cell);
  Number forget = integer(c->n, "input_forget", 0) ? sub(1, in) : peeping_gate(c, sums, FORGET, cell);
  cell = add(mul(forget, cell), mul(in, gate_of(c, CANDIDATE, 1, recurred(c, sums, CANDIDATE))));
  next[1] = AT(tabulate(c->element, NUMBERS(c->b, c->j), cell), c->b, c->j);
  next[0] = mul(peeping_gate(c, sums, OUT, next[1]), activate(c->functions[2], next[1]));
}

static const struct {
  int gates, state_count, function_count;
  const char *functions[3];
  void (*step)(const RecurrentCell *c, Number *next);
} kinds[] = {
    [RNN] = {1, 1, 1, {"Tanh"}, step_rnn},
    [GRU] = {3, 1, 2, {"Sigmoid", "Tanh"}, step_gru},
    [LSTM] = {4, 2, 3, {"Sigmoid", "Tanh", "Tanh"}, step_lstm},
};

static bool is_batch_first(const OnnxNode *n) { return integer(n, "layout", 0); }

static Numbers in_layout(const OnnxNode *n, Number other, Number batch, Number last) {
  return is_batch_first(n) ? NUMBERS(batch, other, last) : NUMBERS(other, batch, last);
}

// Sets `projected` and the first states.
static void prepare_direction(RecurrentCell *c) {
  const OnnxNode *n = c->n;
  Tensor *x = input(n, X), *biases = optional_input(n, BIASES);
  Number t = loop_over(size(x, is_batch_first(n))), k = loop_over(size(x, 2));
  Number j = loop_over(mul(c->width, kinds[n->op->variant].gates));
  Numbers all = NUMBERS(t, c->b, j);
  c->projected = is_quantized(n)
                     ? quantized_product(c, x, WEIGHTS)
                     : reduce(c->element, all, SCALAR_ADD, NUMBERS(k),
                              mul(at(x, in_layout(n, t, c->b, k)), AT(input(n, WEIGHTS), c->direction, j, k)));
  if (biases) c->projected = tabulate(c->element, all, add(at(c->projected, all), AT(biases, c->direction, j)));
  for (int i = 0; i < kinds[n->op->variant].state_count; i++) {
    Tensor *first = optional_input(n, FIRST_STATE + i);
    c->states[i] = tabulate(c->element, NUMBERS(c->b, c->j),
                            first ? at(first, in_layout(n, c->direction, c->b, c->j)) : zero_of(x));
  }
}

// Returns the hidden states of all steps, if they are wanted.
static Tensor *run_direction(RecurrentCell *c, bool is_reversed) {
  const OnnxNode *n = c->n;
  int count = kinds[n->op->variant].state_count;
  Number steps = size(c->projected, 0);
  Tensor *lengths = optional_input(n, LENGTHS), *carried[3] = {c->states[0], c->states[1]};
  bool keeps_all = wants_output(n, 0);
  carried[count] = keeps_all ? tensor_empty(n->t, c->element, NUMBERS(steps, loop_extent(c->b), c->width)) : NULL;
  TensorLoop loop = {.carried = carried, .count = count + keeps_all};
  repeat_begin(&loop, steps);
  c->step = is_reversed ? sub(sub(steps, 1), loop.index) : loop.index;
  for (int i = 0; i < count; i++) c->states[i] = carried[i];
  Number next[2],
      is_running = lengths ? less(c->step, index_at(lengths, NUMBERS(c->b))) : number_integer(n->t, BOOL, 1);
  Numbers loops = NUMBERS(c->b, c->j);
  kinds[n->op->variant].step(c, next);
  for (int i = 0; i < count; i++) carried[i] = tabulate(c->element, loops, choose(is_running, next[i], state_of(c, i)));
  if (keeps_all)
    carried[count] = tensor_put(carried[count], 0, c->step,
                                tabulate(c->element, loops, choose(is_running, at(carried[0], loops), 0)));
  repeat_end(&loop);
  for (int i = 0; i < count; i++) c->states[i] = carried[i];
  return carried[count];
}

// Returns the size of the hidden state.
static Number check_inputs(const OnnxNode *n, int direction_count) {
  Tensor *x = ranked_floats(n, X, 3, 3), *lengths = optional_input(n, LENGTHS);
  Number directions = number_index(n->t, direction_count), batch = size(x, !is_batch_first(n));
  Number width = size(ranked_input(n, RECURRENCE, 3, 3), is_quantized(n) ? 1 : 2);
  if (has_attribute(n, "hidden_size"))
    width = require_equal(width, number_index(n->t, integer(n, "hidden_size", 0)), "sizes in R and 'hidden_size'");
  Number columns = mul(width, kinds[n->op->variant].gates);
  for (int position = WEIGHTS; position <= RECURRENCE; position++) {
    Number depth = position == WEIGHTS ? size(x, 2) : width;
    require_shape(input(n, position),
                  is_quantized(n) ? NUMBERS(directions, depth, columns) : NUMBERS(directions, columns, depth),
                  position == WEIGHTS ? "W" : "R");
    if (!is_quantized(n)) check_same_element(x, input(n, position));
  }
  optional_like(n, BIASES, x, NUMBERS(directions, mul(columns, 2)), "B");
  optional_like(n, PEEPHOLES, x, NUMBERS(directions, mul(width, 3)), "P");
  for (int i = 0; i < 2; i++)
    optional_like(n, FIRST_STATE + i, x, in_layout(n, directions, batch, width), "the first state");
  if (!lengths) return width;
  require_shape(lengths, NUMBERS(batch), "the lengths");
  require_lengths(lengths, size(x, is_batch_first(n)));
  return width;
}

static Tensor *import_recurrent(OnnxNode *n) {
  enum { FORWARD, REVERSE, BOTH } way = choice(n, "direction", "forward reverse bidirectional");
  CellKind kind = n->op->variant;
  int directions = 1 + (way == BOTH), per_direction = kinds[kind].function_count;
  StringList names = strings(n, "activations");
  // The default of an RNN names two functions, whatever its direction.
  if (names.count && names.count != directions * per_direction && !(kind == RNN && names.count == 2))
    refuse(n->t, "needs %d activations, but has %d", directions * per_direction, names.count);
  RealList alphas = reals(n, "activation_alpha"), betas = reals(n, "activation_beta");
  RecurrentCell c = {.n = n, .element = computed(input(n, X)), .width = check_inputs(n, directions)};
  c.b = loop_over(size(input(n, X), !is_batch_first(n)));
  c.j = loop_over(c.width);
  Tensor *outputs[3][2];
  for (int d = 0; d < directions; d++) {
    for (int i = 0; i < per_direction; i++)
      c.functions[i] = activation_named(n, names.count ? names.items[d * per_direction + i] : kinds[kind].functions[i],
                                        &alphas, &betas);
    c.direction = number_index(n->t, d);
    prepare_direction(&c);
    outputs[0][d] = run_direction(&c, way == REVERSE || d);
    if (outputs[0][d] && is_batch_first(n)) outputs[0][d] = tensor_transpose(outputs[0][d], (int[]){1, 0, 2});
    for (int i = 0; i < 2; i++) outputs[1 + i][d] = c.states[i];
  }
  for (int i = 0; i <= kinds[kind].state_count; i++)
    if (wants_output(n, i))
      set_output(n, i,
                 tensor_convert(input(n, X)->element, tensor_stack(outputs[i], directions, !i + is_batch_first(n))));
  return NULL;
}

#define COMMON "activation_alpha activation_beta activations clip direction hidden_size"

const OnnxOp onnx_recurrent_ops[] = {
    {"RNN", 7, import_recurrent, .inputs = {3, 6}, .more_outputs = 1, .attributes = COMMON, RNN},
    {"RNN", 14, import_recurrent, .inputs = {3, 6}, .more_outputs = 1, .attributes = COMMON " layout", RNN},
    {"GRU", 7, import_recurrent, .inputs = {3, 6}, .more_outputs = 1, .attributes = COMMON " linear_before_reset", GRU},
    {"GRU", 14, import_recurrent, .inputs = {3, 6}, .more_outputs = 1,
     .attributes = COMMON " linear_before_reset layout", GRU},
    {"LSTM", 7, import_recurrent, .inputs = {3, 8}, .more_outputs = 2, .attributes = COMMON " input_forget", LSTM},
    {"LSTM", 14, import_recurrent, .inputs = {3, 8}, .more_outputs = 2, .attributes = COMMON " input_forget layout",
     LSTM},
    {"com.microsoft.DynamicQuantizeLSTM", 1, import_recurrent, .inputs = {12, 12}, .more_outputs = 2,
     .attributes = COMMON " input_forget", LSTM},
    {0},
};
