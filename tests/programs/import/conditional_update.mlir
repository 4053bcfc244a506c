// A branch that may update the tensor that its loop carries: a histogram of the values that are in range.
// check: x=random:200:-4..20
func.func @main(%x: tensor<?xindex>) -> tensor<16xi32> {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %one = arith.constant 1 : i32
  %n = tensor.dim %x, %c0 : tensor<?xindex>
  %zeros = arith.constant dense<0> : tensor<16xi32>
  %all = affine.for %i = 0 to %n iter_args(%counts = %zeros) -> tensor<16xi32> {
    %bin = tensor.extract %x[%i] : tensor<?xindex>
    %fits = arith.cmpi ult, %bin, %c16 : index
    %next = scf.if %fits -> tensor<16xi32> {
      %old = tensor.extract %counts[%bin] : tensor<16xi32>
      %new = arith.addi %old, %one : i32
      %updated = tensor.insert %new into %counts[%bin] : tensor<16xi32>
      scf.yield %updated : tensor<16xi32>
    } else {
      scf.yield %counts : tensor<16xi32>
    }
    affine.yield %next : tensor<16xi32>
  }
  return %all : tensor<16xi32>
}
