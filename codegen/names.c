#include "codegen/names.h"

#include "codegen/words.h"

#include <dlfcn.h>

// Sections and the assembler's labels begin with a dot, and a linker takes what follows `@` for a version.
bool symbol_is_reserved(const char *name) {
  return *name == '.' || strchr(name, '@') || !strncmp(name, "sair.", 5) || !strcmp(name, "_GLOBAL_OFFSET_TABLE_");
}

// A function of C23's <math.h>, which an object may meet in a later C library than this machine's.
static bool is_recent_math(const char *name) {
  static const char functions[] = "acospi asinpi atan2pi atanpi compoundn cospi exp10m1 exp2m1 log10p1 log2p1 logp1 "
                                  "pown powr rootn rsqrt sinpi tanpi";
  size_t size = strlen(name);
  return list_has(functions, name, size) ||
         (size && strchr("fl", name[size - 1]) && list_has(functions, name, size - 1));
}

bool symbol_is_in_c_library(const char *name) {
  // What is linked statically, what the linker defines, and what came after glibc 2.36.
  static const char unlisted[] = "_DYNAMIC _IO_stdin_used _edata _end _etext _fini _init _start at_quick_exit atexit "
                                 "data_start free_aligned_sized free_sized memalignment memset_explicit pthread_atfork "
                                 "sched_getattr sched_setattr strlcat strlcpy uabs ulabs ullabs wcslcat wcslcpy";
  if (!strncmp(name, "__", 2) || list_has(unlisted, name, strlen(name)) || is_recent_math(name)) return true;
  void *library = dlopen("libm.so.6", RTLD_LAZY); // It brings libc along.
  bool is_found = library && dlsym(library, name);
  if (library) dlclose(library);
  return is_found;
}

bool is_word(const char *name) {
  while (is_alphanumeric(*name) || *name == '_') name++;
  return !*name;
}

bool name_is_free_in_c(const char *name) {
  static const char reserved[] =
      "alignas alignof alloca and and_eq asm assert atexit auto bitand bitor bool break case catch char class co_await "
      "co_return co_yield compl complex concept const const_cast consteval constexpr constinit continue decltype "
      "default delete do double dynamic_cast else enum errno explicit export extern false float for fpclassify friend "
      "goto if imaginary inline int isfinite isgreater isgreaterequal isless islessequal islessgreater isnormal "
      "isunordered linux long main mutable namespace new noexcept noreturn not not_eq nullptr offsetof operator or "
      "or_eq private protected public register reinterpret_cast requires restrict return short signbit signed sizeof "
      "static static_assert static_cast std struct switch template this thread_local throw true try typedef typeid "
      "typename typeof typeof_unqual union unix unsigned using va_arg va_copy va_end va_list va_start virtual void "
      "volatile while xor xor_eq";
  size_t size = strlen(name);
  if (!is_word(name) || !is_alphanumeric(*name) || *name <= '9' || list_has(reserved, name, size)) return false;
  bool may_be_macro = !strpbrk(name, "abcdefghijklmnopqrstuvwxyz");
  bool may_be_type = size > 2 && !strcmp(name + size - 2, "_t");
  return !may_be_macro && !may_be_type && strncasecmp(name, "sair", 4) != 0 && !symbol_is_in_c_library(name);
}
