// Blocks steps that each update every row from itself and from one pivot row, as in Floyd-Warshall. The block's pivot
// rows take its steps first, and save what the other rows will need. Each other row then takes all the steps while it
// is in the cache, on any thread, so the threads synchronise once for each block.
//   for k { p[j] = D[k, j];  for i { D[i, j] = f(D[i, j], p[j]) } }
//   →  for b step 8 { for k in the block { p[k - b, j] = D[k, j];  for i in the block { … } }
//                     parallel i outside it { for k in the block { D[i, j] = f(D[i, j], p[k - b, j]) } } }
#include "lowering/recurrences/nests.h"

enum { BLOCK_STEPS = 8, MAX_RECOMPUTED_DEPTH = 16 };

typedef struct {
  const Restructuring *pass;
  Op *steps;
  PlainAccesses accesses;
  OpList row_nests; // The loops over rows. The other ops of a step serve the pivot.
  Map row_dims;     // By memref: the dimension that tells its rows apart, counted from 1.
  ValueList arrays; // The arrays that are allocated around the blocks.
  Map saved;        // By a scalar of the step: the array that has it for each step of a block.
  Op *blocks;
  OpList scalars; // For each temporary with an element for each row, the array for the rows of a block.
  Value *top;     // The row that the first element of those arrays stands for.
} Elimination;

static Op *statement_of(const Elimination *e, Op *op) {
  while (op_parent(op) != e->steps) op = op_parent(op);
  return op;
}

static bool is_row_nest(const Elimination *e, const Op *statement) {
  VEC_EACH (nest, e->row_nests)
    if (*nest == statement) return true;
  return false;
}

static bool is_index_of(const Op *loop, const Linear *subscript) {
  Linear index = linear_variable(for_index(loop));
  return linear_equals(subscript, &index);
}

static int dim_indexed_by(const Op *loop, const PlainAccess *access) {
  for (int dim = 0; dim < access->rank; dim++)
    if (is_index_of(loop, &access->at[dim])) return dim;
  return -1;
}

// Whether `memref` is a vector that the step allocates, and that only row nests use, all at one offset from their
// index.
static bool is_row_temporary(const Elimination *e, const Value *memref) {
  Linear first;
  int count = 0;
  if (memref->type->rank != 1 || value_block(memref) != op_body(e->steps)) return false;
  VEC_EACH (access, e->accesses) {
    if (access->memref != memref) continue;
    const Op *nest = statement_of(e, access->op);
    Linear start = *access->at;
    if (!is_row_nest(e, nest) || linear_remove(&start, for_index(nest)) != 1 || !sum_is_invariant(nest, &start) ||
        (count++ && !linear_equals(&start, &first)))
      return false;
    first = start;
  }
  return count;
}

// Whether the access goes to the row that is the index of `loop`.
static bool is_in_row(const Elimination *e, const PlainAccess *access, const Op *loop) {
  int64_t dim = map_get_int(&e->row_dims, access->memref) - 1;
  return dim >= 0 && is_index_of(loop, &access->at[dim]);
}

// Finds the nests that run over the rows of `matrix`. Whatever else they store must have rows too. Returns false if the
// matrix has no pivot row.
static bool find_row_nests(Elimination *e, const Value *matrix) {
  bool has_pivot = false;
  VEC_EACH (access, e->accesses) {
    Op *nest = statement_of(e, access->op);
    if (access->memref != matrix) continue;
    has_pivot |= is_in_row(e, access, e->steps);
    if (!is_counted_loop(nest) || !is_in_row(e, access, nest) || is_row_nest(e, nest)) continue;
    if (nest->result_count || !bounds_follow_index(nest, e->steps) || (op_effects(nest) & ALLOCATES)) return false;
    VEC_PUSH(e->pass->arena, &e->row_nests, nest);
  }
  VEC_EACH (store, e->accesses) {
    const Op *nest = statement_of(e, store->op);
    if (!store->writes || !is_row_nest(e, nest) || is_row_temporary(e, store->memref)) continue;
    if (op_defines_inside(e->steps, store->memref)) return false;
    if (!map_get(&e->row_dims, store->memref))
      map_put_int(&e->row_dims, store->memref, dim_indexed_by(nest, store) + 1);
    if (!is_in_row(e, store, nest) || !memref_is_one_to_one(store->memref)) return false;
  }
  return has_pivot;
}

static bool rows_follow_pivot(const Elimination *e) {
  VEC_EACH (nest, e->row_nests) {
    int64_t distance;
    if (!value_distance(for_index(e->steps), for_lower(*nest), &distance) || distance < 1) return false;
  }
  return true;
}

