// Random ranges, domains, mappings and arguments.
#include "tests/generator/maker.h"

#include "sair/support/integers.h"

enum { MAX_POINTS = 6000 }; // Of a domain, which bounds the time that the interpreter takes.

static Value *add_argument(Maker *m, const Type *type, Datum datum) {
  VEC_PUSH(m->context->arena, &m->sample->arguments, datum);
  return build_from_scalar(&m->inside, block_add_argument(m->context, op_body(m->sample->function), type));
}

static Scalar small_scalar(const Type *type, int value) {
  return type_is_float(type) ? scalar_from_double(type, value) : sign_extend((uint64_t)value, type->bits);
}

Value *make_scalar_argument(Maker *m, const Type *type, int value) {
  return add_argument(m, type, (Datum){.scalar = small_scalar(type, value)});
}

Value *make_array_argument(Maker *m, const Type *element, const int64_t *sizes, int rank, bool spare) {
  Datum datum = {.rank = rank};
  int64_t count = 1, declared[MAX_DIMS];
  bool is_static = random_chance(m->random, 15);
  for (int dim = rank - 1; dim >= 0; dim--) {
    datum.sizes[dim] = sizes[dim] + (spare && random_chance(m->random, 20));
    if (datum.sizes[dim] > 0 && random_below(m->random, 400) == 0) datum.sizes[dim]--; // Both judges must refuse it.
    declared[dim] = is_static ? datum.sizes[dim] : DYNAMIC;
    datum.strides[dim] = count;
    count *= datum.sizes[dim];
  }
  datum.data = (char *)ARENA_NEW(m->context->arena, int64_t, count + 1);
  for (int64_t i = 0; i < count; i++)
    scalar_store(element, datum.data + i * type_bytes(element), small_scalar(element, random_between(m->random, -3, 3)));
  return add_argument(m, type_memref(m->context, element, declared, rank), datum);
}

Value *make_covering_argument(Maker *m, const Type *element, const Dims *dims) {
  int64_t sizes[MAX_DIMS];
  for (int dim = 0; dim < dims->rank; dim++) sizes[dim] = dims->ranges[dim]->count;
  return make_array_argument(m, element, sizes, dims->rank, true);
}

static Input index_bound(Maker *m, int64_t value, int user_rank) {
  return input_identity(m->context, make_scalar_argument(m, type_index(m->context), (int)value), user_rank);
}

static Range independent_range(Maker *m) {
  int64_t count = RANDOM_PICK(m->random, int, 0, 1, 2, 3, 3, 4, 5, 5, 7, 7, 8, 11, 13, 16, 17, 37, 67);
  int64_t step = RANDOM_PICK(m->random, int, 1, 1, 1, 1, 2, 3);
  Range range = {.count = count, .upper = count * step - random_below(m->random, (int)step)};
  if (count > 0 && random_chance(m->random, 25)) {
    range.value = build_static_range(&m->inside, range.upper, step);
    return range;
  }
  if (count == 0) range.upper -= random_below(m->random, 3);
  Input bounds[2];
  int bound_count = 0;
  if (random_chance(m->random, 30)) {
    range.lower = random_between(m->random, -6, 4);
    range.upper += range.lower;
    bounds[bound_count++] = index_bound(m, range.lower, 0);
  }
  bounds[bound_count++] = index_bound(m, range.upper, 0);
  range.value = build_dyn_range(&m->inside, domain_of_ranges(m->context, NULL, 0, 0), bounds, bound_count, step);
  return range;
}

// From 1, so that its coordinates differ from its positions.
static Range shorter_range(Maker *m, const Range *longer) {
  int64_t count = max_int(longer->count - random_below(m->random, 3), 0);
  Input bounds[2] = {index_bound(m, 1, 0)};
  bounds[1] = index_bound(m, 1 + count, 0);
  Value *value = build_dyn_range(&m->inside, domain_of_ranges(m->context, NULL, 0, 0), bounds, 2, 1);
  return (Range){.value = value, .longer = longer, .count = count, .lower = 1, .upper = 1 + count};
}

// One bound is the coordinate of `parent`, or the coordinate scrambled into a small number.
static Range dependent_range(Maker *m, const Range *parent) {
  Domain domain = domain_of_ranges(m->context, &parent->value, 1, 1);
  const Type *index = type_index(m->context);
  Op *map = build_domain_op(&m->inside, OP_MAP, domain, NULL, 0, &index, 1);
  Builder b = builder_at_end(m->context, op_body(map), map->loc);
  Value *bound = body_coordinate(map, 0);
  Range range = {.parent = parent, .lower = parent->lower, .upper = parent->upper};
  if (random_chance(m->random, 40)) {
    bound = build_binary_int(&b, OP_ANDI, build_binary_int(&b, OP_MULI, bound, 5), 7);
    range = (Range){.parent = parent, .upper = 8};
  }
  build_simple(&b, OP_SAIR_RETURN, &bound, 1, NULL);

  bool varying_upper = random_chance(m->random, 50);
  Input bounds[2];
  bounds[varying_upper] = input_identity(m->context, op_result(map, 0), 1);
  bounds[!varying_upper] = index_bound(m, varying_upper ? range.lower : range.upper, 1);
  int64_t step = RANDOM_PICK(m->random, int, 1, 1, 1, 2);
  range.value = build_dyn_range(&m->inside, domain, bounds, 2, step);
  range.count = ceil_div(max_int(range.upper - range.lower, 0), step);
  return range;
}

