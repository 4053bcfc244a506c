// The module itself, and the life of a kernel: reading and compiling a program, describing it, and exporting it for a
// pickle. The Python class `sair.Kernel` derives from the type made here, and supplies the methods that this file
// calls.
#include "python/native/native.h"

#include <stdlib.h>

enum { CALLER_OF_COMPILE = 3 }; // Counted in stack frames.

// Weights

typedef struct {
  SairMember *members;
  ArrayHold *holds;
  Py_ssize_t count;
} BorrowedWeights;

// `arrays` maps each name to a pair: an array, and whether it holds the bits of `bf16`. The caller releases the weights
// after a failure too.
static bool weights_borrow(PyObject *arrays, BorrowedWeights *weights) {
  Py_ssize_t count = PyDict_Size(arrays), position = 0;
  *weights = (BorrowedWeights){calloc(count + 1, sizeof(SairMember)), calloc(count + 1, sizeof(ArrayHold)), 0};
  if (!weights->members || !weights->holds) return PyErr_NoMemory();
  for (PyObject *name, *pair, *array; weights->count < count && PyDict_Next(arrays, &position, &name, &pair);) {
    SairMember *member = &weights->members[weights->count];
    ArrayHold *hold = &weights->holds[weights->count++];
    hold_begin(hold, &member->array);
    int is_bf16;
    if (!PyArg_Parse(name, "s", &member->name) || !PyArg_ParseTuple(pair, "Op", &array, &is_bf16)) return false;
    BorrowResult outcome = array_borrow(array, hold, &member->array);
    if (outcome == BORROW_FAILED) return false;
    if (outcome == BORROW_UNSUITED) return PyErr_Format(error_type, "the weight '%U' is no array of numbers", name);
    if (is_bf16) member->array.element = SAIR_BF16;
  }
  return true;
}

static void weights_release(const BorrowedWeights *weights) {
  for (Py_ssize_t i = 0; i < weights->count; i++) hold_release(&weights->holds[i]);
  free(weights->members);
  free(weights->holds);
}

// The NumPy arrays take over the members' memory.
static PyObject *weights_to_dict(SairMember *members) {
  PyObject *dict = PyDict_New();
  for (SairMember *member = members; dict && member->name; member++) {
    PyObject *array = array_to_numpy(&member->array);
    if (!array || PyDict_SetItemString(dict, member->name, array) != 0) Py_CLEAR(dict);
    Py_XDECREF(array);
  }
  return dict;
}

// Compiling

// The library calls this without the GIL. If warnings are errors, it leaves an exception set.
static void issue_warnings(const SairError *warnings, void *Py_UNUSED(listener)) {
  PyGILState_STATE state = PyGILState_Ensure();
  PyErr_WarnFormat(PyExc_UserWarning, CALLER_OF_COMPILE, "%s", sair_error_message(warnings));
  PyGILState_Release(state);
}

// The library calls this without the GIL too. A signal handler may run inside, and its exception then stays set.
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
static bool read_typical_sizes(KernelObject *self, PyObject *sizes, SairArray *typical, int64_t *integers) {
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

static bool compile_for_sizes(KernelObject *self, SairOptions options, PyObject *sizes) {
  int count = self->signature->argument_count;
  SairArray *typical = calloc(count + 1, sizeof(SairArray) + sizeof(int64_t)); // The scalars' values follow the arrays.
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

// If `text` is None, `name` is the path of a file.
static bool read_program(KernelObject *self, const char *name, PyObject *text, PyObject *arrays, const char *entry) {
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
  weights_release(&weights);
  return !PyErr_Occurred();
}

static bool kernel_compile(KernelObject *self, PyObject *arguments) {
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
  if (self && !kernel_compile((KernelObject *)self, arguments)) Py_CLEAR(self);
  return self;
}

static void kernel_free(PyObject *object) {
  KernelObject *self = (KernelObject *)object;
  sair_kernel_free(self->kernel);
  sair_program_free(self->program);
  PyTypeObject *type = Py_TYPE(object);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
  Py_DECREF(type);
}

// Methods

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
  const SairSignature *signature = ((KernelObject *)self)->signature;
  return Py_BuildValue("NNN", decode(signature->name),
                       describe_parameters(signature->arguments, signature->argument_count),
                       describe_parameters(signature->results, signature->result_count));
}

static PyObject *kernel_given_text(PyObject *self, PyObject *Py_UNUSED(nothing)) {
  size_t size;
  const char *text = sair_program_text(((KernelObject *)self)->program, &size);
  return Py_BuildValue("y#", text, (Py_ssize_t)size);
}

static PyObject *kernel_export(PyObject *self, PyObject *with_weights) {
  SairMember *weights = NULL;
  SairRewrite rewrite = {.program = ((KernelObject *)self)->program,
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
  return PyLong_FromLongLong(sair_kernel_compilations(((KernelObject *)self)->kernel));
}

// The module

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
  static PyType_Spec spec = {"sair._native.Kernel", sizeof(KernelObject), 0, Py_TPFLAGS_BASETYPE, slots};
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
