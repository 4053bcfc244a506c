// `sair._native`: making a kernel, and asking about it. It keeps to Python's stable ABI, so one wheel serves 3.11 on.
#include "python/native/gil.h"
#include "python/native/kernel.h"
#include "python/native/watch.h"
#include "python/native/weights.h"

#include <stdlib.h>
#include <string.h>

enum { CALLER_OF_COMPILE = 3 }; // Counted in stack frames.

PyObject *error_type;

PyObject *decode(const char *text) { return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace"); }

bool check_outcome(bool succeeded, SairError *error) {
  if (succeeded) return !PyErr_Occurred();
  PyObject *message = PyErr_Occurred() ? NULL : decode(sair_error_message(error));
  sair_error_free(error);
  if (message) PyErr_SetObject(error_type, message);
  Py_XDECREF(message);
  return false;
}

// It is called without the GIL. If warnings are errors, it leaves an exception set.
static void issue_warnings(const SairError *warnings, void *Py_UNUSED(listener)) {
  PyGILState_STATE state = PyGILState_Ensure();
  PyErr_WarnFormat(PyExc_UserWarning, CALLER_OF_COMPILE, "%s", sair_error_message(warnings));
  PyGILState_Release(state);
}

// Also without the GIL. A signal handler may run in there, and its exception then stays set.
static void show_progress(int done, int total, void *kernel) {
  PyGILState_STATE state = PyGILState_Ensure();
  if (!PyErr_Occurred()) Py_XDECREF(PyObject_CallMethod(kernel, "_show_progress", "ii", done, total));
  PyGILState_Release(state);
}

// `size` is an integer for a scalar. For an array it is a tuple, with None for a size that is not given.
static bool read_typical_size(const SairParameter *parameter, PyObject *size, int64_t *integer, SairArray *typical) {
  bool is_shape = PyTuple_Check(size);
  if (is_shape != parameter->is_array || (is_shape && PyTuple_Size(size) != parameter->rank))
    return PyErr_Format(error_type, "the typical size of '%s' is %R, which does not suit %s", parameter->name, size,
                        parameter->type);
  *typical = (SairArray){.element = is_shape ? parameter->element : SAIR_I64, .rank = parameter->rank, .data = integer};
  if (!is_shape) *integer = PyLong_AsLongLong(size);
  for (int dim = 0; dim < typical->rank; dim++) {
    PyObject *item = PyTuple_GetItem(size, dim);
    typical->sizes[dim] = item == Py_None ? SAIR_DYNAMIC : PyLong_AsLongLong(item);
  }
  return !PyErr_Occurred();
}

// The Python class says what `sizes` means for each argument.
static bool read_typical_sizes(Kernel *self, PyObject *sizes, SairArray *typical, int64_t *integers) {
  PyObject *by_argument = PyObject_CallMethod((PyObject *)self, "_sizes_by_argument", "O", sizes);
  bool is_read = by_argument;
  for (int i = 0; is_read && i < self->signature->argument_count; i++) {
    const SairParameter *parameter = &self->signature->arguments[i];
    PyObject *size = PyDict_GetItemString(by_argument, parameter->name);
    is_read = !size || read_typical_size(parameter, size, &integers[i], &typical[i]);
  }
  Py_XDECREF(by_argument);
  return is_read;
}

static bool compile_for_sizes(Kernel *self, SairOptions options, PyObject *sizes) {
  int count = self->signature->argument_count;
  SairArray *typical = calloc(count + 1, sizeof(SairArray) + sizeof(int64_t)); // Then what its scalars point at.
  if (!typical) return PyErr_NoMemory();
  options.typical = typical;
  if (read_typical_sizes(self, sizes, typical, (int64_t *)(typical + count))) {
    SairError *error = NULL;
    PyThreadState *thread = gil_release();
    if (sair_program_prepare(self->program, &options, &error))
      self->kernel = sair_kernel_compile(self->program, &options, &error);
    gil_take(thread);
    check_outcome(self->kernel, error);
  }
  free(typical);
  return !PyErr_Occurred();
}

// Without a text, the name is that of a file.
static bool read_program(Kernel *self, const char *name, PyObject *text, PyObject *arrays, const char *entry) {
  char *bytes = NULL;
  Py_ssize_t size = 0;
  BorrowedWeights weights = {0};
  if ((text == Py_None || PyBytes_AsStringAndSize(text, &bytes, &size) == 0) &&
      (arrays == Py_None || weights_borrow(arrays, &weights))) {
    SairError *error = NULL;
    PyThreadState *thread = gil_release();
    self->program =
        bytes ? sair_program_parse_with(name, bytes, size, weights.members, &error) : sair_program_load(name, &error);
    self->signature = self->program ? sair_program_signature(self->program, entry, &error) : NULL;
    gil_take(thread);
    check_outcome(self->signature, error);
  }
  weights_return(&weights);
  return !PyErr_Occurred();
}

static bool kernel_compile(Kernel *self, PyObject *arguments) {
  const char *name, *entry;
  int threads, strict_fp, naive, interpret, check_bounds;
  PyObject *text, *sizes, *weights;
  if (!PyArg_ParseTuple(arguments, "yOzippppO!O", &name, &text, &entry, &threads, &strict_fp, &naive, &interpret,
                        &check_bounds, &PyDict_Type, &sizes, &weights) ||
      !read_program(self, name, text, weights, entry))
    return false;
  SairOptions options = {.entry = self->signature->name,
                         .threads = threads,
                         .strict_fp = strict_fp,
                         .naive = naive,
                         .interpret = interpret,
                         .check_bounds = check_bounds,
                         .no_check_bounds = !check_bounds,
                         .warn = issue_warnings,
                         .progress = show_progress,
                         .listener = self};
  return compile_for_sizes(self, options, sizes);
}

static PyObject *kernel_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(named)) {
  PyObject *self = PyType_GenericAlloc(type, 0);
  if (self && !kernel_compile((Kernel *)self, arguments)) Py_CLEAR(self);
  return self;
}

