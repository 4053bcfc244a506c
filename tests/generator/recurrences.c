// Samples for the rewrites of recurrences: solvers, sweeps and mirrored updates in index notation, and near misses that
// must be left alone. A text is drawn from patterns, in which `<a|b>` is one of its alternatives.
#include "frontend/frontend.h"
#include "tests/generator/sample.h"

#define SHIFT "<|||| - 1| + 1>"
#define NEAR "<|| - 1| - 1| + 1| - 2| + 2>"
#define FOLD "<sum|sum|max>"
#define ANY "<A|B|T>"

// Integers, which wrap round.
static const char *const SOLVERS[] = {
    ("for t in 1..n - 1 { X[t] = Y[t] + " FOLD "[k in <1|1|3>..t" SHIFT "](A[<t, k|k, t>] * X[k" SHIFT "])\n"
     "<|||X[<t - 1|t + 1|1>] += 1|Y[t] = sum[k in 1..t](X[k] * Y[t - k])> }"),
    "for t in reverse 1..n - 1 { X[t] -= " FOLD "[k in t + 1" SHIFT "..n - <1|4>](A[<t, k|k, t>] + X[k" SHIFT "]) }",
    ("for t in 1..n - 1 { <|A[t, t] += sum[k in 0..t](A[t, k] * A[t, k])>\n"
     "A[i in <t + 1..n|t..n|0..n|1..t|t + 9..n>, t] -= " FOLD "[k in 1..t" SHIFT
     "](new A[i, k] * <new A|B>[<t, k|k, t>]) }"),
    ("for i in reverse <n - 3|n - 9>..n - 1 { A[i, j in 2..n] = max(A[i + 1, j - 1], " FOLD
     "[k in <0|1>..j](new A[i, k] + B[k, j])) }"),
    ("for t in <0|1>..n { X[j in <t + 1..n|0..t>] = " FOLD "[i](<A|B>[i, t] * A[i, j])\n"
     "<|B[i, t] = A[i, t] + 1|A[t, t] = 2|A[t, j] = 1>\nA[i in <0|t>..n, <t|j>] -= X[<t|i>] }"),
    ("for t in <0|0|2>..n<|| - 3> { s = <A[t, t]|Y[t]>\nY[t] = s + 1\n<||A[t, j] += s|X[t] = A[t, 1]|A[0, 0] += 1>\n"
     "<||X[i in t + 1..n] = sum[j](A[i, j] * A[t, j])|B[t, i] = A[i, t]>\n"
     "A[i<| in t + 1..n| in t + 1..n| in t..n| in 0..t>, j<|| in t..n>] <min|+>= <old A[i, t]|X[i]|s> + "
     "<old A[t, j]|old A[t, j]|new A[t, j]|B[t, j]>\n<|||A[t, j] -= 1> }"),
    ("for t in 0..n { w[j in t + 1..n] = sum[i in <0|t>..n](A[i, t] * A[i, j])\n"
     "A[i, j in t + <1|1|2>..n<|| - 1>] -= A[i, t] * w[j] }"),
    ("for t in 0..n - <1|3> { <A[i in t + 1..n, t] += A[t, t]|A[t, j in t..n] *= 3|X[i] += A[i, t<| + 1>]|Y[t] = 2>\n"
     "for i in <t + 1|t + 1|t + 2|t|0>..n { for j in <t + 1|t + 1|t|1>..<n|n|i + 1> {\n"
     "A[i, j] <-=|-=|*=> <A[i, t]|A[i, t]|B[i, t]|X[i]> * <A[t, j]|A[t, j]|A[j, t]|B[t, j]|Y[t]> } }\n"
     "<||||Y[t] = A[n - 1, t + 1]|A[t, t] += 1|B[t, j] += 1|X[t] = A[n - 1, n - 1]> }"),
    ("for t in <0|0|3>..n { <||Y[t] = A[t, 1]>\nfor i in <0|0|2>..n<|| - 4> { for j in <0|1>..n {\n"
     "A[i, j] <min|+>= <A[i, t]|A[i, t]|B[i, t]|X[i]> + A[t, <j|j|n - 1 - j|t>] } }\n<||A[t, j] -= 1> }"),
    ("for t in 0..5 { T[i, j] = A[<i|mod(i + 1, n)>, mod(j - <1|2>, n)] + B[i, j] * A[i, <j|mod(j + 1, n)>]\n"
     "A[i<|| in 1..n>, j<|| in 0..n - 2>] <+=|=> T[i, j]\n<||B[i, j] += A[i, j]|A[0, j] = 1|X[i] += A[i, 0]> }"),
    "for t in n - 4..n { X[i in <0|0|1>..t - 1] -= <Y[t]|3> * old X[t - <2|1|0> - i] }",
    "for t in n - 4..n { A[<1|t>, i in 0..t] += 2 * old A[<1|t>, t - 1 - i] <|+ old A[1, i]|+ old A[t, 0]> }",
};

