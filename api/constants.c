// Computes, once at load, what depends on constants alone, such as packed weights. The import leaves that work in one
// function, which only calls others on whole globals and constant sizes:
//   func.call @pack(%weights, %packed)      leaves      memref.global constant @packed = dense_resource<…>
// Here the compiler is its own client: each callee becomes a kernel for this machine, and the calls are made one by
// one. A weight is freed after the last call that reads it, so only one weight is ever in memory twice.
#include "api/job.h"
#include "api/pipeline.h"
#include "sair/dialects/dialects.h"

#include <string.h>

enum { MOST_INTERPRETED_BYTES = 8 << 10 }; // So few bytes take the interpreter less time than LLVM needs to start.

typedef struct {
  const Op *func;
  SairProgram program;
  SairArray *typical; // The arguments of its first call, without their data.
  int64_t bytes;      // The total size of the arguments of all its calls.
  int calls;          // How many are still to be made.
  SairKernel *kernel;
  SairError *error;
} LoadRoutine;

typedef struct {
  Op *op;
  int uses;      // How often the calls that are still to be made use it.
  bool is_kept;  // The rest of the module needs it.
  BlobRef *hold; // Its elements, where its initial value has no blob.
} LoadGlobal;

typedef struct {
  Compilation *c;
  Arena *arena;
  Op *function;
  Map symbols;
  Map details; // For each symbol that the function uses, its `LoadRoutine` or `LoadGlobal`.
  VEC(LoadRoutine *) routines;
  Map references;    // How many attributes of the module refer to each blob.
  size_t kept_bytes; // The size of the computed globals that the rest of the module needs,
  BlobPool *row;     // which lie here.
} ConstantEvaluator;

static const Type *global_type(const Op *global) { return op_attr(global, "type")->type; }

// The global that an operand views whole, as one row. Null for any other operand.
static Op *global_of(const ConstantEvaluator *evaluator, Value *operand) {
  const Value *root = operand->type->kind == TYPE_MEMREF && operand->type->rank == 1 ? memref_root(operand) : NULL;
  Op *global = root && value_is(root, OP_GET_GLOBAL) ? referenced_by(&evaluator->symbols, root->op) : NULL;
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
  LoadRoutine *routine = data;
  sair_kernel_free(routine->kernel);
  sair_error_free(routine->error);
}

static LoadRoutine *add_routine(ConstantEvaluator *evaluator, const Op *func) {
  Context *context = evaluator->c->context;
  LoadRoutine *routine = ARENA_NEW(evaluator->arena, LoadRoutine, 1);
  *routine = (LoadRoutine){func,
                           {.source = func->loc.source, .is_imported = true},
                           .typical = ARENA_NEW(evaluator->arena, SairArray, func_type(func)->input_count)};
  arena_on_destroy(evaluator->arena, free_routine, routine);
  VEC_PUSH(evaluator->arena, &evaluator->routines, routine);
  map_put(&evaluator->details, func, routine);
  program_adopt(&routine->program, context, module_around(context, &evaluator->symbols, func));
  return routine;
}

static void count_use(ConstantEvaluator *evaluator, Op *op) {
  LoadGlobal *global = map_get(&evaluator->details, op);
  if (!global)
    map_put(&evaluator->details, op, global = ARENA_COPY(evaluator->arena, LoadGlobal, &(LoadGlobal){.op = op}, 1));
  global->uses++;
}

static bool survey_call(ConstantEvaluator *evaluator, const Op *call) {
  const Op *func = referenced_by(&evaluator->symbols, call);
  if (func_is_external(func) || func == evaluator->function || call->result_count) return false;
  LoadRoutine *routine = map_get(&evaluator->details, func);
  bool is_first = !routine;
  if (is_first) routine = add_routine(evaluator, func);
  routine->calls++;
  for (int i = 0; i < call->operand_count; i++) {
    if (is_size(op_operand(call, i))) {
      if (is_first) routine->typical[i] = pass_size(evaluator->arena, op_operand(call, i));
      continue;
    }
    Op *global = global_of(evaluator, op_operand(call, i));
    if (!global || (routine->program.functions.items->signature.arguments[i].is_output && op_attr(global, "constant")))
      return false;
    count_use(evaluator, global);
    SairArray array = describe_global(global);
    if (is_first) routine->typical[i] = array;
    routine->bytes += array_bytes(&array);
  }
  return true;
}

