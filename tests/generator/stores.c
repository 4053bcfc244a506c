// Samples for the scheduler's dependence tests: programs whose bodies load and store a few square arrays in place, with
// reductions and scans between them. The data are integers that wrap round, so any wrong order shows.
//   s[i, j] = Σ_r A[i, r] · B[r, j];      B[i + 1, k] = A[j, i] + 3 · B[i, j];      A[i, j] = s[i, j] + 3 · A[i - 1, j]
#include "frontend/frontend.h"
#include "tests/generator/sample.h"

enum { ARRAYS = 3, MAX_STATEMENTS = 6 };

#define ARRAY "memref<?x?xi32>"
#define INPUT_TYPES "index, index, " ARRAY ", " ARRAY ", " ARRAY

// Every range lies within 1..n, and the arrays have n + 1 rows and columns.
static const char HEAD[] =
    "func.func @main(%n: index, %step: index, %A0: " ARRAY ", %A1: " ARRAY ", %A2: " ARRAY ") {\n"
    "%c0 = arith.constant 0 : i32\n"
    "%c1 = arith.constant 1 : index\n"
    "%c64 = arith.constant 64 : index\n"
    "%k = arith.remui %step, %c64 : index\n"
    "%next = arith.addi %k, %c1 : index\n"
    "sair.program {\n"
    "%zero = sair.from_scalar %c0 : !sair.value<(), i32>\n"
    "%s1 = sair.from_scalar %c1 : !sair.value<(), index>\n"
    "%sn = sair.from_scalar %n : !sair.value<(), index>\n"
    "%sk = sair.from_scalar %k : !sair.value<(), index>\n"
    "%snext = sair.from_scalar %next : !sair.value<(), index>\n"
    "%a0 = sair.from_scalar %A0 : !sair.value<(), " ARRAY ">\n"
    "%a1 = sair.from_scalar %A1 : !sair.value<(), " ARRAY ">\n"
    "%a2 = sair.from_scalar %A2 : !sair.value<(), " ARRAY ">\n"
    "%all = sair.dyn_range %s1, %sn : !sair.dyn_range\n"
    "%after = sair.dyn_range %snext, %sn : !sair.dyn_range\n"
    "%before = sair.dyn_range %s1, %sk : !sair.dyn_range\n"
    "%row = sair.map[d0:%all] {\n^bb0(%i: index):\nsair.return %i : index\n"
    "} : #sair.shape<d0:dyn_range>, () -> index\n"
    "%left = sair.dyn_range[d0:%all] %s1, %row(d0) : !sair.dyn_range<d0:dyn_range>\n"
    "%right = sair.dyn_range[d0:%all] %row(d0), %sn : !sair.dyn_range<d0:dyn_range>\n";

// How the first dimensions of an op are spelled.
typedef struct {
  int rank;
  const char *ranges, *shape, *point;
} Box;

static const Box BOXES[] = {
    {1, "d0:%all", "d0:dyn_range", "d0"},
    {1, "d0:%after", "d0:dyn_range", "d0"},
    {2, "d0:%all, d1:%all", "d0:dyn_range x d1:dyn_range", "d0, d1"},
    {2, "d0:%after, d1:%after", "d0:dyn_range x d1:dyn_range", "d0, d1"},
    {2, "d0:%all, d1:%after", "d0:dyn_range x d1:dyn_range", "d0, d1"},
    {2, "d0:%all, d1:%left", "d0:dyn_range x d1:dyn_range(d0)", "d0, d1"},
    {2, "d0:%all, d1:%right", "d0:dyn_range x d1:dyn_range(d0)", "d0, d1"},
};
enum { SQUARE = 2 };

typedef struct {
  Random *random;
  Text text;
  int names, odd_percent;      // `odd_percent` is the chance of a subscript that is not the usual coordinate.
  int values[COUNT_OF(BOXES)]; // The latest value over each box, or 0.
} Maker;

// These return the number of the value that they write.
static int add_subscript(Maker *m, int rank, int usual) {
  bool is_odd = random_chance(m->random, m->odd_percent);
  int dim = is_odd ? random_below(m->random, rank) : usual, name = ++m->names;
  switch (dim >= rank ? 0 : is_odd ? random_below(m->random, 7) : 6) {
  case 0:
  case 1: text_printf(&m->text, "%%v%d = arith.muli %%pivot, %%one : index\n", name); break;
  case 2: text_printf(&m->text, "%%v%d = arith.addi %%x%d, %%one : index\n", name, dim); break;
  case 3:
  case 4: text_printf(&m->text, "%%v%d = arith.subi %%x%d, %%one : index\n", name, dim); break;
  case 5: text_printf(&m->text, "%%v%d = arith.subi %%size, %%x%d : index\n", name, dim); break;
  default: text_printf(&m->text, "%%v%d = arith.muli %%x%d, %%one : index\n", name, dim);
  }
  return name;
}

static const char *spell_element(Maker *m, int rank, int row, int column) {
  row = add_subscript(m, rank, row);
  column = add_subscript(m, rank, column);
  return arena_printf(m->text.arena, "%%m%d[%%v%d, %%v%d] : " ARRAY, random_below(m->random, ARRAYS), row, column);
}

static int add_load(Maker *m, int rank, int row, int column) {
  const char *element = spell_element(m, rank, row, column);
  text_printf(&m->text, "%%v%d = memref.load %s\n", ++m->names, element);
  return m->names;
}

