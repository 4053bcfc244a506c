// The architectures that we compile for. Each has a section here, with its processors and what they mean for the
// scheduler's `Machine`, and a row in `architectures`. LLVM aborts on a name that it does not know, and its C API
// cannot list the names, so only those in these tables reach it.
#include "codegen/backend.h"
#include "embedded/embedded.h"

#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <llvm-c/Core.h>
#include <llvm-c/Support.h>

#define X86_TRIPLE "x86_64-unknown-linux-gnu"
#define ARM_TRIPLE "aarch64-unknown-linux-gnu"
#ifdef __aarch64__
#define HOST_TRIPLE ARM_TRIPLE
#else
#define HOST_TRIPLE X86_TRIPLE
#endif

// Makes the bytes of a file, which the build has compiled from embedded/, part of the library.
#define INCLUDE_FILE(name, file)                                                                              \
  __asm__(".pushsection .rodata\n.balign 8\n" #name ": .incbin \"" SAIR_EMBEDDED_FOLDER "/" file "\"\n" #name \
          "_end:\n.popsection");                                                                              \
  extern __attribute__((visibility("hidden"))) const char(name)[], name##_end[]

// x86-64

INCLUDE_FILE(x86_bitcode, "x86_64.bc");
INCLUDE_FILE(x86_object, "x86_64.o");

enum {
  X86_SSSE3 = HAS_SSE3 | HAS_SSSE3,
  X86_V2 = X86_SSSE3 | HAS_SSE4_1 | HAS_SSE4_2 | HAS_POPCNT,
  X86_V3 = X86_V2 | HAS_AVX | HAS_F16C | HAS_FMA | HAS_AVX2 | HAS_BMI | HAS_BMI2 | HAS_MOVBE | HAS_LZCNT,
  X86_V4 = X86_V3 | HAS_AVX512F | HAS_AVX512DQ | HAS_AVX512CD | HAS_AVX512BW | HAS_AVX512VL,
  X86_ICE_LAKE = X86_V4 | HAS_AVX512VNNI | HAS_AVX512VBMI | HAS_AVX512VBMI2 | HAS_AVX512BITALG | HAS_AVX512VPOPCNTDQ,
};

static const CpuFamily x86_families[] = {
    {X86_ICE_LAKE | HAS_AVX512FP16, "sapphirerapids emeraldrapids graniterapids graniterapids-d"},
    {X86_ICE_LAKE | HAS_AVX512BF16, "znver4 znver5"}, // Intel's `vdpbf16ps` gains nothing.
    {X86_ICE_LAKE, "icelake-client icelake-server rocketlake tigerlake"},
    {X86_V4 | HAS_AVX512VNNI, "cascadelake cooperlake"},
    {X86_V4, "x86-64-v4 skylake-avx512 skx cannonlake"},
    {X86_V3 | HAS_AVXVNNI,
     "alderlake raptorlake meteorlake arrowlake arrowlake-s lunarlake pantherlake gracemont grandridge sierraforest "
     "clearwaterforest"},
    {X86_V3, "x86-64-v3 haswell core-avx2 broadwell skylake knl knm bdver4 znver1 znver2 znver3"},
    {X86_V2 | HAS_AVX | HAS_F16C, "ivybridge core-avx-i bdver2 bdver3 btver2"},
    {X86_V2 | HAS_AVX, "sandybridge corei7-avx bdver1"},
    {X86_V2, "x86-64-v2 nehalem corei7 westmere silvermont slm goldmont goldmont-plus tremont"},
    {X86_SSSE3 | HAS_SSE4_1, "penryn"},
    {X86_SSSE3, "core2 atom bonnell btver1"},
    {0, "x86-64 nocona k8 k8-sse3 opteron opteron-sse3 athlon64 athlon64-sse3 athlon-fx amdfam10 barcelona"},
    {0}};

static void describe_x86(uint32_t features, Machine *machine) {
  bool has_avx512 = features & HAS_AVX512F;
  machine->vector_bits = has_avx512 ? 512 : features & HAS_AVX ? 256 : 128;
  machine->vector_registers = has_avx512 ? 32 : 16;
  machine->has_fma = features & HAS_FMA;
  machine->has_masked_loads = features & HAS_AVX;
  machine->has_mask_registers = has_avx512;
  machine->has_permutes = features & HAS_AVX2;
  machine->has_half_dots = machine->vector_bits == 128 || features & HAS_AVX2; // AVX alone lacks it at its width.
  machine->has_bf16_dots = features & HAS_AVX512BF16;
  machine->has_mixed_dots = features & (HAS_AVX512VNNI | HAS_AVXVNNI);
  machine->prefers_minimum = !has_avx512;
}

