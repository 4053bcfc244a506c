// Makes numbers: picks the op that suits the element, and folds constants. sizes.c does the algebra of INDEX.
#include "frontend/tensors/internal.h"

#include "sair/dialects/dialects.h"

#include <math.h>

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

static bool is_sub_byte(Element element) { return element != BOOL && elements[element].bits < 8; }

const Type *element_ir_type(TensorBuilder *t, Element element) {
  static const TypeKind floats[] = {[F16] = TYPE_F16, [BF16] = TYPE_BF16, [F32] = TYPE_F32, [F64] = TYPE_F64};
  if (elements[element].is_float) return type_float(t->b.context, floats[element]);
  if (element == INDEX) return type_index(t->b.context);
  return type_integer(t->b.context, is_sub_byte(element) ? 8 : elements[element].bits);
}

// Interning

// Every walk of a number recurses, so a deep one is cut short by computing it, where that is safe.
enum { USUAL_DEPTH = 24, MAX_DEPTH = 512 };

static Block *inner_of(Block *a, Block *b) {
  for (const Block *block = a; block; block = block_parent(block)->block)
    if (block == b) return a;
  return b;
}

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

static void describe(struct NumberNode *x) {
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
    describe(x);
    map_put(&t->numbers, address, x);
  }
  if (x->depth > MAX_DEPTH) refuse(t, "needs a formula that is deeper than the limit of %d", MAX_DEPTH);
  if (x->depth <= USUAL_DEPTH || x->is_open || x->may_fault || number_is_leaf(x)) return x;
  return number_of_value(t, key.element, number_value(x));
}

