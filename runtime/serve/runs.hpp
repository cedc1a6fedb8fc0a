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
  std::uint32_t block;
  std::uint64_t bytes;
  // Whatever has stepped to it, such as a cursor; null if the reader is known only by where it
  // reads.
  const void* cursor = nullptr;
  // The ids of its file, in a tree. A reader is not expected in the next until it has crossed once.
  std::uint64_t first_id = 0;
  std::uint64_t end_id = Schedule::kEndless;
  bool ends_file = false;
};

// Tells the readers that go through a dataset in stored order from those that jump about, and gives
// the former trails. A reader must start a cursor at the first record, or get through a block's
// worth. It is read ahead for about as far as it has come, so a wrong guess costs a few times what
// it read. Thread-safe.
class Runs {
 public:
  struct Guess {
    std::shared_ptr<Trail> trail;  // Null for a reader that jumps about.
    std::uint64_t epoch = 0;
    std::uint64_t reach = 0;
    std::uint64_t end_draw = Schedule::kEndless;
  };

  // They must outlive it.
  Runs(const Job& job, BlockServer& server) : job_(job), server_(server) {}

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
    std::shared_ptr<Trail> trail{};
  };

  Run& run_for(const Access& access);

  const Job& job_;
  BlockServer& server_;
  std::mutex mutex_;
  std::vector<Run> runs_;
  std::uint64_t accesses_ = 0;
};

}  // namespace forebay
