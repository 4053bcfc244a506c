#include "python/native/arrays.h"

#include "python/native/dlpack.h"
#include "python/native/ndarray.h"

#include <stdlib.h>
#include <string.h>

typedef enum { KIND_OTHER, KIND_BOOL, KIND_SIGNED, KIND_UNSIGNED, KIND_FLOAT, KIND_BFLOAT, KIND_COMPLEX } Kind;

// The formats are those of the buffer protocol, which has none for `bf16`.
static const struct {
  Kind kind;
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

static PyObject *memory_type, *numpy_asarray, *numpy_ndarray;
static PyObject *dtypes[SAIR_C128 + 1][2]; // NumPy's own objects for the native types, signed and unsigned.

// Row-major, and absent if libsair has no such arrays.
static SairArray array_view(Kind kind, Py_ssize_t bytes, void *data, int rank, const int64_t *sizes) {
  SairElement element = SAIR_C128;
  Kind signless = kind == KIND_UNSIGNED ? KIND_SIGNED : kind;
  while (element != SAIR_ABSENT && (elements[element].kind != signless || elements[element].bytes != bytes)) element--;
  SairArray array = sair_array_view(element, data, rank, sizes);
  array.is_unsigned = kind == KIND_UNSIGNED;
  return array;
}

static Kind format_kind(const char *format) {
  if (!format) return KIND_UNSIGNED;
  if (*format == '@' || *format == '=' || *format == '<') format++;
  if (!strcmp(format, "Zf") || !strcmp(format, "Zd")) return KIND_COMPLEX;
  if (!format[0] || format[1]) return KIND_OTHER;
  if (strchr("fde", *format)) return KIND_FLOAT;
  if (strchr("bhilqn", *format)) return KIND_SIGNED;
  if (strchr("BHILQN", *format)) return KIND_UNSIGNED;
  return *format == '?' ? KIND_BOOL : KIND_OTHER;
}

static Borrowing borrow_buffer(PyObject *object, Loan *loan, SairArray *array) {
  Py_buffer *buffer = &loan->buffer;
  if (PyObject_GetBuffer(object, buffer, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return BORROW_UNSUITED;
  }
  *array = array_view(format_kind(buffer->format), buffer->itemsize, buffer->buf, buffer->ndim, buffer->shape);
  for (int dim = 0; buffer->strides && dim < array->rank; dim++) array->strides[dim] = buffer->strides[dim];
  loan->is_read_only = buffer->readonly;
  return array->element == SAIR_ABSENT ? BORROW_UNSUITED : BORROW_DONE;
}

static bool borrow_ndarray(PyObject *object, Loan *loan, SairArray *array) {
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
  loan->owner = Py_NewRef(object);
  loan->is_read_only = (given->flags & (NDARRAY_WRITEABLE | NDARRAY_WARNS_ON_WRITE)) != NDARRAY_WRITEABLE;
  return true;
}

static PyObject *export_capsule(PyObject *object) {
  PyObject *method = PyObject_GetAttrString(object, "__dlpack__"), *none = PyTuple_New(0);
  PyObject *keywords = Py_BuildValue("{s(ii)}", "max_version", DLPACK_MAJOR_VERSION, 0);
  PyObject *capsule = method && none && keywords ? PyObject_Call(method, none, keywords) : NULL;
  if (!capsule && method && PyErr_ExceptionMatches(PyExc_TypeError)) { // An exporter from before version 1.
    PyErr_Clear();
    capsule = PyObject_CallNoArgs(method);
  }
  Py_XDECREF(method);
  Py_XDECREF(none);
  Py_XDECREF(keywords);
  return capsule;
}

static const DLTensor *capsule_tensor(Loan *loan) {
  if (PyCapsule_IsValid(loan->owner, "dltensor")) return PyCapsule_GetPointer(loan->owner, "dltensor");
  if (!PyCapsule_IsValid(loan->owner, "dltensor_versioned")) return NULL;
  const DLManagedTensorVersioned *managed = PyCapsule_GetPointer(loan->owner, "dltensor_versioned");
  if (managed->major != DLPACK_MAJOR_VERSION) return NULL;
  loan->is_read_only = managed->flags & (DLPACK_READ_ONLY | DLPACK_IS_COPIED); // Writes to a copy would be lost.
  return &managed->tensor;
}

static Kind tensor_kind(const DLTensor *tensor) {
  static const Kind kinds[] = {
      [DLPACK_INT] = KIND_SIGNED,    [DLPACK_UINT] = KIND_UNSIGNED,   [DLPACK_FLOAT] = KIND_FLOAT,
      [DLPACK_BFLOAT] = KIND_BFLOAT, [DLPACK_COMPLEX] = KIND_COMPLEX, [DLPACK_BOOL] = KIND_BOOL};
  return tensor->code <= DLPACK_BOOL && tensor->lanes == 1 && tensor->bits % 8 == 0 ? kinds[tensor->code] : KIND_OTHER;
}

// The capsule keeps its name, so it stays the tensor's owner, and releases it when the loan ends.
static Borrowing borrow_tensor(PyObject *object, Loan *loan, SairArray *array) {
  loan->owner = export_capsule(object);
  if (!loan->owner) return BORROW_FAILED;
  const DLTensor *tensor = capsule_tensor(loan);
  if (!tensor || (tensor->device_type != DLPACK_CPU && tensor->device_type != DLPACK_CUDA_HOST)) return BORROW_UNSUITED;
  int bytes = tensor->bits / 8;
  void *data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
  *array = array_view(tensor_kind(tensor), bytes, data, tensor->ndim, tensor->shape);
  for (int dim = 0; tensor->strides && dim < array->rank; dim++) array->strides[dim] = tensor->strides[dim] * bytes;
  return array->element == SAIR_ABSENT ? BORROW_UNSUITED : BORROW_DONE;
}

// Past 64 bits an integer can only be meant as a float.
static Borrowing borrow_number(PyObject *object, Loan *loan, SairArray *array) {
  int overflow = 0;
  Kind kind = PyLong_Check(object) ? KIND_SIGNED : KIND_FLOAT;
  if (kind == KIND_SIGNED) loan->number.integer = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow) {
    loan->number.integer = (int64_t)PyLong_AsUnsignedLongLong(object);
    kind = PyErr_Occurred() ? KIND_FLOAT : KIND_UNSIGNED;
    PyErr_Clear();
  }
  if (kind == KIND_FLOAT) loan->number.real = PyFloat_AsDouble(object);
  *array = array_view(kind, sizeof loan->number.real, &loan->number, 0, NULL);
  loan->is_read_only = true;
  if (!PyErr_Occurred()) return BORROW_DONE;
  PyErr_Clear();
  return BORROW_UNSUITED;
}

static Borrowing borrow_complex(PyObject *object, Loan *loan, SairArray *array) {
  loan->number.parts[0] = PyComplex_RealAsDouble(object);
  loan->number.parts[1] = PyComplex_ImagAsDouble(object);
  *array = sair_array_view(SAIR_C128, &loan->number, 0, NULL);
  loan->is_read_only = true;
  return BORROW_DONE;
}

Borrowing array_borrow(PyObject *object, Loan *loan, SairArray *array) {
  PyTypeObject *ndarray = (PyTypeObject *)numpy_ndarray;
  if (Py_TYPE(object) == ndarray && borrow_ndarray(object, loan, array)) return BORROW_DONE;
  if (Py_TYPE(object) != ndarray && PyObject_TypeCheck(object, ndarray)) return BORROW_UNSUITED;
  if (PyObject_CheckBuffer(object)) return borrow_buffer(object, loan, array);
  if (PyLong_Check(object) || PyFloat_Check(object)) return borrow_number(object, loan, array);
  if (PyComplex_Check(object)) return borrow_complex(object, loan, array);
  return PyObject_HasAttrString(object, "__dlpack__") ? borrow_tensor(object, loan, array) : BORROW_UNSUITED;
}

// Both are large, so only what is read of them is cleared.
void loan_begin(Loan *loan, SairArray *array) {
  loan->buffer.obj = loan->owner = NULL;
  loan->is_read_only = false;
  memset(array, 0, offsetof(SairArray, sizes));
  memset(array->reserved, 0, sizeof array->reserved);
}

void loan_return(Loan *loan) {
  if (loan->buffer.obj) PyBuffer_Release(&loan->buffer);
  Py_CLEAR(loan->owner);
}

// The base of a NumPy array whose memory libsair allocated.
typedef struct {
  PyObject ob_base;
  SairArray array;
} Memory;

static bool requests(int flags, int request) { return (flags & request) == request; }

static bool layout_suits(const Py_buffer *buffer, int flags) {
  if (requests(flags, PyBUF_C_CONTIGUOUS)) return PyBuffer_IsContiguous(buffer, 'C');
  if (requests(flags, PyBUF_F_CONTIGUOUS)) return PyBuffer_IsContiguous(buffer, 'F');
  return !requests(flags, PyBUF_ANY_CONTIGUOUS) || PyBuffer_IsContiguous(buffer, 'A');
}

static int memory_get_buffer(PyObject *self, Py_buffer *buffer, int flags) {
  SairArray *array = &((Memory *)self)->array;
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
  if (!requests(flags, PyBUF_STRIDES) || !layout_suits(buffer, flags)) {
    PyErr_SetString(PyExc_BufferError, "the array may not be contiguous");
    return -1;
  }
  buffer->obj = Py_NewRef(self);
  return 0;
}

static void memory_free(PyObject *self) {
  free(((Memory *)self)->array.allocated);
  PyObject_Free(self);
  Py_DECREF(memory_type);
}

PyObject *array_to_numpy(SairArray *array) {
  Memory *memory = PyObject_New(Memory, (PyTypeObject *)memory_type);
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
  static PyType_Spec spec = {"sair._native.Memory", sizeof(Memory), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  PyObject *numpy = PyImport_ImportModule("numpy");
  numpy_asarray = numpy && find_dtypes(numpy) ? PyObject_GetAttrString(numpy, "asarray") : NULL;
  numpy_ndarray = numpy_asarray ? PyObject_GetAttrString(numpy, "ndarray") : NULL;
  Py_XDECREF(numpy);
  memory_type = numpy_ndarray ? PyType_FromSpec(&spec) : NULL;
  return memory_type != NULL;
}
