// Loads an object with ORC. Each name that the object imports is resolved here first, so that a missing one is an error
// at its declaration, and so that the code gets our printing functions and our one copy of embedded/.
#include "runtime/jit.h"

#include "embedded/workers.h"
#include "embedded/workspaces.h"
#include "runtime/builtins.h"
#include "runtime/call.h"
#include "runtime/symbols.h"
#include "sair/dialects/dialects.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>

enum { MOST_EMBEDDED_ELEMENTS = 1024 }; // So small a constant stays in the code, where LLVM can fold its loads.

struct JitState {
  Workspaces workspaces;
  bool perf_map;
  int shared_count;
  char *_Atomic *shared; // Each block is made by the first version that needs it.
};

struct Jit {
  Arena *arena;
  JitState *state;
  LLVMOrcLLJITRef orc;
  Callable *callable;
};

int jit_mark_shared(Context *context, Op *module) {
  int count = 0;
  FOR_EACH_OP (op, op_body(module)) {
    if (op->kind != OP_GLOBAL) continue;
    bool is_large = type_element_count(op_attr(op, "type")->type) > MOST_EMBEDDED_ELEMENTS;
    bool is_shared = op_attr(op, "initial_value") && (is_large || global_weights(op) || !op_attr(op, "constant"));
    op_set_attr(context, op, MARK_SHARED, is_shared ? attr_i64(context, count++) : NULL);
  }
  return count;
}

static void free_state(void *data) {
  JitState *state = data;
  workspaces_clear(&state->workspaces);
  for (int i = 0; i < state->shared_count; i++) free(state->shared[i]);
}

JitState *jit_state_create(Context *context, int shared_count, bool perf_map) {
  JitState *state = ARENA_NEW(context->arena, JitState, 1);
  state->perf_map = perf_map;
  state->shared = ARENA_NEW(context->arena, char *_Atomic, shared_count);
  state->shared_count = shared_count;
  arena_on_destroy(context->arena, free_state, state);
  workers_review_allowance(); // The code is planned for it as it is now.
  return state;
}

static char *aligned_start(char *block, size_t alignment) { return block + -(uintptr_t)block % alignment; }

static char *allocate_global(Arena *arena, const Attr *initial, size_t bytes, size_t alignment) {
  char *block = calloc(1, bytes + alignment);
  if (!block) arena_escape(arena, ESCAPE_OUT_OF_MEMORY);
  if (initial->kind != ATTR_DENSE || !bytes || (dense_is_splat(initial) && !dense_element(initial, 0))) return block;
  char *start = aligned_start(block, alignment);
  for (size_t at = 0; at < bytes; at += initial->integer) memcpy(start + at, initial->bytes, initial->integer);
  return block;
}

static char *shared_address(Arena *arena, const Jit *jit, const Op **globals, const char *name) {
  char *end;
  size_t number = strtoull(name + strlen(SHARED_PREFIX), &end, 10), bytes = strtoull(end + 1, &end, 10);
  size_t alignment = strtoull(end + 1, NULL, 10);
  Blob *weights = global_weights(globals[number]);
  if (weights) return blob_hold(jit->arena, weights)->blob->bytes;
  char *_Atomic *block = &jit->state->shared[number];
  char *fresh = *block ? NULL : allocate_global(arena, op_attr(globals[number], "initial_value"), bytes, alignment);
  if (fresh && !atomic_compare_exchange_strong(block, &(char *){NULL}, fresh)) free(fresh);
  return aligned_start(*block, alignment);
}

// By number.
static const Op **find_shared(Arena *arena, const JitState *state, const Op *module) {
  const Op **globals = ARENA_NEW(arena, const Op *, state->shared_count);
  FOR_EACH_OP (op, op_body(module))
    if (op->kind == OP_GLOBAL && op_attr(op, MARK_SHARED)) globals[op_int_attr(op, MARK_SHARED, 0)] = op;
  return globals;
}

