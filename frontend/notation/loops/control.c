// Loops and branches. The scalars that a block assigns are the values that its op carries.
//   for t in 0..n { x += 1 }      →      %x1 = scf.for %t = 0 to %n iter_args(%x = %x0) { scf.yield (%x + 1) }
#include "frontend/notation/loops/emitter.h"
#include "sair/analysis/analysis.h"

// Every loop ascends, so `reverse` computes its coordinate from the counter.
Op *begin_loop(Emitter *e, Index *index, Value *lower, Value *upper, Value *const *inits, int count) {
  Value *one = emit_index(e, 1);
  Value *mirror = index->is_reversed ? emit_binary(e, OP_ADDI, emit_binary(e, OP_SUBI, upper, one), lower) : NULL;
  Op *loop = build_for_begin(&e->b, lower, upper, one, inits, count);
  index->coordinate = for_index(loop);
  index->coordinate->name = index->name;
  if (!mirror) return loop;
  index->coordinate = emit_binary(e, OP_SUBI, mirror, for_index(loop));
  index->coordinate->name = index->name;
  return loop;
}

static Value **carried_values(Emitter *e, const Stmt *statement) {
  Value **values = ARENA_NEW(e->arena, Value *, statement->carried.count);
  for (int i = 0; i < statement->carried.count; i++) values[i] = statement->carried.items[i]->value;
  return values;
}

static void carry(const Stmt *statement, int i, Value *value) {
  Array *scalar = statement->carried.items[i];
  scalar->value = value;
  value->name = scalar->name;
}

static Value *emit_header_term(Emitter *e, const Term *term) {
  Block *nest = e->nest;
  e->statement = e->b.block;
  if (!nest) e->nest = e->b.block;
  Value *value = emit_term(e, term);
  e->nest = nest;
  return value;
}

static Op *emit_for(Emitter *e, const Stmt *statement) {
  Index *index = statement->index;
  Value *lower = emit_header_term(e, index->lower), *upper = emit_header_term(e, index->upper);
  Op *loop = begin_loop(e, index, lower, upper, carried_values(e, statement), statement->carried.count);
  statement->counter->value = index->coordinate;
  for (int i = 0; i < statement->carried.count; i++) carry(statement, i, for_carried(loop, i));
  emit_statements(e, &statement->body);
  build_for_end(&e->b, loop, carried_values(e, statement));
  e->risks++;
  return loop;
}

static void enter_while_region(Emitter *e, const Stmt *statement, Op *loop, int region) {
  Context *context = e->b.context;
  e->b = builder_at_end(context, block_append(context, &loop->regions[region]), statement->loc);
  for (int i = 0; i < loop->result_count; i++)
    carry(statement, i, block_add_argument(context, e->b.block, op_result(loop, i)->type));
}

static Op *emit_while(Emitter *e, const Stmt *statement) {
  int count = statement->carried.count;
  Value **inits = carried_values(e, statement), **passed = ARENA_NEW(e->arena, Value *, 1 + count);
  Op *loop = build_op(&e->b, (OpState){.kind = OP_WHILE,
                                       .operands = inits,
                                       .operand_count = count,
                                       .result_types = value_types(e->arena, inits, count),
                                       .result_count = count,
                                       .region_count = 2});
  enter_while_region(e, statement, loop, 0);
  passed[0] = emit_header_term(e, statement->value);
  for (int i = 0; i < count; i++) passed[1 + i] = statement->carried.items[i]->value;
  build_simple(&e->b, OP_CONDITION, passed, 1 + count, NULL);
  enter_while_region(e, statement, loop, 1);
  emit_statements(e, &statement->body);
  build_simple(&e->b, OP_YIELD, carried_values(e, statement), count, NULL);
  e->b = builder_at_end(e->b.context, loop->block, statement->loc);
  e->risks++;
  return loop;
}

static Op *emit_if(Emitter *e, const Stmt *statement) {
  int count = statement->carried.count;
  Value *condition = emit_header_term(e, statement->value), **before = carried_values(e, statement);
  Op *branch = build_if_begin(&e->b, condition, value_types(e->arena, before, count), count);
  emit_statements(e, &statement->body);
  if (count || statement->otherwise.count) build_else(&e->b, branch, carried_values(e, statement));
  for (int i = 0; i < count; i++) statement->carried.items[i]->value = before[i];
  emit_statements(e, &statement->otherwise);
  build_if_end(&e->b, branch, carried_values(e, statement));
  return branch;
}

static void emit_compound(Emitter *e, const Stmt *statement) {
  if (block_depth(e->b.block) - block_depth(e->entry) >= MAX_BLOCK_NESTING)
    EMIT_ERROR(e, statement->loc, "loops and branches are nested more than %d deep here", MAX_BLOCK_NESTING);
  Op *op = statement->kind == STATEMENT_FOR  ? emit_for(e, statement)
           : statement->kind == STATEMENT_IF ? emit_if(e, statement)
                                             : emit_while(e, statement);
  for (int i = 0; i < op->result_count; i++) carry(statement, i, op_result(op, i));
}

void emit_statements(Emitter *e, const Statements *statements) {
  Location outer = e->b.loc;
  VEC_EACH (statement, *statements) {
    e->b.loc = statement->loc;
    e->statement = e->b.block;
    if (statement->kind == STATEMENT_ASSIGN)
      emit_assignment(e, statement);
    else if (statement->kind == STATEMENT_CALL)
      emit_call(e, statement->value);
    else
      emit_compound(e, statement);
  }
  e->b.loc = outer;
}
