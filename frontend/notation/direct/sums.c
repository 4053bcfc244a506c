// Sums, multiples, quotients, remainders, minima and maxima keep their structure, so equal ones are one variable. Any
// other term is a variable of its own, of which only the range of its type is known.
//   clamp(y + r - 2, 0, h - 1)   →   min(max(y + r - 2, 0), h - 1)        X[i], of `u8`   →   anything in 0..256
#include "frontend/notation/direct/sums.h"

#include "sair/index/range.h"
#include "sair/support/integers.h"

// One translation.
typedef struct {
  Sums *sums;
  Term *const *subscripts;
} Translator;

static int variable_depth(const Space *space, const void *variable) {
  (void)space;
  return ((const Variable *)variable)->depth;
}

static void variable_define(const Space *space, const void *address, Definition *definition) {
  (void)space;
  const Variable *variable = address;
  definition->kind = variable->kind;
  definition->division = variable->division;
  definition->range = variable->range;
  definition->step = 1;
  if (variable->left) definition->left = *variable->left;
  if (variable->right) definition->right = *variable->right;
}

const Space notation_space = {.depth = variable_depth, .define = variable_define};

// A `u64` counts as its bits, read as signed.
static Range range_of_type(const ScalarType *type) {
  int bits = type->ir->bits;
  if (bits == 1 || (type_family(type) == FAMILY_UNSIGNED && bits < 64))
    return (Range){0, (int64_t)zero_extend(UINT64_MAX, bits)};
  return (Range){INT64_MIN >> (64 - bits), INT64_MAX >> (64 - bits)};
}

static const Variable *add_variable(Sums *sums, const void *key, Variable variable) {
  if (variable.left) variable.left = ARENA_COPY(sums->arena, Linear, variable.left, 1);
  if (variable.right) variable.right = ARENA_COPY(sums->arena, Linear, variable.right, 1);
  const Variable *added = ARENA_COPY(sums->arena, Variable, &variable, 1);
  if (key) map_put(&sums->variables, key, added);
  return added;
}

static Linear unknown(const Translator *t, const Term *term, Range range) {
  int depth = term->uses ? 32 - __builtin_clz(term->uses) : 0;
  return linear_variable(add_variable(t->sums, NULL, (Variable){.range = range, .depth = depth}));
}

// `variable` has its kind, its range and its operands.
static Linear defined(const Translator *t, Variable variable) {
  int64_t words[8 + 4 * MAX_LINEAR_TERMS] = {variable.kind, variable.division, variable.range.least,
                                             variable.range.greatest};
  int count = 4;
  for (int side = 0; side < 1 + !!variable.right; side++) {
    const Linear *operand = side ? variable.right : variable.left;
    words[count++] = operand->constant;
    words[count++] = operand->count;
    FOR_EACH_TERM (term, operand) {
      words[count++] = (intptr_t)term->variable;
      words[count++] = term->coefficient;
      variable.depth = (int)max_int(variable.depth, variable_depth(NULL, term->variable));
    }
  }
  const void *key = INTERN_ARRAY(t->sums->context, words, count);
  const Variable *known = map_get(&t->sums->variables, key);
  return linear_variable(known ? known : add_variable(t->sums, key, variable));
}

// A sum may differ from its term's value by a multiple of 2^bits. This is the value itself.
static Linear wrapped(const Translator *t, Linear sum, const ScalarType *type) {
  Range range = range_of_type(type);
  if (range_is_at_least(&notation_space, &sum, range.least) && range_is_at_most(&notation_space, &sum, range.greatest))
    return sum;
  return defined(t, (Variable){VARIABLE_SUM, .range = range, .left = &sum});
}

// Whether the operation is a quotient by a positive constant, which `*divisor` then becomes.
static bool divides_by_constant(OpKind kind, int bits, Linear *divisor) {
  if (divisor->count) return false;
  if (kind == OP_DIVSI || kind == OP_DIVUI) return divisor->constant > 0;
  if ((kind != OP_SHRSI && kind != OP_SHRUI) || divisor->constant < 0 || divisor->constant >= bits - 1) return false;
  divisor->constant = INT64_C(1) << divisor->constant;
  return true;
}

