// A sampling profiler for kernels. Each loop of the compiled code is a *site*, whose number a thread stores as it
// passes. A sample reads the site of the calling thread: that thread takes its share of every threaded loop, so its
// time is the call's.
//
// Sites that compute the same lines, such as a full tile and a partial one, are reported as one nest. The call of a
// group is one site, since equal layers share their code.
#include "api/kernel.h"
#include "sair/analysis/analysis.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// Loops past the last site count as part of the site around them. OUTSIDE is the site of all that is in no loop.
enum { MOST_SITES = 1 << 16, OUTSIDE = 1, MOST_SOURCE_BYTES = 400 };

// The arithmetic of one line, and the least time in which the machine could do it.
typedef struct {
  int line;
  double operations, cycles;
} LineWork;
typedef VEC(LineWork) LineWorkList;

typedef struct {
  SairNest nest; // It has no line if the site only runs other sites, or waits for the threads that do.
  int end;       // The sites inside this one follow it, up to this number.
  atomic_llong samples;
} ProfileSite;

// Where one thread is. Each has a cache line of its own.
typedef struct {
  atomic_int site;
  char padding[CACHE_LINE_BYTES - sizeof(atomic_int)];
} ProfileCell;

// Nothing in it is ever reallocated while it may be sampled, since a sample may interrupt a compilation.
struct SairProfile {
  ProfileCell cells[MAX_THREADS];
  atomic_llong samples;
  int64_t gathered_samples; // How many samples `nests` stands for.
  int site_count, nest_count, work_count;
  LineWork *work;
  ProfileSite sites[MOST_SITES];
  SairNest nests[MOST_SITES];
};

SairProfile *sair_profile_create(SairError **error) {
  SairProfile *profile = calloc(1, sizeof *profile);
  if (!profile) {
    fail_out_of_memory(error);
    return NULL;
  }
  profile->cells[0].site = OUTSIDE;
  profile->site_count = profile->sites[OUTSIDE].end = OUTSIDE + 1;
  return profile;
}

void sair_profile_free(SairProfile *profile) {
  if (!profile) return;
  for (int i = 0; i < profile->site_count; i++) {
    free((char *)profile->sites[i].nest.name);
    free((char *)profile->sites[i].nest.source);
  }
  free(profile->work);
  free(profile);
}

void sair_profile_sample(SairProfile *profile) {
  profile->sites[profile->cells[0].site].samples++;
  profile->samples++;
}

// Placing probes

static bool is_site(const Op *op) {
  return op->kind == OP_FOR || op->kind == OP_PARALLEL || op->kind == OP_WHILE || op->kind == OP_MEMREF_COPY;
}

// Only accesses and float arithmetic count: an address or a bound has the line of whichever statement needed it first.
static bool is_work(const Op *op) {
  if (op_has(op, READS | WRITES)) return op->kind != OP_DEALLOC && op->kind != OP_PREFETCH;
  const Type *type = op_has(op, ELEMENTWISE) ? op_result(op, 0)->type : NULL;
  return type && type_is_float(type->kind == TYPE_VECTOR ? type->element : type);
}

// The user's name of the array that `op` writes, or null.
static const char *written_name(const Op *op) {
  const char *name = NULL;
  for (int i = 0; op->kind != OP_CALL && op_has(op, WRITES) && is_work(op) && i < op->operand_count; i++)
    if (op_operand(op, i)->type->kind == TYPE_MEMREF && memref_user_name(op_operand(op, i)))
      name = memref_user_name(op_operand(op, i));
  return name;
}

static void add_work(SairNest *nest, const Op *op) {
  if (!is_work(op) || !op->loc.line) return;
  nest->line = nest->line ? (int)min_int(nest->line, op->loc.line) : op->loc.line;
  nest->last_line = (int)max_int(nest->last_line, op->loc.line);
  if (written_name(op)) nest->name = written_name(op);
}

// Whether a loop inside `site` writes the array `name` too.
static bool is_written_further_in(const Op *site, const char *name) {
  for (const Op *op = walk_next(site, site); op; op = is_site(op) ? walk_skip(site, op) : walk_next(site, op))
    for (const Op *inner = is_site(op) ? op : NULL; inner; inner = walk_next(op, inner))
      if (written_name(inner) && !strcmp(written_name(inner), name)) return true;
  return false;
}

