// Tabulates the indices and weights of a resampling. Such a statement works out the same ones in each row, so they go
// into tables instead, and are checked there once. This rewrites plain loops before they are raised, so that the tables
// stay outside any loop over the rows.
//   Y[y, x] = X[y, index(P[x])] * f32(P[x] - floor(P[x]))   →   I[x] = …;  W[x] = …;  Y[y, x] = X[y, I[x]] * W[x]
#include "lowering/prepare/prepare.h"
#include "lowering/rewrite/rewrite.h"

enum { LEAST_LIFTED_WORK = 3, MAX_TABLES = 12, MAX_CHANNELS = 4 };

typedef struct {
  Context *context;
  Arena *arena;
  OpList loops;     // Perfectly nested, outermost first, with bounds from outside them all.
  Op *columns;      // The one of those loops that indexes the tables.
  OpList ops;       // The ops that depend on nothing but the column, in order.
  Map is_lifted;    // The same ops, as a set.
  Map work;         // For each of their values, 1 + the work of computing it from the column.
  Map slow_indices; // The values that come from a slow integer op: a conversion or a division.
} Resampling;

static bool is_plain(const Op *loop, const Op *root) {
  return loop->kind == OP_FOR && !loop->result_count && !loop->attrs && for_index(loop)->type->kind == TYPE_INDEX &&
         !op_defines_inside(root, for_lower(loop)) && !op_defines_inside(root, for_upper(loop));
}

static OpList find_loops(Arena *arena, Op *root) {
  OpList loops = {0};
  for (Op *loop = root; loop && is_plain(loop, root); loop = for_yield(loop)->prev) {
    VEC_PUSH(arena, &loops, loop);
    FOR_EACH_OP (op, op_body(loop))
      if (op->next && op->next->next && (op->region_count || op_has(op, WRITES))) return loops;
  }
  return loops;
}

// Whether an op inside calls or prints. A fault may not move before such an op.
static bool calls_or_prints(const Op *root) {
  for (const Op *op = root; op; op = walk_next(root, op))
    if (op->kind == OP_CALL || op->kind == OP_VECTOR_PRINT) return true;
  return false;
}

static bool may_lift(const Resampling *s, const Op *op) {
  const Op *root = s->loops.items[0];
  for (int i = 0; i < op->operand_count; i++)
    if (!map_get_int(&s->work, op_operand(op, i)) && op_defines_inside(root, op_operand(op, i))) return false;
  if (op->kind == OP_LOAD) return type_is_scalar(op->results->type) && !op_may_access(root, access_memref(op), WRITES);
  return op->kind == OP_ASSERT || (op_has(op, ELEMENTWISE) && type_is_scalar(op->results->type));
}

// Whether `op` is a slow way to an integer. A quotient of the column itself is not: lanes find it without dividing.
static bool is_slow_index(const Op *op) {
  if (op->kind == OP_FPTOSI || op->kind == OP_FPTOUI) return true;
  if (!op_has(op, ELEMENTWISE) || !op_has(op, MAY_FAIL)) return false;
  Linear dividend = linear_of(op_lhs(op));
  FOR_EACH_TERM (term, &dividend)
    if (term->coefficient != 1 || value_is(term->value, OP_MULI)) return true;
  return false;
}

static void consider_op(Resampling *s, Op *op) {
  if (!may_lift(s, op)) return;
  VEC_PUSH(s->arena, &s->ops, op);
  map_put(&s->is_lifted, op, op);
  int64_t work = op_cost(op).instructions;
  bool moves = false, is_slow = is_slow_index(op);
  for (int i = 0; i < op->operand_count; i++) {
    int64_t own = map_get_int(&s->work, op_operand(op, i));
    moves |= own > 1 || op_operand(op, i) == for_index(s->columns);
    work += max_int(own - 1, 0);
    is_slow |= map_get(&s->slow_indices, op_operand(op, i)) != NULL;
  }
  if (!op->result_count) return;
  map_put_int(&s->work, op->results, moves ? 1 + min_int(max_int(work, 1), LEAST_LIFTED_WORK) : 1);
  if (moves && is_slow) map_put(&s->slow_indices, op->results, op);
}

static bool deserves_table(const Resampling *s, const Value *value) {
  if (!map_get(&s->slow_indices, value) && map_get_int(&s->work, value) <= LEAST_LIFTED_WORK) return false;
  FOR_EACH_USE (use, value)
    if (!map_get(&s->is_lifted, use->owner)) return true;
  return false;
}

// The length of the tables. It is 0 if the statement has no point, so that nothing is read and nothing faults.
static Value *build_count(Builder *b, const Resampling *s) {
  Value *has_points = build_bool(b, true);
  VEC_EACH (loop, s->loops)
    if (*loop != s->columns)
      has_points = build_binary(b, OP_ANDI, has_points, build_compare(b, CMPI_SLT, for_lower(*loop), for_upper(*loop)));
  return build_select(b, has_points, build_binary_int(b, OP_MAXSI, for_upper(s->columns), 0), build_index(b, 0));
}

