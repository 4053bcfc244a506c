// The rules of the Sair ops. `check_domain_op` establishes what the accessors of program.h assume: a shape,
// a range for each of its dimensions, and inputs that their mappings fit. Each op then adds its own rules.
#include "sair/dialects/decisions.h"
#include "sair/dialects/program.h"
#include "sair/dialects/verifier.h"
#include "sair/index/index.h"

static const Type *input_element(const Op *op, int index) { return op_input(op, index).value->type->element; }

static bool verify_program(Verifier *v, const Op *op) {
  if (op_body(op))
    FOR_EACH_OP (inner, op_body(op))
      if (!op_has(inner, IN_PROGRAM)) {
        op_error(v, op, "cannot hold '%s' directly; scalar code goes in the body of a 'sair.map'", inner->name);
        return diag_note(v->context->diags, inner->loc, "it is here");
      }
  return check_body(v, op, 0, OP_EXIT) && check_arguments(v, op, op_body(op), 0, (Segment){0});
}

static bool check_operands_are_local(Verifier *v, const Op *op) {
  for (int i = 0; i < op->operand_count; i++)
    if (value_block(op_operand(op, i)) != op->block) {
      op_error(v, op, "can use only the ranges and values of its own program; a scalar enters by 'sair.from_scalar'");
      return diag_note(v->context->diags, op_operand(op, i)->loc, "this operand is defined outside it");
    }
  return true;
}

static bool check_value_type(Verifier *v, const Op *op, const char *what, const Type *type) {
  return type->kind == TYPE_VALUE ||
         op_error(v, op, "needs %s of type '!sair.value', but has %s", what, spelled(v, type));
}

static bool has_constant_factors(const AffineExpr *expr) {
  int64_t divisor;
  if (!expr->left) return true;
  return has_constant_factors(expr->left) && has_constant_factors(expr->right) &&
         (expr->kind < AFFINE_FLOORDIV || (affine_is_constant(expr->right, &divisor) && divisor > 0));
}

