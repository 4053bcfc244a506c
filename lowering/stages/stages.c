// Cuts a program with affine operands into stages: programs without any, joined by temporary arrays.
//   sair.program { %t = map …   %u = map %t(d0 - 1) …   to_memref %Y %u }
//   →  %T = memref.alloc;  sair.program { %t = map …   to_memref %T %t }
//                          sair.program { %u = map %T { memref.load … }   to_memref %Y %u }
// Such a program has no effect until it ends. So each stage is a copy of the ops that a stored value needs, and what
// remains of the program is the last stage, which writes the outputs.
#include "lowering/stages/stages.h"
#include "lowering/checks/checks.h"
#include "lowering/rewrite/rewrite.h"

#include <stdlib.h>

// An array that holds a Sair value. The memref and the bounds are defined outside the program.
typedef struct {
  Value *memref;
  Value *lowers[MAX_RANK], *sizes[MAX_RANK]; // The Sair value's bounds. Its element at `lowers` is the memref's first.
  bool may_be_longer[MAX_RANK]; // The memref may be longer than the value, so its own bounds are not enough.
} StoredArray;

// An affine operand becomes a load in the body of its op.
//   sair.map[d0:%i] %t(d0 - 1) else clamp { ^bb0(%i, %x): … }
//   →  sair.map[d0:%i] %T, %n { ^bb0(%i, %T, %n): %x = memref.load %T[max(min(%i - 1, %n - 1), 0)] … }

typedef struct {
  Builder b; // At the start of the body.
  Op *op;
  Map captured;
} BodyEditor;

// A value from outside the program, as the body sees it.
static Value *capture(BodyEditor *body, Value *outer) {
  Scalar constant;
  if (value_constant(outer, &constant)) return build_constant(&body->b, outer->type, constant);
  if (!map_get(&body->captured, outer)) {
    Context *context = body->b.context;
    Builder program = builder_before(context, body->op);
    Value *argument = map_add_input(context, body->op, input_identity(context, build_from_scalar(&program, outer), 0));
    argument->name = outer->name;
    map_put(&body->captured, outer, argument);
  }
  return map_get(&body->captured, outer);
}

// Checks an index against the Sair value's size, where the load's own check against the memref would be too weak.
static void check_index(BodyEditor *body, const StoredArray *array, int dim, Value *index) {
  if (!array->may_be_longer[dim]) return;
  build_bounds_check(&body->b, CMPI_ULT, index, capture(body, array->sizes[dim]),
                     "index {0} is out of bounds for dimension %d of %s, whose size is {1}", dim,
                     memref_phrase(body->b.context, array->memref));
}

static Value *build_wrapped(Builder *b, Value *index, Value *size) {
  const AffineExpr *d0 = affine_leaf(b->context, AFFINE_DIM, 0), *s0 = affine_leaf(b->context, AFFINE_SYMBOL, 0);
  return build_affine(b, affine_binary(b->context, AFFINE_MOD, d0, s0), (Value *[]){index, size}, 1);
}

// Brings `index` into bounds by the rule for the border.
static Value *build_inside(BodyEditor *body, Border border, const StoredArray *array, int dim, Value *index) {
  Builder *b = &body->b;
  if (border == BORDER_FAULT) {
    check_index(body, array, dim, index);
    return index;
  }
  Value *size = capture(body, array->sizes[dim]);
  if (border == BORDER_WRAP) return build_wrapped(b, index, size);
  check_index(body, array, dim, build_index(b, 0));
  index = build_binary(b, OP_MINSI, index, build_binary_int(b, OP_SUBI, size, 1));
  return build_binary_int(b, OP_MAXSI, index, 0);
}

