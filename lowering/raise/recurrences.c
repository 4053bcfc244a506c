// A statement that reads its own results a few steps back along one dimension takes them from an `fby`. The dimension
// may run up or down the array.
//   for t in 1..n { Y[t] = X[t] + Y[t - 1] }      →      y = X + fby(Y[0], y)
// Where the text pads the first steps with a constant, the `fby` starts from that, and the test goes.
#include "lowering/raise/statement.h"
#include "sair/analysis/analysis.h"

enum { LONGEST_DELAY = 16 }; // Each step back costs one `fby`.

// How a read lies to a write: at the element of the point `steps` further along `dim`.
typedef struct {
  ArrayRead *read;
  ArrayWrite *write;
  Dim *dim;
  int64_t steps;
} Shift;

static bool find_shift(const NestStatement *s, const ArrayAccess *load, Shift *shift) {
  const ArrayReference *stored = &shift->write->access->reference;
  int64_t offsets[MAX_RANK];
  if (!accesses_are_parallel(shift->write->access, load, offsets)) return false;
  int moved = -1;
  for (int i = 0; i < stored->rank; i++) {
    if (offsets[i] && (moved >= 0 || offsets[i] == INT64_MIN)) return false;
    if (offsets[i]) moved = i;
  }
  if (moved < 0) return false;
  shift->dim = NULL;
  FOR_EACH_TERM (term, &stored->first[moved]) {
    if (!statement_dim(s, term->value)) continue;
    if (shift->dim || offsets[moved] % term->coefficient) return false;
    shift->dim = statement_dim(s, term->value);
    shift->steps = offsets[moved] / term->coefficient;
  }
  for (int i = 0; shift->dim && i < stored->rank; i++)
    if (i != moved && linear_coefficient(&stored->first[i], for_index(shift->dim->loop))) return false;
  return shift->dim;
}

// False unless the load meets just one store, and that along one dimension.
static bool find_source(NestStatement *s, ArrayAccess *load, Shift *shift) {
  *shift = (Shift){.read = map_get(&s->read_of, load->op)};
  VEC_EACH (write, s->writes) {
    if (!accesses_meet(&s->accesses, load, (*write)->access, s->root)) continue;
    if (shift->write) return false;
    shift->write = *write;
  }
  return shift->write && find_shift(s, load, shift) && shift->steps >= -LONGEST_DELAY && load->op->is_in_bounds;
}

// The sum that is not negative where the point that a read looks back to exists.
static Linear source_exists(const Shift *shift) {
  Linear exists = linear_variable(for_index(shift->dim->loop)), lower = linear_whole(for_lower(shift->dim->loop));
  return linear_add(&exists, &lower, -1) && linear_add_constant(&exists, shift->steps) ? exists : linear_constant(-1);
}

static bool may_read_before_start(const Shift *shift) {
  if (shift->write->can_map) return false; // Its array starts there too.
  Inequalities facts;
  IndexSpace space = space_at(shift->read->load, &facts);
  Linear exists = source_exists(shift);
  return !exact_is_nonnegative(&space, &exists);
}

static bool holds_where_source_exists(Value *condition, const Shift *shift) {
  Inequalities needs = {0};
  Linear exists = source_exists(shift);
  IndexSpace space = value_space;
  space.facts = &exists;
  space.fact_count = exists.count > 0;
  if (!condition_needs(condition, &needs)) return false;
  for (int i = 0; i < needs.count; i++)
    if (!exact_is_nonnegative(&space, &needs.sums[i])) return false;
  return true;
}

//   scf.if (t ≥ 1) { yield Y[t - 1] } else { yield 0 }
static void absorb_padding(NestStatement *s, const Shift *shift) {
  const Op *load = shift->read->load, *branch = op_parent(load);
  ArrayWrite *write = shift->write;
  Scalar padding;
  if (write->starts_from_memory || branch->kind != OP_IF || branch->result_count != 1 ||
      op_operand(if_then(branch)->last, 0) != load->results ||
      !value_constant(op_operand(if_else(branch)->last, 0), &padding) ||
      (write->has_initial && write->initial != padding) || !holds_where_source_exists(op_operand(branch, 0), shift))
    return;
  WALK_OPS (op, branch)
    if (op != load && op_own_effects(op)) return;
  write->has_initial = true;
  write->initial = padding;
  map_put(&s->read_of, branch, shift->read);
}

// It becomes the last dimension of the domain.
static bool can_be_sequential(const NestStatement *s, const Dim *sequential) {
  for (const Dim *dim = s->innermost; dim; dim = dim->outer)
    if (dim->needs & dim_bit(sequential)) return false;
  return value_equals(for_step(sequential->loop), 1) && !sequential->guard && !sequential->follows_check;
}

void find_recurrences(NestStatement *s) {
  VEC(Shift) shifts = {0};
  Dim *sequential = NULL;
  VEC_EACH (access, s->accesses.all) {
    if (access_writes(access) && !map_get(&s->write_of, access->op)) return;
    if (access_writes(access) || !((ArrayRead *)map_get(&s->read_of, access->op))->is_tied) continue;
    Shift shift;
    if (!find_source(s, access, &shift) || (sequential && shift.dim != sequential)) return;
    sequential = shift.dim;
    if (shift.steps < 0) VEC_PUSH(s->accesses.arena, &shifts, shift);
  }
  if (!shifts.count || !can_be_sequential(s, sequential)) return;
  s->sequential = sequential;
  VEC_EACH (shift, shifts) {
    ArrayRead *read = shift->read;
    ArrayWrite *write = read->source = shift->write;
    read->fetch = FETCH_CARRIED;
    read->delay = (int)-shift->steps;
    if (read->delay > write->longest_delay) write->longest_delay = read->delay;
    write->starts_from_memory |= may_read_before_start(shift);
  }
  VEC_EACH (shift, shifts) absorb_padding(s, shift);
}
