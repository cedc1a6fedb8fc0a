#pragma once

#include <memory>
#include <thread>

#include "runtime/serve/block_server.hpp"
#include "runtime/serve/sequence_detector.hpp"

namespace forebay {

// A job opened inside another program, with its memory and its server. Thread-safe.
//
// It has a thread of its own, on which every one of its descriptors is opened, used and closed. So
// that thread may have a table of descriptors that the program cannot see.
class ServedDataset {
 public:
  struct Setup {
    Options options;
    std::function<Platform()> platform;
    FormatOpener open;
    // If set, opens the dataset's keys as well.
    FormatOpener open_keys{};
    ShimBudget budget;
    ShimCounters& counters;
    std::function<bool(BlockId block, const std::byte* data)> leaving;  // As for BlockServer.
    std::function<void(const Job&, BlockId block, const std::byte* data)> arrived = [](auto&&...) {
    };
    std::function<void(const Context&)> failed = [](const Context&) {};
  };

  // Blocks while it indexes. Throws Error.
  explicit ServedDataset(const Setup& setup);
  ~ServedDataset();

  // Call in the child of a fork. The child may use only the immutable parts of inherited datasets.
  static void note_fork();
  [[nodiscard]] bool is_inherited() const;

  [[nodiscard]] const Job& job() const;
  [[nodiscard]] const Index& keys() const;
  [[nodiscard]] std::uint64_t dram_bytes() const;
  [[nodiscard]] std::uint64_t private_tier_bytes() const;

  [[nodiscard]] BlockServer& server() const;
  [[nodiscard]] BlockCache& cache() const;
  [[nodiscard]] SequenceDetector& sequences() const;

  // The block of a draw of the stored order, for the reader that the guess is about.
  [[nodiscard]] BlockServer::Hold reach(const SequenceDetector::Guess& guess,
                                        const Draw& draw) const;
  // The draw of a record, and the visit after a draw's, in the first epoch of the stored order.
  [[nodiscard]] Draw stored_draw(std::uint64_t id) const;
  [[nodiscard]] std::optional<Draw> next_visit(const Draw& draw) const;

 private:
  struct Contents;

  unsigned forks_at_birth_;
  Contents* contents_ = nullptr;  // The thread owns them.
  std::unique_ptr<std::thread> thread_;
};

}  // namespace forebay
