#pragma once

#include "base/checksum.hpp"
#include "cache/slot_table.hpp"
#include "runtime/job/platform.hpp"
#include "runtime/job/record_form.hpp"
#include "runtime/order/rank_order.hpp"

namespace forebay {

// Whether a cache that is too small holds the start of the file, and not blocks from all over it.
// Open runs lie evenly over the file, so hits and misses still alternate. And the scan can tell
// what will stay, although the ranks' stripes depend on labels that it has yet to see.
bool prefers_start(const Options& options);

// Which resident set a job uses: its slots, and its file. Jobs that want the same blocks come to
// the same file.
struct ResidentFile {
  // The set for all lanes, which any job can share, if it fits the cache. Otherwise the set for
  // this host's lanes.
  static ResidentFile choose(const RankOrder& order, const Dataset& dataset,
                             const RecordForm& records, const Context& context);

  // From the name of such a file.
  static bool is_shrunk(std::string_view name);
  static std::uint64_t block_bytes_in(std::string_view name);

  // What the file's content must have been made for.
  [[nodiscard]] std::uint64_t key() const { return checksum(name); }
  // How many slots a file of this size has; and how many of their blocks have a slot in `wanted`.
  [[nodiscard]] std::uint32_t slots_within(std::uint64_t file_bytes) const;
  [[nodiscard]] std::uint32_t count_within(std::uint64_t file_bytes, const SlotTable& wanted) const;
  // For the blocks that this rank reads, in the order that `slots` has them.
  [[nodiscard]] SlotTable own_slots(const RankOrder& order) const;

  SlotTable slots;
  std::string name;
  bool is_start_first;
};

}  // namespace forebay
