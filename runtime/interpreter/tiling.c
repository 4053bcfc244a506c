// gml_st and `scf.forall`: sets of indices, and loops whose iterations each write a part of a tensor. While such a loop
// runs, its results hold what has been written so far. A point is a tile whose sizes are all 1.
#include "runtime/interpreter/instructions.h"

#include <inttypes.h>

static const IndexBox *operand_set(Interpreter *in, const Instruction *self, int index) {
  const TileObject *tile = operand(in, self, index).tile;
  if (!tile) fail(in, "an operand is undefined");
  return &tile->box;
}

static void return_set(Interpreter *in, const Instruction *self, const IndexBox *box) {
  TileObject *tile = object_create(in, OBJECT_PLAIN, sizeof *tile);
  tile->box = *box;
  register_move(in, self->results.items[0], (RuntimeValue){.tile = tile});
}

// `inner` is relative to the tile in operand 0. The result is relative to the root space, as that tile is.
static void return_subset(Interpreter *in, const Instruction *self, IndexBox inner) {
  const IndexBox *outer = operand_set(in, self, 0);
  for (int dim = 0; dim < inner.rank; dim++) {
    inner.offsets[dim] = (int64_t)(outer->offsets[dim] + (uint64_t)outer->strides[dim] * inner.offsets[dim]);
    inner.strides[dim] = (int64_t)((uint64_t)outer->strides[dim] * inner.strides[dim]);
  }
  return_set(in, self, &inner);
}

static void run_space(Interpreter *in, const Instruction *self) {
  IndexBox space = {0};
  space.rank = operand_list(in, self, "static_sizes", 0, space.sizes);
  for (int dim = 0; dim < space.rank; dim++) space.strides[dim] = 1;
  return_set(in, self, &space);
}

static void run_tile(Interpreter *in, const Instruction *self) { return_subset(in, self, operand_box(in, self)); }

static void run_point(Interpreter *in, const Instruction *self) {
  IndexBox point = {.rank = operand_set(in, self, 0)->rank};
  operand_list(in, self, "static_indices", 1, point.offsets);
  for (int dim = 0; dim < point.rank; dim++) point.sizes[dim] = 1;
  return_subset(in, self, point);
}

static void run_collapse_tile(Interpreter *in, const Instruction *self) {
  const IndexBox *tile = operand_set(in, self, 0);
  const Attr *kept = op_attr(self->op, "remaining_dims");
  IndexBox box = {.rank = kept->count};
  for (int dim = 0; dim < box.rank; dim++) {
    box.offsets[dim] = tile->offsets[kept->ints[dim]];
    box.sizes[dim] = tile->sizes[kept->ints[dim]];
    box.strides[dim] = tile->strides[kept->ints[dim]];
  }
  return_set(in, self, &box);
}

static void run_query(Interpreter *in, const Instruction *self) {
  const IndexBox *tile = operand_set(in, self, 0);
  int64_t dim = operand(in, self, 1).scalar;
  if (dim < 0 || dim >= tile->rank) fail(in, "a tile of rank %d has no dimension %" PRId64, tile->rank, dim);
  return_scalar(in, self, self->op->kind == OP_GML_OFFSET ? tile->offsets[dim] : tile->sizes[dim]);
}

static void run_materialize(Interpreter *in, const Instruction *self) {
  StridedView part = view_slice(in, operand_view(in, self, 0), operand_set(in, self, 1));
  return_part(in, self, &part);
}

static void run_loops(Interpreter *in, const Instruction *self, Step *prepare) {
  LoopNest nest = op_loop_nest(self->op);
  int64_t lower[MAX_RANK], upper[MAX_RANK], step[MAX_RANK];
  operand_mixed(in, self, nest.lower, nest.rank, lower);
  operand_mixed(in, self, nest.upper, nest.rank, upper);
  operand_mixed(in, self, nest.step, nest.rank, step);
  SteppedRange ranges[MAX_RANK];
  for (int dim = 0; dim < nest.rank; dim++) ranges[dim] = loop_range(in, lower[dim], upper[dim], step[dim]);
  run_loop_nest(in, self, ranges, nest.rank, prepare);
}

// The last of `registers`: one for each result of the loop.
static const Register *outs_among(const Instruction *loop, Registers registers) {
  return registers.items + registers.count - loop->results.count;
}

