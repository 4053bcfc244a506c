// LLVM calls `arc4random` to name temporary files, and glibc has that function only from 2.36 on. The wheel's library
// defines it privately, and so loads on older systems too.
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

uint32_t arc4random(void) {
  uint32_t bits = 0;
  return getrandom(&bits, sizeof bits, 0) == sizeof bits ? bits : (uint32_t)random();
}
