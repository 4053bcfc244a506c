// The stated limits. Input past one of them is refused at once; docs/reference/limits.md lists them for users.
#pragma once

enum {
  MAX_TEXT_BYTES = 1 << 30,       // Of one program.
  MAX_THREADS = 1024,             // That share one loop.
  MAX_RANK = 16,                  // Dimensions of an array or of a Sair domain.
  MAX_LOOPS = 64,                 // Loops around one op.
  MAX_FACTORS = 256,              // Of all stripes and unstripes in one mapping expression.
  MAX_NESTING = 200,              // Regions, types, attributes or expressions inside one another.
  MAX_ALIAS_EXPANSION = 200,      // Text that aliases stand for, as a multiple of the size of the file plus 100 kB.
  MAX_CONSTRAINTS = 64,           // Of one affine set, which has a word with a bit for each.
  MAX_VECTOR_ELEMENTS = 1 << 20,  // Elements of one vector type.
  MAX_COMPILED_LANES = 8192,      // Elements of a vector that compiled code computes with.
  MAX_GLOBAL_BYTES = 1536 << 20,  // All globals of one object: code reaches them by 32-bit offsets.
  MAX_SPLAT_BYTES = 512 << 20,    // Those of them that repeat a value other than zero, and so are spelled out.
  MAX_CALL_DEPTH = 2000,          // Calls in progress in the interpreter.
  MAX_CALL_STACK_BYTES = 4 << 20, // The stack that calls in progress take, in either engine.
  MAX_KEPT_BYTES = 128 << 20,     // The workspaces that a kernel keeps between uses.
  MAX_INLINED_CALL_OPS = 64,      // Of a function with all that it calls. A larger one stays a call.
  MAX_PIPELINE_STAGES = 64,       // Loops that one pipeline joins.
  MAX_PIPELINE_LEVELS = 4,        // Loops of one stage that it shares.
  MAX_PIPELINE_ROWS = 1 << 20,    // Any number in the decisions of a pipeline.
  MAX_INLINED_TERMS = 1 << 20,    // What all calls of one text in the notation add to it.
  MAX_BLOCK_NESTING = 100,        // Loops and branches around a statement of the notation, once calls are inlined.
  MAX_MODEL_BYTES = 2147483647,   // Of an ONNX file, as of any protobuf message. External data has no limit.
  MAX_MODEL_PARTS = 1 << 22,      // Nodes with their inputs, outputs and attributes, once functions are inlined.
  MAX_MODEL_NESTING = 32,         // Graphs and calls of functions inside one another.
  MAX_SYMBOLIC_SIZE = 2147483647, // A size of a model's input that the caller chooses.
  MAX_UNROLL = 256,               // One `unroll` factor.
  MAX_VECTORIZE = 1024,           // One `vectorize` factor.
  MAX_PRIVATE_COPIES = 128,       // That one loop keeps of an array.
  MAX_REPLICATION = 1 << 16       // The product of both kinds of factor around one op.
};