// Whether a load of a row nest still finds the same value once the pivot rows have taken all the steps of the block.
static bool stays_as_read(const Elimination *e, const PlainAccess *load) {
  bool is_local = op_defines_inside(e->steps, load->memref), has_rows = map_get(&e->row_dims, load->memref);
  VEC_EACH (store, e->accesses) {
    if (!may_conflict(load, store)) continue;
    bool serves_pivot = !is_row_nest(e, statement_of(e, store->op));
    if (store->memref != load->memref || (serves_pivot && store > load) || is_local == has_rows) return false;
    if (has_rows && (!is_in_row(e, load, e->steps) || !rows_follow_pivot(e))) return false;
  }
  return true;
}

static bool skips_pivot(const Elimination *e, const Op *nest) {
  int64_t distance;
  return (value_distance(for_index(e->steps), for_lower(nest), &distance) && distance > 0) ||
         (value_distance(for_index(e->steps), for_upper(nest), &distance) && distance <= 0);
}

// Whether a load of a row nest reads the pivot row, which will change, but not within that nest.
static bool needs_copy(const Elimination *e, const PlainAccess *load) {
  const Op *nest = statement_of(e, load->op);
  return is_row_nest(e, nest) && !load->writes && load->rank == 2 && map_get_int(&e->row_dims, load->memref) == 1 &&
         is_in_row(e, load, e->steps) && skips_pivot(e, nest) && !stays_as_read(e, load);
}

static bool keeps_to_its_row(const Elimination *e, const PlainAccess *access) {
  const Op *statement = statement_of(e, access->op);
  if (is_row_temporary(e, access->memref)) return true;
  VEC_EACH (other, e->accesses)
    if (may_conflict(access, other) && other->memref != access->memref) return false;
  if (is_row_nest(e, statement))
    return is_in_row(e, access, statement) || stays_as_read(e, access) || needs_copy(e, access);
  return !map_get(&e->row_dims, access->memref) || is_in_row(e, access, e->steps);
}

static bool is_used_by_rows(const Elimination *e, const Value *value) {
  FOR_EACH_USE (use, value)
    if (is_row_nest(e, statement_of(e, use->owner))) return true;
  return false;
}

static bool is_shared_temporary(const Elimination *e, const Op *op) {
  return (op->kind == OP_ALLOC || op->kind == OP_ALLOCA) && is_used_by_rows(e, op->results);
}

// Whether each temporary that the row nests use can be allocated outside the loop over steps.
static bool temporaries_can_move(const Elimination *e) {
  FOR_EACH_OP (op, op_body(e->steps)) {
    if (!is_shared_temporary(e, op)) continue;
    for (int i = 0; i < op->operand_count && !is_row_temporary(e, op->results); i++)
      if (op_defines_inside(e->steps, op_operand(op, i))) return false;
    FOR_EACH_USE (use, op->results)
      if (use->owner->kind == OP_DIM) return false;
    if (op->results->type->strides || op->results->type->rank == MAX_RANK) return false;
  }
  return true;
}

// Rewriting

// Accesses are checked only where they run, so the row may not exist, and the copy is guarded.
static Value *copy_pivot_row(const Elimination *e, Op *nest, Value *matrix) {
  Builder outside = builder_before(e->pass->context, e->steps), b = builder_before(outside.context, nest);
  Value *columns = build_dim(&outside, matrix, 1), *step = for_index(e->steps);
  const Type *type = type_memref(b.context, matrix->type->element, (int64_t[]){DYNAMIC}, 1);
  Value *row = build_alloc(&b, OP_ALLOC, type, &columns);
  row->name = "pivot";
  Op *exists = build_if_begin(&b, build_compare(&b, CMPI_ULT, step, build_dim(&outside, matrix, 0)), NULL, 0);
  Op *copy = build_loop_begin(&b, (Interval){build_index(&outside, 0), columns}, "j");
  Value *column = for_index(copy), *element = build_load(&b, matrix, (Value *[]){step, column});
  element->op->is_in_bounds = build_store(&b, element, row, &column)->is_in_bounds = true;
  build_for_end(&b, copy, NULL);
  build_if_end(&b, exists, NULL);
  return row;
}

static void read_copies_of_pivot(Elimination *e) {
  VEC_EACH (nest, e->row_nests) {
    Map rows = {.arena = e->pass->arena};
    VEC_EACH (load, e->accesses) {
      if (!op_contains(*nest, load->op) || !needs_copy(e, load)) continue;
      if (!map_get(&rows, load->memref)) map_put(&rows, load->memref, copy_pivot_row(e, *nest, load->memref));
      Value *column = access_index(load->op, 1);
      access_redirect(e->pass->context, load->op, map_get(&rows, load->memref), &column);
    }
  }
}

