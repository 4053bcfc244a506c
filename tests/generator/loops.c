// Random nests of `scf.for`, for the raiser: triangles, steps, updates in place, totals in memory, recurrences,
// scatters, temporaries, and scalars that cross statements. Each index and each dimension belongs to one of two sizes,
// so that most subscripts stay inside; a few arrays are too short.
#include "frontend/frontend.h"
#include "sair/support/support.h"
#include "tests/generator/sample.h"

enum { MAX_DEPTH = 4, MAX_ARRAYS = 12, MAX_SCALARS = 32, PARAMETERS = 5 };

// A loop index. It starts at `least` or later, and ends at least `slack` before its size.
typedef struct {
  const char *name;
  int size, least, slack;
} Index;

typedef struct {
  const char *name, *type;
  int rank, sizes[2];
} Array;

// What a block can name.
typedef struct {
  Index indices[MAX_DEPTH];
  Array arrays[MAX_ARRAYS];
  const char *scalars[MAX_SCALARS];
  int depth, array_count, scalar_count;
} Scope;

// A subscript is a value, plus an offset that is added only when it is spelled.
typedef struct {
  const Array *array;
  const char *bases[2];
  int offsets[2];
  bool may_leave[2];
} Element;

typedef struct {
  Random *random;
  Text text;
  const char *type;
  bool is_float;
  int names, size_count, odd_percent, budget;
} Maker;

static const char *const SIZES[] = {"%n", "%m"};

// Writes an op, and returns the name of its result.
__attribute__((format(printf, 2, 3))) static const char *add(Maker *m, const char *format, ...) {
  const char *name = arena_printf(m->text.arena, "%%v%d", ++m->names);
  text_printf(&m->text, "%s = ", name);
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&m->text, format, arguments);
  va_end(arguments);
  text_add(&m->text, "\n");
  return name;
}

static bool is_odd(Maker *m) { return random_chance(m->random, m->odd_percent); }
static const char *add_index(Maker *m, int number) { return add(m, "arith.constant %d : index", number); }

static const char *add_offset(Maker *m, const char *value, int offset) {
  return offset ? add(m, "arith.addi %s, %s : index", value, add_index(m, offset)) : value;
}

// Elements

// An index over that size, or null. It is not `taken` if there is a choice, and is more likely an inner one.
static const Index *pick_index(Maker *m, const Scope *s, int size, const char *taken) {
  const Index *found = NULL;
  for (const Index *index = s->indices; index < s->indices + s->depth; index++)
    if (index->size == size && (index->name != taken || is_odd(m)) && (!found || random_chance(m->random, 55)))
      found = index;
  return found;
}

static const char *add_odd_subscript(Maker *m, const Scope *s, const Index *index) {
  const char *size = SIZES[index->size], *other = s->indices[random_below(m->random, s->depth)].name;
  switch (random_below(m->random, 5)) {
  case 0: return add(m, "arith.remui %s, %s : index", add(m, "arith.addi %s, %s : index", index->name, other), size);
  case 1: return add(m, "memref.load %%order%d[%s] : memref<?xindex>", index->size, index->name);
  case 2: return add(m, "arith.divui %s, %s : index", index->name, add_index(m, 2));
  default: return add(m, "arith.subi %s, %s : index", add_offset(m, size, -1), index->name);
  }
}

static Element pick_element(Maker *m, const Scope *s) {
  int choice = random_below(m->random, s->array_count + 2);
  Element e = {.array = &s->arrays[min_int(choice, s->array_count - 1)]};
  for (int dim = 0; dim < e.array->rank; dim++) {
    const Index *index = pick_index(m, s, e.array->sizes[dim], e.bases[0]);
    if (!index) {
      e.bases[dim] = add_index(m, 0);
    } else if (is_odd(m)) {
      e.bases[dim] = add_odd_subscript(m, s, index);
    } else {
      e.bases[dim] = index->name;
      if (random_chance(m->random, 30)) e.offsets[dim] = random_between(m->random, -index->least, index->slack);
    }
  }
  return e;
}

