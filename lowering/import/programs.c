// Turns the linalg ops on memrefs into Sair programs.
//
// Each block is cut into *runs* of ops, each of which becomes one program. A run is as long as Sair's values can
// express, so that the scheduler sees as much as possible at once. It grows backwards from its last op, which keeps a
// producer with its consumer. Here only the convolution's window, which no mapping can express, forces a cut:
//   relu → %x  |  fill → %y;  conv %x, %w → %y;  relu %y → %z;  fill → %u;  matmul %z, %v → %u
//
// Within a run each array has a current Sair value. A later op reads what an earlier one wrote as that value, and only
// the last value goes to memory, if anything can still read it there.
//   fill 0 → %C;  matmul %A, %B → %C;  relu %C → %C
//   →  to_memref %C (map relu (map_reduce 0, from_memref %A, from_memref %B))
#include "lowering/import/import.h"
#include "lowering/import/nest.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

typedef struct {
  Context *context;
  Arena *scratch;
  Map last_accesses; // From an allocation to the id of the last op that may access its elements.
  int buffer_count;  // For fresh buffer names.
} ProgramMaker;

// An array that the run reads or writes through mappings.
typedef struct {
  Value *memref;
  int rank;
  SizeClass *sizes[MAX_RANK]; // Of the dimensions that are not left out.
  Value *handle;              // A view of the memref with only those dimensions, as a Sair value.
  Input initial, current;     // Its first and its latest value, over those dimensions. Null until needed.
} RunArray;

typedef struct {
  ProgramMaker *maker;
  Context *context;
  Arena *scratch;
  Builder outside, inside;
  SizeClasses sizes;
  VEC(RunArray *) arrays;
  Map array_of;    // By access.
  Map scalars;     // From an outer value to its `from_scalar`.
  bool has_effect; // It stores, or asserts.
} RunEmitter;

// Arrays and their values

// Finds or adds the array of a mapped access. Equal views have equal sizes, however those were computed.
static void find_array(RunEmitter *p, Builder *b, const LinalgAccess *access) {
  RunArray *array = NULL;
  VEC_EACH (known, p->arrays)
    if (!array && views_equal((*known)->memref, access->memref)) array = *known;
  if (!array)
    VEC_PUSH(p->scratch, &p->arrays,
             array = ARENA_COPY(p->scratch, RunArray, &(RunArray){.memref = access->memref}, 1));
  array->rank = 0;
  for (int dim = 0; dim < access->memref->type->rank; dim++) {
    if (dim_is_left_out(access->memref, dim)) continue;
    SizeClass *size = size_of(&p->sizes, b, access->memref, dim), **known = &array->sizes[array->rank++];
    sizes_unite(*known ? *known : size, size);
    *known = size;
  }
  map_put(&p->array_of, access, array);
}

static Input scalar_input(RunEmitter *p, Value *outer, int user_rank) {
  return build_scalar_input(&p->inside, &p->scalars, outer, user_rank);
}

static Value *size_range(RunEmitter *p, SizeClass *size) {
  size = size_leader(size);
  if (size->range) return size->range;
  Scalar bound;
  if (value_constant(size->value, &bound) && bound > 0) return size->range = build_static_range(&p->inside, bound, 1);
  Input upper = scalar_input(p, size->value, 0);
  return size->range = build_dyn_range(&p->inside, domain_of_ranges(p->context, NULL, 0, 0), &upper, 1, 1);
}

static Domain domain_of_sizes(RunEmitter *p, SizeClass *const *sizes, int rank, int parallel_rank) {
  Value *ranges[MAX_RANK];
  for (int dim = 0; dim < rank; dim++) ranges[dim] = size_range(p, sizes[dim]);
  return domain_of_ranges(p->context, ranges, rank, parallel_rank);
}

// A view of `memref` without its dimensions of size 1, which leaves `rank` dimensions.
static Value *build_squeezed(Builder *b, Value *memref, int rank) {
  if (rank == memref->type->rank) return memref;
  int64_t sizes[MAX_RANK];
  for (int dim = 0, kept = 0; dim < memref->type->rank; dim++)
    if (!dim_is_left_out(memref, dim)) sizes[kept++] = memref->type->sizes[dim];
  const Type *type = type_memref(b->context, memref->type->element, sizes, rank);
  Slice slice = build_whole_slice(b, memref);
  Value *squeezed = build_slice(b, memref, &slice, type);
  if (!memref->type->strides) squeezed->type = type;
  squeezed->name = memref->name;
  return squeezed;
}

