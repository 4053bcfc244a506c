// What the parser does with the things that it has read: it makes terms, declares names, and checks how arrays are
// used. Nothing here reads an expression.
#include "frontend/notation/parser.h"

#include <math.h>
#include <string.h>

// Terms

void add_part(Term *term, const Term *part) {
  term->depth = (int)max_int(term->depth, part->depth + 1);
  term->mentions |= part->mentions;
  term->is_constant &= part->is_constant;
  term->holds_name |= part->holds_name;
}

Term *term_make(NotationParser *r, Term term) {
  term.operands = ARENA_COPY(r->arena, Term *, term.operands, term.count);
  term.is_constant = !term.type && !operation_compares(&term.operation) &&
                     (term.kind == TERM_LITERAL || term.kind == TERM_OPERATION || term.kind == TERM_CHAIN);
  for (int i = 0; i < term.count; i++) add_part(&term, term.operands[i]);
  if (term.fallback) add_part(&term, term.fallback);
  if (term.kind == TERM_REDUCTION) term.mentions &= ~reduced_indices(&term);
  r->def->depth = (int)max_int(r->def->depth, block_depth_of(r) + term.depth);
  return ARENA_COPY(r->arena, Term, &term, 1);
}

Term *term_of_invariant(NotationParser *r, Invariant *invariant, Location loc) {
  return term_make(r, (Term){TERM_INVARIANT, loc, invariant->type, .invariant = invariant});
}

Term *term_of_index(NotationParser *r, IndexVar *index, Location loc) {
  return term_make(
      r, (Term){TERM_INDEX, loc, scalar_type(r->context, "index"), .mentions = index_bit(index), .index = index});
}

Term *term_of_truth(NotationParser *r, Location loc, bool value) {
  return term_make(r, (Term){TERM_LITERAL, loc, scalar_type(r->context, "i1"), .bits = -(Scalar)value});
}

static Term *real_number(NotationParser *r, Location loc, double value) {
  return term_make(r, (Term){TERM_LITERAL, loc, .literal = {.is_float = true, .real = value}});
}

Term *term_convert(NotationParser *r, Location loc, Term *operand, const ScalarType *type) {
  return term_make(r, (Term){TERM_CONVERSION, loc, type, .count = 1, .operands = &operand});
}

Term *as_condition(NotationParser *r, Location loc, Term *term) {
  return term_convert(r, loc, term, scalar_type(r->context, "i1"));
}

Term *term_choose(NotationParser *r, Location loc, Term *condition, Term *if_true, Term *if_false) {
  Term *operands[] = {as_condition(r, loc, condition), if_true, if_false};
  return term_make(r, (Term){TERM_CHOICE, loc, .count = 3, .operands = operands});
}

Term *term_operate(NotationParser *r, Location loc, const Operation *operation, Term **operands, int count) {
  return term_make(r, (Term){TERM_OPERATION, loc, .count = count, .operands = operands, .operation = *operation});
}

Term *named_number(NotationParser *r, const char *name, Location loc) {
  if (strcmp(name, "inf") == 0) return real_number(r, loc, INFINITY);
  if (strcmp(name, "pi") == 0) return real_number(r, loc, acos(-1));
  return strcmp(name, "true") == 0 || strcmp(name, "false") == 0 ? term_of_truth(r, loc, *name == 't') : NULL;
}

// `a && b && c && d` is `(a && b) && (c && d)`, which keeps a long run shallow.
Term *join_conditions(NotationParser *r, Term **operands, const ChainLink *links, int count) {
  if (count == 1) return *operands;
  int half = (count + 1) / 2;
  const ChainLink *link = &links[half - 1];
  Term *left = join_conditions(r, operands, links, half);
  Term *right = as_condition(r, link->loc, join_conditions(r, operands + half, links + half, count - half));
  return *link->operation->spelling == '&' ? term_choose(r, link->loc, left, right, term_of_truth(r, link->loc, false))
                                           : term_choose(r, link->loc, left, term_of_truth(r, link->loc, true), right);
}

