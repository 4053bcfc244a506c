// The custom forms of modules, functions and calls, and of `cf`, which branches between the blocks of a function.
#include "frontend/mlir/syntax/dialects.h"

static bool parse_module_op(Parser *p, OpDraft *op) {
  return (!sees(p, "@") || parse_symbol_name(p, op)) && parse(p, "%K", op) &&
         parse_region(p, op, (NamedArgumentList){0});
}

static bool finish_module(Parser *p, OpDraft *op) {
  VEC_EACH (region, op->regions)
    if (!(*region)->first) block_append(p->context, *region);
  return true;
}

static void print_module_op(Printer *p, const Op *op) {
  if (op_attr(op, "sym_name")) print_symbol_name(p, op);
  print(p, "%K", op, "sym_name");
  print_region(p, op->regions, REGION_PLAIN);
}

// The parameters of a function, or its results.
typedef struct {
  NamedArgumentList named; // Only the parameters of a definition have names.
  TypeList types;
  AttrList dicts; // The attributes of each.
  bool has_attrs; // Some dictionary is not empty.
} ParameterTypes;

// %name: T {attributes}, where only a definition has the name.
static bool parse_parameter(Parser *p, ParameterTypes *signature, bool is_named) {
  NamedArgument argument = {0};
  const Attr *dict = attr_dict(p->context, NULL, 0);
  if ((is_named && !parse(p, "%n :", &argument.ref)) || !parse_type(p, &argument.type)) return false;
  if ((sees(p, "{") && !parse_attr(p, &dict)) || !parse_location(p)) return false;
  if (is_named) VEC_PUSH(p->scratch, &signature->named, argument);
  VEC_PUSH(p->scratch, &signature->types, argument.type);
  VEC_PUSH(p->scratch, &signature->dicts, dict);
  signature->has_attrs |= dict->count > 0;
  return true;
}

static bool parse_signature(Parser *p, OpDraft *op, const char *attrs_name, ParameterTypes *signature) {
  if (!expect(p, "(")) return false;
  bool is_named = sees(p, "%");
  for (bool more = !sees(p, ")"); more; more = consume(p, ","))
    if (!parse_parameter(p, signature, is_named)) return false;
  if (signature->has_attrs)
    add_attr(p, op, attrs_name, attr_array(p->context, signature->dicts.items, signature->dicts.count));
  return expect(p, ")");
}

// private @f(%a: T {…}) -> U attributes {…} {…}
static bool parse_func(Parser *p, OpDraft *op) {
  ParameterTypes inputs = {0}, results = {0};
  if (sees(p, "private") || sees(p, "public") || sees(p, "nested"))
    add_attr(p, op, "sym_visibility", attr_string(p->context, lex_word(&p->lexer)));
  if (!parse_symbol_name(p, op) || !parse_signature(p, op, "arg_attrs", &inputs)) return false;
  if (consume(p, "->") &&
      !(sees(p, "(") ? parse_signature(p, op, "res_attrs", &results) : parse_result_types(p, &results.types)))
    return false;
  const Type *type =
      type_function(p->context, inputs.types.items, inputs.types.count, results.types.items, results.types.count);
  if (!add_attr(p, op, "function_type", attr_type(p->context, type)) || !parse(p, "%K", op)) return false;
  if (!sees_brace(p)) return add_region(p, op);
  return parse_region(p, op, inputs.named) &&
         (VEC_LAST(op->regions)->first || PARSE_ERROR(p, op->loc, "the body of a function must end in 'func.return'"));
}

// Some Sair programs end their functions with `sair.return`. Later stages need to know only `func.return`.
static bool finish_func(Parser *p, OpDraft *op) {
  (void)p;
  return rename_terminators(op, OP_SAIR_RETURN, OP_RETURN);
}

static void print_signature(Printer *p, const Type *const *types, int count, const Block *names, const Attr *dicts) {
  for (int i = 0; i < count; i++) {
    if (i) print(p, ", ");
    if (names) print(p, "%v: ", block_argument(names, i));
    print(p, "%t", types[i]);
    if (dicts && dicts->items[i]->count) print(p, " %a", dicts->items[i]);
  }
}

