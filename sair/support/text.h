// A string that grows in an arena.
//   Text text = {.arena = arena};
#pragma once

#include "sair/support/arena.h"

#include <stdarg.h>

typedef struct {
  Arena *arena;
  char *chars;
  size_t size, capacity;
} Text;

void text_add_bytes(Text *text, const char *bytes, size_t size);
void text_add(Text *text, const char *string);
__attribute__((format(printf, 2, 3))) void text_printf(Text *text, const char *format, ...);
__attribute__((format(printf, 2, 0))) void text_vprintf(Text *text, const char *format, va_list arguments);

static inline const char *text_string(const Text *text) { return text->chars ? text->chars : ""; }
