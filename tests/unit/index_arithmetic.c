// The answers of sair/index about random loop nests, against running them. Bytes make sums wrap round all the time.
#include "sair/analysis/analysis.h"
#include "tests/unit/fixture.h"

enum { MAX_VALUES = 256, MAX_VISITS = 4096, RANK = 2 };

typedef struct {
  Builder b;
  unsigned seed;
  const Type *type;
  Op *function;
  int count;
  Value *in_scope[MAX_VALUES];
  Scalar values[MAX_VALUES]; // By id, in the run.
  Range seen[MAX_VALUES];
} Nest;

static int pick(Nest *nest, int least, int greatest) { return least + random_below(&nest->seed, greatest - least + 1); }
static Value *number(Nest *nest, int least, int greatest) {
  return build_constant(&nest->b, nest->type, pick(nest, least, greatest));
}
static Value *any_value(Nest *nest) {
  return pick(nest, 0, 3) ? nest->in_scope[pick(nest, 0, nest->count - 1)] : number(nest, -5, 9);
}
static Value *remember(Nest *nest, Value *value) { return nest->in_scope[nest->count++] = value; }

// With one parameter.
static void nest_begin(Nest *nest, Context *context, const Type *type, unsigned seed) {
  *nest = (Nest){
      .seed = seed, .type = type, .function = op_create(context, &(OpState){.kind = OP_FUNC, .region_count = 1})};
  nest->b = (Builder){.context = context, .block = block_append(context, nest->function->regions)};
  remember(nest, block_add_argument(context, nest->b.block, type));
}

static Value *random_condition(Nest *nest) {
  Value *left = any_value(nest), *right = any_value(nest);
  Value *condition = build_compare(&nest->b, pick(nest, CMPI_EQ, CMPI_UGE), left, right);
  return pick(nest, 0, 3)
             ? condition
             : build_binary(&nest->b, pick(nest, 0, 1) ? OP_ANDI : OP_ORI, condition, random_condition(nest));
}

static Value *random_result(Nest *nest) {
  static const OpKind binary[] = {OP_ADDI,  OP_ADDI,  OP_SUBI,  OP_SUBI, OP_MULI,  OP_MINSI,
                                  OP_MAXSI, OP_MINUI, OP_MAXUI, OP_ANDI, OP_REMSI, OP_REMUI};
  static const OpKind by_constant[] = {OP_MULI,  OP_SHLI,       OP_SHRSI,     OP_SHRUI, OP_DIVSI,
                                       OP_DIVUI, OP_FLOORDIVSI, OP_CEILDIVSI, OP_REMSI, OP_REMUI};
  Value *left = any_value(nest), *right = any_value(nest);
  switch (pick(nest, 0, 9)) {
  case 0: return build_select(&nest->b, random_condition(nest), left, right);
  case 1: {
    Value *wide = build_cast(&nest->b, pick(nest, 0, 1) ? OP_EXTSI : OP_EXTUI, left, type_integer(nest->b.context, 16));
    return build_cast(&nest->b, OP_TRUNCI, build_binary_int(&nest->b, OP_FLOORDIVSI, wide, pick(nest, 1, 3)),
                      nest->type);
  }
  case 2:
  case 3:
    return build_binary_int(&nest->b, by_constant[pick(nest, 0, COUNT_OF(by_constant) - 1)], left, pick(nest, 1, 7));
  default: return build_binary(&nest->b, binary[pick(nest, 0, COUNT_OF(binary) - 1)], left, right);
  }
}

static void add_level(Nest *nest, int loops_left, int branches_left) {
  for (int i = pick(nest, 1, 3); i > 0; i--) remember(nest, random_result(nest));
  if (!loops_left && !branches_left) return;
  if (pick(nest, 1, loops_left + branches_left) <= loops_left) {
    Value *lower = any_value(nest), *upper = any_value(nest);
    Op *loop = build_for_begin(&nest->b, lower, upper, number(nest, 1, 5), NULL, 0);
    remember(nest, for_index(loop));
    add_level(nest, loops_left - 1, branches_left);
    build_for_end(&nest->b, loop, NULL);
    return;
  }
  Op *branch = build_if_begin(&nest->b, random_condition(nest), NULL, 0);
  if (pick(nest, 0, 1)) build_else(&nest->b, branch, NULL);
  add_level(nest, loops_left, branches_left - 1);
  build_if_end(&nest->b, branch, NULL);
}

static Scalar operand_value(const Nest *nest, const Op *op, int index) {
  return nest->values[op_operand(op, index)->id];
}

static void observe(Nest *nest, const Value *value, Scalar bits) {
  nest->values[value->id] = bits;
  Range *seen = &nest->seen[value->id];
  *seen = (Range){min_int(seen->least, bits), max_int(seen->greatest, bits)};
}

