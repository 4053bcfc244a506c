// Scalar replacement: keeps in registers what the code would load again. LLVM cannot do so once strides are dynamic,
// since it no longer sees that two rows differ. There are three steps: for a fixed address across a loop, within a
// block, and from one trip to the next.
//
// Promotion keeps in a loop-carried value what a loop reads or writes at a fixed address.
//   for %k { %c = load C[%i];  store %c + …, C[%i] }
//   →  %c0 = load C[%i];  %c1 = for %k iter_args(%c = %c0) { yield %c + … };  store %c1, C[%i]
#include "lowering/vector/access.h"
#include "lowering/vector/tile.h"

#include <stdlib.h>

enum { MAX_CELLS = 64, STORE_SEARCH_LENGTH = 400 };

// A fixed address, and the accesses to it.
typedef struct {
  const MemoryAccess *place; // An access whose operands are all defined outside the loop.
  bool is_written;
  const Op *witness; // Null if the address is always safe to access; else it is safe if this op runs.
  Value *condition;  // Whether the address is safe, at run time.
} PromotedCell;

typedef struct {
  const LoopPass *pass;
  Arena *scratch;
  Op *loop;
  AccessList accesses;
  bool holds_assertion;
  int count;
  PromotedCell cells[MAX_CELLS];
  Map cell_numbers; // From each access to its cell's number, counting from 1.
  Map holders;      // The loops and branches with such an access inside.
} Promotion;

static bool belongs_to(const PromotedCell *cell, const MemoryAccess *access) {
  return access->mask == cell->place->mask && accesses_coincide(access, cell->place);
}

static bool has_fixed_address(const Op *loop, const MemoryAccess *access) {
  for (int i = access_memref_position(access->op); access->at && i < access->op->operand_count; i++)
    if (op_defines_inside(loop, op_operand(access->op, i))) return false;
  return access->at;
}

static bool is_in_loops_and_branches(const Op *loop, const Op *op) {
  for (op = op_parent(op); op != loop; op = op_parent(op))
    if (op->kind != OP_FOR && op->kind != OP_IF) return false;
  return true;
}

// Whether nothing else in the loop accesses the cell, or else nothing writes it.
static bool is_isolated(const Promotion *p, PromotedCell *cell) {
  bool is_shared = false;
  VEC_EACH (access, p->accesses) {
    if (belongs_to(cell, access)) {
      if (!is_in_loops_and_branches(p->loop, access->op)) return false;
      cell->is_written |= access->writes;
    } else if (accesses_may_overlap(access, cell->place)) {
      if (access->writes) return false;
      is_shared = true;
    }
  }
  return !is_shared || !cell->is_written;
}

static bool is_safe_stack_slot(const MemoryAccess *access) {
  for (int dim = 0; dim < access_rank(access); dim++)
    if (!access_fits(access, dim)) return false;
  return access_is_private(access);
}

// Whether a store to the cell comes shortly before the loop, as when an accumulator is cleared.
static bool was_just_written(const Promotion *p, const PromotedCell *cell) {
  Op *op = p->loop->prev;
  for (int i = 0; op && i < STORE_SEARCH_LENGTH && op->kind != OP_DEALLOC && op->kind != OP_CALL; i++, op = op->prev) {
    if (!is_plain_access(op) || !op_has(op, WRITES) || access_memref(op) != cell->place->memref) continue;
    MemoryAccess store = access_of(p->scratch, op);
    if (belongs_to(cell, &store)) return true;
  }
  return false;
}

// Finds an access that runs whenever any access to the cell does. It must be a store if there is one: otherwise the
// memory might be read-only, or another thread's to write.
static bool find_witness(const Promotion *p, PromotedCell *cell) {
  VEC_EACH (access, p->accesses)
    if (!cell->witness && access->writes == cell->is_written && belongs_to(cell, access) &&
        is_reached_in_every_trip(p->loop, access->op))
      cell->witness = access->op;
  if (!cell->witness || p->holds_assertion) return false;
  VEC_EACH (access, p->accesses)
    if (belongs_to(cell, access) && !op_contains(op_parent(cell->witness), access->op)) return false;
  return true;
}

static void record_accesses(Promotion *p, const PromotedCell *cell) {
  VEC_EACH (access, p->accesses) {
    if (!belongs_to(cell, access)) continue;
    map_put_int(&p->cell_numbers, access->op, p->count);
    for (Op *op = op_parent(access->op); op != p->loop; op = op_parent(op)) map_put(&p->holders, op, op);
  }
}

