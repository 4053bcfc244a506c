// The `vector` ops, lane by lane. A lane that is masked off accesses no memory, and so cannot fault.
#include "runtime/interpreter/instructions.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static ArrayObject *create_result(Interpreter *in, const Instruction *self) {
  return array_of_type(in, result_type(self), NULL, ORIGIN_AUTOMATIC);
}

static Scalar lane_of(Interpreter *in, const StridedView *vector, int64_t lane) {
  return view_load_at(in, vector, lane).scalar;
}

// The operands of a load or store, which are `[value,] memref, indices…, [offsets,] [mask, value]`.
typedef struct {
  const StridedView *memref, *offsets, *mask;
  int64_t indices[MAX_RANK];
} VectorOperands;

static VectorOperands vector_operands(Interpreter *in, const Instruction *self) {
  OpKind kind = self->op->kind;
  int next = kind == OP_VECTOR_STORE;
  VectorOperands access = {.memref = operand_view(in, self, next++)};
  operand_scalars(in, self, next, access.memref->rank, access.indices);
  next += access.memref->rank;
  if (kind == OP_VECTOR_GATHER || kind == OP_VECTOR_SCATTER) access.offsets = operand_view(in, self, next++);
  if (next < self->operands.count) access.mask = operand_view(in, self, next);
  return access;
}

// Where a lane lies in the buffer. The lanes of a gather may be anywhere between the memref's first and last element.
static int64_t lane_offset(Interpreter *in, const VectorOperands *access, const StridedView *vector,
                           const int64_t *lane) {
  const StridedView *memref = access->memref;
  if (access->offsets) {
    int64_t offset =
        (int64_t)((uint64_t)view_offset(memref, access->indices) + view_load(in, access->offsets, lane).scalar);
    OffsetRange reach = view_reach(in, memref);
    if (offset >= reach.first && offset < reach.end) return offset;
    fail(in, "out of bounds: a lane's offset, %" PRId64 ", lies outside an array of sizes %s",
         (int64_t)((uint64_t)offset - memref->offset), spell_indices(in, memref->sizes, memref->rank));
  }
  int64_t indices[MAX_RANK];
  for (int dim = 0, along = vector->rank - memref->rank; dim < memref->rank; dim++, along++)
    indices[dim] = (int64_t)((uint64_t)access->indices[dim] + (along < 0 ? 0 : lane[along]));
  return view_row(in, memref, indices, memref->rank).offset;
}

static bool is_active(Interpreter *in, const StridedView *mask, const int64_t *lane) {
  return !mask || view_load(in, mask, lane).scalar;
}

static void run_load(Interpreter *in, const Instruction *self) {
  VectorOperands access = vector_operands(in, self);
  ArrayObject *result =
      access.mask ? array_duplicate(in, operand_view(in, self, self->operands.count - 1)) : create_result(in, self);
  const StridedView *vector = &result->view;
  FOR_EACH_ELEMENT (lane, vector)
    if (is_active(in, access.mask, lane))
      view_store(in, vector, lane, view_load_at(in, access.memref, lane_offset(in, &access, vector, lane)));
  return_array(in, self, result);
}

static void run_store(Interpreter *in, const Instruction *self) {
  VectorOperands access = vector_operands(in, self);
  const StridedView *vector = operand_view(in, self, access.mask ? self->operands.count - 1 : 0);
  FOR_EACH_ELEMENT (lane, vector)
    if (is_active(in, access.mask, lane))
      view_store_at(in, access.memref, lane_offset(in, &access, vector, lane), view_load(in, vector, lane));
}

