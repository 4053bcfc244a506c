// Reads a node's inputs and attributes for its op, and takes its outputs. Each function refuses what the op cannot use,
// so the op itself has only the checks that are its own.
#include "frontend/onnx/graph/graph.h"

// Inputs and outputs

OnnxValue value_input(const OnnxNode *n, int position) {
  OnnxValue item = position < n->input_count ? n->source->inputs[position] : (OnnxValue){0};
  if (!item.tensor && !item.sequence) refuse(n->t, "needs input %d", position);
  return item;
}

Tensor *value_tensor(const OnnxNode *n, OnnxValue item) {
  if (item.sequence) refuse(n->t, "needs a tensor, but has a sequence");
  return item.tensor;
}

Tensor *input(const OnnxNode *n, int position) { return value_tensor(n, value_input(n, position)); }

Tensor *optional_input(const OnnxNode *n, int position) {
  return position < n->input_count ? value_tensor(n, n->source->inputs[position]) : NULL;
}

Tensor *float_input(const OnnxNode *n, int position) {
  Tensor *x = input(n, position);
  if (!elements[x->element].is_float)
    refuse(n->t, "needs floats as input %d, but has %s", position, tensor_spelling(x));
  return x;
}

Tensor *integer_input(const OnnxNode *n, int position) {
  Tensor *x = input(n, position);
  if (elements[x->element].is_float || x->element == BOOL)
    refuse(n->t, "needs integers as input %d, but has %s", position, tensor_spelling(x));
  return x;
}

Tensor *ranked_input(const OnnxNode *n, int position, int least_rank, int most_rank) {
  Tensor *x = input(n, position);
  if (rank(x) >= least_rank && rank(x) <= most_rank) return x;
  bool is_low = rank(x) < least_rank;
  const char *bound = least_rank == most_rank ? "" : is_low ? "at least " : "at most ";
  refuse(n->t, "needs input %d to have rank %s%d, but has %s", position, bound, is_low ? least_rank : most_rank,
         tensor_spelling(x));
}

void check_same_element(const Tensor *a, const Tensor *b) {
  if (a->element != b->element)
    refuse(a->t, "needs inputs of one element type, but has %s and %s", tensor_spelling(a), tensor_spelling(b));
}

Tensor *ranked_floats(const OnnxNode *n, int position, int least_rank, int most_rank) {
  float_input(n, position);
  return ranked_input(n, position, least_rank, most_rank);
}

Tensor *optional_like(const OnnxNode *n, int position, const Tensor *model, Numbers shape, const char *name) {
  Tensor *x = optional_input(n, position);
  if (!x) return NULL;
  check_same_element(model, x);
  require_shape(x, shape, name);
  return x;
}

bool wants_output(const OnnxNode *n, int position) {
  return position < n->output_count && *n->source->message->outputs[position];
}

void set_value_output(OnnxNode *n, int position, OnnxValue item) {
  if (wants_output(n, position)) n->source->outputs[position] = item;
}

void set_output(OnnxNode *n, int position, Tensor *x) { set_value_output(n, position, (OnnxValue){.tensor = x}); }

Tensor *unrounded_input(const OnnxNode *n, int position) {
  Tensor *x = input(n, position);
  return n->source->inputs[position].unrounded ? n->source->inputs[position].unrounded : x;
}

Tensor *give_unrounded(OnnxNode *n, Element element, Tensor *unrounded) {
  OnnxValue item = {.tensor = tensor_convert(element, unrounded),
                    .unrounded = elements[element].is_float ? unrounded : NULL};
  set_value_output(n, 0, item);
  return NULL;
}

// Attributes

bool find_word(const char *list, const char *word, int *position) {
  *position = 0;
  for (size_t length; list && *list; list += length + (list[length] == ' '), ++*position) {
    length = strcspn(list, " ");
    if (strncmp(list, word, length) == 0 && !word[length]) return true;
  }
  return false;
}

static const BoundAttribute *attribute_named(const OnnxNode *n, const char *name) {
  VEC_EACH (attribute, n->source->attributes)
    if (!strcmp(attribute->name, name)) return attribute;
  return NULL;
}

const BoundAttribute *find_attribute(const OnnxNode *n, const char *name, int type) {
  static const char *const kinds[] = {
      [ATTRIBUTE_REAL] = "a float",
      [ATTRIBUTE_INTEGER] = "an integer",
      [ATTRIBUTE_STRING] = "a string",
      [ATTRIBUTE_TENSOR] = "a tensor",
      [ATTRIBUTE_GRAPH] = "a graph",
      [ATTRIBUTE_REALS] = "a list of floats",
      [ATTRIBUTE_INTEGERS] = "a list of integers",
      [ATTRIBUTE_STRINGS] = "a list of strings",
      [ATTRIBUTE_SPARSE_TENSOR] = "a sparse tensor",
  };
  const BoundAttribute *attribute = attribute_named(n, name);
  if (!attribute) return NULL;
  const Onnx__Attribute *value = attribute->value;
  if (value->type != type || *value->reference || (type == ATTRIBUTE_TENSOR && !value->tensor) ||
      (type == ATTRIBUTE_SPARSE_TENSOR && !value->sparse_tensor))
    refuse(n->t, "needs the attribute '%s' to be %s", name, kinds[type]);
  return attribute;
}

