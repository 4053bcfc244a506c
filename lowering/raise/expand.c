// Removes the dependences that come only from reusing storage, by giving each iteration storage of its own. There are
// three rewrites: privatisation, expansion, and buffering a statement that overwrites its own input. The new arrays
// mostly vanish again, as Sair values.
#include "lowering/raise/rewrites.h"
#include "lowering/rewrite/rewrite.h"

#include <limits.h>

// Privatisation. A work array that each iteration fills before it uses it becomes local to the iteration. If anything
// else may read the array, the last iteration is peeled, and runs as it was written.
//   for i { S[:] = …;  A[i, :] = f(S[:]) }      →      for i { P[:] = …;  A[i, :] = f(P[:]) }

// Whether `store`, in a chain in the body of `loop`, fills its array from 0, with the chain's indices as its
// subscripts.
static bool is_fill(const Op *loop, const Op *store, const LoopChain *chain) {
  if (!chain->count || chain->count != access_memref(store)->type->rank || store->block != chain_body(chain) ||
      op_holds(loop, OP_ASSERT))
    return false;
  for (int level = 0; level < chain->count; level++) {
    const Op *inner = chain->loops[level];
    if (access_index(store, level) != for_index(inner) || !value_equals(for_lower(inner), 0) ||
        !value_equals(for_step(inner), 1) || op_defines_inside(loop, for_upper(inner)))
      return false;
  }
  return true;
}

typedef struct {
  const ArrayAccess *fill;
  LoopChain chain;
} WorkArray;

// Whether `store` is the loop's first access to its array, and fills every element that the other accesses name.
static bool find_work_array(const ArrayAccesses *accesses, const Op *loop, const ArrayAccess *store, WorkArray *work) {
  *work = (WorkArray){store, chain_of(ancestor_in(op_body(loop), store->op))};
  if (!access_writes(store) || op_defines_inside(loop, store->memref) || !is_fill(loop, store->op, &work->chain))
    return false;
  Op *images[MAX_RANK];
  VEC_EACH (other, accesses->all) {
    if (other == store || !accesses_conflict(store, other)) continue;
    const Op *holder = ancestor_in(op_body(loop), other->op);
    if (other < store || holder == work->chain.loops[0] ||
        !chain_covers(&work->chain, store->op, holder, other->op, images))
      return false;
  }
  return true;
}

static bool is_read_elsewhere(const Op *loop, const Value *memref) {
  FOR_EACH_USE (use, memref) {
    const Op *user = use->owner;
    if (user->kind == OP_DEALLOC) continue;
    if (!keeps_no_reference(use) || (op_effects(user) & READS && !op_contains(loop, user))) return true;
  }
  return !value_is_allocation(memref);
}

static void peel_last_iteration(LoopRewriter *r, Op *loop) {
  Builder b = builder_before(r->context, loop);
  Op *branch = build_if_begin(&b, build_order(&b, for_lower(loop), 1, for_upper(loop)), NULL, 0);
  Value *last = build_binary_int(&b, OP_ADDI, for_upper(loop), -1);
  op_move(loop, b.block, NULL);
  use_set(for_upper_use(loop), last);
  Map copies = {.arena = r->arena};
  map_put(&copies, for_index(loop), last);
  build_block_copy(&b, op_body(loop), &copies);
  build_if_end(&b, branch, NULL);
}

static void privatize(LoopRewriter *r, const ArrayAccesses *accesses, Op *loop, const WorkArray *work) {
  Value *shared = work->fill->memref, *lengths[MAX_RANK];
  Builder b = builder_before(r->context, loop);
  int64_t sizes[MAX_RANK];
  for (int dim = 0; dim < work->chain.count; dim++) {
    sizes[dim] = DYNAMIC;
    lengths[dim] = for_upper(work->chain.loops[dim]);
    // Where the fill is empty, its other bounds may be anything.
    if (work->chain.count > 1) lengths[dim] = build_binary(&b, OP_MINSI, lengths[dim], build_size(&b, shared, dim));
    if (!value_is_nonnegative(lengths[dim])) lengths[dim] = build_binary_int(&b, OP_MAXSI, lengths[dim], 0);
  }
  b = builder_before(r->context, work->chain.loops[0]);
  Value *own =
      build_alloc(&b, OP_ALLOC, type_memref(r->context, shared->type->element, sizes, work->chain.count), lengths);
  own->name = shared->name;
  VEC_EACH (access, accesses->all)
    if (access->memref == shared) use_set(access_memref_use(access->op), own);
  b = builder_before(r->context, for_yield(loop));
  build_simple(&b, OP_DEALLOC, &own, 1, NULL);
}

