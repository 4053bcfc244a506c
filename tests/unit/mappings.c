// The laws of the mapping algebra, on random tilings: each dimension is cut into stripes, and the stripes are shuffled.
#include "sair/ir/ir.h"
#include "tests/unit/fixture.h"

enum { ROUNDS = 2000, MAX_DIMS = 3, MAX_LEVELS = 3, MAX_ENTRIES = MAX_DIMS * MAX_LEVELS * MAX_LEVELS };

typedef struct {
  const Expr *exprs[MAX_ENTRIES];
  int count;
} Entries;

// Each level goes to a random place after the one above it.
static void add_levels(Context *context, unsigned *seed, int dim, Entries *entries) {
  int levels = 1 + random_below(seed, MAX_LEVELS), place = -1;
  int64_t factors[MAX_LEVELS];
  factors[levels - 1] = 1;
  for (int level = levels - 2; level >= 0; level--) factors[level] = factors[level + 1] + 1 + random_below(seed, 9);
  for (int level = 0; level < levels; level++) {
    place += 1 + random_below(seed, entries->count - place);
    for (int i = entries->count++; i > place; i--) entries->exprs[i] = entries->exprs[i - 1];
    entries->exprs[place] = expr_simplify(context, expr_stripe(context, expr_dim(context, dim), factors, level + 1));
  }
}

static const Mapping *random_tiling_of(Context *context, unsigned *seed, int rank) {
  Entries entries = {0};
  for (int dim = 0; dim < rank; dim++) add_levels(context, seed, dim, &entries);
  return mapping_make(context, rank, entries.exprs, entries.count);
}

static const Mapping *random_tiling(Context *context, unsigned *seed) {
  return random_tiling_of(context, seed, 1 + random_below(seed, MAX_DIMS));
}

static const Mapping *identity_of(Context *context, int rank) { return mapping_identity(context, rank, rank); }

static void a_tiling_and_its_inverse_compose_to_the_identity_both_ways(void **state) {
  for (unsigned seed = 0, round = 0; round < ROUNDS; round++) {
    const Mapping *tiling = random_tiling(*state, &seed), *inverse = mapping_invert(*state, tiling);
    assert_ptr_equal(mapping_compose(*state, tiling, inverse), identity_of(*state, tiling->domain_rank));
    assert_ptr_equal(mapping_compose(*state, inverse, tiling), identity_of(*state, tiling->count));
  }
}

static void inverting_twice_changes_nothing(void **state) {
  for (unsigned seed = 1, round = 0; round < ROUNDS; round++) {
    const Mapping *tiling = random_tiling(*state, &seed);
    assert_ptr_equal(mapping_invert(*state, mapping_invert(*state, tiling)), tiling);
  }
}

static void a_tiling_of_a_tiling_is_undone_from_the_outside_in(void **state) {
  for (unsigned seed = 2, round = 0; round < ROUNDS; round++) {
    const Mapping *first = random_tiling(*state, &seed), *second = random_tiling_of(*state, &seed, first->count);
    const Mapping *both = mapping_compose(*state, first, second);
    assert_ptr_equal(mapping_simplify(*state, both), both);
    assert_ptr_equal(mapping_compose(*state, both, mapping_invert(*state, second)), first);
  }
}

static const Mapping *with_holes(Context *context, unsigned *seed, const Mapping *mapping) {
  const Expr *exprs[MAX_ENTRIES];
  for (int i = 0; i < mapping->count; i++) exprs[i] = random_below(seed, 2) ? mapping->exprs[i] : expr_none(context);
  return mapping_make(context, mapping->domain_rank, exprs, mapping->count);
}

static void the_inverses_of_parts_of_a_tiling_unify_with_that_of_the_whole(void **state) {
  for (unsigned seed = 3, round = 0; round < ROUNDS; round++) {
    const Mapping *tiling = random_tiling(*state, &seed), *whole = mapping_invert(*state, tiling);
    const Mapping *a = mapping_invert(*state, with_holes(*state, &seed, tiling));
    const Mapping *b = mapping_invert(*state, with_holes(*state, &seed, tiling));
    const Mapping *both = mapping_unify(*state, a, b);
    assert_non_null(both);
    assert_ptr_equal(both, mapping_unify(*state, b, a));
    assert_ptr_equal(mapping_unify(*state, both, whole), whole);
  }
}

static void untiling_a_tiled_shape_gives_it_back(void **state) {
  for (unsigned seed = 4, round = 0; round < ROUNDS; round++) {
    const Mapping *tiling = random_tiling(*state, &seed);
    ShapeDim dims[MAX_DIMS];
    for (int dim = 0; dim < tiling->domain_rank; dim++) {
      const Type *range = random_below(&seed, 2) ? type_static_range(*state, 100, 1 + random_below(&seed, 3))
                                                 : type_dyn_range(*state, shape_make(*state, NULL, 0));
      dims[dim] = shape_independent_dim(*state, range, dim);
    }
    const Shape *shape = shape_make(*state, dims, tiling->domain_rank);
    const Shape *tiled = shape_accessed(*state, shape, tiling, NULL);
    assert_non_null(tiled);
    assert_ptr_equal(shape_accessed(*state, tiled, mapping_invert(*state, tiling), NULL), shape);
  }
}

static void a_diagonal_and_a_double_tiling_do_not_invert(void **state) {
  assert_null(mapping_invert(*state, mapping_of_dims(*state, 1, (int[]){0, 0}, 2)));
  const Expr *dim = expr_dim(*state, 0);
  const Expr *stripes[] = {expr_stripe(*state, dim, (int64_t[]){4}, 1), expr_stripe(*state, dim, (int64_t[]){8, 1}, 2)};
  assert_null(mapping_invert(*state, mapping_make(*state, 1, stripes, 2)));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CONTEXT_TEST(a_tiling_and_its_inverse_compose_to_the_identity_both_ways),
      CONTEXT_TEST(inverting_twice_changes_nothing),
      CONTEXT_TEST(a_tiling_of_a_tiling_is_undone_from_the_outside_in),
      CONTEXT_TEST(the_inverses_of_parts_of_a_tiling_unify_with_that_of_the_whole),
      CONTEXT_TEST(untiling_a_tiled_shape_gives_it_back),
      CONTEXT_TEST(a_diagonal_and_a_double_tiling_do_not_invert),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
