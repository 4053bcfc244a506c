// Index notation to IR.
#pragma once

#include "frontend/text/text.h"

// Whether the first word of `source` is `def`.
bool source_is_notation(Context *context, const Source *source);
// Returns a `builtin.module` of plain loops that is not yet verified, or null.
Op *parse_notation(Context *context, const Source *source, ParseOptions options);
