#include "formats/index/sampled_sizes.hpp"

#include <cmath>

namespace forebay {
namespace {

// In standard deviations. `fixed` is for the sample's own error, and for neighbours that are alike,
// so it does not fade in a large block.
struct Slack {
  double fixed;
  double fading;
};
constexpr Slack kAmple{1.5, 5};
constexpr Slack kTight{0.3, 1.5};

}  // namespace

void expect_sampled_sizes(BlockLayout& layout, std::uint64_t cache_bytes,
                          const std::function<SizeGuess(BlockId)>& guess_of) {
  std::vector<SizeGuess> guesses;
  for (BlockId block{}; block < layout.size(); ++block) guesses.push_back(guess_of(block));
  const auto expect = [&](Slack slack) {
    std::uint64_t total_bytes = 0;
    for (BlockId block{}; block < layout.size(); ++block) {
      const std::uint64_t records = layout[block].records;
      const double spreads = slack.fixed + slack.fading / std::sqrt(static_cast<double>(records));
      const double bytes = guesses[block].bytes * (1 + guesses[block].spread * spreads);
      layout.expect_table(
          block, RecordTable::bytes_for(records) + static_cast<std::uint64_t>(std::ceil(bytes)));
      total_bytes += layout[block].cached_bytes;
    }
    return total_bytes;
  };
  if (expect(kAmple) > cache_bytes - cache_bytes / 8) expect(kTight);
}

}  // namespace forebay
