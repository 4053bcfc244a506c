// Calls of other `def`s. The callee is read first, so its types, and which of its arrays are outputs, are known.
//   sweep(A, B)        Y[i, j] = laplacian(old Y, i, j)
#include "frontend/notation/reader.h"
#include "sair/ir/ir.h"

static bool find_callee(Reader *r, const char *name, Location loc, Kernel **callee) {
  Routine *definition = map_get(&r->file->definitions, name);
  if (definition->kernel && !definition->is_read)
    return READ_ERROR(r, loc, "this call makes '%s' call itself; there is no recursion, so write a loop", name);
  if (!definition->is_read &&
      !(lex_enter(r->lexer) && lex_leave(r->lexer, read_definition(r->file, definition, r->lexer->depth))))
    return false;
  *callee = definition->kernel;
  (*callee)->is_called = true;
  return r->lexer->depth + (*callee)->depth < MAX_NESTING ||
         READ_ERROR(r, loc, "calls are inlined, and this one is then nested more than %d deep", MAX_NESTING);
}

// The callee's sizes are the ends of the array's ranges.
static bool check_shape(Reader *r, const Term *argument, const Array *parameter) {
  const Array *array = argument->array;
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

static bool read_array_argument(Reader *r, const Array *parameter, Term **term) {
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

static bool check_outputs_differ(Reader *r, const Term *call) {
  Map outputs = {.arena = r->arena};
  for (int i = 0; i < call->count; i++) {
    const Array *parameter = call->callee->parameters.items[i].array;
    if (!parameter || !parameter->is_assigned) continue;
    const Term *argument = call->operands[i];
    const Array *other = map_get(&outputs, argument->array);
    if (other)
      return READ_ERROR(r, argument->loc, "'%s' assigns both '%s' and '%s', so they must be different arrays",
                        call->callee->name, other->name, parameter->name);
    map_put(&outputs, argument->array, parameter);
  }
  return true;
}

static bool read_arguments(Reader *r, Kernel *callee, Location loc, Term **term) {
  Term call = {TERM_CALL, loc, callee->result_types.count ? callee->result_types.items[0] : NULL,
               .depth = callee->depth + 1, .callee = callee};
  call.operands = ARENA_NEW(r->arena, Term *, callee->parameters.count);
  open_bracket(r, "(");
  bool more = !lex_sees(r->lexer, ")");
  for (; more && call.count < callee->parameters.count; more = lex_accept(r->lexer, ",") && !lex_sees(r->lexer, ")")) {
    const Array *array = callee->parameters.items[call.count].array;
    Term **argument = &call.operands[call.count++];
    if (!(array ? read_array_argument(r, array, argument) : read_term(r, argument))) return false;
  }
  if (!more && !close_bracket(r, ")")) return false;
  if (!more && call.count == callee->parameters.count) return check_outputs_differ(r, *term = term_make(r, call));
  READ_ERROR(r, loc, "'%s' takes %s", callee->name, count_spelling(r->context, callee->parameters.count, "arguments"));
  return diag_note(r->context->diags, callee->loc, "'%s' is defined here", callee->name);
}

bool read_call_for_result(Reader *r, const char *name, Location loc, Term **term) {
  if (r->is_in_comment)
    return lex_skip_brackets(r->lexer, NULL) && (*term = term_make(r, (Term){TERM_LITERAL, .loc = loc}));
  Kernel *callee = NULL;
  if (!find_callee(r, name, loc, &callee)) return false;
  if (!callee->result_types.count)
    return READ_ERROR(r, loc, "'%s' has no result; call it on a line of its own, with its outputs as arguments", name);
  if (callee->result_types.count > 1)
    return READ_ERROR(r, loc, "'%s' has several results, but a call gives one; split it, or use output arrays", name);
  if (callee->has_outputs && (r->innermost || r->declaring))
    return READ_ERROR(r, loc, "'%s' assigns an array, so it cannot be called for each point; call it in a 'for'", name);
  return read_arguments(r, callee, loc, term);
}

bool read_call_for_outputs(Reader *r, const char *name, Location loc, Term **term) {
  Kernel *callee = NULL;
  if (map_get(&r->file->definitions, name)) {
    if (!find_callee(r, name, loc, &callee)) return false;
    if (callee->has_outputs || !callee->result_types.count) return read_arguments(r, callee, loc, term);
  }
  if (callee || is_built_in(r, name))
    return READ_ERROR(r, loc, "'%s' only gives a result; assign that, as in 'x = %s(...)'", name, name);
  return READ_ERROR(r, loc, "there is no function '%s'%s", name,
                    map_get(&r->arrays, name) ? "; an array is assigned with square brackets" : advise_on_name(name));
}

// A kernel may be named after the function that it applies, so the built-in one wins.
void warn_of_hidden_def(Reader *r, const char *name, Location loc) {
  if (name != r->kernel->name && map_get(&r->file->definitions, name) && is_built_in(r, name))
    diag_warning(r->context->diags, loc, "this is the built-in '%s'; to call your own, give it another name", name);
}