// Allocates an array with an entry for each step of a block. An entry has the shape that `like` allocates, or is a
// scalar if that is null. Without steps the program allocates nothing, so its sizes may then be negative.
static Value *allocate_per_step(Elimination *e, const Type *element, const Op *like) {
  Builder b = builder_before(e->pass->context, e->blocks);
  int64_t shape[MAX_RANK] = {BLOCK_STEPS};
  int rank = 1;
  for (int dim = 0; like && dim < like->results->type->rank; dim++) shape[rank++] = like->results->type->sizes[dim];
  Value **sizes = like ? op_operand_values(e->pass->arena, like, 0) : NULL;
  for (int i = 0; like && i < like->operand_count; i++) {
    if (value_is_nonnegative(sizes[i])) continue;
    Value *has_steps = build_compare(&b, CMPI_SLT, for_lower(e->blocks), for_upper(e->blocks));
    sizes[i] = build_select(&b, has_steps, sizes[i], build_index(&b, 0));
  }
  Value *array = build_alloc(&b, OP_ALLOC, type_memref(b.context, element, shape, rank), sizes);
  array->name = like ? like->results->name : "pivots";
  VEC_PUSH(e->pass->arena, &e->arrays, array);
  return array;
}

static Value *build_step_in_block(Builder *b, const Elimination *e, Value *step) {
  return build_binary(b, OP_SUBI, step, for_index(e->blocks));
}

static void shrink_temporary(Elimination *e, Op *alloc) {
  Builder b = builder_before(e->pass->context, e->steps);
  const Type *type = type_memref(b.context, alloc->results->type->element, (int64_t[]){BLOCK_STEPS}, 1);
  Value *array = build_alloc(&b, OP_ALLOCA, type, NULL);
  array->name = alloc->results->name;
  VEC_PUSH(e->pass->arena, &e->scalars, array->op);
  FOR_EACH_USE (use, alloc->results) {
    if (use->owner->kind == OP_DEALLOC) {
      op_erase(use->owner);
      continue;
    }
    b = builder_before(b.context, use->owner);
    use_set(access_index_use(use->owner, 0), build_binary(&b, OP_SUBI, for_index(statement_of(e, use->owner)), e->top));
    use_set(use, array);
  }
  op_erase(alloc);
}

static void move_temporary(Elimination *e, Op *alloc) {
  Value *array = allocate_per_step(e, alloc->results->type->element, alloc);
  FOR_EACH_USE (use, alloc->results) {
    Op *user = use->owner;
    if (user->kind == OP_DEALLOC) {
      op_erase(user);
      continue;
    }
    Builder b = builder_before(e->pass->context, user);
    Value *indices[MAX_RANK] = {build_step_in_block(&b, e, for_index(e->steps))};
    for (int dim = 0; dim < alloc->results->type->rank; dim++) indices[1 + dim] = access_index(user, dim);
    access_redirect(b.context, user, array, indices);
  }
  op_erase(alloc);
}

// Makes a value of the step available in `copies`. Integer arithmetic is repeated; any other value is saved when the
// pivot rows compute it.
static void provide(Builder *b, Elimination *e, Value *value, Map *copies, int depth) {
  if (value_block(value) != op_body(e->steps) || map_get(copies, value)) return;
  const Op *op = value->op;
  if (op && op_has(op, ELEMENTWISE) && !op_effects(op) && type_is_integer(value->type) &&
      depth < MAX_RECOMPUTED_DEPTH) {
    for (int i = 0; i < op->operand_count; i++) provide(b, e, op_operand(op, i), copies, depth + 1);
    build_clone(b, op, copies);
    return;
  }
  if (!map_get(&e->saved, value)) {
    map_put(&e->saved, value, allocate_per_step(e, value->type, NULL));
    Builder end = builder_before(b->context, for_yield(e->steps));
    Value *slot = build_step_in_block(&end, e, for_index(e->steps));
    build_store(&end, value, map_get(&e->saved, value), &slot)->is_in_bounds = true;
  }
  Value *slot = build_step_in_block(b, e, value_copy(copies, for_index(e->steps)));
  Value *kept = build_load(b, map_get(&e->saved, value), &slot);
  kept->op->is_in_bounds = true;
  map_put(copies, value, kept);
}

static Value *build_is_within(Builder *b, Value *index, Interval interval) {
  Value *has_begun = build_compare(b, CMPI_SGE, index, interval.first);
  return build_binary(b, OP_ANDI, has_begun, build_compare(b, CMPI_SLT, index, interval.end));
}

