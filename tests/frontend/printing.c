// The functions that MLIR lowers `vector.print` to. Debian ships its runner without them.
#include <inttypes.h>
#include <stdio.h>

// NOLINTBEGIN(readability-identifier-naming)
void printI64(int64_t value) { printf("%" PRId64, value); }
void printU64(uint64_t value) { printf("%" PRIu64, value); }
void printF32(float value) { printf("%g", value); }
void printOpen(void) { printf("( "); }
void printClose(void) { printf(" )"); }
void printComma(void) { printf(", "); }
void printNewline(void) { printf("\n"); }
// NOLINTEND(readability-identifier-naming)
