// Does what `ld -r --gc-sections` would, in microseconds and with no linker at hand. Each function and variable of the
// library has a section of its own, so no code is moved or patched: the sections that relocations reach are appended
// to those of the object, and the symbols of both are numbered anew.
#include "codegen/objects.h"

#include "sair/support/support.h"

#include <assert.h>
#include <elf.h>
#include <string.h>

typedef struct {
  const char *bytes;
  const Elf64_Shdr *sections;
  const Elf64_Sym *symbols;
  const char *names; // LLVM keeps those of sections and of symbols in one table.
  int section_count, symbol_count;
  uint32_t *section_numbers, *symbol_numbers; // In the result; 0 for what is left out.
} Input;

typedef struct {
  Elf64_Shdr header;
  const void *contents;
} Section;

typedef struct {
  Arena *arena;
  Input object, library;
  const char *prefix;
  int symbol_table; // Its number among the sections.
  bool *is_needed; // By symbol of the library.
  VEC(Section) sections;
  VEC(Elf64_Sym) symbols;
  Text names;
} Joiner;

static const void *contents_of(const Input *in, int section) { return in->bytes + in->sections[section].sh_offset; }
static bool is_local(const Elf64_Sym *symbol) { return ELF64_ST_BIND(symbol->st_info) == STB_LOCAL; }

static Input read_input(Arena *arena, const Elf64_Ehdr *header) {
  const char *bytes = (const char *)header;
  Input in = {bytes, (const void *)(bytes + header->e_shoff), .section_count = header->e_shnum};
  in.names = contents_of(&in, header->e_shstrndx);
  for (int i = 0; i < in.section_count; i++) {
    if (in.sections[i].sh_type != SHT_SYMTAB) continue;
    assert(in.sections[i].sh_link == header->e_shstrndx);
    in.symbols = contents_of(&in, i);
    in.symbol_count = (int)(in.sections[i].sh_size / sizeof(Elf64_Sym));
  }
  in.section_numbers = ARENA_NEW(arena, uint32_t, in.section_count);
  in.symbol_numbers = ARENA_NEW(arena, uint32_t, in.symbol_count);
  return in;
}

static uint32_t add_name(Joiner *j, const char *prefix, const char *name) {
  size_t start = j->names.size;
  text_add(&j->names, prefix);
  text_add_bytes(&j->names, name, strlen(name) + 1);
  return (uint32_t)start;
}

// Sections

static void add_section(Joiner *j, Input *in, int index) {
  Section section = {in->sections[index], contents_of(in, index)};
  section.header.sh_name = add_name(j, "", in->names + section.header.sh_name);
  in->section_numbers[index] = j->sections.count;
  VEC_PUSH(j->arena, &j->sections, section);
}

// The library's symbol that this one of the object stands for, or 0.
static int definition_of(const Joiner *j, const Elf64_Sym *symbol) {
  const Input *library = &j->library;
  const char *name = j->object.names + symbol->st_name;
  size_t skipped = strlen(j->prefix);
  if (symbol->st_shndx != SHN_UNDEF || strncmp(name, j->prefix, skipped) != 0) return 0;
  for (int i = 1; i < library->symbol_count; i++)
    if (!is_local(&library->symbols[i]) && !strcmp(library->names + library->symbols[i].st_name, name + skipped))
      return i;
  return 0;
}

static void need_symbol(Joiner *j, size_t symbol) {
  Input *library = &j->library;
  uint32_t home = library->symbols[symbol].st_shndx;
  j->is_needed[symbol] = true;
  if (home == SHN_UNDEF || library->section_numbers[home]) return;
  add_section(j, library, (int)home);
  for (int i = 0; i < library->section_count; i++) {
    if (library->sections[i].sh_type != SHT_RELA || library->sections[i].sh_info != home) continue;
    add_section(j, library, i);
    const Elf64_Rela *relocations = contents_of(library, i);
    for (size_t r = 0; r < library->sections[i].sh_size / sizeof *relocations; r++)
      need_symbol(j, ELF64_R_SYM(relocations[r].r_info));
  }
}

static void choose_sections(Joiner *j) {
  for (int i = 0; i < j->object.section_count; i++) {
    if (j->object.sections[i].sh_type == SHT_SYMTAB) j->symbol_table = i;
    add_section(j, &j->object, i);
  }
  for (int i = 1; i < j->object.symbol_count; i++) need_symbol(j, definition_of(j, &j->object.symbols[i]));
}

// Symbols

static void add_symbol(Joiner *j, Input *in, int index, Elf64_Sym symbol, const char *prefix) {
  if (symbol.st_name) symbol.st_name = add_name(j, prefix, in->names + symbol.st_name);
  in->symbol_numbers[index] = j->symbols.count;
  VEC_PUSH(j->arena, &j->symbols, symbol);
}

static void add_local_symbols(Joiner *j) {
  Input *object = &j->object, *library = &j->library;
  for (int i = 0; i < object->symbol_count; i++)
    if (is_local(&object->symbols[i])) add_symbol(j, object, i, object->symbols[i], "");
  for (int i = 1; i < library->symbol_count; i++) {
    Elf64_Sym symbol = library->symbols[i];
    if (symbol.st_shndx >= library->section_count || !library->section_numbers[symbol.st_shndx]) continue;
    symbol.st_shndx = library->section_numbers[symbol.st_shndx];
    symbol.st_info = ELF64_ST_INFO(STB_LOCAL, ELF64_ST_TYPE(symbol.st_info));
    symbol.st_other = STV_DEFAULT;
    bool is_marker = strchr("$.", library->names[symbol.st_name]); // Of code or data on AArch64, or a label.
    add_symbol(j, library, i, symbol, is_marker ? "" : j->prefix);
  }
}

