// Calls into libsair: they run without the GIL, and their errors become exceptions.
//
// Python runs signal handlers only on its main thread, and only when asked. So while that thread works in the library,
// the library asks several times a second. A handler that raises cancels the work, and any other lets it go on.
#include "python/native/native.h"

#include <pthread.h>
#include <string.h>

PyObject *error_type;

static unsigned long main_thread;
static int depth; // The main thread's calls in progress: a signal handler may call a kernel too.

static bool run_handlers(void *Py_UNUSED(data)) {
  PyGILState_STATE state = PyGILState_Ensure();
  bool has_raised = PyErr_Occurred() || PyErr_CheckSignals() != 0;
  PyGILState_Release(state);
  return has_raised;
}

PyThreadState *gil_release(void) {
  if (PyThread_get_thread_ident() == main_thread && depth++ == 0) sair_cancel_when(run_handlers, NULL);
  return PyEval_SaveThread();
}

void gil_take(PyThreadState *thread) {
  PyEval_RestoreThread(thread);
  if (PyThread_get_thread_ident() == main_thread && --depth == 0) sair_cancel_when(NULL, NULL);
}

// The thread that forks is the child's main thread.
static void adopt_forking_thread(void) {
  if (PyThread_get_thread_ident() != main_thread) depth = 0;
  main_thread = PyThread_get_thread_ident();
}

bool gil_initialize(void) {
  PyObject *threading = PyImport_ImportModule("threading");
  PyObject *thread = threading ? PyObject_CallMethod(threading, "main_thread", NULL) : NULL;
  PyObject *ident = thread ? PyObject_GetAttrString(thread, "ident") : NULL;
  if (ident) main_thread = PyLong_AsUnsignedLong(ident);
  Py_XDECREF(threading);
  Py_XDECREF(thread);
  Py_XDECREF(ident);
  return !PyErr_Occurred() && (pthread_atfork(NULL, NULL, adopt_forking_thread) == 0 || PyErr_NoMemory());
}

PyObject *decode(const char *text) { return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace"); }

bool check_outcome(bool succeeded, SairError *error) {
  if (succeeded) return !PyErr_Occurred();
  PyObject *message = PyErr_Occurred() ? NULL : decode(sair_error_message(error));
  sair_error_free(error);
  if (message) PyErr_SetObject(error_type, message);
  Py_XDECREF(message);
  return false;
}
