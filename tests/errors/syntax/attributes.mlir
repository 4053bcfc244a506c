// Literals and attributes that are wrong.
// expected-error @+1 {{does not fit in i8}}
#a = 256 : i8

// -----
// expected-error @+1 {{does not fit in i8}}
#a = -129 : i8

// -----
// expected-error @+1 {{needs a decimal point}}
#a = 1 : f32

// -----
// expected-error @+1 {{expected an integer of type i32}}
#a = 1.5 : i32

// -----
// expected-error @+1 {{no closing quote}}
#a = "open

// -----
// expected-error @+1 {{unknown escape}}
#a = "\q"

// -----
// expected-error @+1 {{'x' is given twice}}
#a = {x = 1, x = 2}

// -----
#a = 1
// expected-error @+1 {{'#a' is defined twice}}
#a = 2

// -----
// expected-error @+1 {{has 2 entries, but tensor<3xi32> needs 3}}
#a = dense<[1, 2]> : tensor<3xi32>

// -----
// expected-error @+1 {{of static size}}
#a = dense<1> : tensor<?xi32>

// -----
// expected-error @+1 {{has 3 bytes, but tensor<2xi16> needs 4}}
#a = dense<"0x010203"> : tensor<2xi16>

// -----
// expected-error @+1 {{two hexadecimal digits}}
#a = dense<"0xZZ"> : tensor<1xi8>

// -----
// expected-error @+1 {{no data for the resource 'weights'}}
#a = dense_resource<weights> : tensor<2xf32>

// -----
// expected-error @+1 {{'sparse' constants are not supported}}
#a = sparse<[], []> : tensor<2xf32>

// -----
// expected-error @+1 {{is not affine}}
#a = affine_map<(i, j) -> (i * j)>

// -----
// expected-error @+1 {{must be positive}}
#a = affine_map<(i) -> (i mod 0)>

// -----
// expected-error @+1 {{a dimension or symbol of this map}}
#a = affine_map<(i) -> (k)>

// -----
// expected-error @+1 {{uses a dimension twice}}
#a = #sair.mapping<1 : d0, d0>

// -----
// expected-error @+1 {{each smaller than the one before}}
#a = #sair.mapping_expr<stripe(d0, [4, 4])>

// -----
// expected-error @+1 {{expected a dimension such as 'd0'}}
#a = #sair.mapping_expr<stripe(x, [4])>

// -----
// expected-error @+1 {{dense elements need a tensor or vector type}}
module attributes {test.value = dense<1> : memref<2xmemref<2xf32>>} {}
