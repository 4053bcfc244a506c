#include "python/native/gil.h"

#include <pthread.h>
#include <sair.h>

static unsigned long main_thread;
static int depth; // Of the main thread's work: a handler may call a kernel too.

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
