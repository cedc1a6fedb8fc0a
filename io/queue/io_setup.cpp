#include "io/queue/io_setup.hpp"

#include <fmt/core.h>

#include <system_error>

#include "forebay/error.hpp"

namespace forebay {
namespace {

// Any ring may be refused, not just the first: before Linux 5.12, each counts as locked memory.
std::unique_ptr<ReadQueue> ring_or_null(Io io, Notes& notes) {
  if (io == Io::pread) return nullptr;
  try {
    return make_uring_queue();
  } catch (const std::system_error& error) {
    const std::string cause = error.code().message();
    if (io == Io::uring) {
      throw Error(fmt::format(
          "io: io_uring is not available ({}); containers often block it: set `io` to auto",
          cause));
    }
    notes.note(fmt::format("no io_uring ({}): reading with a pool of pread threads", cause));
    return nullptr;
  }
}

}  // namespace

IoSetup choose_io(Io io, Notes& notes) {
  if (!ring_or_null(io, notes)) io = Io::pread;
  return {.queue_name = io == Io::pread ? "pread pool" : "io_uring",
          .make_queue =
              [io, &notes] {
                std::unique_ptr<ReadQueue> ring = ring_or_null(io, notes);
                return bounce_paged_files(ring ? std::move(ring) : make_pread_queue());
              },
          .stalls = std::make_shared<StallWatch>(notes)};
}

}  // namespace forebay
