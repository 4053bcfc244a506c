// Spells ops as the statements of index notation that they stand for, whichever front end they came from:
//   %p = arith.mulf %a, %b;  %s = arith.addf %sum, %p;  sair.return %s     →     C[i, j] += A[i, k] * B[k, j]
// It also recognises what the notation's `else`, `mod` and `argmax` expand to, and shows them as they were written.
#include "api/explain/parts.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

// A value that is used twice is spelled twice, so without a limit the text could grow exponentially.
enum { LONGEST_FORMULA = 400, DEEPEST_FORMULA = 64, MOST_FORMULA_VALUES = 2000 };

// How tightly an operator binds, as in C.
typedef enum { LOOSE, CHOICE, OR, AND, BIT_OR, BIT_XOR, BIT_AND, COMPARISON, SHIFT, SUM, PRODUCT, PREFIX } Precedence;

typedef struct {
  const char *spelling;
  Precedence precedence; // LOOSE for a function.
} FormulaOperator;

// Any other op is a function of its own name.
// clang-format off
static const FormulaOperator operators[OP_KIND_COUNT] = {
  [OP_ADDI] = {"+", SUM},       [OP_ADDF] = {"+", SUM},       [OP_SUBI] = {"-", SUM},      [OP_SUBF] = {"-", SUM},
  [OP_MULI] = {"*", PRODUCT},   [OP_MULF] = {"*", PRODUCT},   [OP_DIVF] = {"/", PRODUCT},  [OP_REMF] = {"%", PRODUCT},
  [OP_DIVSI] = {"/", PRODUCT},  [OP_DIVUI] = {"/", PRODUCT},  [OP_REMSI] = {"%", PRODUCT}, [OP_REMUI] = {"%", PRODUCT},
  [OP_SHLI] = {"<<", SHIFT},    [OP_SHRSI] = {">>", SHIFT},   [OP_SHRUI] = {">>", SHIFT},
  [OP_ANDI] = {"&", BIT_AND},   [OP_ORI] = {"|", BIT_OR},     [OP_XORI] = {"^", BIT_XOR},
  [OP_MAXSI] = {"max", LOOSE},  [OP_MAXUI] = {"max", LOOSE},  [OP_MAXIMUMF] = {"max", LOOSE},
  [OP_MINSI] = {"min", LOOSE},  [OP_MINUI] = {"min", LOOSE},  [OP_MINIMUMF] = {"min", LOOSE},
  [OP_ABSI] = {"abs", LOOSE},   [OP_ABSF] = {"abs", LOOSE},   [OP_IPOWI] = {"pow", LOOSE}, [OP_POWF] = {"pow", LOOSE},
  [OP_FLOORDIVSI] = {"floordiv", LOOSE},  [OP_CEILDIVSI] = {"ceildiv", LOOSE},  [OP_CEILDIVUI] = {"ceildiv", LOOSE},
};
static const char *const integer_comparisons[] = {"==", "!=", "<", "<=", ">", ">=", "<", "<=", ">", ">="};
static const char *const float_comparisons[] = {
  "never", "==", ">", ">=", "<", "<=", "!=", "is ordered with", "==", ">", ">=", "<", "<=", "!=", "is unordered with",
  "always",
};
// clang-format on
static const FormulaOperator conjunction = {"&&", AND}, disjunction = {"||", OR};

typedef struct {
  Context *context;
  PlanNames *names; // These two are null outside a program.
  const PlanNode *node;
  Text text;
  int depth, value_count;
} FormulaWriter;

static void write_value(FormulaWriter *f, const Value *value, Precedence around);
static void write_unsimplified(FormulaWriter *f, const Value *value, Precedence around);

// Expressions

static void write_text(FormulaWriter *f, const char *text) { text_add(&f->text, text); }

static void write_operands(FormulaWriter *f, const Op *op, int first, const char *open, const char *close) {
  write_text(f, open);
  for (int i = first; i < op->operand_count && f->text.size <= LONGEST_FORMULA; i++) {
    if (i > first) write_text(f, ", ");
    write_value(f, op_operand(op, i), LOOSE);
  }
  write_text(f, close);
}

static void write_constant(FormulaWriter *f, const Type *type, Scalar bits) {
  if (type_is_float(type)) {
    double number = scalar_to_double(type, bits);
    text_printf(&f->text, "%g", isnan(number) ? NAN : number);
  } else if (type->bits == 1) {
    write_text(f, bits ? "true" : "false");
  } else {
    text_printf(&f->text, "%" PRId64, bits);
  }
}

