// The plan of a `sair.program` is its decisions, resolved into a tree of loops and a list of buffers. It lies beside
// the IR, and holds until the program changes. legality.h builds it.
// Its nodes are the program in a normal form, with a node for each instance and each copy. A `map_reduce` becomes
// three:
//   %acc = fby %init then %next;   %next = map %acc, %x;   %r = proj_last %next
// An expression *over loops* has `dN` for the enclosing loop at depth N, with its coordinate and its range. Stripes
// mean there what they do in any mapping.
#pragma once

#include "sair/analysis/reduction.h"
#include "sair/dialects/dialects.h"

typedef struct PlanNode PlanNode;
typedef struct PlanLoop PlanLoop;
typedef struct Buffer Buffer;
typedef struct PlanResult PlanResult;
typedef struct PlanRead PlanRead;

typedef VEC(PlanNode *) PlanNodeList;
typedef VEC(PlanResult *) PlanResultList;

// Where a node reads or writes one element.
typedef struct {
  PlanResult *result;
  Buffer *buffer;       // Null for a register.
  const Mapping *index; // Over loops. The index is each entry's position in its range, and 0 for `none`.
} StorageAccess;

// The range of a loop or of a buffer's dimension: the bounds of a range op or of one tile, with a step of its own. Its
// expressions are over the loops outside it.
typedef struct {
  PlanNode *range;      // A `static_range` or a `dyn_range`; null for a tile.
  const Mapping *point; // Where the range's bounds are taken: an entry for each of its dimensions.
  const Expr *tile;     // From this coordinate up to the next one of its range, or to that range's end.
  int64_t step;         // 0 if nothing settles the span.
  int64_t max_count;    // DYNAMIC if the types and the tile sizes give no limit.
} Span;

// One result of a node, a range or a value.
struct PlanResult {
  PlanNode *node;
  int index;
  int id;       // Below `Plan.result_count`.
  Value *value; // The result of the source op that it stands for.
  VEC(PlanRead *) reads;
  VEC(PlanRead *) carriers; // The reads that are the `value` of an `fby`.

  MemorySpace space;
  Buffer *buffer;
  // Over the node's dimensions and then its loops; see layouts.h. Null while it is undecided.
  const Mapping *layout;
};

// A use of a result.
struct PlanRead {
  PlanNode *user;
  PlanResult *result;
  const Mapping *mapping; // From the user's whole domain to the dimensions of the result.
  int operand;            // Its place among the operands of the op; -1 for a read that the normal form adds.
  bool is_cut;            // It is the `value` of an `fby` on a cycle, and so does not constrain the order.
};

struct PlanNode {
  OpKind kind; // Never OP_MAP_REDUCE. The source op has another kind if the node is a copy, or part of a `map_reduce`.
  Op *op;
  int id;              // Its place in `Plan.nodes`.
  Decisions decisions; // As written.
  bool is_copy;        // An entry of `copies`.
  int instance;        // Which instance of the op, or which copy of its result.

  const Shape *shape;
  int rank, parallel_rank;
  // `dims`, then `inputs`, then `bounds` are one array, `reads`. The inputs are in the order of `op_input`; for the map
  // of a `map_reduce` the inits give way to its `fby` nodes. The bounds are the inputs of the ranges, as the node
  // reads them.
  PlanRead *reads, *dims, *inputs, *bounds;
  int read_count, input_count, bound_count;
  PlanResult *results;
  int result_count;

  // A compute node's place in `Plan.sequence`. Any other node has that of the last compute node that it depends on, or
  // -1.
  int sequence;

  // The loops around the node, outermost first. A node that does not compute inherits them, and they need not cover its
  // domain.
  bool has_loops;
  PlanLoop **loops;
  int loop_count;
  int outer_count;      // The loops outside the first one over a sequential or projected dimension; else all.
  const Mapping *iters; // From the domain to the loops.
  const Mapping *point; // The inverse: the node's dimensions over its loops.

  const Reduction *reduction; // Set on an `fby` that is a reduction, of which only the last value is used.
};

// A loop or a compute node.
typedef struct {
  PlanLoop *loop;
  PlanNode *node;
} PlanStatement;

struct PlanLoop {
  const char *name;
  PlanLoop *parent;
  int depth; // 0 for an outermost loop, and -1 for the plan's root, which is no loop but holds the program.
  int id;    // Its place in `Plan.loops`.
  Span span;
  int64_t unroll, vectorize; // 0 if absent.
  bool parallel, align;
  int64_t private_copies; // The number of copies of each array that it scatters to; 0 if absent.

  VEC(PlanStatement) body;
  PlanNode *first, *last; // The compute nodes that open and close it.
  // The `fby` and projection nodes whose value passes from one iteration of this loop to the next, or out of it.
  PlanNodeList carried;
  VEC(Buffer *) buffers; // The buffers whose scope it is.
};

// Buffers that may overlap. Only external ones ever do.
typedef struct {
  VEC(Buffer *) buffers;           // In text order.
  PlanResultList writes; // The results that are stored in any of them, in sequence.
} OverlapGroup;

