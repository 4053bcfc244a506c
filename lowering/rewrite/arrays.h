// Builders for whole arrays. Unless its name says otherwise, each takes tensors and memrefs alike.
#pragma once

#include "sair/dialects/dialects.h"

static inline Mixed mixed_constant(int64_t constant) { return (Mixed){NULL, constant}; }
static inline Mixed mixed_dynamic(Value *value) { return (Mixed){value, DYNAMIC}; }
Value *build_mixed(Builder *b, Mixed mixed);
// Whether the two slices are known to select the same elements.
bool slices_equal(const Slice *a, const Slice *b);
bool slice_is_whole(const Slice *slice, Value *memref);

// The operand of a `memref.alloc` or `memref.alloca` that gives a dynamic size of its result.
Value *allocated_size(const Value *memref, int dim);
// Looks through views and allocations, so that equal sizes tend to be one value.
Value *build_size(Builder *b, Value *array, int dim);
void build_sizes(Builder *b, Value *array, Value **sizes);
// `list[position]`, where both are `index` values; 0 if there is no such entry.
Value *build_list_entry(Builder *b, Value *const *list, int count, Value *position);
// The row-major memref with a tensor's sizes; any other type stays.
const Type *buffer_type(Context *context, const Type *type);
// Faults unless `sizes` are possible for a result of `type`: none is negative, and each static one agrees.
void build_size_checks(Builder *b, const Type *type, Value *const *sizes);
// `tensor.empty` or `memref.alloc`, from a size for every dimension.
Value *build_uninitialized(Builder *b, const Type *type, Value *const *sizes);
Value *build_uninitialized_like(Builder *b, const Type *type, Value *model);

// A private `memref.global` that starts with the elements of `dense`.
Op *build_global(Builder *b, const char *name, const Attr *dense, bool is_constant);
Value *build_get_global(Builder *b, const Attr *symbol, const Type *tensor);

// The slice of all of `array`.
Slice build_whole_slice(Builder *b, Value *array);
// The view that `slice` selects from `memref`, with the sizes of `part`.
const Type *subview_type(Context *context, const Type *memref, const Slice *slice, const Type *part);
// `tensor.extract_slice` or `memref.subview`, with the sizes of `part`. The caller checks a memref's slice.
Value *build_slice(Builder *b, Value *array, const Slice *slice, const Type *part);
// A `memref.reinterpret_cast` that is known to stay inside `memref`. Only the first offset of `layout` counts.
Value *build_reinterpretation(Builder *b, Value *memref, const Type *type, const Slice *layout);
// `kind` is OP_INSERT_SLICE or OP_PARALLEL_INSERT_SLICE.
Op *build_insert_slice(Builder *b, OpKind kind, Value *part, Value *whole, const Slice *slice);
// The same elements, in row-major order, as a tensor of `type`. `sizes` has an entry for every dimension.
Value *build_tensor_reshape(Builder *b, Value *tensor, const Type *type, Value *const *sizes);

// Writes `source`, an array or a scalar, to every element of `init`.
Value *build_assignment(Builder *b, const char *name, Value *source, Value *init);
// The scalar that `op` writes to every element of its only init; null if `op` is no such fill.
Value *filled_scalar(const Op *op);

// The value of `expr`, given those of its dimensions and then its symbols.
Value *build_affine(Builder *b, const AffineExpr *expr, Value *const *operands, int dim_count);
