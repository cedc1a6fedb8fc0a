#pragma once

#include <deque>
#include <functional>
#include <list>

#include "base/posix.hpp"
#include "base/ring_allocator.hpp"
#include "io/source.hpp"

namespace forebay {

// Reads lists of extents, many reads at once and in the order given. Unaligned extents pass through
// a fixed buffer, and near neighbours share a read. For one thread at a time.
class ExtentReader {
 public:
  using ExtentOf = std::function<Extent(std::uint64_t index)>;
  // The bytes are valid during the call.
  using Receiver = std::function<void(std::uint64_t index, std::span<const std::byte> bytes)>;

  // Extents 0 to count - 1, which must lie within the source.
  struct Request {
    std::uint64_t count;
    ExtentOf extent_of;
    // Either `receive` gets each extent in turn; or the extents are whole pages, and are read
    // straight to `into`, end to end.
    Receiver receive{};
    std::byte* into = nullptr;
    Target target = Target::memory;
  };

  // The smallest buffer that can read an extent of `size` bytes.
  static constexpr std::uint64_t buffer_bytes_for(std::uint64_t size) {
    return round_up(size) + kPageBytes;
  }

  ExtentReader(const Source& source, std::uint64_t buffer_bytes);

  void submit(Request request, std::uint64_t tag);
  [[nodiscard]] bool is_idle() const { return requests_.empty(); }
  // Starts what reads it can, and returns the requests that have ended, valid until the next call.
  // An error is a DataError, or whatever `receive` threw. If `waits`, it first waits for some read
  // to advance.
  std::span<const Reader::Finished> advance(bool waits);
  // Forgets all requests, once the reads under way have ended.
  void cancel();

  // These are for an idle reader. They block, and throw the request's error.
  void read(Request request);
  void read(std::uint64_t count, const ExtentOf& extent_of, const Receiver& receive) {
    read({count, extent_of, receive});
  }
  std::vector<std::byte> copy(Extent extent);

  // The bytes read from the source in all calls so far.
  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }

 private:
  struct Active : Request {
    Reader::Finished outcome;
    std::uint64_t next = 0;  // The first extent whose read has not started.
    std::size_t runs = 0;
    bool has_started = false;  // Whether all of its reads have started.
  };
  // Extents [first, end) of a request, which one read of `pages` serves.
  struct Run {
    Active* request;  // Null once it needs nothing more of this run.
    std::uint64_t first;
    std::uint64_t end;
    Extent pages;
    std::byte* data = nullptr;
    bool has_arrived = false;
  };

  [[nodiscard]] Run next_run(Active& request) const;
  void start_runs();
  void deliver(const Run& run);

  const Source& source_;
  Mapping buffer_;
  RingAllocator space_;
  std::unique_ptr<Reader> reader_;  // After the buffer, which must outlive its reads.
  std::list<Active> requests_;
  std::deque<Active*> unstarted_;  // Those that have reads left to start.
  std::deque<Run> runs_;
  std::uint64_t runs_done_ = 0;
  std::vector<Reader::Finished> finished_;
  std::uint64_t bytes_read_ = 0;
};

}  // namespace forebay
