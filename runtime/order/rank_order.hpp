#pragma once

#include "formats/index/producer.hpp"
#include "runtime/order/order_kind.hpp"
#include "runtime/order/schedule.hpp"

namespace forebay {

// An OrderSpec carried out: the dataset's blocks, and one rank's way through them. Immutable.
class RankOrder {
 public:
  // `layout` is cut as `spec` says. `producer` only estimates the blocks' cached sizes. Throws
  // OptionError.
  RankOrder(const OrderedData& data, const OrderSpec& spec, Rank rank, BlockLayout layout,
            const Producer& producer)
      : layout_(std::move(layout)),
        deal_(kind_of(spec.order).deal(data, spec, layout_)),
        lanes_(data.index->records(), spec, rank),
        drop_last_(spec.drop_last) {
    producer.estimate_sizes(layout_);
    ordering_ = deal_->order_for(lanes_, 1);
  }
  RankOrder(const RankOrder&) = delete;
  RankOrder& operator=(const RankOrder&) = delete;

  [[nodiscard]] const BlockLayout& layout() const { return layout_; }
  [[nodiscard]] const BlockDeal& deal() const { return *deal_; }
  [[nodiscard]] const Lanes& lanes() const { return lanes_; }
  [[nodiscard]] const Ordering& ordering() const { return *ordering_; }
  [[nodiscard]] EpochShape shape() const {
    return {lanes_, ordering_->visits_per_epoch(), drop_last_};
  }

  // The ids of an epoch's last batch, padding included, on the rank that has `lanes`.
  [[nodiscard]] std::vector<std::uint64_t> last_ids_of(const Lanes& lanes,
                                                       std::uint64_t epoch) const {
    const EpochShape all = shape();
    const std::uint64_t first = left_after(all.batches, 1) * all.batch_size;
    std::vector<Draw> draws(std::min(all.batch_size, all.draws - first));
    deal_->order_for(lanes, 1)->epoch(epoch)->draw(first, draws);
    std::vector<std::uint64_t> ids(draws.size());
    std::ranges::transform(draws, ids.begin(), &Draw::id);
    return ids;
  }

 private:
  BlockLayout layout_;
  std::unique_ptr<BlockDeal> deal_;
  Lanes lanes_;
  bool drop_last_;
  std::unique_ptr<Ordering> ordering_;
};

}  // namespace forebay
