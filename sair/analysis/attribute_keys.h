// Checks a dictionary of decisions against a table of its keys.
#pragma once

#include "sair/ir/ir.h"

typedef struct {
  const char *name; // Null ends the table.
  AttrKind kind;    // ATTR_SCALAR means an i64, and ATTR_INSTANCE any source.
  const char *expected;
  bool is_required;
} Key;

// An instance, a copy, or unit.
bool attr_is_source(const Attr *attr);
// `what` names the dictionary in the error.
bool check_keys(Context *context, Location loc, const Attr *dict, const Key *keys, const char *what);
