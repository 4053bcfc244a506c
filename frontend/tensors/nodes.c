// Interns numbers as the nodes of a graph, and turns them into ops on demand. A node is built once for all the places
// that can see it. A size is hoisted to the block that defines its operands, so equal sizes are one value; any other
// node is built where it is first needed. A tensor of known elements is built on demand too, since its elements are
// numbers and a number may read it.
#include "frontend/tensors/internal.h"
#include "sair/analysis/analysis.h"

void refuse(TensorBuilder *t, const char *format, ...) {
  Text message = {.arena = t->arena};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&message, format, arguments);
  va_end(arguments);
  for (size_t i = 0; i < message.size; i++) // It may quote names, which may hold any bytes.
    if ((unsigned char)message.chars[i] < ' ') message.chars[i] = '?';
  diag_error(t->b.context->diags, t->b.loc, "%s", text_string(&message));
  longjmp(t->refused, 1);
}

// Elements

const ElementInfo elements[INDEX + 1] = {
    [BOOL] = {"bool", 1, false, true, BOOL}, [I2] = {"i2", 2, false, false, I8},
    [I4] = {"i4", 4, false, false, I8},      [I8] = {"i8", 8, false, false, I8},
    [I16] = {"i16", 16, false, false, I16},  [I32] = {"i32", 32, false, false, I32},
    [I64] = {"i64", 64, false, false, I64},  [U2] = {"u2", 2, false, true, U8},
    [U4] = {"u4", 4, false, true, U8},       [U8] = {"u8", 8, false, true, U8},
    [U16] = {"u16", 16, false, true, U16},   [U32] = {"u32", 32, false, true, U32},
    [U64] = {"u64", 64, false, true, U64},   [F16] = {"f16", 16, true, false, F32},
    [BF16] = {"bf16", 16, true, false, F32}, [F32] = {"f32", 32, true, false, F32},
    [F64] = {"f64", 64, true, false, F64},   [INDEX] = {"index", 64, false, false, INDEX},
};

const Type *element_ir_type(TensorBuilder *t, Element element) {
  static const TypeKind floats[] = {[F16] = TYPE_F16, [BF16] = TYPE_BF16, [F32] = TYPE_F32, [F64] = TYPE_F64};
  if (elements[element].is_float) return type_float(t->b.context, floats[element]);
  if (element == INDEX) return type_index(t->b.context);
  return type_integer(t->b.context, element_is_sub_byte(element) ? 8 : elements[element].bits);
}

// Blocks

bool block_is_open(const TensorBuilder *t, const Block *block) {
  for (const Block *open = t->b.block; block && open; open = block_parent(open)->block)
    if (open == block) return true;
  return false;
}

// Moves the builder out to `block`, just before the op that holds it. Returns where the builder was.
static Builder move_out_to(TensorBuilder *t, Block *block) {
  Builder before = t->b;
  if (!block_is_open(t, block)) refuse(t, "uses a value outside the loop or branch that defines it");
  while (t->b.block != block) {
    t->b.before = block_parent(t->b.block);
    t->b.block = t->b.before->block;
  }
  return before;
}

// One of the two blocks lies inside the other.
static Block *inner_of(Block *a, Block *b) {
  for (const Block *block = a; block; block = block_parent(block)->block)
    if (block == b) return a;
  return b;
}

// Interning

// Every walk of a number recurses. So a number that is deeper than usual is computed at once, where that is safe, and
// its value takes its place.
enum { USUAL_DEPTH = 24, MAX_DEPTH = 512 };

static bool read_may_fault(const NumberKey *read) {
  for (int dim = 0; dim < read->count; dim++) {
    Number subscript = read->operands[dim], size = read->tensor->shape.items[dim];
    if (!number_is_constant(subscript) || !number_is_constant(size) ||
        (uint64_t)subscript->key.constant >= (uint64_t)size->key.constant)
      return true;
  }
  return false;
}

// The divisor of an INDEX is never 0.
static bool op_may_fault(const NumberKey *key) {
  if (!(op_infos[key->op].traits & MAY_FAIL) || key->element == INDEX) return false;
  return !number_is_constant(key->operands[1]) || key->operands[1]->key.constant <= 0;
}

