// Gives each tensor a place in memory. A result takes its init's buffer wherever nothing will read the init again.
//   %a = tensor.extract_slice %t[%i] [4] [1]             →  %a = memref.subview %t[%i] [4] [1]
//   %b = linalg.exp outs(%a)                                linalg.exp outs(%a)
//   %u = tensor.insert_slice %b into %t[%i] [4] [1]
// Copies are linalg ops too, so most of them vanish when programs are formed.
//
// A tensor enters a loop or a branch in one of two ways. If the region only updates the tensor, it works *in place*, in
// the tensor's buffer, and the loop carries nothing. Otherwise *ownership* of an allocation passes to the region, which
// frees it or yields it, and yields only what it owns. A function may neither write nor free its arguments, and passes
// ownership of its results to its caller.
#include "lowering/import/bufferize.h"
#include "lowering/checks/checks.h"
#include "lowering/import/import.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

static void bufferize_block(Bufferizer *z, Block *block);

static bool is_tensor(const Value *value) { return value->type->kind == TYPE_TENSOR; }
static BufferedTensor *source_tensor(const Bufferizer *z, const Op *op) { return tensor_of(z, op_source(op)); }

// Replaces an operand that is a tensor by its memref.
static void use_memref(Bufferizer *z, Use *use) {
  const BufferedTensor *tensor = tensor_of(z, use->value);
  if (tensor) use_set(use, tensor->memref);
}

// Places the result of `op` in `memref`, a view of the buffer of `source`, and leaves `op` to be erased.
static BufferedTensor *replace_by_view(Bufferizer *z, Op *op, Value *memref, const BufferedTensor *source) {
  if (!memref->name) memref->name = op_result(op, 0)->name;
  VEC_PUSH(z->scratch, &z->replaced, op);
  return tensor_bind_alias(z, op_result(op, 0), memref, source);
}

// Builds an op of this kind on `memref`, with the other operands and the attributes of `op`.
static Value *build_on_memref(Builder *b, const Op *op, OpKind kind, Value *memref) {
  Value **operands = op_operand_values(b->context->arena, op, 0);
  operands[0] = memref;
  Op *twin = build_simple(b, kind, operands, op->operand_count, buffer_type(b->context, op_result(op, 0)->type));
  twin->attrs = op->attrs;
  return op_result(twin, 0);
}

// Ops that update a tensor

// Chooses where an op updates the tensor of its operand `use`: in place if `may_share` and later reads allow it, and
// otherwise in a new buffer.
static const BufferedTensor *bufferize_destination(Bufferizer *z, Use *use, bool may_share) {
  const BufferedTensor *init = tensor_of(z, use->value);
  Op *op = use->owner;
  if (may_share && tensor_may_be_overwritten(init, op) && !tensor_is_captured_by(init, op)) return init;
  bool needs_elements = !op_is_linalg(op) || linalg_needs_elements(z->context, op, use_index(use));
  return needs_elements ? tensor_copy(z, op, init) : tensor_allocate_like(z, op, init->memref);
}

// Whether the op's inputs let it update this init in place. An input that is the init itself does so only if each
// element is read just before it is written, and never again.
static bool inputs_allow_update(const Linalg *linalg, int init) {
  for (int i = 0; i < linalg->input_count; i++)
    if (op_operand(linalg->op, i) == op_operand(linalg->op, init) && linalg_reads(linalg->op, i) &&
        (linalg->maps[i] != linalg->maps[init] || !map_is_permutation(linalg->maps[i])))
      return false;
  return true;
}

static void update_in(Bufferizer *z, Op *op, int result, const BufferedTensor *place) {
  tensor_bind_alias(z, op_result(op, result), place->memref, place);
  use_set(&op->operands[destination_input_count(op) + result], place->memref);
}

