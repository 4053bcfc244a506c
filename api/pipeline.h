// The stages of a compilation, in order. A stage that returns false has recorded an error.
#pragma once

#include "api/classes.h"
#include "api/program.h"
#include "codegen/codegen.h"

typedef struct {
  Context *context;
  SairOptions options;
  const Function *entry; // What the typical sizes are for; may be null.
  // For a kernel, these stand for the typical sizes. Without the words, only what is the same in all classes is known.
  const Classifier *classifier;
  const uint64_t *class_words;
  Map sizes, strides; // Typical ones, by argument of the entry, as the scheduler has assumed them.
  bool serves_classes, sizes_are_rough;
  Op *module;
  bool is_imported;
  bool is_final;         // Its import depended on no call and was costly, so the result should be kept.
  SairProgram *consumed; // If not null, what the module came from, which then gives up its weights.
  CodegenOptions codegen;
  Map *reasons;   // If not null, the scheduler says here why it chose as it did.
  Map *estimates; // If not null, it says here what it expects each loop nest to cost.
} Compilation;

// `options` may be null. Finds the entry if they name one or give typical sizes.
bool compilation_configure(Compilation *c, const SairProgram *program, const SairOptions *options, SairError **error);
// Takes a verified module, or null after an error, and selects the processor unless `c` has one.
bool compilation_begin(Compilation *c, Context *context, Op *module);
// Takes a copy of the program's module.
bool compilation_begin_with(Compilation *c, Context *context, const SairProgram *program);
// Fills in the typical sizes and strides, and gives each strided argument a type that admits it as it lies.
void compilation_assume(Compilation *c);
// Those sizes, and the ones that follow from them for the arguments of groups.
Map compilation_group_sizes(const Compilation *c);
bool compilation_run(Compilation *c, SairPass pass);

bool compilation_import(Compilation *c);   // Leaves Sair, and plain loops around it.
bool compilation_schedule(Compilation *c); // Then this leaves Sair with decisions,
bool compilation_lower(Compilation *c);    // and this, what codegen takes.