// The element of `array` that a lane of a transfer stands for. False if the lane is masked off, or lies beyond the end
// of a dimension that is not promised to be in bounds.
static bool transfer_indices(Interpreter *in, const Instruction *self, const StridedView *array, const int64_t *lane,
                             int64_t *indices) {
  bool reads = self->op->kind == OP_VECTOR_TRANSFER_READ, is_inside = true;
  const AffineMap *map = op_attr(self->op, "permutation_map")->affine_map;
  const Attr *in_bounds = op_attr(self->op, "in_bounds");
  int64_t along[MAX_RANK], mask_lane[MAX_RANK] = {0};
  operand_scalars(in, self, reads ? 1 : 2, array->rank, indices);
  for (int dim = 0; dim < array->rank; dim++) along[dim] = -1;
  for (int i = 0; i < map->count; i++) {
    if (map->results[i]->kind != AFFINE_DIM) continue; // A broadcast.
    int64_t dim = map->results[i]->value;
    along[dim] = lane[i];
    indices[dim] = (int64_t)((uint64_t)indices[dim] + lane[i]);
    is_inside &= indices[dim] < array->sizes[dim] || (in_bounds && in_bounds->items[i]->integer);
  }
  Segment mask = op_segment(self->op, 3);
  // A mask has the array's order of dimensions.
  for (int dim = 0, count = 0; dim < array->rank; dim++)
    if (along[dim] >= 0) mask_lane[count++] = along[dim];
  return is_inside && is_active(in, mask.count ? operand_view(in, self, mask.first) : NULL, mask_lane);
}

static void run_transfer_read(Interpreter *in, const Instruction *self) {
  const StridedView *source = operand_view(in, self, 0);
  RuntimeValue padding = operand(in, self, 1 + source->rank);
  ArrayObject *result = create_result(in, self);
  FOR_EACH_ELEMENT (lane, &result->view) {
    int64_t indices[MAX_RANK];
    bool exists = transfer_indices(in, self, source, lane, indices);
    view_store(in, &result->view, lane, exists ? view_load(in, source, indices) : padding);
  }
  return_array(in, self, result);
}

static void run_transfer_write(Interpreter *in, const Instruction *self) {
  const StridedView *vector = operand_view(in, self, 0), *target = operand_destination(in, self, 1, 0);
  FOR_EACH_ELEMENT (lane, vector) {
    int64_t indices[MAX_RANK];
    if (transfer_indices(in, self, target, lane, indices)) view_store(in, target, indices, view_load(in, vector, lane));
  }
}

static void run_broadcast(Interpreter *in, const Instruction *self) {
  ArrayObject *result = create_result(in, self);
  view_fill(in, &result->view, operand(in, self, 0));
  return_array(in, self, result);
}

static void run_shape_cast(Interpreter *in, const Instruction *self) {
  const StridedView *source = operand_view(in, self, 0);
  const Type *type = result_type(self);
  StridedView view = view_row_major(in, type->element, type->sizes, (int)type->rank);
  view.buffer = source->buffer;
  return_array(in, self, array_of_view(in, &view));
}

// The part of `vector` at the position whose dynamic entries start at operand `first`.
static StridedView part_at_position(Interpreter *in, const Instruction *self, int first, const StridedView *vector) {
  int64_t position[MAX_RANK];
  return view_row(in, vector, position, operand_list(in, self, "static_position", first, position));
}

static void run_extract(Interpreter *in, const Instruction *self) {
  StridedView part = part_at_position(in, self, 1, operand_view(in, self, 0));
  return_part(in, self, &part);
}

static void run_insert(Interpreter *in, const Instruction *self) {
  StridedView part = part_at_position(in, self, 2, operand_destination(in, self, 1, 0));
  register_write(in, self->operands.items[0], &part);
}

static void run_shuffle(Interpreter *in, const Instruction *self) {
  const StridedView *left = operand_view(in, self, 0), *right = operand_view(in, self, 1);
  const Attr *mask = op_attr(self->op, "mask");
  ArrayObject *result = create_result(in, self);
  for (int64_t lane = 0, left_count = view_count(left); lane < mask->count; lane++) {
    int64_t from = mask->items[lane]->integer;
    Scalar value = from < left_count ? lane_of(in, left, from) : lane_of(in, right, from - left_count);
    view_store_at(in, &result->view, lane, (RuntimeValue){value});
  }
  return_array(in, self, result);
}

