// Finds the statement of a nest in three steps: its chain of loops, which ends where a loop must stay; a walk that
// measures what each op depends on; and a walk that decides which loops become dimensions, and how loads are fetched.
#include "lowering/raise/statement.h"

#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

enum { MAX_DEPTH = 8 * sizeof(DimSet) - 1 };

typedef struct {
  Arena *arena;
  const Lengths *lengths;
  NestStatement *s;
  DimSet carrying; // The loops of the chain whose iterations depend on one another.
  Map tied;        // Loads.
  bool is_too_deep, has_guard, has_dynamic_dim;
} Finder;

// A place in the nest.
typedef struct {
  Dim *around;
  bool is_exposed; // It runs at every point of the loops around it.
  bool follows_check;
} Site;

// The chain

static bool moves_some_store(const Accesses *accesses, const Op *loop) {
  VEC_EACH (access, accesses->all)
    if (access_writes(access) && access_moves_with(access, loop)) return true;
  return false;
}

// Whether what the loop computes before `inner` could as well be computed at each point of that.
static bool can_sink(Accesses *accesses, const Op *inner) {
  VEC_EACH (load, accesses->all) {
    const Op *holder = ancestor_in(inner->block, load->op);
    if (holder && holder != inner && accesses_tie(accesses, holder, inner)) return false;
  }
  return true;
}

