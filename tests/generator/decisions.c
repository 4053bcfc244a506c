// Random decisions. Each op may start inside some loops of the op before it, and then tiles, orders, marks and stores
// as chance has it. An attempt that the verifier refuses is usually taken back, so that the decisions that remain are
// both intricate and accepted; nothing here knows the rules.
#include "sair/analysis/analysis.h"
#include "tests/generator/sample.h"

#include <string.h>

enum { MAX_LEVELS = 3, MAX_NEST = 24, NO_DIM = -1 };

// One level of one dimension.
typedef struct {
  LoopDecision decision;
  const Value *range;
  int family; // All levels of one dimension have the same family.
  int64_t factors[MAX_LEVELS];
  int factor_count;
  int dim; // Of the op that is being decided, or NO_DIM.
} NestLoop;

typedef struct {
  NestLoop loops[MAX_NEST];
  int count;
} Nest;

typedef struct {
  Context *context;
  Random *random;
  const Map *block_sizes;
  Nest previous;
  int name_count;
  VEC(const char *) buffers;
} Decider;

static const char *fresh_name(Decider *d, const char *prefix) {
  return intern_string(d->context, arena_printf(d->context->arena, "%s%d", prefix, d->name_count++));
}

static bool is_finest(const NestLoop *loop) { return loop->factors[loop->factor_count - 1] == 1; }

// The innermost loop of `nest` over `dim`, or null.
static const NestLoop *last_level(const Nest *nest, int dim) {
  for (int i = nest->count - 1; i >= 0; i--)
    if (nest->loops[i].dim == dim) return &nest->loops[i];
  return NULL;
}

static bool is_covered(const Nest *nest, int dim) { return last_level(nest, dim) && is_finest(last_level(nest, dim)); }

static void push_loop(Decider *d, Nest *nest, NestLoop loop) {
  const Expr *dim = loop.dim == NO_DIM ? NULL : expr_dim(d->context, loop.dim);
  loop.decision.iter = dim ? expr_simplify(d->context, expr_stripe(d->context, dim, loop.factors, loop.factor_count))
                           : expr_none(d->context);
  nest->loops[nest->count++] = loop;
}

static int dim_for_shared_loop(Decider *d, const Op *op, const Nest *nest, const NestLoop *loop) {
  for (int i = 0; i < nest->count; i++)
    if (nest->loops[i].family == loop->family) return nest->loops[i].dim;
  int chosen = NO_DIM, candidates = 0;
  for (int dim = 0; dim < domain_rank(op); dim++)
    if (domain_range(op, dim) == loop->range && !last_level(nest, dim) && random_below(d->random, ++candidates) == 0)
      chosen = dim;
  return chosen;
}

static void share_loops(Decider *d, const Op *op, Nest *nest) {
  int count = random_chance(d->random, 35) ? d->previous.count : random_below(d->random, d->previous.count + 1);
  for (int i = 0; i < count && i < MAX_NEST / 2; i++) {
    NestLoop loop = d->previous.loops[i];
    loop.dim = dim_for_shared_loop(d, op, nest, &loop);
    if (loop.dim == NO_DIM && random_chance(d->random, 50)) return;
    push_loop(d, nest, loop);
  }
}

static void add_level(Decider *d, const Op *op, Nest *nest, int dim) {
  const NestLoop *coarser = last_level(nest, dim);
  NestLoop loop = coarser ? *coarser : (NestLoop){.range = domain_range(op, dim), .family = d->name_count, .dim = dim};
  int64_t factor = RANDOM_PICK(d->random, int, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 3, 4, 5, 8, 16);
  if (random_chance(d->random, 1)) factor = INT64_C(1) << 40;
  bool is_finer = !coarser || factor < coarser->factors[coarser->factor_count - 1];
  loop.factors[loop.factor_count] = is_finer && loop.factor_count + 1 < MAX_LEVELS ? factor : 1;
  loop.factor_count++;
  loop.decision = (LoopDecision){.name = fresh_name(d, "l"), .parallel = random_chance(d->random, 12)};
  if (random_chance(d->random, 12)) loop.decision.unroll = random_between(d->random, 1, 4);
  if (random_chance(d->random, is_finest(&loop) ? 20 : 3))
    loop.decision.vectorize = RANDOM_PICK(d->random, int, 2, 3, 4, 8, 16);
  if (op_holds(op, OP_STORE) && random_chance(d->random, loop.decision.parallel ? 80 : 25))
    loop.decision.private_copies = RANDOM_PICK(d->random, int, 1, 2, 3, 4, 8);
  if (op_holds(op, OP_STORE) && is_finest(&loop) && random_chance(d->random, 25)) loop.decision.vectorize = 4;
  loop.decision.align = loop.decision.vectorize >= 8;
  push_loop(d, nest, loop);
}

