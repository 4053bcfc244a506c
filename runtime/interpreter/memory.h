// The interpreter's values and memory. A value is a scalar or a reference-counted object. A memref, a tensor and a
// vector are all an array object: a strided view of an allocation. Tensors and vectors are row-major, and change only
// while nothing else refers to them. A fault jumps straight back to the call into the interpreter, which frees every
// object.
#pragma once

#include "runtime/runtime.h"

// ---- The state of a call

typedef struct Object Object;
typedef struct ArrayObject ArrayObject;
typedef struct TileObject TileObject;

// One run-time value. Its type says whether it is a scalar or an object; an object that was never set is null.
typedef union {
  Scalar scalar;
  Object *object;
  ArrayObject *array;
  TileObject *tile;
} RuntimeValue;

typedef struct {
  Context *context;    // The call's own, whose arena holds the decoded program.
  Object *objects;     // A list of all that are alive.
  Map globals;         // From a `memref.global` to its array, and from a global tensor to its value.
  RuntimeValue *slots; // The frame of the function that is running.
  const Op *op;        // The op that is running, which a fault points at.
  bool sums_widely;    // Sums keep twice the precision; see sums.c.
  Map totals;          // The loads and stores of wide sums in memory; and the remainder of each init of an `scf.while`.
  int call_depth;
  uintptr_t stack_limit; // No block starts to run below this address.
  unsigned steps;
  Fault *fault;
  jmp_buf escape;
} Interpreter;

// Ends the call with a fault at the current op.
__attribute__((format(printf, 2, 3))) _Noreturn void fail(Interpreter *in, const char *format, ...);
// Every loop counts its steps, so that the caller can stop it.
static inline void count_step(Interpreter *in) {
  if (++in->steps % 256 == 0 && cancel_is_requested()) fail(in, CANCELLED_MESSAGE);
}
// Whatever recurses into a region or a call checks this first.
static inline void check_stack(Interpreter *in) {
  if ((uintptr_t)__builtin_frame_address(0) < in->stack_limit)
    fail(in, "regions and calls are nested too deeply for this thread's stack");
}
// Such as "[3, 4]", for a message.
const char *spell_indices(Interpreter *in, const int64_t *indices, int count);

// The coordinates of a loop or of a Sair dimension: `lower`, `lower + step`, … below `upper`.
typedef struct {
  int64_t lower, upper, step, count;
} SteppedRange;

// `step` is positive. The bounds may lie further apart than `int64_t` can say.
static inline SteppedRange range_make(int64_t lower, int64_t upper, int64_t step) {
  uint64_t count = upper > lower ? ((uint64_t)upper - lower - 1) / step + 1 : 0;
  return (SteppedRange){lower, upper, step, count > INT64_MAX ? INT64_MAX : (int64_t)count};
}

static inline int64_t range_coordinate(const SteppedRange *range, int64_t position) {
  return (int64_t)(range->lower + (uint64_t)position * range->step);
}

// ---- Objects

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
} MemoryOrigin;

// The low part of a wide sum; see sums.c.
typedef struct {
  Scalar total;  // The remainder counts only while the sum continues from this value.
  double amount; // What rounding has kept out of the total.
} Remainder;

typedef struct Allocation {
  Object object;
  struct Allocation *owner; // The allocation whose bytes this one reads as another type, if any.
  MemoryOrigin origin;
  bool holds_objects, is_read_only, is_freed;
  int element_bytes;
  char *bytes;           // Where offset 0 lies.
  int64_t first, end;    // The offsets that exist, in elements.
  Remainder *remainders; // One for each element, once a sum has been kept here.
} Allocation;

typedef struct {
  Allocation *buffer;
  const Type *element;
  int rank;
  int64_t offset, sizes[MAX_RANK], strides[MAX_RANK];
} StridedView;

struct ArrayObject {
  Object object;
  StridedView view;
};

// Along each dimension, the indices `offset + stride * i` for `i` below `size`.
typedef struct {
  int rank;
  int64_t offsets[MAX_RANK], sizes[MAX_RANK], strides[MAX_RANK];
} IndexBox;

struct TileObject {
  Object object;
  IndexBox box;
};

static inline bool type_is_object(const Type *type) {
  return type_is_shaped(type) || type->kind == TYPE_TILE || type->kind == TYPE_POINT;
}

