// Samples whose floats round: a random formula in index notation, stored, converted or summed, on data that cancels,
// repeats or spans every magnitude. The sample says which values each element of its output may take.
//   Y[j] = sum[i in 0..m](sqrt(A[i, j] * s - s * B[i, j]))      where B is a copy of A
#include "frontend/frontend.h"
#include "lowering/raise/raise.h"
#include "tests/generator/sample.h"

#include <string.h>

// Roundings between a term and its sum: 1e-5 in `f32`; and the length of a BLAS's blocks.
enum { SUM_ROUNDINGS = 167 };

// The arguments but the output. The first three leaves have twins, which hold the same values in another way.
typedef enum {
  LEAF_A,
  LEAF_ROW,
  LEAF_LITERAL,
  LEAF_C,
  LEAF_COLUMN,
  LEAF_SCALAR,
  LEAF_PADDED,   // Every other element of a row of C, from before its start to beyond its end.
  LEAF_REPEATED, // Each element of a row of C, three times.
  LEAF_COUNT,
} Leaf;
static const double LITERAL = 1.25;

typedef enum {
  TERM_LEAF,
  TERM_BINARY,
  TERM_FUNCTION,
  TERM_TWINS, // E - E, where the second is spelled otherwise. That is exactly 0.
  TERM_GAP,   // max[k](E) - E, which is never negative.
} TermKind;

typedef struct Term {
  TermKind kind;
  Leaf leaf;
  OpKind binary;
  const char *function;
  const struct Term *operands[2];
} Term;

typedef enum { FORM_STORED, FORM_CONVERTED, FORM_ROWS, FORM_COLUMNS, FORM_TOTAL, FORM_PRODUCT } Form;

typedef struct {
  Sample *sample;
  Arena *arena;
  Random *random;
  const Type *type;
  int64_t m, n, p;
  Text text;
  double *leaves[LEAF_COUNT], *weights; // Each leaf as m × n values; and n × p.
} Formula;

static bool is_product(const Term *term) { return term->kind == TERM_BINARY && term->binary == OP_MULF; }
static bool adds(const Term *term) {
  return term->kind == TERM_BINARY && (term->binary == OP_ADDF || term->binary == OP_SUBF);
}

// Inside twins no product is added to anything, since only one of the two might be fused.
static const Term *random_term(Formula *f, int depth, bool is_twin, bool is_added) {
  Term *term = ARENA_NEW(f->arena, Term, 1);
  term->leaf = (Leaf)random_below(f->random, LEAF_COUNT);
  if (!depth || random_chance(f->random, 10)) return term;
  term->kind = RANDOM_PICK(f->random, TermKind, TERM_BINARY, TERM_BINARY, TERM_BINARY, TERM_BINARY, TERM_FUNCTION,
                           TERM_FUNCTION, TERM_TWINS, TERM_GAP);
  term->binary = RANDOM_PICK(f->random, OpKind, OP_ADDF, OP_SUBF, OP_MULF, OP_MULF, OP_MULF, OP_DIVF, OP_MAXIMUMF);
  if (is_twin && is_added && term->binary == OP_MULF) term->binary = OP_DIVF;
  if (is_twin && term->kind == TERM_GAP) term->kind = TERM_BINARY;
  const char *inline_function = random_function_name(random_below(f->random, 1000));
  term->function = RANDOM_PICK(f->random, const char *, "abs", "sqrt", inline_function, inline_function);
  is_twin |= term->kind == TERM_TWINS || term->kind == TERM_GAP;
  for (int i = 0; i <= (term->kind == TERM_BINARY); i++)
    term->operands[i] = random_term(f, depth - 1, is_twin, adds(term));
  return term;
}

static void spell_leaf(Formula *f, Leaf leaf, const char *column, bool as_twin) {
  if (as_twin && leaf <= LEAF_LITERAL)
    text_printf(&f->text, "%s[i, %s]", (const char *[]){"B", "Rows", "Literals"}[leaf], column);
  else if (leaf == LEAF_A || leaf == LEAF_C)
    text_printf(&f->text, "%s[i, %s]", leaf == LEAF_A ? "A" : "C", column);
  else if (leaf == LEAF_COLUMN)
    text_printf(&f->text, "Column[%s]", column);
  else if (leaf == LEAF_PADDED)
    text_printf(&f->text, "(C[i, 2 * %s - 3] else s)", column);
  else if (leaf == LEAF_REPEATED)
    text_printf(&f->text, "C[i, %s / 3]", column);
  else if (leaf == LEAF_LITERAL)
    text_printf(&f->text, "f%d(%g)", f->type->bits, LITERAL);
  else
    text_add(&f->text, leaf == LEAF_ROW ? "Row[i]" : "s");
}

