// libsair: reads array programs and trained models, compiles them for this or another processor, and calls them.
//
// A function that can fail returns null or false and sets `*error`, which the caller frees; `error` may be null.
// Each `_free` accepts null. Strings that a function returns as `char *` are the caller's, to pass to `free`.
// Any number of threads may use one program or kernel at once.
//
// A program that is built against this header runs with later libraries. Structs that it may make, or step through in
// an array, keep their size: they end in `reserved` words, from which later fields are taken. Zero is each field's safe
// default, so start from an initializer, as in `&(SairOptions){.threads = 1}`; what is not zero in `reserved` is
// refused. The other structs come singly from the library, and grow at their end.
#ifndef SAIR_H
#define SAIR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

const char *sair_version(void);

// The limits that a client may need to know. Anything past one is refused.
enum { SAIR_MAX_TEXT_BYTES = 1 << 30, SAIR_MAX_THREADS = 1024, SAIR_MAX_RANK = 16 };

// ---- Errors

typedef struct SairError SairError;

typedef struct {
  const char *severity; // "error", "warning" or "note".
  int line, column;     // From 1; 0 if unknown.
  const char *message;
} SairDiagnostic;

// All of it as a compiler prints it: `FILE:LINE:COLUMN: error: …`, the source line and a caret.
const char *sair_error_message(const SairError *error);
// The same in parts; null past the last.
const SairDiagnostic *sair_error_diagnostic(const SairError *error, int index);
void sair_error_free(SairError *error);

// ---- Cancelling

// While a function of this library parses, compiles or calls a kernel for this thread, it calls `should_stop(data)` on
// this thread about ten times a second. If that returns true, the function fails with the error "cancelled". Outputs
// may then be partly written, and the kernel can be called again. `should_stop` may use the library. The setting holds
// for this thread until it is replaced; null turns it off.
void sair_cancel_when(bool (*should_stop)(void *data), void *data);

// ---- Arrays

enum { SAIR_UNRANKED = -1 };
#define SAIR_DYNAMIC INT64_MIN

typedef enum {
  SAIR_ABSENT, // No array. A zeroed `SairArray` has this element.
  SAIR_BOOL,
  SAIR_I8,
  SAIR_I16,
  SAIR_I32,
  SAIR_I64, // Also `index`.
  SAIR_F16,
  SAIR_BF16,
  SAIR_F32,
  SAIR_F64,
  SAIR_C64, // Two `f32`, the real part first, as in C and NumPy.
  SAIR_C128,
} SairElement;

// A view of elements in any layout. A scalar is an array of rank 0.
typedef struct {
  SairElement element;
  bool is_unsigned;
  bool may_be_bf16; // Set on `uint16` from a file, whose format has no other way to hold the bits of `bf16`.
  int rank;
  void *data;                                           // The element whose indices are all 0.
  void *allocated;                                      // If the array owns its memory, what to pass to `free`.
  int64_t sizes[SAIR_MAX_RANK], strides[SAIR_MAX_RANK]; // Strides count bytes.
  uint64_t reserved[4];
} SairArray;

// Describes row-major elements that the caller owns. Absent if the rank is too large.
SairArray sair_array_view(SairElement element, void *data, int rank, const int64_t *sizes);
// Gives zeroed, row-major memory to an array whose element, rank and sizes are set.
bool sair_array_allocate(SairArray *array, SairError **error);
bool sair_array_clone(const SairArray *array, SairArray *clone, SairError **error);
// Fills with values from [low, high), the same on every machine. False, with nothing written, if the range is empty or
// does not fit the element. Both parts of a complex number lie in it.
bool sair_array_randomize(const SairArray *array, uint64_t seed, double low, double high);
// One line for people: the type, and the elements or their range.
char *sair_array_summary(const SairArray *array);
// Fails, naming the first and the worst wrong element, unless integers have equal values and other numbers lie
// within `atol + rtol * |want|`. A negative tolerance takes a default that suits the data. Two zeros demand equal bits.
bool sair_array_compare(const char *name, const SairArray *got, const SairArray *want, double rtol, double atol,
                        SairError **error);

// ---- Files. A file that is written appears whole or not at all.

typedef struct {
  char *name;
  SairArray array; // Its `reserved` words are the member's too.
} SairMember;

