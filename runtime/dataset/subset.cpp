#include "runtime/dataset/subset.hpp"

#include <fmt/core.h>

#include "base/option_table.hpp"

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
std::vector<std::uint64_t> stretch_starts(const Dataset& dataset) {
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
  if (starts.size() >= kFewestGroups) return starts;
  starts.clear();
  // By the files' size, since that of a table's rows depends on `fields`.
  const std::uint64_t in_mebibyte =
      scale(index.records(), kMiB, dataset.format().files().source().size());
  const std::uint64_t each = std::max<std::uint64_t>(
      1, std::bit_floor(std::min(in_mebibyte, index.records() / kFewestStretches)));
  for (std::uint64_t first = 0; first < index.records(); first += each) starts.push_back(first);
  return starts;
}

}  // namespace

std::vector<IdRun> subset_of(const Dataset& dataset, std::string_view subset) {
  const std::uint64_t records = dataset.index().records();
  if (subset.empty()) return {{0, records}};
  SubsetChoice choice(subset);
  if (!choice.ids.empty()) return listed_runs(std::move(choice.ids), dataset);

  // The fractional parts of the multiples of an irrational number fall evenly into any interval.
  // This is the square root of two, since the golden ratio decides what is cached.
  constexpr std::uint64_t kStep = 0x6A09E667F3BCC909;
  const std::vector<std::uint64_t> starts = stretch_starts(dataset);
  std::vector<IdRun> runs;
  for (std::uint64_t stretch = 0; stretch < starts.size(); ++stretch) {
    const double place = static_cast<double>((stretch * kStep) >> 11U) * 0x1p-53;
    const std::uint64_t end = stretch + 1 < starts.size() ? starts[stretch + 1] : records;
    if (place >= choice.first && place < choice.end)
      add_run(runs, {starts[stretch], end - starts[stretch]});
  }
  if (runs.empty()) {
    throw OptionError(fmt::format("subset: {} of the {} records of {} is none; take a larger part",
                                  quote(subset), records, dataset.name()));
  }
  return runs;
}

}  // namespace forebay