static void count_reference(Blob *blob, void *references) {
  map_put_int(references, blob, map_get_int(references, blob) + 1);
}

// The compiler makes the function, but a text may have one too, so its form is checked.
static bool survey(ConstantEvaluator *evaluator) {
  Op *module = evaluator->c->module;
  FOR_EACH_OP (op, op_body(evaluator->function)) {
    bool is_inert = op_has(op, PURE | VIEW) || op->kind == OP_GET_GLOBAL || op->kind == OP_RETURN;
    if (op->kind == OP_CALL ? !survey_call(evaluator, op) : !is_inert || op->region_count)
      return diag_error(evaluator->c->context->diags, op->loc,
                        "at load, a function can only call others, on constant indices and on globals that it passes "
                        "as one row each");
  }
  op_detach(evaluator->function);
  WALK_OPS (op, module) {
    const Op *symbol = referenced_by(&evaluator->symbols, op);
    if (symbol == evaluator->function)
      return diag_error(evaluator->c->context->diags, op->loc, "the function that runs at load cannot be called");
    LoadGlobal *global = symbol && symbol->kind == OP_GLOBAL ? map_get(&evaluator->details, symbol) : NULL;
    if (!global || global->is_kept) continue;
    global->is_kept = true;
    SairArray array = describe_global(symbol);
    if (op_attr(symbol, MARK_COMPUTED)) evaluator->kept_bytes += blob_pool_bytes(array_bytes(&array));
  }
  visit_blobs(module, count_reference, &evaluator->references);
  return true;
}

// Running

// Floats are strict, so that the constants are the same whichever machine computes them.
static bool compile_routine(Context *context, void *data, int index) {
  (void)context;
  const ConstantEvaluator *evaluator = data;
  LoadRoutine *routine = evaluator->routines.items[index];
  SairOptions options = {symbol_name(routine->func), routine->typical, evaluator->c->options.threads, .strict_fp = true,
                         .interpret = routine->bytes <= MOST_INTERPRETED_BYTES};
  routine->kernel = sair_kernel_compile(&routine->program, &options, &routine->error);
  return true;
}

static SairArray pass_global(ConstantEvaluator *evaluator, LoadGlobal *global) {
  SairArray array = describe_global(global->op);
  const Attr *initial = op_attr(global->op, "initial_value");
  if (initial->kind == ATTR_DENSE && initial->blob && op_attr(global->op, "constant")) {
    array.data = initial->blob->bytes;
    return array;
  }
  if (!global->hold) {
    global->hold = global->is_kept ? blob_create_in(evaluator->arena, evaluator->row, array_bytes(&array))
                                   : blob_create(evaluator->arena, array_bytes(&array));
    Blob *blob = global->hold->blob;
    for (size_t at = 0; initial->kind == ATTR_DENSE && at < blob->size; at += initial->integer)
      memcpy(blob->bytes + at, initial->bytes, initial->integer);
  }
  array.data = global->hold->blob->bytes;
  return array;
}

// After the last call that uses a global, erases it or makes its contents a constant.
static void settle_global(ConstantEvaluator *evaluator, const LoadGlobal *global) {
  Context *context = evaluator->c->context;
  Op *op = global->op;
  const Attr *initial = op_attr(op, "initial_value");
  if (!global->is_kept && !symbol_is_public(op)) {
    Blob *blob = initial->kind == ATTR_DENSE ? initial->blob : NULL;
    if (blob) map_put_int(&evaluator->references, blob, map_get_int(&evaluator->references, blob) - 1);
    if (blob && !map_get_int(&evaluator->references, blob)) context_release(context, blob);
    op_erase(op);
  } else if (op_attr(op, MARK_COMPUTED) && global->hold) {
    const Type *type = global_type(op), *tensor = type_tensor(context, type->element, type->sizes, (int)type->rank);
    op_set_attr(context, op, "initial_value", attr_dense_blob(context, tensor, global->hold->blob));
    op_set_attr(context, op, "constant", attr_unit(context));
    op_set_attr(context, op, MARK_COMPUTED, NULL);
  }
  if (global->hold) blob_release(global->hold);
}