void privatize_work_arrays(LoopRewriter *r, Op *loop) {
  ArrayAccesses accesses, others;
  if (loop->result_count || !value_equals(for_step(loop), 1) || !accesses_find(r->arena, loop, &accesses)) return;
  VEC(WorkArray) works = {0};
  Map is_work = {.arena = r->arena};
  VEC_EACH (access, accesses.all) {
    WorkArray work;
    if (!access_writes(access) || !find_work_array(&accesses, loop, access, &work)) continue;
    VEC_PUSH(r->arena, &works, work);
    map_put(&is_work, access->memref, access);
  }
  if (!works.count) return;
  others = (ArrayAccesses){.arena = r->arena, .tests_left = accesses.tests_left};
  VEC_EACH (access, accesses.all)
    if (!map_get(&is_work, access->memref)) VEC_PUSH(r->arena, &others.all, *access);
  if (!others.all.count || accesses_are_carried(&others, loop, NULL)) return;
  bool outlives = false;
  VEC_EACH (work, works) outlives |= is_read_elsewhere(loop, work->fill->memref);
  if (outlives) peel_last_iteration(r, loop);
  VEC_EACH (work, works) privatize(r, &accesses, loop, work);
}

// Scalar and array expansion. A value that one statement passes to another keeps the two in one loop, until it has an
// element for each iteration.
//   for i { s = Σ A[i, :];  for j { A[i, j] /= s } }
//   →  for i { S[i] = Σ A[i, :];  for j { A[i, j] /= S[i] } }

enum { MAX_SMALL_ELEMENTS = 16 };

// Stores `value` in a new array of one element just before `place`, and loads it back as `*loaded`. Returns the
// allocation.
static Op *pass_through_memory(Context *context, Op *place, Value *value, Value **loaded) {
  Builder b = builder_before(context, place);
  Value *scalar = build_alloc(&b, OP_ALLOCA, type_memref(context, value->type, NULL, 0), NULL);
  scalar->name = value->name;
  build_store(&b, value, scalar, NULL)->is_in_bounds = true;
  *loaded = build_load(&b, scalar, NULL);
  (*loaded)->op->is_in_bounds = true;
  return scalar->op;
}

static void move_to_memory(Context *context, Value *value) {
  Value *loaded;
  pass_through_memory(context, value->op->next, value, &loaded);
  FOR_EACH_USE (use, value)
    if (use->owner != loaded->op->prev) use_set(use, loaded);
}

static void add_subscript(LoopRewriter *r, Op *access, Value *array, const Op *loop) {
  Builder b = builder_before(r->context, access);
  Value *subscripts[MAX_RANK] = {build_binary(&b, OP_SUBI, for_index(loop), for_lower(loop))};
  for (int dim = 1; dim < array->type->rank; dim++) subscripts[dim] = access_index(access, dim - 1);
  access_redirect(r->context, access, array, subscripts);
}

// Moves an array of the loop's body before the loop, with a first dimension for its iterations. Returns the new
// allocation, or null if the sizes are not known there.
static Op *expand_array(LoopRewriter *r, Op *loop, Op *alloc) {
  Value *old = op_result(alloc, 0), *dynamic[MAX_RANK];
  int rank = (int)old->type->rank, count = 0;
  if (rank == MAX_RANK || old->type->strides || !value_equals(for_step(loop), 1)) return NULL;
  Hulls hulls = {loop, builder_before(r->context, loop), {.arena = r->arena}};
  Builder *b = &hulls.b;
  Value *lower = for_lower(loop), *upper = for_upper(loop);
  bool is_ordered = value_equals(lower, 0) && value_is_nonnegative(upper);
  dynamic[count++] = build_binary(b, OP_SUBI, is_ordered ? upper : build_binary(b, OP_MAXSI, upper, lower), lower);
  for (int i = 0; i < alloc->operand_count; i++) {
    Value *size = hull_greatest(&hulls, op_operand(alloc, i));
    if (!size) return NULL;
    dynamic[count++] = value_is_nonnegative(size) ? size : build_binary_int(b, OP_MAXSI, size, 0);
  }
  int64_t sizes[MAX_RANK] = {DYNAMIC};
  for (int dim = 0; dim < rank; dim++) sizes[dim + 1] = old->type->sizes[dim];
  Value *array = build_alloc(b, OP_ALLOC, type_memref(r->context, old->type->element, sizes, rank + 1), dynamic);
  array->name = old->name;
  FOR_EACH_USE (use, old) {
    if (use->owner->kind == OP_DEALLOC)
      op_erase(use->owner);
    else
      add_subscript(r, use->owner, array, loop);
  }
  op_erase(alloc);
  Builder after = builder_after(r->context, loop);
  build_simple(&after, OP_DEALLOC, &array, 1, NULL);
  return array->op;
}

