#pragma once

#include <deque>
#include <functional>

#include "base/posix.hpp"
#include "base/text.hpp"
#include "io/source.hpp"

namespace forebay {

// Reads a source from front to back, far enough ahead to keep its storage busy. For one thread at a
// time.
class SequentialReader {
 public:
  static constexpr std::uint64_t kLongestPeekBytes = 2 * kMiB;

  // Is shown each piece of the source, in order, once the caller has gone past it.
  using Passed = std::function<void(std::uint64_t offset, Bytes pages)>;

  // It takes about `buffer_bytes`, or less if that is more than helps; and 6 MiB at least.
  SequentialReader(const Source& source, std::uint64_t buffer_bytes, Passed passed = {});

  // The `size` bytes at `offset`, which lie within the source. They are valid until the next call,
  // whose offset must not be lower. Throws DataError.
  Bytes peek(std::uint64_t offset, std::uint64_t size) {
    if (offset + size > view_.end() || offset >= front_end_) move_to(offset, size);
    return {view_data_ + (offset - view_.offset), size};
  }

  // Calls take(bytes) with an extent of any length, piece by piece.
  template <class Take>
  void read(Extent extent, Take take) {
    for (std::uint64_t offset = extent.offset; offset < extent.end();) {
      const std::uint64_t end = std::min(extent.end(), round_up(offset + 1, kPieceBytes));
      take(peek(offset, end - offset));
      offset = end;
    }
  }

  // Passes all that has been read ahead. Nothing may be read after it.
  void finish();

  [[nodiscard]] std::uint64_t bytes_read() const { return std::min(asked_end_, source_.size()); }

 private:
  static constexpr std::uint64_t kPieceBytes = kMiB;

  void move_to(std::uint64_t offset, std::uint64_t size);
  void ask_for_more();
  void await(std::uint64_t end);
  void pass_front();
  [[nodiscard]] std::byte* place_of(std::uint64_t offset) const {
    return buffer_.data() + kLongestPeekBytes + offset % ring_bytes_;
  }

  const Source& source_;
  Passed passed_;
  std::uint64_t ring_bytes_;
  // The ring, after room to which a peek across its end copies what lies before that.
  Mapping buffer_;
  std::unique_ptr<Reader> reader_;  // After the buffer, which must outlive its reads.
  std::deque<bool> arrived_;        // By piece, from the front one.
  std::uint64_t front_end_ = kPieceBytes;
  std::uint64_t asked_end_ = 0;
  Extent view_;  // What lies unbroken at `view_data_`.
  const std::byte* view_data_;
};

}  // namespace forebay
