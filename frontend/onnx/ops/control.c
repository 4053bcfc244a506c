// If, Loop, Scan and SequenceMap. A file need not say the shapes inside a loop, so its body is imported to find them
// out, and again until no more sizes turn out to vary:
//   x = Concat(x, row)      first with x: f32[1, 8], which gives f32[2, 8]; then with x: f32[?, 8]
#include "frontend/onnx/importer.h"
#include "frontend/onnx/ops/tables.h"

typedef VEC(Tensor *) Tensors;

// A sequence crosses the boundary of a region as its stack and its length.
static void add_parts(const Node *n, Tensors *parts, Item item) {
  const Sequence *s = item.sequence;
  VEC_PUSH(n->arena, parts, !s ? item.tensor : s->kind == SEQUENCE_STACK ? s->whole : sequence_stacked(n->arena, s));
  if (s) VEC_PUSH(n->arena, parts, tensor_scalar(INDEX, s->length));
}

static Item take_parts(const Node *n, Tensor ***parts, bool is_sequence) {
  Tensor *first = *(*parts)++;
  if (!is_sequence) return (Item){.tensor = first};
  return (Item){.sequence = sequence_of_stack(n->arena, first, maximum(tensor_only(*(*parts)++), 0))};
}

static void check_same_kind(const Node *n, Item a, Item b) {
  if (!a.sequence != !b.sequence) refuse(n->t, "has a value that is a tensor on one path and a sequence on another");
}

// If

typedef struct {
  const Node *n;
  bool is_then;
  const Item *items;
} Arm;

static void import_arm(void *data) {
  Arm *arm = data;
  const Node *n = arm->n;
  const char *name = arm->is_then ? "then_branch" : "else_branch";
  Subgraph graph = graph_attribute(n, name);
  if (graph.output_count != n->output_count)
    refuse(n->t, "has %d outputs, but its '%s' has %d", n->output_count, name, graph.output_count);
  arm->items = import_subgraph(graph, NULL, 0);
}

static Tensors parts_of(const Node *n, const Item *items, int count) {
  Tensors parts = {0};
  for (int k = 0; k < count; k++) add_parts(n, &parts, items[k]);
  return parts;
}

static Tensor *take_only_arm(Node *n, bool is_then) {
  Arm arm = {n, is_then, NULL};
  import_arm(&arm);
  for (int k = 0; k < n->output_count; k++) set_item_output(n, k, arm.items[k]);
  return NULL;
}

// An arm that cannot work on these sizes, as one that reads the last row of none, is a fault only if it is taken.
static Tensor *import_if(Node *n) {
  Number condition = number_now(convert(BOOL, tensor_only(input(n, 0))));
  int64_t known;
  if (number_as_integer(condition, &known)) return take_only_arm(n, known);
  Branch branch = {0};
  Arm first = {n, true, NULL}, second = {n, false, NULL};
  Doom doom;
  branch_begin(&branch, condition);
  if (!build_unless_doomed(n->t, import_arm, &first, &doom)) {
    branch_abandon(&branch, inverse(condition), doom);
    return take_only_arm(n, false);
  }
  Tensors parts = parts_of(n, first.items, n->output_count);
  branch.results = parts.items;
  branch.count = parts.count;
  branch_else(&branch);
  if (!build_unless_doomed(n->t, import_arm, &second, &doom)) {
    branch_abandon(&branch, condition, doom);
    return take_only_arm(n, true);
  }
  for (int k = 0; k < n->output_count; k++) check_same_kind(n, first.items[k], second.items[k]);
  branch.results = parts_of(n, second.items, n->output_count).items;
  branch_end(&branch);
  for (int k = 0; k < n->output_count; k++)
    set_item_output(n, k, take_parts(n, &branch.results, first.items[k].sequence));
  return NULL;
}

// Loops