static void kernel_free(PyObject *object) {
  Kernel *self = (Kernel *)object;
  sair_kernel_free(self->kernel);
  sair_program_free(self->program);
  PyTypeObject *type = Py_TYPE(object);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
  Py_DECREF(type);
}

static PyObject *describe_parameters(const SairParameter *parameters, int count) {
  PyObject *tuple = PyTuple_New(count);
  for (int i = 0; tuple && i < count; i++) {
    const SairParameter *p = &parameters[i];
    PyObject *item = Py_BuildValue("NNO", decode(p->name), decode(p->type), p->is_output ? Py_True : Py_False);
    if (!item || PyTuple_SetItem(tuple, i, item) != 0) Py_CLEAR(tuple);
  }
  return tuple;
}

static PyObject *kernel_signature(PyObject *self, PyObject *Py_UNUSED(nothing)) {
  const SairSignature *signature = ((Kernel *)self)->signature;
  return Py_BuildValue("NNN", decode(signature->name),
                       describe_parameters(signature->arguments, signature->argument_count),
                       describe_parameters(signature->results, signature->result_count));
}

static PyObject *kernel_given_text(PyObject *self, PyObject *Py_UNUSED(nothing)) {
  size_t size;
  const char *text = sair_program_text(((Kernel *)self)->program, &size);
  return Py_BuildValue("y#", text, (Py_ssize_t)size);
}

static PyObject *kernel_export(PyObject *self, PyObject *with_weights) {
  SairMember *weights = NULL;
  SairRewrite rewrite = {.program = ((Kernel *)self)->program,
                         .weights = with_weights == Py_True ? &weights : NULL,
                         .separate_weights = with_weights == Py_True};
  SairError *error = NULL;
  PyThreadState *thread = gil_release();
  char *text = sair_rewrite(&rewrite, NULL, &error);
  gil_take(thread);
  PyObject *pair =
      check_outcome(text, error) ? Py_BuildValue("yN", text, weights ? weights_to_dict(weights) : PyDict_New()) : NULL;
  sair_archive_free(weights);
  free(text);
  return pair;
}

static PyObject *kernel_compilations(PyObject *self, void *Py_UNUSED(nothing)) {
  return PyLong_FromLongLong(sair_kernel_compilations(((Kernel *)self)->kernel));
}

static bool module_fill(PyObject *module) {
  static PyMethodDef methods[] = {{"_explain", kernel_explain, METH_VARARGS, NULL},
                                  {"_signature", kernel_signature, METH_NOARGS, NULL},
                                  {"_given_text", kernel_given_text, METH_NOARGS, NULL},
                                  {"_export", kernel_export, METH_O, NULL},
                                  {0}};
  static PyGetSetDef properties[] = {
      {"compilations", kernel_compilations, .doc = "How many versions of its code it has compiled or loaded."}, {0}};
  static PyType_Slot slots[] = {{Py_tp_new, kernel_new},  {Py_tp_dealloc, kernel_free}, {Py_tp_call, kernel_call},
                                {Py_tp_methods, methods}, {Py_tp_getset, properties},   {0}};
  static PyType_Spec spec = {"sair._native.Kernel", sizeof(Kernel), 0, Py_TPFLAGS_BASETYPE, slots};
  error_type =
      PyErr_NewExceptionWithDoc("sair.Error", "A program or its arguments were refused.", PyExc_ValueError, NULL);
  PyObject *kernel_type = error_type ? PyType_FromSpec(&spec) : NULL;
  bool filled = kernel_type && arrays_initialize() && gil_initialize() && watch_add_type(module) &&
                PyModule_AddObjectRef(module, "Kernel", kernel_type) == 0 &&
                PyModule_AddObjectRef(module, "Error", error_type) == 0 &&
                PyModule_AddStringConstant(module, "version", sair_version()) == 0 &&
                PyModule_AddIntConstant(module, "max_threads", SAIR_MAX_THREADS) == 0;
  Py_XDECREF(kernel_type);
  return filled;
}

PyMODINIT_FUNC PyInit__native(void) { // NOLINT(readability-identifier-naming): Python looks for this name.
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "sair._native", .m_size = -1};
  PyObject *module = PyModule_Create(&definition);
  if (module && !module_fill(module)) Py_CLEAR(module);
  return module;
}
