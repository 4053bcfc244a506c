// Checked access to arrays. An index is checked against its view, and the offset that it gives against the buffer,
// since `memref.reinterpret_cast` can describe memory that is not there.
#include "runtime/interpreter/views.h"

#include "sair/ir/ir.h"

#include <inttypes.h>
#include <string.h>

static const char *spell_sizes(Interpreter *in, const View *view) { return spell_indices(in, view->sizes, view->rank); }

View view_row_major(Interpreter *in, const Type *element, const int64_t *sizes, int rank) {
  View view = {.element = element, .rank = rank};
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

int64_t view_count(const View *view) {
  int64_t count = 1;
  for (int dim = 0; dim < view->rank; dim++)
    if (__builtin_mul_overflow(count, view->sizes[dim], &count)) count = INT64_MAX;
  return count;
}

Reach view_reach(Interpreter *in, const View *view) {
  Reach reach = {0};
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

void view_check(Interpreter *in, const View *view) {
  Reach reach = view_reach(in, view);
  if (reach.first == reach.end) return;
  check_offset(in, view->buffer, reach.first);
  check_offset(in, view->buffer, reach.end - 1);
}

static bool fits(int64_t actual, int64_t stated) { return stated == DYNAMIC || stated == actual; }

bool view_has_layout(const View *view, const Type *memref) {
  int64_t row_major = 1;
  for (int dim = view->rank - 1; dim >= 0; row_major *= view->sizes[dim--])
    if (view->sizes[dim] > 1 && !fits(view->strides[dim], memref->strides ? memref->strides[dim] : row_major))
      return false;
  return fits(view->offset, memref->offset);
}

void view_check_type(Interpreter *in, const View *view, const Type *type) {
  if (type->rank == UNRANKED) return;
  bool sizes_fit = view->rank == type->rank;
  for (int dim = 0; sizes_fit && dim < view->rank; dim++) sizes_fit = fits(view->sizes[dim], type->sizes[dim]);
  if (!sizes_fit)
    fail(in, "an array of sizes %s does not have the type %s", spell_sizes(in, view), type_spelling(in->context, type));
  if (type->kind == TYPE_MEMREF && view_count(view) && !view_has_layout(view, type))
    fail(in, "a memref with strides %s and offset %" PRId64 " does not have the type %s",
         spell_indices(in, view->strides, view->rank), view->offset, type_spelling(in->context, type));
}

void view_check_same_sizes(Interpreter *in, const View *a, const View *b) {
  if (a->rank != b->rank || memcmp(a->sizes, b->sizes, a->rank * sizeof *a->sizes) != 0)
    fail(in, "the operands must have the same sizes, but have %s and %s", spell_sizes(in, a), spell_sizes(in, b));
}

bool view_contains(const View *view, const int64_t *indices) {
  for (int dim = 0; dim < view->rank; dim++)
    if (indices[dim] < 0 || indices[dim] >= view->sizes[dim]) return false;
  return true;
}

int64_t view_offset(const View *view, const int64_t *indices) {
  uint64_t offset = view->offset;
  for (int dim = 0; dim < view->rank; dim++) offset += (uint64_t)indices[dim] * view->strides[dim];
  return (int64_t)offset;
}

bool indices_next(int64_t *indices, const int64_t *sizes, int rank) {
  for (int dim = rank - 1; dim >= 0; dim--) {
    if (++indices[dim] < sizes[dim]) return true;
    indices[dim] = 0;
  }
  return false;
}

Slot view_load_at(Interpreter *in, const View *view, int64_t offset) {
  check_offset(in, view->buffer, offset);
  const char *address = view->buffer->bytes + offset * view->buffer->element_bytes;
  if (view->buffer->holds_objects) return *(const Slot *)address;
  // As in NumPy and in compiled code, any byte but 0 is true.
  return (Slot){view->element->bits == 1 ? -(*address != 0) : scalar_load(view->element, address)};
}

void view_store_at(Interpreter *in, const View *view, int64_t offset, Slot value) {
  check_offset(in, view->buffer, offset);
  if (view->buffer->is_read_only) fail(in, "cannot write to a constant");
  char *address = view->buffer->bytes + offset * view->buffer->element_bytes;
  if (!view->buffer->holds_objects) {
    scalar_store(view->element, address, value.scalar);
    if (view->buffer->remainders) buffer_remainder(in, view->buffer, offset)->amount = 0;
    return;
  }
  object_retain(value.object);
  object_release(((Slot *)address)->object);
  *(Slot *)address = value;
}

static int64_t checked_offset(Interpreter *in, const View *view, const int64_t *indices) {
  if (!view_contains(view, indices))
    fail(in, "out of bounds: index %s lies outside an array of sizes %s", spell_indices(in, indices, view->rank),
         spell_sizes(in, view));
  return view_offset(view, indices);
}

Slot view_load(Interpreter *in, const View *view, const int64_t *indices) {
  return view_load_at(in, view, checked_offset(in, view, indices));
}

void view_store(Interpreter *in, const View *view, const int64_t *indices, Slot value) {
  view_store_at(in, view, checked_offset(in, view, indices), value);
}

void view_fill(Interpreter *in, const View *view, Slot value) {
  FOR_EACH_INDEX (at, view) view_store_at(in, view, view_offset(view, at), value);
}

void view_copy(Interpreter *in, const View *to, const View *from) {
  view_check_same_sizes(in, from, to);
  FOR_EACH_INDEX (at, to) {
    int64_t source = view_offset(from, at), target = view_offset(to, at);
    Slot element = view_load_at(in, from, source);
    Remainder remainder = from->buffer->remainders ? *buffer_remainder(in, from->buffer, source) : (Remainder){0};
    view_store_at(in, to, target, element);
    if (remainder.amount != 0) *buffer_remainder(in, to->buffer, target) = remainder;
  }
}

static bool box_fits(const View *view, const Box *box) {
  bool is_empty = false, is_inside = true;
  for (int dim = 0; dim < box->rank; dim++) {
    if (box->sizes[dim] < 0) return false;
    __int128 first = box->offsets[dim], last = first + (__int128)(box->sizes[dim] - 1) * box->strides[dim];
    is_empty |= box->sizes[dim] == 0;
    is_inside &= first >= 0 && first < view->sizes[dim] && last >= 0 && last < view->sizes[dim];
  }
  return is_empty || is_inside;
}

View view_slice(Interpreter *in, const View *view, const Box *box) {
  if (box->rank != view->rank || !box_fits(view, box))
    fail(in, "out of bounds: the slice with offsets %s, sizes %s and strides %s leaves an array of sizes %s",
         spell_indices(in, box->offsets, box->rank), spell_indices(in, box->sizes, box->rank),
         spell_indices(in, box->strides, box->rank), spell_sizes(in, view));
  View part = *view;
  part.offset = view_offset(view, box->offsets);
  for (int dim = 0; dim < view->rank; dim++) {
    part.sizes[dim] = box->sizes[dim];
    part.strides[dim] = (int64_t)((uint64_t)view->strides[dim] * box->strides[dim]);
  }
  return part;
}

View view_row(Interpreter *in, const View *view, const int64_t *indices, int count) {
  View outer = *view, row = *view;
  outer.rank = count;
  row.rank -= count;
  row.offset = checked_offset(in, &outer, indices);
  memcpy(row.sizes, view->sizes + count, row.rank * sizeof *row.sizes);
  memcpy(row.strides, view->strides + count, row.rank * sizeof *row.strides);
  return row;
}