void make_range(Maker *m) {
  const Range *other = m->ranges.count ? m->ranges.items[random_below(m->random, m->ranges.count)] : NULL;
  int kind = other && !other->parent ? random_below(m->random, 10) : 0;
  Range range;
  if (kind >= 7)
    range = dependent_range(m, other);
  else if (kind == 6 && other->value->type->kind == TYPE_DYN_RANGE)
    range = shorter_range(m, other);
  else
    range = independent_range(m);
  VEC_PUSH(m->context->arena, &m->ranges, ARENA_COPY(m->context->arena, Range, &range, 1));
}

int64_t dims_points(const Dims *dims, int first) {
  int64_t points = 1;
  for (int dim = first; dim < dims->rank; dim++) points *= max_int(dims->ranges[dim]->count, 1);
  return points;
}

bool dims_are_independent(const Dims *dims) {
  for (int dim = 0; dim < dims->rank; dim++)
    if (dims->parents[dim] != INDEPENDENT) return false;
  return true;
}

Dims dims_prefix(Dims dims, int rank) {
  dims.rank = rank;
  return dims;
}

static int dims_add(Dims *dims, const Range *range, int parent) {
  dims->ranges[dims->rank] = range;
  dims->parents[dims->rank] = parent;
  return dims->rank++;
}

void dims_widen(Maker *m, Dims *dims) {
  const Range *range = m->ranges.items[random_below(m->random, m->ranges.count)];
  int parent = INDEPENDENT;
  for (int dim = 0; dim < dims->rank; dim++)
    if (dims->ranges[dim] == range->parent) parent = dim;
  bool fits = dims->rank < MAX_DIMS && dims_points(dims, 0) * range->count <= MAX_POINTS;
  if (fits && (!range->parent || parent != INDEPENDENT)) dims_add(dims, range, parent);
}

static const Range *range_or_shorter(Maker *m, const Range *range) {
  VEC_EACH (other, m->ranges)
    if ((*other)->longer == range && random_chance(m->random, 30)) return *other;
  return range;
}

Dims dims_vary(Maker *m, const Dims *dims) {
  Dims varied = {0};
  int places[MAX_DIMS] = {-1, -1, -1, -1};
  bool shuffles = random_chance(m->random, 40), may_shorten = dims_are_independent(dims);
  while (varied.rank < dims->rank) {
    int dim = shuffles ? random_below(m->random, dims->rank) : varied.rank, parent = dims->parents[dim];
    if (places[dim] >= 0 || (parent != INDEPENDENT && places[parent] < 0)) continue;
    const Range *range = may_shorten ? range_or_shorter(m, dims->ranges[dim]) : dims->ranges[dim];
    places[dim] = dims_add(&varied, range, parent == INDEPENDENT ? INDEPENDENT : places[parent]);
  }
  while (random_chance(m->random, 85 - 25 * varied.rank)) dims_widen(m, &varied);
  return varied;
}

Domain dims_domain(Maker *m, const Dims *dims, int parallel_rank) {
  Value **ranges = ARENA_NEW(m->context->arena, Value *, dims->rank);
  ShapeDim shape[MAX_DIMS];
  for (int dim = 0; dim < dims->rank; dim++) {
    ranges[dim] = dims->ranges[dim]->value;
    int dependencies = dims->parents[dim] != INDEPENDENT;
    shape[dim] = (ShapeDim){ranges[dim]->type, mapping_of_dims(m->context, dim, &dims->parents[dim], dependencies)};
  }
  return (Domain){ranges, parallel_rank, shape_make(m->context, shape, dims->rank)};
}

const Mapping *dims_read(Maker *m, const Dims *dims, const Item *item) {
  int chosen[MAX_DIMS];
  unsigned used = 0;
  for (int entry = 0; entry < item->dims.rank; entry++) {
    const Range *wanted = item->dims.ranges[entry];
    int parent = item->dims.parents[entry] == INDEPENDENT ? INDEPENDENT : chosen[item->dims.parents[entry]];
    int candidates = 0;
    for (int dim = 0; dim < dims->rank; dim++) {
      bool fits = (dims->ranges[dim] == wanted || dims->ranges[dim]->longer == wanted) && dims->parents[dim] == parent;
      if (fits && !(used >> dim & 1) && random_below(m->random, ++candidates) == 0) chosen[entry] = dim;
    }
    if (!candidates) return NULL;
    used |= 1U << chosen[entry];
  }
  return mapping_of_dims(m->context, dims->rank, chosen, item->dims.rank);
}
