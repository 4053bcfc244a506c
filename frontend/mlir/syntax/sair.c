// The custom forms of the Sair ops. Most start with a *head*: a domain and inputs, then perhaps a keyword and more.
//   sair.map_reduce[d0:%i] %init(d0) reduce[d1:%k] %x(d0, d1)
// The types of these operands are not written. They follow from the shape and the element types that end the op.
#include "frontend/mlir/syntax/dialects.h"

#include <string.h>

// Affine subscripts, which an input may have in place of a mapping: `%x(d0 - 1, 2 * d1) else clamp`

typedef struct {
  AffineRead read;
  Lexer number; // Rests on a number after `else`, which can be read only once its type is known.
} WrittenRead;

// Whether subscripts come next, and not a mapping: there is arithmetic in the parentheses, or an `else` after them.
static bool sees_affine_read(const Parser *p) {
  Lexer ahead = p->lexer;
  if (!lex_accept(&ahead, "(")) return false;
  for (; !lex_at_end(&ahead) && !lex_sees(&ahead, "stripe") && !lex_sees(&ahead, "unstripe");) {
    if (lex_accept(&ahead, ")")) return lex_sees(&ahead, "else");
    if (lex_sees(&ahead, "floordiv") || lex_sees(&ahead, "ceildiv") || lex_sees(&ahead, "mod")) return true;
    if (!lex_accept(&ahead, ",") && !lex_word(&ahead)) return strchr("+-*(0123456789", lex_peek(&ahead));
  }
  return false;
}

static bool parse_coordinate(Parser *p, void *rank, const AffineExpr **leaf) {
  int dim;
  return parse_dim_name(p, *(int *)rank, "a dimension such as 'd0', or an integer", &dim) &&
         (*leaf = affine_leaf(p->context, AFFINE_DIM, dim));
}

// What follows `else`.
static bool parse_border(Parser *p, WrittenRead *written) {
  Border *border = &written->read.border;
  while (*border < BORDER_GIVEN && !consume(p, border_names[*border])) ++*border;
  written->number = p->lexer;
  if (*border != BORDER_GIVEN || consume(p, "true") || consume(p, "false")) return true;
  return lex_sees_number(&p->lexer) ? lex_number(&p->lexer, &(NumberLiteral){0})
                                    : lex_expected(&p->lexer, "'fault', 'clamp', 'wrap' or a number");
}

static bool parse_affine_read(Parser *p, int rank, WrittenRead *written) {
  const AffineExpr *subscripts[MAX_RANK];
  int count = 0;
  if (!expect(p, "(")) return false;
  for (bool more = !sees(p, ")"); more; more = consume(p, ",")) {
    if (count == MAX_RANK) return PARSE_ERROR(p, here(p), "a value has at most %d dimensions", MAX_RANK);
    if (!parse_affine_expr(p, parse_coordinate, &rank, &subscripts[count++])) return false;
  }
  written->read = (AffineRead){.subscripts = affine_map(p->context, rank, 0, subscripts, count)};
  return expect(p, ")") && (!consume(p, "else") || parse_border(p, written));
}

// Gives the entry of `mapping_array`, for a user with `rank` dimensions in all.
static bool finish_affine_read(Parser *p, const WrittenRead *written, int rank, const Type *element,
                               const Attr **entry) {
  AffineRead read = written->read;
  read.subscripts = affine_map(p->context, rank, 0, read.subscripts->results, (int)read.subscripts->count);
  if (read.border == BORDER_GIVEN) {
    if (!type_is_number(element))
      return PARSE_ERROR(p, lex_location(&written->number), "a number cannot stand for %s",
                         type_spelling(p->context, element));
    Lexer after = p->lexer;
    Scalar given;
    p->lexer = written->number;
    if (!parse_scalar(p, type_part(element), &given)) return false;
    p->lexer = after;
    read.given = attr_scalar(p->context, type_part(element), given);
  }
  return (*entry = affine_read_attr(p->context, read));
}

