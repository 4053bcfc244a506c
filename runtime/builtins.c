// The functions of MLIR's runner libraries, such as `printMemrefF32` and `rtclock`. The interpreter and compiled code
// call the same ones. Programs' tests match what these print, so every space follows MLIR's own output.
#include "runtime/runtime.h"

#include "sair/dialects/dialects.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static const Type f16_type = {.kind = TYPE_F16, .bits = 16}, bf16_type = {.kind = TYPE_BF16, .bits = 16};

void print_scalar(const Type *type, Scalar value) {
  if (type_is_float(type))
    printf("%g", scalar_to_double(type, value));
  else if (type->kind == TYPE_INDEX)
    printf("%" PRIu64, (uint64_t)value);
  else
    printf("%" PRId64, type->bits == 1 ? value & 1 : value);
}

static void print_i64(int64_t value) { printf("%" PRId64, value); }
static void print_u64(uint64_t value) { printf("%" PRIu64, value); }
static void print_f64(double value) { printf("%g", value); }
static void print_f32(float value) { print_f64(value); }
static void print_f16(uint16_t bits) { print_scalar(&f16_type, bits); }
static void print_bf16(uint16_t bits) { print_scalar(&bf16_type, bits); }
static void print_string(const char *string) { fputs(string, stdout); }
static void print_open(void) { print_string("( "); }
static void print_close(void) { print_string(" )"); }
static void print_comma(void) { print_string(", "); }
static void print_newline(void) { print_string("\n"); }
static void print_flops(double flops) { fprintf(stderr, "%f GFLOPS\n", flops / 1e9); }

static int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static double seconds(void) { return (double)nanoseconds() / 1e9; }

typedef struct {
  char *allocated, *aligned;
  int64_t offset;
  int64_t sizes_then_strides[];
} MemrefDescriptor;

typedef struct {
  int64_t rank;
  const MemrefDescriptor *descriptor;
} UnrankedMemref;

static void print_list(const char *name, const int64_t *items, int64_t count) {
  printf(" %s = [", name);
  for (int64_t i = 0; i < count; i++) printf("%s%" PRId64, i ? ", " : "", items[i]);
  print_string("]");
}

static void print_header(UnrankedMemref memref) {
  const MemrefDescriptor *descriptor = memref.descriptor;
  printf("Unranked Memref base@ = 0x%" PRIxPTR " rank = %" PRId64 " offset = %" PRId64, (uintptr_t)descriptor->aligned,
         memref.rank, descriptor->offset);
  print_list("sizes", descriptor->sizes_then_strides, memref.rank);
  print_list("strides", descriptor->sizes_then_strides + memref.rank, memref.rank);
}

static void print_element(const Type *type, const char *address) {
  if (type_is_complex(type)) {
    const Type part = {.kind = type->bits == 64 ? TYPE_F32 : TYPE_F64, .bits = type->bits / 2};
    printf("(%g,%g)", scalar_to_double(&part, scalar_load(&part, address)),
           scalar_to_double(&part, scalar_load(&part, address + type_bytes(&part))));
  } else if (type->bits == 8) { // MLIR prints an `int8_t` through C++, which takes it for a character.
    putchar(*address);
  } else {
    print_scalar(type, scalar_load(type, address));
  }
}

static void print_elements(const Type *type, UnrankedMemref memref, int dim, int64_t offset) {
  if (dim == memref.rank) {
    print_element(type, memref.descriptor->aligned + offset * type_bytes(type));
    return;
  }
  const int64_t *sizes = memref.descriptor->sizes_then_strides, *strides = sizes + memref.rank;
  print_string("[");
  for (int64_t i = 0; i < sizes[dim]; i++) {
    if (i) printf(", %s%*s", dim + 1 < memref.rank ? "\n" : "", dim + 1, "");
    print_elements(type, memref, dim + 1, offset + i * strides[dim]);
  }
  print_string("]");
}

static void print_memref(const Type *type, UnrankedMemref memref) {
  print_header(memref);
  print_string(memref.rank ? " data = \n" : " data = \n[");
  print_elements(type, memref, 0, memref.descriptor->offset);
  print_string(memref.rank ? "\n" : "]\n");
}

static void print_shape(int64_t rank, const MemrefDescriptor *descriptor) {
  print_header((UnrankedMemref){rank, descriptor});
  print_newline();
}

static void print_shape_c(const UnrankedMemref *memref) { print_shape(memref->rank, memref->descriptor); }

