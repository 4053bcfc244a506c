// Scalar promotion: an element of memory becomes an SSA value. Each load becomes the value last stored, and loops and
// branches pass that value on.
//   for k { store (load S) + x, S }      →      for k iter_args(%s) { yield %s + x }
// It applies to local arrays of one element, and to the elements that a nest reduces into.
#include "lowering/raise/rewrites.h"
#include "lowering/rewrite/rewrite.h"

enum { MAX_SCALARS = 256 }; // Of one function. Each takes a walk of its block.

typedef struct {
  LoopRewriter *r;
  Map effects; // From each access, and each op around one, to its READS and WRITES of the element.
} PromotedElement;

static Value *pass_through(PromotedElement *e, Op *first, const Op *end, Value *current);

static void also_yield(PromotedElement *e, Block *block, Value *value) {
  op_append_operand(e->r->context, e->r->arena, block->last, value);
}

static Value *add_result(PromotedElement *e, Op *op, const Type *type) {
  Op *rebuilt = op_append_result(e->r->context, e->r->arena, op, type);
  return op_result(rebuilt, rebuilt->result_count - 1);
}

static Value *pass_through_loop(PromotedElement *e, Op *loop, Value *current) {
  Block *body = op_body(loop);
  also_yield(e, body, pass_through(e, body->first, NULL, block_add_argument(e->r->context, body, current->type)));
  op_append_operand(e->r->context, e->r->arena, loop, current);
  return add_result(e, loop, current->type);
}

// `if (x > top) top = x` becomes a select, which is how a maximum is recognised.
static Value *pass_through_branch(PromotedElement *e, Op *branch, Value *current) {
  Context *context = e->r->context;
  if (!if_else(branch)) {
    Builder b = builder_at_end(context, block_append(context, &branch->regions[1]), branch->loc);
    build_simple(&b, OP_YIELD, NULL, 0, NULL);
  }
  Value *if_true = pass_through(e, if_then(branch)->first, NULL, current);
  Value *if_false = pass_through(e, if_else(branch)->first, NULL, current);
  if (!op_defines_inside(branch, if_true) && !op_defines_inside(branch, if_false)) {
    Builder b = builder_before(context, branch);
    return build_select(&b, if_condition(branch), if_true, if_false);
  }
  also_yield(e, if_then(branch), if_true);
  also_yield(e, if_else(branch), if_false);
  return add_result(e, branch, current->type);
}

// Rewrites the ops from `first` up to `end`, before which the element is `current`. Returns its value after them.
static Value *pass_through(PromotedElement *e, Op *first, const Op *end, Value *current) {
  for (Op *op = first, *next; op != end; op = next) {
    next = op->next;
    int64_t effects = map_get_int(&e->effects, op);
    if (!effects) continue;
    if (op->kind == OP_LOAD) {
      op_replace(op, &current);
    } else if (op->kind == OP_STORE) {
      current = store_value(op);
      op_erase(op);
    } else if (effects & WRITES) {
      current = (op->kind == OP_FOR ? pass_through_loop : pass_through_branch)(e, op, current);
    } else {
      FOR_EACH_CHILD_BLOCK (block, op) pass_through(e, block->first, NULL, current);
    }
  }
  return current;
}

// Promotes an element that only `accesses` name, from the op `first` up to `end`. It starts as `initial`, and its last
// value is returned. Only `scf.for` and `scf.if` may lie around its stores.
static Value *keep_in_register(LoopRewriter *r, OpList accesses, Op *first, const Op *end, Value *initial) {
  PromotedElement e = {r, {.arena = r->arena}};
  VEC_EACH (access, accesses)
    for (const Op *op = *access; op != op_parent(first); op = op_parent(op))
      map_put_int(&e.effects, op, map_get_int(&e.effects, op) | ((*access)->kind == OP_STORE ? WRITES : READS));
  return pass_through(&e, first, end, initial);
}

// Local arrays of one element

