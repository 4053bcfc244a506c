// LLVM's own reader needs an aligned copy of the object, and may be asked for the size of common symbols only.
#include "runtime/symbols.h"

#include <elf.h>
#include <string.h>

static Elf64_Shdr section_header(const Text *object, const Elf64_Ehdr *header, size_t index) {
  Elf64_Shdr section;
  memcpy(&section, object->chars + header->e_shoff + index * sizeof section, sizeof section);
  return section;
}

static Symbol read_symbol(const char *bytes, const char *names) {
  Elf64_Sym entry;
  memcpy(&entry, bytes, sizeof entry);
  const char *name = names + entry.st_name;
  bool is_undefined = entry.st_shndx == SHN_UNDEF;
  return (Symbol){name, entry.st_value, entry.st_size, .is_code = ELF64_ST_TYPE(entry.st_info) == STT_FUNC,
                  .is_import = is_undefined && strcmp(name, "_GLOBAL_OFFSET_TABLE_") != 0};
}

SymbolList object_symbols(Arena *arena, const Text *object) {
  Elf64_Ehdr header;
  memcpy(&header, object->chars, sizeof header);
  SymbolList symbols = {0};
  for (int i = 0; i < header.e_shnum; i++) {
    Elf64_Shdr table = section_header(object, &header, i);
    if (table.sh_type != SHT_SYMTAB) continue;
    const char *names = object->chars + section_header(object, &header, table.sh_link).sh_offset;
    for (size_t at = sizeof(Elf64_Sym); at < table.sh_size; at += sizeof(Elf64_Sym)) // The first entry is blank.
      VEC_PUSH(arena, &symbols, read_symbol(object->chars + table.sh_offset + at, names));
  }
  return symbols;
}
