// Names for the parts of `func`, `scf`, `arith` and `memref` ops, and the marks that passes leave on them. A mark is an
// attribute whose name starts with `sair.`. operands.h names the operands.
#pragma once

#include "sair/dialects/operands.h"

// The values of the `predicate` attribute, as MLIR numbers them.
typedef enum {
  CMPI_EQ,
  CMPI_NE,
  CMPI_SLT,
  CMPI_SLE,
  CMPI_SGT,
  CMPI_SGE,
  CMPI_ULT,
  CMPI_ULE,
  CMPI_UGT,
  CMPI_UGE
} IntPredicate;
typedef enum {
  CMPF_FALSE,
  CMPF_OEQ,
  CMPF_OGT,
  CMPF_OGE,
  CMPF_OLT,
  CMPF_OLE,
  CMPF_ONE,
  CMPF_ORD,
  CMPF_UEQ,
  CMPF_UGT,
  CMPF_UGE,
  CMPF_ULT,
  CMPF_ULE,
  CMPF_UNE,
  CMPF_UNO,
  CMPF_TRUE
} FloatPredicate;
static inline int compare_predicate(const Op *compare) { return (int)op_int_attr(compare, "predicate", 0); }

// Whether `value` is a scalar `arith.constant`, or a splat one; if so, sets `*bits`.
bool value_constant(const Value *value, Scalar *bits);
bool value_equals(const Value *value, Scalar bits);

static inline const char *symbol_name(const Op *op) { return op_attr(op, "sym_name")->string; }
static inline const Type *func_type(const Op *func) { return op_attr(func, "function_type")->type; }
static inline bool func_is_external(const Op *func) { return !op_body(func); }
bool symbol_is_public(const Op *op);
// The functions and globals directly in `module`, by interned name.
Map module_symbols(Arena *arena, const Op *module);

// An `scf.for` may carry two marks, which lowering/vector obeys and removes: `sair.vectorize = W`, a promise that its
// iterations are independent, and `sair.unroll = N`.
#define MARK_VECTORIZE "sair.vectorize"
#define MARK_UNROLL "sair.unroll"
// Asks for the lanes of a vectorised loop to start where its store is aligned. On a loop over groups of lanes, it also
// promises that the groups may start anywhere.
#define MARK_ALIGN "sair.align"
static inline Value *for_index(const Op *loop) { return block_argument(op_body(loop), 0); }
static inline Value *for_carried(const Op *loop, int index) { return block_argument(op_body(loop), 1 + index); }
static inline Op *for_yield(const Op *loop) { return op_body(loop)->last; }

// An `scf.parallel` has no results, and ends in a bare `scf.reduce`. With `sair.uneven`, threads take turns.
#define MARK_UNEVEN "sair.uneven"
// With `sair.ordered`, threads start the iterations in order, and each iteration follows the one before it. They keep
// pace by calling a function that has `sair.await` with a position. The call announces that this iteration has finished
// everything before the position of its previous call, and returns once the previous iteration has finished everything
// before the new position.
#define MARK_ORDERED "sair.ordered"
#define MARK_AWAIT "sair.await"
static inline int parallel_rank(const Op *loop) { return op_body(loop)->arguments.count; }
static inline Value *parallel_lower(const Op *loop, int dim) { return op_operand(loop, dim); }
static inline Value *parallel_upper(const Op *loop, int dim) { return op_operand(loop, parallel_rank(loop) + dim); }
static inline Value *parallel_step(const Op *loop, int dim) { return op_operand(loop, 2 * parallel_rank(loop) + dim); }

// `sair.cut` marks an `scf.if` that cuts a triangle out of its bounding box, so that splitting loops at it pays.
// `sair.spare` also promises that the first arm may run where the condition fails: it cannot fault there, and nothing
// observes its results.
#define MARK_CUT "sair.cut"
#define MARK_SPARE "sair.spare"
// With `sair.alternatives`, a promise that both arms do the same: the condition only says which is faster.
#define MARK_ALTERNATIVES "sair.alternatives"
// With `sair.rare`, the condition of an `scf.if` seldom holds.
#define MARK_RARE "sair.rare"
static inline Block *if_then(const Op *branch) { return branch->regions[0].first; }
static inline Block *if_else(const Op *branch) { return branch->regions[1].first; } // May be null.

// A `cf.assert` of an `arith.cmpi` can report what it compared: `{0}` and `{1}` in its message stand for the
// comparison's operands.
static inline const char *assert_message(const Op *assertion) { return op_attr(assertion, "msg")->string; }

// Marks an assertion that only keeps an access in bounds. It is dropped if bounds are not to be checked.
#define MARK_BOUNDS "sair.bounds"

static inline bool value_is_allocation(const Value *value) {
  return value_is(value, OP_ALLOC) || value_is(value, OP_ALLOCA);
}
// The memref that `memref` is a view of, through any number of views.
Value *memref_root(Value *memref);

// Marks a view of constants that are too many to stay in the caches from one call to the next.
#define MARK_COLD "sair.cold"

static inline bool memref_is_cold(const Value *memref) {
  for (; memref && memref->op && op_has(memref->op, VIEW); memref = op_source(memref->op))
    if (op_attr(memref->op, MARK_COLD)) return true;
  return false;
}

// Which of READS, WRITES, ALLOCATES and MAY_FAIL `op` has, or an op inside it.
unsigned op_effects(const Op *op);
// The same for `op` alone.
unsigned op_own_effects(const Op *op);

// Slices. Their lists mix integers and `index` values, like `[4, %n]`.

typedef struct {
  Value *value; // Null for an integer.
  int64_t constant;
} Mixed;

// Reads the `array<i64>` attribute `name`, whose DYNAMIC entries are the operands from `first` on. Returns its length.
int mixed_list_read(const Op *op, const char *name, int first, Mixed *list);

// Element `i` of a slice is element `offset + stride * i` of the whole.
typedef struct {
  int rank;
  Mixed offsets[MAX_RANK], sizes[MAX_RANK], strides[MAX_RANK];
} Slice;

// The slice of a `memref.subview`, a `gml_st.tile`, or a tensor op that extracts or inserts one.
Slice op_slice(const Op *op);
// Bit N is set if `part`, the type of what the slice selects, lacks dimension N.
uint32_t slice_dropped_dims(const Slice *slice, const Type *part);
