#pragma once

#include "runtime/order/order_kind.hpp"

namespace forebay {

// The deal of the orders that draw each record `repeat` times: every lane has a fixed share.
class EvenDeal final : public BlockDeal {
 public:
  // The records at positions [first, end), of which `blocks_each` blocks are open in a lane.
  struct Part {
    std::uint64_t first;
    std::uint64_t end;
    std::uint64_t blocks_each;
  };

  EvenDeal(const Index& index, OrderSpec spec, const BlockLayout& layout, const Part& part);

  [[nodiscard]] std::unique_ptr<Ordering> order_for(const Lanes& lanes,
                                                    std::uint32_t blocks_per_read) const override;
  [[nodiscard]] std::vector<double> demand(std::uint64_t first_lane,
                                           std::uint64_t lane_count) const override;
  [[nodiscard]] std::uint64_t sub_datasets() const override {
    return divide_up(divide_up(blocks_, spec_.lanes), blocks_each_);
  }
  [[nodiscard]] std::optional<Roll> roll() const override;
  [[nodiscard]] std::uint64_t table_bytes() const override;
  [[nodiscard]] std::uint64_t most_open_bytes_in_any_lane() const override;

  // `room_bytes` is the even room, should it roll.
  [[nodiscard]] std::unique_ptr<Ordering> order_lane(std::uint64_t lane,
                                                     std::uint32_t blocks_per_read,
                                                     std::uint64_t room_bytes) const;
  // In an epoch.
  [[nodiscard]] std::uint64_t draws_of(std::uint64_t lane) const;

 private:
  [[nodiscard]] std::uint64_t sub_datasets_of(const Share& share) const;

  const Index& index_;
  OrderSpec spec_;
  const BlockLayout& layout_;
  bool is_whole_;
  std::uint64_t blocks_;
  std::uint64_t blocks_each_;
  std::vector<Share> shares_;
};

// For a spec with weights: an even deal of each dataset, and their draws interleaved. Throws
// OptionError.
std::unique_ptr<BlockDeal> deal_by_weights(const OrderedData& data, const OrderSpec& spec,
                                           const BlockLayout& layout);

}  // namespace forebay
