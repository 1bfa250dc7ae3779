// A little of each kind of op, weight and constant, for the fuzzer to damage.
!image = tensor<1x8x8x16xbf16>
func.func @main(
    %x: !image {ttir.name = "x"},
    %kernel: tensor<16x16x3x3xbf16> {ttcore.argument_type = #ttcore.argument_type<parameter>},
    %w: tensor<16x40xbf16> {ttcore.argument_type = #ttcore.argument_type<parameter>})
    -> tensor<4xbf16> {
  %0 = "ttir.conv2d"(%x, %kernel) <{stride = 1 : i32, padding = 1 : i32, dilation = 1 : i32, groups = 1 : i32}> : (!image, tensor<16x16x3x3xbf16>) -> !image loc("conv")
  %1 = "ttir.reshape"(%0) <{shape = [64 : i32, 16 : i32]}> : (!image) -> tensor<64x16xbf16>
  %2 = "ttir.matmul"(%1, %w) : (tensor<64x16xbf16>, tensor<16x40xbf16>) -> tensor<64x40xbf16>
  %3 = "ttir.softmax"(%2) <{dimension = 1 : si32}> : (tensor<64x40xbf16>) -> tensor<64x40xbf16>
  %4 = "ttir.slice_static"(%3) <{begins = [0 : i32, 2 : i32], ends = [64 : i32, 6 : i32], step = [1 : i32, 1 : i32]}> : (tensor<64x40xbf16>) -> tensor<64x4xbf16>
  %5 = "ttir.sum"(%4) <{dim_arg = [0 : i32], keep_dim = false}> : (tensor<64x4xbf16>) -> tensor<4xbf16>
  %6 = "ttir.constant"() <{value = dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xbf16>}> : () -> tensor<4xbf16>
  %7 = "ttir.add"(%5, %6) : (tensor<4xbf16>, tensor<4xbf16>) -> tensor<4xbf16>
  return %7 : tensor<4xbf16>
}
