// Lists of names, written as one string.
#pragma once

#include <stdbool.h>
#include <string.h>

// Whether the first `size` bytes of `word` are an item of `list`, whose items are separated by spaces or commas.
static inline bool list_has(const char *list, const char *word, size_t size) {
  for (const char *item = list;; item++) {
    size_t length = strcspn(item, " ,");
    if (length == size && !memcmp(item, word, size)) return true;
    item += length;
    if (!*item) return false;
  }
}
