// Index notation as a tree. reader.h lists the parts of the parser, which resolves names as it goes; types.c gives each
// term a type, and literals.c each literal a value; loops/emitter.h lists the parts that turn the tree into plain
// loops.
#pragma once

#include "frontend/text/text.h"
#include "sair/dialects/dialects.h"

typedef struct Term Term;
typedef struct Index Index;
typedef struct Kernel Kernel;
typedef struct Stmt Stmt;

#define LONGEST_ARRAY (INT64_C(1) << 56) // More than any machine can address.

// Some of the indices in scope: a bit for each one's `depth`.
typedef uint32_t IndexSet;
// A bit for each dimension of an array.
typedef uint32_t DimSet;

// The IR's type, which has no sign, and the notation's name for it, which has. Interned, so `==` compares them.
typedef struct {
  const Type *ir;
  const char *name;
} ScalarType;

typedef enum { FAMILY_SIGNED, FAMILY_UNSIGNED, FAMILY_FLOAT, FAMILY_COMPLEX, FAMILY_COUNT } Family;

// A scalar that nothing assigns: a parameter, the counter of a `for`, or a size, which is a name, a number or a
// formula.
typedef struct {
  const char *name; // Null for a number.
  int64_t number;
  const Term *formula; // Which `name` spells.
  Location loc;
  const ScalarType *type;
  bool is_size; // Of some array, so it is not negative.
  bool is_parameter, is_counter;
  bool is_mentioned;  // Some expression computes with it.
  const char *origin; // The array that gave a named size its value.
  Value *value;
} Invariant;

struct Index {
  const char *name;
  Location loc;
  Index *outer; // The one declared before it, among those in scope.
  int depth;
  bool is_reversed;
  bool is_given;       // Its range is written, and not taken from an array.
  bool is_meant;       // Its range was written somewhere: here, or for a temporary that it is taken from.
  const char *origin;  // The array that it is taken from.
  Term *lower, *upper; // Null until the range is known.
  Invariant *size;     // Set if the range is plain: from 0 to this size.
  Value *coordinate;
};

// An array, or a scalar that is assigned, which is a temporary of rank 0.
typedef struct Array Array;
struct Array {
  const char *name;
  Location loc;
  const ScalarType *element;
  int rank;
  Index *dims[MAX_RANK]; // Where it has elements. A temporary's are the indices of its statement.
  bool is_parameter, is_read;
  bool is_assigned;   // By any statement or call.
  bool is_reassigned; // By one that does not define it. Of a scalar, this is known from the start.
  bool is_open;       // A temporary of float literals. Its element is the widest type that it has been read in so far.
  bool is_counted;    // A temporary that is an `index` only because it was given integer literals.
  int block_depth;    // The blocks around its definition.
  bool has_ended;     // With the innermost of those.
  const Term *constant;           // If it only names a literal, which then stands in for each read.
  const Term *table;              // That defines it.
  const Array *bounded_temporary; // One whose range reads this array, which therefore must not change.

  // The rest belongs to the emitter, and is set anew wherever its `def` is inlined.
  Value *value;                  // Of a scalar.
  Value *memref;                 // Of any other.
  Value *bases[MAX_RANK];        // The coordinates of the first element in memory, where they are not 0.
  const Attr *symbol;            // Of a constant table's global.
  Scalar least, greatest;        // Of that table's elements, as signed integers.
  const Array *actual;           // In a call, the array that a parameter stands for.
  struct Assignment *assignment; // The one in progress that writes its memory.
  const Term *argument;          // Through which that assignment has passed it.
};

static inline bool array_is_variable(const Array *array) { return !array->rank && !array->is_parameter; }

typedef enum {
  TERM_LITERAL,
  TERM_INVARIANT,
  TERM_INDEX,
  TERM_ACCESS,    // The operands are the subscripts.
  TERM_OPERATION, // A function, a sign or a comparison.
  TERM_CHAIN,     // a - b + c: operators of one precedence, from left to right. However long, it is one term.
  TERM_CONVERSION,
  TERM_CHOICE, // c ? a : b, and so also `&&` and `||`.
  TERM_REDUCTION,
  TERM_CALL,  // The operands are the arguments.
  TERM_ARRAY, // A whole array, as an argument.
  TERM_TABLE, // The operands are the elements, row after row.
} TermKind;

// What an operator, function or reduction is on each family of types; OP_UNREGISTERED where it is not defined.
typedef struct {
  const char *spelling;
  OpKind kinds[FAMILY_COUNT];
  int predicates[FAMILY_COUNT];
  bool is_floored; // A remainder with the sign of its divisor.
} Operation;

// The operator between two operands of a chain.
typedef struct {
  const Operation *operation;
  Location loc;
} Link;

// A number that has no type yet.
typedef struct {
  bool is_float, is_hex, is_negative;
  bool is_huge;       // An integer of more than 64 bits.
  uint64_t magnitude; // Of any other integer.
  double real;
} Literal;