// Fills in what follows from the key: a node inherits each property from its operands.
static void derive_properties(struct NumberNode *x) {
  const NumberKey *key = &x->key;
  x->is_open = key->kind == NUMBER_LOOP || key->kind == NUMBER_VARIABLE;
  x->has_reads = key->kind == NUMBER_READ;
  x->may_fault = x->has_reads ? read_may_fault(key) : key->kind == NUMBER_OP && op_may_fault(key);
  x->home = x->has_reads ? key->tensor->block : key->kind == NUMBER_VALUE ? value_block(key->value) : x->t->entry;
  for (int i = 0; i < key->count && !number_is_constant(x); i++) {
    Number operand = key->operands[i];
    x->depth = (int)max_int(x->depth, operand->depth + 1);
    if (number_is_leaf(x)) continue;
    x->is_open |= operand->is_open;
    x->has_reads |= operand->has_reads;
    x->may_fault |= operand->may_fault;
    x->home = inner_of(x->home, operand->home);
  }
}

static const void *interned(TensorBuilder *t, const void *items, int64_t count, size_t size) {
  return items && count ? interner_add(&t->keys, items, count * size) : NULL;
}

Number number_intern(TensorBuilder *t, NumberKey key, Range range) {
  key.operands = interned(t, key.operands, key.count, sizeof(Number));
  key.coefficients = interned(t, key.coefficients, key.count, sizeof(int64_t));
  const void *address = interned(t, &key, 1, sizeof key);
  struct NumberNode *x = map_get(&t->numbers, address);
  if (!x) {
    x = ARENA_NEW(t->arena, struct NumberNode, 1);
    *x = (struct NumberNode){key, t, ++t->number_count, .range = range, .state = ARENA_NEW(t->arena, NumberState, 1)};
    derive_properties(x);
    map_put(&t->numbers, address, x);
  }
  if (x->depth > MAX_DEPTH) refuse(t, "needs a formula that is deeper than the limit of %d", MAX_DEPTH);
  if (x->depth <= USUAL_DEPTH || x->is_open || x->may_fault || number_is_leaf(x)) return x;
  return number_of_value(t, key.element, number_value(x));
}

Number number_constant(TensorBuilder *t, Element element, Scalar bits) {
  if (!elements[element].is_float) bits = sign_extend(bits, element_is_sub_byte(element) ? 8 : elements[element].bits);
  return number_intern(t, (NumberKey){NUMBER_CONSTANT, element, .constant = bits}, ANY_INTEGER);
}

Number number_failed(Number left, Number right) {
  NumberKey key = {NUMBER_CONSTANT, BOOL, .count = 2, .operands = (Number[]){left, right}};
  return number_intern(left->t, key, ANY_INTEGER);
}

Number number_of_value(TensorBuilder *t, Element element, Value *value) {
  Scalar bits;
  if (value_constant(value, &bits)) return number_constant(t, element, bits);
  return number_intern(t, (NumberKey){NUMBER_VALUE, element, .value = value}, ANY_INTEGER);
}

Number number_fresh(TensorBuilder *t, NumberKind kind, Element element, Number operand_or_null) {
  NumberKey key = {kind, element, .count = operand_or_null != NULL, .constant = t->number_count};
  key.operands = &operand_or_null;
  return number_intern(t, key, ANY_INTEGER);
}

Number number_raw(OpKind op, int predicate, Element element, const Number *operands, int count) {
  TensorBuilder *t = operands[0]->t;
  Scalar bits[3] = {0}, result;
  bool folds = !kind_has_formula(op);
  for (int i = 0; i < count; i++) {
    folds &= number_is_constant(operands[i]);
    bits[i] = operands[i]->key.constant;
  }
  if (folds) {
    Calculation calculation = {op, predicate, element_ir_type(t, operands[count - 1]->key.element),
                               element_ir_type(t, element)};
    if (calculation_evaluate(&calculation, bits, &result)) return number_constant(t, element, result);
  }
  return number_intern(t, (NumberKey){NUMBER_OP, element, op, predicate, count, .operands = operands}, ANY_INTEGER);
}

TensorBuilder *number_builder(Number x) { return x->t; }
Element number_element(Number x) { return x->key.element; }

enum { MAX_EQUALITY_CHAIN = 16 };

Number number_leader(Number x) {
  for (int i = 0; i < MAX_EQUALITY_CHAIN && block_is_open(x->t, x->state->same_in); i++) x = x->state->same;
  return x;
}

bool known_equal(Number a, Number b) { return number_leader(a) == number_leader(b); }

