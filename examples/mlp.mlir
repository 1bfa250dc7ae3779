// A two-layer classifier: softmax(relu(x @ w1 + b1) @ w2).
func.func @main(
    %x: tensor<32x784xbf16>,
    %w1: tensor<784x256xbf16> {ttcore.argument_type = #ttcore.argument_type<parameter>},
    %b1: tensor<256xbf16> {ttcore.argument_type = #ttcore.argument_type<parameter>},
    %w2: tensor<256x10xbf16> {ttcore.argument_type = #ttcore.argument_type<parameter>}
) -> tensor<32x10xbf16> {
  %0 = "ttir.matmul"(%x, %w1) : (tensor<32x784xbf16>, tensor<784x256xbf16>) -> tensor<32x256xbf16> loc("hidden")
  %1 = "ttir.add"(%0, %b1) : (tensor<32x256xbf16>, tensor<256xbf16>) -> tensor<32x256xbf16>
  %2 = "ttir.relu"(%1) : (tensor<32x256xbf16>) -> tensor<32x256xbf16>
  %3 = "ttir.matmul"(%2, %w2) : (tensor<32x256xbf16>, tensor<256x10xbf16>) -> tensor<32x10xbf16> loc("logits")
  %4 = "ttir.softmax"(%3) <{dimension = 1 : si32}> : (tensor<32x10xbf16>) -> tensor<32x10xbf16>
  return %4 : tensor<32x10xbf16>
}
