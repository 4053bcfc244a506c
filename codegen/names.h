// Which names an object may define.
#pragma once

#include <stdbool.h>

// Whether an object file has another use for this name.
bool symbol_is_reserved(const char *name);
// Whether a definition under this name would replace one of the C library's, or of the compiler's own support.
bool symbol_is_in_c_library(const char *name);
