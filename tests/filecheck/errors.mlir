// RUN: ttmlir-opt --split-input-file --verify-diagnostics --inline %s

// Every error of a module is reported in one run.
func.func @several(%x: tensor<2xf32>) -> tensor<3xf32> {
  // expected-error @below {{unknown op 'ttir.rellu'; did you mean 'ttir.relu'?}}
  %0 = "ttir.rellu"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  // expected-error @below {{'ttir.adamw' op is not supported: it is a training op}}
  %1 = "ttir.adamw"(%0) : (tensor<2xf32>) -> tensor<2xf32>
  // expected-error @below {{'ttir.neg' op result must have shape 2, but is declared as 4}}
  %2 = "ttir.neg"(%1) : (tensor<2xf32>) -> tensor<4xf32> loc("elsewhere.py":1:1)
  // expected-error @below {{returns (tensor<2xf32>), but @several is declared with (tensor<3xf32>)}}
  return %x : tensor<2xf32>
}

// -----
// expected-error @+1 {{dynamic shapes are not supported}}
func.func private @dynamic(tensor<?x4xf32>)

// -----
// expected-error @+1 {{element type complex<f32> is not supported}}
func.func private @complex(tensor<4xcomplex<f32>>)

// -----
// expected-error @+1 {{only tensors are supported}}
func.func private @scalar(i32)

// -----
// expected-error @+1 {{syntax of 2024}}
#any_device = #tt.operand_constraint<dram|l1|tile>

// -----
func.func @destination(%x: tensor<2xf32>) {
  %0 = ttir.empty() : tensor<2xf32>
  // expected-error @below {{its last operand looks like a destination}}
  %1 = "ttir.neg"(%x, %0) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----
func.func @cycle() {
  // expected-error @below {{%1 is used before, or without, its definition}}
  %0 = "ttir.neg"(%1) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "ttir.neg"(%0) : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----
func.func @wrong_type(%x: tensor<2xf32>) {
  // expected-error @below {{operand is used with type tensor<2xbf16>}}
  %0 = "ttir.neg"(%x) : (tensor<2xbf16>) -> tensor<2xbf16>
  return
}

// -----
func.func @misspelt(%x: tensor<2x2xf32>) {
  // expected-error @below {{has no attribute 'transposeb'; did you mean 'transpose_b'?}}
  %0 = "ttir.matmul"(%x, %x) {transposeb = true} : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----
// expected-error @+1 {{must end with 'return'}}
func.func @unfinished(%x: tensor<2xf32>) {
  %0 = "ttir.neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
}

// -----
func.func @missing() {
  // expected-error @below {{calls @absent}}
  call @absent() : () -> ()
  return
}

// -----
// expected-error @+1 {{is recursive: @again calls @again}}
func.func @again() {
  call @again() : () -> ()
  return
}

// -----
// expected-error @+1 {{unknown field 'math_fidelty'; did you mean 'math_fidelity'?}}
#config = #ttnn.device_compute_kernel_config<math_fidelty = lofi>

// -----
// expected-error @+1 {{attribute 'ttcore.system_desc' must be a #ttcore.system_desc}}
module attributes {ttcore.system_desc = 3} {}

// -----
// expected-error @+1 {{it replays a trace; compile the TTIR with enable-trace instead}}
func.func private @replay(%trace: tensor<ui32, #ttnn.trace_id>)