static void bufferize_linalg(Bufferizer *z, Op *op) {
  Linalg linalg = linalg_of(z->context, op);
  for (int i = 0; i < op->result_count; i++) {
    int init = linalg.input_count + i;
    update_in(z, op, i, bufferize_destination(z, &op->operands[init], inputs_allow_update(&linalg, init)));
  }
  for (int i = 0; i < linalg.input_count; i++) use_memref(z, &op->operands[i]);
  const char *name = op->result_count ? op_result(op, 0)->name : NULL;
  op_set_attr(z->context, op, MARK_NAME, name ? attr_string(z->context, name) : NULL);
  op->result_count = 0;
  bufferize_block(z, op_body(op));
}

// A `tensor.insert` has the same operands as the `memref.store` that it becomes.
static void bufferize_write(Bufferizer *z, Op *op) {
  update_in(z, op, 0, bufferize_destination(z, access_memref_use(op), true));
  op->result_count = 0;
  if (op->kind == OP_TENSOR_INSERT) op_set_kind(op, OP_STORE);
}

// Slices, reshapes and casts

// Whether the only later read of the whole buffer is an insertion that replaces this very slice. The slice can then be
// updated where it lies.
static bool is_replaced_later(const BufferedTensor *whole, const Op *extract, const Slice *slice) {
  if (whole->buffer->writer != extract->block || whole->prior_read > extract->id) return false;
  if (tensor_other_read(whole) >= extract->id) return false;
  const Op *insert = whole->last_use->owner;
  const Op *here = insert->kind == OP_PARALLEL_INSERT_SLICE ? op_parent(insert) : insert;
  if ((here == insert && insert->kind != OP_INSERT_SLICE) || here->block != extract->block) return false;
  if (whole->last_use != op_destination_use(insert)) return false;
  Slice replaced = op_slice(insert);
  return slices_equal(slice, &replaced);
}

// Many passes walk from a view to its root. A copy now and then keeps their time linear in a long chain of slices or
// reshapes.
static bool is_deep_view(const BufferedTensor *tensor) {
  enum { MAX_VIEW_DEPTH = 64 };
  int depth = 0;
  for (const Value *view = tensor->memref; view->op && op_has(view->op, VIEW); view = op_source(view->op)) depth++;
  return depth >= MAX_VIEW_DEPTH;
}

static void bufferize_extract_slice(Bufferizer *z, Builder *b, Op *op) {
  BufferedTensor *whole = source_tensor(z, op), part = *whole;
  Slice slice = op_slice(op);
  if (op_result(op, 0)->type == op_source(op)->type && slice_is_whole(&slice, whole->memref)) {
    replace_by_view(z, op, whole->memref, whole);
    return;
  }
  build_slice_check(b, op->name, whole->memref, &slice);
  part.memref = build_slice(b, whole->memref, &slice, op_result(op, 0)->type);
  part.is_whole = false;
  part.repeats |= slice_may_repeat(&slice);
  if (is_deep_view(whole))
    part = *tensor_copy(z, op, &part);
  else if (!part.repeats && is_replaced_later(whole, op, &slice))
    part.buffer = whole->updated_slice = buffer_make(z, op->block, whole->buffer);
  replace_by_view(z, op, part.memref, &part);
}

// Whether `part` already lies at this slice of `whole`.
static bool lies_at_slice(const BufferedTensor *part, const BufferedTensor *whole, const Slice *slice) {
  if (!value_is(part->memref, OP_SUBVIEW) || op_source(part->memref->op) != whole->memref) return false;
  Slice place = op_slice(part->memref->op);
  return slices_equal(&place, slice);
}

// `type` with other sizes, and the same layout.
static const Type *resized(Context *context, const Type *type, const int64_t *sizes, int rank) {
  if (!type->strides) return type_memref(context, type->element, sizes, rank);
  return type_strided_memref(context, type->element, sizes, rank, type->strides, type->offset);
}

