// Decides which statements share a program, and how each of their loads and stores is expressed there.
//
// A `from_memref` gives memory as it was when the program began, and a `to_memref` writes it at any time before the
// end. So an array that a program writes is either a Sair value throughout, or is loaded and stored by the bodies of
// its ops.
#include "lowering/raise/group.h"

#include "lowering/fuser/fuser.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

enum {
  MAX_STATEMENTS = 256, // Their ranges are compared with one another.
  MAX_RELEASED = 8,     // Each is tried with all those after it.
};

typedef struct {
  const Op *root, *load;
} BodyLoad;

// What the statements so far do to an array.
typedef struct {
  VEC(ArrayWrite *) pending; // The writes that give its latest elements, unless it is scattered.
  VEC(BodyLoad) loads;              // Those that stay loads in a body.
  bool is_scattered;      // It has a store that no Sair value stands for.
  bool is_rewritten;      // A statement has overwritten what an earlier one wrote.
  bool is_operand;        // A `from_memref` reads it.
  bool reads_back;        // One statement loads what it stores.
  bool is_in_bodies;      // Bodies load it or store it.
  bool is_loaded_between; // A load between the statements reads it, before the program runs.
} GroupArray;

// The ids of the first and the last op that may access an allocation's elements.
typedef struct {
  int first, last;
} AccessSpan;

Map find_lifetimes(Arena *arena, const Op *function) {
  Map lifetimes = {.arena = arena};
  WALK_OPS (alloc, function) {
    if (alloc->kind != OP_ALLOC && alloc->kind != OP_ALLOCA) continue;
    AccessSpan life = {INT32_MAX, 0};
    FOR_EACH_USE (use, op_result(alloc, 0)) {
      int id = use->owner->id;
      if (use->owner->kind == OP_DEALLOC) continue;
      if (!keeps_no_reference(use) || id < alloc->id) life = (AccessSpan){0, INT32_MAX};
      life = (AccessSpan){id < life.first ? id : life.first, id > life.last ? id : life.last};
    }
    map_put(&lifetimes, alloc->results, ARENA_COPY(arena, AccessSpan, &life, 1));
  }
  return lifetimes;
}

StatementGroup group_begin(Context *context, Arena *arena, const KnownLengths *lengths, const Map *lifetimes) {
  return (StatementGroup){context, arena, lengths, lifetimes, .arrays.arena = arena, .late.arena = arena};
}

static GroupArray *array_in(const StatementGroup *g, Map *arrays, Value *memref) {
  const void *origin = g->is_exclusive ? g : memref_origin(memref);
  if (!map_get(arrays, origin)) map_put(arrays, origin, ARENA_NEW(g->arena, GroupArray, 1));
  return map_get(arrays, origin);
}

static GroupArray *array_of(StatementGroup *g, Value *memref) { return array_in(g, &g->arrays, memref); }
static bool is_written(const GroupArray *array) { return array->pending.count || array->is_scattered; }

static bool accesses_unknown_memory(const NestStatement *s) {
  VEC_EACH (read, s->reads)
    if (!memref_origin(access_memref((*read)->load))) return true;
  VEC_EACH (access, s->accesses.all)
    if (!access->origin) return true;
  return false;
}

// Whether `root` uses a value that exists only once the program has run. With `only_integers`, floats do not count,
// since they cannot become the bounds of a range.
static bool uses_late_value(const StatementGroup *g, Op *root, bool only_integers) {
  WALK_OPS_FROM (op, root)
    for (int i = 0; i < op->operand_count; i++) {
      const Value *value = op_operand(op, i);
      if (value->op && map_get(&g->late, value->op) && !(only_integers && type_is_float(value->type))) return true;
    }
  return false;
}

// Adding a statement

// Whether `access` goes over the elements of `write`, along equal ranges. If so, sets `along` to those dimensions.
static bool find_correspondence(const ArrayWrite *write, const NestStatement *s, const Op *access, NestDim **along) {
  const NestStatement *source = write->statement;
  Op *images[MAX_RANK];
  if (!chain_covers(&source->chain, write->access->op, s->root, access, images)) return false;
  for (int level = 0; level < source->chain.count; level++) {
    const NestDim *own = map_get(&source->dims, source->chain.loops[level]);
    NestDim *image = along[level] = statement_dim(s, for_index(images[level]));
    if (!image || own->guard || image->guard || own->needs & (own->needs - 1)) return false;
    if (image->needs != (own->needs ? dim_bit(along[__builtin_ctz(own->needs)]) : 0)) return false;
  }
  return true;
}