// Read and write a NumPy `.npy` file.
bool sair_array_load(const char *path, SairArray *array, SairError **error);
bool sair_array_save(const char *path, const SairArray *array, SairError **error);
// Reads a NumPy `.npz` archive. The list ends with a member whose name is null.
SairMember *sair_archive_load(const char *path, SairError **error);
bool sair_archive_save(const char *path, const SairMember *members, SairError **error);
void sair_archive_free(SairMember *members);
bool sair_file_save(const char *path, const char *bytes, size_t size, SairError **error);

// ---- Programs

typedef struct SairProgram SairProgram;

// A signless integer, such as MLIR's `i8`, takes signed and unsigned values alike, and comes back signed.
typedef enum { SAIR_SIGNLESS, SAIR_SIGNED, SAIR_UNSIGNED } SairSignedness;

typedef struct {
  const char *name; // Without the `%`. Results are `result0`, `result1`, …, but a model's keep their own names.
  const char *type; // As the program spells it.
  SairElement element;
  bool is_array;
  bool is_output;       // An array argument that the function may write.
  int rank;             // May be SAIR_UNRANKED.
  const int64_t *sizes; // Each may be SAIR_DYNAMIC.
  SairSignedness signedness;
  int bits; // Fewer than the element's for a type such as `i4`.
  uint64_t reserved[4];
} SairParameter;

typedef struct {
  const char *name;
  int argument_count, result_count;
  const SairParameter *arguments, *results;
} SairSignature;

// Reads and verifies a file of MLIR text or index notation, or an ONNX model, with the weights that lie beside it.
// The program needs none of these files afterwards.
SairProgram *sair_program_load(const char *path, SairError **error);
// The same from memory, which is copied. `name` is for messages, and names a model's function.
SairProgram *sair_program_parse(const char *name, const char *text, size_t size, SairError **error);
// Also copies `weights`, a list like an archive's. Each stands for the data of the model's initializer, or of the
// `dense_resource`, that has its name.
SairProgram *sair_program_parse_with(const char *name, const char *bytes, size_t size, const SairMember *weights,
                                     SairError **error);
// The text that the program came from. Null for a model, for a text whose weights came apart from it, and for one whose
// weights had too many digits to keep.
const char *sair_program_text(const SairProgram *program, size_t *size);
// The path of a file beside the program's own that holds its weights, such as a model's external data; null past the
// last. It lives as long as `program`.
const char *sair_program_weight_file(const SairProgram *program, int index);
// The signature lives as long as `program`. A null `entry` means `main`, or else the only public function.
const SairSignature *sair_program_signature(const SairProgram *program, const char *entry, SairError **error);
void sair_program_free(SairProgram *program);

typedef struct SairProfile SairProfile;

// How to compile. Zeroed options, or a null pointer to them, give the defaults.
typedef struct {
  const char *entry;
  const SairArray *typical; // Null, or one for each argument: sizes to tune for. An array's data is not read.
                            // For a kernel, each call decides what is absent here, or is SAIR_DYNAMIC.
  int threads;              // 0 for all that the calling thread may use.
  bool strict_fp;           // Keep the written order and roundings. Without it, the interpreter sums more finely.
  bool naive;               // One plain loop nest for each operation that has no decisions.
  int candidate;            // 0 for the scheduler's choice; higher numbers select its other candidates.
  bool check_bounds;        // Check accesses at computed indices, as is the default. Overrules `no_check_bounds`.
  bool verify_each;         // Verify the program after every pass.
  bool interpret;           // For kernels: run the reference interpreter instead of machine code.
  bool perf_map;            // For kernels: name the code for `perf`.
  const char *target, *cpu; // For all but kernels: an LLVM triple and processor name; null for this machine's, or with
                            // a `target`, its baseline. Written code may be for several processors, as in "A,B".
  // If set, gets the warnings of a compilation that succeeds, where there are any. They last until it returns.
  void (*warn)(const SairError *warnings, void *listener);
  void *listener;
  bool no_check_bounds; // Leave accesses at computed indices unchecked, so that a bad index is undefined.
  const char *prefix;   // For written code: goes before each function's name, in every symbol and in the header.
  SairProfile *profile; // For kernels: where the code says which loop nest it is in. It must outlive the kernel.
  // If set, is called from time to time during a compilation of several parts, and at its end with `done == total`.
  // Calls of a kernel may compile too, so `listener` must then outlive the kernel.
  void (*progress)(int done, int total, void *listener);
  uint64_t reserved[20];
} SairOptions;

