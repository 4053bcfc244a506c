// A `def` is emitted once as a function, and again in place of each call. Either way its parameters are first bound to
// values, and its sizes to the lengths of its arrays, so it means the same whoever calls it.
#include "frontend/notation/loops/emitter.h"

// The length of each dimension of one parameter.
typedef struct {
  Value *along[MAX_RANK];
} Lengths;

Value *emit_size(Emitter *e, const Invariant *size) { return size->name ? size->value : emit_index(e, size->number); }

static void forget_sizes(const Array *array) {
  for (int dim = 0; dim < array->rank; dim++) {
    Invariant *size = array->dims[dim]->size;
    size->origin = NULL;
    if (!size->is_parameter) size->value = NULL;
  }
}

static void require_length(Emitter *e, const Array *array, int dim, Value *length) {
  const Invariant *size = array->dims[dim]->size;
  Value *wanted = emit_size(e, size);
  if (wanted == length) return;
  const char *message =
      arena_printf(e->arena, "%s has %s, but %s {1}%s%s", array->name, describe_length(e->arena, array, dim, "{0}"),
                   size->name ? arena_printf(e->arena, "%s is", size->name) : "needs", size->origin ? ", from " : "",
                   size->origin ? size->origin : "");
  if (e->after_sizes)
    require_sizes(e, CMPI_EQ, length, wanted, message);
  else
    build_check(&e->b, CMPI_EQ, length, wanted, "%s", message);
}

// The first array to have a size gives it its value, and the others must agree.
static void bind_size(Emitter *e, const Array *array, int dim, Value *length) {
  Invariant *size = array->dims[dim]->size;
  if (size->formula && !size->value) size->value = emit_term(e, size->formula);
  if (!size->name || size->value) {
    require_length(e, array, dim, length);
    return;
  }
  size->value = length;
  size->origin = array->name;
}

// Formulas come last, since they compute with the other sizes.
static void bind_sizes(Emitter *e, const Kernel *kernel, const Lengths *lengths) {
  VEC_EACH (parameter, kernel->parameters)
    if (parameter->array) forget_sizes(parameter->array);
  for (int binds_formulas = 0; binds_formulas < 2; binds_formulas++)
    for (int i = 0; i < kernel->parameters.count; i++) {
      const Array *array = kernel->parameters.items[i].array;
      if (!e->after_sizes) e->b.loc = kernel->parameters.items[i].loc;
      for (int dim = 0; array && dim < array->rank; dim++)
        if (!!array->dims[dim]->size->formula == binds_formulas) bind_size(e, array, dim, lengths[i].along[dim]);
    }
}

// A callee's dimension starts at 0, and ends where the caller's does.
static Value *emit_length(Emitter *e, const Index *dim) {
  Value *end = emit_term(e, dim->upper), *zero = emit_index(e, 0);
  return dim->size || prove_order(e, zero, 0, end) ? end : emit_binary(e, OP_MAXSI, end, zero);
}

// As in a call from outside, an input that is also an output is copied first.
static bool is_also_an_output(const Term *call, const Array *array) {
  for (int i = 0; i < call->count; i++) {
    const Array *parameter = call->callee->parameters.items[i].array;
    if (parameter && parameter->is_assigned && call->operands[i]->array == array) return true;
  }
  return false;
}

static void bind_array(Emitter *e, const Term *call, Array *parameter, const Term *argument, Lengths *lengths) {
  const Array *array = argument->array;
  parameter->memref =
      !parameter->is_assigned && is_also_an_output(call, array) ? emit_snapshot(e, array) : memory_read_by(argument);
  parameter->actual = array->actual ? array->actual : array;
  parameter->assignment = parameter->memref == array->memref ? array->assignment : NULL;
  parameter->argument = array->argument ? array->argument : argument;
  if (!parameter->assignment) parameter->argument = NULL;
  for (int dim = 0; dim < array->rank; dim++) {
    parameter->bases[dim] = array->bases[dim];
    lengths->along[dim] = emit_length(e, array->dims[dim]);
  }
}

