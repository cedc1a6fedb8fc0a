#include "runtime/serve/sequence_detector.hpp"

#include <algorithm>

namespace forebay {
namespace {

constexpr std::size_t kMostRuns = 32;
constexpr std::uint64_t kLeastReach = 2;

}  // namespace

SequenceDetector::Run& SequenceDetector::run_for(const Access& access) {
  const std::uint64_t records = layout_.records();
  const auto step_from = [&](const Run& run) {
    const std::uint64_t id = run.draw % records;
    return access.id >= id ? access.id - id : access.id + records - id;
  };
  Run* nearest = nullptr;
  for (Run& run : runs_) {
    if (run.cursor == access.cursor && (nearest == nullptr || step_from(run) < step_from(*nearest)))
      nearest = &run;
  }
  if (nearest != nullptr && step_from(*nearest) <= nearest->longest_step) {
    // A cursor has had all the records in between.
    if (access.cursor != nullptr)
      nearest->bytes += left_after(step_from(*nearest), 1) * (layout_.source_bytes() / records);
    nearest->draw += step_from(*nearest);
    return *nearest;
  }

  if (nearest == nullptr || access.cursor == nullptr) {
    nearest = runs_.size() < kMostRuns ? &runs_.emplace_back()
                                       : &*std::ranges::min_element(runs_, {}, &Run::used_at);
  }
  return *nearest = {access.cursor, access.id, access.id};
}

SequenceDetector::Guess SequenceDetector::note(const Access& access) {
  const std::lock_guard lock(mutex_);
  Run& run = run_for(access);
  run.used_at = ++accesses_;
  run.bytes += access.bytes;
  run.draw += access.last_id - access.id;
  // A cursor is heard of only when it enters a block. Others may skip a little, as ranks do.
  const std::uint64_t in_block = layout_[access.block].records;
  run.longest_step = 1 + (access.cursor != nullptr ? in_block : in_block / 4);
  const bool sweeps = access.cursor != nullptr && run.first_draw <= 1;
  if (!sweeps && run.bytes <= layout_.block_bytes()) return {};

  if (!run.ahead) run.ahead = server_.open_read_ahead();
  const std::uint64_t records = layout_.records();
  const std::uint64_t blocks_passed =
      (run.draw - run.first_draw) / divide_up(records, layout_.size());
  Guess guess{run.ahead, run.draw / records, std::max(kLeastReach, blocks_passed)};
  // The next epoch is read ahead only for a reader that has gone round before.
  if (guess.epoch == 0) guess.end_draw = records;
  if (access.end_id != Schedule::kEndless) {
    const std::uint64_t start = guess.epoch * records;
    const bool has_crossed = run.first_draw < start + access.first_id;
    guess.end_draw = start + (has_crossed ? records : access.end_id);
    if (access.ends_file && !has_crossed) run.ahead.reset();
  }
  return guess;
}

void SequenceDetector::forget(const void* cursor) {
  const std::lock_guard lock(mutex_);
  std::erase_if(runs_, [&](const Run& run) { return run.cursor == cursor; });
}

}  // namespace forebay
