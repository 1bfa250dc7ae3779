// RUN: ttmlir-opt --split-input-file --verify-diagnostics --ttir-element-type-normalization %s | FileCheck %s
// RUN: ttmlir-opt --split-input-file --verify-diagnostics --ttir-element-type-normalization=float-dtype=bf16 %s | FileCheck %s --check-prefix=BF16

// CHECK: @ports(%arg0: tensor<2xi32> {ttcore.declared_type = #ttcore.supportedDataTypes<si64>}, %arg1: tensor<2xf32>) -> (tensor<2xbf16> {ttcore.declared_type = #ttcore.supportedDataTypes<i1>})
// BF16: %arg1: tensor<2xbf16> {ttcore.declared_type = #ttcore.supportedDataTypes<f32>})
func.func @ports(%a: tensor<2xi64>, %b: tensor<2xf32>) -> tensor<2xi1> {
  %0 = "ttir.eq"(%a, %a) : (tensor<2xi64>, tensor<2xi64>) -> tensor<2xi1>
  return %0 : tensor<2xi1>
}

func.func @constants() {
  // CHECK: dense<[1.000000e+00, 0.000000e+00]> : tensor<2xbf16>
  %0 = "ttir.constant"() <{value = dense<[true, false]> : tensor<2xi1>}> : () -> tensor<2xi1>
  // CHECK: dense<[-2147483648, -5, 2147483647]> : tensor<3xi32>
  %1 = "ttir.constant"() <{value = dense<[-9223372036854775808, -5, 9223372036854775807]> : tensor<3xi64>}> : () -> tensor<3xi64>
  // CHECK: dense<4294967295> : tensor<9xui32>
  %2 = "ttir.constant"() <{value = dense<18446744073709551615> : tensor<9xui64>}> : () -> tensor<9xui64>
  // CHECK: dense<[-1, 127]> : tensor<2xi32>
  %3 = "ttir.constant"() <{value = dense<[-1, 127]> : tensor<2xi8>}> : () -> tensor<2xi8>
  // CHECK: dense<[5.000000e-01, 0xFF800000]> : tensor<2xf32>
  // BF16: dense<[5.000000e-01, 0xFF80]> : tensor<2xbf16>
  %4 = "ttir.constant"() <{value = dense<[0.5, 0xFFF0000000000000]> : tensor<2xf64>}> : () -> tensor<2xf64>
  return
}

// -----
func.func @too_large() {
  // expected-error @below {{holds 5000000000, which does not fit: si64 is computed as si32}}
  %0 = "ttir.constant"() <{value = dense<[1, 5000000000]> : tensor<2xi64>}> : () -> tensor<2xi64>
  return
}

// -----
func.func @too_large_to_fill() {
  // expected-error @below {{holds -5000000000}}
  %0 = "ttir.full"() <{shape = array<i32: 2>, fill_value = -5000000000 : i64}> : () -> tensor<2xi64>
  return
}
