#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "forebay/error.hpp"
#include "io/queue/read_queue.hpp"

namespace forebay {

// A run of bytes in a Source.
struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  [[nodiscard]] std::uint64_t end() const { return offset + size; }
  // The whole pages that hold the extent; one page even if it is empty.
  [[nodiscard]] Extent pages() const {
    return {round_down(offset), round_up(size == 0 ? offset + 1 : end()) - round_down(offset)};
  }
};

// A stretch of a Source that can only be made as a whole, such as a compressed file's content. No
// block ends within one.
struct Frame {
  Extent extent;
  // Frames form groups, such as row groups, that no option changes.
  bool starts_group = true;
};

// Throws DataError.
[[noreturn]] inline void throw_rewritten(const std::string& file) {
  throw DataError(
      file +
      ": the file has changed while it was being read; let its writer finish, then start again");
}

// Runs many reads at once. For one thread at a time. Its destructor waits for the reads under way,
// so destroy it before their destinations.
class Reader {
 public:
  struct Finished {
    std::uint64_t tag;
    std::exception_ptr error;  // Null if every byte arrived; otherwise a DataError.
  };

  virtual ~Reader() = default;

  // Queues a read of any length; reads start in the order queued. `offset` and `into` are aligned
  // to pages. The last page may pass the source's end, and its excess is then zeroed.
  virtual void submit(std::uint64_t offset, std::span<std::byte> into, std::uint64_t tag,
                      Target target = Target::memory) = 0;

  // Starts what it can and returns the reads that have finished, valid until the next call.
  virtual std::span<const Finished> poll() = 0;
  // Like poll(), but blocks until some read has advanced. It may still return none.
  virtual std::span<const Finished> wait() = 0;
};

// A dataset's bytes, in one address space. Never written or locked. Thread-safe.
class Source {
 public:
  // Identifies a source and its version.
  struct Identity {
    std::string location;  // Canonical.
    std::string version;   // Differs whenever the content may.
  };

  virtual ~Source() = default;

  // As the user named it, for messages.
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual std::uint64_t size() const = 0;
  [[nodiscard]] virtual Identity identity() const = 0;
  // The stored bytes that it is made from. Their speed is what a probe measures.
  [[nodiscard]] virtual const Source& storage() const { return *this; }
  // In ascending order.
  [[nodiscard]] virtual std::span<const Frame> frames() const { return {}; }
  // Whether the source is on the file system with this st_dev.
  [[nodiscard]] virtual bool is_on_device(std::uint64_t device) const = 0;
  // Whether reading these pages now would cost little more than a copy. It may only sample them.
  [[nodiscard]] virtual bool is_in_memory(Extent pages) const = 0;
  // Whether these bytes are not the user's files, but a copy of them in the cache.
  [[nodiscard]] virtual bool is_unpacked_copy() const { return false; }
  // How the source is read, for the report: "io_uring, O_DIRECT".
  [[nodiscard]] virtual std::string method() const = 0;

  // Throws DataError if the source has been written since it was opened. Reads check this anyway;
  // call it when using cached bytes. With many files, each call checks the next few.
  virtual void require_unchanged() const {}
  // The files that have been seen with a new ctime since the last call, though with their old size
  // and mtime. Bytes that were cached from them should be compared with them again.
  [[nodiscard]] virtual std::vector<Extent> take_touched() const { return {}; }

  // How much must be queued to keep its storage busy. For a disk, the next large block is then on
  // its way before one ends.
  [[nodiscard]] virtual std::uint64_t read_ahead_bytes() const { return 40 * kMiB; }

  // The source must outlive the reader.
  [[nodiscard]] virtual std::unique_ptr<Reader> open_reader() const = 0;
};

}  // namespace forebay
