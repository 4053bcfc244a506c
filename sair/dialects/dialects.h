// What each op means: its accessors, builder, folder, evaluation and verifier.
#pragma once

#include "sair/dialects/arithmetic.h"
#include "sair/dialects/builder.h"
#include "sair/dialects/calling.h"
#include "sair/dialects/decisions.h"
#include "sair/dialects/dominance.h"
#include "sair/dialects/evaluate.h"
#include "sair/dialects/functions.h"
#include "sair/dialects/inner_dims.h"
#include "sair/dialects/linalg.h"
#include "sair/dialects/named_linalg.h"
#include "sair/dialects/operands.h"
#include "sair/dialects/program.h"
#include "sair/dialects/standard.h"
#include "sair/dialects/structured.h"
#include "sair/dialects/verifier.h"
#include "sair/index/index.h"
