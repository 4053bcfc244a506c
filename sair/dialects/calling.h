// What compiled code and its callers agree on, beyond MLIR's conventions. docs/calling.md describes it for users.
#pragma once

#include <stdint.h>

// Put before a function's name, these give its entry in MLIR's C interface, and its checked entry.
#define C_INTERFACE_PREFIX "_mlir_ciface_"
#define CHECKED_PREFIX "_sair_checked_"

// A checked entry takes a pointer to this, a pointer to its results if it has any, and then the arguments of the C
// interface. It returns 0, or fills this in and returns 1.
enum { FAULT_MESSAGE_BYTES = 512 };
typedef struct {
  int32_t line, column;
  char message[FAULT_MESSAGE_BYTES];
} FaultRecord;

// The words of a memref's descriptor. The strides follow the sizes.
enum { DESCRIPTOR_ALLOCATED, DESCRIPTOR_ALIGNED, DESCRIPTOR_OFFSET, DESCRIPTOR_SIZES };
