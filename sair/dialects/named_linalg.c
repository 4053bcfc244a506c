// Expands the rows of the named linalg ops into maps and bodies.
//   "nWc,wcf,nWf", PRODUCT      is      O[n, W, f] += I[n, W * stride + w * dilation, c] * K[w, c, f]
#include "sair/dialects/named_linalg.h"

#include "sair/dialects/arithmetic.h"

#include <ctype.h>
#include <string.h>

typedef enum {
  BODY_CONVERT,           // in
  BODY_PRODUCT,           // out + a * b
  BODY_QUANTIZED_PRODUCT, // out + (a - a_zero) * (b - b_zero)
  BODY_POOL,              // function(out, a)
  BODY_APPLY,             // function(inputs…)
} BodyKind;

typedef struct {
  const char *indexing;
  BodyKind body;
  const char *function;
  const char *chooser; // An attribute that names another function.
} NamedOpDefinition;

#define CONVERT BODY_CONVERT
#define PRODUCT BODY_PRODUCT
#define QUANTIZED_PRODUCT BODY_QUANTIZED_PRODUCT
#define POOL(function) BODY_POOL, function
#define APPLY(function) BODY_APPLY, function
#define APPLY_CHOSEN(chooser, function) BODY_APPLY, function, chooser
#define AS_DEFINITION(X, KIND, name, letters, ...) [OP_LINALG_##KIND] = {.indexing = (letters), __VA_ARGS__},
static const NamedOpDefinition definitions[OP_KIND_COUNT] = {NAMED_LINALG_OPS(AS_DEFINITION, )};

// A function of linalg's own list. Its name says how it reads integers, since their types do not.
typedef struct {
  const char *name;
  int arity;
  const Overloads *overloads;
  OpKind on_booleans; // OP_UNREGISTERED if it is not defined on them.
  bool is_unsigned;
} LinalgFunction;

#define SHARED(name) .overloads = &scalar_overloads[SCALAR_##name]
#define ONLY(family, kind) \
  .overloads = &(const Overloads) { .kinds[family] = (kind) }

static const LinalgFunction functions[] = {
    {"add", 2, SHARED(ADD), OP_ORI},
    {"sub", 2, SHARED(SUB)},
    {"mul", 2, SHARED(MUL), OP_ANDI},
    {"div", 2, SHARED(DIV)},
    {"div_unsigned", 2, ONLY(FAMILY_UNSIGNED, OP_DIVUI), .is_unsigned = true},
    {"max_signed", 2, SHARED(MAX), OP_MAXSI},
    {"min_signed", 2, SHARED(MIN), OP_MINSI},
    {"max_unsigned", 2, SHARED(MAX), OP_MAXUI, .is_unsigned = true},
    {"min_unsigned", 2, SHARED(MIN), OP_MINUI, .is_unsigned = true},
    {"select", 3, .overloads = &(const Overloads){.kinds = {OP_SELECT, OP_SELECT, OP_SELECT, OP_SELECT}}, OP_SELECT},
    {"powf", 2, ONLY(FAMILY_FLOAT, OP_POWF)},
    {"abs", 1, ONLY(FAMILY_FLOAT, OP_ABSF)},
    {"ceil", 1, ONLY(FAMILY_FLOAT, OP_CEIL)},
    {"floor", 1, ONLY(FAMILY_FLOAT, OP_FLOOR)},
    {"round", 1, ONLY(FAMILY_FLOAT, OP_ROUND)},
    {"negf", 1, ONLY(FAMILY_FLOAT, OP_NEGF)},
    {"exp", 1, ONLY(FAMILY_FLOAT, OP_EXP)},
    {"log", 1, ONLY(FAMILY_FLOAT, OP_LOG)},
    {"sqrt", 1, ONLY(FAMILY_FLOAT, OP_SQRT)},
    {"rsqrt", 1, ONLY(FAMILY_FLOAT, OP_RSQRT)},
    {"tanh", 1, ONLY(FAMILY_FLOAT, OP_TANH)},
    {"erf", 1, ONLY(FAMILY_FLOAT, OP_ERF)},
    {"square", 1, ONLY(FAMILY_FLOAT, OP_MULF)},
    {"reciprocal", 1, ONLY(FAMILY_FLOAT, OP_DIVF)},
};

bool linalg_takes_maps(OpKind kind) {
  return kind == OP_LINALG_GENERIC || kind == OP_LINALG_CONTRACT || kind == OP_LINALG_ELEMENTWISE ||
         kind == OP_LINALG_MATMUL || kind == OP_LINALG_BATCH_MATMUL || kind == OP_LINALG_BATCH_REDUCE_MATMUL;
}

bool named_linalg_has_indexing(OpKind kind) { return definitions[kind].indexing; }

static const char *operand_letters(OpKind kind, int operand) {
  const char *letters = definitions[kind].indexing;
  while (operand--) letters = strchr(letters, ',') + 1;
  return letters;
}

static const char *output_letters(OpKind kind) { return strrchr(definitions[kind].indexing, ',') + 1; }

int named_linalg_window_rank(OpKind kind) {
  if (!named_linalg_has_indexing(kind)) return 0;
  int rank = 0;
  for (const char *letter = output_letters(kind); *letter; letter++) rank += isupper(*letter) != 0;
  return rank;
}

// A letter for each loop: those of the output, then the others as the second input has them.
static void list_loops(OpKind kind, char *loops) {
  memcpy(loops, output_letters(kind), strlen(output_letters(kind)) + 1);
  for (const char *letter = operand_letters(kind, 1); *letter != ','; letter++)
    if (!strchr(loops, *letter)) strncat(loops, letter, 1);
}

