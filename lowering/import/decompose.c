// Rewrites the many tensor ops in terms of a few, so that bufferization needs to know only linalg, slices and reshapes.
//   %r = tensor.pad %x low[1] high[1] { tensor.yield %zero }
//   →  %r = tensor.insert_slice %x into (linalg.fill ins(%zero) outs(tensor.empty))[1] [%n] [1]
#include "lowering/checks/checks.h"
#include "lowering/import/forall.h"
#include "lowering/import/import.h"
#include "lowering/rewrite/rewrite.h"

#include <math.h>

static const Type *result_type(const Op *op) { return op_result(op, 0)->type; }

// An uninitialized result, whose dynamic sizes are the operands of `op` from `first` on.
static Value *build_empty_result(Builder *b, const Op *op, int first) {
  const Type *type = result_type(op);
  Value **sizes = op_operand_values(b->context->arena, op, first);
  return op_result(build_simple(b, OP_TENSOR_EMPTY, sizes, type_dynamic_size_count(type), type), 0);
}

// Element-wise ops and generators

// An `arith.select` of whole tensors becomes an `scf.if`.
static Value *build_choice(Builder *b, const Op *select) {
  Op *branch = build_if_begin(b, select_condition(select), (const Type *[]){result_type(select)}, 1);
  build_else(b, branch, (Value *[]){select_true(select)});
  build_if_end(b, branch, (Value *[]){select_false(select)});
  return op_result(branch, 0);
}

static Value *build_elementwise_nest(Builder *b, const Op *op) {
  if (op->kind == OP_SELECT && select_condition(op)->type->kind != TYPE_TENSOR) return build_choice(b, op);
  Value *operands[4];
  for (int i = 0; i < op->operand_count; i++) operands[i] = op_operand(op, i);
  operands[op->operand_count] = build_uninitialized_like(b, result_type(op), operands[0]);
  Op *generic = build_generic_begin(b, op->name, operands, op->operand_count + 1, NULL);
  Value *element =
      build_elementwise(b, op->kind, b->block->arguments.items, op->operand_count, result_type(op)->element, op->attrs);
  return build_generic_end(b, generic, element);
}

static Value *build_from_elements(Builder *b, const Op *op) {
  const Type *type = result_type(op);
  Value *tensor = build_empty_result(b, op, op->operand_count);
  if (op->operand_count == 1) return build_assignment(b, op->name, op_source(op), tensor);
  for (int i = 0; i < op->operand_count; i++) {
    Value *indices[MAX_RANK];
    int64_t rest = i;
    for (int dim = (int)type->rank - 1; dim >= 0; rest /= type->sizes[dim--])
      indices[dim] = build_index(b, rest % type->sizes[dim]);
    tensor = build_tensor_insert(b, op_operand(op, i), tensor, indices);
  }
  return tensor;
}

// Begins a nest that computes each element of `init` from its indices.
static Op *build_generator_begin(Builder *b, const Op *op, Value *init, Value **indices) {
  Op *generic = build_generic_begin(b, op->name, &init, 1, NULL);
  for (int dim = 0; dim < init->type->rank; dim++) indices[dim] = build_linalg_index(b, dim);
  return generic;
}

static Value *inline_generator(Builder *b, const Op *op, Value *const *indices) {
  inline_block(b, op_body(op), indices);
  return block_yielded(op_body(op), 0);
}

// Whether the body of `op` gives one value for all indices, and so may run just once.
static bool generates_uniformly(const Op *op) {
  VEC_EACH (index, op_body(op)->arguments)
    if ((*index)->first_use) return false;
  FOR_EACH_OP (inner, op_body(op))
    if (op_effects(inner)) return false;
  return true;
}

static Value *build_generated(Builder *b, const Op *op, Value *init) {
  if (generates_uniformly(op)) return build_assignment(b, op->name, inline_generator(b, op, NULL), init);
  Value *indices[MAX_RANK];
  Op *generic = build_generator_begin(b, op, init, indices);
  return build_generic_end(b, generic, inline_generator(b, op, indices));
}

// Padding, concatenation and reshaping