static uint64_t magnitude(int64_t number) { return number < 0 ? -(uint64_t)number : (uint64_t)number; }

static void write_term(FormulaWriter *f, const LinearTerm *term, bool is_first, Precedence around) {
  bool is_negative = term->coefficient < 0, has_factor = magnitude(term->coefficient) != 1;
  write_text(f, is_first ? (is_negative ? "-" : "") : (is_negative ? " - " : " + "));
  if (has_factor) text_printf(&f->text, "%" PRIu64 " * ", magnitude(term->coefficient));
  write_unsimplified(f, term->value, has_factor || (is_first && is_negative) ? PREFIX : around);
}

// A positive part leads, as in `n - i - 1` and `7 - i`.
static void write_sum(FormulaWriter *f, const Linear *sum, Precedence around) {
  const LinearTerm *leader = NULL;
  FOR_EACH_TERM (term, sum)
    if (!leader && term->coefficient > 0) leader = term;
  bool constant_leads = !leader && (sum->constant > 0 || !sum->count);
  bool is_one_part = sum->count + (sum->constant != 0) <= 1;
  Precedence own = !is_one_part ? SUM : sum->count && sum->terms->coefficient != 1 ? PRODUCT : PREFIX;
  if (own < around) write_text(f, "(");
  if (constant_leads) text_printf(&f->text, "%" PRId64, sum->constant);
  if (leader) write_term(f, leader, true, is_one_part ? around : PRODUCT);
  FOR_EACH_TERM (term, sum)
    if (term != leader) write_term(f, term, !leader && !constant_leads && term == sum->terms, PRODUCT);
  if (!constant_leads && sum->constant)
    text_printf(&f->text, " %c %" PRIu64, sum->constant < 0 ? '-' : '+', magnitude(sum->constant));
  if (own < around) write_text(f, ")");
}

static void write_extremum(FormulaWriter *f, const Op *extremum) {
  SumList operands = simplified_operands(f->context->arena, f->node, extremum);
  write_text(f, operators[extremum->kind].spelling);
  VEC_EACH (operand, operands) {
    write_text(f, operand == operands.items ? "(" : ", ");
    write_sum(f, operand, LOOSE);
  }
  write_text(f, ")");
}

static bool is_always_zero(const FormulaWriter *f, const Expr *expr) {
  return expr->kind == EXPR_DIM && range_is_one_point(f->node->dims[expr->dim].result);
}

static void write_subscript(FormulaWriter *f, const Expr *expr) {
  if (is_always_zero(f, expr)) {
    write_text(f, "0");
    return;
  }
  uint64_t dims = expr_dims(expr);
  if (expr->kind != EXPR_DIM) write_text(f, expr->kind == EXPR_STRIPE ? "stripe(" : "unstripe(");
  for (; dims; dims &= dims - 1)
    text_printf(&f->text, "%s%s", index_name(f->names, f->node, __builtin_ctzll(dims)), dims & (dims - 1) ? ", " : "");
  if (expr->kind != EXPR_DIM) write_text(f, ")");
}

// The number of `fby` ops that a value passes through, each of which looks one point back.
static int delay_of(const Value *value) {
  int delay = 0;
  for (; value_is(value, OP_FBY) && delay < DEEPEST_FORMULA; delay++) value = fby_value(value->op).value;
  return delay;
}

// A value in a register is no array, so it goes without the subscripts that are always 0.
static void write_element(FormulaWriter *f, const PlanResult *result, const Mapping *mapping) {
  int rank = 0, delay = delay_of(result->value);
  write_text(f, array_name(f->names, result));
  for (int dim = 0; dim < result->value->type->shape->rank; dim++) {
    if (!result->buffer && !delay && is_always_zero(f, mapping->exprs[dim])) continue;
    write_text(f, rank++ ? ", " : "[");
    write_subscript(f, mapping->exprs[dim]);
  }
  if (rank && delay) text_printf(&f->text, " - %d", delay);
  if (op_is_projection(result->node->op))
    write_text(f, rank ? ", last]" : "[last]");
  else if (rank)
    write_text(f, "]");
}

static void write_read(FormulaWriter *f, const PlanRead *read, Precedence around) {
  if (value_is(read->result->value, OP_FROM_SCALAR))
    write_value(f, op_source(read->result->value->op), around);
  else
    write_element(f, read->result, read->mapping);
}

