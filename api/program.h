// A program is a verified module and the signatures of its functions. Compiling does not change it: each compilation
// clones the module into a context of its own, which is why threads can share a program.
#pragma once

#include "frontend/frontend.h"
#include "runtime/runtime.h"

// A function as its caller sees it.
typedef struct FunctionInfo {
  SairSignature signature;
  bool is_public;
  Location loc;
  const Location *argument_locs;
  const struct FunctionInfo *parts; // If it has complex parameters, the function of real ones that it is lowered to.
  const bool *has_pairs;            // In that function: whether each argument stands for a complex one. Otherwise null.
} FunctionInfo;

struct SairProgram {
  Context *context;
  Op *module;
  const Source *source;  // For messages.
  PathList weight_files; // The files beside its own that it names.
  bool is_notation;
  bool is_imported;       // The module has been imported once for all compilations.
  bool is_relaxed;        // That import was free to change roundings,
  bool is_unchecked;      // or to leave out checks of bounds.
  bool has_weights_apart; // The weights were no part of a text.
  bool is_as_given;       // `source` is the whole program.
  Diagnostics warnings; // The front end's, which each compilation repeats.
  VEC(FunctionInfo) functions;          // Those that have a body.
};

// ---- weights.c. Weights are dense attributes, in a map by interned name.

// Copies `members`, which may be null.
bool weights_take(Context *context, const SairMember *members, Map *weights);
// Reads the archive that a text names at `loc`. `folder` is the text's, or null if the text came from memory.
bool weights_load(Context *context, const char *folder, const char *name, Location loc, Map *weights);
// Returns copies, for `sair_archive_free`.
SairMember *weights_export(Context *context, const Resources *resources);
// Calls `visit` once for each attribute in `root` that refers to a blob.
void visit_blobs(const Op *root, void (*visit)(Blob *blob, void *data), void *data);
// Makes `context` hold the blobs that `module`, which may be null, refers to, and no others.
void context_hold_only(Context *context, const Op *module);

// ---- parameters.c

// Whether an array has the parameter's element, signedness and shape.
bool parameter_takes(const SairParameter *parameter, const SairArray *array);
// Converts the first element of `given`, and returns whether it fits. A float may be rounded, but not to infinity.
bool parameter_convert(const SairParameter *parameter, const SairArray *given, Scalar *scalar);
// A row-major array of the parameter's element and signedness.
SairArray parameter_view(const SairParameter *parameter, void *data, int rank, const int64_t *sizes);
// The type of `array`, in the syntax in which the parameter's type was written.
ArrayLabel parameter_label(const SairParameter *parameter, const SairArray *array);
// An integer such as `i4` fills only a part of its element.
static inline bool parameter_is_narrow(const SairParameter *parameter) {
  return parameter->element != SAIR_BOOL && parameter->bits < 8 * element_bytes(parameter->element);
}
// Fills the rest of each such element of an output with its sign, or with zeros.
void parameter_extend(const SairParameter *parameter, const SairArray *output);

// The function of real parameters that `whole` is lowered to. Null if `whole` has no complex parameter.
const FunctionInfo *function_of_parts(Arena *arena, const FunctionInfo *whole);
// Makes the arguments of that function, as views of `arguments`. An array that has no parts becomes absent.
void arguments_split(const SairSignature *whole, const SairArray *arguments, SairArray *parts);
// After a call of that function, gives the caller the outputs that the call allocated, and the results. On failure,
// frees them all.
bool outcome_join(const SairSignature *whole, const SairArray *parts, SairArray *arguments, SairArray *results,
                  SairError **error);

// ---- program.c

// Takes a verified module, and describes its functions.
void program_adopt(SairProgram *program, Context *context, Op *module);
// Drops the module and its weights, which another context now holds.
void program_give_up(SairProgram *program);
// A copy of the program's module. `context` is fresh, or has had a copy of the same program before.
Op *program_clone(Context *context, const SairProgram *program, const FunctionInfo *entry);
// The function that `entry` names, or the default one if that is null. It takes and returns only scalars and arrays.
const FunctionInfo *program_entry(const SairProgram *program, const char *entry, SairError **error);
// Finds that function in a module that came from the program.
Op *function_op(Context *context, const FunctionInfo *function, const Op *module);

// ---- load.c

bool source_check_size(const Source *source, SairError **error);
// Parses a text in either syntax to a module that is not yet verified. Null after an error.
Op *source_parse(Context *context, const Source *source, ParseOptions options);
