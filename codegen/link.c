// Links what LLVM has written, in two steps.
//
// An object gets the functions of embedded/ that it calls, so that users link no library of ours. That does what `ld -r
// --gc-sections` would, in microseconds and with no linker at hand. Each function and variable of the library has a
// section of its own, so no code is moved or patched: the sections that relocations reach are appended to those of the
// object, and the symbols of both are numbered anew.
//
// A shared library is then linked by the system's C compiler. Its files exist only in memory, and the linker reaches
// them through /proc, so nothing is left to remove however the process ends.
#include "codegen/backend.h"

#include <assert.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
  const char *bytes;
  const Elf64_Shdr *sections;
  const Elf64_Sym *symbols;
  const char *names; // LLVM keeps the names of sections and of symbols in one table.
  int section_count, symbol_count;
  uint32_t *section_numbers, *symbol_numbers; // Their numbers in the result; 0 for what is left out.
} ElfInput;

typedef struct {
  Elf64_Shdr header;
  const void *contents;
} ElfSection;

typedef struct {
  Arena *arena;
  ElfInput object, library;
  const char *prefix;
  int symbol_table; // Its number among the sections.
  bool *is_needed; // By symbol of the library.
  VEC(ElfSection) sections;
  VEC(Elf64_Sym) symbols;
  Text names;
} ObjectJoiner;

static const void *contents_of(const ElfInput *in, int section) { return in->bytes + in->sections[section].sh_offset; }
static bool is_local(const Elf64_Sym *symbol) { return ELF64_ST_BIND(symbol->st_info) == STB_LOCAL; }

