// Located messages. They are only recorded here; a client of the library decides where they go.
#pragma once

#include "sair/support/containers.h"

typedef struct {
  const char *name, *text;
  size_t size;
} Source;

// Lines and columns count from 1, columns in bytes. A zeroed location is unknown.
typedef struct {
  const Source *source;
  int line, column;
} Location;

// A model has no text, so its locations refer to a list of its nodes. A location's line is the number of a node, from
// 1, and its column is 0.
typedef struct {
  Source source; // `(Location){&source}` stands for the whole file.
  Text text;
  int count;
} NodeNames;

// Adds the line `Conv '/layer1/conv1'`, or just `Conv` if the name is empty.
Location node_names_add(NodeNames *nodes, const char *kind, const char *name);
static inline bool location_is_node(Location loc) { return loc.source && loc.line > 0 && !loc.column; }
// The line that holds a location, without its end.
const char *location_line(Location loc, size_t *size);

typedef enum { SEVERITY_ERROR, SEVERITY_WARNING, SEVERITY_NOTE } Severity;

typedef struct {
  Severity severity;
  Location loc;
  const char *message;
} Diagnostic;

// To try a step and forget its failure, save `count` and restore it.
typedef struct {
  Arena *arena;
  Diagnostic *items;
  int count, capacity;
} Diagnostics;

// Returns false, so that a failing step can end in `return diag_error(…)`.
__attribute__((format(printf, 3, 4))) bool diag_error(Diagnostics *diags, Location loc, const char *format, ...);
// Adds to the last error or warning, and returns false too.
__attribute__((format(printf, 3, 4))) bool diag_note(Diagnostics *diags, Location loc, const char *format, ...);
__attribute__((format(printf, 3, 4))) void diag_warning(Diagnostics *diags, Location loc, const char *format, ...);

// Writes `FILE:LINE:COLUMN: error: …`, then the source line and a caret; for a node,
// `FILE: error: node N, Conv 'name': …`.
void diagnostic_render(Text *out, const Diagnostic *diagnostic);
