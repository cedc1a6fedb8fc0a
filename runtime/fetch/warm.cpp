#include "runtime/fetch/warm.hpp"

namespace forebay {

Warmed warm(const Fetcher::Setup& setup) {
  const BlockLayout& layout = setup.layout;
  Fetcher fetcher(setup);
  Warmed warmed;
  const auto fetch = [&](BlockId block) {
    const Fetcher::Status status = fetcher.fetch_to_stay(block, block).status;
    if (status == Fetcher::Status::busy || status == Fetcher::Status::no_room)
      warmed.left_bytes += layout.slot_bytes(block);
  };
  const auto advance = [&] {
    for (const Fetcher::Arrival& arrival : fetcher.advance(true)) {
      if (arrival.error) std::rethrow_exception(arrival.error);
      warmed.disk_bytes += layout[arrival.block].read_bytes;
      if (arrival.has_outgrown) fetch(arrival.block);
    }
  };
  for (BlockId block{}; block < layout.size(); ++block) {
    setup.notes.progress("warming, blocks", block, layout.size());
    if (!setup.cache.is_resident(block)) continue;
    warmed.resident_bytes += layout.slot_bytes(block);
    fetch(block);
    while (!fetcher.wants_more()) advance();
  }
  while (!fetcher.is_idle()) advance();
  setup.cache.settle();
  return warmed;
}

}  // namespace forebay