static void spell_coordinate(Text *out, const AffineExpr *leaf, const void *state) {
  (void)state;
  text_printf(out, "d%d", (int)leaf->value);
}

static void print_affine_read(Printer *p, AffineRead read) {
  bool has_arithmetic = false;
  print(p, "(");
  for (int i = 0; i < read.subscripts->count; i++) {
    if (i) print(p, ", ");
    spell_affine_expr(p->out, read.subscripts->results[i], (LeafSpeller){spell_coordinate, NULL});
    has_arithmetic |= read.subscripts->results[i]->kind != AFFINE_DIM;
  }
  print(p, read.border == BORDER_FAULT && has_arithmetic ? ")" : ") else ");
  if (read.border == BORDER_GIVEN)
    spell_scalar(p->out, read.given->type, read.given->integer);
  else if (read.border != BORDER_FAULT || !has_arithmetic)
    print(p, "%s", border_names[read.border]);
}

// The head

typedef struct {
  Ref ref;
  const Mapping *mapping; // Null if the input has affine subscripts.
  WrittenRead affine;
} WrittenInput;

// The head of an op: its ranges and its inputs, before their types are known.
typedef struct {
  RefList ranges;
  VEC(WrittenInput) inputs;
  int parallel_rank, first_input_count; // The ranges and the inputs that come before the keyword.
} OpHead;

// The keyword that starts the second part of an op's head, or null if it has only one part.
static const char *second_keyword(OpKind kind) {
  switch (kind) {
  case OP_MAP_REDUCE: return "reduce";
  case OP_FBY: return "then";
  case OP_PROJ_LAST:
  case OP_PROJ_ANY: return "of";
  case OP_FROM_MEMREF:
  case OP_TO_MEMREF: return "memref";
  default: return NULL;
  }
}

static bool parse_domain(Parser *p, OpHead *head) {
  if (!consume(p, "[")) return true;
  do {
    Ref range;
    if (!parse_dim_label(p, head->ranges.count) || !parse_ref(p, &range)) return false;
    VEC_PUSH(p->scratch, &head->ranges, range);
    if (head->ranges.count > MAX_RANK)
      return PARSE_ERROR(p, range.loc, "a domain can have at most %d dimensions", MAX_RANK);
  } while (consume(p, ","));
  return expect(p, "]");
}

static bool parse_inputs(Parser *p, OpHead *head) {
  for (bool more = sees(p, "%"); more; more = consume(p, ",")) {
    WrittenInput input = {0};
    int rank = head->ranges.count;
    if (!parse_ref(p, &input.ref) ||
        !(sees_affine_read(p) ? parse_affine_read(p, rank, &input.affine) : parse_access(p, rank, &input.mapping)))
      return false;
    VEC_PUSH(p->scratch, &head->inputs, input);
  }
  return true;
}

static bool refuse_old_memref_form(Parser *p, const OpDraft *op) {
  if (op->kind == OP_LOAD_FROM_MEMREF || op->kind == OP_STORE_TO_MEMREF)
    return PARSE_ERROR(p, here(p),
                       "this is an old spelling; give '%s' one domain, and a 'layout' that lists the "
                       "dimensions of the memref",
                       op->name);
  return PARSE_ERROR(p, here(p),
                     "expected 'memref'; pass the memref through 'sair.from_scalar', and list its "
                     "dimensions after it, as in '%s %%m memref[d0:%%i]'",
                     op->name);
}

static bool parse_head(Parser *p, const OpDraft *op, OpHead *head) {
  *head = (OpHead){0};
  if (!parse_domain(p, head) || !parse_inputs(p, head)) return false;
  head->parallel_rank = head->ranges.count;
  head->first_input_count = head->inputs.count;
  const char *keyword = second_keyword(op->kind);
  if (sees(p, "memref") != (op->kind == OP_FROM_MEMREF || op->kind == OP_TO_MEMREF) &&
      (op_infos[op->kind].traits & (READS | WRITES)))
    return refuse_old_memref_form(p, op);
  return !keyword || (expect(p, keyword) && parse_domain(p, head) && parse_inputs(p, head));
}

