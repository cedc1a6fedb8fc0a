#include "runtime/dataset/subset.hpp"

#include <fmt/core.h>

#include <numeric>

#include "base/options/table.hpp"

namespace forebay {
namespace {

void add_run(std::vector<IdRun>& runs, IdRun run) {
  if (!runs.empty() && runs.back().first + runs.back().count == run.first) {
    runs.back().count += run.count;
  } else {
    runs.push_back(run);
  }
}

std::vector<IdRun> listed_runs(std::vector<std::uint64_t> ids, const Dataset& dataset) {
  std::ranges::sort(ids);
  if (const auto twice = std::ranges::adjacent_find(ids); twice != ids.end())
    throw OptionError(fmt::format("subset: it has the id {} twice; list each once", *twice));
  if (ids.back() >= dataset.index().records()) {
    throw OptionError(fmt::format("subset: {} has no record {}; its ids end at {}", dataset.name(),
                                  ids.back(), dataset.index().records() - 1));
  }
  std::vector<IdRun> runs;
  for (const std::uint64_t id : ids) add_run(runs, {id, 1});
  return runs;
}

// The first id of each stretch. Resume states, and the splits that people have made, depend on
// them.
std::vector<std::uint64_t> stretch_starts(const Dataset& dataset,
                                          const std::function<bool()>& is_sorted) {
  constexpr std::uint64_t kFewestGroups = 200;
  constexpr std::uint64_t kFewestStretches = 4096;
  const Index& index = dataset.index();
  std::vector<std::uint64_t> starts;
  // Part of a row group, or of a compressed shard, costs as much to read as all of it.
  for (const Frame& frame : index.frames()) {
    if (!frame.starts_group) continue;
    const Position before = index.position_at(frame.extent.offset);
    const std::uint64_t first =
        before + (index.extent_at(before).offset < frame.extent.offset ? 1 : 0);
    if (first < index.records() && (starts.empty() || first > starts.back()))
      starts.push_back(first);
  }
  // But a whole one may have most of a sorted class.
  if (starts.size() >= kFewestGroups && !is_sorted()) return starts;
  starts.clear();
  // By the files' size, since that of a table's rows depends on `fields`.
  const std::uint64_t in_mebibyte =
      scale(index.records(), kMiB, dataset.format().files().source().size());
  const std::uint64_t each = std::max<std::uint64_t>(
      1, std::bit_floor(std::min(in_mebibyte, index.records() / kFewestStretches)));
  for (std::uint64_t first = 0; first < index.records(); first += each) starts.push_back(first);
  return starts;
}

std::vector<IdRun> chosen_stretches(std::span<const std::uint64_t> starts, std::uint64_t records,
                                    const SubsetChoice& choice) {
  // The fractional parts of the multiples of an irrational number fall evenly into any interval.
  // This is the square root of two, since the golden ratio decides what is cached.
  constexpr std::uint64_t kStep = 0x6A09E667F3BCC909;
  std::vector<IdRun> runs;
  for (std::uint64_t stretch = 0; stretch < starts.size(); ++stretch) {
    const double place = static_cast<double>((stretch * kStep) >> 11U) * 0x1p-53;
    const std::uint64_t end = stretch + 1 < starts.size() ? starts[stretch + 1] : records;
    if (place >= choice.first && place < choice.end)
      add_run(runs, {starts[stretch], end - starts[stretch]});
  }
  return runs;
}

// Tokens are divided before they are cut into records, so that parts with different sequence
// lengths share none. Each of a few periods gives the same part of itself.
std::vector<IdRun> chosen_tokens(const Dataset& dataset, const SubsetChoice& choice) {
  constexpr std::uint64_t kShortestPeriod = 1U << 26U;
  const std::uint64_t tokens = dataset.format().tokens();
  const std::uint64_t periods = std::clamp<std::uint64_t>(tokens / kShortestPeriod, 1, 1024);
  const auto count_records = [&](auto is_before) {
    std::uint64_t low = 0;
    for (std::uint64_t high = dataset.index().records(); low < high;) {
      const std::uint64_t middle = std::midpoint(low, high);
      is_before(dataset.format().tokens_of(dataset.index().extent(RecordId{middle})))
          ? low = middle + 1
          : high = middle;
    }
    return low;
  };
  std::vector<IdRun> runs;
  for (std::uint64_t period = 0; period < periods; ++period) {
    const std::uint64_t start = scale(tokens, period, periods);
    const auto length = static_cast<double>(scale(tokens, period + 1, periods) - start);
    const std::uint64_t first_token = start + static_cast<std::uint64_t>(choice.first * length);
    const std::uint64_t end_token = start + static_cast<std::uint64_t>(choice.end * length);
    const std::uint64_t first = count_records([&](Extent own) { return own.offset < first_token; });
    const std::uint64_t end =
        count_records([&](Extent own) { return own.end() <= end_token && own.offset < end_token; });
    if (first < end) add_run(runs, {first, end - first});
  }
  return runs;
}

}  // namespace

std::vector<IdRun> subset_of(const Dataset& dataset, std::string_view subset,
                             const std::function<bool()>& is_sorted, Notes& notes) {
  const std::uint64_t records = dataset.index().records();
  SubsetChoice choice(subset);
  if (!choice.ids.empty()) return listed_runs(std::move(choice.ids), dataset);
  if (choice.first == 0 && choice.end == 1) return {{0, records}};
  std::vector<IdRun> runs =
      dataset.format().tokens() > 0
          ? chosen_tokens(dataset, choice)
          : chosen_stretches(stretch_starts(dataset, is_sorted), records, choice);
  if (runs.empty()) {
    throw OptionError(fmt::format("subset: {} of the {} records of {} is none; take a larger part",
                                  quote(subset), records, dataset.name()));
  }
  if (runs.size() < dataset.survey().sorted_classes && choice.end - choice.first < 0.5) {
    notes.warn(
        fmt::format("{} is sorted by class, and {} takes only {} stretches of it, so it lacks some "
                    "classes; take a larger part, or list its ids",
                    dataset.name(), quote(subset), runs.size()));
  }
  return runs;
}

}  // namespace forebay
