// Reshapes a *time loop*, a sequential loop whose every step goes over whole arrays, where the subscripts are such that
// no pipeline can follow them. Examples are the passes of a Fourier transform, and the steps of a periodic stencil.
// Stencils on volumes may gain as well, and so do ensembles of independent points.
//   while span < n { Y[r, 2 * span * p + q] = … X[r, span * p + q] …;  span *= 2 }
// An ensemble is blocked. Any other loop gets four rewrites, in this order: planes for channels, hoisting a batch,
// double buffering, and specialising short rows.
#include "lowering/raise/rewrites.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

#include <math.h>

// A body starts with its *control*, the arithmetic on what the loop carries. The rest is its *work*.
typedef struct {
  Op *loop;  // An `scf.for` or an `scf.while`.
  Op *work;  // The first op of the work.
  Op *batch; // The `scf.for` around it, if threads may share that loop; else null.
} TimeLoop;

static Block *step_body(const TimeLoop *t) { return t->loop->regions[t->loop->region_count - 1].first; }

static bool varies_by_step(const TimeLoop *t, const Value *value) { return op_defines_inside(t->loop, value); }

// Whether `value` exists before the work of a step starts.
static bool is_control(const TimeLoop *t, const Value *value) {
  if (!varies_by_step(t, value) || value->block == step_body(t)) return true;
  for (const Op *op = step_body(t)->first; op != t->work; op = op->next)
    if (op == value->op) return true;
  return false;
}

static bool moves_in_step(const TimeLoop *t, Value *value) {
  Linear sum = linear_of(value);
  FOR_EACH_TERM (term, &sum)
    if (!is_control(t, term->value)) return true;
  return false;
}

// The factor by which a subscript multiplies the index of a loop inside the step, if that is no constant; else null.
static Value *run_time_stride(const TimeLoop *t, Value *subscript) {
  Linear sum = linear_of(subscript);
  FOR_EACH_TERM (term, &sum) {
    if (!value_is(term->value, OP_MULI)) continue;
    Value *left = op_lhs(term->value->op), *right = op_rhs(term->value->op);
    if (is_control(t, left) && moves_in_step(t, right)) return left;
    if (is_control(t, right) && moves_in_step(t, left)) return right;
  }
  return NULL;
}

// Whether the steps are typically enough to repay a few copies of an array.
static bool has_many_steps(const LoopRewriter *r, const TimeLoop *t) {
  enum { MANY = 12 };
  if (t->loop->kind != OP_FOR) return false;
  Typical trips = typical_trip_count(r->options->typical_sizes, t->loop);
  return !trips.is_known || trips.value >= MANY;
}

// Planes for channels. A grid may have more values at each point than shuffles can sort, and no whole number of vectors
// of them, as a lattice gas has 9 or 19. The steps then work on a copy that has a plane for each of these *channels*.
//   for t { G[y, x, q] = … F[y, x, q] …;  F[y, x, q] = … G[y, x - 1, q] }
//   →  P[q, y, x] = F[y, x, q];  for t { G[q, y, x] = … P[q, y, x] …;  P[q, y, x] = … G[q, y, x - 1] };  F = P

enum { MAX_CHANNELS = 4, MAX_PLANES = 31 }; // Shuffles sort up to MAX_CHANNELS.

static bool has_awkward_channels(const Type *type) {
  if (type->rank < 3) return false;
  int64_t channels = type->sizes[type->rank - 1], columns = type->sizes[type->rank - 2];
  return channels > MAX_CHANNELS && channels <= MAX_PLANES && channels % MAX_CHANNELS &&
         (columns == DYNAMIC || columns > MAX_PLANES);
}

// Whether a loop whose index moves a subscript by `stride` is likely to go over most of that dimension.
static bool covers_most(const LoopRewriter *r, const Op *loop, int64_t stride, const Value *array, int dim) {
  const Map *sizes = r->options->typical_sizes;
  Typical trips = typical_trip_count(sizes, loop), length = typical_length(sizes, array, dim);
  return !trips.is_known || (length.is_known && 2 * trips.value * fabs((double)stride) >= length.value);
}

// Whether `access` goes over the grid in each step, which repays a copy of the grid.
static bool sweeps_grid(const LoopRewriter *r, const TimeLoop *t, const Op *access) {
  const Value *array = access_memref(access);
  for (int dim = 0; dim < array->type->rank - 1; dim++) {
    const Op *loop = loop_of_index(access_index(access, dim));
    if (!loop || loop == t->loop || !op_contains(t->loop, loop) || varies_by_step(t, for_lower(loop)) ||
        varies_by_step(t, for_upper(loop)) || !covers_most(r, loop, 1, array, dim))
      return false;
  }
  return true;
}

static bool is_access(const Op *op) { return op->kind == OP_LOAD || op->kind == OP_STORE; }

// Whether the loop reaches the elements of `array` in no other way, and needs no size of a local one.
static bool may_change_layout(const TimeLoop *t, Value *array) {
  if (varies_by_step(t, array) && (!value_is_allocation(array) || array->type->strides)) return false;
  WALK_OPS (op, t->loop) {
    if (is_access(op) && access_memref(op) != array && memrefs_may_overlap(access_memref(op), array)) return false;
    if (op->kind == OP_DIM && op_source(op) == array && varies_by_step(t, array)) return false;
  }
  return memref_is_one_to_one(array);
}

static void rotate_last_to_front(Value **values, int count) {
  Value *last = values[count - 1];
  for (int i = count - 1; i > 0; i--) values[i] = values[i - 1];
  values[0] = last;
}

