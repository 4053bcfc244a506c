// What all ops have in common in MLIR text, for reading and for printing. This folder knows no dialect: it is given a
// table with a Syntax for each op, whose functions it calls, and which are written with parser.h and printer.h.
#pragma once

#include "frontend/mlir/grammar/parser.h"
#include "frontend/mlir/grammar/printer.h"

// How one op is written. A dialect has an array of these rows, which ends in `{0}`.
typedef struct {
  OpKind kind;
  bool (*parse)(Parser *p, OpDraft *op);
  void (*print)(Printer *p, const Op *op);
  const char *properties; // The attributes that the generic form prints in `<{…}>`, as in "callee value"; may be null.
  const char *other_name; // If set, the row is for reading this name, and not the one that `kind` has.
  // If set, runs on what either form has read, to bring the attributes into their stored form.
  bool (*finish)(Parser *p, OpDraft *op);
  // If set, runs once the whole file is read, and may replace the op; see frontend/mlir/expansions.
  bool (*expand)(Verifier *v, Op *op);
} Syntax;

// A table of syntax maps the interned name of each op to its `const Syntax *`. This is the key of a row.
static inline const char *syntax_name(Context *context, const Syntax *row) {
  return intern_string(context, row->other_name ? row->other_name : op_infos[row->kind].name);
}

// Reads a file into the body of a new `builtin.module`, or returns null. `pending` grows in `scratch`.
Op *parse_ops(Context *context, Arena *scratch, const Source *source, ParseOptions options, Map syntax_by_name,
              PendingExpansions *pending);
// Prints a module and all that it holds. The caller sets the fields of `p` up to `resources`.
void print_ops(Printer *p, Op *module);

// Starts the comment that names a node of a model.
#define NODE_COMMENT "// node "
// Moves on to just after the `{-#` that opens the resources, or to the end if there are none.
bool skip_to_resources(Lexer *lexer);
