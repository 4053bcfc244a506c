// What running a program needs besides its code: errors and arrays as the library's clients see them, files, the cache
// on disk, and the JIT. The reference interpreter has a header of its own, runtime/interpreter/interpreter.h.
#pragma once

#include "include/sair.h"
#include "sair/ir/ir.h"

#include <limits.h>
#include <signal.h>

#include <llvm-c/blake3.h>

// ---- error.c: errors for the library's clients

// Each of these sets `*error` unless `error` is null, and returns false.
bool fail_with(SairError **error, const Diagnostic *diagnostics, int count);
__attribute__((format(printf, 3, 4))) bool fail_at(SairError **error, Location loc, const char *format, ...);
bool fail_out_of_memory(SairError **error);

#define NOWHERE ((Location){0})
// A whole file, as the location of a message.
#define IN_FILE(path) ((Location){.source = &(Source){.name = (path)}})

// A later version of the library takes its new fields from the `reserved` words of the public structs, where zero means
// the default. So anything but zero there asks for what this version cannot do.
static inline bool reserved_is_zero(const uint64_t *reserved, size_t bytes) {
  uint64_t bits = 0;
  for (size_t i = 0; i < bytes / sizeof *reserved; i++) bits |= reserved[i];
  return !bits;
}
bool reserved_check(const uint64_t *reserved, size_t bytes, const char *struct_name, SairError **error);

// ---- array.c: arrays in any layout

// A type with this element's bits. It belongs to no context, so `==` does not compare it.
const Type *element_type(SairElement element);
SairElement element_of_type(const Type *scalar);
static inline int element_bytes(SairElement element) {
  static const int8_t bytes[] = {
      [SAIR_ABSENT] = 1, [SAIR_BOOL] = 1, [SAIR_I8] = 1,  [SAIR_I16] = 2, [SAIR_I32] = 4, [SAIR_I64] = 8,
      [SAIR_F16] = 2,    [SAIR_BF16] = 2, [SAIR_F32] = 4, [SAIR_F64] = 8, [SAIR_C64] = 8, [SAIR_C128] = 16};
  return bytes[element];
}
static inline bool element_is_complex(SairElement element) { return element == SAIR_C64 || element == SAIR_C128; }
// The float that a complex element has two of. Any other element is its own part.
static inline SairElement element_of_part(SairElement element) {
  return element == SAIR_C64 ? SAIR_F32 : element == SAIR_C128 ? SAIR_F64 : element;
}
// An integer as the array's signedness reads it, or a float's bits. The element is not complex.
Scalar element_load(const SairArray *array, const void *address);
// The element's value, or a complex number's magnitude. It is exact, since 64-bit integers fit a `long double`.
long double element_value(const SairArray *array, const void *address);
// The real part (0) or the imaginary part (1) of any element.
long double element_part(const SairArray *array, const void *address, int part);

// Whether the array has this element, or stands for it as a file's `uint16` does for `bf16`.
static inline bool array_holds(const SairArray *array, SairElement element) {
  return array->element == element || (element == SAIR_BF16 && array->element == SAIR_I16 && array->may_be_bf16);
}
// Whether the element, rank and sizes are possible. Clients fill these in, so they may be anything.
bool array_is_valid(const SairArray *array);
bool array_check(const SairArray *array, SairError **error);
// The bytes that the elements take side by side, or -1 if a size is negative or the product overflows.
int64_t array_bytes(const SairArray *array);
bool array_is_empty(const SairArray *array);
void array_set_row_major(SairArray *array);
bool array_is_row_major(const SairArray *array);
// A complex array as a real one with a last dimension of 2. Absent if the array is real, or has the largest rank.
SairArray array_of_parts(const SairArray *array);
// Gives zeroed memory to an array whose strides are set too.
bool array_allocate_strided(SairArray *array, SairError **error);
// The two arrays have the same sizes and element size, and do not overlap.
void array_copy(const SairArray *to, const SairArray *from);

// The bytes that an array reaches, as offsets from its data. If they overflow, the span is too long to allocate.
typedef struct {
  int64_t begin, end;
} ByteSpan;
ByteSpan array_span(const SairArray *array);
// Whether two arrays share a byte, which interleaved ones do not. Says yes if it lacks the memory to tell.
bool arrays_overlap(const SairArray *a, const SairArray *b);
// Whether two elements of one array share a byte.
bool array_overlaps_itself(const SairArray *array);

