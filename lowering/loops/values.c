// Reads and writes the elements of Sair values. A register is an SSA value; that of an `fby` or a projection is an
// `iter_args` value of each loop that it crosses:
//   %last = scf.for … iter_args(%fby = %init) { %value = …; scf.yield %value }
#include "lowering/loops/splits.h"
#include "lowering/loops/temporaries.h"

Node *projected_fby(const Plan *plan, const Node *projection) {
  Node *fby = projection_start(plan, projection);
  bool matches = fby && fby->inputs[1].result == projection->inputs[0].result &&
                 fby->outer_count == projection->outer_count && fby->rank == projection->rank;
  return matches ? fby : NULL;
}

static bool has_register_of_its_own(const Plan *plan, const Node *node) {
  return node->outer_count < node->loop_count && (node->kind == OP_FBY || !projected_fby(plan, node));
}

// The result whose register `result` is just another name for.
static const Result *register_owner(const Plan *plan, const Result *result) {
  for (;;) {
    const Node *node = result->node;
    if ((node->kind != OP_FBY && !node_is_projection(node)) || has_register_of_its_own(plan, node)) return result;
    result = node->outer_count < node->loop_count ? projected_fby(plan, node)->results : node->inputs[0].result;
  }
}

// The memref of `access`, and its indices.
static Value *locate(Emitter *e, Access access, Value ***indices) {
  *indices = emit_positions(e, access.index);
  const Temporary *array = e->arrays[access.buffer->id];
  if (!array) return emit_read(e, &access.buffer->external->inputs[0]);
  if (array->lane_loop) (*indices)[access.index->count] = loop_state(e, array->lane_loop)->lane;
  return array->memref;
}

Value *access_load(Emitter *e, Access access) {
  const Partial *partial = map_get(&e->partials, access.result);
  if (partial) return partial_load(e, partial);
  if (!access.buffer) return map_get(&e->registers, register_owner(e->plan, access.result));
  Value **indices, *memref = locate(e, access, &indices);
  return build_load(&e->b, memref, indices);
}

void access_store(Emitter *e, Access access, Value *value) {
  const Partial *partial = map_get(&e->partials, access.result);
  if (partial) {
    partial_store(e, partial, value);
  } else if (access.buffer) {
    Value **indices, *memref = locate(e, access, &indices);
    build_store(&e->b, value, memref, indices);
  } else {
    map_put(&e->registers, access.result, value);
  }
}

Value *emit_read(Emitter *e, const Read *read) { return access_load(e, read_access(e->plan, read)); }

NodeList registers_carried(Emitter *e, const Loop *loop) {
  NodeList carried = {0};
  VEC_EACH (entry, loop->carried) {
    Node *node = *entry;
    if (!node->results->buffer && has_register_of_its_own(e->plan, node) && !map_get(&e->partials, node->results))
      VEC_PUSH(e->arena, &carried, node);
  }
  return carried;
}

void registers_start(Emitter *e, const Loop *loop) {
  NodeList carried = registers_carried(e, loop);
  VEC_EACH (entry, carried) {
    const Node *node = *entry, *fby = node->kind == OP_FBY ? node : projection_start(e->plan, node);
    if (node->outer_count != loop->depth) continue;
    Value *start = fby ? emit_read(e, &fby->inputs[0]) : build_zero(&e->b, node->results->value->type->element);
    map_put(&e->registers, node->results, start);
  }
}

// A projection takes what this iteration saw. Then all `fby` nodes advance at once, since one may feed another.
void registers_advance(Emitter *e, const Loop *loop, NodeList carried) {
  Value **next = ARENA_NEW(e->arena, Value *, carried.count);
  for (int i = 0; i < carried.count; i++) {
    const Node *node = carried.items[i];
    if (node->loop_count != loop->depth + 1) continue;
    if (node->kind == OP_FBY)
      next[i] = emit_read(e, &node->inputs[1]);
    else
      map_put(&e->registers, node->results, emit_read(e, &node->inputs[0]));
  }
  for (int i = 0; i < carried.count; i++)
    if (next[i]) map_put(&e->registers, carried.items[i]->results, next[i]);
}

bool type_has_zero(const Type *type) {
  return type_is_scalar(type) || type->kind == TYPE_VECTOR || (type->kind == TYPE_MEMREF && type->rank != UNRANKED);
}

// Stands for "no memref". Every size that the type leaves open is 0.
static Value *build_empty_memref(Builder *b, const Type *type) {
  Context *context = b->context;
  int rank = (int)type->rank;
  int64_t offset = type->strides ? type->offset : 0, strides[MAX_RANK], counts[4] = {1, offset == DYNAMIC};
  for (int dim = 0; dim < rank; dim++) {
    strides[dim] = memref_stride(type, dim);
    counts[2] += type->sizes[dim] == DYNAMIC;
    counts[3] += strides[dim] == DYNAMIC;
  }
  Value *operands[2 + 2 * MAX_RANK] = {build_alloc(b, OP_ALLOCA, type_memref(context, type->element, NULL, 0), NULL)};
  int count = (int)(1 + counts[1] + counts[2] + counts[3]);
  for (int i = 1; i < count; i++) operands[i] = build_index(b, 0);
  Op *view = build_simple(b, OP_REINTERPRET_CAST, operands, count, type);
  const Type *i64 = type_integer(context, 64);
  op_set_segments(context, view, counts, COUNT_OF(counts));
  op_set_attr(context, view, "static_offsets", attr_ints(context, i64, &offset, 1));
  op_set_attr(context, view, "static_sizes", attr_ints(context, i64, type->sizes, rank));
  op_set_attr(context, view, "static_strides", attr_ints(context, i64, strides, rank));
  view->is_in_bounds = true;
  return op_result(view, 0);
}

Value *build_zero(Builder *b, const Type *type) {
  return type->kind == TYPE_MEMREF ? build_empty_memref(b, type) : build_constant(b, type, 0);
}
