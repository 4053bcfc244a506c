// An empty slice may lie anywhere. Any other must fit, even one element, or one whose last index wraps round to 0.
// check: --entry rows x=zeros:2x2 n=0
// run: --entry rows x=zeros:2x2 n=1
// fails: 5
// check: --entry strided x=random:9 stride=2
// run: --entry strided x=zeros:9 stride=4611686018427387904
// fails: error
// run: --entry elements x=zeros:4 n=5
// fails: 4
// run: --entry pad x=zeros:0 high=-1
// fails: -1
func.func @rows(%x: tensor<?x?xi32>, %n: index) -> tensor<?x5xi32> {
  %r = tensor.extract_slice %x[0, 0] [%n, 5] [1, 1] : tensor<?x?xi32> to tensor<?x5xi32>
  return %r : tensor<?x5xi32>
}
func.func @strided(%x: tensor<?xi32>, %stride: index) -> tensor<5xi32> {
  %r = tensor.extract_slice %x[0] [5] [%stride] : tensor<?xi32> to tensor<5xi32>
  return %r : tensor<5xi32>
}
func.func @elements(%x: tensor<?xi32>, %n: index) -> tensor<?xi32> {
  %seven = arith.constant 7 : i32
  %r = scf.forall (%i) in (%n) shared_outs(%shared = %x) -> tensor<?xi32> {
    %element = tensor.from_elements %seven : tensor<i32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %element into %shared[%i] [1] [1] : tensor<i32> into tensor<?xi32>
    }
  }
  return %r : tensor<?xi32>
}
func.func @pad(%x: tensor<?xi32>, %high: index) -> tensor<?xi32> {
  %seven = arith.constant 7 : i32
  %r = tensor.pad %x low[2] high[%high] {
  ^bb0(%i: index):
    tensor.yield %seven : i32
  } : tensor<?xi32> to tensor<?xi32>
  return %r : tensor<?xi32>
}
