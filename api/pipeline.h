// A compilation: one module on its way through the passes, with the options and the assumptions that steer them. A
// function here that returns false has recorded an error.
#pragma once

#include "api/program.h"
#include "codegen/codegen.h"
#include "lowering/passes.h"

// ---- classes.c

// What one argument contributes to the class of a call.
typedef struct {
  int size_count;       // An array's rank; 1 for an integer that bounds a loop; or else 0.
  int stride_count;     // The rank of an array that can be read in any layout, or else 0.
  const int64_t *fixed; // For each size: what the type or the typical sizes say, or DYNAMIC if each call decides.
  bool is_integer;
  bool needs_unit_stride; // If no stride is 1, copying the array is faster than reading it in place.
} ArgumentCoding;

typedef struct {
  int argument_count;
  ArgumentCoding *codings;
  int words;           // The size of a class. All zeros is the class of empty arrays that lie as their types say.
  bool has_open_sizes; // Some size is decided by each call.
  bool is_coarse;      // The program is large, so sizes have few classes, and strides none.
} Classifier;

// What a version assumes of one argument. The sizes only steer the schedule; the strides go into the type.
typedef struct {
  const int64_t *sizes;   // Null if no size matters. An entry is DYNAMIC if it is unknown.
  const int64_t *strides; // Typical strides, in elements. Null if the argument lies as its type says.
} ArgumentAssumptions;

// One size of an array of this type, or an integer's value; DYNAMIC if `typical` does not give it.
int64_t typical_size(const Type *type, const SairArray *typical, int dim);

// `func` has been imported. `typical` may be null.
Classifier classifier_create(Context *context, const Op *func, const SairArray *typical, bool is_scheduled);
// Fills in `words`, which start as zeros. `data` has the value of each integer and the sizes of each array; where
// `is_strided`, also its strides.
void classify(const Classifier *classifier, const Datum *data, const bool *is_strided, uint64_t *words);
// Returns the assumptions of a class, one for each argument. If `words` is null, only the fixed sizes are known.
const ArgumentAssumptions *class_assumptions(Arena *arena, const Classifier *classifier, const uint64_t *words);

// ---- compilation.c

typedef struct {
  Context *context;
  SairOptions options;
  const FunctionInfo *entry; // The function that the typical sizes are for; may be null.
  // For a kernel, a class takes the place of the typical sizes. Without its words, only what is the same in all classes
  // is known.
  const Classifier *classifier;
  const uint64_t *class_words;
  Map sizes, strides;                   // The typical ones, by argument of the entry, as the scheduler assumes them.
  bool serves_classes, sizes_are_rough; // As in `ScheduleOptions`.
  Op *module;
  bool is_imported;
  bool is_final;         // The import depended on no call and was costly, so its result should be kept.
  SairProgram *consumed; // If not null, the program that the module came from, which gives up its weights.
  CodegenOptions codegen;
  Map *reasons; // If not null, these two receive what `ScheduleOptions` describes.
  Map *estimates;
} Compilation;

// Checks `options`, which may be null. Finds the entry if they name one or give typical sizes.
bool compilation_configure(Compilation *c, const SairProgram *program, const SairOptions *options, SairError **error);
// Takes a verified module, or null after an error, and selects the processor unless `c` has one.
bool compilation_begin(Compilation *c, Context *context, Op *module);
// Takes a copy of the program's module.
bool compilation_begin_with(Compilation *c, Context *context, const SairProgram *program);

// Fills in the typical sizes and strides.
void compilation_assume_sizes(Compilation *c);
// Does that, and gives each strided argument a type that admits it as it lies.
void compilation_assume(Compilation *c);
// The typical sizes, with those that follow from them for the arguments of groups.
Map compilation_group_sizes(const Compilation *c);
ScheduleOptions compilation_schedule_options(const Compilation *c);

// ---- pipeline.c

// The three phases, in order.
bool compilation_import(Compilation *c);   // Leaves Sair, and plain loops around it.
bool compilation_schedule(Compilation *c); // Leaves Sair with decisions.
bool compilation_lower(Compilation *c);    // Leaves the loop IR that codegen takes.
// Runs a single pass.
bool compilation_run(Compilation *c, SairPass pass);

// ---- constants.c

// Runs the function of an imported module that has MARK_AT_LOAD, if there is one, and leaves its results as constants.
// The context releases each weight as soon as the module no longer needs it.
bool compute_constants(Compilation *c);

// ---- explain.c

// As `sair_program_explain`, for a compilation that is configured and not yet begun.
char *compilation_explain(const Compilation *c, const SairProgram *program, bool as_graph, SairError **error);
