// A signal that comes at the worst moment: when a draft has a name, and is about to take its target's place.
#include "runtime/runtime.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

static volatile sig_atomic_t was_heard, was_in_place;

static void on_interrupt(int signal) {
  (void)signal;
  was_heard = true;
  was_in_place = access("saved", F_OK) == 0;
}

// The library calls this one, and not the C library's.
int rename(const char *old, const char *new) {
  raise(SIGINT);
  return renameat(AT_FDCWD, old, AT_FDCWD, new);
}

static void an_interrupt_waits_until_the_file_is_in_place(void **state) {
  (void)state;
  signal(SIGINT, on_interrupt);
  assert_true(sair_file_save("saved", "text", 4, NULL));
  assert_true(was_heard && was_in_place);
  assert_int_equal(unlink("saved"), 0);
}

static void a_signal_that_the_caller_blocks_stays_blocked(void **state) {
  (void)state;
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGTERM);
  pthread_sigmask(SIG_SETMASK, &blocked, NULL);
  assert_true(sair_file_save("saved", "text", 4, NULL));
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  assert_true(sigismember(&blocked, SIGTERM) && !sigismember(&blocked, SIGHUP));
  assert_int_equal(unlink("saved"), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(an_interrupt_waits_until_the_file_is_in_place),
      cmocka_unit_test(a_signal_that_the_caller_blocks_stays_blocked),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
