// Answers questions about a plan: what a projection gives over an empty range, which memref a value holds, and what to
// call a node or a buffer in a message.
#include "sair/analysis/plan.h"

#include "sair/analysis/aliasing.h"

#include <ctype.h>
#include <string.h>

int common_loop_count(const PlanNode *a, const PlanNode *b) {
  int count = 0;
  while (count < a->loop_count && count < b->loop_count && a->loops[count] == b->loops[count]) count++;
  return count;
}

// Where a projection starts

// Finds the `fby` that the projected dimensions start from. `mapping` is from the projection's domain to that of `fby`.
// Nested ones are followed outwards through their inits, until their sequential dimensions are all the projected ones.
static PlanNode *outermost_start(const Plan *plan, PlanNode *fby, const Mapping **mapping, uint64_t projected) {
  for (; fby->kind == OP_FBY; fby = read_producer(node_init(fby))) {
    uint64_t sequential = dims_through(*mapping, second_dims(fby));
    if (!sequential || (sequential & ~projected)) return NULL;
    projected &= ~sequential;
    *mapping = mapping_compose(plan->context, *mapping, node_init(fby)->mapping);
    if (!projected) return mapping_contains(*mapping, EXPR_NONE) ? NULL : fby;
  }
  return NULL;
}

// The nodes are in order, so the search need only visit those between the two.
static bool depends_on(const Plan *plan, const PlanNode *user, const PlanNode *producer) {
  Map seen = {.arena = plan->arena};
  VEC(const PlanNode *) pending = {0};
  if (user->id >= producer->id) VEC_PUSH(plan->arena, &pending, user);
  while (pending.count) {
    const PlanNode *node = VEC_POP(&pending);
    if (node == producer) return true;
    FOR_EACH_OPERAND (read, node) {
      const PlanNode *above = read_producer(read);
      if (read->is_cut || above->id < producer->id || map_get(&seen, above)) continue;
      map_put(&seen, above, above);
      VEC_PUSH(plan->arena, &pending, above);
    }
  }
  return false;
}

PlanRead projection_init(const Plan *plan, const PlanNode *projection) {
  const PlanRead *operand = node_value(projection);
  const Mapping *mapping = operand->mapping;
  PlanNode *start = outermost_start(plan, read_producer(operand), &mapping, second_dims(projection));
  VEC_EACH (read, operand->result->carriers) {
    if (start) break;
    mapping = mapping_compose(plan->context, operand->mapping, mapping_invert(plan->context, (*read)->mapping));
    start = outermost_start(plan, (*read)->user, &mapping, second_dims(projection));
    // In a rotation, the delay starts from the projection, and not the other way round.
    if (start && depends_on(plan, read_producer(node_init(start)), projection)) start = NULL;
  }
  return (PlanRead){start, start ? node_init(start)->result : NULL, mapping, -1, false};
}

PlanNode *projection_start(const Plan *plan, const PlanNode *projection) {
  return projection_init(plan, projection).user;
}

// The memrefs in Sair values

// Looks only a few copies deep. Beyond that, the memref counts as unknown.
static const PlanResult *look_through_copies(const PlanResult *result) {
  for (int i = 0; i < 4 && result->node->kind == OP_COPY; i++) result = result->node->inputs[0].result;
  return result;
}

const void *result_origin(const PlanResult *result) {
  const PlanNode *node = look_through_copies(result)->node;
  if (node->kind == OP_FROM_SCALAR) return memref_origin(op_source(node->op));
  return node->kind == OP_SAIR_ALLOC ? node : NULL;
}

const void *result_memref(const PlanResult *result) {
  const PlanNode *node = look_through_copies(result)->node;
  return node->kind == OP_FROM_SCALAR ? (const void *)op_source(node->op) : result;
}

bool result_is_one_to_one(const PlanResult *result) {
  const PlanNode *node = look_through_copies(result)->node;
  if (node->kind == OP_FROM_SCALAR) return memref_is_one_to_one(op_source(node->op));
  const Type *type = result->value->type->element;
  if (node->kind == OP_SAIR_ALLOC || (type->rank != UNRANKED && !type->strides)) return true;
  return type->rank == 1 && type->strides[0] != DYNAMIC && type->strides[0] != 0; // Such as a row of a matrix.
}

// Names for messages

static const char *qualified_name(const Plan *plan, const PlanNode *node, const Value *value) {
  const char *name = value && value->name ? arena_printf(plan->arena, "'%%%s'", value->name)
                                          : arena_printf(plan->arena, "the %s", node->op->name);
  if (node->is_copy) return arena_printf(plan->arena, "copy %d of %s", node->instance, name);
  return instance_count(node->op) > 1 ? arena_printf(plan->arena, "instance %d of %s", node->instance, name) : name;
}

const char *node_name(const Plan *plan, const PlanNode *node) {
  return qualified_name(plan, node, node->result_count ? node->results[0].value : NULL);
}

const char *result_name(const Plan *plan, const PlanResult *result) {
  return qualified_name(plan, result->node, result->value);
}

// The user's names

int generated_name_stem(const char *name) {
  size_t length = strlen(name), digits = length;
  while (digits && isdigit((unsigned char)name[digits - 1])) digits--;
  if (digits == length || digits < 2) return 0;
  bool is_default = !strncmp(name, "loop_", digits) || !strncmp(name, "buffer_", digits);
  return name[digits - 1] == '.' || (name[digits - 1] == '_' && is_default) ? (int)digits - 1 : 0;
}

const char *memref_user_name(const Value *memref) {
  while (!memref->name && memref->op && op_has(memref->op, VIEW)) memref = op_source(memref->op);
  return !memref->name && value_is(memref, OP_GET_GLOBAL) ? op_attr(memref->op, "name")->string : memref->name;
}

const char *result_user_name(const PlanResult *result) {
  const Value *value = result->value;
  if (value_is(value, OP_FROM_SCALAR) && op_source(value->op)->type->kind == TYPE_MEMREF)
    return memref_user_name(op_source(value->op));
  return !value->name && value_is(value, OP_MAP_REDUCE) ? body_input(value->op, value->index)->name : value->name;
}

static const char *external_title(const Buffer *buffer) {
  const char *title = result_user_name(buffer->external->inputs[0].result);
  return title || generated_name_stem(buffer->name) ? title : buffer->name;
}

// The name of the first array that the node reads.
static const char *source_title(const PlanNode *node) {
  for (const PlanRead *read = node->inputs; read < node->inputs + node->input_count; read++) {
    const PlanResult *source = read->result;
    if (source->buffer && source->buffer->external) return external_title(source->buffer);
    if (read->mapping->count || source->value->type->element->kind == TYPE_MEMREF) return result_user_name(source);
  }
  return NULL;
}

const char *buffer_user_name(Arena *arena, const Buffer *buffer) {
  if (buffer->external) return external_title(buffer);
  int stem = generated_name_stem(buffer->name);
  if (!stem) return buffer->name;
  const char *title = NULL;
  VEC_EACH (result, buffer->results)
    if (!title) title = result_user_name(*result);
  const PlanNode *writer = buffer->writes.count == 1 ? buffer->writes.items[0]->node : NULL;
  if (buffer->name[stem] == '.') {
    if (!title && writer) title = source_title(writer);
    return arena_printf(arena, "%s%s%.*s", title ? title : "", title ? "." : "", stem, buffer->name);
  }
  return !title && writer && writer->kind == OP_COPY ? source_title(writer) : title;
}
