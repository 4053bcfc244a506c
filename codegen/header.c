// The C header of a compiled module: descriptor types, the three entries of each function, and for a model a wrapper
// that takes plain arrays. No name of the user's may break the header. A parameter's name appears only in a comment,
// and a function's is declared bare only if C, C++ and the C library leave it free.
#include "codegen/translator.h"
#include "sair/analysis/analysis.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
  Context *context;
  Arena *arena;
  Text *out;
  const char *prefix;
  Map written, declared_types;
  bool has_complex_types, needs_stdlib;
} HeaderWriter;

// Names

static const char *escaped(HeaderWriter *h, const char *name) {
  Text text = {.arena = h->arena};
  for (; *name; name++) text_printf(&text, is_alphanumeric(*name) ? "%c" : "_%02X", (unsigned char)*name);
  return text_string(&text);
}

// Replaces whatever could end a comment, or carry it over to the next line.
static const char *for_comment(HeaderWriter *h, const char *string) {
  char *copy = arena_printf(h->arena, "%s", string);
  for (char *c = copy; *c; c++)
    if (*c < ' ' || *c > '~' || strchr("/\\", *c)) *c = '_';
  return copy;
}

// Types

// An argument's or a result's type. The IR's integers have no sign, so the function says which are unsigned.
typedef struct {
  const Type *type;
  bool is_unsigned;
} ParameterType;

static ParameterType argument_type(HeaderWriter *h, const Op *func, int index) {
  return (ParameterType){outside_parameter(h->context, func, false, index), is_unsigned_at(func, "arg_attrs", index)};
}

static ParameterType result_type(HeaderWriter *h, const Op *func, int index) {
  return (ParameterType){outside_parameter(h->context, func, true, index), is_unsigned_at(func, "res_attrs", index)};
}

// How many parameters of the lowered function stand for this one: two for a complex scalar.
static int part_count(ParameterType of) { return 1 + type_is_complex(of.type); }

// The definitions have a guard, since another generated header may have them too.
static void define_complex_types(HeaderWriter *h) {
  if (h->has_complex_types) return;
  h->has_complex_types = true;
  text_add(h->out, "\n#ifndef SAIR_HAS_COMPLEX_TYPES\n#define SAIR_HAS_COMPLEX_TYPES\n"
                   "#ifdef __cplusplus\nextern \"C++\" {\n#include <complex>\n"
                   "typedef std::complex<float> SairC64;\ntypedef std::complex<double> SairC128;\n}\n"
                   "#else\ntypedef float _Complex SairC64;\ntypedef double _Complex SairC128;\n#endif\n#endif\n");
}

// The C type of a scalar, or of the element of a memref.
static const char *stored_type(HeaderWriter *h, ParameterType of) {
  const Type *scalar = of.type->kind == TYPE_MEMREF ? of.type->element : of.type;
  if (type_is_complex(scalar)) return scalar->bits == 64 ? "SairC64" : "SairC128";
  if (scalar->bits == 1) return "bool";
  if (type_is_integer(scalar))
    return arena_printf(h->arena, "%sint%d_t", of.is_unsigned ? "u" : "", 8 * type_bytes(scalar));
  return scalar->bits == 16 ? "uint16_t" : scalar->bits == 32 ? "float" : "double";
}

static const char *passed_type(HeaderWriter *h, ParameterType scalar) {
  return type_is_float(scalar.type) && scalar.type->bits == 16 ? "SairHalf" : stored_type(h, scalar);
}

static const char *descriptor_name(HeaderWriter *h, ParameterType memref) {
  const Type *element = memref.type->element;
  if (memref.type->rank == UNRANKED) return "SairUnrankedMemref";
  bool is_unsigned = memref.is_unsigned && type_is_integer(element) && element->bits > 1;
  const char *name = type_spelling(h->context, element);
  if (is_unsigned || type_is_complex(element))
    name = arena_printf(h->arena, "%c%d", is_unsigned ? 'u' : 'c', element->bits);
  return arena_printf(h->arena, "SairMemref_%dd_%s", (int)memref.type->rank, name);
}

