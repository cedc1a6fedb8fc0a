#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace forebay {

// The kind of memory that a read fills. A device may write straight to the destination's pages,
// even without O_DIRECT. If they belong to a mapped file, the kernel may write them back during the
// read and later drop them as clean, which loses the bytes.
enum class Target { memory, paged_file };

// Runs read system calls side by side, and does no more: a result may be short, or an errno.
// For one thread at a time, which must collect every result before destroying the queue.
class ReadQueue {
 public:
  // The most calls that may be under way.
  static constexpr std::uint32_t kDepth = 32;

  struct Call {
    int fd;
    std::uint64_t offset;
    std::span<std::byte> into;
    std::uint32_t id;  // Below kDepth, and unlike that of any other call under way.
    Target target = Target::memory;
  };
  struct Result {
    std::uint32_t id;
    std::int64_t count;  // Bytes read, or a negated errno.
  };

  virtual ~ReadQueue() = default;

  // The call might not start until the next collect().
  virtual void push(const Call& call) = 0;
  // Appends the results that are ready, once there are `at_least` (0 or 1).
  virtual void collect(std::vector<Result>& results, unsigned at_least) = 0;
};

// Throws std::system_error if the kernel lacks or forbids io_uring.
std::unique_ptr<ReadQueue> make_uring_queue();

// A pool of threads that call pread.
std::unique_ptr<ReadQueue> make_pread_queue();

// Wraps `queue`, so that each read into a paged file goes through a bounce buffer.
std::unique_ptr<ReadQueue> bounce_paged_files(std::unique_ptr<ReadQueue> queue);

}  // namespace forebay
