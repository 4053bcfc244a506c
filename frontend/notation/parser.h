// The state of the notation's parser, which resolves names and gives types in one pass. parse.c holds the grammar, and
// the files below do what needs no recursion into it.
//   advice.c     what to say about the usual mistakes      lookahead.c  what must be known of later text
//   semantics.c  makes terms, and checks the use of names  ranges.c     infers the ranges of indices
#pragma once

#include "frontend/notation/tree.h"

// The text of a `def`. It is read when the parser reaches it, or at a call of it if that comes first.
typedef struct {
  Lexer start, end;
  FunctionDef *def; // Null until reading begins.
  bool is_read;
} DefText;

typedef struct {
  Arena *arena;
  Map definitions; // The `DefText` of each `def`, by name.
  Map reassigned;  // The scalars that are assigned again, each by the place of its definition in the text.
} NotationFile;

// A dimension of an access whose subscript is an index by itself.
typedef struct {
  Term *access;
  int dim;
} SelectedDim;

// How the current statement uses an index that is in scope.
typedef struct {
  VEC(SelectedDim) selections;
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

// The `where` at the end of the current statement. `start` is null if there is none.
typedef struct {
  VEC(ListedRange *) list;
  Map ranges; // By name.
  const char *start;
  Lexer end;
} WhereClause;

// A statement whose block is being read.
typedef struct CompoundScope {
  struct CompoundScope *outer;
  Stmt *statement;
  int depth;
  Map carried; // The members of the statement's `carried`.
} CompoundScope;

// A left side whose subscripts are all names, of which one is a value and not an index. See semantics.c.
typedef struct {
  const char *name; // The value's name; null if no subscript is a value.
  Location loc;
  bool has_formula; // Some subscript is more than a name, so the left side is not of this kind.
  Lexer start;      // The statement's text begins here.
  const char *end;
} LoneValue;

// What an unknown name declares.
typedef enum {
  DECLARING_NOTHING,
  DECLARING_SIZES,   // A size, in a signature.
  DECLARING_INDICES, // An index, on the left side of an assignment to an array that exists.
  DECLARING_LISTED,  // In a range on such a left side: an index, if `where` lists it.
} Declaring;

typedef struct {
  Lexer *lexer;
  Context *context;
  Arena *arena;
  NotationFile *file;
  FunctionDef *def;
  Typer typer;
  Map invariants, arrays; // By name.
  Map ended;              // The arrays whose blocks have ended, by name.
  Map numbers; // The sizes that are numbers, by their attribute.
  VEC(Invariant *) sizes; // The sizes that are names.
  VEC(ArrayDecl *) temporaries, in_scope;
  CompoundScope *scope;

  // The current statement.
  WhereClause where;
  Term *target;
  ArrayDecl *assigned, *defined; // The target's array, and the same if this is its first assignment.
  Declaring declaring;
  LoneValue lone_value;
  Map lone_values; // The `LoneValue` of each output that has had no other assignment.
  IndexVar *innermost;
  IndexUses uses[MAX_RANK];  // By depth.
  int open_brackets;         // While there are any, a statement runs on past its line.
  int open_lists;            // Counts each `?` that waits for its `:`, and a `return` that waits for more results.
  bool is_in_comment;        // A comment is being tried as an expression, which must leave no trace.
  const char *tried_comment; // The last place where that was done.
} NotationParser;

#define READ_ERROR(r, loc, ...) diag_error((r)->context->diags, loc, __VA_ARGS__)

static inline int block_depth_of(const NotationParser *r) { return r->scope ? r->scope->depth : 0; }

// advice.c

// Returns "; …" if a name from another language has a counterpart here, and else an empty string.
const char *advise_on_name(const char *name);
bool refuse_undefined(NotationParser *r, const char *name, Location loc);
// As `lex_expected`, with advice if the token belongs to another language.
bool refuse_token(NotationParser *r, const char *expected);

// lookahead.c

// Reads a name, and interns it. Returns null, with no error, if no name comes next.
const char *lex_plain_name(Lexer *lexer);

static inline const char *read_name(NotationParser *r) { return lex_plain_name(r->lexer); }
static inline bool starts_line(const Lexer *lexer) { return lexer->line != lexer->previous_line; }
// Whether the next token belongs to the current statement.
static inline bool statement_goes_on(const NotationParser *r) { return r->open_brackets || !starts_line(r->lexer); }
static inline bool statement_sees(const NotationParser *r, const char *token) {
  return statement_goes_on(r) && lex_sees(r->lexer, token);
}
bool sees_name_before(const Lexer *lexer, const char *token);
// Whether `=`, and not `==`, comes `skip` bytes ahead.
bool sees_equals_sign(const Lexer *lexer, size_t skip);
// Accepts an update such as `+=` or `max=`.
bool accept_update(Lexer *lexer, const Operation **update);
// Whether `=` or an update comes next, on this line.
bool sees_assignment(const Lexer *lexer);
bool sees_where(const Lexer *lexer);
// Finds the `def`s, and the scalars that are assigned again.
void scan_file(NotationFile *file, Lexer lexer);
// Before a statement, `begin_where` finds its `where`. After the statement, `end_where` steps over that.
bool begin_where(NotationParser *r);
bool end_where(NotationParser *r);

static inline bool where_lists(const NotationParser *r, const char *name) { return map_get(&r->where.ranges, name); }

// semantics.c

// Copies `term` and its list of operands to the arena, and fills in what follows from the operands.
Term *term_make(NotationParser *r, Term term);
// Records that `part` belongs to `term`.
void add_part(Term *term, const Term *part);
Term *term_of_index(NotationParser *r, IndexVar *index, Location loc);
Term *term_of_invariant(NotationParser *r, Invariant *invariant, Location loc);
Term *term_of_truth(NotationParser *r, Location loc, bool value);
// Returns null unless `name` is that of a constant such as `pi`.
Term *named_number(NotationParser *r, const char *name, Location loc);
Term *term_convert(NotationParser *r, Location loc, Term *operand, const ScalarType *type);
Term *as_condition(NotationParser *r, Location loc, Term *term);
Term *term_choose(NotationParser *r, Location loc, Term *condition, Term *if_true, Term *if_false);
Term *term_operate(NotationParser *r, Location loc, const Operation *operation, Term **operands, int count);
// These join a run of operators of one precedence: `&&` or `||`, and any others.
Term *join_conditions(NotationParser *r, Term **operands, const ChainLink *links, int count);
Term *join_arithmetic(NotationParser *r, Term **operands, const ChainLink *links, int count);

IndexVar *find_index(const NotationParser *r, const char *name);
Invariant *declare_invariant(NotationParser *r, const char *name, const ScalarType *type, Location loc);
// The size of this name, which may be new.
Invariant *size_named(NotationParser *r, const char *name, Location loc);
ArrayDecl *declare_temporary(NotationParser *r, const char *name, Location loc);
// Records that the statement writes an array that exists.
bool note_written(NotationParser *r, ArrayDecl *array, Location loc);
// Types an assignment, and appends it to `list` unless it only names a literal.
bool add_assignment(NotationParser *r, Stmt statement, StmtList *list);
// The same, for the definition of a scalar, which may have its type already.
bool add_definition(NotationParser *r, ArrayDecl *scalar, Term *value, StmtList *list);

// The age that `word`, which has just been read, gives to the array after it.
ReadAge age_named(const NotationParser *r, const char *word);
bool check_age(NotationParser *r, ReadAge age, const char *name, Location loc);
// Reads the argument for an array parameter, which is only a name.
bool read_array_argument(NotationParser *r, const ArrayDecl *parameter, Term **term);
bool check_outputs_differ(NotationParser *r, const Term *call);

// Call `note_left_subscript` before each subscript of a left side, and `note_first_assignment` after the first
// assignment to an array.
void note_left_subscript(NotationParser *r);
void note_first_assignment(NotationParser *r, const Stmt *statement, const Lexer *start);
// At the end of a `def`: reports the outputs and temporaries that look like slips.
bool check_likely_mistakes(NotationParser *r, const Lexer *definition);

// ranges.c

Invariant *number_as_size(NotationParser *r, int64_t number);
// A dimension from 0 to `size`.
IndexVar *plain_dimension(NotationParser *r, Invariant *size);
// Types the bounds of a range that has just been read.
bool finish_range(NotationParser *r, IndexVar *index);
// `subscripts[dim]` is an index by itself. If that has no range yet, it gets the range of the array's dimension.
void inherit_range(NotationParser *r, const ArrayDecl *array, Term *const *subscripts, int dim);
// Records how an access uses the indices in scope, so that `close_indices` can decide which sizes must be equal.
void note_subscripts(NotationParser *r, Term *access);
// Ends the scope of the innermost `count` indices, each of which must have found a range.
bool close_indices(NotationParser *r, int count);
// Marks the parts of the left side's ranges that are `frozen`.
bool fix_target_ranges(NotationParser *r);
