// The IR: ops, regions and use lists, and their interned types, attributes and mappings.
#pragma once

#include "sair/ir/attr.h"
#include "sair/ir/context.h"
#include "sair/ir/op.h"
#include "sair/ir/shape.h"
#include "sair/ir/spelling.h"
#include "sair/ir/type.h"
#include "sair/support/support.h"
