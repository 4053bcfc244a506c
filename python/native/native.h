// What the files of the extension module `sair._native` offer each other. The module keeps to Python's stable ABI, so
// one wheel serves Python 3.11 and later. A function that fails has set a Python exception.
#pragma once

#include <Python.h>
#include <sair.h>

// library.c

extern PyObject *error_type; // `sair.Error`

// These two go around work in libsair. Afterwards, an exception that a signal handler has raised is set.
PyThreadState *gil_release(void);
void gil_take(PyThreadState *thread);
bool gil_initialize(void);
// After a failure, raises `error` and frees it. An exception from a signal handler or a warning takes precedence.
bool check_outcome(bool succeeded, SairError *error);
// Replaces bytes that are not UTF-8, since messages quote the program, which may hold any.
PyObject *decode(const char *text);

// arrays.c

// Keeps the memory of a borrowed array alive. It must not move, since an exporter may point into its `buffer`.
typedef struct {
  Py_buffer buffer;
  PyObject *ndarray;
  void *tensor; // A DLManagedTensor, or if `is_versioned`, a DLManagedTensorVersioned.
  union {
    int64_t integer;
    double real, parts[2];
  } number;
  bool is_versioned, is_read_only;
} ArrayHold;

typedef enum { BORROW_FAILED, BORROW_UNSUITED, BORROW_DONE } BorrowResult;

// Makes an empty hold, and an absent array.
void hold_begin(ArrayHold *hold, SairArray *array);
// Describes a number, a NumPy array, or an exporter of the buffer protocol or of DLPack. An object is unsuited if it
// offers no plain elements, or is a subclass of `numpy.ndarray`, which may mean more than its elements do. A
// `BufferError` says why an exporter cannot share its memory. Release the hold whatever the result.
BorrowResult array_borrow(PyObject *object, ArrayHold *hold, SairArray *array);
void hold_release(ArrayHold *hold);
// Whether `object` is a scalar of Python's or NumPy's. An array of rank 0 is not.
bool object_is_number(PyObject *object);
// A borrowed reference to NumPy's type for the elements, or to None for `bf16`.
PyObject *parameter_dtype(const SairParameter *parameter);
// A NumPy array that takes over the memory of `array`, which is freed on failure. `bf16` comes as its bits.
PyObject *array_to_numpy(SairArray *array);
bool arrays_initialize(void);

// call.c

// The part of `sair.Kernel` that is written in C, so that a call costs half a microsecond.
typedef struct {
  PyObject ob_base;
  SairProgram *program;
  SairKernel *kernel;
  const SairSignature *signature;
} KernelObject;

PyObject *kernel_call(PyObject *self, PyObject *positional, PyObject *named);
// Takes whether to draw a graph, and then the arguments of a call as a tuple and a dictionary.
PyObject *kernel_explain(PyObject *self, PyObject *arguments);

// watch.c

bool watch_add_type(PyObject *module);