static void define_array_helper(HeaderWriter *h, ParameterType memref) {
  const char *name = descriptor_name(h, memref), *element = stored_type(h, memref);
  int rank = (int)memref.type->rank;
  text_printf(h->out,
              "/* Describes a plain array, in row-major order. */\nstatic inline %s sair_memref%s(const %s *data", name,
              strchr(name, '_'), element);
  for (int dim = 0; dim < rank; dim++) text_printf(h->out, ", int64_t size%d", dim);
  text_printf(h->out, ") {\n  %s memref;\n  memref.allocated = memref.aligned = (%s *)data;\n  memref.offset = 0;\n",
              name, element);
  for (int dim = rank - 1; dim >= 0; dim--) {
    text_printf(h->out, "  memref.sizes[%d] = size%d;\n  memref.strides[%d] = ", dim, dim, dim);
    text_printf(h->out, dim == rank - 1 ? "1;\n" : "memref.strides[%d] * size%d;\n", dim + 1, dim + 1);
  }
  text_add(h->out, "  return memref;\n}\n");
}

// This definition has a guard too.
static void define_descriptor(HeaderWriter *h, ParameterType memref) {
  const Type *type = memref.type;
  if (type_is_complex(type_element(type))) define_complex_types(h);
  if (type->kind != TYPE_MEMREF || type->rank == UNRANKED) return;
  const char *name = intern_string(h->context, descriptor_name(h, memref));
  if (map_get(&h->declared_types, name)) return;
  map_put(&h->declared_types, name, name);
  text_printf(h->out, "\n#ifndef SAIR_HAS_%s\n#define SAIR_HAS_%s\n", name, name);
  text_printf(h->out, "typedef struct {\n  %s *allocated, *aligned;\n  int64_t offset", stored_type(h, memref));
  if (type->rank) text_printf(h->out, ", sizes[%d], strides[%d]", (int)type->rank, (int)type->rank);
  text_printf(h->out, ";\n} %s;\n", name);
  define_array_helper(h, memref);
  text_add(h->out, "#endif\n");
}

static bool has_c_types(const Type *const *types, int count) {
  for (int i = 0; i < count; i++)
    if (!type_is_scalar(types[i]->kind == TYPE_MEMREF ? types[i]->element : types[i])) return false;
  return true;
}

static const char *field_type(HeaderWriter *h, ParameterType of) {
  return of.type->kind == TYPE_MEMREF ? descriptor_name(h, of) : stored_type(h, of);
}

// Functions

static const char *exported_name(HeaderWriter *h, const Op *op) {
  return arena_printf(h->arena, "%s%s", h->prefix, symbol_name(op));
}

// Returns the C type that the results have when they go through a pointer, and defines it if it is a struct.
static const char *define_results(HeaderWriter *h, const Op *func) {
  const Type *type = func_type(func);
  if (!type->result_count) return NULL;
  if (type->result_count == part_count(result_type(h, func, 0))) return field_type(h, result_type(h, func, 0));
  const char *name = exported_name(h, func);
  name = arena_printf(h->arena, "SairResults%s%s", is_word(name) ? "_" : "", is_word(name) ? name : escaped(h, name));
  text_add(h->out, "typedef struct {\n");
  for (int i = 0, number = 0; i < type->result_count; i += part_count(result_type(h, func, i)))
    text_printf(h->out, "  %s result%d;\n", field_type(h, result_type(h, func, i)), number++);
  text_printf(h->out, "} %s;\n", name);
  return name;
}

static const char *argument_name(HeaderWriter *h, const Value *argument) {
  const char *label = label_in(parameter_attrs(block_parent(argument->block), "arg_attrs", argument->index));
  if (label) return for_comment(h, label);
  return argument->name ? for_comment(h, argument->name) : arena_printf(h->arena, "arg%d", argument->index);
}

static void describe_function(HeaderWriter *h, const Op *func) {
  text_printf(h->out, "\n/* @%s\n", for_comment(h, symbol_name(func)));
  const Type *const *inputs = func_outside_type(h->context, func)->inputs;
  VEC_EACH (argument, op_body(func)->arguments)
    text_printf(h->out, " *   %s: %s%s\n", argument_name(h, *argument),
                type_spelling(h->context, inputs[(*argument)->index]),
                map_get(&h->written, *argument) ? ", written" : "");
  const Attr *attrs = op_attr(func, "res_attrs");
  for (int i = 0, number = 0; i < func_type(func)->result_count; i += part_count(result_type(h, func, i))) {
    bool is_tensor = attrs && i < attrs->count && dict_get(attrs->items[i], "sair.tensor");
    const char *label = label_in(parameter_attrs(func, "res_attrs", i));
    text_printf(h->out, " *   result%d%s%s: %s%s\n", number++, label ? ", " : "", label ? for_comment(h, label) : "",
                type_spelling(h->context, result_type(h, func, i).type),
                is_tensor ? "; pass its `allocated` to free()" : "");
  }
  text_add(h->out, " */\n");
}

