// A stretch of ops on tensors, as loop nests over arrays. An array is just its elements in row-major order, and each
// access gives it a shape of its own, so a reshape is nothing at all. A slice, a transposition or a broadcast is a node
// that only moves elements, until its readers absorb it.
//   scores[h, i, j] = Σ_d  Q[i, 12, 32][i, h, d] · K[j, 12, 32][j, h, d]      where Q and K were made as [i, 384]
// Nodes come in an order in which they can run, and an array is read only after all its writers.
#pragma once

#include "lowering/graph/extents.h"
#include "sair/support/support.h"

typedef struct GraphNode GraphNode;
typedef struct Group Group;
typedef VEC(GraphNode *) GraphNodeList;

enum { SHUFFLED_STRIDE = 4 }; // Elements. Up to here, a strided load is a few wide ones and shuffles.

typedef uint32_t LoopSet;
static inline LoopSet loop_set(int loop) { return (LoopSet)1 << loop; }
#define FOR_EACH_LOOP(loop, loops)                     \
  for (int loop = 0; (LoopSet)(loops) >> loop; loop++) \
    if (loop_set(loop) & (loops))

typedef struct Array {
  const Type *element;
  const char *name;
  Value *input;               // The tensor from outside that it is, or null.
  const Extent *const *sizes; // Of that.
  const Attr *constant;       // Or its elements. With neither, nodes write it.
  bool is_constant;           // It is that, or is written at load.
  bool only_shifts;           // It is a maximum that only keeps two sums of exponentials in range.
  bool pairs_unsigned_bytes;  // Both halves of each element lie in [0, 255].
  bool stands_for_float_sums; // Its integer sums replace a product of floats, so their scaling may round otherwise.
  bool stays_whole;           // Strips of it were priced, and did not pay.
  const struct GraphResult *result;
  const struct Strips *strips; // If it needs only to hold one at a time.

  // `graph_survey` finds these, and the edits of this header keep the counts right.
  GraphNodeList writers; // Later ones overwrite earlier ones.
  int read_count;

  // `plan_storage` fills these in.
  struct Array *home;            // The first of the arrays that have its memory. The rest are those of a home.
  const GraphNode *last_toucher; // Null for an input or a constant.
  bool is_local;                 // To one group.
} Array;

// An index: `offset + shift + Σ steps[loop] · loop`. It is within `size`, since the checks come before the graph.
typedef struct {
  const Extent *size, *shift; // The second may be null.
  int64_t offset, steps[MAX_RANK];
} Subscript;

// No dimension has the size 1. The subscripts are never changed in place, so accesses may share them.
typedef struct {
  int rank;
  const Subscript *dims;
} GraphAccess;

typedef enum {
  ROLE_OUTPUT,   // Different parallel points write different elements.
  ROLE_ELEMENT,  // The body gets the element that the access names.
  ROLE_SCALAR,   // It gets `scalar`, a value from outside.
  ROLE_POSITION, // It gets the row-major position that the access names, as `linalg.index` gives it.
  ROLE_WHOLE,    // It gets a tensor, and extracts what it likes. The access only has sizes, those of 1 too.
} Role;

typedef struct {
  Role role;
  Array *array;
  Value *scalar;
  GraphAccess access;
} Operand;

struct GraphNode {
  const char *name; // Of the op that it came from.
  Location loc;
  int loop_count;
  const Extent *extents[MAX_RANK]; // None is 1.
  LoopSet reduced;                 // These run in their order.
  // The outputs; in a reduction, as many inits; and the inputs.
  VEC(Operand) operands;
  int output_count;
  // Its block has an argument for each operand, of which those of the inits are the accumulators. It uses nothing else
  // from outside, and yields the outputs.
  Op *body;
  bool runs_at_load, is_erased;
  Group *group;
};

// A loop around some nodes of a group, which takes a block of one of their axes at a time.
typedef struct {
  int first, end;              // Their places.
  const Extent *keys;          // All of the axis.
  int64_t length;              // Of a full block.
  const Extent *start, *count; // Of the present block. The loop gives their symbols their values.
  GraphNodeList plain;         // If the length of the axis is not known: the group without the loop, for a short one.
} Blocks;
enum { LEAST_BLOCKS = 3 }; // Up to so many do not repay their loop.

// Nodes that become one program, so that what passes between them need not reach memory.
struct Group {
  GraphNodeList nodes;
  int position;
  bool is_read; // By another group.
  // The loop around its nodes, if it has one. Either may be null.
  const Blocks *blocks;
  const struct WindowStrips *windows;
};

static inline bool group_runs_at_load(const Group *group) { return group->nodes.items[0]->runs_at_load; }

// One read or write of an array.
typedef struct {
  GraphNode *node;
  int operand;
} GraphUse;
typedef VEC(GraphUse) GraphUseList;
static inline Operand *touch_operand(GraphUse touch) { return &touch.node->operands.items[touch.operand]; }

// A tensor that the graph gives to the ops after it.
typedef struct GraphResult {
  int index;
  const Extent *const *sizes;
} GraphResult;

