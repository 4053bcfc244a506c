// Reductions into memory, in any order of loops. The loops that choose the element go outside, the others carry it,
// and each element meets its terms in the order that it did before.
//   for i, k, j { C[i, j] += A[i, k] * B[k, j] }      →      for i, j { C[i, j] = for k iter_args(C[i, j]) { … } }
// The element is now touched even where it has no terms, so that needs a guard unless it is known to exist.
#include "lowering/raise/rewrites.h"

enum { MAX_TOTALS = 16, MAX_LIFTED_OPS = 64, MAX_SEARCHED_OPS = 64 };

typedef struct {
  ArrayAccess *store; // The first.
  OpList accesses;
  bool is_known; // To exist, and to be no other thread's.
} Total;

typedef struct {
  Rewriter *r;
  Chain chain;
  Accesses accesses;
  bool is_folded[MAX_RANK];
  Op *outermost; // Of the folded loops.
  Total totals[MAX_TOTALS];
  int count;
} Fold;

// Whether `value` could be computed outside the folded loops.
static bool is_liftable(const Fold *f, const Value *value, int *budget) {
  if (!op_defines_inside(f->outermost, value)) return true;
  const Op *op = value->op;
  if (!op) return chain_find(&f->chain, value) >= 0 && !f->is_folded[chain_find(&f->chain, value)];
  if ((!op_has(op, ELEMENTWISE) && op->kind != OP_CONSTANT) || op_own_effects(op) || --*budget < 0) return false;
  for (int i = 0; i < op->operand_count; i++)
    if (!is_liftable(f, op_operand(op, i), budget)) return false;
  return true;
}

static bool operands_are_liftable(const Fold *f, const Op *op, int first) {
  int budget = MAX_LIFTED_OPS;
  for (int i = first; i < op->operand_count; i++)
    if (!is_liftable(f, op_operand(op, i), &budget)) return false;
  return true;
}

static void lift_operands(const Fold *f, const Op *op, int first) {
  for (int i = first; i < op->operand_count; i++) {
    Value *value = op_operand(op, i);
    if (!op_defines_inside(f->outermost, value)) continue;
    lift_operands(f, value->op, 0);
    op_move(value->op, f->outermost->block, f->outermost);
  }
}

static void find_folded_loops(Fold *f) {
  for (int level = f->chain.count - 1; level >= 0; level--) {
    f->is_folded[level] = true;
    VEC_EACH (access, f->accesses.all)
      f->is_folded[level] &= !access_writes(access) || !access_moves_with(access, f->chain.loops[level]);
    if (f->is_folded[level]) f->outermost = f->chain.loops[level];
  }
}

static Total *total_of(Fold *f, const ArrayAccess *access) {
  for (Total *total = f->totals; total < f->totals + f->count; total++)
    if (accesses_are_equal(total->store, access)) return total;
  return NULL;
}

static bool find_totals(Fold *f) {
  VEC_EACH (store, f->accesses.all) {
    if (!access_writes(store) || total_of(f, store)) continue;
    if (f->count == MAX_TOTALS || !operands_are_liftable(f, store->op, 1)) return false;
    f->totals[f->count++] = (Total){.store = store};
  }
  VEC_EACH (access, f->accesses.all) {
    if (!op_contains(f->outermost, access->op)) continue;
    Total *own = total_of(f, access);
    if (own) VEC_PUSH(f->r->arena, &own->accesses, access->op);
    if (own && !op_contains(f->chain.loops[f->chain.count - 1], access->op)) return false;
    for (Total *total = f->totals; total < f->totals + f->count; total++) {
      if (total == own) continue;
      // The total is now held from the first trip to the last, whatever guards its store.
      ArrayAccess anywhere = *total->store;
      anywhere.reference.space = &value_space;
      if (accesses_meet(&f->accesses, &anywhere, access, f->outermost)) return false;
    }
  }
  return f->count;
}

// Each trip reads the element, and it can be handed from there to its stores.
static bool is_accumulated(const Fold *f, const Total *total) {
  bool is_loaded = false;
  VEC_EACH (access, total->accesses) {
    is_loaded |= (*access)->kind == OP_LOAD && (*access)->block == chain_body(&f->chain);
    for (const Op *op = *access; (*access)->kind == OP_STORE && op != f->outermost; op = op_parent(op))
      if (op->kind == OP_WHILE) return false;
  }
  return is_loaded || (lengths_admit_all(&f->r->lengths, total->store->op) && total->accesses.count > 1 &&
                       !op_enclosing(f->outermost, OP_PARALLEL) && !op_holds(f->outermost, OP_WHILE));
}