static void add_fields(HeaderWriter *h, Text *list, const Value *memref, ParameterType of) {
  const Type *type = of.type;
  const char *element = stored_type(h, of);
  if (type->rank == UNRANKED) {
    text_add(list, "int64_t, void *");
    return;
  }
  const char *qualifier = map_get(&h->written, memref) ? "" : "const ";
  text_printf(list, "%s%s *, %s%s *, int64_t", qualifier, element, qualifier, element);
  for (int i = 0; i < 2 * type->rank; i++) text_add(list, ", int64_t");
}

static const char *parameters(HeaderWriter *h, const Op *func, const char *leading, bool by_fields) {
  Text list = {.arena = h->arena};
  text_add(&list, leading);
  VEC_EACH (argument, op_body(func)->arguments) {
    ParameterType type = argument_type(h, func, (*argument)->index);
    if (list.size) text_add(&list, ",\n    ");
    if (type.type->kind != TYPE_MEMREF)
      text_add(&list, passed_type(h, (ParameterType){(*argument)->type, type.is_unsigned}));
    else if (by_fields)
      add_fields(h, &list, *argument, type);
    else
      text_printf(&list, "const %s *", descriptor_name(h, type));
    text_printf(&list, " /* %s */", argument_name(h, *argument));
  }
  return list.size ? list.chars : "void";
}

// A symbol that is no C identifier is declared under another name, with an assembler label.
static void declare(HeaderWriter *h, const char *result, const char *prefix, const char *name, const char *list) {
  if (is_word(name)) {
    text_printf(h->out, "%s %s%s(\n    %s);\n", result, prefix, name, list);
    return;
  }
  text_printf(h->out, "%s sair%s%s(\n    %s) SAIR_SYMBOL(\"%s", result, prefix, escaped(h, name), list, prefix);
  for (; *name; name++) text_printf(h->out, is_alphanumeric(*name) ? "%c" : "\\%03o", (unsigned char)*name);
  text_add(h->out, "\");\n");
}

// Models

// The name of one size of a model's argument, from `f32[batch, 3, ?]`, or null.
static const char *size_label(HeaderWriter *h, const Op *func, int index, int dim) {
  const Attr *spelling = dict_get(parameter_attrs(func, "arg_attrs", index), "sair.type");
  const char *at = spelling && spelling->kind == ATTR_STRING ? strchr(spelling->string, '[') : NULL;
  for (; at && dim; dim--) at = strchr(at + 1, ',');
  if (!at) return NULL;
  at += 1 + (at[1] == ' ');
  const char *label = arena_printf(h->arena, "%.*s", (int)strcspn(at, ",]"), at);
  return *label && is_word(label) ? label : NULL;
}

static bool is_model(const Op *func) {
  const Type *type = func_type(func);
  for (int i = 0; i < type->input_count + type->result_count; i++) {
    bool is_result = i >= type->input_count;
    int index = is_result ? i - type->input_count : i;
    const Type *array = (is_result ? type->results : type->inputs)[index];
    const Attr *attrs = parameter_attrs(func, is_result ? "res_attrs" : "arg_attrs", index);
    if (!label_in(attrs) || array->kind != TYPE_MEMREF || !dict_get(attrs, "sair.tensor") || array->rank == UNRANKED)
      return false;
  }
  return type->result_count;
}

// The pieces of the wrapper that takes plain arrays.
typedef struct {
  Text parameters, before, passed, after;
} ModelWrapper;

static void wrap_argument(HeaderWriter *h, ModelWrapper *w, const Op *func, int index) {
  ParameterType of = argument_type(h, func, index);
  const char *descriptor = descriptor_name(h, of);
  text_printf(&w->parameters, "const %s *sair_in%d /* %s */,", stored_type(h, of), index,
              argument_name(h, block_argument(op_body(func), index)));
  text_printf(&w->before, "  %s sair_array%d = sair_memref%s(sair_in%d", descriptor, index, strchr(descriptor, '_'),
              index);
  for (int dim = 0; dim < of.type->rank; dim++) {
    const char *label = size_label(h, func, index, dim);
    if (of.type->sizes[dim] != DYNAMIC) {
      text_printf(&w->before, ", %" PRId64, of.type->sizes[dim]);
      continue;
    }
    text_printf(&w->parameters, " int64_t sair_in%d_size%d", index, dim);
    text_printf(&w->parameters, label ? " /* %s */," : ",", label);
    text_printf(&w->before, ", sair_in%d_size%d", index, dim);
  }
  text_add(&w->parameters, "\n    ");
  text_add(&w->before, ");\n");
  text_printf(&w->passed, ", &sair_array%d", index);
}

