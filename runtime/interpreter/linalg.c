// The linalg ops. At each point of the loops, in lexicographic order: read each operand at its map, run the body, and
// write what it yields to the inits at theirs.
#include "runtime/interpreter/instructions.h"

#include <inttypes.h>

typedef struct {
  Linalg linalg;
  int counters; // The slot of the first loop's counter.
} DecodedLinalg;

// The array that an operand stands for, which for a tensor init is the result. Null for a scalar input.
static const StridedView *nest_operand(Interpreter *in, const Instruction *self, const Linalg *linalg, int index) {
  const Type *type = op_operand(self->op, index)->type;
  if (type->kind != TYPE_MEMREF && type->kind != TYPE_TENSOR) return NULL;
  bool is_result = type->kind == TYPE_TENSOR && index >= linalg->input_count;
  return is_result ? &in->slots[self->results.items[index - linalg->input_count].slot].array->view
                   : operand_view(in, self, index);
}

static StridedView loop_space(Interpreter *in, const Instruction *self, const Linalg *linalg) {
  StridedView space = {.rank = linalg->loop_count};
  for (int loop = 0; loop < space.rank; loop++) {
    OperandDim source = linalg_extent_source(linalg, loop);
    space.sizes[loop] = nest_operand(in, self, linalg, source.operand)->sizes[source.dim];
  }
  return space;
}

static void check_extents(Interpreter *in, const StridedView *view, int index, const AffineMap *map,
                          const StridedView *space) {
  for (int dim = 0; dim < map->count; dim++) {
    const AffineExpr *expr = map->results[dim];
    if (expr->kind == AFFINE_DIM && view->sizes[dim] != space->sizes[expr->value])
      fail(in, "dimension %d of operand %d has size %" PRId64 ", but its loop has extent %" PRId64, dim, index,
           view->sizes[dim], space->sizes[expr->value]);
  }
}

static bool is_summed(const DecodedBlock *body, int operand) {
  VEC_EACH (init, body->summed_inits)
    if (*init == operand) return true;
  return false;
}

static void run_point(Interpreter *in, const Instruction *self, const Linalg *linalg, const int64_t *point) {
  const DecodedBlock *body = self->blocks[0];
  int64_t indices[MAX_RANK];
  for (int i = 0; i < body->arguments.count; i++) {
    const StridedView *view = nest_operand(in, self, linalg, i);
    affine_evaluate(in, linalg->maps[i], point, indices);
    register_copy(in, body->arguments.items[i],
                  view ? (is_summed(body, i) ? total_load : view_load)(in, view, indices) : operand(in, self, i));
  }
  const Register *yielded = run_block(in, body)->results.items;
  for (int i = linalg->input_count; i < self->operands.count; i++) {
    affine_evaluate(in, linalg->maps[i], point, indices);
    (is_summed(body, i) ? total_store : view_store)(in, nest_operand(in, self, linalg, i), indices,
                                                    in->slots[yielded++->slot]);
  }
}

static void run_nest(Interpreter *in, const Instruction *self) {
  const DecodedLinalg *nest = self->detail;
  const Linalg *linalg = &nest->linalg;
  for (int i = 0; i < self->results.count; i++) operand_destination(in, self, linalg->input_count + i, i);
  StridedView space = loop_space(in, self, linalg);
  for (int i = 0; i < self->operands.count; i++)
    check_extents(in, nest_operand(in, self, linalg, i), i, linalg->maps[i], &space);
  FOR_EACH_ELEMENT (point, &space) {
    for (int loop = 0; loop < space.rank; loop++) in->slots[nest->counters + loop].scalar = point[loop];
    run_point(in, self, linalg, point);
  }
}

static void run_index(Interpreter *in, const Instruction *self) {
  return_scalar(in, self, in->slots[*(const int *)self->detail].scalar);
}

static Scalar calculate(OpKind kind, const Type *type, Scalar a, Scalar b) {
  Scalar result = 0;
  calculation_evaluate(&(Calculation){kind, 0, type, type}, (Scalar[]){a, b}, &result);
  return result;
}

// Both views have one dimension.
static void softmax_line(Interpreter *in, const StridedView *to, const StridedView *from) {
  const Type *type = to->element;
  Scalar greatest = view_load_at(in, from, from->offset).scalar, sum = 0;
  Remainder remainder = {0};
  FOR_EACH_ELEMENT (at, from) greatest = calculate(OP_MAXIMUMF, type, greatest, view_load(in, from, at).scalar);
  FOR_EACH_ELEMENT (at, from) {
    Scalar power = calculate(OP_EXP, type, calculate(OP_SUBF, type, view_load(in, from, at).scalar, greatest), 0);
    sum = in->sums_widely ? add_widely(type, sum, power, &remainder) : calculate(OP_ADDF, type, sum, power);
    view_store(in, to, at, (RuntimeValue){power});
  }
  FOR_EACH_ELEMENT (at, to)
    view_store(in, to, at, (RuntimeValue){calculate(OP_DIVF, type, view_load(in, to, at).scalar, sum)});
}

static StridedView line_through(const StridedView *view, const int64_t *start, int dim) {
  return (StridedView){view->buffer,       view->element,       1, view_offset(view, start),
                       {view->sizes[dim]}, {view->strides[dim]}};
}

static void run_softmax(Interpreter *in, const Instruction *self) {
  const StridedView *input = operand_view(in, self, 0), *output = operand_destination(in, self, 1, 0);
  view_check_same_sizes(in, input, output);
  int dim = (int)op_int_attr(self->op, "dimension", 0);
  FOR_EACH_ELEMENT (start, input) {
    if (start[dim]) continue;
    StridedView to = line_through(output, start, dim), from = line_through(input, start, dim);
    softmax_line(in, &to, &from);
  }
}

static Step *decode_nest(Decoder *decoder, Instruction *instruction) {
  DecodedLinalg nest = {linalg_of(decoder->in->context, instruction->op), decoder_counters(decoder, instruction->op)};
  instruction->detail = ARENA_COPY(decoder->arena, DecodedLinalg, &nest, 1);
  return run_nest;
}

static Step *decode_index(Decoder *decoder, Instruction *instruction) {
  int slot = decoder_counters(decoder, linalg_enclosing(instruction->op)) + linalg_index_loop(instruction->op);
  instruction->detail = ARENA_COPY(decoder->arena, int, &slot, 1);
  return run_index;
}

Step *decode_linalg(Decoder *decoder, Instruction *instruction) {
  if (op_is_linalg(instruction->op)) return decode_nest(decoder, instruction);
  if (instruction->op->kind == OP_LINALG_INDEX) return decode_index(decoder, instruction);
  return instruction->op->kind == OP_LINALG_SOFTMAX ? run_softmax : NULL;
}