// The op needs `first` inputs before its keyword, and `second` after it.
static bool check_input_counts(Parser *p, const OpDraft *op, Location loc, const OpHead *head, int first, int second) {
  const char *keyword = second_keyword(op->kind);
  int written_second = head->inputs.count - head->first_input_count;
  if (head->first_input_count == first && written_second == second) return true;
  if (!keyword)
    return PARSE_ERROR(p, loc, "'%s' needs %s here, but has %d", op->name, count_spelling(p->context, first, "inputs"),
                       head->inputs.count);
  return PARSE_ERROR(p, loc, "'%s' needs %s before '%s' and %d after it, but has %d and %d", op->name,
                     count_spelling(p->context, first, "inputs"), keyword, second, head->first_input_count,
                     written_second);
}

static bool add_ranges(Parser *p, OpDraft *op, const OpHead *head, const Shape *shape) {
  if (shape->rank != head->ranges.count)
    return PARSE_ERROR(p, op->loc, "'%s' has %s, but its shape has %d", op->name,
                       count_spelling(p->context, head->ranges.count, "dimensions"), (int)shape->rank);
  for (int dim = 0; dim < shape->rank; dim++)
    if (!add_operand(p, op, head->ranges.items[dim], shape->dims[dim].range)) return false;
  return true;
}

// Adds an input, and gives its entry of `mapping_array`. Affine subscripts say nothing of its shape or type.
static bool add_input(Parser *p, OpDraft *op, const WrittenInput *input, const Shape *shape, const Type *element,
                      const Attr **entry) {
  if (!input->mapping)
    return finish_affine_read(p, &input->affine, (int)shape->rank, element, entry) &&
           add_operand(p, op, input->ref, NULL);
  const Mapping *mapping = mapping_resize(p->context, input->mapping, (int)shape->rank);
  const char *why = "";
  const Shape *accessed = shape_accessed(p->context, shape, mapping, &why);
  if (!accessed)
    return PARSE_ERROR(p, input->ref.loc, "'%%%s' cannot be read through this mapping: %s", input->ref.name, why);
  *entry = attr_mapping(p->context, mapping);
  return add_operand(p, op, input->ref, type_value(p->context, accessed, element));
}

// Adds the ranges and the inputs, now that their types are known. `elements` has an entry for each input.
static bool add_head(Parser *p, OpDraft *op, const OpHead *head, const Shape *shape, const Type *const *elements) {
  if (!add_ranges(p, op, head, shape)) return false;
  AttrList mappings = {0};
  VEC_EACH (input, head->inputs) {
    const Attr *entry = NULL;
    if (!add_input(p, op, input, shape, *elements++, &entry)) return false;
    VEC_PUSH(p->scratch, &mappings, entry);
  }
  return add_attr(p, op, "mapping_array", attr_array(p->context, mappings.items, mappings.count));
}

// Adds a segment for each of the domain's one or two parts, and then for `count` groups of inputs.
static bool add_segments(Parser *p, OpDraft *op, const OpHead *head, const int *groups, int count) {
  VEC_PUSH(p->scratch, &op->segments, head->parallel_rank);
  if (second_keyword(op->kind)) VEC_PUSH(p->scratch, &op->segments, head->ranges.count - head->parallel_rank);
  for (int i = 0; i < count; i++) VEC_PUSH(p->scratch, &op->segments, groups[i]);
  return true;
}

static const Type *const *all_indices(Parser *p, const OpHead *head) {
  const Type **types = ARENA_NEW(p->scratch, const Type *, head->inputs.count);
  for (int i = 0; i < head->inputs.count; i++) types[i] = type_index(p->context);
  return types;
}

// : SHAPE,
static bool parse_op_shape(Parser *p, OpDraft *op, const Shape **shape) {
  const Attr *attr;
  if (!expect(p, ":") || !parse_attr_of(p, ATTR_SHAPE, "a shape, '#sair.shape<...>'", &attr)) return false;
  *shape = attr->shape;
  return (op->kind == OP_FROM_MEMREF || add_attr(p, op, "shape", attr)) && expect(p, ",");
}

