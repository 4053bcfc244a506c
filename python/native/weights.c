#include "python/native/weights.h"

#include "python/native/kernel.h"

#include <stdlib.h>

bool weights_borrow(PyObject *arrays, BorrowedWeights *weights) {
  Py_ssize_t count = PyDict_Size(arrays), position = 0;
  *weights = (BorrowedWeights){calloc(count + 1, sizeof(SairMember)), calloc(count + 1, sizeof(Loan)), 0};
  if (!weights->members || !weights->loans) return PyErr_NoMemory();
  for (PyObject *name, *pair, *array; weights->count < count && PyDict_Next(arrays, &position, &name, &pair);) {
    SairMember *member = &weights->members[weights->count];
    Loan *loan = &weights->loans[weights->count++];
    loan_begin(loan, &member->array);
    int is_bf16;
    if (!PyArg_Parse(name, "s", &member->name) || !PyArg_ParseTuple(pair, "Op", &array, &is_bf16)) return false;
    Borrowing outcome = array_borrow(array, loan, &member->array);
    if (outcome == BORROW_FAILED) return false;
    if (outcome == BORROW_UNSUITED) return PyErr_Format(error_type, "the weight '%U' is no array of numbers", name);
    if (is_bf16) member->array.element = SAIR_BF16;
  }
  return true;
}

void weights_return(const BorrowedWeights *weights) {
  for (Py_ssize_t i = 0; i < weights->count; i++) loan_return(&weights->loans[i]);
  free(weights->members);
  free(weights->loans);
}

PyObject *weights_to_dict(SairMember *members) {
  PyObject *dict = PyDict_New();
  for (SairMember *member = members; dict && member->name; member++) {
    PyObject *array = array_to_numpy(&member->array);
    if (!array || PyDict_SetItemString(dict, member->name, array) != 0) Py_CLEAR(dict);
    Py_XDECREF(array);
  }
  return dict;
}