static Value *build_element(BodyEditor *body, AffineRead read, const StoredArray *array) {
  Builder *b = &body->b;
  Value *indices[MAX_RANK], *is_inside = build_bool(b, true), *memref = capture(body, array->memref);
  for (int dim = 0; dim < read.subscripts->count; dim++) {
    Value *index = build_affine(b, read.subscripts->results[dim], op_body(body->op)->arguments.items, 0);
    index = build_binary(b, OP_SUBI, index, capture(body, array->lowers[dim]));
    indices[dim] = read.border == BORDER_GIVEN ? index : build_inside(body, read.border, array, dim, index);
    if (read.border != BORDER_GIVEN) continue;
    Value *fits = build_compare(b, CMPI_ULT, index, capture(body, array->sizes[dim]));
    is_inside = build_binary(b, OP_ANDI, is_inside, fits);
  }
  if (read.border != BORDER_GIVEN) return build_load(b, memref, indices);
  Value *given = build_constant(b, memref->type->element, read.given->integer);
  Op *branch = build_if_begin(b, is_inside, &given->type, 1);
  build_else(b, branch, (Value *[]){build_load(b, memref, indices)});
  build_if_end(b, branch, &given);
  return branch->results;
}

// `arrays` has an entry for each input of `op`, which is null if the input has an ordinary mapping.
static void load_affine_operands(Context *context, Op *op, const StoredArray *const *arrays) {
  int count = input_count(op);
  AffineRead *reads = ARENA_NEW(context->arena, AffineRead, count);
  for (int i = 0; i < count; i++) {
    reads[i] = op_affine_read(op, i); // From here on, the inputs can be edited as any others.
    if (arrays[i]) op_set_input(context, op, i, (Input){op_input(op, i).value, mapping_identity(context, 0, 0)});
  }
  BodyEditor body = {builder_at_start(context, op_body(op), op->loc), op, {.arena = context->arena}};
  for (int i = 0; i < count; i++) {
    if (!arrays[i]) continue;
    Value *element = build_element(&body, reads[i], arrays[i]);
    element->name = body_input(op, i)->name;
    value_replace_uses(body_input(op, i), element);
  }
  while (count--)
    if (arrays[count]) map_erase_input(context, op, count);
}

typedef struct {
  Context *context;
  Arena *scratch;
  Op *program;
  ProgramGraph graph; // As it was before the first stage was built.
  OpList stages;
  Map to_store; // The set of values that get a temporary.
  Map arrays;   // From a Sair value to its StoredArray.
  Map scalars;  // From a bound of a range to its value outside the program.
  Map temporaries;
} Staging;

// Building a stage

static void add_needed(Arena *arena, OpList *ops, Map *is_needed, Op *op) {
  if (map_get(is_needed, op)) return;
  map_put(is_needed, op, op);
  VEC_PUSH(arena, ops, op);
}

// The `roots` and all the ops that they need, which also go into the set `is_needed`. This follows the same edges as a
// ProgramGraph, but takes time only for the ops that it finds.
static OpList needed_ops(Arena *arena, OpList roots, Map *is_needed) {
  OpList ops = {0};
  VEC_EACH (root, roots) add_needed(arena, &ops, is_needed, *root);
  for (int next = 0; next < ops.count; next++) {
    const Op *op = ops.items[next];
    for (int i = 0; op->kind != OP_FROM_SCALAR && i < op->operand_count; i++)
      add_needed(arena, &ops, is_needed, op_operand(op, i)->op);
    if (!op_is_projection(op)) continue;
    FOR_EACH_USE (use, op_input(op, 0).value)
      if (use->owner->kind == OP_FBY && use_input_index(use) == 1) add_needed(arena, &ops, is_needed, use->owner);
  }
  return ops;
}

// An op that is newer than the graph lies `distance` ops after the one at `place`.
typedef struct {
  Op *op;
  int place, distance;
} PlacedOp;

static int compare_places(const void *left, const void *right) {
  const PlacedOp *a = left, *b = right;
  return a->place != b->place ? a->place - b->place : a->distance - b->distance;
}

