// Reference-counted objects. All are on one list as well, so that a fault leaks nothing, wherever it strikes.
#include "runtime/interpreter/objects.h"

#include "runtime/interpreter/views.h"
#include "sair/support/support.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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

// Gives back the memory. Views of it stay, and fault when they are used.
static void buffer_free(Allocation *buffer) {
  if (buffer->holds_objects)
    for (int64_t i = 0; i < buffer->end; i++) object_release(((Slot *)buffer->bytes)[i].object);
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
  if (object->kind == OBJECT_ARRAY) object_release(&((Array *)object)->view.buffer->object);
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

Allocation *buffer_borrow(Interpreter *in, Origin origin, const Type *element, char *bytes) {
  Allocation *buffer = object_create(in, OBJECT_BUFFER, sizeof *buffer);
  buffer->origin = origin;
  buffer->holds_objects = type_is_object(element);
  buffer->element_bytes = buffer->holds_objects ? (int)sizeof(Slot) : type_bytes(element);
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
static Allocation *buffer_create(Interpreter *in, Origin origin, const Type *element, int64_t count) {
  Allocation *buffer = buffer_borrow(in, origin, element, NULL);
  if (count <= PTRDIFF_MAX / buffer->element_bytes) buffer->bytes = calloc(max_int(count, 1), buffer->element_bytes);
  if (!buffer->bytes) fail(in, "out of memory: cannot allocate %" PRId64 " elements", count);
  buffer->end = count;
  return buffer;
}

Array *array_adopt(Interpreter *in, const View *view) {
  Array *array = object_create(in, OBJECT_ARRAY, sizeof *array);
  array->view = *view;
  return array;
}

Array *array_of_view(Interpreter *in, const View *view) {
  object_retain(&view->buffer->object);
  return array_adopt(in, view);
}

static Array *allocate(Interpreter *in, View *view, Origin origin) {
  Reach reach = view_reach(in, view);
  if (reach.first < 0) fail(in, "cannot allocate a memref whose layout has negative offsets");
  view->buffer = buffer_create(in, origin, view->element, reach.end);
  return array_adopt(in, view);
}

Array *array_create(Interpreter *in, const Type *element, const int64_t *sizes, int rank) {
  View view = view_row_major(in, element, sizes, rank);
  return allocate(in, &view, ORIGIN_AUTOMATIC);
}

Array *array_of_type(Interpreter *in, const Type *type, const int64_t *dynamic_sizes, Origin origin) {
  int64_t sizes[MAX_RANK];
  for (int dim = 0; dim < type->rank; dim++)
    sizes[dim] = type->sizes[dim] == DYNAMIC ? *dynamic_sizes++ : type->sizes[dim];
  View view = view_row_major(in, type->element, sizes, (int)type->rank);
  if (type->offset != DYNAMIC) view.offset = type->offset;
  for (int dim = 0; type->strides && dim < type->rank; dim++)
    if (type->strides[dim] != DYNAMIC) view.strides[dim] = type->strides[dim];
  return allocate(in, &view, origin);
}

// A short text can stand for gigabytes, so the filled part is doubled instead of stored element by element.
static Array *array_of_splat(Interpreter *in, View *view, Scalar element) {
  Array *splat = allocate(in, view, ORIGIN_AUTOMATIC);
  const Allocation *buffer = splat->view.buffer;
  int64_t size = view_count(view) * buffer->element_bytes;
  if (size) scalar_store(view->element, buffer->bytes, element);
  for (int64_t filled = buffer->element_bytes; filled < size; filled *= 2)
    memcpy(buffer->bytes + filled, buffer->bytes, min_int(filled, size - filled));
  return splat;
}

Array *array_of_dense(Interpreter *in, const Attr *dense) {
  View view = view_row_major(in, dense->type->element, dense->type->sizes, (int)dense->type->rank);
  if (dense_is_splat(dense)) return array_of_splat(in, &view, dense_element(dense, 0));
  view.buffer = buffer_borrow(in, ORIGIN_CONSTANT, view.element, (char *)dense->bytes);
  view.buffer->is_read_only = true;
  view.buffer->end = view_count(&view);
  return array_adopt(in, &view);
}

Array *array_duplicate(Interpreter *in, const View *view) {
  Array *copy = array_create(in, view->element, view->sizes, view->rank);
  view_copy(in, &copy->view, view);
  return copy;
}

Array *array_unshare(Interpreter *in, Array *array) {
  const Allocation *buffer = array_view(in, array)->buffer;
  if (array->object.references == 1 && buffer->object.references == 1 && !buffer->is_read_only) return array;
  Array *copy = array_duplicate(in, &array->view);
  object_release(&array->object);
  return copy;
}

void array_deallocate(Interpreter *in, const Array *array) {
  Allocation *buffer = array_view(in, array)->buffer;
  if (buffer->owner) buffer = buffer->owner;
  if (buffer->is_freed) fail(in, "the memref is freed twice");
  if (buffer->origin != ORIGIN_HEAP) fail(in, "cannot free a memref that the program did not allocate on the heap");
  buffer_free(buffer);
}