Linear index_linear(Number x) {
  if (number_is_constant(x)) return linear_constant(x->key.constant);
  if (x->key.kind != NUMBER_SUM) return linear_variable(x);
  Linear sum = linear_constant(x->key.constant);
  for (; sum.count < x->key.count; sum.count++)
    sum.terms[sum.count] = (LinearTerm){{number_operand(x, sum.count)}, x->key.coefficients[sum.count]};
  return sum;
}

// Numbers to ops

static Value *build_guard(Number x) {
  Builder *b = &x->t->b;
  Op *branch =
      build_if_begin(b, number_value(number_operand(x, 0)), (const Type *[]){element_ir_type(x->t, x->key.element)}, 1);
  build_else(b, branch, (Value *[]){number_value(number_operand(x, 1))});
  build_if_end(b, branch, (Value *[]){number_value(number_operand(x, 2))});
  return branch->results;
}

static Value *build_sum(Number x, Value *const *operands) {
  Linear sum = index_linear(x);
  for (int i = 0; i < sum.count; i++) sum.terms[i].value = operands[i];
  return build_linear(&x->t->b, &sum);
}

// Builds the op of `x` on the values of its operands.
static Value *build_from(Number x, Value *const *operands) {
  Builder *b = &x->t->b;
  const NumberKey *key = &x->key;
  if (key->kind == NUMBER_SUM) return build_sum(x, operands);
  if (key->kind == NUMBER_READ) return build_tensor_extract(b, tensor_value(key->tensor), operands);
  if (key->kind == NUMBER_PRODUCT) {
    Value *product = operands[0];
    for (int i = 1; i < key->count; i++) product = build_binary(b, OP_MULI, product, operands[i]);
    return product;
  }
  const Type *type = element_ir_type(x->t, key->element);
  if (op_infos[key->op].syntax == SYNTAX_CAST) return build_cast(b, key->op, operands[0], type);
  if (op_infos[key->op].syntax == SYNTAX_COMPARE) return build_compare(b, key->predicate, operands[0], operands[1]);
  return build_elementwise(b, key->op, operands, (int)key->count, type, NULL);
}

static Value *build_number(Number x) {
  TensorBuilder *t = x->t;
  if (number_is_constant(x)) return build_constant(&t->b, element_ir_type(t, x->key.element), x->key.constant);
  if (x->key.kind == NUMBER_VALUE) return x->key.value;
  if (number_is_leaf(x)) refuse(t, "uses a loop outside its formula");
  if (x->key.kind == NUMBER_GUARD) return build_guard(x);
  Value **operands = ARENA_NEW(t->arena, Value *, x->key.count);
  for (int i = 0; i < x->key.count; i++) operands[i] = number_value(number_operand(x, i));
  return build_from(x, operands);
}

// A constant is cheap to build anywhere, and a read of data stays near its use, unless it gives a size.
bool number_is_hoisted(Number x) {
  return !x->is_open && !x->may_fault && !number_is_constant(x) && (!x->has_reads || x->key.element == INDEX);
}

Value *number_value(Number x) {
  TensorBuilder *t = x->t;
  if (x->state->value && block_is_open(t, value_block(x->state->value))) return x->state->value;
  Builder here = move_out_to(t, number_is_hoisted(x) ? x->home : t->b.block);
  x->state->value = build_number(x);
  t->b = here;
  return x->state->value;
}

Number number_now(Number x) {
  return x->has_reads || x->may_fault ? number_of_value(x->t, x->key.element, number_value(x)) : x;
}

bool number_is_visible(Number x) { return block_is_open(x->t, x->home); }

// Tensors to ops

int64_t tensor_count(const Tensor *x) {
  int64_t count = 1;
  for (int dim = 0; dim < rank(x); dim++) count = dynamic_product(count, static_size(x->shape.items[dim]));
  return count;
}

const Type *tensor_type(TensorBuilder *t, Element element, Numbers shape) {
  int64_t sizes[MAX_RANK];
  for (int dim = 0; dim < shape.count; dim++) sizes[dim] = static_size(shape.items[dim]);
  return type_tensor(t->b.context, element_ir_type(t, element), sizes, shape.count);
}

Value *build_empty(const Tensor *x) {
  Value *sizes[MAX_RANK];
  int count = 0;
  for (int dim = 0; dim < rank(x); dim++)
    if (!number_is_constant(x->shape.items[dim])) sizes[count++] = number_value(x->shape.items[dim]);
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
