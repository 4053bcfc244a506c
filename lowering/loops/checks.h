// Run-time checks: that each memref covers the domain that reads or writes it, that no op reads past the end of a
// value, and that unconditional affine accesses in bodies stay inside their arrays.
#pragma once

#include "lowering/loops/emitter.h"

// Puts each check on the earliest agenda where its sizes are known.
void place_checks(Emitter *e);
void check_emit(Emitter *e, Check *check);
