// The function that runs at load only calls others, on whole globals and constant sizes. Each callee becomes a kernel
// for this machine, and the calls are made one by one. A weight is freed after the last that reads it, so only one is
// ever there twice.
//   func.call @pack(%weights, %packed)      leaves      memref.global constant @packed = dense_resource<…>
#include "api/constants.h"

#include "api/crew.h"
#include "api/weights.h"
#include "runtime/runtime.h"
#include "sair/dialects/dialects.h"

#include <string.h>

enum { MOST_INTERPRETED_BYTES = 8 << 10 }; // So few take the interpreter less time than LLVM needs to start.

typedef struct {
  const Op *func;
  SairProgram program;
  SairArray *typical; // The arguments of its first call, without their data.
  int64_t bytes;      // Of the arguments of all its calls.
  int calls;          // That are still to be made.
  SairKernel *kernel;
  SairError *error;
} Routine;

typedef struct {
  Op *op;
  int uses;       // By the calls that are still to be made.
  bool is_kept;   // The rest of the module needs it.
  BlobHold *hold; // Of the elements, where its initial value has no blob.
} Global;

typedef struct {
  Compilation *c;
  Arena *arena;
  Op *function;
  Map symbols;
  Map details; // The `Routine` or `Global` of each symbol that the function uses.
  VEC(Routine *) routines;
  Map references;    // How many attributes of the module refer to each blob.
  size_t kept_bytes; // Of the computed globals that the rest of the module needs,
  BlobRow *row;      // which lie here.
} Loader;

static const Type *global_type(const Op *global) { return op_attr(global, "type")->type; }

// The global that an operand is all of, as one row; null if it is not.
static Op *global_of(const Loader *loader, Value *operand) {
  const Value *root = operand->type->kind == TYPE_MEMREF && operand->type->rank == 1 ? memref_root(operand) : NULL;
  Op *global = root && value_is(root, OP_GET_GLOBAL) ? referenced_by(&loader->symbols, root->op) : NULL;
  if (!global || !op_attr(global, "initial_value") || !type_is_scalar(operand->type->element)) return NULL;
  bool is_given = op_attr(global, "constant") && op_attr(global, "initial_value")->kind == ATTR_DENSE;
  bool is_whole = root == operand || (value_is(operand, OP_REINTERPRET_CAST) && !operand->type->strides);
  return is_whole && (is_given || op_attr(global, MARK_COMPUTED)) ? global : NULL;
}

static SairArray describe_global(const Op *global) {
  int64_t count = type_element_count(global_type(global));
  return sair_array_view(element_of_type(global_type(global)->element), NULL, 1, &count);
}

static bool is_size(const Value *operand) {
  return operand->type->kind == TYPE_INDEX && value_is(operand, OP_CONSTANT);
}

static SairArray pass_size(Arena *arena, const Value *size) {
  int64_t *number = ARENA_NEW(arena, int64_t, 1);
  value_constant(size, number);
  return sair_array_view(element_of_type(size->type), number, 0, NULL);
}

// Surveying

static void free_routine(void *data) {
  Routine *routine = data;
  sair_kernel_free(routine->kernel);
  sair_error_free(routine->error);
}

static Routine *add_routine(Loader *loader, const Op *func) {
  Context *context = loader->c->context;
  Routine *routine = ARENA_NEW(loader->arena, Routine, 1);
  *routine = (Routine){func,
                       {.source = func->loc.source, .is_imported = true},
                       .typical = ARENA_NEW(loader->arena, SairArray, func_type(func)->input_count)};
  arena_on_destroy(loader->arena, free_routine, routine);
  VEC_PUSH(loader->arena, &loader->routines, routine);
  map_put(&loader->details, func, routine);
  program_adopt(&routine->program, context, module_around(context, &loader->symbols, func));
  return routine;
}

static void count_use(Loader *loader, Op *op) {
  Global *global = map_get(&loader->details, op);
  if (!global) map_put(&loader->details, op, global = ARENA_COPY(loader->arena, Global, &(Global){.op = op}, 1));
  global->uses++;
}

