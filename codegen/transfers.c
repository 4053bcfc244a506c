// The ops that move a whole array or a vector of any rank: `memref.copy`, `vector.transfer_read` and
// `vector.transfer_write`. Each becomes a nest of loops.
#include "codegen/instructions.h"
#include "sair/support/support.h"

typedef struct {
  int rank;
  IrLoop loops[MAX_RANK];
  Ir indices[MAX_RANK];
} Nest;

static void nest_begin(Translator *t, Nest *nest, const Ir *sizes, int rank) {
  nest->rank = rank;
  for (int dim = 0; dim < MAX_RANK; dim++) {
    if (dim < rank) nest->loops[dim] = ir_loop_begin(t, ir_index(t, 0), sizes[dim]);
    nest->indices[dim] = dim < rank ? nest->loops[dim].index : ir_index(t, 0);
  }
}

static void nest_end(Translator *t, Nest *nest) {
  for (int dim = nest->rank - 1; dim >= 0; dim--) ir_loop_end(t, &nest->loops[dim], ir_index(t, 1));
}

// The first of the last dimensions whose elements are known to lie side by side.
static int first_contiguous_dim(const Type *type) {
  if (type->rank == UNRANKED) return MAX_RANK;
  if (!type->strides) return 0;
  return (int)type->rank - (type->rank && type->strides[type->rank - 1] == 1);
}

void translate_copy(Translator *t, const Op *op) {
  const Value *from = op_operand(op, 0), *to = op_operand(op, 1);
  const Memref *source = value_memref(t, from), *target = value_memref(t, to);
  fault_unless(t, ir_compare(t, LLVMIntEQ, source->rank, target->rank),
               "an array of rank {0} is copied to one of rank {1}", IR_LIST(source->rank, target->rank));
  int rank = (int)min_int(stored_rank(from->type), stored_rank(to->type));
  for (int dim = 0; dim < rank; dim++)
    fault_unless(t, ir_compare(t, LLVMIntEQ, source->sizes[dim], target->sizes[dim]),
                 "dimension {2} has size {0} in the source of this copy, but {1} in its target",
                 IR_LIST(source->sizes[dim], target->sizes[dim], ir_index(t, dim)));

  int outer = (int)min_int(rank, max_int(first_contiguous_dim(from->type), first_contiguous_dim(to->type)));
  Ir bytes = ir_index(t, element_bytes(from->type->element));
  for (int dim = outer; dim < rank; dim++) bytes = ir_mul(t, bytes, source->sizes[dim]);
  Nest nest;
  nest_begin(t, &nest, source->sizes, outer);
  Ir read = element_address(t, from, nest.indices);
  LLVMBuildMemMove(t->builder, element_address(t, to, nest.indices), 1, read, 1, bytes);
  nest_end(t, &nest);
}

static Ir lanes_slot(Translator *t, const Type *vector) {
  return frame_slot(t, LLVMArrayType2(memory_type(t, vector->element), type_element_count(vector)));
}

Ir vector_in_memory(Translator *t, const Value *vector) {
  Ir lanes = t->bindings[vector->id].lanes_in_memory;
  if (!lanes) store_to(t, vector->type, lanes = lanes_slot(t, vector->type), value_ir(t, vector));
  return lanes;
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
} Lane;

static Lane locate_lane(Translator *t, const Op *op, const Type *vector, const Nest *nest, Ir mask) {
  const Value *memref = access_memref(op);
  const AffineMap *map = op_attr(op, "permutation_map")->affine_map;
  const Attr *in_bounds = op_attr(op, "in_bounds");
  Lane lane = {.lane = ir_index(t, 0), .is_active = LLVMConstAllOnes(t->i1)};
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
} Transfer;

static Ir lane_address(Translator *t, const Op *op, const Lane *lane) {
  const Value *memref = access_memref(op);
  for (int dim = 0; t->machine->check_bounds && dim < memref->type->rank; dim++)
    check_index(t, memref, dim, lane->indices[dim]);
  return element_address(t, memref, lane->indices);
}

// A lane past the end of a dimension is read as the padding, and is not written, unless `in_bounds` rules it out.
static void move_lane(Translator *t, const Transfer *transfer, const Nest *nest) {
  const Op *op = transfer->op;
  const Type *element = transfer->vector->element;
  bool is_read = op->kind == OP_VECTOR_TRANSFER_READ;
  Lane lane = locate_lane(t, op, transfer->vector, nest, transfer->mask);
  Ir in_vector = advance(t, element, transfer->lanes, lane.lane);
  if (is_read) store_to(t, element, in_vector, operand_ir(t, op, op_segment(op, 2).first));
  LLVMBasicBlockRef after = ir_if_begin(t, lane.is_active);
  Ir in_memref = lane_address(t, op, &lane);
  store_to(t, element, is_read ? in_vector : in_memref, load_from(t, element, is_read ? in_memref : in_vector));
  ir_if_end(t, after);
}

static bool has_contiguous_rows(const Transfer *transfer) {
  const Type *memref = access_memref(transfer->op)->type;
  if (transfer->mask || !transfer->vector->rank) return false;
  const AffineExpr *last = op_attr(transfer->op, "permutation_map")->affine_map->results[transfer->vector->rank - 1];
  return last->kind == AFFINE_DIM && memref_stride(memref, (int)last->value) == 1;
}

// A row whose two ends are inside the memref is copied at once.
static void move_row(Translator *t, const Transfer *transfer, Nest *nest) {
  const Op *op = transfer->op;
  const Type *type = transfer->vector;
  int64_t width = type->sizes[nest->rank];
  Lane first = locate_lane(t, op, type, nest, NULL);
  nest->indices[nest->rank] = ir_index(t, width - 1);
  Lane last = locate_lane(t, op, type, nest, NULL);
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
  const Value *vector = is_read ? op_result(op, 0) : op_operand(op, 0);
  Segment mask = op_segment(op, 3);
  Transfer transfer = {op, vector->type, .mask = mask.count ? vector_in_memory(t, op_operand(op, mask.first)) : NULL};
  transfer.lanes = is_read ? lanes_slot(t, vector->type) : vector_in_memory(t, vector);
  Ir sizes[MAX_RANK];
  for (int i = 0; i < vector->type->rank; i++) sizes[i] = ir_index(t, vector->type->sizes[i]);
  bool by_rows = has_contiguous_rows(&transfer);
  Nest nest;
  nest_begin(t, &nest, sizes, (int)vector->type->rank - by_rows);
  if (by_rows)
    move_row(t, &transfer, &nest);
  else
    move_lane(t, &transfer, &nest);
  nest_end(t, &nest);
  if (is_read) t->bindings[vector->id] = (Binding){.lanes_in_memory = transfer.lanes};
}
