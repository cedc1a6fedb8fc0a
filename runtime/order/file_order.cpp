#include "runtime/order/order.hpp"

namespace forebay {
namespace {

class FileOrder final : public Ordering {
 public:
  FileOrder(const Index& index, const BlockLayout& layout, Share share, std::uint32_t repeat)
      : index_(index),
        largest_bytes_(layout.largest_cached_bytes()),
        share_(std::move(share)),
        repeat_(repeat) {
    for (const RecordRun& piece : share_) starts_.push_back(starts_.back() + piece.records);
  }

  [[nodiscard]] std::uint64_t visits_per_epoch() const override { return share_.size() * repeat_; }
  [[nodiscard]] std::uint64_t most_open_visits() const override { return 1; }
  [[nodiscard]] std::uint64_t most_open_bytes() const override { return largest_bytes_; }
  [[nodiscard]] std::unique_ptr<EpochOrder> epoch(std::uint64_t /*number*/) const override {
    return std::make_unique<AnyEpoch<FileOrder>>(*this);
  }

  [[nodiscard]] Visit visit(std::uint64_t number) const {
    const std::uint64_t piece = number % share_.size();
    const std::uint64_t before = number / share_.size() * starts_.back();
    return {share_[piece].block, before + starts_[piece], before + starts_[piece + 1]};
  }

  [[nodiscard]] Draw draw(std::uint64_t number) const {
    const std::uint64_t place = number % starts_.back();
    const std::size_t piece = interval_of(starts_, place);
    return {index_.id_at(Position{share_[piece].first_position + place - starts_[piece]}),
            number / starts_.back() * share_.size() + piece, share_[piece].block};
  }

 private:
  const Index& index_;
  std::uint64_t largest_bytes_;
  Share share_;
  std::uint32_t repeat_;
  std::vector<std::uint64_t> starts_{0};  // By piece, and one more: the records before it.
};

}  // namespace

std::unique_ptr<Ordering> make_file_order(const Index& index, const BlockLayout& layout,
                                          Share share, std::uint32_t repeat) {
  return std::make_unique<FileOrder>(index, layout, std::move(share), repeat);
}

}  // namespace forebay
