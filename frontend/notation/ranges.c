// Infers the ranges of indices. An index without a written range takes that of the first dimension whose subscript it
// is by itself:
//   T[i, j in 0..i + 1] = …
//   S[r] = sum[c](T[r, c])       c runs over 0..r + 1
// All such dimensions must be equally long, unless the text shows that they are meant to differ: by a written range, an
// `else`, or a shifted read such as `E[j + 1]`.
#include "frontend/notation/parser.h"

// Written ranges

Invariant *number_as_size(NotationParser *r, int64_t number) {
  const Attr *key = attr_i64(r->context, number);
  Invariant *size = map_get(&r->numbers, key);
  if (size) return size;
  size = ARENA_NEW(r->arena, Invariant, 1);
  *size = (Invariant){.number = number, .type = scalar_type(r->context, "index"), .is_size = true};
  map_put(&r->numbers, key, size);
  return size;
}

IndexVar *plain_dimension(NotationParser *r, Invariant *size) {
  IndexVar *dim = ARENA_NEW(r->arena, IndexVar, 1);
  dim->size = size;
  dim->lower = term_make(r, (Term){TERM_LITERAL, .type = size->type});
  dim->upper = term_of_invariant(r, size, (Location){0});
  return dim;
}

// Returns the size if the range runs from 0 to one, and else null.
static Invariant *plain_size(NotationParser *r, const Term *lower, const Term *upper) {
  if (lower->kind != TERM_LITERAL || lower->bits) return NULL;
  if (upper->kind == TERM_LITERAL && upper->bits >= 0) return number_as_size(r, upper->bits);
  return upper->kind == TERM_INVARIANT && upper->invariant->is_size ? upper->invariant : NULL;
}

// Whether the range looks like `n - 1..0`.
static bool seems_to_descend(const IndexVar *index) {
  const Term *first = index->lower->kind == TERM_CHAIN ? index->lower->operands[0] : index->lower;
  return first->kind == TERM_INVARIANT && first->invariant->is_size && index->upper->kind == TERM_LITERAL &&
         index->upper->bits <= 0;
}

bool finish_range(NotationParser *r, IndexVar *index) {
  if (!type_position(&r->typer, &index->lower) || !type_position(&r->typer, &index->upper)) return false;
  index->has_own_range = index->has_written_range = true;
  index->size = plain_size(r, index->lower, index->upper);
  if (seems_to_descend(index))
    diag_warning(r->context->diags, index->lower->loc, "a range runs upward; to count down, write 'reverse 0..n'");
  return true;
}

// Inferred ranges

static void take_range(IndexVar *index, const ArrayDecl *array, int dim, Term *lower, Term *upper) {
  index->lower = lower;
  index->upper = upper;
  index->size = array->dims[dim]->size;
  index->has_written_range = array->dims[dim]->has_written_range;
  index->origin = array->name;
}

// Copies a bound of an array's dimension, with the subscripts of an access in the place of the array's own indices.
// Returns null unless those subscripts are fixed outside `index`.
static Term *rename_indices(NotationParser *r, Term *bound, Term *const *subscripts, const IndexVar *index) {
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

void inherit_range(NotationParser *r, const ArrayDecl *array, Term *const *subscripts, int dim) {
  IndexVar *index = subscripts[dim]->index;
  const IndexVar *source = array->dims[dim];
  if (index->upper || !source->upper) return;
  Term *lower = rename_indices(r, source->lower, subscripts, index);
  Term *upper = rename_indices(r, source->upper, subscripts, index);
  if (lower && upper) take_range(index, array, dim, lower, upper);
}

void note_subscripts(NotationParser *r, Term *access) {
  for (int dim = 0; dim < access->count && !r->is_in_comment; dim++) {
    const Term *subscript = access->operands[dim];
    for (const IndexVar *index = r->innermost; index; index = index->outer) {
      IndexUses *uses = &r->uses[index->depth];
      if (subscript->kind == TERM_INDEX && subscript->index == index)
        VEC_PUSH(r->arena, &uses->selections, (SelectedDim){access, dim});
      else if (subscript->mentions & index_bit(index))
        map_put(&uses->shifted, &access->array->dims[dim], index);
    }
  }
}

// Whether the text shows that the dimension is meant to be longer than the range of the index.
static bool may_be_longer(const NotationParser *r, const IndexUses *uses, SelectedDim selection) {
  IndexVar *const *dim = &selection.access->array->dims[selection.dim];
  if ((*dim)->has_written_range || !(*dim)->size) return true;
  return selection.access != r->target && (selection.access->fallback || map_get(&uses->shifted, dim));
}

// The first dimension that may not be longer decides the range: in `(E[j + 1] - E[j]) * W[j]` that is W's. The emitter
// checks the other such dimensions against it.
static void match_sizes(const NotationParser *r, IndexVar *index) {
  const IndexUses *uses = &r->uses[index->depth];
  bool is_first = true;
  VEC_EACH (selection, uses->selections) {
    const ArrayDecl *array = selection->access->array;
    const IndexVar *dim = array->dims[selection->dim];
    if (dim == index || may_be_longer(r, uses, *selection)) continue;
    if (is_first) take_range(index, array, selection->dim, dim->lower, dim->upper);
    is_first = false;
    selection->access->must_match |= (ArrayDims)1 << selection->dim;
  }
}

static bool refuse_rangeless(NotationParser *r, const IndexVar *index) {
  const ArrayDecl *ended = map_get(&r->ended, index->name);
  if (ended && !ended->rank) return refuse_undefined(r, index->name, index->loc);
  return READ_ERROR(
      r, index->loc,
      "'%s' has no range: it indexes no dimension by itself, so end the statement with 'where %s in 0..n'", index->name,
      index->name);
}

bool close_indices(NotationParser *r, int count) {
  for (; count--; r->innermost = r->innermost->outer) {
    IndexVar *index = r->innermost;
    if (!index->upper) return refuse_rangeless(r, index);
    if (!index->has_written_range) match_sizes(r, index);
  }
  return true;
}

// Ranges of temporaries

static bool array_is_plain(const ArrayDecl *array) {
  for (int dim = 0; dim < array->rank; dim++)
    if (!array->dims[dim]->size) return false;
  return true;
}

// A bound that uses an index is evaluated again wherever its temporary is read, so it must be cheap and must not
// change. The scalars in it are frozen, and the arrays in it may no longer be written.
static bool fix_part(NotationParser *r, const ArrayDecl *temporary, Term *part) {
  ArrayDecl *array = part->kind == TERM_ACCESS ? part->array : NULL;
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

bool fix_target_ranges(NotationParser *r) {
  for (const IndexVar *index = r->innermost; index; index = index->outer)
    for (int is_upper = 0; index->has_own_range && is_upper < 2; is_upper++) {
      Term *bound = is_upper ? index->upper : index->lower;
      if (!bound->mentions)
        bound->frozen = ARENA_NEW(r->arena, Value *, 1);
      else if (r->defined && !fix_part(r, r->defined, bound))
        return false;
    }
  return true;
}
