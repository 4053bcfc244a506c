// The grammar of expressions, which is C's, by precedence climbing. Names are resolved as they are read.
#include "frontend/literals.h"
#include "frontend/notation/reader.h"
#include "sair/ir/spelling.h"
#include "sair/support/integers.h"

#include <string.h>

#define NONE OP_UNREGISTERED
#define ARITHMETIC(name, integers, floats) {.spelling = (name), .on_integers = (integers), .on_floats = (floats)}
#define COMPARISON(name, integers, floats) {name, OP_CMPI, OP_CMPF, integers, floats}

// A spelling comes before those that it starts with.
static const struct {
  Operation operation;
  int precedence;
} infix[] = {
    {ARITHMETIC("||", NONE, NONE), 1},         {ARITHMETIC("&&", NONE, NONE), 2},
    {ARITHMETIC("|", OP_ORI, NONE), 3},        {ARITHMETIC("^", OP_XORI, NONE), 4},
    {ARITHMETIC("&", OP_ANDI, NONE), 5},       {COMPARISON("==", CMPI_EQ, CMPF_OEQ), 6},
    {COMPARISON("!=", CMPI_NE, CMPF_UNE), 6},  {ARITHMETIC("<<", OP_SHLI, NONE), 8},
    {ARITHMETIC(">>", OP_SHRSI, NONE), 8},     {COMPARISON("<=", CMPI_SLE, CMPF_OLE), 7},
    {COMPARISON(">=", CMPI_SGE, CMPF_OGE), 7}, {COMPARISON("<", CMPI_SLT, CMPF_OLT), 7},
    {COMPARISON(">", CMPI_SGT, CMPF_OGT), 7},  {ARITHMETIC("+", OP_ADDI, OP_ADDF), 9},
    {ARITHMETIC("-", OP_SUBI, OP_SUBF), 9},    {ARITHMETIC("*", OP_MULI, OP_MULF), 10},
    {ARITHMETIC("/", OP_DIVSI, OP_DIVF), 10},  {ARITHMETIC("%", OP_REMSI, OP_REMF), 10},
};

static const Operation negation = ARITHMETIC("-", OP_SUBI, OP_NEGF);

// Besides these, each op of `math` is a function under its own name.
static const Operation functions[] = {
    ARITHMETIC("max", OP_MAXSI, OP_MAXIMUMF),
    ARITHMETIC("min", OP_MINSI, OP_MINIMUMF),
    ARITHMETIC("abs", OP_ABSI, OP_ABSF),
    ARITHMETIC("pow", OP_IPOWI, OP_POWF),
};

static const Operation reductions[] = {
    ARITHMETIC("sum", OP_ADDI, OP_ADDF),      ARITHMETIC("prod", OP_MULI, OP_MULF),
    ARITHMETIC("max", OP_MAXSI, OP_MAXIMUMF), ARITHMETIC("min", OP_MINSI, OP_MINIMUMF),
    COMPARISON("argmax", CMPI_SGT, CMPF_OGT), COMPARISON("argmin", CMPI_SLT, CMPF_OLT),
};

static bool read_unary(Reader *r, Term **term);

static const Operation *find_operation(const Operation *table, int count, const char *name) {
  for (int i = 0; i < count; i++)
    if (strcmp(table[i].spelling, name) == 0) return &table[i];
  return NULL;
}

Term *term_make(Reader *r, Term term) {
  term.operands = ARENA_COPY(r->arena, Term *, term.operands, term.count);
  for (int i = 0; i < term.count; i++) term.depth = (int)max_int(term.depth, term.operands[i]->depth + 1);
  return ARENA_COPY(r->arena, Term, &term, 1);
}

Term *term_of_index(Reader *r, Index *index, Location loc) {
  return term_make(r, (Term){TERM_INDEX, loc, type_index(r->context), .index = index});
}

static Term *truth(Reader *r, Location loc, bool value) {
  return term_make(r, (Term){TERM_LITERAL, loc, type_integer(r->context, 1), .bits = -(Scalar)value});
}

static Term *convert(Reader *r, Location loc, Term *operand, const Type *type) {
  return term_make(r, (Term){TERM_CONVERSION, loc, type, .count = 1, .operands = &operand});
}

static Term *choose(Reader *r, Location loc, Term *condition, Term *if_true, Term *if_false) {
  Term *operands[] = {convert(r, loc, condition, type_integer(r->context, 1)), if_true, if_false};
  return term_make(r, (Term){TERM_CHOICE, loc, .count = 3, .operands = operands});
}

