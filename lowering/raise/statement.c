// Finds the statement of a nest, in four steps. The first finds its chain of loops, which ends where a loop must stay.
// The second finds what each op depends on. The third decides which loops become dimensions, and which accesses
// mappings can express. The last finds recurrences.
#include "lowering/raise/statement.h"

#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

enum { MAX_DEPTH = 8 * sizeof(DimSet) - 1 };

typedef struct {
  Arena *arena;
  const KnownLengths *lengths;
  NestStatement *s;
  DimSet carrying;  // The loops of the chain whose iterations depend on one another.
  Map reading_back; // The loads that may read what the statement has stored.
  bool is_too_deep, has_guard, has_dynamic_dim;
} StatementFinder;

// A place in the nest.
typedef struct {
  NestDim *around;
  bool is_unconditional; // It runs at every point of the loops around it.
  bool follows_check;
} NestPosition;

static bool is_reduction_loop(const Op *op) { return loop_is_range(op) && op->result_count && !op_writes(op); }

// The chain

static bool moves_some_store(const ArrayAccesses *accesses, const Op *loop) {
  VEC_EACH (access, accesses->all)
    if (access_writes(access) && access_moves_with(access, loop)) return true;
  return false;
}

// Whether the ops before `inner` in its block could as well run at each of its points.
static bool can_sink(ArrayAccesses *accesses, const Op *inner) {
  VEC_EACH (load, accesses->all) {
    const Op *holder = ancestor_in(inner->block, load->op);
    if (holder && holder != inner && accesses_load_meets_store(accesses, holder, inner)) return false;
  }
  return true;
}

// Ends the chain before a loop that comes back to the same elements, which is a time loop and stays.
static void trim_chain(StatementFinder *f) {
  NestStatement *s = f->s;
  for (int level = 0; level < s->chain.count; level++) {
    const Op *loop = s->chain.loops[level];
    bool carries = accesses_are_carried(&s->accesses, loop, NULL);
    if ((carries && !moves_some_store(&s->accesses, loop)) || (level && !can_sink(&s->accesses, loop)))
      s->chain.count = level;
    else
      f->carrying |= (DimSet)carries << level;
  }
}

// A loop whose iterations pass each other only its `iter_args` can end the chain.
static void add_scan(StatementFinder *f) {
  NestStatement *s = f->s;
  Op *loop = next_in_chain(block_parent(chain_body(&s->chain)));
  if (!loop || !loop_is_range(loop) || !loop->result_count || op_is_used(loop) || f->carrying ||
      s->chain.count == MAX_RANK || op_holds(loop, OP_FOR) || !can_sink(&s->accesses, loop) ||
      accesses_are_carried(&s->accesses, loop, NULL))
    return;
  s->scan = s->chain.loops[s->chain.count++] = loop;
}

// Whether `op`, or a loop inside it, would be worth a program if it were raised by itself.
static bool holds_worthy_loop(NestStatement *s, Op *op) {
  WALK_OPS_FROM (loop, op) {
    if (!loop_is_range(loop) || loop_is_short(loop)) continue;
    if (loop->result_count ? !op_writes(loop) : !accesses_are_carried(&s->accesses, loop, NULL)) return true;
  }
  return false;
}

static bool body_is_one_statement(const StatementFinder *f) {
  FOR_EACH_OP (op, chain_body(&f->s->chain))
    if (op_writes(op) && op_holds_loop(op) && (f->carrying & 1 || holds_worthy_loop(f->s, op))) return false;
  return true;
}

// Whether `load` may read what `store` has written: in another iteration of the chain, or earlier in the same one.
static bool may_read_back(StatementFinder *f, ArrayAccess *load, ArrayAccess *store) {
  NestStatement *s = f->s;
  for (int level = 0; level < s->chain.count && op_contains(s->chain.loops[level], load->op); level++) {
    if (!(f->carrying >> level & 1)) continue;
    if (distances_are_carried(accesses_distances(&s->accesses, store, load, s->chain.loops[level]))) return true;
  }
  const Block *body = chain_body(&s->chain);
  const Op *holder = ancestor_in(body, load->op);
  return holder && ancestor_in(body, store->op)->id <= holder->id &&
         accesses_meet_in_one_trip(&s->accesses, load, store, block_parent(body));
}

