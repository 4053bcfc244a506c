// `If`, `PlanLoop`, `Scan` and `SequenceMap`. A file need not say the shapes inside a loop. So the body is imported to
// find them out, and is erased and imported again until no more sizes turn out to vary:
//   x = Concat(x, row)      first with x: f32[1, 8], which gives f32[2, 8]; then with x: f32[?, 8]
#include "frontend/onnx/ops/internal.h"

typedef VEC(Tensor *) TensorVec;

// A sequence crosses the boundary of a region as two tensors: its stack and its length.
static void add_parts(const OnnxNode *n, TensorVec *parts, OnnxValue item) {
  const TensorSequence *s = item.sequence;
  VEC_PUSH(n->arena, parts, !s ? item.tensor : s->kind == SEQUENCE_STACK ? s->whole : sequence_stacked(n->arena, s));
  if (s) VEC_PUSH(n->arena, parts, tensor_scalar(INDEX, s->length));
}

// Undoes `add_parts`, and advances `*parts`.
static OnnxValue take_parts(const OnnxNode *n, Tensor ***parts, bool is_sequence) {
  Tensor *first = *(*parts)++;
  if (!is_sequence) return (OnnxValue){.tensor = first};
  return (OnnxValue){.sequence = sequence_of_stack(n->arena, first, maximum(tensor_only(*(*parts)++), 0))};
}

static void check_same_kind(const OnnxNode *n, OnnxValue a, OnnxValue b) {
  if (!a.sequence != !b.sequence) refuse(n->t, "has a value that is a tensor on one path and a sequence on another");
}

// If

typedef struct {
  const OnnxNode *n;
  bool is_then;
  const OnnxValue *items;
} IfArm;

static void import_arm(void *data) {
  IfArm *arm = data;
  const OnnxNode *n = arm->n;
  const char *name = arm->is_then ? "then_branch" : "else_branch";
  Subgraph graph = graph_attribute(n, name);
  if (graph.output_count != n->output_count)
    refuse(n->t, "has %d outputs, but its '%s' has %d", n->output_count, name, graph.output_count);
  arm->items = import_subgraph(graph, NULL, 0);
}

static TensorVec parts_of(const OnnxNode *n, const OnnxValue *items, int count) {
  TensorVec parts = {0};
  for (int k = 0; k < count; k++) add_parts(n, &parts, items[k]);
  return parts;
}

static Tensor *take_only_arm(OnnxNode *n, bool is_then) {
  IfArm arm = {n, is_then, NULL};
  import_arm(&arm);
  for (int k = 0; k < n->output_count; k++) set_value_output(n, k, arm.items[k]);
  return NULL;
}

// An arm may be sure to fail on these sizes, as one that reads the last row of an empty tensor is. That is an error
// only if the arm is taken.
static Tensor *import_if(OnnxNode *n) {
  Number condition = number_now(convert(BOOL, tensor_only(input(n, 0))));
  int64_t known;
  if (number_as_integer(condition, &known)) return take_only_arm(n, known);
  TensorBranch branch = {0};
  IfArm first = {n, true, NULL}, second = {n, false, NULL};
  CertainFault fault;
  branch_begin(&branch, condition);
  if (!build_speculatively(n->t, import_arm, &first, &fault)) {
    branch_abandon(&branch, inverse(condition), fault);
    return take_only_arm(n, false);
  }
  TensorVec parts = parts_of(n, first.items, n->output_count);
  branch.results = parts.items;
  branch.count = parts.count;
  branch_else(&branch);
  if (!build_speculatively(n->t, import_arm, &second, &fault)) {
    branch_abandon(&branch, condition, fault);
    return take_only_arm(n, true);
  }
  for (int k = 0; k < n->output_count; k++) check_same_kind(n, first.items[k], second.items[k]);
  branch.results = parts_of(n, second.items, n->output_count).items;
  branch_end(&branch);
  for (int k = 0; k < n->output_count; k++)
    set_value_output(n, k, take_parts(n, &branch.results, first.items[k].sequence));
  return NULL;
}