// The uses of an allocation, if all are loads and stores that `keep_in_register` can follow, and one is in a loop.
static OpList scalar_accesses(Arena *arena, const Op *alloc) {
  OpList accesses = {0}, none = {0};
  bool is_in_loop = false;
  FOR_EACH_USE (use, op_result(alloc, 0)) {
    Op *access = use->owner;
    if (access->kind == OP_DEALLOC && access->block == alloc->block) continue;
    if ((access->kind != OP_LOAD && access->kind != OP_STORE) || !keeps_no_reference(use)) return none;
    for (int dim = 0; dim < op_result(alloc, 0)->type->rank; dim++)
      if (!value_equals(access_index(access, dim), 0)) return none;
    for (const Op *op = access; op->block != alloc->block; op = op_parent(op)) {
      const Op *around = op_parent(op);
      if ((around->kind != OP_FOR && around->kind != OP_IF) || !op_allows_raising(around)) return none;
      is_in_loop |= around->kind == OP_FOR;
    }
    VEC_PUSH(arena, &accesses, access);
  }
  return is_in_loop ? accesses : none;
}

static bool allocates_scalar(const Op *op) {
  const Type *type = op->kind == OP_ALLOC || op->kind == OP_ALLOCA ? op_result(op, 0)->type : NULL;
  return type && type_is_scalar(type->element) && type_element_count(type) == 1;
}

// The op that frees `alloc` in its block, or null.
static const Op *find_dealloc(const Op *alloc) {
  const Op *op = alloc;
  while (op && (op->kind != OP_DEALLOC || dealloc_memref(op)->op != alloc)) op = op->next;
  return op;
}

// An access after the `memref.dealloc` stays, and so does its fault.
void keep_scalars_in_registers(LoopRewriter *r, Op *function) {
  OpList allocs = ops_where(r->arena, function, allocates_scalar);
  for (int i = 0; i < allocs.count && i < MAX_SCALARS; i++) {
    Op *alloc = allocs.items[i];
    OpList accesses = scalar_accesses(r->arena, alloc);
    if (!accesses.count) continue;
    Builder b = builder_before(r->context, alloc);
    keep_in_register(r, accesses, alloc, find_dealloc(alloc), build_constant(&b, alloc->results->type->element, 0));
  }
}

// Reductions into memory, in any order of loops. The loops that choose the element, or *total*, go outside. The others,
// the *reduction loops*, carry it. Each element gets its terms in the same order as before.
//   for i, k, j { C[i, j] += A[i, k] * B[k, j] }      →      for i, j { C[i, j] = for k iter_args(C[i, j]) { … } }
// The element is now loaded and stored even where it has no terms, so it needs a guard unless it is known to exist.

enum { MAX_TOTALS = 16, MAX_LIFTED_OPS = 64, MAX_SEARCHED_OPS = 64 };

typedef struct {
  ArrayAccess *store; // The first store to it.
  OpList accesses;
  bool is_known; // The element is known to exist, and to be no other thread's.
} PromotedTotal;

typedef struct {
  LoopRewriter *r;
  LoopChain chain;
  ArrayAccesses accesses;
  bool is_reduced[MAX_RANK];
  Op *outermost; // Of the reduction loops.
  PromotedTotal totals[MAX_TOTALS];
  int count;
} ReductionNest;

// Whether `value` could be computed outside the reduction loops.
static bool is_liftable(const ReductionNest *f, const Value *value, int *budget) {
  if (!op_defines_inside(f->outermost, value)) return true;
  const Op *op = value->op;
  if (!op) return chain_find(&f->chain, value) >= 0 && !f->is_reduced[chain_find(&f->chain, value)];
  if ((!op_has(op, ELEMENTWISE) && op->kind != OP_CONSTANT) || op_own_effects(op) || --*budget < 0) return false;
  for (int i = 0; i < op->operand_count; i++)
    if (!is_liftable(f, op_operand(op, i), budget)) return false;
  return true;
}

static bool operands_are_liftable(const ReductionNest *f, const Op *op, int first) {
  int budget = MAX_LIFTED_OPS;
  for (int i = first; i < op->operand_count; i++)
    if (!is_liftable(f, op_operand(op, i), &budget)) return false;
  return true;
}

static void lift_operands(const ReductionNest *f, const Op *op, int first) {
  for (int i = first; i < op->operand_count; i++) {
    Value *value = op_operand(op, i);
    if (!op_defines_inside(f->outermost, value)) continue;
    lift_operands(f, value->op, 0);
    op_move(value->op, f->outermost->block, f->outermost);
  }
}

