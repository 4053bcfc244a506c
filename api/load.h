// From bytes to a program.
#pragma once

#include "api/program.h"

bool source_check_size(const Source *source, SairError **error);
// A text in either syntax as a module that is not yet verified, or null.
Op *source_parse(Context *context, const Source *source, ParseOptions options);
