#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "runtime/serve/block_server.hpp"

namespace forebay {

// One use of a record by the program.
struct Access {
  std::uint64_t id;
  std::uint64_t last_id;  // One read of a file may span several.
  BlockId block;
  std::uint64_t bytes;
  // Whatever has stepped to it, such as a cursor; null if the reader is known only by where it
  // reads.
  const void* cursor = nullptr;
  // The ids of its file, in a tree. A reader is not expected in the next until it has crossed once.
  std::uint64_t first_id = 0;
  std::uint64_t end_id = Schedule::kEndless;
  bool ends_file = false;
};

// Tells sequential readers from random ones, and gives each sequential reader a ReadAhead. A reader
// counts as sequential once it starts a cursor at the first record, or has read a block's worth in
// stored order. Its read-ahead reaches about as far as it has come, so a wrong guess costs only a
// few times what it read. Thread-safe.
class SequenceDetector {
 public:
  struct Guess {
    std::shared_ptr<ReadAhead> ahead;  // Null for a reader that jumps about.
    std::uint64_t epoch = 0;
    std::uint64_t reach = 0;
    std::uint64_t end_draw = Schedule::kEndless;
  };

  // They must outlive it.
  SequenceDetector(const BlockLayout& layout, BlockServer& server)
      : layout_(layout), server_(server) {}

  [[nodiscard]] Guess note(const Access& access);
  void forget(const void* cursor);

 private:
  struct Run {
    const void* cursor;
    std::uint64_t first_draw;
    std::uint64_t draw;
    std::uint64_t longest_step = 0;
    std::uint64_t bytes = 0;
    std::uint64_t used_at = 0;
    std::shared_ptr<ReadAhead> ahead{};
  };

  Run& run_for(const Access& access);

  const BlockLayout& layout_;
  BlockServer& server_;
  std::mutex mutex_;
  std::vector<Run> runs_;
  std::uint64_t accesses_ = 0;
};

}  // namespace forebay
