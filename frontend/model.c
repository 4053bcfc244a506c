#include "frontend/model.h"

Op *parse_onnx(Context *context, const ModelFile *model, NodeNames *nodes) {
  (void)model;
  diag_error(context->diags, (Location){&nodes->source}, "this is an ONNX model, and not the text of a program");
  return NULL;
}
