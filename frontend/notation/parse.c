// The grammar of index notation, by recursive descent. A file is a list of `def`s, each of which is read and checked
// once. A call needs its callee's types, so it reads a later `def` on the spot; that makes the whole grammar one
// recursion.
//   def NAME(PARAMETER, …) -> TYPE { STATEMENT … return TERM }
#include "frontend/notation/parser.h"

#include <string.h>

static bool read_term(NotationParser *r, Term **term);
static bool read_unary(NotationParser *r, Term **term);
static bool read_binary(NotationParser *r, int precedence, Term **term);
static bool read_statement(NotationParser *r, StmtList *list);
static bool read_definition(NotationFile *file, DefText *definition, int depth);

static bool open_bracket(NotationParser *r, const char *bracket) {
  r->open_brackets++;
  return lex_accept(r->lexer, bracket) || refuse_token(r, arena_printf(r->arena, "'%s'", bracket));
}

static bool close_bracket(NotationParser *r, const char *bracket) {
  r->open_brackets--;
  return lex_accept(r->lexer, bracket) || refuse_token(r, arena_printf(r->arena, "'%s'", bracket));
}

static bool read_parenthesized(NotationParser *r, Term **term) {
  return open_bracket(r, "(") && read_term(r, term) && close_bracket(r, ")");
}

static bool end_line(NotationParser *r) {
  return end_where(r) &&
         (starts_line(r->lexer) || lex_sees(r->lexer, "}") || refuse_token(r, "an operator, or the end of the line"));
}

// Indices and their ranges:   i      i in 0..n      i in reverse 1..n

// `reverse` is a keyword unless it could be the start of the lower bound.
static bool accept_reverse(NotationParser *r) {
  Lexer ahead = *r->lexer;
  const char *word = intern_string(r->context, "reverse");
  if (!lex_accept(&ahead, word)) return false;
  bool is_defined = map_get(&r->arrays, word) || map_get(&r->invariants, word) || find_index(r, word);
  if (is_defined && strchr(".[+-*/%&|^<>=!?", lex_peek(&ahead))) return false;
  *r->lexer = ahead;
  return true;
}

static bool read_range(NotationParser *r, IndexVar *index) {
  index->is_reversed = accept_reverse(r);
  if (lex_sees(r->lexer, "]") || lex_sees(r->lexer, ",")) return lex_expected(r->lexer, "a range such as '0..n'");
  if (!read_term(r, &index->lower)) return false;
  if (!lex_accept(r->lexer, "..")) return refuse_token(r, "'..', as in '0..n'");
  if (lex_sees(r->lexer, "="))
    return READ_ERROR(r, lex_location(r->lexer), "a range leaves out its end; to include 'n', write '..n + 1'");
  return read_term(r, &index->upper) && finish_range(r, index);
}

// The range that `where` gives an index is read where the index is declared, and may use what is in scope there.
static bool read_listed_range(NotationParser *r, IndexVar *index, ListedRange *listed) {
  if (listed->is_being_read) return READ_ERROR(r, index->loc, "the range of '%s' depends on itself", index->name);
  Lexer *lexer = r->lexer, at_range = listed->start;
  at_range.depth = lexer->depth;
  r->lexer = &at_range;
  listed->is_being_read = true;
  bool is_read = read_range(r, index) &&
                 (at_range.at == listed->end || refuse_token(r, "',' and another range, or the end of the line"));
  listed->is_being_read = false;
  listed->is_used |= !r->is_in_comment;
  r->lexer = lexer;
  return is_read;
}

static bool read_any_range(NotationParser *r, IndexVar *index) {
  ListedRange *listed = map_get(&r->where.ranges, index->name);
  if (statement_sees(r, "in")) return lex_expect(r->lexer, "in") && read_range(r, index);
  return !listed || read_listed_range(r, index, listed);
}

// Reads the range after the name, if there is one, and makes the new index the innermost.
static bool declare_index(NotationParser *r, const char *name, Location loc) {
  IndexVar *index = ARENA_NEW(r->arena, IndexVar, 1);
  *index = (IndexVar){.name = name, .loc = loc};
  Declaring declaring = r->declaring;
  if (declaring) r->declaring = DECLARING_LISTED;
  if (!read_any_range(r, index)) return false;
  r->declaring = declaring;
  if (find_index(r, name)) return READ_ERROR(r, loc, "the index '%s' is already in use", name);
  index->outer = r->innermost;
  index->depth = index->outer ? index->outer->depth + 1 : 0;
  if (index->depth == MAX_RANK) return READ_ERROR(r, loc, "at most %d indices can be in scope", MAX_RANK);
  r->innermost = index;
  r->uses[index->depth] = (IndexUses){.shifted = {.arena = r->arena}};
  return true;
}

static bool read_index(NotationParser *r) {
  Location loc = lex_location(r->lexer);
  const char *name = read_name(r);
  return name ? declare_index(r, name, loc) : lex_expected(r->lexer, "the name of an index");
}

// Calls:   sweep(A, B)      Y[i, j] = laplacian(old Y, i, j)      sqrt(x)      f32(n)

static bool is_built_in(NotationParser *r, const char *name) {
  return scalar_type(r->context, name) || find_function(r->arena, name);
}

// Reads the callee, if the parser has not reached it yet.
static bool find_callee(NotationParser *r, const char *name, Location loc, FunctionDef **callee) {
  DefText *definition = map_get(&r->file->definitions, name);
  if (definition->def && !definition->is_read)
    return READ_ERROR(r, loc, "this call makes '%s' call itself; there is no recursion, so write a loop", name);
  if (!definition->is_read &&
      !(lex_enter(r->lexer) && lex_leave(r->lexer, read_definition(r->file, definition, r->lexer->depth))))
    return false;
  *callee = definition->def;
  (*callee)->is_called = true;
  return r->lexer->depth + (*callee)->depth < MAX_NESTING ||
         READ_ERROR(r, loc, "calls are inlined, and this one is then nested more than %d deep", MAX_NESTING);
}

