#pragma once

#include <optional>
#include <vector>

#include "runtime/engine.hpp"

namespace forebay::cli {

// What `forebay read` measured.
struct ReadResult {
  struct Epoch {
    EpochStats stats;
    double tier_seconds;  // For which an emulated tier was busy meanwhile.
  };

  std::uint64_t first_epoch = 0;
  double open_seconds = 0;
  std::vector<Epoch> epochs{};
  std::optional<double> disk_rate{};  // Stated or probed; unset if the run has no ceiling to meet.
  bool disk_rate_probed = false;
};

void print_read_report(const Engine& engine, const ReadResult& result);
void print_read_json(const Engine& engine, const ReadResult& result);

}  // namespace forebay::cli