// Has `read` take the Sair value of a pending write. Returns false if none has its elements.
static bool forward(const GroupArray *array, const NestStatement *s, ArrayRead *read) {
  if (read->reads_back) return false;
  VEC_EACH (write, array->pending) {
    NestDim *along[MAX_RANK];
    if (!find_correspondence(*write, s, read->load, along)) continue;
    for (int level = 0; level < (*write)->statement->chain.count; level++) read->along[level] = along[level];
    read->fetch = FETCH_FORWARDED;
    read->source = *write;
    return true;
  }
  return false;
}

// Whether each load of `loaded` reads exactly the elements that one of the writes of `written` replaces.
static bool loads_are_replaced(const GroupArray *loaded, const GroupArray *written) {
  VEC_EACH (load, loaded->loads) {
    bool is_replaced = false;
    Op *images[MAX_RANK];
    VEC_EACH (write, written->pending)
      is_replaced |= chain_covers(&(*write)->statement->chain, (*write)->access->op, load->root, load->load, images);
    if (!is_replaced) return false;
  }
  return true;
}

// A statement as it would be if it joined the group.
typedef struct {
  NestStatement *statement;
  ArrayRead *reads; // Copies of the statement's reads, which replace those if it joins.
  Map arrays;       // What this statement alone does to each array.
} GroupCandidate;

static bool lie_constants_apart(const Op *a, const Op *b) {
  for (int dim = 0; access_memref(a) == access_memref(b) && dim < access_memref(a)->type->rank; dim++)
    if (!value_distance(access_index(a, dim), access_index(b, dim), &(int64_t){0})) return false;
  return access_memref(a) == access_memref(b);
}

// Whether `read` is a tap of a stencil. The taps stay together in the body, where the scheduler sees which loads
// neighbouring rows share. The bounds of an inner loop, such as those of a sparse row, are no taps.
static bool is_tap(const NestStatement *s, const ArrayRead *read) {
  VEC_EACH (other, s->reads)
    if (!(*other)->can_map && lie_constants_apart((*other)->load, read->load))
      return !op_holds(op_parent(read->load), OP_FOR);
  return false;
}

// Forwards each read of an array that the group has written. Returns false if one cannot be forwarded.
static bool plan_forwarding(StatementGroup *g, GroupCandidate *c) {
  const NestStatement *s = c->statement;
  for (int i = 0; i < s->reads.count; i++) {
    ArrayRead *read = &c->reads[i];
    Value *memref = access_memref(read->load);
    const GroupArray *array = array_of(g, memref);
    if (read->fetch == FETCH_CARRIED && !read->source->starts_from_memory) continue;
    if (is_written(array) && !forward(array, s, read)) return false;
    if (!is_written(array) && !read->can_map) array_in(g, &c->arrays, memref)->is_in_bodies = true;
  }
  return true;
}

static void plan_writes(StatementGroup *g, GroupCandidate *c) {
  const NestStatement *s = c->statement;
  VEC_EACH (access, s->accesses.all) {
    if (!access_writes(access)) continue;
    GroupArray *own = array_in(g, &c->arrays, access->memref);
    ArrayWrite *write = map_get(&s->write_of, access->op);
    if (write) VEC_PUSH(g->arena, &own->pending, write);
    own->is_scattered |= !write;
    own->is_in_bodies |= !write || !write->can_map || array_of(g, access->memref)->is_in_bodies;
  }
}

// Chooses a `from_memref` or a load for each remaining read. An array that a body stores to has no `from_memref`.
static void plan_memory_reads(StatementGroup *g, GroupCandidate *c) {
  const NestStatement *s = c->statement;
  for (ArrayRead *read = c->reads; read < c->reads + s->reads.count; read++) {
    GroupArray *own = array_in(g, &c->arrays, access_memref(read->load));
    if (read->fetch == FETCH_FORWARDED || (read->fetch == FETCH_CARRIED && !read->source->starts_from_memory)) continue;
    if (read->can_map && !(is_written(own) && own->is_in_bodies) && !is_tap(s, read)) read->fetch = FETCH_OPERAND;
    own->is_operand |= read->fetch == FETCH_OPERAND;
    if (read->fetch != FETCH_OPERAND) VEC_PUSH(g->arena, &own->loads, (BodyLoad){s->root, read->load});
    own->reads_back |= read->reads_back;
  }
}

// Whether two stores write different channels: their subscripts in some dimension are different constants.
static bool write_other_channels(const Op *a, const Op *b) {
  Scalar first, second;
  for (int dim = 0; access_memref(a) == access_memref(b) && dim < access_memref(a)->type->rank; dim++)
    if (value_constant(access_index(a, dim), &first) && value_constant(access_index(b, dim), &second) &&
        first != second)
      return memref_is_one_to_one(access_memref(a));
  return false;
}