// Literals at the start, as in `2 * pi * x`, are a term of their own, so that they are rounded once.
Term *join_arithmetic(NotationParser *r, Term **operands, const ChainLink *links, int count) {
  int constants = 0;
  while (constants < count && operands[constants]->is_constant) constants++;
  if (constants > 1 && constants < count) {
    operands[constants - 1] = join_arithmetic(r, operands, links, constants);
    return join_arithmetic(r, operands + constants - 1, links + constants - 1, count - constants + 1);
  }
  return term_make(r, (Term){TERM_CHAIN, links->loc, .count = count, .operands = operands, .links = links});
}

// Names

IndexVar *find_index(const NotationParser *r, const char *name) {
  IndexVar *index = r->innermost;
  while (index && index->name != name) index = index->outer;
  return index;
}

Invariant *declare_invariant(NotationParser *r, const char *name, const ScalarType *type, Location loc) {
  Invariant *invariant = ARENA_NEW(r->arena, Invariant, 1);
  *invariant = (Invariant){.name = name, .loc = loc, .type = type};
  map_put(&r->invariants, name, invariant);
  return invariant;
}

Invariant *size_named(NotationParser *r, const char *name, Location loc) {
  Invariant *size = map_get(&r->invariants, name);
  if (size) return size;
  VEC_PUSH(r->arena, &r->sizes, size = declare_invariant(r, name, scalar_type(r->context, "index"), loc));
  size->is_mentioned = r->declaring == DECLARING_SIZES;
  return size;
}

ArrayDecl *declare_temporary(NotationParser *r, const char *name, Location loc) {
  ArrayDecl *array = ARENA_NEW(r->arena, ArrayDecl, 1);
  *array = (ArrayDecl){.name = name, .loc = loc, .is_assigned = true, .block_depth = block_depth_of(r)};
  map_put(&r->arrays, name, array);
  VEC_PUSH(r->arena, &r->temporaries, array);
  VEC_PUSH(r->arena, &r->in_scope, array);
  return array;
}

// A scalar that is written in a block is carried by every loop and branch between there and its definition.
bool note_written(NotationParser *r, ArrayDecl *array, Location loc) {
  if (array->bounded_temporary && !array->bounded_temporary->has_ended)
    return READ_ERROR(r, loc, "'%s' cannot change, since the range of '%s' reads it", array->name,
                      array->bounded_temporary->name);
  array->is_assigned = array->is_reassigned = true;
  map_put(&r->lone_values, array, NULL);
  r->def->has_outputs |= array->is_parameter;
  if (!array_is_variable(array)) return true;
  for (CompoundScope *s = r->scope; s && s->depth > array->block_depth && !map_get(&s->carried, array); s = s->outer) {
    map_put(&s->carried, array, array);
    VEC_PUSH(r->arena, &s->statement->carried, array);
  }
  return true;
}

bool add_assignment(NotationParser *r, Stmt statement, StmtList *list) {
  if (!type_statement(&r->typer, &statement)) return false;
  if (!statement.target->array->constant) VEC_PUSH(r->arena, list, statement);
  return true;
}

bool add_definition(NotationParser *r, ArrayDecl *scalar, Term *value, StmtList *list) {
  Term *target = term_make(r, (Term){TERM_ACCESS, scalar->loc, .array = scalar});
  return add_assignment(r, (Stmt){STATEMENT_ASSIGN, scalar->loc, value, .target = target, .defines = true}, list);
}

// `new` and `old`

// `new` and `old` are keywords only before a name, where no name could stand.
ReadAge age_named(const NotationParser *r, const char *word) {
  if (!statement_goes_on(r) || !lex_word_size(r->lexer, 0) || lex_sees(r->lexer, "else") || sees_where(r->lexer))
    return AGE_UNSAID;
  return strcmp(word, "new") == 0 ? AGE_NEW : strcmp(word, "old") == 0 ? AGE_OLD : AGE_UNSAID;
}