static void find_loads_reading_back(StatementFinder *f) {
  VEC_EACH (load, f->s->accesses.all)
    VEC_EACH (store, f->s->accesses.all)
      if (!access_writes(load) && accesses_conflict(load, store) && !map_get(&f->reading_back, load->op) &&
          may_read_back(f, load, store))
        map_put(&f->reading_back, load->op, load);
}

static bool find_chain(StatementFinder *f) {
  NestStatement *s = f->s;
  if (op_effects(s->root) & ALLOCATES || !accesses_find(f->arena, s->root, &s->accesses)) return false;
  if (s->root->result_count) return is_reduction_loop(s->root);
  if (!s->accesses.all.count) return false;
  // A program takes different subscripts for different elements.
  VEC_EACH (access, s->accesses.all)
    if (access_writes(access) && !memref_is_one_to_one(access->memref)) return false;
  s->chain = chain_of(s->root);
  trim_chain(f);
  if (!s->chain.count) return false;
  add_scan(f);
  if (!body_is_one_statement(f)) return false;
  find_loads_reading_back(f);
  return true;
}

// What each op depends on

ValueSources statement_sources(const NestStatement *s, const Value *value) {
  if (value->op) {
    const ValueSources *sources = map_get(&s->sources, value->op);
    return sources ? *sources : (ValueSources){.reads_data = type_is_float(value->type)};
  }
  const NestDim *dim = map_get(&s->dims, block_parent(value->block));
  if (!dim) return (ValueSources){0};
  return (ValueSources){dim_bit(dim) | dim->needs, value->index ? dim_bit(dim) : 0, false, false};
}

static void add_sources(ValueSources *whole, ValueSources part) {
  whole->dims |= part.dims;
  whole->carried |= part.carried;
  whole->reads_back |= part.reads_back;
  whole->reads_data |= part.reads_data;
}

static ValueSources operand_sources(const NestStatement *s, const Op *op) {
  ValueSources sources = {0};
  for (int i = 0; i < op->operand_count; i++) add_sources(&sources, statement_sources(s, op_operand(op, i)));
  return sources;
}

static ValueSources bound_sources(const NestStatement *s, const Op *loop) {
  ValueSources sources = statement_sources(s, for_lower(loop));
  add_sources(&sources, statement_sources(s, for_upper(loop)));
  return sources;
}

static bool op_may_fault(const StatementFinder *f, Op *root) {
  WALK_OPS_FROM (op, root)
    if (op_own_effects(op) && !(op->kind == OP_LOAD && lengths_admit_all(f->lengths, op))) return true;
  return false;
}

// Whether the ops of the nest that compute `value` may fault.
static bool slice_may_fault(const StatementFinder *f, Value *value) {
  Map seen = {.arena = f->arena};
  ValueList pending = {0};
  VEC_PUSH(f->arena, &pending, value);
  while (pending.count) {
    Op *source = VEC_POP(&pending)->op;
    if (!source || !op_contains(f->s->root, source) || map_get(&seen, source)) continue;
    map_put(&seen, source, source);
    if (op_may_fault(f, source)) return true;
    WALK_OPS_FROM (inner, source)
      for (int i = 0; i < inner->operand_count; i++)
        if (!op_defines_inside(source, op_operand(inner, i))) VEC_PUSH(f->arena, &pending, op_operand(inner, i));
  }
  return false;
}

static bool bounds_may_fault(const StatementFinder *f, const Op *loop) {
  return slice_may_fault(f, for_lower(loop)) || slice_may_fault(f, for_upper(loop));
}

// Whether the loop of `dim` has a point wherever the loops `others` have one.
static bool runs_if_others_do(const NestDim *dim, const NestDim *around, DimSet others) {
  for (; around; around = around->outer)
    if (others & dim_bit(around) && for_lower(around->loop) == for_lower(dim->loop) &&
        for_upper(around->loop) == for_upper(dim->loop))
      return true;
  return loop_surely_runs(dim->loop);
}

