#pragma once

#include <cuda_runtime_api.h>

#include "device/normalization.hpp"

namespace forebay {

// Loads the kernel now: loading it at the first launch could wait for all of the trainer's work. If
// this GPU cannot run the kernel, only a launch reports the error.
void load_widening();

// Queues the kernel, on the current GPU. `widening.count` must not be 0.
cudaError_t launch_widening(cudaStream_t stream, const Widening& widening);

}  // namespace forebay