static ElfInput read_input(Arena *arena, const Elf64_Ehdr *header) {
  const char *bytes = (const char *)header;
  ElfInput in = {bytes, (const void *)(bytes + header->e_shoff), .section_count = header->e_shnum};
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

static uint32_t add_name(ObjectJoiner *j, const char *prefix, const char *name) {
  size_t start = j->names.size;
  text_add(&j->names, prefix);
  text_add_bytes(&j->names, name, strlen(name) + 1);
  return (uint32_t)start;
}

// Joining sections

static void add_section(ObjectJoiner *j, ElfInput *in, int index) {
  ElfSection section = {in->sections[index], contents_of(in, index)};
  section.header.sh_name = add_name(j, "", in->names + section.header.sh_name);
  in->section_numbers[index] = j->sections.count;
  VEC_PUSH(j->arena, &j->sections, section);
}

// The library's symbol that defines this undefined symbol of the object, or 0.
static int definition_of(const ObjectJoiner *j, const Elf64_Sym *symbol) {
  const ElfInput *library = &j->library;
  const char *name = j->object.names + symbol->st_name;
  size_t skipped = strlen(j->prefix);
  if (symbol->st_shndx != SHN_UNDEF || strncmp(name, j->prefix, skipped) != 0) return 0;
  for (int i = 1; i < library->symbol_count; i++)
    if (!is_local(&library->symbols[i]) && !strcmp(library->names + library->symbols[i].st_name, name + skipped))
      return i;
  return 0;
}

static void need_symbol(ObjectJoiner *j, size_t symbol) {
  ElfInput *library = &j->library;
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

static void choose_sections(ObjectJoiner *j) {
  for (int i = 0; i < j->object.section_count; i++) {
    if (j->object.sections[i].sh_type == SHT_SYMTAB) j->symbol_table = i;
    add_section(j, &j->object, i);
  }
  for (int i = 1; i < j->object.symbol_count; i++) need_symbol(j, definition_of(j, &j->object.symbols[i]));
}

// Joining symbols

static void add_symbol(ObjectJoiner *j, ElfInput *in, int index, Elf64_Sym symbol, const char *prefix) {
  if (symbol.st_name) symbol.st_name = add_name(j, prefix, in->names + symbol.st_name);
  in->symbol_numbers[index] = j->symbols.count;
  VEC_PUSH(j->arena, &j->symbols, symbol);
}

static void add_local_symbols(ObjectJoiner *j) {
  ElfInput *object = &j->object, *library = &j->library;
  for (int i = 0; i < object->symbol_count; i++)
    if (is_local(&object->symbols[i])) add_symbol(j, object, i, object->symbols[i], "");
  for (int i = 1; i < library->symbol_count; i++) {
    Elf64_Sym symbol = library->symbols[i];
    if (symbol.st_shndx >= library->section_count || !library->section_numbers[symbol.st_shndx]) continue;
    symbol.st_shndx = library->section_numbers[symbol.st_shndx];
    symbol.st_info = ELF64_ST_INFO(STB_LOCAL, ELF64_ST_TYPE(symbol.st_info));
    symbol.st_other = STV_DEFAULT;
    bool is_marker = strchr("$.", library->names[symbol.st_name]); // AArch64's marker of code or data, or a label.
    add_symbol(j, library, i, symbol, is_marker ? "" : j->prefix);
  }
}

// The weights are the last section. On x86, one that is too large to lie between the code and its data is marked as
// large.
static void add_weights(ObjectJoiner *j, int64_t bytes, bool is_x86) {
  enum { SECTION_IS_LARGE = 0x10000000, LARGE_BYTES = 256 << 20 };
  bool is_large = is_x86 && bytes > LARGE_BYTES;
  Elf64_Shdr header = {add_name(j, is_large ? ".lrodata." : ".rodata.", WEIGHTS_SYMBOL), SHT_PROGBITS,
                       SHF_ALLOC | (is_large ? SECTION_IS_LARGE : 0), .sh_size = bytes, .sh_addralign = BLOB_ALIGNMENT};
  for (int i = 1; i < j->object.symbol_count; i++) {
    Elf64_Sym symbol = {j->object.symbols[i].st_name, ELF64_ST_INFO(STB_LOCAL, STT_OBJECT),
                        .st_shndx = j->sections.count, .st_size = bytes};
    if (!strcmp(j->object.names + symbol.st_name, WEIGHTS_SYMBOL)) add_symbol(j, &j->object, i, symbol, "");
  }
  VEC_PUSH(j->arena, &j->sections, (ElfSection){header, NULL});
}

// The new number of the object's import of this name, or 0 if it has none.
static uint32_t number_of_import(const ElfInput *object, const char *name) {
  for (int i = 1; i < object->symbol_count; i++)
    if (object->symbols[i].st_shndx == SHN_UNDEF && !strcmp(object->names + object->symbols[i].st_name, name))
      return object->symbol_numbers[i];
  return 0;
}

static void add_global_symbols(ObjectJoiner *j) {
  ElfInput *object = &j->object, *library = &j->library;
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

static void renumber_relocations(ObjectJoiner *j, const ElfInput *in) {
  for (int i = 0; i < in->section_count; i++) {
    if (in->sections[i].sh_type != SHT_RELA || !in->section_numbers[i]) continue;
    ElfSection *section = &j->sections.items[in->section_numbers[i]];
    int64_t count = (int64_t)(section->header.sh_size / sizeof(Elf64_Rela));
    Elf64_Rela *relocations = ARENA_COPY(j->arena, Elf64_Rela, section->contents, count);
    for (Elf64_Rela *r = relocations; r < relocations + count; r++)
      r->r_info = ELF64_R_INFO(in->symbol_numbers[ELF64_R_SYM(r->r_info)], ELF64_R_TYPE(r->r_info));
    section->contents = relocations;
    section->header.sh_link = j->symbol_table;
    section->header.sh_info = in->section_numbers[section->header.sh_info];
  }
}

// Writing the joined object

enum { FILE_ALIGNMENT = 8 }; // For the tables. A linker copies the rest to where it has to lie.

static uint64_t padded_size(const ElfSection *section) {
  return section->header.sh_type == SHT_NOBITS ? 0 : round_up((int64_t)section->header.sh_size, FILE_ALIGNMENT);
}

static void write_file(ObjectJoiner *j, Elf64_Ehdr header, Text *out) {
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

static void set_contents(ElfSection *section, const void *contents, size_t size) {
  section->contents = contents;
  section->header.sh_size = size;
}

void link_objects(Arena *arena, const Text *object, const void *library, const char *prefix, int64_t weights_bytes,
                  Text *out) {
  Elf64_Ehdr *header =
      memcpy(arena_alloc(arena, (int64_t)object->size, 1, FILE_ALIGNMENT), object->chars, object->size);
  ObjectJoiner j = {arena, read_input(arena, header), read_input(arena, library), prefix, .names = {.arena = arena}};
  j.is_needed = ARENA_NEW(arena, bool, j.library.symbol_count);
  choose_sections(&j);
  add_local_symbols(&j);
  if (weights_bytes) add_weights(&j, weights_bytes, header->e_machine == EM_X86_64);
  ElfSection *symbol_table = &j.sections.items[j.symbol_table];
  symbol_table->header.sh_info = j.symbols.count;
  add_global_symbols(&j);
  renumber_relocations(&j, &j.object);
  renumber_relocations(&j, &j.library);
  set_contents(symbol_table, j.symbols.items, j.symbols.count * sizeof(Elf64_Sym));
  set_contents(&j.sections.items[header->e_shstrndx], j.names.chars, j.names.size);
  write_file(&j, *header, out);
}

// Shared libraries

typedef struct {
  int object, script, library, log;
} LinkerFiles;

static void close_files(void *data) {
  const LinkerFiles *files = data;
  close(files->object);
  close(files->script);
  close(files->library);
  close(files->log);
}

// The descriptor is never that of standard input, output or error, which the process may have closed, and which the
// linker gets anew.
static int create_file(void) {
  int first = memfd_create("sair", MFD_CLOEXEC);
  if (first < 0) return -1;
  int file = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(first);
  return file;
}

static const LinkerFiles *create_files(Arena *arena) {
  LinkerFiles *files = ARENA_COPY(arena, LinkerFiles, &((LinkerFiles){-1, -1, -1, -1}), 1);
  arena_on_destroy(arena, close_files, files);
  *files = (LinkerFiles){create_file(), create_file(), create_file(), create_file()};
  return files->object >= 0 && files->script >= 0 && files->library >= 0 && files->log >= 0 ? files : NULL;
}

static bool write_piece(int file, FilePiece piece) {
  ssize_t count = 0;
  for (size_t done = 0; count >= 0 && done < piece.size; done += count)
    count = write(file, piece.bytes + done, piece.size - done);
  return count >= 0;
}

static void unmap(void *data) {
  const FilePiece *piece = data;
  if (piece->size) munmap((void *)piece->bytes, piece->size);
}

// The result is empty if the file cannot be mapped.
static FilePiece map_file(Arena *arena, int file) {
  FilePiece *piece = ARENA_NEW(arena, FilePiece, 1);
  arena_on_destroy(arena, unmap, piece);
  off_t size = lseek(file, 0, SEEK_END);
  void *bytes = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  return *piece = bytes == MAP_FAILED ? (FilePiece){"", 0} : (FilePiece){bytes, size};
}

// Returns an `errno` if the command cannot start.
static int run_linker(const char *const *command, const LinkerFiles *files, bool *succeeded) {
  const int inherited[][2] = {{files->object, files->object},
                              {files->script, files->script},
                              {files->library, files->library},
                              {files->log, STDOUT_FILENO},
                              {files->log, STDERR_FILENO}};
  posix_spawn_file_actions_t actions;
  int error = posix_spawn_file_actions_init(&actions);
  for (int i = 0; !error && i < COUNT_OF(inherited); i++)
    error = posix_spawn_file_actions_adddup2(&actions, inherited[i][0], inherited[i][1]);
  pid_t child;
  if (!error) error = posix_spawnp(&child, command[0], &actions, NULL, (char *const *)command, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error) return error;
  int status = 0; // It stays 0 if the process ignores its children; an empty library then shows a failure.
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  *succeeded = status == 0;
  return 0;
}

static const char *const *link_command(Arena *arena, const Target *target, bool has_externals,
                                       const LinkerFiles *files) {
  const char *command[10] = {target_is_host_architecture(target) ? "cc" : target->architecture->cross_linker,
                             "-shared",
                             "-fuse-ld=bfd", // Other linkers make a file beside their output.
                             arena_printf(arena, "/proc/self/fd/%d", files->object),
                             arena_printf(arena, "-o/proc/self/fd/%d", files->library),
                             arena_printf(arena, "-Wl,--version-script=/proc/self/fd/%d", files->script),
                             "-Wl,-Bsymbolic-functions,--as-needed",
                             "-lm"};
  int count = 8;
  if (!has_externals) command[count++] = "-Wl,-z,defs";
  return ARENA_COPY(arena, const char *, command, count + 1);
}

static bool link_in(Context *context, Arena *scratch, const Target *target, bool has_externals,
                    const FilePieces *object, FilePieces *out) {
  static const char script[] = "{ local: __start_*; };"; // The linker lists the start of a section, even a hidden one.
  const Location nowhere = {0};
  Diagnostics *diags = context->diags;
  const LinkerFiles *files = create_files(scratch);
  bool is_written = files && write_piece(files->script, (FilePiece){script, strlen(script)});
  VEC_EACH (piece, *object) is_written = is_written && write_piece(files->object, *piece);
  if (!is_written)
    return diag_error(diags, nowhere, "cannot write a temporary file for the linker: %s", strerror(errno));
  const char *const *command = link_command(scratch, target, has_externals, files);
  bool succeeded = false;
  int error = run_linker(command, files, &succeeded);
  if (error)
    return diag_error(diags, nowhere, "cannot run '%s', which links shared libraries: %s", command[0], strerror(error));
  VEC_PUSH(context->arena, out, map_file(context->arena, files->library));
  if (succeeded && VEC_LAST(*out).size) return true;
  FilePiece log = map_file(scratch, files->log);
  return diag_error(diags, nowhere, "'%s' could not link the shared library:\n%.*s", command[0], (int)log.size,
                    log.bytes);
}

bool link_shared_library(Context *context, const Target *target, bool has_externals, const FilePieces *object,
                         FilePieces *out) {
  Arena *scratch = arena_child(context->arena);
  bool succeeded = link_in(context, scratch, target, has_externals, object, out);
  arena_destroy(scratch);
  return succeeded;
}