typedef struct Iteration Iteration;
struct Iteration {
  Node *n;
  Subgraph body;
  Number trips; // Null if only the condition ends it.
  bool tests;   // Whether the first item is a condition that may end it.
  // The items that it carries, and after them a sequence for each of the body's other outputs, which collects those.
  Item *items;
  int carried_count, count;
  // Imports the body for one trip. Returns an item for each of `items`.
  Item *(*import_trip)(Iteration *it, Number index, const Item *carried);
  // What has been learnt about each item: for a sequence, about its stack.
  uint32_t *varying;
};

// The sizes of a tensor, or those of a stack for the items of a sequence.
static Numbers shape_of(const Node *n, Item item) {
  return item.tensor ? item.tensor->shape : parts_of(n, &item, 1).items[0]->shape;
}

// A sequence that has no shape yet stays outside, which is right for the first trip.
static bool is_carried(Item item) { return item.tensor || !sequence_lacks_shape(item.sequence); }

static Repeat carry(const Iteration *it) {
  const Node *n = it->n;
  Tensors parts = {0};
  uint32_t *varying = ARENA_NEW(n->arena, uint32_t, 1 + 2 * it->count);
  if (it->tests) VEC_PUSH(n->arena, &parts, tensor_scalar(INDEX, number_index(n->t, 0)));
  for (int k = 0; k < it->count; k++) {
    if (!is_carried(it->items[k])) continue;
    varying[parts.count] = it->varying[k];
    add_parts(n, &parts, it->items[k]);
  }
  return (Repeat){.carried = parts.items, .count = parts.count, .varying = varying};
}

static Item *carried_items(const Iteration *it, const Repeat *loop) {
  Item *items = ARENA_COPY(it->n->arena, Item, it->items, it->count);
  Tensor **parts = loop->carried + it->tests;
  for (int k = 0; k < it->count; k++)
    if (is_carried(items[k])) items[k] = take_parts(it->n, &parts, items[k].sequence);
  return items;
}

static Number begin_trip(const Iteration *it, Repeat *loop) {
  if (!it->tests) {
    repeat_begin(loop, it->trips);
    return loop->index;
  }
  while_begin(loop, it->n->t);
  Number goes_on = tensor_only(loop->carried[1]);
  while_test(loop, it->trips ? both(goes_on, less(tensor_only(loop->carried[0]), it->trips)) : goes_on);
  return maximum(tensor_only(loop->carried[0]), 0);
}

// Where the trips are counted, the stack of an output has a row for each from the start.
static Item collected(const Iteration *it, int k, Item so_far, Tensor *output, Number index) {
  Arena *arena = it->n->arena;
  const Sequence *s = so_far.sequence;
  if (!is_carried(so_far)) return (Item){.sequence = sequence_of_list(output->t, arena, output->element, &output, 1)};
  if (it->varying[k]) return (Item){.sequence = sequence_append(arena, s, output)};
  return (Item){.sequence = sequence_of_stack(arena, tensor_put(s->whole, 0, index, output), s->length)};
}

