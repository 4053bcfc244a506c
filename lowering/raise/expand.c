// Scalar and array expansion. What one statement hands to another within an iteration ties them to one loop, until it
// has an element for each iteration. Such a temporary mostly vanishes again, as a Sair value.
//   for i { s = Σ A[i, :];  for j { A[i, j] /= s } }      →      for i { S[i] = Σ A[i, :];  for j { A[i, j] /= S[i] } }
#include "lowering/raise/rewrites.h"
#include "lowering/rewrite/rewrite.h"

enum { MAX_SMALL_ELEMENTS = 16 };

// Sends `value` through a new array of one element, just before `place`. `*loaded` is what comes out.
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

static void add_subscript(Rewriter *r, Op *access, Value *array, const Op *loop) {
  Builder b = builder_before(r->context, access);
  int position = access_memref_position(access);
  Value *operands[MAX_RANK + 2] = {op_operand(access, 0)};
  operands[position] = array;
  operands[position + 1] = build_binary(&b, OP_SUBI, for_index(loop), for_lower(loop));
  for (int i = position + 1; i < access->operand_count; i++) operands[i + 1] = op_operand(access, i);
  op_set_operands(r->context, access, operands, access->operand_count + 1);
}

// Moves an array of the loop's body before the loop, with a first dimension for its iterations. Returns the new
// allocation, or null if the sizes are not known there.
static Op *expand_array(Rewriter *r, Op *loop, Op *alloc) {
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

// Whether the op of the body around `access` may become one statement. A branch around loops stays, and so does a loop
// that writes in several places, or comes back to what it has written in any way but to update it.
static bool is_in_one_statement(const Op *loop, Op *access) {
  Op *holder = ancestor_in(op_body(loop), access);
  for (const Op *op = op_parent(access); op != loop; op = op_parent(op))
    if (op->kind != OP_FOR && op_holds_loop(op)) return false;
  if (holder->kind != OP_FOR || !op_writes(holder)) return true;
  Chain chain = chain_of(holder);
  if (!chain.count) return false;
  FOR_EACH_OP (op, chain_body(&chain))
    if (op_writes(op) && op_holds_loop(op)) return false;
  int rank = (int)access_memref(access)->type->rank;
  FOR_EACH_USE (use, access_memref(access))
    for (int dim = 0; use->owner->kind == OP_STORE && op_contains(holder, use->owner) && dim < rank; dim++)
      if (access_index(use->owner, dim) != access_index(access, dim)) return false;
  return true;
}

// Any other temporary would stay in memory, and be as many times larger.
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

// Whether a loop of the body computes with `op`, and could not do that again at each of its points, or should not.
static bool needs_memory(const Slices *slices, Accesses *accesses, const Op *op) {
  StatementSet users = slices_users(slices, op);
  if (!op->result_count || !(op_effects(op) & READS) || op_writes(op)) return false;
  for (int i = 0; i < slices->statements.count; i++) {
    const Op *statement = slices->statements.items[i];
    if (!(users >> i & 1) || statement->kind != OP_FOR) continue;
    if ((users & (users - 1) && op_holds_loop(op)) || accesses_tie(accesses, op, statement)) return true;
  }
  return false;
}

// The array that such a loop fills bounds the size of what is expanded along it.
static bool fills_array(const Accesses *accesses, const Op *loop) {
  VEC_EACH (store, accesses->all)
    for (int dim = 0; access_writes(store) && dim < store->reference.rank; dim++)
      if (!op_defines_inside(loop, store->memref) && linear_coefficient(&store->reference.first[dim], for_index(loop)))
        return true;
  return false;
}

void expand_locals(Rewriter *r, Op *loop) {
  if (!loop_is_range(loop) || loop->result_count || !value_equals(for_step(loop), 1)) return;
  Slices slices = slices_find(r->arena, loop);
  Accesses accesses;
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

// Whether the one store of the chain comes after all loads that it meets, and some loop carries that.
static bool only_overwrites(Accesses *accesses, const Chain *chain, ArrayAccess *store) {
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
      if (!range_is_empty(distances) && distances.greatest > 0) return false;
    }
  }
  return is_carried;
}

//   for i { A[i] = A[i + 1] - A[i] }      →      for i { T[i] = A[i + 1] - A[i] };  for i { A[i] = T[i] }
bool compute_before_storing(Rewriter *r, Op *root) {
  Chain chain = chain_of(root);
  Accesses accesses;
  if (!chain.count || !accesses_find(r->arena, root, &accesses) || accesses.all.count < 2) return false;
  ArrayAccess *store = &VEC_LAST(accesses.all);
  Op *images[MAX_RANK];
  VEC_EACH (access, accesses.all)
    if (access_writes(access) != (access == store)) return false;
  if (store->op->block != chain_body(&chain) || !chain_covers(&chain, store->op, root, store->op, images) ||
      (chain.count == 1 && loop_is_short(root)) || !only_overwrites(&accesses, &chain, store))
    return false;
  Value *loaded;
  Op *alloc = pass_through_memory(r->context, store->op, op_operand(store->op, 0), &loaded);
  alloc->results->name = store->memref->name ? arena_printf(r->context->arena, "%s.new", store->memref->name) : NULL;
  use_set(&store->op->operands[0], loaded);
  for (int level = chain.count - 1; level >= 0 && alloc; level--) {
    alloc = expand_array(r, chain.loops[level], alloc);
    distribute_loop(r, chain.loops[level], false);
  }
  return true;
}
