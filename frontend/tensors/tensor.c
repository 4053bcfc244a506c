// Makes tensors, and reads their elements. One whose elements are known becomes an op only when an op needs it.
#include "frontend/tensors/internal.h"

#include "sair/dialects/dialects.h"

#define MAX_TENSOR_ELEMENTS (INT64_MAX / 8)

Number size(const Tensor *x, int dim) {
  if (dim < -rank(x) || dim >= rank(x)) refuse(x->t, "needs more dimensions than %s has", tensor_spelling(x));
  return x->shape.items[dim < 0 ? dim + rank(x) : dim];
}

static int64_t static_size(Number size) { return size && number_is_constant(size) ? size->key.constant : DYNAMIC; }

int64_t tensor_count(const Tensor *x) {
  int64_t count = 1;
  for (int dim = 0; dim < rank(x); dim++) count = dynamic_product(count, static_size(x->shape.items[dim]));
  return count;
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

const Type *tensor_type(TensorBuilder *t, Element element, Numbers shape) {
  int64_t sizes[MAX_RANK];
  for (int dim = 0; dim < shape.count; dim++) sizes[dim] = static_size(shape.items[dim]);
  return type_tensor(t->b.context, element_ir_type(t, element), sizes, shape.count);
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

static Value *build_empty(const Tensor *x) {
  Value *sizes[MAX_RANK];
  int count = 0;
  for (int dim = 0; dim < rank(x); dim++)
    if (!number_is_constant(size(x, dim))) sizes[count++] = number_value(size(x, dim));
  return build_simple(&x->t->b, OP_TENSOR_EMPTY, sizes, count, tensor_type(x->t, x->element, x->shape))->results;
}

static Value *build_filled(const Tensor *x) {
  Builder *b = &x->t->b;
  Value *operands[] = {number_value(x->fill), NULL};
  operands[1] = build_empty(x);
  Op *fill = build_generic_begin(b, op_infos[OP_LINALG_FILL].name, operands, 2, NULL);
  fill->kind = OP_LINALG_FILL;
  op_set_attr(b->context, fill, "indexing_maps", NULL);
  return build_generic_end(b, fill, linalg_argument(fill, 0));
}

static Value *build_known(const Tensor *x) {
  TensorBuilder *t = x->t;
  if (x->fill) return build_filled(x);
  if (x->constant) {
    Op *constant = build_simple(&t->b, OP_CONSTANT, NULL, 0, x->constant->type);
    op_set_attr(t->b.context, constant, "value", x->constant);
    return constant->results;
  }
  int count = (int)tensor_count(x);
  Value **entries = ARENA_NEW(t->arena, Value *, count);
  for (int i = 0; i < count; i++) entries[i] = number_value(x->entries[i]);
  return build_simple(&t->b, OP_TENSOR_FROM_ELEMENTS, entries, count, tensor_type(t, x->element, x->shape))->results;
}

Value *tensor_value(Tensor *x) {
  Builder here = move_out_to(x->t, x->block);
  if (!x->value) x->value = build_known(x);
  x->t->b = here;
  return x->value;
}

Value *tensor_value_as(Tensor *x, const Type *type) { return build_retyped(&x->t->b, tensor_value(x), type); }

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

// Reads

bool subscript_is_inside(Number subscript, Number size) {
  if (subscript->key.kind == NUMBER_LOOP && known_equal(loop_extent(subscript), size)) return true;
  return index_is_at_least(subscript, 0) && number_is(less(subscript, size), true);
}

// Null unless the subscripts are sure to lie inside, since a read outside must stay to be a fault.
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
    inside = both(inside, both(at_most(0, subscript), less(subscript, size(x, dim))));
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