static void start_x86(void) {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser();
}

// AArch64

INCLUDE_FILE(arm_bitcode, "aarch64.bc");
INCLUDE_FILE(arm_object, "aarch64.o");

static const CpuFamily arm_families[] = {
    {HAS_FULLFP16 | HAS_DOTPROD | HAS_I8MM,
     "ampere1 ampere1a ampere1b apple-m2 apple-m3 apple-m4 cortex-a510 cortex-a520 cortex-a710 cortex-a715 cortex-a720 "
     "cortex-a725 cortex-x2 cortex-x3 cortex-x4 cortex-x925 grace neoverse-n2 neoverse-n3 neoverse-v1 neoverse-v2 "
     "neoverse-v3"},
    {HAS_FULLFP16 | HAS_DOTPROD,
     "apple-m1 cortex-a55 cortex-a65 cortex-a75 cortex-a76 cortex-a77 cortex-a78 cortex-a78ae cortex-a78c cortex-x1 "
     "cortex-x1c exynos-m4 exynos-m5 neoverse-e1 neoverse-n1 tsv110"},
    {HAS_FULLFP16, "a64fx carmel"},
    {0,
     "generic cortex-a34 cortex-a35 cortex-a53 cortex-a57 cortex-a72 cortex-a73 exynos-m3 falkor kryo oryon-1 saphira "
     "thunderx thunderx2t99 thunderx3t110"},
    {0}};

static void describe_arm(uint32_t features, Machine *machine) {
  machine->vector_bits = 128;
  machine->vector_registers = 32;
  machine->has_fma = true;
  machine->has_byte_dots = features & HAS_DOTPROD;
  machine->has_mixed_dots = features & HAS_I8MM;
}

static void start_arm(void) {
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
}

// All architectures

static const Architecture architectures[] = {
    {.triple = X86_TRIPLE,
     .spellings = "x86_64 amd64",
     .title = "x86-64",
     .llvm_name = "x86-64",
     .start_llvm = start_x86,
     .families = x86_families,
     .describe = describe_x86,
     .baseline_cpu = "x86-64",
     .baseline_features = "+sse2",
     .cross_linker = "x86_64-linux-gnu-gcc",
     .embedded_object = x86_object,
     .embedded_bitcode = x86_bitcode,
     .embedded_bitcode_end = x86_bitcode_end},
    {.triple = ARM_TRIPLE,
     .spellings = "aarch64 arm64",
     .title = "AArch64",
     .llvm_name = "aarch64",
     .start_llvm = start_arm,
     .families = arm_families,
     .describe = describe_arm,
     .baseline_cpu = "generic",
     .baseline_features = "+neon",
     .cross_linker = "aarch64-linux-gnu-gcc",
     .max_weights_mib = 2048, // Its linkers put them between the code and its data, which must lie within 4 GiB.
     .embedded_object = arm_object,
     .embedded_bitcode = arm_bitcode,
     .embedded_bitcode_end = arm_bitcode_end},
};

static const Architecture *find_architecture(const char *triple) {
  size_t size = strcspn(triple, "-");
  const char *system = triple + size;
  const char *systems = "-linux -linux-gnu -pc-linux -pc-linux-gnu -unknown-linux -unknown-linux-gnu";
  if (*system && !list_has(systems, system, strlen(system))) return NULL;
  for (int i = 0; i < COUNT_OF(architectures); i++)
    if (list_has(architectures[i].spellings, triple, size)) return &architectures[i];
  return NULL;
}

static bool refuse_triple(Context *context, const char *triple) {
  Text known = {.arena = context->arena};
  for (int i = 0; i < COUNT_OF(architectures); i++) {
    const char *spellings = architectures[i].spellings;
    text_printf(&known, "%s%.*s-linux-gnu", i ? " or " : "", (int)strcspn(spellings, " "), spellings);
  }
  return diag_error(context->diags, (Location){0}, "the target '%s' is not supported; expected %s", triple,
                    known.chars);
}

bool target_is_host_architecture(const Target *target) { return !strcmp(target->triple, HOST_TRIPLE); }
bool target_is_x86(const Target *target) { return !strcmp(target->triple, X86_TRIPLE); }