// Floats, which must round as they are written.
static const char *const WAVES[] = {
    ("A[i in 2..n - 2, j in 2..n - 2] = 0.3 * (new A[i, j - <1|1|2>] + new A[i" NEAR ", j" NEAR
     "]) / 1.1 + 0.2 * new A[i" NEAR ", j" NEAR "] - B[i, j]"),
    "A[<i|i in reverse 0..n>, j] = (new A[i, j - 1] else 1) / 3 + 0.4 * (new A[i" NEAR ", j" NEAR "] else 0) + Y[j]",
    ("count = 0\nfor i in 1..n - 1 { for j in 1..n - 1 { step = 0.3 * (A[i, j - 1] - A[i - 1, j" SHIFT "]) / 1.1\n"
     "A[i, j] += step\ncount = <count|count|2 * count> + index(step * 9) } }\nY[0] = f64(count)"),
    "A[i, j in reverse 0..n] = ((new A[i, j + 1] else 0) + (new A[i - 1, j" NEAR "] else X[i])) / 2.5 + B[j, i]",
};
static const char *const SWEEPS[] = {
    "A[i, j] = " ANY "[i, j] + 0.5 * (A[i, j - <1|1|2>] else <0|1>)",
    "T[i, j in <1|2>..n] -= " ANY "[i, j] / (4 + abs(T[i, j - 1]))",
    "B[i, j in reverse 0..n<| - 1| - 5>] = <A|T>[i, j] - <0.5|X[j]|X[i]> * (B[i, j + 1] else 0)",
    "T[i, j in reverse 0..n] = (<A|B>[i" SHIFT ", j" NEAR "] else 0) + 0.25 * (T[i, j + 1] else 2)",
    "B[i, j] = (<A|T>[i, j" NEAR "] else 0) * <2|A[j, i]|T[i, 0]|f64(i)>",
    "<A|T>[i, <0|n - 1>] = <1|X[i]>",
    "Y[i] = max[j](" ANY "[i, j])",
    ("for i in 0..n { c[k] = 1 / (4 + abs(A[i, k] * (c[k - 1] else 0)))\n<||X[i] = c[1]|c[k in 1..n] += T[i, k - 1]>\n"
     "B[i, k in reverse 0..n] = T[i, k] - c[k] * (B[i, k + 1] else 0) }"),
};

// Returns what follows the alternative, or the pattern, that starts at `pattern`. With `text` null, it only skips that.
static const char *expand(Random *random, const char *pattern, Text *text) {
  for (; *pattern && *pattern != '|' && *pattern != '>'; pattern++) {
    if (*pattern != '<') {
      if (text) text_add_bytes(text, pattern, 1);
      continue;
    }
    int count = 0;
    for (const char *next = pattern; *next != '>'; count++) next = expand(random, next + 1, NULL);
    for (int chosen = text ? random_below(random, count) : -1, at = 0; at < count; at++)
      pattern = expand(random, pattern + 1, at == chosen ? text : NULL);
  }
  return pattern;
}

static void add_statement(Random *random, const char *const *patterns, int count, Text *text) {
  expand(random, patterns[random_below(random, count)], text);
  text_add(text, "\n");
}

static void add_argument(Sample *sample, const Type *type, int rank, int64_t n) {
  Arena *arena = sample->context->arena;
  int64_t count = rank == 1 ? n : n * n;
  Datum datum = {.rank = rank, .sizes = {n, n}, .strides = {rank == 1 ? 1 : n, 1}};
  datum.data = (char *)ARENA_NEW(arena, int64_t, count + 1);
  for (int64_t i = 0; i < count; i++) {
    int value = random_between(&sample->random, -9, 9);
    scalar_store(type, datum.data + i * type_bytes(type),
                 type_is_float(type) ? scalar_from_double(type, value / 8.0) : value);
  }
  VEC_PUSH(arena, &sample->arguments, datum);
}

void sample_make_recurrence(Sample *sample) {
  Context *context = sample->context;
  Random *random = &sample->random;
  int kind = random_below(random, 5), n = random_chance(random, 20) ? random_between(random, 9, 16) : 0;
  if (!n) n = random_between(random, 33, 44);
  sample->rounds = kind >= 2;
  const char *name = sample->rounds ? "f64" : "i32";
  for (int i = 0; i < 4; i++)
    add_argument(sample, sample->rounds ? type_float(context, TYPE_F64) : type_integer(context, 32), i < 2 ? 2 : 1, n);

  Text text = {.arena = context->arena};
  text_printf(&text, "def main(A: %s[n, n], B: %s[n, n], X: %s[n], Y: %s[n]) {\n", name, name, name, name);
  if (kind < 2) add_statement(random, SOLVERS, COUNT_OF(SOLVERS), &text);
  if (kind == 2) add_statement(random, WAVES, COUNT_OF(WAVES), &text);
  if (kind > 2) {
    text_add(&text, "T[i, j] = A[i, j] - B[i, j]\n");
    for (int left = random_between(random, 2, 4); left--;) add_statement(random, SWEEPS, COUNT_OF(SWEEPS), &text);
    expand(random, "B[<i, j|i, j|j, i>] += T[i, j]\n", &text);
  }
  text_add(&text, "}\n");
  Source source = {"sample", text_string(&text), text.size};
  sample->notation = source.text;
  sample->module = parse_notation(context, ARENA_COPY(context->arena, Source, &source, 1), (ParseOptions){0});
  sample->function = op_body(sample->module)->first;
}
