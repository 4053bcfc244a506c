#include "sair/dialects/affine_operands.h"

#include "sair/dialects/decisions.h"
#include "sair/dialects/pipelining.h"
#include "sair/index/index.h"

#include <string.h>

const char *const border_names[] = {"fault", "clamp", "wrap"};

// BORDER_GIVEN for anything but a name.
static Border border_of(const Attr *attr) {
  Border border = BORDER_FAULT;
  while (attr && border < BORDER_GIVEN &&
         (attr->kind != ATTR_STRING || strcmp(attr->string, border_names[border]) != 0))
    border++;
  return border;
}

AffineRead op_affine_read(const Op *op, int input) {
  const Attr *entry = op_attr(op, "mapping_array")->items[input];
  if (entry->kind != ATTR_DICT) return (AffineRead){0};
  const Attr *border = dict_get(entry, "border");
  return (AffineRead){dict_get(entry, "subscripts")->affine_map, border_of(border), border};
}

const Attr *affine_read_attr(Context *context, AffineRead read) {
  const Attr *border = read.border == BORDER_GIVEN ? read.given : attr_string(context, border_names[read.border]);
  NamedAttr entries[] = {{"subscripts", attr_affine_map(context, read.subscripts)}, {"border", border}};
  return attr_dict(context, entries, COUNT_OF(entries));
}

bool program_has_affine_operands(const Op *program) {
  FOR_EACH_OP (op, op_body(program))
    for (int i = 0; i < input_count(op); i++)
      if (!op_input(op, i).mapping) return true;
  return false;
}

bool value_is_box(const Value *value) {
  if (value->type->kind != TYPE_VALUE || !type_is_number(value->type->element)) return false;
  for (int dim = 0; dim < value->type->shape->rank; dim++) {
    const Op *range = domain_range(value->op, dim)->op;
    if (domain_rank(range) || (range->kind == OP_DYN_RANGE ? dyn_range_step(range) : range->results->type->step) != 1)
      return false;
  }
  return true;
}

ProgramGraph program_graph(Arena *arena, const Op *program) {
  ProgramGraph graph = {.places = {.arena = arena}};
  FOR_EACH_OP (op, op_body(program)) {
    VEC_PUSH(arena, &graph.ops, op);
    map_put_int(&graph.places, op, graph.ops.count);
  }
  graph.needs = ARENA_NEW(arena, IntList, graph.ops.count);
  for (int place = 0; place < graph.ops.count; place++) {
    const Op *op = graph.ops.items[place];
    for (int i = 0; op->kind != OP_FROM_SCALAR && i < op->operand_count; i++)
      VEC_PUSH(arena, &graph.needs[place], graph_place(&graph, op_operand(op, i)->op));
    if (!op_is_projection(op)) continue;
    // Over no points, it gives the init of an `fby` that its operand feeds.
    FOR_EACH_USE (use, op_input(op, 0).value)
      if (use->owner->kind == OP_FBY && use_input_index(use) == 1)
        VEC_PUSH(arena, &graph.needs[place], graph_place(&graph, use->owner));
  }
  return graph;
}

// `affine-operands`

static bool has_constant_factors(const AffineExpr *expr) {
  int64_t divisor;
  if (!expr->left) return true;
  return has_constant_factors(expr->left) && has_constant_factors(expr->right) &&
         (expr->kind < AFFINE_FLOORDIV || (affine_is_constant(expr->right, &divisor) && divisor > 0));
}