// Whether a statement's writes miss an earlier write, which then stays pending beside them.
static bool leaves_alone(const GroupArray *own, const ArrayWrite *earlier) {
  VEC_EACH (write, own->pending)
    if (!write_other_channels((*write)->access->op, earlier->access->op)) return false;
  return own->pending.count && !own->is_scattered && own->is_in_bodies && earlier->is_in_body;
}

// Whether the statement overwrites each earlier write whole, or not at all.
static bool overwrites_whole(const GroupArray *own, const GroupArray *array) {
  VEC_EACH (earlier, array->pending) {
    if (leaves_alone(own, *earlier)) continue;
    bool is_overwritten = false;
    NestDim *along[MAX_RANK];
    VEC_EACH (write, own->pending)
      is_overwritten |= find_correspondence(*earlier, (*write)->statement, (*write)->access->op, along);
    if (!is_overwritten) return false;
  }
  return !array->is_scattered || !own->pending.count; // Bodies that only store run in their order.
}

static bool writes_fit(StatementGroup *g, GroupCandidate *c) {
  VEC_EACH (access, c->statement->accesses.all) {
    if (!access_writes(access)) continue;
    const GroupArray *own = array_in(g, &c->arrays, access->memref), *array = array_of(g, access->memref);
    if (array->reads_back || (own->is_in_bodies && array->is_operand) || !loads_are_replaced(array, own) ||
        !overwrites_whole(own, array))
      return false;
  }
  return true;
}

static void merge_array(StatementGroup *g, GroupCandidate *c, Value *memref) {
  GroupArray *own = array_in(g, &c->arrays, memref), *array = array_of(g, memref);
  array->is_operand |= own->is_operand;
  array->is_in_bodies |= own->is_in_bodies;
  array->reads_back |= own->reads_back;
  while (own->loads.count) VEC_PUSH(g->arena, &array->loads, VEC_POP(&own->loads));
  array->is_scattered |= own->is_scattered;
  array->is_rewritten |= is_written(own) && is_written(array) && array->pending.items != own->pending.items;
  if (!is_written(own) || (own->pending.count && array->pending.items == own->pending.items)) return;
  VEC_EACH (write, own->pending) {
    (*write)->is_in_body = own->is_in_bodies;
    (*write)->is_needed = own->reads_back;
  }
  GroupArray written = *own;
  VEC_EACH (earlier, array->pending)
    if (leaves_alone(&written, *earlier)) VEC_PUSH(g->arena, &own->pending, *earlier);
  array->pending = own->pending;
}

bool group_add(StatementGroup *g, NestStatement *s) {
  bool is_exclusive = accesses_unknown_memory(s);
  if (g->statements.count &&
      (g->is_exclusive || is_exclusive || g->statements.count == MAX_STATEMENTS || uses_late_value(g, s->root, true)))
    return false;
  g->is_exclusive = is_exclusive;
  GroupCandidate c = {s, ARENA_NEW(g->arena, ArrayRead, s->reads.count), {.arena = g->arena}};
  for (int i = 0; i < s->reads.count; i++) c.reads[i] = *s->reads.items[i];
  if (!plan_forwarding(g, &c)) return false;
  plan_writes(g, &c);
  plan_memory_reads(g, &c);
  if (!writes_fit(g, &c)) return false;

  for (int i = 0; i < s->reads.count; i++) {
    *s->reads.items[i] = c.reads[i];
    if (c.reads[i].fetch == FETCH_FORWARDED) c.reads[i].source->is_forwarded = true;
    merge_array(g, &c, access_memref(c.reads[i].load));
  }
  VEC_EACH (access, s->accesses.all) merge_array(g, &c, access->memref);
  if (s->root->result_count) map_put(&g->late, s->root, s);
  VEC_PUSH(g->arena, &g->statements, s);
  return true;
}

bool group_step_over(StatementGroup *g, Op *op) {
  if (!g->statements.count) return true;
  unsigned effects = op_effects(op);
  bool is_late = uses_late_value(g, op, false);
  if (op->kind == OP_DEALLOC || (is_late && op_has(op, ELEMENTWISE) && !effects && type_is_scalar(op->results->type))) {
    if (is_late) map_put(&g->late, op, op);
    VEC_PUSH(g->arena, &g->postponed, op);
    return true;
  }
  if (is_late || op_has(op, TERMINATOR) || op->kind == OP_PROGRAM) return false;
  if (op->kind != OP_LOAD) return !(effects & (READS | WRITES));
  if (g->is_exclusive || !memref_origin(access_memref(op))) return false;
  GroupArray *array = array_of(g, access_memref(op));
  if (is_written(array)) return false;
  array->is_loaded_between = true;
  return true;
}

// Choosing the cut

