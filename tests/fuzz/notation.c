// Any bytes, as index notation. Its errors are in its own terms, so the Sair that it gives must be valid.
#include "tests/fuzz/reading.h"

static Op *read_notation(Context *context, const Source *source) {
  Op *module = parse_notation(context, source, (ParseOptions){0});
  if (!module || verify_module(context, module)) return module;
  expect_that(strstr(context->diags->items[0].message, "defined twice"), context, "the Sair is valid");
  return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) { // NOLINT(readability-identifier-naming)
  return try_reading(read_notation, bytes, size);
}
