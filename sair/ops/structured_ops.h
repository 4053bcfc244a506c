// The dialects that `lowering/import` turns into Sair and loops.
#pragma once

// clang-format off
#define STRUCTURED_OPS(X)
// clang-format on
