// Calling a kernel. A call binds Python's arguments to the parameters, borrows the memory of each, runs without the
// GIL, and wraps the arrays that the library allocated.
#include "python/native/native.h"

#include <stdlib.h>
#include <string.h>

enum { FEW_ARRAYS = 6 }; // A call with no more arguments and results allocates nothing.

typedef struct {
  PyObject *object; // Null if the caller left it out.
  ArrayHold hold;
} PythonArgument;

typedef struct {
  KernelObject *kernel;
  const SairSignature *signature;
  PythonArgument *arguments;
  SairArray *arrays; // For the arguments, then the results.
  PythonArgument few_arguments[FEW_ARRAYS];
  SairArray few_arrays[FEW_ARRAYS];
} PythonCall;

static int find_argument(const SairSignature *signature, PyObject *name) {
  Py_ssize_t size;
  const char *bytes = PyUnicode_AsUTF8AndSize(name, &size);
  if (!bytes) PyErr_Clear();
  for (int i = 0; bytes && strlen(bytes) == (size_t)size && i < signature->argument_count; i++)
    if (strcmp(bytes, signature->arguments[i].name) == 0) return i;
  return -1;
}

static bool bind_arguments(const PythonCall *call, PyObject *positional, PyObject *named) {
  const SairSignature *signature = call->signature;
  Py_ssize_t count = PyTuple_Size(positional), position = 0;
  if (count > signature->argument_count)
    return PyErr_Format(error_type, "'%s' takes %d arguments, but got %zd", signature->name, signature->argument_count,
                        count);
  for (Py_ssize_t i = 0; i < count; i++) call->arguments[i].object = PyTuple_GetItem(positional, i);
  for (PyObject *name, *value; named && PyDict_Next(named, &position, &name, &value);) {
    int index = find_argument(signature, name);
    if (index < 0) return PyErr_Format(error_type, "'%s' has no argument '%U'", signature->name, name);
    if (index < count) return PyErr_Format(error_type, "argument '%U' is given twice", name);
    call->arguments[index].object = value;
  }
  return true;
}

// A model takes its scalars as arrays of rank 0, and the library never converts the elements of an array.
static bool needs_other_element(const SairParameter *parameter, const SairArray *given) {
  if (!parameter->is_array || parameter->rank || parameter->is_output || given->rank) return false;
  return given->element != parameter->element ||
         parameter->signedness == (given->is_unsigned ? SAIR_SIGNED : SAIR_UNSIGNED);
}

// A method of the Python class converts an object that cannot be borrowed as it is, or raises the reason why it cannot.
// Takes over the reference to what that method returned.
static BorrowResult borrow_converted(const PythonCall *call, int i, PyObject *converted) {
  PythonArgument *argument = &call->arguments[i];
  hold_release(&argument->hold);
  PyObject *array;
  int is_bf16 = false;
  bool is_converted = converted && PyArg_ParseTuple(converted, "Op", &array, &is_bf16);
  BorrowResult outcome = is_converted ? array_borrow(array, &argument->hold, &call->arrays[i]) : BORROW_FAILED;
  if (is_bf16) call->arrays[i].element = SAIR_BF16;
  Py_XDECREF(converted);
  return outcome;
}

// Restates an exporter's `BufferError` as a `sair.Error` that names the argument.
static bool refuse_unshared(const SairParameter *parameter) {
  if (!PyErr_ExceptionMatches(PyExc_BufferError)) return false;
  PyObject *type, *reason, *traceback;
  PyErr_Fetch(&type, &reason, &traceback);
  PyErr_Format(error_type, "argument '%s' does not share its memory: %S", parameter->name, reason);
  Py_XDECREF(type);
  Py_XDECREF(reason);
  Py_XDECREF(traceback);
  return false;
}

static bool borrow_argument(const PythonCall *call, int i) {
  PythonArgument *argument = &call->arguments[i];
  const SairParameter *parameter = &call->signature->arguments[i];
  if (argument->object == Py_None) argument->object = NULL;
  if (!argument->object) return true;
  BorrowResult outcome = array_borrow(argument->object, &argument->hold, &call->arrays[i]);
  PyObject *kernel = (PyObject *)call->kernel;
  if (outcome == BORROW_UNSUITED)
    outcome = borrow_converted(call, i, PyObject_CallMethod(kernel, "_convert", "iO", i, argument->object));
  if (outcome == BORROW_DONE && needs_other_element(parameter, &call->arrays[i]) && object_is_number(argument->object))
    outcome = borrow_converted(
        call, i,
        PyObject_CallMethod(kernel, "_convert_number", "iOO", i, argument->object, parameter_dtype(parameter)));
  if (outcome == BORROW_FAILED) return refuse_unshared(parameter);
  if (outcome == BORROW_UNSUITED)
    return PyErr_Format(error_type, "argument '%s' cannot be passed as %s", parameter->name, parameter->type);
  if (parameter->is_output && argument->hold.is_read_only)
    return PyErr_Format(error_type, "argument '%s' is an output, but is read-only", parameter->name);
  return true;
}