// A zeroed object with one reference. `bytes` includes the header that it starts with.
void *object_create(Interpreter *in, ObjectKind kind, size_t bytes);
// These two accept null.
static inline void object_retain(Object *object) {
  if (object) object->references++;
}
void object_release(Object *object);
// Frees all objects at the end of a call, whatever refers to them.
void objects_destroy(Interpreter *in);

// An allocation over memory that belongs to someone else.
Allocation *buffer_borrow(Interpreter *in, MemoryOrigin origin, const Type *element, char *bytes);

// `count` elements in the bytes of `owner`, from `shift` on.
Allocation *buffer_retype(Interpreter *in, Allocation *owner, int64_t shift, const Type *element, int64_t count);
Remainder *buffer_remainder(Interpreter *in, Allocation *buffer, int64_t offset);
static inline bool buffer_is_freed(const Allocation *buffer) {
  return (buffer->owner ? buffer->owner : buffer)->is_freed;
}

// Takes a new reference to the buffer of `view`.
ArrayObject *array_of_view(Interpreter *in, const StridedView *view);
// Takes over the caller's reference to the buffer of `view`.
ArrayObject *array_adopt(Interpreter *in, const StridedView *view);
// Zeroed and row-major.
ArrayObject *array_create(Interpreter *in, const Type *element, const int64_t *sizes, int rank);
// An array of `type`, with a dynamic size for each `?`.
ArrayObject *array_of_type(Interpreter *in, const Type *type, const int64_t *dynamic_sizes, MemoryOrigin origin);
ArrayObject *array_of_dense(Interpreter *in, const Attr *dense);
// A row-major copy.
ArrayObject *array_duplicate(Interpreter *in, const StridedView *view);
// Copy on write: trades a reference to a tensor or vector for one to an equal array that may be written.
ArrayObject *array_unshare(Interpreter *in, ArrayObject *array);
// For `memref.dealloc` and `sair.free`.
void array_deallocate(Interpreter *in, const ArrayObject *array);

// Fails for a memref that was never given a value.
static inline const StridedView *array_view(Interpreter *in, const ArrayObject *array) {
  if (!array) fail(in, "an operand is undefined");
  return &array->view;
}

// ---- Views

// A view without a buffer yet. Fails if a size is negative, or their product overflows.
StridedView view_row_major(Interpreter *in, const Type *element, const int64_t *sizes, int rank);
int64_t view_count(const StridedView *view);

// The least offset that a view covers, and one past the greatest. Both are 0 if it is empty.
typedef struct {
  int64_t first, end;
} OffsetRange;
OffsetRange view_reach(Interpreter *in, const StridedView *view);
// Fails unless every element exists.
void view_check(Interpreter *in, const StridedView *view);
// Whether a view of the rank of `memref` has each stride and offset that this type states.
bool view_has_layout(const StridedView *view, const Type *memref);
// Fails unless the rank, and each size, stride and offset that `type` states, are those of `view`.
void view_check_type(Interpreter *in, const StridedView *view, const Type *type);
void view_check_same_sizes(Interpreter *in, const StridedView *a, const StridedView *b);

bool view_contains(const StridedView *view, const int64_t *indices);
// The indices are not checked.
int64_t view_offset(const StridedView *view, const int64_t *indices);
// `indices` points at each element of `view` in turn, in row-major order. The interpreter is called `in`.
#define FOR_EACH_ELEMENT(indices, view)                                                        \
  for (int64_t indices[MAX_RANK] = {0}, indices##_more = view_count(view) > 0; indices##_more; \
       count_step(in), indices##_more = index_advance(indices, (view)->sizes, (view)->rank))

// A load borrows an object from the buffer, and a store gives the buffer a reference of its own.
RuntimeValue view_load(Interpreter *in, const StridedView *view, const int64_t *indices);
void view_store(Interpreter *in, const StridedView *view, const int64_t *indices, RuntimeValue value);
// The same by offset in the buffer, which for a tensor or vector is the element's row-major number.
RuntimeValue view_load_at(Interpreter *in, const StridedView *view, int64_t offset);
void view_store_at(Interpreter *in, const StridedView *view, int64_t offset, RuntimeValue value);

void view_fill(Interpreter *in, const StridedView *view, RuntimeValue value);
void view_copy(Interpreter *in, const StridedView *to, const StridedView *from);

// Fails if the slice leaves the view.
StridedView view_slice(Interpreter *in, const StridedView *view, const IndexBox *box);
// The part of `view` whose first `count` indices are fixed to `indices`.
StridedView view_row(Interpreter *in, const StridedView *view, const int64_t *indices, int count);
