// Keeps in a value what a loop reads or writes at a fixed address. LLVM cannot do so once strides are dynamic, since it
// no longer sees that two rows differ.
//   for %k { %c = load C[%i];  store %c + …, C[%i] }
//   →  %c0 = load C[%i];  %c1 = for %k iter_args(%c = %c0) { yield %c + … };  store %c1, C[%i]
#include "lowering/vector/access.h"
#include "lowering/vector/tile.h"

enum { MAX_CELLS = 64, STORE_SEARCH_LENGTH = 400 };

// A fixed address, and the accesses to it.
typedef struct {
  const MemoryAccess *place; // One whose operands are all defined outside the loop.
  bool is_written;
  const Op *witness; // Null if the address is always safe to touch; otherwise it is safe if this access runs.
  Value *condition;  // Whether it is.
} Cell;

typedef struct {
  const LoopPass *pass;
  Arena *scratch;
  Op *loop;
  AccessList accesses;
  bool holds_assertion;
  int count;
  Cell cells[MAX_CELLS];
  Map cell_numbers; // From each access to its cell's number, counting from 1.
  Map holders;      // The loops and branches with such an access inside.
} Promotion;

static bool belongs_to(const Cell *cell, const MemoryAccess *access) {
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

// Whether nothing else in the loop touches the cell, or else nothing writes it.
static bool is_isolated(const Promotion *p, Cell *cell) {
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
static bool was_just_written(const Promotion *p, const Cell *cell) {
  Op *op = p->loop->prev;
  for (int i = 0; op && i < STORE_SEARCH_LENGTH && op->kind != OP_DEALLOC && op->kind != OP_CALL; i++, op = op->prev) {
    if (!is_plain_access(op) || !op_has(op, WRITES) || access_memref(op) != cell->place->memref) continue;
    MemoryAccess store = access_of(p->scratch, op);
    if (belongs_to(cell, &store)) return true;
  }
  return false;
}

// A witness runs whenever any access to the cell does. It must be a store if there is one: else the memory might be
// read-only, or another thread's to write.
static bool find_witness(const Promotion *p, Cell *cell) {
  VEC_EACH (access, p->accesses)
    if (!cell->witness && access->writes == cell->is_written && belongs_to(cell, access) &&
        is_reached_in_every_trip(p->loop, access->op))
      cell->witness = access->op;
  if (!cell->witness || p->holds_assertion) return false;
  VEC_EACH (access, p->accesses)
    if (belongs_to(cell, access) && !op_contains(op_parent(cell->witness), access->op)) return false;
  return true;
}

static void record_accesses(Promotion *p, const Cell *cell) {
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
    Cell cell = {.place = access};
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
static Value *build_cell_access(const Promotion *p, Builder *b, const Cell *cell, Value *stored) {
  const MemoryAccess *place = cell->place;
  Value **indices = access_indices(p->scratch, place);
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
    if (number && !op->result_count) values[number - 1] = op_operand(op, 0);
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
