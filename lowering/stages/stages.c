// Cuts a program with affine operands into stages: programs without any, which temporaries join.
//   sair.program { %t = map …   %u = map %t(d0 - 1) …   to_memref %Y %u }
//   %T = memref.alloc   sair.program { %t = map …   to_memref %T %t }
//                       sair.program { %u = map %T { memref.load … }   to_memref %Y %u }
// Such a program is pure until it ends. So a stage is a copy of the ops that a stored value needs, and what remains of
// the program is the last stage, which writes the outputs.
#include "lowering/stages/stages.h"
#include "lowering/rewrite/rewrite.h"
#include "lowering/stages/neighbours.h"
#include "sair/analysis/analysis.h"

typedef struct {
  Context *context;
  Arena *scratch;
  Op *program;
  OpList stages;
  Map to_store; // Has the values that get a temporary.
  Map boxes;    // Of each value that is in memory.
  Map scalars;  // From a bound of a range to its value outside the program.
  Map temporaries;
} Staging;

// Splitting off

// The ops of the program that the roots need, or with `needed` false the others, in text order.
static OpList select_ops(const Staging *s, OpList roots, bool needed) {
  Arena *arena = arena_child(s->scratch);
  ProgramGraph graph = program_graph(arena, s->program);
  bool *is_needed = ARENA_NEW(arena, bool, graph.ops.count);
  IntList pending = {0};
  VEC_EACH (root, roots) VEC_PUSH(arena, &pending, graph_place(&graph, *root));
  while (pending.count) {
    int place = VEC_POP(&pending);
    if (!is_needed[place])
      VEC_EACH (maker, graph.needs[place]) VEC_PUSH(arena, &pending, *maker);
    is_needed[place] = true;
  }
  OpList selected = {0};
  for (int place = 0; place < graph.ops.count; place++)
    if (is_needed[place] == needed) VEC_PUSH(s->scratch, &selected, graph.ops.items[place]);
  arena_destroy(arena);
  return selected;
}

static bool is_output(const Op *op) { return op->kind == OP_TO_MEMREF || op->kind == OP_EXIT; }

static void erase_needless_ops(const Staging *s) {
  OpList outputs = {0};
  FOR_EACH_OP (op, op_body(s->program))
    if (is_output(op)) VEC_PUSH(s->scratch, &outputs, op);
  OpList needless = select_ops(s, outputs, false);
  VEC_EACH (op, needless) op_erase(*op);
}

// A program that runs `roots` before the rest. It returns `result`, unless that is null.
static Op *build_stage(Staging *s, OpList roots, Value *result) {
  Builder b = builder_before(s->context, s->program);
  Op *stage = build_program(&b, result ? &result->type->element : NULL, result != NULL);
  b = builder_at_end(s->context, op_body(stage), b.loc);
  Map copies = {.arena = s->scratch};
  OpList ops = select_ops(s, roots, true);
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
  if (value_is(bound, OP_FROM_SCALAR)) return op_operand(bound->op, 0);
  if (!map_get(&s->scalars, bound))
    map_put(&s->scalars, bound, build_stage(s, (OpList){&bound->op, 1, 1}, bound)->results);
  return map_get(&s->scalars, bound);
}

// Without its memref.
static Box *measure(Staging *s, const Value *value) {
  Box *box = ARENA_NEW(s->scratch, Box, 1);
  Builder b = builder_before(s->context, s->program);
  for (int dim = 0; dim < value->type->shape->rank; dim++) {
    const Op *range = domain_range(value->op, dim)->op;
    int bounds = input_count(range);
    box->lowers[dim] = bounds == 2 ? outer_bound(s, op_input(range, 0).value) : build_index(&b, 0);
    Value *upper =
        bounds ? outer_bound(s, op_input(range, bounds - 1).value) : build_index(&b, range->results->type->bound);
    bool is_size = bounds == 1 && value_is(upper, OP_DIM);
    if (!is_size) upper = build_binary(&b, OP_MAXSI, upper, box->lowers[dim]);
    box->sizes[dim] = build_binary(&b, OP_SUBI, upper, box->lowers[dim]);
  }
  map_put(&s->boxes, value, box);
  return box;
}

// The memref that an op reads or writes, if that comes from outside the program.
static Value *outer_memref(const Op *transfer) {
  const Value *array = op_input(transfer, 0).value;
  return value_is(array, OP_FROM_SCALAR) ? op_operand(array->op, 0) : NULL;
}

// A body may load it where it lies, unless an output could overwrite it first.
static bool lies_in_memory(const Value *value) {
  Value *memref = value_is(value, OP_FROM_MEMREF) && !domain_parallel_rank(value->op) ? outer_memref(value->op) : NULL;
  if (!memref) return false;
  FOR_EACH_OP (op, value->op->block)
    if (op->kind == OP_TO_MEMREF && (!outer_memref(op) || memrefs_may_overlap(outer_memref(op), memref))) return false;
  return true;
}

