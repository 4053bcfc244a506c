// Samples for pipelines: stencils over rows, one after another, perhaps in a time loop. They update arguments in place,
// and pass temporaries on. With decisions, each is a stage whose numbers are near the least that would do.
//   for t { for y in 1..m - 1 { T0[y, x] = 3 * A1[y + 1, x] + … }
//           for y in t..m { A0[y, x] = T0[max(y - 2, 0), x] + … } }
#include "tests/generator/sample.h"

#include "frontend/frontend.h"
#include "sair/support/support.h"

#include <assert.h>

enum { ARGUMENTS = 3, MAX_STAGES = 4, MAX_READS = 3 };

typedef enum { ROW_SHIFTED, ROW_CLAMPED, ROW_FIRST, ROW_WRAPPED } RowKind;

typedef struct {
  int array; // The arguments, and then the temporary of each stage.
  RowKind kind;
  int shift, column_shift;
} StageRead;

typedef struct {
  int target, margins[2]; // The rows that it leaves out at each end.
  bool is_one_row, follows_time;
  StageRead reads[MAX_READS];
  int read_count;
  int ahead, overlap[2];
} Stage;

typedef struct {
  Random *random;
  Text text;
  bool has_decisions, has_time, has_planes;
  int step, value_count;
  const char *type, *shared;
  Stage stages[MAX_STAGES];
  int stage_count;
} Maker;

#define LINE(m, ...) (text_printf(&(m)->text, __VA_ARGS__), text_add(&(m)->text, "\n"))
// Defines a value, and gives its name.
#define VALUE(m, ...) define_value(m, arena_printf((m)->text.arena, __VA_ARGS__))

static const char *define_value(Maker *m, const char *op) {
  const char *name = arena_printf(m->text.arena, "%%v%d", m->value_count++);
  LINE(m, "%s = %s", name, op);
  return name;
}

static const char *index_op(Maker *m, const char *op, const char *left, const char *right) {
  return VALUE(m, "arith.%s %s, %s : index", op, left, right);
}

static const char *plus(Maker *m, const char *value, int number) {
  return index_op(m, "addi", value, VALUE(m, "arith.constant %d : index", number));
}

static const char *clamped(Maker *m, const char *value, const char *size) {
  const char *low = index_op(m, "maxsi", value, "%c0");
  return index_op(m, "minsi", low, plus(m, size, -1));
}

static StageRead choose_read(Maker *m, const Stage *stage) {
  Random *random = m->random;
  StageRead read = {.array = random_below(random, ARGUMENTS)};
  for (const Stage *earlier = m->stages; earlier < stage; earlier++)
    if (earlier->target >= ARGUMENTS && random_chance(random, 65)) read.array = earlier->target;
  read.kind = random_chance(random, 94) ? (RowKind)random_below(random, 2) : (RowKind)random_between(random, 2, 3);
  read.shift = read.kind == ROW_SHIFTED ? random_between(random, -stage->margins[0], stage->margins[1])
                                        : random_between(random, -2, 2);
  if (read.array == stage->target && random_chance(random, 70)) return (StageRead){read.array, ROW_SHIFTED, 0, 0};
  read.column_shift = random_between(random, -1, 1);
  return read;
}

static void choose_stage(Maker *m, Stage *stage, bool is_last) {
  Random *random = m->random;
  bool is_temporary = !is_last && random_chance(random, 55);
  stage->target = is_temporary ? ARGUMENTS + (int)(stage - m->stages) : random_below(random, ARGUMENTS);
  if (!is_temporary) {
    for (int end = 0; end < 2; end++) stage->margins[end] = random_below(random, 3);
    stage->is_one_row = random_chance(random, 10);
    stage->follows_time = m->has_time && !stage->is_one_row && random_chance(random, 15);
  }
  stage->read_count = random_between(random, 1, MAX_READS);
  for (int i = 0; i < stage->read_count; i++) stage->reads[i] = choose_read(m, stage);
}

// The numbers of a decision are mostly just enough, and now and then one too few.
static int near(Maker *m, int enough) { return enough + RANDOM_PICK(m->random, int, 0, 0, 0, 0, 1, 2, -1); }