struct Buffer {
  const char *name;
  int id; // Its place in `Plan.buffers`.
  const Type *element;
  int rank;
  PlanNode *external; // The `from_memref` or `to_memref` that names it, or null.
  // The loop that the buffer is allocated in. It holds nothing from one iteration of that loop to the next, so it is
  // private to the marked loops around it.
  PlanLoop *scope;
  // One for each dimension, the last being contiguous. They read like loops nested directly in `scope`: the extent at
  // N is at depth `scope->depth + 1 + N`, and may depend on earlier ones. The buffer needs room for the largest count.
  Span *extents;
  PlanResultList results; // All results that live in it.
  PlanResultList writes;  // The results of compute nodes among them, in sequence.
  OverlapGroup *memory;
};

typedef struct {
  Context *context;
  Arena *arena;
  Op *program;
  PlanNodeList nodes;    // Each comes after what it uses, unless that use is cut.
  PlanNodeList sequence; // The compute nodes.
  PlanNode *exit;
  int result_count;
  PlanLoop *root;
  VEC(PlanLoop *) loops; // In pre-order, without the root.
  VEC(Buffer *) buffers;
} Plan;

static inline bool node_computes(const PlanNode *node) { return op_infos[node->kind].traits & COMPUTES; }
static inline bool node_is_projection(const PlanNode *node) {
  return node->kind == OP_PROJ_LAST || node->kind == OP_PROJ_ANY;
}
static inline PlanNode *node_range(const PlanNode *node, int dim) { return node->dims[dim].result->node; }
static inline PlanNode *read_producer(const PlanRead *read) { return read->result->node; }
static inline bool loop_is_marked(const PlanLoop *loop) { return loop->parallel || loop->vectorize; }
static inline bool node_is_in(const PlanNode *node, const PlanLoop *loop) {
  return loop->depth < 0 || (loop->depth < node->loop_count && node->loops[loop->depth] == loop);
}
int common_loop_count(const PlanNode *a, const PlanNode *b);

// Sets of a node's dimensions.
static inline uint64_t first_dims(int count) { return (UINT64_C(1) << count) - 1; }
// The dimensions in the second part of the op's domain: sequential, projected, or those of a memref.
static inline uint64_t second_dims(const PlanNode *node) {
  return first_dims(node->rank) & ~first_dims(node->parallel_rank);
}
static inline uint64_t loop_dims(const PlanNode *node, int depth) { return expr_dims(node->iters->exprs[depth]); }
// Whether `loop` runs over a sequential or projected dimension of the node.
static inline bool loop_is_sequential(const PlanLoop *loop, const PlanNode *node) {
  return node_is_in(node, loop) && (loop_dims(node, loop->depth) & second_dims(node));
}

// Loops over the reads that the program spells: a node's dimensions and inputs.
#define FOR_EACH_OPERAND(read, node) for (PlanRead *read = (node)->reads; read < (node)->bounds; read++)
// Loops over a node's reads of values: its inputs, and the bounds of its ranges.
#define FOR_EACH_VALUE_READ(read, node) \
  for (PlanRead *read = (node)->inputs; read < (node)->reads + (node)->read_count; read++)

static inline PlanRead *node_init(const PlanNode *fby) { return &fby->inputs[0]; }
// The `value` of an `fby` or a `to_memref`, or the operand of a projection.
static inline PlanRead *node_value(const PlanNode *node) { return &node->inputs[node->input_count - 1]; }
static inline bool node_is_carried(const PlanNode *node) { return node->kind == OP_FBY || node_is_projection(node); }
static inline bool node_is_external(const PlanNode *node) {
  return node->kind == OP_FROM_MEMREF || node->kind == OP_TO_MEMREF;
}
// Whether the user has no storage but that of what it reads.
static inline bool read_shares_storage(const PlanRead *read) {
  return node_is_carried(read->user) && read >= read->user->inputs && read < read->user->bounds;
}
// The bounds of a range are read by the loops over it, and not by the range or by ops without code.
static inline bool read_needs_value(const PlanRead *read) {
  return read < read->user->bounds ? read->user->kind != OP_DYN_RANGE : node_computes(read->user);
}
// Whether the node is rematerialised in the loop at `depth`: it computes the same again in each iteration.
static inline bool loop_repeats(const PlanNode *node, int depth) {
  return expr_contains(node->iters->exprs[depth], EXPR_NONE);
}

// The `fby` whose `init` a projection gives when it projects an empty set; null if it then gives zero.
PlanNode *projection_start(const Plan *plan, const PlanNode *projection);
// That `fby`'s read of its `init`, with a mapping from the domain of the projection.
PlanRead projection_init(const Plan *plan, const PlanNode *projection);

// `memref_origin` and `memref_is_one_to_one`, for the memrefs that a Sair value holds.
const void *result_origin(const PlanResult *result);
bool result_is_one_to_one(const PlanResult *result);
// Equal for two Sair values that hold one and the same memref.
const void *result_memref(const PlanResult *result);

// For messages: '%sum', instance 1 of '%sum', or the sair.to_memref.
const char *node_name(const Plan *plan, const PlanNode *node);
const char *result_name(const Plan *plan, const PlanResult *result);

// What the user calls an array. The compiler makes up the names of buffers, but their contents have the user's names.

// The length of the stem of a name that the compiler made, such as `j.7`, `loop_2` or `buffer_0`; 0 for a user's.
int generated_name_stem(const char *name);

// The name that the user gave to a memref or a result, or null.
const char *memref_user_name(const Value *memref);
const char *result_user_name(const PlanResult *result);
// The name of what a buffer holds. A copy is named after its source, as in `B.packed`.
const char *buffer_user_name(Arena *arena, const Buffer *buffer);
