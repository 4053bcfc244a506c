// A place where nodes become linalg ops on memrefs: where the graph stood, or the function of one group.
#pragma once

#include "lowering/graph/graph.h"

// What all the graphs of a module share.
typedef struct {
  Context *context;
  Arena *arena;
  Op *module;
  Map symbols;   // The names in use.
  Map globals;   // By the elements of a constant, or by an array that is computed at load.
  Map functions; // Of groups, by how they are spelled.
  Op *load;      // The function that runs at load, once there is one.
} Linker;

typedef struct Scope {
  Graph *graph;
  Linker *linker;
  Builder b;
  struct Scope *caller; // Null unless it is a group's function, which gains an argument for each thing that it needs.
  ValueList passed;     // What the caller passes for those.
  Map arguments;        // By outer value.
  Map values;           // Those of the present block: by constant, by extent and by the description of a view.
  Map memrefs, shapes;  // By home. The second has the extents of a memref's dimensions, unless it is flat.
  // If this is set, the caller passes even the sizes and offsets that are known, except for this one.
  const Extent *only_static;
} Scope;

Scope scope_create(Graph *graph, Linker *linker, Builder b, Scope *caller);
Value *scope_scalar(Scope *scope, Value *outer);
Value *scope_extent(Scope *scope, const Extent *extent);
// The row-major memory of the operand's array. An array that has none yet is allocated.
Value *scope_memory(Scope *scope, const Operand *operand);
// A memref that holds the elements of the access, and the map from the node's loops to them.
Value *scope_view(Scope *scope, const GraphNode *node, const Operand *operand, const AffineMap **map);

// A private function without a name or arguments, at the end of the module.
Op *linker_add_function(Linker *linker, const char *mark, Location loc);
// A name that is new in the module.
const Attr *linker_name(Linker *linker, const char *stem);
