// Removes a temporary by computing its elements again wherever they are loaded. The rewrite is made on copies of the
// programs, and the fuser compares the scheduler's estimates of the two forms.
//   T[y, x] = f(y, x);  Out[y, x] = T[y, x] + T[y + 1, x]     →     Out[y, x] = f(y, x) + f(y + 1, x)
// That can win because neighbouring points in a register tile share their loads, and much of their arithmetic.
#include "lowering/checks/checks.h"
#include "lowering/fuser/fuser.h"
#include "lowering/pipeline/rewrites.h"
#include "lowering/rewrite/rewrite.h"
#include "lowering/schedule/schedule.h"
#include "sair/analysis/analysis.h"

// These bound the code that a trial copies and schedules.
enum { MAX_COPIED_OPS = 400, MAX_READERS = 8, MAX_OPS_BETWEEN = 256 };

// A temporary, and the programs that use it.
typedef struct {
  Context *context;
  Arena *arena;
  Value *memref;
  OpList programs;    // In order. The first writes the temporary, and the others read it.
  MemoryUse write;    // A `to_memref`, or a store directly in the body of a map.
  MemoryUses reads;   // Of the temporary.
  MemoryUses sources; // The reads of the first program.
  int ops;            // The size of the code that computes one element.
} Recomputation;

// Legality

// Fails unless all users of the temporary are nearby programs of its block, without decisions.
static bool find_programs(Recomputation *t) {
  Map users = {.arena = t->arena};
  int count = 0;
  FOR_EACH_USE (use, t->memref) {
    if (use->owner->kind == OP_DEALLOC) continue;
    Op *program = use->owner->kind == OP_FROM_SCALAR ? op_parent(use->owner) : NULL;
    if (!program || program->block != t->memref->op->block || program_has_decisions(program)) return false;
    count += !map_get(&users, program);
    map_put(&users, program, program);
  }
  int between = 0;
  for (Op *op = t->memref->op; t->programs.count < count && between++ < MAX_OPS_BETWEEN; op = op->next)
    if (map_get(&users, op)) VEC_PUSH(t->arena, &t->programs, op);
  return t->programs.count == count && count > 1 && count <= 1 + MAX_READERS;
}

// Fails unless the first program writes the temporary in one place, and the others only read it.
static bool find_uses(Recomputation *t) {
  t->reads = t->sources = (MemoryUses){0};
  int writes = 0;
  VEC_EACH (program, t->programs) {
    MemoryUses uses = {0};
    memory_uses_collect(t->context, t->arena, *program, &uses);
    bool is_first = program == t->programs.items;
    FOR_EACH_OP (op, op_body(*program))
      if (!op_is_plain(op)) return false;
    VEC_EACH (use, uses) {
      if (use->memref && !memrefs_may_overlap(use->memref, t->memref)) {
        if (is_first && !use->writes) VEC_PUSH(t->arena, &t->sources, *use);
      } else if (use->memref != t->memref || !use->subscripts || use->writes != is_first) {
        return false;
      } else if (use->writes) {
        t->write = *use;
        writes++;
      } else {
        VEC_PUSH(t->arena, &t->reads, *use);
      }
    }
  }
  return writes == 1 && (t->write.op == t->write.access ||
                         (t->write.op->kind == OP_MAP && t->write.access->block == op_body(t->write.op)));
}

// Whether `op` and its producers may run later, and at other points. Counts their ops in `t->ops`.
static bool is_movable(Recomputation *t, const Op *op) {
  if (op->kind == OP_FROM_SCALAR || op->kind == OP_FROM_MEMREF) return true;
  if (op->kind != OP_MAP && op != t->write.op) return false;
  WALK_OPS (inner, op) {
    bool is_harmless = !op_own_effects(inner) || op_has(inner, ELEMENTWISE) || inner->kind == OP_LOAD;
    if ((!is_harmless && inner != t->write.access) || ++t->ops > MAX_COPIED_OPS) return false;
  }
  for (int i = 0; i < input_count(op); i++) {
    Input input = op_input(op, i);
    for (int dim = 0; dim < input.mapping->count; dim++)
      if (domain_range(op, input.mapping->exprs[dim]->dim) != domain_range(input.value->op, dim)) return false;
    if (++t->ops > MAX_COPIED_OPS || !is_movable(t, input.value->op)) return false;
  }
  return true;
}

