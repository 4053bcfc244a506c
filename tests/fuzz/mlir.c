// Any bytes, as MLIR text.
#include "tests/fuzz/reading.h"

static Op *read_mlir(Context *context, const Source *source) {
  Op *module = parse_module(context, source, (ParseOptions){.allow_unregistered = true});
  return module && verify_module(context, module) ? module : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) { // NOLINT(readability-identifier-naming)
  return try_reading(read_mlir, bytes, size);
}