// Whether the op of the loop's body that holds `access` may become one statement. A branch around loops cannot. Nor can
// a loop that writes in several places, or that reads back what it has written other than to update it.
static bool is_in_one_statement(const Op *loop, Op *access) {
  Op *holder = ancestor_in(op_body(loop), access);
  for (const Op *op = op_parent(access); op != loop; op = op_parent(op))
    if (op->kind != OP_FOR && op_holds_loop(op)) return false;
  if (holder->kind != OP_FOR || !op_writes(holder)) return true;
  LoopChain chain = chain_of(holder);
  if (!chain.count) return false;
  FOR_EACH_OP (op, chain_body(&chain))
    if (op_writes(op) && op_holds_loop(op)) return false;
  int rank = (int)access_memref(access)->type->rank;
  FOR_EACH_USE (use, access_memref(access))
    for (int dim = 0; use->owner->kind == OP_STORE && op_contains(holder, use->owner) && dim < rank; dim++)
      if (access_index(use->owner, dim) != access_index(access, dim)) return false;
  return true;
}

// Whether the expanded array could become a Sair value. Any other would stay in memory, only larger.
static bool could_be_value(const Op *loop, const Op *alloc) {
  int64_t elements = type_element_count(alloc->results->type);
  bool is_small = elements >= 0 && elements <= MAX_SMALL_ELEMENTS;
  FOR_EACH_USE (use, op_result(alloc, 0)) {
    const Op *user = use->owner;
    if (user->kind == OP_DEALLOC) continue;
    if (user->kind != OP_LOAD && user->kind != OP_STORE) return false;
    if (!is_small && !is_in_one_statement(loop, use->owner)) return false;
    for (int dim = 0; dim < op_result(alloc, 0)->type->rank; dim++)
      if (!loop_of_index(access_index(user, dim)) && !value_is(access_index(user, dim), OP_CONSTANT)) return false;
  }
  return true;
}

static bool allocates(const Op *op) { return op->kind == OP_ALLOC || op->kind == OP_ALLOCA; }

// Whether an inner loop uses the result of `op`, and cannot compute it again at each of its points, because the loop
// overwrites what `op` reads; or should not, because `op` holds a loop and serves several statements.
static bool needs_memory(const StatementSlices *slices, ArrayAccesses *accesses, const Op *op) {
  StatementSet users = slices_users(slices, op);
  if (!op->result_count || !(op_effects(op) & READS) || op_writes(op)) return false;
  for (int i = 0; i < slices->statements.count; i++) {
    const Op *statement = slices->statements.items[i];
    if (!(users >> i & 1) || statement->kind != OP_FOR) continue;
    if ((users & (users - 1) && op_holds_loop(op)) || accesses_load_meets_store(accesses, op, statement)) return true;
  }
  return false;
}

// Whether the loop stores along a dimension of an outer array. That array's size then bounds what is expanded.
static bool fills_array(const ArrayAccesses *accesses, const Op *loop) {
  VEC_EACH (store, accesses->all)
    for (int dim = 0; access_writes(store) && dim < store->reference.rank; dim++)
      if (!op_defines_inside(loop, store->memref) && linear_coefficient(&store->reference.first[dim], for_index(loop)))
        return true;
  return false;
}

void expand_locals(LoopRewriter *r, Op *loop) {
  if (!loop_is_range(loop) || loop->result_count || !value_equals(for_step(loop), 1)) return;
  StatementSlices slices = slices_find(r->arena, loop);
  ArrayAccesses accesses;
  if (!slices.statements.count || !accesses_find(r->arena, loop, &accesses) || !fills_array(&accesses, loop)) return;
  OpList locals = {0};
  FOR_EACH_OP (op, op_body(loop)) {
    if (allocates(op) && !could_be_value(loop, op)) return;
    if (allocates(op) || needs_memory(&slices, &accesses, op)) VEC_PUSH(r->arena, &locals, op);
  }
  if (!locals.count || accesses_are_carried(&accesses, loop, NULL)) return;
  VEC_EACH (local, locals)
    for (int i = 0; !allocates(*local) && i < (*local)->result_count; i++)
      move_to_memory(r->context, op_result(*local, i));
  FOR_EACH_OP (op, op_body(loop))
    if (allocates(op)) expand_array(r, loop, op);
}