static Element pick_neighbour(Maker *m, Element e) {
  int dim = e.array->rank ? random_below(m->random, e.array->rank) : 0;
  e.offsets[dim] += RANDOM_PICK(m->random, int, -1, -1, -1, -2, 1, 1);
  e.may_leave[dim] = e.array->rank;
  return e;
}

static const char *spell(Maker *m, const Element *e) {
  Text text = {.arena = m->text.arena};
  text_printf(&text, "%s[", e->array->name);
  for (int dim = 0; dim < e->array->rank; dim++)
    text_printf(&text, "%s%s", dim ? ", " : "", add_offset(m, e->bases[dim], e->offsets[dim]));
  text_printf(&text, "] : %s", e->array->type);
  return text_string(&text);
}

static const char *add_number(Maker *m) {
  return add(m, "arith.constant %d%s : %s", random_between(m->random, 0, 3), m->is_float ? ".5" : "", m->type);
}

// A neighbour that may lie outside is padded.
static const char *add_load(Maker *m, Element e) {
  int dim = e.may_leave[1];
  if (!e.may_leave[dim]) return add(m, "memref.load %s", spell(m, &e));
  const char *at = add_offset(m, e.bases[dim], e.offsets[dim]), *size = SIZES[e.array->sizes[dim]];
  const char *inside = add(m, "arith.cmpi ult, %s, %s : index", at, size);
  const char *result = add(m, "scf.if %s -> %s {", inside, m->type);
  text_printf(&m->text, "scf.yield %s : %s\n} else {\n", add(m, "memref.load %s", spell(m, &e)), m->type);
  text_printf(&m->text, "scf.yield %s : %s\n}\n", add_number(m), m->type);
  return result;
}

// Expressions

static const char *add_operation(Maker *m, const char *left, const char *right) {
  static const char *const names[][2] = {{"addi", "addf"}, {"addi", "addf"},      {"addi", "addf"},
                                         {"subi", "subf"}, {"maxsi", "maximumf"}, {"muli", "mulf"}};
  return add(m, "arith.%s %s, %s : %s", names[random_below(m->random, COUNT_OF(names))][m->is_float], left, right,
             m->type);
}

static const char *add_comparison(Maker *m, const char *left, const char *right) {
  return add(m, "arith.%s, %s, %s : %s", m->is_float ? "cmpf olt" : "cmpi slt", left, right, m->type);
}

static const char *add_loop(Maker *m, Scope s, const char *init, bool stores);

static const char *add_value(Maker *m, const Scope *s, int depth) {
  int kind = random_below(m->random, depth ? 14 : 8);
  if (kind < 5) return add_load(m, pick_element(m, s));
  if (kind < 7 && s->scalar_count) return s->scalars[random_below(m->random, s->scalar_count)];
  if (kind < 8 && s->depth && !m->is_float)
    return add(m, "arith.index_cast %s : index to i32", s->indices[random_below(m->random, s->depth)].name);
  if (kind < 8) return add_number(m);
  const char *left = add_value(m, s, depth - 1);
  if (kind < 10 && s->depth < MAX_DEPTH && m->budget > 0) return add_loop(m, *s, left, false);
  return add_operation(m, left, add_value(m, s, depth - 1));
}

static void remember(Scope *s, const char *scalar) {
  if (s->scalar_count < MAX_SCALARS) s->scalars[s->scalar_count++] = scalar;
}

// Statements

static void add_store(Maker *m, Scope *s) {
  Element target = pick_element(m, s);
  const char *value = add_value(m, s, random_below(m->random, 3));
  if (random_chance(m->random, 50)) value = add_operation(m, add_load(m, target), value);
  while (random_chance(m->random, 20)) {
    Element near = pick_neighbour(m, target);
    for (const Index *index = s->indices; index < s->indices + s->depth; index++)
      for (int dim = 0; dim < 2; dim++)
        near.may_leave[dim] &=
            index->name != near.bases[dim] || near.offsets[dim] < -index->least || near.offsets[dim] > index->slack;
    value = add_operation(m, add_load(m, near), value);
  }
  bool is_conditional = is_odd(m);
  if (is_conditional) text_printf(&m->text, "scf.if %s {\n", add_comparison(m, add_load(m, target), value));
  const char *element = spell(m, &target);
  text_printf(&m->text, "memref.store %s, %s\n%s", value, element, is_conditional ? "}\n" : "");
  if (random_chance(m->random, 30)) remember(s, value);
}

