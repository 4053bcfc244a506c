// Holds the descriptors that an object's caller passes to what their types fix, since the code relies on that.
#include "embedded/embedded.h"

#include <stdio.h>

typedef struct {
  FaultRecord *fault;
  int64_t place;
  const char *name;
} Argument;

// `dim` is negative for the offset.
static bool differs(const Argument *argument, const char *what, int dim, int64_t given, int64_t needed) {
  if (needed == ANY_WORD || given == needed) return false;
  char field[32];
  snprintf(field, sizeof field, dim < 0 ? "%s" : "%s %d", what, dim);
  fault_locate(argument->fault, argument->place);
  snprintf(argument->fault->message, FAULT_MESSAGE_BYTES, "%s of %s is %lld, but its type needs %lld", field,
           argument->name, (long long)given, (long long)needed);
  return true;
}

// It wraps round, as compiled code does.
static int64_t row_major_stride(const int64_t *sizes, int rank, int dim) {
  uint64_t stride = 1;
  while (++dim < rank) stride *= (uint64_t)sizes[dim];
  return (int64_t)stride;
}

int descriptor_check(FaultRecord *fault, int64_t place, const char *name, const int64_t *given, const Layout *layout) {
  const Argument argument = {fault, place, name};
  int rank = (int)layout->rank;
  const int64_t *sizes = given + DESCRIPTOR_SIZES, *strides = sizes + rank;
  bool is_empty = false;
  for (int dim = 0; dim < rank; dim++) {
    if (differs(&argument, "size", dim, sizes[dim], layout->words[dim])) return 1;
    is_empty |= !sizes[dim];
  }
  if (is_empty) return 0;
  for (int dim = 0; dim < rank; dim++) {
    int64_t needed = layout->has_strides ? layout->words[rank + dim] : row_major_stride(sizes, rank, dim);
    if (sizes[dim] != 1 && differs(&argument, "stride", dim, strides[dim], needed)) return 1;
  }
  return differs(&argument, "the offset", -1, given[DESCRIPTOR_OFFSET], layout->offset);
}