// Builds the array's `from_memref`, or with `stored`, its `to_memref`.
static Op *build_transfer(RunEmitter *p, RunArray *array, const Input *stored) {
  if (!array->handle) array->handle = scalar_input(p, build_squeezed(&p->outside, array->memref, array->rank), 0).value;
  Domain domain = domain_of_sizes(p, array->sizes, array->rank, 0);
  const char *name = arena_printf(p->scratch, "buffer_%d", p->maker->buffer_count++);
  return build_memref_transfer(&p->inside, domain, array->handle, stored, name);
}

// From the nest's Sair dimensions to those of the access's array.
static const Mapping *access_mapping(Context *context, const LinalgNest *nest, const LinalgAccess *access) {
  int dims[MAX_RANK] = {0};
  for (int i = 0; i < access->rank; i++)
    while (nest->domain[dims[i]] != access->loops[i]) dims[i]++;
  return mapping_of_dims(context, nest->rank, dims, access->rank);
}

static Input emit_read(RunEmitter *p, const LinalgNest *nest, const LinalgAccess *access) {
  RunArray *array = map_get(&p->array_of, access);
  if (!array->current.value) {
    Value *loaded = op_result(build_transfer(p, array, NULL), 0);
    loaded->name = array->memref->name;
    array->current = array->initial = input_identity(p->context, loaded, array->rank);
  }
  return (Input){array->current.value,
                 mapping_compose(p->context, access_mapping(p->context, nest, access), array->current.mapping)};
}

// Makes `written`, which is over the nest's parallel dimensions, the current value of the access's array.
static void emit_write(RunEmitter *p, const LinalgNest *nest, const LinalgAccess *access, Input written) {
  const Mapping *to_array = mapping_resize(p->context, access_mapping(p->context, nest, access), nest->parallel_rank);
  RunArray *array = map_get(&p->array_of, access);
  array->current =
      (Input){written.value, mapping_compose(p->context, mapping_invert(p->context, to_array), written.mapping)};
}

// A fill, a copy, a broadcast or a transposition needs no op: its result is its source under another mapping.
static void forward_move(RunEmitter *p, const LinalgNest *nest) {
  const Op *op = nest->linalg.op;
  Value *moved = linalg_yielded(op, 0);
  const LinalgAccess *source = moved->block == op_body(op) ? &nest->accesses.items[moved->index] : NULL;
  Input input = source && source->memref ? emit_read(p, nest, source)
                                         : scalar_input(p, source ? op_operand(op, moved->index) : moved, nest->rank);
  emit_write(p, nest, &nest->accesses.items[nest->linalg.input_count], input);
}

// The `map` or `map_reduce` of a nest

// The inputs of a `map` or `map_reduce`, and the values that they have in its body.
typedef struct {
  VEC(Input) inputs;
  ValueList standing_for; // For each input: an argument of the linalg body, or an outer value.
  Map inner;              // From each of those values to its counterpart in the Sair body.
  Value *loops[MAX_RANK];
} NestInputs;

static void add_input(RunEmitter *p, NestInputs *body, Input input, Value *standing_for) {
  VEC_PUSH(p->scratch, &body->inputs, input);
  VEC_PUSH(p->scratch, &body->standing_for, standing_for);
}

// Makes `outer` an input, unless it is a constant. Those are cloned into the body, where the folder and the scheduler
// see them.
static void add_outer_value(RunEmitter *p, const LinalgNest *nest, NestInputs *body, Value *outer) {
  if (value_is(outer, OP_CONSTANT) || map_get(&body->inner, outer)) return;
  map_put(&body->inner, outer, outer);
  add_input(p, body, scalar_input(p, outer, nest->rank), outer);
}

static Value *inner_value(Builder *b, NestInputs *body, Value *outer) {
  if (!map_get(&body->inner, outer)) build_clone(b, outer->op, &body->inner);
  return map_get(&body->inner, outer);
}