static void write_argument(FormulaWriter *f, const Value *argument, Precedence around) {
  const Op *owner = block_parent(argument->block);
  if (f->node && owner == f->node->op && argument->index < f->node->rank)
    write_text(f, index_name(f->names, f->node, argument->index));
  else if (f->node && owner == f->node->op)
    write_read(f, &f->node->inputs[argument->index - f->node->rank], around);
  else if (owner->kind == OP_FOR && argument->index > 0 && !argument->name)
    write_text(f, "previous");
  else
    write_text(f, value_name(f->context->arena, argument));
}

static void write_subscripted(FormulaWriter *f, const Op *access) {
  write_value(f, access_memref(access), PREFIX);
  if (access_memref(access)->type->rank) write_operands(f, access, access_memref_position(access) + 1, "[", "]");
}

// Few readers know how tightly the bitwise operators bind, so a sum beside one is put in parentheses.
static void write_infix(FormulaWriter *f, const Value *left, FormulaOperator infix, const Value *right,
                        Precedence around) {
  bool is_bitwise = (infix.precedence >= BIT_OR && infix.precedence <= BIT_AND) || infix.precedence == SHIFT;
  if (infix.precedence < around) write_text(f, "(");
  write_value(f, left, is_bitwise ? PRODUCT : infix.precedence + (infix.precedence == COMPARISON));
  text_printf(&f->text, " %s ", infix.spelling);
  write_value(f, right, is_bitwise ? PRODUCT : infix.precedence + 1);
  if (infix.precedence < around) write_text(f, ")");
}

static bool is_truth(const Value *value) { return value->type->kind == TYPE_INTEGER && value->type->bits == 1; }

// Whether `value` was made by the same piece of source as `op`.
static bool has_same_source(const Value *value, const Op *op) {
  return value->op && value->op->loc.line == op->loc.line && value->op->loc.column == op->loc.column;
}

// A choice is an `arith.select` or an `scf.if`.
static const Value *choice_condition(const Op *choice) {
  return choice->kind == OP_IF ? if_condition(choice) : select_condition(choice);
}

// Whether the choice is `X[i] else v`: it guards a read, and the user wrote no condition of its own.
static bool is_fallback(const Op *choice, const Value *if_true) {
  const Value *condition = choice_condition(choice);
  if (value_is(if_true, OP_LOAD)) return has_same_source(if_true, choice);
  return !if_true->op && value_is(condition, OP_CMPI) && compare_predicate(condition->op) == CMPI_SGE &&
         value_equals(op_rhs(condition->op), 0) && has_same_source(condition, choice);
}

static void write_choice(FormulaWriter *f, const Op *choice, const Value *if_true, const Value *if_false,
                         Precedence around) {
  bool has_fallback = is_fallback(choice, if_true);
  if (!has_fallback && is_truth(if_true) && (value_equals(if_false, 0) || value_equals(if_true, -1))) {
    bool is_and = value_equals(if_false, 0);
    write_infix(f, choice_condition(choice), is_and ? conjunction : disjunction, is_and ? if_true : if_false, around);
    return;
  }
  if (around > CHOICE) write_text(f, "(");
  if (!has_fallback) {
    write_value(f, choice_condition(choice), OR);
    write_text(f, " ? ");
  }
  write_value(f, if_true, OR);
  write_text(f, has_fallback ? " else " : " : ");
  write_value(f, if_false, has_fallback ? PREFIX : CHOICE);
  if (around > CHOICE) write_text(f, ")");
}

// If `select` is the notation's `mod(a, b)`, returns the `arith.remsi` that it moves to the sign of the divisor;
// otherwise null.
static const Op *floored_remainder(const Op *select) {
  const Value *moved = select_true(select), *remainder = select_false(select);
  bool is_mod = value_is(remainder, OP_REMSI) && value_is(moved, OP_ADDI) && has_same_source(remainder, select);
  return is_mod ? remainder->op : NULL;
}

static bool is_addition(const Value *value) { return value_is(value, OP_ADDF) || value_is(value, OP_ADDI); }

// What `value` adds to `sum`, or null.
static const Value *addend_of(const Value *value, const Value *sum) {
  if (!is_addition(value)) return NULL;
  const Value *left = op_lhs(value->op), *right = op_rhs(value->op);
  return left == sum ? right : right == sum ? left : NULL;
}

