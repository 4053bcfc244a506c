// What the two halves of the notation's parser share: parse.c reads functions and statements, and terms.c expressions.
#pragma once

#include "frontend/notation/tree.h"

typedef struct {
  Lexer *lexer;
  Context *context;
  Arena *arena;
  Kernel *kernel;
  Typer typer;
  Map invariants, arrays; // By name.
  Map numbers;            // The sizes that are numbers, by their attribute.
  Index *innermost;
  int open_brackets; // While there are any, a statement runs on past its line.
} Reader;

#define READ_ERROR(r, loc, ...) diag_error((r)->context->diags, loc, __VA_ARGS__)

// A name, interned. Null, with no error, if there is none.
const char *read_name(Reader *r);
// Whether the statement goes on with `token`.
bool statement_sees(const Reader *r, const char *token);
bool open_bracket(Reader *r, const char *bracket);
bool close_bracket(Reader *r, const char *bracket);

Term *term_make(Reader *r, Term term);
Term *term_of_index(Reader *r, Index *index, Location loc);
bool read_term(Reader *r, Term **term);

// `i` or `i in LOWER..UPPER`, which becomes the innermost index.
bool read_index(Reader *r);
// Ends the scope of the innermost `count` indices, each of which must have found a range.
bool close_indices(Reader *r, int count);
// Gives an index that has no range yet that of the dimension that `subscripts[dim]`, which is that index, selects.
void inherit_range(Reader *r, const Array *array, Term *const *subscripts, int dim);
// A dimension from 0 to `size`.
Index *plain_dimension(Reader *r, Invariant *size);
Invariant *number_as_size(Reader *r, int64_t number);
// The range of a temporary is evaluated again wherever it is read, so it must not change, nor cost much.
bool check_temporary_range(Reader *r, const char *temporary, const Term *bound);
