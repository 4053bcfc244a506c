// The steps that come before any node is built.
#pragma once

#include "frontend/onnx/graph/graph.h"
#include "frontend/onnx/onnx.h"

// decode.c

const Onnx__Model *decode_model(OnnxImporter *im, Blob *file);
// Decodes an attribute's graph, once, and records it in `im->subgraphs`.
const Onnx__Graph *decode_subgraph(OnnxImporter *im, const Onnx__Attribute *attribute);
// A name for users to see. Each byte that is not part of a UTF-8 character becomes `%` and two hexadecimal digits.
const char *as_utf_8(Arena *arena, const char *name);

// survey.c

// Gives a target to every node that the main graph can reach, or refuses all the nodes that have none.
void survey_model(OnnxImporter *im, const Onnx__Model *model, const ModelFile *file, NodeNames *node_names);
