// The `sair` dialect.
#pragma once

// clang-format off
#define SAIR_OPS(X) \
  X(PROGRAM,          "sair.program",          SYNTAX_CUSTOM, TYPES_CUSTOM, NESTED_EFFECTS) \
  X(EXIT,             "sair.exit",             SYNTAX_CUSTOM, TYPES_CUSTOM, IN_PROGRAM | TERMINATOR) \
  X(STATIC_RANGE,     "sair.static_range",     SYNTAX_CUSTOM, TYPES_CUSTOM, IN_PROGRAM | PURE) \
  X(DYN_RANGE,        "sair.dyn_range",        SYNTAX_CUSTOM, TYPES_CUSTOM, IN_PROGRAM | PURE) \
  X(PLACEHOLDER,      "sair.placeholder",      SYNTAX_CUSTOM, TYPES_CUSTOM, IN_PROGRAM | PURE) \
  X(FROM_SCALAR,      "sair.from_scalar",      SYNTAX_CUSTOM, TYPES_CUSTOM, IN_PROGRAM | PURE) \
  X(FBY,              "sair.fby",              SYNTAX_CUSTOM, TYPES_CUSTOM, IN_PROGRAM | PURE) \
  X(PROJ_LAST,        "sair.proj_last",        SYNTAX_CUSTOM, TYPES_CUSTOM, IN_PROGRAM | PURE) \
  X(PROJ_ANY,         "sair.proj_any",         SYNTAX_CUSTOM, TYPES_CUSTOM, IN_PROGRAM | PURE) \
  X(FROM_MEMREF,      "sair.from_memref",      SYNTAX_CUSTOM, TYPES_CUSTOM, IN_PROGRAM | READS) \
  X(TO_MEMREF,        "sair.to_memref",        SYNTAX_CUSTOM, TYPES_CUSTOM, IN_PROGRAM | WRITES) \
  X(COPY,             "sair.copy",             SYNTAX_CUSTOM, TYPES_CUSTOM, IN_PROGRAM | COMPUTES | PURE) \
  X(MAP,              "sair.map",              SYNTAX_CUSTOM, TYPES_CUSTOM, IN_PROGRAM | COMPUTES | ISOLATED | NESTED_EFFECTS) \
  X(MAP_REDUCE,       "sair.map_reduce",       SYNTAX_CUSTOM, TYPES_CUSTOM, IN_PROGRAM | COMPUTES | ISOLATED | NESTED_EFFECTS) \
  X(LOAD_FROM_MEMREF, "sair.load_from_memref", SYNTAX_CUSTOM, TYPES_CUSTOM, IN_PROGRAM | COMPUTES | READS) \
  X(STORE_TO_MEMREF,  "sair.store_to_memref",  SYNTAX_CUSTOM, TYPES_CUSTOM, IN_PROGRAM | COMPUTES | WRITES) \
  X(SAIR_ALLOC,       "sair.alloc",            SYNTAX_CUSTOM, TYPES_CUSTOM, IN_PROGRAM | COMPUTES | ALLOCATES) \
  X(SAIR_FREE,        "sair.free",             SYNTAX_CUSTOM, TYPES_CUSTOM, IN_PROGRAM | COMPUTES | WRITES) \
  X(SAIR_RETURN,      "sair.return",           SYNTAX_YIELD,  TYPES_CUSTOM, TERMINATOR) \
  X(UNDEF,            "sair.undef",            SYNTAX_CUSTOM, TYPES_CUSTOM, PURE)
// clang-format on