bool check_age(NotationParser *r, ReadAge age, const char *name, Location loc) {
  if (!r->assigned || r->assigned != map_get(&r->arrays, name))
    return READ_ERROR(r, loc, "'%s' goes only before the array that is being assigned, which '%s' is not",
                      age == AGE_NEW ? "new" : "old", name);
  return age == AGE_NEW || !r->defined ||
         READ_ERROR(r, loc, "'%s' has no old contents, since this statement defines it", name);
}

// Arrays as arguments

// The callee's sizes are the ends of the array's ranges, so those must not vary.
static bool check_shape(NotationParser *r, const Term *argument, const ArrayDecl *parameter) {
  const ArrayDecl *array = argument->array;
  if (array_is_variable(array) || array->rank != parameter->rank)
    return READ_ERROR(r, argument->loc, "'%s' has %s, but the parameter '%s' is an array of %d", array->name,
                      count_spelling(r->context, array->rank, "dimensions"), parameter->name, parameter->rank);
  if (array == r->defined)
    return READ_ERROR(r, argument->loc, "'%s' cannot be passed by the statement that defines it", array->name);
  for (int dim = 0; dim < array->rank; dim++) {
    if (range_mentions(array->dims[dim]))
      return READ_ERROR(r, argument->loc, "'%s' cannot be passed, since the range of '%s' varies; define a rectangle",
                        array->name, array->dims[dim]->name);
    if (array->dims[dim]->size) array->dims[dim]->size->is_mentioned = true;
  }
  return true;
}

bool read_array_argument(NotationParser *r, const ArrayDecl *parameter, Term **term) {
  Term argument = {TERM_ARRAY, .loc = lex_location(r->lexer)};
  const char *name = read_name(r);
  argument.age = name ? age_named(r, name) : AGE_UNSAID;
  if (argument.age && !check_age(r, argument.age, name = read_name(r), argument.loc)) return false;
  argument.array = name ? map_get(&r->arrays, name) : NULL;
  bool is_whole = name && (lex_sees(r->lexer, ",") || lex_sees(r->lexer, ")"));
  if (!is_whole || (!argument.array && (map_get(&r->invariants, name) || find_index(r, name))))
    return READ_ERROR(r, argument.loc, "the parameter '%s' is an array; pass a whole one, by its name alone",
                      parameter->name);
  if (!argument.array)
    return map_get(&r->ended, name) || !parameter->is_assigned
               ? refuse_undefined(r, name, argument.loc)
               : READ_ERROR(r, argument.loc,
                            "'%s' does not exist yet; define an output first, as in '%s[i in 0..n] = 0.0'", name, name);
  argument.array->is_read |= argument.array != r->assigned;
  return check_shape(r, &argument, parameter) &&
         (!parameter->is_assigned || note_written(r, argument.array, argument.loc)) && (*term = term_make(r, argument));
}

bool check_outputs_differ(NotationParser *r, const Term *call) {
  Map outputs = {.arena = r->arena};
  for (int i = 0; i < call->count; i++) {
    const ArrayDecl *parameter = call->callee->parameters.items[i].array;
    if (!parameter || !parameter->is_assigned) continue;
    const Term *argument = call->operands[i];
    const ArrayDecl *other = map_get(&outputs, argument->array);
    if (other)
      return READ_ERROR(r, argument->loc, "'%s' assigns both '%s' and '%s', so they must be different arrays",
                        call->callee->name, other->name, parameter->name);
    map_put(&outputs, argument->array, parameter);
  }
  return true;
}

// Likely mistakes. On a left side, a name that is in scope is a value, and no index. If that statement is the only one
// that assigns an output, the name may well have been meant as an index, and most of the output would stay unwritten.
//   def f(A: f32[m, n], Y: f32[p]) { Y[m] = … }        is refused, and `Y[(m)]` assigns the one element

void note_left_subscript(NotationParser *r) {
  Lexer ahead = *r->lexer;
  Location loc = lex_location(&ahead);
  const char *name = lex_plain_name(&ahead);
  if (name && lex_sees(&ahead, "in")) return;
  LoneValue *lone = &r->lone_value;
  const Invariant *known = lone->name ? map_get(&r->invariants, lone->name) : NULL;
  if (!name || !(lex_sees(&ahead, ",") || lex_sees(&ahead, "]")))
    lone->has_formula = true;
  else if (!(known && known->is_size) && !find_index(r, name) &&
           (map_get(&r->invariants, name) || map_get(&r->arrays, name)))
    lone->name = name, lone->loc = loc;
}

