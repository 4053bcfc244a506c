// One call into the interpreter: the caller's data become slots, the function runs, and its results become data.
#include "runtime/interpreter/interpreter.h"

#include "embedded/embedded.h"
#include "runtime/interpreter/control.h"
#include "sair/dialects/dialects.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fail(Interpreter *in, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(in->fault->message, sizeof in->fault->message, format, arguments);
  va_end(arguments);
  longjmp(in->escape, 1);
}

const char *spell_indices(Interpreter *in, const int64_t *indices, int count) {
  Text text = {.arena = in->context->arena};
  text_add(&text, "[");
  for (int i = 0; i < count; i++) text_printf(&text, "%s%" PRId64, i ? ", " : "", indices[i]);
  text_add(&text, "]");
  return text_string(&text);
}

static Slot slot_of_argument(Interpreter *in, const Type *type, const Datum *datum) {
  if (!type_is_shaped(type)) return (Slot){datum->scalar};
  View view = {.element = type->element, .rank = datum->rank, .offset = type->offset == DYNAMIC ? 0 : type->offset};
  memcpy(view.sizes, datum->sizes, sizeof view.sizes);
  memcpy(view.strides, datum->strides, sizeof view.strides);
  char *base = view.offset ? datum->data - view.offset * type_bytes(type->element) : datum->data;
  Reach reach = view_reach(in, &view);
  view.buffer = buffer_borrow(in, ORIGIN_ARGUMENT, type->element, base);
  view.buffer->first = reach.first;
  view.buffer->end = reach.end;
  return (Slot){.array = type->kind == TYPE_MEMREF ? array_adopt(in, &view) : array_duplicate(in, &view)};
}

// An array that is not the caller's own is copied, with its strides, into memory that outlives the call.
static void return_view(Interpreter *in, const View *view, Datum *datum) {
  view_check(in, view);
  datum->rank = view->rank;
  memcpy(datum->sizes, view->sizes, sizeof view->sizes);
  memcpy(datum->strides, view->strides, sizeof view->strides);
  int64_t element_bytes = view->buffer->element_bytes;
  if (view->buffer->origin == ORIGIN_ARGUMENT) {
    datum->data = view->buffer->bytes + (view_count(view) ? view->offset * element_bytes : 0);
    return;
  }
  Reach reach = view_reach(in, view);
  int64_t bytes = (reach.end - reach.first) * element_bytes;
  datum->data = datum->allocated = malloc(max_int(bytes, 1));
  if (!datum->allocated) fail(in, "out of memory");
  if (!bytes) return;
  memcpy(datum->allocated, view->buffer->bytes + reach.first * element_bytes, bytes);
  datum->data += (view->offset - reach.first) * element_bytes;
}

static void call(Interpreter *in, const Op *func, const Datum *arguments, Datum *results) {
  if (func_is_external(func)) fail(in, "'@%s' has no body", symbol_name(func));
  const Function *function = decode_program(in, func);
  const Type *type = func_type(func);
  Slot *inputs = ARENA_NEW(in->context->arena, Slot, type->input_count);
  Slot *outputs = ARENA_NEW(in->context->arena, Slot, type->result_count);
  in->op = func;
  for (int i = 0; i < type->input_count; i++) inputs[i] = slot_of_argument(in, type->inputs[i], &arguments[i]);
  run_function(in, function, inputs, outputs);
  for (int i = 0; i < type->result_count; i++) {
    if (type_is_shaped(type->results[i]))
      return_view(in, array_view(in, outputs[i].array), &results[i]);
    else
      results[i].scalar = outputs[i].scalar;
  }
}

// Apart from `interpret`, so that nothing which the call changes is local to the function that a fault returns to.
__attribute__((noinline)) static bool try_call(Interpreter *in, Arena *arena, const Op *func, const Datum *arguments,
                                               Datum *results) {
  if (setjmp(in->escape)) return false;
  arena_set_escape(arena, &in->escape);
  in->context = context_create(arena);
  call(in, func, arguments, results);
  return true;
}

static bool run(const Op *function, bool sums_widely, const Datum *arguments, Datum *results, Fault *fault) {
  int result_count = func_type(function)->result_count;
  for (int i = 0; i < result_count; i++) results[i] = (Datum){0};
  // An arena that runs out jumps without writing a message.
  *fault = (Fault){.message = "out of memory"};
  Arena *arena = arena_create();
  Interpreter in = {.globals.arena = arena, .op = function, .stack_limit = stack_limit(0), .fault = fault};
  in.sums_widely = sums_widely;
  bool succeeded = arena && try_call(&in, arena, function, arguments, results);
  fault->loc = in.op->loc;
  for (int i = 0; !succeeded && i < result_count; i++) {
    free(results[i].allocated);
    results[i] = (Datum){0};
  }
  objects_destroy(&in);
  arena_destroy(arena);
  return succeeded;
}

bool interpret(const Op *function, const Datum *arguments, Datum *results, Fault *fault) {
  return run(function, false, arguments, results, fault);
}

bool interpret_widely(const Op *function, const Datum *arguments, Datum *results, Fault *fault) {
  return run(function, true, arguments, results, fault);
}
