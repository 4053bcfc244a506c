// Checked access to the elements of a View, and the views that others are made from.
#pragma once

#include "runtime/interpreter/objects.h"

// Has no buffer yet. Fails if a size is negative, or their product overflows.
View view_row_major(Interpreter *in, const Type *element, const int64_t *sizes, int rank);
int64_t view_count(const View *view);

// The least offset that a view touches, and one past the greatest. Both are 0 if it is empty.
typedef struct {
  int64_t first, end;
} Reach;
Reach view_reach(Interpreter *in, const View *view);
// Fails unless every element exists.
void view_check(Interpreter *in, const View *view);
// Whether a view of the rank of `memref` has each stride and offset that this type states.
bool view_has_layout(const View *view, const Type *memref);
// Fails unless the rank, and each size, stride and offset that `type` states, are those of `view`.
void view_check_type(Interpreter *in, const View *view, const Type *type);
void view_check_same_sizes(Interpreter *in, const View *a, const View *b);

bool view_contains(const View *view, const int64_t *indices);
// Unchecked.
int64_t view_offset(const View *view, const int64_t *indices);
// Steps `indices` on in row-major order. False after the last.
bool indices_next(int64_t *indices, const int64_t *sizes, int rank);
// `indices` points at each element of `view` in turn, in row-major order. The interpreter is called `in`.
#define FOR_EACH_INDEX(indices, view)                                                          \
  for (int64_t indices[MAX_RANK] = {0}, indices##_more = view_count(view) > 0; indices##_more; \
       count_step(in), indices##_more = indices_next(indices, (view)->sizes, (view)->rank))

// A load borrows an object from the buffer, and a store gives the buffer a reference of its own.
Slot view_load(Interpreter *in, const View *view, const int64_t *indices);
void view_store(Interpreter *in, const View *view, const int64_t *indices, Slot value);
// The same by offset in the buffer, which for a tensor or vector is the element's number.
Slot view_load_at(Interpreter *in, const View *view, int64_t offset);
void view_store_at(Interpreter *in, const View *view, int64_t offset, Slot value);

void view_fill(Interpreter *in, const View *view, Slot value);
void view_copy(Interpreter *in, const View *to, const View *from);

// Fails if the slice leaves the view.
View view_slice(Interpreter *in, const View *view, const Box *box);
// The part whose first `count` indices are these.
View view_row(Interpreter *in, const View *view, const int64_t *indices, int count);
