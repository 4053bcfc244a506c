// The part of `sair.Kernel` that is written in C, so that a call costs half a microsecond.
#pragma once

#include "python/native/arrays.h"

typedef struct {
  PyObject ob_base;
  SairProgram *program;
  SairKernel *kernel;
  const SairSignature *signature;
} Kernel;

extern PyObject *error_type; // `sair.Error`
// Raises and frees `error` after a failure. An exception that a signal handler or a warning has raised comes first.
bool check_outcome(bool succeeded, SairError *error);

// Messages quote the program, which need not be valid UTF-8.
PyObject *decode(const char *text);

PyObject *kernel_call(PyObject *self, PyObject *positional, PyObject *named);
// Takes whether to draw a graph, and the arguments of a call as a tuple and a dictionary.
PyObject *kernel_explain(PyObject *self, PyObject *arguments);