void note_first_assignment(NotationParser *r, const Stmt *statement, const Lexer *start) {
  const ArrayDecl *array = statement->target->array;
  LoneValue *lone = &r->lone_value;
  if (!lone->name || lone->has_formula || !array->is_parameter || statement->update || block_depth_of(r)) return;
  for (int dim = 0; dim < array->rank; dim++)
    if (array->dims[dim]->size->formula) return;
  lone->start = *start;
  lone->end = r->lexer->at;
  map_put(&r->lone_values, array, ARENA_COPY(r->arena, LoneValue, lone, 1));
}

// Counts how often each name occurs in the text from `lexer` to `end`.
static Map count_names(Arena *arena, Lexer lexer, const char *end) {
  Map counts = {.arena = arena};
  while (!lex_at_end(&lexer) && lexer.at < end) {
    const char *name = lex_plain_name(&lexer);
    if (name)
      map_put_int(&counts, name, map_get_int(&counts, name) + 1);
    else
      lex_advance(&lexer, 1);
  }
  return counts;
}

// A size is seldom meant as a subscript, so that is an error. Any other value gets a warning, unless its declaration
// and this statement are its only uses: then it can have no other purpose.
static bool check_lone_values(NotationParser *r, const Lexer *definition) {
  Map counts = {0};
  VEC_EACH (parameter, r->def->parameters) {
    const LoneValue *lone = parameter->array ? map_get(&r->lone_values, parameter->array) : NULL;
    if (!lone) continue;
    const Invariant *invariant = map_get(&r->invariants, lone->name);
    bool is_size = invariant && invariant->is_size;
    const char *message = arena_printf(
        r->arena, "'%s' is %s here, and no index, so part of '%s' is never assigned; write '(%s)' if that is meant, %s",
        lone->name, is_size ? "a size" : "a value", parameter->array->name, lone->name,
        "or give the index another name");
    if (is_size) return READ_ERROR(r, lone->loc, "%s", message);
    if (!counts.arena) counts = count_names(r->arena, *definition, r->lexer->at);
    Map own = count_names(r->arena, lone->start, lone->end);
    if (map_get_int(&counts, lone->name) > map_get_int(&own, lone->name) + 1)
      diag_warning(r->context->diags, lone->loc, "%s", message);
  }
  return true;
}

static const ArrayDecl *find_unmentioned_array(const FunctionDef *def) {
  VEC_EACH (parameter, def->parameters)
    if (parameter->array && !parameter->array->is_read && !parameter->array->is_assigned) return parameter->array;
  return NULL;
}

// A misspelt output is a temporary that nothing reads, beside a parameter that nothing mentions.
static bool check_temporaries_are_read(const NotationParser *r) {
  const ArrayDecl *unmentioned = find_unmentioned_array(r->def);
  VEC_EACH (temporary, r->temporaries) {
    const ArrayDecl *array = *temporary;
    if (array->is_read) continue;
    const Invariant *original = map_get(&r->invariants, array->name);
    if (original && original->is_parameter) {
      diag_warning(r->context->diags, array->loc,
                   "'%s' is a copy of its argument, and nothing reads it; to pass it back, return it", array->name);
      continue;
    }
    if (unmentioned) {
      READ_ERROR(r, array->loc,
                 "'%s' is a temporary that nothing reads, and the parameter '%s' is never used; is a name misspelt?",
                 array->name, unmentioned->name);
      return diag_note(r->context->diags, unmentioned->loc, "'%s' is declared here", unmentioned->name);
    }
    diag_warning(r->context->diags, array->loc, "'%s' is a temporary that nothing reads", array->name);
  }
  return true;
}

bool check_likely_mistakes(NotationParser *r, const Lexer *definition) {
  return check_temporaries_are_read(r) && check_lone_values(r, definition);
}
