// The tree as plain loops: a statement is a nest of `scf.for`s around one store, a scalar is an SSA value, a temporary
// is a `memref.alloc`, and a call is inlined. Every question about a subscript is asked of the values that it has
// become, so what is known of a variable, a loop or an argument needs no analysis of its own.
//   functions.c    signatures, sizes and calls         control.c      loops and branches
//   assignments.c  nests, temporaries and tables       own_reads.c    old and new contents
//   expressions.c  terms                               accesses.c     loads, stores and their bounds
//   proofs.c       what is known of a value            checks.c       where to test what is not
#pragma once

#include "frontend/notation/operations.h"
#include "sair/analysis/analysis.h"

typedef struct Check Check;

// A load from the memory that its statement writes.
typedef struct {
  Op *load;
  const Term *term;  // The access, or the argument through which a callee has the array.
  bool may_be_early; // In a first assignment: its element may not be computed yet.
} OwnRead;

// A part of a statement that is computed before it, for each point of some of its indices.
typedef struct {
  const Term *term;
  IndexSet indices;
  Array copy;
} Lifted;

// An assignment to an array, while it is being emitted.
typedef struct Assignment {
  const Stmt *statement;
  Index *indices[MAX_RANK];
  int count;
  Value *counters[MAX_RANK]; // The indices of their loops.
  Op *nest, *store;
  VEC(OwnRead) reads;
  Map contents; // The `Age` that each of those terms needs, where the two differ.
  VEC(Lifted *) lifted; // In the order in which they are computed.
  bool needs_snapshot;
  Value *snapshot; // For the old contents that no lifted part covers.
} Assignment;

// What the functions of one text count together.
typedef struct {
  int tables;
  int64_t inlined_terms;
} Tally;

// Ops are only ever appended, so the last op of each block around the builder's is the one that holds it.
typedef struct {
  Builder b;
  Arena *arena;
  Block *entry;
  Op *after_sizes;  // The checks on entry follow it.
  Block *statement; // That holds the innermost statement. A call in an expression has statements of its own.
  Block *nest;      // That holds the outermost one whose expressions are being evaluated, if any.
  Map on_entry;     // The values before that op.
  Map shared;       // Pure ops, by what they compute.
  Map known;        // What is known of some values beyond their ops.
  Map tentative;    // The branches that will be selects unless something in them needs the guard.
  Map lifted;       // By term.
  const Op *mark;   // The last op before those that are about to be shared.
  int risks; // Counts what must not run unless the program says so.
  VEC(Check *) checks;
  ValueList buffers;
  Tally *tally;
  int open_calls;
  bool has_failed;
} Emitter;

// Only the first is reported. Emitting goes on, and its result is dropped.
#define EMIT_ERROR(e, loc, ...) \
  ((e)->has_failed = (e)->has_failed || !diag_error((e)->b.context->diags, loc, __VA_ARGS__))

// functions.c

// Fills the empty body of a function.
bool emit_function(Context *context, Op *func, Arena *arena, const Kernel *kernel, Tally *tally);
// Null if the callee has no result.
Value *emit_call(Emitter *e, const Term *call);
Value *emit_size(Emitter *e, const Invariant *size);

// control.c

void emit_statements(Emitter *e, const Statements *statements);
// Begins the loop of an index, and sets its coordinate.
Op *begin_loop(Emitter *e, Index *index, Value *lower, Value *upper, Value *const *inits, int count);

// assignments.c and own_reads.c

void emit_assignment(Emitter *e, const Stmt *statement);
// A temporary with the contents of `array`, laid out alike.
Value *emit_snapshot(Emitter *e, const Array *array);
// Given the nest as it was emitted, decides what must be lifted, or read from a snapshot. False if nothing must.
bool plan_old_contents(Emitter *e, Assignment *assignment);
// For a read of a temporary in the statement that defines it. Returns whether a check was needed.
bool check_computed(Emitter *e, const Array *array, Value *const *subscripts);

// expressions.c

Value *emit_term(Emitter *e, const Term *term);
// These build one op, unless an equal one is at hand. What is the same throughout a statement goes before it.
Value *emit_constant(Emitter *e, const Type *type, Scalar bits);
Value *emit_converted(Emitter *e, Value *value, const ScalarType *from, const ScalarType *to);
Value *emit_index(Emitter *e, int64_t value);
Value *emit_binary(Emitter *e, OpKind kind, Value *left, Value *right);
Value *emit_compare(Emitter *e, IntPredicate predicate, Value *left, Value *right);
Value *emit_arithmetic(Emitter *e, const Operation *operation, const ScalarType *type, Value **operands, int count);
// Just before the statement whose nest is in `block`.
Builder builder_before_nest(const Emitter *e, Block *block);
// The least lower bound, or the greatest upper bound, that an index has at any point of those that it needs.
Value *emit_outermost_bound(Emitter *e, const Index *index, bool is_upper);
// `set` and all that the ranges of its members need, given the innermost.
IndexSet with_needed_indices(const Index *innermost, IndexSet set);

// A branch that dissolves, with a select for its result, if nothing in it needs the guard.
typedef struct {
  Op *branch;
  int risks;
} Guard;
// `type` is null for no result.
Guard begin_guard(Emitter *e, Value *condition, const Type *type);
Value *end_guard(Emitter *e, Guard guard, Value *otherwise);

// accesses.c

Value *emit_element(Emitter *e, const Term *access);
// The memref behind an access or an argument: its array's, or a snapshot of that.
Value *memory_read_by(const Term *term);
// Sets the subscripts of an access, which are then inside its array.
void emit_checked_subscripts(Emitter *e, const Term *access, Value **subscripts);
// These take coordinates that are inside.
Value *emit_load(Emitter *e, const Array *array, Value *memref, Value *const *coordinates);
Op *emit_store(Emitter *e, const Array *array, Value *value, Value *const *coordinates);

// proofs.c

// The values of the IR, with what the emitter knows of them, and the facts of some place.
typedef struct {
  Space space;
  const Map *known;
  Inequalities facts;
} Place;
// Returns whether it has passed over a tentative branch, as it does unless `heeds_all`.
bool place_begin(Place *place, const Emitter *e, const Block *block, bool heeds_all);
// Adds that the sum is not negative.
void place_assume(Place *place, const Linear *sum);
void know_range(Emitter *e, const Value *value, Range range);
// `result` is `left` modulo `right`, with the sign of `right`.
void know_floored_remainder(Emitter *e, const Value *result, Value *left, Value *right);
// Whether the sum is never negative at the builder.
bool prove_nonnegative(Emitter *e, const Linear *sum);
// `low + gap <= high`.
bool prove_order(Emitter *e, Value *low, int64_t gap, Value *high);
// As for `clamp(x, 0, size - 1)`.
bool prove_inside_unless_empty(const Emitter *e, Value *subscript, Value *size);

// checks.c

// A fault unless the comparison holds, at the builder or as much earlier as can be. `{0}` and `{1}` in the message
// stand for its two sides. The first is for a subscript, on the left; the second for sizes, before the statement.
void require_subscript(Emitter *e, IntPredicate predicate, Value *subscript, Value *bound, const char *message);
void require_sizes(Emitter *e, IntPredicate predicate, Value *left, Value *right, const char *message);
// Whether the check of a subscript would leave its statement.
bool can_check_early(const Emitter *e, Value *subscript, Value *bound);
// Builds those that have left their places. The ops must be numbered.
void build_early_checks(Emitter *e);