// A computation that may fault, and is hoisted to run only over `*dims`, must not run where one of the other loops
// around it is empty. Returns those loops. `*dims` gains the loops that their bounds use, and each loop whose own
// bounds may fault.
static DimSet find_guard(StatementFinder *f, const NestDim *around, DimSet *dims) {
  DimSet guard = 0;
  for (const NestDim *dim = around; dim; dim = dim->outer) {
    if (*dims & dim_bit(dim) || runs_if_others_do(dim, around, *dims)) continue;
    *dims |= dim->needs;
    *(bounds_may_fault(f, dim->loop) ? dims : &guard) |= dim_bit(dim);
  }
  f->has_guard |= guard != 0;
  return guard;
}

static DimSet all_around(const NestDim *around) { return around ? 2 * dim_bit(around) - 1 : 0; }

static NestDim *add_dim(StatementFinder *f, Op *loop, NestPosition position) {
  int depth = position.around ? position.around->depth + 1 : 0;
  f->is_too_deep |= depth == MAX_DEPTH;
  NestDim *dim = ARENA_NEW(f->arena, NestDim, 1);
  DimSet needs = bound_sources(f->s, loop).dims | statement_sources(f->s, for_step(loop)).dims;
  *dim = (NestDim){loop, position.around, f->is_too_deep ? 0 : depth, needs, .follows_check = position.follows_check};
  if (position.is_unconditional && dim->needs != all_around(position.around) && bounds_may_fault(f, loop))
    dim->guard = find_guard(f, position.around, &dim->needs);
  map_put(&f->s->dims, loop, dim);
  return dim;
}

// The inner loop that continues the reduction of `loop`: it takes all the carried values, gives all the yielded ones,
// and comes last in the body. Null if there is none.
static Op *next_in_reduction(const Op *loop) {
  Op *inner = for_yielded(loop, 0)->op;
  if (!inner || inner != for_yield(loop)->prev || !loop_is_range(inner) || inner->result_count != loop->result_count)
    return NULL;
  for (int i = 0; i < loop->result_count; i++)
    if (value_only_use(for_carried(loop, i)) != for_init_use(inner, i) || for_yielded(loop, i) != op_result(inner, i))
      return NULL;
  FOR_EACH_OP (op, op_body(loop))
    if (op_only_checks(op) && !op_attr(op, MARK_BOUNDS)) return NULL;
  return inner;
}

static bool continues_reduction(const Op *op) {
  return is_reduction_loop(op_parent(op)) && next_in_reduction(op_parent(op)) == op;
}

static void add_part(StatementFinder *f, Op *op, NestPosition position, ValueSources *sources) {
  NestPart *part = ARENA_NEW(f->arena, NestPart, 1);
  *part = (NestPart){op, position.around, position.around, .follows_check = position.follows_check};
  for (const Op *loop = is_reduction_loop(op) ? op : NULL; loop; loop = next_in_reduction(loop))
    part->inner = map_get(&f->s->dims, loop);
  if (sources->dims != all_around(position.around) && slice_may_fault(f, op_result(op, 0)))
    part->guard = find_guard(f, position.around, &sources->dims);
  part->dims = sources->dims;
  map_put(&f->s->parts, op, part);
}

// Records the sources of `op` and of the ops inside it, and adds their dimensions and parts. `precedes_loop` says that
// a later op of the block is a loop.
static ValueSources find_sources(StatementFinder *f, Op *op, NestPosition position, bool precedes_loop) {
  ValueSources sources = operand_sources(f->s, op);
  sources.reads_back |= map_get(&f->reading_back, op) != NULL;
  sources.reads_data |= op->kind == OP_LOAD;
  NestPosition inside = position;
  if (op->kind == OP_FOR) {
    inside.around = add_dim(f, op, position);
    sources.dims |= inside.around->needs;
  }
  inside.is_unconditional &=
      op->kind == OP_FOR && (is_reduction_loop(op) || chain_find(&f->s->chain, for_index(op)) >= 0);
  FOR_EACH_CHILD_BLOCK (block, op) {
    const Op *last_loop = block->last;
    while (last_loop && last_loop->kind != OP_FOR) last_loop = last_loop->prev;
    FOR_EACH_OP (inner, block) {
      if (inner == last_loop) last_loop = NULL;
      add_sources(&sources, find_sources(f, inner, inside, last_loop));
      inside.follows_check |= op_only_checks(inner);
    }
  }
  sources.dims &= all_around(position.around);
  sources.carried &= all_around(position.around);
  bool is_repeated = precedes_loop || sources.dims != all_around(position.around);
  bool is_long = is_repeated && op->result_count && op_holds_loop(op) && !op_writes(op);
  if (position.is_unconditional && !f->is_too_deep &&
      (is_reduction_loop(op) ? op == f->s->root || !continues_reduction(op) : is_long))
    add_part(f, op, position, &sources);
  map_put(&f->s->sources, op, ARENA_COPY(f->arena, ValueSources, &sources, 1));
  return sources;
}

