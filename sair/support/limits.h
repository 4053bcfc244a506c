// The stated limits. Input past one of them is refused at once; docs/limits.md lists them for users.
#pragma once

enum {
  MAX_RANK = 16,                 // Dimensions of an array or of a Sair domain.
  MAX_LOOPS = 64,                // Loops around one op.
  MAX_NESTING = 200,             // Regions, types, attributes or expressions inside one another.
  MAX_ALIAS_EXPANSION = 200,     // Text that aliases stand for, as a multiple of the size of the file plus 100 kB.
  MAX_VECTOR_ELEMENTS = 1 << 20, // Elements of one vector type.
  MAX_COMPILED_LANES = 8192,     // Elements of a vector that compiled code computes with.
  MAX_GLOBAL_BYTES = 1536 << 20, // All globals of one object: code reaches them by 32-bit offsets.
  MAX_CALL_DEPTH = 2000,         // Calls in progress in the interpreter.
  MAX_UNROLL = 256,              // One `unroll` factor.
  MAX_VECTORIZE = 1024,          // One `vectorize` factor.
  MAX_REPLICATION = 1 << 16      // The product of both kinds of factor around one op.
};