// Computes each element by itself, for a pad whose body may run only outside `interior`.
static Value *build_guarded_pad(Builder *b, const Op *pad, Value *init, const Slice *interior) {
  Value *indices[MAX_RANK], *source_indices[MAX_RANK];
  build_slice_check(b, pad->name, init, interior);
  Op *generic = build_generator_begin(b, pad, init, indices);
  Value *is_inside = build_bool(b, true);
  for (int dim = 0; dim < interior->rank; dim++) {
    source_indices[dim] = build_binary(b, OP_SUBI, indices[dim], build_mixed(b, interior->offsets[dim]));
    Value *size = build_mixed(b, interior->sizes[dim]);
    is_inside = build_binary(b, OP_ANDI, is_inside, build_compare(b, CMPI_ULT, source_indices[dim], size));
  }
  Op *branch = build_if_begin(b, is_inside, &init->type->element, 1);
  build_else(b, branch, (Value *[]){build_tensor_extract(b, op_source(pad), source_indices)});
  build_if_end(b, branch, (Value *[]){inline_generator(b, pad, indices)});
  return build_generic_end(b, generic, op_result(branch, 0));
}

static Value *build_insertion(Builder *b, const Op *origin, Value *part, Value *whole, const Slice *slice) {
  Op *insert = build_insert_slice(b, OP_INSERT_SLICE, part, whole, slice);
  insert->name = origin->name;
  return op_result(insert, 0);
}

static Value *build_widened(Builder *b, const Op *pad, Value *size, Mixed amount) {
  Value *added = build_mixed(b, amount);
  build_check(b, CMPI_SGE, added, build_index(b, 0), "'%s' adds the negative amount {0}", pad->name);
  return build_binary(b, OP_ADDI, size, added);
}

static Value *build_pad(Builder *b, const Op *pad) {
  Padding padding = pad_amounts(pad);
  Slice interior = build_whole_slice(b, op_source(pad));
  Value *sizes[MAX_RANK];
  for (int dim = 0; dim < interior.rank; dim++) {
    interior.offsets[dim] = padding.low[dim];
    sizes[dim] = build_widened(b, pad, build_mixed(b, interior.sizes[dim]), padding.low[dim]);
    sizes[dim] = build_widened(b, pad, sizes[dim], padding.high[dim]);
  }
  Value *init = build_uninitialized(b, result_type(pad), sizes);
  if (!generates_uniformly(pad)) return build_guarded_pad(b, pad, init, &interior);
  return build_insertion(b, pad, op_source(pad), build_generated(b, pad, init), &interior);
}

static Value *build_concat(Builder *b, const Op *op) {
  int joined = (int)op_int_attr(op, "dim", 0);
  Value *sizes[MAX_RANK], *offset = build_index(b, 0);
  build_sizes(b, op_source(op), sizes);
  for (int i = 1; i < op->operand_count; i++)
    sizes[joined] = build_binary(b, OP_ADDI, sizes[joined], build_size(b, op_operand(op, i), joined));
  Value *whole = build_uninitialized(b, result_type(op), sizes);
  for (int i = 0; i < op->operand_count; i++) {
    Slice slice = build_whole_slice(b, op_operand(op, i));
    for (int dim = 0; dim < slice.rank; dim++)
      if (dim != joined)
        build_check(b, CMPI_EQ, build_mixed(b, slice.sizes[dim]), sizes[dim],
                    "'%s' needs equal sizes in dimension %d, but operand %d has {0}, and operand 0 has {1}", op->name,
                    dim, i);
    slice.offsets[joined] = mixed_dynamic(offset);
    whole = build_insertion(b, op, op_operand(op, i), whole, &slice);
    offset = build_binary(b, OP_ADDI, offset, build_mixed(b, slice.sizes[joined]));
  }
  return whole;
}

static Value *build_reshape(Builder *b, const Op *op) {
  const Type *type = result_type(op);
  Value *sizes[MAX_RANK];
  for (int dim = 0; dim < type->rank; dim++) {
    Value *entry = build_tensor_extract(b, reshape_shape(op), (Value *[]){build_index(b, dim)});
    sizes[dim] = build_cast(b, OP_INDEX_CAST, entry, type_index(b->context));
  }
  Value *reshaped = build_tensor_reshape(b, op_source(op), type, sizes);
  for (int dim = 0; dim < type->rank; dim++)
    build_check(b, CMPI_EQ, sizes[dim], build_size(b, reshaped, dim),
                "'%s' asks for {0} elements in dimension %d, but the result has {1}", op->name, dim);
  return reshaped;
}

