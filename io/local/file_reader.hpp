#pragma once

#include <deque>
#include <list>
#include <map>

#include "io/local/local_file.hpp"
#include "io/queue/read_queue.hpp"
#include "io/source.hpp"

namespace forebay {

// Cuts reads into pieces that keep a ReadQueue full, and completes short or interrupted ones. A
// failed piece is retried after a delay, while the other pieces go on.
class FileReader final : public Reader {
 public:
  // A source's files lie end to end, each from a page's start.
  struct FileOffset {
    std::shared_ptr<const LocalFile> file;
    std::uint64_t offset;
  };
  // Opens the file that holds an offset of the source. Throws DataError.
  using Locate = std::function<FileOffset(std::uint64_t offset)>;

  // Each of the `depth` pieces under way keeps its file open.
  FileReader(Locate locate, std::unique_ptr<ReadQueue> queue,
             std::uint32_t depth = ReadQueue::kDepth);
  ~FileReader() override;

  void submit(std::uint64_t offset, std::span<std::byte> into, std::uint64_t tag,
              Target target) override;
  std::span<const Finished> poll() override { return advance(0); }
  std::span<const Finished> wait() override { return advance(1); }

 private:
  struct Read {
    Finished outcome;
    std::uint64_t bytes_left;
    Target target;
  };
  struct Piece {
    std::list<Read>::iterator read;
    std::uint64_t offset = 0;  // In the source; in `file` once that is set.
    std::span<std::byte> into;
    std::shared_ptr<const LocalFile> file{};
    std::uint64_t done = 0;
    LocalFile::Route route = LocalFile::Route::direct;
    unsigned failures = 0;  // In a row.
  };

  std::span<const Finished> advance(unsigned at_least);
  void start_waiting_pieces();
  void push(std::uint32_t id);
  void resume_paused_pieces(unsigned at_least);
  void collect(unsigned at_least);
  // Whether a piece that got this result is to be tried again later.
  bool pause(std::uint32_t id, std::int64_t count);
  // Whether the piece is now whole. Throws DataError.
  static bool take_result(Piece& piece, std::int64_t count);
  void retire(const Piece& piece);
  [[nodiscard]] std::size_t running() const {
    return pieces_.size() - free_ids_.size() - paused_.size();
  }

  Locate locate_;
  std::unique_ptr<ReadQueue> queue_;
  std::list<Read> reads_;
  std::deque<Piece> waiting_;  // What is left of each read.
  std::vector<Piece> pieces_;  // By id.
  std::vector<std::uint32_t> free_ids_;
  std::multimap<Clock::time_point, std::uint32_t> paused_;
  bool has_given_up_ = false;  // No retries until a read succeeds, so a dead disk fails fast.
  std::vector<ReadQueue::Result> results_;
  std::vector<Finished> finished_;
};

}  // namespace forebay
