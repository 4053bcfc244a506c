// The functions of a program as callers see them: their signatures, with names, types and which arguments are outputs,
// and which function is the entry.
#include "api/program.h"
#include "sair/analysis/analysis.h"

#include <stdio.h>
#include <string.h>

#define IS_REPEATED(name) ((int)SAIR_##name == (int)(name))
_Static_assert(IS_REPEATED(MAX_TEXT_BYTES) && IS_REPEATED(MAX_THREADS) && IS_REPEATED(MAX_RANK) &&
                   IS_REPEATED(UNRANKED),
               "the public header can include none of ours, so it repeats these");

const char *sair_version(void) { return SAIR_VERSION; }

// The notation has inlined its calls, so a private function is there only in case it is the entry.
static void drop_callees(Context *context, Op *module, const FunctionInfo *entry) {
  FOR_EACH_OP (op, op_body(module)) {
    if (op->kind != OP_FUNC || symbol_is_public(op) || func_is_external(op)) continue;
    if (entry && !strcmp(symbol_name(op), entry->signature.name))
      op_set_attr(context, op, "sym_visibility", NULL);
    else
      op_erase(op);
  }
}

Op *program_clone(Context *context, const SairProgram *program, const FunctionInfo *entry) {
  if (!program->module) return diag_error(context->diags, NOWHERE, "preparing this program has failed"), NULL;
  context_extend(context, program->context);
  VEC_EACH (warning, program->warnings) VEC_PUSH(context->arena, context->diags, *warning);
  Arena *scratch = arena_child(context->arena);
  Op *module = op_clone(context, program->module, &(Map){.arena = scratch});
  arena_destroy(scratch);
  if (program->is_notation) drop_callees(context, module, entry);
  return module;
}

Op *function_op(Context *context, const FunctionInfo *function, const Op *module) {
  Map symbols = module_symbols(context->arena, module);
  return map_get(&symbols, intern_string(context, function->signature.name));
}

static SairSignedness signedness_of(const Type *element, const Attr *attrs) {
  if (!type_is_integer(element) || element->bits == 1) return SAIR_SIGNLESS;
  if (dict_get(attrs, "sair.unsigned")) return SAIR_UNSIGNED;
  return dict_get(attrs, "sair.signed") ? SAIR_SIGNED : SAIR_SIGNLESS;
}

// The parameter's element is absent if a caller cannot pass this type.
static SairParameter describe_parameter(Context *context, const char *name, const Type *type, const Attr *attrs) {
  bool is_array = type->kind == TYPE_MEMREF || type->kind == TYPE_TENSOR;
  const Type *element = is_array ? type->element : type;
  const Attr *spelling = dict_get(attrs, "sair.type");
  return (SairParameter){.name = label_in(attrs) ? label_in(attrs) : name,
                         .type = spelling && spelling->kind == ATTR_STRING ? spelling->string
                                                                           : type_spelling(context, type),
                         .element = element_of_type(element),
                         .is_array = is_array,
                         .rank = is_array ? (int)type->rank : 0,
                         .sizes = is_array ? type->sizes : NULL,
                         .signedness = signedness_of(element, attrs),
                         .bits = element->bits};
}

// Outputs are saved by name, so a result's name yields to an argument that has the same.
static const char *name_result(Context *context, int index, const Map *taken) {
  const char *name = arena_printf(context->arena, "result%d", index);
  while (map_get(taken, intern_string(context, name))) name = arena_printf(context->arena, "%s_", name);
  return name;
}

// A text may be lowered already, and then has `z_re` and `z_im` for a complex scalar `z`.
static const char *name_argument(Arena *arena, const Value *value, int number, bool is_lowered) {
  if (!value->name) return arena_printf(arena, "arg%d", number);
  int size = (int)(strlen(value->name) - strlen("_re"));
  return is_lowered && size > 0 && !strcmp(value->name + size, "_re") ? arena_printf(arena, "%.*s", size, value->name)
                                                                      : value->name;
}