static bool read_arguments(NotationParser *r, FunctionDef *callee, Location loc, Term **term) {
  Term call = {TERM_CALL, loc, callee->result_types.count ? callee->result_types.items[0] : NULL,
               .depth = callee->depth + 1, .callee = callee};
  call.operands = ARENA_NEW(r->arena, Term *, callee->parameters.count);
  open_bracket(r, "(");
  bool more = !lex_sees(r->lexer, ")");
  for (; more && call.count < callee->parameters.count; more = lex_accept(r->lexer, ",") && !lex_sees(r->lexer, ")")) {
    const ArrayDecl *array = callee->parameters.items[call.count].array;
    Term **argument = &call.operands[call.count++];
    if (!(array ? read_array_argument(r, array, argument) : read_term(r, argument))) return false;
  }
  if (!more && !close_bracket(r, ")")) return false;
  if (!more && call.count == callee->parameters.count) return check_outputs_differ(r, *term = term_make(r, call));
  READ_ERROR(r, loc, "'%s' takes %s", callee->name, count_spelling(r->context, callee->parameters.count, "arguments"));
  return diag_note(r->context->diags, callee->loc, "'%s' is defined here", callee->name);
}

// A call in an expression, from its bracket on.
static bool read_call_for_result(NotationParser *r, const char *name, Location loc, Term **term) {
  if (r->is_in_comment)
    return lex_skip_brackets(r->lexer, NULL) && (*term = term_make(r, (Term){TERM_LITERAL, .loc = loc}));
  FunctionDef *callee = NULL;
  if (!find_callee(r, name, loc, &callee)) return false;
  if (!callee->result_types.count)
    return READ_ERROR(r, loc, "'%s' has no result; call it on a line of its own, with its outputs as arguments", name);
  if (callee->result_types.count > 1)
    return READ_ERROR(r, loc, "'%s' has several results, but a call gives one; split it, or use output arrays", name);
  if (callee->has_outputs && (r->innermost || r->declaring))
    return READ_ERROR(r, loc, "'%s' assigns an array, so it cannot be called for each point; call it in a 'for'", name);
  return read_arguments(r, callee, loc, term);
}

// A call that is a statement, from its bracket on.
static bool read_call_for_outputs(NotationParser *r, const char *name, Location loc, Term **term) {
  FunctionDef *callee = NULL;
  if (map_get(&r->file->definitions, name)) {
    if (!find_callee(r, name, loc, &callee)) return false;
    if (callee->has_outputs || !callee->result_types.count) return read_arguments(r, callee, loc, term);
  }
  if (callee || is_built_in(r, name))
    return READ_ERROR(r, loc, "'%s' only gives a result; assign that, as in 'x = %s(...)'", name, name);
  return READ_ERROR(r, loc, "there is no function '%s'%s", name,
                    map_get(&r->arrays, name) ? "; an array is assigned with square brackets" : advise_on_name(name));
}

// A `def` may be named after the function that it applies, so the built-in function wins.
static void warn_of_hidden_def(NotationParser *r, const char *name, Location loc) {
  if (name != r->def->name && map_get(&r->file->definitions, name) && is_built_in(r, name))
    diag_warning(r->context->diags, loc, "this is the built-in '%s'; to call your own, give it another name", name);
}

static int arity_of(const Operation *function) {
  ScalarFamily family = FAMILY_SIGNED;
  while (!operation_kind(function, family)) family++;
  return syntax_arity(op_infos[operation_kind(function, family)].syntax);
}

static const char *advise_on_function(const NotationParser *r, const char *name) {
  if (map_get(&r->arrays, name)) return "; an array is read with square brackets";
  if (find_reduction(name)) return arena_printf(r->arena, "; a reduction lists its indices, as in '%s[k](...)'", name);
  return advise_on_name(name);
}

// A conversion, a built-in function or a call of a `def`, from its bracket on.
static bool read_function(NotationParser *r, const char *name, Location loc, Term **term) {
  warn_of_hidden_def(r, name, loc);
  const ScalarType *type = scalar_type(r->context, name);
  if (type) return read_parenthesized(r, term) && (*term = term_convert(r, loc, *term, type));
  const Operation *function = find_function(r->arena, name);
  if (!function)
    return map_get(&r->file->definitions, name)
               ? read_call_for_result(r, name, loc, term)
               : READ_ERROR(r, loc, "there is no function '%s'%s", name, advise_on_function(r, name));
  bool clamps = function == &clamp_high;
  int arity = arity_of(function) + clamps, count = 0;
  Term *arguments[3];
  if (!open_bracket(r, "(")) return false;
  do
    if (!read_term(r, &arguments[count++])) return false;
  while (count < arity && lex_accept(r->lexer, ","));
  if (count < arity || lex_sees(r->lexer, ","))
    return READ_ERROR(r, loc, "'%s' takes %s", name, count_spelling(r->context, arity, "arguments"));
  if (clamps) arguments[1] = term_operate(r, loc, &clamp_low, arguments, 2);
  *term = term_operate(r, loc, function, arguments + clamps, count - clamps);
  return close_bracket(r, ")");
}

// Reductions:   sum[k](…)      max[i, j in 0..i](…)

// Tells `max[j](…)` from an element of an array that is called `max`.
static bool sees_reduction(const NotationParser *r, const char *name) {
  if (!statement_sees(r, "[")) return false;
  if (!map_get(&r->arrays, name)) return true;
  Lexer ahead = *r->lexer;
  int reported = r->context->diags->count;
  bool is_closed = lex_skip_brackets(&ahead, NULL);
  r->context->diags->count = reported;
  return is_closed && lex_sees(&ahead, "(");
}