static uintptr_t resolve(Arena *arena, const Jit *jit, const Op **shared, const char *name) {
#define AS_TEST(function, type) \
  if (!strcmp(name, SUPPORT_PREFIX #function)) return (uintptr_t)function;
  EMBEDDED_FUNCTIONS(AS_TEST)
  if (!strcmp(name, WORKSPACES_SYMBOL)) return (uintptr_t)&jit->state->workspaces;
  if (!strcmp(name, SHOULD_STOP_SYMBOL)) return (uintptr_t)cancel_is_requested;
  if (!strncmp(name, SHARED_PREFIX, strlen(SHARED_PREFIX))) return (uintptr_t)shared_address(arena, jit, shared, name);
  return builtin_address(name) ? (uintptr_t)builtin_address(name) : (uintptr_t)dlsym(RTLD_DEFAULT, name);
}

static bool refuse_import(Context *context, const Op *func, const char *name) {
  if (!strncmp(name, C_INTERFACE_PREFIX, strlen(C_INTERFACE_PREFIX))) name += strlen(C_INTERFACE_PREFIX);
  Map symbols = module_symbols(context->arena, op_parent(func));
  const Op *declaration = map_get(&symbols, intern_string(context, name));
  return diag_error(context->diags, (declaration ? declaration : func)->loc, "the external %s '@%s' is not defined",
                    declaration && declaration->kind == OP_GLOBAL ? "global" : "function", name);
}

// A builtin would misread the arguments of a declaration with another type.
static bool check_builtins(Context *context, Arena *scratch, const Op *module) {
  FOR_EACH_OP (op, op_body(module)) {
    if (op->kind != OP_FUNC || !func_is_external(op) || !builtin_type(symbol_name(op))) continue;
    if (!builtin_accepts(scratch, symbol_name(op), func_outside_type(context, op)))
      return diag_error(context->diags, op->loc, "'@%s' must have the type %s", symbol_name(op),
                        builtin_type(symbol_name(op)));
  }
  return true;
}

static bool succeeded(Context *context, LLVMErrorRef error) {
  if (!error) return true;
  char copy[512], *message = LLVMGetErrorMessage(error);
  snprintf(copy, sizeof copy, "%s", message);
  LLVMDisposeErrorMessage(message);
  return diag_error(context->diags, (Location){0}, "cannot load the compiled code: %s", copy);
}

static bool is_part(const Symbol *symbol) { return !strncmp(symbol->name, PART_PREFIX, strlen(PART_PREFIX)); }

// Those that no object defines, once each.
static bool bind_imports(Context *context, Jit *jit, const Op *func, const SymbolList *lists, int count) {
  const Op **shared = find_shared(context->arena, jit->state, op_parent(func));
  Map bound = {.arena = context->arena};
  SymbolList imports = {0};
  for (int i = 0; i < count; i++)
    VEC_EACH (symbol, lists[i])
      if (symbol->is_import)
        VEC_PUSH(context->arena, &imports, *symbol);
      else if (is_part(symbol))
        map_put(&bound, intern_string(context, symbol->name), symbol);
  VEC_EACH (symbol, imports) {
    if (map_get(&bound, intern_string(context, symbol->name))) continue;
    map_put(&bound, intern_string(context, symbol->name), symbol);
    uintptr_t address = resolve(context->arena, jit, shared, symbol->name);
    if (!address) return refuse_import(context, func, symbol->name);
    LLVMOrcCSymbolMapPair pair = {LLVMOrcLLJITMangleAndIntern(jit->orc, symbol->name),
                                  {address, {LLVMJITSymbolGenericFlagsExported, 0}}};
    LLVMOrcMaterializationUnitRef unit = LLVMOrcAbsoluteSymbols(&pair, 1); // Takes the name.
    LLVMErrorRef error = LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(jit->orc), unit);
    if (error) LLVMOrcDisposeMaterializationUnit(unit);
    if (!succeeded(context, error)) return false;
  }
  return true;
}

// All code of an object lies in one section, which its exported function locates. A profile is no reason to fail.
static void write_perf_map(const Jit *jit, const SymbolList *symbols, const char *entry_name) {
  uint64_t section = 0;
  VEC_EACH (symbol, *symbols) {
    if (!symbol->is_code || (strcmp(symbol->name, entry_name) != 0 && !is_part(symbol))) continue;
    LLVMConsumeError(LLVMOrcLLJITLookup(jit->orc, &section, symbol->name));
    section -= symbol->offset;
  }
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
  int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (descriptor < 0) return;
  VEC_EACH (symbol, *symbols)
    if (symbol->is_code)
      dprintf(descriptor, "%" PRIx64 " %" PRIx64 " %s\n", section + symbol->offset, symbol->size, symbol->name);
  close(descriptor);
}

// ORC would print these. The lookup that fails returns an error too.
static void drop_error(void *data, LLVMErrorRef error) {
  (void)data;
  LLVMConsumeError(error);
}

static LLVMErrorRef create_session(Jit *jit) {
  forks_hold();
  LLVMErrorRef error = LLVMOrcCreateLLJIT(&jit->orc, NULL);
  forks_release();
  if (!error) LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(jit->orc), drop_error, NULL);
  return error;
}