// Packing

// Packing is a pad, a reshape and a transposition. Between the last two lies the split form, in which each tiled
// dimension has become a count of tiles and a tile.
//   plain 13x8      padded 16x8      split 4x4x8      packed 4x8x4
typedef struct {
  const Type *type, *padded_type;
  Value *sizes[MAX_RANK], *padded_sizes[MAX_RANK];
  const AffineMap *maps[2]; // From the split form's dimensions to the split form, and to the packed form.
} SplitForm;

static const Type *type_of_sizes(Context *context, const Type *element, Value *const *sizes, int rank) {
  int64_t static_sizes[MAX_RANK];
  for (int dim = 0; dim < rank; dim++)
    if (!value_constant(sizes[dim], &static_sizes[dim]) || static_sizes[dim] < 0) static_sizes[dim] = DYNAMIC;
  return type_tensor(context, element, static_sizes, rank);
}

static SplitForm build_split_form(Builder *b, const Op *op, const Packing *packing, Value *plain) {
  SplitForm form = {0};
  int64_t outer_places[MAX_RANK], places[MAX_RANK];
  int rank = 0;
  for (int dim = 0; dim < packing->rank; dim++) {
    outer_places[dim] = rank;
    form.sizes[rank++] = form.padded_sizes[dim] = build_size(b, plain, dim);
    for (int k = 0; k < packing->tile_count; k++) {
      if (packing->dims[k] != dim) continue;
      Value *tile = build_mixed(b, packing->sizes[k]);
      build_check(b, CMPI_SGT, tile, build_index(b, 0), "'%s' needs a positive tile size, but has {0}", op->name);
      form.sizes[rank - 1] = build_binary(b, OP_CEILDIVSI, form.sizes[rank - 1], tile);
      form.padded_sizes[dim] = build_binary(b, OP_MULI, form.sizes[rank - 1], tile);
      places[packing->rank + k] = rank;
      form.sizes[rank++] = tile;
    }
  }
  for (int dim = 0; dim < packing->rank; dim++) places[dim] = outer_places[packing->outer[dim]];
  form.type = type_of_sizes(b->context, plain->type->element, form.sizes, rank);
  form.padded_type = type_of_sizes(b->context, plain->type->element, form.padded_sizes, packing->rank);
  form.maps[0] = map_identity(b->context, rank, rank);
  form.maps[1] = map_of_dims(b->context, rank, places, rank);
  return form;
}

static Value *build_transposition(Builder *b, const Op *op, Value *from, Value *to, const AffineMap *const *maps) {
  Op *generic = build_generic_begin(b, op->name, (Value *[]){from, to}, 2, maps);
  return build_generic_end(b, generic, linalg_argument(generic, 0));
}

static Value *build_pack(Builder *b, const Op *pack) {
  Packing packing = op_packing(pack);
  Value *plain = op_source(pack);
  SplitForm form = build_split_form(b, pack, &packing, plain);
  if (packing.padding) {
    Slice interior = build_whole_slice(b, plain);
    Value *padded = build_uninitialized(b, form.padded_type, form.padded_sizes);
    padded = build_assignment(b, pack->name, packing.padding, padded);
    plain = op_result(build_insert_slice(b, OP_INSERT_SLICE, plain, padded, &interior), 0);
  }
  for (int dim = 0; !packing.padding && dim < packing.rank; dim++)
    build_check(b, CMPI_EQ, build_size(b, plain, dim), form.padded_sizes[dim],
                "'%s' has no padding value, but dimension %d has {0} elements, and its tiles have {1}", pack->name,
                dim);
  Value *split = build_tensor_reshape(b, plain, form.type, form.sizes);
  return build_transposition(b, pack, split, op_destination(pack), form.maps);
}