// Splits a subscript of the write into a coordinate and `*offset`, which is defined outside the program. Returns the
// dimension of that coordinate, or -1 if the subscript has another form.
static int written_dim(const Recomputation *t, int subscript, Linear *offset) {
  const Op *writer = t->write.op;
  for (int dim = 0; dim < domain_rank(writer); dim++) {
    *offset = t->write.subscripts[subscript];
    bool is_plain = linear_remove(offset, coordinate_of(writer, dim).terms[0].variable) == 1;
    FOR_EACH_TERM (term, offset)
      is_plain &= program_space.depth(&program_space, term->variable) <= block_depth(t->memref->op->block);
    if (is_plain) return dim;
  }
  return -1;
}

// The sources may be read only where the writer would have read them. Where the writer goes right to an end of the
// temporary, the bounds check of the read ensures that; otherwise the range prover must.
static bool read_stays_in_written_range(const Recomputation *t, const MemoryUse *read, int subscript, int dim,
                                        const Linear *offset) {
  Builder b = builder_after(t->context, t->memref->op);
  Linear first, end, below, above, size = linear_of(build_dim(&b, t->memref, subscript));
  range_bounds(domain_range(t->write.op, dim), &first, &end);
  if (!linear_add(&first, offset, 1) || !linear_add(&end, offset, 1)) return false;
  bool is_from_start = !first.count && !first.constant, is_to_end = linear_equals(&end, &size);
  return (is_from_start || (linear_difference(&read->subscripts[subscript], &first, 0, &below) &&
                            range_is_at_least(&program_space, &below, 0))) &&
         (is_to_end || (linear_difference(&end, &read->subscripts[subscript], -1, &above) &&
                        range_is_at_least(&program_space, &above, 0)));
}

// Whether the writer has one point for each element, and every read is of an element that it writes.
static bool reads_what_is_written(const Recomputation *t) {
  uint32_t dims = 0;
  for (int subscript = 0; subscript < t->memref->type->rank; subscript++) {
    Linear offset;
    int dim = written_dim(t, subscript, &offset);
    if (dim < 0 || dims >> dim & 1) return false;
    dims |= UINT32_C(1) << dim;
    VEC_EACH (read, t->reads)
      if (!read_stays_in_written_range(t, read, subscript, dim, &offset)) return false;
  }
  return domain_rank(t->write.op) == t->memref->type->rank;
}

static bool sources_stay_unchanged(const Recomputation *t) {
  MemoryUses uses = {0};
  for (const Op *op = t->programs.items[0]; op != VEC_LAST(t->programs)->next; op = op->next)
    if (op->kind != OP_DEALLOC) memory_uses_collect(t->context, t->arena, op, &uses);
  VEC_EACH (use, uses)
    VEC_EACH (source, t->sources)
      if (memory_uses_conflict(use, source)) return false;
  return true;
}

// The rewrite

// A place in a reader's body at which an element of the temporary is computed again.
typedef struct {
  const Recomputation *temporary;
  Op *reader;
  Builder b;
} RecomputeSite;

static Value *build_element(RecomputeSite *site, const Value *value, Value *const *coordinates);

static Value *capture(RecomputeSite *site, Value *outer) {
  return body_capture_outer(site->b.context, site->reader, outer);
}

static Value *build_input(RecomputeSite *site, const Op *op, int index, Value *const *coordinates) {
  Input input = op_input(op, index);
  Value *selected[MAX_RANK];
  for (int dim = 0; dim < input.mapping->count; dim++) selected[dim] = coordinates[input.mapping->exprs[dim]->dim];
  return build_element(site, input.value, selected);
}

