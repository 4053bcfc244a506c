// What the parts of the notation's parser share. It resolves names and gives types as it goes.
//   parse.c       the file, and each `def`          signatures.c  parameters and sizes
//   statements.c  blocks, loops and branches        assignments.c left sides, updates and tables
//   terms.c       expressions                       calls.c       calls of other `def`s
//   ranges.c      indices                           comments.c    what follows a `//`
//   lone_values.c values that look like indices
//   lookahead.c   what must be known of later text  advice.c      what to say to the usual mistakes
#pragma once

#include "frontend/notation/tree.h"

// A `def`, which is read when the text reaches it, or a call of it if that comes first.
typedef struct {
  Lexer start, end;
  Kernel *kernel; // Null until it is begun.
  bool is_read;
} Routine;

typedef struct {
  Arena *arena;
  Map definitions; // By name.
  Map reassigned;  // Holds the place in the text of each scalar's definition that a later statement assigns again.
} File;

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

// `NAME in …` after `where`.
typedef struct {
  const char *name;
  Location loc;
  Lexer start;
  const char *end;
  bool is_used, is_being_read;
} ListedRange;

typedef struct {
  VEC(ListedRange *) list;
  Map ranges; // By name.
  const char *start;
  Lexer end;
} Where;

// A statement whose block is being read.
typedef struct Scope {
  struct Scope *outer;
  Stmt *statement;
  int depth;
  Map carried;
} Scope;

// A left side that has only names for subscripts, one of which is a value.
typedef struct {
  const char *name; // Of the value; null if there is none.
  Location loc;
  bool has_formula; // In some subscript, so it is no such left side.
  Lexer start;      // Of the statement.
  const char *end;
} LoneValue;

// What an unknown name is taken for.
typedef enum {
  DECLARING_NOTHING,
  DECLARING_SIZES,   // In a signature.
  DECLARING_INDICES, // On the left of an array that exists.
  DECLARING_LISTED,  // In a range there: an index, if `where` lists it.
} Declaring;

typedef struct {
  Lexer *lexer;
  Context *context;
  Arena *arena;
  File *file;
  Kernel *kernel;
  Typer typer;
  Map invariants, arrays; // By name.
  Map ended;              // The arrays that went with their blocks, by name.
  Map numbers; // The sizes that are numbers, by their attribute.
  VEC(Invariant *) sizes; // Those that are names.
  VEC(Array *) temporaries, in_scope;
  Scope *scope;

  Where where;
  Term *target;
  Array *assigned, *defined; // The target's array, and the same if this is its first assignment.
  Declaring declaring;
  LoneValue lone_value;
  Map lone_values; // By output, while that has no other assignment.
  Index *innermost;
  IndexUses uses[MAX_RANK]; // By depth.
  int open_brackets;        // While there are any, a statement runs on past its line.
  int open_lists;           // The `?` that wait for their `:`, and a `return` that waits for more results.
  bool is_in_comment;       // What is being read is only a trial, which must leave no trace.
  const char *tried_comment;
} Reader;

#define READ_ERROR(r, loc, ...) diag_error((r)->context->diags, loc, __VA_ARGS__)

static inline int block_depth_of(const Reader *r) { return r->scope ? r->scope->depth : 0; }

// lookahead.c

// A name, interned. Null, with no error, if there is none.
const char *lex_plain_name(Lexer *lexer);
static inline const char *read_name(Reader *r) { return lex_plain_name(r->lexer); }
static inline bool starts_line(const Lexer *lexer) { return lexer->line != lexer->previous_line; }
// Whether the next token belongs to the statement; and whether it also is `token`.
static inline bool statement_goes_on(const Reader *r) { return r->open_brackets || !starts_line(r->lexer); }
static inline bool statement_sees(const Reader *r, const char *token) {
  return statement_goes_on(r) && lex_sees(r->lexer, token);
}
bool open_bracket(Reader *r, const char *bracket);
bool close_bracket(Reader *r, const char *bracket);
bool sees_name_before(const Lexer *lexer, const char *token);
// Whether `=`, and not `==`, comes `skip` bytes ahead.
bool sees_equals_sign(const Lexer *lexer, size_t skip);
// Whether `=` or an update comes next, on this line.
bool sees_assignment(const Lexer *lexer);
bool sees_where(const Lexer *lexer);
// Finds the `def`s, and the scalars that are assigned again.
void survey_file(File *file, Lexer lexer);
// These bracket a statement: the first finds its `where`, and the second steps over that.
bool begin_where(Reader *r);
bool end_where(Reader *r);
static inline bool where_lists(const Reader *r, const char *name) { return map_get(&r->where.ranges, name); }

