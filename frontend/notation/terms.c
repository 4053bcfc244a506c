// The grammar of expressions, which is C's, by precedence climbing. Names are resolved as they are read.
#include "frontend/notation/reader.h"
#include "sair/ir/ir.h"

#include <math.h>
#include <string.h>

#define NONE OP_UNREGISTERED
#define ARITHMETIC(name, ...)                    \
  {                                              \
    .spelling = (name), .kinds = { __VA_ARGS__ } \
  }
#define COMPARISON(name, complex, ...)                                                               \
  {                                                                                                  \
    .spelling = (name), .kinds = {OP_CMPI, OP_CMPI, OP_CMPF, complex}, .predicates = { __VA_ARGS__ } \
  }

// Each row gives the op on signed integers, on unsigned ones, on floats, and on complex numbers. A spelling comes
// before those that it starts with.
typedef struct {
  Operation operation;
  int precedence;
} Infix;

static const Infix infixes[] = {
    {ARITHMETIC("||", NONE), 1},
    {ARITHMETIC("&&", NONE), 2},
    {ARITHMETIC("|", OP_ORI, OP_ORI, NONE), 3},
    {ARITHMETIC("^", OP_XORI, OP_XORI, NONE), 4},
    {ARITHMETIC("&", OP_ANDI, OP_ANDI, NONE), 5},
    {COMPARISON("==", OP_COMPLEX_EQ, CMPI_EQ, CMPI_EQ, CMPF_OEQ), 6},
    {COMPARISON("!=", OP_COMPLEX_NEQ, CMPI_NE, CMPI_NE, CMPF_UNE), 6},
    {ARITHMETIC("<<", OP_SHLI, OP_SHLI, NONE), 8},
    {ARITHMETIC(">>", OP_SHRSI, OP_SHRUI, NONE), 8},
    {COMPARISON("<=", NONE, CMPI_SLE, CMPI_ULE, CMPF_OLE), 7},
    {COMPARISON(">=", NONE, CMPI_SGE, CMPI_UGE, CMPF_OGE), 7},
    {COMPARISON("<", NONE, CMPI_SLT, CMPI_ULT, CMPF_OLT), 7},
    {COMPARISON(">", NONE, CMPI_SGT, CMPI_UGT, CMPF_OGT), 7},
    {ARITHMETIC("+", OP_ADDI, OP_ADDI, OP_ADDF, OP_COMPLEX_ADD), 9},
    {ARITHMETIC("-", OP_SUBI, OP_SUBI, OP_SUBF, OP_COMPLEX_SUB), 9},
    {ARITHMETIC("*", OP_MULI, OP_MULI, OP_MULF, OP_COMPLEX_MUL), 10},
    {ARITHMETIC("/", OP_DIVSI, OP_DIVUI, OP_DIVF, OP_COMPLEX_DIV), 10},
    {ARITHMETIC("%", OP_REMSI, OP_REMUI, OP_REMF), 10},
};

static const Operation negation = ARITHMETIC("-", OP_SUBI, OP_SUBI, OP_NEGF, OP_COMPLEX_NEG);
static const Operation clamp_low = ARITHMETIC("clamp", OP_MAXSI, OP_MAXUI, OP_MAXIMUMF);

// Besides these, each op of `math` is a function under its own name.
static const Operation functions[] = {
    ARITHMETIC("max", OP_MAXSI, OP_MAXUI, OP_MAXIMUMF),
    ARITHMETIC("min", OP_MINSI, OP_MINUI, OP_MINIMUMF),
    ARITHMETIC("clamp", OP_MINSI, OP_MINUI, OP_MINIMUMF), // Of what `clamp_low` gives.
    ARITHMETIC("abs", OP_ABSI, OP_ABSI, OP_ABSF, OP_COMPLEX_ABS),
    ARITHMETIC("pow", OP_IPOWI, OP_IPOWI, OP_POWF, OP_COMPLEX_POW),
    {"mod", {OP_REMSI, OP_REMUI, OP_REMF}, .is_floored = true},
    ARITHMETIC("complex", NONE, NONE, OP_COMPLEX_CREATE),
    ARITHMETIC("re", NONE, NONE, NONE, OP_COMPLEX_RE),
    ARITHMETIC("im", NONE, NONE, NONE, OP_COMPLEX_IM),
    ARITHMETIC("conj", NONE, NONE, NONE, OP_COMPLEX_CONJ),
};

