// Files that get passed for a program by mistake. Their first bytes give them away.
#include "frontend/mlir/grammar/grammar.h"

#include <string.h>

#define NOT_A_PROGRAM(what) what ", and not the text of a program"

static const char utf_16[] = "UTF-16 text; save the file as UTF-8";

static const struct {
  const char *magic, *description;
} formats[] = {
    {"ML\xEFR", "MLIR bytecode; 'mlir-opt FILE' prints it as text"},
    {"\x93NUMPY", NOT_A_PROGRAM("a NumPy array")},
    {"PK\x03\x04", NOT_A_PROGRAM("a NumPy or other zip archive")},
    {"\x1F\x8B", NOT_A_PROGRAM("a gzip file")},
    {"\177ELF", NOT_A_PROGRAM("compiled code")},
    {"BC\xC0\xDE", NOT_A_PROGRAM("LLVM bitcode")},
    {"\xFF\xFE", utf_16},
    {"\xFE\xFF", utf_16},
};

static const char *describe_format(const Source *source) {
  for (int i = 0; i < COUNT_OF(formats); i++) {
    size_t size = strlen(formats[i].magic);
    if (source->size >= size && memcmp(source->text, formats[i].magic, size) == 0) return formats[i].description;
  }
  const char *bytes = source->text;
  bool alternates = source->size >= 4 && !bytes[0] != !bytes[1] && !bytes[0] == !bytes[2] && !bytes[1] == !bytes[3];
  return alternates ? utf_16 : NULL;
}

bool check_is_text(Context *context, const Source *source) {
  const char *description = describe_format(source);
  return !description || diag_error(context->diags, (Location){source, 1, 1}, "this is %s", description);
}