static bool parse_value_type(Parser *p, const Type **type) {
  return parse_type_of(p, TYPE_VALUE, "a type '!sair.value<...>'", type);
}

static bool parse_memref_type(Parser *p, const Type **type) {
  return parse_type_of(p, TYPE_MEMREF, "a memref type", type);
}

static void print_domain(Printer *p, const Op *op, int first, int end) {
  for (int dim = first; dim < end; dim++)
    print(p, dim == first ? "[d%i:%v" : ", d%i:%v", (int64_t)dim, domain_range(op, dim));
  if (first < end) print(p, "]");
}

static void print_inputs(Printer *p, const Op *op, int first, int end) {
  for (int i = first; i < end; i++) {
    print(p, i == first ? " %v" : ", %v", op_input(op, i).value);
    if (op_input(op, i).mapping)
      spell_access(p->out, op_input(op, i).mapping);
    else
      print_affine_read(p, op_affine_read(op, i));
  }
}

static int count_first_inputs(const Op *op) {
  if (op->kind == OP_PROJ_LAST || op->kind == OP_PROJ_ANY) return 0;
  return second_keyword(op->kind) ? op_segment(op, 2).count : input_count(op);
}

static void print_head(Printer *p, const Op *op) {
  print_domain(p, op, 0, domain_parallel_rank(op));
  print_inputs(p, op, 0, count_first_inputs(op));
  if (!second_keyword(op->kind)) return;
  print(p, " %s", second_keyword(op->kind));
  print_domain(p, op, domain_parallel_rank(op), domain_rank(op));
  print_inputs(p, op, count_first_inputs(op), input_count(op));
}

// Most ops end in their dictionary and their result's type.
static void print_head_and_result(Printer *p, const Op *op) {
  print_head(p, op);
  print(p, "%D : %R", op, "mapping_array", op);
}

static void print_head_and_shape(Printer *p, const Op *op, const Type *type) {
  print_head(p, op);
  print(p, "%D : %a, %t", op, "mapping_array shape", attr_shape(p->context, domain_shape(p->context, op)), type);
}

// The ops

static bool parse_program(Parser *p, OpDraft *op) {
  return parse(p, "%K", op) && parse_region(p, op, (NamedArgumentList){0}) &&
         (!consume(p, ":") || parse_types(p, &op->results));
}

static void print_program(Printer *p, const Op *op) {
  print(p, "%K", op, "");
  print_region(p, op->regions, REGION_PLAIN);
  if (op->result_count) print(p, " : %R", op);
}

static bool parse_exit(Parser *p, OpDraft *op) {
  OpHead head = {0};
  TypeList types = {0};
  if (!parse_inputs(p, &head) || !parse(p, "%D", op) || (consume(p, ":") && !parse_types(p, &types))) return false;
  if (types.count != head.inputs.count)
    return PARSE_ERROR(p, op->loc, "'%s' needs %s, one for each operand, but lists %d", op->name,
                       count_spelling(p->context, head.inputs.count, "types"), types.count);
  return add_head(p, op, &head, shape_make(p->context, NULL, 0), types.items);
}

static void print_elements(Printer *p, const Op *op, int first_input) {
  for (int i = first_input; i < input_count(op); i++)
    print(p, i > first_input ? ", %t" : "%t", op_input(op, i).value->type->element);
}

static void print_exit(Printer *p, const Op *op) {
  print_head(p, op);
  print(p, op->operand_count ? "%D : " : "%D", op, "mapping_array");
  print_elements(p, op, 0);
}

static bool parse_return(Parser *p, OpDraft *op) {
  RefList values = {0};
  TypeList types = {0};
  return parse(p, "%V %D", &values, op) && (!consume(p, ":") || parse_types(p, &types)) &&
         add_typed_operands(p, op, values, types);
}

static void print_return(Printer *p, const Op *op) {
  OperandRange values = operands_from(op, 0);
  print(p, values.count ? " %V%D : %T" : "%V%D", values, op, "", values);
}

