#pragma once

#include <functional>

#include "base/posix.hpp"
#include "io/source.hpp"

namespace forebay {

// Reads a list of unaligned extents through a fixed buffer, many at once, joining near neighbours.
// For one thread at a time.
class ExtentReader {
 public:
  using ExtentOf = std::function<Extent(std::uint64_t index)>;
  // The bytes are valid during the call.
  using Receiver = std::function<void(std::uint64_t index, std::span<const std::byte> bytes)>;

  // The smallest buffer that can read an extent of `size` bytes.
  static constexpr std::uint64_t buffer_bytes_for(std::uint64_t size) {
    return round_up(size) + kPageBytes;
  }

  ExtentReader(const Source& source, std::uint64_t buffer_bytes);

  // Passes extents 0 to count - 1, which must lie within the source, to `receive` in that order.
  // Throws DataError, and whatever `receive` throws.
  void read(std::uint64_t count, const ExtentOf& extent_of, const Receiver& receive);

  // Reads a single extent.
  std::vector<std::byte> copy(Extent extent);

  // The bytes read from the source in all calls so far.
  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }

 private:
  struct Run;
  [[nodiscard]] Run join(std::uint64_t first, std::uint64_t count, const ExtentOf& extent_of) const;

  const Source& source_;
  Mapping buffer_;
  std::unique_ptr<Reader> reader_;  // After the buffer, which must outlive its reads.
  std::uint64_t bytes_read_ = 0;
};

}  // namespace forebay
