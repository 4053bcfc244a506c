// What the parts of the notation's parser share: parse.c reads functions and statements, terms.c expressions,
// ranges.c indices, and comments.c what follows a `//`.
#pragma once

#include "frontend/notation/tree.h"

// A dimension of an array that an index subscripts by itself.
typedef struct {
  Term *access;
  int dim;
} Selection;

// How the statement uses an index that is in scope.
typedef struct {
  VEC(Selection) selections;
  Map shifted; // Holds `&array->dims[dim]` if the subscript there is a larger expression of the index.
} IndexUses;

typedef struct {
  Lexer *lexer;
  Context *context;
  Arena *arena;
  Kernel *kernel;
  Typer typer;
  Map invariants, arrays; // By name.
  Map numbers; // The sizes that are numbers, by their attribute.
  VEC(const Array *) temporaries;
  Index *innermost;
  IndexUses uses[MAX_RANK]; // By depth.
  Term *target;             // Of the current statement.
  int open_brackets;        // While there are any, a statement runs on past its line.
  int open_lists;           // The `?` that wait for their `:`, and a `return` that waits for more results.
  bool is_in_comment;       // What is being read is only a trial, which must leave no trace.
  const char *tried_comment;
} Reader;

#define READ_ERROR(r, loc, ...) diag_error((r)->context->diags, loc, __VA_ARGS__)

// A name, interned. Null, with no error, if there is none.
const char *read_name(Reader *r);
// Whether the next token belongs to the statement; and whether it also is `token`.
bool statement_goes_on(const Reader *r);
bool statement_sees(const Reader *r, const char *token);
bool open_bracket(Reader *r, const char *bracket);
bool close_bracket(Reader *r, const char *bracket);

Term *term_make(Reader *r, Term term);
Term *term_of_index(Reader *r, Index *index, Location loc);
bool read_term(Reader *r, Term **term);
// After an operand: refuses a `//` whose comment would go on with the expression, since that was meant to divide.
bool check_trailing_comment(Reader *r);

// `i` or `i in LOWER..UPPER`, which becomes the innermost index.
bool read_index(Reader *r);
// Ends the scope of the innermost `count` indices, each of which must have found a range.
bool close_indices(Reader *r, int count);
// Gives an index that has no range yet that of the dimension that `subscripts[dim]`, which is that index, selects.
void inherit_range(Reader *r, const Array *array, Term *const *subscripts, int dim);
// Records how an access uses the indices in scope, for `close_indices` to decide which sizes must be equal.
void note_subscripts(Reader *r, Term *access);
// A dimension from 0 to `size`.
Index *plain_dimension(Reader *r, Invariant *size);
Invariant *number_as_size(Reader *r, int64_t number);
// The range of a temporary is evaluated again wherever it is read, so it must not change, nor cost much.
bool check_temporary_range(Reader *r, const char *temporary, const Term *bound);
