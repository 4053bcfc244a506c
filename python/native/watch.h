// The type `Watch`, which tells whether a range of memory was written, by whatever means.
#pragma once

#include <Python.h>
#include <stdbool.h>

// On failure it has set a Python exception.
bool watch_add_type(PyObject *module);