static void sort_in_text_order(const Staging *s, OpList ops) {
  PlacedOp *placed = ARENA_NEW(s->scratch, PlacedOp, ops.count);
  for (int i = 0; i < ops.count; i++) {
    const Op *known = ops.items[i];
    int distance = 0;
    for (; known && graph_place(&s->graph, known) < 0; known = known->prev) distance++;
    placed[i] = (PlacedOp){ops.items[i], known ? graph_place(&s->graph, known) : -1, distance};
  }
  qsort(placed, (size_t)ops.count, sizeof *placed, compare_places);
  for (int i = 0; i < ops.count; i++) ops.items[i] = placed[i].op;
}

static bool is_output(const Op *op) { return op->kind == OP_TO_MEMREF || op->kind == OP_EXIT; }

static void erase_needless_ops(const Staging *s) {
  OpList outputs = {0};
  FOR_EACH_OP (op, op_body(s->program))
    if (is_output(op)) VEC_PUSH(s->scratch, &outputs, op);
  Map is_needed = {.arena = s->scratch};
  needed_ops(s->scratch, outputs, &is_needed);
  FOR_EACH_OP (op, op_body(s->program))
    if (!map_get(&is_needed, op)) op_erase(op);
}

// Builds a program that runs `roots` before the rest. It returns `result`, unless that is null.
static Op *build_stage(Staging *s, OpList roots, Value *result) {
  Builder b = builder_before(s->context, s->program);
  Op *stage = build_program(&b, result ? &result->type->element : NULL, result != NULL);
  b = builder_at_end(s->context, op_body(stage), b.loc);
  Map copies = {.arena = s->scratch};
  OpList ops = needed_ops(s->scratch, roots, &(Map){.arena = s->scratch});
  sort_in_text_order(s, ops);
  VEC_EACH (op, ops) op_move(op_clone(s->context, *op, &copies), op_body(stage), NULL);
  FOR_EACH_OP (op, op_body(stage)) // An op may use one that comes after it.
    for (int i = 0; i < op->operand_count; i++) use_set(&op->operands[i], value_copy(&copies, op_operand(op, i)));
  if (result) result = value_copy(&copies, result);
  build_exit(&b, &result, result != NULL);
  VEC_PUSH(s->scratch, &s->stages, stage);
  return stage;
}

// Values in memory

static Value *outer_bound(Staging *s, Value *bound) {
  if (outer_scalar(bound)) return outer_scalar(bound);
  if (!map_get(&s->scalars, bound))
    map_put(&s->scalars, bound, build_stage(s, (OpList){&bound->op, 1, 1}, bound)->results);
  return map_get(&s->scalars, bound);
}

// Records the bounds of `value`. The caller sets the memref.
static StoredArray *measure(Staging *s, const Value *value) {
  StoredArray *array = ARENA_NEW(s->scratch, StoredArray, 1);
  Builder b = builder_before(s->context, s->program);
  for (int dim = 0; dim < value->type->shape->rank; dim++) {
    const Op *range = domain_range(value->op, dim)->op;
    int bounds = input_count(range);
    array->lowers[dim] = bounds == 2 ? outer_bound(s, op_input(range, 0).value) : build_index(&b, 0);
    Value *upper =
        bounds ? outer_bound(s, op_input(range, bounds - 1).value) : build_index(&b, range->results->type->bound);
    bool is_size = bounds == 1 && value_is(upper, OP_DIM);
    if (!is_size) upper = build_binary(&b, OP_MAXSI, upper, array->lowers[dim]);
    array->sizes[dim] = build_binary(&b, OP_SUBI, upper, array->lowers[dim]);
  }
  map_put(&s->arrays, value, array);
  return array;
}

// The memref that an op reads or writes, if that comes from outside the program.
static Value *outer_memref(const Op *transfer) { return outer_scalar(op_input(transfer, 0).value); }

// Whether `value` is an input that a body may load where it lies, since no output can overwrite it first.
static bool lies_in_memory(const Value *value) {
  Value *memref = value_is(value, OP_FROM_MEMREF) && !domain_parallel_rank(value->op) ? outer_memref(value->op) : NULL;
  if (!memref) return false;
  FOR_EACH_OP (op, value->op->block)
    if (op->kind == OP_TO_MEMREF && (!outer_memref(op) || memrefs_may_overlap(outer_memref(op), memref))) return false;
  return true;
}

