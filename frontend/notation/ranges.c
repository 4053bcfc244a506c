// Indices and their ranges. A range is written, or is that of the first dimension that the index selects by itself:
//   T[i, j in 0..i + 1] = …
//   S[r] = sum[c](T[r, c])       c runs over 0..r + 1
// All the dimensions that it selects must be equally long, unless the text shows that they are meant to differ.
#include "frontend/notation/reader.h"

#include <string.h>

Invariant *number_as_size(Reader *r, int64_t number) {
  const Attr *key = attr_i64(r->context, number);
  Invariant *size = map_get(&r->numbers, key);
  if (size) return size;
  size = ARENA_NEW(r->arena, Invariant, 1);
  *size = (Invariant){.number = number, .type = scalar_type(r->context, "index"), .is_size = true};
  map_put(&r->numbers, key, size);
  return size;
}

Index *plain_dimension(Reader *r, Invariant *size) {
  Index *dim = ARENA_NEW(r->arena, Index, 1);
  dim->size = size;
  dim->lower = term_make(r, (Term){TERM_LITERAL, .type = size->type});
  dim->upper = term_of_invariant(r, size, (Location){0});
  return dim;
}

static Invariant *plain_size(Reader *r, const Term *lower, const Term *upper) {
  if (lower->kind != TERM_LITERAL || lower->bits) return NULL;
  if (upper->kind == TERM_LITERAL && upper->bits >= 0) return number_as_size(r, upper->bits);
  return upper->kind == TERM_INVARIANT && upper->invariant->is_size ? upper->invariant : NULL;
}

// `reverse` is a keyword unless it could be the start of the lower bound.
static bool accept_reverse(Reader *r) {
  Lexer ahead = *r->lexer;
  const char *word = intern_string(r->context, "reverse");
  if (!lex_accept(&ahead, word)) return false;
  bool is_defined = map_get(&r->arrays, word) || map_get(&r->invariants, word) || find_index(r, word);
  if (is_defined && strchr(".[+-*/%&|^<>=!?", lex_peek(&ahead))) return false;
  *r->lexer = ahead;
  return true;
}

// `n - 1..0`.
static bool seems_to_descend(const Index *index) {
  const Term *first = index->lower->kind == TERM_CHAIN ? index->lower->operands[0] : index->lower;
  return first->kind == TERM_INVARIANT && first->invariant->is_size && index->upper->kind == TERM_LITERAL &&
         index->upper->bits <= 0;
}

bool read_range(Reader *r, Index *index) {
  index->is_reversed = accept_reverse(r);
  if (lex_sees(r->lexer, "]") || lex_sees(r->lexer, ",")) return lex_expected(r->lexer, "a range such as '0..n'");
  if (!read_term(r, &index->lower)) return false;
  if (!lex_accept(r->lexer, "..")) return refuse_token(r, "'..', as in '0..n'");
  if (lex_sees(r->lexer, "="))
    return READ_ERROR(r, lex_location(r->lexer), "a range leaves out its end; to include 'n', write '..n + 1'");
  if (!read_term(r, &index->upper) || !type_position(&r->typer, &index->lower) ||
      !type_position(&r->typer, &index->upper))
    return false;
  index->is_given = index->is_meant = true;
  index->size = plain_size(r, index->lower, index->upper);
  if (seems_to_descend(index))
    diag_warning(r->context->diags, index->lower->loc, "a range runs upward; to count down, write 'reverse 0..n'");
  return true;
}