// A loop inside a statement: `sum[k in 0..n](x)`, or with another start or step, `fold[k in 0..n](start, step)`.
static void write_fold(FormulaWriter *f, const Op *loop, int index) {
  const Value *step = for_yielded(loop, index), *addend = addend_of(step, for_carried(loop, index));
  bool is_sum = addend && value_equals(for_init(loop, index), 0);
  text_printf(&f->text, "%s[%s in ", is_sum ? "sum" : "fold", value_name(f->context->arena, for_index(loop)));
  write_value(f, for_lower(loop), SUM);
  write_text(f, "..");
  write_value(f, for_upper(loop), SUM);
  write_text(f, "](");
  if (!is_sum) {
    write_value(f, for_init(loop, index), LOOSE);
    write_text(f, ", ");
  }
  write_value(f, is_sum ? addend : step, LOOSE);
  write_text(f, ")");
}

static const char *without_dialect(const char *name) {
  const char *dot = strchr(name, '.');
  return dot ? dot + 1 : name;
}

static bool is_conversion(const Op *op) {
  return op && op_has(op, ELEMENTWISE) && op_infos[op->kind].syntax == SYNTAX_CAST && op->kind != OP_BITCAST;
}

// An `index` is converted by way of `i64`, which is left out: `f32(i)`, and not `f32(i64(i))`.
static void write_conversion(FormulaWriter *f, const Op *op) {
  const Value *source = op_source(op);
  if (is_conversion(source->op) && source->type->kind == TYPE_INTEGER && source->type->bits == 64 &&
      (op->kind == OP_INDEX_CAST || source->op->kind == OP_INDEX_CAST))
    source = op_source(source->op);
  spell_type(&f->text, op_result(op, 0)->type);
  write_text(f, "(");
  write_value(f, source, LOOSE);
  write_text(f, ")");
}

static void write_call(FormulaWriter *f, const Op *op) {
  if (op->kind == OP_CALL)
    write_text(f, op_attr(op, "callee")->string);
  else
    write_text(f, operators[op->kind].spelling ? operators[op->kind].spelling : without_dialect(op->name));
  write_operands(f, op, 0, "(", ")");
}

static void write_stride(FormulaWriter *f, const Value *value) {
  const Value *memref = op_source(value->op);
  int rank = (int)memref->type->rank, field = value->index - 2; // After the base and the offset.
  write_text(f, field < 0 ? "offset(" : field < rank ? "dim(" : "stride(");
  write_value(f, memref, LOOSE);
  if (field >= 0) text_printf(&f->text, ", %d", field % rank);
  write_text(f, ")");
}

static bool is_negation(const Op *op) {
  return op->kind == OP_XORI && is_truth(op->results) && value_equals(op_rhs(op), -1);
}

static FormulaOperator operator_of(const Op *op) {
  if (op->kind == OP_CMPI) return (FormulaOperator){integer_comparisons[compare_predicate(op)], COMPARISON};
  if (op->kind == OP_CMPF) return (FormulaOperator){float_comparisons[compare_predicate(op)], COMPARISON};
  return operators[op->kind];
}

static bool is_junction(const Op *op) { return (op->kind == OP_ANDI || op->kind == OP_ORI) && is_truth(op->results); }

// Spells the operands of a tree of `&&`, or of `||`, each once, but for those that change nothing. `room` counts
// down the ops that may still be opened.
static void spell_conditions(FormulaWriter *f, const Value *value, OpKind kind, int *room, FormulaList *conditions) {
  if (value_is(value, kind) && --*room >= 0) {
    spell_conditions(f, op_lhs(value->op), kind, room, conditions);
    spell_conditions(f, op_rhs(value->op), kind, room, conditions);
    return;
  }
  bool holds;
  if (compares_equal_indices(f->context->arena, f->node, value, &holds) && holds == (kind == OP_ANDI)) return;
  Text outer = f->text;
  f->text = (Text){.arena = outer.arena};
  write_value(f, value, kind == OP_ANDI ? BIT_OR : AND);
  const char *condition = text_string(&f->text);
  f->text = outer;
  VEC_EACH (earlier, *conditions)
    if (!strcmp(*earlier, condition)) return;
  VEC_PUSH(outer.arena, conditions, condition);
}

static void write_junction(FormulaWriter *f, const Op *op, Precedence around) {
  FormulaOperator infix = op->kind == OP_ANDI ? conjunction : disjunction;
  FormulaList conditions = {0};
  spell_conditions(f, op->results, op->kind, &(int){DEEPEST_FORMULA}, &conditions);
  if (infix.precedence < around) write_text(f, "(");
  write_text(f, conditions.count ? conditions.items[0] : op->kind == OP_ANDI ? "true" : "false");
  for (int i = 1; i < conditions.count; i++) text_printf(&f->text, " %s %s", infix.spelling, conditions.items[i]);
  if (infix.precedence < around) write_text(f, ")");
}

