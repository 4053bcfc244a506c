// Reference-counted objects, and checked access to their elements. All objects are also on one list, so that a fault
// leaks nothing wherever it happens. An index is checked against its view, and the offset that it gives against the
// buffer, since `memref.reinterpret_cast` can describe memory that is not there.
#include "runtime/interpreter/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Faults

void fail(Interpreter *in, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(in->fault->message, sizeof in->fault->message, format, arguments);
  va_end(arguments);
  longjmp(in->escape, 1);
}

const char *spell_indices(Interpreter *in, const int64_t *indices, int count) {
  Text text = {.arena = in->context->arena};
  text_add(&text, "[");
  for (int i = 0; i < count; i++) text_printf(&text, "%s%" PRId64, i ? ", " : "", indices[i]);
  text_add(&text, "]");
  return text_string(&text);
}

// Objects

void *object_create(Interpreter *in, ObjectKind kind, size_t bytes) {
  Object *object = calloc(1, bytes);
  if (!object) fail(in, "out of memory");
  *object = (Object){.kind = kind, .references = 1, .next = in->objects, .link = &in->objects};
  if (object->next) object->next->link = &object->next;
  in->objects = object;
  return object;
}

static bool buffer_is_ours(const Allocation *buffer) {
  return buffer->origin == ORIGIN_HEAP || buffer->origin == ORIGIN_AUTOMATIC;
}

// Frees the memory. Views of it remain, and fault when they are used.
static void buffer_free(Allocation *buffer) {
  if (buffer->holds_objects)
    for (int64_t i = 0; i < buffer->end; i++) object_release(((RuntimeValue *)buffer->bytes)[i].object);
  if (buffer_is_ours(buffer)) free(buffer->bytes);
  free(buffer->remainders);
  buffer->bytes = NULL;
  buffer->remainders = NULL;
  buffer->first = buffer->end = 0;
  buffer->is_freed = true;
}

void object_release(Object *object) {
  if (!object || --object->references) return;
  if (object->kind == OBJECT_BUFFER) buffer_free((Allocation *)object);
  if (object->kind == OBJECT_BUFFER) object_release((Object *)((Allocation *)object)->owner);
  if (object->kind == OBJECT_ARRAY) object_release(&((ArrayObject *)object)->view.buffer->object);
  *object->link = object->next;
  if (object->next) object->next->link = object->link;
  free(object);
}

void objects_destroy(Interpreter *in) {
  for (Object *object = in->objects, *next; object; object = next) {
    next = object->next;
    if (object->kind == OBJECT_BUFFER && buffer_is_ours((Allocation *)object)) free(((Allocation *)object)->bytes);
    if (object->kind == OBJECT_BUFFER) free(((Allocation *)object)->remainders);
    free(object);
  }
  in->objects = NULL;
}

Allocation *buffer_borrow(Interpreter *in, MemoryOrigin origin, const Type *element, char *bytes) {
  Allocation *buffer = object_create(in, OBJECT_BUFFER, sizeof *buffer);
  buffer->origin = origin;
  buffer->holds_objects = type_is_object(element);
  buffer->element_bytes = buffer->holds_objects ? (int)sizeof(RuntimeValue) : type_bytes(element);
  buffer->bytes = bytes;
  return buffer;
}

Allocation *buffer_retype(Interpreter *in, Allocation *owner, int64_t shift, const Type *element, int64_t count) {
  Allocation *buffer = buffer_borrow(in, ORIGIN_ARGUMENT, element, owner->bytes ? owner->bytes + shift : NULL);
  buffer->owner = owner->owner ? owner->owner : owner;
  object_retain(&buffer->owner->object);
  buffer->is_read_only = owner->is_read_only;
  buffer->end = count;
  return buffer;
}

Remainder *buffer_remainder(Interpreter *in, Allocation *buffer, int64_t offset) {
  if (!buffer->remainders) buffer->remainders = calloc(buffer->end - buffer->first, sizeof(Remainder));
  if (!buffer->remainders) fail(in, "out of memory");
  return &buffer->remainders[offset - buffer->first];
}

// Zeroed room for `count` elements.
static Allocation *buffer_create(Interpreter *in, MemoryOrigin origin, const Type *element, int64_t count) {
  Allocation *buffer = buffer_borrow(in, origin, element, NULL);
  if (count <= PTRDIFF_MAX / buffer->element_bytes) buffer->bytes = calloc(max_int(count, 1), buffer->element_bytes);
  if (!buffer->bytes) fail(in, "out of memory: cannot allocate %" PRId64 " elements", count);
  buffer->end = count;
  return buffer;
}

