// Samples for the scheduler's rewrites: kernels in index notation whose operands are expressions, whose ranges are
// triangles, whose windows are padded, and whose axes merge. The data are small whole numbers, so sums are exact.
//   Y[i, j in 0..i + 1] = sum[k in 0..d]((i32(A[i, k]) - 2) * i32(B[max(j, k), min(j, k)]))
#include "tests/generator/sample.h"

#include <string.h>

typedef struct {
  Sample *sample;
  Random *random;
  const char *wide, *narrow; // The types of the output, and of the inputs.
  int64_t sizes['z' + 1];    // By their names, which are letters.
  bool is_static['z' + 1];
  Text text;
} Maker;

static const Type *type_named(Context *context, const char *name) {
  if (!strcmp(name, "bf16")) return type_float(context, TYPE_BF16);
  if (*name == 'f') return type_float(context, name[1] == '1' ? TYPE_F16 : name[1] == '3' ? TYPE_F32 : TYPE_F64);
  return type_integer(context, name[1] == '8' ? 8 : name[1] == '1' ? 16 : 32);
}

static const char *spell_size(const Maker *m, char name) {
  Arena *arena = m->text.arena;
  return m->is_static[(int)name] ? arena_printf(arena, "%d", (int)m->sizes[(int)name])
                                 : arena_printf(arena, "%c", name);
}

static void choose_size(Maker *m, char name, int most) {
  int64_t size = random_chance(m->random, 20) ? random_below(m->random, 5) : random_between(m->random, 1, most);
  m->sizes[(int)name] = size;
  m->is_static[(int)name] = size && random_chance(m->random, 25);
}

static void add_array(Maker *m, const char *name, const char *element, const char *sizes) {
  Arena *arena = m->text.arena;
  const Type *type = type_named(m->sample->context, element);
  Datum datum = {.rank = (int)strlen(sizes)};
  text_printf(&m->text, "%s%s: %s[", m->sample->arguments.count ? ", " : "", name, element);
  for (int dim = 0; dim < datum.rank; dim++) text_printf(&m->text, "%s%s", dim ? ", " : "", spell_size(m, sizes[dim]));
  text_add(&m->text, "]");
  int64_t count = 1;
  for (int dim = datum.rank - 1; dim >= 0; count *= datum.sizes[dim--]) {
    datum.sizes[dim] = m->sizes[(int)sizes[dim]];
    datum.strides[dim] = count;
  }
  datum.data = (char *)ARENA_NEW(arena, int64_t, count + 1);
  int least = *element == 'u' ? 0 : -3, most = type_is_integer(type) ? 120 : 4;
  for (int64_t i = 0; i < count; i++) {
    int value = random_between(m->random, least, most);
    scalar_store(type, datum.data + i * type_bytes(type),
                 type_is_float(type) ? scalar_from_double(type, value) : value);
  }
  VEC_PUSH(arena, &m->sample->arguments, datum);
}

// An element of a square array, converted and perhaps changed.
static void add_operand(Maker *m, char array, char row, char column, bool is_plain) {
  static const char *const reads[] = {"A[r, c]",
                                      "A[c, r]",
                                      "(A[r - 1, c] else 1)",
                                      "(A[r, c + 2] else 0)",
                                      "A[r / 2, c]",
                                      "A[max(r, c), min(r, c)]",
                                      "(A[r, r + c - 1] else 0)",
                                      "(A[0, 2 * r + c - 2] else 2)"};
  static const char *const changes[][2] = {{"", ""}, {"(", " - 2)"}, {"max(", ", 1)"}, {"abs(", ")"}};
  const char *read = reads[random_below(m->random, is_plain ? 2 : COUNT_OF(reads))];
  const char *const *change =
      changes[is_plain && random_chance(m->random, 70) ? 0 : random_below(m->random, COUNT_OF(changes))];
  text_printf(&m->text, "%s%s(", change[0], m->wide);
  for (; *read; read++)
    text_printf(&m->text, "%c", *read == 'A' ? array : *read == 'r' ? row : *read == 'c' ? column : *read);
  text_printf(&m->text, ")%s", change[1]);
}

static void add_range(Maker *m, char index, char outer, char size, bool is_triangle) {
  const char *end = spell_size(m, size);
  int shift = random_between(m->random, 0, 2);
  if (!is_triangle)
    text_printf(&m->text, "%c in 0..%s", index, end);
  else if (random_chance(m->random, 50))
    text_printf(&m->text, "%c in 0..%c + %d", index, outer, 1 - shift);
  else
    text_printf(&m->text, "%c in %c + %d..%s", index, outer, shift, end);
}

static void make_product(Maker *m) {
  choose_size(m, 'p', 34);
  m->sizes['q'] = random_between(m->random, 0, (int)m->sizes['p']);
  add_array(m, "A", m->narrow, "pp");
  add_array(m, "B", m->narrow, "pp");
  add_array(m, "Depth", "i8", "q");
  add_array(m, "Y", m->wide, "pp");
  int shape = random_below(m->random, 5);
  bool is_plain = random_chance(m->random, 45);
  text_add(&m->text, ") {\n  Y[i, ");
  add_range(m, 'j', 'i', 'p', shape == 0);
  text_printf(&m->text, "] = %s[", RANDOM_PICK(m->random, const char *, "sum", "sum", "sum", "max"));
  char outer = RANDOM_PICK(m->random, char, 'i', 'j');
  if (shape == 2)
    text_add(&m->text, "k");
  else
    add_range(m, 'k', outer, shape == 3 ? 'q' : 'p', shape == 1);
  text_add(&m->text, "](");
  for (int terms = RANDOM_PICK(m->random, int, 1, 1, 1, 2); terms--; text_add(&m->text, terms ? " + " : ")")) {
    add_operand(m, 'A', 'i', 'k', is_plain || shape == 2);
    text_add(&m->text, " * ");
    add_operand(m, 'B', 'j', 'k', is_plain);
  }
}