// Whether the first `count` operands of `op` exist before `place`. Moves arithmetic up there where that helps.
static bool hoist_operands(const Op *op, int count, Op *place, Map *is_later) {
  for (int i = 0; i < count; i++) {
    Op *source = op_operand(op, i)->op;
    if (!source || !map_get(is_later, source)) continue;
    if (!op_has(source, PURE) || op_has(source, VIEW) || op_effects(source) ||
        !hoist_operands(source, source->operand_count, place, is_later))
      return false;
    op_move(source, place->block, place);
    map_put(is_later, source, NULL);
  }
  return true;
}

// The tables come before the temporary that they index, if they can, so as not to separate the stages of a pipeline.
static Op *find_place(const Resampling *s) {
  Op *root = s->loops.items[0], *place = root;
  WALK_OPS (op, root)
    if (op->kind == OP_LOAD && access_memref(op)->type->rank > 1 && value_is(access_memref(op), OP_ALLOC) &&
        access_memref(op)->op->block == root->block)
      place = access_memref(op)->op;
  Map is_later = {.arena = s->arena};
  for (Op *op = place; op != root; op = op->next) {
    map_put(&is_later, op, op);
    if (calls_or_prints(op)) return root;
    VEC_EACH (load, s->ops)
      if ((*load)->kind == OP_LOAD && op_may_access(op, access_memref(*load), WRITES)) return root;
  }
  VEC_EACH (op, s->ops)
    if (!hoist_operands(*op, (*op)->operand_count, place, &is_later)) return root;
  VEC_EACH (loop, s->loops)
    if (!hoist_operands(*loop, 3, place, &is_later)) return root;
  return place;
}

static void build_tables(const Resampling *s, ValueList values) {
  Op *root = s->loops.items[0];
  Builder b = builder_before(s->context, find_place(s)), after = builder_after(s->context, root);
  Value *count = build_count(&b, s), *column = for_index(s->columns), *tables[MAX_TABLES];
  for (int i = 0; i < values.count; i++) {
    tables[i] =
        build_alloc(&b, OP_ALLOC, type_memref(s->context, values.items[i]->type, (int64_t[]){DYNAMIC}, 1), &count);
    tables[i]->name = intern_string(s->context, arena_printf(s->arena, "table%d", i));
    build_simple(&after, OP_DEALLOC, &tables[i], 1, NULL);
  }
  Op *loop = build_for_begin(&b, for_lower(s->columns), count, for_step(s->columns), NULL, 0);
  Value *own_column = for_index(loop);
  own_column->name = column->name;
  Map copies = {.arena = s->arena};
  map_put(&copies, column, own_column);
  VEC_EACH (op, s->ops) build_clone(&b, *op, &copies)->is_in_bounds = false; // Its check may now come later.
  for (int i = 0; i < values.count; i++) {
    build_store(&b, value_copy(&copies, values.items[i]), tables[i], &own_column)->is_in_bounds = true;
    Builder inside = builder_at_start(s->context, op_body(VEC_LAST(s->loops)), values.items[i]->op->loc);
    Value *entry = build_load(&inside, tables[i], &column);
    FOR_EACH_USE (use, values.items[i])
      if (op_contains(VEC_LAST(s->loops), use->owner)) use_set(use, entry);
  }
  build_for_end(&b, loop, NULL);
  VEC_EACH (op, s->ops)
    if ((*op)->kind == OP_ASSERT && op_parent(*op) == VEC_LAST(s->loops)) op_erase(*op);
}

static bool lift_columns(Resampling *s) {
  if (!value_equals(for_lower(s->columns), 0) || !value_equals(for_step(s->columns), 1)) return false;
  map_put_int(&s->work, for_index(s->columns), 1);
  VEC_EACH (loop, s->loops)
    FOR_EACH_OP (op, op_body(*loop)) consider_op(s, op);
  ValueList values = {0};
  bool gathers = false;
  VEC_EACH (op, s->ops) {
    if (!(*op)->result_count || !deserves_table(s, (*op)->results)) continue;
    VEC_PUSH(s->arena, &values, (*op)->results);
    gathers |= map_get(&s->slow_indices, (*op)->results) && (*op)->results->type->kind == TYPE_INDEX;
  }
  if (!gathers || values.count > MAX_TABLES) return false;
  build_tables(s, values);
  return true;
}

static bool runs_over_channels(const Op *loop) {
  Linear extent = for_extent(loop);
  return linear_max(&extent) <= MAX_CHANNELS;
}

void tabulate_columns(Context *context, Op *module) {
  Arena *scratch = arena_child(context->arena);
  Map is_taken = {.arena = scratch};
  OpList roots = op_collect(scratch, module, OP_FOR);
  bool has_changed = false;
  VEC_EACH (root, roots) {
    if (map_get(&is_taken, *root) || op_enclosing(*root, OP_PROGRAM) || calls_or_prints(*root)) continue;
    OpList loops = find_loops(scratch, *root);
    VEC_EACH (loop, loops) map_put(&is_taken, *loop, *loop);
    bool is_lifted = false;
    for (int at = loops.count - 1;
         at > 0 && !is_lifted && (at == loops.count - 1 || runs_over_channels(loops.items[at + 1])); at--)
      is_lifted = lift_columns(&(Resampling){context, scratch, loops, loops.items[at], .is_lifted = {.arena = scratch},
                                             .work = {.arena = scratch}, .slow_indices = {.arena = scratch}});
    has_changed |= is_lifted;
  }
  if (has_changed) remove_dead_code(context, module);
  arena_destroy(scratch);
}
