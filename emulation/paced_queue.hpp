#pragma once

#include "emulation/emulated_nvram.hpp"
#include "io/queue/read_queue.hpp"

namespace forebay {

// Wraps `queue` as one writer of `nvram`: a read into an emulated tier does not complete until the
// device has stored its bytes. A slow device thus fills the queue, and holds the disk back.
std::unique_ptr<ReadQueue> pace_stores(std::unique_ptr<ReadQueue> queue,
                                       std::shared_ptr<EmulatedNvram> nvram);

}  // namespace forebay
