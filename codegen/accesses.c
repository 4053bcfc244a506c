// The ops that read and write memory, for scalars and for vectors. They assume only the alignment of an element.
// Arrays that are known not to overlap get a type each in LLVM's type-based alias analysis. Unlike its alias scopes,
// that costs one tag for an access, however many arrays there are.
#include "codegen/instructions.h"

// Aliasing

// Whether `root` is known to overlap no other array. Only callers from outside promise that of a written argument.
static bool is_distinct_array(const Translator *t, const Value *root) {
  if (root->op) return value_is_allocation(root);
  const Op *func = block_parent(root->block);
  return func->kind == OP_FUNC && root->block == op_body(func) && !map_get(&t->called, func);
}

static void tag_access(Translator *t, Ir access, Value *memref) {
  const Value *root = memref_root(memref);
  if (!is_distinct_array(t, root)) return;
  LLVMMetadataRef tag = map_get(&t->alias_tags, root);
  if (!tag) {
    LLVMMetadataRef zero = LLVMValueAsMetadata(ir_index(t, 0));
    LLVMMetadataRef any = LLVMMDNodeInContext2(t->llvm, (LLVMMetadataRef[]){ir_metadata_string(t, "arrays")}, 1);
    LLVMMetadataRef name = ir_metadata_string(t, arena_printf(t->arena, "array %d", root->id));
    LLVMMetadataRef type = LLVMMDNodeInContext2(t->llvm, (LLVMMetadataRef[]){name, any, zero}, 3);
    tag = LLVMMDNodeInContext2(t->llvm, (LLVMMetadataRef[]){type, type, zero}, 3);
    map_put(&t->alias_tags, root, tag);
  }
  ir_set_metadata(t, access, "tbaa", tag);
}

// Loads and stores

static bool is_invariant(const Op *loop, const Value *value) {
  return loop && (value_is(value, OP_CONSTANT) || !op_defines_inside(loop, value));
}

// Advances `address` along the dimensions whose indices are invariant in `loop`, or along the others.
static Ir step_along(Translator *t, const Op *access, const Op *loop, bool invariant_ones, Ir address) {
  const Value *memref = access_memref(access);
  for (int dim = 0; dim < memref->type->rank; dim++) {
    const Value *index = access_index(access, dim);
    if (is_invariant(loop, index) != invariant_ones) continue;
    Ir distance = ir_mul(t, value_ir(t, index), value_memref(t, memref)->strides[dim]);
    address = advance(t, memref->type->element, address, distance);
  }
  return address;
}

// The part of the address that is invariant in the innermost loop is computed just before that loop. LLVM would hoist
// it out of all loops, where it takes a register for longer, or out of none.
static Ir access_address(Translator *t, const Op *access) {
  const Value *memref = access_memref(access);
  const Op *loop = is_invariant(t->frame->loop, memref) ? t->frame->loop : NULL;
  Ir address = value_memref(t, memref)->data;
  if (loop) {
    LLVMBasicBlockRef here = ir_here(t);
    LLVMPositionBuilderBefore(t->builder, t->frame->loop_entry);
    address = step_along(t, access, loop, true, address);
    ir_enter(t, here);
  }
  return step_along(t, access, loop, false, address);
}

void translate_load(Translator *t, const Op *op) {
  const Type *type = op_result(op, 0)->type;
  Ir load = load_element(t, type, access_address(t, op));
  tag_access(t, load, access_memref(op));
  bind_result(t, op, from_memory(t, type, load));
}

void translate_store(Translator *t, const Op *op) {
  const Type *type = store_value(op)->type;
  Ir address = access_address(t, op);
  Ir store = store_to(t, type, address, value_ir(t, store_value(op)));
  tag_access(t, store, access_memref(op));
  int64_t alignment = op_int_attr(op, "alignment", 0);
  if (!op_int_attr(op, "nontemporal", 0) || alignment < 16 || alignment > 64 || alignment & (alignment - 1)) return;
  // A store that bypasses the caches needs the address to be aligned, and a fence before another thread looks.
  LLVMSetAlignment(store, alignment);
  ir_set_metadata(t, store, "nontemporal",
                  LLVMMDNodeInContext2(t->llvm, (LLVMMetadataRef[]){LLVMValueAsMetadata(ir_i32(t, 1))}, 1));
  t->frame->needs_fence = t->is_x86;
}

// For a gather from one dimension.
NAMED_OPERAND(gather_offsets, 2)
NAMED_OPERAND(gather_mask, 3)
NAMED_OPERAND(gather_pass_through, 4)