ArrayObject *array_adopt(Interpreter *in, const StridedView *view) {
  ArrayObject *array = object_create(in, OBJECT_ARRAY, sizeof *array);
  array->view = *view;
  return array;
}

ArrayObject *array_of_view(Interpreter *in, const StridedView *view) {
  object_retain(&view->buffer->object);
  return array_adopt(in, view);
}

static ArrayObject *allocate(Interpreter *in, StridedView *view, MemoryOrigin origin) {
  OffsetRange reach = view_reach(in, view);
  if (reach.first < 0) fail(in, "cannot allocate a memref whose layout has negative offsets");
  view->buffer = buffer_create(in, origin, view->element, reach.end);
  return array_adopt(in, view);
}

ArrayObject *array_create(Interpreter *in, const Type *element, const int64_t *sizes, int rank) {
  StridedView view = view_row_major(in, element, sizes, rank);
  return allocate(in, &view, ORIGIN_AUTOMATIC);
}

ArrayObject *array_of_type(Interpreter *in, const Type *type, const int64_t *dynamic_sizes, MemoryOrigin origin) {
  int64_t sizes[MAX_RANK];
  for (int dim = 0; dim < type->rank; dim++)
    sizes[dim] = type->sizes[dim] == DYNAMIC ? *dynamic_sizes++ : type->sizes[dim];
  StridedView view = view_row_major(in, type->element, sizes, (int)type->rank);
  if (type->offset != DYNAMIC) view.offset = type->offset;
  for (int dim = 0; type->strides && dim < type->rank; dim++)
    if (type->strides[dim] != DYNAMIC) view.strides[dim] = type->strides[dim];
  return allocate(in, &view, origin);
}

// A short text can stand for gigabytes, so the filled part is doubled rather than stored element by element.
static ArrayObject *array_of_splat(Interpreter *in, StridedView *view, Scalar element) {
  ArrayObject *splat = allocate(in, view, ORIGIN_AUTOMATIC);
  const Allocation *buffer = splat->view.buffer;
  int64_t size = view_count(view) * buffer->element_bytes;
  if (size) scalar_store(view->element, buffer->bytes, element);
  for (int64_t filled = buffer->element_bytes; filled < size; filled *= 2)
    memcpy(buffer->bytes + filled, buffer->bytes, min_int(filled, size - filled));
  return splat;
}

ArrayObject *array_of_dense(Interpreter *in, const Attr *dense) {
  StridedView view = view_row_major(in, dense->type->element, dense->type->sizes, (int)dense->type->rank);
  if (dense_is_splat(dense)) return array_of_splat(in, &view, dense_element(dense, 0));
  view.buffer = buffer_borrow(in, ORIGIN_CONSTANT, view.element, (char *)dense->bytes);
  view.buffer->is_read_only = true;
  view.buffer->end = view_count(&view);
  return array_adopt(in, &view);
}

ArrayObject *array_duplicate(Interpreter *in, const StridedView *view) {
  ArrayObject *copy = array_create(in, view->element, view->sizes, view->rank);
  view_copy(in, &copy->view, view);
  return copy;
}

ArrayObject *array_unshare(Interpreter *in, ArrayObject *array) {
  const Allocation *buffer = array_view(in, array)->buffer;
  if (array->object.references == 1 && buffer->object.references == 1 && !buffer->is_read_only) return array;
  ArrayObject *copy = array_duplicate(in, &array->view);
  object_release(&array->object);
  return copy;
}

void array_deallocate(Interpreter *in, const ArrayObject *array) {
  Allocation *buffer = array_view(in, array)->buffer;
  if (buffer->owner) buffer = buffer->owner;
  if (buffer->is_freed) fail(in, "the memref is freed twice");
  if (buffer->origin != ORIGIN_HEAP) fail(in, "cannot free a memref that the program did not allocate on the heap");
  buffer_free(buffer);
}

// Views

static const char *spell_sizes(Interpreter *in, const StridedView *view) {
  return spell_indices(in, view->sizes, view->rank);
}

