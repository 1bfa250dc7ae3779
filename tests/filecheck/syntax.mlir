// RUN: ttmlir-opt %s | FileCheck %s
// RUN: ttmlir-opt %s | ttmlir-opt | FileCheck %s

// CHECK: module @model attributes {other.note = #other.note<[a, b]>, ttcore.meshes = #ttcore.meshes<[<"mesh" = 1x1>]>}
!matrix = tensor<2x3xf32>
module @model attributes {ttcore.meshes = #ttcore.meshes<[<"mesh" = 1x1>]>, other.note = #other.note<[a, b]>} {
  // CHECK: @main(%arg0: tensor<2x3xf32> {ttcore.argument_type = #ttcore.argument_type<parameter>, ttcore.local_shape = #ttcore<local_shape local_shape = tensor<2x3xf32>>, ttir.name = "\C3\A9\22"})
  func.func @main(%x: !matrix {ttir.name = "é\"", ttcore.local_shape = #ttcore<local_shape local_shape = tensor<2x3xf32>>, ttcore.argument_type = #ttcore.argument_type<parameter>} loc("x")) -> !matrix {
    // CHECK: %0 = "ttir.empty"() : () -> tensor<2x3xf32>
    %empty = ttir.empty() : !matrix
    // CHECK: %1 = "ttir.softmax"(%arg0) <{dimension = 1 : si32}> : (tensor<2x3xf32>) -> tensor<2x3xf32>
    %soft = "ttir.softmax"(%x) {
      dimension = 1 : si32
    } : (tensor<2x3xf32>)
      -> tensor<2x3xf32>
      loc(#later)
    // CHECK: %2:2 = "ttir.sort"(%1)
    %values, %indices = "ttir.sort"(%soft) : (!matrix) -> (!matrix, tensor<2x3xi32>)
    // CHECK: %3 = "ttir.neg"(%2#0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
    %neg = "ttir.neg"(%values) : (tensor<2x3xf32>) -> tensor<2x3xf32> // was : (tensor<2xf32>) -> tensor<2xf32>
    // CHECK: return %3 : tensor<2x3xf32>
    return %neg : !matrix
  }

  // CHECK: @quantised(%arg0: tensor<2x3x!quant.uniform<i8<-127:127>:f32, 5.00000000000000000e-01:-3>>, %arg1: tensor<2x!quant.uniform<u8:f32:0, {2.50000000000000000e-01,2.00000000000000000e+00:7}>>)
  func.func @quantised(%a: tensor<2x3x!quant.uniform<i8<-127:127>:f32, 0.5:-3>>, %b: tensor<2x!quant.uniform<u8:f32:0, {0.25, 2.0:7}>>) {
    return
  }
}
#later = loc("softmax"("model.py":4:22 to :42))