static bool is_size_of(const Value *size, const Value *memref, int dim) {
  if (memref->type->sizes[dim] != DYNAMIC) return value_equals(size, memref->type->sizes[dim]);
  return value_is(size, OP_DIM) && op_source(size->op) == memref && value_equals(dim_index(size->op), dim);
}

static const StoredArray *array_of(Staging *s, const Value *value) {
  if (map_get(&s->arrays, value)) return map_get(&s->arrays, value);
  StoredArray *array = measure(s, value);
  array->memref = outer_memref(value->op);
  for (int dim = 0; dim < array->memref->type->rank; dim++)
    array->may_be_longer[dim] = !is_size_of(array->sizes[dim], array->memref, dim);
  return array;
}

static Value *allocate_temporary(Staging *s, const Value *value) {
  StoredArray *array = measure(s, value);
  int rank = (int)value->type->shape->rank;
  int64_t sizes[MAX_RANK];
  for (int dim = 0; dim < rank; dim++)
    if (!value_constant(array->sizes[dim], &sizes[dim])) sizes[dim] = DYNAMIC;
  Builder b = builder_before(s->context, s->program);
  array->memref = build_uninitialized(&b, type_memref(s->context, value->type->element, sizes, rank), array->sizes);
  array->memref->name = value->name;
  map_put(&s->temporaries, array->memref, value);
  return array->memref;
}

// A `to_memref` or a `from_memref` of a value's temporary.
static Op *build_transfer(Staging *s, OpKind kind, Value *value, Value *temporary) {
  Builder b = builder_after(s->context, value->op);
  int rank = (int)value->type->shape->rank;
  Domain domain = {op_operand_values(s->scratch, value->op, 0), 0, value->type->shape};
  Input stored = input_identity(s->context, value, rank);
  bool writes = kind == OP_TO_MEMREF;
  const char *name = arena_printf(s->scratch, "%s.stored%zu", value->name ? value->name : "", s->temporaries.count);
  Op *transfer = build_memref_transfer(&b, domain, build_from_scalar(&b, temporary), writes ? &stored : NULL, name);
  if (!writes) transfer->results->name = value->name;
  return transfer;
}

// Builds the stage that stores the chosen values of one strongly connected component, and redirects their readers. What
// a projection gives over no points depends on the ops behind it. So projections and `fby` ops go on reading those ops,
// which are then computed again.
static void store_values(Staging *s, OpList cycle) {
  OpList writes = {0}, reads = {0};
  VEC_EACH (op, cycle) {
    for (Value *value = (*op)->results; value < (*op)->results + (*op)->result_count; value++) {
      if (!map_get(&s->to_store, value)) continue;
      Value *temporary = allocate_temporary(s, value);
      VEC_PUSH(s->scratch, &writes, build_transfer(s, OP_TO_MEMREF, value, temporary));
      VEC_PUSH(s->scratch, &reads, build_transfer(s, OP_FROM_MEMREF, value, temporary));
    }
  }
  if (writes.count) build_stage(s, writes, NULL);
  for (int i = 0; i < writes.count; i++) {
    Value *value = op_input(writes.items[i], 1).value;
    op_erase(writes.items[i]);
    FOR_EACH_USE (use, value)
      if (use->owner->kind != OP_FBY && !op_is_projection(use->owner) && use_input(use).mapping)
        use_set(use, reads.items[i]->results);
  }
}

static void free_temporaries(Staging *s) {
  VEC_PUSH(s->scratch, &s->stages, s->program);
  while (s->stages.count) {
    Op *stage = VEC_POP(&s->stages);
    Builder b = builder_after(s->context, stage);
    FOR_EACH_OP (op, op_body(stage)) {
      Value *memref = op->kind == OP_FROM_SCALAR ? outer_scalar(op->results) : NULL;
      if (!memref || !map_get(&s->temporaries, memref)) continue;
      build_simple(&b, OP_DEALLOC, &memref, 1, NULL);
      map_put(&s->temporaries, memref, NULL);
    }
  }
}

