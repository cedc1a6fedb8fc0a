#include "runtime/job/resident_file.hpp"

#include <fmt/core.h>

#include "cache/resident_layout.hpp"
#include "runtime/ranks/ranks.hpp"

namespace forebay {
namespace {

constexpr std::string_view kShrunkMark = "-shrunk-";

// Empty for the usual set: all of the file's blocks, in place, and all in equal demand.
std::string describe_content(const BlockLayout& layout, const SlotTable& slots) {
  const bool is_packed =
      std::ranges::any_of(layout.blocks(), [](const Block& block) { return block.has_table != 0; });
  const bool is_usual = slots.size() == layout.size() &&
                        layout.file_blocks().size() == layout.size() &&
                        std::ranges::is_sorted(slots.blocks(), {}, cache_priority);
  if (is_usual && !is_packed) return "";
  RunningChecksum sum;
  for (const BlockId block : slots.blocks()) {
    sum.add(std::as_bytes(layout.extents(block)));
    // Packed blocks may come from the same pages, and yet hold different records.
    const std::array digest{layout.digest_of(block)};
    sum.add(std::as_bytes(std::span(digest)));
  }
  return fmt::format("-{:016x}{}", sum.value(), is_packed ? "-packed" : "");
}

// If `is_start_first`, the slots begin with each lane's first block, then each lane's second, and
// so on. The lanes then get equal parts of any cache.
SlotTable slots_for_lanes(const RankOrder& order, std::uint64_t first, std::uint64_t count,
                          bool is_start_first) {
  const BlockLayout& layout = order.layout();
  const std::uint64_t run_blocks = order.deal().roll().value_or(Roll{}).run_blocks;
  std::vector<double> demand = order.deal().demand(first, count);
  for (std::uint64_t block = 0; is_start_first && block < demand.size(); ++block) {
    const std::uint64_t run = block / run_blocks;
    const std::uint64_t in_lane = run / order.lanes().total * run_blocks + block % run_blocks;
    if (demand[block] > 0) demand[block] = 1 / static_cast<double>(in_lane + 1);
  }
  return SlotTable(
      layout.slot_sizes(), demand,
      layout.has_sampled_sizes() ? SlotTable::Sizes::sampled : SlotTable::Sizes::known);
}

}  // namespace

bool prefers_start(const Options& options) {
  return options.order == Order::rolling && options.world_size > 1U && options.weights.empty();
}

ResidentFile ResidentFile::choose(const RankOrder& order, const Dataset& dataset,
                                  const RecordForm& records, const Context& context) {
  const BlockLayout& layout = order.layout();
  const Medium::Traits& medium = context.medium->traits();
  const ShrunkRecords* const shrunk = records.shrunk();
  const std::string suffix =
      (shrunk != nullptr ? fmt::format("{}{:016x}", kShrunkMark, shrunk->key()) : "") +
      medium.name_suffix + (dataset.format().lasts_for_run() ? kTemporarySuffix : kBlocksSuffix);
  const auto for_lanes = [&](std::uint64_t first, std::uint64_t count, bool start_first) {
    SlotTable table = slots_for_lanes(order, first, count, start_first);
    std::string file = fmt::format("{}-{}{}{}", dataset.cache_name().stem, layout.block_bytes(),
                                   describe_content(layout, table), suffix);
    return ResidentFile{std::move(table), std::move(file), start_first};
  };
  const Lanes& lanes = order.lanes();
  if (lanes.own == lanes.total || context.cache() == nullptr || !medium.is_shared ||
      dataset.format().cache_scope() == Format::Scope::loader)
    return for_lanes(lanes.first, lanes.own, prefers_start(context.options));
  try {
    ResidentFile whole = for_lanes(0, lanes.total, false);
    if (whole.slots_within(context.cache()->room_for(whole.name).bytes) == whole.slots.size())
      return whole;
  } catch (const Error& error) {
    context.notes->warn(fmt::format("going on without a cache: {}", error.what()));
  }
  const RankRange local = ranks_on_host(context.options);
  return for_lanes(local.first * lanes.own, local.count * lanes.own,
                   prefers_start(context.options));
}

SlotTable ResidentFile::own_slots(const RankOrder& order) const {
  return slots_for_lanes(order, order.lanes().first, order.lanes().own, is_start_first);
}

bool ResidentFile::is_shrunk(std::string_view name) {
  return name.find(kShrunkMark) != std::string_view::npos;
}

std::uint64_t ResidentFile::block_bytes_in(std::string_view name) {
  take_until(name, '-');
  take_until(name, '-');
  return integer_in<std::uint64_t>(name.substr(0, name.find_first_of("-."))).value_or(0);
}

std::uint32_t ResidentFile::slots_within(std::uint64_t file_bytes) const {
  return slots.fitting(0, left_after(file_bytes, resident::table_bytes(slots.size())));
}

std::uint32_t ResidentFile::count_within(std::uint64_t file_bytes, const SlotTable& wanted) const {
  return static_cast<std::uint32_t>(std::ranges::count_if(
      slots.blocks().first(slots_within(file_bytes)),
      [&](BlockId block) { return wanted.slot_of(block) != SlotTable::kNoSlot; }));
}

}  // namespace forebay
