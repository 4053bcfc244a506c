// Loads and stores, of scalars and of vectors. They assume only the alignment of an element.
// Arrays that are known not to overlap get a type each in LLVM's type-based alias analysis: unlike its scopes, that
// costs one tag for an access, however many arrays there are.
#include "codegen/instructions.h"
#include "sair/dialects/dialects.h"

LLVMTypeRef memory_type(Translator *t, const Type *type) {
  if (type->kind == TYPE_VECTOR) return LLVMVectorType(memory_type(t, type->element), type_element_count(type));
  return type->kind == TYPE_INTEGER ? LLVMIntTypeInContext(t->llvm, 8 * type_bytes(type)) : llvm_type(t, type);
}

int64_t element_bytes(const Type *element) {
  if (element->kind != TYPE_MEMREF) return type_bytes(element);
  return INT64_C(8) * (DESCRIPTOR_SIZES + 2 * stored_rank(element) + (element->rank == UNRANKED));
}

static int alignment_of(const Type *type) { return type->kind == TYPE_MEMREF ? 8 : type_bytes(type_element(type)); }

static Ir from_memory(Translator *t, const Type *type, Ir stored) {
  if (LLVMTypeOf(stored) == llvm_type(t, type)) return stored;
  if (type_element(type)->bits == 1) return ir_compare_int(t, LLVMIntNE, stored, 0);
  return ir_resize(t, stored, llvm_type(t, type_element(type)), true);
}

static Ir to_memory(Translator *t, const Type *type, Ir ir) {
  if (LLVMTypeOf(ir) == memory_type(t, type)) return ir;
  return ir_resize(t, ir, memory_type(t, type_element(type)), false);
}

static Ir load_element(Translator *t, const Type *type, Ir address) {
  Ir load = ir_load(t, memory_type(t, type), address);
  LLVMSetAlignment(load, alignment_of(type));
  return load;
}

Ir load_from(Translator *t, const Type *type, Ir address) {
  return from_memory(t, type, load_element(t, type, address));
}

Ir store_to(Translator *t, const Type *type, Ir address, Ir ir) {
  Ir store = LLVMBuildStore(t->builder, to_memory(t, type, ir), address);
  LLVMSetAlignment(store, alignment_of(type));
  return store;
}

Ir advance(Translator *t, const Type *element, Ir address, Ir count) {
  return ir_equals(count, 0) ? address : ir_element_at(t, memory_type(t, element), address, count);
}

Ir element_address(Translator *t, const Value *memref, const Ir *indices) {
  const Memref *parts = value_memref(t, memref);
  Ir address = parts->data;
  for (int dim = 0; dim < stored_rank(memref->type); dim++)
    address = advance(t, memref->type->element, address, ir_mul(t, indices[dim], parts->strides[dim]));
  return address;
}

// Aliasing

// Only callers from outside promise that a written argument overlaps no other.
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

const char *memref_name(Translator *t, const Value *memref) {
  return memref->name ? arena_printf(t->arena, "'%%%s'", memref->name) : "the memref";
}

// The ops

static bool is_invariant(const Op *loop, const Value *value) {
  return loop && (value_is(value, OP_CONSTANT) || !op_defines_inside(loop, value));
}

// Steps along the dimensions whose indices are invariant in `loop`, or along the others.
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

// What does not change in the innermost loop is worked out just before it. LLVM would move it out of all loops, where
// it takes a register for longer, or out of none.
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
  const Type *type = op_operand(op, 0)->type;
  Ir address = access_address(t, op);
  Ir store = store_to(t, type, address, operand_ir(t, op, 0));
  tag_access(t, store, access_memref(op));
  int64_t alignment = op_int_attr(op, "alignment", 0);
  if (!op_int_attr(op, "nontemporal", 0) || alignment < 16 || alignment > 64 || alignment & (alignment - 1)) return;
  // A store that bypasses the caches needs the address to be aligned, and a fence before another thread looks.
  LLVMSetAlignment(store, alignment);
  ir_set_metadata(t, store, "nontemporal",
                  LLVMMDNodeInContext2(t->llvm, (LLVMMetadataRef[]){LLVMValueAsMetadata(ir_i32(t, 1))}, 1));
  t->frame->needs_fence = t->is_x86;
}

// Whether `op` gathers from an array that is just like its result, and fits a register.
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
  Ir lanes = permute(t, table, operand_ir(t, gather, 2), 8 * type_bytes(type->element));
  return ir_select(t, operand_ir(t, gather, 3), lanes, operand_ir(t, gather, 4));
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
  Ir offsets = ir_resize(t, operand_ir(t, gather, 2), t->i8, true);
  Ir lanes = look_up_bytes(t, access_address(t, gather), (int)access_memref(gather)->type->sizes[0], offsets);
  return ir_select(t, operand_ir(t, gather, 3), lanes, operand_ir(t, gather, 4));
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
