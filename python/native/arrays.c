// Python objects as arrays of libsair, and back, without copying elements. An argument's memory is borrowed from a
// NumPy array, through the buffer protocol or through DLPack. A result's memory is handed to NumPy as a buffer.
#include "python/native/dlpack.h"
#include "python/native/native.h"

#include <stdlib.h>
#include <string.h>

typedef enum { KIND_OTHER, KIND_BOOL, KIND_SIGNED, KIND_UNSIGNED, KIND_FLOAT, KIND_BFLOAT, KIND_COMPLEX } ElementKind;

// The formats are those of the buffer protocol, which has none for `bf16`.
static const struct {
  ElementKind kind;
  int bytes;
  const char *format, *unsigned_format;
} elements[] = {
    [SAIR_BOOL] = {KIND_BOOL, 1, "?", NULL},      [SAIR_I8] = {KIND_SIGNED, 1, "b", "B"},
    [SAIR_I16] = {KIND_SIGNED, 2, "h", "H"},      [SAIR_I32] = {KIND_SIGNED, 4, "i", "I"},
    [SAIR_I64] = {KIND_SIGNED, 8, "l", "L"},      [SAIR_F16] = {KIND_FLOAT, 2, "e", NULL},
    [SAIR_BF16] = {KIND_BFLOAT, 2, "H", NULL},    [SAIR_F32] = {KIND_FLOAT, 4, "f", NULL},
    [SAIR_F64] = {KIND_FLOAT, 8, "d", NULL},      [SAIR_C64] = {KIND_COMPLEX, 8, "Zf", NULL},
    [SAIR_C128] = {KIND_COMPLEX, 16, "Zd", NULL},
};

static PyObject *memory_type, *numpy_asarray, *numpy_ndarray, *numpy_generic;
static PyObject *is_neg_name;              // Looking up a missing attribute by a C string would build an exception.
static PyObject *dtypes[SAIR_C128 + 1][2]; // NumPy's own objects for the native types: signed, and unsigned.

// A row-major array, which is absent if libsair has no such element or rank.
static SairArray array_view(ElementKind kind, Py_ssize_t bytes, void *data, int rank, const int64_t *sizes) {
  SairElement element = SAIR_C128;
  ElementKind signless = kind == KIND_UNSIGNED ? KIND_SIGNED : kind;
  while (element != SAIR_ABSENT && (elements[element].kind != signless || elements[element].bytes != bytes)) element--;
  SairArray array = sair_array_view(element, data, rank, sizes);
  array.is_unsigned = kind == KIND_UNSIGNED;
  return array;
}

// NumPy arrays and numbers

// The start of NumPy's array object, whose offsets its macros compile into every extension. Reading them takes a tenth
// of the time that the buffer protocol does.
typedef struct {
  PyObject ob_base;
  char *data;
  int rank;
  Py_ssize_t *sizes, *strides;
  PyObject *base, *dtype;
  int flags;
} NdArray;

enum { NDARRAY_WRITEABLE = 0x400, NDARRAY_WARNS_ON_WRITE = INT_MIN }; // The second marks a broadcast array.

static bool borrow_ndarray(PyObject *object, ArrayHold *hold, SairArray *array) {
  const NdArray *given = (NdArray *)object;
  SairElement element = SAIR_C128;
  while (element != SAIR_ABSENT && dtypes[element][0] != given->dtype && dtypes[element][1] != given->dtype) element--;
  if (element == SAIR_ABSENT || given->rank > SAIR_MAX_RANK) return false;
  array->element = element;
  array->is_unsigned = dtypes[element][1] == given->dtype;
  array->rank = given->rank;
  array->data = given->data;
  for (int dim = 0; dim < given->rank; dim++) {
    array->sizes[dim] = given->sizes[dim];
    array->strides[dim] = given->strides[dim];
  }
  hold->ndarray = Py_NewRef(object);
  hold->is_read_only = (given->flags & (NDARRAY_WRITEABLE | NDARRAY_WARNS_ON_WRITE)) != NDARRAY_WRITEABLE;
  return true;
}

