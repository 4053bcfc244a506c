// The JIT: loads objects with LLVM's ORC, and calls the checked entry of one function.
//
// Each name that an object imports is resolved here first, so that a missing one is an error at its declaration, and so
// that the code gets our builtins and our one copy of embedded/. The layout of a call is worked out once. A call then
// fills in one block of words on its own stack, so threads share nothing:
//   | results | the address of each argument | the descriptor of each memref |
#include "embedded/embedded.h"
#include "runtime/runtime.h"
#include "sair/dialects/dialects.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>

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
  JitEntry *entry;
  const Type *type;
  const Source *source;
  int64_t *result_offsets; // In bytes, as C lays out a struct.
  int64_t result_words, word_count;
};

// Calling

enum { STACK_WORDS = 256 }; // A call that needs more allocates them.

typedef union {
  int64_t integer;
  void *pointer;
} CallWord;

static bool is_array(const Type *type) { return type->kind == TYPE_MEMREF; }

static int64_t descriptor_words(int64_t rank) { return DESCRIPTOR_SIZES + 2 * rank; }

static bool check_types(Context *context, const Op *func, const Type *const *types, int count) {
  for (int i = 0; i < count; i++)
    if (!type_is_scalar(is_array(types[i]) ? types[i]->element : types[i]))
      return diag_error(context->diags, func->loc, "cannot call '@%s' from outside: its signature has the type %s",
                        symbol_name(func), type_spelling(context, types[i]));
  return true;
}

static void lay_out_results(Jit *jit) {
  const Type *function = jit->type;
  jit->result_offsets = ARENA_NEW(jit->arena, int64_t, function->result_count);
  int64_t end = 0;
  for (int i = 0; i < function->result_count; i++) {
    const Type *type = function->results[i];
    int64_t alignment = is_array(type) ? (int64_t)sizeof(CallWord) : type_bytes(type);
    jit->result_offsets[i] = round_up(end, alignment);
    int64_t count = !is_array(type) ? 1 : type->rank == UNRANKED ? 2 : descriptor_words(type->rank);
    end = jit->result_offsets[i] + count * alignment;
  }
  jit->result_words = ceil_div(end, sizeof(CallWord));
}

static const Type *copy_type(Arena *arena, const Type *type);

static const Type *const *copy_types(Arena *arena, const Type *const *types, int count) {
  const Type **copies = ARENA_NEW(arena, const Type *, count);
  for (int i = 0; i < count; i++) copies[i] = copy_type(arena, types[i]);
  return copies;
}

// Copies a function type, or a scalar or memref in one, out of its context.
static const Type *copy_type(Arena *arena, const Type *type) {
  Type *copy = ARENA_COPY(arena, Type, type, 1);
  if (type->element) copy->element = copy_type(arena, type->element);
  if (type->sizes) copy->sizes = ARENA_COPY(arena, int64_t, type->sizes, max_int(type->rank, 0));
  if (type->strides) copy->strides = ARENA_COPY(arena, int64_t, type->strides, type->rank);
  copy->inputs = copy_types(arena, type->inputs, type->input_count);
  copy->results = copy_types(arena, type->results, type->result_count);
  return copy;
}

static bool plan_calls(Context *context, Jit *jit, const Op *func) {
  const Type *type = func_type(func);
  if (!check_types(context, func, type->inputs, type->input_count)) return false;
  if (!check_types(context, func, type->results, type->result_count)) return false;
  jit->type = copy_type(jit->arena, type);
  jit->source = func->loc.source;
  lay_out_results(jit);
  jit->word_count = jit->result_words + type->input_count; // Each argument has its address.
  for (int i = 0; i < type->input_count; i++) {
    const Type *input = type->inputs[i];
    if (is_array(input))
      jit->word_count += input->rank == UNRANKED ? 2 + descriptor_words(MAX_RANK) : descriptor_words(input->rank);
  }
  return true;
}