static bool read_reduction(NotationParser *r, const Operation *operation, Location loc, Term **term) {
  Term reduction = {TERM_REDUCTION, loc, .count = 1, .operands = term, .operation = *operation};
  Declaring declaring = r->declaring;
  r->declaring = DECLARING_NOTHING;
  if (!open_bracket(r, "[")) return false;
  do {
    if (!read_index(r)) return false;
    reduction.index_count++;
    const IndexVar *index = r->innermost;
    if (index->has_own_range) add_part(&reduction, index->lower), add_part(&reduction, index->upper);
  } while (lex_accept(r->lexer, ","));
  reduction.index = r->innermost;
  if (reduces_to_position(&reduction) && reduction.index_count > 1)
    return READ_ERROR(r, loc, "'%s' gives one position, so it takes one index", operation->spelling);
  if (!close_bracket(r, "]") || !read_parenthesized(r, term) || !close_indices(r, reduction.index_count)) return false;
  r->declaring = declaring;
  return (*term = term_make(r, reduction));
}

// Accesses:   X[i, j]      X[i - 1] else 0      old Y[i]

static bool read_subscript(NotationParser *r, Term **term) {
  if (r->declaring == DECLARING_INDICES) note_left_subscript(r);
  if (r->declaring != DECLARING_INDICES || !sees_name_before(r->lexer, "in")) return read_term(r, term);
  return read_index(r) && (*term = term_of_index(r, r->innermost, r->innermost->loc));
}