// The loop of this letter, times the entry of the attribute `factors`, which defaults to 1.
static const AffineExpr *scaled_loop(Context *context, const char *loops, int letter, const Attr *factors, int entry) {
  const AffineExpr *loop = affine_leaf(context, AFFINE_DIM, strchr(loops, letter) - loops);
  int64_t factor = factors ? dense_element(factors, entry) : 1;
  return factor == 1 ? loop : affine_binary(context, AFFINE_MUL, loop, affine_leaf(context, AFFINE_CONSTANT, factor));
}

const AffineMap *named_linalg_map(Context *context, const Op *op, int operand) {
  char loops[MAX_RANK + 1];
  list_loops(op->kind, loops);
  const AffineExpr *results[MAX_RANK];
  int count = 0, window = 0;
  for (const char *letter = operand_letters(op->kind, operand); isalpha(*letter); letter++) {
    if (operand != 0 || !isupper(*letter)) {
      results[count++] = scaled_loop(context, loops, *letter, NULL, 0);
      continue;
    }
    const AffineExpr *start = scaled_loop(context, loops, *letter, op_attr(op, "strides"), window);
    const AffineExpr *tap = scaled_loop(context, loops, tolower(*letter), op_attr(op, "dilations"), window++);
    results[count++] = affine_binary(context, AFFINE_ADD, start, tap);
  }
  return affine_map(context, (int)strlen(loops), 0, results, count);
}

static const LinalgFunction *function_named(const char *name, size_t size) {
  for (int i = 0; i < COUNT_OF(functions); i++)
    if (strlen(functions[i].name) == size && strncmp(functions[i].name, name, size) == 0) return &functions[i];
  return NULL;
}

// The word between the brackets of an attribute like `#linalg.type_fn<cast_signed>`, or an empty string.
static const char *enum_case(const Attr *attr) {
  const char *bracket = attr && attr->kind == ATTR_OPAQUE ? strchr(attr->string, '<') : NULL;
  return bracket ? bracket + 1 + strspn(bracket + 1, " ") : "";
}

static const LinalgFunction *chosen_function(OpKind kind, const Attr *attrs) {
  const NamedOpDefinition *definition = &definitions[kind];
  const Attr *choice = definition->chooser ? dict_get(attrs, definition->chooser) : NULL;
  const char *name = choice || !definition->function ? enum_case(choice) : definition->function;
  return function_named(name, strcspn(name, " >"));
}

int named_linalg_input_count(OpKind kind, const Attr *attrs) {
  switch (definitions[kind].body) {
  case BODY_CONVERT: return 1;
  case BODY_QUANTIZED_PRODUCT: return 4;
  case BODY_APPLY: return chosen_function(kind, attrs) ? chosen_function(kind, attrs)->arity : -1;
  default: return 2;
  }
}

// Null if an operand is null, or the function is not defined on its type.
static Value *build_function(Builder *b, const LinalgFunction *function, Value *const *operands) {
  for (int i = 0; i < function->arity; i++)
    if (!operands[i]) return NULL;
  const Type *type = operands[function->arity - 1]->type;
  OpKind kind =
      type->bits == 1 ? function->on_booleans : function->overloads->kinds[scalar_family(type, function->is_unsigned)];
  if (!kind) return NULL;
  if (function->arity == 1 && kind == OP_MULF) return build_binary(b, kind, operands[0], operands[0]);
  if (function->arity == 1 && kind == OP_DIVF) return build_binary(b, kind, build_float(b, type, 1), operands[0]);
  return op_result(build_simple(b, kind, operands, function->arity, type), 0);
}

static Value *build_pair(Builder *b, const char *name, Value *left, Value *right) {
  return build_function(b, function_named(name, strlen(name)), (Value *[]){left, right});
}

static Value *build_element(Builder *b, OpKind kind, const Attr *attrs, Value *const *in, Value *out) {
  switch (definitions[kind].body) {
  case BODY_CONVERT: return in[0];
  case BODY_PRODUCT: return build_pair(b, "add", out, build_pair(b, "mul", in[0], in[1]));
  case BODY_POOL: return build_pair(b, definitions[kind].function, out, in[0]);
  case BODY_APPLY: return build_function(b, chosen_function(kind, attrs), in);
  case BODY_QUANTIZED_PRODUCT: break;
  }
  Value *left = build_pair(b, "sub", in[0], in[2]);
  Value *right = build_pair(b, "sub", in[1], in[3]);
  return build_pair(b, "add", out, build_pair(b, "mul", left, right));
}

// How many of its inputs the op converts to the output's element. A pooling never reads its window.
static int converted_input_count(OpKind kind, int input_count) {
  if (kind == OP_LINALG_ELEMWISE_UNARY || kind == OP_LINALG_ELEMWISE_BINARY) return input_count;
  if (definitions[kind].body == BODY_APPLY) return 0;
  return definitions[kind].body == BODY_POOL ? 1 : input_count;
}

bool build_named_linalg_body(Builder *b, OpKind kind, const Attr *attrs) {
  bool is_unsigned = strstr(op_infos[kind].name, "_unsigned") || strstr(enum_case(dict_get(attrs, "cast")), "unsigned");
  int input_count = b->block->arguments.count - 1;
  Value *in[4] = {0}, *out = block_argument(b->block, input_count);
  for (int i = 0; i < input_count; i++) in[i] = block_argument(b->block, i);
  for (int i = 0; i < converted_input_count(kind, input_count); i++)
    in[i] = build_conversion(b, block_argument(b->block, i), out->type, is_unsigned);
  Value *element = build_element(b, kind, attrs, in, out);
  if (element) build_simple(b, OP_LINALG_YIELD, &element, 1, NULL);
  return element;
}
