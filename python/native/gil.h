// Work without the GIL. Python runs signal handlers only on its main thread, and only when asked, so there the library
// asks several times a second. A handler that raises cancels the work; any other lets it go on.
#pragma once

#include <Python.h>
#include <stdbool.h>

PyThreadState *gil_release(void);
// An exception that a handler has raised is then set.
void gil_take(PyThreadState *thread);
bool gil_initialize(void);
