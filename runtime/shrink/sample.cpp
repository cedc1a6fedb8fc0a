#include "runtime/shrink/sample.hpp"

#include <cmath>

#include "base/checksum.hpp"
#include "runtime/recipe/trial.hpp"

namespace forebay {

ShrinkSample::ShrinkSample(const Dataset& dataset, const Shrinker& shrinker,
                           const Observer& observer) {
  std::vector<Sizes> seen;
  std::uint64_t stored_bytes = 0;
  std::uint64_t made_bytes = 0;
  RowWriter row;
  const auto open = [&](std::uint64_t buffer_bytes) {
    return dataset.format().open_records(buffer_bytes);
  };
  read_sample(dataset.index(), open, [&](Extent extent, Bytes bytes) {
    has_effect_ |= shrinker.shrink({bytes, extent.offset}, row);
    digest_ = checksum(row.bytes(), digest_);
    seen.push_back({static_cast<double>(extent.size + 1), static_cast<double>(row.bytes().size())});
    stored_bytes += bytes.size();
    made_bytes += row.bytes().size();
    if (observer) observer({bytes, extent.offset}, {row.bytes(), extent.offset});
  });
  ratio_ = static_cast<double>(stored_bytes) / static_cast<double>(made_bytes);
  fit(seen);
}

// A straight line through the logarithms, since a few photographs are a hundred times the rest.
void ShrinkSample::fit(std::span<const Sizes> seen) {
  const auto mean_of = [&](auto value) {
    double sum = 0;
    for (const Sizes sizes : seen) sum += value(sizes);
    return sum / static_cast<double>(seen.size());
  };
  const double middle = mean_of([](Sizes each) { return std::log(each.extent); });
  const auto away = [&](Sizes each) { return std::log(each.extent) - middle; };
  const double variance = mean_of([&](Sizes each) { return away(each) * away(each); });
  const double together = mean_of([&](Sizes each) { return away(each) * std::log(each.row); });
  power_ = variance < 1e-6 ? 0 : std::clamp(together / variance, 0.0, 1.0);
  const double mean_row = mean_of([](Sizes each) { return each.row; });
  factor_ = mean_row / mean_of([&](Sizes each) { return std::pow(each.extent, power_); });
  spread_ = std::sqrt(mean_of([&](Sizes each) {
              return std::pow(each.row - factor_ * std::pow(each.extent, power_), 2);
            })) /
            mean_row;
}

double ShrinkSample::row_bytes(std::uint64_t extent_bytes) const {
  return factor_ * std::pow(static_cast<double>(extent_bytes + 1), power_);
}

}  // namespace forebay