static const Type *planar_type(Context *context, const Type *type) {
  int64_t sizes[MAX_RANK] = {type->sizes[type->rank - 1]};
  for (int dim = 1; dim < type->rank; dim++) sizes[dim] = type->sizes[dim - 1];
  return type_memref(context, type->element, sizes, (int)type->rank);
}

static void build_planes_copy(Builder *b, Value *array, Value *planes, bool to_planes) {
  int rank = (int)array->type->rank;
  Value *sizes[MAX_RANK], *point[MAX_RANK], *in_planes[MAX_RANK], *zero = build_index(b, 0), *one = build_index(b, 1);
  build_sizes(b, array, sizes);
  for (int dim = 0; dim < rank; dim++)
    in_planes[dim] = point[dim] = for_index(build_for_begin(b, zero, sizes[dim], one, NULL, 0));
  rotate_last_to_front(in_planes, rank);
  Value *element = to_planes ? build_load(b, array, point) : build_load(b, planes, in_planes);
  Op *store = to_planes ? build_store(b, element, planes, in_planes) : build_store(b, element, array, point);
  element->op->is_in_bounds = store->is_in_bounds = true;
  for (int dim = 0; dim < rank; dim++) build_for_end(b, block_parent(b->block), NULL);
}

// Returns a planar copy of `array`, which lasts as long as the loop.
static Value *build_planes(LoopRewriter *r, const TimeLoop *t, Value *array, bool is_written) {
  Builder b = builder_before(r->context, t->loop);
  Value *sizes[MAX_RANK];
  build_sizes(&b, array, sizes);
  rotate_last_to_front(sizes, (int)array->type->rank);
  Value *planes = build_uninitialized(&b, planar_type(r->context, array->type), sizes);
  planes->name = array->name ? arena_printf(r->context->arena, "%s.planes", array->name) : NULL;
  build_planes_copy(&b, array, planes, true);
  b = builder_after(r->context, t->loop);
  if (is_written) build_planes_copy(&b, array, planes, false);
  build_simple(&b, OP_DEALLOC, &planes, 1, NULL);
  return planes;
}

static void make_planar(LoopRewriter *r, const TimeLoop *t, Value *array) {
  OpList accesses = {0};
  bool is_written = false;
  FOR_EACH_USE (use, array) {
    if (!is_access(use->owner) || !op_contains(t->loop, use->owner)) continue;
    VEC_PUSH(r->arena, &accesses, use->owner);
    is_written |= use->owner->kind == OP_STORE;
  }
  Value *planes = varies_by_step(t, array) ? array : build_planes(r, t, array, is_written);
  if (planes == array) array->type = planar_type(r->context, array->type);
  VEC_EACH (access, accesses) {
    Value **subscripts = access_index_values(r->arena, *access);
    rotate_last_to_front(subscripts, (int)planes->type->rank);
    access_redirect(r->context, *access, planes, subscripts);
  }
}

// Beside other threads, a copy would also take the parts that they are writing.
static void separate_channels(LoopRewriter *r, const TimeLoop *t) {
  if (!has_many_steps(r, t) || op_is_concurrent(t->loop)) return;
  WALK_OPS (op, t->loop)
    if (is_access(op) && has_awkward_channels(access_memref(op)->type) && sweeps_grid(r, t, op) &&
        may_change_layout(t, access_memref(op)))
      make_planar(r, t, access_memref(op));
}

// Hoisting a batch. If the rows of a batch never meet, each row can take all its steps while it is in the cache.
// Temporaries then hold one row, and threads need no barrier.
//   while c { for r { T[r, i] = … X[r, …] };  for r { X[r, …] = … T[r, i] } }
//   →  parallel r { while c { T[i] = … X[r, …];  X[r, …] = … T[i] } }

static bool is_statement(const Op *op) { return op->kind == OP_FOR && op_writes(op); }

static bool is_local(const TimeLoop *t, const Value *memref) {
  return value_is_allocation(memref) && memref->op->block == step_body(t);
}

// The first statement, if all statements run over the same rows, and nothing else depends on memory; else null.
static Op *find_batch(const TimeLoop *t) {
  Op *first = NULL;
  FOR_EACH_CHILD_BLOCK (block, t->loop) {
    FOR_EACH_OP (op, block) {
      if (!is_statement(op) && (op_effects(op) & READS || op->kind == OP_DIM)) return NULL;
      if (!is_statement(op)) continue;
      if (!first) first = op;
      if (op->result_count) return NULL;
      for (int i = 0; i < op->operand_count; i++)
        if (op_operand(op, i) != op_operand(first, i) || varies_by_step(t, op_operand(op, i))) return NULL;
    }
  }
  return first && loop_is_range(first) && !loop_is_short(first) && !op_holds(t->loop, OP_ALLOCA) ? first : NULL;
}

// A loop without such strides gains more from a pipeline, or from tiles that span several rows.
static bool has_run_time_strides(const TimeLoop *t, const ArrayAccesses *accesses) {
  VEC_EACH (access, accesses->all)
    for (int dim = 1; dim < access->memref->type->rank; dim++)
      if (run_time_stride(t, access_index(access->op, dim))) return true;
  return false;
}

static bool rows_are_apart(const TimeLoop *t, const ArrayAccesses *accesses) {
  VEC_EACH (access, accesses->all) {
    const Op *statement = ancestor_in(step_body(t), access->op);
    if (!access->memref->type->rank || access_index(access->op, 0) != for_index(statement)) return false;
    VEC_EACH (other, accesses->all)
      if (accesses_conflict(access, other) && (other->memref != access->memref || !memref_is_one_to_one(other->memref)))
        return false;
    FOR_EACH_USE (use, access->memref)
      if (use->owner->kind == OP_DIM && is_local(t, access->memref)) return false;
  }
  return true;
}

