#include "frontend/onnx/importer.h"

// Inputs and outputs

Item item_input(const Node *n, int position) {
  Item item = position < n->input_count ? n->source->inputs[position] : (Item){0};
  if (!item.tensor && !item.sequence) refuse(n->t, "needs input %d", position);
  return item;
}

Tensor *item_tensor(const Node *n, Item item) {
  if (item.sequence) refuse(n->t, "needs a tensor, but has a sequence");
  return item.tensor;
}

Tensor *input(const Node *n, int position) { return item_tensor(n, item_input(n, position)); }

Tensor *optional_input(const Node *n, int position) {
  return position < n->input_count ? item_tensor(n, n->source->inputs[position]) : NULL;
}

Tensor *float_input(const Node *n, int position) {
  Tensor *x = input(n, position);
  if (!elements[x->element].is_float)
    refuse(n->t, "needs floats as input %d, but has %s", position, tensor_spelling(x));
  return x;
}

Tensor *integer_input(const Node *n, int position) {
  Tensor *x = input(n, position);
  if (elements[x->element].is_float || x->element == BOOL)
    refuse(n->t, "needs integers as input %d, but has %s", position, tensor_spelling(x));
  return x;
}

Tensor *ranked_input(const Node *n, int position, int least_rank, int most_rank) {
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

bool wants_output(const Node *n, int position) {
  return position < n->output_count && *n->source->message->outputs[position];
}

void set_item_output(Node *n, int position, Item item) {
  if (wants_output(n, position)) n->source->outputs[position] = item;
}

void set_output(Node *n, int position, Tensor *x) { set_item_output(n, position, (Item){.tensor = x}); }

Tensor *unrounded_input(const Node *n, int position) {
  Tensor *x = input(n, position);
  return n->source->inputs[position].unrounded ? n->source->inputs[position].unrounded : x;
}

Tensor *give_unrounded(Node *n, Element element, Tensor *unrounded) {
  Item item = {.tensor = tensor_convert(element, unrounded),
               .unrounded = elements[element].is_float ? unrounded : NULL};
  set_item_output(n, 0, item);
  return NULL;
}

// Attributes

static const BoundAttribute *attribute_named(const Node *n, const char *name) {
  VEC_EACH (attribute, n->source->attributes)
    if (!strcmp(attribute->name, name)) return attribute;
  return NULL;
}

const BoundAttribute *find_attribute(const Node *n, const char *name, int type) {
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

// An absent one is empty.
static const Onnx__Attribute *value_of(const Node *n, const char *name, int type) {
  static const Onnx__Attribute empty = {0};
  const BoundAttribute *attribute = find_attribute(n, name, type);
  return attribute ? attribute->value : &empty;
}

bool has_attribute(const Node *n, const char *name) { return attribute_named(n, name) != NULL; }

int64_t integer(const Node *n, const char *name, int64_t absent) {
  return has_attribute(n, name) ? value_of(n, name, ATTRIBUTE_INTEGER)->integer : absent;
}

int64_t required_integer(const Node *n, const char *name) {
  if (!has_attribute(n, name)) refuse(n->t, "needs the attribute '%s'", name);
  return integer(n, name, 0);
}

double real(const Node *n, const char *name, double absent) {
  return has_attribute(n, name) ? value_of(n, name, ATTRIBUTE_REAL)->real : absent;
}

static const char *text_of(const Node *n, ProtobufCBinaryData bytes) {
  return arena_printf(n->arena, "%.*s", (int)bytes.len, bytes.len ? (const char *)bytes.data : "");
}

const char *string(const Node *n, const char *name, const char *absent) {
  return has_attribute(n, name) ? text_of(n, value_of(n, name, ATTRIBUTE_STRING)->string) : absent;
}

int choice(const Node *n, const char *name, const char *choices) {
  const char *word = string(n, name, NULL);
  int position = 0;
  if (word && !find_word(choices, word, &position))
    refuse(n->t, "the attribute '%s' is '%.200s'; expected one of: %s", name, word, choices);
  return position;
}

Integers integers(const Node *n, const char *name) {
  const Onnx__Attribute *value = value_of(n, name, ATTRIBUTE_INTEGERS);
  return (Integers){value->integers, (int)value->n_integers};
}

Reals reals(const Node *n, const char *name) {
  const Onnx__Attribute *value = value_of(n, name, ATTRIBUTE_REALS);
  double *items = ARENA_NEW(n->arena, double, value->n_reals);
  for (size_t i = 0; i < value->n_reals; i++) items[i] = value->reals[i];
  return (Reals){items, (int)value->n_reals};
}

Strings strings(const Node *n, const char *name) {
  const Onnx__Attribute *value = value_of(n, name, ATTRIBUTE_STRINGS);
  const char **items = ARENA_NEW(n->arena, const char *, value->n_strings);
  for (size_t i = 0; i < value->n_strings; i++) items[i] = text_of(n, value->strings[i]);
  return (Strings){items, (int)value->n_strings};
}

Tensor *tensor_attribute(const Node *n, const char *name) {
  const Onnx__Tensor *tensor = value_of(n, name, ATTRIBUTE_TENSOR)->tensor;
  return tensor ? import_tensor(n->source->scope->im, tensor) : NULL;
}

Element element_attribute(const Node *n, const char *name, Element absent) {
  int64_t data_type = integer(n, name, 0);
  return data_type ? element_of_data_type(n->t, data_type) : absent;
}

// Inputs that hold sizes and other settings

int settings_count(const Node *n, int position, int most) {
  Tensor *x = input(n, position);
  int64_t count = tensor_count(x);
  if (count == DYNAMIC || count > most)
    refuse(n->t, "needs input %d to have a known length of at most %d, but has %s", position, most, tensor_spelling(x));
  return (int)count;
}

Number index_entry(Tensor *x, int64_t position) { return number_now(convert(INDEX, tensor_entry(x, position))); }
Number index_scalar(Tensor *x) { return number_now(convert(INDEX, tensor_only(x))); }

Numbers index_input(const Node *n, int position) {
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

static int constant_count(const Node *n, int position) {
  if (!is_constant(input(n, position))) refuse(n->t, "needs input %d to be a constant", position);
  return settings_count(n, position, MAX_SETTINGS);
}

Integers constant_integers(const Node *n, int position) {
  int count = constant_count(n, position);
  int64_t *items = ARENA_NEW(n->arena, int64_t, count);
  for (int i = 0; i < count; i++) number_as_integer(convert(I64, tensor_entry(input(n, position), i)), &items[i]);
  return (Integers){items, count};
}

Reals constant_reals(const Node *n, int position) {
  int count = constant_count(n, position);
  double *items = ARENA_NEW(n->arena, double, count);
  for (int i = 0; i < count; i++) number_as_real(tensor_entry(input(n, position), i), &items[i]);
  return (Reals){items, count};
}
