#include "sair/support/text.h"

#include <stdio.h>
#include <string.h>

// Lengthens the text by `size` bytes and returns them. A zero byte follows.
static char *extend(Text *text, size_t size) {
  if (text->size + size >= text->capacity) {
    size_t capacity = 2 * (text->size + size) + 64;
    text->chars = memcpy(ARENA_NEW(text->arena, char, capacity), text_string(text), text->size);
    text->capacity = capacity;
  }
  text->size += size;
  text->chars[text->size] = '\0';
  return text->chars + text->size - size;
}

void text_add_bytes(Text *text, const char *bytes, size_t size) {
  if (size) memcpy(extend(text, size), bytes, size);
}

void text_add(Text *text, const char *string) { text_add_bytes(text, string, strlen(string)); }

void text_vprintf(Text *text, const char *format, va_list arguments) {
  va_list measured;
  va_copy(measured, arguments);
  size_t size = (size_t)vsnprintf(NULL, 0, format, measured);
  va_end(measured);
  vsnprintf(extend(text, size), size + 1, format, arguments);
}

void text_printf(Text *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(text, format, arguments);
  va_end(arguments);
}