static bool must_move_out(const Fold *f, int level) {
  return !f->is_folded[level] && op_contains(f->outermost, f->chain.loops[level]);
}

// A loop that moves out must give each of its iterations elements of their own.
static bool can_interchange(Fold *f) {
  for (int level = 0; level < f->chain.count; level++) {
    const Op *loop = f->chain.loops[level];
    if (!must_move_out(f, level)) continue;
    if (!operands_are_liftable(f, loop, 0)) return false;
    for (Total *total = f->totals; total < f->totals + f->count; total++) {
      ArrayAccess anywhere = *total->store;
      anywhere.reference.space = &value_space;
      if (distances_are_carried(accesses_distances(&f->accesses, &anywhere, &anywhere, loop))) return false;
    }
  }
  return true;
}

static void interchange(const Fold *f) {
  for (int level = 0; level < f->chain.count; level++) {
    Op *loop = f->chain.loops[level];
    if (!must_move_out(f, level)) continue;
    lift_operands(f, loop, 0);
    while (op_body(loop)->first != for_yield(loop)) op_move(op_body(loop)->first, loop->block, loop);
    op_move(loop, f->outermost->block, f->outermost);
    op_move(f->outermost, op_body(loop), for_yield(loop));
  }
}

// Whether a nest shortly before has written all of the total's elements.
static bool was_stored(const Fold *f, const Op *store) {
  Op *root = f->chain.loops[0], *earlier = root->prev, *images[MAX_RANK];
  for (int i = 0; earlier && i < MAX_SEARCHED_OPS; i++, earlier = earlier->prev) {
    Chain chain = chain_of(earlier);
    if (!chain.count || op_holds(earlier, OP_ASSERT)) continue;
    FOR_EACH_OP (op, chain_body(&chain))
      if (op->kind == OP_STORE && op->is_in_bounds && chain_covers(&chain, op, root, store, images)) return true;
  }
  return false;
}

// Whether every folded loop has the same bounds throughout the nest, or surely runs.
static bool is_box(const Fold *f) {
  for (int level = 0; level < f->chain.count; level++) {
    const Op *root = f->chain.loops[0], *loop = f->chain.loops[level];
    bool varies = op_defines_inside(root, for_lower(loop)) || op_defines_inside(root, for_upper(loop));
    if (f->is_folded[level] && varies && !loop_surely_runs(loop)) return false;
  }
  return true;
}

static void skip_if_empty(const Fold *f) {
  Op *root = f->chain.loops[0];
  Builder b = builder_before(f->r->context, root);
  Value *runs = build_bool(&b, true);
  for (int level = 0; level < f->chain.count; level++) {
    const Op *loop = f->chain.loops[level];
    if (f->is_folded[level] && !loop_surely_runs(loop))
      runs = build_binary(&b, OP_ANDI, runs, build_compare(&b, CMPI_SLT, for_lower(loop), for_upper(loop)));
  }
  if (value_equals(runs, -1)) return;
  Op *branch = build_if_begin(&b, runs, NULL, 0);
  op_move(root, b.block, NULL);
  build_if_end(&b, branch, NULL);
}

// `is_guarded` skips an element outside its array. If that has terms, one of their checks fails.
static void carry(Fold *f, const Total *total, bool is_guarded, bool is_in_bounds) {
  Context *context = f->r->context;
  const Op *store = total->store->op;
  lift_operands(f, store, 1);
  Value *memref = access_memref(store), **subscripts = op_operand_values(f->r->arena, store, 2);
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

bool fold_totals(Rewriter *r, Op *root) {
  Fold f = {r, chain_of(root), .count = 0};
  if (!f.chain.count || op_effects(root) & ALLOCATES || !accesses_find(r->arena, root, &f.accesses)) return false;
  find_folded_loops(&f);
  if (!f.outermost || !find_totals(&f) || !can_interchange(&f)) return false;
  bool is_shared = op_enclosing(root, OP_PARALLEL), are_known = true, has_box = is_box(&f);
  for (Total *total = f.totals; total < f.totals + f.count; total++) {
    if (!is_accumulated(&f, total)) return false;
    const Op *store = total->store->op;
    total->is_known = !is_shared && (lengths_admit_all(&r->lengths, store) || was_stored(&f, store));
    are_known &= total->is_known;
  }
  if (is_shared && !has_box) return false;
  bool are_checks_hoisted = !op_holds(root, OP_ASSERT);
  if (!are_known && has_box) skip_if_empty(&f);
  interchange(&f);
  for (const Total *total = f.totals; total < f.totals + f.count; total++)
    carry(&f, total, !total->is_known && !has_box, total->is_known || !has_box || are_checks_hoisted);
  return true;
}