static const Operation reductions[] = {
    ARITHMETIC("sum", OP_ADDI, OP_ADDI, OP_ADDF, OP_COMPLEX_ADD),
    ARITHMETIC("prod", OP_MULI, OP_MULI, OP_MULF, OP_COMPLEX_MUL),
    ARITHMETIC("max", OP_MAXSI, OP_MAXUI, OP_MAXIMUMF),
    ARITHMETIC("min", OP_MINSI, OP_MINUI, OP_MINIMUMF),
    COMPARISON("argmax", NONE, CMPI_SGT, CMPI_UGT, CMPF_OGT),
    COMPARISON("argmin", NONE, CMPI_SLT, CMPI_ULT, CMPF_OLT),
};

static bool read_unary(Reader *r, Term **term);

static const Operation *find_operation(const Operation *table, int count, const char *name) {
  for (int i = 0; i < count; i++)
    if (strcmp(table[i].spelling, name) == 0) return &table[i];
  return NULL;
}

bool accept_update(Lexer *lexer, const Operation **update) {
  static const char *const spellings[] = {"+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "max", "min"};
  for (int i = 0; i < COUNT_OF(spellings); i++) {
    size_t size = strlen(spellings[i]);
    if (!lex_sees(lexer, spellings[i]) || !sees_equals_sign(lexer, size)) continue;
    *update = find_operation(functions, COUNT_OF(functions), spellings[i]);
    for (const Infix *infix = infixes; !*update; infix++)
      if (strcmp(infix->operation.spelling, spellings[i]) == 0) *update = &infix->operation;
    lex_advance(lexer, size + 1);
    return true;
  }
  return false;
}

static void add_part(Term *term, const Term *part) {
  term->depth = (int)max_int(term->depth, part->depth + 1);
  term->mentions |= part->mentions;
  term->is_constant &= part->is_constant;
  term->holds_name |= part->holds_name;
}

Term *term_make(Reader *r, Term term) {
  term.operands = ARENA_COPY(r->arena, Term *, term.operands, term.count);
  term.is_constant = !term.type && !operation_compares(&term.operation) &&
                     (term.kind == TERM_LITERAL || term.kind == TERM_OPERATION || term.kind == TERM_CHAIN);
  for (int i = 0; i < term.count; i++) add_part(&term, term.operands[i]);
  if (term.fallback) add_part(&term, term.fallback);
  if (term.kind == TERM_REDUCTION) term.mentions &= ~reduced_indices(&term);
  r->kernel->depth = (int)max_int(r->kernel->depth, block_depth_of(r) + term.depth);
  return ARENA_COPY(r->arena, Term, &term, 1);
}

Term *term_of_invariant(Reader *r, Invariant *invariant, Location loc) {
  return term_make(r, (Term){TERM_INVARIANT, loc, invariant->type, .invariant = invariant});
}

Term *term_of_index(Reader *r, Index *index, Location loc) {
  return term_make(
      r, (Term){TERM_INDEX, loc, scalar_type(r->context, "index"), .mentions = index_bit(index), .index = index});
}

static Term *truth(Reader *r, Location loc, bool value) {
  return term_make(r, (Term){TERM_LITERAL, loc, scalar_type(r->context, "i1"), .bits = -(Scalar)value});
}

static Term *real_number(Reader *r, Location loc, double value) {
  return term_make(r, (Term){TERM_LITERAL, loc, .literal = {.is_float = true, .real = value}});
}

static Term *convert(Reader *r, Location loc, Term *operand, const ScalarType *type) {
  return term_make(r, (Term){TERM_CONVERSION, loc, type, .count = 1, .operands = &operand});
}

Term *as_condition(Reader *r, Location loc, Term *term) { return convert(r, loc, term, scalar_type(r->context, "i1")); }

static Term *choose(Reader *r, Location loc, Term *condition, Term *if_true, Term *if_false) {
  Term *operands[] = {as_condition(r, loc, condition), if_true, if_false};
  return term_make(r, (Term){TERM_CHOICE, loc, .count = 3, .operands = operands});
}

static Term *operate(Reader *r, Location loc, const Operation *operation, Term **operands, int count) {
  return term_make(r, (Term){TERM_OPERATION, loc, .count = count, .operands = operands, .operation = *operation});
}

static bool read_parenthesized(Reader *r, Term **term) {
  return open_bracket(r, "(") && read_term(r, term) && close_bracket(r, ")");
}

static OpKind find_op(const char *dialect, const char *name) {
  size_t size = strlen(dialect);
  for (OpKind kind = 0; kind < OP_KIND_COUNT; kind++) {
    const OpInfo *info = &op_infos[kind];
    if (info->types != TYPES_CUSTOM && strncmp(info->name, dialect, size) == 0 && strcmp(info->name + size, name) == 0)
      return kind;
  }
  return NONE;
}

static bool find_function(const char *name, Operation *function) {
  const Operation *listed = find_operation(functions, COUNT_OF(functions), name);
  OpKind kind = listed ? NONE : find_op("math.", name);
  if (listed) *function = *listed;
  if (kind)
    *function = op_infos[kind].types == TYPES_FLOAT
                    ? (Operation)ARITHMETIC(name, NONE, NONE, kind, find_op("complex.", name))
                    : (Operation)ARITHMETIC(name, kind, kind, NONE);
  return listed || kind;
}

static int arity_of(const Operation *function) {
  int family = 0;
  while (!function->kinds[family]) family++;
  return syntax_arity(op_infos[function->kinds[family]].syntax);
}

static const char *advise_on_function(const Reader *r, const char *name) {
  if (map_get(&r->arrays, name)) return "; an array is read with square brackets";
  if (find_operation(reductions, COUNT_OF(reductions), name))
    return arena_printf(r->arena, "; a reduction lists its indices, as in '%s[k](...)'", name);
  return advise_on_name(name);
}

bool is_built_in(Reader *r, const char *name) {
  return scalar_type(r->context, name) || find_function(name, &(Operation){0});
}

static bool read_function(Reader *r, const char *name, Location loc, Term **term) {
  warn_of_hidden_def(r, name, loc);
  const ScalarType *type = scalar_type(r->context, name);
  if (type) return read_parenthesized(r, term) && (*term = convert(r, loc, *term, type));
  Operation function;
  if (!find_function(name, &function))
    return map_get(&r->file->definitions, name)
               ? read_call_for_result(r, name, loc, term)
               : READ_ERROR(r, loc, "there is no function '%s'%s", name, advise_on_function(r, name));
  bool clamps = strcmp(name, "clamp") == 0;
  int arity = arity_of(&function) + clamps, count = 0;
  Term *arguments[3];
  if (!open_bracket(r, "(")) return false;
  do
    if (!read_term(r, &arguments[count++])) return false;
  while (count < arity && lex_accept(r->lexer, ","));
  if (count < arity || lex_sees(r->lexer, ","))
    return READ_ERROR(r, loc, "'%s' takes %s", name, count_spelling(r->context, arity, "arguments"));
  if (clamps) arguments[1] = operate(r, loc, &clamp_low, arguments, 2);
  *term = operate(r, loc, &function, arguments + clamps, count - clamps);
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
  Declaring declaring = r->declaring;
  r->declaring = DECLARING_NOTHING;
  if (!open_bracket(r, "[")) return false;
  do {
    if (!read_index(r)) return false;
    reduction.index_count++;
    const Index *index = r->innermost;
    if (index->is_given) add_part(&reduction, index->lower), add_part(&reduction, index->upper);
  } while (lex_accept(r->lexer, ","));
  reduction.index = r->innermost;
  if (reduces_to_position(&reduction) && reduction.index_count > 1)
    return READ_ERROR(r, loc, "'%s' gives one position, so it takes one index", operation->spelling);
  if (!close_bracket(r, "]") || !read_parenthesized(r, term) || !close_indices(r, reduction.index_count)) return false;
  r->declaring = declaring;
  return (*term = term_make(r, reduction));
}

static bool read_subscript(Reader *r, Term **term) {
  if (r->declaring == DECLARING_INDICES) note_left_subscript(r);
  if (r->declaring != DECLARING_INDICES || !sees_name_before(r->lexer, "in")) return read_term(r, term);
  return read_index(r) && (*term = term_of_index(r, r->innermost, r->innermost->loc));
}

bool read_subscripts(Reader *r, Term *access) {
  const Array *array = access->array;
  if (!open_bracket(r, "[")) return false;
  for (bool more = !lex_sees(r->lexer, "]"); more; more = lex_accept(r->lexer, ",")) {
    int dim = access->count++;
    if (dim == array->rank) return true;
    if (!read_subscript(r, &access->operands[dim])) return false;
    if (lex_sees(r->lexer, ":"))
      return READ_ERROR(r, lex_location(r->lexer), "there are no slices; give an index a range, as in 'i in 1..n'");
    if (access->operands[dim]->kind == TERM_INDEX) inherit_range(r, array, access->operands, dim);
  }
  return close_bracket(r, "]");
}

bool refuse_subscripts(Reader *r, const Array *array, Location loc, const char *noun) {
  if (!array->rank) return READ_ERROR(r, loc, "'%s' is a scalar, so it takes no %s", array->name, noun);
  Text example = {.arena = r->arena};
  for (int dim = 0; dim < array->rank; dim++) text_printf(&example, "%s%c", dim ? ", " : "", 'i' + dim);
  return READ_ERROR(r, loc, "'%s' takes %s, as in '%s[%s]'", array->name, count_spelling(r->context, array->rank, noun),
                    array->name, text_string(&example));
}

static bool read_access(Reader *r, Array *array, Location loc, Term **term) {
  Term *subscripts[MAX_RANK];
  Term access = {TERM_ACCESS, loc, .operands = subscripts, .array = array};
  if (statement_sees(r, "[") && !read_subscripts(r, &access)) return false;
  if (access.count != array->rank) return refuse_subscripts(r, array, loc, "subscripts");
  if (array == r->defined && !array->rank) return READ_ERROR(r, loc, "'%s' has no value yet", array->name);
  if (statement_sees(r, "else") && !(lex_expect(r->lexer, "else") && read_unary(r, &access.fallback))) return false;
  array->is_read |= array != r->assigned && !r->is_in_comment;
  if (array->constant) access = (Term){TERM_LITERAL, loc, .holds_name = true, .literal = array->constant->literal};
  note_subscripts(r, *term = term_make(r, access));
  return true;
}

// `new` and `old` are keywords only before a name, where no name could stand.
Age age_named(const Reader *r, const char *word) {
  if (!statement_goes_on(r) || !lex_word_size(r->lexer, 0) || lex_sees(r->lexer, "else") || sees_where(r->lexer))
    return AGE_UNSAID;
  return strcmp(word, "new") == 0 ? AGE_NEW : strcmp(word, "old") == 0 ? AGE_OLD : AGE_UNSAID;
}

bool check_age(Reader *r, Age age, const char *name, Location loc) {
  if (!r->assigned || r->assigned != map_get(&r->arrays, name))
    return READ_ERROR(r, loc, "'%s' goes only before the array that is being assigned, which '%s' is not",
                      age == AGE_NEW ? "new" : "old", name);
  return age == AGE_NEW || !r->defined ||
         READ_ERROR(r, loc, "'%s' has no old contents, since this statement defines it", name);
}

static bool read_aged_access(Reader *r, Age age, Location loc, Term **term) {
  if (!check_age(r, age, read_name(r), loc) || !read_access(r, r->assigned, loc, term)) return false;
  (*term)->age = age;
  return true;
}

static Term *named_number(Reader *r, const char *name, Location loc) {
  if (strcmp(name, "inf") == 0) return real_number(r, loc, INFINITY);
  if (strcmp(name, "pi") == 0) return real_number(r, loc, acos(-1));
  return strcmp(name, "true") == 0 || strcmp(name, "false") == 0 ? truth(r, loc, *name == 't') : NULL;
}

static bool read_unknown(Reader *r, const char *name, Location loc, Term **term) {
  bool is_scalar = !statement_sees(r, "[") && (strcmp(name, "reverse") != 0 || !lex_word_size(r->lexer, 0));
  if (is_scalar && r->declaring == DECLARING_SIZES)
    return (*term = term_of_invariant(r, size_named(r, name, loc), loc));
  if (is_scalar && (r->declaring == DECLARING_INDICES || (r->declaring == DECLARING_LISTED && where_lists(r, name))))
    return declare_index(r, name, loc) && (*term = term_of_index(r, r->innermost, loc));
  return refuse_undefined(r, name, loc);
}

static bool read_named(Reader *r, const char *name, Location loc, Term **term) {
  const Operation *reduction = find_operation(reductions, COUNT_OF(reductions), name);
  Age age = age_named(r, name);
  if (age) return read_aged_access(r, age, loc, term);
  if (statement_sees(r, "(")) return read_function(r, name, loc, term);
  if (reduction && sees_reduction(r, name)) return read_reduction(r, reduction, loc, term);
  Index *index = find_index(r, name);
  Array *array = map_get(&r->arrays, name);
  Invariant *invariant = map_get(&r->invariants, name);
  if (array && (!index || statement_sees(r, "["))) return read_access(r, array, loc, term);
  if ((index || invariant) && statement_sees(r, "[")) return READ_ERROR(r, loc, "'%s' is not an array", name);
  if (index) return (*term = term_of_index(r, index, loc));
  if (invariant) {
    invariant->is_mentioned |= !r->is_in_comment;
    return (*term = term_of_invariant(r, invariant, loc));
  }
  return (*term = named_number(r, name, loc)) || read_unknown(r, name, loc, term);
}

static bool read_prefixed(Reader *r, Term **term) {
  Location loc = lex_location(r->lexer);
  Literal literal;
  if (lex_sees_number(r->lexer))
    return literal_read(r->lexer, r->arena, &literal) &&
           (*term = term_make(r, (Term){TERM_LITERAL, loc, .literal = literal}));
  if (lex_sees(r->lexer, "(")) return read_parenthesized(r, term);
  if (lex_accept(r->lexer, "+")) return read_unary(r, term);
  if (lex_accept(r->lexer, "-")) return read_unary(r, term) && (*term = operate(r, loc, &negation, term, 1));
  if (lex_accept(r->lexer, "!"))
    return read_unary(r, term) && (*term = choose(r, loc, *term, truth(r, loc, false), truth(r, loc, true)));
  const char *name = read_name(r);
  return name ? read_named(r, name, loc, term) : refuse_token(r, "an expression");
}

static bool read_unary(Reader *r, Term **term) {
  return lex_enter(r->lexer) && lex_leave(r->lexer, read_prefixed(r, term)) && check_trailing_comment(r);
}

// `a && b && c && d` is `(a && b) && (c && d)`, which keeps a long run shallow.
static Term *join_conditions(Reader *r, Term **operands, const Link *links, int count) {
  if (count == 1) return *operands;
  int half = (count + 1) / 2;
  const Link *link = &links[half - 1];
  Term *left = join_conditions(r, operands, links, half);
  Term *right = as_condition(r, link->loc, join_conditions(r, operands + half, links + half, count - half));
  return *link->operation->spelling == '&' ? choose(r, link->loc, left, right, truth(r, link->loc, false))
                                           : choose(r, link->loc, left, truth(r, link->loc, true), right);
}

// Literals at the start, as in `2 * pi * x`, are a term of their own, so that they are rounded once.
static Term *join_arithmetic(Reader *r, Term **operands, const Link *links, int count) {
  int constants = 0;
  while (constants < count && operands[constants]->is_constant) constants++;
  if (constants > 1 && constants < count) {
    operands[constants - 1] = join_arithmetic(r, operands, links, constants);
    return join_arithmetic(r, operands + constants - 1, links + constants - 1, count - constants + 1);
  }
  return term_make(r, (Term){TERM_CHAIN, links->loc, .count = count, .operands = operands, .links = links});
}

// Null if no operator comes next.
static const Infix *next_infix(const Reader *r) {
  for (const Infix *infix = infixes; infix < infixes + COUNT_OF(infixes); infix++)
    if (statement_sees(r, infix->operation.spelling)) return infix;
  return NULL;
}

static bool read_binary(Reader *r, int precedence, Term **term);

static bool orders(const Operation *operation) {
  return strchr("<>", *operation->spelling) && operation_compares(operation);
}

// Extends `*term` by all the operators of one precedence that come next. A comparison changes the type, so it is a run
// by itself.
static bool read_run(Reader *r, const Infix *first, Term **term) {
  VEC(Term *) operands = {0};
  VEC(Link) links = {0};
  bool compares = operation_compares(&first->operation);
  if (compares && orders(&first->operation) && (*term)->kind == TERM_OPERATION && orders(&(*term)->operation))
    return READ_ERROR(r, lex_location(r->lexer), "comparisons do not chain; write 'a < b && b < c'");
  VEC_PUSH(r->arena, &operands, *term);
  for (const Infix *infix = first; infix && infix->precedence == first->precedence;
       infix = compares ? NULL : next_infix(r)) {
    VEC_PUSH(r->arena, &links, (Link){&infix->operation, lex_location(r->lexer)});
    if (!lex_expect(r->lexer, infix->operation.spelling) || !read_binary(r, infix->precedence + 1, term)) return false;
    VEC_PUSH(r->arena, &operands, *term);
  }
  *term = compares                                ? operate(r, links.items->loc, &first->operation, operands.items, 2)
          : first->operation.kinds[FAMILY_SIGNED] ? join_arithmetic(r, operands.items, links.items, operands.count)
                                                  : join_conditions(r, operands.items, links.items, operands.count);
  return (*term)->depth <= MAX_NESTING ||
         READ_ERROR(r, (*term)->loc, "this expression is nested more than %d deep; split it into statements",
                    MAX_NESTING);
}

// Reads operators that bind at least as tightly as `precedence`.
static bool read_binary(Reader *r, int precedence, Term **term) {
  if (!read_unary(r, term)) return false;
  for (const Infix *infix; (infix = next_infix(r)) && infix->precedence >= precedence;)
    if (!read_run(r, infix, term)) return false;
  return true;
}

static bool read_arms(Reader *r, Term **term) {
  Location loc = lex_location(r->lexer);
  Term *if_true, *if_false;
  r->open_lists++;
  if (!lex_expect(r->lexer, "?") || !read_term(r, &if_true) || !lex_expect(r->lexer, ":")) return false;
  r->open_lists--;
  return read_term(r, &if_false) && (*term = choose(r, loc, *term, if_true, if_false));
}

bool read_term(Reader *r, Term **term) {
  return read_binary(r, 0, term) &&
         (!statement_sees(r, "?") || (lex_enter(r->lexer) && lex_leave(r->lexer, read_arms(r, term))));
}