char *array_at(const SairArray *array, const int64_t *index);
// Steps the first `rank` entries of `index` to the next position in row-major order. False after the last.
static inline bool index_advance(int64_t *index, const int64_t *sizes, int rank) {
  for (int dim = rank - 1; dim >= 0; dim--) {
    if (++index[dim] < sizes[dim]) return true;
    index[dim] = 0;
  }
  return false;
}
#define FOR_EACH_INDEX(index, array)                                                            \
  for (int64_t index[SAIR_MAX_RANK] = {0}, index##_more = !array_is_empty(array); index##_more; \
       index##_more = index_advance(index, (array)->sizes, (array)->rank))

// Words for a message. They need no arena, so a call can make them.
typedef struct {
  char chars[24 * SAIR_MAX_RANK];
} ArrayLabel;
ArrayLabel array_type_label(const SairArray *array);                   // 64x32xf32
ArrayLabel array_notation_label(const SairArray *array);               // f32[64, 32]
ArrayLabel index_label(const int64_t *index, int rank);                // [3, 0]
ArrayLabel element_label(const SairArray *array, const void *address); // 0.25

// ---- output_file.c: files that appear whole or not at all

typedef struct {
  const char *path;
  bool is_open;
  int descriptor;
  char target[PATH_MAX];     // `path` made canonical; empty for a device or a pipe, which is written directly.
  char draft[PATH_MAX + 64]; // Empty while the draft has no name.
  sigset_t held;             // The signals that were not blocked before.
} OutputFile;

bool output_open(OutputFile *file, const char *path, SairError **error);
// Whether the two files have the same target.
bool outputs_collide(const OutputFile *a, const OutputFile *b);
bool output_write(OutputFile *file, const void *bytes, size_t size, SairError **error);
bool output_commit(OutputFile *file, SairError **error);
// Drops a draft that was not committed. Accepts a zeroed file, and one that failed to open.
void output_close(OutputFile *file);

// ---- disk_cache.c: bytes by key, shared by the processes of one user

// A cryptographic hash of all that decides some code, so that no program can pass for another.
typedef struct {
  uint8_t bytes[LLVM_BLAKE3_OUT_LEN];
} Digest;
typedef llvm_blake3_hasher Hasher;

Hasher hasher_make(void);
// Hashes the size too, so that two lists of parts differ however their bytes line up.
void hasher_add(Hasher *hasher, const void *bytes, size_t size);
#define HASHER_ADD(hasher, value) hasher_add(hasher, &(value), sizeof(value))
Digest hasher_finish(Hasher *hasher);
bool digests_equal(const Digest *a, const Digest *b);

typedef struct {
  int folder;     // A descriptor; negative if the cache is off.
  Digest library; // Identifies this build of the library, whose entries no other build takes.
} DiskCache;

// Opens the cache that the environment names now, until `arena` ends. Any number of threads may use it. It never
// fails: at worst it finds nothing.
const DiskCache *disk_cache_open(Arena *arena);
// Appends the entry to `out`, if there is one and it is intact.
bool disk_cache_find(const DiskCache *cache, const Digest *key, Text *out);
void disk_cache_add(const DiskCache *cache, const Digest *key, const Text *bytes);

// ---- Calls, as the interpreter and compiled code both take them

// A scalar, or a view of an array (a memref or a tensor). The function's type says which, and of what element.
typedef struct {
  Scalar scalar;
  char *data;      // The element whose indices are all 0.
  void *allocated; // Set in a result that owns its memory: the caller passes it to `free`.
  int rank;
  int64_t sizes[MAX_RANK], strides[MAX_RANK]; // Strides count elements.
} Datum;

// Why a call failed. A call writes here and never to a context, so that threads can share one function.
typedef struct {
  Location loc;
  char message[512];
} Fault;

// ---- jit.c: loads objects into this process, and calls them

typedef struct Jit Jit;
// What all versions of one function share: workspaces, and the memory of globals.
typedef struct JitState JitState;

// Marks the globals that may change, or are too large for each version to have a copy, and returns their number.
int jit_mark_shared(Context *context, Op *module);
// Lives as long as `context`. With `perf_map`, the names of all code are appended to /tmp/perf-PID.map.
JitState *jit_state_create(Context *context, int shared_count, bool perf_map);
// The objects were compiled for the host from the module of `func`, and from its groups. Null after an error, such as
// an external function that nothing defines. The code needs nothing of `context`, and is unloaded when `arena` ends.
Jit *jit_load(Context *context, Arena *arena, JitState *state, const Op *func, const Text *objects, int count);
// The type of the loaded function. It belongs to no context, so `==` does not compare it.
const Type *jit_type(const Jit *jit);
// Takes a datum for each input of the lowered function, and fills in one for each result. The caller has checked that
// each array has the rank, static sizes and static strides of its type, and that no written array overlaps another.
// Threads may call one function at once. On a fault, returns false and leaves nothing allocated.
bool jit_call(const Jit *jit, const Datum *arguments, Datum *results, Fault *fault);

// ---- builtins.c: the functions of MLIR's runner libraries, which a program may call without defining them

typedef void (*BuiltinAddress)(void);

// The function takes MLIR's default convention, or the C interface if `name` starts with `_mlir_ciface_`. Null if there
// is no such builtin.
BuiltinAddress builtin_address(const char *name);
// The type that a declaration of `name` must have, as MLIR spells it. Null if there is no such builtin.
const char *builtin_type(const char *name);
// Whether a declaration of `name` may have this function type, in which a tensor counts as a memref.
bool builtin_accepts(Arena *scratch, const char *name, const Type *type);
// Writes one element to standard output, as `vector.print` does.
void print_scalar(const Type *type, Scalar value);