static int add_operation(Maker *m, const char *name, int left, int right) {
  text_printf(&m->text, "%%v%d = arith.%s %%v%d, %%v%d : i32\n", ++m->names, name, left, right);
  return m->names;
}

// Returns the name of its first input.
static int begin_body(Maker *m, int rank) {
  text_add(&m->text, "%sn, %sk, %a0, %a1, %a2 {\n^bb0(");
  for (int dim = 0; dim < rank; dim++) text_printf(&m->text, "%%x%d: index, ", dim);
  text_printf(&m->text, "%%v%d: i32, %%size: index, %%pivot: index, ", ++m->names);
  text_add(&m->text, "%m0: " ARRAY ", %m1: " ARRAY ", %m2: " ARRAY "):\n%one = arith.constant 1 : index\n");
  return m->names;
}

static const char *spell_input(Maker *m, int box) {
  if (!m->values[box] || random_chance(m->random, 15)) return "%zero";
  return arena_printf(m->text.arena, "%%v%d(%s)", m->values[box], BOXES[box].point);
}

static void add_map(Maker *m, int box, const char *input, int name) {
  int rank = BOXES[box].rank;
  text_printf(&m->text, "%%v%d = sair.map[%s] %s, ", name, BOXES[box].ranges, input);
  int result = begin_body(m, rank);
  for (int loads = random_between(m->random, 1, 3); loads--;)
    result = add_operation(m, "addi", add_operation(m, "addi", result, result), add_load(m, rank, 0, 1));
  for (int stores = RANDOM_PICK(m->random, int, 0, 1, 1, 1, 1, 2); stores--;) {
    const char *element = spell_element(m, rank, 0, 1);
    text_printf(&m->text, "memref.store %%v%d, %s\n", result, element);
  }
  text_printf(&m->text, "sair.return %%v%d : i32\n} : #sair.shape<%s>, (i32, " INPUT_TYPES ") -> i32\n", result,
              BOXES[box].shape);
  m->values[box] = name;
}

static void add_reduction(Maker *m, int box) {
  int rank = BOXES[box].rank, name = ++m->names;
  const char *init = spell_input(m, box);
  text_printf(&m->text, "%%v%d = sair.map_reduce[%s] %s reduce[d%d:%%%s] ", name, BOXES[box].ranges, init, rank,
              RANDOM_PICK(m->random, const char *, "all", "before", "before"));
  int total = begin_body(m, rank + 1), left = add_load(m, rank + 1, 0, rank);
  int right = add_load(m, rank + 1, rank > 1 ? rank : 2, 1);
  total = add_operation(m, "addi", total, add_operation(m, "muli", left, right));
  text_printf(&m->text, "sair.return %%v%d : i32\n} : #sair.shape<%s x d%d:dyn_range>, (" INPUT_TYPES ") -> i32\n",
              total, BOXES[box].shape, rank);
  m->values[box] = name;
}

static void add_scan(Maker *m) {
  int earlier = ++m->names, name = ++m->names;
  text_printf(&m->text, "%%v%d = sair.fby[d0:%%all] %%zero then[d1:%%all] %%v%d(d0, d1) : !sair.value<%s, i32>\n",
              earlier, name, BOXES[SQUARE].shape);
  add_map(m, SQUARE, arena_printf(m->text.arena, "%%v%d(d0, d1)", earlier), name);
}

static void add_arguments(Sample *sample) {
  Arena *arena = sample->context->arena;
  int n = random_between(&sample->random, 1, 22);
  VEC_PUSH(arena, &sample->arguments, (Datum){.scalar = n});
  VEC_PUSH(arena, &sample->arguments, (Datum){.scalar = random_below(&sample->random, n)});
  for (int array = 0, count = (n + 1) * (n + 1); array < ARRAYS; array++) {
    int32_t *elements = (int32_t *)ARENA_NEW(arena, int64_t, count + 1);
    for (int i = 0; i < count; i++) elements[i] = random_between(&sample->random, -99, 99);
    Datum datum = {.data = (char *)elements, .rank = 2, .sizes = {n + 1, n + 1}, .strides = {n + 1, 1}};
    VEC_PUSH(arena, &sample->arguments, datum);
  }
}

void sample_make_stores(Sample *sample) {
  Arena *arena = sample->context->arena;
  Maker m = {&sample->random, {.arena = arena}, .odd_percent = RANDOM_PICK(&sample->random, int, 5, 15, 40)};
  add_arguments(sample);
  text_add(&m.text, HEAD);
  int box = random_below(m.random, COUNT_OF(BOXES));
  for (int left = random_between(m.random, 1, MAX_STATEMENTS); left--;) {
    if (random_chance(m.random, 30)) box = random_below(m.random, COUNT_OF(BOXES));
    int kind = left ? random_below(m.random, 10) : 9;
    if (kind < 3) {
      add_reduction(&m, box);
    } else if (kind < 4) {
      add_scan(&m);
    } else {
      const char *input = spell_input(&m, box);
      add_map(&m, box, input, ++m.names);
    }
  }
  text_add(&m.text, "sair.exit\n}\nreturn\n}\n");
  Source source = {"sample", text_string(&m.text), m.text.size};
  sample->module = parse_module(sample->context, ARENA_COPY(arena, Source, &source, 1), (ParseOptions){0});
  sample->function = op_body(sample->module)->first;
  sample->program = op_collect(arena, sample->module, OP_PROGRAM).items[0];
}
