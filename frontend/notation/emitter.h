// The state of the emitter, which turns the tree into plain loops. emit.c walks the tree, and uses the files below.
//   values.c     shares equal values, and proves facts about them
//   checks.c     places the run-time checks as far out as is right
//   own_reads.c  decides whether a read of the array being assigned sees its old or its new contents
#pragma once

#include "frontend/notation/tree.h"
#include "sair/analysis/analysis.h"

typedef struct DeferredCheck DeferredCheck;

// A load from the memory that its statement writes.
typedef struct {
  Op *load;
  const Term *term;  // The access, or the argument through which a callee has the array.
  bool may_be_early; // In a first assignment: its element may not be computed yet.
} OwnRead;

// A term of a statement that is computed before the statement, into `copy`, at each point of `indices`.
typedef struct {
  const Term *term;
  IndexSet indices;
  ArrayDecl copy;
} LiftedTerm;

// An assignment to an array, while it is being emitted.
typedef struct ArrayAssignment {
  const Stmt *statement;
  IndexVar *indices[MAX_RANK];
  int count;
  Value *counters[MAX_RANK]; // The induction variables of the indices' loops.
  Op *nest, *store;
  VEC(OwnRead) reads;
  Map contents; // The `ReadAge` that the term of each read needs, where old and new contents differ.
  VEC(LiftedTerm *) lifted; // In the order in which they are computed.
  bool needs_snapshot;
  Value *snapshot; // A copy of the whole array, if lifting cannot provide the old contents.
} ArrayAssignment;

// Counts that run over all the functions of one file.
typedef struct {
  int tables;
  int64_t inlined_terms;
} FileCounts;

// Ops are only ever appended, so in each block around the builder, the last op is the one that holds the builder.
typedef struct {
  Builder b;
  Arena *arena;
  Block *entry;
  Op *after_sizes;   // Marks the end of the ops that bind the sizes. The checks on entry follow it.
  Block *statement;  // The block of the innermost statement. A call in an expression has statements of its own.
  Block *nest;       // The block of the outermost statement whose expressions are being evaluated, or null.
  Map on_entry;      // The values that come before `after_sizes`.
  Map shared;        // The values of pure ops, by what they compute.
  Map known;         // The `ValueFacts` that the notation has of some values.
  Map tentative;     // The branches that will become selects unless something in them needs the guard.
  Map lifted;        // The copy of each lifted term.
  const Op *mark;    // The last op before those that are about to be shared.
  int unsafe_ops; // Counts the ops that are not safe to run speculatively.
  VEC(DeferredCheck *) checks;        // Those that will be built outside their statements.
  ValueList buffers; // The temporaries, which are freed after their last uses.
  FileCounts *counts;
  int open_calls;
  bool has_failed;
} NotationEmitter;

// Only the first error is reported. Emitting goes on, and its result is dropped.
#define EMIT_ERROR(e, loc, ...) \
  ((e)->has_failed = (e)->has_failed || !diag_error((e)->b.context->diags, loc, __VA_ARGS__))

// values.c

// Each of these builds its ops, unless equal ones are at hand. An op that is the same throughout a statement goes
// before it.
Value *emit_constant(NotationEmitter *e, const Type *type, Scalar bits);
Value *emit_index(NotationEmitter *e, int64_t value);
Value *emit_size(NotationEmitter *e, const Invariant *size);
Value *emit_converted(NotationEmitter *e, Value *value, const ScalarType *from, const ScalarType *to);
Value *emit_binary(NotationEmitter *e, OpKind kind, Value *left, Value *right);
Value *emit_compare(NotationEmitter *e, IntPredicate predicate, Value *left, Value *right);
Value *emit_arithmetic(NotationEmitter *e, const Operation *operation, const ScalarType *type, Value **operands,
                       int count);
// Shares the ops that have been built after `mark`, which may be null. Returns the value that stands for `result`.
Value *share_since(NotationEmitter *e, const Op *mark, Value *result);
// A builder just before the statement whose loops are in `block`.
Builder builder_before_nest(const NotationEmitter *e, Block *block);

// An `scf.if` that becomes straight-line code and a select, if all that is in it can run speculatively.
// `type` is null for a branch without a result.
typedef struct {
  Op *branch;
  int unsafe_ops;
} TentativeBranch;
TentativeBranch begin_guard(NotationEmitter *e, Value *condition, const Type *type);
Value *end_guard(NotationEmitter *e, TentativeBranch guard, Value *otherwise);

// What the prover may use in some block: the IR, the emitter's knowledge, and the enclosing loops and conditions.
// The conditions of tentative branches count only if `heeds_all`. Returns whether it has left one out.
typedef struct {
  IndexSpace space;
  const Map *known;
  Inequalities facts;
} ProofSite;
bool proof_site_begin(ProofSite *place, const NotationEmitter *e, const Block *block, bool heeds_all);
// Adds the fact that the sum is not negative.
void proof_site_assume(ProofSite *place, const Linear *sum);
void know_range(NotationEmitter *e, const Value *value, Range range);
// Whether the sum is proved not to be negative at the builder.
bool prove_nonnegative(NotationEmitter *e, const Linear *sum);
// Whether `low + gap <= high` is proved.
bool prove_order(NotationEmitter *e, Value *low, int64_t gap, Value *high);
// Whether the subscript is inside whenever the size is not 0, as `clamp(x, 0, size - 1)` is.
bool prove_inside_unless_empty(const NotationEmitter *e, Value *subscript, Value *size);

// checks.c

// These make it a fault unless the comparison holds. `{0}` and `{1}` in the message stand for its two sides. A
// subscript is checked at the builder or earlier, and sizes are checked before the statement.
void require_subscript(NotationEmitter *e, IntPredicate predicate, Value *subscript, Value *bound, const char *message);
void require_sizes(NotationEmitter *e, IntPredicate predicate, Value *left, Value *right, const char *message);
// Whether the check of a subscript would move out of its statement.
bool can_check_early(const NotationEmitter *e, Value *subscript, Value *bound);
// Builds the checks that have moved out. The function's ops must be numbered.
void build_early_checks(NotationEmitter *e);

// own_reads.c

// Looks at the loops as they were emitted, and decides what must be lifted or read from a snapshot. False if nothing.
bool plan_old_contents(NotationEmitter *e, ArrayAssignment *assignment);
// A temporary is read in the statement that defines it: requires the element to be computed already. Returns whether
// that needed a run-time check.
bool check_computed(NotationEmitter *e, const ArrayDecl *array, Value *const *subscripts);

// emit.c

// Fills the empty body of a function.
bool emit_function(Context *context, Op *func, Arena *arena, const FunctionDef *def, FileCounts *counts);
