// Types, constants, and the LLVM value that each of our values became. A vector of any rank is one flat vector. `bf16`
// is carried as `i16`, since LLVM's own type needs library functions that may be absent. A memref is kept in parts, and
// is put together as a struct only to pass through a phi, a call or memory:
//   memref<?x4xf32>      ↔      { ptr allocated, ptr aligned, i64 offset, [2 x i64] sizes, [2 x i64] strides }
#include "codegen/instructions.h"

// The struct of an unranked memref ends in its rank.
enum { FIELD_STRIDES = DESCRIPTOR_SIZES + 1, FIELD_RANK };

static LLVMTypeRef memref_struct(Translator *t, int64_t rank, int field_count) {
  LLVMTypeRef extents = LLVMArrayType2(t->i64, rank);
  LLVMTypeRef fields[] = {t->ptr, t->ptr, t->i64, extents, extents, t->i64};
  return LLVMStructTypeInContext(t->llvm, fields, field_count, false);
}

LLVMTypeRef descriptor_type(Translator *t, int64_t rank) {
  return memref_struct(t, rank, rank ? FIELD_STRIDES + 1 : DESCRIPTOR_SIZES);
}

LLVMTypeRef llvm_type(Translator *t, const Type *type) {
  switch (type->kind) {
  case TYPE_F16: return LLVMHalfTypeInContext(t->llvm);
  case TYPE_F32: return t->f32;
  case TYPE_F64: return t->f64;
  case TYPE_VECTOR: return LLVMVectorType(llvm_type(t, type->element), type_element_count(type));
  case TYPE_MEMREF:
    return type->rank == UNRANKED ? memref_struct(t, MAX_RANK, FIELD_RANK + 1) : descriptor_type(t, type->rank);
  default: return LLVMIntTypeInContext(t->llvm, type->bits);
  }
}

LLVMTypeRef llvm_struct(Translator *t, const Type *const *types, int count) {
  LLVMTypeRef *fields = ARENA_NEW(t->arena, LLVMTypeRef, count);
  for (int i = 0; i < count; i++) fields[i] = llvm_type(t, types[i]);
  return LLVMStructTypeInContext(t->llvm, fields, count, false);
}

static Ir scalar_constant(Translator *t, const Type *type, Scalar bits) {
  return LLVMConstBitCast(LLVMConstInt(LLVMIntTypeInContext(t->llvm, type->bits), bits, true), llvm_type(t, type));
}

Ir llvm_constant(Translator *t, const Attr *attr) {
  if (attr->kind == ATTR_SCALAR) return scalar_constant(t, attr->type, attr->integer);
  int64_t count = type_element_count(attr->type);
  Ir *lanes = ARENA_NEW(t->arena, Ir, count);
  for (int64_t i = 0; i < count; i++) lanes[i] = scalar_constant(t, attr->type->element, dense_element(attr, i));
  return LLVMConstVector(lanes, count);
}

// Elements in memory

LLVMTypeRef memory_type(Translator *t, const Type *type) {
  if (type->kind == TYPE_VECTOR) return LLVMVectorType(memory_type(t, type->element), type_element_count(type));
  return type->kind == TYPE_INTEGER ? LLVMIntTypeInContext(t->llvm, 8 * type_bytes(type)) : llvm_type(t, type);
}

int64_t memory_bytes(const Type *element) {
  if (element->kind != TYPE_MEMREF) return type_bytes(element);
  return INT64_C(8) * (DESCRIPTOR_SIZES + 2 * stored_rank(element) + (element->rank == UNRANKED));
}

int alignment_of(const Type *type) { return type->kind == TYPE_MEMREF ? 8 : type_bytes(type_element(type)); }

Ir from_memory(Translator *t, const Type *type, Ir stored) {
  if (LLVMTypeOf(stored) == llvm_type(t, type)) return stored;
  if (type_element(type)->bits == 1) return ir_compare_int(t, LLVMIntNE, stored, 0);
  return ir_resize(t, stored, llvm_type(t, type_element(type)), true);
}

Ir to_memory(Translator *t, const Type *type, Ir ir) {
  if (LLVMTypeOf(ir) == memory_type(t, type)) return ir;
  return ir_resize(t, ir, memory_type(t, type_element(type)), false);
}

