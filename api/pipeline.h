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
  Op *module;
  CodegenOptions codegen;
  Map *reasons;   // If not null, the scheduler says here why it chose as it did.
  Map *estimates; // If not null, it says here what it expects each loop nest to cost.
} Compilation;

// `options` may be null. Finds the entry if they name one or give typical sizes.
bool compilation_configure(Compilation *c, const SairProgram *program, const SairOptions *options, SairError **error);
// Takes a verified module, or null after an error, and selects the processor unless `c` has one.
bool compilation_begin(Compilation *c, Context *context, Op *module);
bool compilation_run(Compilation *c, SairPass pass);

bool compilation_import(Compilation *c);   // Leaves Sair, and plain loops around it.
bool compilation_schedule(Compilation *c); // Then this leaves Sair with decisions,
bool compilation_lower(Compilation *c);    // and this, what codegen takes.
