// A loop carries a tensor whose size changes, and which is reshaped afterwards.
// check: x=random:3 steps=3 columns=6
// check: x=random:3 steps=0 columns=1
// run: x=random:3 steps=1 columns=4
// fails: 4
// fails: 6
func.func @main(%x: tensor<?xf32>, %steps: index, %columns: index) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %long = scf.for %i = %c0 to %steps step %c1 iter_args(%short = %x) -> tensor<?xf32> {
    %negated = arith.negf %short : tensor<?xf32>
    %both = tensor.concat dim(0) %short, %negated : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    scf.yield %both : tensor<?xf32>
  }
  %n = tensor.dim %long, %c0 : tensor<?xf32>
  %rows = arith.divui %n, %columns : index
  %shape = tensor.from_elements %rows, %columns : tensor<2xindex>
  %y = tensor.reshape %long(%shape) : (tensor<?xf32>, tensor<2xindex>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
