// The front ends. Each reads a program in its own language, and builds a module of IR.
#pragma once

#include "frontend/mlir/mlir.h"
#include "frontend/notation/notation.h"
#include "frontend/onnx/onnx.h"