// Casts `memref` to the sizes of the result of `op`. The cast goes through dynamic sizes, which can be compared with
// the new sizes even if the old type contradicts those.
static Value *build_checked_cast(Builder *b, const Op *op, Value *memref) {
  const Type *tensor = op_result(op, 0)->type;
  int rank = (int)tensor->rank;
  while (value_is(memref, OP_MEMREF_CAST) && op_source(memref->op)->type->rank == rank) memref = op_source(memref->op);
  if (memref->type->rank == rank && memref->type->sizes == tensor->sizes) return memref;
  int64_t dynamic[MAX_RANK] = {0};
  for (int dim = 0; dim < rank; dim++) dynamic[dim] = DYNAMIC;
  Value *loose = build_cast(b, OP_MEMREF_CAST, memref, resized(b->context, memref->type, dynamic, rank));
  for (int dim = 0; dim < rank; dim++)
    if (tensor->sizes[dim] != DYNAMIC)
      build_check(b, CMPI_EQ, build_size(b, loose, dim), build_index(b, tensor->sizes[dim]),
                  "'%s' needs {1} elements in %s, which has {0}", op->name,
                  dimension_phrase(b->context, memref, dim, "its source"));
  return build_cast(b, OP_MEMREF_CAST, loose, resized(b->context, memref->type, tensor->sizes, rank));
}

// Copies `part`, the source of `insert`, to its slice of `whole`.
static void build_slice_write(Builder *b, const Op *insert, const BufferedTensor *part, Value *whole) {
  Slice slice = op_slice(insert);
  build_slice_check(b, insert->name, whole, &slice);
  Value *view = build_slice(b, whole, &slice, part->memref->type);
  if (op_attr(insert, MARK_OVERLAPPING) || slice_may_repeat(&slice)) {
    build_fit_checks(b, part->memref, view);
    build_simple(b, OP_MEMREF_COPY, (Value *[]){part->memref, view}, 2, NULL);
  } else {
    build_assignment(b, insert->name, part->memref, view);
  }
}

static void bufferize_insert_slice(Bufferizer *z, Builder *b, Op *op) {
  const BufferedTensor *part = source_tensor(z, op), *whole = tensor_of(z, op_destination(op));
  Slice slice = op_slice(op);
  if (whole->updated_slice) whole->updated_slice->writer = NULL;
  if (insert_replaces_all(op, whole)) {
    build_fit_checks(b, part->memref, whole->memref);
    replace_by_view(z, op, build_checked_cast(b, op, part->memref), part);
    return;
  }
  if (!lies_at_slice(part, whole, &slice)) {
    if (!tensor_is_dead_after(whole, op))
      whole = tensor_copy(z, op, whole);
    else if (tensors_share_memory(part, whole))
      part = tensor_copy(z, op, part);
    build_slice_write(b, op, part, whole->memref);
  }
  replace_by_view(z, op, whole->memref, whole);
}

static const BufferedTensor *reshape_source(Bufferizer *z, Op *reshape) {
  const BufferedTensor *source = source_tensor(z, reshape);
  return is_deep_view(source) ? tensor_copy(z, reshape, source) : tensor_contiguous(z, reshape, source);
}

static void bufferize_collapse(Bufferizer *z, Builder *b, Op *op) {
  const BufferedTensor *source = reshape_source(z, op);
  Value *sizes[MAX_RANK];
  build_sizes(b, source->memref, sizes);
  build_group_checks(b, op, sizes, op_result(op, 0));
  replace_by_view(z, op, build_on_memref(b, op, OP_COLLAPSE_SHAPE, source->memref), source);
}

static void bufferize_expand(Bufferizer *z, Builder *b, Op *op) {
  const BufferedTensor *source = reshape_source(z, op);
  Mixed shape[MAX_RANK];
  Value *sizes[MAX_RANK];
  int rank = mixed_list_read(op, "static_output_shape", 1, shape);
  for (int dim = 0; dim < rank; dim++) sizes[dim] = build_mixed(b, shape[dim]);
  build_size_checks(b, op_result(op, 0)->type, sizes);
  build_group_checks(b, op, sizes, source->memref);
  replace_by_view(z, op, build_on_memref(b, op, OP_EXPAND_SHAPE, source->memref), source);
}

static void bufferize_cast(Bufferizer *z, Builder *b, Op *op) {
  const BufferedTensor *source = source_tensor(z, op);
  const Type *type = op_result(op, 0)->type;
  if (type->rank != UNRANKED) {
    replace_by_view(z, op, build_checked_cast(b, op, source->memref), source);
    return;
  }
  source = tensor_contiguous(z, op, source); // A cast back to a rank can then assume row-major order.
  replace_by_view(z, op, build_cast(b, OP_MEMREF_CAST, source->memref, buffer_type(z->context, type)), source);
}