static LLVMErrorRef link_objects(const Jit *jit, const Text *objects, int count, const char *name,
                                 LLVMOrcExecutorAddress *entry) {
  LLVMErrorRef error = NULL;
  forks_hold();
  for (int i = 0; !error && i < count; i++) {
    LLVMMemoryBufferRef copy = LLVMCreateMemoryBufferWithMemoryRangeCopy(objects[i].chars, objects[i].size, "sair");
    error = LLVMOrcLLJITAddObjectFile(jit->orc, LLVMOrcLLJITGetMainJITDylib(jit->orc), copy);
  }
  if (!error) error = LLVMOrcLLJITLookup(jit->orc, entry, name);
  forks_release();
  return error;
}

static bool load(Context *context, Jit *jit, Arena *scratch, const Op *func, const Text *objects, int count) {
  if (!check_builtins(context, scratch, op_parent(func)) || !succeeded(context, create_session(jit))) return false;
  SymbolList *symbols = ARENA_NEW(scratch, SymbolList, count);
  for (int i = 0; i < count; i++) symbols[i] = object_symbols(scratch, &objects[i]);
  if (!bind_imports(context, jit, func, symbols, count)) return false;

  const char *name = arena_printf(scratch, CHECKED_PREFIX "%s", symbol_name(func));
  LLVMOrcExecutorAddress entry = 0;
  if (!succeeded(context, link_objects(jit, objects, count, name, &entry))) return false;
  for (int i = 0; jit->state->perf_map && i < count; i++) write_perf_map(jit, &symbols[i], name);
  jit->callable = callable_create(context, jit->arena, func, (JitEntry *)entry); // NOLINT(performance-no-int-to-ptr)
  return jit->callable != NULL;
}

static void unload(void *data) {
  Jit *jit = data;
  forks_hold();
  if (jit->orc) LLVMConsumeError(LLVMOrcDisposeLLJIT(jit->orc));
  forks_release();
}

Jit *jit_load(Context *context, Arena *arena, JitState *state, const Op *func, const Text *objects, int count) {
  Arena *scratch = arena_child(context->arena);
  Jit *jit = ARENA_NEW(arena, Jit, 1);
  *jit = (Jit){arena, .state = state};
  arena_on_destroy(arena, unload, jit);
  bool is_loaded = load(context, jit, scratch, func, objects, count);
  arena_destroy(scratch);
  return is_loaded ? jit : NULL;
}

const Type *jit_type(const Jit *jit) { return callable_type(jit->callable); }

bool jit_call(const Jit *jit, const Datum *arguments, Datum *results, Fault *fault) {
  return callable_call(jit->callable, arguments, results, fault);
}
