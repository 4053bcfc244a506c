// Python objects as arrays of libsair, and back. A function that fails has set a Python exception.
#pragma once

#include <Python.h>
#include <sair.h>

// What keeps a borrowed array's memory alive.
typedef struct {
  Py_buffer buffer;
  PyObject *owner; // A NumPy array, or a capsule of DLPack.
  union {
    int64_t integer;
    double real, parts[2];
  } number;
  bool is_read_only;
} Loan;

typedef enum { BORROW_FAILED, BORROW_UNSUITED, BORROW_DONE } Borrowing;

// Makes an empty loan, and an absent array.
void loan_begin(Loan *loan, SairArray *array);
// Takes a number, or the buffer protocol, or DLPack. An object that offers no plain elements is unsuited, and so is a
// subclass of `numpy.ndarray`, whose elements may not be all that it means.
Borrowing array_borrow(PyObject *object, Loan *loan, SairArray *array);
void loan_return(Loan *loan);

// A NumPy array over the memory that `array` owns, which it takes even on failure. `bf16` comes as its bits.
PyObject *array_to_numpy(SairArray *array);
bool arrays_initialize(void);