static void collect_inputs(RunEmitter *p, const LinalgNest *nest, NestInputs *body) {
  const Op *op = nest->linalg.op;
  int first = nest->linalg.input_count;
  for (int n = 0; n < op->operand_count; n++) {
    int operand = (first + n) % op->operand_count; // A reduction takes its inits first.
    const LinalgAccess *access = &nest->accesses.items[operand];
    bool is_needed = linalg_reads(op, operand) || (access->writes && nest->parallel_rank < nest->rank);
    if (access->is_mapped && is_needed)
      add_input(p, body, emit_read(p, nest, access), linalg_argument(op, operand));
    else if (is_needed)
      add_outer_value(p, nest, body, op_operand(op, operand));
  }
  VEC_EACH (outer, nest->captured) add_outer_value(p, nest, body, *outer);
}

static Value *build_element(Builder *b, const LinalgNest *nest, NestInputs *body, int operand) {
  const Op *op = nest->linalg.op;
  if (nest->accesses.items[operand].is_mapped) return map_get(&body->inner, linalg_argument(op, operand));
  return build_operand_element(b, &nest->linalg, operand, inner_value(b, body, op_operand(op, operand)), body->loops);
}

// A Sair body may use no outer value.
static void redirect_outer_uses(Builder *b, const Op *op, NestInputs *body) {
  WALK_OPS (inner, op)
    for (int i = 0; i < inner->operand_count; i++)
      if (!op_defines_inside(op, op_operand(inner, i)))
        use_set(&inner->operands[i], inner_value(b, body, op_operand(inner, i)));
}

static void build_body(RunEmitter *p, const LinalgNest *nest, NestInputs *body, Op *map) {
  const Op *op = nest->linalg.op;
  Builder b = builder_at_end(p->context, op_body(map), op->loc);
  for (int i = 0; i < body->inputs.count; i++) map_put(&body->inner, body->standing_for.items[i], body_input(map, i));
  for (int dim = 0; dim < nest->rank; dim++) body->loops[nest->domain[dim]] = body_coordinate(map, dim);
  for (int loop = 0; loop < nest->linalg.loop_count; loop++)
    if (!body->loops[loop]) body->loops[loop] = build_index(&b, 0);
  redirect_outer_uses(&b, op, body);
  Value **elements = ARENA_NEW(p->scratch, Value *, op->operand_count);
  for (int i = 0; i < op->operand_count; i++)
    if (linalg_reads(op, i)) elements[i] = build_element(&b, nest, body, i);
  Value **yielded = inline_linalg_body(&b, p->scratch, op, body->loops, elements);
  build_simple(&b, OP_SAIR_RETURN, yielded, map->result_count, NULL);
}

static void build_computation(RunEmitter *p, const LinalgNest *nest, SizeClass *const *extents) {
  const Op *op = nest->linalg.op;
  SizeClass *sizes[MAX_RANK];
  for (int dim = 0; dim < nest->rank; dim++) sizes[dim] = extents[nest->domain[dim]];
  Domain domain = domain_of_sizes(p, sizes, nest->rank, nest->parallel_rank);
  NestInputs body = {.inner.arena = p->scratch};
  collect_inputs(p, nest, &body);
  int count = destination_inits(op).count;
  const Type **elements = ARENA_NEW(p->scratch, const Type *, count);
  for (int i = 0; i < count; i++) elements[i] = destination_init(op, i)->type->element;
  OpKind kind = nest->parallel_rank < nest->rank ? OP_MAP_REDUCE : OP_MAP;
  Op *map = build_domain_op(&p->inside, kind, domain, body.inputs.items, body.inputs.count, elements, count);
  const Attr *name = op_attr(op, MARK_NAME);
  if (count && name && name->kind == ATTR_STRING) op_result(map, 0)->name = name->string;
  p->has_effect |= op_holds(op, OP_ASSERT);
  build_body(p, nest, &body, map);
  for (int i = 0; i < count; i++)
    emit_write(p, nest, &nest->accesses.items[nest->linalg.input_count + i],
               input_identity(p->context, op_result(map, i), nest->parallel_rank));
}

// The program of a run

