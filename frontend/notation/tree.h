// Index notation as a tree, and the steps from text to Sair:
//   parse.c      reads a function, resolves its names, and gives each index a range
//   types.c      gives each term a type
//   bounds.c     proves that subscripts stay inside their arrays, or checks that once, on entry
//   placement.c  divides statements among programs, and decides how each array is read
//   programs.c   builds the Sair ops, and scalars.c their bodies
#pragma once

#include "frontend/lexer.h"
#include "sair/dialects/builder.h"
#include "sair/support/limits.h"

typedef struct Term Term;
typedef struct Index Index;

// Some of the indices in scope: a bit for each one's `depth`.
typedef uint32_t IndexSet;
// A bit for each dimension of an array.
typedef uint32_t DimSet;

// A scalar that is fixed for a whole call: a parameter, or a size, which is a name or a number.
typedef struct {
  const char *name; // Null for a number.
  int64_t number;
  const Type *type;
  bool is_size;       // Of some array, so it is not negative.
  const char *origin; // The array that gave a named size its value.
  Value *value;
} Invariant;

struct Index {
  const char *name;
  Location loc;
  Index *outer; // The one declared before it, among those in scope.
  int depth;
  bool is_given;       // Its range is written, and not taken from an array.
  Term *lower, *upper; // Null until the range is known.
  Invariant *size;     // Set if the range is plain: from 0 to this size.
  IndexSet needs;      // Those that its bounds use, directly or not.
  Value *range, *coordinate;
};

typedef struct {
  const char *name;
  Location loc;
  const Type *element;
  int rank;
  Index *dims[MAX_RANK]; // Where it has elements. A temporary's are the indices of its statement.
  bool is_parameter, is_assigned;
  const char *bounded_temporary; // One whose range reads this array, which therefore must not change.

  int defining_program, loading_program; // The last to compute it, and to `memref.load` from it; counted from 1.
  bool needs_buffer;
  Value *memref, *snapshot; // The second keeps an output's old contents.
  Value *bases[MAX_RANK];   // The coordinate of a temporary's first element in memory, where that is not 0.
  Value *value;             // In the program that defines it.
  Index *order[MAX_RANK];   // The indices of its statement, in the order of `value`'s dimensions.
} Array;

typedef enum {
  TERM_LITERAL,
  TERM_INVARIANT,
  TERM_INDEX,
  TERM_ACCESS,    // The operands are the subscripts.
  TERM_OPERATION, // An operator or a function.
  TERM_CONVERSION,
  TERM_CHOICE, // c ? a : b, and so also `&&` and `||`.
  TERM_REDUCTION,
} TermKind;

// What an operator, function or reduction is on integers and on floats; OP_UNREGISTERED where it is not defined.
typedef struct {
  const char *spelling;
  OpKind on_integers, on_floats;
  int int_predicate, float_predicate;
} Operation;

typedef enum {
  FETCH_OPERAND,  // A Sair value, through a mapping.
  FETCH_LOAD,     // `memref.load`.
  FETCH_SNAPSHOT, // The same, from a copy of the old contents.
  FETCH_CARRIED,  // An `fby` of the statement's own value.
} Fetch;

struct Term {
  TermKind kind;
  Location loc;
  const Type *type; // Null while it could be that of any literal.
  int depth, count;
  Term **operands;

  Number literal; // Without digits for `inf`.
  Scalar bits;
  Invariant *invariant;
  Index *index; // Also the last of a reduction's `index_count` indices.
  int index_count;
  Operation operation;
  Array *array;
  Term *fallback; // After `else`.

  IndexSet uses;                  // Its free indices, and all that they need.
  bool reads_data;                // It holds an access or a reduction.
  bool reads_new;                 // It holds a recurrence.
  bool may_fault;                 // It must not be evaluated unless the program says so.
  DimSet may_be_low, may_be_high; // The checks that an access still needs.
  bool is_recurrence;             // An access that reads new elements of its own statement.
  int64_t delay;                  // How many steps back that reads, if an `fby` carries it.
  Fetch fetch;
  bool is_loop; // A reduction that is a loop in its user's body, and no op of its own.
};

typedef struct {
  Term *target; // An access whose subscripts are the statement's indices.
  Term *value;
  int program;
  bool stores;         // Its body writes memory, so it has no Sair value.
  bool needs_snapshot; // Of its target.
  Index *sequential;   // The index along which an `fby` carries its recurrence.
  int64_t longest_delay;
  Scalar initial; // What that `fby` starts from.
} Statement;

typedef struct {
  Invariant *scalar;
  Array *array; // If it is no scalar.
  Location loc;
} Parameter;

typedef struct {
  const char *name;
  Location loc;
  VEC(Parameter) parameters;
  VEC(Invariant *) numbers;
  VEC(const Type *) result_types;
  VEC(Statement) statements; // Those of `return` come last.
} Kernel;

static inline IndexSet index_bit(const Index *index) { return (IndexSet)1 << index->depth; }
static inline bool reduces_to_position(const Term *reduction) { return reduction->operation.on_integers == OP_CMPI; }
static inline bool term_is_invariant(const Term *term) { return !term->uses && !term->reads_data; }
// The members of `set`, which are `innermost` or outside it, outermost first. Returns their number.
int list_indices(Index *innermost, IndexSet set, Index **list);
// The indices that a reduction declares.
IndexSet reduced_indices(const Term *reduction);
// The last index of a statement; null if it has none.
Index *statement_innermost(const Statement *statement);
bool array_is_plain(const Array *array);
// "3 rows", for messages; `count` may be a place holder.
const char *describe_length(Arena *arena, const Array *array, int dim, const char *count);

// Reads one `def`.
bool parse_kernel(Lexer *lexer, Arena *arena, Kernel *kernel);

typedef struct {
  Context *context;
  Arena *arena;
  const Type *default_float;
} Typer;

// Types a statement's value, and its target if that is a temporary.
bool type_statement(Typer *typer, Statement *statement);
// Gives a subscript or a bound the type `index`.
bool type_position(Typer *typer, Term **term);

// Both need the values of the parameters. The first builds the checks on entry; the second all the rest.
bool place_statements(Builder *entry, Arena *arena, Kernel *kernel);
void build_statements(Builder *b, Arena *arena, const Kernel *kernel);
