// The part of DLPack's ABI that a consumer of tensors needs. Debian 12 packages only a version from before 1.0.
#pragma once

#include <stdint.h>

enum { DLPACK_MAJOR_VERSION = 1 };
enum { DLPACK_CPU = 1, DLPACK_CUDA_HOST = 3, DLPACK_ROCM_HOST = 11 }; // The last two are pinned host memory.
enum { DLPACK_INT = 0, DLPACK_UINT = 1, DLPACK_FLOAT = 2, DLPACK_BFLOAT = 4, DLPACK_COMPLEX = 5, DLPACK_BOOL = 6 };
enum { DLPACK_READ_ONLY = 1 << 0, DLPACK_IS_COPIED = 1 << 1 };

typedef struct {
  void *data; // May be null if there are no elements.
  int32_t device_type, device_id;
  int32_t ndim;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides; // Strides count elements, and may be null for row-major order.
  uint64_t byte_offset;
} DLTensor;

// The contents of a capsule named "dltensor". It has no way to say that the tensor is read-only.
typedef struct {
  DLTensor tensor;
  void *manager;
  void (*deleter)(void *self); // May be null.
} DLManagedTensor;

// The contents of a capsule named "dltensor_versioned". Under another major version, only `deleter` may be used.
typedef struct {
  uint32_t major, minor;
  void *manager;
  void (*deleter)(void *self); // May be null.
  uint64_t flags;
  DLTensor tensor;
} DLManagedTensorVersioned;
