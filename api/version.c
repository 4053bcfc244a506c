// Builds one version of a kernel. A version is made of *units*: the function of each group of a graph, and the rest of
// the module. Each unit is scheduled, lowered and compiled by itself, on any core, unless the cache on disk has its
// object. The key is a digest of the unit as it was imported, so finding it takes no scheduling.
//
// Classes often share a schedule. So a digest of the scheduled module is looked up among the kernel's versions, before
// the costly lowering and code generation where there is only one unit.
#include "api/job.h"
#include "api/kernel.h"
#include "sair/analysis/analysis.h"

#include <string.h>

typedef struct {
  const Op *group; // Null for the rest of the module.
  Digest schedule;
  Arena *arena; // It holds the object, which is made on another thread.
  Text object;
} CompileUnit;

typedef struct {
  const SairKernel *kernel;
  const Compilation *c;
  const DiskCache *disk_cache;
  Map symbols, sizes; // Those of the whole module, before its groups were taken out.
  VEC(CompileUnit) units;
  VersionRef existing; // If there is only one unit: a version that turned out to have its schedule.
} VersionBuild;

// Units

static bool can_stand_apart(const Op *func, const Map *claimed) {
  if (func->kind != OP_FUNC || !op_attr(func, MARK_GROUP) || func_is_external(func) || symbol_is_public(func) ||
      func_type(func)->result_count || op_holds(func, OP_CALL))
    return false;
  VEC_EACH (argument, op_body(func)->arguments)
    if (map_get(claimed, *argument)) return false;
  return true;
}

static void free_units(void *data) {
  const VersionBuild *build = data;
  VEC_EACH (unit, build->units) arena_destroy(unit->arena);
  version_release(build->existing);
}

// Takes each group that can be a unit out of the module, and leaves a declaration behind.
static void split_module(VersionBuild *build, Arena *arena) {
  const Compilation *c = build->c;
  VEC_PUSH(arena, &build->units, (CompileUnit){0});
  if (!module_has_groups(c->module)) return;
  build->symbols = module_symbols(arena, c->module);
  build->sizes = compilation_group_sizes(c);
  const Op *entry = function_op(c->context, c->entry, c->module);
  Map claimed = consumed_memrefs(arena, c->module);
  FOR_EACH_OP (func, op_body(c->module)) {
    if (func == entry || !can_stand_apart(func, &claimed)) continue;
    OpState declaration = {OP_FUNC, func->loc, .region_count = 1, .attrs = func->attrs};
    op_move(op_create(c->context, &declaration), func->block, func);
    op_detach(func);
    VEC_PUSH(arena, &build->units, (CompileUnit){.group = func});
  }
}

// Keys

// A value's name counts, since faults are reported with it.
static void add_value_name(Text *text, const Value *value) {
  text_add_bytes(text, value->name ? value->name : "", value->name ? strlen(value->name) + 1 : 1);
}

static void add_what_is_not_printed(Text *text, const Op *op) {
  const int facts[] = {op->loc.line, op->loc.column, op->is_in_bounds};
  text_add_bytes(text, (const char *)facts, sizeof facts);
  for (int i = 0; i < op->result_count; i++) add_value_name(text, op_result(op, i));
  FOR_EACH_CHILD_BLOCK (block, op)
    VEC_EACH (argument, block->arguments) add_value_name(text, *argument);
}

// Hashes all that a pass could see of the module. Large constants count by their fingerprints, since no code holds
// their bytes.
static void hasher_add_module(Hasher *hasher, Context *context, Op *module) {
  Arena *scratch = arena_child(context->arena);
  Text text = {.arena = scratch};
  Resources constants = {.names.arena = scratch, .takes_small = true}; // Their digits would be slow to spell.
  print_module_with(context, &text, module, (PrintOptions){.resources = &constants});
  VEC_EACH (constant, constants.list)
    if (!constant->value->blob) hasher_add(hasher, constant->value->bytes, constant->value->integer);
  WALK_OPS (op, module) add_what_is_not_printed(&text, op);
  hasher_add(hasher, text.chars, text.size);
  arena_destroy(scratch);
}

static void add_assumptions(Hasher *hasher, const Compilation *c, const Op *func) {
  VEC_EACH (argument, op_body(func)->arguments) {
    const Type *type = (*argument)->type;
    size_t bytes = sizeof(int64_t) * (!type_is_shaped(type) ? 1 : type->rank > 0 ? type->rank : 0);
    const int64_t *sizes = map_get(&c->sizes, *argument), *strides = map_get(&c->strides, *argument);
    hasher_add(hasher, sizes, sizes ? bytes : 0);
    hasher_add(hasher, strides, strides ? bytes : 0);
  }
}

static Digest key_of(const Compilation *c, const Op *func) {
  const Target *target = &c->codegen.target;
  const int64_t choices[] = {target->features,  c->options.naive,   c->options.candidate,
                             c->serves_classes, c->sizes_are_rough, c->codegen.is_part};
  Hasher hasher = hasher_make();
  hasher_add(&hasher, target->triple, strlen(target->triple));
  hasher_add(&hasher, target->cpu, strlen(target->cpu));
  HASHER_ADD(&hasher, choices);
  HASHER_ADD(&hasher, c->codegen.machine); // Its padding has been cleared.
  hasher_add(&hasher, symbol_name(func), strlen(symbol_name(func)));
  add_assumptions(&hasher, c, func);
  hasher_add_module(&hasher, c->context, c->module);
  return hasher_finish(&hasher);
}

// Compiling

