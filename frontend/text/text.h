// What the two front ends that read text, MLIR and index notation, have in common: their lexer and their options.
#pragma once

#include "frontend/text/lexer.h"

typedef struct {
  bool allow_unregistered; // Accept generic ops, types and attributes of dialects that we do not know.
  size_t begin, end;       // The bytes of the source to read, for split files; all of it if `end` is 0.
  // The notation drops a `def` that another `def` calls, unless `entry` names it, or `keeps_callees` is set.
  const char *entry;
  bool keeps_callees;
  const Map *weights; // Dense attributes by interned name, for each `dense_resource` that the text lacks. May be null.
} ParseOptions;

// The large constants that a printed text refers to by name, as `dense_resource<w0_…>`, in place of spelling them.
typedef struct {
  VEC(NamedAttr) list;         // In the order of their first use.
  Map names;        // From a constant's bytes to its name.
  bool takes_small; // Every constant but a splat counts as large.
} Resources;