// Over the whole of a size.
static void begin_whole_loop(Maker *m, Scope *s, int size) {
  const char *index = arena_printf(m->text.arena, "%%i%d", ++m->names);
  text_printf(&m->text, "scf.for %s = %%zero to %s step %%one {\n", index, SIZES[size]);
  s->indices[s->depth++] = (Index){index, size, 0, 0};
}

static Array pick_shape(Maker *m, const char *name, int rank) {
  Array array = {name, arena_printf(m->text.arena, "memref<%.*s%s>", 2 * rank, "?x?x", m->type), rank, {0}};
  for (int dim = 0; dim < rank; dim++) array.sizes[dim] = random_below(m->random, m->size_count);
  return array;
}

static void add_fill(Maker *m, Scope s, const Array *array) {
  Element each = {.array = array};
  for (int dim = 0; dim < array->rank; dim++) {
    begin_whole_loop(m, &s, array->sizes[dim]);
    each.bases[dim] = s.indices[s.depth - 1].name;
  }
  const char *value = add_value(m, &s, 2), *element = spell(m, &each);
  text_printf(&m->text, "memref.store %s, %s\n%.*s", value, element, 2 * array->rank, "}\n}\n");
}

static Array add_temporary(Maker *m, Scope s) {
  Array array = pick_shape(m, NULL, (int)min_int(random_below(m->random, 3), MAX_DEPTH - s.depth));
  array.name = add(m, "memref.alloc(%s%s%s) : %s", array.rank ? SIZES[array.sizes[0]] : "", array.rank > 1 ? ", " : "",
                   array.rank > 1 ? SIZES[array.sizes[1]] : "", array.type);
  add_fill(m, s, &array);
  return array;
}

static void add_tiled_nest(Maker *m, Scope s);

static void add_block(Maker *m, Scope *s, int count) {
  int first_array = s->array_count;
  for (int i = 0; i < count; i++) {
    bool may_nest = s->depth < MAX_DEPTH && m->budget > 0;
    if (random_chance(m->random, s->depth ? 6 : 35) && s->array_count < MAX_ARRAYS) {
      Array temporary = add_temporary(m, *s);
      s->arrays[s->array_count++] = temporary;
    }
    const Array *work = &s->arrays[s->array_count - 1];
    if (!i && s->depth == 1 && random_chance(m->random, 20)) add_fill(m, *s, work);
    if (random_chance(m->random, 15)) remember(s, add_value(m, s, 2));
    if (!may_nest || !random_chance(m->random, (int[]){95, 65, 35, 10}[s->depth]))
      add_store(m, s);
    else if (!s->depth && random_chance(m->random, 10))
      add_tiled_nest(m, *s);
    else if (random_chance(m->random, 88))
      add_loop(m, *s, NULL, true);
    else
      remember(s, add_loop(m, *s, add_value(m, s, 0), true));
  }
  for (; s->array_count > first_array; s->array_count--)
    text_printf(&m->text, "memref.dealloc %s : %s\n", s->arrays[s->array_count - 1].name,
                s->arrays[s->array_count - 1].type);
}

static void add_guarded_block(Maker *m, Scope s) {
  const char *condition = NULL;
  do {
    const char *left = s.indices[random_below(m->random, s.depth)].name;
    const char *right = s.indices[random_below(m->random, s.depth)].name;
    right = add_offset(m, left == right ? "%one" : right, random_between(m->random, -1, 1));
    const char *holds = add(m, "arith.cmpi %s, %s, %s : index",
                            RANDOM_PICK(m->random, const char *, "slt", "sle", "sgt", "sge", "ne"), left, right);
    condition = condition ? add(m, "arith.andi %s, %s : i1", condition, holds) : holds;
  } while (random_chance(m->random, 30));
  text_printf(&m->text, "scf.if %s {\n", condition);
  add_block(m, &s, 1);
  text_add(&m->text, "}\n");
}

