// The plan of a `sair.program`: its decisions, resolved. It lies beside the IR, and holds until the program changes.
// The nodes are the normalised program: one for each instance and each copy, and for a `map_reduce` these three:
//   %acc = fby %init then %next;   %next = map %acc, %x;   %r = proj_last %next
// Whatever is computed inside loops is an expression *over loops*: there `dN` is the enclosing loop at depth N, with
// its coordinate and its range, and stripes mean what they do in any mapping.
#pragma once

#include "sair/analysis/reduction.h"
#include "sair/dialects/dialects.h"

typedef struct Node Node;
typedef struct Loop Loop;
typedef struct Buffer Buffer;
typedef struct Result Result;
typedef struct Read Read;

typedef VEC(Node *) NodeList;
typedef VEC(Result *) ResultList;

// Where a node finds or leaves one element.
typedef struct {
  Result *result;
  Buffer *buffer;       // Null for a register.
  const Mapping *index; // Over loops. The index is each entry's position in its range, and 0 for `none`.
} Access;

// A range: a range op's bounds, or the bounds of one tile, with a step of its own. Expressions are over the loops
// outside it.
typedef struct {
  Node *range;          // A `static_range` or a `dyn_range`; null for a tile.
  const Mapping *point; // Where the range's bounds are taken: an entry for each of its dimensions.
  const Expr *tile;     // From this coordinate up to the next one of its range, or to that range's end.
  int64_t step;         // 0 if nothing settles the span.
  int64_t max_count;    // DYNAMIC if the types and the tile sizes give no limit.
} Span;

// One result of a node, a range or a value.
struct Result {
  Node *node;
  int index;
  int id;       // Below `Plan.result_count`.
  Value *value; // The result of the source op that it stands for.
  VEC(Read *) reads;
  VEC(Read *) carriers; // Those reads that are the `value` of an `fby`.

  MemorySpace space;
  Buffer *buffer;
  // Over the node's dimensions and then its loops, of which only those that rematerialise it occur. Null if open.
  const Mapping *layout;
};

// A use of a result.
struct Read {
  Node *user;
  Result *result;
  const Mapping *mapping; // From the user's whole domain to the dimensions of the result.
  int operand;            // Of the source op; -1 for a use that normalising made.
  bool is_cut;            // The `value` of an `fby`, on a cycle.
};

struct Node {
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
  Read *reads, *dims, *inputs, *bounds;
  int read_count, input_count, bound_count;
  Result *results;
  int result_count;

  // Counts compute nodes from 0. Any other node has that of the last compute node above it, or -1.
  int sequence;

  // Outermost first. A node that does not compute inherits them, and they need not cover its domain.
  bool has_loops;
  Loop **loops;
  int loop_count;
  int outer_count;      // The loops outside the first one over a sequential or projected dimension; else all.
  const Mapping *iters; // From the domain to the loops.
  const Mapping *point; // The inverse: the node's dimensions over its loops.

  const Reduction *reduction; // Of an `fby` that is a recognised reduction, of which only the last value is used.
};

// A loop or a compute node.
typedef struct {
  Loop *loop;
  Node *node;
} Statement;

struct Loop {
  const char *name;
  Loop *parent;
  int depth; // 0 for an outermost loop, and -1 for the plan's root, which is no loop but holds the program.
  int id;    // Its place in `Plan.loops`.
  Span span;
  int64_t unroll, vectorize; // 0 if absent.
  bool parallel, align;
  int64_t private_copies; // Of each array that it updates through a computed index; 0 if absent.

  VEC(Statement) body;
  Node *first, *last; // The compute nodes that open and close it.
  // The `fby` and projection nodes that it is not an outer loop of: their value passes from one iteration to the next,
  // or out of the loop.
  NodeList carried;
  VEC(Buffer *) buffers; // Those whose scope it is.
};

// Buffers that may overlap. Only external ones ever do.
typedef struct {
  VEC(Buffer *) buffers;       // In text order.
  ResultList writes; // To any of them, in sequence.
} Memory;