static bool evaluate(const Nest *nest, const Op *op, Scalar *result) {
  if (value_constant(op->results, result)) return true;
  Scalar operands[3] = {0};
  for (int i = 0; i < op->operand_count; i++) operands[i] = operand_value(nest, op, i);
  Calculation calculation = {op->kind, compare_predicate(op), op_operand(op, op->operand_count - 1)->type,
                             op->results->type};
  return calculation_evaluate(&calculation, operands, result);
}

// Calls `visit` at each store. A division by zero ends the block.
static void run_block(Nest *nest, const Block *block, void (*visit)(const Nest *, const Op *, void *), void *visitor) {
  for (const Op *op = block ? block->first : NULL; op && !op_has(op, TERMINATOR); op = op->next) {
    Scalar result;
    if (op->kind == OP_IF) {
      run_block(nest, operand_value(nest, op, 0) ? if_then(op) : if_else(op), visit, visitor);
    } else if (op->kind == OP_FOR) {
      for (Scalar i = operand_value(nest, op, 0); i < operand_value(nest, op, 1); i += operand_value(nest, op, 2)) {
        observe(nest, for_index(op), i);
        run_block(nest, op_body(op), visit, visitor);
      }
    } else if (op->kind == OP_STORE) {
      visit(nest, op, visitor);
    } else if (op->kind != OP_ALLOCA) {
      if (!evaluate(nest, op, &result)) return;
      observe(nest, op->results, result);
    }
  }
}

static void number_values(Nest *nest) {
  assert_in_range(op_number(nest->function).values, 0, MAX_VALUES);
  for (int id = 0; id < MAX_VALUES; id++) nest->seen[id] = (Range){INT64_MAX, INT64_MIN};
}

static bool range_holds(Range outer, Range inner) {
  return outer.least <= inner.least && inner.greatest <= outer.greatest;
}

static void a_range_holds_every_value_that_occurs(void **state) {
  int judged = 0, tight = 0;
  for (unsigned seed = 0; seed < 1500; seed++) {
    Nest nest;
    nest_begin(&nest, *state, type_integer(*state, 8), seed);
    add_level(&nest, 2, (int)seed % 3);
    number_values(&nest);
    for (int parameter = -128; parameter < 128; parameter += seed % 8 ? 17 : 1) {
      observe(&nest, nest.in_scope[0], parameter);
      run_block(&nest, op_body(nest.function), NULL, NULL);
    }
    WALK_OPS (op, nest.function) {
      if (!op->result_count || op->kind == OP_CONSTANT || op->kind == OP_CMPI ||
          range_is_empty(nest.seen[op->results->id]))
        continue;
      Inequalities facts;
      IndexSpace space = space_at(op, &facts);
      Linear value = linear_variable(op->results);
      Range seen = nest.seen[op->results->id], direct = range_of(&space, &value);
      if (!range_holds(direct, seen) || (seed % 16 == 0 && !range_holds(exact_range(&space, &value), seen)))
        fail_msg("seed %u: a result of %s leaves its range", seed, op->name);
      judged += seed % 8 == 0;
      tight += seed % 8 == 0 && range_holds(seen, direct);
    }
  }
  assert_true(tight > judged / 3);
}

// Dependences

typedef struct {
  int count;
  struct Visit {
    const Op *access;
    Scalar iteration, element[RANK];
  } items[MAX_VISITS];
  const Value *index;
} Visits;

static void record_visit(const Nest *nest, const Op *access, void *visitor) {
  Visits *visits = visitor;
  struct Visit visit = {access, nest->values[visits->index->id], {0}};
  for (int dim = 0; dim < RANK; dim++)
    if ((visit.element[dim] = nest->values[access_index(access, dim)->id]) < 0) return;
  assert_in_range(visits->count, 0, MAX_VISITS - 1);
  visits->items[visits->count++] = visit;
}

static Value *random_subscript(Nest *nest) {
  Value *sum = number(nest, 0, 12);
  for (int i = 1; i < nest->count; i++) {
    Value *term = build_binary_int(&nest->b, OP_MULI, nest->in_scope[i], pick(nest, 0, 1) ? pick(nest, -1, 3) : 0);
    sum = build_binary(&nest->b, OP_ADDI, sum, term);
  }
  return pick(nest, 0, 7) ? sum : build_binary_int(&nest->b, OP_FLOORDIVSI, sum, 2);
}

// In a loop of its own, which may be a triangle's row.
static Op *add_access(Nest *nest, Value *array) {
  Value *lower = pick(nest, 0, 2) ? number(nest, 0, 0) : nest->in_scope[1];
  Value *upper = pick(nest, 0, 2) ? number(nest, 1, 9) : nest->in_scope[1], *indices[RANK];
  Op *loop = build_for_begin(&nest->b, lower, upper, number(nest, 1, 2), NULL, 0);
  remember(nest, for_index(loop));
  for (int dim = 0; dim < RANK; dim++) indices[dim] = random_subscript(nest);
  Op *access = build_store(&nest->b, lower, array, indices);
  build_for_end(&nest->b, loop, NULL);
  nest->count--;
  return access;
}