// Stops at the first subscript too many, which the caller reports.
static bool read_subscripts(NotationParser *r, Term *access) {
  const ArrayDecl *array = access->array;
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

static bool refuse_subscripts(NotationParser *r, const ArrayDecl *array, Location loc, const char *noun) {
  if (!array->rank) return READ_ERROR(r, loc, "'%s' is a scalar, so it takes no %s", array->name, noun);
  Text example = {.arena = r->arena};
  for (int dim = 0; dim < array->rank; dim++) text_printf(&example, "%s%c", dim ? ", " : "", 'i' + dim);
  return READ_ERROR(r, loc, "'%s' takes %s, as in '%s[%s]'", array->name, count_spelling(r->context, array->rank, noun),
                    array->name, text_string(&example));
}

static bool read_access(NotationParser *r, ArrayDecl *array, Location loc, Term **term) {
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

static bool read_aged_access(NotationParser *r, ReadAge age, Location loc, Term **term) {
  if (!check_age(r, age, read_name(r), loc) || !read_access(r, r->assigned, loc, term)) return false;
  (*term)->age = age;
  return true;
}

// Comments. `//` starts a comment, but in Python it divides. To tell which was meant, the comment is read as if it were
// a divisor:
//   Y[i] = X[i] // 2                    an error
//   Y[i] = X[i] // 2 would be too much  a comment

// The trial may give indices ranges, so it works on copies of the indices in scope.
static IndexVar *copy_scope(Arena *arena, const IndexVar *innermost) {
  if (!innermost) return NULL;
  IndexVar *copy = ARENA_COPY(arena, IndexVar, innermost, 1);
  copy->outer = copy_scope(arena, innermost->outer);
  return copy;
}

static bool accept_separator(Lexer *lexer) {
  return lex_accept(lexer, ",") || lex_accept(lexer, ":") || lex_accept(lexer, "..");
}

// Whether the whole comment reads as the rest of the current expression.
static bool continues_expression(NotationParser *r) {
  Lexer *lexer = r->lexer;
  bool is_in_brackets = r->open_brackets, is_in_list = is_in_brackets || r->open_lists;
  Term *term;
  do
    if (!read_term(r, &term)) return false;
  while (is_in_list && accept_separator(lexer) && !lex_at_end(lexer));
  if (is_in_brackets) return lex_at_end(lexer) || lex_sees(lexer, ")") || lex_sees(lexer, "]");
  return lex_at_end(lexer) || lex_sees(lexer, "}") || lex_sees(lexer, "{") || sees_where(lexer);
}

// Called after each operand.
static bool check_trailing_comment(NotationParser *r) {
  Lexer comment;
  if (r->is_in_comment || r->tried_comment == r->lexer->previous_end) return true;
  r->tried_comment = r->lexer->previous_end;
  if (!lex_trailing_comment(r->lexer, &comment)) return true;
  Location loc = lex_location(&comment);
  lex_advance(&comment, 2);

  NotationParser trial = *r;
  trial.lexer = &comment;
  trial.innermost = copy_scope(r->arena, r->innermost);
  trial.numbers = (Map){.arena = r->arena};
  trial.def = &(FunctionDef){0};
  trial.is_in_comment = true;
  trial.declaring = DECLARING_NOTHING;
  int reported = r->context->diags->count;
  bool continues = continues_expression(&trial);
  r->context->diags->count = reported;
  return !continues || READ_ERROR(r, loc,
                                  "'//' starts a comment, but this one reads as a division; divide with '/', "
                                  "or start the comment with '#'");
}

// Expressions. The operators are those of C, and are read by precedence climbing.

// A name that is not in scope declares a size or an index, where one may be declared.
static bool read_unknown(NotationParser *r, const char *name, Location loc, Term **term) {
  bool is_scalar = !statement_sees(r, "[") && (strcmp(name, "reverse") != 0 || !lex_word_size(r->lexer, 0));
  if (is_scalar && r->declaring == DECLARING_SIZES)
    return (*term = term_of_invariant(r, size_named(r, name, loc), loc));
  if (is_scalar && (r->declaring == DECLARING_INDICES || (r->declaring == DECLARING_LISTED && where_lists(r, name))))
    return declare_index(r, name, loc) && (*term = term_of_index(r, r->innermost, loc));
  return refuse_undefined(r, name, loc);
}

// Any operand that starts with a name, from after that name.
static bool read_named(NotationParser *r, const char *name, Location loc, Term **term) {
  const Operation *reduction = find_reduction(name);
  ReadAge age = age_named(r, name);
  if (age) return read_aged_access(r, age, loc, term);
  if (statement_sees(r, "(")) return read_function(r, name, loc, term);
  if (reduction && sees_reduction(r, name)) return read_reduction(r, reduction, loc, term);
  IndexVar *index = find_index(r, name);
  ArrayDecl *array = map_get(&r->arrays, name);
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

static bool read_prefixed(NotationParser *r, Term **term) {
  Location loc = lex_location(r->lexer);
  UntypedLiteral literal;
  if (lex_sees_number(r->lexer))
    return literal_read(r->lexer, r->arena, &literal) &&
           (*term = term_make(r, (Term){TERM_LITERAL, loc, .literal = literal}));
  if (lex_sees(r->lexer, "(")) return read_parenthesized(r, term);
  if (lex_accept(r->lexer, "+")) return read_unary(r, term);
  if (lex_accept(r->lexer, "-")) return read_unary(r, term) && (*term = term_operate(r, loc, &negation, term, 1));
  if (lex_accept(r->lexer, "!"))
    return read_unary(r, term) &&
           (*term = term_choose(r, loc, *term, term_of_truth(r, loc, false), term_of_truth(r, loc, true)));
  const char *name = read_name(r);
  return name ? read_named(r, name, loc, term) : refuse_token(r, "an expression");
}

static bool read_unary(NotationParser *r, Term **term) {
  return lex_enter(r->lexer) && lex_leave(r->lexer, read_prefixed(r, term)) && check_trailing_comment(r);
}

// Returns null if no operator comes next.
static const Infix *next_infix(const NotationParser *r) {
  for (const Infix *infix = infixes; infix->precedence; infix++)
    if (statement_sees(r, infix->operation.spelling)) return infix;
  return NULL;
}

// Whether it is `<`, `<=`, `>` or `>=`.
static bool orders(const Operation *operation) {
  return strchr("<>", *operation->spelling) && operation_compares(operation);
}

// Extends `*term` by all the operators of one precedence that come next. A comparison changes the type, so it is a run
// by itself.
static bool read_run(NotationParser *r, const Infix *first, Term **term) {
  VEC(Term *) operands = {0};
  VEC(ChainLink) links = {0};
  bool compares = operation_compares(&first->operation);
  if (compares && orders(&first->operation) && (*term)->kind == TERM_OPERATION && orders(&(*term)->operation))
    return READ_ERROR(r, lex_location(r->lexer), "comparisons do not chain; write 'a < b && b < c'");
  VEC_PUSH(r->arena, &operands, *term);
  for (const Infix *infix = first; infix && infix->precedence == first->precedence;
       infix = compares ? NULL : next_infix(r)) {
    VEC_PUSH(r->arena, &links, (ChainLink){&infix->operation, lex_location(r->lexer)});
    if (!lex_expect(r->lexer, infix->operation.spelling) || !read_binary(r, infix->precedence + 1, term)) return false;
    VEC_PUSH(r->arena, &operands, *term);
  }
  *term = compares                     ? term_operate(r, links.items->loc, &first->operation, operands.items, 2)
          : first->operation.overloads ? join_arithmetic(r, operands.items, links.items, operands.count)
                                       : join_conditions(r, operands.items, links.items, operands.count);
  return (*term)->depth <= MAX_NESTING ||
         READ_ERROR(r, (*term)->loc, "this expression is nested more than %d deep; split it into statements",
                    MAX_NESTING);
}

// Reads operators that bind at least as tightly as `precedence`.
static bool read_binary(NotationParser *r, int precedence, Term **term) {
  if (!read_unary(r, term)) return false;
  for (const Infix *infix; (infix = next_infix(r)) && infix->precedence >= precedence;)
    if (!read_run(r, infix, term)) return false;
  return true;
}

// The rest of `c ? a : b`, from the `?` on.
static bool read_arms(NotationParser *r, Term **term) {
  Location loc = lex_location(r->lexer);
  Term *if_true, *if_false;
  r->open_lists++;
  if (!lex_expect(r->lexer, "?") || !read_term(r, &if_true) || !lex_expect(r->lexer, ":")) return false;
  r->open_lists--;
  return read_term(r, &if_false) && (*term = term_choose(r, loc, *term, if_true, if_false));
}

static bool read_term(NotationParser *r, Term **term) {
  return read_binary(r, 0, term) &&
         (!statement_sees(r, "?") || (lex_enter(r->lexer) && lex_leave(r->lexer, read_arms(r, term))));
}

// Assignments. The first assignment to a name defines a temporary, so its subscripts are plain indices, which give it
// its shape. For an array that exists any integer expression is a subscript, and each unknown name in it is an index.
//   T[i, j in 0..i] = …        H[X[i]] += 1        taps = [1, 2, 1]

static const char assignment_sign[] = "'=', or an update such as '+='";

static bool refuse_missing_array(NotationParser *r, const char *name, Location loc) {
  if (map_get(&r->ended, name)) return refuse_undefined(r, name, loc);
  return READ_ERROR(r, loc, "'%s' does not exist yet; define all of it first, as in '%s[i in 0..n] = 0.0'", name, name);
}

static bool sees_new_index(const NotationParser *r) {
  Lexer ahead = *r->lexer;
  const char *name = lex_plain_name(&ahead);
  const Invariant *invariant = name ? map_get(&r->invariants, name) : NULL;
  if (name && lex_sees(&ahead, "in")) return true;
  return name && !(invariant && invariant->is_counter) && (lex_sees(&ahead, ",") || lex_sees(&ahead, "]"));
}

static bool read_new_target(NotationParser *r, const char *name, const Lexer *start) {
  Term *target = r->target;
  if (statement_sees(r, "[")) {
    open_bracket(r, "[");
    for (bool more = !lex_sees(r->lexer, "]"); more; more = lex_accept(r->lexer, ",")) {
      if (!sees_new_index(r)) return refuse_missing_array(r, name, target->loc);
      if (!read_index(r)) return false;
      target->operands[target->count++] = term_of_index(r, r->innermost, r->innermost->loc);
    }
    if (!close_bracket(r, "]")) return false;
  }
  ArrayDecl *array = r->assigned = r->defined = target->array = declare_temporary(r, name, target->loc);
  array->is_reassigned = map_get(&r->file->reassigned, start->at);
  for (; array->rank < target->count; array->rank++) array->dims[array->rank] = target->operands[array->rank]->index;
  return true;
}

// `Y[n] = …` for `Y: f32[n]` can only be a mistake.
static bool check_is_not_the_size(NotationParser *r, const Term *subscript, const ArrayDecl *array, int dim) {
  if (subscript->kind != TERM_INVARIANT || subscript->invariant != array->dims[dim]->size) return true;
  const char *size = subscript->invariant->name;
  return READ_ERROR(
      r, subscript->loc,
      "'%s' is the size of this dimension, so it is past the end; write '%s - 1' for the last element, or "
      "an index of another name for all of them",
      size, size);
}

static bool read_existing_target(NotationParser *r, ArrayDecl *array) {
  Term *target = r->target;
  r->assigned = target->array = array;
  r->declaring = DECLARING_INDICES;
  if (statement_sees(r, "[") && !read_subscripts(r, target)) return false;
  r->declaring = DECLARING_NOTHING;
  if (target->count != array->rank) return refuse_subscripts(r, array, target->loc, "indices");
  for (int dim = 0; dim < array->rank; dim++)
    if (!check_is_not_the_size(r, target->operands[dim], array, dim)) return false;
  if (array->constant) return READ_ERROR(r, target->loc, "'%s' is a scalar, so it takes no brackets", array->name);
  return note_written(r, array, target->loc);
}

static bool read_target(NotationParser *r, const char *name, const Lexer *start) {
  Location loc = lex_location(start);
  r->target = term_make(r, (Term){TERM_ACCESS, .loc = loc});
  r->target->operands = ARENA_NEW(r->arena, Term *, MAX_RANK);
  ArrayDecl *array = map_get(&r->arrays, name);
  const Invariant *invariant = map_get(&r->invariants, name);
  if (array) return read_existing_target(r, array);
  if (!invariant) return read_new_target(r, name, start);
  if (invariant->is_counter)
    return READ_ERROR(r, loc, "'%s' counts its loop, so it cannot be assigned; for other steps, use 'while'", name);
  if (lex_sees(r->lexer, "[")) return READ_ERROR(r, loc, "'%s' is not an array", name);
  if (invariant->is_parameter) return refuse_token(r, assignment_sign);
  return READ_ERROR(r, loc, "'%s' is a size, so it cannot be assigned; copy it, as in 'rest = %s'", name, name);
}

typedef struct {
  ArrayDecl *array;
  VEC(Term *) elements;
} TableLiteral;

// The first row at each level gives the table its sizes.
static bool read_row(NotationParser *r, TableLiteral *table, int dim) {
  ArrayDecl *array = table->array;
  Location loc = lex_location(r->lexer);
  if (dim == MAX_RANK) return READ_ERROR(r, loc, "an array can have at most %d dimensions", MAX_RANK);
  if (!open_bracket(r, "[")) return false;
  if (!table->elements.count) array->rank = dim + 1 + lex_sees(r->lexer, "[");
  int64_t count = 0;
  do {
    Term *element = NULL;
    if (!(dim + 1 < array->rank ? read_row(r, table, dim + 1) : read_term(r, &element))) return false;
    if (element) VEC_PUSH(r->arena, &table->elements, element);
    count++;
  } while (lex_accept(r->lexer, ",") && !lex_sees(r->lexer, "]"));
  if (!array->dims[dim]) array->dims[dim] = plain_dimension(r, number_as_size(r, count));
  int64_t first = array->dims[dim]->size->number;
  return close_bracket(r, "]") &&
         (count == first || READ_ERROR(r, loc, "this row has %s, but the first has %lld",
                                       count_spelling(r->context, count, "entries"), (long long)first));
}

static bool read_table(NotationParser *r, Term **term) {
  Location loc = lex_location(r->lexer);
  TableLiteral table = {.array = r->defined};
  if (!table.array || table.array->rank)
    return READ_ERROR(r, loc, "a table defines a new name; write 'table = [...]', and then read 'table[i]'");
  map_put(&r->arrays, table.array->name, NULL);
  if (!read_row(r, &table, 0)) return false;
  map_put(&r->arrays, table.array->name, table.array);
  table.array->table = *term = term_make(r, (Term){TERM_TABLE, loc, .count = table.elements.count,
                                                   .operands = table.elements.items, .operation.spelling = "[...]"});
  return true;
}

static bool read_assignment_sign(NotationParser *r, Stmt *statement) {
  const char *name = r->assigned->name;
  if (accept_update(r->lexer, &statement->update)) {
    if (!r->defined) return true;
    return r->defined->rank || map_get(&r->ended, name)
               ? refuse_missing_array(r, name, statement->loc)
               : READ_ERROR(r, statement->loc, "'%s' has no value yet; give it one first, as in '%s = 0.0'", name,
                            name);
  }
  if (sees_equals_sign(r->lexer, 0)) return lex_expect(r->lexer, "=");
  const char *advice = r->target->count ? "" : advise_on_name(name);
  return *advice ? READ_ERROR(r, statement->loc, "there is no '%s'%s", name, advice) : refuse_token(r, assignment_sign);
}

// From after the name, which begins at `start`.
static bool read_assignment(NotationParser *r, const char *name, const Lexer *start, StmtList *list) {
  const ArrayDecl *existing = map_get(&r->arrays, name);
  bool is_first = existing && !existing->is_assigned;
  r->lone_value = (LoneValue){0};
  if (!read_target(r, name, start) || !fix_target_ranges(r)) return false;
  Stmt statement = {STATEMENT_ASSIGN, r->target->loc, .index = r->innermost, .target = r->target,
                    .defines = r->defined};
  note_subscripts(r, r->target);
  if (!read_assignment_sign(r, &statement) ||
      !(lex_sees(r->lexer, "[") ? read_table(r, &statement.value) : read_term(r, &statement.value)) || !end_line(r))
    return false;
  if (is_first) note_first_assignment(r, &statement, start);
  return close_indices(r, __builtin_popcount(indices_up_to(statement.index))) && add_assignment(r, statement, list);
}

// Statements. A name that a block defines ends with the block.
//   for NAME in RANGE { … }      while TERM { … }      if TERM { … } else { … }      NAME(ARGUMENT, …)

// Reads from a `{` to just before its `}` or a `return`.
static bool read_statements(NotationParser *r, StmtList *list) {
  if (!open_bracket(r, "{")) return false;
  r->open_brackets--;
  while (!lex_sees(r->lexer, "}") && !lex_sees(r->lexer, "return"))
    if (!read_statement(r, list)) return false;
  return true;
}

static bool read_block(NotationParser *r, StmtList *list) {
  int outside = r->in_scope.count;
  if (!read_statements(r, list)) return false;
  if (lex_sees(r->lexer, "return"))
    return READ_ERROR(
        r, lex_location(r->lexer),
        "'return' goes only on the last line; assign a variable here and return that, or use 'c ? a : b'");
  while (r->in_scope.count > outside) {
    ArrayDecl *array = VEC_POP(&r->in_scope);
    array->has_ended = true;
    map_put(&r->arrays, array->name, NULL);
    map_put(&r->ended, array->name, array);
  }
  return lex_expect(r->lexer, "}");
}

// Inside the loop, the counter hides a size or a scalar of the same name.
static bool read_for(NotationParser *r, Stmt *loop) {
  Location loc = lex_location(r->lexer);
  const char *name = read_name(r);
  if (!name || !lex_accept(r->lexer, "in")) return lex_expected(r->lexer, "a loop such as 'for i in 0..n { ... }'");
  Invariant *invariant = map_get(&r->invariants, name);
  ArrayDecl *array = map_get(&r->arrays, name);
  if ((invariant && invariant->is_counter) || (array && !array_is_variable(array)))
    return READ_ERROR(r, loc, "'%s' is already in use; give this loop's counter another name", name);
  loop->index = ARENA_COPY(r->arena, IndexVar, (&(IndexVar){.name = name, .loc = loc}), 1);
  if (!read_range(r, loop->index) || !end_where(r)) return false;
  loop->counter = ARENA_NEW(r->arena, Invariant, 1);
  *loop->counter = (Invariant){.name = name, .loc = loc, .type = loop->index->lower->type, .is_counter = true};
  map_put(&r->invariants, name, loop->counter);
  map_put(&r->arrays, name, NULL);
  if (!read_block(r, &loop->body)) return false;
  map_put(&r->invariants, name, invariant);
  map_put(&r->arrays, name, array);
  return true;
}

static bool read_conditional_block(NotationParser *r, Stmt *statement) {
  Term *term;
  if (!read_term(r, &term) || !end_where(r)) return false;
  statement->value = as_condition(r, term->loc, term);
  return type_term(&r->typer, statement->value) && read_block(r, &statement->body);
}

// Whether the condition of a `while` may change. Memory can be written in many ways, so any read of it counts.
static bool may_change(const Term *term, const Map *carried) {
  if (term->kind == TERM_ARRAY || term->kind == TERM_REDUCTION) return true;
  if (term->kind == TERM_ACCESS) return !array_is_variable(term->array) || map_get(carried, term->array);
  for (int i = 0; i < term->count; i++)
    if (may_change(term->operands[i], carried)) return true;
  return false;
}

static bool read_while(NotationParser *r, Stmt *loop) {
  if (!read_conditional_block(r, loop)) return false;
  if (!may_change(loop->value, &r->scope->carried))
    diag_warning(r->context->diags, loop->loc,
                 "nothing in this loop changes its condition, so once begun it never ends");
  return true;
}

static bool read_if(NotationParser *r, Stmt *branch) {
  if (!read_conditional_block(r, branch)) return false;
  Lexer ahead = *r->lexer;
  if (!lex_accept(&ahead, "else") || sees_assignment(&ahead) || lex_sees(&ahead, "[")) return true;
  *r->lexer = ahead;
  return lex_sees(r->lexer, "if") ? read_statement(r, &branch->otherwise) : read_block(r, &branch->otherwise);
}

static bool read_compound(NotationParser *r, Stmt *statement) {
  CompoundScope scope = {r->scope, statement, block_depth_of(r) + 1, {.arena = r->arena}};
  if (!lex_enter(r->lexer)) return false;
  r->scope = &scope;
  bool is_read = statement->kind == STATEMENT_FOR  ? read_for(r, statement)
                 : statement->kind == STATEMENT_IF ? read_if(r, statement)
                                                   : read_while(r, statement);
  r->scope = scope.outer;
  return lex_leave(r->lexer, is_read);
}

// Called after the first word. Before `=` or `[`, a keyword is a name like any other.
static StmtKind kind_of_statement(const NotationParser *r, const char *word) {
  if (sees_assignment(r->lexer) || statement_sees(r, "[")) return STATEMENT_ASSIGN;
  if (strcmp(word, "for") == 0) return STATEMENT_FOR;
  if (strcmp(word, "while") == 0) return STATEMENT_WHILE;
  if (strcmp(word, "if") == 0) return STATEMENT_IF;
  return statement_sees(r, "(") ? STATEMENT_CALL : STATEMENT_ASSIGN;
}

static bool begin_statement(NotationParser *r) {
  r->target = NULL;
  r->assigned = r->defined = NULL;
  return begin_where(r);
}

static bool read_statement(NotationParser *r, StmtList *list) {
  if (!begin_statement(r)) return false;
  Lexer start = *r->lexer;
  const char *word = read_name(r);
  if (!word) return refuse_token(r, "a statement, or '}'");
  Stmt statement = {kind_of_statement(r, word), .loc = lex_location(&start)};
  if (statement.kind == STATEMENT_ASSIGN) return read_assignment(r, word, &start, list);
  bool is_read = statement.kind == STATEMENT_CALL ? read_call_for_outputs(r, word, statement.loc, &statement.value) &&
                                                        type_term(&r->typer, statement.value) && end_line(r)
                                                  : read_compound(r, &statement);
  VEC_PUSH(r->arena, list, statement);
  return is_read;
}

// Each result becomes a statement that defines a scalar.
static bool read_return(NotationParser *r) {
  Location loc = lex_location(r->lexer);
  FunctionDef *def = r->def;
  int count = 0;
  if (!begin_statement(r)) return false;
  for (bool more = lex_accept(r->lexer, "return"); more; more = lex_accept(r->lexer, ",")) {
    if (count == def->result_types.count)
      return READ_ERROR(r, loc, "this returns more than the %s that '%s' declares after '->'%s",
                        count_spelling(r->context, count, "results"), def->name,
                        count ? "" : "; declare a scalar, as in '-> f32', or assign an array parameter");
    ArrayDecl *result = ARENA_NEW(r->arena, ArrayDecl, 1);
    *result = (ArrayDecl){.name = "result", .loc = lex_location(r->lexer), .element = def->result_types.items[count++]};
    r->open_lists = count < def->result_types.count;
    Term *value;
    if (!read_term(r, &value) || !add_definition(r, result, value, &def->statements)) return false;
  }
  return count == def->result_types.count ? end_where(r)
                                          : READ_ERROR(r, loc, "'%s' must return %s", def->name,
                                                       count_spelling(r->context, def->result_types.count, "results"));
}

static bool read_body(NotationParser *r) {
  return read_statements(r, &r->def->statements) && read_return(r) &&
         (lex_accept(r->lexer, "}") || refuse_token(r, "'}'"));
}

// Signatures:   (steps: index, X: f32[n, 3], Y: f32[(n + 1) / 2]) -> (f32, index)

static bool read_type(NotationParser *r, const ScalarType **type) {
  Lexer start = *r->lexer;
  const char *name = read_name(r);
  *type = name ? scalar_type(r->context, name) : NULL;
  return *type || lex_expected(&start, "a type such as 'f32', 'i32', 'u8' or 'index'");
}

static bool read_named_size(NotationParser *r, Invariant **size) {
  Location loc = lex_location(r->lexer);
  const char *name = read_name(r);
  *size = size_named(r, name, loc);
  (*size)->is_size = true;
  return (!map_get(&r->arrays, name) && (*size)->type == scalar_type(r->context, "index")) ||
         READ_ERROR(r, loc, "'%s' cannot be a size, since it is a parameter of another type than 'index'", name);
}

static bool check_formula(NotationParser *r, const Term *term) {
  if (term->kind == TERM_ACCESS || term->kind == TERM_REDUCTION || term->kind == TERM_CALL ||
      (term->type && !type_is_integer(term->type->ir)))
    return READ_ERROR(r, term->loc, "a size may only compute with other sizes, 'index' parameters and integers");
  for (int i = 0; i < term->count; i++)
    if (!check_formula(r, term->operands[i])) return false;
  return true;
}

// The text from `lexer` up to `end`, with one blank for each gap. Formulas that are spelled alike are one size.
static const char *spell_formula(Lexer lexer, const char *end) {
  Text text = {.arena = lexer.context->arena};
  for (; lexer.at < end; lex_advance(&lexer, 1))
    text_printf(&text, "%s%c", text.size && lexer.at != lexer.previous_end ? " " : "", *lexer.at);
  return intern_string(lexer.context, text_string(&text));
}

static bool read_size(NotationParser *r, Invariant **size) {
  Lexer start = *r->lexer;
  if (sees_name_before(r->lexer, ",") || sees_name_before(r->lexer, "]")) return read_named_size(r, size);
  if (lex_sees(r->lexer, "?") || lex_sees(r->lexer, ":"))
    return lex_expected(r->lexer, "a size: a name such as 'n', a number, or a formula");
  Term *formula;
  r->declaring = DECLARING_SIZES;
  if (!read_term(r, &formula) || !check_formula(r, formula) || !type_position(&r->typer, &formula)) return false;
  r->declaring = DECLARING_NOTHING;
  if (formula->kind == TERM_LITERAL)
    return formula->bits >= 0 ? !!(*size = number_as_size(r, formula->bits))
                              : READ_ERROR(r, lex_location(&start), "a size cannot be negative");
  const char *spelling = spell_formula(start, r->lexer->at);
  *size = map_get(&r->invariants, spelling);
  if (!*size) *size = declare_invariant(r, spelling, formula->type, lex_location(&start));
  (*size)->formula = formula;
  (*size)->is_size = true;
  return true;
}

static bool read_sizes(NotationParser *r, ArrayDecl *array) {
  int64_t bytes = type_bytes(array->element->ir);
  open_bracket(r, "[");
  for (bool more = !lex_sees(r->lexer, "]"); more; more = lex_accept(r->lexer, ",")) {
    Invariant *size = NULL;
    if (array->rank == MAX_RANK) return READ_ERROR(r, array->loc, "an array can have at most %d dimensions", MAX_RANK);
    if (!read_size(r, &size)) return false;
    if (size->number && __builtin_mul_overflow(bytes, size->number, &bytes))
      return READ_ERROR(r, array->loc, "the size of '%s' in bytes does not fit in 64 bits", array->name);
    array->dims[array->rank++] = plain_dimension(r, size);
  }
  return close_bracket(r, "]");
}

// `places` holds where the earlier parameters stand in the text, by name.
static bool read_parameter(NotationParser *r, Map *places) {
  DefParameter parameter = {.loc = lex_location(r->lexer)};
  const char *place = r->lexer->at, *name = read_name(r);
  const ScalarType *type;
  if (!name) return lex_expected(r->lexer, "the name of a parameter");
  if (!lex_accept(r->lexer, ":"))
    return lex_expected(r->lexer,
                        arena_printf(r->arena, "':' and a type, as in '%s: f32' or '%s: f32[n]'", name, name));
  if (!read_type(r, &type)) return false;

  // An `index` may be the size of an earlier array.
  Invariant *size = map_get(&r->invariants, name);
  if (map_get(places, name) || (size && (type != size->type || lex_sees(r->lexer, "["))))
    return READ_ERROR(r, parameter.loc, "'%s' is declared twice", name);
  map_put(places, name, place);
  if (lex_sees(r->lexer, "[")) {
    parameter.array = ARENA_NEW(r->arena, ArrayDecl, 1);
    *parameter.array = (ArrayDecl){.name = name, .loc = parameter.loc, .element = type, .is_parameter = true};
    map_put(&r->arrays, name, parameter.array);
    if (!read_sizes(r, parameter.array)) return false;
  } else {
    parameter.scalar = size ? size : declare_invariant(r, name, type, parameter.loc);
    parameter.scalar->is_parameter = true;
  }
  VEC_PUSH(r->arena, &r->def->parameters, parameter);
  return true;
}

static bool check_sizes_have_values(NotationParser *r) {
  VEC_EACH (size, r->sizes) {
    const char *name = (*size)->name;
    if (!(*size)->is_size && !(*size)->is_parameter)
      return READ_ERROR(r, (*size)->loc, "nothing gives '%s' a value; use it as a size by itself, or add '%s: index'",
                        name, name);
  }
  return true;
}

// A scalar parameter that is assigned is a variable, which starts from the argument.
static bool copy_assigned_scalars(NotationParser *r, const Map *places) {
  VEC_EACH (parameter, r->def->parameters) {
    Invariant *scalar = parameter->scalar;
    if (!scalar || !map_get(&r->file->reassigned, map_get(places, scalar->name))) continue;
    ArrayDecl *copy = declare_temporary(r, scalar->name, parameter->loc);
    copy->is_reassigned = scalar->is_mentioned = true;
    if (!add_definition(r, copy, term_of_invariant(r, scalar, parameter->loc), &r->def->statements)) return false;
  }
  return true;
}

static bool read_signature(NotationParser *r) {
  Map places = {.arena = r->arena};
  if (!lex_expect(r->lexer, "(")) return false;
  for (bool more = !lex_sees(r->lexer, ")"); more; more = lex_accept(r->lexer, ",") && !lex_sees(r->lexer, ")"))
    if (!read_parameter(r, &places)) return false;
  if (!lex_expect(r->lexer, ")") || !check_sizes_have_values(r) || !copy_assigned_scalars(r, &places)) return false;
  if (!lex_accept(r->lexer, "->")) return true;
  bool is_list = lex_accept(r->lexer, "(");
  do {
    const ScalarType *type;
    if (!read_type(r, &type)) return false;
    if (lex_sees(r->lexer, "["))
      return READ_ERROR(r, lex_location(r->lexer), "a result is a scalar; make an array a parameter, and assign it");
    VEC_PUSH(r->arena, &r->def->result_types, type);
  } while (lex_accept(r->lexer, ","));
  return !is_list || lex_expect(r->lexer, ")");
}

// Files

// `depth` is the nesting at the call that needs the `def`, or 0.
static bool read_definition(NotationFile *file, DefText *definition, int depth) {
  Lexer *lexer = &definition->end;
  *lexer = definition->start;
  lexer->depth = depth;
  Arena *arena = file->arena;
  FunctionDef *def = definition->def = ARENA_NEW(arena, FunctionDef, 1);
  Map empty = {.arena = arena};
  NotationParser *r = ARENA_NEW(arena, NotationParser, 1);
  *r = (NotationParser){lexer, lexer->context, arena, file, def, .typer = {lexer->context, arena}};
  r->invariants = r->arrays = r->ended = r->numbers = r->lone_values = empty;
  if (!lex_expect(lexer, "def")) return false;
  def->loc = lex_location(lexer);
  if (!(def->name = read_name(r))) return lex_expected(lexer, "the name of a function");
  definition->is_read = read_signature(r) && read_body(r) && check_likely_mistakes(r, &definition->start) &&
                        type_open_statements(&r->typer, &def->statements);
  return definition->is_read;
}

// The `def` at the cursor; null, after an error, if it is the second of its name. A `def` that the lookahead missed is
// malformed, and reading it will say how.
static DefText *definition_at(NotationFile *file, const Lexer *lexer) {
  Lexer ahead = *lexer;
  lex_accept(&ahead, "def");
  Location loc = lex_location(&ahead);
  const char *name = lex_sees(lexer, "def") ? lex_plain_name(&ahead) : NULL;
  DefText *definition = name ? map_get(&file->definitions, name) : NULL;
  if (!definition || definition->start.at > lexer->at)
    return ARENA_COPY(file->arena, DefText, &(DefText){.start = *lexer}, 1);
  if (definition->start.at == lexer->at) return definition;
  diag_error(lexer->context->diags, loc, "'%s' is defined twice", name);
  diag_note(lexer->context->diags, lex_location(&definition->start), "the first definition is here");
  return NULL;
}

bool parse_defs(Lexer *lexer, Arena *arena, FunctionDefs *defs) {
  NotationFile file = {arena, {.arena = arena}, .reassigned = {.arena = arena}};
  scan_file(&file, *lexer);
  while (!lex_at_end(lexer)) {
    DefText *definition = definition_at(&file, lexer);
    if (!definition || (!definition->is_read && !read_definition(&file, definition, 0))) return false;
    VEC_PUSH(arena, defs, definition->def);
    *lexer = definition->end;
  }
  return true;
}
