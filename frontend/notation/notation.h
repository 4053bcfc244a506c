// Index notation to IR. The parser (parser.h) makes a typed tree (tree.h), and the emitter (emitter.h) turns that into
// plain loops, which later passes raise and schedule.
#pragma once

#include "frontend/text/text.h"

// Whether the first word of `source` is `def`.
bool source_is_notation(Context *context, const Source *source);
// Returns a `builtin.module` of plain loops that is not yet verified, or null.
Op *parse_notation(Context *context, const Source *source, ParseOptions options);
