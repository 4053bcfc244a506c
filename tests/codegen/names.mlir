// Names that C, its library, LLVM or the compiled code have other uses for.
func.func @tanf(%errno: f32) -> f32 {
  %r = math.tan %errno : f32
  return %r : f32
}

func.func private @malloc(%n: i32) -> i32 {
  %r = call @select(%n) : (i32) -> i32
  return %r : i32
}

func.func @free(%int: i32) -> i32 {
  %n = arith.index_cast %int : i32 to index
  %c0 = arith.constant 0 : index
  %array = memref.alloc(%n) : memref<?xi32>
  %doubled = call @malloc(%int) : (i32) -> i32
  memref.store %doubled, %array[%c0] : memref<?xi32>
  %r = memref.load %array[%c0] : memref<?xi32>
  memref.dealloc %array : memref<?xi32>
  return %r : i32
}

func.func @select(%n: i32) -> i32 {
  %r = arith.addi %n, %n : i32
  return %r : i32
}

func.func @class(%n: i32) -> i32 { return %n : i32 }
func.func @NULL(%n: i32) -> i32 { return %n : i32 }
func.func @size_t(%n: i32) -> i32 { return %n : i32 }
func.func @llvm.trap(%n: i32) -> i32 { return %n : i32 }
func.func @".text"(%n: i32) -> i32 { return %n : i32 }
func.func @sair.report(%n: i32) -> i32 { return %n : i32 }
func.func @"a b*/"(%n: i32) -> i32 { return %n : i32 }