static FunctionInfo describe_function(Context *context, const Op *func, const Map *written) {
  Arena *arena = context->arena;
  const Type *type = func_type(func);
  VEC(SairParameter) arguments = {0}, results = {0};
  VEC(Location) locs = {0};
  Map names = {.arena = arena};
  for (int i = 0; i < type->input_count; i++) {
    const Value *value = block_argument(op_body(func), i);
    const Type *outside = outside_parameter(context, func, false, i);
    bool takes_next = type_is_complex(outside) && outside != value->type;
    const char *name = name_argument(arena, value, arguments.count, takes_next);
    VEC_PUSH(arena, &arguments, describe_parameter(context, name, outside, parameter_attrs(func, "arg_attrs", i)));
    map_put(&names, intern_string(context, VEC_LAST(arguments).name), value);
    VEC_LAST(arguments).is_output = map_get(written, value) != NULL;
    VEC_PUSH(arena, &locs, value->loc.source ? value->loc : func->loc);
    i += takes_next;
  }
  for (int i = 0; i < type->result_count; i++) {
    const Type *outside = outside_parameter(context, func, true, i);
    const char *name = name_result(context, results.count, &names);
    VEC_PUSH(arena, &results, describe_parameter(context, name, outside, parameter_attrs(func, "res_attrs", i)));
    i += type_is_complex(outside) && outside != type->results[i];
  }
  SairSignature signature = {symbol_name(func), arguments.count, results.count, arguments.items, results.items};
  FunctionInfo function = {signature, symbol_is_public(func), func->loc, .argument_locs = locs.items};
  function.parts = function_of_parts(arena, &function);
  return function;
}

void program_adopt(SairProgram *program, Context *context, Op *module) {
  program->context = context;
  program->module = module;
  Map written = written_memrefs(context->arena, module);
  FOR_EACH_OP (op, op_body(module))
    if (op->kind == OP_FUNC && !func_is_external(op))
      VEC_PUSH(context->arena, &program->functions, describe_function(context, op, &written));
}

void program_give_up(SairProgram *program) {
  program->module = NULL;
  context_hold_only(program->context, NULL);
}

void sair_program_free(SairProgram *program) {
  if (program) arena_destroy(program->context->arena);
}

static const FunctionInfo *find_entry(const SairProgram *program, const char *entry) {
  const FunctionInfo *last_public = NULL;
  int public_count = 0;
  VEC_EACH (function, program->functions) {
    if (strcmp(function->signature.name, entry ? entry : "main") == 0) return function;
    if (function->is_public) last_public = function;
    public_count += function->is_public;
  }
  return !entry && public_count == 1 ? last_public : NULL;
}

static void report_no_entry(const SairProgram *program, const char *entry, SairError **error) {
  char names[256] = "";
  size_t size = 0;
  VEC_EACH (function, program->functions)
    if (function->is_public && size < sizeof names)
      size += snprintf(names + size, sizeof names - size, "%s'%s'", size ? ", " : "", function->signature.name);
  const char *more = size < sizeof names ? "" : "...";
  Location loc = {.source = program->source};
  if (entry)
    fail_at(error, loc, "no function '%s' is defined%s%s%s", entry, size ? "; the public ones are " : "", names, more);
  else if (size)
    fail_at(error, loc, "there is no 'main'; name one of %s%s as the entry", names, more);
  else
    fail_at(error, loc, "no public function is defined");
}

static bool check_passable(const FunctionInfo *function, const SairParameter *parameters, int count,
                           SairError **error) {
  for (int i = 0; i < count; i++)
    if (parameters[i].element == SAIR_ABSENT)
      return fail_at(error, function->loc, "'%s' cannot be the entry: '%s' is %s; expected a scalar, memref or tensor",
                     function->signature.name, parameters[i].name, parameters[i].type);
  return true;
}

const FunctionInfo *program_entry(const SairProgram *program, const char *entry, SairError **error) {
  const FunctionInfo *function = find_entry(program, entry);
  if (!function) {
    report_no_entry(program, entry, error);
    return NULL;
  }
  const SairSignature *signature = &function->signature;
  bool is_callable = check_passable(function, signature->arguments, signature->argument_count, error) &&
                     check_passable(function, signature->results, signature->result_count, error);
  return is_callable ? function : NULL;
}

const SairSignature *sair_program_signature(const SairProgram *program, const char *entry, SairError **error) {
  const FunctionInfo *function = program_entry(program, entry, error);
  return function ? &function->signature : NULL;
}
