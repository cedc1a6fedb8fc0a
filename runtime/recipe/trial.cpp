#include "runtime/recipe/trial.hpp"

#include <ctime>

#include "formats/fields/label.hpp"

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

void read_sample(
    const Index& index,
    const std::function<std::unique_ptr<RecordReader>(std::uint64_t buffer_bytes)>& open,
    const std::function<void(Extent extent, Bytes record)>& receive) {
  const std::vector<Extent> records = choose_records(index);
  std::uint64_t buffer_bytes = 8 * kMiB;
  for (const Extent record : records)
    buffer_bytes = std::max(buffer_bytes, ExtentReader::buffer_bytes_for(record.size));
  open(buffer_bytes)
      ->read(
          records.size(), [&](std::uint64_t i) { return records[i]; },
          [&](std::uint64_t i, Bytes bytes) { receive(records[i], bytes); });
}

double thread_seconds() {
  timespec now{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

double seconds_to_decode(const ImageTransform& images, const Decoder& decoder,
                         StoredRecord record) try {
  std::deque<FieldCatcher> caught;
  std::vector<FieldValue> inputs;
  for (const std::size_t field : images.inputs()) {
    decoder.decode(record, caught.emplace_back(field));
    inputs.push_back({caught.back().type(), caught.back().shape(), caught.back().value()});
  }
  // Kept, as a batch's memory is.
  thread_local std::vector<std::vector<std::byte>> values;
  const double start = thread_seconds();
  images.apply(inputs, record.offset, values);
  return thread_seconds() - start;
} catch (const BadRecord&) {
  return 0;
}

}  // namespace forebay
