#include "sair/analysis/legality.h"

#include "sair/dialects/verify.h"

bool verify_module(Context *context, Op *module) { return verify_ops(context, module); }