// Dimensions and mappings

NestDim *statement_dim(const NestStatement *s, const Value *value) {
  NestDim *dim = loop_of_index(value) ? map_get(&s->dims, loop_of_index(value)) : NULL;
  return dim && dim->is_raised ? dim : NULL;
}

bool dim_is_static(const NestDim *dim) {
  Scalar upper;
  return value_equals(for_lower(dim->loop), 0) && value_constant(for_upper(dim->loop), &upper) && upper > 0;
}

static void raise_dims(StatementFinder *f, NestDim *inner, const NestDim *outer) {
  for (; inner != outer; inner = inner->outer) {
    inner->is_raised = true;
    f->has_dynamic_dim |= !dim_is_static(inner);
  }
}

// A long reduction that depends on earlier iterations of the loops around it may be better as a program of its own,
// inside those loops. That is so if they pass it only scalars, as in Newton's method; if it grows with them, as in a
// triangular solve; or if the innermost of them carries no dependence.
static bool deserves_own_program(const StatementFinder *f, const NestPart *part, ValueSources sources) {
  bool is_long = false, varies = false;
  for (const NestDim *dim = part->inner; dim != part->outer; dim = dim->outer) {
    is_long |= !loop_is_short(dim->loop);
    varies |= dim->needs != 0;
  }
  if (!f->s->chain.count) return is_long && sources.carried & all_around(f->s->innermost);
  return is_long && sources.reads_back && (varies || !(f->carrying >> (f->s->chain.count - 1) & 1));
}

// Decides which parts in `block` become Sair ops. Returns false if the root should stay.
static bool raise_parts(StatementFinder *f, const Block *block) {
  FOR_EACH_OP (op, block) {
    NestPart *part = map_get(&f->s->parts, op);
    if (!part) continue;
    ValueSources sources = statement_sources(f->s, op->results);
    part->is_raised = !sources.reads_back && !sources.carried && (!part->inner || part->inner->depth < MAX_RANK);
    if (!part->is_raised && deserves_own_program(f, part, sources)) return false;
    if (!part->is_raised) continue;
    raise_dims(f, part->inner, part->outer);
    for (const NestDim *dim = part->inner; dim != part->outer; dim = dim->outer)
      if (!raise_parts(f, op_body(dim->loop))) return false;
  }
  return true;
}

static bool choose_dims(StatementFinder *f) {
  NestStatement *s = f->s;
  if (!s->chain.count) {
    NestPart *part = map_get(&s->parts, s->root);
    part->is_raised = true;
    raise_dims(f, part->inner, NULL);
    s->innermost = part->inner;
  } else {
    s->innermost = map_get(&s->dims, block_parent(chain_body(&s->chain)));
    raise_dims(f, s->innermost, NULL);
  }
  for (const NestDim *dim = s->innermost; dim; dim = dim->outer)
    if (dim->depth >= MAX_RANK || bound_sources(s, dim->loop).reads_back || !raise_parts(f, op_body(dim->loop)))
      return false;
  return true;
}

// Whether the subscripts are the indices of distinct dimensions that count from 0 in steps of 1. If so, sets `along` to
// those.
static bool find_mapping(const NestStatement *s, const Op *access, NestDim **along) {
  DimSet taken = 0;
  int rank = (int)access_memref(access)->type->rank;
  for (int i = 0; i < rank; i++) {
    NestDim *dim = along[i] = statement_dim(s, access_index(access, i));
    if (!dim || taken & dim_bit(dim) || dim->needs || dim->guard || !value_equals(for_lower(dim->loop), 0) ||
        !value_equals(for_step(dim->loop), 1))
      return false;
    taken |= dim_bit(dim);
  }
  return rank && access->is_in_bounds && !op_defines_inside(s->root, access_memref(access));
}