// Loops

// The import of one `PlanLoop`, `Scan` or `SequenceMap`.
typedef struct LoopImport LoopImport;
struct LoopImport {
  OnnxNode *n;
  Subgraph body;
  Number trips; // The number of iterations; null if only the condition ends the loop.
  bool tests;   // Whether the first value is a condition that may end the loop, which is then an `scf.while`.
  // The values that the loop carries. After them comes a sequence for each other output of the body, which collects it.
  OnnxValue *items;
  int carried_count, count;
  // Imports the body for one iteration. Returns the next value for each of `items`.
  OnnxValue *(*import_trip)(LoopImport *it, Number index, const OnnxValue *carried);
  // For each of `items`, a bit for every size that has been seen to change. A sequence has the sizes of its stack.
  uint32_t *varying;
};

// The shape of a tensor, or of a sequence's stack.
static Numbers shape_of(const OnnxNode *n, OnnxValue item) {
  return item.tensor ? item.tensor->shape : parts_of(n, &item, 1).items[0]->shape;
}

// A sequence that has no shape yet stays outside the loop, which is right for the first iteration.
static bool is_carried(OnnxValue item) { return item.tensor || !sequence_lacks_shape(item.sequence); }

// A loop that tests a condition also carries its own counter, as its first tensor.
static TensorLoop carry(const LoopImport *it) {
  const OnnxNode *n = it->n;
  TensorVec parts = {0};
  uint32_t *varying = ARENA_NEW(n->arena, uint32_t, 1 + 2 * it->count);
  if (it->tests) VEC_PUSH(n->arena, &parts, tensor_scalar(INDEX, number_index(n->t, 0)));
  for (int k = 0; k < it->count; k++) {
    if (!is_carried(it->items[k])) continue;
    varying[parts.count] = it->varying[k];
    add_parts(n, &parts, it->items[k]);
  }
  return (TensorLoop){.carried = parts.items, .count = parts.count, .varying = varying};
}

static OnnxValue *carried_items(const LoopImport *it, const TensorLoop *loop) {
  OnnxValue *items = ARENA_COPY(it->n->arena, OnnxValue, it->items, it->count);
  Tensor **parts = loop->carried + it->tests;
  for (int k = 0; k < it->count; k++)
    if (is_carried(items[k])) items[k] = take_parts(it->n, &parts, items[k].sequence);
  return items;
}

// Begins the loop, and returns the number of the iteration.
static Number begin_trip(const LoopImport *it, TensorLoop *loop) {
  if (!it->tests) {
    repeat_begin(loop, it->trips);
    return loop->index;
  }
  while_begin(loop, it->n->t);
  Number goes_on = tensor_only(loop->carried[1]);
  while_test(loop, it->trips ? both(goes_on, less(tensor_only(loop->carried[0]), it->trips)) : goes_on);
  return maximum(tensor_only(loop->carried[0]), 0);
}

// Adds an output of the body to its sequence. If the iterations are counted, the stack has a row for each from the
// start.
static OnnxValue collected(const LoopImport *it, int k, OnnxValue so_far, Tensor *output, Number index) {
  Arena *arena = it->n->arena;
  const TensorSequence *s = so_far.sequence;
  if (!is_carried(so_far))
    return (OnnxValue){.sequence = sequence_of_list(output->t, arena, output->element, &output, 1)};
  if (it->varying[k]) return (OnnxValue){.sequence = sequence_append(arena, s, output)};
  return (OnnxValue){.sequence = sequence_of_stack(arena, tensor_put(s->whole, 0, index, output), s->length)};
}