static bool is_size_of(const Value *size, const Value *memref, int dim) {
  if (memref->type->sizes[dim] != DYNAMIC) return value_equals(size, memref->type->sizes[dim]);
  return value_is(size, OP_DIM) && op_operand(size->op, 0) == memref && value_equals(op_operand(size->op, 1), dim);
}

static const Box *box_of(Staging *s, const Value *value) {
  if (map_get(&s->boxes, value)) return map_get(&s->boxes, value);
  Box *box = measure(s, value);
  box->memref = outer_memref(value->op);
  for (int dim = 0; dim < box->memref->type->rank; dim++)
    box->has_spare[dim] = !is_size_of(box->sizes[dim], box->memref, dim);
  return box;
}

static Value *allocate_temporary(Staging *s, const Value *value) {
  Box *box = measure(s, value);
  int rank = (int)value->type->shape->rank;
  int64_t sizes[MAX_RANK];
  for (int dim = 0; dim < rank; dim++)
    if (!value_constant(box->sizes[dim], &sizes[dim])) sizes[dim] = DYNAMIC;
  Builder b = builder_before(s->context, s->program);
  box->memref = build_uninitialized(&b, type_memref(s->context, value->type->element, sizes, rank), box->sizes);
  box->memref->name = value->name;
  map_put(&s->temporaries, box->memref, value);
  return box->memref;
}

// A `to_memref` or a `from_memref` of a value's temporary.
static Op *build_transfer(Staging *s, OpKind kind, Value *value, Value *temporary) {
  Builder b = builder_after(s->context, value->op);
  int rank = (int)value->type->shape->rank;
  Domain domain = {op_operand_values(s->scratch, value->op, 0), 0, value->type->shape};
  Input inputs[] = {input_identity(s->context, build_from_scalar(&b, temporary), rank),
                    input_identity(s->context, value, rank)};
  bool writes = kind == OP_TO_MEMREF;
  Op *transfer = build_domain_op(&b, kind, domain, inputs, 1 + writes, &value->type->element, !writes);
  const char *name = arena_printf(s->scratch, "%s.stored%zu", value->name ? value->name : "", s->temporaries.count);
  op_set_attr(s->context, transfer, "buffer_name", attr_string(s->context, name));
  if (!writes) transfer->results->name = value->name;
  return transfer;
}

// Gives the values of a cycle of ops that are to be stored their stage. What a projection gives over no points depends
// on the ops behind it, so those and each `fby` go on reading the ops themselves, which are then computed again.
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
      if (op->kind != OP_FROM_SCALAR || !map_get(&s->temporaries, op_operand(op, 0))) continue;
      build_simple(&b, OP_DEALLOC, &op->operands->value, 1, NULL);
      map_put(&s->temporaries, op_operand(op, 0), NULL);
    }
  }
}

// What to store

enum { NO_STAGE, LAST_STAGE = -1, SEVERAL_STAGES = -2 };
static int join_stages(int a, int b) { return a == NO_STAGE || a == b ? b : b == NO_STAGE ? a : SEVERAL_STAGES; }

// Returns whether the op has a stage of its own.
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

// Whatever is read at subscripts, and whatever several stages would otherwise compute. Going from users to makers, each
// op learns which stage needs it; a stage goes by the number of its cycle.
static void choose_stored(Staging *s, const ProgramGraph *graph, Components cycles) {
  int *stages = ARENA_NEW(s->scratch, int, graph->ops.count);
  for (int cycle = cycles.count; cycle > 0; cycle--) {
    int stage = NO_STAGE;
    VEC_EACH (place, cycles.items[cycle - 1]) {
      const Op *op = graph->ops.items[*place];
      bool is_stored = choose_results(s, op, stages[*place] == SEVERAL_STAGES);
      stage = join_stages(stage, is_stored ? cycle : is_output(op) ? LAST_STAGE : stages[*place]);
    }
    VEC_EACH (place, cycles.items[cycle - 1])
      VEC_EACH (maker, graph->needs[*place]) stages[*maker] = join_stages(stages[*maker], stage);
  }
}

static void load_operands(Staging *s, Op *op) {
  const Box **boxes = ARENA_NEW(s->scratch, const Box *, input_count(op));
  bool has_any = false;
  for (int i = 0; i < input_count(op); i++) {
    if (op_input(op, i).mapping) continue;
    boxes[i] = box_of(s, op_input(op, i).value);
    has_any = true;
  }
  if (has_any) load_affine_operands(s->context, op, boxes);
}

static void cut_program(Context *context, Op *program) {
  Arena *scratch = arena_child(context->arena);
  Staging s = {.context = context, .scratch = scratch, .program = program};
  s.to_store = s.boxes = s.scalars = s.temporaries = (Map){.arena = scratch};
  erase_needless_ops(&s);
  ProgramGraph graph = program_graph(scratch, program);
  Components cycles = components_find(scratch, graph.needs, graph.ops.count);
  choose_stored(&s, &graph, cycles);
  VEC_EACH (places, cycles) {
    OpList cycle = {0};
    VEC_EACH (place, *places) VEC_PUSH(scratch, &cycle, graph.ops.items[*place]);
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
