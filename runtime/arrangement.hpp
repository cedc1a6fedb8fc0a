#pragma once

#include "runtime/dataset/dataset.hpp"
#include "runtime/order/balance.hpp"
#include "runtime/plan/cut.hpp"

namespace forebay {

// A dataset's blocks, and one rank's way through them: a pure function of the dataset and the
// options. Immutable.
class Arrangement {
 public:
  // `options` has its ranks. `dataset` must outlive it. Throws Error.
  Arrangement(const Dataset& dataset, const Overheads& overheads, const Options& options,
              Notes& notes);
  Arrangement(const Arrangement&) = delete;
  Arrangement& operator=(const Arrangement&) = delete;
  ~Arrangement() = default;

  [[nodiscard]] const Lanes& lanes() const { return lanes_; }
  [[nodiscard]] const Cut& cut() const { return cut_; }
  [[nodiscard]] const BlockLayout& layout() const { return *layout_; }
  [[nodiscard]] const Ordering& ordering() const { return *ordering_; }
  // Null unless the order is balanced.
  [[nodiscard]] const Balance* balance() const { return balance_ ? &*balance_ : nullptr; }
  // As stated, or computed; 0 unless the order is balanced.
  [[nodiscard]] std::uint64_t rare_size() const { return rare_size_; }

  // By block, as Balance::demand(); for the other orders, 1 if any of the lanes has a part of it.
  [[nodiscard]] std::vector<double> demand(std::uint64_t first_lane,
                                           std::uint64_t lane_count) const;
  // The most that any rank has open at once under the sub-dataset order.
  [[nodiscard]] std::uint64_t most_open_bytes_of_any_rank() const;

 private:
  [[nodiscard]] std::unique_ptr<Ordering> order_lane(const Index& index, std::uint64_t lane,
                                                     const Options& options) const;

  Lanes lanes_;
  std::uint64_t rare_size_;
  std::optional<BlockLayout> layout_;  // Always set; choosing the cut may try several.
  Cut cut_;
  std::vector<Share> shares_;  // Of all lanes, unless the order is balanced.
  std::optional<Balance> balance_;
  std::unique_ptr<Ordering> ordering_;
};

}  // namespace forebay
