// Expands the rows of the named linalg ops into maps and bodies.
//   "nWc,wcf,nWf", PRODUCT      is      O[n, W, f] += I[n, W * stride + w * dilation, c] * K[w, c, f]
#include "sair/dialects/named_linalg.h"

#include "sair/support/support.h"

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
} Definition;

#define CONVERT BODY_CONVERT
#define PRODUCT BODY_PRODUCT
#define QUANTIZED_PRODUCT BODY_QUANTIZED_PRODUCT
#define POOL(function) BODY_POOL, function
#define APPLY(function) BODY_APPLY, function
#define APPLY_CHOSEN(chooser, function) BODY_APPLY, function, chooser
#define AS_DEFINITION(X, KIND, name, letters, ...) [OP_LINALG_##KIND] = {.indexing = (letters), __VA_ARGS__},
static const Definition definitions[OP_KIND_COUNT] = {NAMED_LINALG_OPS(AS_DEFINITION, )};

// The op for each kind of element; zero where there is none.
typedef struct {
  const char *name;
  int arity;
  OpKind on_floats, on_integers, on_booleans, on_complex;
} Function;

static const Function functions[] = {
    {"add", 2, OP_ADDF, OP_ADDI, OP_ORI, OP_COMPLEX_ADD},
    {"sub", 2, OP_SUBF, OP_SUBI, 0, OP_COMPLEX_SUB},
    {"mul", 2, OP_MULF, OP_MULI, OP_ANDI, OP_COMPLEX_MUL},
    {"div", 2, OP_DIVF, OP_DIVSI, 0, OP_COMPLEX_DIV},
    {"div_unsigned", 2, 0, OP_DIVUI, 0, 0},
    {"max_signed", 2, OP_MAXIMUMF, OP_MAXSI, OP_MAXSI, 0},
    {"min_signed", 2, OP_MINIMUMF, OP_MINSI, OP_MINSI, 0},
    {"max_unsigned", 2, OP_MAXIMUMF, OP_MAXUI, OP_MAXUI, 0},
    {"min_unsigned", 2, OP_MINIMUMF, OP_MINUI, OP_MINUI, 0},
    {"powf", 2, OP_POWF, 0, 0, 0},
    {"select", 3, OP_SELECT, OP_SELECT, OP_SELECT, OP_SELECT},
    {"abs", 1, OP_ABSF, 0, 0, 0},
    {"ceil", 1, OP_CEIL, 0, 0, 0},
    {"floor", 1, OP_FLOOR, 0, 0, 0},
    {"round", 1, OP_ROUND, 0, 0, 0},
    {"negf", 1, OP_NEGF, 0, 0, 0},
    {"exp", 1, OP_EXP, 0, 0, 0},
    {"log", 1, OP_LOG, 0, 0, 0},
    {"sqrt", 1, OP_SQRT, 0, 0, 0},
    {"rsqrt", 1, OP_RSQRT, 0, 0, 0},
    {"tanh", 1, OP_TANH, 0, 0, 0},
    {"erf", 1, OP_ERF, 0, 0, 0},
    {"square", 1, OP_MULF, 0, 0, 0},
    {"reciprocal", 1, OP_DIVF, 0, 0, 0},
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

static const Function *function_named(const char *name, size_t size) {
  for (int i = 0; i < COUNT_OF(functions); i++)
    if (strlen(functions[i].name) == size && strncmp(functions[i].name, name, size) == 0) return &functions[i];
  return NULL;
}

// The word between the brackets of an attribute like `#linalg.type_fn<cast_signed>`, or an empty string.
static const char *enum_case(const Attr *attr) {
  const char *bracket = attr && attr->kind == ATTR_OPAQUE ? strchr(attr->string, '<') : NULL;
  return bracket ? bracket + 1 + strspn(bracket + 1, " ") : "";
}

static const Function *chosen_function(OpKind kind, const Attr *attrs) {
  const Definition *definition = &definitions[kind];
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
static Value *build_function(Builder *b, const Function *function, Value *const *operands) {
  for (int i = 0; i < function->arity; i++)
    if (!operands[i]) return NULL;
  const Type *type = operands[function->arity - 1]->type;
  OpKind kind = type->bits == 1 ? function->on_booleans : function->on_integers;
  if (type_is_float(type)) kind = function->on_floats;
  if (type_is_complex(type)) kind = function->on_complex;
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