static void build_row(Builder *b, Elimination *e, Value *row, Interval block) {
  Op *steps = build_loop_begin(b, block, for_index(e->steps)->name);
  Map copies = {.arena = e->pass->arena};
  map_put(&copies, for_index(e->steps), for_index(steps));
  map_put(&copies, e->top, row);
  VEC_EACH (scalar, e->scalars) build_clone(b, *scalar, &copies);
  VEC_EACH (nest, e->row_nests) {
    WALK_OPS (op, *nest)
      for (int i = 0; i < op->operand_count; i++) provide(b, e, op_operand(op, i), &copies, 0);
    Interval rows = build_bounds_at(b, *nest, e->steps, for_index(steps));
    Op *branch = build_if_begin(b, build_is_within(b, row, rows), NULL, 0);
    map_put(&copies, for_index(*nest), row);
    build_block_copy(b, op_body(*nest), &copies);
    build_if_end(b, branch, NULL);
  }
  build_for_end(b, steps, NULL);
}

static void build_other_rows(Builder *b, Elimination *e, Interval block) {
  Value *last = build_binary_int(b, OP_ADDI, block.end, -1), *one = build_index(b, 1);
  Interval rows = {0};
  VEC_EACH (nest, e->row_nests) {
    rows = build_union(b, rows, build_bounds_at(b, *nest, e->steps, block.first));
    rows = build_union(b, rows, build_bounds_at(b, *nest, e->steps, last));
  }
  Op *others = build_parallel_begin(b, &rows.first, &rows.end, &one, 1);
  Value *row = block_argument(op_body(others), 0);
  row->name = for_index(e->row_nests.items[0])->name;
  Op *branch = build_if_begin(b, build_binary_int(b, OP_XORI, build_is_within(b, row, block), -1), NULL, 0);
  build_row(b, e, row, block);
  build_if_end(b, branch, NULL);
  build_parallel_end(b, others);
}

// Gives the temporaries that the row nests use room for a whole block.
static void keep_temporaries_for_block(Elimination *e) {
  Context *context = e->pass->context;
  OpList temporaries = {0};
  FOR_EACH_OP (op, op_body(e->steps))
    if (is_shared_temporary(e, op)) VEC_PUSH(e->pass->arena, &temporaries, op);
  Builder before = builder_before(context, e->steps);
  // An addition of 0 that is not folded, so that `top` is a value of its own, which `build_row` can replace.
  Value *operands[] = {for_index(e->blocks), build_index(&before, 0)};
  e->top = build_simple(&before, OP_ADDI, operands, 2, type_index(context))->results;
  OpList with_rows = {0};
  VEC_EACH (alloc, temporaries)
    if (is_row_temporary(e, (*alloc)->results)) VEC_PUSH(e->pass->arena, &with_rows, *alloc);
  VEC_EACH (alloc, with_rows) shrink_temporary(e, *alloc);
  VEC_EACH (alloc, temporaries)
    if ((*alloc)->block) move_temporary(e, *alloc);
}

static Op *rewrite(Elimination *e) {
  read_copies_of_pivot(e);
  Builder b = builder_before(e->pass->context, e->steps);
  e->blocks = loop_begin_blocks(&b, e->pass->arena, e->steps, build_index(&b, BLOCK_STEPS));
  for_index(e->blocks)->name = for_index(e->steps)->name;
  keep_temporaries_for_block(e);
  Interval block = {for_lower(e->steps), for_upper(e->steps)};
  build_other_rows(&b, e, block);
  build_for_end(&b, e->blocks, op_result_values(e->pass->arena, e->steps));
  VEC_EACH (array, e->arrays) build_simple(&b, OP_DEALLOC, array, 1, NULL);
  VEC_EACH (nest, e->row_nests) {
    Builder before = builder_before(b.context, *nest);
    use_set(for_lower_use((*nest)), build_binary(&before, OP_MAXSI, for_lower(*nest), block.first));
    use_set(for_upper_use((*nest)), build_binary(&before, OP_MINSI, for_upper(*nest), block.end));
  }
  return e->blocks;
}

Op *block_pivots(const Restructuring *pass, Op *loop) {
  Op *rows = op_enclosing(loop, OP_FOR), *steps = is_counted_loop(rows) ? op_parent(rows) : NULL;
  if (!is_counted_loop(steps)) return NULL;
  Elimination e = {pass, steps, .row_dims = {.arena = pass->arena}, .saved = {.arena = pass->arena}};
  Linear count = for_extent(steps);
  if (linear_max(&count) <= BLOCK_STEPS || !nest_accesses(pass->arena, steps, &e.accesses)) return NULL;
  const PlainAccess *update = NULL;
  VEC_EACH (store, e.accesses)
    if (store->writes && op_contains(loop, store->op) && store->rank > 1 && is_index_of(rows, &store->at[0]))
      update = store;
  if (!update || op_defines_inside(steps, update->memref)) return NULL;
  map_put_int(&e.row_dims, update->memref, 1);
  if (!find_row_nests(&e, update->memref) || !temporaries_can_move(&e)) return NULL;
  VEC_EACH (access, e.accesses)
    if (!keeps_to_its_row(&e, access)) return NULL;
  return rewrite(&e);
}
