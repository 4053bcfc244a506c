// Builds the run-time checks of sizes, slices and indices, with the messages that their faults print.
#include "lowering/checks/checks.h"
#include "lowering/rewrite/rewrite.h"

const char *dimension_phrase(Context *context, const Value *array, int dim, const char *fallback) {
  return arena_printf(context->arena, "dimension %d of %s%s", dim, array->name ? "%" : "",
                      array->name ? array->name : fallback);
}

Value *build_checked_product(Builder *b, const char *name, Value *count, Value *factor) {
  if (!value_equals(count, 1) && !value_equals(factor, 1)) {
    Value *length = build_binary_int(b, OP_MAXUI, build_unary(b, OP_ABSI, factor), 1);
    build_check(b, CMPI_SLE, count, build_binary(b, OP_DIVUI, build_index(b, INT64_MAX), length),
                "'%s' overflows an index: one factor is {0}, and the other leaves room for {1}", name);
  }
  return build_binary(b, OP_MULI, count, factor);
}

void build_fit_checks(Builder *b, Value *part, Value *place) {
  for (int dim = 0; dim < part->type->rank; dim++) {
    Value *size = build_size(b, part, dim);
    build_check(b, CMPI_EQ, size, build_size(b, place, dim), "%s has {0} elements, but its destination has {1}",
                dimension_phrase(b->context, part, dim, "the source"));
  }
}

void build_group_checks(Builder *b, const Op *op, Value *const *expanded, Value *collapsed) {
  const Attr *groups = op_attr(op, "reassociation");
  for (int group = 0, dim = 0; group < groups->count; group++) {
    Value *product = build_index(b, 1);
    for (int end = dim + groups->items[group]->count; dim < end; dim++)
      product = op->kind == OP_TENSOR_EXPAND_SHAPE ? build_checked_product(b, op->name, product, expanded[dim])
                                                   : build_binary(b, OP_MULI, product, expanded[dim]);
    if (op->kind == OP_TENSOR_EXPAND_SHAPE || collapsed->type->sizes[group] != DYNAMIC)
      build_check(b, CMPI_EQ, product, build_size(b, collapsed, group),
                  "'%s' matches {0} elements with %s, which has {1}", op->name,
                  dimension_phrase(b->context, collapsed, group, "the collapsed tensor"));
  }
}

void build_step_checks(Builder *b, const char *name, const LoopNest *nest) {
  for (int dim = 0; dim < nest->rank; dim++)
    if (nest->step[dim].value)
      build_check(b, CMPI_SGT, nest->step[dim].value, build_index(b, 0), "'%s' needs a positive step, but has {0}",
                  name);
}

void build_reach_check(Builder *b, const char *name, const char *what, IndexReach reach) {
  Value *zero = build_index(b, 0);
  if (!value_is_nonnegative(reach.least))
    build_check(b, CMPI_SGE, build_select(b, reach.is_empty, zero, reach.least), zero, "'%s' reaches index {0} in %s",
                name, what);
  Value *needed = build_select(b, reach.is_empty, zero, build_binary_int(b, OP_ADDI, reach.most, 1));
  build_check(b, CMPI_ULE, needed, reach.size, "'%s' needs {0} elements in %s, which has {1}", name, what);
}

// The distance from the first element of a slice to its last, along one dimension.
static Value *build_span(Builder *b, const char *name, Value *size, Value *stride) {
  if (!value_is_nonnegative(size))
    build_check(b, CMPI_SGE, size, build_index(b, 0), "'%s' has the negative size {0}", name);
  return build_checked_product(b, name, build_binary_int(b, OP_ADDI, size, -1), stride);
}

void build_slice_check(Builder *b, const char *name, Value *array, const Slice *slice) {
  Value *is_empty = build_bool(b, false), *zero = build_index(b, 0);
  for (int dim = 0; dim < slice->rank; dim++)
    is_empty = build_binary(b, OP_ORI, is_empty, build_compare(b, CMPI_EQ, build_mixed(b, slice->sizes[dim]), zero));
  for (int dim = 0; dim < slice->rank; dim++) {
    Value *first = build_mixed(b, slice->offsets[dim]), *stride = build_mixed(b, slice->strides[dim]);
    Value *last = build_binary(b, OP_ADDI, first, build_span(b, name, build_mixed(b, slice->sizes[dim]), stride));
    IndexReach reach = {first, last, build_size(b, array, dim), is_empty};
    if (!value_is_nonnegative(stride)) {
      reach.least = build_binary(b, OP_MINSI, first, last);
      reach.most = build_binary(b, OP_MAXSI, first, last);
    }
    build_reach_check(b, name, dimension_phrase(b->context, array, dim, "the whole"), reach);
  }
}

