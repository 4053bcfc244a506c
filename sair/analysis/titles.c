#include "sair/analysis/titles.h"

#include <ctype.h>
#include <string.h>

int made_up_stem(const char *name) {
  size_t length = strlen(name), digits = length;
  while (digits && isdigit((unsigned char)name[digits - 1])) digits--;
  if (digits == length || digits < 2) return 0;
  bool is_default = !strncmp(name, "loop_", digits) || !strncmp(name, "buffer_", digits);
  return name[digits - 1] == '.' || (name[digits - 1] == '_' && is_default) ? (int)digits - 1 : 0;
}

const char *memref_title(const Value *memref) {
  while (!memref->name && memref->op && op_has(memref->op, VIEW)) memref = op_operand(memref->op, 0);
  return !memref->name && value_is(memref, OP_GET_GLOBAL) ? op_attr(memref->op, "name")->string : memref->name;
}

const char *result_title(const Result *result) {
  const Value *value = result->value;
  if (value_is(value, OP_FROM_SCALAR) && op_operand(value->op, 0)->type->kind == TYPE_MEMREF)
    return memref_title(op_operand(value->op, 0));
  return !value->name && value_is(value, OP_MAP_REDUCE) ? body_input(value->op, value->index)->name : value->name;
}

static const char *external_title(const Buffer *buffer) {
  const char *title = result_title(buffer->external->inputs[0].result);
  return title || made_up_stem(buffer->name) ? title : buffer->name;
}

// Of the first array that the node reads.
static const char *source_title(const Node *node) {
  for (const Read *read = node->inputs; read < node->inputs + node->input_count; read++) {
    const Result *source = read->result;
    if (source->buffer && source->buffer->external) return external_title(source->buffer);
    if (read->mapping->count || source->value->type->element->kind == TYPE_MEMREF) return result_title(source);
  }
  return NULL;
}

const char *buffer_title(Arena *arena, const Buffer *buffer) {
  if (buffer->external) return external_title(buffer);
  int stem = made_up_stem(buffer->name);
  if (!stem) return buffer->name;
  const char *title = NULL;
  VEC_EACH (result, buffer->results)
    if (!title) title = result_title(*result);
  const Node *writer = buffer->writes.count == 1 ? buffer->writes.items[0]->node : NULL;
  if (buffer->name[stem] == '.') {
    if (!title && writer) title = source_title(writer);
    return arena_printf(arena, "%s%s%.*s", title ? title : "", title ? "." : "", stem, buffer->name);
  }
  return !title && writer && writer->kind == OP_COPY ? source_title(writer) : title;
}