// Computes what depends on constants alone, lays it out for these options, and frees the weights that it came from.
// Otherwise each kernel does that for itself, and the weights are in memory twice. The program stays right for all
// processors, but stricter floats or more checks of bounds than these options have are then refused. Nothing else may
// be using it, not even a kernel; after a failure it can only be freed.
bool sair_program_prepare(SairProgram *program, const SairOptions *options, SairError **error);

// Writes all public functions to a `.o`, `.so`, `.s`, `.ll` or `.bc` file, and a C header unless its path is null.
bool sair_program_write(const SairProgram *program, const SairOptions *options, const char *path,
                        const char *header_path, SairError **error);
// The loops and buffers that the compiler chooses, and why; with `as_graph`, drawn for Graphviz.
char *sair_program_explain(const SairProgram *program, const SairOptions *options, bool as_graph, SairError **error);
// The time that the compiler expects one call to take, at the typical sizes. 0 if it has no estimate for some loops.
bool sair_program_estimate(const SairProgram *program, const SairOptions *options, double *seconds, SairError **error);

// ---- Kernels

typedef struct SairKernel SairKernel;

// Compiles one function for this machine. `program` must outlive the kernel. The code is right for all arguments, but
// is tuned for their class: sizes on a coarse scale, and the order of strides. So a call of a new class may compile
// again.
SairKernel *sair_kernel_compile(const SairProgram *program, const SairOptions *options, SairError **error);
// Takes an array for each argument, and fills in one for each result; the caller frees a result's `allocated`.
// A scalar is converted if its value fits. An array must have the parameter's element and signedness; it may be
// copied for its layout, and an input that overlaps an output always is. Outputs may not overlap. An absent one is
// allocated like a result, and zeroed, where its shape follows from the other arguments.
bool sair_kernel_call(const SairKernel *kernel, SairArray *arguments, SairArray *results, SairError **error);
// As `sair_program_explain`, for a call with these arguments, which it checks and leaves as they are. Null means those
// of the latest call; before any, the typical sizes.
char *sair_kernel_explain(const SairKernel *kernel, SairArray *arguments, bool as_graph, SairError **error);
// How many versions of its code it has compiled, or taken from the cache on disk.
int64_t sair_kernel_compilations(const SairKernel *kernel);
void sair_kernel_free(SairKernel *kernel);

// ---- Profiles

typedef struct {
  int line, last_line; // The lines of its statements; 0 for what a call does outside loops.
  const char *name;    // The name of the array that it writes; may be empty.
  double share;        // Its fraction of the samples.
  const char *source;  // The text of its first line.
  bool is_node;        // Lines are the nodes of a model, each as in `Conv '/conv1'`.
  double operations;   // Its multiplications and additions in one call, at the typical sizes; 0 if unknown.
  double least_cycles; // What those would take at the machine's peak.
} SairNest;

// A profile counts where the calls of one kernel are, which only one thread at a time may call.
SairProfile *sair_profile_create(SairError **error);
// Counts one sample. Call it at regular times while the kernel runs, from another thread or a signal handler.
void sair_profile_sample(SairProfile *profile);
// The nests that have samples, in the order of their lines; null past the last. Read them once sampling has stopped.
const SairNest *sair_profile_nest(SairProfile *profile, int index);
void sair_profile_free(SairProfile *profile);

// ---- Single passes

typedef enum {
  SAIR_CANONICALIZE,
  SAIR_IMPORT_GML_ST,
  SAIR_IMPORT_LINALG,
  SAIR_LOWER_MAP_REDUCE,
  SAIR_SCHEDULE_NAIVE,
  SAIR_SCHEDULE_AUTO,
  SAIR_EMIT_LOOPS,
  SAIR_OPTIMIZE_LOOPS,
} SairPass;

typedef struct {
  const char *name, *text;
  size_t size;
  size_t begin, end; // The bytes to read; all of them if `end` is 0.
  const SairPass *passes;
  int pass_count;
  bool allow_unregistered; // Accept operations of unknown dialects.
  bool print_generic;
  const SairProgram *program; // If set, it stands for the text.
  // The result only names the large constants of a model, or of any program whose weights came apart from its text.
  SairMember **weights;     // If set, gets copies of those, for `sair_archive_free`.
  const char *weights_file; // If set, the result says that they lie beside it, in an archive of this name.
  bool separate_weights;    // Do the same for any other program.
  uint64_t reserved[5];
} SairRewrite;

// Parses and verifies a text, runs the passes, and returns the program that they leave.
char *sair_rewrite(const SairRewrite *rewrite, const SairOptions *options, SairError **error);

#ifdef __cplusplus
}
#endif
#endif