static void print_func(Printer *p, const Op *op) {
  const Type *type = func_type(op);
  const Attr *visibility = op_attr(op, "sym_visibility"), *result_dicts = op_attr(op, "res_attrs");
  if (visibility) print(p, " %s", visibility->string);
  print_symbol_name(p, op);
  print(p, "(");
  print_signature(p, type->inputs, type->input_count, op_body(op), op_attr(op, "arg_attrs"));
  print(p, ")");
  if (type->result_count) {
    bool is_bare = type->result_count == 1 && type->results[0]->kind != TYPE_FUNCTION &&
                   (!result_dicts || !result_dicts->items[0]->count);
    print(p, is_bare ? " -> " : " -> (");
    print_signature(p, type->results, type->result_count, NULL, result_dicts);
    if (!is_bare) print(p, ")");
  }
  print(p, "%K", op, "arg_attrs function_type res_attrs sym_name sym_visibility");
  if (op_body(op)) print_region(p, op->regions, HIDE_ARGUMENTS);
}

static bool parse_call(Parser *p, OpDraft *op) {
  const Attr *callee;
  RefList arguments = {0};
  TypeList types = {0};
  return parse(p, "%s ( %V ) %D :", &callee, &arguments, op) && parse_function_type(p, &types, &op->results) &&
         add_typed_operands(p, op, arguments, types) && add_attr(p, op, "callee", callee);
}

static void print_call(Printer *p, const Op *op) {
  print(p, " %a(%V)%D : ", op_attr(op, "callee"), operands_from(op, 0), op, "callee");
  print_functional_type(p, op);
}

// Branches and assertions

bool parse_target(Parser *p, OpDraft *op) {
  return parse_successor(p, op) && (!consume(p, "(") || (parse_typed_operands(p, op) && expect(p, ")")));
}

static void print_target(Printer *p, const Block *block, OperandRange arguments) {
  print(p, arguments.count ? " %b(%V : %T)" : " %b", block, arguments, arguments);
}

static bool parse_branch(Parser *p, OpDraft *op) { return parse_target(p, op) && parse(p, "%D", op); }

static void print_branch(Printer *p, const Op *op) {
  print_target(p, op->successors[0], operands_from(op, 0));
  print(p, "%D", op, "");
}

static bool parse_conditional_branch(Parser *p, OpDraft *op) {
  return parse_condition(p, op) && end_segment(p, op) && expect(p, ",") && parse_target(p, op) && end_segment(p, op) &&
         expect(p, ",") && parse_target(p, op) && end_segment(p, op) && parse(p, "%D", op);
}

static void print_conditional_branch(Printer *p, const Op *op) {
  print(p, " %v,", branch_condition(op));
  print_target(p, op->successors[0], operands_in(op, 1));
  print(p, ",");
  print_target(p, op->successors[1], operands_in(op, 2));
  print(p, "%D", op, "");
}

static bool parse_assert(Parser *p, OpDraft *op) {
  const Attr *message;
  return parse_condition(p, op) && parse(p, ", %a %D", &message, op) && add_attr(p, op, "msg", message);
}

static void print_assert(Printer *p, const Op *op) {
  print(p, " %v, %a%D", assert_condition(op), op_attr(op, "msg"), op, "msg");
}

const Syntax func_syntax[] = {
    {OP_MODULE, parse_module_op, print_module_op, .properties = "sym_name sym_visibility", .finish = finish_module},
    {OP_FUNC, parse_func, print_func, .properties = "arg_attrs function_type res_attrs sym_name sym_visibility",
     .finish = finish_func},
    {OP_CALL, parse_call, print_call, .properties = "callee"},
    {OP_BR, parse_branch, print_branch, .properties = NULL},
    {OP_COND_BR, parse_conditional_branch, print_conditional_branch, .properties = NULL},
    {OP_ASSERT, parse_assert, print_assert, .properties = "msg"},
    {0},
};
