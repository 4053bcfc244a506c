// Text to IR, and back.
#pragma once

#include "sair/ir/op.h"

typedef struct {
  bool allow_unregistered; // Accept generic ops, types and attributes of dialects that we do not know.
  size_t begin, end;       // The bytes of the source to read, for split files; all of it if `end` is 0.
  // The notation leaves out a `def` that another calls, unless it is the entry, or is to be kept as private.
  const char *entry;
  bool keeps_callees;
} ParseOptions;

// A `builtin.module` that is not yet verified, or null. `source` must live as long as `context`.
Op *parse_module(Context *context, const Source *source, ParseOptions options);
// `module` must be verified, unless the form is generic.
void print_module(Context *context, Text *out, Op *module, bool generic);

// Whether the first word of `source` is `def`.
bool source_is_notation(Context *context, const Source *source);
// Index notation as a `builtin.module` of plain loops that is not yet verified, or null.
Op *parse_notation(Context *context, const Source *source, ParseOptions options);
