// Which names an object may define, and a header may declare. A user's function may be called anything, such as `exp`
// or `class`, but its symbol must not replace one of the C library's, nor its declaration break a C or C++ compiler.
#include "codegen/backend.h"

#include <dlfcn.h>
#include <string.h>

bool list_has(const char *list, const char *word, size_t size) {
  for (const char *item = list;; item++) {
    size_t length = strcspn(item, " ,");
    if (length == size && !memcmp(item, word, size)) return true;
    item += length;
    if (!*item) return false;
  }
}

// Sections and the assembler's labels begin with a dot, and a linker takes what follows `@` for a version.
bool symbol_is_reserved(const char *name) {
  return *name == '.' || strchr(name, '@') || !strncmp(name, "sair.", 5) || !strcmp(name, "_GLOBAL_OFFSET_TABLE_");
}

// Whether this is a function of C23's <math.h>, which an object may meet in a later C library than this machine's.
static bool is_recent_math(const char *name) {
  static const char functions[] = "acospi asinpi atan2pi atanpi compoundn cospi exp10m1 exp2m1 log10p1 log2p1 logp1 "
                                  "pown powr rootn rsqrt sinpi tanpi";
  size_t size = strlen(name);
  return list_has(functions, name, size) ||
         (size && strchr("fl", name[size - 1]) && list_has(functions, name, size - 1));
}

bool symbol_is_in_c_library(const char *name) {
  // `dlsym` does not find what is linked statically, what the linker defines, or what came after glibc 2.36.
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

const char *c_name_for_file(Arena *arena, const char *path) {
  enum { MOST_NAME_BYTES = 200 };
  const char *start = strrchr(path, '/') ? strrchr(path, '/') + 1 : path, *dot = strrchr(start, '.');
  Text name = {.arena = arena};
  for (const char *at = start; *at && at != dot && name.size < MOST_NAME_BYTES; at++) {
    if (is_alphanumeric(*at))
      text_add_bytes(&name, at, 1);
    else if (name.size && name.chars[name.size - 1] != '_')
      text_add(&name, "_");
  }
  if (name.size && name.chars[name.size - 1] == '_') name.chars[--name.size] = '\0';
  if (!name.size) return "model";
  if (name_is_free_in_c(name.chars)) return name.chars;
  const char *prefixed = arena_printf(arena, "model_%s", name.chars);
  return name_is_free_in_c(prefixed) ? prefixed : arena_printf(arena, "%s_model", prefixed);
}