// clang-format off
#define ELEMENTS(X)                       \
  X(I8,   i8,           TYPE_INTEGER, 8)  \
  X(I16,  i16,          TYPE_INTEGER, 16) \
  X(I32,  i32,          TYPE_INTEGER, 32) \
  X(I64,  i64,          TYPE_INTEGER, 64) \
  X(Ind,  index,        TYPE_INDEX,   64) \
  X(F16,  f16,          TYPE_F16,     16) \
  X(BF16, bf16,         TYPE_BF16,    16) \
  X(F32,  f32,          TYPE_F32,     32) \
  X(F64,  f64,          TYPE_F64,     64) \
  X(C32,  complex<f32>, TYPE_COMPLEX, 64) \
  X(C64,  complex<f64>, TYPE_COMPLEX, 128)

#define AS_PRINTERS(Suffix, name, type_kind, type_bits)                                                  \
  static void print_memref_##Suffix(int64_t rank, const MemrefDescriptor *descriptor) {                        \
    print_memref(&(Type){.kind = (type_kind), .bits = (type_bits)}, (UnrankedMemref){rank, descriptor}); \
  }                                                                                                      \
  static void print_memref_##Suffix##_c(const UnrankedMemref *memref) {                                  \
    print_memref_##Suffix(memref->rank, memref->descriptor);                                             \
  }
ELEMENTS(AS_PRINTERS)

typedef struct {
  const char *name, *type;
  BuiltinAddress plain, c_interface;
} RunnerFunction;

#define ROW(name, type, plain, c_interface) {name, type, (BuiltinAddress)(plain), (BuiltinAddress)(c_interface)},
#define SCALAR_ROW(name, type, function) ROW(name, type, function, function)
#define AS_ROWS(Suffix, name, ...)                                                                            \
  ROW("printMemref" #Suffix, "(memref<*x" #name ">) -> ()", print_memref_##Suffix, print_memref_##Suffix##_c) \
  ROW("printMemrefShape" #Suffix, "(memref<*x" #name ">) -> ()", print_shape, print_shape_c)

static const RunnerFunction builtins[] = {
  ELEMENTS(AS_ROWS)
  SCALAR_ROW("printI64",     "(i64) -> ()",       print_i64)
  SCALAR_ROW("printU64",     "(i64) -> ()",       print_u64)
  SCALAR_ROW("printF16",     "(i16) -> ()",       print_f16)
  SCALAR_ROW("printBF16",    "(i16) -> ()",       print_bf16)
  SCALAR_ROW("printF32",     "(f32) -> ()",       print_f32)
  SCALAR_ROW("printF64",     "(f64) -> ()",       print_f64)
  SCALAR_ROW("printString",  "(!llvm.ptr) -> ()", print_string)
  SCALAR_ROW("printOpen",    "() -> ()",          print_open)
  SCALAR_ROW("printClose",   "() -> ()",          print_close)
  SCALAR_ROW("printComma",   "() -> ()",          print_comma)
  SCALAR_ROW("printNewline", "() -> ()",          print_newline)
  SCALAR_ROW("printFlops",   "(f64) -> ()",       print_flops)
  SCALAR_ROW("rtclock",      "() -> f64",         seconds)
  SCALAR_ROW("nanoTime",     "() -> i64",         nanoseconds)
};
// clang-format on

static const RunnerFunction *builtin_named(const char *name) {
  for (int i = 0; i < COUNT_OF(builtins); i++)
    if (!strcmp(builtins[i].name, name)) return &builtins[i];
  return NULL;
}

BuiltinAddress builtin_address(const char *name) {
  static const char prefix[] = C_INTERFACE_PREFIX;
  bool is_c_interface = !strncmp(name, prefix, strlen(prefix));
  const RunnerFunction *builtin = builtin_named(is_c_interface ? name + strlen(prefix) : name);
  if (!builtin) return NULL;
  return is_c_interface ? builtin->c_interface : builtin->plain;
}

const char *builtin_type(const char *name) {
  const RunnerFunction *builtin = builtin_named(name);
  return builtin ? builtin->type : NULL;
}

bool builtin_accepts(Arena *scratch, const char *name, const Type *type) {
  Text spelling = {.arena = scratch};
  spell_type(&spelling, type);
  char *tensor = strstr(spelling.chars, "tensor<");
  if (tensor) memcpy(tensor, "memref", strlen("memref")); // NOLINT(bugprone-not-null-terminated-result)
  return builtin_type(name) && !strcmp(spelling.chars, builtin_type(name));
}
