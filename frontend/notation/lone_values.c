// On the left, a name in scope is a value. If that statement is all that an output gets, the name may well have been
// meant as an index, and most of the output would stay unwritten.
//   def f(A: f32[m, n], Y: f32[p]) { Y[m] = … }        is refused, and `Y[(m)]` assigns the one element
#include "frontend/notation/reader.h"

void note_left_subscript(Reader *r) {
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

void note_first_assignment(Reader *r, const Stmt *statement, const Lexer *start) {
  const Array *array = statement->target->array;
  LoneValue *lone = &r->lone_value;
  if (!lone->name || lone->has_formula || !array->is_parameter || statement->update || block_depth_of(r)) return;
  for (int dim = 0; dim < array->rank; dim++)
    if (array->dims[dim]->size->formula) return;
  lone->start = *start;
  lone->end = r->lexer->at;
  map_put(&r->lone_values, array, ARENA_COPY(r->arena, LoneValue, lone, 1));
}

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

// A size is seldom a place, so that is an error. Any other value is surely meant as one if it has no other use.
bool check_lone_values(Reader *r, const Lexer *definition) {
  Map counts = {0};
  VEC_EACH (parameter, r->kernel->parameters) {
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