static void find_cells(Promotion *p) {
  int attempts = 4 * MAX_CELLS;
  VEC_EACH (access, p->accesses) {
    if (map_get(&p->cell_numbers, access->op) || !has_fixed_address(p->loop, access)) continue;
    if (p->count == MAX_CELLS || attempts-- == 0) return;
    PromotedCell cell = {.place = access};
    if (!is_isolated(p, &cell)) continue;
    if (!is_safe_stack_slot(access) && !was_just_written(p, &cell) && !find_witness(p, &cell)) continue;
    p->cells[p->count++] = cell;
    record_accesses(p, &cell);
  }
}

static void build_conditions(Promotion *p, Builder *b) {
  Value *always = build_bool(b, true);
  for (int i = 0; i < p->count; i++) {
    const Op *witness = p->cells[i].witness, *previous = i ? p->cells[i - 1].witness : NULL;
    if (witness && previous && witness->block == previous->block)
      p->cells[i].condition = p->cells[i - 1].condition;
    else
      p->cells[i].condition = witness ? build_is_reached(b, p->loop, witness) : always;
  }
}

// Loads the cell if `stored` is null.
static Value *build_cell_access(const Promotion *p, Builder *b, const PromotedCell *cell, Value *stored) {
  const MemoryAccess *place = cell->place;
  Value **indices = access_index_values(p->scratch, place->op);
  if (place->fill) return build_clone(b, place->op, &(Map){.arena = p->scratch})->results;
  if (!stored)
    return is_transfer(place->op)
               ? build_transfer_read(b, place->type, place->memref, indices, place->steps, place->mask)
               : build_load(b, place->memref, indices);
  if (is_transfer(place->op))
    build_transfer_write(b, stored, place->memref, indices, place->steps, place->mask);
  else
    build_store(b, stored, place->memref, indices);
  return NULL;
}

// The end of the run of cells, from `first` on, that share a condition.
static int run_end(const Promotion *p, int first) {
  int end = first;
  while (end < p->count && p->cells[end].condition == p->cells[first].condition) end++;
  return end;
}

static void load_cells(const Promotion *p, Builder *b, Value **values) {
  for (int first = 0, end; first < p->count; first = end) {
    end = run_end(p, first);
    Value *zeros[MAX_CELLS];
    for (int i = first; i < end; i++) zeros[i] = build_constant(b, p->cells[i].place->type, 0);
    Op *branch =
        build_if_begin(b, p->cells[first].condition, value_types(p->scratch, zeros + first, end - first), end - first);
    for (int i = first; i < end; i++) values[i] = build_cell_access(p, b, &p->cells[i], NULL);
    build_else(b, branch, values + first);
    build_if_end(b, branch, zeros + first);
    for (int i = first; i < end; i++) values[i] = op_result(branch, i - first);
  }
}

static void store_cells(const Promotion *p, Builder *b, Value *const *values) {
  for (int first = 0, end; first < p->count; first = end) {
    end = run_end(p, first);
    Op *branch = build_if_begin(b, p->cells[first].condition, NULL, 0);
    for (int i = first; i < end; i++)
      if (p->cells[i].is_written) build_cell_access(p, b, &p->cells[i], values[i]);
    build_if_end(b, branch, NULL);
  }
}

// The operands of `op`, followed by the values of the written cells, unless `values` is null.
static ValueList with_written(const Promotion *p, const Op *op, Value *const *values) {
  ValueList operands = {0};
  for (int i = 0; i < op->operand_count; i++) VEC_PUSH(p->scratch, &operands, op_operand(op, i));
  for (int i = 0; values && i < p->count; i++)
    if (p->cells[i].is_written) VEC_PUSH(p->scratch, &operands, values[i]);
  return operands;
}

static Op *thread_through_op(const Promotion *p, Op *op, Value **values);

// `values` holds what the cells contain, and is kept up to date. The accesses are erased only once all is done.
static void thread_through_block(const Promotion *p, Block *block, Value **values) {
  FOR_EACH_OP (op, block) {
    int64_t number = map_get_int(&p->cell_numbers, op);
    if (number && op->result_count) value_replace_uses(op->results, values[number - 1]);
    if (number && !op->result_count) values[number - 1] = store_value(op);
    if (map_get(&p->holders, op)) thread_through_op(p, op, values);
  }
  ValueList yielded = with_written(p, block->last, values);
  op_set_operands(p->pass->context, block->last, yielded.items, yielded.count);
}

