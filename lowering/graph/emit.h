// The way out of a graph: its groups become linalg ops on memrefs, either where the graph stood or in functions of
// their own.
#pragma once

#include "lowering/graph/groups.h"

// What all the graphs of a module share.
typedef struct {
  Context *context;
  Arena *arena;
  Op *module;
  Map symbols;   // The names in use.
  Map globals;   // By the elements of a literal constant, or by an array that is computed at load.
  Map functions; // The functions of groups, by `function_key`.
  Op *load;      // The function that runs at load, or null until a graph needs it.
} ModuleEmitter;

// A function that ops are being emitted into, with the values that it has so far for the graph's sizes and arrays.
typedef struct EmitScope {
  Graph *graph;
  ModuleEmitter *emitter;
  Builder b;
  // Null unless this is the function of a group, which gains an argument for each outer value that it needs.
  struct EmitScope *caller;
  ValueList passed; // The values that the caller passes for those arguments.
  Map arguments;    // By outer value.
  Map values;  // The values that the present block may reuse: by constant, by extent, and by description of a view.
  Map memrefs; // By base array.
  Map shapes;  // By base array: the extents of its memref's dimensions, unless the memref is flat.
  // If this is set, even static sizes and offsets become arguments, except for this one extent.
  const Extent *only_static;
} EmitScope;

// scope.c

// A name that is new in the module, and starts with `stem`.
const Attr *new_symbol_name(ModuleEmitter *emitter, const char *stem);
// Appends a private function to the module. It has the unit attribute `mark`, and no name or arguments yet.
Op *add_private_function(ModuleEmitter *emitter, const char *mark, Location loc);

EmitScope scope_create(Graph *graph, ModuleEmitter *emitter, Builder b, EmitScope *caller);
// The scope's value for a scalar from outside the graph.
Value *scope_scalar(EmitScope *scope, Value *outer);
Value *scope_extent(EmitScope *scope, const Extent *extent);
// The row-major memory of the operand's array. An array that has none yet is allocated.
Value *scope_memory(EmitScope *scope, const GraphOperand *operand);
// Returns a memref that holds the elements of the operand's access, and sets `*map` from the node's loops to them.
Value *scope_view(EmitScope *scope, const GraphNode *node, const GraphOperand *operand, const AffineMap **map);

// emit.c

// Emits the group in the scope. An array that the scope allocated is freed after its last user, unless it is a result.
void emit_group(EmitScope *scope, const NodeGroup *group);
// Emits a call of a function that runs the group. Equal groups share one function.
void call_group(EmitScope *caller, NodeGroup *group);

// load.c

// Appends a call of each group that runs at load to the module's load function.
void call_at_load(ModuleEmitter *emitter, Graph *graph);

// storage.c

// Allocates one workspace for the arrays that pass between groups, and gives the scope a memref for each of them.
// Returns the workspace, for the caller to free, or null if no array needs it.
Value *build_workspace(EmitScope *scope);
