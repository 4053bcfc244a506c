// Indices and their ranges. A range is written, or is that of the first dimension that the index selects by itself:
//   T[i, j in 0..i + 1] = …
//   S[r] = sum[c](T[r, c])       c runs over 0..r + 1
// All the dimensions that it selects must be equally long, unless the text shows that they are meant to differ.
#include "frontend/notation/reader.h"

Invariant *number_as_size(Reader *r, int64_t number) {
  const Attr *key = attr_i64(r->context, number);
  Invariant *size = map_get(&r->numbers, key);
  if (size) return size;
  size = ARENA_NEW(r->arena, Invariant, 1);
  *size = (Invariant){.number = number, .type = scalar_type(r->context, "index"), .is_size = true};
  map_put(&r->numbers, key, size);
  VEC_PUSH(r->arena, &r->kernel->numbers, size);
  return size;
}

Index *plain_dimension(Reader *r, Invariant *size) {
  Index *dim = ARENA_NEW(r->arena, Index, 1);
  dim->size = size;
  dim->lower = term_make(r, (Term){TERM_LITERAL, .type = size->type});
  dim->upper = term_make(r, (Term){TERM_INVARIANT, .type = size->type, .invariant = size});
  return dim;
}

static Invariant *plain_size(Reader *r, const Term *lower, const Term *upper) {
  if (lower->kind != TERM_LITERAL || lower->bits) return NULL;
  if (upper->kind == TERM_LITERAL && upper->bits >= 0) return number_as_size(r, upper->bits);
  return upper->kind == TERM_INVARIANT && upper->invariant->is_size ? upper->invariant : NULL;
}

static bool read_range(Reader *r, Index *index) {
  if (!read_term(r, &index->lower) || !lex_expect(r->lexer, "..") || !read_term(r, &index->upper) ||
      !type_position(&r->typer, &index->lower) || !type_position(&r->typer, &index->upper))
    return false;
  index->is_given = index->is_meant = true;
  index->size = plain_size(r, index->lower, index->upper);
  return true;
}

bool read_index(Reader *r) {
  Index *index = ARENA_NEW(r->arena, Index, 1), *outer = r->innermost;
  *index = (Index){.loc = lex_location(r->lexer), .outer = outer, .depth = outer ? outer->depth + 1 : 0};
  if (!(index->name = read_name(r))) return lex_expected(r->lexer, "the name of an index");
  if (index->depth == MAX_RANK) return READ_ERROR(r, index->loc, "at most %d indices can be in scope", MAX_RANK);
  for (; outer; outer = outer->outer)
    if (outer->name == index->name) return READ_ERROR(r, index->loc, "the index '%s' is already in use", index->name);
  if (lex_accept(r->lexer, "in") && !read_range(r, index)) return false;
  r->innermost = index;
  r->uses[index->depth] = (IndexUses){.shifted = {.arena = r->arena}};
  return true;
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
  if (selection.access == r->target) return false;
  return (*dim)->is_meant || !(*dim)->size || selection.access->fallback || map_get(&uses->shifted, dim);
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

bool close_indices(Reader *r, int count) {
  for (; count--; r->innermost = r->innermost->outer) {
    Index *index = r->innermost;
    if (!index->upper)
      return READ_ERROR(r, index->loc, "'%s' has no range: it indexes no dimension by itself, so write '%s in 0..n'",
                        index->name, index->name);
    if (!index->is_meant) match_sizes(r, index);
  }
  return true;
}

// A copy of an array's bound, over the subscripts of an access. Null unless those are indices outside `index`.
static Term *rename_indices(Reader *r, const Term *bound, Term *const *subscripts, const Index *index) {
  if (bound->kind == TERM_INDEX) {
    Term *subscript = subscripts[bound->index->depth];
    return subscript->kind == TERM_INDEX && subscript->index->depth < index->depth ? subscript : NULL;
  }
  Term *copy = ARENA_COPY(r->arena, Term, bound, 1);
  copy->must_match = 0;
  copy->operands = ARENA_NEW(r->arena, Term *, bound->count);
  for (int i = 0; i < bound->count; i++)
    if (!(copy->operands[i] = rename_indices(r, bound->operands[i], subscripts, index))) return NULL;
  if (bound->fallback && !(copy->fallback = rename_indices(r, bound->fallback, subscripts, index))) return NULL;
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

bool check_temporary_range(Reader *r, const char *temporary, const Term *bound) {
  if (bound->kind == TERM_REDUCTION || (bound->kind == TERM_ACCESS && !array_is_plain(bound->array)))
    return READ_ERROR(r, bound->loc, "this cannot be in the range of '%s'; compute it in a statement before",
                      temporary);
  if (bound->kind == TERM_ACCESS) bound->array->bounded_temporary = temporary;
  for (int i = 0; i < bound->count; i++)
    if (!check_temporary_range(r, temporary, bound->operands[i])) return false;
  return !bound->fallback || check_temporary_range(r, temporary, bound->fallback);
}