static bool survey_call(Loader *loader, const Op *call) {
  const Op *func = referenced_by(&loader->symbols, call);
  if (func_is_external(func) || func == loader->function || call->result_count) return false;
  Routine *routine = map_get(&loader->details, func);
  bool is_first = !routine;
  if (is_first) routine = add_routine(loader, func);
  routine->calls++;
  for (int i = 0; i < call->operand_count; i++) {
    if (is_size(op_operand(call, i))) {
      if (is_first) routine->typical[i] = pass_size(loader->arena, op_operand(call, i));
      continue;
    }
    Op *global = global_of(loader, op_operand(call, i));
    if (!global || (routine->program.functions.items->signature.arguments[i].is_output && op_attr(global, "constant")))
      return false;
    count_use(loader, global);
    SairArray array = describe_global(global);
    if (is_first) routine->typical[i] = array;
    routine->bytes += array_bytes(&array);
  }
  return true;
}

static void count_reference(Blob *blob, void *references) {
  map_put_int(references, blob, map_get_int(references, blob) + 1);
}

// The compiler makes this function, but a text may have one too.
static bool survey(Loader *loader) {
  Op *module = loader->c->module;
  FOR_EACH_OP (op, op_body(loader->function)) {
    bool is_inert = op_has(op, PURE | VIEW) || op->kind == OP_GET_GLOBAL || op->kind == OP_RETURN;
    if (op->kind == OP_CALL ? !survey_call(loader, op) : !is_inert || op->region_count)
      return diag_error(loader->c->context->diags, op->loc,
                        "at load, a function can only call others, on constant indices and on globals that it passes "
                        "as one row each");
  }
  op_detach(loader->function);
  WALK_OPS (op, module) {
    const Op *symbol = referenced_by(&loader->symbols, op);
    if (symbol == loader->function)
      return diag_error(loader->c->context->diags, op->loc, "the function that runs at load cannot be called");
    Global *global = symbol && symbol->kind == OP_GLOBAL ? map_get(&loader->details, symbol) : NULL;
    if (!global || global->is_kept) continue;
    global->is_kept = true;
    SairArray array = describe_global(symbol);
    if (op_attr(symbol, MARK_COMPUTED)) loader->kept_bytes += blob_row_bytes(array_bytes(&array));
  }
  visit_blobs(module, count_reference, &loader->references);
  return true;
}

// Running

// Floats are strict, so that the constants are the same whichever machine computes them.
static bool compile_routine(Context *context, void *data, int index) {
  (void)context;
  const Loader *loader = data;
  Routine *routine = loader->routines.items[index];
  SairOptions options = {symbol_name(routine->func), routine->typical, loader->c->options.threads, .strict_fp = true,
                         .interpret = routine->bytes <= MOST_INTERPRETED_BYTES};
  routine->kernel = sair_kernel_compile(&routine->program, &options, &routine->error);
  return true;
}

static SairArray pass_global(Loader *loader, Global *global) {
  SairArray array = describe_global(global->op);
  const Attr *initial = op_attr(global->op, "initial_value");
  if (initial->kind == ATTR_DENSE && initial->blob && op_attr(global->op, "constant")) {
    array.data = initial->blob->bytes;
    return array;
  }
  if (!global->hold) {
    global->hold = global->is_kept ? blob_create_in(loader->arena, loader->row, array_bytes(&array))
                                   : blob_create(loader->arena, array_bytes(&array));
    Blob *blob = global->hold->blob;
    for (size_t at = 0; initial->kind == ATTR_DENSE && at < blob->size; at += initial->integer)
      memcpy(blob->bytes + at, initial->bytes, initial->integer);
  }
  array.data = global->hold->blob->bytes;
  return array;
}

