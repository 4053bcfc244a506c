// Makes tensors, and reads and writes their elements. A tensor whose elements are known keeps them as numbers, so a
// read of it folds:
//   AT(tensor_vector([batch, 12]), 0)      →      batch
#include "frontend/tensors/internal.h"

#define MAX_TENSOR_ELEMENTS (INT64_MAX / 8)

// Lists of numbers

void numbers_push(Numbers *list, Number x) {
  if (list->count == MAX_RANK) refuse(x->t, "needs more dimensions or loops than the limit of %d", MAX_RANK);
  list->items[list->count++] = x;
}

Numbers numbers_join(Numbers head, Numbers tail) {
  for (int i = 0; i < tail.count; i++) numbers_push(&head, tail.items[i]);
  return head;
}

Numbers numbers_part(Numbers list, int begin, int end) {
  Numbers part = {0};
  for (int i = begin; i < end; i++) numbers_push(&part, list.items[i]);
  return part;
}

Numbers numbers_with(Numbers list, int position, Number x) {
  list.items[position] = x;
  return list;
}

Numbers numbers_insert(Numbers list, int position, Number x) {
  Numbers head = numbers_part(list, 0, position);
  numbers_push(&head, x);
  return numbers_join(head, numbers_part(list, position, list.count));
}

Numbers numbers_without(Numbers list, int position) { return numbers_select(list, ~(1U << position)); }

Numbers numbers_select(Numbers list, uint32_t set) {
  Numbers selected = {0};
  for (int i = 0; i < list.count; i++)
    if (set >> i & 1) numbers_push(&selected, list.items[i]);
  return selected;
}

Numbers numbers_repeat(Number x, int count) {
  Numbers list = {0};
  while (list.count < count) numbers_push(&list, x);
  return list;
}

Number numbers_product(TensorBuilder *t, Numbers list) {
  Number product = number_index(t, 1);
  for (int i = 0; i < list.count; i++) product = mul(product, list.items[i]);
  return product;
}

Number loop_over(Number extent) { return number_fresh(extent->t, NUMBER_LOOP, INDEX, checked_size(extent)); }

Numbers loops_over(Numbers extents) {
  for (int i = 0; i < extents.count; i++) extents.items[i] = loop_over(extents.items[i]);
  return extents;
}

Number loop_extent(Number loop) {
  if (loop->key.kind != NUMBER_LOOP) refuse(loop->t, "takes another number for a loop");
  return number_operand(loop, 0);
}

Numbers loop_extents(Numbers loops) {
  for (int i = 0; i < loops.count; i++) loops.items[i] = loop_extent(loops.items[i]);
  return loops;
}

// Shapes

Number size(const Tensor *x, int dim) {
  if (dim < -rank(x) || dim >= rank(x)) refuse(x->t, "needs more dimensions than %s has", tensor_spelling(x));
  return x->shape.items[dim < 0 ? dim + rank(x) : dim];
}

const char *tensor_spelling(const Tensor *x) {
  Text text = {.arena = x->t->arena};
  text_printf(&text, "%s[", elements[x->element].name);
  for (int dim = 0; dim < rank(x); dim++) {
    int64_t size = static_size(x->shape.items[dim]);
    text_add(&text, dim ? ", " : "");
    text_add(&text, size == DYNAMIC ? "?" : arena_printf(text.arena, "%lld", (long long)size));
  }
  text_add(&text, "]");
  return text_string(&text);
}

Tensor *tensor_make(TensorBuilder *t, Element element, Numbers shape) {
  Tensor *x = ARENA_COPY(t->arena, Tensor, (&(Tensor){t, element, shape, .block = t->b.block}), 1);
  int64_t count = 1;
  for (int dim = 0; dim < shape.count; dim++) {
    int64_t size = static_size(checked_size(shape.items[dim]));
    if (size > 0 && (__builtin_mul_overflow(count, size, &count) || count > MAX_TENSOR_ELEMENTS))
      refuse(t, "gives %s, which has more than 2^60 elements", tensor_spelling(x));
  }
  return x;
}

