// The IR of a graph: loop nests, called nodes, that read and write arrays. An array is only its elements in row-major
// order, and each access gives it a shape of its own, so a reshape needs no node.
//   scores[h, i, j] = Σ_d  Q[i, 12, 32][i, h, d] · K[j, 12, 32][j, h, d]      where Q and K were written as [i, 384]
// Nodes are listed in an order in which they can run, and an array is read only after all its writers.
//
// A *map* is a node that reduces no loop. A *move* is a map that only copies an element or a scalar, as a slice, a
// transposition, a broadcast or a fill does. A *product* is a reduction whose points share the elements of an input.
#pragma once

#include "lowering/graph/extents.h"
#include "lowering/graph/graph.h"
#include "sair/support/support.h"

typedef struct GraphNode GraphNode;
typedef struct NodeGroup NodeGroup;
typedef VEC(GraphNode *) GraphNodeList;

enum {
  SHUFFLED_STRIDE = 4,          // In elements. Up to this stride, a vector is loaded by a few wide loads and shuffles.
  LEAST_LOADED_ELEMENTS = 4096, // Fewer constant elements do not repay compiling a function that runs at load.
};

typedef uint32_t LoopSet;
static inline LoopSet loop_set(int loop) { return (LoopSet)1 << loop; }
#define FOR_EACH_LOOP(loop, loops)                     \
  for (int loop = 0; (LoopSet)(loops) >> loop; loop++) \
    if (loop_set(loop) & (loops))

// A tensor that the graph gives to the ops after it.
typedef struct {
  int index; // Among the results of the placeholder call.
  const Extent *const *sizes;
} GraphResult;

// An array is an input, a literal constant, or written by nodes.
typedef struct GraphArray {
  const Type *element;
  const char *name;
  Value *input;                // The tensor or memref that an input comes from, or null.
  const Extent *const *sizes;  // The shape of `input`.
  const Attr *constant;        // The elements of a literal constant, or null.
  bool is_constant;            // The array is a literal constant, or is written at load.
  bool is_softmax_maximum;     // It only keeps the exponentials of a softmax in range, and cancels out of the result.
  bool pairs_unsigned_bytes;   // Both halves of each element lie in [0, 255].
  bool stands_for_float_sums;  // Its integer sums replace a product of floats, so their scaling may round differently.
  bool stays_whole;            // Cutting it into strips was priced, and did not pay.
  const GraphResult *result;   // Null unless ops after the graph need the array.
  const struct Strips *strips; // Null unless the array holds one strip at a time.

  // `graph_refresh` computes these two. The edits of this header keep `read_count` right in between.
  GraphNodeList writers; // Later writers overwrite earlier ones.
  int read_count;

  // `plan_storage` computes these. Arrays that share memory have one base, and the last two fields are the base's.
  struct GraphArray *base;
  const GraphNode *last_user; // The last node to read or write the memory; null for an input or a literal constant.
  bool is_local;              // Only one group uses the array.
} GraphArray;

// The index `offset + shift + Σ steps[loop] · loop`. It is less than `size`, since the checks come before the graph.
typedef struct {
  const Extent *size;
  const Extent *shift; // The part of the offset that only the run knows, or null.
  int64_t offset, steps[MAX_RANK];
} Subscript;

// No dimension has the size 1. Subscripts are never changed in place, so accesses may share them.
typedef struct {
  int rank;
  const Subscript *dims;
} GraphAccess;

typedef enum {
  ROLE_OUTPUT,   // The node writes the element that the access names. Each parallel point has its own.
  ROLE_ELEMENT,  // The body gets the element that the access names.
  ROLE_SCALAR,   // The body gets `scalar`, a value from outside the graph.
  ROLE_POSITION, // The body gets the row-major position that the access names. This stands for `linalg.index`.
  ROLE_WHOLE,    // The body gets a tensor to extract from. The access has only sizes, including those of 1.
} OperandRole;

typedef struct {
  OperandRole role;
  GraphArray *array;
  Value *scalar;
  GraphAccess access;
} GraphOperand;

struct GraphNode {
  const char *name; // Of the op that the node came from.
  Location loc;
  int loop_count;
  const Extent *extents[MAX_RANK]; // No extent is 1.
  LoopSet reduced;                 // Reduced loops run in the order of their numbers.
  // First the outputs; then, in a reduction, an init for each output; then the inputs.
  VEC(GraphOperand) operands;
  int output_count;
  // The body has an argument for each operand, and the arguments of the inits are the accumulators. It captures no
  // value, and yields the outputs.
  Op *body;
  bool runs_at_load, is_erased;
  NodeGroup *group;
};

// One read or write of an array.
typedef struct {
  GraphNode *node;
  int operand;
} ArrayUse;
typedef VEC(ArrayUse) ArrayUseList;
static inline GraphOperand *used_operand(ArrayUse use) { return &use.node->operands.items[use.operand]; }

