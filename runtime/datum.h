// Arguments and results of a call, as the interpreter and compiled code both take them.
#pragma once

#include "sair/ir/ir.h"

// A scalar, or a view of an array (a memref or a tensor). The function's type says which, and of what element.
typedef struct {
  Scalar scalar;
  char *data;      // The element whose indices are all 0.
  void *allocated; // Of a result that owns its memory: the caller passes it to `free`. Otherwise null.
  int rank;
  int64_t sizes[MAX_RANK], strides[MAX_RANK]; // Strides count elements.
} Datum;

// Why a call failed. A call writes here and never to a context, so that threads can share one function.
typedef struct {
  Location loc;
  char message[512];
} Fault;
