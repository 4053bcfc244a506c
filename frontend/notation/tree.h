// Index notation as a tree, in which names are resolved. A statement assigns one term to an element of an array, at
// each point of its indices:
//   Y[i] = sum[k](A[i, k] * X[k])      target: ACCESS(Y, i)      value: REDUCTION(k, CHAIN(ACCESS, *, ACCESS))
#pragma once

#include "frontend/text/text.h"
#include "sair/dialects/dialects.h"

typedef struct Term Term;
typedef struct IndexVar IndexVar;
typedef struct FunctionDef FunctionDef;
typedef struct Stmt Stmt;

#define LONGEST_ARRAY (INT64_C(1) << 56) // More than any machine can address.

// A set of the indices in scope: bit N stands for the index whose `depth` is N.
typedef uint32_t IndexSet;
// A bit for each dimension of an array.
typedef uint32_t ArrayDims;

// A type of the IR, which has no sign, with the notation's name for it, which has. Interned, so `==` compares them.
typedef struct {
  const Type *ir;
  const char *name;
} ScalarType;

// A scalar that nothing assigns: a parameter, the counter of a `for`, or a size. A size is a name, a number or a
// formula.
typedef struct {
  const char *name; // Null for a number.
  int64_t number;
  const Term *formula; // If not null, `name` is its text.
  Location loc;
  const ScalarType *type;
  bool is_size; // It is the size of some array, so it is not negative.
  bool is_parameter, is_counter;
  bool is_mentioned;  // Some expression computes with it.
  const char *origin; // The array that gave a named size its value.
  Value *value;
} Invariant;

// A variable that runs over a range: on the left side of a statement, in a reduction, or in a `for`.
struct IndexVar {
  const char *name;
  Location loc;
  IndexVar *outer; // The index that was declared before it, among those in scope.
  int depth;       // The number of indices outside it.
  bool is_reversed;
  bool has_own_range;     // Its range is written here, and not inferred from an array.
  bool has_written_range; // Its range is written somewhere: here, or for the temporary that it is inferred from.
  const char *origin;     // The array that its range is inferred from.
  Term *lower, *upper;    // Null until the range is known.
  Invariant *size;        // Set if the range is plain, which means from 0 to this size.
  Value *coordinate;      // Set by the emitter: its value in the current iteration.
};

// An array parameter, or a temporary. A scalar that is assigned is a temporary of rank 0.
typedef struct ArrayDecl ArrayDecl;
struct ArrayDecl {
  const char *name;
  Location loc;
  const ScalarType *element;
  int rank;
  IndexVar *dims[MAX_RANK]; // The range of each dimension. For a temporary these are its statement's indices.
  bool is_parameter, is_read;
  bool is_assigned;     // By any statement or call.
  bool is_reassigned;   // By a statement other than its definition. For a scalar this is known from the start.
  bool is_open;         // It holds float literals, so its element is the widest type that it has been read in so far.
  bool is_counted;      // Its element is `index` only because it was given integer literals.
  int block_depth;      // The number of blocks around its definition.
  bool has_ended;       // The block of its definition has ended.
  const Term *constant; // The literal that it is only a name for, which replaces each read; or null.
  const Term *table;    // The table that defines it, or null.
  const ArrayDecl *bounded_temporary; // A temporary whose range reads this array, which therefore must not change.

  // The rest belongs to the emitter, and is set anew wherever its `def` is inlined.
  Value *value;                       // The current value of a scalar.
  Value *memref;                      // The memory of any other array.
  Value *bases[MAX_RANK];             // The coordinates of the first element in memory, where they are not 0.
  const Attr *symbol;                 // The global that holds a constant table.
  Scalar least, greatest;             // The range of that table's elements, as signed integers.
  const ArrayDecl *actual;            // In a call, the array that a parameter stands for.
  struct ArrayAssignment *assignment; // The assignment in progress that writes its memory, or null.
  const Term *argument;               // The argument through which that assignment has passed the array to a call.
};

static inline bool array_is_variable(const ArrayDecl *array) { return !array->rank && !array->is_parameter; }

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

// An operator, a function or a reduction.
typedef struct {
  const char *spelling;
  const Overloads *overloads; // Null for `&&` and `||`, and in a term that has no operation.
  bool is_floored;            // A remainder with the sign of its divisor.
} Operation;

// The operator between two operands of a chain.
typedef struct {
  const Operation *operation;
  Location loc;
} ChainLink;

// A number that has no type yet.
typedef struct {
  bool is_float, is_hex, is_negative;
  bool is_huge;       // An integer of more than 64 bits.
  uint64_t magnitude; // For any other integer.
  double real;
} UntypedLiteral;

// Which contents a read of the statement's own array asks for.
typedef enum { AGE_UNSAID, AGE_OLD, AGE_NEW } ReadAge;

struct Term {
  TermKind kind;
  Location loc;
  const ScalarType *type; // Null while only literals decide it.
  int depth, count;
  Term **operands;
  IndexSet mentions; // The indices that it uses, and does not declare.
  bool is_constant;  // It is arithmetic on literals that have no type yet.
  bool holds_name;   // It holds a literal that was written as a name.