static Range distances_seen(const Visits *visits, const Op *from, const Op *to) {
  Range seen = {INT64_MAX, INT64_MIN};
  for (const struct Visit *a = visits->items; a < visits->items + visits->count; a++)
    for (const struct Visit *b = visits->items; a->access == from && b < visits->items + visits->count; b++)
      if (b->access == to && a->element[0] == b->element[0] && a->element[1] == b->element[1])
        seen = (Range){min_int(seen.least, b->iteration - a->iteration),
                       max_int(seen.greatest, b->iteration - a->iteration)};
  return seen;
}

static bool is_carried(Range distances) {
  return !range_is_empty(distances) && (distances.least || distances.greatest);
}

static void dependences_are_those_that_occur(void **state) {
  static Visits visits;
  Context *context = *state;
  int carried = 0;
  for (unsigned seed = 0; seed < 300; seed++) {
    Nest nest;
    nest_begin(&nest, context, type_index(context), seed);
    Value *array = build_alloc(&nest.b, OP_ALLOCA, type_memref(context, nest.type, (int64_t[]){99, 99}, RANK), NULL);
    Value *lower = number(&nest, 0, 2), *upper = number(&nest, 3, 9);
    Op *loop = build_for_begin(&nest.b, lower, upper, number(&nest, 1, 2), NULL, 0), *accesses[2];
    remember(&nest, for_index(loop));
    Inequalities facts[2];
    IndexSpace spaces[2];
    ArrayReference references[2];
    for (int i = 0; i < 2; i++) {
      accesses[i] = add_access(&nest, array);
      spaces[i] = space_at(accesses[i], &facts[i]);
      const Linear *at = access_subscripts(context->arena, accesses[i]);
      references[i] = (ArrayReference){&spaces[i], RANK, at, at, .writes = i == 0};
    }
    build_for_end(&nest.b, loop, NULL);
    number_values(&nest);
    visits.count = 0;
    visits.index = for_index(loop);
    run_block(&nest, op_body(nest.function), record_visit, &visits);

    Range seen = distances_seen(&visits, accesses[0], accesses[1]);
    Range found = dependence_distances(&references[0], &references[1], for_index(loop));
    if (range_is_empty(seen) ? !range_is_empty(found) && found.least != found.greatest
                             : !range_holds(seen, found) || !range_holds(found, seen))
      fail_msg("seed %u: the distances are %ld..%ld, not %ld..%ld", seed, seen.least, seen.greatest, found.least,
               found.greatest);
    assert_int_equal(references_may_meet(&references[0], &references[1], 1), !range_is_empty(seen));
    bool occurs = is_carried(seen) || is_carried(distances_seen(&visits, accesses[0], accesses[0]));
    Iterations iterations = {for_index(loop), linear_whole(for_step(loop))};
    if ((dependence_carried(references, 2, &iterations).write != NULL) != occurs)
      fail_msg("seed %u: carried is %d", seed, occurs);
    carried += occurs;
  }
  assert_in_range(carried, 50, 250);
}

// for %t = 0 to %n step 8 { for %l = 0 to min(%n - %t, 8) { … } }
static void a_tile_is_not_empty_and_stays_within_its_range(void **state) {
  Nest nest;
  nest_begin(&nest, *state, type_index(*state), 0);
  Builder *b = &nest.b;
  Value *n = nest.in_scope[0], *zero = build_index(b, 0), *eight = build_index(b, 8);
  Value *start = for_index(build_for_begin(b, zero, n, eight, NULL, 0));
  Value *count = build_binary(b, OP_MINSI, build_binary(b, OP_SUBI, n, start), eight);
  Value *lane = for_index(build_for_begin(b, zero, count, build_index(b, 1), NULL, 0));
  assert_int_equal(value_min(count), 1);
  assert_int_equal(value_max(count), 8);
  assert_int_equal(value_min(build_binary(b, OP_SUBI, n, build_binary(b, OP_ADDI, start, lane))), 1);
}

static void a_sum_that_may_wrap_round_bounds_nothing(void **state) {
  Nest nest;
  nest_begin(&nest, *state, type_index(*state), 0);
  Value *n = nest.in_scope[0], *end = build_binary_int(&nest.b, OP_ADDI, n, 4);
  Linear extent = for_extent(build_for_begin(&nest.b, n, end, build_index(&nest.b, 1), NULL, 0));
  assert_int_equal(linear_max(&extent), 4);
  assert_true(linear_min(&extent) < 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CONTEXT_TEST(a_range_holds_every_value_that_occurs),
      CONTEXT_TEST(dependences_are_those_that_occur),
      CONTEXT_TEST(a_tile_is_not_empty_and_stays_within_its_range),
      CONTEXT_TEST(a_sum_that_may_wrap_round_bounds_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
