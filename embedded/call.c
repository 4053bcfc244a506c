// How a call ends early. The first fault claims the record; the other threads learn of it when they next poll.
#include "embedded/embedded.h"
#include "sair/support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void call_report(Thread *thread, const char *format, int64_t place, int64_t a, int64_t b, int64_t c) {
  if (atomic_exchange(&thread->call->has_failed, 1)) return;
  FaultRecord *fault = thread->call->fault;
  fault_locate(fault, place);
  snprintf(fault->message, sizeof fault->message, format, (long long)a, (long long)b, (long long)c);
}

void call_abort(const char *file, const FaultRecord *fault) {
  if (fault->line && !fault->column)
    dprintf(STDERR_FILENO, "%s: error: node %d: %s\n", file, fault->line, fault->message);
  else
    dprintf(STDERR_FILENO, "%s:%d:%d: error: %s\n", file, fault->line, fault->column, fault->message);
  abort();
}

int64_t call_poll(Thread *thread) {
  const Call *call = thread->call;
  if (call->has_failed) return 0;
  if (thread->number || !call->should_stop || !call->should_stop()) return FULL_FUEL;
  call_report(thread, CANCELLED_MESSAGE, 0, 0, 0, 0);
  return 0;
}