// An argument of a Sair body goes by the name of the memref that the program was given.
const char *memref_phrase(Context *context, const Value *memref) {
  const Op *owner = block_parent(memref->block);
  if (owner && op_has(owner, IN_PROGRAM) && value_is(op_operand(owner, memref->index), OP_FROM_SCALAR))
    memref = op_source(op_operand(owner, memref->index)->op);
  return memref->name ? arena_printf(context->arena, "'%%%s'", memref->name) : "the memref";
}

static void build_named_index_check(Builder *b, Value *memref, int dim, int source_dim, Value *index) {
  build_bounds_check(b, CMPI_ULT, index, build_size(b, memref, dim),
                     "index {0} is out of bounds for dimension %d of %s, whose size is {1}", source_dim,
                     memref_phrase(b->context, memref));
}

void build_index_check(Builder *b, Value *memref, int dim, Value *index) {
  build_named_index_check(b, memref, dim, dim, index);
}

int access_source_dim(const Op *access, int dim) {
  const Attr *dims = op_attr(access, MARK_DIMENSIONS);
  return dims && dims->kind == ATTR_INTS && dim < dims->count ? (int)dims->ints[dim] : dim;
}

// Checks the first `rank` indices of a load or a store.
static void build_index_checks(Builder *b, const Op *access, int rank) {
  for (int dim = 0; dim < rank; dim++)
    build_named_index_check(b, access_memref(access), dim, access_source_dim(access, dim), access_index(access, dim));
}

// A `memref.reinterpret_cast` may describe any memory. It is checked against what the memref behind its views spans,
// but only where it is used: a program may describe a whole block at the end of an array, and then access just the part
// that exists. Positions count elements from the aligned pointer, as offsets do.

// The `count` positions from `first` on. `owner` names their memref in messages.
typedef struct {
  Value *first, *count;
  const char *owner;
} ValidPositions;

// The memref behind a chain of views. The chain stops at a view of bytes, which has a pointer of its own, and at the
// last ranked memref, since an unranked one shows no strides.
static Value *underlying_memref(Value *memref) {
  Value *ranked = NULL;
  for (;; memref = op_source(memref->op)) {
    if (value_is(memref, OP_MEMREF_CAST) && memref->type->rank != UNRANKED) ranked = memref;
    if (!memref->op || !op_has(memref->op, VIEW) || memref->op->kind == OP_BYTE_VIEW)
      return memref->type->rank == UNRANKED && ranked ? ranked : memref;
  }
}

static Value *build_is_empty(Builder *b, const Op *layout, int rank) {
  Value *is_empty = build_bool(b, false), *zero = build_index(b, 0);
  for (int dim = 0; dim < rank; dim++)
    is_empty = build_binary(b, OP_ORI, is_empty, build_compare(b, CMPI_EQ, op_result(layout, 2 + dim), zero));
  return is_empty;
}

// They run from the pointer, or the lowest element if that lies before it, to the highest element.
static ValidPositions build_valid_positions(Builder *b, Value *memref) {
  Value *zero = build_index(b, 0);
  const char *owner = memref_phrase(b->context, memref);
  if (memref->type->rank == UNRANKED) return (ValidPositions){zero, build_element_count(b, memref), owner};
  int rank = (int)memref->type->rank;
  const Op *layout = build_strided_metadata(b, memref);
  Value *lowest = op_result(layout, 1), *highest = lowest;
  for (int dim = 0; dim < rank; dim++) {
    Value *span = build_binary(b, OP_MULI, build_binary_int(b, OP_ADDI, op_result(layout, 2 + dim), -1),
                               op_result(layout, 2 + rank + dim));
    lowest = build_binary(b, OP_ADDI, lowest, build_binary(b, OP_MINSI, span, zero));
    highest = build_binary(b, OP_ADDI, highest, build_binary(b, OP_MAXSI, span, zero));
  }
  lowest = build_binary(b, OP_MINSI, lowest, zero);
  Value *count = build_binary_int(b, OP_ADDI, build_binary(b, OP_SUBI, highest, lowest), 1);
  return (ValidPositions){lowest, build_select(b, build_is_empty(b, layout, rank), zero, count), owner};
}

static void check_position(Builder *b, const ValidPositions *memory, Value *position) {
  build_bounds_check(b, CMPI_ULT, build_binary(b, OP_SUBI, position, memory->first), memory->count,
                     "a view reaches element {0}, which is out of bounds for %s, whose memory has {1}", memory->owner);
}

static void check_element(Builder *b, const ValidPositions *memory, const Op *layout, const Op *access) {
  int rank = (int)access_memref(access)->type->rank;
  Value *position = op_result(layout, 1);
  for (int dim = 0; dim < rank; dim++)
    position = build_binary(b, OP_ADDI, position,
                            build_binary(b, OP_MULI, access_index(access, dim), op_result(layout, 2 + rank + dim)));
  check_position(b, memory, position);
}

