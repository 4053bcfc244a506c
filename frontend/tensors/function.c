#include "frontend/tensors/function.h"

#include "frontend/tensors/internal.h"

void refuse(TensorBuilder *t, const char *format, ...) {
  Text message = {.arena = t->arena};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&message, format, arguments);
  va_end(arguments);
  for (size_t i = 0; i < message.size; i++) // It may quote names, which may hold any bytes.
    if ((unsigned char)message.chars[i] < ' ') message.chars[i] = '?';
  diag_error(t->b.context->diags, t->b.loc, "%s", text_string(&message));
  longjmp(t->refused, 1);
}

static const Attr *tensor_parameter_attrs(const char *name, const char *spelling, const Tensor *x) {
  Context *context = x->t->b.context;
  const ElementInfo *info = &elements[x->element];
  const Attr *sign = info->is_float || x->element == BOOL ? NULL : attr_unit(context);
  NamedAttr entries[] = {{"sair.label", attr_string(context, name)},
                         {"sair.type", attr_string(context, spelling)},
                         {info->is_unsigned ? "sair.unsigned" : "sair.signed", sign}};
  return attr_dict(context, entries, COUNT_OF(entries));
}

Tensor *function_argument(TensorBuilder *t, const char *name, const char *spelling, Element element, Numbers shape) {
  Value *value = block_add_argument(t->b.context, t->entry, tensor_type(t, element, shape));
  value->loc = t->b.loc;
  for (int dim = 0; dim < shape.count; dim++) {
    if (shape.items[dim]) continue;
    shape.items[dim] = dimension_of(t, value, dim, MAX_SYMBOLIC_SIZE);
    Value *size = number_value(shape.items[dim]);
    build_check(&t->b, CMPI_SLE, size, build_index(&t->b, MAX_SYMBOLIC_SIZE),
                "dimension %d of '%.200s' has the size {0}, but the limit is {1}", dim, name);
  }
  Tensor *x = tensor_of_value(t, element, shape, value);
  VEC_PUSH(t->arena, &t->argument_attrs, tensor_parameter_attrs(name, spelling, x));
  return x;
}

void function_result(const char *name, Tensor *x) {
  VEC_PUSH(x->t->arena, &x->t->results, tensor_value(x));
  VEC_PUSH(x->t->arena, &x->t->result_attrs, tensor_parameter_attrs(name, tensor_spelling(x), x));
}

static Op *finish_function(TensorBuilder *t, Op *func, const char *name) {
  Context *context = t->b.context;
  int argument_count = t->entry->arguments.count, result_count = t->results.count;
  build_simple(&t->b, OP_RETURN, t->results.items, result_count, NULL);
  const Type **inputs = value_types(t->arena, t->entry->arguments.items, argument_count);
  const Type **results = value_types(t->arena, t->results.items, result_count);
  op_set_attr(context, func, "sym_name", attr_string(context, name));
  op_set_attr(context, func, "function_type",
              attr_type(context, type_function(context, inputs, argument_count, results, result_count)));
  if (argument_count)
    op_set_attr(context, func, "arg_attrs", attr_array(context, t->argument_attrs.items, argument_count));
  if (result_count) op_set_attr(context, func, "res_attrs", attr_array(context, t->result_attrs.items, result_count));
  Op *module = op_create(context, &(OpState){.kind = OP_MODULE, .loc = func->loc, .region_count = 1});
  op_move(func, block_append(context, module->regions), NULL);
  return module;
}

static bool try_building(TensorBuilder *t, void (*build)(TensorBuilder *, Arena *, void *), void *data) {
  if (setjmp(t->refused)) return false;
  build(t, t->arena, data);
  return true;
}

Op *build_tensor_function(Context *context, Location loc, const char *name,
                          void (*build)(TensorBuilder *t, Arena *scratch, void *data), void *data) {
  Arena *scratch = arena_child(context->arena);
  Op *func = op_create(context, &(OpState){.kind = OP_FUNC, .loc = loc, .region_count = 1});
  TensorBuilder *t = ARENA_NEW(scratch, TensorBuilder, 1);
  t->arena = t->keys.arena = t->numbers.arena = t->stretches.arena = scratch;
  t->entry = block_append(context, func->regions);
  t->b = builder_at_end(context, t->entry, loc);
  Op *module = try_building(t, build, data) ? finish_function(t, func, name) : NULL;
  arena_destroy(scratch);
  return module;
}
