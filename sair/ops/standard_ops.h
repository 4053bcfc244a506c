// The dialects of the loop IR, apart from scalar arithmetic.
#pragma once

// clang-format off
#define CONTROL_OPS(X) \
  X(MODULE,    "builtin.module", SYNTAX_CUSTOM, TYPES_CUSTOM, ISOLATED) \
  X(FUNC,      "func.func",      SYNTAX_CUSTOM, TYPES_CUSTOM, ISOLATED) \
  X(RETURN,    "func.return",    SYNTAX_YIELD,  TYPES_CUSTOM, TERMINATOR) \
  X(CALL,      "func.call",      SYNTAX_CUSTOM, TYPES_CUSTOM, READS | WRITES) \
  X(FOR,       "scf.for",        SYNTAX_CUSTOM, TYPES_CUSTOM, NESTED_EFFECTS) \
  X(IF,        "scf.if",         SYNTAX_CUSTOM, TYPES_CUSTOM, NESTED_EFFECTS) \
  X(WHILE,     "scf.while",      SYNTAX_CUSTOM, TYPES_CUSTOM, NESTED_EFFECTS) \
  X(PARALLEL,  "scf.parallel",   SYNTAX_CUSTOM, TYPES_CUSTOM, NESTED_EFFECTS) \
  X(YIELD,     "scf.yield",      SYNTAX_YIELD,  TYPES_CUSTOM, TERMINATOR) \
  X(CONDITION, "scf.condition",  SYNTAX_CUSTOM, TYPES_CUSTOM, TERMINATOR) \
  X(REDUCE,    "scf.reduce",     SYNTAX_CUSTOM, TYPES_CUSTOM, TERMINATOR) \
  X(BR,        "cf.br",          SYNTAX_CUSTOM, TYPES_CUSTOM, TERMINATOR) \
  X(COND_BR,   "cf.cond_br",     SYNTAX_CUSTOM, TYPES_CUSTOM, TERMINATOR) \
  X(ASSERT,    "cf.assert",      SYNTAX_CUSTOM, TYPES_CUSTOM, MAY_FAIL)

#define MEMREF_OPS(X) \
  X(ALLOC,                    "memref.alloc",                            SYNTAX_CUSTOM, TYPES_CUSTOM, ALLOCATES) \
  X(ALLOCA,                   "memref.alloca",                           SYNTAX_CUSTOM, TYPES_CUSTOM, ALLOCATES) \
  X(DEALLOC,                  "memref.dealloc",                          SYNTAX_CUSTOM, TYPES_CUSTOM, WRITES) \
  X(LOAD,                     "memref.load",                             SYNTAX_CUSTOM, TYPES_CUSTOM, READS | MAY_FAIL) \
  X(STORE,                    "memref.store",                            SYNTAX_CUSTOM, TYPES_CUSTOM, WRITES | MAY_FAIL) \
  X(DIM,                      "memref.dim",                              SYNTAX_CUSTOM, TYPES_CUSTOM, PURE) \
  X(RANK,                     "memref.rank",                             SYNTAX_CUSTOM, TYPES_CUSTOM, PURE) \
  X(PREFETCH,                 "memref.prefetch",                         SYNTAX_CUSTOM, TYPES_CUSTOM, READS) \
  X(MEMREF_COPY,              "memref.copy",                             SYNTAX_CUSTOM, TYPES_CUSTOM, READS | WRITES | MAY_FAIL) \
  X(MEMREF_CAST,              "memref.cast",                             SYNTAX_CAST,   TYPES_CUSTOM, PURE | VIEW) \
  X(SUBVIEW,                  "memref.subview",                          SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | VIEW) \
  X(REINTERPRET_CAST,         "memref.reinterpret_cast",                 SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | VIEW) \
  X(BYTE_VIEW,                "memref.view",                             SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | VIEW) \
  X(EXPAND_SHAPE,             "memref.expand_shape",                     SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | VIEW) \
  X(COLLAPSE_SHAPE,           "memref.collapse_shape",                   SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | VIEW) \
  X(EXTRACT_STRIDED_METADATA, "memref.extract_strided_metadata",         SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | VIEW) \
  X(EXTRACT_POINTER,          "memref.extract_aligned_pointer_as_index", SYNTAX_CUSTOM, TYPES_CUSTOM, PURE) \
  X(GLOBAL,                   "memref.global",                           SYNTAX_CUSTOM, TYPES_CUSTOM, 0) \
  X(GET_GLOBAL,               "memref.get_global",                       SYNTAX_CUSTOM, TYPES_CUSTOM, PURE)

#define VECTOR_OPS(X) \
  X(VECTOR_LOAD,           "vector.load",           SYNTAX_CUSTOM, TYPES_CUSTOM, READS | MAY_FAIL) \
  X(VECTOR_MASKEDLOAD,     "vector.maskedload",     SYNTAX_CUSTOM, TYPES_CUSTOM, READS | MAY_FAIL) \
  X(VECTOR_GATHER,         "vector.gather",         SYNTAX_CUSTOM, TYPES_CUSTOM, READS | MAY_FAIL) \
  X(VECTOR_TRANSFER_READ,  "vector.transfer_read",  SYNTAX_CUSTOM, TYPES_CUSTOM, READS | MAY_FAIL) \
  X(VECTOR_STORE,          "vector.store",          SYNTAX_CUSTOM, TYPES_CUSTOM, WRITES | MAY_FAIL) \
  X(VECTOR_MASKEDSTORE,    "vector.maskedstore",    SYNTAX_CUSTOM, TYPES_CUSTOM, WRITES | MAY_FAIL) \
  X(VECTOR_SCATTER,        "vector.scatter",        SYNTAX_CUSTOM, TYPES_CUSTOM, WRITES | MAY_FAIL) \
  X(VECTOR_TRANSFER_WRITE, "vector.transfer_write", SYNTAX_CUSTOM, TYPES_CUSTOM, WRITES | MAY_FAIL) \
  X(VECTOR_BROADCAST,      "vector.broadcast",      SYNTAX_CAST,   TYPES_CUSTOM, PURE) \
  X(VECTOR_SHAPE_CAST,     "vector.shape_cast",     SYNTAX_CAST,   TYPES_CUSTOM, PURE) \
  X(VECTOR_EXTRACT,        "vector.extract",        SYNTAX_CUSTOM, TYPES_CUSTOM, PURE) \
  X(VECTOR_INSERT,         "vector.insert",         SYNTAX_CUSTOM, TYPES_CUSTOM, PURE) \
  X(VECTOR_SHUFFLE,        "vector.shuffle",        SYNTAX_CUSTOM, TYPES_CUSTOM, PURE) \
  X(VECTOR_REDUCTION,      "vector.reduction",      SYNTAX_CUSTOM, TYPES_CUSTOM, PURE) \
  X(VECTOR_CREATE_MASK,    "vector.create_mask",    SYNTAX_CUSTOM, TYPES_CUSTOM, PURE) \
  X(VECTOR_PRINT,          "vector.print",          SYNTAX_CUSTOM, TYPES_CUSTOM, WRITES)

#define STANDARD_OPS(X) CONTROL_OPS(X) MEMREF_OPS(X) VECTOR_OPS(X)
// clang-format on
