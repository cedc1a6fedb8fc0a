#include <fmt/core.h>

#include <cmath>
#include <deque>
#include <numeric>

#include "runtime/order/even_deal.hpp"
#include "runtime/order/permutation.hpp"

namespace forebay {
namespace {

class WeightedDeal final : public BlockDeal {
 public:
  WeightedDeal(const OrderedData& data, const OrderSpec& spec, const BlockLayout& layout)
      : layout_(layout), shares_(spec.weights) {
    // An epoch keeps tables for each pass.
    constexpr double kMostPasses = 10'000;
    const double total = std::accumulate(shares_.begin(), shares_.end(), 0.0);
    const auto open = static_cast<double>(blocks_in_sub_dataset(spec, layout));
    std::uint64_t first = 0;
    for (const std::uint64_t end : data.member_ends) {
      const double share = shares_[members_.size()] /= total;
      passes_.push_back(share * static_cast<double>(layout.records()) /
                        static_cast<double>(end - first));
      if (passes_.back() > kMostPasses) {
        throw OptionError(
            fmt::format("weights: dataset {} would be repeated {:.0f} times an epoch, past the "
                        "limit of {}; give it less weight",
                        passes_.size(), passes_.back(), kMostPasses));
      }
      // A lane that never drew from it would never show its share of the records.
      if (const std::uint64_t draws = layout.records() / spec.lanes * spec.repeat;
          share * static_cast<double>(draws) < 1) {
        throw OptionError(
            fmt::format("weights: dataset {} would get less than one of the {} draws in a lane's "
                        "epoch; give it more weight, or use fewer `lanes`",
                        passes_.size(), draws));
      }
      OrderSpec own = spec;
      own.seed = derive_key(spec.seed, members_.size());
      members_.emplace_back(
          *data.index, own, layout,
          EvenDeal::Part{first, end,
                         std::max<std::uint64_t>(1, static_cast<std::uint64_t>(open * share))});
      first = end;
    }
  }

  [[nodiscard]] std::unique_ptr<Ordering> order_for(const Lanes& lanes,
                                                    std::uint32_t blocks_per_read) const override {
    const std::uint64_t room_bytes = layout_.largest_cached_bytes();
    std::vector<std::unique_ptr<Ordering>> orderings;
    for (std::uint64_t own = 0; own < lanes.own; ++own) {
      MixedLane lane{{}, lanes.first + own, lanes.total, lanes.draws_of(own), room_bytes};
      // Lanes round in turn up and down, so that the shares hold even if each has few draws.
      const double rounding =
          (static_cast<double>(lane.number) + 0.5) / static_cast<double>(lanes.total);
      double share = 0;
      std::uint64_t given = 0;
      for (const EvenDeal& member : members_) {
        share += shares_[lane.members.size()];
        const std::uint64_t end =
            &member == &members_.back()
                ? lane.draws
                : std::min(lane.draws, static_cast<std::uint64_t>(
                                           share * static_cast<double>(lane.draws) + rounding));
        lane.members.push_back({member.order_lane(lane.number, blocks_per_read, room_bytes),
                                member.draws_of(lane.number), end - std::exchange(given, end)});
      }
      // NOLINTNEXTLINE(clang-analyzer-cplusplus.Move): each turn has a new one.
      orderings.push_back(make_mixed_order(std::move(lane)));
    }
    return merge_lanes(lanes, std::move(orderings), room_bytes);
  }

  [[nodiscard]] std::vector<double> demand(std::uint64_t first_lane,
                                           std::uint64_t lane_count) const override {
    std::vector<double> reads(layout_.size());
    for (std::size_t member = 0; member < members_.size(); ++member) {
      const std::vector<double> own = members_[member].demand(first_lane, lane_count);
      for (std::size_t block = 0; block < reads.size(); ++block)
        reads[block] += own[block] * passes_[member];
    }
    return reads;
  }

  [[nodiscard]] std::uint64_t sub_datasets() const override {
    double most = 1;
    for (std::size_t member = 0; member < members_.size(); ++member)
      most = std::max(most, static_cast<double>(members_[member].sub_datasets()) * passes_[member]);
    return static_cast<std::uint64_t>(std::ceil(most));
  }
  [[nodiscard]] std::optional<Roll> roll() const override {
    std::optional<Roll> all;
    for (const EvenDeal& member : members_) {
      if (const std::optional<Roll> own = member.roll())
        all = Roll{own->open_runs + (all ? all->open_runs : 0), own->run_blocks};
    }
    return all;
  }
  [[nodiscard]] std::uint64_t table_bytes() const override {
    std::uint64_t bytes = 0;
    for (std::size_t member = 0; member < members_.size(); ++member)
      bytes += members_[member].table_bytes() * static_cast<std::uint64_t>(passes_[member] + 2);
    return bytes;
  }

 private:
  const BlockLayout& layout_;
  std::vector<double> shares_;  // By member, of the draws.
  std::vector<double> passes_;  // By member, in an epoch.
  std::deque<EvenDeal> members_;
};

}  // namespace

std::unique_ptr<BlockDeal> deal_by_weights(const OrderedData& data, const OrderSpec& spec,
                                           const BlockLayout& layout) {
  return std::make_unique<WeightedDeal>(data, spec, layout);
}

}  // namespace forebay