// Past 64 bits an integer can only be meant as a float.
static BorrowResult borrow_number(PyObject *object, ArrayHold *hold, SairArray *array) {
  int overflow = 0;
  ElementKind kind = PyLong_Check(object) ? KIND_SIGNED : KIND_FLOAT;
  if (kind == KIND_SIGNED) hold->number.integer = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow) {
    hold->number.integer = (int64_t)PyLong_AsUnsignedLongLong(object);
    kind = PyErr_Occurred() ? KIND_FLOAT : KIND_UNSIGNED;
    PyErr_Clear();
  }
  if (kind == KIND_FLOAT) hold->number.real = PyFloat_AsDouble(object);
  *array = array_view(kind, sizeof hold->number.real, &hold->number, 0, NULL);
  hold->is_read_only = true;
  if (!PyErr_Occurred()) return BORROW_DONE;
  PyErr_Clear();
  return BORROW_UNSUITED;
}

static BorrowResult borrow_complex(PyObject *object, ArrayHold *hold, SairArray *array) {
  hold->number.parts[0] = PyComplex_RealAsDouble(object);
  hold->number.parts[1] = PyComplex_ImagAsDouble(object);
  *array = sair_array_view(SAIR_C128, &hold->number, 0, NULL);
  hold->is_read_only = true;
  return BORROW_DONE;
}

// The buffer protocol

// Reads a format of the `struct` module. The item's size must agree with it: ctypes says "B" for an array of unions.
static ElementKind format_kind(const char *format, Py_ssize_t bytes) {
  static const struct {
    const char *code;
    ElementKind kind;
    int bytes; // 0 for a `long` or a `size_t`, which has 4 or 8.
  } codes[] = {{"f", KIND_FLOAT, 4},    {"d", KIND_FLOAT, 8},    {"e", KIND_FLOAT, 2},     {"?", KIND_BOOL, 1},
               {"b", KIND_SIGNED, 1},   {"h", KIND_SIGNED, 2},   {"i", KIND_SIGNED, 4},    {"q", KIND_SIGNED, 8},
               {"l", KIND_SIGNED, 0},   {"n", KIND_SIGNED, 0},   {"B", KIND_UNSIGNED, 1},  {"H", KIND_UNSIGNED, 2},
               {"I", KIND_UNSIGNED, 4}, {"Q", KIND_UNSIGNED, 8}, {"L", KIND_UNSIGNED, 0},  {"N", KIND_UNSIGNED, 0},
               {"Zf", KIND_COMPLEX, 8}, {"F", KIND_COMPLEX, 8},  {"Zd", KIND_COMPLEX, 16}, {"D", KIND_COMPLEX, 16}};
  if (!format) format = "B";
  if (*format && strchr(bytes == 1 ? "@=^<>!" : "@=^<", *format)) format++; // One byte has no order.
  for (size_t i = 0; i < sizeof codes / sizeof *codes; i++)
    if (!strcmp(format, codes[i].code) && (codes[i].bytes ? bytes == codes[i].bytes : bytes >= 4)) return codes[i].kind;
  return KIND_OTHER;
}

// The request leaves out suboffsets, so an exporter that needs them declines. One that can be written says so even to
// a request for reading. NumPy declines an element that has no format with a `ValueError`.
static BorrowResult borrow_buffer(PyObject *object, ArrayHold *hold, SairArray *array) {
  Py_buffer *buffer = &hold->buffer;
  if (PyObject_GetBuffer(object, buffer, PyBUF_RECORDS_RO) != 0) {
    buffer->obj = NULL;
    if (!PyErr_ExceptionMatches(PyExc_BufferError) && !PyErr_ExceptionMatches(PyExc_ValueError) &&
        !PyErr_ExceptionMatches(PyExc_TypeError))
      return BORROW_FAILED;
    PyErr_Clear();
    return BORROW_UNSUITED;
  }
  ElementKind kind = format_kind(buffer->format, buffer->itemsize);
  *array = array_view(kind, buffer->itemsize, buffer->buf, buffer->ndim, buffer->shape);
  // ctypes gives no strides, although they were requested.
  for (int dim = 0; buffer->strides && dim < array->rank; dim++) array->strides[dim] = buffer->strides[dim];
  hold->is_read_only = buffer->readonly;
  return array->element == SAIR_ABSENT ? BORROW_UNSUITED : BORROW_DONE;
}