// Loops over tiles, and then over their points.
static void add_tiled_nest(Maker *m, Scope s) {
  int rank = random_between(m->random, 1, 3), first = m->names + 1;
  const char *step = add_index(m, random_between(m->random, 2, 4));
  for (int dim = 0; dim < rank; dim++) {
    Index *index = &s.indices[s.depth++];
    *index = (Index){arena_printf(m->text.arena, "%%i%d_%d", first, dim), random_below(m->random, m->size_count), 0, 0};
    text_printf(&m->text, "scf.for %s_tile = %%zero to %s step %s {\n", index->name, SIZES[index->size], step);
  }
  for (const Index *index = s.indices; index < s.indices + rank; index++) {
    const char *end = add(m, "arith.addi %s_tile, %s : index", index->name, step);
    end = add(m, "arith.minsi %s, %s : index", end, SIZES[index->size]);
    text_printf(&m->text, "scf.for %s = %s_tile to %s step %%one {\n", index->name, index->name, end);
  }
  add_store(m, &s);
  text_printf(&m->text, "%.*s", 4 * rank, "}\n}\n}\n}\n}\n}\n");
}

// Returns the text from the index to the step.
static const char *pick_range(Maker *m, const Scope *s, Index *index) {
  const Index *outer = pick_index(m, s, index->size, NULL);
  const char *lower = "%zero", *upper = SIZES[index->size];
  int kind = random_chance(m->random, 3 * m->odd_percent) ? random_below(m->random, 8) : -1;
  if (kind == 0 || kind == 1 || kind == 2) lower = add_index(m, index->least = random_between(m->random, 1, 2));
  if (kind == 2 || kind == 3) upper = add_offset(m, upper, -(index->slack = 1));
  if (outer && (kind == 4 || kind == 5)) upper = add_offset(m, outer->name, random_below(m->random, 2));
  if (outer && kind == 6) lower = add_offset(m, outer->name, index->least = random_below(m->random, 2));
  if (outer && kind == 7) upper = add(m, "memref.load %%order%d[%s] : memref<?xindex>", index->size, outer->name);
  const char *step = random_chance(m->random, 4) ? add_index(m, random_between(m->random, 2, 3)) : "%one";
  return arena_printf(m->text.arena, "%s = %s to %s step %s", index->name, lower, upper, step);
}

// With an `init`, the loop carries a value, whose last is returned.
static const char *add_loop(Maker *m, Scope s, const char *init, bool stores) {
  m->budget--;
  Index index = {.name = arena_printf(m->text.arena, "%%i%d", ++m->names)};
  index.size = random_below(m->random, m->size_count);
  const char *range = pick_range(m, &s, &index), *carried = arena_printf(m->text.arena, "%%c%d", m->names),
             *result = NULL;
  s.indices[s.depth++] = index;
  if (init)
    result = add(m, "scf.for %s iter_args(%s = %s) -> %s {", range, carried, init, m->type);
  else
    text_printf(&m->text, "scf.for %s {\n", range);
  if (init && random_chance(m->random, stores ? 60 : m->odd_percent)) remember(&s, carried);
  if (stores && is_odd(m))
    add_guarded_block(m, s);
  else if (stores)
    add_block(m, &s, RANDOM_PICK(m->random, int, 1, 1, 1, 2, 2, 3));
  if (init) {
    bool goes_on = s.depth < MAX_DEPTH && random_chance(m->random, 20);
    const char *next = goes_on ? add_loop(m, s, carried, false) : add_operation(m, carried, add_value(m, &s, 1));
    text_printf(&m->text, "scf.yield %s : %s\n", next, m->type);
  }
  text_add(&m->text, "}\n");
  return result;
}

// Arguments

static Datum make_array(Maker *m, int rank, const int *sizes) {
  Datum datum = {.rank = rank, .sizes = {sizes[0], sizes[1]}, .strides = {rank > 1 ? sizes[1] : 1, 1}};
  datum.data = (char *)ARENA_NEW(m->text.arena, int64_t, datum.sizes[0] * datum.strides[0] + 1);
  return datum;
}