// Whether `op` gathers from an array that has the shape of its result, and fits a register.
static bool has_table_in_register(const Translator *t, const Op *op) {
  if (op->kind != OP_VECTOR_GATHER) return false;
  const Type *table = access_memref(op)->type, *type = op_result(op, 0)->type;
  return table->rank == 1 && !table->strides && table->sizes[0] == type_element_count(type) &&
         is_power_of_two(table->element->bits) && table->element->bits >= 8 &&
         table->sizes[0] * table->element->bits <= t->machine->vector_bits && value_equals(access_index(op, 0), 0);
}

static Ir gather_from_register(Translator *t, const Op *gather) {
  const Type *type = op_result(gather, 0)->type;
  Ir table = load_from(t, type, access_address(t, gather));
  Ir lanes = permute(t, table, value_ir(t, gather_offsets(gather)), 8 * type_bytes(type->element));
  return ir_select(t, value_ir(t, gather_mask(gather)), lanes, value_ir(t, gather_pass_through(gather)));
}

static bool gathers_from_byte_table(const Translator *t, const Op *op) {
  if (op->kind != OP_VECTOR_GATHER) return false;
  const Type *table = access_memref(op)->type;
  int64_t lanes = type_element_count(op_result(op, 0)->type);
  return table->rank == 1 && !table->strides && table->element->bits == 8 && lanes >= LEAST_TABLE_LANES &&
         is_power_of_two(lanes) && machine_permutes_table(t->machine, table->sizes[0]) &&
         value_equals(access_index(op, 0), 0);
}

static Ir gather_from_byte_table(Translator *t, const Op *gather) {
  Ir offsets = ir_resize(t, value_ir(t, gather_offsets(gather)), t->i8, true);
  Ir lanes = look_up_bytes(t, access_address(t, gather), (int)access_memref(gather)->type->sizes[0], offsets);
  return ir_select(t, value_ir(t, gather_mask(gather)), lanes, value_ir(t, gather_pass_through(gather)));
}

// The operands end in the offsets of a gather or a scatter, the mask, and the vector to store or to pass through.
void translate_masked_access(Translator *t, const Op *op) {
  if (gathers_from_byte_table(t, op) || has_table_in_register(t, op)) {
    bind_result(t, op, (gathers_from_byte_table(t, op) ? gather_from_byte_table : gather_from_register)(t, op));
    return;
  }
  int last = op->operand_count - 1;
  const Type *type = op_operand(op, last)->type;
  bool is_scattered = op->kind == OP_VECTOR_GATHER || op->kind == OP_VECTOR_SCATTER;
  Ir mask = operand_ir(t, op, last - 1), vector = to_memory(t, type, operand_ir(t, op, last));
  Ir offsets = is_scattered ? ir_resize(t, operand_ir(t, op, last - 2), t->i64, true) : NULL;

  Ir address = access_address(t, op), alignment = ir_i32(t, alignment_of(type));
  if (offsets) address = advance(t, type->element, address, offsets);
  LLVMTypeRef overloads[] = {LLVMTypeOf(vector), LLVMTypeOf(address)};
  Ir access = op->result_count ? ir_intrinsic(t, offsets ? "llvm.masked.gather" : "llvm.masked.load", overloads, 2,
                                              IR_LIST(address, alignment, mask, vector))
                               : ir_intrinsic(t, offsets ? "llvm.masked.scatter" : "llvm.masked.store", overloads, 2,
                                              IR_LIST(vector, address, alignment, mask));
  tag_access(t, access, access_memref(op));
  if (op->result_count) bind_result(t, op, from_memory(t, type, access));
}

void translate_prefetch(Translator *t, const Op *op) {
  Ir is_write = ir_i32(t, op_int_attr(op, "isWrite", 0) != 0), is_data = ir_i32(t, 1);
  Ir locality = ir_i32(t, op_int_attr(op, "localityHint", 3) & 3);
  IR_INTRINSIC(t, "llvm.prefetch", access_address(t, op), is_write, locality, is_data);
}

// Copies and transfers. `memref.copy`, `vector.transfer_read` and `vector.transfer_write` move a whole array or a
// vector of any rank, so each becomes a nest of loops.

typedef struct {
  int rank;
  IrLoop loops[MAX_RANK];
  Ir indices[MAX_RANK];
} IrLoopNest;

static void nest_begin(Translator *t, IrLoopNest *nest, const Ir *sizes, int rank) {
  nest->rank = rank;
  for (int dim = 0; dim < MAX_RANK; dim++) {
    if (dim < rank) nest->loops[dim] = ir_loop_begin(t, ir_index(t, 0), sizes[dim]);
    nest->indices[dim] = dim < rank ? nest->loops[dim].index : ir_index(t, 0);
  }
}