// To and from the IR

Builder *ir_builder(TensorBuilder *t) { return &t->b; }

static Value *build_retyped(Builder *b, Value *value, const Type *type) {
  return value->type == type ? value : build_simple(b, OP_TENSOR_CAST, &value, 1, type)->results;
}

Number dimension_of(TensorBuilder *t, Value *tensor, int dim, int64_t greatest) {
  if (tensor->type->sizes[dim] != DYNAMIC) return number_index(t, tensor->type->sizes[dim]);
  Value *position = build_index(&t->b, dim);
  Value *size = build_simple(&t->b, OP_TENSOR_DIM, (Value *[]){tensor, position}, 2, position->type)->results;
  return number_intern(t, (NumberKey){NUMBER_VALUE, INDEX, .value = size}, (Range){0, greatest});
}

Tensor *tensor_of_value(TensorBuilder *t, Element element, Numbers shape, Value *value) {
  for (int dim = 0; dim < shape.count; dim++)
    if (!shape.items[dim]) shape.items[dim] = dimension_of(t, value, dim, MAX_TENSOR_ELEMENTS);
  Tensor *x = tensor_make(t, element, shape);
  x->value = build_retyped(&t->b, value, tensor_type(t, element, shape));
  return x;
}

Value *tensor_value_as(Tensor *x, const Type *type) { return build_retyped(&x->t->b, tensor_value(x), type); }

int mixed_operands_add(MixedOperands *list, const char *name, Numbers numbers) {
  Context *context = list->t->b.context;
  int64_t entries[MAX_RANK];
  int before = list->count;
  for (int i = 0; i < numbers.count; i++) {
    if (number_as_integer(numbers.items[i], &entries[i]) && entries[i] != DYNAMIC) continue;
    entries[i] = DYNAMIC;
    list->values[list->count++] = number_value(numbers.items[i]);
  }
  list->attrs = dict_set(context, list->attrs, name, attr_i64s(context, entries, numbers.count));
  return list->count - before;
}

// Sources

Tensor *tensor_empty(TensorBuilder *t, Element element, Numbers shape) {
  Tensor *x = tensor_make(t, element, shape);
  x->value = build_empty(x);
  return x;
}

Tensor *tensor_fill(Element element, Numbers shape, Number value) {
  Tensor *x = tensor_make(value->t, element, shape);
  x->fill = number_now(convert(element, value));
  return x;
}

Tensor *tensor_constant(TensorBuilder *t, Element element, const Attr *dense) {
  Numbers shape = {0};
  for (int dim = 0; dim < dense->type->rank; dim++) numbers_push(&shape, number_index(t, dense->type->sizes[dim]));
  Tensor *x = tensor_make(t, element, shape);
  x->block = t->entry;
  if (tensor_count(x) > 1)
    x->constant = dense;
  else
    x->fill = number_constant(t, element, tensor_count(x) ? dense_element(dense, 0) : 0);
  return x;
}

Tensor *tensor_table(TensorBuilder *t, Element element, Numbers shape, const void *bytes) {
  const Type *type = tensor_type(t, element, shape);
  size_t size = tensor_count(tensor_make(t, element, shape)) * type_bytes(type->element);
  if (!size) return tensor_fill(element, shape, number_constant(t, element, 0));
  return tensor_constant(t, element, attr_dense(t->b.context, type, bytes, size));
}

Tensor *tensor_of_entries(TensorBuilder *t, Element element, Numbers shape, const Number *entries) {
  Tensor *x = tensor_make(t, element, shape);
  int64_t count = tensor_count(x);
  const Type *type = element_ir_type(t, element);
  if (count <= 1) return tensor_fill(element, shape, count ? entries[0] : number_constant(t, element, 0));
  char *bytes = ARENA_NEW(t->arena, char, count *type_bytes(type));
  for (int64_t i = 0; i < count && !x->entries; i++) {
    if (!number_is_constant(entries[i])) x->entries = entries;
    scalar_store(type, bytes + i * type_bytes(type), entries[i]->key.constant);
  }
  return x->entries ? x : tensor_table(t, element, shape, bytes);
}

