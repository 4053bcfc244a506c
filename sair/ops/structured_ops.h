// The dialects that `lowering/import` turns into Sair and loops.
#pragma once

#include "sair/ops/named_linalg_ops.h"

// clang-format off
// The effects are those on memrefs; on tensors, a linalg op has only its body's.
#define LINALG_OP(X, KIND, name, ...) \
  X(LINALG_##KIND, "linalg." name, SYNTAX_CUSTOM, TYPES_CUSTOM, READS | WRITES | MAY_FAIL | NESTED_EFFECTS)

// The ops from `generic` up to `softmax` are nests of loops around a body; see sair/dialects/linalg.h.
#define LINALG_OPS(X) \
  LINALG_OP(X, GENERIC,   "generic", ) \
  LINALG_OP(X, MAP,       "map", ) \
  LINALG_OP(X, REDUCE,    "reduce", ) \
  LINALG_OP(X, TRANSPOSE, "transpose", ) \
  LINALG_OP(X, BROADCAST, "broadcast", ) \
  NAMED_LINALG_OPS(LINALG_OP, X) \
  X(LINALG_SOFTMAX, "linalg.softmax", SYNTAX_CUSTOM, TYPES_CUSTOM, READS | WRITES | MAY_FAIL) \
  X(LINALG_INDEX,   "linalg.index",   SYNTAX_CUSTOM, TYPES_CUSTOM, 0) \
  X(LINALG_YIELD,   "linalg.yield",   SYNTAX_YIELD,  TYPES_CUSTOM, TERMINATOR)

#define TENSOR_OPS(X) \
  X(TENSOR_EMPTY,          "tensor.empty",                 SYNTAX_CUSTOM, TYPES_CUSTOM, PURE) \
  X(TENSOR_DIM,            "tensor.dim",                   SYNTAX_CUSTOM, TYPES_CUSTOM, PURE) \
  X(TENSOR_RANK,           "tensor.rank",                  SYNTAX_CUSTOM, TYPES_CUSTOM, PURE) \
  X(TENSOR_CAST,           "tensor.cast",                  SYNTAX_CAST,   TYPES_CUSTOM, PURE | MAY_FAIL) \
  X(TENSOR_EXTRACT,        "tensor.extract",               SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | MAY_FAIL) \
  X(TENSOR_INSERT,         "tensor.insert",                SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | MAY_FAIL) \
  X(EXTRACT_SLICE,         "tensor.extract_slice",         SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | MAY_FAIL) \
  X(INSERT_SLICE,          "tensor.insert_slice",          SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | MAY_FAIL) \
  X(PARALLEL_INSERT_SLICE, "tensor.parallel_insert_slice", SYNTAX_CUSTOM, TYPES_CUSTOM, WRITES | MAY_FAIL) \
  X(TENSOR_COLLAPSE_SHAPE, "tensor.collapse_shape",        SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | MAY_FAIL) \
  X(TENSOR_EXPAND_SHAPE,   "tensor.expand_shape",          SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | MAY_FAIL) \
  X(TENSOR_RESHAPE,        "tensor.reshape",               SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | MAY_FAIL) \
  X(TENSOR_CONCAT,         "tensor.concat",                SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | MAY_FAIL) \
  X(TENSOR_PACK,           "tensor.pack",                  SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | MAY_FAIL) \
  X(TENSOR_UNPACK,         "tensor.unpack",                SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | MAY_FAIL) \
  X(TENSOR_FROM_ELEMENTS,  "tensor.from_elements",         SYNTAX_CUSTOM, TYPES_CUSTOM, PURE) \
  X(TENSOR_SPLAT,          "tensor.splat",                 SYNTAX_CUSTOM, TYPES_CUSTOM, PURE) \
  X(TENSOR_GENERATE,       "tensor.generate",              SYNTAX_CUSTOM, TYPES_CUSTOM, NESTED_EFFECTS) \
  X(TENSOR_PAD,            "tensor.pad",                   SYNTAX_CUSTOM, TYPES_CUSTOM, NESTED_EFFECTS | MAY_FAIL) \
  X(TENSOR_YIELD,          "tensor.yield",                 SYNTAX_YIELD,  TYPES_CUSTOM, TERMINATOR)

// Where tensors meet memory.
#define BUFFERIZATION_OPS(X) \
  X(ALLOC_TENSOR,        "bufferization.alloc_tensor",               SYNTAX_CUSTOM, TYPES_CUSTOM, PURE) \
  X(DEALLOC_TENSOR,      "bufferization.dealloc_tensor",             SYNTAX_CUSTOM, TYPES_CUSTOM, 0) \
  X(BUFFER_TO_TENSOR,    "bufferization.to_tensor",                  SYNTAX_CUSTOM, TYPES_CUSTOM, READS) \
  X(TENSOR_TO_BUFFER,    "bufferization.to_memref",                  SYNTAX_CUSTOM, TYPES_CUSTOM, ALLOCATES) \
  X(COPY_TO_DESTINATION, "bufferization.materialize_in_destination", SYNTAX_CUSTOM, TYPES_CUSTOM, WRITES | MAY_FAIL) \
  X(TENSOR_GLOBAL,       "ml_program.global",                        SYNTAX_CUSTOM, TYPES_CUSTOM, 0) \
  X(TENSOR_GLOBAL_LOAD,  "ml_program.global_load",                   SYNTAX_CUSTOM, TYPES_CUSTOM, READS) \
  X(TENSOR_GLOBAL_STORE, "ml_program.global_store",                  SYNTAX_CUSTOM, TYPES_CUSTOM, WRITES)

#define FORALL_OPS(X) \
  X(FORALL,      "scf.forall",             SYNTAX_CUSTOM, TYPES_CUSTOM, NESTED_EFFECTS | MAY_FAIL) \
  X(IN_PARALLEL, "scf.forall.in_parallel", SYNTAX_CUSTOM, TYPES_CUSTOM, TERMINATOR)

#define GML_ST_OPS(X) \
  X(GML_SPACE,         "gml_st.space",         SYNTAX_CUSTOM, TYPES_CUSTOM, PURE) \
  X(GML_TILE,          "gml_st.tile",          SYNTAX_CUSTOM, TYPES_CUSTOM, PURE) \
  X(GML_POINT,         "gml_st.point",         SYNTAX_CUSTOM, TYPES_CUSTOM, PURE) \
  X(GML_COLLAPSE_TILE, "gml_st.collapse_tile", SYNTAX_CUSTOM, TYPES_CUSTOM, PURE) \
  X(GML_SIZE,          "gml_st.size",          SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | MAY_FAIL) \
  X(GML_DIM,           "gml_st.dim",           SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | MAY_FAIL) \
  X(GML_OFFSET,        "gml_st.offset",        SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | MAY_FAIL) \
  X(GML_MATERIALIZE,   "gml_st.materialize",   SYNTAX_CUSTOM, TYPES_CUSTOM, READS | MAY_FAIL) \
  X(GML_PARALLEL,      "gml_st.parallel",      SYNTAX_CUSTOM, TYPES_CUSTOM, NESTED_EFFECTS | MAY_FAIL) \
  X(GML_FOR,           "gml_st.for",           SYNTAX_CUSTOM, TYPES_CUSTOM, NESTED_EFFECTS | MAY_FAIL) \
  X(GML_SET_YIELD,     "gml_st.set_yield",     SYNTAX_CUSTOM, TYPES_CUSTOM, TERMINATOR | MAY_FAIL)

#define AFFINE_OPS(X) \
  X(AFFINE_APPLY, "affine.apply", SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | MAY_FAIL) \
  X(AFFINE_MIN,   "affine.min",   SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | MAY_FAIL) \
  X(AFFINE_MAX,   "affine.max",   SYNTAX_CUSTOM, TYPES_CUSTOM, PURE | MAY_FAIL) \
  X(AFFINE_LOAD,  "affine.load",  SYNTAX_CUSTOM, TYPES_CUSTOM, READS | MAY_FAIL) \
  X(AFFINE_STORE, "affine.store", SYNTAX_CUSTOM, TYPES_CUSTOM, WRITES | MAY_FAIL) \
  X(AFFINE_FOR,   "affine.for",   SYNTAX_CUSTOM, TYPES_CUSTOM, NESTED_EFFECTS) \
  X(AFFINE_IF,    "affine.if",    SYNTAX_CUSTOM, TYPES_CUSTOM, NESTED_EFFECTS) \
  X(AFFINE_YIELD, "affine.yield", SYNTAX_YIELD,  TYPES_CUSTOM, TERMINATOR)

#define STRUCTURED_OPS(X) LINALG_OPS(X) TENSOR_OPS(X) BUFFERIZATION_OPS(X) FORALL_OPS(X) GML_ST_OPS(X) AFFINE_OPS(X)
// clang-format on
