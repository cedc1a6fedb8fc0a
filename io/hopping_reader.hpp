#pragma once

#include "base/posix.hpp"
#include "io/peek_reader.hpp"

namespace forebay {

// Reads little more than is asked for, and so hops over what a parser skips. Each read waits for
// the storage. While the parser skips nothing, the reads grow longer.
class HoppingReader final : public PeekReader {
 public:
  // It reads nothing past `end`.
  HoppingReader(const Source& source, std::uint64_t end)
      : end_(round_up(end)), reader_(source.open_reader()) {}

  [[nodiscard]] std::uint64_t bytes_read() const override { return bytes_read_; }

 private:
  // Enough for the headers and small members that lie between two large ones.
  static constexpr std::uint64_t kShortestReadBytes = 2 * kPageBytes;

  void move_to(std::uint64_t offset, std::uint64_t size) override {
    const bool has_hopped = view_.size == 0 || offset > view_.end() + 4 * kShortestReadBytes;
    const std::uint64_t ahead =
        has_hopped ? kShortestReadBytes : std::min(2 * view_.size, kPieceBytes);
    Extent pages = Extent{offset, size}.pages();
    pages.size = std::max(pages.size, std::min(ahead, end_ - pages.offset));
    view_ = {};
    reader_->submit(pages.offset, buffer_.bytes().first(pages.size), 0);
    std::span<const Reader::Finished> finished;
    while (finished.empty()) finished = reader_->wait();
    if (finished[0].error) std::rethrow_exception(finished[0].error);
    bytes_read_ += pages.size;
    view_ = pages;
    view_data_ = buffer_.data();
    moves_at_ = pages.end();
  }

  std::uint64_t end_;
  Mapping buffer_ = Mapping::for_reads(kLongestPeekBytes + kPageBytes);
  std::unique_ptr<Reader> reader_;  // After the buffer, which must outlive its reads.
  std::uint64_t bytes_read_ = 0;
};

}  // namespace forebay
