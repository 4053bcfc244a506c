// What compiled code and its callers agree on, beyond MLIR's conventions. docs/reference/calling.md describes it.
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

// The JIT's form of a checked entry. Each argument is the address of a descriptor, or of a word that holds a scalar.
typedef int32_t JitEntry(FaultRecord *fault, void *results, const void *const *arguments);

// The JIT compiles each group of a graph by itself, and calls it under its name with this prefix.
#define PART_PREFIX "sair.part."

// Numbers a global whose memory the JIT provides, so that all versions of a function share it. The code imports it
// under a name that has the prefix, that number, its bytes and its alignment, as in `sair.shared.0.4096.64`.
#define MARK_SHARED "sair.shared"
#define SHARED_PREFIX "sair.shared."

// Marks the function of a group of a graph, and promises that what it writes overlaps none of its other arguments.
#define MARK_GROUP "sair.group"
// These mark the function that runs once, at load, and the globals that it fills.
#define MARK_AT_LOAD "sair.at_load"
#define MARK_COMPUTED "sair.computed"

// The words of a memref's descriptor. The strides follow the sizes.
enum { DESCRIPTOR_ALLOCATED, DESCRIPTOR_ALIGNED, DESCRIPTOR_OFFSET, DESCRIPTOR_SIZES };