// Buffering. A statement whose only dependences are anti-dependences computes into a temporary first.
//   for i { A[i] = A[i + 1] - A[i] }      →      for i { T[i] = A[i + 1] - A[i] };  for i { A[i] = T[i] }

// A red-black sweep changes the points of one *colour*, and stores all others back unchanged. So what it reads of
// another colour is as the sweep found it.
//   A[i, j] = (i + j) % 2 == colour ? A[i - 1, j] + A[i, j - 1] : A[i, j]
typedef struct {
  Linear sum;       // Its remainder is the colour of a point.
  Scalar colours;   // A power of two, so that the sum may wrap round.
  const Use *fresh; // The arm of the `select` that holds the new value.
} Colouring;

static bool find_colouring(const ArrayAccesses *accesses, const Op *root, const ArrayAccess *store, Colouring *found) {
  const Op *select = store_value(store->op)->op;
  if (!select || select->kind != OP_SELECT || !value_only_use(select->results)) return false;
  const Op *test = select_condition(select)->op;
  if (!test || test->kind != OP_CMPI || compare_predicate(test) > CMPI_NE || op_defines_inside(root, op_rhs(test)))
    return false;
  const Op *remainder = op_lhs(test)->op;
  if (!remainder || (remainder->kind != OP_REMSI && remainder->kind != OP_REMUI) ||
      !value_constant(op_rhs(remainder), &found->colours) || found->colours < 2 || !is_power_of_two(found->colours))
    return false;
  found->sum = linear_of(op_lhs(remainder));
  bool changes_if = compare_predicate(test) == CMPI_EQ;
  found->fresh = value_only_use(select_arm(select, changes_if));
  VEC_EACH (load, accesses->all)
    if (load->op == select_arm(select, !changes_if)->op && accesses_are_equal(load, store)) return found->fresh;
  return false;
}

// Whether `value` matters only to `end`, through element-wise ops. An op that may fail matters even if it is not
// chosen.
static bool only_feeds(const Value *value, const Use *end, int *budget) {
  FOR_EACH_USE (use, value)
    if (use != end &&
        (--*budget < 0 || use->owner == end->owner || !op_has(use->owner, ELEMENTWISE) || op_own_effects(use->owner) ||
         use->owner->result_count != 1 || !only_feeds(use->owner->results, end, budget)))
      return false;
  return true;
}

static bool reads_other_colour(const ArrayAccesses *accesses, const LoopChain *chain, const ArrayAccess *store,
                               const ArrayAccess *load) {
  enum { MAX_FOLLOWED_USES = 256 };
  Colouring colouring;
  int64_t offsets[MAX_RANK];
  if (!find_colouring(accesses, chain->loops[0], store, &colouring) || !accesses_are_parallel(store, load, offsets) ||
      !memref_is_one_to_one(store->memref) ||
      !only_feeds(load->op->results, colouring.fresh, &(int){MAX_FOLLOWED_USES}))
    return false;
  uint64_t shift = 0;
  FOR_EACH_TERM (term, &colouring.sum) {
    if (!op_defines_inside(chain->loops[0], term->value)) continue;
    int dim = 0;
    while (dim < store->reference.rank && access_index(store->op, dim) != term->value) dim++;
    if (dim == store->reference.rank || chain_find(chain, term->value) < 0) return false;
    shift += (uint64_t)term->coefficient * (uint64_t)offsets[dim];
  }
  return shift % (uint64_t)colouring.colours;
}

// Whether the chain's one store comes after every load whose element it changes, and some loop carries a dependence.
static bool only_overwrites(ArrayAccesses *accesses, const LoopChain *chain, ArrayAccess *store) {
  bool is_carried = false;
  for (int level = 0; level < chain->count; level++) {
    const Op *loop = chain->loops[level];
    if (!value_equals(for_step(loop), 1)) return false;
    if (!accesses_are_carried(accesses, loop, NULL)) continue;
    is_carried = true;
    VEC_EACH (load, accesses->all) {
      if (load == store) continue;
      if (!op_contains(op_parent(store->op), load->op)) return false;
      Range distances = accesses_distances(accesses, store, load, loop);
      if (!range_is_empty(distances) && distances.greatest > 0 && !reads_other_colour(accesses, chain, store, load))
        return false;
    }
  }
  return is_carried;
}