// A loop that comes back to the same elements is a time loop, and stays.
static void trim_chain(Finder *f) {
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
static void add_scan(Finder *f) {
  NestStatement *s = f->s;
  Op *loop = next_in_chain(block_parent(chain_body(&s->chain)));
  if (!loop || !loop_is_range(loop) || !loop->result_count || op_is_used(loop) || f->carrying ||
      s->chain.count == MAX_RANK || op_holds(loop, OP_FOR) || !can_sink(&s->accesses, loop) ||
      accesses_are_carried(&s->accesses, loop, NULL))
    return;
  s->scan = s->chain.loops[s->chain.count++] = loop;
}

// Whether a loop inside `op`, which writes, would make a kernel if it were raised by itself.
static bool holds_kernel(NestStatement *s, Op *op) {
  WALK_OPS_FROM (loop, op) {
    if (!loop_is_range(loop) || loop_is_short(loop)) continue;
    if (loop->result_count ? !op_writes(loop) : !accesses_are_carried(&s->accesses, loop, NULL)) return true;
  }
  return false;
}

static bool body_is_one_statement(const Finder *f) {
  FOR_EACH_OP (op, chain_body(&f->s->chain))
    if (op_writes(op) && op_holds_loop(op) && (f->carrying & 1 || holds_kernel(f->s, op))) return false;
  return true;
}

static bool may_find_stored(Finder *f, ArrayAccess *load, ArrayAccess *store) {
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

static void find_tied_loads(Finder *f) {
  VEC_EACH (load, f->s->accesses.all)
    VEC_EACH (store, f->s->accesses.all)
      if (!access_writes(load) && accesses_conflict(load, store) && !map_get(&f->tied, load->op) &&
          may_find_stored(f, load, store))
        map_put(&f->tied, load->op, load);
}

// Measuring

Sources statement_sources(const NestStatement *s, const Value *value) {
  if (value->op) {
    const Sources *sources = map_get(&s->sources, value->op);
    return sources ? *sources : (Sources){.reads_data = type_is_float(value->type)};
  }
  const Dim *dim = map_get(&s->dims, block_parent(value->block));
  if (!dim) return (Sources){0};
  return (Sources){dim_bit(dim) | dim->needs, value->index ? dim_bit(dim) : 0, false, false};
}

static void absorb(Sources *whole, Sources part) {
  whole->dims |= part.dims;
  whole->carried |= part.carried;
  whole->is_tied |= part.is_tied;
  whole->reads_data |= part.reads_data;
}

static Sources of_operands(const NestStatement *s, const Op *op, int count) {
  Sources sources = {0};
  for (int i = 0; i < count; i++) absorb(&sources, statement_sources(s, op_operand(op, i)));
  return sources;
}

static bool op_may_fault(const Finder *f, Op *root) {
  WALK_OPS_FROM (op, root)
    if (op_own_effects(op) && !(op->kind == OP_LOAD && lengths_admit_all(f->lengths, op))) return true;
  return false;
}

// Whether computing the first `count` operands of `op` may fault, or with `whole`, the op itself too.
static bool slice_may_fault(const Finder *f, Op *op, int count, bool whole) {
  Map seen = {.arena = f->arena};
  ValueList pending = {0};
  for (int i = 0; i < count; i++) VEC_PUSH(f->arena, &pending, op_operand(op, i));
  if (whole) VEC_PUSH(f->arena, &pending, op_result(op, 0));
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

static bool runs_if_others_do(const Dim *dim, const Dim *around, DimSet others) {
  for (; around; around = around->outer)
    if (others & dim_bit(around) && for_lower(around->loop) == for_lower(dim->loop) &&
        for_upper(around->loop) == for_upper(dim->loop))
      return true;
  return loop_surely_runs(dim->loop);
}

// For something that may fault, and is computed only over `*dims`: the other loops around it that must have a point.
// `*dims` gains what it takes to tell, and the loops whose bounds may fault themselves.
static DimSet find_guard(Finder *f, const Dim *around, DimSet *dims) {
  DimSet guard = 0;
  for (const Dim *dim = around; dim; dim = dim->outer) {
    if (*dims & dim_bit(dim) || runs_if_others_do(dim, around, *dims)) continue;
    *dims |= dim->needs;
    *(slice_may_fault(f, dim->loop, 2, false) ? dims : &guard) |= dim_bit(dim);
  }
  f->has_guard |= guard != 0;
  return guard;
}

static DimSet all_around(const Dim *around) { return around ? 2 * dim_bit(around) - 1 : 0; }

static Dim *add_dim(Finder *f, Op *loop, Site site) {
  int depth = site.around ? site.around->depth + 1 : 0;
  f->is_too_deep |= depth == MAX_DEPTH;
  Dim *dim = ARENA_NEW(f->arena, Dim, 1);
  *dim = (Dim){loop, site.around, f->is_too_deep ? 0 : depth, of_operands(f->s, loop, 3).dims,
               .follows_check = site.follows_check};
  if (site.is_exposed && dim->needs != all_around(site.around) && slice_may_fault(f, loop, 2, false))
    dim->guard = find_guard(f, site.around, &dim->needs);
  map_put(&f->s->dims, loop, dim);
  return dim;
}

// The loop in the body of `loop` that goes on with all its carried values, and is all that does; or null.
static Op *next_in_fold(const Op *loop) {
  Op *inner = op_operand(for_yield(loop), 0)->op;
  if (!inner || inner != for_yield(loop)->prev || !loop_is_range(inner) || inner->result_count != loop->result_count)
    return NULL;
  for (int i = 0; i < loop->result_count; i++)
    if (value_only_use(for_carried(loop, i)) != &inner->operands[3 + i] ||
        op_operand(for_yield(loop), i) != op_result(inner, i))
      return NULL;
  FOR_EACH_OP (op, op_body(loop))
    if (op_only_checks(op) && !op_attr(op, MARK_BOUNDS)) return NULL;
  return inner;
}

static bool is_fold(const Op *op) { return loop_is_range(op) && op->result_count && !op_writes(op); }

static bool continues_fold(const Op *op) { return is_fold(op_parent(op)) && next_in_fold(op_parent(op)) == op; }

static void add_part(Finder *f, Op *op, Site site, Sources *sources) {
  Part *part = ARENA_NEW(f->arena, Part, 1);
  *part = (Part){op, site.around, site.around, .follows_check = site.follows_check};
  for (const Op *loop = is_fold(op) ? op : NULL; loop; loop = next_in_fold(loop))
    part->inner = map_get(&f->s->dims, loop);
  if (sources->dims != all_around(site.around) && slice_may_fault(f, op, 0, true))
    part->guard = find_guard(f, site.around, &sources->dims);
  part->dims = sources->dims;
  map_put(&f->s->parts, op, part);
}

// `precedes_loop` says that a later op of the block is a loop.
static Sources measure(Finder *f, Op *op, Site site, bool precedes_loop) {
  Sources sources = of_operands(f->s, op, op->operand_count);
  sources.is_tied |= map_get(&f->tied, op) != NULL;
  sources.reads_data |= op->kind == OP_LOAD;
  Site inside = site;
  if (op->kind == OP_FOR) {
    inside.around = add_dim(f, op, site);
    sources.dims |= inside.around->needs;
  }
  inside.is_exposed &= op->kind == OP_FOR && (is_fold(op) || chain_find(&f->s->chain, for_index(op)) >= 0);
  FOR_EACH_CHILD_BLOCK (block, op) {
    const Op *last_loop = block->last;
    while (last_loop && last_loop->kind != OP_FOR) last_loop = last_loop->prev;
    FOR_EACH_OP (inner, block) {
      if (inner == last_loop) last_loop = NULL;
      absorb(&sources, measure(f, inner, inside, last_loop));
      inside.follows_check |= op_only_checks(inner);
    }
  }
  sources.dims &= all_around(site.around);
  sources.carried &= all_around(site.around);
  bool is_repeated = precedes_loop || sources.dims != all_around(site.around);
  bool is_long = is_repeated && op->result_count && op_holds_loop(op) && !op_writes(op);
  if (site.is_exposed && !f->is_too_deep && (is_fold(op) ? op == f->s->root || !continues_fold(op) : is_long))
    add_part(f, op, site, &sources);
  map_put(&f->s->sources, op, ARENA_COPY(f->arena, Sources, &sources, 1));
  return sources;
}

// Deciding

Dim *statement_dim(const NestStatement *s, const Value *value) {
  Dim *dim = loop_of_index(value) ? map_get(&s->dims, loop_of_index(value)) : NULL;
  return dim && dim->is_raised ? dim : NULL;
}

bool dim_is_static(const Dim *dim) {
  Scalar upper;
  return value_equals(for_lower(dim->loop), 0) && value_constant(for_upper(dim->loop), &upper) && upper > 0;
}

static void raise_dims(Finder *f, Dim *inner, const Dim *outer) {
  for (; inner != outer; inner = inner->outer) {
    inner->is_raised = true;
    f->has_dynamic_dim |= !dim_is_static(inner);
  }
}

// A long fold that waits for the loops around it may be better a program by itself, inside them: if they only pass it
// scalars, as Newton's method does; if it grows with them, as in a triangular solve; or if the last is free.
static bool deserves_own_program(const Finder *f, const Part *part, Sources sources) {
  bool is_long = false, varies = false;
  for (const Dim *dim = part->inner; dim != part->outer; dim = dim->outer) {
    is_long |= !loop_is_short(dim->loop);
    varies |= dim->needs != 0;
  }
  if (!f->s->chain.count) return is_long && sources.carried & all_around(f->s->innermost);
  return is_long && sources.is_tied && (varies || !(f->carrying >> (f->s->chain.count - 1) & 1));
}

// Whether the root may still be raised.
static bool raise_parts(Finder *f, const Block *block) {
  FOR_EACH_OP (op, block) {
    Part *part = map_get(&f->s->parts, op);
    if (!part) continue;
    Sources sources = statement_sources(f->s, op->results);
    part->is_raised = !sources.is_tied && !sources.carried && (!part->inner || part->inner->depth < MAX_RANK);
    if (!part->is_raised && deserves_own_program(f, part, sources)) return false;
    if (!part->is_raised) continue;
    raise_dims(f, part->inner, part->outer);
    for (const Dim *dim = part->inner; dim != part->outer; dim = dim->outer)
      if (!raise_parts(f, op_body(dim->loop))) return false;
  }
  return true;
}

// Whether the subscripts are different dimensions, whose positions are their coordinates. If so, sets them.
static bool find_mapping(const NestStatement *s, const Op *access, Dim **along) {
  DimSet taken = 0;
  int rank = (int)access_memref(access)->type->rank;
  for (int i = 0; i < rank; i++) {
    Dim *dim = along[i] = statement_dim(s, access_index(access, i));
    if (!dim || taken & dim_bit(dim) || dim->needs || dim->guard || !value_equals(for_lower(dim->loop), 0) ||
        !value_equals(for_step(dim->loop), 1))
      return false;
    taken |= dim_bit(dim);
  }
  return rank && access->is_in_bounds && !op_defines_inside(s->root, access_memref(access));
}

// An operand is read whatever its op's body does, so it must exist wherever that op has a point.
static void add_read(Finder *f, Op *load) {
  ArrayRead *read = ARENA_NEW(f->arena, ArrayRead, 1);
  *read = (ArrayRead){load, map_get(&f->tied, load), .fetch = FETCH_LOAD};
  read->can_map = !read->is_tied && find_mapping(f->s, load, read->along);
  const Dim *around = map_get(&f->s->dims, op_parent(load));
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

static void add_write(Finder *f, ArrayAccess *store) {
  NestStatement *s = f->s;
  Op *images[MAX_RANK];
  Dim *along[MAX_RANK];
  if (store->op->block != chain_body(&s->chain) || !chain_covers(&s->chain, store->op, s->root, store->op, images))
    return;
  VEC_EACH (other, s->accesses.all)
    if (other != store && access_writes(other) && accesses_meet(&s->accesses, store, other, s->root)) return;
  ArrayWrite *write = ARENA_NEW(f->arena, ArrayWrite, 1);
  *write = (ArrayWrite){store, s, .can_map = find_mapping(s, store->op, along)};
  VEC_PUSH(f->arena, &s->writes, write);
  map_put(&s->write_of, store->op, write);
}

static bool find_chain(Finder *f) {
  NestStatement *s = f->s;
  if (op_effects(s->root) & ALLOCATES || !accesses_find(f->arena, s->root, &s->accesses)) return false;
  if (s->root->result_count) return is_fold(s->root);
  if (!s->accesses.all.count) return false;
  // A program takes different subscripts for different elements.
  VEC_EACH (access, s->accesses.all)
    if (access_writes(access) && !memref_is_one_to_one(access->memref)) return false;
  s->chain = chain_of(s->root);
  trim_chain(f);
  if (!s->chain.count) return false;
  add_scan(f);
  if (!body_is_one_statement(f)) return false;
  find_tied_loads(f);
  return true;
}

static bool decide(Finder *f) {
  NestStatement *s = f->s;
  if (!s->chain.count) {
    Part *part = map_get(&s->parts, s->root);
    part->is_raised = true;
    raise_dims(f, part->inner, NULL);
    s->innermost = part->inner;
  } else {
    s->innermost = map_get(&s->dims, block_parent(chain_body(&s->chain)));
    raise_dims(f, s->innermost, NULL);
  }
  for (const Dim *dim = s->innermost; dim; dim = dim->outer)
    if (dim->depth >= MAX_RANK || of_operands(s, dim->loop, 2).is_tied || !raise_parts(f, op_body(dim->loop)))
      return false;
  return true;
}

NestStatement *statement_find(Arena *arena, const Lengths *lengths, Op *root) {
  NestStatement *s = ARENA_NEW(arena, NestStatement, 1);
  s->root = root;
  s->dims = s->sources = s->parts = s->read_of = s->write_of = (Map){.arena = arena};
  Finder f = {arena, lengths, s, .tied.arena = arena};
  if (!find_chain(&f)) return NULL;
  measure(&f, root, (Site){.is_exposed = true}, false);
  if (f.is_too_deep || !decide(&f)) return NULL;
  WALK_OPS (op, root)
    if (op->kind == OP_LOAD) add_read(&f, op);
  VEC_EACH (access, s->accesses.all)
    if (access_writes(access)) add_write(&f, access);
  if (s->scan) s->sequential = s->innermost;
  if (f.carrying) find_recurrences(s);
  return s;
}
