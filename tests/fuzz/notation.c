// Any bytes, as index notation. Its errors are in its own terms, so the loops that it gives must be valid.
#include "tests/fuzz/reading.h"

static Op *read_notation(Context *context, const Source *source) {
  Op *module = parse_notation(context, source, (ParseOptions){.keeps_callees = true});
  expect_that(!module || verify_module(context, module), context, "the loops are valid");
  return module;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) { // NOLINT(readability-identifier-naming)
  return try_reading(read_notation, bytes, size);
}
