// Infers the shapes of the outputs that a caller leaves out. A function implies equations between its arguments' sizes.
// For example,
//   %m = memref.dim %A, %c0 …   %rows = sair.dyn_range %sm …   sair.to_memref %sC memref[d0:%rows, …]
// says that C has as many rows as A. A wrong guess is harmless, since the function checks its arguments anyway.
#include "api/kernel.h"
#include "sair/dialects/dialects.h"

enum { MAX_DEPTH = 10, MAX_OPERANDS = 3 };

// The size of an array along the dimension `number`; or an integer value; or, without a value, `number` itself.
typedef struct {
  const Value *value;
  int64_t number;
} SizeQuantity;

typedef struct SizeEquation {
  SizeQuantity size, equal;
  int64_t shift; // Added to `equal`.
} SizeEquation;

typedef struct {
  Arena *arena;
  const Block *entry;
  SizeEquations equations;
} EquationFinder;

// The value outside all Sair programs that `value` stands for, or else `value`.
static const Value *outer_value(const Value *value) {
  const Op *owner = block_parent(value->block);
  if (owner && op_has(owner, IN_PROGRAM) && value->index >= domain_rank(owner)) value = op_operand(owner, value->index);
  return value_is(value, OP_FROM_SCALAR) ? op_source(value->op) : value;
}

static SizeQuantity size_of(const Value *array, int64_t dim) {
  array = outer_value(array);
  while (value_is(array, OP_MEMREF_CAST)) array = op_source(array->op);
  return (SizeQuantity){array, dim};
}

static SizeQuantity quantity_of(const Value *value) {
  Scalar constant;
  value = outer_value(value);
  if (type_is_integer(value->type) && value_constant(value, &constant)) return (SizeQuantity){NULL, constant};
  bool is_dim = value_is(value, OP_DIM) && value_constant(dim_index(value->op), &constant);
  return is_dim ? size_of(op_source(value->op), constant) : (SizeQuantity){value, 0};
}

static bool is_size(SizeQuantity quantity) {
  return quantity.value && quantity.value->type->kind != TYPE_VECTOR && type_is_shaped(quantity.value->type);
}

static bool follows_from_arguments(const EquationFinder *f, SizeQuantity quantity, int depth) {
  const Value *value = quantity.value;
  if (!value) return true;
  if (is_size(quantity)) return value->block == f->entry && quantity.number >= 0 && quantity.number < value->type->rank;
  if (!type_is_integer(value->type) || value->block == f->entry) return type_is_integer(value->type);
  if (!value->op || !op_has(value->op, ELEMENTWISE) || value->op->operand_count > MAX_OPERANDS || depth == MAX_DEPTH)
    return false;
  for (int i = 0; i < value->op->operand_count; i++)
    if (!follows_from_arguments(f, quantity_of(op_operand(value->op, i)), depth + 1)) return false;
  return true;
}

// Solves `size = other + shift` for `other` too: if `Starts` has `m + 1` elements, `m` is one less than its size.
static void equate_shifted(EquationFinder *f, SizeQuantity size, SizeQuantity sum) {
  if (!sum.value || is_size(sum) || (!value_is(sum.value, OP_ADDI) && !value_is(sum.value, OP_SUBI))) return;
  SizeQuantity other = quantity_of(op_lhs(sum.value->op)), shift = quantity_of(op_rhs(sum.value->op));
  if (is_size(other) && !shift.value && shift.number != INT64_MIN)
    VEC_PUSH(f->arena, &f->equations,
             (SizeEquation){other, size, value_is(sum.value, OP_ADDI) ? -shift.number : shift.number});
}

static void equate(EquationFinder *f, SizeQuantity a, SizeQuantity b) {
  if ((a.value == b.value && a.number == b.number) || !follows_from_arguments(f, a, 0) ||
      !follows_from_arguments(f, b, 0))
    return;
  if (is_size(a)) VEC_PUSH(f->arena, &f->equations, (SizeEquation){a, .equal = b});
  if (is_size(b)) VEC_PUSH(f->arena, &f->equations, (SizeEquation){b, .equal = a});
  if (is_size(a)) equate_shifted(f, a, b);
}