// Gives an empty sequence a stack. `model` is the shape of the stack that one iteration has made of it.
static void shape_sequence(LoopImport *it, int k, Element element, Numbers model) {
  TensorBuilder *t = it->n->t;
  Number zero = number_index(t, 0);
  for (int dim = 1; dim < model.count; dim++) {
    if (number_is_visible(model.items[dim]) && number_is(at_most(0, model.items[dim]), true)) continue;
    model.items[dim] = zero;
    it->varying[k] |= 1U << dim;
  }
  bool is_counted = k >= it->carried_count && !it->tests && !it->varying[k];
  model.items[0] = is_counted ? it->trips : zero;
  it->varying[k] |= !is_counted;
  it->items[k].sequence = sequence_of_stack(it->n->arena, tensor_empty(t, element, model), model.items[0]);
}

// Marks the sizes that an iteration changes. Returns whether all of them were marked already.
static bool learn_sizes(LoopImport *it, int k, Numbers before, Numbers after) {
  uint32_t known = it->varying[k];
  for (int dim = 0; dim < before.count && before.count == after.count; dim++)
    if (!known_equal(before.items[dim], after.items[dim])) it->varying[k] |= 1U << dim;
  return it->varying[k] == known;
}

static void end_loop(LoopImport *it, TensorLoop *loop, Number index, const OnnxValue *next) {
  TensorVec parts = {0};
  if (it->tests) VEC_PUSH(it->n->arena, &parts, tensor_scalar(INDEX, add(index, 1)));
  for (int k = 0; k < it->count; k++)
    if (is_carried(it->items[k])) add_parts(it->n, &parts, next[k]);
  loop->carried = parts.items;
  repeat_end(loop);
  OnnxValue *results = carried_items(it, loop);
  for (int k = it->carried_count; k < it->count; k++)
    if (!it->varying[k]) results[k].sequence = sequence_of_stack(it->n->arena, results[k].sequence->whole, it->trips);
  it->items = results;
}

// Builds the loop and returns true; or learns something about its shapes, erases it, and returns false.
static bool try_loop(LoopImport *it) {
  const OnnxNode *n = it->n;
  TensorLoop loop = carry(it);
  Number index = begin_trip(it, &loop);
  const OnnxValue *now = carried_items(it, &loop);
  bool tested = it->tests, is_settled = true;
  OnnxValue *next = it->import_trip(it, index, now);
  Numbers *models = ARENA_NEW(n->arena, Numbers, it->count);
  for (int k = 0; k < it->count; k++) {
    if (k >= it->carried_count) next[k] = collected(it, k, now[k], value_tensor(n, next[k]), index);
    check_same_kind(n, now[k], next[k]);
    if (is_carried(now[k])) {
      is_settled &= learn_sizes(it, k, shape_of(n, now[k]), shape_of(n, next[k]));
    } else if (is_carried(next[k])) {
      models[k] = shape_of(n, next[k]);
      is_settled = false;
    }
  }
  if (is_settled && tested == it->tests) {
    end_loop(it, &loop, index, next);
    return true;
  }
  repeat_abandon(&loop);
  for (int k = 0; k < it->count; k++)
    if (models[k].count && tested == it->tests) shape_sequence(it, k, next[k].sequence->element, models[k]);
  return false;
}

// The loop carries `count` inputs from position `first` on. `before` leaves room for other values in front of them.
static void add_items(LoopImport *it, int before, int first, int count) {
  const OnnxNode *n = it->n;
  it->carried_count = before + count;
  it->count = it->body.output_count;
  if (it->count < it->carried_count || it->count - before < n->output_count)
    refuse(n->t, "carries %d values and has %d outputs, but its body has %d", count, n->output_count, it->count);
  it->items = ARENA_NEW(n->arena, OnnxValue, it->count);
  it->varying = ARENA_NEW(n->arena, uint32_t, it->count);
  for (int k = 0; k < count; k++) it->items[before + k] = value_input(n, first + k);
  for (int k = it->carried_count; k < it->count; k++)
    it->items[k].sequence = sequence_of_list(n->t, n->arena, F32, NULL, 0);
}

