// Copies an operand into panels, in the order in which a register tile reads it:
//   B[k, j]  →  P[j / width][k][j % width]
#pragma once

#include "lowering/schedule/nest.h"

// Adds the copy inside the loops of `outer`, and makes the kernel read it. `is_threaded` shares the copying out.
void stream_pack(Scheduler *scheduler, const Nest *outer, const Stream *stream, bool is_threaded);
