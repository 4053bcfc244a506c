// Calls of functions that the module only declares. They go through libffi to the code that a compiled program would
// call: one of MLIR's runner functions, or a function of the C math library.
#include "runtime/builtins.h"
#include "runtime/interpreter/operands.h"
#include "sair/dialects/dialects.h"

#include <dlfcn.h>
#include <ffi.h>
#include <gnu/lib-names.h>
#include <string.h>

// Three floats for `fma`. An unranked memref is two arguments: its rank, and the address of its descriptor.
enum { MAX_ARGUMENTS = 3 };

typedef struct {
  BuiltinAddress address;
  ffi_cif interface;
  ffi_type *argument_types[MAX_ARGUMENTS];
  bool takes_complex; // Its memref lacks the last dimension of ours, which holds the parts.
} External;

static void run_external(Interpreter *in, const Instruction *self) {
  External *external = (External *)self->detail;
  int64_t values[MAX_ARGUMENTS], descriptor[3 + 2 * MAX_RANK], result = 0;
  operand_scalars(in, self, 0, self->operands.count, values);
  if (self->operands.count && self->operands.items[0].is_object) {
    const View *view = operand_view(in, self, 0);
    view_check(in, view);
    descriptor[0] = descriptor[1] = (intptr_t)view->buffer->bytes;
    int rank = view->rank - external->takes_complex, parts = 1 + external->takes_complex;
    descriptor[2] = view->offset / parts;
    for (int dim = 0; dim < rank; dim++) {
      descriptor[3 + dim] = view->sizes[dim];
      descriptor[3 + rank + dim] = view->strides[dim] / parts;
    }
    values[0] = rank;
    values[1] = (intptr_t)descriptor;
  }
  ffi_call(&external->interface, external->address, &result, (void *[]){&values[0], &values[1], &values[2]});
  if (self->results.count) return_scalar(in, self, scalar_load(result_type(self), &result));
}

static ffi_type *foreign_type(const Type *type) {
  if (type->kind == TYPE_F32) return &ffi_type_float;
  if (type->kind == TYPE_F64) return &ffi_type_double;
  return type->bits == 16 ? &ffi_type_uint16 : &ffi_type_sint64;
}

// Whether this could be the type of `sinf` or `pow`: one to three floats to another of their type.
static bool is_math_type(const Type *type) {
  if (type->result_count != 1 || type->input_count < 1 || type->input_count > MAX_ARGUMENTS) return false;
  for (int i = 0; i < type->input_count; i++)
    if (type->inputs[i] != type->results[0]) return false;
  return type->results[0]->kind == TYPE_F32 || type->results[0]->kind == TYPE_F64;
}

static BuiltinAddress math_address(const char *name) {
  void *library = dlopen(LIBM_SO, RTLD_LAZY | RTLD_NOLOAD);
  if (!library) return NULL;
  // The search goes on into the libraries that this one needs, which are not wanted.
  void *address = dlsym(library, name), *sine = dlsym(library, "sin");
  Dl_info found, expected;
  bool is_math = dladdr(address, &found) && dladdr(sine, &expected) && found.dli_fbase == expected.dli_fbase;
  dlclose(library);
  return is_math ? (BuiltinAddress)address : NULL;
}

// The library's symbols have no types, so this rules out what a call would misread: a name for the other width, as
// `sin` is for `f32`, and the functions that take a pointer.
static BuiltinAddress find_math_function(Arena *arena, const char *name, const Type *type) {
  static const char *const with_pointers[] = {"frexp", "modf", "nan", "remquo", "sincos"};
  size_t size = strlen(name);
  bool is_single = type->results[0]->kind == TYPE_F32;
  if (is_single && name[size - 1] != 'f') return NULL;
  const char *stem = arena_printf(arena, "%.*s", (int)size - is_single, name);
  for (int i = 0; i < COUNT_OF(with_pointers); i++)
    if (strcmp(stem, with_pointers[i]) == 0) return NULL;
  return math_address(stem) && math_address(arena_printf(arena, "%sf", stem)) ? math_address(name) : NULL;
}

static BuiltinAddress find_function(Interpreter *in, const char *name, const Type *type) {
  if (builtin_accepts(in->context->arena, name, type)) return builtin_address(name);
  if (builtin_type(name)) fail(in, "'@%s' must be declared with the type %s", name, builtin_type(name));
  BuiltinAddress address = is_math_type(type) ? find_math_function(in->context->arena, name, type) : NULL;
  if (!address && math_address(name))
    fail(in, "'@%s' of the C library cannot be called with the type %s", name, type_spelling(in->context, type));
  if (!address) fail(in, "the function '@%s' is declared but not defined", name);
  return address;
}

Step *decode_external_call(Decoder *decoder, Instruction *instruction, const Op *callee) {
  Interpreter *in = decoder_interpreter(decoder);
  const Type *type = func_outside_type(in->context, callee);
  External *external = ARENA_NEW(in->context->arena, External, 1);
  external->address = find_function(in, symbol_name(callee), type);
  external->takes_complex = type->input_count && type_is_complex(type_element(type->inputs[0]));
  int count = 0;
  for (int i = 0; i < type->input_count; i++) {
    external->argument_types[count++] = foreign_type(type->inputs[i]);
    if (type_is_shaped(type->inputs[i])) external->argument_types[count++] = &ffi_type_pointer;
  }
  ffi_type *result = type->result_count ? foreign_type(type->results[0]) : &ffi_type_void;
  ffi_prep_cif(&external->interface, FFI_DEFAULT_ABI, count, result, external->argument_types);
  instruction->detail = external;
  return run_external;
}
