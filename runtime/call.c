// Calls the checked entry of a compiled function. Where everything goes is worked out once; a call fills
// in one block of words on its own stack, so threads share nothing.
#include "runtime/call.h"

#include "sair/dialects/dialects.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STACK_WORDS = 256 };

typedef union {
  int64_t integer;
  void *pointer;
} Word;

struct Callable {
  JitEntry *entry;
  const Type *type;
  const Source *source;
  int64_t *result_offsets; // In bytes, as C lays out a struct.
  int64_t result_words, word_count;
};

static bool is_array(const Type *type) { return type->kind == TYPE_MEMREF; }

static int64_t descriptor_words(int64_t rank) { return DESCRIPTOR_SIZES + 2 * rank; }

static bool check_types(Context *context, const Op *func, const Type *const *types, int count) {
  for (int i = 0; i < count; i++)
    if (!type_is_scalar(is_array(types[i]) ? types[i]->element : types[i]))
      return diag_error(context->diags, func->loc, "cannot call '@%s' from outside: its signature has the type %s",
                        symbol_name(func), type_spelling(context, types[i]));
  return true;
}

static void lay_out_results(Arena *arena, Callable *callable) {
  const Type *function = callable->type;
  callable->result_offsets = ARENA_NEW(arena, int64_t, function->result_count);
  int64_t end = 0;
  for (int i = 0; i < function->result_count; i++) {
    const Type *type = function->results[i];
    int64_t alignment = is_array(type) ? (int64_t)sizeof(Word) : type_bytes(type);
    callable->result_offsets[i] = round_up(end, alignment);
    int64_t count = !is_array(type) ? 1 : type->rank == UNRANKED ? 2 : descriptor_words(type->rank);
    end = callable->result_offsets[i] + count * alignment;
  }
  callable->result_words = ceil_div(end, sizeof(Word));
}

static const Type *copy_type(Arena *arena, const Type *type);

static const Type *const *copy_types(Arena *arena, const Type *const *types, int count) {
  const Type **copies = ARENA_NEW(arena, const Type *, count);
  for (int i = 0; i < count; i++) copies[i] = copy_type(arena, types[i]);
  return copies;
}

// Of a function of scalars and memrefs, or of one of those.
static const Type *copy_type(Arena *arena, const Type *type) {
  Type *copy = ARENA_COPY(arena, Type, type, 1);
  if (type->element) copy->element = copy_type(arena, type->element);
  if (type->sizes) copy->sizes = ARENA_COPY(arena, int64_t, type->sizes, max_int(type->rank, 0));
  if (type->strides) copy->strides = ARENA_COPY(arena, int64_t, type->strides, type->rank);
  copy->inputs = copy_types(arena, type->inputs, type->input_count);
  copy->results = copy_types(arena, type->results, type->result_count);
  return copy;
}

const Type *callable_type(const Callable *callable) { return callable->type; }

Callable *callable_create(Context *context, Arena *arena, const Op *func, JitEntry *entry) {
  const Type *type = func_type(func);
  if (!check_types(context, func, type->inputs, type->input_count)) return NULL;
  if (!check_types(context, func, type->results, type->result_count)) return NULL;
  Callable *callable = ARENA_NEW(arena, Callable, 1);
  *callable = (Callable){.entry = entry, .type = copy_type(arena, type), .source = func->loc.source};
  lay_out_results(arena, callable);
  callable->word_count = callable->result_words + type->input_count; // Each argument has its address.
  for (int i = 0; i < type->input_count; i++) {
    const Type *input = type->inputs[i];
    if (is_array(input))
      callable->word_count += input->rank == UNRANKED ? 2 + descriptor_words(MAX_RANK) : descriptor_words(input->rank);
  }
  return callable;
}

// Writes a descriptor at `next`, and returns its end. `allocated` stays null, which marks the array as the caller's.
static Word *describe(Word *next, const Type *type, const Datum *array) {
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

static void read_array(const Word *words, const Type *type, Datum *array) {
  const Word *descriptor = type->rank == UNRANKED ? words[1].pointer : words;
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

static void read_results(const Callable *callable, const Word *packed, Datum *results) {
  for (int i = 0; i < callable->type->result_count; i++) {
    const Type *type = callable->type->results[i];
    const void *field = (const char *)packed + callable->result_offsets[i];
    results[i] = (Datum){.scalar = is_array(type) ? 0 : scalar_load(type, field)};
    if (!is_array(type)) continue;
    read_array(field, type, &results[i]);
    // Of several views of one block, the first owns it.
    for (int earlier = 0; earlier < i; earlier++)
      if (results[earlier].allocated == results[i].allocated) results[i].allocated = NULL;
  }
}

static bool call_in(Word *words, const Callable *callable, const Datum *arguments, Datum *results, Fault *fault) {
  const Type *type = callable->type;
  Word *addresses = words + callable->result_words, *next = addresses + type->input_count;
  for (int i = 0; i < type->input_count; i++) {
    addresses[i].pointer = is_array(type->inputs[i]) ? (void *)next : (void *)&arguments[i].scalar;
    if (is_array(type->inputs[i])) next = describe(next, type->inputs[i], &arguments[i]);
  }
  FaultRecord record;
  if (!callable->entry(&record, words, (const void *const *)addresses)) {
    read_results(callable, words, results);
    return true;
  }
  fault->loc = record.line ? (Location){callable->source, record.line, record.column} : (Location){0};
  snprintf(fault->message, sizeof fault->message, "%s", record.message);
  return false;
}

bool callable_call(const Callable *callable, const Datum *arguments, Datum *results, Fault *fault) {
  Word on_stack[STACK_WORDS];
  if (callable->word_count <= STACK_WORDS) return call_in(on_stack, callable, arguments, results, fault);
  Word *on_heap = calloc(callable->word_count, sizeof(Word));
  if (!on_heap) *fault = (Fault){.message = "out of memory"};
  bool succeeded = on_heap && call_in(on_heap, callable, arguments, results, fault);
  free(on_heap);
  return succeeded;
}
