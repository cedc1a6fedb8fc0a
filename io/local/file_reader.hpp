#pragma once

#include <deque>
#include <list>
#include <map>

#include "io/local/local_file.hpp"
#include "io/queue/call_pool.hpp"
#include "io/queue/read_queue.hpp"
#include "io/source.hpp"

namespace forebay {

// Cuts reads into pieces that keep a ReadQueue full, and completes short or interrupted ones. A
// failed piece is retried after a delay, while the other pieces go on. On slow storage, files are
// opened ahead of their reads, and checked and closed behind them, many at once.
class FileReader final : public Reader {
 public:
  // Large enough that a call's cost vanishes, small enough that one block fills a device's queue.
  static constexpr std::uint64_t kPieceBytes = kMiB;
  // A queue's depth for each of opening, reading and checking.
  static constexpr std::uint32_t kMostPieces = 3 * ReadQueue::kDepth;

  // A source's files, which lie end to end, each from a page's start. Both functions are for the
  // file that holds an offset of the source.
  struct Files {
    std::function<Extent(std::uint64_t offset)> extent_at;
    // Thread-safe. Throws DataError.
    std::function<std::shared_ptr<const LocalFile>(std::uint64_t offset)> open_at;
  };

  // Each of the `most_pieces` under way keeps its file open.
  FileReader(Files files, std::unique_ptr<ReadQueue> queue,
             std::uint32_t most_pieces = kMostPieces);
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
  using Opening = std::shared_future<std::shared_ptr<const LocalFile>>;
  struct Piece {
    std::list<Read>::iterator read;
    std::uint64_t offset = 0;  // In the source; in its file once it is cut.
    std::span<std::byte> into;
    std::shared_ptr<const LocalFile> file{};
    std::uint64_t done = 0;
    LocalFile::Route route = LocalFile::Route::direct;
    unsigned failures = 0;  // In a row.
  };

  std::span<const Finished> advance(unsigned at_least);
  void cut_pieces();
  void start_opened_pieces();
  void take_results(unsigned at_least);
  void retire_checked_pieces();
  void push(std::uint32_t id);
  void resume_paused_pieces();
  // For when no read is running: until a check or an open ends, or a pause does.
  void wait_for_a_stage() const;
  void collect(unsigned at_least);
  // Whether a piece that got this result is to be tried again later.
  bool pause(std::uint32_t id, std::int64_t count);
  // Whether the piece is now whole. Throws DataError.
  static bool take_result(Piece& piece, std::int64_t count);
  void retire(const Piece& piece);
  [[nodiscard]] std::size_t running() const {
    return pieces_.size() - free_ids_.size() - paused_.size();
  }

  Files files_;
  std::uint32_t most_pieces_;
  std::unique_ptr<ReadQueue> queue_;
  std::list<Read> reads_;
  std::deque<Piece> uncut_;  // What is left of each read.
  std::deque<std::pair<Piece, Opening>> opening_;
  std::pair<std::uint64_t, Opening> latest_file_{};  // With its start.
  std::vector<Piece> pieces_{ReadQueue::kDepth};     // Being read; by id.
  std::deque<std::pair<Piece, std::future<void>>> checking_;
  std::vector<std::uint32_t> free_ids_;
  std::multimap<Clock::time_point, std::uint32_t> paused_;
  bool has_given_up_ = false;  // No retries until a read succeeds, so a dead disk fails fast.
  std::vector<ReadQueue::Result> results_;
  std::vector<Finished> finished_;
  // Last, so that their calls end first.
  CallPool opens_{ReadQueue::kDepth};
  CallPool checks_{ReadQueue::kDepth};
};

}  // namespace forebay