// Whether an `scf.if` only chooses values, and so has no rows of its own in the listing.
static bool only_chooses(const Op *branch) {
  return !(op_effects(branch) & WRITES) && !op_holds(branch, OP_PROGRAM) && !op_holds(branch, OP_FOR);
}

// Whether a name says all there is to say: the value is an array, a size, or the outcome of loops that are listed.
static bool goes_by_name(const FormulaWriter *f, const Value *value) {
  const Op *op = value->op;
  if (value->type->kind == TYPE_MEMREF) return true;
  if (op->kind == OP_DIM) return value->name && !strchr("0123456789", *value->name);
  if (op->kind == OP_IF && only_chooses(op)) return false;
  bool is_in_body = f->node && op_contains(f->node->op, op);
  return op->region_count && (!is_in_body || (op->kind != OP_IF && op->kind != OP_FOR));
}

static void write_result(FormulaWriter *f, const Value *value, Precedence around) {
  const Op *op = value->op;
  Scalar bits;
  if (type_is_scalar(value->type) && value_constant(value, &bits)) {
    write_constant(f, value->type, bits);
  } else if (goes_by_name(f, value)) {
    write_text(f, value_name(f->context->arena, value));
  } else if (op->kind == OP_LOAD) {
    write_subscripted(f, op);
  } else if (op->kind == OP_NEGF || is_negation(op)) {
    write_text(f, op->kind == OP_NEGF ? "-" : "!");
    write_value(f, op_source(op), PREFIX);
  } else if (op->kind == OP_SELECT && floored_remainder(op)) {
    write_operands(f, floored_remainder(op), 0, "mod(", ")");
  } else if (op->kind == OP_SELECT) {
    write_choice(f, op, select_true(op), select_false(op), around);
  } else if (op->kind == OP_IF) {
    write_choice(f, op, block_yielded(if_then(op), value->index), block_yielded(if_else(op), value->index), around);
  } else if (op->kind == OP_FOR) {
    write_fold(f, op, value->index);
  } else if (op->kind == OP_EXTRACT_STRIDED_METADATA) {
    write_stride(f, value);
  } else if (is_conversion(op)) {
    write_conversion(f, op);
  } else if (is_junction(op)) {
    write_junction(f, op, around);
  } else if ((op->kind == OP_MINSI || op->kind == OP_MAXSI) && value->type->kind == TYPE_INDEX) {
    write_extremum(f, op);
  } else if (operator_of(op).precedence != LOOSE) {
    write_infix(f, op_lhs(op), operator_of(op), op_rhs(op), around);
  } else {
    write_call(f, op);
  }
}

static void write_unsimplified(FormulaWriter *f, const Value *value, Precedence around) {
  if (f->text.size > LONGEST_FORMULA || f->depth == DEEPEST_FORMULA || ++f->value_count > MOST_FORMULA_VALUES) {
    write_text(f, "...");
    return;
  }
  f->depth++;
  (value->op ? write_result : write_argument)(f, value, around);
  f->depth--;
}

static void write_value(FormulaWriter *f, const Value *value, Precedence around) {
  if (value->type->kind != TYPE_INDEX) {
    write_unsimplified(f, value, around);
    return;
  }
  Linear sum = simplified_index(f->context->arena, f->node, value);
  write_sum(f, &sum, around);
}

static const char *finish(FormulaWriter *f) {
  if (f->text.size > LONGEST_FORMULA) return arena_printf(f->text.arena, "%.*s...", LONGEST_FORMULA, f->text.chars);
  return text_string(&f->text);
}

// Statements

static void write_effect(FormulaWriter *f, const Op *op) {
  if (op->kind == OP_STORE) {
    write_subscripted(f, op);
    write_text(f, " = ");
    write_value(f, store_value(op), LOOSE);
  } else if (op->kind == OP_MEMREF_COPY) {
    write_value(f, op_destination(op), LOOSE);
    write_text(f, " = ");
    write_value(f, op_source(op), LOOSE);
  } else {
    write_call(f, op);
  }
}