static void wrap_result(HeaderWriter *h, ModelWrapper *w, const Op *func, int index) {
  ParameterType of = result_type(h, func, index);
  const char *label = for_comment(h, label_in(parameter_attrs(func, "res_attrs", index)));
  const char *result =
      func_type(func)->result_count > 1 ? arena_printf(h->arena, "sair_results.result%d", index) : "sair_results";
  int64_t count = type_element_count(of.type);
  if (count == DYNAMIC || of.type->strides) {
    text_printf(&w->parameters, "%s *sair_out%d /* %s */,\n    ", descriptor_name(h, of), index, label);
    text_printf(&w->after, "  *sair_out%d = %s;\n", index, result);
    return;
  }
  text_printf(&w->parameters, "%s *sair_out%d /* %s: room for %" PRId64 " */,\n    ", stored_type(h, of), index, label,
              count);
  text_printf(&w->after,
              "  for (int64_t sair_i = 0; sair_i < %" PRId64 "; sair_i++) sair_out%d[sair_i] = %s.aligned[sair_i];\n",
              count, index, result);
  text_printf(&w->after, "  free(%s.allocated);\n", result);
}

static void define_sizes(HeaderWriter *h, const char *name, const char *side, const Type *const *types, int count) {
  for (int i = 0; i < count; i++) {
    Text list = {.arena = h->arena};
    for (int dim = 0; dim < types[i]->rank; dim++)
      if (types[i]->sizes[dim] != DYNAMIC && types[i]->sizes[dim] <= INT32_MAX)
        text_printf(&list, "%s%s_%s%d_size%d = %" PRId64, list.size ? ", " : "", name, side, i, dim,
                    types[i]->sizes[dim]);
    if (list.size) text_printf(h->out, "enum { %s };\n", list.chars);
  }
}

// C cannot call the bare entry, so the name is free for a function that takes plain arrays.
static void define_wrapper(HeaderWriter *h, const Op *func, const char *name, const char *results) {
  Text empty = {.arena = h->arena};
  ModelWrapper w = {empty, empty, empty, empty};
  for (int i = 0; i < func_type(func)->input_count; i++) wrap_argument(h, &w, func, i);
  for (int i = 0; i < func_type(func)->result_count; i++) wrap_result(h, &w, func, i);
  h->needs_stdlib = true;
  define_sizes(h, name, "in", func_type(func)->inputs, func_type(func)->input_count);
  define_sizes(h, name, "out", func_type(func)->results, func_type(func)->result_count);
  text_add(h->out,
           "/* The same on plain arrays in row-major order, each followed by those of its sizes that are open.\n"
           " * An output whose sizes are open comes as a descriptor: pass its `allocated` to free().\n"
           " * Returns 0, or else fills in the fault, unless that is null, and returns 1. */\n");
  text_printf(h->out, "static inline int %s(\n    %sSairFault *sair_fault) {\n", name, w.parameters.chars);
  text_printf(h->out, "  SairFault sair_ignored;\n  %s sair_results;\n%s", results, text_string(&w.before));
  text_printf(h->out,
              "  if (" CHECKED_PREFIX "%s(sair_fault ? sair_fault : &sair_ignored, &sair_results%s)) return 1;\n", name,
              text_string(&w.passed));
  text_printf(h->out, "%s  return 0;\n}\n", w.after.chars);
}

// The header

