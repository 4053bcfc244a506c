// Turns each `def` into a function: its signature, the values of its sizes, and then its statements.
#include "frontend/frontend.h"
#include "frontend/notation/bounds.h"

bool source_is_notation(Context *context, const Source *source) {
  Lexer lexer = lexer_make(context, source, 0, source->size);
  lex_allow_hash_comments(&lexer); // This skips MLIR's `#map = …` as well, but no `def` follows that.
  return lex_sees(&lexer, "def");
}

static const Type *parameter_type(Context *context, const Parameter *parameter) {
  const Array *array = parameter->array;
  if (!array) return parameter->scalar->type->ir;
  int64_t sizes[MAX_RANK];
  for (int dim = 0; dim < array->rank; dim++)
    sizes[dim] = array->dims[dim]->size->name ? DYNAMIC : array->dims[dim]->size->number;
  return type_memref(context, array->element->ir, sizes, array->rank);
}

// What the IR's type cannot say of a parameter or a result: its sign, and how the user wrote it. `array` may be null.
static const Attr *describe_type(Context *context, const ScalarType *element, const Array *array) {
  Text text = {.arena = context->arena};
  text_add(&text, element->name);
  if (array) {
    text_add(&text, "[");
    for (int dim = 0; dim < array->rank; dim++) {
      const Invariant *size = array->dims[dim]->size;
      text_add(&text, dim ? ", " : "");
      text_add(&text, size->name ? size->name : arena_printf(context->arena, "%lld", (long long)size->number));
    }
    text_add(&text, "]");
  }
  const Attr *attrs = dict_set(context, NULL, "sair.type", attr_string(context, text_string(&text)));
  if (type_is_float(element->ir) || element->ir->bits == 1) return attrs;
  const char *sign = type_family(element) == FAMILY_UNSIGNED ? "sair.unsigned" : "sair.signed";
  return dict_set(context, attrs, sign, attr_unit(context));
}

static void describe_signature(Context *context, Arena *arena, const Kernel *kernel, Op *func) {
  int inputs = kernel->parameters.count, results = kernel->result_types.count;
  const Attr **attrs = ARENA_NEW(arena, const Attr *, inputs + results);
  for (int i = 0; i < inputs; i++) {
    const Parameter *parameter = &kernel->parameters.items[i];
    const Array *array = parameter->array;
    attrs[i] = describe_type(context, array ? array->element : parameter->scalar->type, array);
  }
  for (int i = 0; i < results; i++) attrs[inputs + i] = describe_type(context, kernel->result_types.items[i], NULL);
  if (inputs) op_set_attr(context, func, "arg_attrs", attr_array(context, attrs, inputs));
  if (results) op_set_attr(context, func, "res_attrs", attr_array(context, attrs + inputs, results));
}

// Returns the entry block.
static Block *build_function(Builder *b, Arena *arena, const Kernel *kernel) {
  Context *context = b->context;
  b->loc = kernel->loc;
  Op *func = build_op(b, (OpState){.kind = OP_FUNC, .region_count = 1});
  Block *entry = block_append(context, func->regions);
  const Type **inputs = ARENA_NEW(arena, const Type *, kernel->parameters.count);
  VEC_EACH (parameter, kernel->parameters) {
    Value *argument = block_add_argument(context, entry, parameter_type(context, parameter));
    inputs[argument->index] = argument->type;
    argument->loc = parameter->loc;
    argument->name = parameter->array ? parameter->array->name : parameter->scalar->name;
    *(parameter->array ? &parameter->array->memref : &parameter->scalar->value) = argument;
  }
  const Type *type = type_function(context, inputs, kernel->parameters.count, result_ir_types(arena, kernel),
                                   kernel->result_types.count);
  op_set_attr(context, func, "function_type", attr_type(context, type));
  op_set_attr(context, func, "sym_name", attr_string(context, kernel->name));
  describe_signature(context, arena, kernel, func);
  return entry;
}

// The first array to have a size gives it its value, and the others must agree.
static void bind_size(Builder *b, const Array *array, int dim) {
  Arena *arena = b->context->arena;
  Invariant *size = array->dims[dim]->size;
  if (!size->name) return;
  Value *length = build_dim(b, array->memref, dim);
  // Proofs rely on this limit. Only an empty array can exceed it, by another of its dimensions.
  if (size->is_mentioned && array->rank > 1 && !size->origin)
    build_check(b, CMPI_SLE, length, build_index(b, LONGEST_ARRAY), "%s is {0}, but a size may be at most {1}",
                size->name);
  if (!size->value) {
    size->value = length;
    size->origin = array->name;
    length->name = size->name;
    return;
  }
  const char *message =
      arena_printf(arena, "%s has %s, but %s is {1}%s%s", array->name, describe_length(arena, array, dim, "{0}"),
                   size->name, size->origin ? ", from " : "", size->origin ? size->origin : "");
  build_assert(b, build_compare(b, CMPI_EQ, length, size->value), message);
}

static bool build_kernel(Builder *in_module, Arena *arena, Kernel *kernel) {
  Builder b = builder_at_end(in_module->context, build_function(in_module, arena, kernel), kernel->loc);
  VEC_EACH (number, kernel->numbers) (*number)->value = build_index(&b, (*number)->number);
  VEC_EACH (parameter, kernel->parameters) {
    b.loc = parameter->loc;
    for (int dim = 0; parameter->array && dim < parameter->array->rank; dim++) bind_size(&b, parameter->array, dim);
  }
  if (!place_statements(&b, arena, kernel)) return false;
  build_statements(&b, arena, kernel);
  return true;
}

// `functions` holds the locations of the earlier ones, by name.
static bool declare_function(Context *context, Map *functions, const Kernel *kernel) {
  const Location *first = map_get(functions, kernel->name);
  map_put(functions, kernel->name, ARENA_COPY(functions->arena, Location, &kernel->loc, 1));
  if (!first) return true;
  diag_error(context->diags, kernel->loc, "'%s' is defined twice", kernel->name);
  return diag_note(context->diags, *first, "the first definition is here");
}

Op *parse_notation(Context *context, const Source *source, ParseOptions options) {
  Lexer lexer = lexer_make(context, source, options.begin, options.end ? options.end : source->size);
  lex_allow_hash_comments(&lexer);
  Op *module = op_create(context, &(OpState){.kind = OP_MODULE, .loc = {source, 1, 1}, .region_count = 1});
  Builder b = builder_at_end(context, block_append(context, module->regions), module->loc);
  Map functions = {.arena = context->arena};
  bool ok = true;
  while (ok && !lex_at_end(&lexer)) {
    Arena *scratch = arena_child(context->arena);
    Kernel kernel;
    ok = parse_kernel(&lexer, scratch, &kernel) && declare_function(context, &functions, &kernel) &&
         build_kernel(&b, scratch, &kernel);
    arena_destroy(scratch);
  }
  return ok ? module : NULL;
}