static void find_reduction_loops(ReductionNest *f) {
  for (int level = f->chain.count - 1; level >= 0; level--) {
    f->is_reduced[level] = true;
    VEC_EACH (access, f->accesses.all)
      f->is_reduced[level] &= !access_writes(access) || !access_moves_with(access, f->chain.loops[level]);
    if (f->is_reduced[level]) f->outermost = f->chain.loops[level];
  }
}

static PromotedTotal *total_of(ReductionNest *f, const ArrayAccess *access) {
  for (PromotedTotal *total = f->totals; total < f->totals + f->count; total++)
    if (accesses_are_equal(total->store, access)) return total;
  return NULL;
}

static bool find_totals(ReductionNest *f) {
  VEC_EACH (store, f->accesses.all) {
    if (!access_writes(store) || total_of(f, store)) continue;
    if (f->count == MAX_TOTALS || !operands_are_liftable(f, store->op, access_memref_position(store->op))) return false;
    f->totals[f->count++] = (PromotedTotal){.store = store};
  }
  VEC_EACH (access, f->accesses.all) {
    if (!op_contains(f->outermost, access->op)) continue;
    PromotedTotal *own = total_of(f, access);
    if (own) VEC_PUSH(f->r->arena, &own->accesses, access->op);
    if (own && !op_contains(f->chain.loops[f->chain.count - 1], access->op)) return false;
    for (PromotedTotal *total = f->totals; total < f->totals + f->count; total++) {
      if (total == own) continue;
      // The total is now held from the first trip to the last, whatever guards its store.
      ArrayAccess anywhere = *total->store;
      anywhere.reference.space = &value_space;
      if (accesses_meet(&f->accesses, &anywhere, access, f->outermost)) return false;
    }
  }
  return f->count;
}

// Whether each trip reads the element, or the element may be read speculatively; and `keep_in_register` can follow its
// stores.
static bool is_accumulated(const ReductionNest *f, const PromotedTotal *total) {
  bool is_loaded = false;
  VEC_EACH (access, total->accesses) {
    is_loaded |= (*access)->kind == OP_LOAD && (*access)->block == chain_body(&f->chain);
    for (const Op *op = *access; (*access)->kind == OP_STORE && op != f->outermost; op = op_parent(op))
      if (op->kind == OP_WHILE) return false;
  }
  return is_loaded || (lengths_admit_all(&f->r->lengths, total->store->op) && total->accesses.count > 1 &&
                       !op_is_concurrent(f->outermost) && !op_holds(f->outermost, OP_WHILE));
}

static bool must_move_out(const ReductionNest *f, int level) {
  return !f->is_reduced[level] && op_contains(f->outermost, f->chain.loops[level]);
}

// A loop that moves out must give each of its iterations elements of their own.
static bool can_interchange(ReductionNest *f) {
  for (int level = 0; level < f->chain.count; level++) {
    const Op *loop = f->chain.loops[level];
    if (!must_move_out(f, level)) continue;
    if (!operands_are_liftable(f, loop, 0)) return false;
    for (PromotedTotal *total = f->totals; total < f->totals + f->count; total++) {
      ArrayAccess anywhere = *total->store;
      anywhere.reference.space = &value_space;
      if (distances_are_carried(accesses_distances(&f->accesses, &anywhere, &anywhere, loop))) return false;
    }
  }
  return true;
}

static void interchange(const ReductionNest *f) {
  for (int level = 0; level < f->chain.count; level++) {
    Op *loop = f->chain.loops[level];
    if (!must_move_out(f, level)) continue;
    lift_operands(f, loop, 0);
    while (op_body(loop)->first != for_yield(loop)) op_move(op_body(loop)->first, loop->block, loop);
    op_move(loop, f->outermost->block, f->outermost);
    op_move(f->outermost, op_body(loop), for_yield(loop));
  }
}

// Whether a nest shortly before has written all the elements that `store` does, which therefore exist.
static bool was_stored(const ReductionNest *f, const Op *store) {
  Op *root = f->chain.loops[0], *earlier = root->prev, *images[MAX_RANK];
  for (int i = 0; earlier && i < MAX_SEARCHED_OPS; i++, earlier = earlier->prev) {
    LoopChain chain = chain_of(earlier);
    if (!chain.count || op_holds(earlier, OP_ASSERT)) continue;
    FOR_EACH_OP (op, chain_body(&chain))
      if (op->kind == OP_STORE && op->is_in_bounds && chain_covers(&chain, op, root, store, images)) return true;
  }
  return false;
}