StridedView view_row_major(Interpreter *in, const Type *element, const int64_t *sizes, int rank) {
  StridedView view = {.element = element, .rank = rank};
  int64_t stride = 1;
  for (int dim = rank - 1; dim >= 0; dim--) {
    view.sizes[dim] = sizes[dim];
    view.strides[dim] = stride;
    if (sizes[dim] < 0) fail(in, "an array cannot have the sizes %s", spell_indices(in, sizes, rank));
    if (__builtin_mul_overflow(stride, sizes[dim], &stride))
      fail(in, "out of memory: an array of sizes %s is too large", spell_indices(in, sizes, rank));
  }
  return view;
}

int64_t view_count(const StridedView *view) {
  int64_t count = 1;
  for (int dim = 0; dim < view->rank; dim++)
    if (__builtin_mul_overflow(count, view->sizes[dim], &count)) count = INT64_MAX;
  return count;
}

OffsetRange view_reach(Interpreter *in, const StridedView *view) {
  OffsetRange reach = {0};
  if (view_count(view) <= 0) return reach;
  reach.first = view->offset;
  bool overflows = __builtin_add_overflow(view->offset, 1, &reach.end);
  for (int dim = 0; dim < view->rank; dim++) {
    int64_t span, *side = view->strides[dim] < 0 ? &reach.first : &reach.end;
    overflows |= __builtin_mul_overflow(view->sizes[dim] - 1, view->strides[dim], &span);
    overflows |= __builtin_add_overflow(*side, span, side);
  }
  if (overflows) fail(in, "the offsets of an array of sizes %s overflow", spell_sizes(in, view));
  return reach;
}

static inline void check_offset(Interpreter *in, const Allocation *buffer, int64_t offset) {
  if (buffer_is_freed(buffer)) fail(in, "the memref is used after it was freed");
  if (offset >= buffer->first && offset < buffer->end) return;
  fail(in,
       "out of bounds: offset %" PRId64 " lies outside the memory behind the memref, which has %" PRId64 " elements",
       offset, buffer->end - buffer->first);
}

void view_check(Interpreter *in, const StridedView *view) {
  OffsetRange reach = view_reach(in, view);
  if (reach.first == reach.end) return;
  check_offset(in, view->buffer, reach.first);
  check_offset(in, view->buffer, reach.end - 1);
}

static bool fits(int64_t actual, int64_t stated) { return stated == DYNAMIC || stated == actual; }

bool view_has_layout(const StridedView *view, const Type *memref) {
  int64_t row_major = 1;
  for (int dim = view->rank - 1; dim >= 0; row_major *= view->sizes[dim--])
    if (view->sizes[dim] > 1 && !fits(view->strides[dim], memref->strides ? memref->strides[dim] : row_major))
      return false;
  return fits(view->offset, memref->offset);
}

void view_check_type(Interpreter *in, const StridedView *view, const Type *type) {
  if (type->rank == UNRANKED) return;
  bool sizes_fit = view->rank == type->rank;
  for (int dim = 0; sizes_fit && dim < view->rank; dim++) sizes_fit = fits(view->sizes[dim], type->sizes[dim]);
  if (!sizes_fit)
    fail(in, "an array of sizes %s does not have the type %s", spell_sizes(in, view), type_spelling(in->context, type));
  if (type->kind == TYPE_MEMREF && view_count(view) && !view_has_layout(view, type))
    fail(in, "a memref with strides %s and offset %" PRId64 " does not have the type %s",
         spell_indices(in, view->strides, view->rank), view->offset, type_spelling(in->context, type));
}

void view_check_same_sizes(Interpreter *in, const StridedView *a, const StridedView *b) {
  if (a->rank != b->rank || memcmp(a->sizes, b->sizes, a->rank * sizeof *a->sizes) != 0)
    fail(in, "the operands must have the same sizes, but have %s and %s", spell_sizes(in, a), spell_sizes(in, b));
}

bool view_contains(const StridedView *view, const int64_t *indices) {
  for (int dim = 0; dim < view->rank; dim++)
    if (indices[dim] < 0 || indices[dim] >= view->sizes[dim]) return false;
  return true;
}

int64_t view_offset(const StridedView *view, const int64_t *indices) {
  uint64_t offset = view->offset;
  for (int dim = 0; dim < view->rank; dim++) offset += (uint64_t)indices[dim] * view->strides[dim];
  return (int64_t)offset;
}

