// MLIR text to IR, and back.
#pragma once

#include "frontend/text/text.h"

// Returns a `builtin.module` that is not yet verified, or null. `source` must live as long as `context`.
Op *parse_module(Context *context, const Source *source, ParseOptions options);

// `module` must be verified, unless the form is generic.
void print_module(Context *context, Text *out, Op *module, bool generic);

typedef struct {
  bool generic;
  bool names_nodes;     // Comments say which node of a model the ops come from.
  Resources *resources; // If not null, receives the large constants, which the text then only names.
} PrintOptions;
void print_module_with(Context *context, Text *out, Op *module, PrintOptions options);

// Reads the comments that `names_nodes` printed in `source`, and locates the ops of its `module` at those nodes again.
// Returns a source with one line for each node, or null if there are no such comments.
const Source *locate_at_nodes(Context *context, const Source *source, Op *module);

// Ends a text with the name of the file beside it that holds its resources.
void print_weights_file(Text *out, const char *name);
// Returns the name that `print_weights_file` wrote, or null.
const char *source_weights_file(Context *context, const Source *source, Location *loc);