// Checks the lowest and highest position of a view. It does so after each dimension, so that neither can wrap round.
static void check_whole(Builder *b, const ValidPositions *memory, const Op *layout) {
  int rank = (layout->result_count - 2) / 2;
  Op *branch = build_if_begin(b, build_binary_int(b, OP_XORI, build_is_empty(b, layout, rank), -1), NULL, 0);
  Value *ends[] = {op_result(layout, 1), op_result(layout, 1)};
  check_position(b, memory, ends[0]);
  for (int dim = 0; dim < rank; dim++) {
    Value *steps = build_binary_int(b, OP_ADDI, op_result(layout, 2 + dim), -1);
    Value *span = build_checked_product(b, "memref.reinterpret_cast", steps, op_result(layout, 2 + rank + dim));
    for (int end = 0; end < 2; end++) {
      ends[end] = build_binary(b, OP_ADDI, ends[end], build_binary_int(b, end ? OP_MAXSI : OP_MINSI, span, 0));
      check_position(b, memory, ends[end]);
    }
  }
  build_if_end(b, branch, NULL);
}

// Whether `op` is a view whose own uses can be checked in its place.
static bool is_plain_view(const Op *op) {
  return op_has(op, VIEW) && op->kind != OP_BYTE_VIEW && op->results->type->rank != UNRANKED;
}

static void check_uses(Context *context, Arena *scratch, const ValidPositions *memory, Value *view,
                       ValueList *pending) {
  OpList users = {0};
  FOR_EACH_USE (use, view) VEC_PUSH(scratch, &users, use->owner);
  Builder after = builder_after(context, view->op);
  const Op *layout = build_strided_metadata(&after, view);
  VEC_EACH (entry, users) {
    Op *user = *entry;
    if (user->kind == OP_DIM || user->kind == OP_RANK || user->kind == OP_REINTERPRET_CAST ||
        user->kind == OP_DEALLOC || user->kind == OP_EXTRACT_STRIDED_METADATA)
      continue;
    Builder b = builder_before(context, op_has(user, IN_PROGRAM) ? op_parent(user) : user);
    if (is_plain_view(user))
      VEC_PUSH(scratch, pending, user->results);
    else if ((user->kind == OP_LOAD || user->kind == OP_STORE) && access_memref(user) == view)
      check_element(&b, memory, layout, user);
    else
      check_whole(&b, memory, layout);
  }
}

// Asserts that whatever is reached through the result of `cast` is memory that exists.
static void check_reinterpreted(Context *context, Op *cast) {
  Builder b = builder_before(context, cast);
  Slice layout = op_slice(cast);
  for (int dim = 0; dim < cast->results->type->rank; dim++)
    build_bounds_check(&b, CMPI_SGE, build_mixed(&b, layout.sizes[dim]), build_index(&b, 0),
                       "a view cannot have the size {0}");
  ValidPositions memory = build_valid_positions(&b, underlying_memref(op_source(cast)));
  Arena *scratch = arena_child(context->arena);
  ValueList pending = {0};
  VEC_PUSH(scratch, &pending, cast->results);
  while (pending.count) check_uses(context, scratch, &memory, VEC_POP(&pending), &pending);
  arena_destroy(scratch);
}

// Inserts an assertion before each op that could otherwise access foreign memory, or divide by zero.
//   memref.load %A[%i]      →      cf.assert (%i <u dim %A);  memref.load %A[%i]

// The first lane is checked first, so the index of the last cannot have wrapped round into bounds.
static void check_consecutive(Builder *b, const Op *access, const Type *vector) {
  int rank = (int)access_memref(access)->type->rank;
  build_index_checks(b, access, rank);
  if (!rank) return;
  Value *last = build_binary_int(b, OP_ADDI, access_index(access, rank - 1), type_element_count(vector) - 1);
  build_index_check(b, access_memref(access), rank - 1, last);
}

// The greatest `start + offsets[l]`, as an unsigned number, over the lanes that `mask` leaves active.
static Value *build_farthest(Builder *b, Value *start, Value *offsets, Value *mask) {
  Value *lanes = build_binary(b, OP_ADDI, build_splat(b, start, lane_count(mask)), offsets);
  return build_across_lanes(b, OP_MAXUI, build_select(b, mask, lanes, build_constant(b, lanes->type, 0)));
}

