#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include "runtime/order/order.hpp"

namespace forebay {
namespace {

// The visits of one pass, if they number at most `most`. A visit ends when its block goes unused
// for `patience` draws.
std::optional<std::vector<Visit>> find_visits(const Index& index, const BlockLayout& layout,
                                              std::uint64_t patience, std::uint64_t most) {
  constexpr auto kNever = ~std::size_t{0};
  std::vector<Visit> visits;
  std::vector<std::size_t> latest(layout.size(), kNever);
  for (std::uint64_t id = 0; id < index.records(); ++id) {
    const BlockId block = layout.block_at(index.extent(RecordId{id}).offset);
    if (latest[block] == kNever || id - visits[latest[block]].end_draw > patience) {
      if (visits.size() == most) return std::nullopt;
      latest[block] = visits.size();
      visits.push_back({block, id, id});
    }
    visits[latest[block]].end_draw = id + 1;
    if ((id + 1) % kItemsBetweenDrops == 0) index.drop_pages();
  }
  return visits;
}

// Ids need not follow the file: an LMDB reuses freed pages, so a few records stray far from their
// neighbours. Reading a block again for those is cheaper than holding all that lies between, so
// this takes the least patience that reads at most a quarter more.
std::vector<Visit> plan_pass(const Index& index, const BlockLayout& layout) {
  const std::uint64_t blocks = layout.size();
  if (index.is_in_file_order()) {
    std::vector<Visit> visits;
    for (const Block& block : layout.blocks()) {
      visits.push_back(
          {BlockId(visits.size()), block.first_position, block.first_position + block.records});
    }
    return visits;
  }
  for (std::uint64_t patience = 2 * divide_up(index.records(), blocks);; patience *= 4) {
    if (auto visits = find_visits(index, layout, patience, blocks + blocks / 4 + 2)) {
      return std::move(*visits);
    }
  }
}

class StoredOrder final : public Ordering {
 public:
  StoredOrder(const Index& index, const BlockLayout& layout, std::uint32_t repeat)
      : index_(index),
        layout_(layout),
        repeat_(repeat),
        pass_(plan_pass(index, layout)),
        by_block_(pass_.size()) {
    std::iota(by_block_.begin(), by_block_.end(), 0);
    std::stable_sort(by_block_.begin(), by_block_.end(),
                     [&](std::size_t a, std::size_t b) { return pass_[a].block < pass_[b].block; });

    std::size_t oldest = 0;
    std::uint64_t open_bytes = 0;
    for (std::size_t newest = 0; newest < pass_.size(); ++newest) {
      for (; pass_[oldest].end_draw <= pass_[newest].first_draw; ++oldest) {
        open_bytes -= layout[pass_[oldest].block].cached_bytes;
      }
      open_bytes += layout[pass_[newest].block].cached_bytes;
      most_open_bytes_ = std::max(most_open_bytes_, open_bytes);
      most_open_visits_ = std::max<std::uint64_t>(most_open_visits_, newest - oldest + 1);
    }
  }

  [[nodiscard]] std::uint64_t visits_per_epoch() const override { return pass_.size() * repeat_; }
  [[nodiscard]] std::uint64_t most_open_visits() const override { return most_open_visits_; }
  [[nodiscard]] std::uint64_t most_open_bytes() const override { return most_open_bytes_; }
  [[nodiscard]] std::unique_ptr<EpochOrder> epoch(std::uint64_t /*number*/) const override {
    return std::make_unique<AnyEpoch<StoredOrder>>(*this);
  }

  [[nodiscard]] Visit visit(std::uint64_t number) const {
    const Visit& visit = pass_[number % pass_.size()];
    const std::uint64_t before = number / pass_.size() * index_.records();
    return {visit.block, before + visit.first_draw, before + visit.end_draw};
  }

  [[nodiscard]] Draw draw(std::uint64_t number) const {
    const auto id = RecordId(number % index_.records());
    const BlockId block = layout_.block_at(index_.extent(id).offset);
    const auto visit = std::partition_point(by_block_.begin(), by_block_.end(), [&](std::size_t i) {
      return pass_[i].block < block || (pass_[i].block == block && pass_[i].end_draw <= id);
    });
    return {id, number / index_.records() * pass_.size() + *visit, block};
  }

 private:
  const Index& index_;
  const BlockLayout& layout_;
  std::uint32_t repeat_;
  std::vector<Visit> pass_;
  std::vector<std::size_t> by_block_;  // Indexes of pass_, by block and then by time.
  std::uint64_t most_open_visits_ = 0;
  std::uint64_t most_open_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Ordering> make_stored_order(const Index& index, const BlockLayout& layout,
                                            std::uint32_t repeat) {
  return std::make_unique<StoredOrder>(index, layout, repeat);
}

}  // namespace forebay
