#include "lowering/import/tiling.h"

#include "lowering/import/arrays.h"
#include "lowering/import/checks.h"
#include "lowering/import/ops.h"
#include "sair/analysis/linear.h"

static Linear mixed_form(Mixed mixed) {
  return mixed.value ? linear_of(mixed.value) : (Linear){.constant = mixed.constant};
}

static bool form_difference(Value *left, Value *right, Linear *difference) {
  Linear subtrahend = linear_of(right);
  *difference = linear_of(left);
  return linear_add(difference, &subtrahend, -1);
}

// Whether `value` is an `arith.select` that picks the lesser of its choices: `i + 4 > n ? n - i : 4`.
static bool selects_lesser(const Value *value) {
  if (!value_is(value, OP_SELECT) || !value_is(op_operand(value->op, 0), OP_CMPI)) return false;
  const Op *compare = op_operand(value->op, 0)->op;
  int predicate = compare_predicate(compare), lesser = predicate == CMPI_SGT || predicate == CMPI_SGE;
  Linear compared, chosen;
  int64_t distance;
  return predicate >= CMPI_SLT && predicate <= CMPI_SGE &&
         form_difference(op_operand(compare, lesser), op_operand(compare, !lesser), &compared) &&
         form_difference(op_operand(value->op, 1), op_operand(value->op, 2), &chosen) &&
         linear_distance(&compared, &chosen, &distance) && distance == 0;
}

// Whether `size` is at most `rate * step`.
static bool fits_step(Mixed size, int64_t rate, Mixed step) {
  Linear excess = mixed_form(size), step_form = mixed_form(step);
  if (!excess.count && excess.constant <= 1) return true;
  return linear_add(&excess, &step_form, -rate) && linear_max(&excess) <= 0;
}

// Whether dimension `dim` of the slice moves on by at least its own length whenever loop `loop` does.
static bool separates_loop(const Op *forall, int loop, const Slice *slice, int dim) {
  Linear offset = mixed_form(slice->offsets[dim]);
  int64_t rate = linear_remove(&offset, block_argument(op_body(forall), loop));
  if (rate == 0 || rate == INT64_MIN || slice->strides[dim].constant != 1) return false;
  for (int i = 0; i < offset.count; i++)
    if (op_defines_inside(forall, offset.terms[i].value)) return false;
  rate = rate < 0 ? -rate : rate;
  Mixed size = slice->sizes[dim], step = op_loop_nest(forall).step[loop];
  if (!size.value || !selects_lesser(size.value)) return fits_step(size, rate, step);
  return fits_step(mixed_dynamic(op_operand(size.value->op, 1)), rate, step) ||
         fits_step(mixed_dynamic(op_operand(size.value->op, 2)), rate, step);
}

bool iterations_are_disjoint(const Op *forall, const Slice *slice) {
  for (int loop = 0, rank = op_loop_nest(forall).rank; loop < rank; loop++) {
    int dim = 0;
    while (dim < slice->rank && !separates_loop(forall, loop, slice, dim)) dim++;
    if (dim == slice->rank) return false;
  }
  return true;
}

bool reads_only_slice(const Op *op, const Slice *slice) {
  if (op->kind != OP_EXTRACT_SLICE && op->kind != OP_TENSOR_EXTRACT) return false;
  Slice read = op->kind == OP_EXTRACT_SLICE ? op_slice(op) : *slice;
  for (int dim = 0; op->kind == OP_TENSOR_EXTRACT && dim < slice->rank; dim++) {
    read.offsets[dim] = mixed_dynamic(op_operand(op, 1 + dim));
    read.sizes[dim] = mixed_constant(1);
  }
  return slices_equal(&read, slice);
}

// An iteration of `scf.forall` may read a shared tensor in place only where it alone will write. Any other read must
// not see the writes of other iterations, so it goes to the init.
static void isolate_shared_tensor(Op *forall, Value *shared, Value *init) {
  const Op *insert = NULL;
  int insert_count = 0;
  FOR_EACH_USE (use, shared)
    if (use->owner->kind == OP_PARALLEL_INSERT_SLICE && use_index(use) == 1) insert = use->owner, insert_count++;
  Slice own = insert ? op_slice(insert) : (Slice){0};
  FOR_EACH_USE (use, shared) {
    bool is_insert = use->owner->block == forall_inserts(forall) && use_index(use) == 1;
    if (!is_insert && !(insert_count == 1 && reads_only_slice(use->owner, &own))) use_set(use, init);
  }
}

void isolate_shared_tensors(Op *forall) {
  LoopNest nest = op_loop_nest(forall);
  for (int i = 0; i < nest.outs.count; i++)
    isolate_shared_tensor(forall, block_argument(op_body(forall), nest.rank + i),
                          op_operand(forall, nest.outs.first + i));
}

static bool takes_any_layout(const Op *op) {
  if (op->kind == OP_MEMREF_CAST) return op_result(op, 0)->type->rank == UNRANKED;
  return op_has_destination(op) || op->kind == OP_GML_MATERIALIZE || op->kind == OP_LOAD || op->kind == OP_STORE ||
         op_asks_shape(op) || op->kind == OP_MEMREF_COPY || op->kind == OP_VECTOR_TRANSFER_READ ||
         op->kind == OP_BUFFER_TO_TENSOR;
}

// The callee gets a contiguous copy. The tile may be of a constant, so elements go back only if they may be written.
static void pass_by_copy(Context *context, Use *use, const Type *declared, bool is_written) {
  Op *call = use->owner;
  Value *view = use->value;
  Builder b = builder_before(context, call);
  Value *copy =
      build_uninitialized_like(&b, type_memref(context, declared->element, declared->sizes, (int)declared->rank), view);
  build_simple(&b, OP_MEMREF_COPY, (Value *[]){view, copy}, 2, NULL);
  for (int i = 0; i < call->operand_count; i++)
    if (op_operand(call, i) == view) use_set(&call->operands[i], copy);
  b = builder_after(context, call);
  if (is_written) build_simple(&b, OP_MEMREF_COPY, (Value *[]){copy, view}, 2, NULL);
  build_simple(&b, OP_DEALLOC, &copy, 1, NULL);
}

typedef struct {
  Use *use;
  const Type *declared;
} StaleUse;
typedef VEC(StaleUse) StaleUses;

static void add_stale_uses(Arena *scratch, StaleUses *stale, Value *view, const Type *declared) {
  FOR_EACH_USE (use, view) VEC_PUSH(scratch, stale, (StaleUse){use, declared});
}

bool adapt_users_to_layout(Context *context, Arena *scratch, Value *view, const Type *declared, bool is_written) {
  StaleUses stale = {0};
  add_stale_uses(scratch, &stale, view, declared);
  while (stale.count) {
    StaleUse next = VEC_POP(&stale);
    Op *user = next.use->owner;
    if (takes_any_layout(user) || next.use->value->type == next.declared) continue;
    if (user->kind == OP_SUBVIEW) {
      Value *part = op_result(user, 0);
      Slice slice = op_slice(user);
      add_stale_uses(scratch, &stale, part, part->type);
      part->type = subview_type(context, next.use->value->type, &slice, part->type);
    } else if (user->kind == OP_CALL && !next.declared->strides) {
      pass_by_copy(context, next.use, next.declared, is_written);
    } else {
      diag_error(context->diags, user->loc, "'%s' cannot take a tile of a memref, which is a strided view", user->name);
      return diag_note(context->diags, view->loc, "the tile is made here");
    }
  }
  return true;
}
