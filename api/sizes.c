#include "api/sizes.h"

#include "sair/dialects/evaluate.h"
#include "sair/dialects/program.h"
#include "sair/dialects/standard.h"

enum { DEEPEST_TERM = 6, MOST_OPERANDS = 3 };

typedef enum { TERM_CONSTANT, TERM_ARGUMENT, TERM_SIZE, TERM_CALCULATION } TermKind;

// An integer that follows from the arguments.
typedef struct Term {
  TermKind kind;
  int argument;
  int64_t number; // A constant, or the dimension of a size.
  Calculation calculation;
  const struct Term *operands[MOST_OPERANDS];
} Term;

typedef struct SizeEquation {
  const Term *size, *value;
} SizeEquation;

typedef struct {
  Context *context;
  const Block *entry;
  SizeEquations equations;
} Finder;

static const Term *term_make(const Finder *f, Term term) { return intern_bytes(f->context, &term, sizeof term); }

// The value outside all Sair programs that `value` stands for, or else `value`.
static const Value *outer_value(const Value *value) {
  const Op *owner = block_parent(value->block);
  if (owner && op_has(owner, IN_PROGRAM) && value->index >= domain_rank(owner)) value = op_operand(owner, value->index);
  return value_is(value, OP_FROM_SCALAR) ? op_operand(value->op, 0) : value;
}

static const Term *size_term(const Finder *f, const Value *array, int64_t dim) {
  array = outer_value(array);
  while (value_is(array, OP_MEMREF_CAST)) array = op_operand(array->op, 0);
  if (array->block != f->entry || dim < 0 || dim >= array->type->rank) return NULL;
  return term_make(f, (Term){.kind = TERM_SIZE, .argument = array->index, .number = dim});
}

static const Term *value_term(const Finder *f, const Value *value, int depth) {
  value = outer_value(value);
  if (!type_is_integer(value->type)) return NULL;
  if (value->block == f->entry) return term_make(f, (Term){.kind = TERM_ARGUMENT, .argument = value->index});
  Scalar constant;
  if (value_constant(value, &constant)) return term_make(f, (Term){.kind = TERM_CONSTANT, .number = constant});
  const Op *op = value->op;
  if (value_is(value, OP_DIM))
    return value_constant(op_operand(op, 1), &constant) ? size_term(f, op_operand(op, 0), constant) : NULL;
  if (!op || !op_has(op, ELEMENTWISE) || op->operand_count > MOST_OPERANDS || depth == DEEPEST_TERM) return NULL;
  Term term = {.kind = TERM_CALCULATION, .calculation = calculation_of(op)};
  for (int i = 0; i < op->operand_count; i++) {
    term.operands[i] = value_term(f, op_operand(op, i), depth + 1);
    if (!term.operands[i]) return NULL;
  }
  return term_make(f, term);
}

static const Term *range_end(const Finder *f, const Value *range) {
  if (range->type->kind == TYPE_STATIC_RANGE)
    return term_make(f, (Term){.kind = TERM_CONSTANT, .number = range->type->bound});
  return value_is(range, OP_DYN_RANGE) ? value_term(f, op_operand(range->op, range->op->operand_count - 1), 0) : NULL;
}

static void equate(Finder *f, const Term *a, const Term *b) {
  if (!a || !b || a == b) return;
  if (a->kind == TERM_SIZE) VEC_PUSH(f->context->arena, &f->equations, (SizeEquation){a, b});
  if (b->kind == TERM_SIZE) VEC_PUSH(f->context->arena, &f->equations, (SizeEquation){b, a});
}

static void equate_compared(Finder *f, const Value *condition) {
  const Op *compare = condition->op;
  if (!value_is(condition, OP_CMPI) || compare_predicate(compare) != CMPI_EQ) return;
  const Term *left = value_term(f, op_operand(compare, 0), 0);
  equate(f, left, value_term(f, op_operand(compare, 1), 0));
}

static void equate_with_domain(Finder *f, const Op *op) {
  if (op_attr(op, "layout")) return;
  for (int first = domain_parallel_rank(op), dim = first; dim < domain_rank(op); dim++) {
    const Term *size = size_term(f, op_input(op, 0).value, dim - first);
    equate(f, size, range_end(f, domain_range(op, dim)));
  }
}

// A dimension that a coordinate indexes by itself is as long as the coordinate's range.
static void equate_with_coordinates(Finder *f, const Op *access) {
  for (int dim = 0; dim < access_memref(access)->type->rank; dim++) {
    const Value *index = access_index(access, dim);
    const Op *owner = block_parent(index->block);
    if (!owner || !op_has(owner, IN_PROGRAM) || index->index >= domain_rank(owner)) continue;
    const Term *size = size_term(f, access_memref(access), dim);
    equate(f, size, range_end(f, domain_range(owner, index->index)));
  }
}

static void equate_copied(Finder *f, const Op *copy) {
  for (int dim = 0; dim < op_operand(copy, 0)->type->rank; dim++) {
    const Term *size = size_term(f, op_operand(copy, 0), dim);
    equate(f, size, size_term(f, op_operand(copy, 1), dim));
  }
}

SizeEquations size_equations(Context *context, const Op *func) {
  Finder f = {.context = context, .entry = op_body(func)};
  WALK_OPS (op, func) {
    switch (op->kind) {
    case OP_ASSERT: equate_compared(&f, op_operand(op, 0)); break;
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

// SAIR_DYNAMIC if it is not known yet.
static int64_t term_evaluate(const Term *term, const Datum *scalars, const SairArray *arguments) {
  if (term->kind == TERM_CONSTANT) return term->number;
  if (term->kind == TERM_SIZE) return arguments[term->argument].sizes[term->number];
  if (term->kind == TERM_ARGUMENT) return scalars[term->argument].scalar;
  Scalar operands[MOST_OPERANDS], result;
  for (int i = 0; i < MOST_OPERANDS && term->operands[i]; i++) {
    operands[i] = term_evaluate(term->operands[i], scalars, arguments);
    if (operands[i] == SAIR_DYNAMIC) return SAIR_DYNAMIC;
  }
  return calculation_evaluate(&term->calculation, operands, &result) ? result : SAIR_DYNAMIC;
}

void size_equations_solve(const SizeEquations *equations, const Datum *scalars, SairArray *arguments) {
  for (bool progressed = true; progressed;) {
    progressed = false;
    VEC_EACH (equation, *equations) {
      int64_t *size = &arguments[equation->size->argument].sizes[equation->size->number];
      int64_t value = *size == SAIR_DYNAMIC ? term_evaluate(equation->value, scalars, arguments) : SAIR_DYNAMIC;
      if (value == SAIR_DYNAMIC) continue;
      *size = value < 0 ? 0 : value; // A range that ends before it begins is empty.
      progressed = true;
    }
  }
}
