#include "runtime/warm.hpp"

#include <unordered_map>

namespace forebay {

Warmed warm(const Job& job, BlockStore& store) {
  const Source& source = job.dataset().source();
  const std::span<const Block> blocks = job.layout().blocks();
  const Target target = job.medium().traits().is_paged ? Target::paged_file : Target::memory;
  const std::unique_ptr<Reader> reader = source.open_reader();
  std::unordered_map<std::uint64_t, std::uint32_t> reads_left;  // By block.
  const auto read_until = [&](std::uint64_t most_pending) {
    while (reader->pending_bytes() > most_pending) {
      for (const Reader::Finished& read : reader->wait()) {
        if (read.error) std::rethrow_exception(read.error);
        if (--reads_left[read.tag] == 0) store.filled(static_cast<std::uint32_t>(read.tag));
      }
    }
  };

  Warmed warmed;
  for (std::uint32_t number = 0; number < blocks.size(); ++number) {
    job.notes().progress("warming, blocks", number, blocks.size());
    if (!store.is_resident(number)) continue;
    const Block& block = blocks[number];
    const std::optional<BlockStore::Home> home = store.claim(number);
    warmed.resident_bytes += block.size_bytes;
    warmed.left_bytes += home ? 0 : block.size_bytes;
    if (!home || !home->must_fill) continue;
    for (const BlockExtent& extent : job.layout().extents(block))
      reader->submit(extent.pages.offset, {home->data + extent.offset_in_block, extent.pages.size},
                     number, target);
    reads_left[number] = block.extent_count;
    warmed.disk_bytes += block.size_bytes;
    read_until(source.read_ahead_bytes());
  }
  read_until(0);
  store.await_commit(std::nullopt);
  return warmed;
}

}  // namespace forebay