// Makes a loop or a branch yield the written cells after its own results.
static Op *thread_through_op(const Promotion *p, Op *op, Value **values) {
  Context *context = p->pass->context;
  if (op->kind == OP_IF && !if_else(op))
    build_simple(&(Builder){context, block_append(context, &op->regions[1]), NULL, op->loc}, OP_YIELD, NULL, 0, NULL);
  FOR_EACH_CHILD_BLOCK (block, op) {
    Value **inner = ARENA_COPY(p->scratch, Value *, values, p->count);
    for (int i = 0; op->kind == OP_FOR && i < p->count; i++)
      if (p->cells[i].is_written) inner[i] = block_add_argument(context, block, values[i]->type);
    thread_through_block(p, block, inner);
  }
  int count = op_body(op)->last->operand_count;
  const Type **types = value_types(p->scratch, op_operand_values(p->scratch, op_body(op)->last, 0), count);
  Op *rebuilt = op_rebuild(context, op, with_written(p, op, op->kind == OP_FOR ? values : NULL), types, count);
  for (int i = 0, result = op->result_count; i < p->count; i++)
    if (p->cells[i].is_written) values[i] = op_result(rebuilt, result++);
  op_replace(op, op_result_values(p->scratch, rebuilt));
  return rebuilt;
}

// Returns the loop that takes the place of `loop`.
static Op *promote_in_loop(const LoopPass *pass, Op *loop) {
  Arena *scratch = arena_child(pass->scratch);
  Promotion p = {pass,
                 scratch,
                 loop,
                 accesses_inside(scratch, loop),
                 holds_assertion(loop),
                 .cell_numbers = {.arena = scratch},
                 .holders = {.arena = scratch}};
  find_cells(&p);
  if (p.count) {
    Builder b = builder_before(pass->context, loop);
    Value *values[MAX_CELLS];
    build_conditions(&p, &b);
    load_cells(&p, &b, values);
    loop = thread_through_op(&p, loop, values);
    b = builder_after(pass->context, loop);
    store_cells(&p, &b, values);
    VEC_EACH (access, p.accesses)
      if (map_get(&p.cell_numbers, access->op)) op_erase(access->op);
  }
  arena_destroy(scratch);
  return loop;
}

// Outermost first, so that an address is loaded and stored as far out as it is fixed.
void promote_accesses(const LoopPass *pass) {
  WALK_OPS (op, pass->function)
    if (op->kind == OP_FOR) op = promote_in_loop(pass, op);
}

// Forwarding follows the contents of memory down a block. It removes a load of a known value, and a store that is
// overwritten before anything may read it.
//   store %a, C[%i];  %b = load C[%i];  store %b + 1, C[%i]   →   store %a + 1, C[%i]

// Remembering only so much keeps the time linear.
enum { MAX_FACTS = 96 };

typedef struct {
  MemoryAccess place;
  Value *value;
  bool is_unread; // It comes from a store in this block, which nothing has read since.
} KnownElement;

typedef struct {
  int count;
  KnownElement items[MAX_FACTS];
} KnownMemory;

static void learn(KnownMemory *facts, KnownElement fact) {
  if (facts->count == MAX_FACTS) {
    for (int i = 1; i < MAX_FACTS; i++) facts->items[i - 1] = facts->items[i];
    facts->count--;
  }
  facts->items[facts->count++] = fact;
}

// Whether every active lane of `inner` is one of `outer`.
static bool covers(const MemoryAccess *outer, const MemoryAccess *inner) {
  return (!outer->mask || outer->mask == inner->mask) && accesses_coincide(outer, inner);
}

// Drops or weakens the facts that `access` may disturb.
static void disturb(KnownMemory *facts, const MemoryAccess *access) {
  int kept = 0;
  for (int i = 0; i < facts->count; i++) {
    KnownElement fact = facts->items[i];
    if ((access->writes || fact.is_unread) && accesses_may_overlap(&fact.place, access)) {
      if (access->writes) continue;
      fact.is_unread = false;
    }
    facts->items[kept++] = fact;
  }
  facts->count = kept;
}

static void forward_access(const LoopPass *pass, KnownMemory *facts, Op *op) {
  MemoryAccess access = access_of(pass->scratch, op);
  for (int i = 0; i < facts->count; i++) {
    KnownElement *fact = &facts->items[i];
    if (access.reads && covers(&fact->place, &access)) {
      op_replace(op, &fact->value);
      return;
    }
    if (access.writes && fact->is_unread && covers(&access, &fact->place)) op_erase(fact->place.op);
  }
  disturb(facts, &access);
  if (access.at) learn(facts, (KnownElement){access, access.writes ? store_value(op) : op->results, access.writes});
}

