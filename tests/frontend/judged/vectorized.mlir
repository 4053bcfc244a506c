// mlir-opt: --transform-interpreter --canonicalize
// What MLIR's vectoriser makes of linalg on tensors: of static sizes, and of dynamic ones under masks.
#row = affine_map<(i, j) -> (i)>
#all = affine_map<(i, j) -> (i, j)>

func.func @product(%a: tensor<3x40xf32>, %b: tensor<40x2xf32>, %c: tensor<3x2xf32>) -> tensor<3x2xf32> attributes {whole} {
  %r = linalg.matmul ins(%a, %b : tensor<3x40xf32>, tensor<40x2xf32>) outs(%c : tensor<3x2xf32>) -> tensor<3x2xf32>
  return %r : tensor<3x2xf32>
}

func.func @lookup(%table: tensor<3x40xf32>, %out: tensor<3x2xf32>) -> tensor<3x2xf32> attributes {whole} {
  %r = linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]} outs(%out : tensor<3x2xf32>) {
  ^bb0(%old: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %k = arith.muli %i, %i : index
    %x = tensor.extract %table[%j, %k] : tensor<3x40xf32>
    linalg.yield %x : f32
  } -> tensor<3x2xf32>
  return %r : tensor<3x2xf32>
}

func.func @row_sums(%x: tensor<?x?xf32>, %start: tensor<?xf32>) -> tensor<?xf32> {
  %r = linalg.generic {indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<?x?xf32>) outs(%start : tensor<?xf32>) attrs = {masked} {
  ^bb0(%element: f32, %sum: f32):
    %square = arith.mulf %element, %element : f32
    %next = arith.addf %sum, %square : f32
    linalg.yield %next : f32
  } -> tensor<?xf32>
  return %r : tensor<?xf32>
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %pad = arith.constant -1.0 : f32
  %a = tensor.generate {
  ^bb0(%i: index, %j: index):
    %k = affine.apply affine_map<(i, j) -> ((7 * i + 3 * j) mod 11 - 5)>(%i, %j)
    %n = arith.index_cast %k : index to i32
    %x = arith.sitofp %n : i32 to f32
    tensor.yield %x : f32
  } : tensor<3x40xf32>
  %rows = tensor.extract_slice %a[1, 0] [2, 40] [1, 1] : tensor<3x40xf32> to tensor<2x40xf32>
  %empty = tensor.empty() : tensor<40x2xf32>
  %b = linalg.transpose ins(%rows : tensor<2x40xf32>) outs(%empty : tensor<40x2xf32>) permutation = [1, 0]
  %ones = arith.constant dense<1.0> : tensor<3x2xf32>
  %product = call @product(%a, %b, %ones) : (tensor<3x40xf32>, tensor<40x2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>
  %p = vector.transfer_read %product[%c0, %c0], %pad : tensor<3x2xf32>, vector<3x2xf32>
  vector.print %p : vector<3x2xf32>
  %found = call @lookup(%a, %ones) : (tensor<3x40xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>
  %f = vector.transfer_read %found[%c0, %c0], %pad : tensor<3x2xf32>, vector<3x2xf32>
  vector.print %f : vector<3x2xf32>
  %x = tensor.cast %found : tensor<3x2xf32> to tensor<?x?xf32>
  %three = arith.constant dense<2.0> : tensor<3xf32>
  %start = tensor.cast %three : tensor<3xf32> to tensor<?xf32>
  %sums = call @row_sums(%x, %start) : (tensor<?x?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %s = vector.transfer_read %sums[%c0], %pad : tensor<?xf32>, vector<4xf32>
  vector.print %s : vector<4xf32>
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %masked = transform.structured.match attributes {masked} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %masked vector_sizes [4, 8] : !transform.any_op
    %whole = transform.structured.match attributes {whole} in %root : (!transform.any_op) -> !transform.any_op
    %done = transform.structured.vectorize_children_and_apply_patterns %whole {vectorize_nd_extract} : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
