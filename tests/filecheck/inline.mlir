// RUN: ttmlir-opt --inline %s | FileCheck %s

// CHECK-LABEL: func.func @main
// CHECK-NEXT: %0 = "ttir.neg"(%arg0)
// CHECK-NEXT: %1 = "ttir.add"(%0, %arg0)
// CHECK-NEXT: %2 = "ttir.neg"(%1)
// CHECK-NEXT: return %2, %arg0
// CHECK-NOT: func.func
func.func @main(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %0:2 = call @outer(%x) : (tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>)
  %1 = "ttcore.composite"(%0#0) <{composite_name = "negate", decomposition = @inner}> : (tensor<2xf32>) -> tensor<2xf32>
  return %1, %0#1 : tensor<2xf32>, tensor<2xf32>
}

func.func private @outer(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %0 = func.call @inner(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "ttir.add"(%0, %x) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %1, %x : tensor<2xf32>, tensor<2xf32>
}

func.func private @inner(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "ttir.neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