static void forward_in_block(const LoopPass *pass, Block *block, KnownMemory *facts);

// A fact that survives all of `op` holds throughout it.
static void forward_in_regions(const LoopPass *pass, Op *op, KnownMemory *facts) {
  Arena *scratch = arena_child(pass->scratch);
  AccessList accesses = facts->count ? accesses_inside(scratch, op) : (AccessList){0};
  VEC_EACH (access, accesses) disturb(facts, access);
  KnownMemory *inner = ARENA_NEW(scratch, KnownMemory, 1);
  FOR_EACH_CHILD_BLOCK (block, op) {
    inner->count = op->kind == OP_FOR || op->kind == OP_IF ? facts->count : 0;
    for (int i = 0; i < inner->count; i++)
      inner->items[i] = (KnownElement){facts->items[i].place, facts->items[i].value, false};
    forward_in_block(pass, block, inner);
  }
  arena_destroy(scratch);
}

static void forward_in_block(const LoopPass *pass, Block *block, KnownMemory *facts) {
  FOR_EACH_OP (op, block) {
    if (op_has(op, READS | WRITES)) forward_access(pass, facts, op);
    if (op->region_count) forward_in_regions(pass, op, facts);
  }
}

void forward_accesses(const LoopPass *pass) {
  forward_in_regions(pass, pass->function, ARENA_NEW(pass->scratch, KnownMemory, 1));
}

// Predictive commoning hands from one trip of a loop to the next, in a register, what the next would load again. That
// takes a store and a load out of the chain of a recurrence, and spares its gathers the neighbours that they have just
// read.
//   for %j { %left = load A[%j - 1];  store f(%left), A[%j] }
//   →  for %j iter_args(%left = A[first - 1]) { %new = f(%left);  store %new, A[%j];  yield %new }

enum { MAX_ACCESSES = 96 };

// A load, and the access of the trip before that has its elements.
typedef struct {
  const MemoryAccess *load, *source;
} Handover;

typedef struct {
  Arena *arena;
  Op *loop;
  int64_t step;
  AccessList accesses;
  VEC(Handover) handovers;
} Carrying;

// Whether the subscripts of `b`, `trips` trips later, differ from those of `a` by constants; if so, gives them.
static bool find_offsets(const Carrying *c, const MemoryAccess *a, const MemoryAccess *b, int trips, int64_t *offsets) {
  if (a->memref != b->memref || !a->at || !b->at) return false;
  for (int dim = 0; dim < access_rank(a); dim++) {
    FOR_EACH_TERM (term, &a->at[dim])
      if (term->value != for_index(c->loop) && op_defines_inside(c->loop, term->value)) return false;
    int64_t moved;
    if (a->steps[dim] != b->steps[dim] || !linear_distance(&a->at[dim], &b->at[dim], &offsets[dim]) ||
        __builtin_mul_overflow(linear_coefficient(&b->at[dim], for_index(c->loop)), trips * c->step, &moved) ||
        __builtin_add_overflow(offsets[dim], moved, &offsets[dim]))
      return false;
  }
  return true;
}

static bool is_offset_by_lanes(const MemoryAccess *access, const int64_t *offsets, int lanes) {
  for (int dim = 0; dim < access_rank(access); dim++)
    if (offsets[dim] != lanes * access->steps[dim]) return false;
  return true;
}

// Whether `store` may write an element that `load` reads so many trips later.
static bool may_overwrite(const Carrying *c, const MemoryAccess *store, const MemoryAccess *load, int trips) {
  int64_t offsets[MAX_RANK];
  if (!store->writes || !memrefs_may_alias(store->memref, load->memref)) return false;
  if (!find_offsets(c, store, load, trips, offsets)) return true;
  for (int lanes = 1 - access_lanes(load); lanes < access_lanes(store); lanes++)
    if (is_offset_by_lanes(load, offsets, lanes)) return true;
  return false;
}

// The last access of the trip before that has just the elements of `load`, unless they may change in between.
static const MemoryAccess *find_source(const Carrying *c, const MemoryAccess *load) {
  if (load->writes || !load->at || load->mask || load->fill || load->op->block != op_body(c->loop) ||
      !memref_is_one_to_one(load->memref) || op_defines_inside(c->loop, load->memref))
    return NULL;
  for (const MemoryAccess *store = c->accesses.items; store < load; store++)
    if (may_overwrite(c, store, load, 0)) return NULL;
  for (int i = c->accesses.count - 1; i >= 0; i--) {
    const MemoryAccess *source = &c->accesses.items[i];
    int64_t offsets[MAX_RANK];
    if (source != load && source->type == load->type && !source->mask && !source->fill &&
        source->op->block == load->op->block && find_offsets(c, source, load, 1, offsets) &&
        is_offset_by_lanes(load, offsets, 0))
      return source;
    if (may_overwrite(c, source, load, 1)) return NULL;
  }
  return NULL;
}