// lone_values.c

// The first is called before each subscript of a left side, and the second after the first assignment to an array.
void note_left_subscript(Reader *r);
void note_first_assignment(Reader *r, const Stmt *statement, const Lexer *start);
bool check_lone_values(Reader *r, const Lexer *definition);

// parse.c and signatures.c

// `depth` is the nesting at the call that needs it.
bool read_definition(File *file, Routine *definition, int depth);
bool read_signature(Reader *r);
// The size of this name, which may be new.
Invariant *size_named(Reader *r, const char *name, Location loc);

// statements.c and assignments.c

// From after the signature.
bool read_body(Reader *r);
bool end_line(Reader *r);
Array *declare_temporary(Reader *r, const char *name, Location loc);
// Records that the statement writes an array that exists.
bool note_written(Reader *r, Array *array, Location loc);
// From after the name, which starts at `start`.
bool read_assignment(Reader *r, const char *name, const Lexer *start, Statements *list);
// Defines a scalar, of the type that it may have already.
bool add_definition(Reader *r, Array *scalar, Term *value, Statements *list);

// terms.c and calls.c

Term *term_make(Reader *r, Term term);
Term *term_of_index(Reader *r, Index *index, Location loc);
Term *term_of_invariant(Reader *r, Invariant *invariant, Location loc);
Term *as_condition(Reader *r, Location loc, Term *term);
bool read_term(Reader *r, Term **term);
// Stops at one subscript too many.
bool read_subscripts(Reader *r, Term *access);
bool refuse_subscripts(Reader *r, const Array *array, Location loc, const char *noun);
// `+=`, `max=` and their kin.
bool accept_update(Lexer *lexer, const Operation **update);
bool is_built_in(Reader *r, const char *name);
// What a word that has just been read says of the array after it, if anything.
Age age_named(const Reader *r, const char *word);
bool check_age(Reader *r, Age age, const char *name, Location loc);
// These two start at the bracket.
bool read_call_for_result(Reader *r, const char *name, Location loc, Term **term);
bool read_call_for_outputs(Reader *r, const char *name, Location loc, Term **term);
void warn_of_hidden_def(Reader *r, const char *name, Location loc);
// After an operand: refuses a `//` whose comment would go on with the expression, since that was meant to divide.
bool check_trailing_comment(Reader *r);

// ranges.c

// `LOWER..UPPER`, perhaps after `reverse`.
bool read_range(Reader *r, Index *index);
// `i` or `i in RANGE`, which becomes the innermost index. The second starts after the name.
bool read_index(Reader *r);
bool declare_index(Reader *r, const char *name, Location loc);
Index *find_index(const Reader *r, const char *name);
// Ends the scope of the innermost `count` indices, each of which must have found a range.
bool close_indices(Reader *r, int count);
// Gives an index that has no range yet that of the dimension that `subscripts[dim]`, which is that index, selects.
void inherit_range(Reader *r, const Array *array, Term *const *subscripts, int dim);
// Records how an access uses the indices in scope, for `close_indices` to decide which sizes must be equal.
void note_subscripts(Reader *r, Term *access);
// A dimension from 0 to `size`.
Index *plain_dimension(Reader *r, Invariant *size);
Invariant *number_as_size(Reader *r, int64_t number);
// Marks the parts of the left side's ranges that are `frozen`.
bool fix_target_ranges(Reader *r);

// advice.c

// "; …" if a name from another language has a counterpart here; else empty.
const char *advise_on_name(const char *name);
bool refuse_undefined(Reader *r, const char *name, Location loc);
// As `lex_expected`, with advice if the token is another language's.
bool refuse_token(Reader *r, const char *expected);