static bool statements_hold_loops(const TimeLoop *t) {
  FOR_EACH_OP (op, step_body(t))
    if (is_statement(op) && !op_holds(op, OP_FOR)) return false;
  return true;
}

static ValueList written_locals(LoopRewriter *r, const TimeLoop *t, const ArrayAccesses *accesses) {
  ValueList locals = {0};
  Map is_listed = {.arena = r->arena};
  VEC_EACH (access, accesses->all) {
    if (is_local(t, access->memref) && !map_get(&is_listed, access->memref))
      VEC_PUSH(r->arena, &locals, access->memref);
    map_put(&is_listed, access->memref, access);
  }
  return locals;
}

// Removes the operand that gives the first size, if there is one. The caller changes the type.
static void drop_first_size(LoopRewriter *r, Op *alloc) {
  if (alloc->results->type->sizes[0] == DYNAMIC)
    op_set_operands(r->context, alloc, op_operand_values(r->arena, alloc, 1), alloc->operand_count - 1);
  op_set_segments(r->context, alloc, (int64_t[]){alloc->operand_count, 0}, 2);
}

static void shrink_to_one_row(LoopRewriter *r, Value *memref) {
  const Type *type = memref->type;
  if (type->strides) return;
  drop_first_size(r, memref->op);
  memref->type = type_memref(r->context, type->element, type->sizes + 1, (int)type->rank - 1);
  OpList accesses = {0};
  FOR_EACH_USE (use, memref)
    if (use->owner->kind != OP_DEALLOC) VEC_PUSH(r->arena, &accesses, use->owner);
  VEC_EACH (access, accesses) access_redirect(r->context, *access, memref, access_index_values(r->arena, *access) + 1);
}

// Puts a copy of the loop without its statements before it. The copy makes the checks, once for all rows, and gives the
// results.
static void leave_checks_behind(LoopRewriter *r, Op *loop) {
  Op *checks = op_duplicate(r->context, loop);
  for (int i = 0; i < loop->result_count; i++) value_replace_uses(op_result(loop, i), op_result(checks, i));
  FOR_EACH_CHILD_BLOCK (block, checks)
    FOR_EACH_OP_REVERSED (op, block)
      if (op_effects(op) & (WRITES | ALLOCATES)) op_erase(op);
  FOR_EACH_CHILD_BLOCK (block, loop)
    FOR_EACH_OP (op, block)
      if (op_only_checks(op)) op_erase(op);
}

static void hoist_batch(LoopRewriter *r, TimeLoop *t) {
  Op *batch = find_batch(t);
  ArrayAccesses accesses;
  if (!batch || !statements_hold_loops(t) || !accesses_find(r->arena, t->loop, &accesses) ||
      !has_run_time_strides(t, &accesses) || !rows_are_apart(t, &accesses))
    return;
  const Op *last_control = t->work->prev;
  leave_checks_behind(r, t->loop);
  Builder b = builder_before(r->context, t->loop);
  Op *rows = build_parallel_begin(&b, (Value *[]){for_lower(batch)}, (Value *[]){for_upper(batch)},
                                  (Value *[]){for_step(batch)}, 1);
  Value *row = block_argument(op_body(rows), 0);
  row->name = for_index(batch)->name;
  op_move(t->loop, b.block, NULL);
  build_parallel_end(&b, rows);
  ValueList locals = written_locals(r, t, &accesses);
  VEC_EACH (local, locals) shrink_to_one_row(r, *local);
  FOR_EACH_OP (op, step_body(t))
    if (is_statement(op)) op_inline_block(r->context, op, op_body(op), &row);
  t->work = last_control ? last_control->next : step_body(t)->first;
}

// Blocking an ensemble. If the rows of a batch are mere points, as the states of many ODEs are, a block of them takes
// all its steps in L1.
//   for t { for i { T[i] = f(X[i], V[i]) };  for i { X[i] += T[i] };  … }
//   →  parallel start step 256 { for t { for i in 0..256 { T[i] = f(X[start + i], V[start + i]) };  … } }

enum { ENSEMBLE_BLOCK = 256 };

static bool statements_are_over_points(const TimeLoop *t) {
  FOR_EACH_OP (statement, step_body(t))
    WALK_OPS (op, statement)
      if (is_statement(statement) && (op->kind == OP_WHILE || (op->kind == OP_FOR && !loop_is_short(op)))) return false;
  return true;
}

// Whether a statement reads what a later one has written in the step before. Otherwise distribution gives each
// statement its own time loop, which becomes a reduction or a scan.
static bool statements_feed_back(const TimeLoop *t, const ArrayAccesses *accesses) {
  VEC_EACH (store, accesses->all)
    for (const ArrayAccess *load = accesses->all.items; access_writes(store) && load < store; load++)
      if (!access_writes(load) && load->memref == store->memref && !is_local(t, store->memref) &&
          ancestor_in(step_body(t), load->op) != ancestor_in(step_body(t), store->op))
        return true;
  return false;
}

// The first statement, if the loop steps an ensemble of more than one block; else null.
static Op *find_ensemble(LoopRewriter *r, const TimeLoop *t, ArrayAccesses *accesses) {
  Op *batch = find_batch(t);
  if (!batch || !value_equals(for_step(batch), 1) || !statements_are_over_points(t)) return NULL;
  Typical points = typical_trip_count(r->options->typical_sizes, batch);
  bool is_large = !points.is_known || points.value > ENSEMBLE_BLOCK;
  return is_large && has_many_steps(r, t) && accesses_find(r->arena, t->loop, accesses) &&
                 rows_are_apart(t, accesses) && statements_feed_back(t, accesses)
             ? batch
             : NULL;
}

