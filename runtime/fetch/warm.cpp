#include "runtime/fetch/warm.hpp"

namespace forebay {

Warmed warm(const Fetcher::Setup& setup) {
  const BlockLayout& layout = setup.layout;
  Fetcher fetcher(setup);
  Warmed warmed;
  const auto advance = [&] {
    for (const Fetcher::Arrival& arrival : fetcher.advance(true)) {
      if (arrival.error) std::rethrow_exception(arrival.error);
      warmed.disk_bytes += layout[arrival.block].source_bytes;
      warmed.left_bytes += arrival.has_outgrown ? layout[arrival.block].cached_bytes : 0;
    }
  };
  for (BlockId block{}; block < layout.size(); ++block) {
    setup.notes.progress("warming, blocks", block, layout.size());
    if (!setup.cache.is_resident(block)) continue;
    warmed.resident_bytes += layout[block].cached_bytes;
    if (fetcher.fetch_to_stay(block, block).address.data == nullptr)
      warmed.left_bytes += layout[block].cached_bytes;
    while (!fetcher.wants_more()) advance();
  }
  while (!fetcher.is_idle()) advance();
  setup.cache.settle();
  return warmed;
}

}  // namespace forebay