static void declare_function(HeaderWriter *h, const Op *func) {
  const Type *type = func_type(func);
  const char *name = exported_name(h, func);
  if (!has_c_types(type->inputs, type->input_count) || !has_c_types(type->results, type->result_count)) {
    text_printf(h->out, "\n/* @%s has a type that C cannot spell. */\n", for_comment(h, name));
    return;
  }
  for (int i = 0; i < type->input_count; i++) define_descriptor(h, argument_type(h, func, i));
  for (int i = 0; i < type->result_count; i++) define_descriptor(h, result_type(h, func, i));
  describe_function(h, func);

  const char *results = define_results(h, func);
  const char *pointer = results ? arena_printf(h->arena, "%s * /* results */", results) : "";
  bool is_direct = !results || (type->result_count == 1 && type_is_scalar(type->results[0]));
  const char *returned = results && is_direct ? passed_type(h, result_type(h, func, 0)) : "void";
  declare(h, returned, C_INTERFACE_PREFIX, name, parameters(h, func, is_direct ? "" : pointer, false));
  const char *leading = arena_printf(h->arena, "SairFault *%s%s", results ? ",\n    " : "", pointer);
  declare(h, "int", CHECKED_PREFIX, name, parameters(h, func, leading, false));
  // LLVM returns a struct in other registers than C does.
  if (is_direct && name_is_free_in_c(name)) declare(h, returned, "", name, parameters(h, func, "", true));
  if (is_model(func) && name_is_free_in_c(name)) define_wrapper(h, func, name, results);
}

// A global is described but not declared, since a C program may want another shape for it.
static void describe_global(HeaderWriter *h, const Op *global) {
  const char *name = exported_name(h, global);
  if (symbol_is_reserved(name) || symbol_is_in_c_library(name) || !strcmp(name, "main")) return;
  text_printf(h->out, "\n/* The symbol %s holds the elements of a %s%s. */\n", for_comment(h, name),
              op_attr(global, "constant") ? "constant " : "", type_spelling(h->context, op_attr(global, "type")->type));
}

static const char preface[] =
    "/* Written by sair.\n"
    " *\n"
    " * On a fault, such as sizes that disagree, _mlir_ciface_NAME and NAME print a message and abort;\n"
    " * _sair_checked_NAME fills in its SairFault and returns 1. NAME takes each memref as the fields of its\n"
    " * descriptor, and is declared only where C can call it.\n"
    " *\n"
    " * An array must have the sizes, strides and offset that its type fixes (row-major, if the type names no\n"
    " * strides), or that is a fault. The code assumes that an array that is written overlaps no other argument.\n"
    " * Arrays need only the alignment of their elements. Offsets and strides count elements.\n"
    " *\n";

static const char common_declarations[] =
    "#ifndef SAIR_HAS_COMMON_TYPES\n"
    "#define SAIR_HAS_COMMON_TYPES\n"
    "typedef struct {\n  int32_t line, column;\n  char message[512];\n} SairFault;\n"
    "typedef struct {\n  int64_t rank;\n  void *descriptor;\n} SairUnrankedMemref;\n"
    "/* An f16, or the bits of a bf16. */\n"
    "#if defined __aarch64__\n"
    "typedef __fp16 SairHalf;\n"
    "#elif defined __FLT16_MAX__\n"
    "__extension__ typedef _Float16 SairHalf;\n"
    "#endif\n"
    "#ifdef __clang__\n"
    "#define SAIR_SYMBOL(name) __asm__(name)\n"
    "#else\n"
    "#define SAIR_SYMBOL(name) __asm__(\"\\\"\" name \"\\\"\")\n"
    "#endif\n"
    "#endif\n";

void codegen_header(Context *context, const Op *module, const char *prefix, Text *out) {
  Arena *scratch = arena_child(context->arena);
  Text declarations = {.arena = scratch};
  HeaderWriter h = {context, scratch, &declarations, prefix ? prefix : "", .declared_types.arena = scratch};
  h.written = written_memrefs(scratch, module);
  FOR_EACH_OP (op, op_body(module)) {
    if ((op->kind != OP_FUNC && op->kind != OP_GLOBAL) || !symbol_is_public(op) || is_imported(op)) continue;
    (op->kind == OP_FUNC ? declare_function : describe_global)(&h, op);
  }

  uint32_t guard = 0;
  for (size_t i = 0; i < declarations.size; i++) guard = guard * 16777619 + (unsigned char)declarations.chars[i];
  text_printf(out, "%s * Link with -lm. */\n", preface);
  text_printf(out, "#ifndef SAIR_HEADER_%08" PRIX32 "\n#define SAIR_HEADER_%08" PRIX32 "\n\n", guard, guard);
  text_printf(out, "#include <stdbool.h>\n#include <stdint.h>\n%s\n", h.needs_stdlib ? "#include <stdlib.h>\n" : "");
  text_add(out, "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n");
  text_printf(out, "%s%s\n#ifdef __cplusplus\n}\n#endif\n#endif\n", common_declarations, text_string(&declarations));
  arena_destroy(scratch);
}