static Digest digest_of_module(const Compilation *c) {
  Hasher hasher = hasher_make();
  hasher_add_module(&hasher, c->context, c->module);
  return hasher_finish(&hasher);
}

static bool finds_existing_version(VersionBuild *build, const CompileUnit *unit) {
  return build->units.count == 1 &&
         (build->existing = versions_find_schedule(build->kernel->versions, &unit->schedule)).version;
}

// Makes an entry of the cache on disk: the digest of the schedule, and then the object. It stays empty if the kernel
// has that schedule already.
static bool compile_entry(VersionBuild *build, CompileUnit *unit, Compilation *c, Text *entry) {
  if (!compilation_schedule(c)) return false;
  unit->schedule = digest_of_module(c);
  if (finds_existing_version(build, unit)) return true;
  if (!compilation_lower(c)) return false;
  if (c->options.profile) c->codegen.probes = profile_place_probes(c->options.profile, c->context, c->module);
  text_add_bytes(entry, (const char *)&unit->schedule, sizeof unit->schedule);
  return codegen_emit(c->context, c->module, &c->codegen, entry);
}

static bool compile_unit(VersionBuild *build, CompileUnit *unit, Compilation *c, const Op *func) {
  Context *context = c->context;
  c->codegen.format = CODE_OBJECT;
  c->codegen.jit_entry = symbol_name(func);
  c->codegen.is_part = unit->group;
  // Probes have addresses in them, and whoever asks to verify each pass wants the passes run.
  bool is_cached = build->disk_cache->folder >= 0 && !c->options.profile && !c->options.verify_each;
  Digest key = is_cached ? key_of(c, func) : (Digest){0};
  Text entry = {.arena = context->arena};
  int messages = context->diags->count;
  if (is_cached && disk_cache_find(build->disk_cache, &key, &entry)) {
    memcpy(&unit->schedule, entry.chars, sizeof unit->schedule);
    if (finds_existing_version(build, unit)) return true;
  } else {
    if (!compile_entry(build, unit, c, &entry)) return false;
    if (!entry.size) return true;
    if (is_cached && context->diags->count == messages)
      disk_cache_add(build->disk_cache, &key, &entry); // Warnings would be lost.
  }
  Arena *arena = arena_child(context->arena);
  unit->object = (Text){.arena = arena};
  text_add_bytes(&unit->object, entry.chars + sizeof(Digest), entry.size - sizeof(Digest));
  arena_detach(unit->arena = arena);
  return true;
}

static bool compile_rest(VersionBuild *build, Compilation *c) {
  compilation_assume(c);
  return compile_unit(build, build->units.items, c, function_op(c->context, c->entry, c->module));
}

static bool compile_unit_task(Context *context, void *data, int index) {
  VersionBuild *build = data;
  CompileUnit *unit = &build->units.items[index];
  Compilation c = *build->c;
  c.context = context;
  if (!unit->group) {
    c.module = op_clone(context, c.module, &(Map){.arena = context->arena});
    return compile_rest(build, &c);
  }
  c.module = module_around(context, &build->symbols, unit->group);
  c.options.profile = NULL;
  const Op *func = op_body(c.module)->first;
  c.entry = NULL;
  c.sizes = c.strides = (Map){.arena = context->arena};
  VEC_EACH (argument, op_body(unit->group)->arguments)
    map_put(&c.sizes, block_argument(op_body(func), (*argument)->index), map_get(&build->sizes, *argument));
  return compile_unit(build, unit, &c, func);
}

// Versions

static Digest schedule_of(const VersionBuild *build) {
  if (build->units.count == 1) return build->units.items->schedule;
  Hasher hasher = hasher_make();
  VEC_EACH (unit, build->units) HASHER_ADD(&hasher, unit->schedule);
  return hasher_finish(&hasher);
}

// The version keeps nothing of the context.
static VersionRef load_version(VersionBuild *build) {
  const SairKernel *kernel = build->kernel;
  Context *context = build->c->context;
  Digest schedule = schedule_of(build);
  VersionRef existing = build->existing.version ? build->existing : versions_find_schedule(kernel->versions, &schedule);
  build->existing = (VersionRef){0};
  if (existing.version) return existing;
  Text *objects = ARENA_NEW(context->arena, Text, build->units.count);
  for (int i = 0; i < build->units.count; i++) objects[i] = build->units.items[i].object;
  const Op *func = function_op(context, build->c->entry, build->c->module);
  Arena *arena = arena_child(context->arena);
  Version *version = ARENA_NEW(arena, Version, 1);
  *version = (Version){arena, schedule, jit_load(context, arena, kernel->state, func, objects, build->units.count)};
  if (!version->jit) return (VersionRef){0};
  arena_detach(arena);
  ++*kernel->compilations;
  return versions_add(kernel->versions, version);
}

VersionRef version_build(const SairKernel *kernel, Compilation *c) {
  Arena *scratch = arena_child(c->context->arena);
  VersionBuild *build =
      ARENA_COPY(scratch, VersionBuild, (&(VersionBuild){kernel, c, .disk_cache = disk_cache_open(scratch)}), 1);
  arena_on_destroy(scratch, free_units, build);
  compilation_assume(c);
  if (c->options.profile) profile_count_work(c->options.profile, c);
  split_module(build, scratch);
  bool is_built = build->units.count == 1
                      ? compile_rest(build, c)
                      : tasks_run(c->context, &c->options, compile_unit_task, build, build->units.count);
  VersionRef ref = is_built ? load_version(build) : (VersionRef){0};
  arena_destroy(scratch);
  return ref;
}