struct Buffer {
  const char *name;
  int id; // Its place in `Plan.buffers`.
  const Type *element;
  int rank;
  Node *external; // The `from_memref` or `to_memref` that names it, or null.
  // It holds nothing from one iteration of this loop to the next, so it is private to the marked loops around it.
  Loop *scope;
  // One for each dimension, the last being contiguous. They read like loops nested directly in `scope`: the extent at
  // N is at depth `scope->depth + 1 + N`, and may depend on earlier ones. The buffer needs room for the largest count.
  Span *extents;
  ResultList results; // All that live in it.
  ResultList writes;  // Those of compute nodes, in sequence.
  Memory *memory;
};

typedef struct {
  Context *context;
  Arena *arena;
  Op *program;
  NodeList nodes;    // Each comes after what it uses, unless that use is cut.
  NodeList sequence; // The compute nodes.
  Node *exit;
  int result_count;
  Loop *root;
  VEC(Loop *) loops; // In pre-order, without the root.
  VEC(Buffer *) buffers;
} Plan;

// Null, with an error, if the decisions break a rule. What they leave open stays open.
//
// The plan that `complete_program` returns leaves nothing open, and promises more:
// - A register is read only inside all loops of its node; that of a projection, inside its outer loops.
// - An `fby` in a register has only sequential loops beyond its outer ones, and they cover its sequential dimensions.
//   It holds `init` on entering them, and takes `value` at the end of the innermost. Without any it is just `init`.
// - A projection in a register takes its operand, a compute node's result or another projection, at the end of its
//   innermost loop. It starts from the `init` of `projection_start`, or from zero.
// - An `fby`, a projection, a `from_memref` or a `to_memref` in memory needs no code, even over an empty range.
// - The memref of an external buffer is `read_access(plan, &external->inputs[0])`, in the buffer's scope.
Plan *plan_build(Context *context, Arena *arena, Op *program);

// False, with an error, if the loops take a floating-point reduction out of order, which `--fp strict` forbids.
bool plan_check_strict_order(const Plan *plan);

static inline bool node_computes(const Node *node) { return op_infos[node->kind].traits & COMPUTES; }
static inline bool node_is_projection(const Node *node) {
  return node->kind == OP_PROJ_LAST || node->kind == OP_PROJ_ANY;
}
static inline Node *node_range(const Node *node, int dim) { return node->dims[dim].result->node; }
static inline Node *read_producer(const Read *read) { return read->result->node; }
static inline bool loop_is_marked(const Loop *loop) { return loop->parallel || loop->vectorize; }
static inline bool node_is_in(const Node *node, const Loop *loop) {
  return loop->depth < 0 || (loop->depth < node->loop_count && node->loops[loop->depth] == loop);
}
int common_loop_count(const Node *a, const Node *b);

// Sets of a node's dimensions.
static inline uint64_t first_dims(int count) { return (UINT64_C(1) << count) - 1; }
// The sequential, projected or memref ones: those in the second part of the op's domain.
static inline uint64_t second_dims(const Node *node) {
  return first_dims(node->rank) & ~first_dims(node->parallel_rank);
}
static inline uint64_t loop_dims(const Node *node, int depth) { return expr_dims(node->iters->exprs[depth]); }
// Whether `loop` runs over a sequential or projected dimension of the node.
static inline bool loop_is_sequential(const Loop *loop, const Node *node) {
  return node_is_in(node, loop) && (loop_dims(node, loop->depth) & second_dims(node));
}

// The `fby` whose `init` a projection gives when it projects an empty set; null if it then gives zero.
Node *projection_start(const Plan *plan, const Node *projection);

// These are over the loops of the user, and of the result's node.
Access read_access(const Plan *plan, const Read *read);
Access write_access(const Plan *plan, Result *result);
// An input of `span->range`, over the loops outside the span.
Access bound_access(const Plan *plan, const Span *span, int input);

// For messages: '%sum', instance 1 of '%sum', or the sair.to_memref.
const char *node_name(const Plan *plan, const Node *node);
const char *result_name(const Plan *plan, const Result *result);