// A loop that writes nothing leaves its results to the loop around it, which goes on with the same statements. It then
// takes that loop's description. A loop that only finishes the last lanes of the loops inside it has no work of its
// own.
static SairNest describe_site(const Op *site, const SairNest *around) {
  SairNest nest = {0};
  add_work(&nest, site);
  for (const Op *op = walk_next(site, site); op; op = is_site(op) ? walk_skip(site, op) : walk_next(site, op))
    if (!is_site(op)) add_work(&nest, op);
  if (nest.name && is_written_further_in(site, nest.name)) return (SairNest){0};
  bool is_continued = around->line <= nest.line && nest.last_line <= around->last_line;
  return nest.line && !nest.name && is_continued ? *around : nest;
}

typedef struct {
  SairProfile *profile;
  Probes *probes;
  Map symbols;
} ProbePlacer;

static int add_site(const ProbePlacer *placer, const Op *op, SairNest nest) {
  SairProfile *profile = placer->profile;
  size_t size = 0;
  const char *line = nest.line && op->loc.source ? location_line((Location){op->loc.source, nest.line, 0}, &size) : "";
  SairNest *kept = &profile->sites[profile->site_count++].nest;
  *kept = (SairNest){nest.line, nest.last_line, strdup(nest.name ? nest.name : ""),
                     .source = strndup(line, min_int((int64_t)size, MOST_SOURCE_BYTES)),
                     .is_node = location_is_node(op->loc)};
  if (!kept->name || !kept->source) arena_escape(placer->symbols.arena, ESCAPE_OUT_OF_MEMORY);
  return profile->site_count - 1;
}

static void place_inside(const ProbePlacer *placer, const Op *root, int around) {
  SairProfile *profile = placer->profile;
  for (const Op *op = walk_next(root, root); op;) {
    bool calls_group = op->kind == OP_CALL && op_attr(referenced_by(&placer->symbols, op), MARK_GROUP);
    bool has_site = (is_site(op) || calls_group) && profile->site_count < MOST_SITES;
    if (has_site || op->kind == OP_CALL) map_put_int(&placer->probes->after, op, around);
    if (has_site) {
      SairNest nest = calls_group ? (SairNest){op->loc.line, .last_line = op->loc.line}
                                  : describe_site(op, &profile->sites[around].nest);
      int number = add_site(placer, op, nest);
      map_put_int(&placer->probes->before, op, number);
      place_inside(placer, op, number);
      profile->sites[number].end = profile->site_count;
    }
    op = has_site ? walk_skip(root, op) : walk_next(root, op);
  }
}

const Probes *profile_place_probes(SairProfile *profile, Context *context, const Op *module) {
  Probes *probes = ARENA_NEW(context->arena, Probes, 1);
  *probes = (Probes){.before.arena = context->arena, .after.arena = context->arena, .cells = profile->cells};
  place_inside(&(ProbePlacer){profile, probes, module_symbols(context->arena, module)}, module, OUTSIDE);
  return probes;
}

// Reading the profile

// A site without work of its own passes its samples to those inside it, in proportion to theirs.
static void settle_shares(SairProfile *profile) {
  SairNest *nests = profile->nests;
  double total = 0;
  for (int i = profile->site_count - 1; i >= OUTSIDE; i--) {
    const ProfileSite *site = &profile->sites[i];
    nests[i] = site->nest;
    total += nests[i].share = (double)site->samples;
    double inside = 0;
    for (int inner = i + 1; inner < site->end; inner++) inside += nests[inner].share;
    if (site->nest.line || inside == 0) continue;
    for (int inner = i + 1; inner < site->end; inner++) nests[inner].share *= 1 + nests[i].share / inside;
    nests[i].share = 0;
  }
  for (int i = OUTSIDE; i < profile->site_count; i++) {
    if (total > 0) nests[i].share /= total;
    if (!nests[i].name) nests[i].name = "";
    if (!nests[i].source) nests[i].source = "";
  }
}

// Filling a buffer such as `B.packed` has the line of the statement that it serves, but is a nest of its own.
static const char *part_of(const SairNest *nest) { return strchr(nest->name, '.') ? nest->name : ""; }

static int compare_nests(const SairNest *a, const SairNest *b) {
  if (a->line != b->line) return a->line - b->line;
  return a->last_line != b->last_line ? a->last_line - b->last_line : strcmp(part_of(a), part_of(b));
}

// The sites of one nest sort together, the busiest first.
static int compare_sites(const void *left, const void *right) {
  const SairNest *a = left, *b = right;
  int order = compare_nests(a, b);
  return order ? order : (a->share < b->share) - (a->share > b->share);
}

// The work of a line counts for the busiest nest that has the line.
static void credit_work(SairProfile *profile, const LineWork *work) {
  SairNest *busiest = NULL;
  for (SairNest *nest = profile->nests; nest < profile->nests + profile->nest_count; nest++)
    if (nest->line <= work->line && work->line <= nest->last_line && (!busiest || nest->share > busiest->share))
      busiest = nest;
  if (!busiest) return;
  busiest->operations += work->operations;
  busiest->least_cycles += work->cycles;
}