// After the last call that uses it.
static void settle_global(Loader *loader, const Global *global) {
  Context *context = loader->c->context;
  Op *op = global->op;
  const Attr *initial = op_attr(op, "initial_value");
  if (!global->is_kept && !symbol_is_public(op)) {
    Blob *blob = initial->kind == ATTR_DENSE ? initial->blob : NULL;
    if (blob) map_put_int(&loader->references, blob, map_get_int(&loader->references, blob) - 1);
    if (blob && !map_get_int(&loader->references, blob)) context_release(context, blob);
    op_erase(op);
  } else if (op_attr(op, MARK_COMPUTED) && global->hold) {
    const Type *type = global_type(op), *tensor = type_tensor(context, type->element, type->sizes, (int)type->rank);
    op_set_attr(context, op, "initial_value", attr_dense_blob(context, tensor, global->hold->blob));
    op_set_attr(context, op, "constant", attr_unit(context));
    op_set_attr(context, op, MARK_COMPUTED, NULL);
  }
  if (global->hold) blob_release(global->hold);
}

static bool pass_on_error(const Loader *loader, const Op *call, const SairError *error) {
  const char *message = sair_error_diagnostic(error, 0)->message;
  if (!strcmp(message, CANCELLED_MESSAGE)) arena_escape(loader->arena, ESCAPE_CANCELLED);
  if (!strcmp(message, "out of memory")) arena_escape(loader->arena, ESCAPE_OUT_OF_MEMORY);
  return diag_error(loader->c->context->diags, call->loc, "%s", message);
}

static bool make_call(Loader *loader, const Op *call, Global *const *globals) {
  Routine *routine = map_get(&loader->details, referenced_by(&loader->symbols, call));
  SairArray *arguments = ARENA_NEW(loader->arena, SairArray, call->operand_count);
  for (int i = 0; i < call->operand_count; i++)
    arguments[i] = globals[i] ? pass_global(loader, globals[i]) : pass_size(loader->arena, op_operand(call, i));
  if (!routine->kernel || !sair_kernel_call(routine->kernel, arguments, NULL, &routine->error))
    return pass_on_error(loader, call, routine->error);
  for (int i = 0; i < call->operand_count; i++)
    if (globals[i] && !--globals[i]->uses) settle_global(loader, globals[i]);
  if (--routine->calls) return true;
  sair_kernel_free(routine->kernel); // With its workspaces.
  routine->kernel = NULL;
  return true;
}

static bool make_calls(Loader *loader) {
  FOR_EACH_OP (call, op_body(loader->function)) {
    if (call->kind != OP_CALL) continue;
    Global **globals = ARENA_NEW(loader->arena, Global *, call->operand_count);
    for (int i = 0; i < call->operand_count; i++)
      if (!is_size(op_operand(call, i))) globals[i] = map_get(&loader->details, global_of(loader, op_operand(call, i)));
    if (!make_call(loader, call, globals)) return false;
  }
  return true;
}

static void erase_routines(const Loader *loader) {
  Map called = {.arena = loader->arena};
  WALK_OPS (op, loader->c->module)
    if (op->kind == OP_CALL) map_put(&called, referenced_by(&loader->symbols, op), op);
  VEC_EACH (routine, loader->routines)
    if (!symbol_is_public((*routine)->func) && !map_get(&called, (*routine)->func)) op_erase((Op *)(*routine)->func);
}

static bool load(Loader *loader) {
  Compilation *c = loader->c;
  if (!survey(loader)) return false;
  loader->row = blob_row_create(loader->arena, loader->kept_bytes);
  c->is_final = true;
  context_hold_only(c->context, c->module);
  if (c->consumed) program_give_up(c->consumed);
  if (!crew_run(c->context, &c->options, compile_routine, loader, loader->routines.count) || !make_calls(loader))
    return false;
  erase_routines(loader);
  return true;
}

bool compute_constants(Compilation *c) {
  OpList functions = op_collect(c->context->arena, c->module, OP_FUNC);
  bool succeeded = true;
  for (int i = 0; succeeded && i < functions.count; i++) {
    Op *func = functions.items[i];
    if (!func->block || !op_attr(func, MARK_AT_LOAD) || func_is_external(func) || symbol_is_public(func)) continue;
    Arena *arena = arena_child(c->context->arena);
    succeeded =
        load(&(Loader){c, arena, func, module_symbols(arena, c->module), {.arena = arena}, .references.arena = arena});
    arena_destroy(arena);
  }
  return succeeded;
}