static void carry_results(Interpreter *in, const Instruction *self) {
  const Register *arguments = outs_among(self, self->blocks[0]->arguments);
  for (int i = 0; i < self->results.count; i++) {
    register_copy(in, arguments[i], in->slots[self->results.items[i].slot]);
    register_move(in, self->results.items[i], (RuntimeValue){0});
  }
}

static void run_for(Interpreter *in, const Instruction *self) {
  registers_pass(in, self->results.items, outs_among(self, self->operands), self->results.count);
  run_loops(in, self, carry_results);
}

// Every iteration of a parallel loop sees the destinations as they were, so the results start as copies.
static void copy_destinations(Interpreter *in, const Instruction *self, const Register *destinations) {
  for (int i = 0; i < self->results.count; i++) {
    ArrayObject *copy = array_duplicate(in, array_view(in, in->slots[destinations[i].slot].array));
    register_move(in, self->results.items[i], (RuntimeValue){.array = copy});
  }
}

static void run_parallel(Interpreter *in, const Instruction *self) {
  const Instruction *yield = &self->blocks[0]->instructions[self->blocks[0]->count - 1];
  copy_destinations(in, self, yield->operands.items + self->results.count);
  run_loops(in, self, NULL);
}

static void share_outs(Interpreter *in, const Instruction *self) {
  const Register *arguments = outs_among(self, self->blocks[0]->arguments), *outs = outs_among(self, self->operands);
  for (int i = 0; i < self->results.count; i++) register_copy(in, arguments[i], in->slots[outs[i].slot]);
}

static void run_forall(Interpreter *in, const Instruction *self) {
  copy_destinations(in, self, outs_among(self, self->operands));
  run_loops(in, self, share_outs);
}

static void run_in_parallel(Interpreter *in, const Instruction *self) {
  if (self->blocks[0] && self->blocks[0]->count) run_block(in, self->blocks[0]);
}

// Here and in the next step, `detail` holds the registers of the loop's results.
static void run_set_yield(Interpreter *in, const Instruction *self) {
  const Register *results = self->detail;
  for (int i = 0, count = self->operands.count / 3; i < count; i++) {
    if (op_parent(self->op)->kind == OP_GML_FOR) {
      ArrayObject *destination = array_unshare(in, register_take(in, self->operands.items[count + i]).array);
      register_move(in, results[i], (RuntimeValue){.array = destination});
    }
    StridedView part = view_slice(in, &in->slots[results[i].slot].array->view, operand_set(in, self, 2 * count + i));
    register_write(in, self->operands.items[i], &part);
  }
}

static void run_parallel_insert_slice(Interpreter *in, const Instruction *self) {
  const Register *results = self->detail;
  const Value *shared = op_destination(self->op);
  int result = shared->index - (shared->block->arguments.count - block_parent(shared->block)->result_count);
  StridedView part = operand_part(in, self, &in->slots[results[result].slot].array->view, op_source(self->op)->type);
  view_copy(in, &part, operand_view(in, self, 0));
}

static Step *with_results_of(Decoder *decoder, Instruction *instruction, const Op *loop, Step *step) {
  Register *results = ARENA_NEW(decoder->arena, Register, loop->result_count);
  for (int i = 0; i < loop->result_count; i++) results[i] = decoder_register(decoder, op_result(loop, i));
  instruction->detail = results;
  return step;
}

Step *decode_tiling(Decoder *decoder, Instruction *instruction) {
  const Op *parent = op_parent(instruction->op);
  switch (instruction->op->kind) {
  case OP_GML_SPACE: return run_space;
  case OP_GML_TILE: return run_tile;
  case OP_GML_POINT: return run_point;
  case OP_GML_COLLAPSE_TILE: return run_collapse_tile;
  case OP_GML_SIZE:
  case OP_GML_DIM:
  case OP_GML_OFFSET: return run_query;
  case OP_GML_MATERIALIZE: return run_materialize;
  case OP_GML_FOR: return run_for;
  case OP_GML_PARALLEL: return run_parallel;
  case OP_GML_SET_YIELD: return with_results_of(decoder, instruction, parent, run_set_yield);
  case OP_FORALL: return run_forall;
  case OP_IN_PARALLEL: return run_in_parallel;
  case OP_PARALLEL_INSERT_SLICE:
    return with_results_of(decoder, instruction, op_parent(parent), run_parallel_insert_slice);
  default: return NULL;
  }
}