static void choose_decisions(Maker *m) {
  Random *random = m->random;
  int kind = random_below(random, m->has_time ? 4 : 2), slack = m->step - 1;
  for (Stage *later = m->stages + m->stage_count; later-- > m->stages;)
    for (Stage *earlier = m->stages; earlier < later; earlier++) {
      earlier->ahead = (int)max_int(earlier->ahead, later->ahead + near(m, 2 + slack) - random_below(random, 2));
      for (const StageRead *read = later->reads; kind == 1 && read < later->reads + later->read_count; read++)
        for (int end = 0; end < 2 && read->array == earlier->target && read->array >= ARGUMENTS; end++)
          earlier->overlap[end] =
              (int)max_int(earlier->overlap[end],
                           later->overlap[end] + near(m, (int)max_int(end ? read->shift : -read->shift, 0) + slack));
    }
  const char *threads = random_chance(random, 50) ? ", parallel" : "";
  int size = random_between(random, 1, 5), skew = (int)max_int(near(m, m->stages->ahead + 1 + slack), 0);
  m->shared = kind == 0   ? ""
              : kind == 1 ? arena_printf(m->text.arena, ", tile = %d%s", size, threads)
                          : arena_printf(m->text.arena, ", steps = %d, skew = %d%s", size, skew, threads);
}

static const char *array_name(Maker *m, int array) { return arena_printf(m->text.arena, "%%a%d", array); }

static const char *element(Maker *m, int array, const char *row, const char *column) {
  return arena_printf(m->text.arena, "%s[%s%s, %s] : %s", array_name(m, array), m->has_planes ? "%p, " : "", row,
                      column, m->type);
}

static const char *add_read(Maker *m, const StageRead *read) {
  const char *row = read->kind == ROW_FIRST ? "%c0" : plus(m, "%y", read->shift);
  if (read->kind == ROW_CLAMPED) row = clamped(m, row, "%m");
  if (read->kind == ROW_WRAPPED) row = index_op(m, "remui", plus(m, "%y", read->shift + 2), "%m");
  const char *column = read->column_shift ? clamped(m, plus(m, "%x", read->column_shift), "%n") : "%x";
  return VALUE(m, "memref.load %s", element(m, read->array, row, column));
}

static void add_statement(Maker *m, const Stage *stage) {
  LINE(m, "scf.for %%x = %%c0 to %%n step %%c1 {");
  const char *sum = "%seven";
  for (const StageRead *read = stage->reads; read < stage->reads + stage->read_count; read++) {
    const char *scaled = VALUE(m, "arith.muli %s, %%seven : i32", sum);
    sum = VALUE(m, "arith.addi %s, %s : i32", scaled, add_read(m, read));
  }
  LINE(m, "memref.store %s, %s\n}", sum, element(m, stage->target, "%y", "%x"));
}

static void add_temporary(Maker *m, const Stage *stage) {
  int rows = near(m, stage->ahead + 1 + m->step + random_below(m->random, 3));
  const char *window = arena_printf(m->text.arena, "{sair.window = array<i64: %s%d, 0>}", m->has_planes ? "1, " : "",
                                    (int)max_int(rows, 1));
  LINE(m, "%s = memref.alloc(%s%%m, %%n) %s : %s", array_name(m, stage->target), m->has_planes ? "%l, " : "",
       m->has_decisions ? window : "", m->type);
}