// Whether anything may read the array in memory after `last`, the last op of the run.
static bool outlives(const RunEmitter *p, const RunArray *array, const Op *last) {
  const Value *root = memref_root(array->memref);
  int64_t last_access = map_get_int(&p->maker->last_accesses, root);
  return !last_access || root->op->block != last->block || last_access > last->id;
}

static void store_array(RunEmitter *p, RunArray *array) {
  Input stored = array->current;
  if (stored.value == array->initial.value && stored.mapping == array->initial.mapping) return;
  bool is_computed = value_is(stored.value, OP_MAP) || value_is(stored.value, OP_MAP_REDUCE);
  // A buffer that stands for tensors takes the name of the latest.
  if (is_computed && stored.value->name && value_is_allocation(array->memref)) array->memref->name = stored.value->name;
  if (!is_computed) {
    Domain domain = domain_of_sizes(p, array->sizes, array->rank, array->rank);
    stored = input_identity(p->context, build_copy(&p->inside, domain, stored), array->rank);
  }
  build_transfer(p, array, &stored);
  p->has_effect = true;
}

// Builds the nest's checks, and returns the extents of its loops. All checks come before the program, because a range
// can be static only once every size that equals it is known.
static SizeClass **check_shapes(RunEmitter *p, const LinalgNest *nest) {
  Builder b = builder_before(p->context, nest->linalg.op);
  SizeClass **extents = ARENA_NEW(p->scratch, SizeClass *, nest->linalg.loop_count);
  VEC_EACH (access, nest->accesses)
    if (access->is_mapped) find_array(p, &b, access);
  build_shape_checks(&p->sizes, &b, nest, extents);
  return extents;
}

// Replaces the nests by a program at the place of the last one, or by nothing if the program would have no effect.
static void program_from_nests(ProgramMaker *maker, LinalgNest *const *nests, int count) {
  Context *context = maker->context;
  Arena *scratch = maker->scratch;
  RunEmitter p = {maker,
                  context,
                  scratch,
                  .sizes = {context, scratch, {.arena = scratch}},
                  .array_of.arena = scratch,
                  .scalars.arena = scratch};
  SizeClass ***extents = ARENA_NEW(scratch, SizeClass **, count);
  for (int i = 0; i < count; i++) extents[i] = check_shapes(&p, nests[i]);

  Op *last = nests[count - 1]->linalg.op;
  p.outside = builder_before(context, last);
  Op *program = p.outside.before = build_program(&p.outside, NULL, 0);
  for (int i = 0; i < count; i++) {
    p.inside = builder_at_end(context, op_body(program), nests[i]->linalg.op->loc);
    if (nest_only_moves(nests[i]))
      forward_move(&p, nests[i]);
    else
      build_computation(&p, nests[i], extents[i]);
  }
  VEC_EACH (array, p.arrays)
    if (outlives(&p, *array, last)) store_array(&p, *array);
  build_exit(&p.inside, NULL, 0);

  for (int i = 0; i < count; i++) op_erase(nests[i]->linalg.op);
  if (!p.has_effect) op_erase(program);
}

// Cutting blocks into runs

// The ops of a run are compared in pairs, here and in the scheduler.
enum { MAX_RUN_LENGTH = 64 };

typedef struct {
  LinalgNest *nests[MAX_RUN_LENGTH]; // The run is the last `count` of these.
  int count;
  OpList deallocs;     // Those that come before its last op, latest first.
  int deallocs_inside; // How many of them come after its first op, and so must move behind the program.
} LinalgRun;

static LinalgNest **run_nests(LinalgRun *run) { return run->nests + MAX_RUN_LENGTH - run->count; }

// Whether two accesses can share a program, in which memory changes only at the end.
static bool accesses_fit(const LinalgAccess *earlier, const LinalgAccess *later) {
  if (!earlier->memref || !later->memref || (!earlier->writes && !later->writes)) return true;
  if (!memrefs_may_overlap(earlier->memref, later->memref)) return true;
  return earlier->is_mapped && later->is_mapped && views_equal(earlier->memref, later->memref);
}