static void run_reduction(Interpreter *in, const Instruction *self) {
  const StridedView *vector = operand_view(in, self, 0);
  bool has_start = self->operands.count > 1;
  Scalar total = has_start ? operand(in, self, 1).scalar : lane_of(in, vector, 0);
  for (int64_t lane = !has_start; lane < view_count(vector); lane++)
    calculation_evaluate(self->detail, (Scalar[]){total, lane_of(in, vector, lane)}, &total);
  return_scalar(in, self, total);
}

static Step *decode_reduction(Arena *arena, Instruction *instruction) {
  const Type *type = result_type(instruction);
  Calculation combine = {vector_reduction_combiner(instruction->op), 0, type, type};
  instruction->detail = ARENA_COPY(arena, Calculation, &combine, 1);
  return run_reduction;
}

static void run_create_mask(Interpreter *in, const Instruction *self) {
  ArrayObject *result = create_result(in, self);
  StridedView set = {.rank = self->operands.count};
  operand_scalars(in, self, 0, set.rank, set.sizes);
  FOR_EACH_ELEMENT (lane, &result->view)
    view_store(in, &result->view, lane, (RuntimeValue){-(Scalar)view_contains(&set, lane)});
  return_array(in, self, result);
}

static void print_lanes(Interpreter *in, const StridedView *vector) {
  fputs("( ", stdout);
  for (int64_t i = 0; i < (vector->rank ? vector->sizes[0] : 1); i++) {
    if (i) fputs(", ", stdout);
    StridedView row = view_row(in, vector, &i, vector->rank > 0);
    if (row.rank)
      print_lanes(in, &row);
    else
      print_scalar(vector->element, lane_of(in, &row, row.offset));
  }
  fputs(" )", stdout);
}

static const char *punctuation_of(const Op *print) {
  static const char *const marks[][2] = {
      {"<no_punctuation>", ""}, {"<comma>", ", "}, {"<open>", "( "}, {"<close>", " )"}};
  const Attr *punctuation = op_attr(print, "punctuation");
  for (int i = 0; punctuation && i < COUNT_OF(marks); i++)
    if (strstr(punctuation->string, marks[i][0])) return marks[i][1];
  return "\n";
}

static void run_print(Interpreter *in, const Instruction *self) {
  if (self->operands.count && self->operands.items[0].is_object)
    print_lanes(in, operand_view(in, self, 0));
  else if (self->operands.count)
    print_scalar(op_source(self->op)->type, operand(in, self, 0).scalar);
  const Attr *text = op_attr(self->op, "stringLiteral");
  fputs(text ? text->string : punctuation_of(self->op), stdout);
}

Step *decode_vector(Decoder *decoder, Instruction *instruction) {
  switch (instruction->op->kind) {
  case OP_VECTOR_LOAD:
  case OP_VECTOR_MASKEDLOAD:
  case OP_VECTOR_GATHER: return run_load;
  case OP_VECTOR_STORE:
  case OP_VECTOR_MASKEDSTORE:
  case OP_VECTOR_SCATTER: return run_store;
  case OP_VECTOR_TRANSFER_READ: return run_transfer_read;
  case OP_VECTOR_TRANSFER_WRITE: return run_transfer_write;
  case OP_VECTOR_BROADCAST: return run_broadcast;
  case OP_VECTOR_SHAPE_CAST: return run_shape_cast;
  case OP_VECTOR_EXTRACT: return run_extract;
  case OP_VECTOR_INSERT: return run_insert;
  case OP_VECTOR_SHUFFLE: return run_shuffle;
  case OP_VECTOR_REDUCTION: return decode_reduction(decoder->arena, instruction);
  case OP_VECTOR_CREATE_MASK: return run_create_mask;
  case OP_VECTOR_PRINT: return run_print;
  default: return NULL;
  }
}
