// Describes a compilation's choices for people.
#pragma once

#include "api/pipeline.h"

// As `sair_program_explain`, for a compilation that is configured and not yet begun.
char *compilation_explain(const Compilation *c, const SairProgram *program, bool as_graph, SairError **error);
