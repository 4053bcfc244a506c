// What the core of the importer shares. Only the ops that hold graphs or sequences need more than node.h.
#pragma once

#include "frontend/onnx/node.h"
#include "frontend/onnx/onnx.h"
#include "frontend/onnx/onnx.pb-c.h"
#include "frontend/onnx/sequences.h"

#include <string.h>

enum { NEWEST_OPSET = 29 };

typedef struct {
  TensorBuilder *t;
  Arena *arena;
  Context *context;
  const ModelFile *file;
  NodeNames *node_names;
  Interner names;
  Map blobs;     // The `BlobHold` of each large field, by its address.
  Map subgraphs; // By their attribute.
  Map constants; // By their message.
  Map targets;   // By node.
  int64_t parts; // That have been imported.
  struct DataFile *data_file;
} Importer;

static inline const char *interned_name(Importer *im, const char *name) {
  return interner_add(&im->names, name, strlen(name));
}

// decode.c
const Onnx__Model *decode_model(Importer *im);
const Onnx__Graph *decode_subgraph(Importer *im, const Onnx__Attribute *attribute);

// constants.c
Element element_of_data_type(TensorBuilder *t, int64_t data_type);
Tensor *import_tensor(Importer *im, const Onnx__Tensor *tensor);
Tensor *import_sparse_tensor(Importer *im, const Onnx__SparseTensor *sparse);

// external.c
BlobHold *read_external_data(Importer *im, const Onnx__Tensor *tensor, size_t size);

// survey.c: what a node stands for. It is one of the two.
typedef struct {
  Location loc;
  const Onnx__Function *function;
  const OnnxOp *op;
  int opset;
} Target;
// Gives every node that the graph can reach its target, or refuses all those that have none.
void survey_model(Importer *im, const Onnx__Model *model);
// Whether `word` is one of those between the spaces of `list`; if so, sets its position.
bool find_word(const char *list, const char *word, int *position);

// graph.c
// What a name stands for: one of these, or none for an optional input that is left out.
typedef struct {
  Tensor *tensor;
  const Sequence *sequence;
  Tensor *unrounded; // What `tensor` was rounded from, if anything.
} Item;

typedef struct Scope Scope;
struct Scope {
  Importer *im;
  const Scope *outer;    // Whose names it sees; null for a function.
  const Map *attributes; // Of the call that it lies in, as `BoundAttribute`s by name; or null.
  int depth;
  Map items, initializers; // By name. An initializer is read only if it is used.
};

typedef struct {
  const char *name;
  const Onnx__Attribute *value;
  const Scope *scope; // Where it was written, whose names a graph sees.
} BoundAttribute;

typedef struct NodeSource {
  Scope *scope;
  Item *inputs, *outputs;
  const Onnx__Node *message;
  VEC(BoundAttribute) attributes;
} NodeSource;

// Counts work toward MAX_MODEL_PARTS.
void count_parts(Importer *im, size_t count);
void check_nesting(Importer *im, int depth);

Scope *scope_inside(Importer *im, const Scope *outer);
void scope_bind(Scope *scope, const char *name, Item item);
bool scope_has(const Scope *scope, const char *name);
void import_initializers(Scope *scope, const Onnx__Graph *graph);
// The initializers and the inputs are defined already. Returns an item for each output.
Item *import_graph(Scope *scope, const Onnx__Graph *graph);

typedef struct {
  const Onnx__Graph *graph;
  const Scope *scope;
  int depth, output_count;
} Subgraph;
Subgraph graph_attribute(const Node *n, const char *name);
Item *import_subgraph(Subgraph subgraph, const Item *inputs, int input_count);

// node.c
// Null if it is absent. `type` is one of the standard's numbers.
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
const BoundAttribute *find_attribute(const Node *n, const char *name, int type);
// The number of elements of an input that is read one by one.
enum { MAX_SETTINGS = 1 << 16 };
int settings_count(const Node *n, int position, int most);
// A tensor or a sequence.
Item item_input(const Node *n, int position);
Tensor *item_tensor(const Node *n, Item item);
void set_item_output(Node *n, int position, Item item);