// An input of a Sair op is read whatever the body does, so its element must exist wherever the op has a point.
static void add_read(StatementFinder *f, Op *load) {
  ArrayRead *read = ARENA_NEW(f->arena, ArrayRead, 1);
  *read = (ArrayRead){load, map_get(&f->reading_back, load), .fetch = FETCH_LOAD};
  read->can_map = !read->reads_back && find_mapping(f->s, load, read->along);
  const NestDim *around = map_get(&f->s->dims, op_parent(load));
  bool is_certain = around && around->is_raised && !f->has_guard;
  for (int i = 0; read->can_map && i < access_memref(load)->type->rank; i++) {
    if (lengths_admit(f->lengths, load, i)) continue;
    bool is_static = dim_is_static(read->along[i]);
    read->can_map = is_certain && !(is_static && f->has_dynamic_dim);
    read->unsure |= (DimSet)!is_static << i;
  }
  VEC_PUSH(f->arena, &f->s->reads, read);
  map_put(&f->s->read_of, load, read);
}

static void add_write(StatementFinder *f, ArrayAccess *store) {
  NestStatement *s = f->s;
  Op *images[MAX_RANK];
  NestDim *along[MAX_RANK];
  if (store->op->block != chain_body(&s->chain) || !chain_covers(&s->chain, store->op, s->root, store->op, images))
    return;
  VEC_EACH (other, s->accesses.all)
    if (other != store && access_writes(other) && accesses_meet(&s->accesses, store, other, s->root)) return;
  ArrayWrite *write = ARENA_NEW(f->arena, ArrayWrite, 1);
  *write = (ArrayWrite){store, s, .can_map = find_mapping(s, store->op, along)};
  VEC_PUSH(f->arena, &s->writes, write);
  map_put(&s->write_of, store->op, write);
}

// Recurrences. A statement that reads its own results a few steps back along one dimension takes them from an `fby`.
// The dimension may run up or down the array.
//   for t in 1..n { Y[t] = X[t] + Y[t - 1] }      →      y = X + fby(Y[0], y)

enum { LONGEST_DELAY = 16 }; // Each step back costs one `fby`.

// A read of the element that a write stores `steps` further along `dim`. The steps are negative for an earlier point.
typedef struct {
  ArrayRead *read;
  ArrayWrite *write;
  NestDim *dim;
  int64_t steps;
} ReadShift;

static bool find_shift(const NestStatement *s, const ArrayAccess *load, ReadShift *shift) {
  const ArrayReference *stored = &shift->write->access->reference;
  int64_t offsets[MAX_RANK];
  if (!accesses_are_parallel(shift->write->access, load, offsets)) return false;
  int moved = -1;
  for (int i = 0; i < stored->rank; i++) {
    if (offsets[i] && (moved >= 0 || offsets[i] == INT64_MIN)) return false;
    if (offsets[i]) moved = i;
  }
  if (moved < 0) return false;
  shift->dim = NULL;
  FOR_EACH_TERM (term, &stored->first[moved]) {
    if (!statement_dim(s, term->value)) continue;
    if (shift->dim || offsets[moved] % term->coefficient) return false;
    shift->dim = statement_dim(s, term->value);
    shift->steps = offsets[moved] / term->coefficient;
  }
  for (int i = 0; shift->dim && i < stored->rank; i++)
    if (i != moved && linear_coefficient(&stored->first[i], for_index(shift->dim->loop))) return false;
  return shift->dim;
}

// Returns false unless the load meets just one store, and is shifted from it along one dimension.
static bool find_source(NestStatement *s, ArrayAccess *load, ReadShift *shift) {
  *shift = (ReadShift){.read = map_get(&s->read_of, load->op)};
  VEC_EACH (write, s->writes) {
    if (!accesses_meet(&s->accesses, load, (*write)->access, s->root)) continue;
    if (shift->write) return false;
    shift->write = *write;
  }
  return shift->write && find_shift(s, load, shift) && shift->steps >= -LONGEST_DELAY && load->op->is_in_bounds;
}

// A sum that is not negative where the point that a read looks back to exists.
static Linear source_exists(const ReadShift *shift) {
  Linear exists = linear_variable(for_index(shift->dim->loop)), lower = linear_whole(for_lower(shift->dim->loop));
  return linear_add(&exists, &lower, -1) && linear_add_constant(&exists, shift->steps) ? exists : linear_constant(-1);
}