static void shrink_to_one_block(LoopRewriter *r, Value *memref, Value *start) {
  const Type *type = memref->type;
  if (type->strides) return;
  drop_first_size(r, memref->op);
  int64_t sizes[MAX_RANK] = {ENSEMBLE_BLOCK};
  for (int dim = 1; dim < type->rank; dim++) sizes[dim] = type->sizes[dim];
  memref->type = type_memref(r->context, type->element, sizes, (int)type->rank);
  FOR_EACH_USE (use, memref) {
    if (use->owner->kind == OP_DEALLOC) continue;
    Builder b = builder_before(r->context, use->owner);
    use_set(access_index_use(use->owner, 0), build_binary(&b, OP_SUBI, access_index(use->owner, 0), start));
  }
}

// Has the statement go over the `count` points from `start`, with an index from 0.
static void restrict_to_block(LoopRewriter *r, Op *statement, Value *start, Value *count) {
  Builder b = builder_before(r->context, statement);
  use_set(for_lower_use(statement), build_index(&b, 0));
  use_set(for_upper_use(statement), count);
  b = builder_at_start(r->context, op_body(statement), statement->loc);
  Value *point = build_binary(&b, OP_ADDI, start, for_index(statement));
  FOR_EACH_USE (use, for_index(statement))
    if (use->owner != point->op) use_set(use, point);
}

static bool block_ensemble(LoopRewriter *r, const TimeLoop *t) {
  ArrayAccesses accesses;
  Op *batch = find_ensemble(r, t, &accesses);
  if (!batch) return false;
  leave_checks_behind(r, t->loop);
  Builder b = builder_before(r->context, t->loop);
  Op *blocks = build_parallel_begin(&b, (Value *[]){for_lower(batch)}, (Value *[]){for_upper(batch)},
                                    (Value *[]){build_index(&b, ENSEMBLE_BLOCK)}, 1);
  Value *start = block_argument(op_body(blocks), 0);
  start->name = "start";
  Value *count = build_binary_int(&b, OP_MINSI, build_binary(&b, OP_SUBI, for_upper(batch), start), ENSEMBLE_BLOCK);
  op_move(t->loop, b.block, NULL);
  build_parallel_end(&b, blocks);
  ValueList locals = written_locals(r, t, &accesses);
  VEC_EACH (local, locals) shrink_to_one_block(r, *local, start);
  FOR_EACH_OP (op, step_body(t))
    if (is_statement(op)) restrict_to_block(r, op, start, count);
  return true;
}

// Double buffering. A step that rewrites an array from itself must read all of it before it writes any, so its
// statements cannot fuse. With two buffers they can. The buffers also hold the array's channels, if it has
// few, in separate planes, which spares shuffles.
//   for t { T[j] = A[mod(j - 1, n)];  A[j] += T[j] }
//   →  now = A;  for t { T[j] = now[mod(j - 1, n)];  next[j] = now[j] + T[j];  swap now, next };  A = now

enum { MAX_ARRAY_ACCESSES = 128 };

typedef struct {
  LoopRewriter *r;
  TimeLoop *t;
  ArrayAccesses accesses;
  Value *array;
  VEC(ArrayAccess *) uses;                 // Of the array, in text order.
  Op *last_writer;          // The last statement that writes the array.
  Value *fixed[MAX_RANK];   // The subscript of each dimension in which the loop keeps to one place; else null.
  int dims[MAX_RANK], rank; // Of a buffer: the other dimensions, with the channels first.
  bool has_channels;
  int64_t margin;   // Unused elements before each row.
  bool writes_vary; // Different steps may write different elements.
} DoubleBuffering;

static Op *statement_of(const DoubleBuffering *a, const ArrayAccess *access) {
  return ancestor_in(step_body(a->t), access->op);
}

static bool find_uses(DoubleBuffering *a) {
  VEC_EACH (access, a->accesses.all) {
    if (!memrefs_may_overlap(access->memref, a->array)) continue;
    if (access->memref != a->array || !statement_of(a, access) || a->uses.count == MAX_ARRAY_ACCESSES) return false;
    VEC_PUSH(a->r->arena, &a->uses, access);
    if (access_writes(access)) a->last_writer = statement_of(a, access);
  }
  return memref_is_one_to_one(a->array);
}

static void lay_out(DoubleBuffering *a) {
  int last = (int)a->array->type->rank - 1;
  a->has_channels = last > 0 && a->array->type->sizes[last] > 1 && a->array->type->sizes[last] <= MAX_CHANNELS;
  VEC_EACH (use, a->uses) a->has_channels = a->has_channels && !(*use)->reference.first[last].count;
  if (a->has_channels) a->dims[a->rank++] = last;
  for (int dim = 0; dim <= last - a->has_channels; dim++) {
    Value *subscript = access_index(a->uses.items[0]->op, dim);
    a->fixed[dim] = varies_by_step(a->t, subscript) ? NULL : subscript;
    VEC_EACH (use, a->uses)
      if (access_index((*use)->op, dim) != subscript) a->fixed[dim] = NULL;
    if (!a->fixed[dim]) a->dims[a->rank++] = dim;
  }
}

// Whether double buffering pays

// The remainder that `value` is computed from, if its dividend moves within a step; else null.
static const Op *find_remainder(const TimeLoop *t, const Value *value, int depth) {
  enum { MAX_DEPTH = 4 };
  if (!value->op || !op_has(value->op, ELEMENTWISE) || is_control(t, value) || depth == MAX_DEPTH) return NULL;
  const Op *found = value_is(value, OP_REMSI) || value_is(value, OP_REMUI) ? value->op : NULL;
  for (int i = 0; !found && i < value->op->operand_count; i++)
    found = find_remainder(t, op_operand(value->op, i), depth + 1);
  return found;
}