static bool may_open(const Op *op, const Shape *shape, const Nest *nest, int dim) {
  uint64_t dependencies = mapping_dims(shape->dims[dim].dependency);
  for (int other = 0; other < domain_rank(op); other++)
    if (dependencies >> other & 1 && !is_covered(nest, other)) return false;
  return !is_covered(nest, dim);
}

static void cover_domain(Decider *d, const Op *op, Nest *nest) {
  const Shape *shape = domain_shape(d->context, op);
  bool shuffles = random_chance(d->random, op_holds(op, OP_STORE) ? 10 : 60);
  for (;;) {
    int chosen = NO_DIM, candidates = 0;
    for (int dim = 0; dim < domain_rank(op); dim++) {
      if (!may_open(op, shape, nest, dim)) continue;
      candidates++;
      if (shuffles ? random_below(d->random, candidates) == 0 : candidates == 1) chosen = dim;
    }
    if (chosen == NO_DIM) return;
    add_level(d, op, nest, chosen);
  }
}

// A layout over the loops from some depth on: each is a dimension of its own, or they form whole ones of the result.
static const Attr *random_layout(Decider *d, const Op *op, const Nest *nest, const Mapping *iters) {
  const char *names[MAX_NEST];
  const Expr *entries[MAX_NEST];
  const Mapping *point = mapping_invert(d->context, iters);
  int count = 0, first = random_chance(d->random, 50) ? 0 : random_below(d->random, nest->count + 1);
  bool is_tiled = random_chance(d->random, 50);
  for (int i = 0; i < nest->count; i++) {
    const NestLoop *loop = &nest->loops[i];
    names[i] = loop->decision.name;
    if (i < first || loop->dim >= domain_parallel_rank(op) || (loop->dim == NO_DIM && random_chance(d->random, 80)))
      continue;
    if (is_tiled || loop->dim == NO_DIM)
      entries[count++] = expr_dim(d->context, i);
    else if (is_finest(loop))
      entries[count++] = point->exprs[loop->dim];
  }
  if (count > 1 && random_chance(d->random, 25)) {
    const Expr *last = entries[count - 1];
    entries[count - 1] = entries[count - 2];
    entries[count - 2] = last;
  }
  return attr_named_mapping(d->context, names, mapping_make(d->context, nest->count, entries, count));
}

static StorageDecision random_storage(Decider *d, const Op *op, const Nest *nest, const Mapping *iters) {
  if (random_chance(d->random, 25)) return (StorageDecision){.space = SPACE_REGISTER};
  StorageDecision storage = {.space = SPACE_MEMORY};
  if (!d->buffers.count || random_chance(d->random, 50)) VEC_PUSH(d->context->arena, &d->buffers, fresh_name(d, "b"));
  storage.name = VEC_LAST(d->buffers);
  if (random_chance(d->random, 25)) storage.name = d->buffers.items[random_below(d->random, d->buffers.count)];
  if (random_chance(d->random, 80)) storage.layout = random_layout(d, op, nest, iters);
  return storage;
}

// Picks among the instances of each operand's producer.
static const Attr *random_sources(Decider *d, const Op *op) {
  const Attr **sources = ARENA_NEW(d->context->arena, const Attr *, op->operand_count);
  bool has_choice = false;
  for (int i = 0; i < op->operand_count; i++) {
    const Op *producer = op_operand(op, i)->op;
    bool takes_copy = op_attr(producer, "copies") && random_chance(d->random, 70);
    int instance = takes_copy ? 0 : random_below(d->random, instance_count(producer));
    sources[i] = attr_source(d->context, takes_copy ? ATTR_COPY : ATTR_INSTANCE, instance);
    has_choice |= takes_copy || instance > 0;
  }
  return has_choice ? attr_array(d->context, sources, op->operand_count) : NULL;
}