static bool parse_only_result(Parser *p, OpDraft *op) {
  if (op->kind == OP_STATIC_RANGE && lex_sees_number(&p->lexer))
    return PARSE_ERROR(p, here(p),
                       "this is an old spelling; write 'sair.static_range : !sair.static_range<SIZE, STEP>'");
  return parse_result_type(p, op);
}

static void print_only_result(Printer *p, const Op *op) { print(p, "%D : %R", op, "", op); }

static bool parse_dyn_range(Parser *p, OpDraft *op) {
  OpHead head;
  int64_t step = 1;
  const Type *type;
  if (!parse_head(p, op, &head)) return false;
  int bounds = head.inputs.count;
  if (bounds < 1 || bounds > 2)
    return PARSE_ERROR(p, op->loc, "'%s' needs an upper bound, or a lower and an upper bound, as Sair values",
                       op->name);
  if (consume(p, "step") && !parse(p, "%i", &step)) return false;
  if (step != 1) add_attr(p, op, "step", attr_scalar(p->context, type_index(p->context), step));
  return parse(p, "%D :", op) && parse_type_of(p, TYPE_DYN_RANGE, "a type '!sair.dyn_range'", &type) &&
         add_head(p, op, &head, type->shape, all_indices(p, &head)) &&
         add_segments(p, op, &head, (int[]){bounds - 1, 1}, 2) && add_result(p, op, type);
}

static void print_dyn_range(Printer *p, const Op *op) {
  print_head(p, op);
  if (dyn_range_step(op) != 1) print(p, " step %i", dyn_range_step(op));
  print(p, "%D : %R", op, "mapping_array step", op);
}

static bool parse_placeholder(Parser *p, OpDraft *op) {
  OpHead head = {0};
  if (!parse_domain(p, &head) || !parse_only_result(p, op)) return false;
  const Type *type = op->results.items[0];
  return (type_is_range(type) || PARSE_ERROR(p, op->loc, "'%s' needs a range type", op->name)) &&
         add_ranges(p, op, &head, type->shape);
}

static bool parse_from_scalar(Parser *p, OpDraft *op) {
  Ref scalar;
  const Type *type;
  return parse(p, "%v %D :", &scalar, op) && parse_value_type(p, &type) && add_operand(p, op, scalar, type->element) &&
         add_result(p, op, type);
}

static void print_from_scalar(Printer *p, const Op *op) { print(p, " %v%D : %R", op_source(op), op, "", op); }

// `copy`, `free` and `fby`, whose inputs all have the element type that is written.
static bool parse_value_op(Parser *p, OpDraft *op) {
  OpHead head;
  const Type *type;
  bool is_fby = op->kind == OP_FBY;
  return parse_head(p, op, &head) && check_input_counts(p, op, op->loc, &head, 1, is_fby) && parse(p, "%D :", op) &&
         parse_value_type(p, &type) &&
         add_head(p, op, &head, type->shape, (const Type *[]){type->element, type->element}) &&
         (!is_fby || add_segments(p, op, &head, (int[]){1, 1}, 2)) &&
         (op->kind == OP_SAIR_FREE || add_result(p, op, type));
}

static void print_free(Printer *p, const Op *op) {
  print_head(p, op);
  print(p, "%D : %t", op, "mapping_array",
        type_value(p->context, domain_shape(p->context, op), op_input(op, 0).value->type->element));
}

static bool parse_sair_alloc(Parser *p, OpDraft *op) {
  OpHead head;
  const Type *type;
  return parse_head(p, op, &head) && parse(p, "%D :", op) && parse_value_type(p, &type) &&
         add_head(p, op, &head, type->shape, all_indices(p, &head)) &&
         add_segments(p, op, &head, &head.inputs.count, 1) && add_result(p, op, type);
}

static bool add_parallel_results(Parser *p, OpDraft *op, const OpHead *head, const Shape *shape, TypeList elements) {
  VEC_EACH (element, elements)
    add_result(p, op, type_value(p->context, shape_prefix(p->context, shape, head->parallel_rank), *element));
  return true;
}