const char *target_spell_features(Arena *arena, const Target *target) {
  Text text = {.arena = arena};
  text_add(&text, target->architecture->baseline_features);
  for (int number = 0; number < FEATURE_COUNT; number++)
    if (target->features >> number & 1) text_printf(&text, ",+%s", feature_name(number));
  if (target->features & HAS_AVX512F) text_add(&text, ",+evex512"); // LLVM's name for its whole width.
  return text_string(&text);
}

static const CpuFamily *find_family(const Target *target, bool is_host) {
  for (const CpuFamily *family = target->architecture->families; family->cpus; family++)
    if (is_host ? !(family->features & ~processor_features())
                : list_has(family->cpus, target->cpu, strlen(target->cpu)))
      return family;
  return NULL;
}

static bool refuse_cpu(Context *context, const Target *target) {
  Text known = {.arena = context->arena};
  for (const CpuFamily *family = target->architecture->families; family->cpus; family++)
    text_printf(&known, " %s", family->cpus);
  diag_error(context->diags, (Location){0}, "'%s' is not a CPU of the target %s", target->cpu, target->triple);
  return diag_note(context->diags, (Location){0}, "its CPUs are:%s", text_string(&known));
}

// The size of the host's data cache of this level. The C library's figure for level 3 adds up all the dies of a socket.
static int64_t host_cache_bytes(int level, int64_t unknown) {
  char path[64], line[32] = "";
  snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu0/cache/index%d/size", level == 1 ? 0 : level);
  FILE *file = fopen(path, "re");
  if (!file) return unknown;
  int64_t kibibytes = fgets(line, sizeof line, file) ? strtoll(line, NULL, 10) : 0;
  fclose(file);
  return kibibytes > 0 ? kibibytes << 10 : unknown;
}

static void describe(const Target *target, bool is_host, Machine *machine) {
  target->architecture->describe(target->features, machine);
  int64_t caches[] = {32 << 10, machine->vector_bits == 512 ? 1 << 20 : 512 << 10, 16 << 20};
  for (int i = 0; is_host && i < COUNT_OF(caches); i++) caches[i] = host_cache_bytes(i + 1, caches[i]);
  machine->l1_bytes = caches[0];
  machine->l2_bytes = caches[1];
  machine->l3_bytes = caches[2];
  machine->cores = is_host && !machine->threads ? usable_threads(thread_limits_read(), &(cpu_set_t){0}) : 8;
  machine->hertz = 3e9;
}

// Selecting

// Asking the processor is slow in a virtual machine, so it is asked once.
static pthread_once_t started = PTHREAD_ONCE_INIT;
static const char *host_cpu;

// Our copy of LLVM is private, so its global options are ours to set.
static const char *const llvm_options[] = {
    "sair",
    // These take quadratic time in a long function or block, and gain nothing on a processor that reorders
    // instructions.
    "-disable-x86-domain-reassignment",
    "-disable-post-ra",
    "-dag-maps-huge-region=128",
    // At 16 bytes and not 32, a register tile's loop runs up to a tenth slower, depending on the code before it.
    "-x86-experimental-pref-innermost-loop-alignment=5",
};

static void start_llvm(void) {
  LLVMParseCommandLineOptions(COUNT_OF(llvm_options), llvm_options, NULL);
  for (int i = 0; i < COUNT_OF(architectures); i++) architectures[i].start_llvm();
  host_cpu = LLVMGetHostCPUName();
}

bool target_select(Context *context, const char *triple, const char *cpu, Target *target, Machine *machine) {
  forks_hold();
  pthread_once(&started, start_llvm);
  forks_release();
  const Architecture *architecture = find_architecture(triple ? triple : HOST_TRIPLE);
  if (!architecture) return refuse_triple(context, triple);
  *target = (Target){architecture, .triple = architecture->triple};

  bool is_named = cpu && strcmp(cpu, "native") != 0;
  bool is_host = !is_named && (cpu || !triple) && target_is_host_architecture(target);
  target->cpu = is_named && strcmp(cpu, "generic") != 0 ? intern_string(context, cpu) : architecture->baseline_cpu;
  if (is_host) target->cpu = host_cpu;

  const CpuFamily *family = find_family(target, is_host);
  if (!family) return refuse_cpu(context, target);
  target->features = family->features;
  describe(target, is_host, machine);
  return true;
}

LLVMTargetMachineRef target_create_machine(const Target *target) {
  LLVMTargetRef backend = LLVMGetTargetFromName(target->architecture->llvm_name);
  assert(backend);
  return LLVMCreateTargetMachine(backend, target->triple, target->architecture->baseline_cpu, "",
                                 LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
}
