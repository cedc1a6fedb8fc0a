#include "formats/tfrecord/dali_index.hpp"

#include "formats/text_lines.hpp"
#include "formats/tfrecord/framing.hpp"

namespace forebay::tfrecord {

DaliIndex::DaliIndex(const FileSet& indexes, std::size_t file, Extent shard) {
  std::uint64_t end = 0;
  bool fits = true;
  try {
    each_line(indexes, file, "latin1", [&](const Line& line) {
      const std::size_t blank = std::min(line.text.find_first_of(" \t"), line.text.size());
      const std::uint64_t size =
          integer_in<std::uint32_t>(trimmed(line.text.substr(blank))).value_or(0);
      fits = fits && integer_in<std::uint64_t>(line.text.substr(0, blank)) == end &&
             size >= kFrontBytes + kCrcBytes;
      if (fits) records_.push_back({shard.offset + std::exchange(end, end + size), size});
    });
  } catch (const DataError&) {
    fits = false;  // Other tools give that name to files of other kinds.
  }
  if (!fits || end != shard.size) records_.shrink_to(0);
}

bool DaliIndex::sample_fields(Scan& scan, MessageSchemaBuilder& fields) const try {
  // In runs of neighbours, which cost a disk one seek.
  constexpr std::uint64_t kRun = 8;
  constexpr std::uint64_t kLargestSampledBytes = 16 * kMiB;
  const std::uint64_t count = records().size();
  const std::uint64_t runs = std::clamp<std::uint64_t>(count / kRun / 16, 4, 128);
  if (count < 2 * runs * kRun) return false;
  const auto sampled = [&](std::uint64_t i) {
    return records()[i / kRun * (count - kRun) / (runs - 1) + i % kRun];
  };
  std::uint64_t largest = 0;
  for (std::uint64_t i = 0; i < runs * kRun; ++i) largest = std::max(largest, sampled(i).size);
  if (largest > kLargestSampledBytes) return false;

  ExtentReader reader(scan.format().source(),
                      std::max(4 * kMiB, ExtentReader::buffer_bytes_for(largest)));
  std::vector<std::byte> spare;
  reader.read(runs * kRun, sampled,
              [&](std::uint64_t /*i*/, Bytes record) { fields.add(checked_data(record, spare)); });
  scan.count_read(reader.bytes_read());
  return fields.extrapolate(runs * kRun, count);
} catch (const BadRecord&) {
  return false;
}

}  // namespace forebay::tfrecord