// Sizes, constants and new tensors

static Value *build_rank(Builder *b, Value *memref) {
  if (memref->type->rank != UNRANKED) return build_index(b, memref->type->rank);
  return op_result(build_simple(b, OP_RANK, &memref, 1, type_index(b->context)), 0);
}

static Value *build_chosen_size(Builder *b, const Op *op, Value *memref) {
  Value *wanted = dim_index(op), *sizes[MAX_RANK];
  build_check(b, CMPI_ULT, wanted, build_rank(b, memref), "'%s' asks for dimension {0} of a tensor that has {1}",
              op->name);
  if (memref->type->rank == UNRANKED) return build_on_memref(b, op, OP_DIM, memref);
  build_sizes(b, memref, sizes);
  return build_list_entry(b, sizes, (int)memref->type->rank, wanted);
}

static void bufferize_shape_query(Bufferizer *z, Builder *b, Op *op) {
  Value *memref = source_tensor(z, op)->memref;
  value_replace_uses(op_result(op, 0),
                     op->kind == OP_TENSOR_RANK ? build_rank(b, memref) : build_chosen_size(b, op, memref));
  VEC_PUSH(z->scratch, &z->replaced, op);
}

static const Attr *constant_global(Bufferizer *z, Op *constant) {
  Context *context = z->context;
  const Attr *value = op_attr(constant, "value"), *symbol = map_get(&z->constants, value);
  if (symbol) return symbol;
  const char *name = NULL;
  for (size_t number = z->symbols.count; !name || map_get(&z->symbols, name); number++)
    name = intern_string(context, arena_printf(z->scratch, "constant_%zu", number));
  Builder b = builder_before(context, op_enclosing(constant, OP_FUNC));
  map_put(&z->symbols, name, build_global(&b, name, value, true));
  map_put(&z->constants, value, attr_symbol(context, name));
  return attr_symbol(context, name);
}

static void bufferize_constant(Bufferizer *z, Builder *b, Op *op) {
  Value *memref = build_get_global(b, constant_global(z, op), op_result(op, 0)->type);
  replace_by_view(z, op, memref, &(BufferedTensor){.buffer = buffer_make(z, NULL, NULL)});
}

static void bufferize_empty(Bufferizer *z, Builder *b, Op *op) {
  const Type *type = buffer_type(z->context, op_result(op, 0)->type);
  Value *sizes[MAX_RANK];
  for (int dim = 0, next = 0; dim < type->rank; dim++)
    sizes[dim] = type->sizes[dim] == DYNAMIC ? op_operand(op, next++) : build_index(b, type->sizes[dim]);
  Value *memref = build_uninitialized(b, type, sizes);
  replace_by_view(z, op, memref, tensor_allocate(z, op, memref));
}

// Loops and branches

static Value *updated_tensor(Value *value, const Block *scope);

static bool loop_updates_in_place(const Op *loop, int index) {
  return updated_tensor(for_yielded(loop, index), op_body(loop)) == for_carried(loop, index);
}

// The outer tensor that both arms of `branch` update and yield as this result, or null.
static Value *branches_update(const Op *branch, int index) {
  Value *tensor = updated_tensor(block_yielded(if_then(branch), index), if_then(branch));
  return tensor == updated_tensor(block_yielded(if_else(branch), index), if_else(branch)) ? tensor : NULL;
}

// The tensor that `result` is a direct update of, or null.
static Value *updated_operand(const Value *result) {
  const Op *op = result->op;
  switch (op->kind) {
  case OP_FOR: return loop_updates_in_place(op, result->index) ? for_init(op, result->index) : NULL;
  case OP_FORALL: return op_operand(op, op_loop_nest(op).outs.first + result->index);
  case OP_IF: return branches_update(op, result->index);
  default: return op_has_destination(op) ? tied_init(result) : NULL;
  }
}