// What to store

enum { NO_STAGE, LAST_STAGE = -1, SEVERAL_STAGES = -2 };
static int join_stages(int a, int b) { return a == NO_STAGE || a == b ? b : b == NO_STAGE ? a : SEVERAL_STAGES; }

// Chooses which results of `op` to store. Returns whether there are any, so that `op` has a stage of its own.
static bool choose_results(Staging *s, const Op *op, bool is_shared) {
  bool is_stored = false;
  for (const Value *value = op->results; value < op->results + op->result_count; value++) {
    bool is_wanted = is_shared && op->region_count && value->first_use && value_is_box(value);
    FOR_EACH_USE (use, value) is_wanted |= use_input_index(use) >= 0 && !use_input(use).mapping;
    if (!is_wanted || lies_in_memory(value)) continue;
    map_put(&s->to_store, value, value);
    is_stored = true;
  }
  return is_stored;
}

// A value is stored if it is read at affine subscripts, or if several stages would otherwise compute it. Going from
// users to producers, each op learns which stage needs it. A stage has the number of its component.
static void choose_stored(Staging *s, Components cycles) {
  const ProgramGraph *graph = &s->graph;
  int *stages = ARENA_NEW(s->scratch, int, graph->ops.count);
  for (int cycle = cycles.count; cycle > 0; cycle--) {
    int stage = NO_STAGE;
    VEC_EACH (place, cycles.items[cycle - 1]) {
      const Op *op = graph->ops.items[*place];
      bool is_stored = choose_results(s, op, stages[*place] == SEVERAL_STAGES);
      stage = join_stages(stage, is_stored ? cycle : is_output(op) ? LAST_STAGE : stages[*place]);
    }
    VEC_EACH (place, cycles.items[cycle - 1])
      VEC_EACH (producer, graph->needs[*place]) stages[*producer] = join_stages(stages[*producer], stage);
  }
}

static void load_operands(Staging *s, Op *op) {
  const StoredArray **arrays = ARENA_NEW(s->scratch, const StoredArray *, input_count(op));
  bool has_any = false;
  for (int i = 0; i < input_count(op); i++) {
    if (op_input(op, i).mapping) continue;
    arrays[i] = array_of(s, op_input(op, i).value);
    has_any = true;
  }
  if (has_any) load_affine_operands(s->context, op, arrays);
}

static void cut_program(Context *context, Op *program) {
  Arena *scratch = arena_child(context->arena);
  Staging s = {.context = context, .scratch = scratch, .program = program};
  s.to_store = s.arrays = s.scalars = s.temporaries = (Map){.arena = scratch};
  erase_needless_ops(&s);
  s.graph = program_graph(scratch, program);
  Components cycles = components_find(scratch, s.graph.needs, s.graph.ops.count);
  choose_stored(&s, cycles);
  VEC_EACH (places, cycles) {
    OpList cycle = {0};
    VEC_EACH (place, *places) VEC_PUSH(scratch, &cycle, s.graph.ops.items[*place]);
    VEC_EACH (op, cycle) load_operands(&s, *op);
    store_values(&s, cycle);
  }
  erase_needless_ops(&s);
  free_temporaries(&s);
  arena_destroy(scratch);
}

void cut_into_stages(Context *context, Op *module) {
  OpList programs = op_collect(context->arena, module, OP_PROGRAM);
  for (bool is_surveyed = false; programs.count;) { // Inner ones first, since the ops of an outer one are copied.
    Op *program = VEC_POP(&programs);
    if (!program_has_affine_operands(program)) continue;
    if (!is_surveyed) survey_calls(context, module);
    is_surveyed = true;
    cut_program(context, program);
  }
}