// Whether a statement before the first store reads elements that a pipeline could not keep in a sliding window.
static bool is_read_from_afar(const DoubleBuffering *a) {
  VEC_EACH (use, a->uses) {
    if (access_writes(*use)) break;
    for (int dim = 0; dim < a->array->type->rank; dim++) {
      Value *subscript = access_index((*use)->op, dim);
      if (run_time_stride(a->t, subscript) || find_remainder(a->t, subscript, 0)) return true;
    }
  }
  return false;
}

// A pipeline over a volume would keep whole planes live, and so go through L2 twice. Two buffers go through L3 once, if
// it holds them.
static bool is_quicker_than_a_window(const DoubleBuffering *a) {
  const ScheduleOptions *options = a->r->options;
  if (a->rank - a->has_channels < 3 || !has_many_steps(a->r, a->t)) return false;
  int64_t depth = a->array->type->sizes[a->dims[a->has_channels]];
  if (depth != DYNAMIC && depth <= MAX_PLANES) return false; // These planes are channels, which no window slides over.
  double plane = type_bytes(a->array->type->element), planes = 0;
  for (int i = 0; i < a->rank; i++) {
    double length = typical_length(options->typical_sizes, a->array, a->dims[i]).value;
    if (i == a->has_channels)
      planes = length;
    else
      plane *= length;
  }
  return 4 * plane > (double)options->machine.l1_bytes &&
         2 * plane * planes < (double)options->machine.l3_bytes * costs.usable_cache;
}

// Whether a load before the first store may read another plane than that store writes.
static bool is_read_at_another_plane(const DoubleBuffering *a) {
  int dim = a->dims[a->has_channels];
  ArrayAccess **store = a->uses.items;
  while (!access_writes(*store)) store++;
  for (ArrayAccess **load = a->uses.items; load < store; load++)
    if (!linear_equals(&(*load)->reference.first[dim], &(*store)->reference.first[dim])) return true;
  return false;
}

// Whether the store goes, along each dimension, over the same range in each step, or over blocks whose size and number
// both vary. The rest of the array, which has to be copied, is then likely to be small, or to stay the same.
static bool sweeps_array(DoubleBuffering *a, const LoopChain *chain, const ArrayAccess *store) {
  int varying = 0;
  for (int level = 0; level < chain->count; level++) {
    const Op *loop = chain->loops[level];
    if (!is_control(a->t, for_lower(loop)) || !is_control(a->t, for_upper(loop)) || !value_equals(for_step(loop), 1))
      return false;
    varying += varies_by_step(a->t, for_lower(loop)) || varies_by_step(a->t, for_upper(loop));
  }
  int strided = 0;
  for (int i = a->has_channels; i < a->rank; i++) {
    const Linear *subscript = &store->reference.first[a->dims[i]];
    if (run_time_stride(a->t, access_index(store->op, a->dims[i])))
      strided++;
    else if (subscript->count != 1 || chain_find(chain, subscript->terms->value) < 0 ||
             !covers_most(a->r, loop_of_index(subscript->terms->value), subscript->terms->coefficient, a->array,
                          a->dims[i]))
      return false;
  }
  a->writes_vary |= strided;
  return varying == 2 * strided;
}

// Whether double buffering is legal

static bool store_is_injective(DoubleBuffering *a, const LoopChain *chain, ArrayAccess *store) {
  for (int level = 0; level < chain->count; level++)
    if (distances_are_carried(accesses_distances(&a->accesses, store, store, chain->loops[level]))) return false;
  return true;
}

// Whether the store meets no other store of its step, and no load that will read `now` after it.
static bool store_is_alone(DoubleBuffering *a, ArrayAccess *store) {
  Op *statement = statement_of(a, store);
  bool is_earlier = true, is_past_writers = false;
  VEC_EACH (use, a->uses) {
    ArrayAccess *other = *use;
    Op *own = statement_of(a, other);
    is_earlier &= other != store;
    if (is_past_writers && own != a->last_writer) break;
    is_past_writers = own == a->last_writer;
    bool reads_first = is_earlier && !access_writes(other) && (own != statement || accesses_are_equal(other, store));
    if (other != store && !reads_first && accesses_meet_in_one_trip(&a->accesses, store, other, a->t->loop))
      return false;
  }
  return true;
}

static bool stores_suit(DoubleBuffering *a) {
  VEC_EACH (use, a->uses) {
    if (!access_writes(*use)) continue;
    LoopChain chain = chain_of(statement_of(a, *use));
    if (!chain.count || (*use)->op->block != chain_body(&chain) || !sweeps_array(a, &chain, *use) ||
        !store_is_injective(a, &chain, *use) || !store_is_alone(a, *use))
      return false;
  }
  return true;
}

static bool fixes_index(const DoubleBuffering *a, const Value *index) {
  for (int dim = 0; dim < a->array->type->rank; dim++) {
    Linear rest = a->fixed[dim] ? linear_of(a->fixed[dim]) : linear_constant(0);
    bool is_fixed = linear_remove(&rest, index);
    FOR_EACH_TERM (term, &rest) is_fixed &= !op_defines_inside(block_parent(index->block), term->value);
    if (is_fixed) return true;
  }
  return false;
}

// The copies go over all but the fixed dimensions. If the threads of a loop around divide the array in another way,
// each would also copy the parts that the others are writing.
static bool owns_what_it_copies(const DoubleBuffering *a) {
  const Value *root = memref_root(a->array);
  if (!value_is_allocation(root) && func_is_concurrent(op_enclosing(a->t->loop, OP_FUNC))) return false;
  for (const Op *op = op_parent(a->t->loop); op; op = op_parent(op)) {
    if (value_is_allocation(root) && op_defines_inside(op, root)) break;
    if (op->kind != OP_PARALLEL && op != a->t->batch) continue;
    VEC_EACH (index, op_body(op)->arguments)
      if (!fixes_index(a, *index)) return false;
  }
  return true;
}