// Replaces two neighbouring loops, over blocks and over their points, by one loop.
static void join_blocks(Decider *d, Nest *nest) {
  for (NestLoop *loop = nest->loops; loop + 1 < nest->loops + nest->count; loop++) {
    const Expr *pair[] = {loop[0].decision.iter, loop[1].decision.iter};
    int64_t size = map_get_int(d->block_sizes, loop[1].range);
    if (!size || pair[0]->kind != EXPR_DIM || pair[1]->kind != EXPR_DIM || random_chance(d->random, 60)) continue;
    if (domain_range(loop[1].range->op, 0) != loop[0].range) continue;
    loop[1].decision.iter = expr_unstripe(d->context, pair, (int64_t[]){size, 1}, 2);
    memmove(loop, loop + 1, (size_t)(nest->loops + --nest->count - loop) * sizeof *loop);
    return;
  }
}

static Decisions random_decisions(Decider *d, const Op *op) {
  Arena *arena = d->context->arena;
  Nest nest = {0};
  share_loops(d, op, &nest);
  cover_domain(d, op, &nest);
  join_blocks(d, &nest);
  Decisions decisions = {
      .has_loops = true, .loops = ARENA_NEW(arena, LoopDecision, nest.count), .loop_count = nest.count};
  const Expr *iters[MAX_NEST];
  for (int i = 0; i < nest.count; i++) iters[i] = (decisions.loops[i] = nest.loops[i].decision).iter;
  if (random_chance(d->random, 40)) {
    decisions.storage_count = op->result_count;
    decisions.storage = ARENA_NEW(arena, StorageDecision, op->result_count);
    const Mapping *mapping = mapping_make(d->context, domain_rank(op), iters, nest.count);
    for (int r = 0; r < op->result_count; r++) decisions.storage[r] = random_storage(d, op, &nest, mapping);
  }
  decisions.has_sequence = random_chance(d->random, 10);
  decisions.sequence = random_between(d->random, -3, 3);
  d->previous = nest;
  return decisions;
}

static void decide(Decider *d, Op *op) {
  Context *context = d->context;
  const Attr *instances[2];
  int count = 1 + (random_chance(d->random, 6) && !op_holds(op, OP_STORE));
  for (int i = 0; i < count; i++) {
    Decisions decisions = random_decisions(d, op);
    decisions.operands = random_sources(d, op);
    instances[i] = decisions_attr(context, &decisions);
  }
  op_set_attr(context, op, "instances", attr_array(context, instances, count));
  if (op->kind == OP_MAP_REDUCE || op->result_count != 1 || !random_chance(d->random, 6)) return;
  Decisions decisions = random_decisions(d, op);
  const Attr *copy = decisions_attr(context, &decisions), *copies = attr_array(context, &copy, 1);
  op_set_attr(context, op, "copies", attr_array(context, &copies, 1));
}

static bool is_accepted(Context *context, Op *program) {
  int count = context->diags->count;
  bool accepted = verify_decisions(context, program);
  context->diags->count = count;
  return accepted;
}

void sample_make_decisions(Sample *sample) {
  Decider d = {.context = sample->context, .random = &sample->random, .block_sizes = &sample->block_sizes};
  int percent_open = RANDOM_PICK(d.random, int, 0, 0, 20, 50);
  FOR_EACH_OP (op, op_body(sample->program)) {
    if (!op_has(op, COMPUTES) || random_chance(d.random, percent_open)) continue;
    const Attr *undecided = op->attrs;
    Nest previous = d.previous;
    for (int attempt = 0; attempt < 4; attempt++) {
      decide(&d, op);
      if (is_accepted(d.context, sample->program)) break;
      if (random_chance(d.random, 2)) return;
      op->attrs = undecided;
      d.previous = previous;
    }
  }
}
