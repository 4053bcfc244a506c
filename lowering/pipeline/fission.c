// Splits a program into its independent parts, since a stage of a pipeline has just one range of rows. Two ops are in
// one part if a value or a dependence links them, or if they can share loads.
//   sair.program { Hx[i in 0..m, j] = …;  Hy[i in 0..m - 1, j] = … }
//   →  sair.program { Hx[i in 0..m, j] = … }   sair.program { Hy[i in 0..m - 1, j] = … }
#include "lowering/pipeline/rewrites.h"
#include "sair/analysis/analysis.h"

// Bounds both the ops and their uses of memory, which are compared in pairs.
enum { MAX_OPS = 512 };

typedef struct {
  Context *context;
  Arena *arena;
  Op *program;
  int *parents; // A union-find forest over the ids of the ops.
} ProgramParts;

// Scalars and ranges are copied into each new program, so they link no ops.
static bool belongs_to_no_part(const Op *op) {
  return op->kind == OP_FROM_SCALAR || op->kind == OP_EXIT ||
         (op->result_count && type_is_range(op->results->type) && !domain_rank(op));
}

static int part_of(const ProgramParts *parts, int id) {
  while (parts->parents[id] != id) id = parts->parents[id] = parts->parents[parts->parents[id]];
  return id;
}

static void unite(ProgramParts *parts, const Op *a, const Op *b) {
  parts->parents[part_of(parts, a->id)] = part_of(parts, b->id);
}

static bool have_one_domain(const Op *a, const Op *b) {
  for (int dim = 0; dim < domain_rank(a) && dim < domain_rank(b); dim++)
    if (domain_range(a, dim) != domain_range(b, dim)) return false;
  return domain_rank(a) == domain_rank(b);
}

// Fails if the program is too large, or has an op that is not plain.
static bool find_parts(ProgramParts *parts) {
  int count = 0;
  FOR_EACH_OP (op, op_body(parts->program)) {
    if (count == MAX_OPS || !op_is_plain(op)) return false;
    op->id = count++;
  }
  parts->parents = ARENA_NEW(parts->arena, int, count);
  for (int id = 0; id < count; id++) parts->parents[id] = id;
  MemoryUses uses = {0};
  FOR_EACH_OP (op, op_body(parts->program)) {
    for (int i = 0; op->kind != OP_FROM_SCALAR && i < op->operand_count; i++)
      if (!belongs_to_no_part(op_operand(op, i)->op)) unite(parts, op, op_operand(op, i)->op);
    memory_uses_collect(parts->context, parts->arena, op, &uses);
  }
  // Ops that load one array over one domain can share those loads.
  VEC_EACH (later, uses)
    for (const MemoryUse *earlier = uses.items; uses.count <= MAX_OPS && earlier < later; earlier++)
      if (memory_uses_conflict(earlier, later) ||
          (earlier->memref == later->memref && have_one_domain(earlier->op, later->op)))
        unite(parts, earlier->op, later->op);
  return uses.count <= MAX_OPS;
}

// Moves the ops of one part into a new program.
static void move_part(const ProgramParts *parts, int part, Op *before) {
  Context *context = parts->context;
  Builder b = builder_before(context, before);
  Op *program = build_program(&b, NULL, 0);
  b = builder_at_end(context, op_body(program), program->loc);
  Map copies = {.arena = parts->arena};
  FOR_EACH_OP (op, op_body(parts->program))
    if (belongs_to_no_part(op) && op->kind != OP_EXIT) build_clone(&b, op, &copies);
  FOR_EACH_OP (op, op_body(parts->program)) {
    if (belongs_to_no_part(op) || part_of(parts, op->id) != part) continue;
    op_move(op, b.block, NULL);
    for (int i = 0; i < op->operand_count; i++) use_set(&op->operands[i], value_copy(&copies, op_operand(op, i)));
    program->loc = op->loc;
  }
  build_exit(&b, NULL, 0);
  erase_unused_ops(program);
}

// Returns -1 if the part has no ops in this program.
static int highest_rank(const ProgramParts *parts, int part) {
  int rank = -1;
  FOR_EACH_OP (op, op_body(parts->program))
    if (!belongs_to_no_part(op) && part_of(parts, op->id) == part && domain_rank(op) > rank) rank = domain_rank(op);
  return rank;
}

// The part that yields the results stays in `program`. Parts that compute only vectors go first, so that they do not
// come between the stages that read them.
void split_program(Context *context, Arena *arena, Op *program) {
  ProgramParts parts = {context, arena, program, NULL};
  if (program_has_decisions(program) || !find_parts(&parts)) return;
  const Op *exit = op_body(program)->last;
  int kept = program->result_count ? part_of(&parts, exit->id) : -1;
  VEC(int) others = {0};
  for (int id = 0; id < exit->id; id++)
    if (id != kept && part_of(&parts, id) == id && highest_rank(&parts, id) >= 0) VEC_PUSH(arena, &others, id);
  if (others.count + (kept >= 0) < 2) return;
  for (int is_vector = 1; is_vector >= 0; is_vector--)
    VEC_EACH (part, others)
      if ((highest_rank(&parts, *part) <= 1) == is_vector && highest_rank(&parts, *part) >= 0)
        move_part(&parts, *part, program);
  if (kept < 0)
    op_erase(program);
  else
    erase_unused_ops(program);
}

void erase_unused_ops(Op *program) {
  FOR_EACH_OP_REVERSED (op, op_body(program))
    if (op->result_count && !op_is_used(op) && op->kind != OP_FROM_MEMREF && !(op_effects(op) & ~READS)) op_erase(op);
}
