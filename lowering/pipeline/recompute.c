// Computes a stencil's input where it is loaded, instead of storing it between two programs:
//   T[y, x] = f(y, x);  Out[y, x] = T[y, x] + T[y + 1, x]     →     Out[y, x] = f(y, x) + f(y + 1, x)
// Neighbouring points then share their work through a register tile, and the temporary is gone.
#include "lowering/pipeline/rewrites.h"
#include "lowering/prepare/bounds.h"
#include "sair/analysis/aliasing.h"
#include "sair/analysis/work.h"
#include "sair/dialects/decisions.h"
#include "sair/support/limits.h"

enum { MAX_INLINED_WORK = 24, MAX_INLINED_OPS = 400, MAX_SHIFT = 1 << 20 };

typedef struct {
  Context *context;
  Arena *arena;
  Op *alloc;
  Op *producer, *consumer; // The two maps.
  Value *argument;         // The temporary, in the consumer's body.
} Temporary;

static bool covers_dimension(const Temporary *temporary, const Value *range, int dim) {
  Builder b = builder_after(temporary->context, temporary->alloc);
  Linear lower, upper, size = linear_of(build_dim(&b, op_result(temporary->alloc, 0), dim));
  int64_t excess = 1;
  return range_bounds(range, &lower, &upper) && !lower.count && !lower.constant &&
         linear_distance(&size, &upper, &excess) && excess == 0;
}

// The scalar or memref outside the program that an input of `map` comes from, if a body could read it there; or null.
static Value *outer_source(const Op *map, int index) {
  Input input = op_input(map, index);
  const Op *source = input.value->op;
  if (source->kind != OP_FROM_MEMREF) return outer_scalar(input.value);
  for (int dim = 0; dim < input.mapping->count; dim++) {
    const Expr *expr = input.mapping->exprs[dim];
    Linear lower, upper;
    if (expr->kind != EXPR_DIM || domain_range(map, expr->dim) != domain_range(source, dim)) return NULL;
    if (!range_bounds(domain_range(source, dim), &lower, &upper) || lower.count || lower.constant) return NULL;
  }
  return domain_parallel_rank(source) ? NULL : outer_scalar(op_input(source, 0).value);
}

static bool writes_over(const Op *program, Value *memref) {
  FOR_EACH_OP (op, op_body(program)) {
    Value *written = op->kind == OP_TO_MEMREF ? outer_scalar(op_input(op, 0).value) : NULL;
    if ((op_effects(op) & WRITES) && (!written || memrefs_may_overlap(memref, written))) return true;
  }
  return false;
}

// A stencil may take its centre as an operand, and load the rest. This makes the centre a load too.
static void load_centre(Context *context, Value *memref) {
  Use *first = memref->first_use, *second = first ? first->next : NULL;
  if (!second || second->next) return;
  Use *loading = first->owner->kind == OP_MAP ? first : second;
  Op *map = loading->owner, *centre = (loading == first ? second : first)->owner;
  if (map->kind != OP_MAP || centre->kind != OP_FROM_MEMREF || value_only_user(op_result(centre, 0)) != map) return;
  int index = use_input_index(op_result(centre, 0)->first_use);
  if (program_has_decisions(op_parent(map)) || !outer_source(map, index) ||
      writes_over(op_parent(map), outer_scalar(memref)))
    return;
  const Mapping *mapping = op_input(map, index).mapping;
  Value *indices[MAX_RANK];
  for (int dim = 0; dim < mapping->count; dim++) indices[dim] = body_coordinate(map, mapping->exprs[dim]->dim);
  Builder b = builder_at_start(context, op_body(map), centre->loc);
  value_replace_uses(body_input(map, index), build_load(&b, block_argument(op_body(map), use_index(loading)), indices));
  map_erase_input(context, map, index);
  op_erase(centre);
}

// Whether `op`, in the body of `map`, loads from a memref that the map takes from outside its program.
static bool loads_outer_memref(const Op *map, const Op *op) {
  const Value *memref = op->kind == OP_LOAD ? access_memref(op) : NULL;
  return memref && memref->block == op_body(map) && outer_scalar(op_operand(map, memref->index));
}

// Whether the body may run later, and at other points: it has no fault of its own, and all that it reads is in sight.
static bool is_movable(const Op *map) {
  WALK_OPS (op, map)
    if (op_own_effects(op) && !op_has(op, ELEMENTWISE) && !loads_outer_memref(map, op)) return false;
  for (int i = 0; i < input_count(map); i++)
    if (!outer_source(map, i)) return false;
  return true;
}

