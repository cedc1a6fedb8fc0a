#pragma once

#include <array>
#include <deque>
#include <list>

#include "io/local_file.hpp"
#include "io/read_queue.hpp"
#include "io/source.hpp"

namespace forebay {

// Cuts reads into pieces that keep a ReadQueue full, and finishes those that come back short or
// interrupted.
class FileReader final : public Reader {
 public:
  FileReader(const LocalFile& file, std::unique_ptr<ReadQueue> queue);
  FileReader(const FileReader&) = delete;
  FileReader& operator=(const FileReader&) = delete;
  ~FileReader() override;

  void submit(std::uint64_t offset, std::span<std::byte> into, std::uint64_t tag) override;
  std::span<const Finished> poll() override { return advance(0); }
  std::span<const Finished> wait() override { return advance(1); }
  [[nodiscard]] std::uint64_t pending_bytes() const override { return pending_bytes_; }

 private:
  struct Read {
    Finished outcome;
    std::uint64_t size;
    std::uint64_t pieces_left;
  };
  struct Piece {
    std::list<Read>::iterator read;
    std::uint64_t offset = 0;
    std::span<std::byte> into;
    std::uint64_t done = 0;
    LocalFile::Route route = LocalFile::Route::direct;
  };

  std::span<const Finished> advance(unsigned at_least);
  void start_waiting_pieces();
  void push(std::uint32_t id);
  // Whether the piece is now whole. Throws DataError.
  bool take_result(Piece& piece, std::int64_t count) const;
  void retire(std::uint32_t id);
  [[nodiscard]] std::size_t running() const { return pieces_.size() - free_ids_.size(); }

  const LocalFile& file_;
  std::unique_ptr<ReadQueue> queue_;
  std::list<Read> reads_;
  std::deque<Piece> waiting_;
  std::array<Piece, ReadQueue::kDepth> pieces_;  // By id.
  std::vector<std::uint32_t> free_ids_;
  std::vector<ReadQueue::Result> results_;
  std::vector<Finished> finished_;
  std::uint64_t pending_bytes_ = 0;
};

}  // namespace forebay