// An absent attribute reads as an empty one.
static const Onnx__Attribute *value_of(const OnnxNode *n, const char *name, int type) {
  static const Onnx__Attribute empty = {0};
  const BoundAttribute *attribute = find_attribute(n, name, type);
  return attribute ? attribute->value : &empty;
}

bool has_attribute(const OnnxNode *n, const char *name) { return attribute_named(n, name) != NULL; }

int64_t integer(const OnnxNode *n, const char *name, int64_t absent) {
  return has_attribute(n, name) ? value_of(n, name, ATTRIBUTE_INTEGER)->integer : absent;
}

int64_t required_integer(const OnnxNode *n, const char *name) {
  if (!has_attribute(n, name)) refuse(n->t, "needs the attribute '%s'", name);
  return integer(n, name, 0);
}

int64_t positive_integer(const OnnxNode *n, const char *name, int64_t absent) {
  int64_t value = absent ? integer(n, name, absent) : required_integer(n, name);
  if (value < 1 || value > INT32_MAX) refuse(n->t, "needs '%s' from 1 to %d, but has %" PRId64, name, INT32_MAX, value);
  return value;
}

double real(const OnnxNode *n, const char *name, double absent) {
  return has_attribute(n, name) ? value_of(n, name, ATTRIBUTE_REAL)->real : absent;
}

static const char *text_of(const OnnxNode *n, const char *name, ProtobufCBinaryData bytes) {
  if (bytes.len && memchr(bytes.data, 0, bytes.len)) refuse(n->t, "the attribute '%s' has a NUL byte", name);
  return arena_printf(n->arena, "%.*s", (int)bytes.len, bytes.len ? (const char *)bytes.data : "");
}

const char *string(const OnnxNode *n, const char *name, const char *absent) {
  return has_attribute(n, name) ? text_of(n, name, value_of(n, name, ATTRIBUTE_STRING)->string) : absent;
}

int choice(const OnnxNode *n, const char *name, const char *choices) {
  const char *word = string(n, name, NULL);
  int position = 0;
  if (word && !find_word(choices, word, &position))
    refuse(n->t, "the attribute '%s' is '%.200s'; expected one of: %s", name, word, choices);
  return position;
}

IntegerList integers(const OnnxNode *n, const char *name) {
  const Onnx__Attribute *value = value_of(n, name, ATTRIBUTE_INTEGERS);
  return (IntegerList){value->integers, (int)value->n_integers};
}

RealList reals(const OnnxNode *n, const char *name) {
  const Onnx__Attribute *value = value_of(n, name, ATTRIBUTE_REALS);
  double *items = ARENA_NEW(n->arena, double, value->n_reals);
  for (size_t i = 0; i < value->n_reals; i++) items[i] = value->reals[i];
  return (RealList){items, (int)value->n_reals};
}

StringList strings(const OnnxNode *n, const char *name) {
  const Onnx__Attribute *value = value_of(n, name, ATTRIBUTE_STRINGS);
  const char **items = ARENA_NEW(n->arena, const char *, value->n_strings);
  for (size_t i = 0; i < value->n_strings; i++) items[i] = text_of(n, name, value->strings[i]);
  return (StringList){items, (int)value->n_strings};
}

Tensor *tensor_attribute(const OnnxNode *n, const char *name) {
  const Onnx__Tensor *tensor = value_of(n, name, ATTRIBUTE_TENSOR)->tensor;
  return tensor ? import_tensor(n->source->scope->im, tensor) : NULL;
}

Element element_attribute(const OnnxNode *n, const char *name, Element absent) {
  int64_t data_type = integer(n, name, 0);
  return data_type ? element_of_data_type(n->t, data_type) : absent;
}

// Inputs that hold sizes and other settings

int settings_count(const OnnxNode *n, int position, int most) {
  Tensor *x = input(n, position);
  int64_t count = tensor_count(x);
  if (count == DYNAMIC || count > most)
    refuse(n->t, "needs input %d to have a known length of at most %d, but has %s", position, most, tensor_spelling(x));
  return (int)count;
}

Number index_entry(Tensor *x, int64_t position) { return number_now(convert(INDEX, tensor_entry(x, position))); }
Number index_scalar(Tensor *x) { return number_now(convert(INDEX, tensor_only(x))); }