static void spell(Formula *f, const Term *term, const char *column, bool as_twin) {
  static const char *const infixes[OP_KIND_COUNT] = {
      [OP_ADDF] = " + ", [OP_SUBF] = " - ", [OP_MULF] = " * ", [OP_DIVF] = " / ", [OP_MAXIMUMF] = ", "};
  if (term->kind == TERM_LEAF) {
    spell_leaf(f, term->leaf, column, as_twin);
    return;
  }
  bool is_binary = term->kind == TERM_BINARY, is_gap = term->kind == TERM_GAP;
  bool swaps = as_twin && is_binary && (op_infos[term->binary].traits & COMMUTES);
  if (term->kind == TERM_FUNCTION) text_add(&f->text, term->function);
  text_add(&f->text, is_binary && term->binary == OP_MAXIMUMF ? "max(" : is_gap ? "(max[k in 0..n](" : "(");
  spell(f, term->operands[swaps], is_gap ? "k" : column, as_twin);
  if (term->kind != TERM_FUNCTION) {
    text_add(&f->text, is_binary ? infixes[term->binary] : is_gap ? ") - " : " - ");
    spell(f, term->operands[is_binary && !swaps], column, as_twin != (term->kind == TERM_TWINS));
  }
  text_add(&f->text, ")");
}

static void evaluate_gaps(const Formula *f, Interval *x) {
  for (Interval *row = x; row < x + f->m * f->n; row += f->n) {
    Interval top = row[0];
    for (int64_t j = 1; j < f->n; j++) top = interval_binary(f->type, OP_MAXIMUMF, top, row[j]);
    for (int64_t j = 0; j < f->n; j++) {
      row[j] = interval_binary(f->type, OP_SUBF, top, row[j]);
      if (row[j].least < 0) row[j].least = 0;
    }
  }
}

// At each of the m × n points.
static Interval *evaluate(const Formula *f, const Term *term, bool is_added) {
  int64_t count = f->m * f->n;
  Interval *x = term->operands[0] ? evaluate(f, term->operands[0], adds(term)) : ARENA_NEW(f->arena, Interval, count);
  const Interval *y = term->operands[1] ? evaluate(f, term->operands[1], adds(term)) : NULL;
  if (term->kind == TERM_GAP) evaluate_gaps(f, x);
  for (int64_t i = 0; i < count; i++) {
    if (term->kind == TERM_LEAF) x[i] = interval_exactly(f->leaves[term->leaf][i]);
    if (term->kind == TERM_FUNCTION) x[i] = interval_function(f->type, term->function, x[i]);
    if (term->kind == TERM_TWINS)
      x[i] = interval_is_finite(x[i]) ? interval_exactly(0) : interval_binary(f->type, OP_SUBF, x[i], x[i]);
    if (y) x[i] = interval_binary(f->type, term->binary, x[i], y[i]);
    if (is_added && is_product(term)) x[i] = interval_unrounded(f->type, x[i]);
  }
  return x;
}

static double random_value(const Formula *f, int style) {
  Random *random = f->random;
  double value = 1 + ldexp(random_below(random, 1 << 26), -26);
  value += ldexp(random_below(random, 1 << 26), -52);
  if (style >= 3 && random_chance(random, 50)) value = -value;
  int most = f->type->kind == TYPE_F64 ? 1023 : 127;
  if (style == 4) value = ldexp(value, random_between(random, -40, 70));
  if (style == 5) value = ldexp(value, random_between(random, -most - f->type->bits / 2, most));
  if (style == 5 && random_chance(random, 3)) value = RANDOM_PICK(random, double, 0, -0.0, INFINITY, -INFINITY, NAN);
  return scalar_to_double(f->type, scalar_from_double(f->type, value));
}

// In styles 0 and 1 all values are equal. Later styles give positive values, both signs, many magnitudes, and anything.
static double *random_values(const Formula *f, int64_t count) {
  int style = random_below(f->random, 6);
  double *values = ARENA_NEW(f->arena, double, count);
  for (int64_t i = 0; i < count; i++) values[i] = i && style <= 1 ? values[0] : random_value(f, style);
  return values;
}