// The element that the notation's `argmax` or `argmin` compares, or null for any other op. It ranks a float by an
// integer key, which ends in a test of the float's sign.
static const Value *ranked_element(const Op *op) {
  const char *name = op->kind == OP_MAP_REDUCE && op->result_count == 2 ? body_input(op, 0)->name : NULL;
  if (!name || (strcmp(name, "argmax") != 0 && strcmp(name, "argmin") != 0)) return NULL;
  if (!value_is(body_result(op, 0), OP_SELECT)) return NULL;
  const Value *key = select_true(body_result(op, 0)->op);
  const Value *sign = value_is(key, OP_XORI) ? op_rhs(key->op) : NULL;
  const Value *test = sign && value_is(sign, OP_EXTSI) ? op_source(sign->op) : NULL;
  return test && value_is(test, OP_CMPF) ? op_lhs(test->op) : key;
}

static void write_definition(FormulaWriter *f, int index) {
  const PlanNode *node = f->node;
  const Op *op = node->op;
  if (node->kind == OP_COPY) {
    write_text(f, " = ");
    write_read(f, node->inputs, LOOSE);
  } else if (ranked_element(op)) {
    text_printf(&f->text, " = %s[%s](", body_input(op, 0)->name, index_name(f->names, node, node->rank - 1));
    write_value(f, ranked_element(op), LOOSE);
    write_text(f, ")");
  } else {
    const Value *addend = op->kind == OP_MAP_REDUCE ? addend_of(body_result(op, index), body_input(op, index)) : NULL;
    write_text(f, addend ? " += " : " = ");
    write_value(f, addend ? addend : body_result(op, index), LOOSE);
  }
}

// Spells an op that only moves or manages memory as a call.
static void write_plain_op(FormulaWriter *f) {
  const PlanNode *node = f->node;
  text_printf(&f->text, "%s%s(", node->result_count ? " = " : "", without_dialect(node->op->name));
  for (int i = 0; i < node->input_count; i++) {
    if (i) write_text(f, ", ");
    write_read(f, &node->inputs[i], LOOSE);
  }
  write_text(f, ")");
}

// The store of this result in its own op's body, or null. One formula then shows both.
static const Op *stored_by(const PlanResult *result) {
  const Op *map = result->node->op;
  if (map->kind != OP_MAP || result->node->kind != OP_MAP || result->buffer) return NULL;
  FOR_EACH_USE (use, body_result(map, result->value->index))
    if (use->owner->kind == OP_STORE && use->owner->block == op_body(map)) return use->owner;
  return NULL;
}

FormulaList node_formulas(PlanNames *names, const PlanNode *node) {
  Context *context = names->context;
  const FormulaWriter blank = {context, names, node, .text.arena = context->arena};
  const Mapping *here = mapping_identity(context, node->rank, node->rank);
  bool has_body = node->kind == OP_MAP;
  FormulaList list = {0};
  for (const Op *op = has_body ? walk_next(node->op, node->op) : NULL; op; op = walk_next(node->op, op)) {
    if (!op_has(op, WRITES) || op_is_used(op) || op_enclosing(op, OP_PROGRAM) != op_parent(node->op)) continue;
    FormulaWriter f = blank;
    for (const PlanResult *result = node->results; result < node->results + node->result_count; result++) {
      if (stored_by(result) != op) continue;
      write_element(&f, result, here);
      write_text(&f, " = ");
    }
    write_effect(&f, op);
    VEC_PUSH(context->arena, &list, finish(&f));
  }
  for (int i = has_body && ranked_element(node->op); i < node->result_count || !list.count; i++) {
    FormulaWriter f = blank;
    if (i < node->result_count && stored_by(&node->results[i])) continue;
    if (node->result_count) write_element(&f, &node->results[i], here);
    if (node->result_count && (has_body || node->kind == OP_COPY))
      write_definition(&f, i);
    else
      write_plain_op(&f);
    VEC_PUSH(context->arena, &list, finish(&f));
  }
  return list;
}

const char *result_formula(PlanNames *names, const PlanResult *result) {
  const PlanNode *node = result->node;
  FormulaWriter f = {names->context, names, node, .text.arena = names->context->arena};
  write_value(&f, body_result(node->op, result->index), SUM);
  return finish(&f);
}

const char *value_formula(Context *context, const Value *value) {
  FormulaWriter f = {context, .text.arena = context->arena};
  write_value(&f, value, LOOSE);
  return finish(&f);
}

const char *bound_formula(Context *context, const Value *value) {
  FormulaWriter f = {context, .text.arena = context->arena};
  write_value(&f, value, SUM);
  return finish(&f);
}

const char *effect_formula(Context *context, const Op *op) {
  FormulaWriter f = {context, .text.arena = context->arena};
  write_effect(&f, op);
  return finish(&f);
}