Number single_index(const OnnxNode *n, int position, Number absent) {
  return absent && !optional_input(n, position) ? absent : index_scalar(input(n, position));
}

Numbers index_input(const OnnxNode *n, int position) {
  Tensor *x = integer_input(n, position);
  Numbers list = {0};
  for (int count = settings_count(n, position, MAX_RANK); list.count < count;)
    numbers_push(&list, index_entry(x, list.count));
  return list;
}

bool is_constant(Tensor *x) {
  double value;
  return x->constant || !tensor_count(x) || (x->fill && number_as_real(x->fill, &value) && tensor_count(x) != DYNAMIC);
}

static int constant_count(const OnnxNode *n, int position) {
  if (!is_constant(input(n, position))) refuse(n->t, "needs input %d to be a constant", position);
  return settings_count(n, position, MAX_SETTINGS);
}

IntegerList constant_integers(const OnnxNode *n, int position) {
  int count = constant_count(n, position);
  int64_t *items = ARENA_NEW(n->arena, int64_t, count);
  for (int i = 0; i < count; i++) number_as_integer(convert(I64, tensor_entry(input(n, position), i)), &items[i]);
  return (IntegerList){items, count};
}

RealList constant_reals(const OnnxNode *n, int position) {
  int count = constant_count(n, position);
  double *items = ARENA_NEW(n->arena, double, count);
  for (int i = 0; i < count; i++) number_as_real(tensor_entry(input(n, position), i), &items[i]);
  return (RealList){items, count};
}

// Axes. Those that an input gives may be known only at run time, so they are Numbers, and whatever depends on them is a
// chain of choices. For constant axes all the choices fold.

Number wrapped(Number position, Number count) {
  position = convert(INDEX, position);
  return choose(less(position, 0), add(position, count), position);
}

int checked_axis(const OnnxNode *n, int64_t axis, int count) {
  if (axis < -count || axis >= count) refuse(n->t, "the axis %" PRId64 " is out of range for rank %d", axis, count);
  return (int)(axis < 0 ? axis + count : axis);
}

uint32_t checked_axes(const OnnxNode *n, IntegerList axes, int count) {
  uint32_t set = 0;
  for (int i = 0; i < axes.count; i++) {
    int axis = checked_axis(n, axes.items[i], count);
    if (set >> axis & 1) refuse(n->t, "has the axis %d twice", axis);
    set |= 1U << axis;
  }
  return set;
}

Numbers listed_indices(const OnnxNode *n, const char *name, int position) {
  if (!has_attribute(n, name)) return optional_input(n, position) ? index_input(n, position) : NO_NUMBERS;
  Numbers list = {0};
  IntegerList given = integers(n, name);
  for (int i = 0; i < given.count; i++) numbers_push(&list, number_index(n->t, given.items[i]));
  return list;
}

Numbers axes_of(const OnnxNode *n, int position, int count) {
  Numbers axes = listed_indices(n, "axes", position);
  if (axes.count > count) refuse(n->t, "has %d axes for rank %d", axes.count, count);
  for (int i = 0; i < axes.count; i++) {
    require(less(axes.items[i], count), "the axis {0} is out of range for rank %d", count);
    require(at_most(-count, axes.items[i]), "the axis {1} is out of range for rank %d", count);
    axes.items[i] = wrapped(axes.items[i], number_index(n->t, count));
    for (int j = 0; j < i; j++) require(inverse(equal(axes.items[i], axes.items[j])), "has an axis twice");
  }
  return axes;
}

Numbers leading_axes(TensorBuilder *t, int count) {
  Numbers axes = {0};
  while (axes.count < count) numbers_push(&axes, number_index(t, axes.count));
  return axes;
}

Number item_on_axis(Numbers axes, Numbers items, int dim, Number otherwise) {
  for (int k = 0; k < axes.count; k++) otherwise = choose(equal(axes.items[k], dim), items.items[k], otherwise);
  return otherwise;
}

Number has_axis(TensorBuilder *t, Numbers axes, int dim) {
  Number has = number_integer(t, BOOL, false);
  for (int k = 0; k < axes.count; k++) has = either(has, equal(axes.items[k], dim));
  return has;
}

Numbers places_off_axes(TensorBuilder *t, Numbers axes, int count) {
  Numbers places = {0};
  Number next = number_index(t, 0);
  for (int dim = 0; dim < count; dim++) {
    numbers_push(&places, choose(has_axis(t, axes, dim), -1, next));
    next = add(next, choose(has_axis(t, axes, dim), 0, 1));
  }
  return places;
}

Numbers sizes_off_axes(TensorBuilder *t, Numbers shape, Numbers axes) {
  Numbers places = places_off_axes(t, axes, shape.count), sizes = {0};
  while (sizes.count < shape.count - axes.count)
    numbers_push(&sizes, item_on_axis(places, shape, sizes.count, number_index(t, 1)));
  return sizes;
}