static void add_subscripts(Maker *m, const char *sizes) {
  for (const char *size = sizes; *size; size++)
    text_printf(&m->text, "%s%c", size == sizes ? "" : ", ", *size - 'a' + 'i');
}

// Some of the axes `abcd`, mostly in their order.
static void choose_axes(Maker *m, char *axes, int percent) {
  int count = 0;
  for (int axis = 0; axis < 4; axis++)
    if (random_chance(m->random, percent) || (axis == 3 && !count)) axes[count++] = (char)('a' + axis);
  axes[count] = 0;
  for (int turns = random_chance(m->random, 40) ? random_below(m->random, count) : 0; turns; turns--) {
    char first = axes[0];
    memmove(axes, axes + 1, count - 1);
    axes[count - 1] = first;
  }
}

// A contraction, a reduction, a permutation or a broadcast, in which neighbouring axes often stay together.
static void make_contraction(Maker *m) {
  char axes[3][5];
  for (int axis = 0; axis < 4; axis++) choose_size(m, (char)('a' + axis), 7);
  for (int i = 0; i < 3; i++) choose_axes(m, axes[i], i ? 65 : 100);
  add_array(m, "A", m->narrow, axes[0]);
  add_array(m, "B", m->narrow, axes[1]);
  add_array(m, "Y", m->wide, axes[2]);
  char reduced[5] = "";
  for (int axis = 0, count = 0; axis < 4; axis++)
    if (!strchr(axes[2], 'a' + axis)) reduced[count++] = (char)('a' + axis);
  text_add(&m->text, ") {\n  Y[");
  add_subscripts(m, axes[2]);
  text_printf(&m->text, "] = %s", *reduced ? RANDOM_PICK(m->random, const char *, "sum[", "sum[", "max[") : "");
  add_subscripts(m, reduced);
  text_printf(&m->text, "%s(%s(A[", *reduced ? "]" : "", m->wide);
  add_subscripts(m, axes[0]);
  bool divides = random_chance(m->random, 30);
  text_printf(&m->text, "]) * %s(%s(B[", divides ? "" : "abs", m->wide);
  add_subscripts(m, axes[1]);
  text_printf(&m->text, "])%s))", divides ? " / 2" : "");
}

// A stencil, a convolution or a scan over the pixels of an image.
static void make_image(Maker *m) {
  static const char *const statements[] = {
      "Y[y in 0..H - 1, x in 0..W - 2, z] = T(A[y + 1, x, z]) + 2 * T(A[y, x + 2, z])",
      "Y[y in 1..H, x, z] = T(A[y - 1, x, z]) - T(A[y, x, z])",
      "Y[y, x, z] = T(A[y, x, z]) + (T(A[y + 1, x, z] else 3))",
      "Y[y, x, z] = T(A[y, x, z]) + (Y[y - 1, x, z] else 0)",
      "Y[y, x, z] = max[r in 0..3, s in 0..3](T(A[y + r - 1, 2 * x + s - 1, z] else 1))",
      "Y[y, x, z] = sum[r in 0..2, s in 0..3, l](T(A[y + r, x + s - 1, l] else 0) * T(B[z, l]))"};
  choose_size(m, 'h', 6);
  choose_size(m, 'w', 20);
  choose_size(m, 'c', 5);
  add_array(m, "A", m->narrow, "hwc");
  add_array(m, "B", m->narrow, "cc");
  add_array(m, "Y", m->wide, "hwc");
  text_add(&m->text, ") {\n  ");
  for (const char *next = statements[random_below(m->random, COUNT_OF(statements))]; *next; next++)
    if (*next == 'T' || *next == 'H' || *next == 'W')
      text_add(&m->text, *next == 'T' ? m->wide : spell_size(m, *next == 'H' ? 'h' : 'w'));
    else
      text_add_bytes(&m->text, next, 1);
}

void sample_make_kernel(Sample *sample) {
  static const char *const types[][2] = {{"f32", "f32"},  {"f32", "f32"}, {"f64", "f64"}, {"f32", "f16"},
                                         {"f32", "bf16"}, {"f64", "i8"},  {"i32", "i32"}, {"i32", "i8"},
                                         {"i32", "u8"},   {"i32", "i16"}};
  if (random_chance(&sample->random, 45)) {
    (random_chance(&sample->random, 50) ? sample_make_stores : sample_make_recurrence)(sample);
    return;
  }
  Context *context = sample->context;
  const char *const *pair = types[random_below(&sample->random, COUNT_OF(types))];
  Maker m = {sample, &sample->random, pair[0], pair[1], .text = {.arena = context->arena}};
  text_add(&m.text, "def main(");
  int kind = random_below(m.random, 5);
  (kind < 2 ? make_product : kind < 4 ? make_contraction : make_image)(&m);
  text_add(&m.text, "\n}\n");
  sample_parse_notation(sample, &m.text);
}
