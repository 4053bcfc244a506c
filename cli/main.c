// The `sair` command: a thin client of libsair.
#include "cli/commands.h"
#include "cli/process.h"

static const Command commands[] = {
    {RUN, "run", "FILE [ARGS]", "Compiles and calls a function, and sums up or saves its outputs",
     "  sair run softmax.ix X=random:4x1000 Y=zeros:4x1000\n"
     "  sair run softmax.ix --inputs in.npz --out out.npz",
     command_run},
    {CHECK, "check", "FILE [ARGS]", "Compares a function's outputs with the interpreter's, or with an archive",
     "  sair check softmax.ix X=x.npy Y=zeros:4x1000\n"
     "  sair check softmax.ix --inputs in.npz --expect want.npz --rtol 1e-5",
     command_check},
    {COMPILE, "compile", "FILE [ARGS] -o OUT", "Writes a .o, .so, .s, .ll or .bc file; ARGS give typical sizes",
     "  sair compile softmax.ix -o softmax.o --header softmax.h\n"
     "  sair compile softmax.ix X=zeros:64x4096 -o softmax.so --cpu x86-64-v3 --threads all",
     command_compile},
    {OPT, "opt", "FILE [PASSES]", "Verifies a program, runs passes in the order given, and prints it",
     "  sair opt softmax.ix --sair-auto-schedule\n"
     "  sair opt softmax.ix --convert-sair-to-loop -o loops.mlir",
     command_opt},
    {BENCH, "bench", "FILE [ARGS]", "Times compilation and calls",
     "  sair bench softmax.ix X=random:4x1000 Y=zeros:4x1000 --threads 1\n"
     "  sair bench softmax.ix X=random:64x4096 Y=zeros:64x4096 --profile",
     command_bench},
    {EXPLAIN, "explain", "FILE [ARGS]", "Shows the loops and buffers that the compiler chooses, and why",
     "  sair explain softmax.ix X=zeros:64x4096\n"
     "  sair explain softmax.ix --dot",
     command_explain},
    {TUNE, "tune", "FILE [ARGS] -o TUNED.sair", "Times schedules, and writes the fastest into the program",
     "  sair tune softmax.ix X=random:64x4096 Y=zeros:64x4096 -o tuned.sair --budget 1\n"
     "  sair tune softmax.ix X=random:64x4096 Y=zeros:64x4096 --report --budget 1",
     command_tune},
    {0},
};

int main(int count, char **words) {
  process_start();
  CommandLine line;
  command_line_parse(&line, commands, count, words);
  bool succeeded = task_execute(&line);
  command_line_free(&line);
  return process_finish(succeeded);
}
