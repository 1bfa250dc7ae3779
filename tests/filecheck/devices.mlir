// RUN: ttmlir-opt --ttcore-register-device %s | FileCheck %s
// CHECK: arch = <wormhole_b0>, grid = 8x8
// CHECK: ttcore.device_module {
// CHECK-NEXT: builtin.module attributes {ttcore.system_desc = #system_desc} {
// CHECK-NEXT: ttcore.device @default_device = <workerGrid = #ttcore.grid<8x8,{{.*}}meshShape = 1x1, chipIds = [0]>
// CHECK-NEXT: func.func @main

// A mesh takes the smallest preset that has its chips.
// RUN: ttmlir-opt --ttcore-register-device=mesh-shape=1,2 %s | FileCheck %s --check-prefix=MESH
// MESH: workerGrid = #ttcore.grid<7x8,{{.*}}meshShape = 1x2, chipIds = [0, 1]>

// RUN: not ttmlir-opt --ttcore-register-device="system=n150 mesh-shape=1,2" %s | FileCheck %s --check-prefix=FEW
// FEW: a 1x2 mesh needs 2 chips; the system has 1

// A module keeps its own system unless another is named.
// RUN: ttmlir-opt --ttcore-register-device=mock-system-desc-arch=blackhole %s | ttmlir-opt --ttcore-register-device | FileCheck %s --check-prefix=OWN
// OWN: arch = <blackhole>

// A descriptor loaded after the pipeline is the one that the pipeline plans for.
// RUN: ttmlir-opt --ttir-to-ttnn-backend-pipeline --ttir-load-system-desc="path=n300" %s | FileCheck %s --check-prefix=LOADED
// LOADED: grid = 7x8
// LOADED: workerGrid = #ttcore.grid<7x8,
// LOADED: "ttnn.matmul"{{.*}}compute_with_storage_grid_size = #ttnn.core_coord<{{[1-8]}}, {{[1-7]}}>

// RUN: ttmlir-opt --ttir-to-ttnn-backend-pipeline %s | not ttmlir-opt --ttir-load-system-desc="path=n300" | FileCheck %s --check-prefix=LATE
// LATE: already planned for another system

// RUN: not ttmlir-opt --ttir-to-ttnn-backend-pipeline --ttir-to-ttnn-backend-pipeline %s | FileCheck %s --check-prefix=TWICE
// TWICE: the program is TTNN already

// RUN: ttmlir-opt --tt-populate-argument-types=argument-types=main=parameter %s | FileCheck %s --check-prefix=ROLES
// ROLES: %arg0: tensor<1024x1024xbf16> {ttcore.argument_type = #ttcore.argument_type<parameter>}

func.func @main(%x: tensor<1024x1024xbf16>) -> tensor<1024x1024xbf16> {
  %0 = "ttir.matmul"(%x, %x) : (tensor<1024x1024xbf16>, tensor<1024x1024xbf16>) -> tensor<1024x1024xbf16>
  return %0 : tensor<1024x1024xbf16>
}
