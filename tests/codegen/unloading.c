// Loads a threaded library with a large temporary, calls it and unloads it, again and again. Nothing may be left.
#include <assert.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 1 << 20 };

static long status_field(const char *name) {
  char line[256];
  long value = -1;
  FILE *file = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, file))
    if (!strncmp(line, name, strlen(name))) value = strtol(line + strlen(name), NULL, 10);
  fclose(file);
  return value;
}

int main(int count, char **words) {
  assert(count == 2);
  alarm(60);
  long resident = status_field("VmRSS:");
  for (int round = 0; round < 20; round++) {
    void *library = dlopen(words[1], RTLD_NOW);
    long (*last)(long) = (long (*)(long))dlsym(library, "last");
    assert(last(COUNT) == COUNT - 1 && status_field("Threads:") >= 3);
    dlclose(library);
    assert(!dlopen(words[1], RTLD_NOW | RTLD_NOLOAD));
  }
  while (status_field("Threads:") > 1) usleep(1000); // A thread is counted for a moment after it is joined.
  assert(status_field("VmRSS:") - resident < COUNT * 8 / 1024);
  int status = 0;
  assert(!fork() || (wait(&status) > 0 && status == 0));
}
