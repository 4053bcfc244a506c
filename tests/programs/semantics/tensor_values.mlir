// An update never shows through another name for the old tensor, however the storage is reused.
// run: --entry aliases
// prints: ( 1, 2, 3, 4 )
// prints: ( 9, 2, 3, 4 )
// prints: ( 9, 9, 2, 3 )
// prints: ( 9, 8, 3, 4 )
func.func private @show(%t: tensor<4xi32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %v = vector.transfer_read %t[%c0], %zero : tensor<4xi32>, vector<4xi32>
  vector.print %v : vector<4xi32>
  func.return
}

func.func @aliases() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %eight = arith.constant 8 : i32
  %nine = arith.constant 9 : i32
  %constant = arith.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
  %updated = tensor.insert %nine into %constant[%c0] : tensor<4xi32>
  %head = tensor.extract_slice %updated[0] [3] [1] : tensor<4xi32> to tensor<3xi32>
  %shifted = tensor.insert_slice %head into %updated[1] [3] [1] : tensor<3xi32> into tensor<4xi32>
  %square = tensor.expand_shape %updated [[0, 1]] output_shape [2, 2] : tensor<4xi32> into tensor<2x2xi32>
  %changed = tensor.insert %eight into %square[%c0, %c1] : tensor<2x2xi32>
  %flat = tensor.collapse_shape %changed [[0, 1]] : tensor<2x2xi32> into tensor<4xi32>
  func.call @show(%constant) : (tensor<4xi32>) -> ()
  func.call @show(%updated) : (tensor<4xi32>) -> ()
  func.call @show(%shifted) : (tensor<4xi32>) -> ()
  func.call @show(%flat) : (tensor<4xi32>) -> ()
  func.return
}

// Copying the tensor in each iteration would move 10^11 elements.
// run: --entry in_place n=400000
// prints: = 399999
func.func @in_place(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %empty = tensor.empty(%n) : tensor<?xindex>
  %filled = scf.for %i = %c0 to %n step %c1 iter_args(%t = %empty) -> tensor<?xindex> {
    %is_odd = arith.index_cast %i : index to i1
    %next = scf.if %is_odd -> tensor<?xindex> {
      %with_index = tensor.insert %i into %t[%i] : tensor<?xindex>
      scf.yield %with_index : tensor<?xindex>
    } else {
      %with_zero = tensor.insert %c0 into %t[%i] : tensor<?xindex>
      scf.yield %with_zero : tensor<?xindex>
    }
    scf.yield %next : tensor<?xindex>
  }
  %last = arith.subi %n, %c1 : index
  %element = tensor.extract %filled[%last] : tensor<?xindex>
  func.return %element : index
}
