// An update that reads the mirror image of its own array needs a temporary, since the second half would find the first
// overwritten. Working inwards from both ends needs none.
//   for i in 0..n { T[i] = f(A[n - 1 - i]) };   for i in 0..n { A[i] = g(A[i], T[i]) }
//   →  for i in 0..n / 2 { j = n - 1 - i;  s = f(A[j]);  t = f(A[i]);  A[i] = g(A[i], s);  A[j] = g(A[j], t) };
//      the middle element, if n is odd
#include "lowering/recurrences/nests.h"

typedef struct {
  const Restructuring *pass;
  Op *fill, *update;
  PlainAccesses fills, updates;
  const PlainAccess *store; // To the temporary.
} MirroredUpdate;

static bool find_store(MirroredUpdate *m) {
  VEC_EACH (access, m->fills) {
    if (access->writes && m->store) return false;
    if (access->writes) m->store = access;
  }
  return m->store && m->store->rank == 1 && op_parent(m->store->op) == m->fill &&
         value_is(m->store->memref, OP_ALLOC) && linear_coefficient(m->store->at, for_index(m->fill)) &&
         sum_has_hull(m->fill, m->store->at);
}

// Whether each trip of the update loads only what the same trip of the fill has stored.
static bool passes_elements_on(const MirroredUpdate *m) {
  Linear expected = *m->store->at;
  linear_add_term(&expected, for_index(m->update), linear_remove(&expected, for_index(m->fill)));
  FOR_EACH_USE (use, m->store->memref) {
    const Op *user = use->owner;
    if (user == m->store->op || user->kind == OP_DEALLOC) continue;
    if (user->kind != OP_LOAD || op_parent(user) != m->update) return false;
    Linear at = linear_of(access_index(user, 0));
    if (!linear_equals(&at, &expected)) return false;
  }
  return true;
}

// Whether the two accesses use one element only where the update's index equals `point`.
static bool meet_only_at(const MirroredUpdate *m, const PlainAccess *from, const PlainAccess *to, Linear point) {
  Distance asked = {point, linear_variable(for_index(m->update)), .range = ANY_INTEGER};
  Range distance = distance_between(from, to, m->update, asked, NULL, 0);
  return range_is_empty(distance) || (!distance.least && !distance.greatest);
}

// Whether each trip of the update conflicts only with the same trip of the fill and its mirror image, and does with the
// latter.
static bool pairs_are_independent(const MirroredUpdate *m) {
  Linear image = linear_of(for_upper(m->fill)), lower = linear_of(for_lower(m->fill));
  if (!linear_add(&image, &lower, 1) || !linear_add_constant(&image, -1) ||
      !linear_add_term(&image, for_index(m->fill), -1))
    return false;
  bool is_mirrored = false;
  VEC_EACH (store, m->updates) {
    if (!store->writes) continue;
    VEC_EACH (other, m->updates)
      if (!meet_only_at(m, other, store, linear_variable(for_index(m->update)))) return false;
    VEC_EACH (load, m->fills) {
      if (meet_only_at(m, load, store, linear_variable(for_index(m->fill)))) continue;
      if (!meet_only_at(m, load, store, image)) return false;
      is_mirrored = true;
    }
  }
  return is_mirrored;
}

static Value *build_fill(Builder *b, const MirroredUpdate *m, Value *index) {
  Map copies = {.arena = m->pass->arena};
  map_put(&copies, for_index(m->fill), index);
  for (const Op *op = op_body(m->fill)->first; op->next; op = op->next)
    if (op != m->store->op) build_clone(b, op, &copies);
  return value_copy(&copies, store_value(m->store->op));
}

static void build_update(Builder *b, const MirroredUpdate *m, Value *index, Value *element) {
  Map copies = {.arena = m->pass->arena};
  map_put(&copies, for_index(m->update), index);
  for (const Op *op = op_body(m->update)->first; op->next; op = op->next)
    if (op->kind == OP_LOAD && access_memref(op) == m->store->memref)
      map_put(&copies, op->results, element);
    else
      build_clone(b, op, &copies);
}

static Op *rewrite(const MirroredUpdate *m) {
  Builder b = builder_before(m->pass->context, m->update);
  Value *first = for_lower(m->update), *end = for_upper(m->update);
  Value *half = build_binary_int(&b, OP_FLOORDIVSI, build_binary(&b, OP_SUBI, end, first), 2);
  Value *middle = build_binary(&b, OP_ADDI, first, half);
  Value *ends = build_binary_int(&b, OP_ADDI, build_binary(&b, OP_ADDI, first, end), -1);
  Op *branch = build_if_begin(&b, build_compare(&b, CMPI_SLT, first, end), NULL, 0);
  Op *pairs = build_loop_begin(&b, (Interval){first, middle}, for_index(m->update)->name);
  Value *low = for_index(pairs), *high = build_binary(&b, OP_SUBI, ends, low);
  Value *for_low = build_fill(&b, m, low), *for_high = build_fill(&b, m, high);
  build_update(&b, m, low, for_low);
  build_update(&b, m, high, for_high);
  build_for_end(&b, pairs, NULL);
  Op *is_odd = build_if_begin(&b, build_compare(&b, CMPI_EQ, build_binary(&b, OP_SUBI, ends, middle), middle), NULL, 0);
  build_update(&b, m, middle, build_fill(&b, m, middle));
  build_if_end(&b, is_odd, NULL);
  build_if_end(&b, branch, NULL);
  Value *temporary = m->store->memref;
  op_erase(m->fill);
  op_erase(m->update);
  while (temporary->first_use) op_erase(temporary->first_use->owner);
  op_erase(temporary->op);
  return branch;
}

Op *fold_mirror(const Restructuring *pass, Op *loop) {
  MirroredUpdate m = {.pass = pass, .fill = loop, .update = loop->next};
  while (m.update && m.update->kind != OP_FOR && !(op_effects(m.update) & (READS | WRITES))) m.update = m.update->next;
  if (!is_counted_loop(loop) || !is_counted_loop(m.update) || loop->result_count || m.update->result_count ||
      !loops_have_equal_bounds(loop, m.update) || !nest_accesses(pass->arena, loop, &m.fills) || !find_store(&m) ||
      !passes_elements_on(&m) || !nest_accesses(pass->arena, m.update, &m.updates) || !pairs_are_independent(&m))
    return NULL;
  return rewrite(&m);
}
