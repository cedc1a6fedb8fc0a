#pragma once

#include <cuda_runtime_api.h>

#include "device/normalization.hpp"

namespace forebay {

// Queues the kernel, on the current GPU. `widening` has an element at least.
cudaError_t launch_widening(cudaStream_t stream, const Widening& widening);

}  // namespace forebay