// DLPack

// PyTorch exports a lazily negated view, such as `z.conj().imag`, as the elements that it has yet to negate.
static bool check_is_not_negated(PyObject *object) {
  if (!PyObject_HasAttr(object, is_neg_name)) return true;
  PyObject *is_negated = PyObject_CallMethodObjArgs(object, is_neg_name, NULL);
  if (is_negated == Py_True) PyErr_SetString(PyExc_BufferError, "it is a negated view; pass its resolve_neg()");
  Py_XDECREF(is_negated);
  return !PyErr_Occurred();
}

static PyObject *export_capsule(PyObject *object) {
  PyObject *method = PyObject_GetAttrString(object, "__dlpack__"), *none = PyTuple_New(0);
  PyObject *keywords = Py_BuildValue("{s(ii)}", "max_version", DLPACK_MAJOR_VERSION, 0);
  PyObject *capsule = method && none && keywords ? PyObject_Call(method, none, keywords) : NULL;
  if (!capsule && method && PyErr_ExceptionMatches(PyExc_TypeError)) { // A producer from before DLPack 1.0.
    PyErr_Clear();
    capsule = PyObject_CallNoArgs(method);
  }
  Py_XDECREF(method);
  Py_XDECREF(none);
  Py_XDECREF(keywords);
  return capsule;
}

// Renaming the capsule makes the consumer the tensor's owner, which must call its deleter exactly once.
static bool consume_capsule(PyObject *capsule, ArrayHold *hold) {
  hold->is_versioned = PyCapsule_IsValid(capsule, "dltensor_versioned");
  const char *name = hold->is_versioned ? "dltensor_versioned" : "dltensor";
  if (!PyCapsule_IsValid(capsule, name))
    return PyErr_Format(PyExc_BufferError, "its __dlpack__ gave no capsule, or one that has been used");
  hold->tensor = PyCapsule_GetPointer(capsule, name);
  return PyCapsule_SetName(capsule, hold->is_versioned ? "used_dltensor_versioned" : "used_dltensor") == 0;
}

// The GIL is held. A deleter may run Python code, which must not see the exception of a call that has failed.
static void delete_tensor(ArrayHold *hold) {
  void (*deleter)(void *) = hold->is_versioned ? ((DLManagedTensorVersioned *)hold->tensor)->deleter
                                               : ((DLManagedTensor *)hold->tensor)->deleter;
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  if (deleter) deleter(hold->tensor);
  PyErr_Restore(type, value, traceback);
  hold->tensor = NULL;
}

static const DLTensor *held_tensor(ArrayHold *hold) {
  if (!hold->is_versioned) return &((DLManagedTensor *)hold->tensor)->tensor;
  const DLManagedTensorVersioned *managed = hold->tensor;
  if (managed->major != DLPACK_MAJOR_VERSION) {
    PyErr_Format(PyExc_BufferError, "it has version %u of DLPack; expected %d", managed->major, DLPACK_MAJOR_VERSION);
    return NULL;
  }
  hold->is_read_only = managed->flags & (DLPACK_READ_ONLY | DLPACK_IS_COPIED); // Writes to a copy would be lost.
  return &managed->tensor;
}

static ElementKind tensor_kind(const DLTensor *tensor) {
  static const ElementKind kinds[] = {
      [DLPACK_INT] = KIND_SIGNED,    [DLPACK_UINT] = KIND_UNSIGNED,   [DLPACK_FLOAT] = KIND_FLOAT,
      [DLPACK_BFLOAT] = KIND_BFLOAT, [DLPACK_COMPLEX] = KIND_COMPLEX, [DLPACK_BOOL] = KIND_BOOL};
  return tensor->code <= DLPACK_BOOL && tensor->lanes == 1 && tensor->bits % 8 == 0 ? kinds[tensor->code] : KIND_OTHER;
}

