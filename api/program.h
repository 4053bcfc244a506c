// A program is a verified module and the signatures of its functions. Nothing changes it: each compilation clones the
// module into a context of its own, which is why threads can share a program.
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
  Context *context;
  Op *module;
  const Source *source; // For messages.
  bool is_notation;
  bool is_imported;       // For good, since that depended on no call.
  bool is_relaxed;        // That import was free to change roundings,
  bool is_unchecked;      // or to leave out checks of bounds.
  bool has_weights_apart; // They were no part of a text.
  bool is_as_given;       // `source` is all of it.
  Diagnostics warnings; // Of the front end. Each compilation gives them.
  VEC(Function) functions;          // Those that have a body.
};

// Describes the functions of a verified module.
void program_adopt(SairProgram *program, Context *context, Op *module);
// Drops the module and its weights, which another context holds.
void program_give_up(SairProgram *program);
// A copy of the program's module. `context` is fresh, or has had a copy before.
Op *program_clone(Context *context, const SairProgram *program, const Function *entry);

// The function that `entry` names, or that is meant by none. It takes and returns only scalars and arrays.
const Function *program_entry(const SairProgram *program, const char *entry, SairError **error);
// The same function in a module that came from the program.
Op *function_op(Context *context, const Function *function, const Op *module);