static bool check_affine_read(Verifier *v, const Op *op, int input) {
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

static bool check_mapping_array(Verifier *v, const Op *op, int count) {
  if (!check_attr(v, op, "mapping_array", ATTR_ARRAY)) return false;
  const Attr *mappings = op_attr(op, "mapping_array");
  if (!check_count(v, op, "mappings", mappings->count, count)) return false;
  for (int i = 0; i < count; i++) {
    const Mapping *mapping = op_input(op, i).mapping;
    if (!mapping && mappings->items[i]->kind != ATTR_DICT)
      return op_error(v, op, "needs 'mapping_array' to hold mappings");
    if (!check_value_type(v, op, "an input", op_input(op, i).value->type) ||
        !(mapping ? check_count(v, op, "dimensions in each mapping's domain", mapping->domain_rank, domain_rank(op))
                  : check_affine_read(v, op, i)))
      return false;
  }
  return true;
}

static bool check_ranges(Verifier *v, const Op *op, const Shape *shape) {
  if (!check_count(v, op, "dimensions, as its shape has,", domain_rank(op), shape->rank)) return false;
  for (int dim = 0; dim < shape->rank; dim++)
    if (!check_type(v, op, "a dimension", domain_range(op, dim)->type, shape->dims[dim].range)) return false;
  return true;
}

static bool check_input(Verifier *v, const Op *op, const Shape *shape, Input input) {
  const char *why = "";
  const Shape *accessed = shape_accessed(v->context, shape, input.mapping, &why);
  if (!accessed) return op_error(v, op, "cannot read an input through its mapping: %s", why);
  const Type *type = input.value->type;
  return accessed == type->shape ||
         check_type(v, op, "an input", type, type_value(v->context, accessed, type->element));
}

static bool check_shape_is_known(Verifier *v, const Op *op) {
  if (op->kind == OP_SAIR_FREE) {
    const Mapping *inverse = mapping_invert(v->context, op_input(op, 0).mapping);
    return (inverse && inverse->domain_rank == op_input(op, 0).value->type->shape->rank &&
            domain_shape(v->context, op)) ||
           op_error(v, op, "needs a mapping that uses every dimension, so that nothing is freed twice");
  }
  if (op->kind == OP_DYN_RANGE)
    return op->results[0].type->kind == TYPE_DYN_RANGE || op_error(v, op, "needs a result of type '!sair.dyn_range'");
  for (int i = 0; i < op->result_count; i++)
    if (!check_value_type(v, op, "a result", op->results[i].type)) return false;
  return !has_shape_attr(op->kind) || check_attr(v, op, "shape", ATTR_SHAPE);
}

// The last `count` operands are inputs.
static bool check_domain_op(Verifier *v, const Op *op, int count) {
  if (!check_parent(v, op, OP_PROGRAM) || !check_operands_are_local(v, op) || !check_mapping_array(v, op, count) ||
      !check_shape_is_known(v, op))
    return false;
  const Shape *shape = domain_shape(v->context, op);
  if (shape->rank > MAX_RANK) return op_error(v, op, "can have at most %d dimensions", MAX_RANK);
  if (!check_ranges(v, op, shape)) return false;
  for (int i = 0; i < count; i++)
    if (op_input(op, i).mapping && !check_input(v, op, shape, op_input(op, i))) return false;
  return true;
}

// The result has this element, over the parallel part of the domain.
static bool check_parallel_result(Verifier *v, const Op *op, int index, const Type *element) {
  const Shape *shape = shape_prefix(v->context, domain_shape(v->context, op), domain_parallel_rank(op));
  return check_type(v, op, "a result", op->results[index].type, type_value(v->context, shape, element));
}

static bool check_needs_only_parallel(Verifier *v, const Op *op, int input, const char *what) {
  return !(mapping_dims(op_input(op, input).mapping) >> domain_parallel_rank(op)) ||
         op_error(v, op, "needs %s before the second part of its domain starts, so its mapping can use only the first",
                  what);
}

static bool check_index_inputs(Verifier *v, const Op *op, const char *what) {
  for (int i = 0; i < input_count(op); i++)
    if (!check_type(v, op, what, input_element(op, i), type_index(v->context))) return false;
  return true;
}

static bool verify_exit(Verifier *v, const Op *op) {
  if (!check_domain_op(v, op, op->operand_count)) return false;
  const Op *program = op_parent(op);
  if (!check_count(v, op, "operands, one for each result of its program,", op->operand_count, program->result_count))
    return false;
  for (int i = 0; i < op->operand_count; i++)
    if (!check_type(v, op, "an element", input_element(op, i), program->results[i].type)) return false;
  return true;
}

static bool verify_static_range(Verifier *v, const Op *op) {
  return check_parent(v, op, OP_PROGRAM) && (op->results[0].type->kind == TYPE_STATIC_RANGE ||
                                             op_error(v, op, "needs a result of type '!sair.static_range'"));
}

static bool verify_dyn_range(Verifier *v, const Op *op) {
  int lower_bounds = op_segment(op, 1).count;
  return (!lower_bounds || check_single(v, op, 1)) && check_single(v, op, 2) &&
         check_domain_op(v, op, lower_bounds + 1) && check_index_inputs(v, op, "bounds") &&
         check_optional_int_attr(v, op, "step", 1, INT64_MAX);
}

static bool verify_placeholder(Verifier *v, const Op *op) {
  const Type *type = op->results[0].type;
  if (!type_is_range(type)) return op_error(v, op, "needs a range type, but has %s", spelled(v, type));
  return check_parent(v, op, OP_PROGRAM) && check_operands_are_local(v, op) && check_ranges(v, op, type->shape);
}

static bool verify_from_scalar(Verifier *v, const Op *op) {
  const Value *scalar = op_operand(op, 0);
  if (value_block(scalar) == op->block) return op_error(v, op, "needs a value from outside its program");
  return check_parent(v, op, OP_PROGRAM) &&
         check_type(v, op, "a result", op->results[0].type,
                    type_value(v->context, shape_make(v->context, NULL, 0), scalar->type));
}

static bool check_passes_element(Verifier *v, const Op *op, int input) {
  return check_type(v, op, "elements", input_element(op, input), op->results[0].type->element);
}

static bool verify_copy(Verifier *v, const Op *op) {
  return check_domain_op(v, op, 1) && check_passes_element(v, op, 0);
}

static bool verify_fby(Verifier *v, const Op *op) {
  return check_single(v, op, 2) && check_single(v, op, 3) && check_domain_op(v, op, 2) &&
         check_needs_only_parallel(v, op, 0, "its init") && check_passes_element(v, op, 0) &&
         check_passes_element(v, op, 1);
}

static bool verify_projection(Verifier *v, const Op *op) {
  return check_single(v, op, 2) && check_domain_op(v, op, 1) && check_parallel_result(v, op, 0, input_element(op, 0));
}

static bool check_map_body(Verifier *v, const Op *op) {
  if (!check_body(v, op, 0, OP_SAIR_RETURN)) return false;
  const Block *body = op_body(op);
  int rank = domain_rank(op);
  if (body->arguments.count != op->operand_count)
    return op_error(v, op,
                    "needs %d block arguments, an index for each dimension and an element of each input, but has %d",
                    op->operand_count, body->arguments.count);
  for (int i = 0; i < op->operand_count; i++)
    if (!check_type(v, op, "a block argument", block_argument(body, i)->type,
                    i < rank ? type_index(v->context) : input_element(op, i - rank)))
      return false;
  if (!check_count(v, op, "values from 'sair.return'", body->last->operand_count, op->result_count)) return false;
  for (int i = 0; i < op->result_count; i++) {
    const Type *element = op->results[i].type->element;
    if (!check_type(v, op, "a value from 'sair.return'", body_result(op, i)->type, element) ||
        !check_parallel_result(v, op, i, element))
      return false;
  }
  return true;
}

static bool verify_map(Verifier *v, const Op *op) {
  return check_domain_op(v, op, op_segment(op, 1).count) && check_map_body(v, op);
}

static bool verify_map_reduce(Verifier *v, const Op *op) {
  int inits = op_segment(op, 2).count;
  if (!check_domain_op(v, op, inits + op_segment(op, 3).count) || !check_count(v, op, "inits", inits, op->result_count))
    return false;
  for (int i = 0; i < inits; i++)
    if (!check_needs_only_parallel(v, op, i, "each init") ||
        !check_type(v, op, "an init", input_element(op, i), op->results[i].type->element))
      return false;
  return check_map_body(v, op);
}

// The first input holds memrefs, whose element is that of the result or of the second input.
static bool check_memref_op(Verifier *v, const Op *op) {
  if (!check_domain_op(v, op, 2 - op->result_count) || !check_ranked(v, op, input_element(op, 0), TYPE_MEMREF))
    return false;
  const Type *element = op->result_count ? op->results[0].type->element : input_element(op, 1);
  return check_type(v, op, "elements", element, input_element(op, 0)->element);
}

static bool verify_from_or_to_memref(Verifier *v, const Op *op) {
  if (!check_single(v, op, 2) || (op->kind == OP_TO_MEMREF && !check_single(v, op, 3)) || !check_memref_op(v, op) ||
      !check_needs_only_parallel(v, op, 0, "its memref") || !check_attr(v, op, "buffer_name", ATTR_STRING) ||
      !check_count(v, op, "dimensions after 'memref'", op_segment(op, 1).count, input_element(op, 0)->rank))
    return false;
  const Shape *shape = domain_shape(v->context, op);
  int parallel_rank = domain_parallel_rank(op);
  for (int dim = parallel_rank; dim < shape->rank; dim++)
    if (mapping_dims(shape->dims[dim].dependency) >> parallel_rank)
      return op_error(v, op, "needs a rectangular memref, but 'd%d' depends on another of its dimensions", dim);
  return true;
}

static bool verify_load_or_store(Verifier *v, const Op *op) {
  if (!check_memref_op(v, op) || !check_attr(v, op, "layout", ATTR_MAPPING)) return false;
  const Mapping *layout = op_attr(op, "layout")->mapping;
  if (mapping_contains(layout, EXPR_NONE) || mapping_contains(layout, EXPR_UNKNOWN))
    return op_error(v, op, "cannot have 'none' or '?' in its layout");
  return check_count(v, op, "dimensions in its layout's domain", layout->domain_rank, domain_rank(op)) &&
         check_count(v, op, "entries in its layout", layout->count, input_element(op, 0)->rank);
}

static bool verify_alloc(Verifier *v, const Op *op) {
  if (!check_domain_op(v, op, op_segment(op, 1).count)) return false;
  const Type *memref = op->results[0].type->element;
  return check_ranked(v, op, memref, TYPE_MEMREF) && check_index_inputs(v, op, "sizes") &&
         check_count(v, op, "dynamic sizes", input_count(op), type_dynamic_size_count(memref));
}

static bool verify_free(Verifier *v, const Op *op) {
  return check_domain_op(v, op, 1) && check_ranked(v, op, input_element(op, 0), TYPE_MEMREF);
}

static bool verify_undef(Verifier *v, const Op *op) {
  const Type *type = op->results[0].type;
  return type_is_number(type) || op_error(v, op, "needs a scalar type, but has %s", spelled(v, type));
}

// The operands that must come before an op: all from its program, but for the `value` of an `fby`, which is its last.
static int count_prerequisites(const Op *op) {
  return op->kind == OP_FROM_SCALAR ? 0 : op->operand_count - (op->kind == OP_FBY);
}

static bool refuse_cycle(Verifier *v, const Op *op) {
  return op_error(v, op, "depends on itself; only the 'then' value of a 'sair.fby' can close a cycle");
}

bool verify_program_cycles(Verifier *v, const Op *program) {
  int first = op_body(program)->first->id, count = op_body(program)->last->id - first + 1;
  IntList *edges = ARENA_NEW(v->scratch, IntList, count);
  const Op **ops = ARENA_NEW(v->scratch, const Op *, count);
  FOR_EACH_OP (op, op_body(program)) {
    ops[op->id - first] = op;
    for (int i = 0; i < count_prerequisites(op); i++) {
      if (op_operand(op, i)->op == op) return refuse_cycle(v, op);
      VEC_PUSH(v->scratch, &edges[op->id - first], op_operand(op, i)->op->id - first);
    }
  }
  Components components = components_find(v->scratch, edges, count);
  VEC_EACH (component, components) {
    int64_t earliest = count;
    VEC_EACH (member, *component) earliest = min_int(earliest, *member);
    if (component->count > 1) return refuse_cycle(v, ops[earliest]);
  }
  return true;
}

// The rule `affine-operands`, for a whole program

static const char *value_phrase(Verifier *v, const Value *value) {
  return value->name ? arena_printf(v->scratch, "'%%%s'", value->name) : "a value";
}

static bool starts_at_zero(const Value *range) {
  if (!value_is(range, OP_DYN_RANGE) || input_count(range->op) == 1) return true;
  const Value *lower = op_input(range->op, 0).value;
  return value_is(lower, OP_FROM_SCALAR) && value_equals(op_source(lower->op), 0);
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

bool verify_affine_operands(Verifier *v, const Op *program) {
  if (!program_has_affine_operands(program)) return true;
  if (program_has_decisions(program) || op_is_in_pipeline(program))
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

const OpRule program_rules[] = {
    {OP_PROGRAM, verify_program, .results = AT_LEAST(0), .regions = 1},
    {OP_EXIT, verify_exit, .operands = AT_LEAST(0)},
    {OP_STATIC_RANGE, verify_static_range, .results = 1},
    {OP_DYN_RANGE, verify_dyn_range, .operands = AT_LEAST(1), .results = 1, .segments = 3},
    {OP_PLACEHOLDER, verify_placeholder, .operands = AT_LEAST(0), .results = 1},
    {OP_FROM_SCALAR, verify_from_scalar, .operands = 1, .results = 1},
    {OP_FBY, verify_fby, .operands = AT_LEAST(2), .results = 1, .segments = 4},
    {OP_PROJ_LAST, verify_projection, .operands = AT_LEAST(1), .results = 1, .segments = 3},
    {OP_PROJ_ANY, verify_projection, .operands = AT_LEAST(1), .results = 1, .segments = 3},
    {OP_FROM_MEMREF, verify_from_or_to_memref, .operands = AT_LEAST(1), .results = 1, .segments = 3},
    {OP_TO_MEMREF, verify_from_or_to_memref, .operands = AT_LEAST(2), .segments = 4},
    {OP_COPY, verify_copy, .operands = AT_LEAST(1), .results = 1},
    {OP_MAP, verify_map, .operands = AT_LEAST(0), .results = AT_LEAST(0), .regions = 1, .segments = 2},
    {OP_MAP_REDUCE, verify_map_reduce, .operands = AT_LEAST(0), .results = AT_LEAST(0), .regions = 1, .segments = 4},
    {OP_LOAD_FROM_MEMREF, verify_load_or_store, .operands = AT_LEAST(1), .results = 1},
    {OP_STORE_TO_MEMREF, verify_load_or_store, .operands = AT_LEAST(2)},
    {OP_SAIR_ALLOC, verify_alloc, .operands = AT_LEAST(0), .results = 1, .segments = 2},
    {OP_SAIR_FREE, verify_free, .operands = AT_LEAST(1)},
    {OP_SAIR_RETURN, NULL, .operands = AT_LEAST(0)},
    {OP_UNDEF, verify_undef, .results = 1},
    {0},
};