// Writes a descriptor at `next`, and returns its end. `allocated` stays null, which marks the array as the caller's.
static CallWord *write_descriptor(CallWord *next, const Type *type, const Datum *array) {
  if (type->rank == UNRANKED) {
    next[0].integer = array->rank;
    next[1].pointer = next + 2;
    next += 2;
  }
  int64_t offset = type->offset == DYNAMIC ? 0 : type->offset;
  next[DESCRIPTOR_ALLOCATED].pointer = NULL;
  next[DESCRIPTOR_ALIGNED].integer =
      (int64_t)((uintptr_t)array->data - (offset ? (uint64_t)offset * type_bytes(type->element) : 0));
  next[DESCRIPTOR_OFFSET].integer = offset;
  for (int dim = 0; dim < array->rank; dim++) {
    next[DESCRIPTOR_SIZES + dim].integer = array->sizes[dim];
    next[DESCRIPTOR_SIZES + array->rank + dim].integer = array->strides[dim];
  }
  return next + descriptor_words(array->rank);
}

static void read_descriptor(const CallWord *words, const Type *type, Datum *array) {
  const CallWord *descriptor = type->rank == UNRANKED ? words[1].pointer : words;
  array->rank = (int)(type->rank == UNRANKED ? words[0].integer : type->rank);
  array->allocated = descriptor[DESCRIPTOR_ALLOCATED].pointer;
  array->data = descriptor[DESCRIPTOR_ALIGNED].pointer;
  if (array->data) array->data += descriptor[DESCRIPTOR_OFFSET].integer * type_bytes(type->element);
  for (int dim = 0; dim < array->rank; dim++) {
    array->sizes[dim] = descriptor[DESCRIPTOR_SIZES + dim].integer;
    array->strides[dim] = descriptor[DESCRIPTOR_SIZES + array->rank + dim].integer;
  }
  if (type->rank == UNRANKED) free(words[1].pointer);
}

static void read_results(const Jit *jit, const CallWord *packed, Datum *results) {
  for (int i = 0; i < jit->type->result_count; i++) {
    const Type *type = jit->type->results[i];
    const void *field = (const char *)packed + jit->result_offsets[i];
    results[i] = (Datum){.scalar = is_array(type) ? 0 : scalar_load(type, field)};
    if (!is_array(type)) continue;
    read_descriptor(field, type, &results[i]);
    // Where several results view one block, the first owns it.
    for (int earlier = 0; earlier < i; earlier++)
      if (results[earlier].allocated == results[i].allocated) results[i].allocated = NULL;
  }
}

static bool call_in(CallWord *words, const Jit *jit, const Datum *arguments, Datum *results, Fault *fault) {
  const Type *type = jit->type;
  CallWord *addresses = words + jit->result_words, *next = addresses + type->input_count;
  for (int i = 0; i < type->input_count; i++) {
    addresses[i].pointer = is_array(type->inputs[i]) ? (void *)next : (void *)&arguments[i].scalar;
    if (is_array(type->inputs[i])) next = write_descriptor(next, type->inputs[i], &arguments[i]);
  }
  FaultRecord record;
  if (!jit->entry(&record, words, (const void *const *)addresses)) {
    read_results(jit, words, results);
    return true;
  }
  fault->loc = record.line ? (Location){jit->source, record.line, record.column} : (Location){0};
  snprintf(fault->message, sizeof fault->message, "%s", record.message);
  return false;
}

bool jit_call(const Jit *jit, const Datum *arguments, Datum *results, Fault *fault) {
  CallWord on_stack[STACK_WORDS];
  if (jit->word_count <= STACK_WORDS) return call_in(on_stack, jit, arguments, results, fault);
  CallWord *on_heap = calloc(jit->word_count, sizeof(CallWord));
  if (!on_heap) *fault = (Fault){.message = "out of memory"};
  bool succeeded = on_heap && call_in(on_heap, jit, arguments, results, fault);
  free(on_heap);
  return succeeded;
}

// Reading an object's symbols

typedef struct {
  const char *name;      // It lies in the object.
  uint64_t offset, size; // Within its section.
  bool is_code, is_import;
} ElfSymbol;
typedef VEC(ElfSymbol) ElfSymbolList;

static Elf64_Shdr section_header(const Text *object, const Elf64_Ehdr *header, size_t index) {
  Elf64_Shdr section;
  memcpy(&section, object->chars + header->e_shoff + index * sizeof section, sizeof section);
  return section;
}

