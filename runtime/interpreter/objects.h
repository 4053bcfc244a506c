// What the interpreter keeps on the heap, with reference counts. A memref, a tensor and a vector are all an Array: a
// view of a Buffer. Tensors and vectors are row-major, and change only while nothing else refers to them.
#pragma once

#include "runtime/interpreter/state.h"

typedef enum { OBJECT_PLAIN, OBJECT_BUFFER, OBJECT_ARRAY } ObjectKind;

struct Object {
  ObjectKind kind;
  int64_t references;
  Object *next, **link;
};

typedef enum {
  ORIGIN_ARGUMENT, // The caller's memory.
  ORIGIN_CONSTANT, // An attribute's bytes.
  ORIGIN_HEAP,     // The program may free it.
  ORIGIN_AUTOMATIC // It ends with its last reference.
} Origin;

// Of a wide sum (sums.h).
typedef struct {
  Scalar total;  // The remainder counts only while the sum goes on from this.
  double amount; // What rounding has kept out of the total.
} Remainder;

typedef struct Allocation {
  Object object;
  struct Allocation *owner; // Whose bytes this reads as another type, if any.
  Origin origin;
  bool holds_objects, is_read_only, is_freed;
  int element_bytes;
  char *bytes;           // Where offset 0 lies.
  int64_t first, end;    // The offsets that exist, in elements.
  Remainder *remainders; // One for each, once a sum has been kept here.
} Allocation;

typedef struct {
  Allocation *buffer;
  const Type *element;
  int rank;
  int64_t offset, sizes[MAX_RANK], strides[MAX_RANK];
} View;

struct Array {
  Object object;
  View view;
};

// Along each dimension, the indices `offset + stride * i` for `i` below `size`.
typedef struct {
  int rank;
  int64_t offsets[MAX_RANK], sizes[MAX_RANK], strides[MAX_RANK];
} Box;

struct Tile {
  Object object;
  Box box;
};

static inline bool type_is_object(const Type *type) {
  return type_is_shaped(type) || type->kind == TYPE_TILE || type->kind == TYPE_POINT;
}

// Zeroed, with one reference. `bytes` counts the Object that it starts with.
void *object_create(Interpreter *in, ObjectKind kind, size_t bytes);
// These two accept null.
static inline void object_retain(Object *object) {
  if (object) object->references++;
}
void object_release(Object *object);
// Frees what is left at the end of a call, whatever refers to it.
void objects_destroy(Interpreter *in);

// Memory that belongs to someone else.
Allocation *buffer_borrow(Interpreter *in, Origin origin, const Type *element, char *bytes);

// `count` elements in the bytes of `owner`, from `shift` on.
Allocation *buffer_retype(Interpreter *in, Allocation *owner, int64_t shift, const Type *element, int64_t count);
Remainder *buffer_remainder(Interpreter *in, Allocation *buffer, int64_t offset);
static inline bool buffer_is_freed(const Allocation *buffer) {
  return (buffer->owner ? buffer->owner : buffer)->is_freed;
}

// Refers to the buffer of `view`.
Array *array_of_view(Interpreter *in, const View *view);
// Takes over the reference to the buffer of `view`.
Array *array_adopt(Interpreter *in, const View *view);
// Zeroed and row-major.
Array *array_create(Interpreter *in, const Type *element, const int64_t *sizes, int rank);
// An array of `type`, with a dynamic size for each `?`.
Array *array_of_type(Interpreter *in, const Type *type, const int64_t *dynamic_sizes, Origin origin);
Array *array_of_dense(Interpreter *in, const Attr *dense);
// A row-major copy.
Array *array_duplicate(Interpreter *in, const View *view);
// Trades a reference to a tensor or vector for one to an equal array that may be written.
Array *array_unshare(Interpreter *in, Array *array);
// For `memref.dealloc` and `sair.free`.
void array_deallocate(Interpreter *in, const Array *array);

// Fails for a memref that was never given a value.
static inline const View *array_view(Interpreter *in, const Array *array) {
  if (!array) fail(in, "an operand is undefined");
  return &array->view;
}