// The map whose one result fills the whole temporary, if its program does nothing else.
static Op *find_producer(const Temporary *temporary, const Op *to_memref) {
  Input stored = op_input(to_memref, 1);
  Op *map = stored.value->op, *program = op_parent(map);
  if (map->kind != OP_MAP || map->result_count != 1 || !is_movable(map)) return NULL;
  if (program->result_count || domain_parallel_rank(to_memref) || domain_rank(map) != domain_rank(to_memref) ||
      !mapping_is_identity(stored.mapping))
    return NULL;
  FOR_EACH_OP (op, op_body(program))
    if (op != map && op != to_memref && (op_has(op, COMPUTES | WRITES) || op->kind == OP_FBY)) return NULL;
  for (int dim = 0; dim < domain_rank(map); dim++)
    if (domain_range(map, dim) != domain_range(to_memref, dim) ||
        !covers_dimension(temporary, domain_range(map, dim), dim))
      return NULL;
  return program_has_decisions(program) ? NULL : map;
}

// False unless the temporary has one writer and one reader, each of which takes it once.
static bool find_users(Temporary *temporary) {
  FOR_EACH_USE (use, op_result(temporary->alloc, 0)) {
    if (use->owner->kind == OP_DEALLOC) continue;
    if (use->owner->kind != OP_FROM_SCALAR) return false;
    load_centre(temporary->context, op_result(use->owner, 0));
    Op *user = value_only_user(op_result(use->owner, 0));
    if (!user || op_parent(user)->block != temporary->alloc->block) return false;
    if (user->kind == OP_TO_MEMREF && !temporary->producer) {
      temporary->producer = find_producer(temporary, user);
      if (!temporary->producer) return false;
    } else if (user->kind == OP_MAP && !temporary->consumer && !program_has_decisions(op_parent(user))) {
      temporary->consumer = user;
      temporary->argument = block_argument(op_body(user), use_index(op_result(use->owner, 0)->first_use));
    } else {
      return false;
    }
  }
  return temporary->producer && temporary->consumer;
}

// The dimension of the consumer whose coordinate, plus `*shift`, is `index`; or -1.
static int shifted_dim(const Op *consumer, Value *index, int64_t *shift) {
  Linear linear = linear_of(index);
  *shift = linear.constant;
  if (linear.count != 1 || linear.terms[0].coefficient != 1 || *shift < -MAX_SHIFT || *shift > MAX_SHIFT) return -1;
  const Value *term = linear.terms[0].value;
  return term->block == op_body(consumer) && term->index < domain_rank(consumer) ? term->index : -1;
}

static bool is_cheap_stencil(const Temporary *temporary) {
  const Op *consumer = temporary->consumer;
  int64_t taps = 0, shift;
  Linear lower, upper;
  for (int dim = 0; dim < domain_rank(consumer); dim++)
    if (!range_bounds(domain_range(consumer, dim), &lower, &upper)) return false;
  FOR_EACH_USE (use, temporary->argument) {
    const Op *load = use->owner;
    if (load->kind != OP_LOAD || load->block != op_body(consumer)) return false;
    for (int dim = 0; dim < temporary->argument->type->rank; dim++)
      if (shifted_dim(consumer, access_index(load, dim), &shift) < 0) return false;
    taps++;
  }
  return domain_rank(consumer) == domain_rank(temporary->producer) &&
         taps * op_work(temporary->producer) <= MAX_INLINED_WORK &&
         taps * op_number(temporary->producer).ops <= MAX_INLINED_OPS;
}

// Whether the consumer's program follows the producer's, and nothing changes what the producer read until it ends.
static bool sources_stay_unchanged(const Temporary *temporary) {
  const Op *program = op_parent(temporary->consumer), *between = op_parent(temporary->producer)->next;
  while (between && between != program && (between->kind == OP_DEALLOC || !(op_effects(between) & WRITES)))
    between = between->next;
  if (between != program) return false;
  for (int i = 0; i < input_count(temporary->producer); i++) {
    Value *read = outer_source(temporary->producer, i);
    if (read->type->kind == TYPE_MEMREF && writes_over(program, read)) return false;
  }
  return true;
}

static Value *build_bound(Builder *b, const Value *range, bool is_upper) {
  Linear lower, upper;
  range_bounds(range, &lower, &upper);
  return build_linear(b, is_upper ? &upper : &lower);
}