static void iterate(LoopImport *it) {
  for (bool is_built = false; !is_built;) is_built = try_loop(it);
}

static OnnxValue *import_loop_trip(LoopImport *it, Number index, const OnnxValue *carried) {
  const OnnxNode *n = it->n;
  OnnxValue *inputs = ARENA_NEW(n->arena, OnnxValue, 1 + it->carried_count);
  memcpy(inputs + 1, carried, it->carried_count * sizeof *inputs);
  inputs[0] = (OnnxValue){.tensor = tensor_scalar(I64, index)};
  bool heeds_condition = optional_input(n, 1);
  if (heeds_condition) inputs[1].tensor = tensor_scalar(BOOL, number_integer(n->t, BOOL, true));
  OnnxValue *outputs = import_subgraph(it->body, inputs, 1 + it->carried_count);
  Number goes_on = convert(BOOL, tensor_only(value_tensor(n, outputs[0])));
  outputs[0].tensor = tensor_scalar(BOOL, goes_on);
  it->tests |= heeds_condition && !number_is(goes_on, true);
  if (!it->trips && number_is(goes_on, true)) refuse(n->t, "never ends");
  return outputs;
}

static Tensor *import_loop(OnnxNode *n) {
  LoopImport it = {.n = n, .body = graph_attribute(n, "body"), .import_trip = import_loop_trip};
  Tensor *condition = optional_input(n, 1);
  if (!condition && !optional_input(n, 0)) refuse(n->t, "has neither a count of trips nor a condition, and never ends");
  add_items(&it, 1, 2, n->input_count > 2 ? n->input_count - 2 : 0);
  Number starts = condition ? convert(BOOL, tensor_only(condition)) : number_integer(n->t, BOOL, true);
  it.items[0].tensor = tensor_scalar(BOOL, starts);
  if (optional_input(n, 0)) it.trips = choose(number_now(starts), maximum(index_scalar(integer_input(n, 0)), 0), 0);
  it.tests = !it.trips;
  iterate(&it);
  for (int k = 1; k < it.count; k++)
    set_value_output(n, k - 1,
                     k < it.carried_count ? it.items[k]
                                          : (OnnxValue){.tensor = sequence_stacked(n->arena, it.items[k].sequence)});
  return NULL;
}

// Scan

// An entry of an attribute that has one for each scanned input or output. It is 0 if the attribute is absent.
static int64_t scan_setting(const OnnxNode *n, const char *name, int position, int count) {
  IntegerList list = integers(n, name);
  if (list.count && list.count != count) refuse(n->t, "needs %d entries in '%s', but has %d", count, name, list.count);
  return list.count ? list.items[position] : 0;
}

static int scanned_axis(const LoopImport *it, int position) {
  const OnnxNode *n = it->n;
  int64_t axis = scan_setting(n, "scan_input_axes", position - it->carried_count, n->input_count - it->carried_count);
  return checked_axis(n, axis, rank(input(n, position)));
}

static OnnxValue *import_scan_trip(LoopImport *it, Number index, const OnnxValue *carried) {
  const OnnxNode *n = it->n;
  OnnxValue *inputs = ARENA_NEW(n->arena, OnnxValue, n->input_count);
  memcpy(inputs, carried, it->carried_count * sizeof *inputs);
  for (int k = it->carried_count; k < n->input_count; k++) {
    bool is_backward =
        scan_setting(n, "scan_input_directions", k - it->carried_count, n->input_count - it->carried_count);
    inputs[k].tensor =
        tensor_pick(input(n, k), scanned_axis(it, k), is_backward ? sub(sub(it->trips, 1), index) : index);
  }
  return import_subgraph(it->body, inputs, n->input_count);
}