// A temporary of a few vectors stays in registers, so a light row is buffered one such block at a time. The blocks run
// in order, which suits only a row that is too short for threads. Returns the points of a block, or 0.
static int64_t register_block_length(const LoopRewriter *r, const Op *loop) {
  enum { BLOCK_REGISTERS = 4, LEAST_BLOCKS = 16, LIGHT_WORK = 16 };
  int work = 0, widest_bits = CHAR_BIT;
  FOR_EACH_OP (op, op_body(loop)) {
    if (op->region_count || op->kind == OP_ASSERT) return 0;
    if (!op->result_count || op->results->type->kind == TYPE_INDEX) continue;
    work += op_cost(op).instructions;
    widest_bits = (int)max_int(widest_bits, op->results->type->bits);
  }
  int64_t lanes = r->options->machine.vector_bits / widest_bits, length = BLOCK_REGISTERS * lanes;
  Typical trips = typical_trip_count(r->options->typical_sizes, loop);
  bool suits = work <= LIGHT_WORK && trips.is_known && trips.value >= (double)(LEAST_BLOCKS * length) &&
               trips.value * work * costs.issue < costs.wake * (double)lanes;
  return suits ? length : 0;
}

// Puts the whole blocks of `loop` before it, and leaves it the rest. Returns the loop over one block.
static Op *split_off_blocks(LoopRewriter *r, Op *loop, int64_t length) {
  Builder b = builder_before(r->context, loop);
  Value *lower = for_lower(loop), *zero = build_index(&b, 0), *one = build_index(&b, 1);
  Value *trips = build_binary(&b, OP_SUBI, build_binary(&b, OP_MAXSI, for_upper(loop), lower), lower);
  Value *count = build_binary_int(&b, OP_DIVUI, trips, length);
  Op *blocks = build_for_begin(&b, zero, count, one, NULL, 0);
  for_index(blocks)->name = "block";
  Value *start = build_binary(&b, OP_ADDI, lower, build_binary_int(&b, OP_MULI, for_index(blocks), length));
  Op *block = build_for_begin(&b, zero, build_index(&b, length), one, NULL, 0);
  for_index(block)->name = for_index(loop)->name;
  build_loop_trip(&b, loop, build_binary(&b, OP_ADDI, start, for_index(block)), NULL, &(Map){.arena = r->arena});
  build_for_end(&b, block, NULL);
  build_for_end(&b, blocks, NULL);
  use_set(for_lower_use(loop), build_binary(&b, OP_ADDI, lower, build_binary_int(&b, OP_MULI, count, length)));
  return block;
}

static void buffer_store(LoopRewriter *r, const LoopChain *chain, Op *store) {
  const char *name = access_memref(store)->name;
  Value *loaded;
  Op *alloc = pass_through_memory(r->context, store, store_value(store), &loaded);
  alloc->results->name = name ? arena_printf(r->context->arena, "%s.new", name) : NULL;
  use_set(store_value_use(store), loaded);
  Op *nest = NULL;
  for (int level = chain->count - 1; level >= 0 && (alloc = expand_array(r, chain->loops[level], alloc)); level--)
    nest = chain->loops[level];
  if (!nest) return;
  // Of two copies of the nest, the first computes and checks, and the second only copies the temporary back.
  Op *first = op_duplicate(r->context, nest);
  op_erase(op_collect(r->arena, first, OP_STORE).items[1]);
  op_erase(op_collect(r->arena, nest, OP_STORE).items[0]);
  OpList checks = op_collect(r->arena, nest, OP_ASSERT);
  VEC_EACH (check, checks) op_erase(*check);
}

bool compute_before_storing(LoopRewriter *r, Op *root) {
  LoopChain chain = chain_of(root);
  ArrayAccesses accesses;
  if (!chain.count || !accesses_find(r->arena, root, &accesses) || accesses.all.count < 2) return false;
  ArrayAccess *store = &VEC_LAST(accesses.all);
  Op *images[MAX_RANK];
  VEC_EACH (access, accesses.all)
    if (access_writes(access) != (access == store)) return false;
  if (store->op->block != chain_body(&chain) || !chain_covers(&chain, store->op, root, store->op, images) ||
      (chain.count == 1 && loop_is_short(root)) || !only_overwrites(&accesses, &chain, store))
    return false;
  int64_t length = chain.count == 1 ? register_block_length(r, root) : 0;
  if (length) {
    Op *block = split_off_blocks(r, root, length);
    buffer_store(r, &(LoopChain){{block}, 1}, op_collect(r->arena, block, OP_STORE).items[0]);
  }
  buffer_store(r, &chain, store->op);
  return true;
}