// Follows the chain of updates that gives `value` back through the ops of `scope`, and returns the tensor at its start.
static Value *updated_tensor(Value *value, const Block *scope) {
  for (Value *earlier; value->op && value->op->block == scope && (earlier = updated_operand(value));) value = earlier;
  return value;
}

// A copy at the end of a region that works in place, for a result that was computed elsewhere. `source` goes to
// `target`, or to the slice of `target` that `insert` names.
typedef struct {
  const BufferedTensor *source;
  Value *target;
  const Op *insert;
} WriteBack;
typedef VEC(WriteBack) WriteBackList;

// The copies must act as if they were simultaneous. So a source in a child buffer, which may be another copy's target,
// is saved first.
static void build_write_backs(Bufferizer *z, Op *terminator, WriteBackList copies) {
  VEC_EACH (copy, copies)
    if (copy->source->buffer->parent) copy->source = tensor_copy(z, terminator, copy->source);
  Builder b = builder_before(z->context, terminator);
  VEC_EACH (copy, copies) {
    if (copy->insert)
      build_slice_write(&b, copy->insert, copy->source, copy->target);
    else
      build_assignment(&b, terminator->name, copy->source->memref, copy->target);
  }
}

static void pass_operands(Bufferizer *z, Op *op, int count) {
  for (int i = 0; i < count; i++)
    if (tensor_of(z, op_operand(op, i))) tensor_pass_ownership(z, &op->operands[i]);
}

// The place of a result that is updated in place, which is known before the region is rewritten. Null for other
// results.
static const BufferedTensor *in_place_result(const Bufferizer *z, const Op *op, int index) {
  return op->kind == OP_WHILE ? NULL : tensor_of(z, op_result(op, index));
}

static void bufferize_yield(Bufferizer *z, Op *yield) {
  WriteBackList copies = {0};
  for (int i = 0; i < yield->operand_count; i++) {
    const BufferedTensor *source = tensor_of(z, op_operand(yield, i));
    const BufferedTensor *place = source ? in_place_result(z, op_parent(yield), i) : NULL;
    if (source && !place) tensor_pass_ownership(z, &yield->operands[i]);
    if (place && source->memref != place->memref)
      VEC_PUSH(z->scratch, &copies, (WriteBack){source, place->memref, NULL});
  }
  build_write_backs(z, yield, copies);
}

static bool is_foreign_memref(const Bufferizer *z, const Value *value) {
  return value->type->kind == TYPE_MEMREF && !tensor_of(z, value);
}

// Tells the scheduler that the memrefs which `op` defines overlap nothing, if all of them are allocations that it owns.
static void mark_unshared(Bufferizer *z, Op *op) {
  bool has_allocation = false;
  for (int i = 0; i < op->result_count; i++) {
    if (is_foreign_memref(z, op_result(op, i))) return;
    has_allocation |= op_result(op, i)->type->kind == TYPE_MEMREF;
  }
  FOR_EACH_CHILD_BLOCK (block, op)
    for (int i = 0; (op->kind != OP_FUNC || block->prev) && i < block->arguments.count; i++) {
      if (is_foreign_memref(z, block_argument(block, i))) return;
      has_allocation |= block_argument(block, i)->type->kind == TYPE_MEMREF;
    }
  if (has_allocation) op_set_attr(z->context, op, MARK_UNSHARED, attr_unit(z->context));
}

static void adopt_results(Bufferizer *z, Op *op) {
  for (int i = 0; i < op->result_count; i++)
    if (is_tensor(op_result(op, i)) && !tensor_of(z, op_result(op, i))) tensor_adopt(z, op_result(op, i));
  mark_unshared(z, op);
}

static void bufferize_regions(Bufferizer *z, Op *op) {
  FOR_EACH_CHILD_BLOCK (block, op) bufferize_block(z, block);
  adopt_results(z, op);
}

// Has a loop update `init`, or a copy of it, in place. The body's `argument` and the loop's `result` lie in that
// buffer.
static void update_in_loop(Bufferizer *z, Use *init, Value *argument, Value *result) {
  const BufferedTensor *place = bufferize_destination(z, init, true);
  tensor_bind_alias(z, result, place->memref, place);
  tensor_bind_in_place(z, argument, argument->block, place);
}

