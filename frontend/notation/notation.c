// Turns each `def` into a `func.func`: it builds the signature, and has the emitter fill the body. A `def` that another
// one calls is not public, so it is never the default entry.
#include "frontend/notation/notation.h"

#include "frontend/notation/emitter.h"

#include <string.h>

bool source_is_notation(Context *context, const Source *source) {
  Lexer lexer = lexer_make(context, source, 0, source->size);
  lex_allow_hash_comments(&lexer); // This skips MLIR's `#map = …` as well, but no `def` follows that.
  return lex_sees(&lexer, "def");
}

static const Type *parameter_type(Context *context, const DefParameter *parameter) {
  const ArrayDecl *array = parameter->array;
  if (!array) return parameter->scalar->type->ir;
  int64_t sizes[MAX_RANK];
  for (int dim = 0; dim < array->rank; dim++)
    sizes[dim] = array->dims[dim]->size->name ? DYNAMIC : array->dims[dim]->size->number;
  return type_memref(context, array->element->ir, sizes, array->rank);
}

// The attributes that hold what the IR's type cannot: the sign, and the type as the user wrote it. `array` may be null.
static const Attr *describe_type(Context *context, const ScalarType *element, const ArrayDecl *array) {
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
  if (!type_is_integer(element->ir) || element->ir->bits == 1) return attrs;
  const char *sign = type_family(element) == FAMILY_UNSIGNED ? "sair.unsigned" : "sair.signed";
  return dict_set(context, attrs, sign, attr_unit(context));
}

static void describe_signature(Context *context, Arena *arena, const FunctionDef *def, Op *func) {
  int inputs = def->parameters.count, results = def->result_types.count;
  const Attr **attrs = ARENA_NEW(arena, const Attr *, inputs + results);
  for (int i = 0; i < inputs; i++) {
    const DefParameter *parameter = &def->parameters.items[i];
    const ArrayDecl *array = parameter->array;
    attrs[i] = describe_type(context, array ? array->element : parameter->scalar->type, array);
  }
  for (int i = 0; i < results; i++) attrs[inputs + i] = describe_type(context, def->result_types.items[i], NULL);
  if (inputs) op_set_attr(context, func, "arg_attrs", attr_array(context, attrs, inputs));
  if (results) op_set_attr(context, func, "res_attrs", attr_array(context, attrs + inputs, results));
}

static Op *build_function(Builder *b, Arena *arena, const FunctionDef *def) {
  Context *context = b->context;
  b->loc = def->loc;
  Op *func = build_op(b, (OpState){.kind = OP_FUNC, .region_count = 1});
  Block *entry = block_append(context, func->regions);
  const Type **inputs = ARENA_NEW(arena, const Type *, def->parameters.count);
  VEC_EACH (parameter, def->parameters) {
    Value *argument = block_add_argument(context, entry, parameter_type(context, parameter));
    inputs[argument->index] = argument->type;
    argument->loc = parameter->loc;
    argument->name = parameter->array ? parameter->array->name : parameter->scalar->name;
  }
  const Type **results = ARENA_NEW(arena, const Type *, def->result_types.count);
  for (int i = 0; i < def->result_types.count; i++) results[i] = def->result_types.items[i]->ir;
  const Type *type = type_function(context, inputs, def->parameters.count, results, def->result_types.count);
  op_set_attr(context, func, "function_type", attr_type(context, type));
  op_set_attr(context, func, "sym_name", attr_string(context, def->name));

  describe_signature(context, arena, def, func);
  return func;
}

// Calls are inlined, so a callee was emitted only to find its errors. It stays if someone may ask for it by name.
static void dispose_of_callee(Context *context, Op *func, ParseOptions options) {
  const char *name = symbol_name(func);
  if (strcmp(name, "main") == 0 || (options.entry && strcmp(name, options.entry) == 0)) return;
  if (options.keeps_callees)
    op_set_attr(context, func, "sym_visibility", attr_string(context, "private"));
  else
    op_erase(func);
}

Op *parse_notation(Context *context, const Source *source, ParseOptions options) {
  Lexer lexer = lexer_make(context, source, options.begin, options.end ? options.end : source->size);
  lex_allow_hash_comments(&lexer);
  Op *module = op_create(context, &(OpState){.kind = OP_MODULE, .loc = {source, 1, 1}, .region_count = 1});
  Builder b = builder_at_end(context, block_append(context, module->regions), module->loc);
  Arena *scratch = arena_child(context->arena);
  FunctionDefs defs = {0};
  FileCounts counts = {0};
  bool ok = parse_defs(&lexer, scratch, &defs);
  for (int i = 0; ok && i < defs.count; i++) {
    Op *func = build_function(&b, scratch, defs.items[i]);
    ok = emit_function(context, func, scratch, defs.items[i], &counts);
    if (defs.items[i]->is_called) dispose_of_callee(context, func, options);
  }
  arena_destroy(scratch);
  return ok ? module : NULL;
}
