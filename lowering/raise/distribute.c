// Loop distribution, as Allen and Kennedy do it. The statements of a body are the vertices of a graph whose edges are
// their dependences. Each strongly connected component gets a loop of its own, after the components that it needs.
//   for i { A[i, k] /= A[k, k];  for j { A[i, j] -= … } }      →      for i { A[i, k] /= A[k, k] };  for i, j { … }
// A value that several statements use is computed again in each loop. So a load counts as an access of every statement
// that uses it, at its own place in the body.
#include "lowering/raise/rewrites.h"
#include "lowering/rewrite/rewrite.h"

// Slices

static void add_users(StatementSlices *slices, const Op *op, StatementSet users) {
  map_put_int(&slices->users, op, (int64_t)(slices_users(slices, op) | users));
}

static void pass_to_operands(StatementSlices *slices, Op *op) {
  StatementSet users = slices_users(slices, op);
  WALK_OPS_FROM (inner, op)
    for (int i = 0; i < inner->operand_count; i++) {
      const Op *source = op_operand(inner, i)->op;
      if (source && source->block == op->block) add_users(slices, source, users);
    }
}

StatementSlices slices_find(Arena *arena, const Op *loop) {
  StatementSlices slices = {.users.arena = arena};
  FOR_EACH_OP (op, op_body(loop))
    if (op == for_yield(loop) ? loop->result_count > 0 : op->kind != OP_DEALLOC && op_writes(op))
      VEC_PUSH(arena, &slices.statements, op);
  if (slices.statements.count > MAX_BODY_STATEMENTS) slices.statements.count = 0;
  if (!slices.statements.count) return slices;

  int next = slices.statements.count - 1;
  StatementSet later = UINT64_C(1) << next; // The last statement takes the checks after it too.
  FOR_EACH_OP_REVERSED (op, op_body(loop)) {
    if (next >= 0 && op == slices.statements.items[next]) {
      add_users(&slices, op, UINT64_C(1) << next);
      later |= UINT64_C(1) << next--;
    } else if (op_only_checks(op)) {
      add_users(&slices, op, later);
    }
    pass_to_operands(&slices, op);
  }
  FOR_EACH_OP (op, op_body(loop))
    if (op->kind == OP_DEALLOC) add_users(&slices, op, slices_users(&slices, dealloc_memref(op)->op));
  return slices;
}

// Distribution

typedef struct {
  LoopRewriter *r;
  Op *loop;
  StatementSlices slices;
  ArrayAccesses accesses;
  StatementSet needs[MAX_BODY_STATEMENTS]; // For each statement, those that it depends on.
} StatementGraph;