static ElfSymbol read_symbol(const char *bytes, const char *names) {
  Elf64_Sym entry;
  memcpy(&entry, bytes, sizeof entry);
  const char *name = names + entry.st_name;
  bool is_undefined = entry.st_shndx == SHN_UNDEF;
  return (ElfSymbol){name, entry.st_value, entry.st_size, .is_code = ELF64_ST_TYPE(entry.st_info) == STT_FUNC,
                     .is_import = is_undefined && strcmp(name, "_GLOBAL_OFFSET_TABLE_") != 0};
}

// LLVM's own reader needs an aligned copy of the object, and tells the size of common symbols only.
static ElfSymbolList object_symbols(Arena *arena, const Text *object) {
  Elf64_Ehdr header;
  memcpy(&header, object->chars, sizeof header);
  ElfSymbolList symbols = {0};
  for (int i = 0; i < header.e_shnum; i++) {
    Elf64_Shdr table = section_header(object, &header, i);
    if (table.sh_type != SHT_SYMTAB) continue;
    const char *names = object->chars + section_header(object, &header, table.sh_link).sh_offset;
    for (size_t at = sizeof(Elf64_Sym); at < table.sh_size; at += sizeof(Elf64_Sym)) // The first entry is blank.
      VEC_PUSH(arena, &symbols, read_symbol(object->chars + table.sh_offset + at, names));
  }
  return symbols;
}

// Shared globals

enum { MOST_EMBEDDED_ELEMENTS = 1024 }; // A constant this small stays in the code, where LLVM can fold its loads.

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
  workers_review_limits(); // The code is planned for it as it is now.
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

// Codegen names a shared global by its number, bytes and alignment, after SHARED_PREFIX.
static char *shared_address(Arena *arena, const Jit *jit, const Op **globals, const char *name) {
  char *end;
  size_t number = strtoull(name + strlen(SHARED_PREFIX), &end, 10), bytes = strtoull(end + 1, &end, 10);
  size_t alignment = strtoull(end + 1, NULL, 10);
  Blob *weights = global_weights(globals[number]);
  if (weights) return blob_retain(jit->arena, weights)->blob->bytes;
  char *_Atomic *block = &jit->state->shared[number];
  char *fresh = *block ? NULL : allocate_global(arena, op_attr(globals[number], "initial_value"), bytes, alignment);
  if (fresh && !atomic_compare_exchange_strong(block, &(char *){NULL}, fresh)) free(fresh);
  return aligned_start(*block, alignment);
}

// The shared globals of the module, by number.
static const Op **find_shared(Arena *arena, const JitState *state, const Op *module) {
  const Op **globals = ARENA_NEW(arena, const Op *, state->shared_count);
  FOR_EACH_OP (op, op_body(module))
    if (op->kind == OP_GLOBAL && op_attr(op, MARK_SHARED)) globals[op_int_attr(op, MARK_SHARED, 0)] = op;
  return globals;
}

// Loading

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

static bool is_part(const ElfSymbol *symbol) { return !strncmp(symbol->name, PART_PREFIX, strlen(PART_PREFIX)); }

// Gives ORC the address of each symbol that the objects import and none of them defines.
static bool bind_imports(Context *context, Jit *jit, const Op *func, const ElfSymbolList *lists, int count) {
  const Op **shared = find_shared(context->arena, jit->state, op_parent(func));
  Map bound = {.arena = context->arena};
  ElfSymbolList imports = {0};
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

// All code of an object lies in one section, which its exported function locates. A map that cannot be written is no
// error.
static void write_perf_map(const Jit *jit, const ElfSymbolList *symbols, const char *entry_name) {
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

// ORC would print its errors. The lookup that fails returns one too, which is reported.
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
  ElfSymbolList *symbols = ARENA_NEW(scratch, ElfSymbolList, count);
  for (int i = 0; i < count; i++) symbols[i] = object_symbols(scratch, &objects[i]);
  if (!bind_imports(context, jit, func, symbols, count)) return false;

  const char *name = arena_printf(scratch, CHECKED_PREFIX "%s", symbol_name(func));
  LLVMOrcExecutorAddress entry = 0;
  if (!succeeded(context, link_objects(jit, objects, count, name, &entry))) return false;
  for (int i = 0; jit->state->perf_map && i < count; i++) write_perf_map(jit, &symbols[i], name);
  jit->entry = (JitEntry *)entry; // NOLINT(performance-no-int-to-ptr)
  return plan_calls(context, jit, func);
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

const Type *jit_type(const Jit *jit) { return jit->type; }