// Whether every reduction loop has the same bounds throughout the nest, or surely runs.
static bool is_box(const ReductionNest *f) {
  for (int level = 0; level < f->chain.count; level++) {
    const Op *root = f->chain.loops[0], *loop = f->chain.loops[level];
    bool varies = op_defines_inside(root, for_lower(loop)) || op_defines_inside(root, for_upper(loop));
    if (f->is_reduced[level] && varies && !loop_surely_runs(loop)) return false;
  }
  return true;
}

// Guards the nest with a test that no reduction loop is empty.
static void skip_if_empty(const ReductionNest *f) {
  Op *root = f->chain.loops[0];
  Builder b = builder_before(f->r->context, root);
  Value *runs = build_bool(&b, true);
  for (int level = 0; level < f->chain.count; level++) {
    const Op *loop = f->chain.loops[level];
    if (f->is_reduced[level] && !loop_surely_runs(loop))
      runs = build_binary(&b, OP_ANDI, runs, build_compare(&b, CMPI_SLT, for_lower(loop), for_upper(loop)));
  }
  if (value_equals(runs, -1)) return;
  Op *branch = build_if_begin(&b, runs, NULL, 0);
  op_move(root, b.block, NULL);
  build_if_end(&b, branch, NULL);
}

// Loads the total before the reduction loops, and stores it after them. `is_guarded` skips an element outside its
// array. If such an element has terms, one of their checks fails.
static void carry(ReductionNest *f, const PromotedTotal *total, bool is_guarded, bool is_in_bounds) {
  Context *context = f->r->context;
  const Op *store = total->store->op;
  lift_operands(f, store, access_memref_position(store));
  Value *memref = access_memref(store), **subscripts = access_index_values(f->r->arena, store);
  Builder b = builder_before(context, f->outermost);
  b.loc = store->loc;
  Value *inside = is_guarded ? build_is_inside(&b, memref, subscripts) : NULL;
  Op *branch = inside ? build_if_begin(&b, inside, &memref->type->element, 1) : NULL;
  Value *element = build_load(&b, memref, subscripts);
  element->op->is_in_bounds = is_in_bounds;
  if (branch) {
    build_else(&b, branch, &element);
    build_if_end(&b, branch, (Value *[]){build_constant(&b, element->type, 0)});
    element = op_result(branch, 0);
  }
  b.before = f->outermost->next;
  element = keep_in_register(f->r, total->accesses, f->outermost, b.before, element);
  f->outermost = element->op;
  branch = inside ? build_if_begin(&b, inside, NULL, 0) : NULL;
  build_store(&b, element, memref, subscripts)->is_in_bounds = is_in_bounds;
  if (branch) build_if_end(&b, branch, NULL);
}

bool promote_totals(LoopRewriter *r, Op *root) {
  ReductionNest f = {r, chain_of(root), .count = 0};
  if (!f.chain.count || op_effects(root) & ALLOCATES || !accesses_find(r->arena, root, &f.accesses)) return false;
  find_reduction_loops(&f);
  if (!f.outermost || !find_totals(&f) || !can_interchange(&f)) return false;
  bool is_shared = op_is_concurrent(root), are_known = true, has_box = is_box(&f);
  for (PromotedTotal *total = f.totals; total < f.totals + f.count; total++) {
    if (!is_accumulated(&f, total)) return false;
    const Op *store = total->store->op;
    total->is_known = !is_shared && (lengths_admit_all(&r->lengths, store) || was_stored(&f, store));
    are_known &= total->is_known;
  }
  if (is_shared && !has_box) return false;
  bool are_checks_hoisted = !op_holds(root, OP_ASSERT);
  if (!are_known && has_box) skip_if_empty(&f);
  interchange(&f);
  for (const PromotedTotal *total = f.totals; total < f.totals + f.count; total++)
    carry(&f, total, !total->is_known && !has_box, total->is_known || !has_box || are_checks_hoisted);
  return true;
}