// Gives an empty sequence a stack for items like those of `model`, which a trip has made of it.
static void shape_sequence(Iteration *it, int k, Element element, Numbers model) {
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

// Returns whether the trip has shown nothing new.
static bool learn_sizes(Iteration *it, int k, Numbers before, Numbers after) {
  uint32_t known = it->varying[k];
  for (int dim = 0; dim < before.count && before.count == after.count; dim++)
    if (!known_equal(before.items[dim], after.items[dim])) it->varying[k] |= 1U << dim;
  return it->varying[k] == known;
}

static void end_loop(Iteration *it, Repeat *loop, Number index, const Item *next) {
  Tensors parts = {0};
  if (it->tests) VEC_PUSH(it->n->arena, &parts, tensor_scalar(INDEX, add(index, 1)));
  for (int k = 0; k < it->count; k++)
    if (is_carried(it->items[k])) add_parts(it->n, &parts, next[k]);
  loop->carried = parts.items;
  repeat_end(loop);
  Item *results = carried_items(it, loop);
  for (int k = it->carried_count; k < it->count; k++)
    if (!it->varying[k]) results[k].sequence = sequence_of_stack(it->n->arena, results[k].sequence->whole, it->trips);
  it->items = results;
}

// Builds the loop, or learns something and returns false.
static bool try_loop(Iteration *it) {
  const Node *n = it->n;
  Repeat loop = carry(it);
  Number index = begin_trip(it, &loop);
  const Item *now = carried_items(it, &loop);
  bool tested = it->tests, is_settled = true;
  Item *next = it->import_trip(it, index, now);
  Numbers *models = ARENA_NEW(n->arena, Numbers, it->count);
  for (int k = 0; k < it->count; k++) {
    if (k >= it->carried_count) next[k] = collected(it, k, now[k], item_tensor(n, next[k]), index);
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

// `first` is the position of the first input that is carried; `before` leaves room for items in front of those.
static void add_items(Iteration *it, int before, int first, int count) {
  const Node *n = it->n;
  it->carried_count = before + count;
  it->count = it->body.output_count;
  if (it->count < it->carried_count || it->count - before < n->output_count)
    refuse(n->t, "carries %d values and has %d outputs, but its body has %d", count, n->output_count, it->count);
  it->items = ARENA_NEW(n->arena, Item, it->count);
  it->varying = ARENA_NEW(n->arena, uint32_t, it->count);
  for (int k = 0; k < count; k++) it->items[before + k] = item_input(n, first + k);
  for (int k = it->carried_count; k < it->count; k++)
    it->items[k].sequence = sequence_of_list(n->t, n->arena, F32, NULL, 0);
}

static void iterate(Iteration *it) {
  for (bool is_built = false; !is_built;) is_built = try_loop(it);
}

static Item *import_loop_trip(Iteration *it, Number index, const Item *carried) {
  const Node *n = it->n;
  Item *inputs = ARENA_NEW(n->arena, Item, 1 + it->carried_count);
  memcpy(inputs + 1, carried, it->carried_count * sizeof *inputs);
  inputs[0] = (Item){.tensor = tensor_scalar(I64, index)};
  bool heeds_condition = optional_input(n, 1);
  if (heeds_condition) inputs[1].tensor = tensor_scalar(BOOL, number_integer(n->t, BOOL, true));
  Item *outputs = import_subgraph(it->body, inputs, 1 + it->carried_count);
  Number goes_on = convert(BOOL, tensor_only(item_tensor(n, outputs[0])));
  outputs[0].tensor = tensor_scalar(BOOL, goes_on);
  it->tests |= heeds_condition && !number_is(goes_on, true);
  if (!it->trips && number_is(goes_on, true)) refuse(n->t, "never ends");
  return outputs;
}

static Tensor *import_loop(Node *n) {
  Iteration it = {.n = n, .body = graph_attribute(n, "body"), .import_trip = import_loop_trip};
  Tensor *condition = optional_input(n, 1);
  if (!condition && !optional_input(n, 0)) refuse(n->t, "has neither a count of trips nor a condition, and never ends");
  add_items(&it, 1, 2, n->input_count > 2 ? n->input_count - 2 : 0);
  Number starts = condition ? convert(BOOL, tensor_only(condition)) : number_integer(n->t, BOOL, true);
  it.items[0].tensor = tensor_scalar(BOOL, starts);
  if (optional_input(n, 0)) it.trips = choose(number_now(starts), maximum(index_scalar(integer_input(n, 0)), 0), 0);
  it.tests = !it.trips;
  iterate(&it);
  for (int k = 1; k < it.count; k++)
    set_item_output(n, k - 1,
                    k < it.carried_count ? it.items[k]
                                         : (Item){.tensor = sequence_stacked(n->arena, it.items[k].sequence)});
  return NULL;
}

// Scan

// Of a list that has an entry for each scanned input or output, or is absent.
static int64_t scan_setting(const Node *n, const char *name, int position, int count) {
  Integers list = integers(n, name);
  if (list.count && list.count != count) refuse(n->t, "needs %d entries in '%s', but has %d", count, name, list.count);
  return list.count ? list.items[position] : 0;
}

static int scanned_axis(const Iteration *it, int position) {
  const Node *n = it->n;
  int64_t axis = scan_setting(n, "scan_input_axes", position - it->carried_count, n->input_count - it->carried_count);
  return checked_axis(n, axis, rank(input(n, position)));
}

static Item *import_scan_trip(Iteration *it, Number index, const Item *carried) {
  const Node *n = it->n;
  Item *inputs = ARENA_NEW(n->arena, Item, n->input_count);
  memcpy(inputs, carried, it->carried_count * sizeof *inputs);
  for (int k = it->carried_count; k < n->input_count; k++) {
    bool is_backward =
        scan_setting(n, "scan_input_directions", k - it->carried_count, n->input_count - it->carried_count);
    inputs[k].tensor =
        tensor_pick(input(n, k), scanned_axis(it, k), is_backward ? sub(sub(it->trips, 1), index) : index);
  }
  return import_subgraph(it->body, inputs, n->input_count);
}

static Tensor *scan_output(const Iteration *it, int k) {
  const Node *n = it->n;
  Tensor *stack = sequence_stacked(n->arena, it->items[k].sequence);
  int position = k - it->carried_count, count = it->count - it->carried_count;
  int axis = checked_axis(n, scan_setting(n, "scan_output_axes", position, count), rank(stack));
  Numbers i = loops_over(stack->shape);
  Number step =
      scan_setting(n, "scan_output_directions", position, count) ? sub(sub(size(stack, 0), 1), i.items[0]) : i.items[0];
  return tabulate(stack->element, numbers_insert(numbers_without(i, 0), axis, i.items[0]),
                  at(stack, numbers_with(i, 0, step)));
}

static Tensor *import_scan(Node *n) {
  Iteration it = {.n = n, .body = graph_attribute(n, "body"), .import_trip = import_scan_trip};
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
    set_item_output(n, k, k < it.carried_count ? it.items[k] : (Item){.tensor = scan_output(&it, k)});
  return NULL;
}

// SequenceMap

static Item *import_map_trip(Iteration *it, Number index, const Item *carried) {
  (void)carried;
  const Node *n = it->n;
  Item *inputs = ARENA_NEW(n->arena, Item, n->input_count);
  for (int k = 0; k < n->input_count; k++) {
    Item item = item_input(n, k);
    if (item.sequence) require_equal(item.sequence->length, it->trips, "lengths of sequences");
    inputs[k].tensor = item.sequence ? sequence_at(n->arena, item.sequence, index) : item.tensor;
  }
  return import_subgraph(it->body, inputs, n->input_count);
}

// The tensors of a list may differ in shape, so each gets a copy of the body.
static Tensor *import_sequence_map(Node *n) {
  Iteration it = {.n = n, .body = graph_attribute(n, "body"), .import_trip = import_map_trip};
  const Sequence *first = item_input(n, 0).sequence;
  if (!first) refuse(n->t, "needs a sequence as input 0");
  add_items(&it, 0, 0, 0);
  it.trips = first->length;
  if (first->kind != SEQUENCE_LIST) iterate(&it);
  for (int64_t i = 0; first->kind == SEQUENCE_LIST && !number_is(it.trips, i); i++) {
    const Item *outputs = import_map_trip(&it, number_index(n->t, i), NULL);
    for (int k = 0; k < it.count; k++) {
      Tensor *output = item_tensor(n, outputs[k]);
      it.items[k].sequence = i ? sequence_append(n->arena, it.items[k].sequence, output)
                               : sequence_of_list(n->t, n->arena, output->element, &output, 1);
    }
  }
  for (int k = 0; k < it.count; k++) set_item_output(n, k, it.items[k]);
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