Ir load_element(Translator *t, const Type *type, Ir address) {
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

// Memrefs

void set_row_major_strides(Translator *t, MemrefParts *memref, int rank) {
  for (int dim = rank - 1; dim >= 0; dim--)
    memref->strides[dim] =
        dim == rank - 1 ? ir_index(t, 1) : ir_mul(t, memref->strides[dim + 1], memref->sizes[dim + 1]);
}

Ir element_address(Translator *t, const Value *memref, const Ir *indices) {
  const MemrefParts *parts = value_memref(t, memref);
  Ir address = parts->data;
  for (int dim = 0; dim < stored_rank(memref->type); dim++)
    address = advance(t, memref->type->element, address, ir_mul(t, indices[dim], parts->strides[dim]));
  return address;
}

const char *memref_name(Translator *t, const Value *memref) {
  return memref->name ? arena_printf(t->arena, "'%%%s'", memref->name) : "the memref";
}

MemrefParts memref_unpack(Translator *t, const Type *type, Ir descriptor) {
  MemrefParts memref = {.allocated = ir_field(t, descriptor, DESCRIPTOR_ALLOCATED)};
  memref.aligned = ir_field(t, descriptor, DESCRIPTOR_ALIGNED);
  memref.offset = ir_field(t, descriptor, DESCRIPTOR_OFFSET);
  memref.rank = type->rank == UNRANKED ? ir_field(t, descriptor, FIELD_RANK) : ir_index(t, type->rank);
  for (int dim = 0; dim < stored_rank(type); dim++) {
    memref.sizes[dim] = ir_field(t, ir_field(t, descriptor, DESCRIPTOR_SIZES), dim);
    memref.strides[dim] = ir_field(t, ir_field(t, descriptor, FIELD_STRIDES), dim);
  }
  return memref;
}

static Ir pack(Translator *t, LLVMTypeRef type, const Ir *parts, int count) {
  Ir packed = LLVMGetPoison(type);
  for (int i = 0; i < count; i++) packed = LLVMBuildInsertValue(t->builder, packed, parts[i], i, "");
  return packed;
}

Ir memref_pack(Translator *t, const Type *type, const MemrefParts *memref) {
  int rank = stored_rank(type);
  Ir sizes = pack(t, LLVMArrayType2(t->i64, rank), memref->sizes, rank);
  Ir strides = pack(t, LLVMArrayType2(t->i64, rank), memref->strides, rank);
  Ir fields[] = {memref->allocated, memref->aligned, memref->offset, sizes, strides, memref->rank};
  LLVMTypeRef packed = llvm_type(t, type);
  return pack(t, packed, fields, (int)LLVMCountStructElementTypes(packed));
}

// Bindings

static Ir known_or(Translator *t, int64_t known, Ir unknown) { return known == DYNAMIC ? unknown : ir_index(t, known); }

void bind_memref(Translator *t, const Value *value, MemrefParts memref) {
  const Type *type = value->type;
  if (type->rank != UNRANKED) {
    memref.rank = ir_index(t, type->rank);
    memref.offset = known_or(t, type->offset, memref.offset);
  }
  for (int dim = 0; dim < type->rank; dim++) {
    memref.sizes[dim] = known_or(t, type->sizes[dim], memref.sizes[dim]);
    memref.strides[dim] = known_or(t, memref_stride(type, dim), memref.strides[dim]);
  }
  memref.data = advance(t, type->element, memref.aligned, memref.offset);
  t->bindings[value->id] = (ValueBinding){.memref = ARENA_COPY(t->arena, MemrefParts, &memref, 1)};
}

void bind_ir(Translator *t, const Value *value, Ir ir) {
  if (value->type->kind == TYPE_MEMREF)
    bind_memref(t, value, memref_unpack(t, value->type, ir));
  else
    t->bindings[value->id] = (ValueBinding){.ir = ir};
}

Ir value_ir(Translator *t, const Value *value) {
  const ValueBinding *binding = &t->bindings[value->id];
  if (binding->memref) return memref_pack(t, value->type, binding->memref);
  return binding->lanes_in_memory ? load_from(t, value->type, binding->lanes_in_memory) : binding->ir;
}

Ir *operand_irs(Translator *t, const Op *op, int first, int count) {
  Ir *irs = ARENA_NEW(t->arena, Ir, count);
  for (int i = 0; i < count; i++) irs[i] = operand_ir(t, op, first + i);
  return irs;
}

Ir lanes_slot(Translator *t, const Type *vector) {
  return frame_slot(t, LLVMArrayType2(memory_type(t, vector->element), type_element_count(vector)));
}

Ir vector_in_memory(Translator *t, const Value *vector) {
  Ir lanes = t->bindings[vector->id].lanes_in_memory;
  if (!lanes) store_to(t, vector->type, lanes = lanes_slot(t, vector->type), value_ir(t, vector));
  return lanes;
}