static bool borrow_arguments(const PythonCall *call, PyObject *positional, PyObject *named) {
  if (!bind_arguments(call, positional, named)) return false;
  for (int i = 0; i < call->signature->argument_count; i++)
    if (!borrow_argument(call, i)) return false;
  return true;
}

static bool run(const PythonCall *call) {
  int count = call->signature->argument_count;
  SairError *error = NULL;
  PyThreadState *thread = gil_release();
  bool succeeded = sair_kernel_call(call->kernel->kernel, call->arrays, call->arrays + count, &error);
  gil_take(thread);
  return check_outcome(succeeded, error);
}

// Wraps an array that the call allocated. A scalar parameter gets a NumPy scalar.
static PyObject *new_object(const PythonCall *call, const SairParameter *parameter, SairArray *array) {
  PyObject *numpy = array_to_numpy(array);
  if (numpy && array->element == SAIR_BF16)
    numpy = PyObject_CallMethod((PyObject *)call->kernel, "_from_bits", "Ns", numpy, parameter->name);
  if (!numpy || parameter->is_array) return numpy;
  PyObject *no_index = PyTuple_New(0), *scalar = no_index ? PyObject_GetItem(numpy, no_index) : NULL;
  Py_XDECREF(no_index);
  Py_DECREF(numpy);
  return scalar;
}

// `i` counts through the arguments, and then the results.
static PyObject *output_object(const PythonCall *call, int i) {
  const SairSignature *signature = call->signature;
  int count = signature->argument_count;
  if (i < count && call->arguments[i].object) return Py_NewRef(call->arguments[i].object);
  return new_object(call, i < count ? &signature->arguments[i] : &signature->results[i - count], &call->arrays[i]);
}

static bool is_returned(const SairSignature *signature, int i) {
  return i >= signature->argument_count || signature->arguments[i].is_output;
}

static PyObject *collect_outputs(const PythonCall *call) {
  const SairSignature *signature = call->signature;
  int count = 0, last = 0;
  for (int i = 0; i < signature->argument_count + signature->result_count; i++)
    if (is_returned(signature, i)) count++, last = i;
  if (count < 2) return count ? output_object(call, last) : Py_NewRef(Py_None);
  PyObject *tuple = PyTuple_New(count);
  for (int i = 0, place = 0; tuple && i <= last; i++) {
    if (!is_returned(signature, i)) continue;
    PyObject *output = output_object(call, i);
    if (!output || PyTuple_SetItem(tuple, place++, output) != 0) Py_CLEAR(tuple);
  }
  return tuple;
}

static bool call_begin(PythonCall *call, PyObject *kernel) {
  call->kernel = (KernelObject *)kernel;
  call->signature = call->kernel->signature;
  int count = call->signature->argument_count + call->signature->result_count;
  call->arguments =
      count <= FEW_ARRAYS ? call->few_arguments : calloc(count, sizeof(PythonArgument) + sizeof(SairArray));
  if (!call->arguments) return PyErr_NoMemory(), false;
  call->arrays = count <= FEW_ARRAYS ? call->few_arrays : (SairArray *)(call->arguments + count);
  for (int i = 0; i < count; i++) {
    call->arguments[i].object = NULL;
    hold_begin(&call->arguments[i].hold, &call->arrays[i]);
  }
  return true;
}

static void call_end(PythonCall *call) {
  for (int i = 0; i < call->signature->argument_count + call->signature->result_count; i++) {
    hold_release(&call->arguments[i].hold);
    if (call->arrays[i].allocated) free(call->arrays[i].allocated);
  }
  if (call->arguments != call->few_arguments) free(call->arguments);
}

PyObject *kernel_call(PyObject *self, PyObject *positional, PyObject *named) {
  PythonCall call;
  if (!call_begin(&call, self)) return NULL;
  PyObject *returned = borrow_arguments(&call, positional, named) && run(&call) ? collect_outputs(&call) : NULL;
  call_end(&call);
  return returned;
}

static PyObject *explain(const KernelObject *kernel, SairArray *arguments, bool as_graph) {
  SairError *error = NULL;
  PyThreadState *thread = gil_release();
  char *text = sair_kernel_explain(kernel->kernel, arguments, as_graph, &error);
  gil_take(thread);
  PyObject *explanation = check_outcome(text, error) ? decode(text) : NULL;
  free(text);
  return explanation;
}

PyObject *kernel_explain(PyObject *self, PyObject *arguments) {
  int as_graph;
  PyObject *positional, *named;
  if (!PyArg_ParseTuple(arguments, "pO!O!", &as_graph, &PyTuple_Type, &positional, &PyDict_Type, &named)) return NULL;
  if (!PyTuple_Size(positional) && !PyDict_Size(named)) return explain((KernelObject *)self, NULL, as_graph);
  PythonCall call;
  if (!call_begin(&call, self)) return NULL;
  PyObject *text = borrow_arguments(&call, positional, named) ? explain(call.kernel, call.arrays, as_graph) : NULL;
  call_end(&call);
  return text;
}