typedef struct Graph {
  Context *context;
  Arena *arena;
  const Machine *machine;
  Symbols symbols;
  GraphNodeList nodes;
  VEC(Array *) arrays;
  VEC(Group *) groups; // In their order, once they are formed.
  int64_t constant_elements;
  bool always_runs;     // Every call of the module meets any fault of its constants.
  bool has_open_widths; // Even its weights' sizes may be symbols, so groups are equal only if their symbols are.
  // It stands for the graph while the other tensors get buffers, and takes every outer value that the graph needs.
  Op *call;
  Map derived;     // The extents that steps have worked out from others.
  Map call_places; // From such a value, as it was, to 1 + its place among the operands.
} Graph;

// Subscripts and accesses

Subscript subscript_of_loop(const GraphNode *node, int loop);
// The loop that runs over the whole of `dim` by itself, or -1.
int subscript_loop(const GraphNode *node, const Subscript *dim);
LoopSet subscript_loops(const Subscript *dim);
GraphAccess access_make(Graph *graph, const Subscript *dims, int rank);
// Each of these loops is a dimension, in this order.
GraphAccess access_of_loops(Graph *graph, const GraphNode *node, const int *loops, int rank);
GraphAccess access_of_all_loops(Graph *graph, const GraphNode *node);
LoopSet access_loops(GraphAccess access);
// In elements, as a guess; 0 if it does not move with the loop.
double access_stride(GraphAccess access, int loop);
// Of those of `loops` that it has, the one with the least stride; or -1.
int access_innermost_loop(GraphAccess access, LoopSet loops);
// Whether each dimension has a loop of its own, which runs over all of it.
bool access_is_plain(const GraphNode *node, GraphAccess access);
bool accesses_equal(GraphAccess a, GraphAccess b);
// Of the whole array, as a guess.
double access_elements(GraphAccess access);

// Nodes

// It has a body without arguments or ops, and is not in the graph yet.
GraphNode *node_create(Graph *graph, const char *name, Location loc);
// The same loops and operands, and a copy of the body.
GraphNode *node_clone(Graph *graph, const GraphNode *node);
// Only a loop for each dimension of `shape`, and the name of `origin`.
GraphNode node_over_shape(const GraphNode *origin, GraphAccess shape);
// A node with the loops of `model` that copies `source`, an element or a scalar, to `output`.
GraphNode *node_of_move(Graph *graph, const GraphNode *model, Operand output, Operand source);
// The same for one op on two sources.
GraphNode *node_of_binary(Graph *graph, const GraphNode *model, Operand output, OpKind kind, Operand left,
                          Operand right);
// Returns the body's new argument.
Value *node_add_operand(Graph *graph, GraphNode *node, Operand operand, const Type *type);
void node_set_operand(GraphNode *node, int index, Operand operand);
// The graph drops it at its next survey.
void node_erase(GraphNode *node);
// Drops loops and dimensions of size 1 and the operands that are not used, and makes equal operands one.
void node_tidy(Graph *graph, GraphNode *node);
// As the position is that some exporters find beside each maximum.
void node_drop_unused_outputs(Graph *graph, GraphNode *node);

static inline LoopSet node_loops(const GraphNode *node) { return loop_set(node->loop_count) - 1; }
static inline LoopSet node_parallel_loops(const GraphNode *node) { return node_loops(node) & ~node->reduced; }
static inline int node_first_input(const GraphNode *node) { return node->output_count * (node->reduced ? 2 : 1); }
static inline Operand *node_output(const GraphNode *node) { return node->operands.items; }
static inline Value *node_argument(const GraphNode *node, int operand) {
  return block_argument(op_body(node->body), operand);
}
static inline Value *node_yielded(const GraphNode *node, int output) {
  return op_operand(op_body(node->body)->last, output);
}
// The inits and the inputs.
#define FOR_EACH_READ(operand, node)                                     \
  for (Operand *operand = (node)->operands.items + (node)->output_count; \
       operand < (node)->operands.items + (node)->operands.count; operand++)
// The points of some of its loops, as a guess.
double node_points(const GraphNode *node, LoopSet loops);
// The cycles of its arithmetic, if it fills the lanes.
double node_cycles(const Graph *graph, const GraphNode *node);
// The bytes of an operand's array that some of the loops reach, as a guess.
double operand_bytes(const GraphNode *node, const Operand *operand, LoopSet loops);
bool node_may_fault(const GraphNode *node);
// The element or scalar that it only copies, or null.
const Operand *node_moved(const GraphNode *node);
// The scalar that it only copies, or null.
const Operand *node_filled(const GraphNode *node);
// Whether it fills or copies rows that are contiguous on both sides.
bool node_copies_rows(const GraphNode *node);
// Whether the operand's sizes, and the extents of its loops, are all known.
bool operand_is_static(const GraphNode *node, const Operand *operand);
// Whether it is a reduction whose parallel points share the elements of this input, as those of a product do.
bool node_reuses(const GraphNode *node, const Operand *operand);

// Arrays and the graph

Array *graph_add_array(Graph *graph, const Type *element, const char *name);
// The one node that writes all of it through a plain access, or null. `*output`, if given, says which output it is.
GraphNode *array_producer(const Array *array, int *output);
// The `GraphUseList` of each array. They hold until a node is tidied.
Map graph_touches(Graph *graph);
Operand graph_zero(Graph *graph, const Type *element);
// In one register, of sums of such elements.
int64_t graph_lanes(const Graph *graph, const Type *element);
// Drops the nodes that nothing needs, and finds the writers and the reads of each array.
void graph_survey(Graph *graph);