// Building the two buffers

static int64_t line_elements(const DoubleBuffering *a) {
  return CACHE_LINE_BYTES / type_bytes(a->array->type->element);
}

// The vectors of a row start at its first point that does not wrap round, so the margin puts that point at the start of
// a cache line.
static void choose_margin(DoubleBuffering *a) {
  int64_t wrapped = 0;
  VEC_EACH (use, a->uses) {
    const Op *remainder = find_remainder(a->t, access_index((*use)->op, a->dims[a->rank - 1]), 0);
    int64_t shift = remainder ? linear_of(op_lhs(remainder)).constant : 0;
    if (shift < 0 && shift > -line_elements(a)) wrapped = max_int(wrapped, -shift);
  }
  a->margin = wrapped ? line_elements(a) - wrapped : 0;
}

// The subscripts in `memref`, the array or a buffer, of `point`, which has an index for each dimension of a buffer.
static void build_subscripts(const DoubleBuffering *a, Builder *b, const Value *memref, Value *const *point,
                             Value **subscripts) {
  for (int dim = 0; memref == a->array && dim < memref->type->rank; dim++) subscripts[dim] = a->fixed[dim];
  for (int i = 0; i < a->rank; i++) subscripts[memref == a->array ? a->dims[i] : i] = point[i];
  if (memref != a->array) subscripts[a->rank - 1] = build_binary_int(b, OP_ADDI, point[a->rank - 1], a->margin);
}

// `to` and `from` are each the array or a buffer.
static void build_copy_nest(const DoubleBuffering *a, Builder *b, Value *to, Value *from, Value *const *sizes) {
  Value *zero = build_index(b, 0), *one = build_index(b, 1), *point[MAX_RANK], *subscripts[MAX_RANK];
  for (int i = a->has_channels; i < a->rank; i++)
    point[i] = for_index(build_for_begin(b, zero, sizes[i], one, NULL, 0));
  for (int channel = 0; channel < (a->has_channels ? a->array->type->sizes[a->dims[0]] : 1); channel++) {
    if (a->has_channels) point[0] = build_index(b, channel);
    build_subscripts(a, b, from, point, subscripts);
    Value *element = build_load(b, from, subscripts);
    build_subscripts(a, b, to, point, subscripts);
    element->op->is_in_bounds = build_store(b, element, to, subscripts)->is_in_bounds = true;
  }
  for (int i = a->has_channels; i < a->rank; i++) build_for_end(b, block_parent(b->block), NULL);
}

// No two stores meet, so they fill the buffer if they are as many as its elements. Otherwise `next` starts as a copy of
// `now`.
static void build_copy_of_rest(const DoubleBuffering *a, Builder *b, Value *const *buffers, Value *const *sizes) {
  Value *unwritten = build_index(b, 1);
  for (int i = 0; i < a->rank; i++) unwritten = build_binary(b, OP_MULI, unwritten, sizes[i]);
  VEC_EACH (use, a->uses) {
    if (!access_writes(*use)) continue;
    LoopChain chain = chain_of(statement_of(a, *use));
    Value *count = build_index(b, 1);
    for (int level = 0; level < chain.count; level++) {
      Value *lower = for_lower(chain.loops[level]),
            *end = build_binary(b, OP_MAXSI, for_upper(chain.loops[level]), lower);
      count = build_binary(b, OP_MULI, count, build_binary(b, OP_SUBI, end, lower));
    }
    unwritten = build_binary(b, OP_SUBI, unwritten, count);
  }
  Op *branch = build_if_begin(b, build_compare(b, CMPI_NE, unwritten, build_index(b, 0)), NULL, 0);
  op_set_attr(b->context, branch, MARK_RARE, attr_unit(b->context));
  build_copy_nest(a, b, buffers[1], buffers[0], sizes);
  build_if_end(b, branch, NULL);
}

// Has the loop carry the buffers, and swap them after each step. Replaces `buffers` by the arguments of its body.
static void carry_buffers(LoopRewriter *r, TimeLoop *t, Value **buffers) {
  for (int i = 0; i < 2; i++) {
    op_append_operand(r->context, r->arena, t->loop, buffers[i]);
    t->loop = op_append_result(r->context, r->arena, t->loop, buffers[i]->type);
  }
  op_set_attr(r->context, t->loop, MARK_UNSHARED, attr_unit(r->context));
  FOR_EACH_CHILD_BLOCK (block, t->loop) {
    for (int i = 0; i < 2; i++) {
      const char *name = buffers[i]->name;
      buffers[i] = block_add_argument(r->context, block, buffers[i]->type);
      buffers[i]->name = name;
    }
    bool swaps = block == step_body(t);
    op_append_operand(r->context, r->arena, block->last, buffers[swaps]);
    op_append_operand(r->context, r->arena, block->last, buffers[!swaps]);
  }
}

// Stores go to `next`, and so do the loads after the last statement that writes. The other loads read `now`.
static void redirect_uses(const DoubleBuffering *a, Value *const *buffers) {
  bool has_met_last_writer = false;
  VEC_EACH (use, a->uses) {
    Op *access = (*use)->op;
    bool is_in_last_writer = statement_of(a, *use) == a->last_writer, writes = access_writes(*use);
    has_met_last_writer |= is_in_last_writer;
    Value *buffer = buffers[writes || (has_met_last_writer && !is_in_last_writer)];
    Value *point[MAX_RANK], *subscripts[MAX_RANK];
    for (int i = 0; i < a->rank; i++) point[i] = access_index(access, a->dims[i]);
    Builder b = builder_before(a->r->context, access);
    build_subscripts(a, &b, buffer, point, subscripts);
    access_redirect(a->r->context, access, buffer, subscripts);
  }
}

