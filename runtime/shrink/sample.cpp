#include "runtime/shrink/sample.hpp"

#include <cmath>

#include "base/checksum.hpp"

namespace forebay {
namespace {

// Each place costs a seek, or the reading of a whole frame.
std::vector<Extent> choose_records(const Index& index) {
  constexpr std::uint64_t kMostBytes = 64 * kMiB;
  const std::span<const Frame> frames = index.frames();
  const std::uint64_t count = std::min(
      index.records(),
      std::clamp<std::uint64_t>(kMostBytes / (index.stored_bytes() / index.records() + 1), 8, 64));
  const std::uint64_t frame_bytes = frames.empty() ? 0 : index.stored_bytes() / frames.size();
  const std::uint64_t places =
      std::min(count, std::clamp<std::uint64_t>(kMostBytes / (frame_bytes + 1), 2, 32));
  std::vector<Extent> records;
  for (std::uint64_t place = 0, next = 0; place < places; ++place) {
    // A compressed shard is read from its start.
    const std::uint64_t start =
        frames.size() < places
            ? scale(index.records(), place, places)
            : index.position_at(frames[place * frames.size() / places].extent.offset);
    next = std::max(next, start);
    for (const std::uint64_t end = std::min(index.records(), next + count / places); next < end;)
      records.push_back(index.extent_at(Position{next++}));
  }
  return records;
}

}  // namespace

ShrinkSample::ShrinkSample(const Dataset& dataset, const Shrinker& shrinker,
                           const Observer& observer) {
  const std::vector<Extent> records = choose_records(dataset.index());
  std::uint64_t buffer_bytes = 8 * kMiB;
  for (const Extent record : records)
    buffer_bytes = std::max(buffer_bytes, ExtentReader::buffer_bytes_for(record.size));
  std::vector<Sizes> seen;
  std::uint64_t stored_bytes = 0;
  std::uint64_t made_bytes = 0;
  RowWriter row;
  dataset.format()
      .open_records(buffer_bytes)
      ->read(
          records.size(), [&](std::uint64_t i) { return records[i]; },
          [&](std::uint64_t i, Bytes bytes) {
            has_effect_ |= shrinker.shrink({bytes, records[i].offset}, row);
            digest_ = checksum(row.bytes(), digest_);
            seen.push_back({static_cast<double>(records[i].size + 1),
                            static_cast<double>(row.bytes().size())});
            stored_bytes += bytes.size();
            made_bytes += row.bytes().size();
            if (observer) observer({bytes, records[i].offset}, {row.bytes(), records[i].offset});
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
