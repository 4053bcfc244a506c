// The symbols of an ELF object that codegen wrote.
#pragma once

#include "sair/support/support.h"

typedef struct {
  const char *name;      // It lies in the object.
  uint64_t offset, size; // In its section.
  bool is_code, is_import;
} Symbol;
typedef VEC(Symbol) SymbolList;

SymbolList object_symbols(Arena *arena, const Text *object);