static void nest_end(Translator *t, IrLoopNest *nest) {
  for (int dim = nest->rank - 1; dim >= 0; dim--) ir_loop_end(t, &nest->loops[dim], ir_index(t, 1));
}

// The first of the last dimensions whose elements are known to lie side by side.
static int first_contiguous_dim(const Type *type) {
  if (type->rank == UNRANKED) return MAX_RANK;
  if (!type->strides) return 0;
  return (int)type->rank - (type->rank && type->strides[type->rank - 1] == 1);
}

void translate_copy(Translator *t, const Op *op) {
  const Value *from = op_source(op), *to = op_destination(op);
  const MemrefParts *source = value_memref(t, from), *target = value_memref(t, to);
  fault_unless(t, ir_compare(t, LLVMIntEQ, source->rank, target->rank),
               "an array of rank {0} is copied to one of rank {1}", IR_LIST(source->rank, target->rank));
  int rank = (int)min_int(stored_rank(from->type), stored_rank(to->type));
  for (int dim = 0; dim < rank; dim++)
    fault_unless(t, ir_compare(t, LLVMIntEQ, source->sizes[dim], target->sizes[dim]),
                 "dimension {2} has size {0} in the source of this copy, but {1} in its target",
                 IR_LIST(source->sizes[dim], target->sizes[dim], ir_index(t, dim)));

  int outer = (int)min_int(rank, max_int(first_contiguous_dim(from->type), first_contiguous_dim(to->type)));
  Ir bytes = ir_index(t, memory_bytes(from->type->element));
  for (int dim = outer; dim < rank; dim++) bytes = ir_mul(t, bytes, source->sizes[dim]);
  IrLoopNest nest;
  nest_begin(t, &nest, source->sizes, outer);
  Ir read = element_address(t, from, nest.indices);
  LLVMBuildMemMove(t->builder, element_address(t, to, nest.indices), 1, read, 1, bytes);
  nest_end(t, &nest);
}

static void check_index(Translator *t, const Value *memref, int dim, Ir index) {
  Ir size = value_memref(t, memref)->sizes[dim];
  const char *message = arena_printf(t->arena, "index {0} is out of bounds for dimension %d of %s, whose size is {1}",
                                     dim, memref_name(t, memref));
  fault_unless(t, ir_compare(t, LLVMIntULT, index, size), message, IR_LIST(index, size));
}

// Where one lane of a transfer lies.
typedef struct {
  Ir indices[MAX_RANK]; // In the memref.
  Ir lane;
  Ir is_active;
} TransferLane;

static TransferLane locate_lane(Translator *t, const Op *op, const Type *vector, const IrLoopNest *nest, Ir mask) {
  const Value *memref = access_memref(op);
  const AffineMap *map = op_attr(op, "permutation_map")->affine_map;
  const Attr *in_bounds = op_attr(op, "in_bounds");
  TransferLane lane = {.lane = ir_index(t, 0), .is_active = LLVMConstAllOnes(t->i1)};
  for (int i = 0; i < vector->rank; i++)
    lane.lane = ir_add(t, ir_mul(t, lane.lane, ir_index(t, vector->sizes[i])), nest->indices[i]);

  Ir mask_lane = ir_index(t, 0); // A mask follows the order of the memref's dimensions.
  for (int dim = 0; dim < memref->type->rank; dim++) {
    lane.indices[dim] = value_ir(t, access_index(op, dim));
    for (int i = 0; i < vector->rank; i++) {
      if (map->results[i]->kind != AFFINE_DIM || map->results[i]->value != dim) continue;
      lane.indices[dim] = ir_add(t, lane.indices[dim], nest->indices[i]);
      mask_lane = ir_add(t, ir_mul(t, mask_lane, ir_index(t, vector->sizes[i])), nest->indices[i]);
      if (in_bounds && in_bounds->items[i]->integer) continue;
      Ir is_inside = ir_compare(t, LLVMIntSLT, lane.indices[dim], value_memref(t, memref)->sizes[dim]);
      lane.is_active = ir_binary(t, LLVMAnd, lane.is_active, is_inside);
    }
  }
  if (mask) {
    Ir is_enabled = ir_compare_int(t, LLVMIntNE, ir_load(t, t->i8, ir_element_at(t, t->i8, mask, mask_lane)), 0);
    lane.is_active = ir_binary(t, LLVMAnd, lane.is_active, is_enabled);
  }
  return lane;
}