Value *emit_call(Emitter *e, const Term *call) {
  if (++e->tally->inlined_terms > MAX_INLINED_TERMS)
    EMIT_ERROR(e, call->loc, "calls are inlined, and by this one they add more than %d terms; repeat with a loop",
               MAX_INLINED_TERMS);
  if (e->has_failed) return call->type ? emit_constant(e, call->type->ir, 0) : NULL;
  const Kernel *callee = call->callee;
  Value **scalars = ARENA_NEW(e->arena, Value *, call->count);
  Lengths *lengths = ARENA_NEW(e->arena, Lengths, call->count);
  // The arguments may call the same `def`, so nothing is bound until all have their values.
  for (int i = 0; i < call->count; i++)
    if (call->operands[i]->kind != TERM_ARRAY) scalars[i] = emit_term(e, call->operands[i]);
  for (int i = 0; i < call->count; i++) {
    const Parameter *parameter = &callee->parameters.items[i];
    if (parameter->array)
      bind_array(e, call, parameter->array, call->operands[i], &lengths[i]);
    else
      parameter->scalar->value = scalars[i];
  }
  Block *statement = e->statement, *nest = e->nest;
  e->statement = e->b.block;
  bind_sizes(e, callee, lengths);
  if (nest == e->b.block) e->nest = NULL;
  e->open_calls++;
  emit_statements(e, &callee->statements);
  e->open_calls--;
  e->statement = statement;
  e->nest = nest;
  return callee->result_types.count ? kernel_result(callee, 0)->value : NULL;
}

static void bind_argument(Emitter *e, const Parameter *parameter, Value *argument, Lengths *lengths) {
  Array *array = parameter->array;
  e->b.loc = parameter->loc;
  if (!array) {
    parameter->scalar->value = argument;
    if (parameter->scalar->is_size) know_range(e, argument, (Range){0, LONGEST_ARRAY});
    return;
  }
  array->memref = argument;
  array->actual = NULL;
  array->assignment = NULL;
  array->argument = NULL;
  for (int dim = 0; dim < array->rank; dim++) {
    const Invariant *size = array->dims[dim]->size;
    Value *length = lengths->along[dim] = size->name ? build_dim(&e->b, argument, dim) : emit_size(e, size);
    array->bases[dim] = NULL;
    if (!size->name) continue;
    if (!size->formula) length->name = size->name;
    know_range(e, length, (Range){0, LONGEST_ARRAY});
  }
}

// Proofs rely on this limit. Only an empty array can exceed it, by another of its dimensions.
static void limit_sizes(Emitter *e, const Kernel *kernel) {
  Map limited = {.arena = e->arena};
  VEC_EACH (parameter, kernel->parameters)
    for (int dim = 0; parameter->array && parameter->array->rank > 1 && dim < parameter->array->rank; dim++) {
      const Invariant *size = parameter->array->dims[dim]->size;
      if (!size->name || !size->is_mentioned || map_get(&limited, size)) continue;
      map_put(&limited, size, size);
      e->b.loc = parameter->loc;
      build_check(&e->b, CMPI_SLE, size->value, emit_index(e, LONGEST_ARRAY),
                  "%s is {0}, but a size may be at most {1}", size->name);
    }
}

// Frees a buffer right after the last op of its block that uses it. The ops must be numbered.
static void free_after_last_use(Context *context, Value *buffer) {
  Op *last = buffer->op;
  FOR_EACH_USE (use, buffer) {
    Op *user = use->owner;
    while (user->block != buffer->op->block) user = op_parent(user);
    if (user->id > last->id) last = user;
  }
  Builder b = builder_after(context, last);
  build_simple(&b, OP_DEALLOC, &buffer, 1, NULL);
}

bool emit_function(Context *context, Op *func, Arena *arena, const Kernel *kernel, Tally *tally) {
  Map empty = {.arena = arena};
  Emitter e = {builder_at_end(context, op_body(func), kernel->loc),
               arena,
               op_body(func),
               .on_entry = empty,
               .shared = empty,
               .known = empty,
               .tentative = empty,
               .lifted = empty,
               .tally = tally};
  Lengths *lengths = ARENA_NEW(arena, Lengths, kernel->parameters.count);
  for (int i = 0; i < kernel->parameters.count; i++)
    bind_argument(&e, &kernel->parameters.items[i], block_argument(e.entry, i), &lengths[i]);
  bind_sizes(&e, kernel, lengths);
  limit_sizes(&e, kernel);
  FOR_EACH_OP (op, e.entry)
    if (op->result_count) map_put(&e.on_entry, op->results, op);
  e.after_sizes = build_index(&e.b, 0)->op;
  emit_statements(&e, &kernel->statements);
  Value **results = ARENA_NEW(arena, Value *, kernel->result_types.count);
  for (int i = 0; i < kernel->result_types.count; i++) results[i] = kernel_result(kernel, i)->value;
  build_simple(&e.b, OP_RETURN, results, kernel->result_types.count, NULL);
  op_number(func);
  build_early_checks(&e);
  op_erase(e.after_sizes);
  op_number(func);
  VEC_EACH (buffer, e.buffers) free_after_last_use(context, *buffer);
  return !e.has_failed;
}
