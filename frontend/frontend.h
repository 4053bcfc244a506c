// Text to IR, and back.
#pragma once

#include "sair/ir/ir.h"

typedef struct {
  bool allow_unregistered; // Accept generic ops, types and attributes of dialects that we do not know.
  size_t begin, end;       // The bytes of the source to read, for split files; all of it if `end` is 0.
  // The notation leaves out a `def` that another calls, unless it is the entry, or is to be kept as private.
  const char *entry;
  bool keeps_callees;
  const Map *weights; // Dense attributes by interned name, for each `dense_resource` that the text lacks. May be null.
} ParseOptions;

// A `builtin.module` that is not yet verified, or null. `source` must live as long as `context`.
Op *parse_module(Context *context, const Source *source, ParseOptions options);
// `module` must be verified, unless the form is generic.
void print_module(Context *context, Text *out, Op *module, bool generic);

// Large constants that a text only names, in the order of their first use.
typedef struct {
  VEC(NamedAttr) list;
  Map names;
  bool takes_small; // All that are no splat count as large.
} Resources;
typedef struct {
  bool generic;
  bool names_nodes;     // In comments, where ops come from a model.
  Resources *resources; // If not null, gets the large constants, which are then not spelled.
} PrintOptions;
void print_module_with(Context *context, Text *out, Op *module, PrintOptions options);
// Moves the ops of a module that was parsed from `source` to the nodes that its comments name. Returns the source that
// lists those, or null if there are none.
const Source *locate_at_nodes(Context *context, const Source *source, Op *module);

// Ends a text with the name of the file beside it that holds its resources, and finds that name. Null if there is none.
void print_weights_file(Text *out, const char *name);
const char *source_weights_file(Context *context, const Source *source, Location *loc);

// Whether the first word of `source` is `def`.
bool source_is_notation(Context *context, const Source *source);
// Index notation as a `builtin.module` of plain loops that is not yet verified, or null.
Op *parse_notation(Context *context, const Source *source, ParseOptions options);
