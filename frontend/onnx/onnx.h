// An ONNX model to IR. decode.c reads the file, survey.c finds the row of each node's op, and model.c builds the
// function. graph/ walks the nodes, and ops/ has the rows, each with a function that builds its op from formulas.
#pragma once

#include "sair/ir/ir.h"

typedef VEC(const char *) PathList;

typedef struct {
  const char *name;          // Of the file, for messages.
  const char *function_name; // For the one public function: a C identifier.
  Blob *file;                // Nothing else reads it, so the part that has been decoded may be discarded.
  const char *folder;        // Where external data lies; null if the model came from memory.
  Map weights; // Dense attributes by interned name, which replace the initializers of those names.
  VEC(const char *) weight_names;          // The keys of `weights`.
  Map unsigned_weights;      // The weights that came as unsigned integers, which their IR types do not tell.
  PathList *data_files;      // With a `folder`, receives the path of each file of external data, read or not.
} ModelFile;

// Returns a `builtin.module` that is not yet verified, or null. Its locations lie in `nodes`, which starts empty.
Op *parse_onnx(Context *context, const ModelFile *model, NodeNames *nodes);