static void bufferize_for(Bufferizer *z, Op *loop) {
  for (int i = 0; i < loop->result_count; i++) {
    if (!is_tensor(op_result(loop, i))) continue;
    if (loop_updates_in_place(loop, i))
      update_in_loop(z, for_init_use(loop, i), for_carried(loop, i), op_result(loop, i));
    else
      tensor_pass_ownership(z, for_init_use(loop, i));
  }
  bufferize_regions(z, loop);
}

// Each arm gets child buffers of its own for the tensors that both arms update.
static void bufferize_if(Bufferizer *z, Op *branch) {
  Value **in_place = ARENA_NEW(z->scratch, Value *, branch->result_count);
  for (int i = 0; i < branch->result_count; i++) {
    Value *updated = is_tensor(op_result(branch, i)) ? branches_update(branch, i) : NULL;
    const BufferedTensor *tensor = updated ? tensor_of(z, updated) : NULL;
    if (!tensor || !tensor_may_be_overwritten(tensor, branch)) continue;
    in_place[i] = updated;
    tensor_bind_alias(z, op_result(branch, i), tensor->memref, tensor);
  }
  const BufferedTensor **outside = ARENA_NEW(z->scratch, const BufferedTensor *, branch->result_count);
  for (int i = 0; i < branch->result_count; i++) outside[i] = in_place[i] ? tensor_of(z, in_place[i]) : NULL;
  FOR_EACH_CHILD_BLOCK (block, branch) {
    for (int i = 0; i < branch->result_count; i++)
      if (in_place[i]) tensor_bind_in_place(z, in_place[i], block, outside[i]);
    bufferize_block(z, block);
  }
  for (int i = 0; i < branch->result_count; i++)
    if (in_place[i]) map_put(&z->tensors, in_place[i], outside[i]);
  adopt_results(z, branch);
}

static void bufferize_forall(Bufferizer *z, Op *forall) {
  LoopNest nest = op_loop_nest(forall);
  for (int i = 0; i < nest.outs.count; i++)
    update_in_loop(z, &forall->operands[nest.outs.first + i], block_argument(op_body(forall), nest.rank + i),
                   op_result(forall, i));
  bufferize_regions(z, forall);
}

// Stores the one element of an inserted tensor of rank 0 directly. Returns false if `insert` has another kind of
// source.
static bool build_element_write(Builder *b, const Op *insert, Value *whole) {
  const Value *part = op_source(insert);
  Value *element = part->type->rank == 0 ? filled_scalar(part->op) : NULL, *indices[MAX_RANK];
  if (!element) return false;
  Slice slice = op_slice(insert);
  if (!op_attr(insert, MARK_POINT)) build_slice_check(b, insert->name, whole, &slice);
  for (int dim = 0; dim < slice.rank; dim++) indices[dim] = build_mixed(b, slice.offsets[dim]);
  build_store(b, element, whole, indices);
  return true;
}

static void bufferize_inserts(Bufferizer *z, Op *terminator) {
  WriteBackList copies = {0};
  Builder b = builder_before(z->context, terminator);
  bool is_alone = op_body(terminator)->first == op_body(terminator)->last;
  FOR_EACH_OP (insert, op_body(terminator)) {
    const BufferedTensor *part = tensor_of(z, op_source(insert)), *whole = tensor_of(z, op_destination(insert));
    Slice slice = op_slice(insert);
    if (lies_at_slice(part, whole, &slice) || (is_alone && build_element_write(&b, insert, whole->memref))) continue;
    VEC_PUSH(z->scratch, &copies, (WriteBack){part, whole->memref, insert});
  }
  build_write_backs(z, terminator, copies);
}

// Functions

static void bufferize_call(Bufferizer *z, Op *call) {
  for (int i = 0; i < call->operand_count; i++) {
    const BufferedTensor *tensor = tensor_of(z, op_operand(call, i));
    if (tensor) use_set(&call->operands[i], tensor_contiguous(z, call, tensor)->memref);
  }
  adopt_results(z, call);
}