static bool can_join(LinalgRun *run, const LinalgNest *nest) {
  if (run->count == MAX_RUN_LENGTH) return false;
  for (int i = 0; i < run->count; i++)
    VEC_EACH (later, run_nests(run)[i]->accesses)
      VEC_EACH (earlier, nest->accesses)
        if (!accesses_fit(earlier, later)) return false;
  return true;
}

static void finish_run(ProgramMaker *maker, LinalgRun *run) {
  if (!run->count) return;
  Op *last = run->nests[MAX_RUN_LENGTH - 1]->linalg.op;
  for (int i = 0; i < run->deallocs_inside; i++) op_move(run->deallocs.items[i], last->block, last->next);
  program_from_nests(maker, run_nests(run), run->count);
  run->count = run->deallocs.count = 0;
}

static void add_nest(ProgramMaker *maker, LinalgRun *run, LinalgNest *nest) {
  if (!can_join(run, nest)) finish_run(maker, run);
  run->count++;
  run_nests(run)[0] = nest;
  run->deallocs_inside = run->deallocs.count;
}

// A loop that only passes buffers on ends a run too, because the buffers are other values after it.
static bool ends_run(const Op *op) { return (op_effects(op) & (READS | WRITES)) || op_attr(op, MARK_UNSHARED); }

static void form_in_block(ProgramMaker *maker, Block *block, OpList *plain_loops) {
  LinalgRun run = {0};
  FOR_EACH_OP_REVERSED (op, block) {
    FOR_EACH_CHILD_BLOCK (child, op) form_in_block(maker, child, plain_loops);
    if (op_is_linalg(op)) {
      LinalgNest nest = nest_analyze(maker->context, maker->scratch, op);
      if (!nest.needs_loops) {
        add_nest(maker, &run, ARENA_COPY(maker->scratch, LinalgNest, &nest, 1));
        continue;
      }
      finish_run(maker, &run);
      replace_by_plain_loops(maker->context, maker->scratch, &nest, plain_loops);
    } else if (run.count && op->kind == OP_DEALLOC) {
      VEC_PUSH(maker->scratch, &run.deallocs, op);
    } else if (run.count && ends_run(op)) {
      finish_run(maker, &run);
    }
  }
  finish_run(maker, &run);
}

// An allocation that escapes, or whose user comes earlier in the text, counts as accessed for ever.
static void find_last_accesses(Map *last_accesses, const Op *func) {
  WALK_OPS (op, func) {
    if (op->kind == OP_DEALLOC || op_asks_shape(op) || op_has(op, VIEW)) continue;
    for (int i = 0; i < op->operand_count; i++) {
      const Value *root = op_operand(op, i)->type->kind == TYPE_MEMREF ? memref_root(op_operand(op, i)) : NULL;
      if (!root || !value_is_allocation(root)) continue;
      int64_t time = keeps_no_reference(&op->operands[i]) && op->id > root->op->id ? op->id : INT32_MAX;
      if (time > map_get_int(last_accesses, root)) map_put_int(last_accesses, root, time);
    }
  }
}

static bool is_only_freed(const Op *alloc) {
  FOR_EACH_USE (use, op_result(alloc, 0))
    if (use->owner->kind != OP_DEALLOC) return false;
  return true;
}

// Erases the buffers that programs have made needless, and the arithmetic that only they needed.
static void erase_unused(Block *block) {
  for (Op *op = block->last, *previous; op; op = previous) {
    previous = op->prev;
    FOR_EACH_CHILD_BLOCK (child, op) erase_unused(child);
    if (op->kind == OP_ALLOC && is_only_freed(op)) {
      FOR_EACH_USE (use, op_result(op, 0)) op_erase(use->owner);
      op_erase(op);
    } else if (op_has(op, PURE) && !op_has(op, IN_PROGRAM | MAY_FAIL) && !op_is_used(op)) {
      op_erase(op);
    }
  }
}

OpList form_programs(Context *context, Arena *scratch, Op *module) {
  ProgramMaker maker = {context, scratch, {.arena = scratch}, 0};
  survey_calls(context, module);
  op_number(module);
  find_last_accesses(&maker.last_accesses, module);
  OpList plain_loops = {0};
  form_in_block(&maker, op_body(module), &plain_loops);
  erase_unused(op_body(module));
  return plain_loops;
}
