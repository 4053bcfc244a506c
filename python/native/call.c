// A call borrows each argument's memory, and runs without the GIL.
#include "python/native/gil.h"
#include "python/native/kernel.h"

#include <stdlib.h>

typedef struct {
  PyObject *object; // Null if it is left out.
  Loan loan;
} Argument;

typedef struct {
  Kernel *kernel;
  const SairSignature *signature;
  Argument *arguments;
  SairArray *arrays; // For the arguments, then the results.
} Call;

static int find_argument(const SairSignature *signature, PyObject *name) {
  for (int i = 0; i < signature->argument_count; i++)
    if (PyUnicode_CompareWithASCIIString(name, signature->arguments[i].name) == 0) return i;
  return -1;
}

static bool bind_arguments(const Call *call, PyObject *positional, PyObject *named) {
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

// The Python class converts what cannot be borrowed as it is, or says why it cannot.
static Borrowing borrow_converted(const Call *call, int i) {
  Argument *argument = &call->arguments[i];
  loan_return(&argument->loan);
  PyObject *converted = PyObject_CallMethod((PyObject *)call->kernel, "_convert", "iO", i, argument->object);
  PyObject *array;
  int is_bf16 = false;
  bool is_converted = converted && PyArg_ParseTuple(converted, "Op", &array, &is_bf16);
  Borrowing outcome = is_converted ? array_borrow(array, &argument->loan, &call->arrays[i]) : BORROW_FAILED;
  if (is_bf16) call->arrays[i].element = SAIR_BF16;
  Py_XDECREF(converted);
  return outcome;
}

// A `BufferError` is how an exporter of DLPack declines, and says why.
static bool name_the_unborrowed(const SairParameter *parameter) {
  if (!PyErr_ExceptionMatches(PyExc_BufferError)) return false;
  PyObject *type, *reason, *traceback;
  PyErr_Fetch(&type, &reason, &traceback);
  PyErr_Format(error_type, "argument '%s' does not share its memory: %S", parameter->name, reason);
  Py_XDECREF(type);
  Py_XDECREF(reason);
  Py_XDECREF(traceback);
  return false;
}

static bool borrow_argument(const Call *call, int i) {
  Argument *argument = &call->arguments[i];
  const SairParameter *parameter = &call->signature->arguments[i];
  if (argument->object == Py_None) argument->object = NULL;
  if (!argument->object) return true;
  Borrowing outcome = array_borrow(argument->object, &argument->loan, &call->arrays[i]);
  if (outcome == BORROW_UNSUITED) outcome = borrow_converted(call, i);
  if (outcome == BORROW_FAILED) return name_the_unborrowed(parameter);
  if (outcome == BORROW_UNSUITED)
    return PyErr_Format(error_type, "argument '%s' cannot be passed as %s", parameter->name, parameter->type);
  if (parameter->is_output && argument->loan.is_read_only)
    return PyErr_Format(error_type, "argument '%s' is an output, but is read-only", parameter->name);
  return true;
}

static bool borrow_arguments(const Call *call, PyObject *positional, PyObject *named) {
  if (!bind_arguments(call, positional, named)) return false;
  for (int i = 0; i < call->signature->argument_count; i++)
    if (!borrow_argument(call, i)) return false;
  return true;
}

static bool run(const Call *call) {
  int count = call->signature->argument_count;
  SairError *error = NULL;
  PyThreadState *thread = gil_release();
  bool succeeded = sair_kernel_call(call->kernel->kernel, call->arrays, call->arrays + count, &error);
  gil_take(thread);
  return check_outcome(succeeded, error);
}

// For an array that the call allocated.
static PyObject *new_object(const Call *call, const SairParameter *parameter, SairArray *array) {
  PyObject *numpy = array_to_numpy(array);
  if (numpy && array->element == SAIR_BF16)
    numpy = PyObject_CallMethod((PyObject *)call->kernel, "_from_bits", "Ns", numpy, parameter->name);
  if (!numpy || parameter->is_array) return numpy;
  PyObject *no_index = PyTuple_New(0), *scalar = no_index ? PyObject_GetItem(numpy, no_index) : NULL;
  Py_XDECREF(no_index);
  Py_DECREF(numpy);
  return scalar;
}

// Takes `value`, which is null after a failure.
static bool append(PyObject *list, PyObject *value) {
  bool appended = value && PyList_Append(list, value) == 0;
  Py_XDECREF(value);
  return appended;
}

static bool append_outputs(const Call *call, PyObject *list) {
  const SairSignature *signature = call->signature;
  for (int i = 0; i < signature->argument_count; i++) {
    PyObject *given = call->arguments[i].object;
    const SairParameter *parameter = &signature->arguments[i];
    if (parameter->is_output && !append(list, given ? Py_NewRef(given) : new_object(call, parameter, &call->arrays[i])))
      return false;
  }
  for (int i = 0; i < signature->result_count; i++)
    if (!append(list, new_object(call, &signature->results[i], &call->arrays[signature->argument_count + i])))
      return false;
  return true;
}

static PyObject *collect_outputs(const Call *call) {
  PyObject *list = PyList_New(0), *returned = NULL;
  if (list && append_outputs(call, list)) {
    Py_ssize_t count = PyList_Size(list);
    returned = count > 1 ? PyList_AsTuple(list) : Py_NewRef(count ? PyList_GetItem(list, 0) : Py_None);
  }
  Py_XDECREF(list);
  return returned;
}

static bool call_begin(Call *call, PyObject *kernel) {
  const SairSignature *signature = ((Kernel *)kernel)->signature;
  int count = signature->argument_count, array_count = count + signature->result_count;
  Argument *arguments = calloc(1, count * sizeof(Argument) + (array_count + 1) * sizeof(SairArray));
  if (!arguments) return PyErr_NoMemory();
  *call = (Call){(Kernel *)kernel, signature, arguments, (SairArray *)(arguments + count)};
  return true;
}

static void call_end(const Call *call) {
  int count = call->signature->argument_count;
  for (int i = 0; i < count; i++) loan_return(&call->arguments[i].loan);
  for (int i = 0; i < count + call->signature->result_count; i++) free(call->arrays[i].allocated);
  free(call->arguments);
}

PyObject *kernel_call(PyObject *self, PyObject *positional, PyObject *named) {
  Call call;
  if (!call_begin(&call, self)) return NULL;
  PyObject *returned = borrow_arguments(&call, positional, named) && run(&call) ? collect_outputs(&call) : NULL;
  call_end(&call);
  return returned;
}

static PyObject *explain(const Kernel *kernel, SairArray *arguments, bool as_graph) {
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
  if (!PyTuple_Size(positional) && !PyDict_Size(named)) return explain((Kernel *)self, NULL, as_graph);
  Call call;
  if (!call_begin(&call, self)) return NULL;
  PyObject *text = borrow_arguments(&call, positional, named) ? explain(call.kernel, call.arrays, as_graph) : NULL;
  call_end(&call);
  return text;
}