static Datum make_parameter(Maker *m, const Array *array, const int *lengths) {
  int sizes[2] = {0};
  for (int dim = 0; dim < array->rank; dim++) {
    int length = lengths[array->sizes[dim]], spare = random_below(m->random, 100);
    sizes[dim] = (int)max_int(spare ? length + (spare < 20) : length - 1, spare > 0);
  }
  Datum datum = make_array(m, array->rank, sizes);
  for (int i = 0; i < datum.sizes[0] * datum.strides[0]; i++) {
    int number = random_between(m->random, -9, 9);
    if (m->is_float)
      ((float *)datum.data)[i] = (float)number / 7;
    else
      ((int32_t *)datum.data)[i] = number;
  }
  return datum;
}

static Datum make_order(Maker *m, int length) {
  Datum datum = make_array(m, 1, (int[]){length, 0});
  for (int i = 0; i < length; i++) ((int64_t *)datum.data)[i] = random_below(m->random, length);
  return datum;
}

// Checks sizes as the notation does, which tells the raiser that an access is safe anywhere.
static void assert_lengths(Maker *m, const Array *array, const Datum *datum, const int *lengths) {
  for (int dim = 0; dim < array->rank; dim++) {
    if (datum->sizes[dim] < lengths[array->sizes[dim]]) continue;
    const char *size = add(m, "memref.dim %s, %s : %s", array->name, add_index(m, dim), array->type);
    const char *is_long = add(m, "arith.cmpi sge, %s, %s : index", size, SIZES[array->sizes[dim]]);
    text_printf(&m->text, "cf.assert %s, \"too short\"\n", is_long);
  }
}

void sample_make_loops(Sample *sample) {
  Arena *arena = sample->context->arena;
  Maker m = {&sample->random, {.arena = arena}, .budget = 10};
  m.is_float = sample->rounds = random_chance(m.random, 25);
  m.type = m.is_float ? "f32" : "i32";
  m.size_count = random_between(m.random, 1, 2);
  m.odd_percent = RANDOM_PICK(m.random, int, 0, 4, 10, 20);
  int lengths[2];
  for (int i = 0; i < 2; i++) lengths[i] = RANDOM_PICK(m.random, int, 0, 1, 2, 3, 4, 5, 5, 6, 7, 9, 11);
  text_add(&m.text, "func.func @main(%n: index, %order0: memref<?xindex>, %m: index, %order1: memref<?xindex>");
  for (int i = 0; i < 2; i++) {
    VEC_PUSH(arena, &sample->arguments, (Datum){.scalar = lengths[i]});
    VEC_PUSH(arena, &sample->arguments, make_order(&m, lengths[i]));
  }
  Scope s = {.array_count = random_between(m.random, 2, PARAMETERS)};
  for (int i = 0; i < s.array_count; i++) {
    s.arrays[i] = pick_shape(&m, arena_printf(arena, "%%%c", 'A' + i), RANDOM_PICK(m.random, int, 1, 2, 2));
    VEC_PUSH(arena, &sample->arguments, make_parameter(&m, &s.arrays[i], lengths));
    text_printf(&m.text, ", %s: %s", s.arrays[i].name, s.arrays[i].type);
  }
  text_printf(&m.text, ") -> %s {\n%%zero = arith.constant 0 : index\n%%one = arith.constant 1 : index\n", m.type);
  bool asserts = random_chance(m.random, 50);
  for (int i = 0; asserts && i < s.array_count; i++)
    assert_lengths(&m, &s.arrays[i], &sample->arguments.items[4 + i], lengths);
  add_block(&m, &s, random_between(m.random, 1, 4));
  const char *result = s.scalar_count ? s.scalars[s.scalar_count - 1] : add_number(&m);
  text_printf(&m.text, "return %s : %s\n}\n", result, m.type);
  Source source = {"sample", text_string(&m.text), m.text.size};
  sample->module = parse_module(sample->context, ARENA_COPY(arena, Source, &source, 1), (ParseOptions){0});
  sample->function = op_body(sample->module)->first;
}
