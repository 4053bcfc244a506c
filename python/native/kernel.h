// The part of `sair.Kernel` that is written in C, so that a call costs about a microsecond.
#pragma once

#include "python/native/arrays.h"

typedef struct {
  PyObject ob_base;
  SairProgram *program;
  SairKernel *kernel;
  const SairSignature *signature;
  SairOptions options;
  SairArray *typical;
  int64_t *typical_integers; // What the scalars of `typical` point at.
} Kernel;

extern PyObject *error_type; // `sair.Error`
// Raises and frees `error` after a failure. An exception that a signal handler or a warning has raised comes first.
bool check_outcome(bool succeeded, SairError *error);

PyObject *kernel_call(PyObject *self, PyObject *positional, PyObject *named);
