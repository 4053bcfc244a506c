// Collects the accesses of a nest, and puts questions about them to the dependence test of sair/index. Limits on both
// keep the time of raising in proportion to the text.
#include "lowering/raise/accesses.h"

#include "sair/analysis/analysis.h"

// Each store is compared with each access, and the pairs of one array go to the dependence test.
enum { MAX_PAIRS = 1 << 16, MAX_TESTS = 512 };

static bool is_access(const Op *op) { return op->kind == OP_LOAD || op->kind == OP_STORE; }

bool accesses_find(Arena *arena, Op *root, ArrayAccesses *accesses) {
  *accesses = (ArrayAccesses){.arena = arena, .tests_left = MAX_TESTS};
  Map written = {.arena = arena};
  int64_t stores = 0;
  bool writes_anywhere = false;
  WALK_OPS (op, root) {
    if (op->kind != OP_STORE) continue;
    const void *origin = memref_origin(access_memref(op));
    if (origin) map_put(&written, origin, origin);
    writes_anywhere |= !origin;
    stores++;
  }
  WALK_OPS (op, root) {
    if (!stores || !is_access(op)) continue;
    Value *memref = access_memref(op);
    const void *origin = memref_origin(memref);
    if (origin && !writes_anywhere && !map_get(&written, origin)) continue;
    if (stores * accesses->all.count >= MAX_PAIRS) return false;
    Linear *at = access_subscripts(arena, op);
    VEC_PUSH(arena, &accesses->all,
             (ArrayAccess){op, memref, origin, {NULL, (int)memref->type->rank, at, at, op->kind == OP_STORE}});
  }
  return true;
}

bool accesses_conflict(const ArrayAccess *a, const ArrayAccess *b) {
  return (access_writes(a) || access_writes(b)) && (!a->origin || !b->origin || a->origin == b->origin);
}

bool accesses_are_parallel(const ArrayAccess *from, const ArrayAccess *to, int64_t *offsets) {
  if (from->memref != to->memref) return false;
  for (int dim = 0; dim < from->reference.rank; dim++)
    if (!linear_distance(&from->reference.first[dim], &to->reference.first[dim], &offsets[dim])) return false;
  return true;
}

bool accesses_are_equal(const ArrayAccess *a, const ArrayAccess *b) {
  int64_t offsets[MAX_RANK];
  if (!accesses_are_parallel(a, b, offsets)) return false;
  for (int dim = 0; dim < a->reference.rank; dim++)
    if (offsets[dim]) return false;
  return true;
}

bool access_moves_with(const ArrayAccess *access, const Op *loop) {
  for (int dim = 0; dim < access->reference.rank; dim++)
    FOR_EACH_TERM (term, &access->reference.first[dim])
      if (loop_of_index(term->value) ? term->value == for_index(loop) : op_defines_inside(loop, term->value))
        return true;
  return false;
}

// Copies `space`, with the fact `first` before its own if that is given.
static const IndexSpace *copy_space(Arena *arena, const IndexSpace *space, const Linear *first) {
  IndexSpace *copy = ARENA_COPY(arena, IndexSpace, space, 1);
  Linear *facts = ARENA_NEW(arena, Linear, space->fact_count + 1);
  copy->facts = facts;
  copy->fact_count = 0;
  if (first) facts[copy->fact_count++] = *first;
  for (int i = 0; i < space->fact_count; i++) linear_copy(&facts[copy->fact_count++], &space->facts[i]);
  return copy;
}

static const ArrayReference *reference_of(Arena *arena, ArrayAccess *access) {
  if (!access->reference.space) {
    Inequalities facts;
    IndexSpace space = space_at(access->op, &facts);
    access->reference.space = copy_space(arena, &space, NULL);
  }
  return &access->reference;
}

// Whether the accesses name the same element only if their subscripts are equal.
static bool subscripts_decide(const ArrayAccess *a, const ArrayAccess *b) {
  return a->memref == b->memref && memref_is_one_to_one(a->memref);
}

// Prepares the accesses for one dependence test. Returns false if the test cannot tell, or if no tests are left.
static bool begin_test(ArrayAccesses *accesses, ArrayAccess *a, ArrayAccess *b) {
  if (!subscripts_decide(a, b) || !accesses->tests_left) return false;
  accesses->tests_left--;
  reference_of(accesses->arena, a);
  reference_of(accesses->arena, b);
  return true;
}

