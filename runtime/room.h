// The `reserved` words of the public structs. A later version takes its new fields from them, and gives zero the
// meaning that programs built before then expect. So anything but zero asks for what this version cannot do.
#pragma once

#include "runtime/error.h"

static inline bool room_is_empty(const uint64_t *room, size_t bytes) {
  uint64_t bits = 0;
  for (size_t i = 0; i < bytes / sizeof *room; i++) bits |= room[i];
  return !bits;
}

static inline bool room_check(const uint64_t *room, size_t bytes, const char *name, SairError **error) {
  return room_is_empty(room, bytes) ||
         fail_at(error, NOWHERE, "a %s was not zeroed, or sets a field that libsair %s does not have yet", name,
                 sair_version());
}