static void add_stage(Maker *m, const Stage *stage) {
  const char *lower = plus(m, stage->follows_time ? "%t" : "%c0", stage->margins[0]),
             *upper = plus(m, "%m", -stage->margins[1]);
  if (stage->is_one_row) upper = index_op(m, "minsi", upper, plus(m, lower, 1));
  if (stage->target >= ARGUMENTS) add_temporary(m, stage);
  if (m->has_planes) LINE(m, "scf.for %%p = %%c0 to %%l step %%c1 {");
  if (m->has_decisions) {
    LINE(m, "scf.for %%first = %s to %s step %%step {", lower, upper);
    const char *count = index_op(m, "minsi", index_op(m, "subi", upper, "%first"), "%step");
    LINE(m, "scf.for %%i = %%c0 to %s step %%c1 {\n%%y = arith.addi %%first, %%i : index", count);
  } else {
    LINE(m, "scf.for %%y = %s to %s step %%c1 {", lower, upper);
  }
  add_statement(m, stage);
  LINE(m, "}");
  if (m->has_decisions && m->has_planes) {
    LINE(m, "} {sair.pipeline = {name = \"rows\", ahead = %d}}", stage->ahead);
    LINE(m, "} {sair.pipeline = {name = \"planes\"%s}}", m->shared);
  } else if (m->has_decisions) {
    text_printf(&m->text, "} {sair.pipeline = {name = \"rows\", ahead = %d%s", stage->ahead, m->shared);
    if (stage->overlap[0] || stage->overlap[1])
      text_printf(&m->text, ", overlap = array<i64: %d, %d>", stage->overlap[0], stage->overlap[1]);
    LINE(m, "}}");
  } else if (m->has_planes) {
    LINE(m, "}");
  }
}

static void add_function(Maker *m) {
  text_add(&m->text, "func.func @main(%steps: index");
  for (int i = 0; i < ARGUMENTS; i++) text_printf(&m->text, ", %s: %s", array_name(m, i), m->type);
  LINE(m, ") {\n%%seven = arith.constant 7 : i32\n%%step = arith.constant %d : index", m->step);
  for (int i = 0; i < 3; i++) LINE(m, "%%c%d = arith.constant %d : index", i, i);
  for (int dim = 0; dim < 2 + m->has_planes; dim++)
    LINE(m, "%%%c = memref.dim %%a0, %%c%d : %s", "lmn"[dim + !m->has_planes], dim, m -> type);
  if (m->has_time) LINE(m, "scf.for %%t = %%c0 to %%steps step %%c1 {");
  for (const Stage *stage = m->stages; stage < m->stages + m->stage_count; stage++) add_stage(m, stage);
  for (const Stage *stage = m->stages; stage < m->stages + m->stage_count; stage++)
    if (stage->target >= ARGUMENTS) LINE(m, "memref.dealloc %s : %s", array_name(m, stage->target), m->type);
  LINE(m, "%sfunc.return\n}", m->has_time ? "}\n" : "");
}

static void add_arguments(Sample *sample, const Maker *m) {
  Arena *arena = sample->context->arena;
  Random *random = m->random;
  VEC_PUSH(arena, &sample->arguments, (Datum){.scalar = random_below(random, 8)});
  Datum array = {.rank = 2 + m->has_planes};
  int64_t count = 1;
  for (int dim = array.rank; dim--; count *= array.sizes[dim]) {
    array.sizes[dim] = random_between(random, random_chance(random, 90), dim == array.rank - 2 ? 24 : dim ? 11 : 3);
    array.strides[dim] = count;
  }
  for (int i = 0; i < ARGUMENTS; i++) {
    int32_t *elements = (int32_t *)ARENA_NEW(arena, int64_t, count + 1);
    for (int64_t at = 0; at < count; at++) elements[at] = random_below(random, 1000);
    array.data = (char *)elements;
    VEC_PUSH(arena, &sample->arguments, array);
  }
}

void sample_make_pipeline(Sample *sample, bool has_decisions) {
  Context *context = sample->context;
  Random *random = &sample->random;
  Maker m = {random, {.arena = context->arena}, has_decisions, .has_time = random_chance(random, 50)};
  m.has_planes = random_chance(random, 25);
  m.type = m.has_planes ? "memref<?x?x?xi32>" : "memref<?x?xi32>";
  m.step = RANDOM_PICK(random, int, 1, 1, 1, 2, 3);
  m.stage_count = random_between(random, m.has_time ? 1 : 2, MAX_STAGES);
  for (int i = 0; i < m.stage_count; i++) choose_stage(&m, &m.stages[i], i + 1 == m.stage_count);
  choose_decisions(&m);
  add_function(&m);
  add_arguments(sample, &m);
  Source *source = ARENA_NEW(context->arena, Source, 1);
  *source = (Source){"pipeline", text_string(&m.text), m.text.size};
  sample->module = parse_module(context, source, (ParseOptions){0});
  assert(sample->module);
  sample->function = op_body(sample->module)->first;
}
