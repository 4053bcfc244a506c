// LLVM's side of a target.
#pragma once

#include "codegen/codegen.h"

#include <llvm-c/TargetMachine.h>

// `target` comes from `target_select`. The caller disposes of the result.
LLVMTargetMachineRef target_create_machine(const Target *target);
bool target_is_host_architecture(const Target *target);
bool target_is_x86(const Target *target);
// The processor of its architecture that has no optional feature.
const char *target_baseline(const Target *target);
// Such as "+avx,+fma".
const char *target_spell_features(Arena *arena, const Target *target);
