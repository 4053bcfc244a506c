// Weights as a dictionary of NumPy arrays, and back. A function that fails has set a Python exception.
#pragma once

#include "python/native/arrays.h"

typedef struct {
  SairMember *members;
  Loan *loans;
  Py_ssize_t count;
} BorrowedWeights;

// `arrays` maps each name to an array, and to whether that holds the bits of `bf16`. Return them after a failure too.
bool weights_borrow(PyObject *arrays, BorrowedWeights *weights);
void weights_return(const BorrowedWeights *weights);
// Takes the arrays' memory.
PyObject *weights_to_dict(SairMember *members);
