// Gives each tensor a place in memory. A result takes its init's buffer wherever nothing will read the init again.
//   %a = tensor.extract_slice %t[%i] [4] [1]      %a = memref.subview %t[%i] [4] [1]
//   %b = linalg.exp outs(%a)                      linalg.exp outs(%a)
//   %u = tensor.insert_slice %b into %t[%i] [4] [1]
// Copies are linalg ops too, so most of them vanish when programs are formed.
#include "lowering/import/bufferize.h"

#include "lowering/checks/checks.h"
#include "lowering/import/import.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

static Tensor *operand_tensor(const Bufferizer *z, const Op *op, int index) {
  return tensor_of(z, op_operand(op, index));
}

static void use_buffers(Bufferizer *z, Op *op, int count) {
  for (int i = 0; i < count; i++)
    if (operand_tensor(z, op, i)) use_set(&op->operands[i], operand_tensor(z, op, i)->memref);
}

// Gives the result of `op` a place, and leaves `op` to be erased.
static Tensor *replace_by_view(Bufferizer *z, Op *op, Value *memref, const Tensor *source) {
  if (!memref->name) memref->name = op_result(op, 0)->name;
  VEC_PUSH(z->scratch, &z->replaced, op);
  return tensor_bind_alias(z, op_result(op, 0), memref, source);
}

// The op of this kind on `memref`, with the other operands and the attributes of `op`.
static Value *build_memref_twin(Builder *b, const Op *op, OpKind kind, Value *memref) {
  Value **operands = op_operand_values(b->context->arena, op, 0);
  operands[0] = memref;
  Op *twin = build_simple(b, kind, operands, op->operand_count, buffer_type(b->context, op_result(op, 0)->type));
  twin->attrs = op->attrs;
  return op_result(twin, 0);
}

const Tensor *bufferize_destination(Bufferizer *z, Use *use, bool may_share) {
  const Tensor *init = tensor_of(z, use->value);
  Op *op = use->owner;
  if (may_share && tensor_is_expendable(init, op) && !tensor_is_captured_by(init, op)) return init;
  bool needs_elements = !op_is_linalg(op) || linalg_needs_elements(z->context, op, use_index(use));
  return needs_elements ? tensor_copy(z, op, init) : tensor_allocate_like(z, op, init->memref);
}

// An input may be the init itself only if each element is read just before it is written, and never again.
static bool inputs_bear_update(const Linalg *linalg, int init) {
  for (int i = 0; i < linalg->input_count; i++)
    if (op_operand(linalg->op, i) == op_operand(linalg->op, init) && linalg_reads(linalg->op, i) &&
        (linalg->maps[i] != linalg->maps[init] || !map_is_permutation(linalg->maps[i])))
      return false;
  return true;
}

static void update_in(Bufferizer *z, Op *op, int result, const Tensor *place) {
  tensor_bind_alias(z, op_result(op, result), place->memref, place);
  use_set(&op->operands[destination_input_count(op) + result], place->memref);
}

static void bufferize_linalg(Bufferizer *z, Op *op) {
  Linalg linalg = linalg_of(z->context, op);
  for (int i = 0; i < op->result_count; i++) {
    int init = linalg.input_count + i;
    update_in(z, op, i, bufferize_destination(z, &op->operands[init], inputs_bear_update(&linalg, init)));
  }
  use_buffers(z, op, linalg.input_count);
  const char *name = op->result_count ? op_result(op, 0)->name : NULL;
  op_set_attr(z->context, op, MARK_NAME, name ? attr_string(z->context, name) : NULL);
  op->result_count = 0;
  bufferize_block(z, op_body(op));
}

// `tensor.insert` has the operands of `memref.store`.
static void bufferize_write(Bufferizer *z, Op *op) {
  update_in(z, op, 0, bufferize_destination(z, &op->operands[1], true));
  op->result_count = 0;
  if (op->kind == OP_TENSOR_INSERT) op_set_kind(op, OP_STORE);
}

// Whether the only later read of the whole buffer is an insert that replaces this very slice.
static bool is_replaced_later(const Tensor *whole, const Op *extract, const Slice *slice) {
  if (whole->buffer->writer != extract->block || whole->prior_read > extract->id) return false;
  if (tensor_rival_read(whole) >= extract->id || use_index(whole->last_use) != 1) return false;
  const Op *insert = whole->last_use->owner;
  const Op *here = insert->kind == OP_PARALLEL_INSERT_SLICE ? op_parent(insert) : insert;
  if ((here == insert && insert->kind != OP_INSERT_SLICE) || here->block != extract->block) return false;
  Slice replaced = op_slice(insert);
  return slices_equal(slice, &replaced);
}

// Many steps walk from a view to its root, so a copy now and then keeps a long chain of slices or reshapes linear.
static bool is_deep_view(const Tensor *tensor) {
  enum { MAX_VIEW_DEPTH = 64 };
  int depth = 0;
  for (const Value *view = tensor->memref; view->op && op_has(view->op, VIEW); view = op_operand(view->op, 0)) depth++;
  return depth >= MAX_VIEW_DEPTH;
}