Number number_constant(TensorBuilder *t, Element element, Scalar bits) {
  if (!elements[element].is_float) bits = sign_extend(bits, is_sub_byte(element) ? 8 : elements[element].bits);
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

// Constants

Number number_index(TensorBuilder *t, int64_t value) { return number_constant(t, INDEX, value); }

Number number_integer(TensorBuilder *t, Element element, int64_t value) {
  if (elements[element].is_float) return number_real(t, element, (double)value);
  return number_constant(t, element, element == BOOL ? value != 0 : value);
}

Number number_real(TensorBuilder *t, Element element, double value) {
  if (!elements[element].is_float) return convert(element, number_real(t, F64, value));
  return number_constant(t, element, scalar_from_double(element_ir_type(t, element), value));
}

Number number_lowest(TensorBuilder *t, Element element) {
  if (elements[element].is_float) return number_real(t, element, -INFINITY);
  return number_constant(t, element, elements[element].is_unsigned ? 0 : INT64_MIN >> (64 - elements[element].bits));
}

Number number_highest(TensorBuilder *t, Element element) {
  const ElementInfo *info = &elements[element];
  if (info->is_float) return number_real(t, element, INFINITY);
  return number_constant(t, element, (Scalar)(UINT64_MAX >> (64 - info->bits + !info->is_unsigned)));
}

TensorBuilder *number_builder(Number x) { return x->t; }
Element number_element(Number x) { return x->key.element; }

bool number_as_integer(Number x, int64_t *value) {
  const ElementInfo *info = &elements[x->key.element];
  if (!number_is_constant(x) || info->is_float) return false;
  *value = info->is_unsigned ? (int64_t)zero_extend(x->key.constant, info->bits) : x->key.constant;
  return true;
}

bool number_as_real(Number x, double *value) {
  if (!number_is_constant(x)) return false;
  *value = scalar_to_double(element_ir_type(x->t, F64), convert(F64, x)->key.constant);
  return true;
}

bool number_is(Number x, int64_t value) {
  int64_t integer;
  double real;
  return number_as_integer(x, &integer) ? integer == value : number_as_real(x, &real) && real == (double)value;
}

// Conversions

static Number cast(OpKind op, Element element, Number x) {
  bool is_same = element_ir_type(x->t, element) == element_ir_type(x->t, x->key.element);
  if (is_same && number_is_constant(x)) return number_constant(x->t, element, x->key.constant);
  return number_raw(op, 0, element, &x, 1);
}

Number reinterpret(Element element, Number x) {
  if (elements[element].bits != elements[x->key.element].bits || is_sub_byte(element))
    refuse(x->t, "cannot read the bits of %s as %s", elements[x->key.element].name, elements[element].name);
  return element == x->key.element ? x : cast(OP_BITCAST, element, x);
}

static Number convert_to_sub_byte(Element element, Number x) {
  int spare = 8 - elements[element].bits;
  Number high = apply2(OP_SHLI, convert(elements[element].computed, x), spare);
  return cast(OP_BITCAST, element, apply2(elements[element].is_unsigned ? OP_SHRUI : OP_SHRSI, high, spare));
}

// Whether `x` is a number of type `element`, converted without loss.
static bool is_widened(Number x, Element element) {
  bool is_lossless = number_is_op(x, OP_EXTF) || number_is_op(x, OP_EXTSI) || number_is_op(x, OP_EXTUI) ||
                     number_is_op(x, OP_INDEX_CAST) || (number_is_op(x, OP_BITCAST) && is_sub_byte(element));
  return is_lossless && number_operand(x, 0)->key.element == element;
}

Number convert(Element element, Number x) {
  Element from = x->key.element;
  const ElementInfo *old = &elements[from], *new = &elements[element];
  if (from == element) return x;
  if (is_widened(x, element)) return number_operand(x, 0);
  if (is_sub_byte(from)) return convert(element, cast(OP_BITCAST, old->computed, x));
  if (is_sub_byte(element)) return convert_to_sub_byte(element, x);
  if (element == BOOL) return inverse(equal(x, 0));
  if (from == I32 && index_behind(x)) return convert(element, index_behind(x));
  if (from == INDEX || element == INDEX)
    return from == I64 || element == I64 ? cast(OP_INDEX_CAST, element, x) : convert(element, convert(I64, x));
  if (old->is_float && new->is_float && old->bits == new->bits) return convert(element, convert(F32, x));
  if (old->is_float && new->is_float) return cast(old->bits < new->bits ? OP_EXTF : OP_TRUNCF, element, x);
  if (old->is_float) return cast(new->is_unsigned ? OP_FPTOUI : OP_FPTOSI, element, x);
  if (new->is_float) return cast(old->is_unsigned ? OP_UITOFP : OP_SITOFP, element, x);
  if (old->bits >= new->bits) return cast(old->bits > new->bits ? OP_TRUNCI : OP_BITCAST, element, x);
  return cast(old->is_unsigned ? OP_EXTUI : OP_EXTSI, element, x);
}

// Operators

static Number operand_as(TensorBuilder *t, Element element, Operand x) {
  if (!x.number) return x.is_real ? number_real(t, element, x.real) : number_integer(t, element, x.integer);
  if (x.number->key.element != element)
    refuse(t, "needs operands of one type, but has %s and %s", elements[element].name,
           elements[x.number->key.element].name);
  return x.number;
}

static void resolve_pair(Operand left, Operand right, Number pair[static 2]) {
  Number model = left.number ? left.number : right.number;
  pair[0] = operand_as(model->t, model->key.element, left);
  pair[1] = operand_as(model->t, model->key.element, right);
}

static Number checked_op(OpKind kind, const Number *operands, int count) {
  const ElementInfo *info = &elements[operands[0]->key.element];
  if ((op_infos[kind].types == TYPES_FLOAT) != info->is_float)
    refuse(operands[0]->t, "needs %s, but has %s", info->is_float ? "integers" : "floats", info->name);
  return number_raw(kind, 0, operands[0]->key.element, operands, count);
}

Number apply(OpKind kind, Number x) { return checked_op(kind, &x, 1); }

Number number_apply(OpKind kind, Operand left, Operand right) {
  Number pair[2];
  resolve_pair(left, right, pair);
  return checked_op(kind, pair, 2);
}

// For floats, signed and unsigned integers.
static const struct {
  OpKind kinds[3];
  int predicates[3];
} operators[] = {
    [ADD] = {.kinds = {OP_ADDF, OP_ADDI, OP_ADDI}},
    [SUB] = {.kinds = {OP_SUBF, OP_SUBI, OP_SUBI}},
    [MUL] = {.kinds = {OP_MULF, OP_MULI, OP_MULI}},
    [DIVIDE] = {.kinds = {OP_DIVF, OP_DIVSI, OP_DIVUI}},
    [MODULO] = {.kinds = {OP_REMF, OP_REMSI, OP_REMUI}},
    [MINIMUM] = {.kinds = {OP_MINIMUMF, OP_MINSI, OP_MINUI}},
    [MAXIMUM] = {.kinds = {OP_MAXIMUMF, OP_MAXSI, OP_MAXUI}},
    [AND] = {.kinds = {OP_ANDI, OP_ANDI, OP_ANDI}},
    [OR] = {.kinds = {OP_ORI, OP_ORI, OP_ORI}},
    [XOR] = {.kinds = {OP_XORI, OP_XORI, OP_XORI}},
    [EQUAL] = {{OP_CMPF, OP_CMPI, OP_CMPI}, {CMPF_OEQ, CMPI_EQ, CMPI_EQ}},
    [LESS] = {{OP_CMPF, OP_CMPI, OP_CMPI}, {CMPF_OLT, CMPI_SLT, CMPI_ULT}},
    [AT_MOST] = {{OP_CMPF, OP_CMPI, OP_CMPI}, {CMPF_OLE, CMPI_SLE, CMPI_ULE}},
};

static int column_of(Element element) { return elements[element].is_float ? 0 : 1 + elements[element].is_unsigned; }

// Null unless the constant `b` decides the result, or leaves `a` as it is.
static Number fold_identity(Operator op, Number a, Number b) {
  if (!number_is_constant(b)) return NULL;
  if (a->key.element == BOOL && (op == AND || op == OR)) return number_is(b, op == AND) ? a : b;
  if (op == MUL || op == DIVIDE) return number_is(b, 1) ? a : NULL;
  bool keeps = op == ADD || op == SUB || op == XOR;
  return keeps && !elements[a->key.element].is_float && number_is(b, 0) ? a : NULL;
}

Number number_operate(Operator op, Operand left, Operand right) {
  Number pair[2];
  resolve_pair(left, right, pair);
  Element element = pair[0]->key.element;
  bool is_bitwise = op == AND || op == OR || op == XOR;
  if (element == INDEX && !is_bitwise) return index_operate(op, pair[0], pair[1]);
  Number simpler = fold_identity(op, pair[0], pair[1]);
  if (!simpler && op != SUB && op != DIVIDE) simpler = fold_identity(op, pair[1], pair[0]);
  if (!simpler && !is_bitwise) simpler = index_lift(op, pair[0], pair[1]);
  if (simpler) return simpler;
  OpKind kind = operators[op].kinds[column_of(element)];
  if (op < EQUAL) return checked_op(kind, pair, 2);
  Number result = number_raw(kind, operators[op].predicates[column_of(element)], BOOL, pair, 2);
  return number_is(result, false) ? number_failed(pair[0], pair[1]) : result;
}

Number minus(Number x) { return elements[x->key.element].is_float ? apply(OP_NEGF, x) : sub(0, x); }

Number absolute(Number x) {
  const ElementInfo *info = &elements[x->key.element];
  return info->is_float ? apply(OP_ABSF, x) : info->is_unsigned ? x : maximum(x, minus(x));
}

Number inverse(Number bits) {
  Number ones = number_constant(bits->t, bits->key.element, -1);
  if (number_is_op(bits, OP_XORI) && number_operand(bits, 1) == ones) return number_operand(bits, 0);
  if (number_is_op(bits, OP_CMPI) && bits->key.predicate == CMPI_SLT)
    return at_most(number_operand(bits, 1), number_operand(bits, 0));
  if (number_is_op(bits, OP_CMPI) && bits->key.predicate == CMPI_SLE)
    return less(number_operand(bits, 1), number_operand(bits, 0));
  return number_operate(XOR, OPERAND(bits), OPERAND(ones));
}

Number is_nan(Number x) {
  if (!elements[x->key.element].is_float) return number_integer(x->t, BOOL, false);
  return number_raw(OP_CMPF, CMPF_UNO, BOOL, (Number[]){x, x}, 2);
}

Number number_choose(Number condition, Operand if_true, Operand if_false, bool is_lazy) {
  TensorBuilder *t = condition->t;
  if (condition->key.element != BOOL)
    refuse(t, "needs a condition of bool, but has %s", elements[condition->key.element].name);
  if (!if_true.number && !if_false.number) if_true.number = operand_as(t, INDEX, if_true);
  Number operands[3] = {condition};
  resolve_pair(if_true, if_false, operands + 1);
  if (number_is_constant(condition) || operands[1] == operands[2]) return operands[1 + number_is(condition, false)];
  Element element = operands[1]->key.element;
  if (is_lazy && (operands[1]->may_fault || operands[2]->may_fault))
    return number_intern(t, (NumberKey){NUMBER_GUARD, element, .count = 3, .operands = operands}, ANY_INTEGER);
  Number first = index_behind(operands[1]), second = index_behind(operands[2]);
  if (first && second && !condition->is_open) return convert(element, choose(condition, first, second));
  return number_raw(OP_SELECT, 0, element, operands, 3);
}

static Number remake_op(Number x, const Number *operands) {
  const NumberKey *key = &x->key;
  if (key->op == OP_SELECT) return choose(operands[0], operands[1], operands[2]);
  if (key->op == OP_FLOORDIVSI) return divide(operands[0], operands[1]);
  if (key->op == OP_BITCAST) return cast(OP_BITCAST, key->element, operands[0]);
  if (op_infos[key->op].syntax == SYNTAX_CAST) return convert(key->element, operands[0]);
  int column = column_of(operands[0]->key.element);
  // The remainder of an INDEX that may be negative is not `modulo`.
  bool is_operator = key->count == 2 && !(key->op == OP_REMSI && key->element == INDEX);
  for (int op = 0; is_operator && op < COUNT_OF(operators); op++)
    if (operators[op].kinds[column] == key->op && operators[op].predicates[column] == key->predicate)
      return number_operate(op, OPERAND(operands[0]), OPERAND(operands[1]));
  return number_raw(key->op, key->predicate, key->element, operands, (int)key->count);
}

Number number_remake(Number x, const Number *operands) {
  const NumberKey *key = &x->key;
  if (key->kind == NUMBER_OP) return remake_op(x, operands);
  if (key->kind == NUMBER_GUARD) return guarded(operands[0], operands[1], operands[2]);
  if (key->kind == NUMBER_READ) return tensor_read(key->tensor, operands);
  Number result = number_index(x->t, key->kind == NUMBER_SUM ? key->constant : 1);
  for (int i = 0; i < key->count; i++)
    result = key->kind == NUMBER_SUM ? add(result, mul(operands[i], key->coefficients[i])) : mul(result, operands[i]);
  return result;
}