static void equate_with_range(EquationFinder *f, SizeQuantity size, const Value *range) {
  if (range->type->kind == TYPE_STATIC_RANGE) equate(f, size, (SizeQuantity){NULL, range->type->bound});
  if (value_is(range, OP_DYN_RANGE)) equate(f, size, quantity_of(op_operand(range->op, range->op->operand_count - 1)));
}

static void equate_compared(EquationFinder *f, const Value *condition) {
  if (value_is(condition, OP_CMPI) && compare_predicate(condition->op) == CMPI_EQ)
    equate(f, quantity_of(op_lhs(condition->op)), quantity_of(op_rhs(condition->op)));
}

static void equate_with_domain(EquationFinder *f, const Op *op) {
  if (op_attr(op, "layout")) return;
  for (int first = domain_parallel_rank(op), dim = first; dim < domain_rank(op); dim++)
    equate_with_range(f, size_of(op_input(op, 0).value, dim - first), domain_range(op, dim));
}

// A dimension that a coordinate indexes by itself is as long as the coordinate's range.
static void equate_with_coordinates(EquationFinder *f, const Op *access) {
  for (int dim = 0; dim < access_memref(access)->type->rank; dim++) {
    const Value *index = access_index(access, dim);
    const Op *owner = block_parent(index->block);
    if (owner && op_has(owner, IN_PROGRAM) && index->index < domain_rank(owner))
      equate_with_range(f, size_of(access_memref(access), dim), domain_range(owner, index->index));
    if (owner && owner->kind == OP_FOR && index == for_index(owner) && value_equals(for_lower(owner), 0) &&
        value_equals(for_step(owner), 1))
      equate(f, size_of(access_memref(access), dim), quantity_of(for_upper(owner)));
  }
}

static void equate_copied(EquationFinder *f, const Op *copy) {
  for (int dim = 0; dim < op_source(copy)->type->rank; dim++)
    equate(f, size_of(op_source(copy), dim), size_of(op_destination(copy), dim));
}

SizeEquations size_equations(Context *context, const Op *func) {
  func = op_clone(context, func, &(Map){.arena = context->arena});
  EquationFinder f = {.arena = context->arena, .entry = op_body(func)};
  WALK_OPS (op, func) {
    switch (op->kind) {
    case OP_ASSERT: equate_compared(&f, assert_condition(op)); break;
    case OP_MEMREF_COPY: equate_copied(&f, op); break;
    case OP_FROM_MEMREF:
    case OP_TO_MEMREF: equate_with_domain(&f, op); break;
    case OP_LOAD:
    case OP_STORE: equate_with_coordinates(&f, op); break;
    default: break;
    }
  }
  return f.equations;
}

// Returns SAIR_DYNAMIC if the quantity is not known yet.
static int64_t evaluate(SizeQuantity quantity, const Datum *scalars, const SairArray *arguments) {
  const Value *value = quantity.value;
  if (!value) return quantity.number;
  if (is_size(quantity)) return arguments[value->index].sizes[quantity.number];
  if (!value->op) return scalars[value->index].scalar;
  Scalar operands[MAX_OPERANDS], result;
  for (int i = 0; i < value->op->operand_count; i++)
    if ((operands[i] = evaluate(quantity_of(op_operand(value->op, i)), scalars, arguments)) == SAIR_DYNAMIC)
      return SAIR_DYNAMIC;
  Calculation calculation = calculation_of(value->op);
  return calculation_evaluate(&calculation, operands, &result) ? result : SAIR_DYNAMIC;
}

void size_equations_solve(const SizeEquations *equations, const Datum *scalars, SairArray *arguments) {
  for (bool progressed = true; progressed;) {
    progressed = false;
    VEC_EACH (equation, *equations) {
      int64_t *size = &arguments[equation->size.value->index].sizes[equation->size.number];
      int64_t value = *size == SAIR_DYNAMIC ? evaluate(equation->equal, scalars, arguments) : SAIR_DYNAMIC;
      if (value == SAIR_DYNAMIC || __builtin_add_overflow(value, equation->shift, &value)) continue;
      *size = value < 0 ? 0 : value; // A range that ends before it begins is empty.
      progressed = true;
    }
  }
}