static void gather_nests(SairProfile *profile) {
  SairNest *nests = profile->nests;
  profile->gathered_samples = profile->samples;
  settle_shares(profile);
  qsort(nests + OUTSIDE, profile->site_count - OUTSIDE, sizeof *nests, compare_sites);
  int count = 0;
  for (int i = OUTSIDE; i < profile->site_count; i++) {
    if (nests[i].share == 0) continue;
    if (!count || compare_nests(&nests[count - 1], &nests[i]) != 0) {
      nests[count++] = nests[i];
      continue;
    }
    nests[count - 1].share += nests[i].share;
    if (!*nests[count - 1].name) nests[count - 1].name = nests[i].name;
  }
  profile->nest_count = count;
  for (int i = 0; i < profile->work_count; i++) credit_work(profile, &profile->work[i]);
}

const SairNest *sair_profile_nest(SairProfile *profile, int index) {
  if (profile->samples != profile->gathered_samples) gather_nests(profile);
  return index >= 0 && index < profile->nest_count ? &profile->nests[index] : NULL;
}

// Counting work. Each multiplication and each addition is one operation. At its peak, a thread starts two full vectors
// of multiply-adds in each cycle. What runs in a plain loop, or under a condition, is not counted.

static bool is_arithmetic(const Op *op) {
  switch (op->kind) {
  case OP_ADDF:
  case OP_SUBF:
  case OP_MULF: return true;
  case OP_ADDI:
  case OP_MULI: return op_result(op, 0)->type->kind != TYPE_INDEX;
  default: return false;
  }
}

static double operations_per_cycle(const Machine *machine, const Type *type) {
  int lanes = machine->vector_bits / (type->bits > 32 ? 64 : 32);
  int per_lane = type_is_float(type) ? 1 + machine->has_fma : machine->has_byte_dots ? 8 : 4;
  return lanes * per_lane * machine_team(machine) / costs.issue;
}

static LineWork work_of_op(const Machine *machine, const Map *sizes, const Op *op) {
  LineWork work = {.line = op->loc.line};
  double points = op_has(op, COMPUTES);
  for (int dim = 0; points > 0 && dim < domain_rank(op); dim++) {
    Typical extent = typical_extent(sizes, domain_range(op, dim));
    points *= extent.is_known ? extent.value : 0;
  }
  WALK_OPS (inner, op) {
    if (points <= 0 || !is_arithmetic(inner)) continue;
    work.operations += points;
    work.cycles += points / operations_per_cycle(machine, type_element(op_result(inner, 0)->type));
  }
  return work;
}

static void add_programs(const Compilation *c, const Map *sizes, const Op *func, const Op *call, LineWorkList *list) {
  FOR_EACH_OP (program, op_body(func)) {
    if (program->kind != OP_PROGRAM) continue;
    FOR_EACH_OP (op, op_body(program)) {
      LineWork work = work_of_op(&c->codegen.machine, sizes, op);
      if (call) work.line = call->loc.line;
      if (work.operations > 0) VEC_PUSH(c->context->arena, list, work);
    }
  }
}

// The arithmetic of each line in one call of the entry, at the typical sizes.
static LineWorkList count_work(const Compilation *c) {
  LineWorkList list = {0};
  const Op *entry = function_op(c->context, c->entry, c->module);
  Map symbols = module_symbols(c->context->arena, c->module), sizes = compilation_group_sizes(c);
  add_programs(c, &sizes, entry, NULL, &list);
  FOR_EACH_OP (call, op_body(entry)) {
    const Op *callee = call->kind == OP_CALL ? referenced_by(&symbols, call) : NULL;
    if (!callee || !op_attr(callee, MARK_GROUP) || func_is_external(callee)) continue;
    VEC_EACH (argument, op_body(callee)->arguments) map_put(&sizes, *argument, NULL);
    spread_to_callee(c->context, &sizes, call, callee);
    add_programs(c, &sizes, callee, call, &list);
  }
  return list;
}

void profile_count_work(SairProfile *profile, const Compilation *c) {
  LineWorkList work = count_work(c);
  LineWork *copy = realloc(profile->work, (work.count + 1) * sizeof *copy);
  if (!copy) arena_escape(c->context->arena, ESCAPE_OUT_OF_MEMORY);
  for (int i = 0; i < work.count; i++) copy[i] = work.items[i];
  profile->work = copy;
  profile->work_count = work.count;
}
