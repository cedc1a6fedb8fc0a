#pragma once

#include <functional>

#include "forebay/options.hpp"
#include "io/queue/read_queue.hpp"
#include "io/queue/stall_watch.hpp"

namespace forebay {

// How to read local files.
struct IoSetup {
  std::string queue_name;
  std::function<std::unique_ptr<ReadQueue>()> make_queue;
  std::shared_ptr<StallWatch> stalls{};  // May be null.
  // Doubles with each retry of a failed call, to 2.5 s in all.
  Clock::duration first_retry_delay = std::chrono::milliseconds(20);
  bool use_page_cache = false;  // Take pages that are already there, rather than read them again.
  bool watches_for_writes = true;  // Off for files of the cache, whose times mark their last use.
};

// io_uring if `io` and the kernel allow it, else the pread pool. Throws Error if `io` insists on
// io_uring and it is unavailable; `make_queue` may throw for the same reason. `notes` must outlive
// the result's use.
IoSetup choose_io(Io io, Notes& notes);

}  // namespace forebay