// A fixed subscript is checked only where the loop uses it, which may be never. If it is out of bounds, the buffers are
// empty, so that nothing is copied.
static void build_buffer_sizes(const DoubleBuffering *a, Builder *b, Value **sizes) {
  Value *is_inside = build_bool(b, true);
  for (int dim = 0; dim < a->array->type->rank; dim++)
    if (a->fixed[dim])
      is_inside =
          build_binary(b, OP_ANDI, is_inside, build_compare(b, CMPI_ULT, a->fixed[dim], build_size(b, a->array, dim)));
  for (int i = 0; i < a->rank; i++) sizes[i] = build_size(b, a->array, a->dims[i]);
  sizes[a->has_channels] = build_select(b, is_inside, sizes[a->has_channels], build_index(b, 0));
}

static Value *build_buffer(const DoubleBuffering *a, Builder *b, Value *const *sizes, const char *suffix) {
  Value *padded[MAX_RANK];
  int64_t static_sizes[MAX_RANK];
  for (int i = 0; i < a->rank; i++) {
    padded[i] = sizes[i];
    if (a->margin && i == a->rank - 1) {
      Value *reach = build_binary_int(b, OP_ADDI, sizes[i], a->margin + line_elements(a) - 1);
      padded[i] = build_binary_int(b, OP_ANDI, reach, -line_elements(a));
    }
    if (!value_constant(padded[i], &static_sizes[i])) static_sizes[i] = DYNAMIC;
  }
  Value *buffer =
      build_uninitialized(b, type_memref(b->context, a->array->type->element, static_sizes, a->rank), padded);
  buffer->name = a->array->name ? arena_printf(b->context->arena, "%s.%s", a->array->name, suffix) : NULL;
  return buffer;
}

static void build_double_buffers(DoubleBuffering *a) {
  Context *context = a->r->context;
  Builder b = builder_before(context, a->t->loop);
  Value *sizes[MAX_RANK], *buffers[2];
  choose_margin(a);
  build_buffer_sizes(a, &b, sizes);
  for (int i = 0; i < 2; i++) buffers[i] = build_buffer(a, &b, sizes, i ? "next" : "now");
  build_copy_nest(a, &b, buffers[0], a->array, sizes);
  if (!a->writes_vary) build_copy_of_rest(a, &b, buffers, sizes);
  carry_buffers(a->r, a->t, buffers);
  b = builder_before(context, a->t->work);
  if (a->writes_vary) build_copy_of_rest(a, &b, buffers, sizes);
  redirect_uses(a, buffers);
  b = builder_after(context, a->t->loop);
  Value *finals = op_result(a->t->loop, a->t->loop->result_count - 2);
  build_copy_nest(a, &b, a->array, finals, sizes);
  for (int i = 0; i < 2; i++) build_simple(&b, OP_DEALLOC, (Value *[]){finals + i}, 1, NULL);
}

static void double_buffer_arrays(LoopRewriter *r, TimeLoop *t) {
  ArrayAccesses accesses;
  if (!accesses_find(r->arena, t->loop, &accesses)) return;
  Map is_judged = {.arena = r->arena};
  VEC_EACH (store, accesses.all) {
    if (!access_writes(store) || varies_by_step(t, store->memref) || map_get(&is_judged, store->memref)) continue;
    map_put(&is_judged, store->memref, store);
    DoubleBuffering a = {r, t, accesses, .array = store->memref};
    if (!find_uses(&a)) continue;
    lay_out(&a);
    bool pays = is_read_from_afar(&a) || (is_quicker_than_a_window(&a) && is_read_at_another_plane(&a));
    if (pays && a.rank > a.has_channels && owns_what_it_copies(&a) && stores_suit(&a)) build_double_buffers(&a);
  }
}

// Specialising short rows. Where the innermost extent is also the stride of the next loop, and doubles or halves from
// step to step, some steps have too few points there to fill a vector. With that extent a constant, their subscripts
// are affine, and the next loop can be vectorised.
//   for p { for q in 0..span { Y[2 * span * p + q] = … } }
//   →  if span == 1 { for p { Y[2 * p] = … } } else if span == 2 { … } else if span == 4 { … } else { as before }

enum { LONGEST_SHORT_ROW = 4, MAX_SPECIALIZED_OPS = 320 };

// An innermost loop that runs `size / divisor` times.
typedef struct {
  Value *size;
  Scalar divisor;
} ShortRow;

static bool find_row(const TimeLoop *t, const Op *access, ShortRow *row) {
  const Op *loop = op_parent(access);
  *row = (ShortRow){loop->kind == OP_FOR && value_equals(for_lower(loop), 0) ? for_upper(loop) : NULL, 1};
  if (!row->size || !varies_by_step(t, row->size) || !is_control(t, row->size) || op_holds(loop, OP_FOR)) return false;
  const Op *quotient = row->size->op;
  bool divides = quotient && (quotient->kind == OP_DIVSI || quotient->kind == OP_FLOORDIVSI);
  Scalar divisor;
  if (divides && value_constant(op_rhs(quotient), &divisor) && divisor > 0 && divisor <= INT8_MAX)
    *row = (ShortRow){op_lhs(quotient), divisor};
  for (int dim = 0; dim < access_memref(access)->type->rank; dim++) {
    Value *stride = run_time_stride(t, access_index(access, dim));
    Linear sum = stride ? linear_of(stride) : linear_constant(0), size = linear_of(row->size);
    if (sum.count == 1 && size.count == 1 && sum.terms->value == size.terms->value) return true;
  }
  return false;
}