static Tensor *scan_output(const LoopImport *it, int k) {
  const OnnxNode *n = it->n;
  Tensor *stack = sequence_stacked(n->arena, it->items[k].sequence);
  int position = k - it->carried_count, count = it->count - it->carried_count;
  int axis = checked_axis(n, scan_setting(n, "scan_output_axes", position, count), rank(stack));
  Numbers i = loops_over(stack->shape);
  Number step =
      scan_setting(n, "scan_output_directions", position, count) ? sub(sub(size(stack, 0), 1), i.items[0]) : i.items[0];
  return tabulate(stack->element, numbers_insert(numbers_without(i, 0), axis, i.items[0]),
                  at(stack, numbers_with(i, 0, step)));
}

static Tensor *import_scan(OnnxNode *n) {
  LoopImport it = {.n = n, .body = graph_attribute(n, "body"), .import_trip = import_scan_trip};
  int64_t scanned = required_integer(n, "num_scan_inputs");
  if (scanned < 1 || scanned > n->input_count)
    refuse(n->t, "cannot scan %" PRId64 " of %d inputs", scanned, n->input_count);
  add_items(&it, 0, 0, n->input_count - (int)scanned);
  for (int k = it.carried_count; k < n->input_count; k++) {
    Number length = size(input(n, k), scanned_axis(&it, k));
    it.trips = it.trips ? require_equal(it.trips, length, "lengths of the scanned inputs") : length;
  }
  iterate(&it);
  for (int k = 0; k < it.count; k++)
    set_value_output(n, k, k < it.carried_count ? it.items[k] : (OnnxValue){.tensor = scan_output(&it, k)});
  return NULL;
}

// SequenceMap

static OnnxValue *import_map_trip(LoopImport *it, Number index, const OnnxValue *carried) {
  (void)carried;
  const OnnxNode *n = it->n;
  OnnxValue *inputs = ARENA_NEW(n->arena, OnnxValue, n->input_count);
  for (int k = 0; k < n->input_count; k++) {
    OnnxValue item = value_input(n, k);
    if (item.sequence) require_equal(item.sequence->length, it->trips, "lengths of sequences");
    inputs[k].tensor = item.sequence ? sequence_at(n->arena, item.sequence, index) : item.tensor;
  }
  return import_subgraph(it->body, inputs, n->input_count);
}

// The tensors of a list may differ in shape, so each gets a copy of the body.
static Tensor *import_sequence_map(OnnxNode *n) {
  LoopImport it = {.n = n, .body = graph_attribute(n, "body"), .import_trip = import_map_trip};
  const TensorSequence *first = value_input(n, 0).sequence;
  if (!first) refuse(n->t, "needs a sequence as input 0");
  add_items(&it, 0, 0, 0);
  it.trips = first->length;
  if (first->kind != SEQUENCE_LIST) iterate(&it);
  for (int64_t i = 0; first->kind == SEQUENCE_LIST && !number_is(it.trips, i); i++) {
    const OnnxValue *outputs = import_map_trip(&it, number_index(n->t, i), NULL);
    for (int k = 0; k < it.count; k++) {
      Tensor *output = value_tensor(n, outputs[k]);
      it.items[k].sequence = i ? sequence_append(n->arena, it.items[k].sequence, output)
                               : sequence_of_list(n->t, n->arena, output->element, &output, 1);
    }
  }
  for (int k = 0; k < it.count; k++) set_value_output(n, k, it.items[k]);
  return NULL;
}

const OnnxOp onnx_control_ops[] = {
    {"If", 1, import_if, .inputs = {1, 1}, .more_outputs = MANY, .attributes = "then_branch else_branch"},
    {"Loop", 1, import_loop, .inputs = {0, MANY}, .more_outputs = MANY, .attributes = "body"},
    {"Scan", 9, import_scan, .inputs = {1, MANY}, .more_outputs = MANY,
     .attributes =
         "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions"},
    {"SequenceMap", 17, import_sequence_map, .inputs = {1, MANY}, .more_outputs = MANY, .attributes = "body"},
    {0},
};