// Copies the body of `map` for the point at `coordinates`, and returns the copy of `wanted`.
static Value *build_body(RecomputeSite *site, const Op *map, Value *wanted, Value *const *coordinates) {
  Map copies = {.arena = site->temporary->arena};
  for (int dim = 0; dim < domain_rank(map); dim++) map_put(&copies, body_coordinate(map, dim), coordinates[dim]);
  for (int i = 0; i < input_count(map); i++)
    if (outer_scalar(op_input(map, i).value) != site->temporary->memref)
      map_put(&copies, body_input(map, i), build_input(site, map, i, coordinates));
  FOR_EACH_OP (op, op_body(map))
    if (!op_has(op, TERMINATOR) && op != site->temporary->write.access) build_clone(&site->b, op, &copies);
  return value_copy(&copies, wanted);
}

// Builds the element of a Sair value at `coordinates`.
static Value *build_element(RecomputeSite *site, const Value *value, Value *const *coordinates) {
  const Op *op = value->op;
  if (op->kind == OP_FROM_SCALAR) return capture(site, op_source(op));
  if (op->kind == OP_MAP) return build_body(site, op, body_result(op, value->index), coordinates);
  Builder outside = builder_before(site->b.context, op_parent(site->reader));
  Value *positions[MAX_RANK];
  for (int dim = 0; dim < domain_rank(op); dim++)
    positions[dim] = build_binary(&site->b, OP_SUBI, coordinates[dim],
                                  capture(site, build_range_bound(&outside, domain_range(op, dim), false)));
  Value *element = build_load(&site->b, capture(site, outer_scalar(op_input(op, 0).value)), positions);
  element->op->is_in_bounds = true;
  return element;
}

// Replaces a load of the temporary by the computation of its element. The load's bounds check stays.
static void recompute_at(const Recomputation *t, Op *reader, Op *load) {
  RecomputeSite site = {t, reader, builder_before(t->context, load)};
  Builder outside = builder_before(t->context, op_parent(reader));
  Value *coordinates[MAX_RANK];
  for (int subscript = 0; subscript < t->memref->type->rank; subscript++) {
    Linear offset;
    int dim = written_dim(t, subscript, &offset);
    Value *index = access_index(load, subscript);
    if (!load->is_in_bounds)
      build_bounds_check(&site.b, CMPI_ULT, index, capture(&site, build_dim(&outside, t->memref, subscript)),
                         "index {0} is out of bounds for dimension %d of %s, whose size is {1}",
                         access_source_dim(load, subscript), memref_phrase(t->context, t->memref));
    coordinates[dim] = build_binary(&site.b, OP_SUBI, index, capture(&site, build_linear(&outside, &offset)));
  }
  const Op *writer = t->write.op;
  Value *element = writer->kind == OP_TO_MEMREF ? build_input(&site, writer, 1, coordinates)
                                                : build_body(&site, writer, store_value(t->write.access), coordinates);
  op_replace(load, &element);
}

// Merges equal loads of a source. That is safe because nothing in these programs writes the sources.
static void share_loads(const Recomputation *t, Op *reader) {
  MemoryUses uses = {0};
  memory_uses_collect(t->context, t->arena, reader, &uses);
  VEC_EACH (later, uses) {
    bool is_source = false;
    VEC_EACH (source, t->sources) is_source |= source->memref == later->memref;
    for (const MemoryUse *earlier = uses.items; is_source && earlier < later && later->access->block; earlier++) {
      bool is_same = earlier->memref == later->memref && earlier->subscripts && later->subscripts &&
                     earlier->access->block == op_body(reader);
      for (int dim = 0; is_same && dim < later->memref->type->rank; dim++)
        is_same = linear_equals(&earlier->subscripts[dim], &later->subscripts[dim]);
      if (is_same) op_replace((Op *)later->access, (Value *[]){earlier->access->results});
    }
  }
}

static void clean_up_program(const Recomputation *t, Op *program) {
  FOR_EACH_OP (op, op_body(program)) {
    if (!op_has_body(op)) continue;
    share_loads(t, op);
    clean_up(t->context, op);
    for (int i = input_count(op); i-- > (op->kind == OP_MAP_REDUCE ? op->result_count : 0);)
      if (!body_input(op, i)->first_use) map_erase_input(t->context, op, i);
  }
  erase_unused_ops(program);
}