// Handovers from stores come first, and without any there are no others. A load of consecutive lanes is cheaper than a
// register, unless it would wait for a store.
static bool find_handovers(Carrying *c, const Machine *machine) {
  int64_t registers = machine->vector_registers - machine->vector_registers / 4;
  for (int from_stores = 1; from_stores >= 0; from_stores--) {
    VEC_EACH (load, c->accesses) {
      const MemoryAccess *source = find_source(c, load);
      if (!source || source->writes != from_stores ||
          (!from_stores && is_transfer(load->op) && lane_distance(load) == 1))
        continue;
      registers -= ceil_div((int64_t)access_lanes(load) * type_element(load->type)->bits, machine->vector_bits);
      if (registers >= 0) VEC_PUSH(c->arena, &c->handovers, (Handover){load, source});
    }
    if (!c->handovers.count) return false;
  }
  return true;
}

static Value *build_first_load(Builder *b, const Carrying *c, const MemoryAccess *load) {
  Value *indices[MAX_RANK];
  for (int dim = 0; dim < access_rank(load); dim++) {
    Linear at = load->at[dim];
    Value *moved = build_binary_int(b, OP_MULI, for_lower(c->loop), linear_remove(&at, for_index(c->loop)));
    indices[dim] = build_binary(b, OP_ADDI, build_linear(b, &at), moved);
  }
  return is_transfer(load->op) ? build_transfer_read(b, load->type, load->memref, indices, load->steps, NULL)
                               : build_load(b, load->memref, indices);
}

static void hand_over(Context *context, const Carrying *c) {
  Op *loop = c->loop, *yield = for_yield(loop);
  Builder b = builder_before(context, loop);
  ValueList operands = {0}, yielded = {0}, zeros = {0}, firsts = {0};
  for (int i = 0; i < loop->operand_count; i++) VEC_PUSH(c->arena, &operands, op_operand(loop, i));
  for (int i = 0; i < yield->operand_count; i++) VEC_PUSH(c->arena, &yielded, op_operand(yield, i));
  VEC_EACH (handover, c->handovers) VEC_PUSH(c->arena, &zeros, build_constant(&b, handover->load->type, 0));
  Value *has_trips = build_compare(&b, CMPI_SLT, for_lower(loop), for_upper(loop));
  Op *branch = build_if_begin(&b, has_trips, value_types(c->arena, zeros.items, zeros.count), zeros.count);
  VEC_EACH (handover, c->handovers) {
    const MemoryAccess *source = handover->source;
    VEC_PUSH(c->arena, &firsts, build_first_load(&b, c, handover->load));
    VEC_PUSH(c->arena, &operands, op_result(branch, firsts.count - 1));
    VEC_PUSH(c->arena, &yielded, source->writes ? store_value(source->op) : source->op->results);
  }
  build_else(&b, branch, firsts.items);
  build_if_end(&b, branch, zeros.items);
  op_set_operands(context, yield, yielded.items, yielded.count);
  const Type **types = value_types(c->arena, yielded.items, yielded.count);
  VEC_EACH (handover, c->handovers)
    op_replace(handover->load->op, (Value *[]){block_add_argument(context, op_body(loop), handover->load->type)});
  op_replace(loop, op_result_values(c->arena, op_rebuild(context, loop, operands, types, yielded.count)));
}

void carry_accesses(const LoopPass *pass) {
  OpList loops = op_collect(pass->scratch, pass->function, OP_FOR);
  VEC_EACH (loop, loops) {
    Carrying c = {.loop = *loop};
    if (op_holds(*loop, OP_FOR) || holds_assertion(*loop) || for_index(*loop)->type->kind != TYPE_INDEX ||
        !value_constant(for_step(*loop), &c.step))
      continue;
    c.arena = arena_child(pass->scratch);
    c.accesses = accesses_inside(c.arena, *loop);
    if (c.accesses.count <= MAX_ACCESSES && find_handovers(&c, pass->machine)) hand_over(pass->context, &c);
    arena_destroy(c.arena);
  }
}
