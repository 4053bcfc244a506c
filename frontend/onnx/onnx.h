// A trained model to IR.
#pragma once

#include "sair/ir/ir.h"

typedef struct {
  const char *name;          // Of the file, for messages.
  const char *function_name; // For the one public function: a C identifier.
  Blob *file;                // Nothing else reads it, so what has been decoded may be discarded.
  const char *folder;        // Where external data lies; null if the model came from memory.
  Map weights; // Dense attributes by interned name, in place of those initializers' external data.
  VEC(const char *) weight_names;          // The keys of those.
  Map unsigned_weights;      // Those that came as unsigned integers, which their types do not tell.
} ModelFile;

// A `builtin.module` that is not yet verified, or null. Its locations lie in `nodes`, which starts empty.
Op *parse_onnx(Context *context, const ModelFile *model, NodeNames *nodes);
