// A file is a list of `def`s. Each is read and checked once, by itself; a call needs the whole of its callee, so a
// later `def` may be read early.
//   def NAME(PARAMETER, …) -> TYPE { STATEMENT … return TERM }
#include "frontend/notation/reader.h"

static const Array *find_unmentioned_array(const Kernel *kernel) {
  VEC_EACH (parameter, kernel->parameters)
    if (parameter->array && !parameter->array->is_read && !parameter->array->is_assigned) return parameter->array;
  return NULL;
}

// A misspelt output is a temporary that nothing reads, beside a parameter that nothing mentions.
static bool check_temporaries_are_read(const Reader *r) {
  const Array *unmentioned = find_unmentioned_array(r->kernel);
  VEC_EACH (temporary, r->temporaries) {
    const Array *array = *temporary;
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

bool read_definition(File *file, Routine *definition, int depth) {
  Lexer *lexer = &definition->end;
  *lexer = definition->start;
  lexer->depth = depth;
  Arena *arena = file->arena;
  Kernel *kernel = definition->kernel = ARENA_NEW(arena, Kernel, 1);
  Map empty = {.arena = arena};
  Reader *r = ARENA_NEW(arena, Reader, 1);
  *r = (Reader){lexer, lexer->context, arena, file, kernel, .typer = {lexer->context, arena}};
  r->invariants = r->arrays = r->ended = r->numbers = r->lone_values = empty;
  if (!lex_expect(lexer, "def")) return false;
  kernel->loc = lex_location(lexer);
  if (!(kernel->name = read_name(r))) return lex_expected(lexer, "the name of a function");
  definition->is_read = read_signature(r) && read_body(r) && check_temporaries_are_read(r) &&
                        check_lone_values(r, &definition->start) &&
                        type_open_statements(&r->typer, &kernel->statements);
  return definition->is_read;
}

// Null if it is the second of its name. One that the survey missed is malformed, and reading it says how.
static Routine *definition_at(File *file, const Lexer *lexer) {
  Lexer ahead = *lexer;
  lex_accept(&ahead, "def");
  Location loc = lex_location(&ahead);
  const char *name = lex_sees(lexer, "def") ? lex_plain_name(&ahead) : NULL;
  Routine *definition = name ? map_get(&file->definitions, name) : NULL;
  if (!definition || definition->start.at > lexer->at)
    return ARENA_COPY(file->arena, Routine, &(Routine){.start = *lexer}, 1);
  if (definition->start.at == lexer->at) return definition;
  diag_error(lexer->context->diags, loc, "'%s' is defined twice", name);
  diag_note(lexer->context->diags, lex_location(&definition->start), "the first definition is here");
  return NULL;
}

bool parse_kernels(Lexer *lexer, Arena *arena, Kernels *kernels) {
  File file = {arena, {.arena = arena}, .reassigned = {.arena = arena}};
  survey_file(&file, *lexer);
  while (!lex_at_end(lexer)) {
    Routine *definition = definition_at(&file, lexer);
    if (!definition || (!definition->is_read && !read_definition(&file, definition, 0))) return false;
    VEC_PUSH(arena, kernels, definition->kernel);
    *lexer = definition->end;
  }
  return true;
}