static bool read_parenthesized(Reader *r, Term **term) {
  return open_bracket(r, "(") && read_term(r, term) && close_bracket(r, ")");
}

static bool find_function(Reader *r, const char *name, Operation *function) {
  const Operation *listed = find_operation(functions, COUNT_OF(functions), name);
  if (listed) *function = *listed;
  const char *op_name = arena_printf(r->arena, "math.%s", name);
  for (OpKind kind = 0; !listed && kind < OP_KIND_COUNT; kind++) {
    const OpInfo *info = &op_infos[kind];
    if (info->types == TYPES_CUSTOM || strcmp(info->name, op_name) != 0) continue;
    *function = (Operation)ARITHMETIC(name, info->types == TYPES_INTEGER ? kind : NONE,
                                      info->types == TYPES_FLOAT ? kind : NONE);
    return true;
  }
  return listed;
}

static bool read_call(Reader *r, const char *name, Location loc, Term **term) {
  const Type *type = scalar_type_named(r->context, name);
  if (type) return read_parenthesized(r, term) && (*term = convert(r, loc, *term, type));
  Operation function;
  if (!find_function(r, name, &function))
    return READ_ERROR(r, loc, "there is no function '%s'%s", name,
                      map_get(&r->arrays, name) ? "; an array is read with square brackets"
                      : find_operation(reductions, COUNT_OF(reductions), name)
                          ? "; a reduction lists its indices, as in 'sum[k](...)'"
                          : "");
  int arity = syntax_arity(op_infos[function.on_floats ? function.on_floats : function.on_integers].syntax), count = 0;
  Term *arguments[3];
  if (!open_bracket(r, "(")) return false;
  do
    if (!read_term(r, &arguments[count++])) return false;
  while (count < arity && lex_accept(r->lexer, ","));
  if (count < arity || lex_sees(r->lexer, ","))
    return READ_ERROR(r, loc, "'%s' takes %s", name, count_spelling(r->context, arity, "arguments"));
  *term = term_make(r, (Term){TERM_OPERATION, loc, .count = count, .operands = arguments, .operation = function});
  return close_bracket(r, ")");
}

// `max[j](…)`, and not an array that is called `max`.
static bool sees_reduction(const Reader *r, const char *name) {
  if (!statement_sees(r, "[")) return false;
  if (!map_get(&r->arrays, name)) return true;
  Lexer ahead = *r->lexer;
  int reported = r->context->diags->count;
  bool is_closed = lex_skip_brackets(&ahead, NULL);
  r->context->diags->count = reported;
  return is_closed && lex_sees(&ahead, "(");
}

static bool read_reduction(Reader *r, const Operation *operation, Location loc, Term **term) {
  Term reduction = {TERM_REDUCTION, loc, .count = 1, .operands = term, .operation = *operation};
  if (!open_bracket(r, "[")) return false;
  do {
    if (!read_index(r)) return false;
    reduction.index_count++;
    const Index *index = r->innermost;
    if (index->is_given)
      reduction.depth = (int)max_int(reduction.depth, max_int(index->lower->depth, index->upper->depth) + 1);
  } while (lex_accept(r->lexer, ","));
  reduction.index = r->innermost;
  if (reduces_to_position(&reduction) && reduction.index_count > 1)
    return READ_ERROR(r, loc, "'%s' gives one position, so it takes one index", operation->spelling);
  return close_bracket(r, "]") && read_parenthesized(r, term) && close_indices(r, reduction.index_count) &&
         (*term = term_make(r, reduction));
}

static bool read_subscripts(Reader *r, Term *access) {
  const Array *array = access->array;
  if (!open_bracket(r, "[")) return false;
  for (bool more = !lex_sees(r->lexer, "]"); more; more = lex_accept(r->lexer, ",")) {
    int dim = access->count++;
    if (dim == array->rank) return true;
    if (!read_term(r, &access->operands[dim])) return false;
    if (access->operands[dim]->kind == TERM_INDEX) inherit_range(r, array, access->operands, dim);
  }
  return close_bracket(r, "]");
}

static bool read_access(Reader *r, Array *array, Location loc, Term **term) {
  Term *subscripts[MAX_RANK];
  Term access = {TERM_ACCESS, loc, .operands = subscripts, .array = array};
  if (statement_sees(r, "[") && !read_subscripts(r, &access)) return false;
  if (access.count != array->rank)
    return READ_ERROR(r, loc, "'%s' takes %s", array->name, count_spelling(r->context, array->rank, "subscripts"));
  if (statement_sees(r, "else")) {
    if (!lex_expect(r->lexer, "else") || !read_unary(r, &access.fallback)) return false;
    access.depth = access.fallback->depth + 1;
  }
  return (*term = term_make(r, access));
}