static Value *build_unpack(Builder *b, const Op *unpack) {
  Packing packing = op_packing(unpack);
  Value *init = op_destination(unpack);
  SplitForm form = build_split_form(b, unpack, &packing, init);
  Value *split = build_uninitialized(b, form.type, form.sizes);
  split = build_transposition(b, unpack, op_source(unpack), split, (const AffineMap *[]){form.maps[1], form.maps[0]});
  Value *padded = build_tensor_reshape(b, split, form.padded_type, form.padded_sizes);
  if (padded->type == init->type && type_element_count(init->type) != DYNAMIC) return padded;
  Slice interior = build_whole_slice(b, init);
  return build_slice(b, padded, &interior, init->type);
}

// Softmax

// Reduces `x` along the dimension that the map `row` leaves out, starting from `start`.
static Value *build_row_reduction(Builder *b, const Op *op, Value *x, const AffineMap *row, OpKind kind, double start) {
  Value *sizes[MAX_RANK];
  int64_t static_sizes[MAX_RANK];
  for (int i = 0; i < row->count; i++) {
    sizes[i] = build_size(b, x, (int)row->results[i]->value);
    static_sizes[i] = x->type->sizes[row->results[i]->value];
  }
  Value *init = build_uninitialized(b, type_tensor(b->context, x->type->element, static_sizes, (int)row->count), sizes);
  init = build_assignment(b, op->name, build_float(b, x->type->element, start), init);
  const AffineMap *all = map_identity(b->context, row->dim_count, row->dim_count);
  Op *generic = build_generic_begin(b, op->name, (Value *[]){x, init}, 2, (const AffineMap *[]){all, row});
  return build_generic_end(b, generic, build_binary(b, kind, linalg_argument(generic, 1), linalg_argument(generic, 0)));
}

static Value *build_softmax(Builder *b, const Op *op) {
  Value *x = op_source(op);
  int rank = (int)x->type->rank;
  int64_t kept[MAX_RANK];
  for (int dim = 0; dim + 1 < rank; dim++) kept[dim] = dim + (dim >= op_int_attr(op, "dimension", 0));
  const AffineMap *all = map_identity(b->context, rank, rank), *row = map_of_dims(b->context, rank, kept, rank - 1);
  const AffineMap *maps[] = {all, row, all};

  Value *greatest = build_row_reduction(b, op, x, row, OP_MAXIMUMF, -INFINITY);
  Value *powers = build_uninitialized_like(b, type_tensor(b->context, x->type->element, x->type->sizes, rank), x);
  Op *nest = build_generic_begin(b, op->name, (Value *[]){x, greatest, powers}, 3, maps);
  Value *shifted = build_binary(b, OP_SUBF, linalg_argument(nest, 0), linalg_argument(nest, 1));
  powers = build_generic_end(b, nest, build_unary(b, OP_EXP, shifted));

  Value *sum = build_row_reduction(b, op, powers, row, OP_ADDF, 0);
  nest = build_generic_begin(b, op->name, (Value *[]){powers, sum, op_destination(op)}, 3, maps);
  return build_generic_end(b, nest, build_binary(b, OP_DIVF, linalg_argument(nest, 0), linalg_argument(nest, 1)));
}

// Between tensors and memrefs

// The tensor that holds the present elements of `memref`. It is a copy, since the memref may change later, but the copy
// costs nothing once it is fused with its user.
static Value *build_snapshot(Builder *b, const Op *op, Value *memref) {
  const Type *type = type_tensor(b->context, memref->type->element, memref->type->sizes, (int)memref->type->rank);
  Value *copy = build_assignment(b, op->name, memref, build_uninitialized_like(b, type, memref));
  return build_cast(b, OP_TENSOR_CAST, copy, result_type(op));
}

static Value *build_buffer_copy(Builder *b, const Op *op, Value *tensor) {
  Value *buffer = build_uninitialized_like(b, buffer_type(b->context, tensor->type), tensor);
  build_assignment(b, op->name, tensor, buffer);
  Builder end = builder_at_end(b->context, op->block, op->loc);
  if (op_attr(op, MARK_LOCAL)) build_simple(&end, OP_DEALLOC, &buffer, 1, NULL);
  return build_cast(b, OP_MEMREF_CAST, buffer, result_type(op));
}

// The array that `op` works on, seen through a cast that hides its rank. Null if the rank is unknown.
static Value *ranked_source(const Op *op) {
  Value *source = op_source(op);
  if (source->type->rank == UNRANKED && (value_is(source, OP_TENSOR_CAST) || value_is(source, OP_MEMREF_CAST)))
    source = op_source(source->op);
  return source->type->rank == UNRANKED ? NULL : source;
}

