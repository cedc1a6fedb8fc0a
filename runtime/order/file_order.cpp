#include "runtime/order/order.hpp"

namespace forebay {
namespace {

// Its epochs are all alike, and share its tables.
class FileOrder final : public Ordering, public EpochOrder {
 public:
  FileOrder(const Index& index, const BlockLayout& layout, Share share, std::uint32_t repeat)
      : index_(index), largest_bytes_(layout.largest_cached_bytes()), repeat_(repeat) {
    auto tables = std::make_shared<Tables>(Tables{std::move(share), {0}});
    for (const RecordRun& piece : tables->share)
      tables->starts.push_back(tables->starts.back() + piece.records);
    tables_ = std::move(tables);
  }

  [[nodiscard]] std::uint64_t visits_per_epoch() const override {
    return tables_->share.size() * repeat_;
  }
  [[nodiscard]] std::uint64_t most_open_visits() const override { return 1; }
  [[nodiscard]] std::uint64_t most_open_bytes() const override { return largest_bytes_; }
  [[nodiscard]] std::unique_ptr<EpochOrder> epoch(std::uint64_t /*number*/) const override {
    return std::make_unique<FileOrder>(*this);
  }

  [[nodiscard]] Visit visit(std::uint64_t number) const override {
    const auto& [share, starts] = *tables_;
    const std::uint64_t piece = number % share.size();
    const std::uint64_t before = number / share.size() * starts.back();
    return {share[piece].block, before + starts[piece], before + starts[piece + 1]};
  }

  void draw(std::uint64_t first, std::span<Draw> draws) const override {
    const auto& [share, starts] = *tables_;
    for (Draw& draw : draws) {
      const std::uint64_t place = first % starts.back();
      const std::size_t piece = interval_of(starts, place);
      draw = {index_.id_at(Position{share[piece].first_position + place - starts[piece]}),
              first++ / starts.back() * share.size() + piece, share[piece].block};
    }
  }

 private:
  struct Tables {
    Share share;
    std::vector<std::uint64_t> starts;  // By piece, and one more: the records before it.
  };

  const Index& index_;
  std::uint64_t largest_bytes_;
  std::uint32_t repeat_;
  std::shared_ptr<const Tables> tables_;
};

}  // namespace

std::unique_ptr<Ordering> make_file_order(const Index& index, const BlockLayout& layout,
                                          Share share, std::uint32_t repeat) {
  return std::make_unique<FileOrder>(index, layout, std::move(share), repeat);
}

}  // namespace forebay