// `map` and `map_reduce`. The inits of a `map_reduce` have the types of its results, so the signature leaves them out.
static bool parse_map(Parser *p, OpDraft *op) {
  OpHead head;
  const Shape *shape;
  TypeList inputs = {0}, results = {0}, elements = {0};
  if (!parse_head(p, op, &head) || !parse(p, "%K", op) || !parse_region(p, op, (NamedArgumentList){0}) ||
      !parse_op_shape(p, op, &shape))
    return false;
  Location signature = here(p);
  if (!parse_function_type(p, &inputs, &results)) return false;
  bool reduces = op->kind == OP_MAP_REDUCE;
  int groups[] = {reduces ? results.count : inputs.count, reduces ? inputs.count : 0};
  if (reduces)
    VEC_EACH (type, results) VEC_PUSH(p->scratch, &elements, *type);
  VEC_EACH (type, inputs) VEC_PUSH(p->scratch, &elements, *type);
  return check_input_counts(p, op, signature, &head, groups[0], groups[1]) &&
         add_head(p, op, &head, shape, elements.items) && add_segments(p, op, &head, groups, 1 + reduces) &&
         add_parallel_results(p, op, &head, shape, results);
}

static void print_map(Printer *p, const Op *op) {
  print_head(p, op);
  print(p, "%K", op, "mapping_array shape");
  print_region(p, op->regions, REGION_PLAIN);
  print(p, " : %a, (", op_attr(op, "shape"));
  print_elements(p, op, op->kind == OP_MAP_REDUCE ? op->result_count : 0);
  bool is_bare = op->result_count == 1 && op->results[0].type->element->kind != TYPE_FUNCTION;
  print(p, is_bare ? ") -> " : ") -> (");
  for (int i = 0; i < op->result_count; i++) print(p, i ? ", %t" : "%t", op->results[i].type->element);
  if (!is_bare) print(p, ")");
}

static bool parse_projection(Parser *p, OpDraft *op) {
  OpHead head;
  const Shape *shape;
  const Type *element;
  return parse_head(p, op, &head) && check_input_counts(p, op, op->loc, &head, 0, 1) && parse(p, "%D", op) &&
         parse_op_shape(p, op, &shape) && parse_type(p, &element) && add_head(p, op, &head, shape, &element) &&
         add_segments(p, op, &head, (int[]){1}, 1) &&
         add_parallel_results(p, op, &head, shape, (TypeList){&element, 1, 1});
}

static void print_projection(Printer *p, const Op *op) { print_head_and_shape(p, op, op->results[0].type->element); }

// `from_memref`, `to_memref` and `store_to_memref`, which end in `: SHAPE, MEMREF`.
static bool parse_memref_op(Parser *p, OpDraft *op) {
  OpHead head;
  const Shape *shape;
  const Type *memref;
  bool is_store = op->kind == OP_STORE_TO_MEMREF, has_value = op->kind == OP_TO_MEMREF;
  return parse_head(p, op, &head) && check_input_counts(p, op, op->loc, &head, 1 + is_store, has_value) &&
         parse(p, "%D", op) && parse_op_shape(p, op, &shape) && parse_memref_type(p, &memref) &&
         add_head(p, op, &head, shape, (const Type *[]){memref, memref->element}) &&
         (is_store || add_segments(p, op, &head, (int[]){1, 1}, 1 + has_value)) &&
         (op->kind != OP_FROM_MEMREF || add_result(p, op, type_value(p->context, shape, memref->element)));
}

static void print_memref_op(Printer *p, const Op *op) {
  print_head_and_shape(p, op, op_input(op, 0).value->type->element);
}

static bool parse_load_from_memref(Parser *p, OpDraft *op) {
  OpHead head;
  const Type *memref, *type;
  return parse_head(p, op, &head) && check_input_counts(p, op, op->loc, &head, 1, 0) && parse(p, "%D :", op) &&
         parse_memref_type(p, &memref) && expect(p, "->") && parse_value_type(p, &type) &&
         add_head(p, op, &head, type->shape, &memref) && add_result(p, op, type);
}