static bool lacks_rank(const Op *op) {
  return (op->kind == OP_TENSOR_TO_BUFFER || op->kind == OP_BUFFER_TO_TENSOR) && !ranked_source(op);
}

// The pass

// Builds what `op` stands for, and sets its result if it has one. Returns false if `op` stays.
static bool build_equivalent(Builder *b, Op *op, Value **result) {
  Scalar bits;
  switch (op->kind) {
  case OP_CONSTANT:
    if (!value_constant(op_result(op, 0), &bits)) return false;
    *result = build_constant(b, result_type(op)->element, bits);
    *result = build_assignment(b, op->name, *result, build_empty_result(b, op, 0));
    break;
  case OP_TENSOR_SPLAT: *result = build_assignment(b, op->name, op_source(op), build_empty_result(b, op, 1)); break;
  case OP_TENSOR_FROM_ELEMENTS: *result = build_from_elements(b, op); break;
  case OP_TENSOR_GENERATE: *result = build_generated(b, op, build_empty_result(b, op, 0)); break;
  case OP_TENSOR_PAD: *result = build_pad(b, op); break;
  case OP_TENSOR_CONCAT: *result = build_concat(b, op); break;
  case OP_TENSOR_RESHAPE: *result = build_reshape(b, op); break;
  case OP_TENSOR_PACK: *result = build_pack(b, op); break;
  case OP_TENSOR_UNPACK: *result = build_unpack(b, op); break;
  case OP_LINALG_SOFTMAX: *result = build_softmax(b, op); break;
  case OP_ALLOC_TENSOR: *result = op_segment(op, 1).count ? op_source(op) : build_empty_result(b, op, 0); break;
  case OP_DEALLOC_TENSOR: break;
  case OP_BUFFER_TO_TENSOR: *result = build_snapshot(b, op, ranked_source(op)); break;
  case OP_TENSOR_TO_BUFFER: *result = build_buffer_copy(b, op, ranked_source(op)); break;
  case OP_COPY_TO_DESTINATION: *result = build_assignment(b, op->name, op_source(op), op_destination(op)); break;
  case OP_TENSOR_GLOBAL: build_global(b, symbol_name(op), op_attr(op, "value"), false); break;
  case OP_TENSOR_GLOBAL_LOAD:
    *result = build_snapshot(b, op, build_get_global(b, op_attr(op, "global"), result_type(op)));
    break;
  case OP_TENSOR_GLOBAL_STORE:
    build_assignment(b, op->name, op_source(op), build_get_global(b, op_attr(op, "global"), op_source(op)->type));
    break;
  case OP_FORALL: isolate_shared_tensors(op); return false;
  default:
    if (!op_has(op, ELEMENTWISE)) return false;
    *result = build_elementwise_nest(b, op);
  }
  return true;
}

static bool may_decompose(const Op *op) {
  return op->kind == OP_LINALG_SOFTMAX || op->kind == OP_TENSOR_GLOBAL || op_mentions_tensor(op);
}

// Moves each `linalg.index` to the top of its linalg body. It may lie in the body of a `tensor.pad`, which moves into a
// new linalg op, where it would count the wrong loops.
static void hoist_loop_indices(Arena *scratch, const Op *module) {
  OpList indices = op_collect(scratch, module, OP_LINALG_INDEX);
  VEC_EACH (index, indices) {
    Block *body = op_body(linalg_enclosing(*index));
    if ((*index)->block != body) op_move(*index, body, body->first);
  }
}

bool decompose_tensor_ops(Context *context, Arena *scratch, Op *module) {
  hoist_loop_indices(scratch, module);
  OpList ops = ops_where(scratch, module, may_decompose);
  VEC_EACH (entry, ops) {
    Op *op = *entry;
    if (lacks_rank(op)) return diag_error(context->diags, op->loc, "'%s' needs the rank of its operands", op->name);
    Builder b = builder_before(context, op);
    Value *result = NULL;
    if (!build_equivalent(&b, op, &result)) continue;
    if (result && op->result_count && !result->name) result->name = op_result(op, 0)->name;
    op_replace(op, &result);
  }
  return true;
}