// The vector of a transfer, and its mask, as they lie in memory.
typedef struct {
  const Op *op;
  const Type *vector;
  Ir lanes, mask;
} TransferOperands;

static Ir lane_address(Translator *t, const Op *op, const TransferLane *lane) {
  const Value *memref = access_memref(op);
  for (int dim = 0; t->machine->check_bounds && dim < memref->type->rank; dim++)
    check_index(t, memref, dim, lane->indices[dim]);
  return element_address(t, memref, lane->indices);
}

// A lane past the end of a dimension is read as the padding, and is not written, unless `in_bounds` rules it out.
static void move_lane(Translator *t, const TransferOperands *transfer, const IrLoopNest *nest) {
  const Op *op = transfer->op;
  const Type *element = transfer->vector->element;
  bool is_read = op->kind == OP_VECTOR_TRANSFER_READ;
  TransferLane lane = locate_lane(t, op, transfer->vector, nest, transfer->mask);
  Ir in_vector = advance(t, element, transfer->lanes, lane.lane);
  if (is_read) store_to(t, element, in_vector, operand_ir(t, op, op_segment(op, 2).first));
  LLVMBasicBlockRef after = ir_if_begin(t, lane.is_active);
  Ir in_memref = lane_address(t, op, &lane);
  store_to(t, element, is_read ? in_vector : in_memref, load_from(t, element, is_read ? in_memref : in_vector));
  ir_if_end(t, after);
}

static bool has_contiguous_rows(const TransferOperands *transfer) {
  const Type *memref = access_memref(transfer->op)->type;
  if (transfer->mask || !transfer->vector->rank) return false;
  const AffineExpr *last = op_attr(transfer->op, "permutation_map")->affine_map->results[transfer->vector->rank - 1];
  return last->kind == AFFINE_DIM && memref_stride(memref, (int)last->value) == 1;
}

// A row whose two ends are inside the memref is copied at once.
static void move_row(Translator *t, const TransferOperands *transfer, IrLoopNest *nest) {
  const Op *op = transfer->op;
  const Type *type = transfer->vector;
  int64_t width = type->sizes[nest->rank];
  TransferLane first = locate_lane(t, op, type, nest, NULL);
  nest->indices[nest->rank] = ir_index(t, width - 1);
  TransferLane last = locate_lane(t, op, type, nest, NULL);
  Ir is_whole = ir_binary(t, LLVMAnd, first.is_active, last.is_active);
  LLVMBasicBlockRef after = ir_if_begin(t, is_whole);
  Ir in_memref = lane_address(t, op, &first), in_vector = advance(t, type->element, transfer->lanes, first.lane);
  lane_address(t, op, &last);
  bool is_read = op->kind == OP_VECTOR_TRANSFER_READ;
  LLVMBuildMemCpy(t->builder, is_read ? in_vector : in_memref, 1, is_read ? in_memref : in_vector, 1,
                  ir_index(t, width * type_bytes(type->element)));
  ir_if_end(t, after);

  after = ir_if_begin(t, LLVMBuildNot(t->builder, is_whole, ""));
  IrLoop lanes = ir_loop_begin(t, ir_index(t, 0), ir_index(t, width));
  nest->indices[nest->rank] = lanes.index;
  move_lane(t, transfer, nest);
  ir_loop_end(t, &lanes, ir_index(t, 1));
  ir_if_end(t, after);
}

void translate_transfer(Translator *t, const Op *op) {
  bool is_read = op->kind == OP_VECTOR_TRANSFER_READ;
  const Value *vector = is_read ? op_result(op, 0) : store_value(op);
  Segment mask = op_segment(op, 3);
  TransferOperands transfer = {op, vector->type,
                               .mask = mask.count ? vector_in_memory(t, op_operand(op, mask.first)) : NULL};
  transfer.lanes = is_read ? lanes_slot(t, vector->type) : vector_in_memory(t, vector);
  Ir sizes[MAX_RANK];
  for (int i = 0; i < vector->type->rank; i++) sizes[i] = ir_index(t, vector->type->sizes[i]);
  bool by_rows = has_contiguous_rows(&transfer);
  IrLoopNest nest;
  nest_begin(t, &nest, sizes, (int)vector->type->rank - by_rows);
  if (by_rows)
    move_row(t, &transfer, &nest);
  else
    move_lane(t, &transfer, &nest);
  nest_end(t, &nest);
  if (is_read) t->bindings[vector->id] = (ValueBinding){.lanes_in_memory = transfer.lanes};
}