static bool may_read_before_start(const ReadShift *shift) {
  if (shift->write->can_map) return false; // The array starts where the loop does.
  Inequalities facts;
  IndexSpace space = space_at(shift->read->load, &facts);
  Linear exists = source_exists(shift);
  return !exact_is_nonnegative(&space, &exists);
}

static bool holds_where_source_exists(Value *condition, const ReadShift *shift) {
  Inequalities needs = {0};
  Linear exists = source_exists(shift);
  IndexSpace space = value_space;
  space.facts = &exists;
  space.fact_count = exists.count > 0;
  if (!condition_needs(condition, &needs)) return false;
  for (int i = 0; i < needs.count; i++)
    if (!exact_is_nonnegative(&space, &needs.sums[i])) return false;
  return true;
}

// Where the text pads the first steps with a constant, the `fby` starts from that constant, and replaces the branch.
//   scf.if (t ≥ 1) { yield Y[t - 1] } else { yield 0 }
static void absorb_padding(NestStatement *s, const ReadShift *shift) {
  const Op *load = shift->read->load, *branch = op_parent(load);
  ArrayWrite *write = shift->write;
  Scalar padding;
  if (write->starts_from_memory || branch->kind != OP_IF || branch->result_count != 1 ||
      block_yielded(if_then(branch), 0) != load->results ||
      !value_constant(block_yielded(if_else(branch), 0), &padding) ||
      (write->has_initial && write->initial != padding) || !holds_where_source_exists(if_condition(branch), shift))
    return;
  WALK_OPS (op, branch)
    if (op != load && op_own_effects(op)) return;
  write->has_initial = true;
  write->initial = padding;
  map_put(&s->read_of, branch, shift->read);
}

// The sequential dimension moves to the end of the domain, so no other may depend on it.
static bool can_be_sequential(const NestStatement *s, const NestDim *sequential) {
  for (const NestDim *dim = s->innermost; dim; dim = dim->outer)
    if (dim->needs & dim_bit(sequential)) return false;
  return value_equals(for_step(sequential->loop), 1) && !sequential->guard && !sequential->follows_check;
}

// Has `fby` ops carry the reads of the statement's own results, if all of them look back along one dimension.
static void find_recurrences(NestStatement *s) {
  VEC(ReadShift) shifts = {0};
  NestDim *sequential = NULL;
  VEC_EACH (access, s->accesses.all) {
    if (access_writes(access) && !map_get(&s->write_of, access->op)) return;
    if (access_writes(access) || !((ArrayRead *)map_get(&s->read_of, access->op))->reads_back) continue;
    ReadShift shift;
    if (!find_source(s, access, &shift) || (sequential && shift.dim != sequential)) return;
    sequential = shift.dim;
    if (shift.steps < 0) VEC_PUSH(s->accesses.arena, &shifts, shift);
  }
  if (!shifts.count || !can_be_sequential(s, sequential)) return;
  s->sequential = sequential;
  VEC_EACH (shift, shifts) {
    ArrayRead *read = shift->read;
    ArrayWrite *write = read->source = shift->write;
    read->fetch = FETCH_CARRIED;
    read->delay = (int)-shift->steps;
    if (read->delay > write->longest_delay) write->longest_delay = read->delay;
    write->starts_from_memory |= may_read_before_start(shift);
  }
  VEC_EACH (shift, shifts) absorb_padding(s, shift);
}

// The steps in order

NestStatement *statement_find(Arena *arena, const KnownLengths *lengths, Op *root) {
  NestStatement *s = ARENA_NEW(arena, NestStatement, 1);
  s->root = root;
  s->dims = s->sources = s->parts = s->read_of = s->write_of = (Map){.arena = arena};
  StatementFinder f = {arena, lengths, s, .reading_back.arena = arena};
  if (!find_chain(&f)) return NULL;
  find_sources(&f, root, (NestPosition){.is_unconditional = true}, false);
  if (f.is_too_deep || !choose_dims(&f)) return NULL;
  WALK_OPS (op, root)
    if (op->kind == OP_LOAD) add_read(&f, op);
  VEC_EACH (access, s->accesses.all)
    if (access_writes(access)) add_write(&f, access);
  if (s->scan) s->sequential = s->innermost;
  if (f.carrying) find_recurrences(s);
  return s;
}