bool check_affine_read(Verifier *v, const Op *op, int input) {
  const Attr *entry = op_attr(op, "mapping_array")->items[input];
  const Attr *subscripts = dict_get(entry, "subscripts"), *border = dict_get(entry, "border");
  if (!subscripts || subscripts->kind != ATTR_AFFINE_MAP || entry->count != 1 + (border != NULL) ||
      (border_of(border) == BORDER_GIVEN && border->kind != ATTR_SCALAR))
    return op_error(v, op,
                    "needs an affine operand as 'subscripts', an affine map, and perhaps a 'border': "
                    "\"fault\", \"clamp\", \"wrap\" or a number");
  if (op->kind != OP_MAP && (op->kind != OP_MAP_REDUCE || input < op->result_count))
    return op_error(v, op,
                    "cannot read this at affine subscripts; only the elements that a 'sair.map' or a "
                    "'sair.map_reduce' takes can be, so put a 'sair.map' in between");
  const Type *type = op_input(op, input).value->type;
  const AffineMap *map = subscripts->affine_map;
  for (int i = 0; i < map->count; i++)
    if (map->symbol_count || !has_constant_factors(map->results[i]))
      return op_error(v, op, "needs subscripts without symbols, whose divisors are positive");
  return check_count(v, op, "dimensions in the domain of its subscripts", map->dim_count, domain_rank(op)) &&
         check_count(v, op, "subscripts for this value", map->count, type->shape->rank) &&
         (border_of(border) != BORDER_GIVEN || check_type(v, op, "a border", border->type, type_part(type->element)));
}

static const char *value_phrase(Verifier *v, const Value *value) {
  return value->name ? arena_printf(v->scratch, "'%%%s'", value->name) : "a value";
}

static bool starts_at_zero(const Value *range) {
  if (!value_is(range, OP_DYN_RANGE) || input_count(range->op) == 1) return true;
  const Value *lower = op_input(range->op, 0).value;
  return value_is(lower, OP_FROM_SCALAR) && value_equals(op_operand(lower->op, 0), 0);
}

// Beside `%t(d0 - 1)`, a plain `%t(d0)` looks like its neighbour. But a mapping counts positions, and not coordinates.
static bool check_plain_reads_agree(Verifier *v, const Op *op, const Value *value) {
  for (int i = 0; i < input_count(op); i++) {
    const Mapping *mapping = op_input(op, i).mapping;
    if (op_input(op, i).value != value || !mapping || !mapping_is_plain(mapping)) continue;
    for (int dim = 0; dim < mapping->count; dim++) {
      const Value *own = domain_range(op, mapping->exprs[dim]->dim), *read = domain_range(value->op, dim);
      if (own != read && !(starts_at_zero(own) && starts_at_zero(read)))
        return op_error(v, op,
                        "reads %s both by coordinates and, through a plain mapping, by positions, which may "
                        "differ; write 'else fault' after the mapping to make it subscripts",
                        value_phrase(v, value));
    }
  }
  return true;
}

static bool check_can_be_staged(Verifier *v, const Op *op) {
  if (op->kind == OP_PLACEHOLDER || (op->kind != OP_TO_MEMREF && op_effects(op) & (WRITES | ALLOCATES)))
    return op_error(v, op,
                    "cannot be in a program with affine operands, which has no placeholder, and changes memory "
                    "only by 'sair.to_memref'; move it to a program of its own");
  return true;
}

static bool is_in_pipeline(const Op *op) {
  while (op && !loop_is_stage(op)) op = op_parent(op);
  return op;
}

bool verify_affine_operands(Verifier *v, const Op *program) {
  if (!program_has_affine_operands(program)) return true;
  if (program_has_decisions(program) || is_in_pipeline(program))
    return op_error(v, program,
                    "has affine operands, so it takes no decisions; write those on its stages, which "
                    "'sair opt --canonicalize' prints");
  ProgramGraph graph = program_graph(v->scratch, program);
  const int *cycles = components_number(v->scratch, graph.needs, graph.ops.count);
  FOR_EACH_OP (op, op_body(program)) {
    if (!check_can_be_staged(v, op)) return false;
    for (int i = 0; i < input_count(op); i++) {
      const Value *value = op_input(op, i).value;
      if (op_input(op, i).mapping) continue;
      if (!value_is_box(value))
        return op_error(v, op,
                        "reads %s at affine subscripts, so that must hold numbers, over ranges that have a step "
                        "of 1 and depend on nothing",
                        value_phrase(v, value));
      if (cycles[graph_place(&graph, value->op)] == cycles[graph_place(&graph, op)])
        return op_error(v, op,
                        "reads %s at affine subscripts, but that depends on this op; put the program inside "
                        "an 'scf.for' in place of the 'sair.fby'",
                        value_phrase(v, value));
      if (!check_plain_reads_agree(v, op, value)) return false;
    }
  }
  return true;
}
