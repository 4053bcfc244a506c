// The state of an import, and the walk over a graph's nodes. Most ops need only node.h; those that hold graphs,
// sequences or constants need the rest.
#pragma once

#include "frontend/onnx/graph/node.h"
#include "frontend/onnx/graph/onnx.pb-c.h"
#include "frontend/onnx/graph/sequences.h"

#include <string.h>

enum { NEWEST_OPSET = 29 };

typedef struct {
  TensorBuilder *t;
  Arena *arena;
  Context *context;
  const char *file_name, *folder;        // As in `ModelFile`.
  const Map *weights, *unsigned_weights; // As in `ModelFile`.
  Interner names;
  Map blobs;     // The `BlobRef` of each large field, by its address.
  Map subgraphs; // The decoded graph of each attribute that has one.
  Map constants; // The `Tensor` of each tensor's message that has been read.
  Map targets;   // The `NodeTarget` of each node.
  int64_t parts; // The nodes, edges and attributes that have been imported.
  struct DataFile *data_file;
} OnnxImporter;

static inline const char *interned_name(OnnxImporter *im, const char *name) {
  return interner_add(&im->names, name, strlen(name));
}

// Records a blob by the address of its bytes, which it returns.
static inline char *adopt_blob(OnnxImporter *im, BlobRef *hold) {
  map_put(&im->blobs, hold->blob->bytes, hold);
  return hold->blob->bytes;
}

// What a node stands for: a call of one of the model's functions, or else an op.
typedef struct {
  Location loc;
  const Onnx__Function *function;
  const OnnxOp *op;
  int opset;
} NodeTarget;

// What a name stands for: a tensor, a sequence, or neither for an optional input that is left out.
typedef struct {
  Tensor *tensor;
  const TensorSequence *sequence;
  Tensor *unrounded; // What `tensor` was rounded from, if anything.
} OnnxValue;

// The names of one graph, or of one call of a function.
typedef struct OnnxScope OnnxScope;
struct OnnxScope {
  OnnxImporter *im;
  const OnnxScope *outer; // The scope whose names it also sees; null for a function.
  const Map *attributes;  // The `BoundAttribute`s of the call that it lies in, by name; or null.
  int depth;
  Map items, initializers; // By name. An initializer is read only if it is used.
};

// An attribute of a node, after a reference to an attribute of the call has been followed.
typedef struct {
  const char *name;
  const Onnx__Attribute *value;
  const OnnxScope *scope; // Where the value was written. A graph sees the names of that scope.
} BoundAttribute;

// The part of a `OnnxNode` that most ops do not need.
typedef struct NodeSource {
  OnnxScope *scope;
  OnnxValue *inputs, *outputs;
  const Onnx__Node *message;
  VEC(BoundAttribute) attributes;
} NodeSource;

// constants.c

Element element_of_data_type(TensorBuilder *t, int64_t data_type);
// The file that holds a tensor's external data, relative to the model's folder; or null.
const char *external_location(const Onnx__Tensor *tensor);
Tensor *import_tensor(OnnxImporter *im, const Onnx__Tensor *tensor);
Tensor *import_sparse_tensor(OnnxImporter *im, const Onnx__SparseTensor *sparse);

// node.c

// Whether `word` is in `list`, whose words have spaces between them; if so, sets its position.
bool find_word(const char *list, const char *word, int *position);

// The standard's numbers for the types of attributes.
// Returns null if the attribute is absent, and refuses one of another type.
enum {
  ATTRIBUTE_REAL = 1,
  ATTRIBUTE_INTEGER,
  ATTRIBUTE_STRING,
  ATTRIBUTE_TENSOR,
  ATTRIBUTE_GRAPH,
  ATTRIBUTE_REALS,
  ATTRIBUTE_INTEGERS,
  ATTRIBUTE_STRINGS,
  ATTRIBUTE_SPARSE_TENSOR = 11,
};
const BoundAttribute *find_attribute(const OnnxNode *n, const char *name, int type);

enum { MAX_SETTINGS = 1 << 16 };
// The number of elements of an input that is read one by one. It must be known, and at most `most`.
int settings_count(const OnnxNode *n, int position, int most);
// An input that may be a tensor or a sequence.
OnnxValue value_input(const OnnxNode *n, int position);
// Refuses a sequence.
Tensor *value_tensor(const OnnxNode *n, OnnxValue item);
void set_value_output(OnnxNode *n, int position, OnnxValue item);

// graph.c

// Counts work toward MAX_MODEL_PARTS.
void count_parts(OnnxImporter *im, size_t count);
void check_nesting(OnnxImporter *im, int depth);

OnnxScope *scope_inside(OnnxImporter *im, const OnnxScope *outer);
void scope_bind(OnnxScope *scope, const char *name, OnnxValue item);
bool scope_has(const OnnxScope *scope, const char *name);
void import_initializers(OnnxScope *scope, const Onnx__Graph *graph);
// The initializers and the inputs must be in `scope` already. Returns the value of each output.
OnnxValue *import_graph(OnnxScope *scope, const Onnx__Graph *graph);

// The body of a loop, or an arm of a branch.
typedef struct {
  const Onnx__Graph *graph;
  const OnnxScope *scope;
  int depth, output_count;
} Subgraph;
Subgraph graph_attribute(const OnnxNode *n, const char *name);
// Builds the graph at the builder's position, once for each call. Returns the value of each output.
OnnxValue *import_subgraph(Subgraph subgraph, const OnnxValue *inputs, int input_count);