struct Graph {
  Context *context;
  Arena *arena;
  const Machine *machine;
  SizeSymbolList symbols;
  GraphNodeList nodes;
  VEC(GraphArray *) arrays;
  VEC(NodeGroup *) groups; // In the order in which they run. Empty until `form_groups`.
  int64_t constant_elements;
  // Every call of the module runs the graph, so a fault among its constants may as well be reported at load.
  bool always_runs;
  // Even the sizes of weights may be symbols, so two groups share a function only if they have the same symbols.
  bool has_symbolic_weights;
  // The placeholder, which stands for the graph while other tensors get buffers. Its operands are all the outer values
  // that the graph needs, so they follow any replacement of those values.
  Op *call;
  Map call_places; // From an outer value, as it was read, to 1 + its position among the operands of `call`.
  Map derived;     // The results of `derive_extent`.
};

// Subscripts and accesses

Subscript subscript_of_loop(const GraphNode *node, int loop);
// The loop that runs over the whole of `dim` by itself, or -1.
int subscript_loop(const GraphNode *node, const Subscript *dim);
LoopSet subscript_loops(const Subscript *dim);
GraphAccess access_make(Graph *graph, const Subscript *dims, int rank);
// An access that has a dimension for each of `loops`, in that order.
GraphAccess access_of_loops(Graph *graph, const GraphNode *node, const int *loops, int rank);
GraphAccess access_of_all_loops(Graph *graph, const GraphNode *node);
LoopSet access_loops(GraphAccess access);
// The estimated distance, in elements, that one step of the loop moves the access; 0 if it does not move.
double access_stride(GraphAccess access, int loop);
// The loop of `loops` that moves the access by the least stride, or -1 if none moves it.
int access_innermost_loop(GraphAccess access, LoopSet loops);
// An access is plain if each dimension has a loop of its own, which runs over all of it: a projected permutation.
bool access_is_plain(const GraphNode *node, GraphAccess access);
// Whether no size or shift of the access has a symbol.
bool access_is_static(GraphAccess access);
bool accesses_equal(GraphAccess a, GraphAccess b);
bool accesses_have_one_shape(GraphAccess a, GraphAccess b);
// The estimated number of elements in the whole array.
double access_elements(GraphAccess access);

// Making and editing nodes. A new node is not in `graph->nodes` until its maker puts it there.

// A node without loops or operands, and with an empty body.
GraphNode *node_create(Graph *graph, const char *name, Location loc);
// A node that has the given loops of `model`, all parallel, one output, and an empty body. The other loops keep their
// numbers and have the extent 1, so that accesses of `model` still apply.
GraphNode *node_create_like(Graph *graph, const GraphNode *model, LoopSet loops, GraphOperand output);
GraphNode *node_clone(Graph *graph, const GraphNode *node);
// A model for the functions below: it has a loop for each dimension of `shape`, the name of `origin`, and no body.
GraphNode node_over_shape(const GraphNode *origin, GraphAccess shape);
// A node that copies `source`, an element or a scalar, to `output`, over the loops of `model` that the output has.
GraphNode *node_of_move(Graph *graph, const GraphNode *model, GraphOperand output, GraphOperand source);
// Likewise, a node that applies the binary op `kind` to two sources.
GraphNode *node_of_binary(Graph *graph, const GraphNode *model, GraphOperand output, OpKind kind, GraphOperand left,
                          GraphOperand right);
// Returns the body's new argument.
Value *node_add_operand(Graph *graph, GraphNode *node, GraphOperand operand, const Type *type);
void node_set_operand(GraphNode *node, int index, GraphOperand operand);
// Makes a node with one output yield `value`, and erases the ops that only the old value needed.
void node_yield_instead(GraphNode *node, Value *value);
// The node stays in the list until the next `graph_refresh`.
void node_erase(GraphNode *node);
// Drops loops and dimensions of size 1 and unused inputs, and merges equal inputs. It renumbers loops and operands.
void node_canonicalize(Graph *graph, GraphNode *node);
// Drops the outputs that nothing reads, such as the position that some exporters compute beside each maximum.
void node_drop_unused_outputs(Graph *graph, GraphNode *node);

// Questions about nodes

static inline LoopSet node_loops(const GraphNode *node) { return loop_set(node->loop_count) - 1; }
static inline LoopSet node_parallel_loops(const GraphNode *node) { return node_loops(node) & ~node->reduced; }
static inline int node_first_input(const GraphNode *node) { return node->output_count * (node->reduced ? 2 : 1); }
// The first output and, in a reduction, the init of that output.
static inline GraphOperand *node_output(const GraphNode *node) { return node->operands.items; }
static inline GraphOperand *node_first_init(const GraphNode *node) { return node->operands.items + node->output_count; }
static inline Value *node_argument(const GraphNode *node, int operand) {
  return block_argument(op_body(node->body), operand);
}
static inline Value *node_accumulator(const GraphNode *node, int output) {
  return node_argument(node, node->output_count + output);
}
static inline Value *node_yielded(const GraphNode *node, int output) {
  return block_yielded(op_body(node->body), output);
}
// Visits the inits and the inputs.
#define FOR_EACH_READ(operand, node)                                          \
  for (GraphOperand *operand = (node)->operands.items + (node)->output_count; \
       operand < (node)->operands.items + (node)->operands.count; operand++)