static bool describe_tensor(const DLTensor *tensor, SairArray *array) {
  int device = tensor->device_type, bytes = tensor->bits / 8;
  if (device != DLPACK_CPU && device != DLPACK_CUDA_HOST && device != DLPACK_ROCM_HOST)
    return PyErr_Format(PyExc_BufferError, "it lies on a device (DLPack's type %d); copy it to the CPU", device);
  if (tensor->ndim < 0 || tensor->ndim > SAIR_MAX_RANK)
    return PyErr_Format(PyExc_BufferError, "it has %d dimensions; the limit is %d", tensor->ndim, SAIR_MAX_RANK);
  void *data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
  *array = array_view(tensor_kind(tensor), bytes, data, tensor->ndim, tensor->shape);
  if (array->element == SAIR_ABSENT)
    return PyErr_Format(PyExc_BufferError, "its element (DLPack's code %d, bits %d, lanes %d) is not supported",
                        tensor->code, tensor->bits, tensor->lanes);
  // A dimension of at most one element may have any stride, and so keeps its row-major one.
  for (int dim = 0; tensor->strides && dim < array->rank; dim++)
    if (array->sizes[dim] > 1) array->strides[dim] = (int64_t)((uint64_t)tensor->strides[dim] * bytes);
  return true;
}

static BorrowResult borrow_tensor(PyObject *object, ArrayHold *hold, SairArray *array) {
  PyObject *capsule = check_is_not_negated(object) ? export_capsule(object) : NULL;
  bool is_consumed = capsule && consume_capsule(capsule, hold);
  Py_XDECREF(capsule);
  const DLTensor *tensor = is_consumed ? held_tensor(hold) : NULL;
  return tensor && describe_tensor(tensor, array) ? BORROW_DONE : BORROW_FAILED;
}

// Borrowing

BorrowResult array_borrow(PyObject *object, ArrayHold *hold, SairArray *array) {
  PyTypeObject *ndarray = (PyTypeObject *)numpy_ndarray;
  if (Py_TYPE(object) == ndarray && borrow_ndarray(object, hold, array)) return BORROW_DONE;
  if (Py_TYPE(object) != ndarray && PyObject_TypeCheck(object, ndarray)) return BORROW_UNSUITED;
  if (PyObject_CheckBuffer(object)) return borrow_buffer(object, hold, array);
  if (PyLong_Check(object) || PyFloat_Check(object)) return borrow_number(object, hold, array);
  if (PyComplex_Check(object)) return borrow_complex(object, hold, array);
  return PyObject_HasAttrString(object, "__dlpack__") ? borrow_tensor(object, hold, array) : BORROW_UNSUITED;
}

bool object_is_number(PyObject *object) {
  return PyLong_Check(object) || PyFloat_Check(object) || PyComplex_Check(object) ||
         PyObject_TypeCheck(object, (PyTypeObject *)numpy_generic);
}

PyObject *parameter_dtype(const SairParameter *parameter) {
  return parameter->element == SAIR_BF16 ? Py_None : dtypes[parameter->element][parameter->signedness == SAIR_UNSIGNED];
}

// Both structs are large, so only the fields that are read before they are written are cleared.
void hold_begin(ArrayHold *hold, SairArray *array) {
  hold->buffer.obj = hold->ndarray = hold->tensor = NULL;
  hold->is_read_only = false;
  memset(array, 0, offsetof(SairArray, sizes));
  memset(array->reserved, 0, sizeof array->reserved);
}

void hold_release(ArrayHold *hold) {
  if (hold->buffer.obj) PyBuffer_Release(&hold->buffer);
  if (hold->tensor) delete_tensor(hold);
  Py_CLEAR(hold->ndarray);
  hold->is_read_only = false;
}

// Results

// Owns memory that libsair allocated, and exports it to the NumPy array whose base it is.
typedef struct {
  PyObject ob_base;
  SairArray array;
} MemoryObject;