// Erases the write of the temporary, and all ops that served only it. Their checks of sizes stay.
static void erase_write(const Recomputation *t) {
  Op *first = t->programs.items[0];
  if (t->write.op->kind == OP_TO_MEMREF) check_covered(t->context, t->write.op);
  op_erase((Op *)t->write.access);
  VEC_EACH (program, t->programs) clean_up_program(t, *program);
  FOR_EACH_OP_REVERSED (op, op_body(first)) {
    if (op->kind == OP_MAP && !op->result_count && !(op_effects(op) & ~READS)) op_erase(op);
  }
  erase_unused_ops(first);
  FOR_EACH_OP (op, op_body(first)) {
    if (op->kind != OP_FROM_MEMREF || op_is_used(op)) continue;
    check_covered(t->context, op);
    op_erase(op);
  }
  erase_unused_ops(first);
}

// Rewrites the programs of `t`. They must be copies, since this may fail half way.
static bool recompute(Recomputation *t) {
  find_uses(t);
  VEC_EACH (read, t->reads) {
    if (read->op->kind != OP_FROM_MEMREF) continue;
    check_covered(t->context, read->op);
    if (!load_in_users(t->context, (Op *)read->op)) return false;
  }
  find_uses(t);
  VEC_EACH (read, t->reads) recompute_at(t, (Op *)read->op, (Op *)read->access);
  erase_write(t);
  return true;
}

// The choice

// The time of the programs on one thread. If the temporary has rows, a pipeline would keep it in the cache as a window,
// so traffic beyond L2 is not counted.
static double cycles_of(const Recomputation *t, const ScheduleOptions *options) {
  ScheduleOptions serial = *options;
  serial.machine.threads = 1;
  if (t->memref->type->rank > 1) serial.machine.l2_bytes = serial.machine.l3_bytes = INT64_C(1) << 50;
  double cycles = 0;
  VEC_EACH (program, t->programs) cycles += program_cycles(t->context, &serial, *program);
  return cycles;
}

static FusionPrice price_recomputing(const Recomputation *again, const Recomputation *stored,
                                     const ScheduleOptions *options) {
  double fused = cycles_of(again, options);
  return (FusionPrice){fused, cycles_of(stored, options), .spares_memory = true};
}

// The readers now read the writer's sources, so those must live until the last reader ends.
static void postpone_frees(OpList programs) {
  Op *last = VEC_LAST(programs);
  for (Op *op = programs.items[0], *next; op != last; op = next) {
    next = op->next;
    if (op->kind == OP_DEALLOC) op_move(op, last->block, last->next);
  }
}

void weigh_recomputing(Context *context, Arena *arena, const ScheduleOptions *options, Op *alloc) {
  Recomputation stored = {context, arena, alloc->results, .ops = 0};
  if (!find_programs(&stored) || !find_uses(&stored) || !is_movable(&stored, stored.write.op) ||
      stored.ops * stored.reads.count > MAX_COPIED_OPS || !sources_stay_unchanged(&stored) ||
      !reads_what_is_written(&stored))
    return;
  Recomputation again = {context, arena, alloc->results, .ops = 0};
  OpList before = {0};
  VEC_EACH (program, stored.programs) {
    VEC_PUSH(arena, &before, (*program)->prev);
    VEC_PUSH(arena, &again.programs, op_duplicate(context, *program));
  }
  bool is_better = recompute(&again) && fusion_pays(price_recomputing(&again, &stored, options));
  for (int i = 0; i < before.count; i++) {
    Op *program = stored.programs.items[i];
    if (is_better) op_replace(program, op_result_values(arena, again.programs.items[i]));
    while (!is_better && program->prev != before.items[i]) op_erase(program->prev);
  }
  if (!is_better) return;
  postpone_frees(again.programs);
  Op *first = again.programs.items[0];
  if (op_body(first)->first == op_body(first)->last) op_erase(first);
  FOR_EACH_USE (use, alloc->results) op_erase(use->owner);
  op_erase(alloc);
}