static bool read_named(Reader *r, const char *name, Location loc, Term **term) {
  const Operation *reduction = find_operation(reductions, COUNT_OF(reductions), name);
  if (statement_sees(r, "(")) return read_call(r, name, loc, term);
  if (reduction && sees_reduction(r, name)) return read_reduction(r, reduction, loc, term);
  Index *index = r->innermost;
  while (index && index->name != name) index = index->outer;
  Array *array = map_get(&r->arrays, name);
  Invariant *invariant = map_get(&r->invariants, name);
  if (array && (!index || statement_sees(r, "["))) return read_access(r, array, loc, term);
  if ((index || invariant) && statement_sees(r, "[")) return READ_ERROR(r, loc, "'%s' is not an array", name);
  if (index) return (*term = term_of_index(r, index, loc));
  if (invariant) return (*term = term_make(r, (Term){TERM_INVARIANT, loc, invariant->type, .invariant = invariant}));
  if (strcmp(name, "inf") == 0)
    return (*term = term_make(r, (Term){TERM_LITERAL, loc, .literal = {loc, .is_float = true}}));
  if (strcmp(name, "true") == 0 || strcmp(name, "false") == 0) return (*term = truth(r, loc, *name == 't'));
  return READ_ERROR(r, loc, "'%s' is not defined", name);
}

static bool read_prefixed(Reader *r, Term **term) {
  Location loc = lex_location(r->lexer);
  Number literal;
  if (lex_sees_number(r->lexer))
    return lex_number(r->lexer, &literal) && (*term = term_make(r, (Term){TERM_LITERAL, loc, .literal = literal}));
  if (lex_sees(r->lexer, "(")) return read_parenthesized(r, term);
  if (lex_accept(r->lexer, "+")) return read_unary(r, term);
  if (lex_accept(r->lexer, "-"))
    return read_unary(r, term) &&
           (*term = term_make(r, (Term){TERM_OPERATION, loc, .count = 1, .operands = term, .operation = negation}));
  if (lex_accept(r->lexer, "!"))
    return read_unary(r, term) && (*term = choose(r, loc, *term, truth(r, loc, false), truth(r, loc, true)));
  const char *name = read_name(r);
  return name ? read_named(r, name, loc, term) : lex_expected(r->lexer, "an expression");
}

static bool read_unary(Reader *r, Term **term) {
  return lex_enter(r->lexer) && lex_leave(r->lexer, read_prefixed(r, term));
}

static Term *combine(Reader *r, const Operation *operation, Location loc, Term *left, Term *right) {
  if (operation->on_integers != NONE)
    return term_make(
        r, (Term){TERM_OPERATION, loc, .count = 2, .operands = (Term *[]){left, right}, .operation = *operation});
  right = convert(r, loc, right, type_integer(r->context, 1));
  return *operation->spelling == '&' ? choose(r, loc, left, right, truth(r, loc, false))
                                     : choose(r, loc, left, truth(r, loc, true), right);
}

// Reads operators that bind at least as tightly as `precedence`.
static bool read_binary(Reader *r, int precedence, Term **term) {
  if (!read_unary(r, term)) return false;
  for (;;) {
    int i = 0;
    while (i < COUNT_OF(infix) && !statement_sees(r, infix[i].operation.spelling)) i++;
    if (i == COUNT_OF(infix) || infix[i].precedence < precedence) return true;
    Location loc = lex_location(r->lexer);
    Term *right;
    if (!lex_expect(r->lexer, infix[i].operation.spelling) || !read_binary(r, infix[i].precedence + 1, &right))
      return false;
    *term = combine(r, &infix[i].operation, loc, *term, right);
    if ((*term)->depth > MAX_NESTING)
      return READ_ERROR(r, loc, "this expression is nested more than %d deep; split it into statements", MAX_NESTING);
  }
}

bool read_term(Reader *r, Term **term) {
  if (!read_binary(r, 0, term)) return false;
  if (!statement_sees(r, "?")) return true;
  Location loc = lex_location(r->lexer);
  Term *if_true, *if_false;
  return lex_enter(r->lexer) &&
         lex_leave(r->lexer, lex_expect(r->lexer, "?") && read_term(r, &if_true) && lex_expect(r->lexer, ":") &&
                                 read_term(r, &if_false) && (*term = choose(r, loc, *term, if_true, if_false)));
}