// Whether the work is small, and the loop carries none of its results.
static bool work_may_be_copied(const TimeLoop *t) {
  int count = 0;
  for (Op *op = t->work; op->next; op = op->next) {
    WALK_OPS_FROM (inner, op) count += !op_only_checks(op);
    for (int i = 0; i < op->result_count; i++)
      FOR_EACH_USE (use, op_result(op, i))
        if (use->owner == step_body(t)->last) return false;
  }
  return count <= MAX_SPECIALIZED_OPS;
}

static void build_work_for(Builder *b, Arena *arena, OpList ops, Value *size, Value *constant) {
  Map copies = {.arena = arena};
  map_put(&copies, size, constant);
  VEC_EACH (op, ops)
    if (*op != size->op) build_clone(b, *op, &copies);
}

static void specialize_short_rows(LoopRewriter *r, const TimeLoop *t) {
  OpList stores = op_collect(r->arena, t->loop, OP_STORE);
  ShortRow row;
  while (stores.count && !find_row(t, VEC_LAST(stores), &row)) stores.count--;
  if (!stores.count || !work_may_be_copied(t)) return;
  OpList copied = {0}, work = {0}; // `copied` has the control too, which may fold once the size is a constant.
  FOR_EACH_OP (op, step_body(t)) {
    if (op->next && (work.count || op == t->work)) VEC_PUSH(r->arena, &work, op);
    if (op->next && (work.count || !op->region_count)) VEC_PUSH(r->arena, &copied, op);
  }
  Builder b = builder_at_end(r->context, step_body(t), t->loop->loc);
  for (int64_t length = 1; length <= LONGEST_SHORT_ROW; length *= 2) {
    Value *size = build_index(&b, length * row.divisor);
    Op *branch = build_if_begin(&b, build_compare(&b, CMPI_EQ, row.size, size), NULL, 0);
    build_work_for(&b, r->arena, copied, row.size, size);
    build_else(&b, branch, NULL);
  }
  VEC_EACH (op, work) op_move(*op, b.block, NULL);
  while (b.block != step_body(t)) build_if_end(&b, block_parent(b.block), NULL);
}

// Finding the time loops

// Moves the control to the top of the body.
static TimeLoop gather_control(Op *loop) {
  TimeLoop t = {.loop = loop};
  t.work = step_body(&t)->first;
  FOR_EACH_OP (op, step_body(&t)) {
    bool joins = op_has(op, ELEMENTWISE) || op->kind == OP_CONSTANT;
    for (int i = 0; joins && i < op->operand_count; i++) joins = is_control(&t, op_operand(op, i));
    if (joins && op == t.work)
      t.work = op->next;
    else if (joins)
      op_move(op, op->block, t.work);
  }
  return t;
}

// Whether `loop` is a time loop: a plain loop that writes, and does so only in its inner loops.
static bool is_time_loop(const Op *loop) {
  enum { MAX_BODY_OPS = 1024 }; // Most are the arithmetic of hoisted checks.
  if ((loop->kind != OP_FOR && loop->kind != OP_WHILE) || !nest_is_plain(loop)) return false;
  int count = 0;
  FOR_EACH_CHILD_BLOCK (block, loop)
    FOR_EACH_OP (op, block)
      if (++count > MAX_BODY_OPS ||
          (op_writes(op) && (block->last->kind != OP_YIELD || (op->kind != OP_FOR && op->kind != OP_DEALLOC))))
        return false;
  return op_writes(loop);
}

// Whether `op` is a remainder, or a product of two variables.
static bool is_irregular(const Op *op) {
  return op->kind == OP_REMSI || op->kind == OP_REMUI ||
         (op->kind == OP_MULI && linear_of(op->results).terms->value == op->results);
}

static bool stores_to_volume(const Op *op) { return op->kind == OP_STORE && access_memref(op)->type->rank > 2; }
static bool hinders_pipeline(const Op *op) { return is_irregular(op) || stores_to_volume(op); }

static bool may_gain(LoopRewriter *r, Op *loop) {
  return ops_where(r->arena, loop, hinders_pipeline).count ||
         find_ensemble(r, &(TimeLoop){.loop = loop}, &(ArrayAccesses){0});
}

bool reshape_time_loops(LoopRewriter *r, Op *function) {
  OpList loops = {0};
  for (Op *op = walk_next(function, function); op;
       op = op_allows_raising(op) ? walk_next(function, op) : walk_skip(function, op))
    if (op_allows_raising(op) && is_time_loop(op) && may_gain(r, op)) VEC_PUSH(r->arena, &loops, op);
  bool has_any = loops.count;
  while (loops.count) {
    Op *loop = VEC_POP(&loops);
    if (!loop->block || !is_time_loop(loop)) continue; // One inside it has been reshaped.
    TimeLoop t = gather_control(loop);
    if (block_ensemble(r, &t)) continue;
    separate_channels(r, &t);
    if (ops_where(r->arena, loop, is_irregular).count) hoist_batch(r, &t);
    // A loop around this one is no longer plain once this one carries buffers, so it must be tested now.
    Op *batch = op_enclosing(loop, OP_PARALLEL) ? NULL : op_enclosing(loop, OP_FOR);
    if (batch && loop_is_plain(batch) && loop_may_take_threads(r->arena, batch)) t.batch = batch;
    double_buffer_arrays(r, &t);
    if (t.batch && t.loop != loop) share_among_threads(r->context, batch, false);
    specialize_short_rows(r, &t);
  }
  return has_any;
}