// Whether `s` would take the array of `write` as a value, and in no other way.
static bool takes_as_value(const NestStatement *s, const ArrayWrite *write) {
  bool is_read = false;
  NestDim *along[MAX_RANK];
  VEC_EACH (read, s->reads) {
    if (access_memref((*read)->load) != write->access->memref || (*read)->fetch == FETCH_CARRIED) continue;
    if ((*read)->reads_back || !find_correspondence(write, s, (*read)->load, along)) return false;
    is_read = true;
  }
  return is_read;
}

// The cost of a cut between a write and its reader. A size that is known only at run time counts as large.
static double cut_cycles(const Machine *machine, const ArrayWrite *write) {
  const Type *type = write->access->memref->type;
  double bytes = type_bytes(type->element);
  for (int dim = 0; dim < type->rank; dim++)
    bytes *= type->sizes[dim] == DYNAMIC ? GUESSED_SIZE : (double)type->sizes[dim];
  return temporary_cycles(machine, bytes);
}

// Whether `s` only computes values for `next`, or for the statements that go with it. The group cannot take back a
// statement that has overwritten an earlier one's array.
static bool only_produces_for(StatementGroup *g, const NestStatement *s, const NestStatement *next,
                              const Map *awaited) {
  bool is_awaited = false;
  VEC_EACH (write, s->writes) is_awaited |= map_get(awaited, *write) != NULL;
  VEC_EACH (write, s->writes)
    if (array_of(g, (*write)->access->memref)->is_rewritten || (!is_awaited && !takes_as_value(next, *write)))
      return false;
  return s->writes.count;
}

// Whether the statements from `first` on could share a program with `next`.
static bool would_fit(const StatementGroup *g, int first, const NestStatement *next) {
  StatementGroup trial = group_begin(g->context, g->arena, g->lengths, g->lifetimes);
  for (int at = first; at <= g->statements.count; at++) {
    Op *root = at < g->statements.count ? g->statements.items[at]->root : next->root;
    if (!group_add(&trial, statement_find(g->arena, g->lengths, root))) return false;
  }
  return true;
}

// The cut moves up past one statement at a time. Each move saves a temporary for every value that `next` takes from
// that statement, and costs one for every value that the statement takes from the rest of the group.
Op *group_release_producers(StatementGroup *g, const Machine *machine, const NestStatement *next) {
  int count = g->statements.count, first = count;
  Map awaited = {.arena = g->arena}; // The writes whose values the moved statements take.
  FusionPrice price = {0};
  double best_gain = 0;
  for (int at = count - 1; at > 0 && at >= count - MAX_RELEASED; at--) {
    const NestStatement *s = g->statements.items[at];
    if (!only_produces_for(g, s, next, &awaited)) break;
    VEC_EACH (write, s->writes) {
      if (map_get(&awaited, *write)) price.fused -= cut_cycles(machine, *write);
      if (takes_as_value(next, *write)) price.apart += cut_cycles(machine, *write);
    }
    VEC_EACH (read, s->reads) {
      if ((*read)->fetch != FETCH_FORWARDED || map_get(&awaited, (*read)->source)) continue;
      map_put(&awaited, (*read)->source, s);
      price.fused += cut_cycles(machine, (*read)->source);
    }
    if (fusion_gain(price) <= best_gain) continue;
    if (!would_fit(g, at, next)) break;
    best_gain = fusion_gain(price);
    first = at;
  }
  return first < count ? g->statements.items[g->statements.count = first]->root : NULL;
}

// Finishing

// Whether anything may read the array in memory once the program has run, including the program's own next run.
static bool outlives(StatementGroup *g, Value *memref) {
  const Op *first = g->statements.items[0]->root, *last = VEC_LAST(g->statements)->root;
  const AccessSpan *life = map_get(g->lifetimes, memref);
  if (!life || life->last > for_yield(last)->id) return true;
  const GroupArray *array = array_of(g, memref);
  return memref->op->block != last->block &&
         (life->first < first->id || array->is_operand || array->loads.count || array->is_loaded_between);
}

void group_finish(StatementGroup *g) {
  if (!g->statements.count) return;
  VEC_EACH (statement, g->statements)
    VEC_EACH (write, (*statement)->writes) {
      Value *memref = (*write)->access->memref;
      VEC_EACH (pending, array_of(g, memref)->pending) (*write)->is_needed |= *pending == *write && outlives(g, memref);
    }
  Op *program = build_group_program(g);
  while (g->postponed.count) {
    Op *op = VEC_POP(&g->postponed);
    if (op->id < VEC_LAST(g->statements)->root->id) op_move(op, program->block, program->next);
  }
  Value **results = op_result_values(g->arena, program);
  VEC_EACH (statement, g->statements) {
    int count = (*statement)->root->result_count;
    op_replace((*statement)->root, results);
    results += count;
  }
  *g = group_begin(g->context, g->arena, g->lengths, g->lifetimes);
}
