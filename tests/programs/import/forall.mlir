// A matmul as MLIR tiles it for threads. The last threads get empty slices that start beyond the end.
// check: A=random:9x7 B=random:7x20 C=random:9x20
func.func @main(%A: tensor<?x7xf32>, %B: tensor<7x20xf32>, %C: tensor<?x20xf32>) -> tensor<?x20xf32> {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %A, %c0 : tensor<?x7xf32>
  %D = scf.forall (%thread) in (8) shared_outs(%out = %C) -> (tensor<?x20xf32>) {
    %i = affine.apply affine_map<(t)[m] -> (t * (m ceildiv 8))>(%thread)[%m]
    %left = affine.min affine_map<(i)[m] -> (m - i, m ceildiv 8)>(%i)[%m]
    %rows = affine.max affine_map<(n) -> (0, n)>(%left)
    %a = tensor.extract_slice %A[%i, 0] [%rows, 7] [1, 1] : tensor<?x7xf32> to tensor<?x7xf32>
    %c = tensor.extract_slice %out[%i, 0] [%rows, 20] [1, 1] : tensor<?x20xf32> to tensor<?x20xf32>
    %d = linalg.matmul ins(%a, %B : tensor<?x7xf32>, tensor<7x20xf32>) outs(%c : tensor<?x20xf32>) -> tensor<?x20xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %d into %out[%i, 0] [%rows, 20] [1, 1] : tensor<?x20xf32> into tensor<?x20xf32>
    }
  }
  return %D : tensor<?x20xf32>
}
