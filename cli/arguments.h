// The arguments that a command line gives to a function.
#pragma once

#include "cli/command_line.h"

// Fills in `arguments`, which start absent, one for each of the signature's. To be called, a function needs them all.
// Otherwise they only give typical sizes: any may be left out, and generated arrays get no data.
bool arguments_read(const CommandLine *line, const SairSignature *signature, bool for_calling, SairArray *arguments);

// Frees the arrays and the list.
void arrays_free(SairArray *arrays, int count);
