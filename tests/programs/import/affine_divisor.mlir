// A symbol may divide, if it is positive.
// run: a=-7 n=3
// prints: = 2
// run: a=7 n=-3
// fails: divides by -3
func.func @main(%a: index, %n: index) -> index {
  %r = affine.apply affine_map<(d)[s] -> (d mod s)>(%a)[%n]
  return %r : index
}