// An operation that needs the very values of its operands.
static Linear combine_values(const Translator *t, const Term *term, const Operation *operation, Linear left,
                             Linear right) {
  OpKind kind = operation->kinds[type_family(term->type)];
  Variable variable = {.range = range_of_type(term->type), .left = &left, .right = &right};
  if (kind == OP_ANDI && !right.count && right.constant >= 0) return unknown(t, term, (Range){0, right.constant});
  if (type_family(term->type) == FAMILY_UNSIGNED && variable.range.least < 0) return unknown(t, term, variable.range);
  if ((kind == OP_DIVSI || kind == OP_REMSI) && !operation->is_floored) variable.division = DIVISION_TRUNCATED;
  variable.kind = divides_by_constant(kind, term->type->ir->bits, &right) ? VARIABLE_QUOTIENT
                  : kind == OP_REMSI || kind == OP_REMUI                  ? VARIABLE_REMAINDER
                  : kind == OP_MINSI || kind == OP_MINUI                  ? VARIABLE_MIN
                  : kind == OP_MAXSI || kind == OP_MAXUI                  ? VARIABLE_MAX
                  : kind == OP_MULI                                       ? VARIABLE_PRODUCT
                                                                          : VARIABLE_FREE;
  return variable.kind == VARIABLE_FREE ? unknown(t, term, variable.range) : defined(t, variable);
}

static Linear combine(const Translator *t, const Term *term, const Operation *operation, Linear left, Linear right) {
  OpKind kind = operation->kinds[FAMILY_SIGNED];
  Linear product = linear_constant(0);
  if ((kind == OP_ADDI || kind == OP_SUBI) && linear_add(&left, &right, kind == OP_ADDI ? 1 : -1)) return left;
  if (kind == OP_MULI && (!left.count || !right.count) &&
      linear_add(&product, left.count ? &left : &right, left.count ? right.constant : left.constant))
    return product;
  left = wrapped(t, left, term->type);
  return combine_values(t, term, operation, left, wrapped(t, right, term->type));
}

static Linear of_invariant(Sums *sums, const Invariant *invariant) {
  if (!invariant->name) return linear_constant(invariant->number);
  const Variable *known = map_get(&sums->variables, invariant);
  Range range = invariant->is_size ? (Range){0, LONGEST_ARRAY} : range_of_type(invariant->type);
  return linear_variable(known ? known : add_variable(sums, invariant, (Variable){.range = range}));
}

static Linear translate(const Translator *t, const Term *term);

static Linear of_chain(const Translator *t, const Term *chain) {
  Linear sum = translate(t, chain->operands[0]);
  for (int i = 1; i < chain->count; i++)
    sum = combine(t, chain, chain->links[i - 1].operation, sum, translate(t, chain->operands[i]));
  return sum;
}

// A sign is a difference from 0.
static Linear of_operation(const Translator *t, const Term *term) {
  bool negates = term->operation.kinds[FAMILY_SIGNED] == OP_SUBI;
  if (term->count != 2 && !negates) return unknown(t, term, range_of_type(term->type));
  Linear left = negates ? linear_constant(0) : translate(t, term->operands[0]);
  return combine(t, term, &term->operation, left, translate(t, term->operands[term->count - 1]));
}

static Linear of_conversion(const Translator *t, const Term *term) {
  const Term *operand = term->operands[0];
  if (type_is_float(operand->type->ir)) return unknown(t, term, range_of_type(term->type));
  return wrapped(t, translate(t, operand), operand->type);
}

static Linear translate(const Translator *t, const Term *term) {
  if (term->type->ir->bits == 1) return unknown(t, term, range_of_type(term->type));
  switch (term->kind) {
  case TERM_LITERAL:
    return linear_constant(type_family(term->type) == FAMILY_UNSIGNED
                               ? (int64_t)zero_extend(term->bits, term->type->ir->bits)
                               : term->bits);
  case TERM_INVARIANT: return of_invariant(t->sums, term->invariant);
  case TERM_INDEX:
    return t->subscripts ? sum_of_term(t->sums, t->subscripts[term->index->depth])
                         : linear_variable(variable_of_index(t->sums, term->index));
  case TERM_CHAIN: return of_chain(t, term);
  case TERM_OPERATION: return of_operation(t, term);
  case TERM_CONVERSION: return of_conversion(t, term);
  default: return unknown(t, term, range_of_type(term->type));
  }
}

Linear sum_of_term(Sums *sums, const Term *term) { return translate(&(Translator){sums, NULL}, term); }

Linear sum_of_bound(Sums *sums, const Term *bound, Term *const *subscripts) {
  Translator t = {sums, subscripts};
  return wrapped(&t, translate(&t, bound), bound->type);
}

const Variable *variable_of_index(Sums *sums, const Index *index) {
  const Variable *known = map_get(&sums->variables, index);
  if (known) return known;
  Linear lower = sum_of_bound(sums, index->lower, NULL), upper = sum_of_bound(sums, index->upper, NULL);
  return add_variable(
      sums, index,
      (Variable){VARIABLE_INDEX, .range = ANY_INTEGER, .left = &lower, .right = &upper, .depth = index->depth + 1});
}
