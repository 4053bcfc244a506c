// A program is a verified text and the signatures of its functions. Each compilation reads the text again, into a
// context of its own, which is why threads can share a program.
#pragma once

#include "frontend/frontend.h"
#include "include/sair.h"

typedef struct Function {
  SairSignature signature;
  bool is_public;
  Location loc;
  const Location *argument_locs;
  const struct Function *parts; // What it is lowered to, if it has complex parameters; see api/complex.h.
  const bool *has_pairs;        // Of each argument of that: it stands for a complex one. Otherwise null.
} Function;

struct SairProgram {
  Arena *arena;
  Source source;
  VEC(Function) functions; // Those that have a body.
};

bool source_check_size(const Source *source, SairError **error);
// A text in either syntax as a verified module, or null.
Op *source_read(Context *context, const Source *source, ParseOptions options);
// A fresh copy of the program's module.
Op *program_read(Context *context, const SairProgram *program, const Function *entry);

// The function that `entry` names, or that is meant by none. It takes and returns only scalars and arrays.
const Function *program_entry(const SairProgram *program, const char *entry, SairError **error);
// The same function in a module that came from the program.
Op *function_op(Context *context, const Function *function, const Op *module);
