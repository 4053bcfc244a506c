// Which names an object may define.
#pragma once

#include <stdbool.h>

// Whether an object file has another use for this name.
bool symbol_is_reserved(const char *name);
// Whether a definition under this name would replace one of the C library's, or of the compiler's own support.
bool symbol_is_in_c_library(const char *name);

static inline bool is_alphanumeric(char c) { return (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z'); }
// Whether it has only letters, digits and `_`.
bool is_word(const char *name);
// Whether a header can declare a function of this name, whatever else C, C++ and their library declare.
bool name_is_free_in_c(const char *name);