// As m × n values. Along a stride of 0 they repeat.
static double *spread(const Formula *f, const double *values, int row_stride, int column_stride) {
  double *all = ARENA_NEW(f->arena, double, f->m * f->n);
  for (int64_t i = 0; i < f->m * f->n; i++) all[i] = values[i / f->n * row_stride + i % f->n * column_stride];
  return all;
}

// `sizes` are names; null `values` are zeros.
static void add_array(Formula *f, const char *name, const Type *type, const char *sizes, const double *values) {
  Datum datum = {.rank = (int)strlen(sizes)};
  int64_t count = 1;
  text_printf(&f->text, ", %s: %c%d[", name, type_is_float(type) ? 'f' : 'i', type->bits);
  for (int dim = 0; dim < datum.rank; dim++) text_printf(&f->text, "%s%c", dim ? ", " : "", sizes[dim]);
  text_add(&f->text, "]");
  for (int dim = datum.rank - 1; dim >= 0; dim--) {
    datum.sizes[dim] = sizes[dim] == 'm' ? f->m : sizes[dim] == 'n' ? f->n : sizes[dim] == 'p' ? f->p : 1;
    datum.strides[dim] = count;
    count *= datum.sizes[dim];
  }
  datum.data = (char *)ARENA_NEW(f->arena, int64_t, count + 1);
  for (int64_t i = 0; values && i < count; i++)
    scalar_store(type, datum.data + i * type_bytes(type), scalar_from_double(type, values[i]));
  VEC_PUSH(f->arena, &f->sample->arguments, datum);
}

// As m × n values: C[i, (stride · j + shift) / repeats], or `fill` outside C.
static double *resample(const Formula *f, int stride, int shift, int repeats, double fill) {
  double *all = ARENA_NEW(f->arena, double, f->m * f->n);
  for (int64_t i = 0; i < f->m * f->n; i++) {
    int64_t j = i % f->n, column = (stride * j + shift) / repeats;
    all[i] = column >= 0 && column < f->n ? f->leaves[LEAF_C][i - j + column] : fill;
  }
  return all;
}

static void add_inputs(Formula *f) {
  const double *scalar = random_values(f, 1), *row = random_values(f, f->m), *column = random_values(f, f->n);
  f->leaves[LEAF_A] = random_values(f, f->m * f->n);
  f->leaves[LEAF_C] = random_values(f, f->m * f->n);
  f->leaves[LEAF_ROW] = spread(f, row, 1, 0);
  f->leaves[LEAF_COLUMN] = spread(f, column, 0, 1);
  f->leaves[LEAF_LITERAL] = spread(f, &LITERAL, 0, 0);
  f->leaves[LEAF_SCALAR] = spread(f, scalar, 0, 0);
  f->leaves[LEAF_PADDED] = resample(f, 2, -3, 1, *scalar);
  f->leaves[LEAF_REPEATED] = resample(f, 1, 0, 3, 0);
  f->weights = random_values(f, f->n * f->p);
  text_printf(&f->text, "def main(s: f%d", f->type->bits);
  VEC_PUSH(f->arena, &f->sample->arguments, (Datum){.scalar = scalar_from_double(f->type, *scalar)});
  add_array(f, "A", f->type, "mn", f->leaves[LEAF_A]);
  add_array(f, "B", f->type, "mn", f->leaves[LEAF_A]);
  add_array(f, "C", f->type, "mn", f->leaves[LEAF_C]);
  add_array(f, "Row", f->type, "m", row);
  add_array(f, "Rows", f->type, "mn", f->leaves[LEAF_ROW]);
  add_array(f, "Literals", f->type, "mn", f->leaves[LEAF_LITERAL]);
  add_array(f, "Column", f->type, "n", column);
  add_array(f, "Weights", f->type, "np", f->weights);
}

static void choose_sizes(Formula *f, Form form) {
  int64_t *summed = form == FORM_COLUMNS || (form == FORM_TOTAL && random_chance(f->random, 50)) ? &f->m : &f->n;
  f->m = random_between(f->random, 1, 7);
  f->n = random_between(f->random, 1, 70);
  f->p = form == FORM_PRODUCT ? random_between(f->random, 1, 20) : 1;
  if (form < FORM_ROWS || !random_chance(f->random, 35)) return;
  f->sample->is_large = true;
  f->m = f->n = random_between(f->random, 1, 3);
  *summed = random_between(f->random, 100, random_chance(f->random, 25) ? 30000 : 2000) / f->p + 100;
}