// Whether the access goes over the same elements in each trip, as in a time loop. An exact test would then find little.
static bool ignores(const ArrayAccess *access, const Op *loop) {
  for (const Op *op = op_parent(access->op); op != loop; op = op_parent(op))
    for (int i = 0; i < op->operand_count; i++)
      if (op->kind != OP_IF && op_defines_inside(loop, op_operand(op, i))) return false;
  return !access_moves_with(access, loop);
}

Range accesses_distances(ArrayAccesses *accesses, ArrayAccess *from, ArrayAccess *to, const Op *loop) {
  if (!accesses_conflict(from, to)) return (Range){1, 0};
  if (!begin_test(accesses, from, to)) return ANY_INTEGER;
  Linear index = linear_variable(for_index(loop));
  Distance along = {index, index, ANY_INTEGER, .is_rough = ignores(from, loop) && ignores(to, loop)};
  return dependence_range(&from->reference, &to->reference, block_depth(op_body(loop)), &along, NULL, 0);
}

static bool meet(ArrayAccesses *accesses, ArrayAccess *a, ArrayAccess *b, int depth) {
  return accesses_conflict(a, b) &&
         (!begin_test(accesses, a, b) || references_may_meet(&a->reference, &b->reference, depth));
}

bool accesses_meet(ArrayAccesses *accesses, ArrayAccess *a, ArrayAccess *b, const Op *loop) {
  return meet(accesses, a, b, block_depth(op_body(loop)));
}

bool accesses_meet_in_one_trip(ArrayAccesses *accesses, ArrayAccess *a, ArrayAccess *b, const Op *loop) {
  return meet(accesses, a, b, block_depth(op_body(loop)) + 1);
}

static bool array_is_carried(ArrayAccesses *accesses, const ArrayAccess *store, const Op *loop,
                             const Linear *only_where) {
  VEC(ArrayReference) references = {0};
  VEC_EACH (access, accesses->all) {
    if (!accesses_conflict(store, access) || !op_contains(loop, access->op)) continue;
    if (!subscripts_decide(store, access)) return true;
    ArrayReference reference = *reference_of(accesses->arena, access);
    if (only_where) reference.space = copy_space(accesses->arena, reference.space, only_where);
    VEC_PUSH(accesses->arena, &references, reference);
  }
  Iterations iterations = {for_index(loop), loop_is_range(loop) ? linear_whole(for_step(loop)) : linear_constant(1)};
  return dependence_carried(references.items, references.count, &iterations).write;
}

bool accesses_are_carried(ArrayAccesses *accesses, const Op *loop, const Linear *only_where) {
  Map judged = {.arena = accesses->arena};
  VEC_EACH (store, accesses->all) {
    if (!access_writes(store) || map_get(&judged, store->memref) || !op_contains(loop, store->op)) continue;
    bool is_private = value_is_allocation(store->memref) && op_defines_inside(loop, store->memref);
    if (!is_private && array_is_carried(accesses, store, loop, only_where)) return true;
    map_put(&judged, store->memref, store);
  }
  return false;
}

bool accesses_cross(ArrayAccesses *accesses, const Op *outer, const Op *inner) {
  Distance along = {linear_variable(for_index(inner)), linear_variable(for_index(inner)), .range = ANY_INTEGER};
  VEC_EACH (store, accesses->all)
    VEC_EACH (other, accesses->all) {
      if (!access_writes(store) || !accesses_conflict(store, other)) continue;
      if (!begin_test(accesses, store, other)) return true;
      Range range =
          dependence_range(&store->reference, &other->reference, block_depth(op_body(outer)), &along, NULL, 0);
      if (distances_are_carried(range)) return true;
    }
  return false;
}

bool accesses_load_meets_store(ArrayAccesses *accesses, const Op *op, const Op *inner) {
  VEC_EACH (load, accesses->all) {
    if (!op_contains(op, load->op)) continue;
    VEC_EACH (store, accesses->all)
      if (op_contains(inner, store->op) && accesses_meet_in_one_trip(accesses, load, store, op_parent(op))) return true;
  }
  return false;
}