// Which contents a read of the statement's own array asks for.
typedef enum { AGE_UNSAID, AGE_OLD, AGE_NEW } Age;

struct Term {
  TermKind kind;
  Location loc;
  const ScalarType *type; // Null while it could be that of any literal.
  int depth, count;
  Term **operands;
  IndexSet mentions; // The indices that it uses, and does not declare.
  bool is_constant;  // It is arithmetic on literals that have no type yet.
  bool holds_name;   // It holds a literal that was written as a name.

  Literal literal;
  Scalar bits;
  Invariant *invariant;
  Index *index; // Also the last of a reduction's `index_count` indices.
  int index_count;
  Operation operation;
  const Link *links; // `links[i]` comes after `operands[i]`.
  Array *array;
  Age age;
  Term *fallback;    // After `else`.
  DimSet must_match; // The dimensions of an access that may not be longer than their index's range.
  Kernel *callee;
  // Of a part of a range on the left side: its value when that statement last began. A temporary keeps its shape, so
  // all copies of the part share this.
  Value **frozen;
};

typedef enum { STATEMENT_ASSIGN, STATEMENT_CALL, STATEMENT_FOR, STATEMENT_WHILE, STATEMENT_IF } StatementKind;
typedef VEC(Stmt) Statements;

struct Stmt {
  StatementKind kind;
  Location loc;
  Term *value;  // The right side, the call, or the condition.
  Index *index; // The innermost on the left side, or the range of a `for`.

  Term *target;            // An access.
  const Operation *update; // Of `+=` and its kin.
  bool defines;            // It is a temporary's first assignment.
  bool is_open;            // Its value waits for its target's type.

  Invariant *counter;
  Statements body, otherwise;
  VEC(Array *) carried; // The scalars from outside that those assign.
};

typedef struct {
  Invariant *scalar;
  Array *array; // If it is no scalar.
  Location loc;
} Parameter;

// One `def`.
struct Kernel {
  const char *name;
  Location loc;
  VEC(Parameter) parameters;

  VEC(const ScalarType *) result_types;
  Statements statements; // Those of `return` come last.
  bool is_called, has_outputs;
  int depth; // How deep its blocks and terms nest, through calls too.
};
typedef VEC(Kernel *) Kernels;

// Null unless `name` is that of a type.
const ScalarType *scalar_type(Context *context, const char *name);
static inline Family type_family(const ScalarType *type) {
  if (type_is_complex(type->ir)) return FAMILY_COMPLEX;
  return type_is_float(type->ir) ? FAMILY_FLOAT : *type->name == 'u' ? FAMILY_UNSIGNED : FAMILY_SIGNED;
}
static inline bool operation_compares(const Operation *operation) { return operation->kinds[FAMILY_SIGNED] == OP_CMPI; }

static inline IndexSet index_bit(const Index *index) { return (IndexSet)1 << index->depth; }
static inline bool reduces_to_position(const Term *reduction) { return operation_compares(&reduction->operation); }

// The members of `set`, which are `innermost` or outside it, outermost first. Returns their number.
int list_indices(Index *innermost, IndexSet set, Index **list);
// The indices that a reduction declares.
IndexSet reduced_indices(const Term *reduction);
// `innermost`, which may be null, and all indices outside it.
static inline IndexSet indices_up_to(const Index *innermost) { return innermost ? 2 * index_bit(innermost) - 1 : 0; }
static inline IndexSet range_mentions(const Index *index) { return index->lower->mentions | index->upper->mentions; }
// The scalar in which a kernel leaves one of its results.
static inline const Array *kernel_result(const Kernel *kernel, int i) {
  return kernel->statements.items[kernel->statements.count - kernel->result_types.count + i].target->array;
}

// "3 rows", for messages; `count` may be a place holder.
const char *describe_length(Arena *arena, const Array *array, int dim, const char *count);

// Reads all `def`s, and lists them in the order of the text.
bool parse_kernels(Lexer *lexer, Arena *arena, Kernels *kernels);

typedef struct {
  Context *context;
  Arena *arena;
} Typer;

// Types an assignment's value, and its target if it defines that. A target that becomes `constant` needs no
// statement.
bool type_statement(Typer *typer, Stmt *statement);
// Types a condition, or a call that is a statement.
bool type_term(Typer *typer, Term *term);
// Gives a subscript or a bound the type `index`.
bool type_position(Typer *typer, Term **term);
// Types the statements whose targets are still open, now that all their reads are known.
bool type_open_statements(Typer *typer, const Statements *statements);

// The number at the lexer's cursor.
bool literal_read(Lexer *lexer, Arena *arena, Literal *literal);
// The number that a term of kind TERM_LITERAL, and of a signed or float type, stands for.
Literal literal_of(const Term *term);
// Sets the `bits` of a literal to its value in `type`. It is an error if that cannot hold it.
bool literal_settle(Context *context, Term *term, const ScalarType *type);
// Turns a typed operation on literals into a literal, unless it would fault.
void literal_fold(Context *context, Term *term);