static bool pass_on_error(const ConstantEvaluator *evaluator, const Op *call, const SairError *error) {
  const char *message = sair_error_diagnostic(error, 0)->message;
  if (!strcmp(message, CANCELLED_MESSAGE)) arena_escape(evaluator->arena, ESCAPE_CANCELLED);
  if (!strcmp(message, "out of memory")) arena_escape(evaluator->arena, ESCAPE_OUT_OF_MEMORY);
  return diag_error(evaluator->c->context->diags, call->loc, "%s", message);
}

static bool make_call(ConstantEvaluator *evaluator, const Op *call, LoadGlobal *const *globals) {
  LoadRoutine *routine = map_get(&evaluator->details, referenced_by(&evaluator->symbols, call));
  SairArray *arguments = ARENA_NEW(evaluator->arena, SairArray, call->operand_count);
  for (int i = 0; i < call->operand_count; i++)
    arguments[i] = globals[i] ? pass_global(evaluator, globals[i]) : pass_size(evaluator->arena, op_operand(call, i));
  if (!routine->kernel || !sair_kernel_call(routine->kernel, arguments, NULL, &routine->error))
    return pass_on_error(evaluator, call, routine->error);
  for (int i = 0; i < call->operand_count; i++)
    if (globals[i] && !--globals[i]->uses) settle_global(evaluator, globals[i]);
  if (--routine->calls) return true;
  sair_kernel_free(routine->kernel); // With its workspaces.
  routine->kernel = NULL;
  return true;
}

static bool make_calls(ConstantEvaluator *evaluator) {
  FOR_EACH_OP (call, op_body(evaluator->function)) {
    if (call->kind != OP_CALL) continue;
    LoadGlobal **globals = ARENA_NEW(evaluator->arena, LoadGlobal *, call->operand_count);
    for (int i = 0; i < call->operand_count; i++)
      if (!is_size(op_operand(call, i)))
        globals[i] = map_get(&evaluator->details, global_of(evaluator, op_operand(call, i)));
    if (!make_call(evaluator, call, globals)) return false;
  }
  return true;
}

static void erase_routines(const ConstantEvaluator *evaluator) {
  Map called = {.arena = evaluator->arena};
  WALK_OPS (op, evaluator->c->module)
    if (op->kind == OP_CALL) map_put(&called, referenced_by(&evaluator->symbols, op), op);
  VEC_EACH (routine, evaluator->routines)
    if (!symbol_is_public((*routine)->func) && !map_get(&called, (*routine)->func)) op_erase((Op *)(*routine)->func);
}

static bool evaluate_at_load(ConstantEvaluator *evaluator) {
  Compilation *c = evaluator->c;
  if (!survey(evaluator)) return false;
  evaluator->row = blob_pool_create(evaluator->arena, evaluator->kept_bytes);
  c->is_final = true;
  context_hold_only(c->context, c->module);
  if (c->consumed) program_give_up(c->consumed);
  if (!tasks_run(c->context, &c->options, compile_routine, evaluator, evaluator->routines.count) ||
      !make_calls(evaluator))
    return false;
  erase_routines(evaluator);
  return true;
}

bool compute_constants(Compilation *c) {
  OpList functions = op_collect(c->context->arena, c->module, OP_FUNC);
  bool succeeded = true;
  for (int i = 0; succeeded && i < functions.count; i++) {
    Op *func = functions.items[i];
    if (!func->block || !op_attr(func, MARK_AT_LOAD) || func_is_external(func) || symbol_is_public(func)) continue;
    Arena *arena = arena_child(c->context->arena);
    succeeded = evaluate_at_load(&(ConstantEvaluator){
        c, arena, func, module_symbols(arena, c->module), {.arena = arena}, .references.arena = arena});
    arena_destroy(arena);
  }
  return succeeded;
}