static void bufferize_extract_slice(Bufferizer *z, Builder *b, Op *op) {
  Tensor *whole = operand_tensor(z, op, 0), part = *whole;
  Slice slice = op_slice(op);
  if (op_result(op, 0)->type == op_operand(op, 0)->type && slice_is_whole(&slice, whole->memref)) {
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
    part.buffer = whole->lent_slice = buffer_make(z, op->block, whole->buffer);
  replace_by_view(z, op, part.memref, &part);
}

bool lies_at_slice(const Tensor *part, const Tensor *whole, const Slice *slice) {
  if (!value_is(part->memref, OP_SUBVIEW) || op_operand(part->memref->op, 0) != whole->memref) return false;
  Slice place = op_slice(part->memref->op);
  return slices_equal(&place, slice);
}

// `type` with other sizes, and the same layout.
static const Type *resized(Context *context, const Type *type, const int64_t *sizes, int rank) {
  if (!type->strides) return type_memref(context, type->element, sizes, rank);
  return type_strided_memref(context, type->element, sizes, rank, type->strides, type->offset);
}

// Goes through dynamic sizes, which can be compared with the new ones even if the old type contradicts them.
static Value *build_checked_cast(Builder *b, const Op *op, Value *memref) {
  const Type *tensor = op_result(op, 0)->type;
  int rank = (int)tensor->rank;
  while (value_is(memref, OP_MEMREF_CAST) && op_operand(memref->op, 0)->type->rank == rank)
    memref = op_operand(memref->op, 0);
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

void build_slice_write(Builder *b, const Op *insert, const Tensor *part, Value *whole) {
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
  const Tensor *part = operand_tensor(z, op, 0), *whole = operand_tensor(z, op, 1);
  Slice slice = op_slice(op);
  if (whole->lent_slice) whole->lent_slice->writer = NULL;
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

static const Tensor *reshape_source(Bufferizer *z, Op *reshape) {
  const Tensor *source = operand_tensor(z, reshape, 0);
  return is_deep_view(source) ? tensor_copy(z, reshape, source) : tensor_contiguous(z, reshape, source);
}

static void bufferize_collapse(Bufferizer *z, Builder *b, Op *op) {
  const Tensor *source = reshape_source(z, op);
  Value *sizes[MAX_RANK];
  build_sizes(b, source->memref, sizes);
  build_group_checks(b, op, sizes, op_result(op, 0));
  replace_by_view(z, op, build_memref_twin(b, op, OP_COLLAPSE_SHAPE, source->memref), source);
}

static void bufferize_expand(Bufferizer *z, Builder *b, Op *op) {
  const Tensor *source = reshape_source(z, op);
  Mixed shape[MAX_RANK];
  Value *sizes[MAX_RANK];
  int rank = mixed_list_read(op, "static_output_shape", 1, shape);
  for (int dim = 0; dim < rank; dim++) sizes[dim] = build_mixed(b, shape[dim]);
  build_size_checks(b, op_result(op, 0)->type, sizes);
  build_group_checks(b, op, sizes, source->memref);
  replace_by_view(z, op, build_memref_twin(b, op, OP_EXPAND_SHAPE, source->memref), source);
}

static void bufferize_cast(Bufferizer *z, Builder *b, Op *op) {
  const Tensor *source = operand_tensor(z, op, 0);
  const Type *type = op_result(op, 0)->type;
  if (type->rank != UNRANKED) {
    replace_by_view(z, op, build_checked_cast(b, op, source->memref), source);
    return;
  }
  source = tensor_contiguous(z, op, source); // The cast back can then assume so.
  replace_by_view(z, op, build_cast(b, OP_MEMREF_CAST, source->memref, buffer_type(z->context, type)), source);
}

static Value *build_rank(Builder *b, Value *memref) {
  if (memref->type->rank != UNRANKED) return build_index(b, memref->type->rank);
  return op_result(build_simple(b, OP_RANK, &memref, 1, type_index(b->context)), 0);
}

static Value *build_chosen_size(Builder *b, const Op *op, Value *memref) {
  Value *wanted = op_operand(op, 1), *sizes[MAX_RANK];
  build_check(b, CMPI_ULT, wanted, build_rank(b, memref), "'%s' asks for dimension {0} of a tensor that has {1}",
              op->name);
  if (memref->type->rank == UNRANKED) return build_memref_twin(b, op, OP_DIM, memref);
  build_sizes(b, memref, sizes);
  return build_list_entry(b, sizes, (int)memref->type->rank, wanted);
}

static void bufferize_shape_query(Bufferizer *z, Builder *b, Op *op) {
  Value *memref = operand_tensor(z, op, 0)->memref;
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
  replace_by_view(z, op, memref, &(Tensor){.buffer = buffer_make(z, NULL, NULL)});
}

static void bufferize_empty(Bufferizer *z, Builder *b, Op *op) {
  const Type *type = buffer_type(z->context, op_result(op, 0)->type);
  Value *sizes[MAX_RANK];
  for (int dim = 0, next = 0; dim < type->rank; dim++)
    sizes[dim] = type->sizes[dim] == DYNAMIC ? op_operand(op, next++) : build_index(b, type->sizes[dim]);
  Value *memref = build_uninitialized(b, type, sizes);
  replace_by_view(z, op, memref, tensor_allocate(z, op, memref));
}

static bool involves_tensor(const Bufferizer *z, const Op *op) {
  for (int i = 0; i < op->operand_count; i++)
    if (operand_tensor(z, op, i)) return true;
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
  case OP_VECTOR_GATHER: use_set(op->operands, tensor_contiguous(z, op, operand_tensor(z, op, 0))->memref); break;
  case OP_TENSOR_EXTRACT:
  case OP_VECTOR_TRANSFER_READ:
    use_buffers(z, op, 1);
    if (op->kind == OP_TENSOR_EXTRACT) op_set_kind(op, OP_LOAD);
    break;
  default: z->failed = !diag_error(z->context->diags, op->loc, "'%s' is not supported on tensors", op->name);
  }
}

void bufferize_block(Bufferizer *z, Block *block) {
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