#define FOR_EACH_MEMBER(member, set)                                                          \
  for (StatementSet member##_rest = (set); member##_rest; member##_rest &= member##_rest - 1) \
    for (int member = __builtin_ctzll(member##_rest); member >= 0; member = -1)

static void add_edges(StatementGraph *g, StatementSet earlier, StatementSet later) {
  FOR_EACH_MEMBER (statement, later) g->needs[statement] |= earlier;
}

static bool has_edges(const StatementGraph *g, StatementSet earlier, StatementSet later) {
  FOR_EACH_MEMBER (statement, later)
    if (earlier & ~g->needs[statement] & ~(UINT64_C(1) << statement)) return false;
  return true;
}

// Puts the statements on one cycle, so that they share a loop.
static void unite(StatementGraph *g, StatementSet statements) { add_edges(g, statements, statements); }

static Op *holder_of(const StatementGraph *g, Op *op) { return ancestor_in(op_body(g->loop), op); }
static StatementSet users_of(const StatementGraph *g, Op *op) { return slices_users(&g->slices, holder_of(g, op)); }

// A write, an allocation or a carried value cannot be duplicated, so the statements that need it share a loop.
static void unite_by_values(StatementGraph *g) {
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

// Stores that lie in no inner loop stay in one body if they share their computation, or fill one array side by side.
static void unite_by_work(StatementGraph *g) {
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

static void add_dependences(StatementGraph *g) {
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

static void build_loop_of(const StatementGraph *g, IntList component) {
  Arena *arena = g->r->arena;
  Op *loop = g->loop;
  StatementSet members = 0;
  VEC_EACH (statement, component) members |= UINT64_C(1) << *statement;
  int count = users_of(g, for_yield(loop)) & members ? loop->result_count : 0;
  Builder b = builder_before(g->r->context, loop);
  Op *part = build_for_begin(&b, for_lower(loop), for_upper(loop), for_step(loop), for_inits(arena, loop), count);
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

void distribute_loop(LoopRewriter *r, Op *loop) {
  if (!loop_is_range(loop)) return;
  StatementGraph g = {r, loop, slices_find(r->arena, loop), .needs = {0}};
  int count = g.slices.statements.count;
  if (count < 2 || !accesses_find(r->arena, loop, &g.accesses)) return;
  unite_by_values(&g);
  unite_by_work(&g);
  add_dependences(&g);
  IntList *edges = ARENA_NEW(r->arena, IntList, count);
  for (int statement = 0; statement < count; statement++)
    FOR_EACH_MEMBER (needed, g.needs[statement]) VEC_PUSH(r->arena, &edges[statement], needed);
  Components components = components_find(r->arena, edges, count);
  if (components.count < 2) return;
  VEC_EACH (component, components) build_loop_of(&g, *component);
  op_erase(loop);
}

// Reloading. A value that is stored, and used again by a later statement, is loaded back, so that distribution does not
// duplicate its computation.
//   for i { x = f(i);  X[i] = x;  for j { … x … } }      →      for i { X[i] = f(i);  for j { … X[i] … } }

static bool moves_by_steps(const Op *store, const Op *loop) {
  for (int dim = 0; dim < access_memref(store)->type->rank; dim++) {
    Linear subscript = linear_of(access_index(store, dim));
    if (linear_coefficient(&subscript, for_index(loop))) return true;
  }
  return false;
}

// Whether a later op uses what the array held before `store`. A statement that used both the old element and the
// reloaded one would have to run both before the store and after it.
static bool shares_old_element(const Op *store, const Map *passed) {
  for (const Op *op = store->prev; op; op = op->prev)
    if (op->kind == OP_LOAD && access_memref(op) == access_memref(store) &&
        !(value_only_user(op->results) && map_get(passed, value_only_user(op->results))))
      return true;
  return false;
}

// Replaces the stored value by a load in the ops after the store. `passed` holds the ops up to the store.
static void reload(LoopRewriter *r, Op *store, Map *passed) {
  Value *stored = store_value(store), *loaded = NULL;
  FOR_EACH_USE (use, stored) {
    if (map_get(passed, ancestor_in(store->block, use->owner))) continue;
    if (!loaded) {
      Builder b = builder_after(r->context, store);
      loaded = build_load(&b, access_memref(store), access_index_values(r->arena, store));
      loaded->op->is_in_bounds = true;
    }
    use_set(use, loaded);
  }
}

void reload_stored_values(LoopRewriter *r, Op *loop) {
  StatementSlices slices = slices_find(r->arena, loop);
  bool are_all_stores = true;
  VEC_EACH (statement, slices.statements) are_all_stores &= *statement != for_yield(loop) && !op_holds_loop(*statement);
  if (are_all_stores) return;
  Map passed = {.arena = r->arena};
  FOR_EACH_OP (op, op_body(loop)) {
    map_put(&passed, op, op);
    const Op *source = op->kind == OP_STORE ? store_value(op)->op : NULL;
    if (source && source->block == op->block && is_computation(source) && moves_by_steps(op, loop) &&
        !shares_old_element(op, &passed))
      reload(r, op, &passed);
  }
}