// The last section. One that is too large to lie between the code and its data is marked so.
static void add_weights(Joiner *j, int64_t bytes, bool is_x86) {
  enum { SECTION_IS_LARGE = 0x10000000, LARGE_BYTES = 256 << 20 };
  bool is_large = is_x86 && bytes > LARGE_BYTES;
  Elf64_Shdr header = {add_name(j, is_large ? ".lrodata." : ".rodata.", WEIGHTS_SYMBOL), SHT_PROGBITS,
                       SHF_ALLOC | (is_large ? SECTION_IS_LARGE : 0), .sh_size = bytes, .sh_addralign = BLOB_ALIGNMENT};
  for (int i = 1; i < j->object.symbol_count; i++) {
    Elf64_Sym symbol = {j->object.symbols[i].st_name, ELF64_ST_INFO(STB_LOCAL, STT_OBJECT),
                        .st_shndx = j->sections.count, .st_size = bytes};
    if (!strcmp(j->object.names + symbol.st_name, WEIGHTS_SYMBOL)) add_symbol(j, &j->object, i, symbol, "");
  }
  VEC_PUSH(j->arena, &j->sections, (Section){header, NULL});
}

// That of the object's symbol of this name, if both import it; otherwise 0.
static uint32_t number_of_import(const Input *object, const char *name) {
  for (int i = 1; i < object->symbol_count; i++)
    if (object->symbols[i].st_shndx == SHN_UNDEF && !strcmp(object->names + object->symbols[i].st_name, name))
      return object->symbol_numbers[i];
  return 0;
}

static void add_global_symbols(Joiner *j) {
  Input *object = &j->object, *library = &j->library;
  for (int i = 1; i < object->symbol_count; i++) {
    if (is_local(&object->symbols[i]) || object->symbol_numbers[i]) continue;
    object->symbol_numbers[i] = library->symbol_numbers[definition_of(j, &object->symbols[i])];
    if (!object->symbol_numbers[i]) add_symbol(j, object, i, object->symbols[i], "");
  }
  for (int i = 1; i < library->symbol_count; i++) {
    if (!j->is_needed[i] || library->symbols[i].st_shndx != SHN_UNDEF) continue;
    library->symbol_numbers[i] = number_of_import(object, library->names + library->symbols[i].st_name);
    if (!library->symbol_numbers[i]) add_symbol(j, library, i, library->symbols[i], "");
  }
}

static void renumber_relocations(Joiner *j, const Input *in) {
  for (int i = 0; i < in->section_count; i++) {
    if (in->sections[i].sh_type != SHT_RELA || !in->section_numbers[i]) continue;
    Section *section = &j->sections.items[in->section_numbers[i]];
    int64_t count = (int64_t)(section->header.sh_size / sizeof(Elf64_Rela));
    Elf64_Rela *relocations = ARENA_COPY(j->arena, Elf64_Rela, section->contents, count);
    for (Elf64_Rela *r = relocations; r < relocations + count; r++)
      r->r_info = ELF64_R_INFO(in->symbol_numbers[ELF64_R_SYM(r->r_info)], ELF64_R_TYPE(r->r_info));
    section->contents = relocations;
    section->header.sh_link = j->symbol_table;
    section->header.sh_info = in->section_numbers[section->header.sh_info];
  }
}

// The file

enum { FILE_ALIGNMENT = 8 }; // For the tables. A linker copies the rest to where it has to lie.

static uint64_t padded_size(const Section *section) {
  return section->header.sh_type == SHT_NOBITS ? 0 : round_up((int64_t)section->header.sh_size, FILE_ALIGNMENT);
}

static void write_file(Joiner *j, Elf64_Ehdr header, Text *out) {
  header.e_shnum = j->sections.count;
  header.e_shoff = sizeof header;
  text_add_bytes(out, (const char *)&header, sizeof header);
  uint64_t offset = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
  VEC_EACH (section, j->sections) {
    if (section->header.sh_type != SHT_NULL) section->header.sh_offset = offset;
    offset += padded_size(section);
    text_add_bytes(out, (const char *)&section->header, sizeof section->header);
  }
  VEC_EACH (section, j->sections) {
    if (!padded_size(section) || !section->contents) continue;
    text_add_bytes(out, section->contents, section->header.sh_size);
    text_add_bytes(out, (const char[FILE_ALIGNMENT]){0}, padded_size(section) - section->header.sh_size);
  }
}

static void set_contents(Section *section, const void *contents, size_t size) {
  section->contents = contents;
  section->header.sh_size = size;
}

void object_absorb(Arena *arena, const Text *object, const void *library, const char *prefix, int64_t weights_bytes,
                   Text *out) {
  Elf64_Ehdr *header =
      memcpy(arena_alloc(arena, (int64_t)object->size, 1, FILE_ALIGNMENT), object->chars, object->size);
  Joiner j = {arena, read_input(arena, header), read_input(arena, library), prefix, .names = {.arena = arena}};
  j.is_needed = ARENA_NEW(arena, bool, j.library.symbol_count);
  choose_sections(&j);
  add_local_symbols(&j);
  if (weights_bytes) add_weights(&j, weights_bytes, header->e_machine == EM_X86_64);
  Section *symbol_table = &j.sections.items[j.symbol_table];
  symbol_table->header.sh_info = j.symbols.count;
  add_global_symbols(&j);
  renumber_relocations(&j, &j.object);
  renumber_relocations(&j, &j.library);
  set_contents(symbol_table, j.symbols.items, j.symbols.count * sizeof(Elf64_Sym));
  set_contents(&j.sections.items[header->e_shstrndx], j.names.chars, j.names.size);
  write_file(&j, *header, out);
}
