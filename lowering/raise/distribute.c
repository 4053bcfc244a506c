// Loop distribution, as Allen and Kennedy do it: the statements of a body are the vertices of a graph whose edges are
// their dependences, and each strongly connected component gets a loop of its own, after those that it needs.
//   for i { A[i, k] /= A[k, k];  for j { A[i, j] -= … } }      →      for i { A[i, k] /= A[k, k] };  for i, j { … }
// What several statements compute with is computed by each. A load counts for all of them, at its place in the body.
#include "lowering/raise/rewrites.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/support/support.h"

typedef struct {
  Rewriter *r;
  Op *loop;
  Slices slices;
  Accesses accesses;
  StatementSet needs[MAX_BODY_STATEMENTS];
} Graph;

#define FOR_EACH_MEMBER(member, set)                                                          \
  for (StatementSet member##_rest = (set); member##_rest; member##_rest &= member##_rest - 1) \
    for (int member = __builtin_ctzll(member##_rest); member >= 0; member = -1)

static void add_edges(Graph *g, StatementSet earlier, StatementSet later) {
  FOR_EACH_MEMBER (statement, later) g->needs[statement] |= earlier;
}

static bool has_edges(const Graph *g, StatementSet earlier, StatementSet later) {
  FOR_EACH_MEMBER (statement, later)
    if (earlier & ~g->needs[statement] & ~(UINT64_C(1) << statement)) return false;
  return true;
}

static void unite(Graph *g, StatementSet statements) { add_edges(g, statements, statements); }

static Op *holder_of(const Graph *g, Op *op) { return ancestor_in(op_body(g->loop), op); }
static StatementSet users_of(const Graph *g, Op *op) { return slices_users(&g->slices, holder_of(g, op)); }

// A write, an allocation and a carried value cannot be had twice.
static void unite_by_values(Graph *g) {
  FOR_EACH_OP (op, op_body(g->loop))
    if (op_effects(op) & (WRITES | ALLOCATES)) unite(g, users_of(g, op));
  for (int i = 0; i < g->loop->result_count; i++)
    FOR_EACH_USE (use, for_carried(g->loop, i)) unite(g, users_of(g, use->owner) | users_of(g, for_yield(g->loop)));
}

static bool move_alike(const ArrayAccess *a, const ArrayAccess *b, const Op *loop) {
  for (; loop->kind == OP_FOR; loop = op_parent(loop))
    if (access_moves_with(a, loop) != access_moves_with(b, loop)) return false;
  return true;
}

static bool is_computation(const Op *op) {
  return op->result_count && op->kind != OP_LOAD && op->kind != OP_CMPI && op->results->type->kind != TYPE_INDEX;
}

// Stores in no further loop stay in one body if they share their work, or fill one array side by side.
static void unite_by_work(Graph *g) {
  StatementSet sharing[MAX_BODY_STATEMENTS] = {0};
  FOR_EACH_OP (op, op_body(g->loop))
    if (is_computation(op))
      FOR_EACH_MEMBER (user, users_of(g, op)) sharing[user] |= users_of(g, op);
  VEC(const ArrayAccess *) stores = {0};
  VEC_EACH (access, g->accesses.all) {
    const Op *holder = holder_of(g, access->op);
    if (access_writes(access) && (holder == access->op || !op_holds_loop(holder)))
      VEC_PUSH(g->r->arena, &stores, access);
  }
  int64_t offsets[MAX_RANK];
  VEC_EACH (a, stores)
    for (const ArrayAccess **b = stores.items; b < a; b++) {
      StatementSet first = users_of(g, (*a)->op), second = users_of(g, (*b)->op);
      bool are_neighbours = accesses_are_parallel(*a, *b, offsets) && !accesses_are_equal(*a, *b);
      if (are_neighbours || (sharing[__builtin_ctzll(first)] & second && move_alike(*a, *b, g->loop)))
        unite(g, first | second);
    }
}

static void add_dependences(Graph *g) {
  VEC_EACH (later, g->accesses.all)
    for (ArrayAccess *earlier = g->accesses.all.items; earlier < later; earlier++) {
      if (!accesses_conflict(earlier, later)) continue;
      StatementSet first = users_of(g, earlier->op), second = users_of(g, later->op);
      if (has_edges(g, first, second) && has_edges(g, second, first)) continue;
      Range distances = accesses_distances(&g->accesses, earlier, later, g->loop);
      if (range_is_empty(distances)) continue;
      if (distances.greatest >= 0) add_edges(g, first, second);
      if (distances.least < 0) add_edges(g, second, first);
    }
}

static void build_loop_of(const Graph *g, IntList component) {
  Arena *arena = g->r->arena;
  Op *loop = g->loop;
  StatementSet members = 0;
  VEC_EACH (statement, component) members |= UINT64_C(1) << *statement;
  int count = users_of(g, for_yield(loop)) & members ? loop->result_count : 0;
  Builder b = builder_before(g->r->context, loop);
  Op *part =
      build_for_begin(&b, for_lower(loop), for_upper(loop), for_step(loop), op_operand_values(arena, loop, 3), count);
  Map copies = {.arena = arena};
  VEC_EACH (argument, op_body(part)->arguments) {
    Value *original = block_argument(op_body(loop), (*argument)->index);
    (*argument)->name = original->name;
    map_put(&copies, original, *argument);
  }
  FOR_EACH_OP (op, op_body(loop))
    if (op != for_yield(loop) && slices_users(&g->slices, op) & members) build_clone(&b, op, &copies);
  Value **yielded = op_operand_values(arena, for_yield(loop), 0);
  for (int i = 0; i < count; i++) {
    yielded[i] = value_copy(&copies, yielded[i]);
    value_replace_uses(op_result(loop, i), op_result(part, i));
  }
  build_for_end(&b, part, yielded);
}

void distribute_loop(Rewriter *r, Op *loop, bool keeps_bodies) {
  if (!loop_is_range(loop)) return;
  Graph g = {r, loop, slices_find(r->arena, loop), .needs = {0}};
  int count = g.slices.statements.count;
  if (count < 2 || !accesses_find(r->arena, loop, &g.accesses)) return;
  unite_by_values(&g);
  if (keeps_bodies) unite_by_work(&g);
  add_dependences(&g);
  IntList *edges = ARENA_NEW(r->arena, IntList, count);
  for (int statement = 0; statement < count; statement++)
    FOR_EACH_MEMBER (needed, g.needs[statement]) VEC_PUSH(r->arena, &edges[statement], needed);
  Components components = components_find(r->arena, edges, count);
  if (components.count < 2) return;
  VEC_EACH (component, components) build_loop_of(&g, *component);
  op_erase(loop);
}

static bool moves_by_steps(const Op *store, const Op *loop) {
  for (int dim = 0; dim < access_memref(store)->type->rank; dim++) {
    Linear subscript = linear_of(access_index(store, dim));
    if (linear_coefficient(&subscript, for_index(loop))) return true;
  }
  return false;
}

// A statement that needs both the old element and the new would then have to run before the store, and after it.
static bool shares_old_element(const Op *store, const Map *passed) {
  for (const Op *op = store->prev; op; op = op->prev)
    if (op->kind == OP_LOAD && access_memref(op) == access_memref(store) &&
        !(value_only_user(op->results) && map_get(passed, value_only_user(op->results))))
      return true;
  return false;
}

static void reload(Rewriter *r, Op *store, Map *passed) {
  Value *stored = op_operand(store, 0), *loaded = NULL;
  FOR_EACH_USE (use, stored) {
    if (map_get(passed, ancestor_in(store->block, use->owner))) continue;
    if (!loaded) {
      Builder b = builder_after(r->context, store);
      loaded = build_load(&b, access_memref(store), op_operand_values(r->arena, store, 2));
      loaded->op->is_in_bounds = true;
    }
    use_set(use, loaded);
  }
}

void reload_stored_values(Rewriter *r, Op *loop) {
  Slices slices = slices_find(r->arena, loop);
  bool are_all_stores = true;
  VEC_EACH (statement, slices.statements) are_all_stores &= *statement != for_yield(loop) && !op_holds_loop(*statement);
  if (are_all_stores) return;
  Map passed = {.arena = r->arena};
  FOR_EACH_OP (op, op_body(loop)) {
    map_put(&passed, op, op);
    const Op *source = op->kind == OP_STORE ? op_operand(op, 0)->op : NULL;
    if (source && source->block == op->block && is_computation(source) && moves_by_steps(op, loop) &&
        !shares_old_element(op, &passed))
      reload(r, op, &passed);
  }
}
