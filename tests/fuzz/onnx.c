// Any bytes, as an ONNX model: they are refused with a message, or give IR that the verifier takes.
#include "tests/fuzz/reading.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) { // NOLINT(readability-identifier-naming)
  Context *context = context_create(arena_create());
  Arena *arena = context->arena;
  ModelFile file = {"input", "model", blob_create(arena, size)->blob, .weights = {.arena = arena}};
  if (size) memcpy(file.file->bytes, bytes, size);
  NodeNames nodes = {.source = {.name = file.name}, .text = {.arena = arena}};
  Op *module = parse_onnx(context, &file, &nodes);
  if (module)
    expect_that(verify_module(context, module), context, "what was imported is valid");
  else
    expect_that(context->diags->count, context, "a refusal has a message");
  arena_destroy(arena);
  return 0;
}