RuntimeValue view_load_at(Interpreter *in, const StridedView *view, int64_t offset) {
  check_offset(in, view->buffer, offset);
  const char *address = view->buffer->bytes + offset * view->buffer->element_bytes;
  if (view->buffer->holds_objects) return *(const RuntimeValue *)address;
  // As in NumPy and in compiled code, any byte but 0 is true.
  return (RuntimeValue){view->element->bits == 1 ? -(*address != 0) : scalar_load(view->element, address)};
}

void view_store_at(Interpreter *in, const StridedView *view, int64_t offset, RuntimeValue value) {
  check_offset(in, view->buffer, offset);
  if (view->buffer->is_read_only) fail(in, "cannot write to a constant");
  char *address = view->buffer->bytes + offset * view->buffer->element_bytes;
  if (!view->buffer->holds_objects) {
    scalar_store(view->element, address, value.scalar);
    if (view->buffer->remainders) buffer_remainder(in, view->buffer, offset)->amount = 0;
    return;
  }
  object_retain(value.object);
  object_release(((RuntimeValue *)address)->object);
  *(RuntimeValue *)address = value;
}

static int64_t checked_offset(Interpreter *in, const StridedView *view, const int64_t *indices) {
  if (!view_contains(view, indices))
    fail(in, "out of bounds: index %s lies outside an array of sizes %s", spell_indices(in, indices, view->rank),
         spell_sizes(in, view));
  return view_offset(view, indices);
}

RuntimeValue view_load(Interpreter *in, const StridedView *view, const int64_t *indices) {
  return view_load_at(in, view, checked_offset(in, view, indices));
}

void view_store(Interpreter *in, const StridedView *view, const int64_t *indices, RuntimeValue value) {
  view_store_at(in, view, checked_offset(in, view, indices), value);
}

void view_fill(Interpreter *in, const StridedView *view, RuntimeValue value) {
  FOR_EACH_ELEMENT (at, view) view_store_at(in, view, view_offset(view, at), value);
}

void view_copy(Interpreter *in, const StridedView *to, const StridedView *from) {
  view_check_same_sizes(in, from, to);
  FOR_EACH_ELEMENT (at, to) {
    int64_t source = view_offset(from, at), target = view_offset(to, at);
    RuntimeValue element = view_load_at(in, from, source);
    Remainder remainder = from->buffer->remainders ? *buffer_remainder(in, from->buffer, source) : (Remainder){0};
    view_store_at(in, to, target, element);
    if (remainder.amount != 0) *buffer_remainder(in, to->buffer, target) = remainder;
  }
}

static bool box_fits(const StridedView *view, const IndexBox *box) {
  bool is_empty = false, is_inside = true;
  for (int dim = 0; dim < box->rank; dim++) {
    if (box->sizes[dim] < 0) return false;
    __int128 first = box->offsets[dim], last = first + (__int128)(box->sizes[dim] - 1) * box->strides[dim];
    is_empty |= box->sizes[dim] == 0;
    is_inside &= first >= 0 && first < view->sizes[dim] && last >= 0 && last < view->sizes[dim];
  }
  return is_empty || is_inside;
}

StridedView view_slice(Interpreter *in, const StridedView *view, const IndexBox *box) {
  if (box->rank != view->rank || !box_fits(view, box))
    fail(in, "out of bounds: the slice with offsets %s, sizes %s and strides %s leaves an array of sizes %s",
         spell_indices(in, box->offsets, box->rank), spell_indices(in, box->sizes, box->rank),
         spell_indices(in, box->strides, box->rank), spell_sizes(in, view));
  StridedView part = *view;
  part.offset = view_offset(view, box->offsets);
  for (int dim = 0; dim < view->rank; dim++) {
    part.sizes[dim] = box->sizes[dim];
    part.strides[dim] = (int64_t)((uint64_t)view->strides[dim] * box->strides[dim]);
  }
  return part;
}

StridedView view_row(Interpreter *in, const StridedView *view, const int64_t *indices, int count) {
  StridedView outer = *view, row = *view;
  outer.rank = count;
  row.rank -= count;
  row.offset = checked_offset(in, &outer, indices);
  memcpy(row.sizes, view->sizes + count, row.rank * sizeof *row.sizes);
  memcpy(row.strides, view->strides + count, row.rank * sizeof *row.strides);
  return row;
}