static const Interval *evaluate_sums(const Formula *f, Form form, const Interval *terms) {
  int64_t count = form == FORM_TOTAL ? 1 : form == FORM_COLUMNS ? f->n : f->m * f->p;
  IntervalSum *sums = ARENA_NEW(f->arena, IntervalSum, count);
  for (int64_t at = 0; at < f->m * f->n; at++) {
    int64_t i = at / f->n, j = at % f->n;
    if (form != FORM_PRODUCT) interval_sum_add(&sums[form == FORM_ROWS ? i : form == FORM_COLUMNS ? j : 0], terms[at]);
    for (int64_t l = 0; form == FORM_PRODUCT && l < f->p; l++) {
      Interval product = interval_binary(f->type, OP_MULF, terms[at], interval_exactly(f->weights[j * f->p + l]));
      interval_sum_add(&sums[i * f->p + l], interval_unrounded(f->type, product));
    }
  }
  Interval *results = ARENA_NEW(f->arena, Interval, count);
  double roundings = form == FORM_PRODUCT ? PRODUCT_BLOCK + (double)f->n / SUM_ROUNDINGS : SUM_ROUNDINGS;
  for (int64_t i = 0; i < count; i++)
    results[i] = interval_sum_result(f->type, &sums[i], fmin(roundings, (double)sums[i].count));
  return results;
}

void sample_parse_notation(Sample *sample, const Text *text) {
  Arena *arena = sample->context->arena;
  Source source = {"sample", text_string(text), text->size};
  sample->notation = source.text;
  sample->module = parse_notation(sample->context, ARENA_COPY(arena, Source, &source, 1), (ParseOptions){0});
  const ScheduleOptions options = {.machine.check_bounds = true};
  normalize_loops(sample->context, sample->module, &options);
  raise_loops(sample->context, sample->module, &options.machine);
  sample->function = op_body(sample->module)->first;
  OpList programs = op_collect(arena, sample->module, OP_PROGRAM);
  sample->program = programs.count ? programs.items[0] : NULL; // An empty range leaves none.
  sample->block_sizes = (Map){.arena = arena};
}

void sample_make_formula(Sample *sample) {
  static const struct {
    const char *sizes, *before, *after;
  } forms[] = {[FORM_STORED] = {"mn", "Y[i, j] = (", ")"},
               [FORM_CONVERTED] = {"mn", "Y[i, j] = ", ")"},
               [FORM_ROWS] = {"m", "Y[i] = sum[j in 0..n](", ")"},
               [FORM_COLUMNS] = {"n", "Y[j] = sum[i in 0..m](", ")"},
               [FORM_TOTAL] = {"1", "Y[z] = sum[i in 0..m, j in 0..n](", ")"},
               [FORM_PRODUCT] = {"mp", "Y[i, l] = sum[j in 0..n](", " * Weights[j, l])"}};
  Context *context = sample->context;
  Formula f = {sample, context->arena, &sample->random, .text = {.arena = context->arena}};
  f.type = type_float(context, random_chance(f.random, 70) ? TYPE_F32 : TYPE_F64);
  Form form = random_chance(f.random, 30) ? FORM_STORED : (Form)random_below(f.random, COUNT_OF(forms));
  choose_sizes(&f, form);
  const Term *term =
      random_term(&f, random_below(f.random, sample->is_large ? 2 : 4) + (form < FORM_ROWS), false, false);
  const Type *output = form == FORM_CONVERTED ? type_integer(context, 8 << random_below(f.random, 4)) : f.type;

  add_inputs(&f);
  add_array(&f, "Y", output, forms[form].sizes, NULL);
  text_printf(&f.text, ") {\n  %s", forms[form].before);
  if (form == FORM_CONVERTED) text_printf(&f.text, "i%d(", output->bits);
  spell(&f, term, "j", false);
  text_printf(&f.text, "%s\n}\n", forms[form].after);
  sample_parse_notation(sample, &f.text);

  Interval *values = evaluate(&f, term, form >= FORM_ROWS && form != FORM_PRODUCT);
  for (int64_t i = 0; form == FORM_CONVERTED && i < f.m * f.n; i++)
    values[i] = interval_as_integer(output->bits, values[i]);
  sample->allowed = form < FORM_ROWS ? values : evaluate_sums(&f, form, values);
}