// The load would have faulted outside the temporary, so that still does.
static void check_load(const Temporary *temporary, const Op *load) {
  const Op *consumer = temporary->consumer;
  Builder b = builder_before(temporary->context, op_parent(consumer));
  b.loc = load->loc;
  Value *runs = build_bool(&b, true);
  for (int dim = 0; dim < domain_rank(consumer); dim++) {
    Value *lower = build_bound(&b, domain_range(consumer, dim), false);
    runs = build_binary(&b, OP_ANDI, runs,
                        build_compare(&b, CMPI_SLT, lower, build_bound(&b, domain_range(consumer, dim), true)));
  }
  Op *branch = build_if_begin(&b, runs, NULL, 0);
  for (int dim = 0; dim < temporary->argument->type->rank; dim++) {
    int64_t shift;
    const Value *range = domain_range(consumer, shifted_dim(consumer, access_index(load, dim), &shift));
    Value *size = build_dim(&b, op_result(temporary->alloc, 0), dim);
    for (int end = 0; end < 2; end++)
      build_check(&b, CMPI_ULT, build_binary_int(&b, OP_ADDI, build_bound(&b, range, end), shift - end), size,
                  "this load reaches index {0} in dimension %d of a temporary, whose size is {1}", dim);
  }
  build_if_end(&b, branch, NULL);
}

// Replaces `load` by the producer's body. `sources` has an argument of the consumer for each of the producer's inputs.
static void inline_at(const Temporary *temporary, Op *load, Value *const *sources) {
  const Op *producer = temporary->producer;
  Builder b = builder_before(temporary->context, load);
  Map copies = {.arena = temporary->arena};
  for (int dim = 0; dim < domain_rank(producer); dim++)
    map_put(&copies, body_coordinate(producer, dim), access_index(load, dim));
  for (int i = 0; i < input_count(producer); i++) {
    Input input = op_input(producer, i);
    Value *indices[MAX_RANK];
    for (int dim = 0; dim < input.mapping->count; dim++)
      indices[dim] = access_index(load, input.mapping->exprs[dim]->dim);
    b.loc = input.value->loc;
    Value *element = value_is(input.value, OP_FROM_MEMREF) ? build_load(&b, sources[i], indices) : sources[i];
    if (element != sources[i]) element->op->is_in_bounds = true;
    map_put(&copies, body_input(producer, i), element);
  }
  FOR_EACH_OP (op, op_body(producer))
    if (!op_has(op, TERMINATOR)) build_clone(&b, op, &copies);
  op_replace(load, (Value *[]){value_copy(&copies, body_result(producer, 0))});
}

// What the producer read is now read by the consumer, so it must live until that ends.
static void postpone_frees(const Temporary *temporary) {
  Op *program = op_parent(temporary->consumer);
  for (Op *op = op_parent(temporary->producer), *next; op != program; op = next) {
    next = op->next;
    if (op->kind == OP_DEALLOC) op_move(op, program->block, program->next);
  }
}

static void inline_producer(const Temporary *temporary) {
  Context *context = temporary->context;
  Op *consumer = temporary->consumer;
  Value **sources = ARENA_NEW(temporary->arena, Value *, input_count(temporary->producer));
  for (int i = 0; i < input_count(temporary->producer); i++) {
    Builder b = builder_before(context, consumer);
    Value *scalar = build_from_scalar(&b, outer_source(temporary->producer, i));
    sources[i] = map_add_input(context, consumer, input_identity(context, scalar, domain_rank(consumer)));
  }
  FOR_EACH_USE (use, temporary->argument) {
    if (!use->owner->is_in_bounds) check_load(temporary, use->owner);
    inline_at(temporary, use->owner, sources);
  }
}

// Its `from_memref`s stay, since each is a fault if its memref is too small.
static void erase_producer(Op *map) {
  Op *program = op_parent(map);
  FOR_EACH_OP (op, op_body(program))
    if (op == map || op->kind == OP_TO_MEMREF) op_erase(op);
  FOR_EACH_OP (op, op_body(program))
    if (op->kind == OP_FROM_SCALAR && !op_is_used(op)) op_erase(op);
  if (!op_holds(program, OP_FROM_MEMREF)) op_erase(program);
}

static void erase_temporary(const Temporary *temporary) {
  map_erase_input(temporary->context, temporary->consumer,
                  temporary->argument->index - domain_rank(temporary->consumer));
  erase_producer(temporary->producer);
  FOR_EACH_USE (use, op_result(temporary->alloc, 0)) op_erase(use->owner);
  op_erase(temporary->alloc);
}

void inline_temporaries(Context *context, Op *module) {
  Arena *scratch = arena_child(context->arena);
  OpList allocs = op_collect(scratch, module, OP_ALLOC);
  VEC_EACH (alloc, allocs) {
    Temporary temporary = {.context = context, .arena = scratch, .alloc = *alloc};
    if (!find_users(&temporary) || !is_cheap_stencil(&temporary) || !sources_stay_unchanged(&temporary)) continue;
    postpone_frees(&temporary);
    inline_producer(&temporary);
    erase_temporary(&temporary);
  }
  arena_destroy(scratch);
}