// Both successors take the same values; see `pass_tensors_by_branches`.
static void bufferize_cond_br(Bufferizer *z, Op *branch) {
  Segment first = op_segment(branch, 1);
  for (int i = 1; i <= first.count; i++) {
    if (!tensor_of(z, op_operand(branch, i))) continue;
    tensor_pass_ownership(z, &branch->operands[i]);
    use_set(&branch->operands[i + first.count], op_operand(branch, i));
  }
}

static void replace_by_parallel(Builder *b, Op *forall) {
  LoopNest nest = op_loop_nest(forall);
  build_step_checks(b, forall->name, &nest);
  Value *lower[MAX_RANK], *upper[MAX_RANK], *step[MAX_RANK];
  for (int dim = 0; dim < nest.rank; dim++) {
    lower[dim] = build_mixed(b, nest.lower[dim]);
    upper[dim] = build_mixed(b, nest.upper[dim]);
    step[dim] = build_mixed(b, nest.step[dim]);
  }
  Op *loop = build_parallel_begin(b, lower, upper, step, nest.rank);
  op_body(forall)->arguments.count = nest.rank;
  inline_block(b, op_body(forall), op_body(loop)->arguments.items);
  build_parallel_end(b, loop);
  op_erase(forall);
}

// Removes from an `scf.for` or `scf.if` the results that it updates in place, which are still typed as tensors.
static void drop_tensor_results(Bufferizer *z, Op *op) {
  bool *is_kept = ARENA_NEW(z->scratch, bool, op->result_count);
  for (int i = 0; i < op->result_count; i++) is_kept[i] = !is_tensor(op_result(op, i));
  op_keep_results(z->context, z->scratch, op, is_kept);
}

static bool has_tensor_results(const Op *op) {
  return op->kind == OP_FORALL || ((op->kind == OP_FOR || op->kind == OP_IF) && op_mentions_tensor(op));
}

// Erases the ops and results on tensors. They had to stay so far, because the bookkeeping refers to them.
static void erase_tensors(Bufferizer *z, Op *func) {
  while (z->replaced.count) op_erase(VEC_POP(&z->replaced));
  OpList ops = ops_where(z->scratch, func, has_tensor_results);
  VEC_EACH (op, ops) {
    Builder b = builder_before(z->context, *op);
    if ((*op)->kind == OP_FORALL)
      replace_by_parallel(&b, *op);
    else
      drop_tensor_results(z, *op);
  }
}

// Marks the arguments or results that were tensors. The C header tells callers that such an argument is never written,
// and that such a result is theirs to free.
static void mark_tensors(Context *context, Op *func, const char *name, const Type *const *types, int count) {
  const Attr *old = op_attr(func, name), **dicts = ARENA_NEW(context->arena, const Attr *, count);
  bool has_tensor = false;
  for (int i = 0; i < count; i++) {
    const Attr *mark = types[i]->kind == TYPE_TENSOR ? attr_unit(context) : NULL;
    dicts[i] = dict_set(context, old ? old->items[i] : NULL, "sair.tensor", mark);
    has_tensor |= mark != NULL;
  }
  if (has_tensor) op_set_attr(context, func, name, attr_array(context, dicts, count));
}

static bool holds_tensors(const Op *func) {
  WALK_OPS (op, func)
    if (op->kind == OP_FORALL || op_mentions_tensor(op)) return true;
  return op_mentions_tensor(func);
}

static void bufferize_function(Bufferizer *z, Op *func) {
  if (!holds_tensors(func)) return;
  const Type *type = func_type(func);
  mark_tensors(z->context, func, "arg_attrs", type->inputs, type->input_count);
  mark_tensors(z->context, func, "res_attrs", type->results, type->result_count);
  convert_signature(z->context, func, buffer_type);
  if (func_is_external(func)) return;
  ShortcutList shortcuts = pass_tensors_by_branches(z->context, z->scratch, func);
  op_number(func);
  VEC_EACH (entry, op_body(func)->arguments) {
    Value *argument = *entry;
    if (is_tensor(argument)) tensor_bind(z, argument, op_body(func), argument, buffer_make(z, NULL, NULL));
    argument->type = buffer_type(z->context, argument->type);
  }
  bufferize_regions(z, func);
  if (z->failed) return;
  erase_tensors(z, func);
  erase_shortcuts(z->context, z->scratch, func, shortcuts);
}