static void print_load_from_memref(Printer *p, const Op *op) {
  print_head(p, op);
  print(p, "%D : %t -> %R", op, "mapping_array", op_input(op, 0).value->type->element, op);
}

static bool refuse_old_range_op(Parser *p, OpDraft *op) {
  return PARSE_ERROR(p, op->loc, "'sair.range' is an old spelling; write 'sair.dyn_range'");
}

// Unknown attributes are kept, so an old spelling would otherwise be ignored silently. Under `allow_unregistered` it is
// only a warning.
static bool refuse_old_attrs(Parser *p, OpDraft *op) {
  static const char *const advice[][2] = {
      {"access_pattern_array", "write 'mapping_array'"},
      {"access_map", "it has no equivalent, so use 'memref.load' in a body"},
      {"memory_space", "write 'instances = [{storage = [{space = \"register\"}, ...]}]'"},
      {"loop_name_table", "remove it"},
      {"decisions", "write 'instances = [{...}]'"},
      {"loop_nest", "write 'instances = [{loop_nest = ...}]'"},
      {"storage", "write 'instances = [{storage = ...}]'"},
      {"sequence", "write 'instances = [{sequence = ...}]'"},
      {"expansion", "write 'instances = [{expansion = ...}]'"},
  };
  for (int i = 0; i < COUNT_OF(advice); i++) {
    if (!draft_attr(op, advice[i][0])) continue;
    const char *message =
        arena_printf(p->scratch, "the attribute '%s' is an old spelling; %s", advice[i][0], advice[i][1]);
    if (!p->options.allow_unregistered) return PARSE_ERROR(p, op->loc, "%s", message);
    diag_warning(p->context->diags, op->loc, "%s", message);
  }
  return true;
}

#define PROPERTIES "buffer_name copies instances layout mapping_array shape step"
#define SAIR_ROW(kind, parse, print) {kind, parse, print, .properties = PROPERTIES, .finish = refuse_old_attrs}

const Syntax dialect_syntax[] = {
    SAIR_ROW(OP_PROGRAM, parse_program, print_program),
    SAIR_ROW(OP_EXIT, parse_exit, print_exit),
    SAIR_ROW(OP_STATIC_RANGE, parse_only_result, print_only_result),
    SAIR_ROW(OP_DYN_RANGE, parse_dyn_range, print_dyn_range),
    SAIR_ROW(OP_PLACEHOLDER, parse_placeholder, print_head_and_result),
    SAIR_ROW(OP_FROM_SCALAR, parse_from_scalar, print_from_scalar),
    SAIR_ROW(OP_FBY, parse_value_op, print_head_and_result),
    SAIR_ROW(OP_PROJ_LAST, parse_projection, print_projection),
    SAIR_ROW(OP_PROJ_ANY, parse_projection, print_projection),
    SAIR_ROW(OP_FROM_MEMREF, parse_memref_op, print_memref_op),
    SAIR_ROW(OP_TO_MEMREF, parse_memref_op, print_memref_op),
    SAIR_ROW(OP_COPY, parse_value_op, print_head_and_result),
    SAIR_ROW(OP_MAP, parse_map, print_map),
    SAIR_ROW(OP_MAP_REDUCE, parse_map, print_map),
    SAIR_ROW(OP_LOAD_FROM_MEMREF, parse_load_from_memref, print_load_from_memref),
    SAIR_ROW(OP_STORE_TO_MEMREF, parse_memref_op, print_memref_op),
    SAIR_ROW(OP_SAIR_ALLOC, parse_sair_alloc, print_head_and_result),
    SAIR_ROW(OP_SAIR_FREE, parse_value_op, print_free),
    SAIR_ROW(OP_SAIR_RETURN, parse_return, print_return),
    SAIR_ROW(OP_UNDEF, parse_only_result, print_only_result),
    {OP_DYN_RANGE, refuse_old_range_op, .other_name = "sair.range"},
    {0},
};
