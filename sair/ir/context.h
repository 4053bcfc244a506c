// What one compilation owns: its IR, its interned types and attributes, and its messages.
#pragma once

#include "sair/support/diagnostics.h"
#include "sair/support/interner.h"
#include "sair/support/map.h"

typedef struct {
  Arena *arena;
  Diagnostics *diags;
  Interner interner;
  Map function_effects;  // By name; see sair/analysis/effects.h.
  uint64_t waived_rules; // Bit N switches rule VN off. Only tests set it, to show that the rule is needed.
} Context;

// Lives as long as `arena`.
Context *context_create(Arena *arena);

// Equal contents give one address. A struct passed here must have no padding, and only interned pointers.
const void *intern_bytes(Context *context, const void *bytes, size_t size);
const char *intern_string(Context *context, const char *string);
#define INTERN_ARRAY(context, items, count) intern_bytes(context, items, (size_t)(count) * sizeof *(items))