// The dispatch

// Returns false if `op` is no function, loop, branch, call or terminator.
static bool bufferize_control(Bufferizer *z, Op *op) {
  switch (op->kind) {
  case OP_FUNC: bufferize_function(z, op); break;
  case OP_CALL: bufferize_call(z, op); break;
  case OP_FOR: bufferize_for(z, op); break;
  case OP_IF: bufferize_if(z, op); break;
  case OP_FORALL: bufferize_forall(z, op); break;
  case OP_IN_PARALLEL: bufferize_inserts(z, op); break;
  case OP_YIELD: bufferize_yield(z, op); break;
  case OP_COND_BR: bufferize_cond_br(z, op); break;
  case OP_WHILE:
    pass_operands(z, op, op->operand_count);
    bufferize_regions(z, op);
    break;
  case OP_BR:
  case OP_CONDITION:
  case OP_RETURN: pass_operands(z, op, op->operand_count); break;
  default: return false;
  }
  return true;
}

static bool involves_tensor(const Bufferizer *z, const Op *op) {
  for (int i = 0; i < op->operand_count; i++)
    if (tensor_of(z, op_operand(op, i))) return true;
  return op_mentions_tensor(op);
}

static void bufferize_op(Bufferizer *z, Op *op) {
  Builder b = builder_before(z->context, op);
  if (bufferize_control(z, op)) return;
  if (op_is_linalg(op)) {
    bufferize_linalg(z, op);
    return;
  }
  if (!involves_tensor(z, op)) {
    FOR_EACH_CHILD_BLOCK (block, op) bufferize_block(z, block);
    return;
  }
  switch (op->kind) {
  case OP_CONSTANT: bufferize_constant(z, &b, op); break;
  case OP_TENSOR_EMPTY: bufferize_empty(z, &b, op); break;
  case OP_TENSOR_DIM:
  case OP_TENSOR_RANK: bufferize_shape_query(z, &b, op); break;
  case OP_TENSOR_CAST: bufferize_cast(z, &b, op); break;
  case OP_TENSOR_COLLAPSE_SHAPE: bufferize_collapse(z, &b, op); break;
  case OP_TENSOR_EXPAND_SHAPE: bufferize_expand(z, &b, op); break;
  case OP_EXTRACT_SLICE: bufferize_extract_slice(z, &b, op); break;
  case OP_INSERT_SLICE: bufferize_insert_slice(z, &b, op); break;
  case OP_TENSOR_INSERT:
  case OP_VECTOR_TRANSFER_WRITE: bufferize_write(z, op); break;
  case OP_VECTOR_GATHER: use_set(op_source_use(op), tensor_contiguous(z, op, source_tensor(z, op))->memref); break;
  case OP_TENSOR_EXTRACT:
  case OP_VECTOR_TRANSFER_READ:
    use_memref(z, access_memref_use(op));
    if (op->kind == OP_TENSOR_EXTRACT) op_set_kind(op, OP_LOAD);
    break;
  default: z->failed = !diag_error(z->context->diags, op->loc, "'%s' is not supported on tensors", op->name);
  }
}

// The block owns those of its tensor arguments that have no place yet.
static void bufferize_block(Bufferizer *z, Block *block) {
  int first_owned = z->owned.count;
  VEC_EACH (argument, block->arguments)
    if ((*argument)->type->kind == TYPE_TENSOR && !tensor_of(z, *argument)) tensor_adopt(z, *argument);
  FOR_EACH_OP (op, block)
    if (!z->failed) bufferize_op(z, op);
  buffers_release(z, block, first_owned);
}

bool bufferize(Context *context, Arena *scratch, Op *module) {
  Bufferizer z = {.context = context,
                  .scratch = scratch,
                  .tensors.arena = scratch,
                  .symbols = module_symbols(scratch, module),
                  .constants.arena = scratch};
  bufferize_block(&z, op_body(module));
  return !z.failed;
}
