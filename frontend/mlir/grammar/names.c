// A region names all its own values before those of the regions inside it, and frees the names when it ends. So no
// name hides another, and sibling bodies can each have their `%a`.
#include "frontend/mlir/grammar/names.h"

#include <string.h>

typedef struct {
  Context *context;
  Arena *arena;
  Names names;
  Map taken; // From a name to the next suffix to try for it.
  VEC(const char *) in_sight;
} Namer;

// The next numbers for results, as in `%7`, and for arguments, as in `%arg7`.
typedef struct {
  int result, argument;
} Counters;

// A number that the user wrote is no name worth keeping.
static bool is_kept(const char *name) {
  static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$.-";
  return name && !strchr("0123456789", name[0]) && !name[strspn(name, allowed)];
}

static const char *try_name(Namer *n, const char *name) {
  name = intern_string(n->context, name);
  if (map_get_int(&n->taken, name)) return NULL;
  map_put_int(&n->taken, name, 1);
  VEC_PUSH(n->arena, &n->in_sight, name);
  return name;
}

static const char *claim_name(Namer *n, const char *wanted) {
  wanted = intern_string(n->context, wanted);
  const char *name = try_name(n, wanted);
  while (!name) {
    int64_t suffix = map_get_int(&n->taken, wanted);
    map_put_int(&n->taken, wanted, suffix + 1);
    name = try_name(n, arena_printf(n->arena, "%s_%lld", wanted, (long long)suffix));
  }
  return name;
}

static const char *name_argument(Namer *n, const Value *argument, Counters *next) {
  if (is_kept(argument->name)) return claim_name(n, argument->name);
  const char *name = NULL;
  while (!name) name = try_name(n, arena_printf(n->arena, "arg%d", next->argument++));
  return name;
}

static const char *name_result(Namer *n, const Value *result, Counters *next) {
  return is_kept(result->name) ? claim_name(n, result->name) : arena_printf(n->arena, "%d", next->result++);
}

static bool results_share_name(const Op *op) {
  const char *first = op->results[0].name;
  for (int i = 1; i < op->result_count; i++) {
    const char *name = op->results[i].name;
    if (is_kept(name) != is_kept(first) || (is_kept(name) && strcmp(name, first) != 0)) return false;
  }
  return true;
}

static void name_results(Namer *n, const Op *op, Counters *next) {
  const char *shared = op->result_count > 1 && results_share_name(op) ? name_result(n, op->results, next) : NULL;
  for (int i = 0; i < op->result_count; i++)
    n->names.values[op->results[i].id] =
        shared ? arena_printf(n->arena, "%s#%d", shared, i) : name_result(n, &op->results[i], next);
}

static void name_region(Namer *n, const Region *region, Counters next) {
  int outer_count = n->in_sight.count, block_number = 0;
  FOR_EACH_BLOCK (block, region) {
    n->names.blocks[block->id] = block_number++;
    VEC_EACH (argument, block->arguments) n->names.values[(*argument)->id] = name_argument(n, *argument, &next);
    FOR_EACH_OP (op, block) name_results(n, op, &next);
  }
  FOR_EACH_BLOCK (block, region)
    FOR_EACH_OP (op, block)
      for (int i = 0; i < op->region_count; i++) name_region(n, &op->regions[i], next);
  while (n->in_sight.count > outer_count) map_put_int(&n->taken, VEC_POP(&n->in_sight), 0);
}

Names choose_names(Context *context, Arena *arena, Op *root) {
  IdCounts counts = op_number(root);
  Names names = {ARENA_NEW(arena, const char *, counts.values), ARENA_NEW(arena, int, counts.blocks)};
  Namer n = {context, arena, names, .taken = {.arena = arena}};
  Counters next = {0};
  name_results(&n, root, &next);
  for (int i = 0; i < root->region_count; i++) name_region(&n, &root->regions[i], next);
  return names;
}