static void check_masked(Builder *b, const Op *access, Value *mask) {
  Value *memref = access_memref(access);
  int last = (int)memref->type->rank - 1;
  if (last < 0) return;
  build_index_checks(b, access, last);
  Value *lanes = build_ramp(b, type_with_element(b->context, mask->type, type_index(b->context)), 1);
  build_index_check(b, memref, last, build_farthest(b, access_index(access, last), lanes, mask));
}

// The offsets of a gather or a scatter may cross rows, so only the two ends of the array bound them.
static void check_scattered(Builder *b, const Op *access, Value *mask) {
  Value *memref = access_memref(access), *start = build_index(b, 0), *span = build_index(b, 1), *zero = start;
  int rank = (int)memref->type->rank;
  const Op *layout = build_strided_metadata(b, memref);
  Value *is_empty = build_bool(b, false);
  for (int dim = 0; dim < rank; dim++) {
    Value *size = op_result(layout, 2 + dim), *stride = op_result(layout, 2 + rank + dim);
    start = build_binary(b, OP_ADDI, start, build_binary(b, OP_MULI, access_index(access, dim), stride));
    span = build_binary(b, OP_ADDI, span, build_binary(b, OP_MULI, build_binary_int(b, OP_ADDI, size, -1), stride));
    is_empty = build_binary(b, OP_ORI, is_empty, build_compare(b, CMPI_EQ, size, zero));
  }
  Value *offsets = op_operand(access, access->operand_count - 3);
  const Type *indices = type_with_element(b->context, offsets->type, type_index(b->context));
  if (offsets->type != indices) offsets = build_cast(b, OP_INDEX_CAST, offsets, indices);
  span = build_select(b, is_empty, zero, build_binary(b, OP_MAXSI, span, zero));
  build_bounds_check(b, CMPI_ULT, build_farthest(b, start, offsets, mask), span,
                     "element {0} is out of bounds for %s, which spans {1}", memref_phrase(b->context, memref));
}

static void check_lanes(Builder *b, const Op *access) {
  Value *mask = op_operand(access, access->operand_count - 2);
  Op *branch = build_if_begin(b, build_across_lanes(b, OP_ORI, mask), NULL, 0);
  if (access->kind == OP_VECTOR_GATHER || access->kind == OP_VECTOR_SCATTER)
    check_scattered(b, access, mask);
  else
    check_masked(b, access, mask);
  build_if_end(b, branch, NULL);
}

// Transfers are left to codegen, which takes their lanes one by one.
static void check_bounds(Builder *b, Op *op) {
  switch (op->kind) {
  case OP_LOAD:
  case OP_STORE: build_index_checks(b, op, (int)access_memref(op)->type->rank); break;
  case OP_VECTOR_LOAD: check_consecutive(b, op, op->results->type); break;
  case OP_VECTOR_STORE: check_consecutive(b, op, store_value(op)->type); break;
  case OP_VECTOR_MASKEDLOAD:
  case OP_VECTOR_MASKEDSTORE:
  case OP_VECTOR_GATHER:
  case OP_VECTOR_SCATTER: check_lanes(b, op); break;
  case OP_SUBVIEW: {
    Slice slice = op_slice(op);
    build_slice_check(b, op->name, op_source(op), &slice);
    break;
  }
  case OP_REINTERPRET_CAST: check_reinterpreted(b->context, op); break;
  default: break;
  }
}

void insert_bounds_check(Context *context, Op *op) {
  Builder b = builder_before(context, op);
  if (!op->is_in_bounds) check_bounds(&b, op);
  op->is_in_bounds = true;
}

static void check_divisor(Builder *b, Value *divisor) {
  Value *holds = build_compare(b, CMPI_NE, divisor, build_constant(b, divisor->type, 0));
  if (value_equals(holds, -1)) return;
  if (holds->type->kind == TYPE_VECTOR) {
    const Type *flat = type_vector(b->context, holds->type->element, type_element_count(holds->type));
    holds = build_across_lanes(
        b, OP_ANDI, holds->type == flat ? holds : build_simple(b, OP_VECTOR_SHAPE_CAST, &holds, 1, flat)->results);
  }
  build_assert(b, holds, "division by zero");
}

void insert_checks(Context *context, Op *module, bool checks_bounds) {
  Arena *scratch = arena_child(context->arena);
  OpList ops = {0};
  WALK_OPS (op, module) VEC_PUSH(scratch, &ops, op);
  VEC_EACH (entry, ops) {
    Op *op = *entry;
    Builder b = builder_before(context, op);
    if (op_has(op, ELEMENTWISE) && op_own_effects(op)) check_divisor(&b, op_rhs(op));
    if (checks_bounds) insert_bounds_check(context, op);
    op->is_in_bounds = true;
    if (!checks_bounds && op->kind == OP_ASSERT && op_attr(op, MARK_BOUNDS)) op_erase(op);
  }
  arena_destroy(scratch);
}