static bool requests(int flags, int request) { return (flags & request) == request; }

// A consumer that takes no strides assumes row-major order.
static bool layout_suits(const Py_buffer *buffer, int flags) {
  if (requests(flags, PyBUF_C_CONTIGUOUS) || !requests(flags, PyBUF_STRIDES)) return PyBuffer_IsContiguous(buffer, 'C');
  if (requests(flags, PyBUF_F_CONTIGUOUS)) return PyBuffer_IsContiguous(buffer, 'F');
  return !requests(flags, PyBUF_ANY_CONTIGUOUS) || PyBuffer_IsContiguous(buffer, 'A');
}

static int memory_get_buffer(PyObject *self, Py_buffer *buffer, int flags) {
  SairArray *array = &((MemoryObject *)self)->array;
  Py_ssize_t bytes = elements[array->element].bytes;
  const char *format = array->is_unsigned ? elements[array->element].unsigned_format : elements[array->element].format;
  *buffer = (Py_buffer){.buf = array->data,
                        .len = bytes,
                        .itemsize = bytes,
                        .ndim = array->rank,
                        .format = requests(flags, PyBUF_FORMAT) ? (char *)format : NULL,
                        .shape = array->rank ? array->sizes : NULL,
                        .strides = array->rank ? array->strides : NULL};
  for (int dim = 0; dim < array->rank; dim++) buffer->len *= array->sizes[dim];
  if (!layout_suits(buffer, flags)) {
    PyErr_SetString(PyExc_BufferError, "the array is not contiguous in the requested order");
    return -1;
  }
  if (!requests(flags, PyBUF_STRIDES)) buffer->strides = NULL;
  if (!requests(flags, PyBUF_ND)) { // The consumer sees one row of bytes.
    buffer->shape = NULL;
    buffer->ndim = 1;
  }
  buffer->obj = Py_NewRef(self);
  return 0;
}

static void memory_free(PyObject *self) {
  free(((MemoryObject *)self)->array.allocated);
  PyObject_Free(self);
  Py_DECREF(memory_type);
}

PyObject *array_to_numpy(SairArray *array) {
  MemoryObject *memory = PyObject_New(MemoryObject, (PyTypeObject *)memory_type);
  if (memory)
    memory->array = *array;
  else
    free(array->allocated);
  array->allocated = NULL;
  PyObject *numpy = memory ? PyObject_CallFunctionObjArgs(numpy_asarray, memory, NULL) : NULL;
  Py_XDECREF((PyObject *)memory);
  return numpy;
}

static bool find_dtypes(PyObject *numpy) {
  for (SairElement element = SAIR_BOOL; element <= SAIR_C128; element++) {
    const char *formats[] = {elements[element].format, elements[element].unsigned_format};
    if (elements[element].kind == KIND_COMPLEX) formats[0] = element == SAIR_C64 ? "complex64" : "complex128";
    for (int i = 0; i < 2 && formats[i] && element != SAIR_BF16; i++)
      if (!(dtypes[element][i] = PyObject_CallMethod(numpy, "dtype", "s", formats[i]))) return false;
  }
  return true;
}

bool arrays_initialize(void) {
  static PyType_Slot slots[] = {{Py_bf_getbuffer, memory_get_buffer}, {Py_tp_dealloc, memory_free}, {0}};
  static PyType_Spec spec = {"sair._native.Memory", sizeof(MemoryObject), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  PyObject *numpy = PyImport_ImportModule("numpy");
  numpy_asarray = numpy && find_dtypes(numpy) ? PyObject_GetAttrString(numpy, "asarray") : NULL;
  numpy_ndarray = numpy_asarray ? PyObject_GetAttrString(numpy, "ndarray") : NULL;
  numpy_generic = numpy_ndarray ? PyObject_GetAttrString(numpy, "generic") : NULL;
  Py_XDECREF(numpy);
  memory_type = numpy_generic ? PyType_FromSpec(&spec) : NULL;
  is_neg_name = memory_type ? PyUnicode_InternFromString("is_neg") : NULL;
  return is_neg_name != NULL;
}
