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
// Frees `error`, and returns null.
PyObject *raise_error(SairError *error);

PyObject *kernel_call(PyObject *self, PyObject *positional, PyObject *named);