// The estimated product of the extents of `loops`.
double node_points(const GraphNode *node, LoopSet loops);
// The estimated cycles of the node's arithmetic, with full vectors.
double node_cycles(const Graph *graph, const GraphNode *node);
// The estimated bytes of the operand's array that `loops` reach.
double operand_bytes(const GraphNode *node, const GraphOperand *operand, LoopSet loops);
bool node_may_fault(const GraphNode *node);
// Whether a parallel loop is missing from the output's access, so that the access does not show that the node may write
// nothing. That is so when a part of dynamic size is inserted along a dimension of size 1.
bool node_has_hidden_loop(const GraphNode *node);
// The element or scalar that a move copies; null if the node is no move.
const GraphOperand *node_move_source(const GraphNode *node);
// The scalar that a fill writes; null if the node is no fill.
const GraphOperand *node_fill_value(const GraphNode *node);
// Whether the node is a move whose rows are contiguous in its output, and in its source unless that is a scalar.
bool node_copies_rows(const GraphNode *node);
// Whether the operand's access and the extents of its loops are all static.
bool operand_is_static(const GraphNode *node, const GraphOperand *operand);
// Whether the node is a reduction whose parallel points share the elements of this input, as a product's do.
bool node_reuses(const GraphNode *node, const GraphOperand *operand);

// Matching the values of a body

// The operand that `value` is the argument of, or null if an op of the body computes it.
GraphOperand *operand_of(const GraphNode *node, const Value *value);
// The array of the input that `value` is an element of, or null.
GraphArray *array_of(const GraphNode *node, const Value *value);
// Whether `value` is the constant 0, in the body or as a scalar operand. For an accumulator, this tests the init.
bool is_zero(const GraphNode *node, const Value *value);
// The `term` of a reduction with one output that yields `kind(accumulator, term)` and has no other use of its
// accumulator; or null. `node` may be null.
Value *term_of(const GraphNode *node, OpKind kind);
// The term of a sum of floats that starts from zero, or null.
Value *summed_term(const GraphNode *node);

// Arrays and the graph

GraphArray *graph_add_array(Graph *graph, const Type *element, const char *name);
// The producer of an array is its only writer, if that writes all of it through a plain access. Returns that node or
// null, and sets `*output`, if given, to the number of the output. `array` may be null.
GraphNode *array_producer(const GraphArray *array, int *output);
// Whether a node that reads only `input` could run at load.
bool is_known_at_load(const Graph *graph, const GraphOperand *input);
// Maps each array to its `ArrayUseList`. The lists hold until a node is canonicalized.
Map graph_array_uses(Graph *graph);
// A scalar operand that is a constant.
GraphOperand graph_constant(Graph *graph, const Type *type, Scalar bits);
// How many sums of such elements one vector register holds.
int64_t graph_lanes(const Graph *graph, const Type *element);
// Drops the nodes that nothing needs, and recomputes the writers and the read count of each array.
void graph_refresh(Graph *graph);

// Sizes at run time

// The value that now stands for one that the graph read from outside.
Value *graph_outer_value(const Graph *graph, Value *value);
Value *graph_build_extent(Builder *b, const Graph *graph, const Extent *extent);
// Applies `kind`, a binary op on indices whose result is not negative. A result that is not static is computed before
// the graph, and gets a new symbol.
const Extent *derive_extent(Graph *graph, OpKind kind, const Extent *left, const Extent *right);
static inline const Extent *derive_with(Graph *graph, OpKind kind, const Extent *left, int64_t right) {
  return derive_extent(graph, kind, left, extent_of(graph->context, right));
}

// Reindexing, in reindex.c. These edits copy the operands first, so restoring a saved `GraphNode` undoes them.

// Splits a loop in two: it keeps the outer factor, and a new loop just after it runs over `inner`. Fails if an access
// cannot express the split, or if a reduction would get a short inner loop.
bool node_split_loop(Graph *graph, GraphNode *node, int loop, const Extent *inner);
// Splits a dimension of one operand likewise, and any loops in the way. Those may stay split after a failure.
bool node_split_dim(Graph *graph, GraphNode *node, int operand, int dim, const Extent *inner);
// Splits two operands of one array until they give it the same shape. Some splits may stay after a failure.
bool operands_align(Graph *graph, GraphNode *first, int first_operand, GraphNode *second, int second_operand);
// Returns the operands of `producer`, a map that writes operand `index` of `reader`, in terms of the reader's loops,
// which may be split to suit. Returns null and changes nothing if subscripts cannot express them.
GraphOperand *translate_operands(Graph *graph, GraphNode *reader, int index, GraphNode producer);
// Whether all accesses use the two loops only as `outer · extent of inner + inner`.
bool node_may_join_loops(Graph *graph, const GraphNode *node, int outer, int inner);
// Makes `inner` run over both loops. `outer` keeps the extent 1 until the node is canonicalized.
void node_join_loops(Graph *graph, GraphNode *node, int outer, int inner);
// Restricts the loop to `count` of its points, from `first` on.
void node_narrow_loop(Graph *graph, GraphNode *node, int loop, int64_t first, int64_t count);