Tensor *tensor_vector(TensorBuilder *t, Element element, const Number *entries, int count) {
  Number *own = ARENA_NEW(t->arena, Number, count);
  for (int i = 0; i < count; i++) own[i] = number_now(convert(element, entries[i]));
  return tensor_of_entries(t, element, NUMBERS(number_index(t, count)), own);
}

// Elements

bool subscript_is_inside(Number subscript, Number size) {
  if (subscript->key.kind == NUMBER_LOOP && known_equal(loop_extent(subscript), size)) return true;
  return index_is_at_least(subscript, 0) && number_is(less(subscript, size), true);
}

// Returns null unless the subscripts are sure to lie inside, since a read outside must remain a fault.
static Number known_element(Tensor *x, const Number *subscripts) {
  int64_t position = 0;
  bool is_uniform = x->fill || (x->constant && dense_is_splat(x->constant));
  for (int dim = 0; dim < rank(x); dim++) {
    if ((!is_uniform && !number_is_constant(subscripts[dim])) || !subscript_is_inside(subscripts[dim], size(x, dim)))
      return NULL;
    if (!is_uniform) position = position * size(x, dim)->key.constant + subscripts[dim]->key.constant;
  }
  if (x->constant) return number_constant(x->t, x->element, dense_element(x->constant, position));
  return x->fill ? x->fill : x->entries[position];
}

Number tensor_read(Tensor *x, const Number *subscripts) {
  Number known = tensor_is_known(x) ? known_element(x, subscripts) : NULL;
  NumberKey key = {NUMBER_READ, x->element, .count = rank(x), .operands = subscripts, .tensor = x};
  return known ? known : number_intern(x->t, key, ANY_INTEGER);
}

static void check_subscripts(const Tensor *x, Numbers subscripts) {
  if (subscripts.count != rank(x))
    refuse(x->t, "needs %d dimensions, but has %s", subscripts.count, tensor_spelling(x));
}

Number at(Tensor *x, Numbers subscripts) {
  check_subscripts(x, subscripts);
  for (int dim = 0; dim < rank(x); dim++) subscripts.items[dim] = convert(INDEX, subscripts.items[dim]);
  return convert(elements[x->element].computed, tensor_read(x, subscripts.items));
}

Number at_or(Tensor *x, Numbers subscripts, Number otherwise) {
  check_subscripts(x, subscripts);
  Number inside = number_integer(x->t, BOOL, true);
  for (int dim = 0; dim < rank(x); dim++) {
    Number subscript = convert(INDEX, subscripts.items[dim]);
    inside = both(inside, lies_within(subscript, size(x, dim)));
  }
  return guarded(inside, at(x, subscripts), otherwise);
}

Number tensor_entry(Tensor *x, int64_t position) {
  if (position >= tensor_count(x))
    refuse(x->t, "needs at least %lld elements, but has %s", (long long)position + 1, tensor_spelling(x));
  Numbers subscripts = x->shape;
  for (int dim = rank(x) - 1; dim >= 0; position /= size(x, dim--)->key.constant)
    subscripts.items[dim] = number_index(x->t, position % size(x, dim)->key.constant);
  return at(x, subscripts);
}

Number tensor_only(Tensor *x) {
  require(equal(numbers_product(x->t, x->shape), 1), "needs one element, but has %s", tensor_spelling(x));
  return at(x, numbers_repeat(number_index(x->t, 0), rank(x)));
}

Tensor *tensor_set(Tensor *x, Numbers subscripts, Number value) {
  check_subscripts(x, subscripts);
  Value *indices[MAX_RANK], *element = number_value(convert(x->element, value));
  for (int dim = 0; dim < rank(x); dim++) indices[dim] = number_value(convert(INDEX, subscripts.items[dim]));
  Value *whole = tensor_value(x);
  return tensor_of_value(x->t, x->element, x->shape, build_tensor_insert(&x->t->b, element, whole, indices));
}
