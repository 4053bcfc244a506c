// The library's link sends here each destructor that its parts would register for `exit`; see CMakeLists.txt.

// NOLINTNEXTLINE(readability-identifier-naming): the linker looks for this name.
int __wrap___cxa_atexit(void (*destructor)(void *), void *object, void *library) {
  (void)destructor, (void)object, (void)library;
  return 0;
}
