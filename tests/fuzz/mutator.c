// Programs whose syntax is whole but whose meaning is damaged, through the whole compiler. Random bytes seldom pass the
// parser, so this mutator swaps a token for another of its kind, or moves whole lines. Nothing is run.
#include <ctype.h>
#include <sair.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef struct {
  char *bytes;
  size_t size, capacity;
  unsigned seed;
} Sample;

typedef struct {
  const char *start;
  size_t size;
} Span;

// Words that can stand for each other.
static const char *const families[][12] = {
    {"0", "1", "2", "3", "7", "16", "17", "64", "257", "-1", "4294967296", "9223372036854775807"},
    {"d0", "d1", "d2", "d3", "none"},
    {"f16", "bf16", "f32", "f64"},
    {"i1", "i8", "i16", "i32", "i64", "index"},
    {"arith.addf", "arith.subf", "arith.mulf", "arith.divf", "arith.maximumf", "arith.minnumf", "math.powf"},
    {"arith.addi", "arith.subi", "arith.muli", "arith.divsi", "arith.remui", "arith.minsi", "arith.shli", "arith.xori"},
    {"sair.proj_last", "sair.proj_any"},
    {"memref.alloc", "memref.alloca"},
    {"unroll", "vectorize"},
    {"parallel", "reduction"},
    {"sum", "prod", "max", "min", "argmax"},
    {"+", "-", "*", "/"},
    {"c64", "c128"},
    {"old", "new"},
    {"if", "while"},
    {"re", "im", "abs"},
};

static size_t draw(Sample *sample, size_t count) { return (size_t)rand_r(&sample->seed) % count; }
static bool is_word(char c) { return isalnum((unsigned char)c) || c == '_' || c == '.' || c == '%'; }
static bool is_in_line(char c) { return c != '\n'; }
static Span span_of(const char *text) { return (Span){text, strlen(text)}; }
static bool spans_equal(Span a, Span b) { return a.size == b.size && memcmp(a.start, b.start, a.size) == 0; }

// The run of bytes that `belongs` around a position; just that byte, if it does not.
static Span span_at(const Sample *sample, size_t at, bool (*belongs)(char)) {
  size_t first = at, end = at + 1;
  if (belongs(sample->bytes[at])) {
    while (first && belongs(sample->bytes[first - 1])) first--;
    while (end < sample->size && belongs(sample->bytes[end])) end++;
  }
  return (Span){sample->bytes + first, end - first};
}

static Span draw_span(Sample *sample, bool (*belongs)(char)) {
  return span_at(sample, draw(sample, sample->size), belongs);
}

static bool replace(Sample *sample, Span old, Span new) {
  char copy[256];
  size_t at = old.start - sample->bytes;
  if (new.size > sizeof copy || sample->size - old.size + new.size > sample->capacity || spans_equal(old, new))
    return false;
  memcpy(copy, new.start, new.size);
  memmove(sample->bytes + at + new.size, old.start + old.size, sample->size - at - old.size);
  memcpy(sample->bytes + at, copy, new.size);
  sample->size += new.size - old.size;
  return true;
}

// A type or a size is written many times, and the program stays valid only if all change together.
static bool replace_everywhere(Sample *sample, const char *old, const char *new) {
  size_t size = strlen(old);
  for (size_t at = sample->size - size + 1; at--;)
    if (spans_equal((Span){sample->bytes + at, size}, span_of(old)) &&
        (!at || !strchr("0123456789bdfi%_", sample->bytes[at - 1])) &&
        (at + size == sample->size || !isdigit((unsigned char)sample->bytes[at + size])))
      replace(sample, (Span){sample->bytes + at, size}, span_of(new));
  return true;
}

static bool swap_within_family(Sample *sample) {
  Span token = draw_span(sample, is_word);
  char word[32] = {0};
  if (token.size >= sizeof word || memchr(token.start, 0, token.size)) return false;
  memcpy(word, token.start, token.size);
  for (size_t family = 0; family < COUNT_OF(families); family++) {
    size_t count = 0;
    bool is_member = family == 0 && strspn(word, "0123456789") == token.size;
    for (; count < COUNT_OF(families[0]) && families[family][count]; count++)
      is_member |= strcmp(word, families[family][count]) == 0;
    if (!is_member) continue;
    const char *other = families[family][draw(sample, count)];
    return draw(sample, 2) ? replace(sample, token, span_of(other)) : replace_everywhere(sample, word, other);
  }
  return false;
}

// Two SSA names, or two of the short names that loops and indices have.
static bool swap_names(Sample *sample) {
  Span old = draw_span(sample, is_word), new = draw_span(sample, is_word);
  bool are_short =
      old.size <= 2 && new.size <= 2 && isalpha((unsigned char)*old.start) && isalpha((unsigned char)*new.start);
  return (are_short || (*old.start == '%' && *new.start == '%')) && replace(sample, old, new);
}

static bool overwrite_line(Sample *sample) {
  Span old = draw_span(sample, is_in_line);
  return replace(sample, old, draw(sample, 2) ? draw_span(sample, is_in_line) : span_of(""));
}

// NOLINTNEXTLINE(readability-identifier-naming, readability-non-const-parameter)
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed) {
  Sample sample = {(char *)bytes, size, capacity, seed};
  bool (*const mutations[])(Sample *) = {swap_within_family, swap_within_family, swap_names, swap_names,
                                         overwrite_line};
  bool (*mutate)(Sample *) = mutations[draw(&sample, COUNT_OF(mutations))];
  for (int tries = 0; tries < 1000 && sample.size && !mutate(&sample);) tries++;
  return sample.size;
}

// A valid program may be refused, but no pass may break it.
static void expect_no_bug(SairError *error) {
  const char *message = error ? sair_error_message(error) : "";
  if (strstr(message, "internal error") || strstr(message, "a bug in the compiler")) {
    fputs(message, stderr);
    abort();
  }
  sair_error_free(error);
}

static void compile(const SairProgram *program, SairOptions options) {
  SairError *error = NULL;
  sair_kernel_free(sair_kernel_compile(program, &options, &error));
  expect_no_bug(error);
}

static void lower(const char *text, size_t size, SairOptions options) {
  const SairPass passes[] = {SAIR_CANONICALIZE,  SAIR_IMPORT_GML_ST, SAIR_IMPORT_LINALG,
                             SAIR_SCHEDULE_AUTO, SAIR_EMIT_LOOPS,    SAIR_OPTIMIZE_LOOPS};
  SairRewrite rewrite = {.text = text, .size = size, .passes = passes, .pass_count = COUNT_OF(passes)};
  SairError *error = NULL;
  free(sair_rewrite(&rewrite, &options, &error));
  expect_no_bug(error);
}

// The size of an input chooses its options. LLVM takes most of the time, so only some inputs go as far.
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) { // NOLINT(readability-identifier-naming)
  static const char *const cpus[] = {"znver4", "haswell", "x86-64"};
  SairProgram *program = sair_program_parse("input", (const char *)bytes, size, NULL);
  if (!program) return -1; // Not to be kept: further damage would seldom mend it.
  SairOptions options = {.verify_each = true, .strict_fp = size % 5 == 0, .threads = size % 7 < 2};
  compile(program, (SairOptions){.interpret = true});
  if (size % 2) {
    options.naive = size % 3 == 0;
    compile(program, options);
  } else {
    options.target = "x86_64-linux-gnu";
    options.cpu = cpus[size % 3];
    lower((const char *)bytes, size, options);
  }
  sair_program_free(program);
  return 0;
}