// The range that `where` gives an index is read where the index is declared, and may use what is in scope there.
static bool read_listed_range(Reader *r, Index *index, ListedRange *listed) {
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

static bool read_any_range(Reader *r, Index *index) {
  ListedRange *listed = map_get(&r->where.ranges, index->name);
  if (statement_sees(r, "in")) return lex_expect(r->lexer, "in") && read_range(r, index);
  return !listed || read_listed_range(r, index, listed);
}

Index *find_index(const Reader *r, const char *name) {
  Index *index = r->innermost;
  while (index && index->name != name) index = index->outer;
  return index;
}

bool declare_index(Reader *r, const char *name, Location loc) {
  Index *index = ARENA_NEW(r->arena, Index, 1);
  *index = (Index){.name = name, .loc = loc};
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

bool read_index(Reader *r) {
  Location loc = lex_location(r->lexer);
  const char *name = read_name(r);
  return name ? declare_index(r, name, loc) : lex_expected(r->lexer, "the name of an index");
}

void note_subscripts(Reader *r, Term *access) {
  for (int dim = 0; dim < access->count && !r->is_in_comment; dim++) {
    const Term *subscript = access->operands[dim];
    for (const Index *index = r->innermost; index; index = index->outer) {
      IndexUses *uses = &r->uses[index->depth];
      if (subscript->kind == TERM_INDEX && subscript->index == index)
        VEC_PUSH(r->arena, &uses->selections, (Selection){access, dim});
      else if (subscript->mentions & index_bit(index))
        map_put(&uses->shifted, &access->array->dims[dim], index);
    }
  }
}

static void take_range(Index *index, const Array *array, int dim, Term *lower, Term *upper) {
  index->lower = lower;
  index->upper = upper;
  index->size = array->dims[dim]->size;
  index->is_meant = array->dims[dim]->is_meant;
  index->origin = array->name;
}

static bool may_be_longer(const Reader *r, const IndexUses *uses, Selection selection) {
  Index *const *dim = &selection.access->array->dims[selection.dim];
  if ((*dim)->is_meant || !(*dim)->size) return true;
  return selection.access != r->target && (selection.access->fallback || map_get(&uses->shifted, dim));
}

// The first dimension that may not be longer has the last word on the range: in `(E[j + 1] - E[j]) * W[j]` it is W's.
static void match_sizes(const Reader *r, Index *index) {
  const IndexUses *uses = &r->uses[index->depth];
  bool is_first = true;
  VEC_EACH (selection, uses->selections) {
    const Array *array = selection->access->array;
    const Index *dim = array->dims[selection->dim];
    if (dim == index || may_be_longer(r, uses, *selection)) continue;
    if (is_first) take_range(index, array, selection->dim, dim->lower, dim->upper);
    is_first = false;
    selection->access->must_match |= (DimSet)1 << selection->dim;
  }
}

static bool refuse_rangeless(Reader *r, const Index *index) {
  const Array *ended = map_get(&r->ended, index->name);
  if (ended && !ended->rank) return refuse_undefined(r, index->name, index->loc);
  return READ_ERROR(
      r, index->loc,
      "'%s' has no range: it indexes no dimension by itself, so end the statement with 'where %s in 0..n'", index->name,
      index->name);
}

bool close_indices(Reader *r, int count) {
  for (; count--; r->innermost = r->innermost->outer) {
    Index *index = r->innermost;
    if (!index->upper) return refuse_rangeless(r, index);
    if (!index->is_meant) match_sizes(r, index);
  }
  return true;
}

// A copy of an array's bound, over the subscripts of an access. Null unless those are fixed outside `index`.
static Term *rename_indices(Reader *r, Term *bound, Term *const *subscripts, const Index *index) {
  if (!bound->mentions) return bound;
  if (bound->kind == TERM_INDEX) {
    Term *subscript = subscripts[bound->index->depth];
    if (subscript->kind == TERM_INVARIANT && subscript->type == bound->type) return subscript;
    return subscript->kind == TERM_INDEX && subscript->index->depth < index->depth ? subscript : NULL;
  }
  Term *copy = ARENA_COPY(r->arena, Term, bound, 1);
  copy->must_match = copy->mentions = 0;
  copy->operands = ARENA_NEW(r->arena, Term *, bound->count);
  for (int i = 0; i < bound->count + !!bound->fallback; i++) {
    Term **part = i < bound->count ? &copy->operands[i] : &copy->fallback;
    if (!(*part = rename_indices(r, i < bound->count ? bound->operands[i] : bound->fallback, subscripts, index)))
      return NULL;
    copy->mentions |= (*part)->mentions;
  }
  return copy;
}

void inherit_range(Reader *r, const Array *array, Term *const *subscripts, int dim) {
  Index *index = subscripts[dim]->index;
  const Index *source = array->dims[dim];
  if (index->upper || !source->upper) return;
  Term *lower = rename_indices(r, source->lower, subscripts, index);
  Term *upper = rename_indices(r, source->upper, subscripts, index);
  if (lower && upper) take_range(index, array, dim, lower, upper);
}

static bool array_is_plain(const Array *array) {
  for (int dim = 0; dim < array->rank; dim++)
    if (!array->dims[dim]->size) return false;
  return true;
}

// A bound that uses an index is evaluated again wherever its temporary is read, so it must not change, nor cost much.
static bool fix_part(Reader *r, const Array *temporary, Term *part) {
  Array *array = part->kind == TERM_ACCESS ? part->array : NULL;
  if (part->kind == TERM_REDUCTION || part->kind == TERM_ARRAY || (array && !array_is_plain(array)))
    return READ_ERROR(r, part->loc, "this cannot be in a range of '%s' that varies; compute it in a statement before",
                      temporary->name);
  if (array && array_is_variable(array))
    part->frozen = ARENA_NEW(r->arena, Value *, 1);
  else if (array && (!array->bounded_temporary || array->bounded_temporary->has_ended))
    array->bounded_temporary = temporary;
  for (int i = 0; i < part->count; i++)
    if (!fix_part(r, temporary, part->operands[i])) return false;
  return !part->fallback || fix_part(r, temporary, part->fallback);
}

bool fix_target_ranges(Reader *r) {
  for (const Index *index = r->innermost; index; index = index->outer)
    for (int is_upper = 0; index->is_given && is_upper < 2; is_upper++) {
      Term *bound = is_upper ? index->upper : index->lower;
      if (!bound->mentions)
        bound->frozen = ARENA_NEW(r->arena, Value *, 1);
      else if (r->defined && !fix_part(r, r->defined, bound))
        return false;
    }
  return true;
}