  UntypedLiteral literal; // As it was written.
  Scalar bits;            // The literal's value, once it has a type.
  Invariant *invariant;
  IndexVar *index; // For a reduction, the last of its `index_count` indices.
  int index_count;
  Operation operation;
  const ChainLink *links; // `links[i]` comes after `operands[i]`.
  ArrayDecl *array;
  ReadAge age;
  Term *fallback;       // What an access gives outside its array: the term after `else`.
  ArrayDims must_match; // The dimensions of an access that may not be longer than their index's range.
  FunctionDef *callee;
  // For a part of a range on the left side: its value when that statement last began. A temporary keeps its shape
  // whatever changes later, so all copies of the part share this value.
  Value **frozen;
};

typedef enum { STATEMENT_ASSIGN, STATEMENT_CALL, STATEMENT_FOR, STATEMENT_WHILE, STATEMENT_IF } StmtKind;
typedef VEC(Stmt) StmtList;

struct Stmt {
  StmtKind kind;
  Location loc;
  Term *value;     // The right side, the call, or the condition.
  IndexVar *index; // The innermost index on the left side, or the range of a `for`.

  Term *target;            // An access.
  const Operation *update; // The operator of an update such as `+=`, or null.
  bool defines;            // It is a temporary's first assignment.
  bool is_open;            // Its value waits for its target's type.

  Invariant *counter;
  StmtList body, otherwise;
  VEC(ArrayDecl *) carried; // The scalars from outside that the two blocks assign.
};

typedef struct {
  Invariant *scalar;
  ArrayDecl *array; // Just one of the two is set.
  Location loc;
} DefParameter;

// One `def`.
struct FunctionDef {
  const char *name;
  Location loc;
  VEC(DefParameter) parameters;

  VEC(const ScalarType *) result_types;
  StmtList statements; // Each result of `return` is one more statement at the end.
  bool is_called, has_outputs;
  int depth; // How deep its blocks and terms nest, through calls too.
};
typedef VEC(FunctionDef *) FunctionDefs;

static inline ScalarFamily type_family(const ScalarType *type) { return scalar_family(type->ir, *type->name == 'u'); }
// OP_UNREGISTERED if the operation is not defined on the family.
static inline OpKind operation_kind(const Operation *operation, ScalarFamily family) {
  return operation->overloads ? operation->overloads->kinds[family] : OP_UNREGISTERED;
}
static inline bool operation_compares(const Operation *operation) {
  return operation->overloads && overloads_compare(operation->overloads);
}

static inline IndexSet index_bit(const IndexVar *index) { return (IndexSet)1 << index->depth; }
static inline bool reduces_to_position(const Term *reduction) { return operation_compares(&reduction->operation); }

// The indices that a reduction declares.
static inline IndexSet reduced_indices(const Term *reduction) {
  IndexSet end = index_bit(reduction->index) << 1;
  return end - (end >> reduction->index_count);
}
// `innermost`, which may be null, and all indices outside it.
static inline IndexSet indices_up_to(const IndexVar *innermost) { return innermost ? 2 * index_bit(innermost) - 1 : 0; }
static inline IndexSet range_mentions(const IndexVar *index) { return index->lower->mentions | index->upper->mentions; }
// `set`, and all the indices that the ranges of its members use. `innermost` is the innermost index in scope.
static inline IndexSet with_needed_indices(const IndexVar *innermost, IndexSet set) {
  for (const IndexVar *index = innermost; index; index = index->outer)
    if (set & index_bit(index)) set |= range_mentions(index);
  return set;
}
// The scalar in which a `def` leaves one of its results.
static inline const ArrayDecl *def_result(const FunctionDef *def, int i) {
  return def->statements.items[def->statements.count - def->result_types.count + i].target->array;
}

// operations.c

typedef struct {
  Operation operation;
  int precedence;
} Infix;
// Ends in an empty row. A spelling comes before the shorter ones that it starts with.
extern const Infix infixes[];
extern const Operation negation, clamp_low, clamp_high;
// These return null if nothing has the name. `find_update` takes the part of an update before its `=`.
const Operation *find_function(Arena *arena, const char *name);
const Operation *find_reduction(const char *name);
const Operation *find_update(const char *spelling);

// `type` is the type of the operands.
Value *emit_operation(Builder *b, const Operation *operation, const ScalarType *type, Value *const *operands,
                      int count);
Value *emit_conversion(Builder *b, Value *value, const ScalarType *from, const ScalarType *to);

// What a reduction carries: its value so far and, for `argmax` and `argmin`, the position of that value.
typedef struct {
  Value *values[2];
  int count;
} Accumulators;
// `start` is the position to report if no element beats the identity.
Accumulators emit_identity(Builder *b, const Term *reduction, Value *start);
Accumulators emit_accumulation(Builder *b, const Term *reduction, Accumulators so_far, Value *element);

// types.c

typedef struct {
  Context *context;
  Arena *arena;
} Typer;

// Null unless `name` is the name of a type.
const ScalarType *scalar_type(Context *context, const char *name);
// Reads the number at the lexer's cursor.
bool literal_read(Lexer *lexer, Arena *arena, UntypedLiteral *literal);
// Types an assignment's value, and its target if it defines that. A target that becomes `constant` needs no statement.
bool type_statement(Typer *typer, Stmt *statement);
// Types a condition, or a call that is a statement.
bool type_term(Typer *typer, Term *term);
// Gives a subscript or a bound the type `index`.
bool type_position(Typer *typer, Term **term);
// Types the statements whose targets are still open, now that all their reads are known.
bool type_open_statements(Typer *typer, const StmtList *statements);

// parse.c

// Reads all `def`s, and lists them in the order of the text.
bool parse_defs(Lexer *lexer, Arena *arena, FunctionDefs *defs);
