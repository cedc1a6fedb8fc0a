#include "io/extent_reader.hpp"

#include <algorithm>
#include <deque>
#include <stdexcept>

#include "base/ring_allocator.hpp"

namespace forebay {
namespace {

constexpr std::uint64_t kLongestRunBytes = kMiB;
constexpr std::uint64_t kLongestGapBytes = 16 * kKiB;
// Keeps a deep queue fed, while the list of runs stays small whatever the buffer.
constexpr std::size_t kMostRuns = 256;

}  // namespace

// Extents [first, end), which one read of `pages` serves.
struct ExtentReader::Run {
  std::uint64_t first;
  std::uint64_t end;
  Extent pages;
  std::byte* data = nullptr;
  bool arrived = false;
};

ExtentReader::ExtentReader(const Source& source, std::uint64_t buffer_bytes)
    : source_(source), buffer_(Mapping::for_reads(round_down(buffer_bytes))) {}

ExtentReader::Run ExtentReader::join(std::uint64_t first, std::uint64_t count,
                                     const ExtentOf& extent_of) const {
  const std::uint64_t longest = std::min(kLongestRunBytes, buffer_.size() / 4);
  Run run{first, first + 1, extent_of(first).pages()};
  for (; run.end < count; ++run.end) {
    const Extent next = extent_of(run.end).pages();
    if (next.offset < run.pages.offset || next.offset > run.pages.end() + kLongestGapBytes) break;
    const std::uint64_t size = std::max(run.pages.size, next.end() - run.pages.offset);
    if (size > std::max(longest, run.pages.size)) break;
    run.pages.size = size;
  }
  return run;
}

void ExtentReader::read(std::uint64_t count, const ExtentOf& extent_of, const Receiver& receive) {
  // A local variable, so that an exception destroys the reader, which waits for its reads.
  std::unique_ptr<Reader> reader = reader_ ? std::move(reader_) : source_.open_reader();
  RingAllocator space(buffer_.size());
  std::deque<Run> runs;
  std::uint64_t runs_done = 0;

  for (std::uint64_t next = 0; next < count || !runs.empty();) {
    while (next < count && runs.size() < kMostRuns) {
      Run run = join(next, count, extent_of);
      const auto place = space.allocate(run.pages.size);
      if (!place && runs.empty()) throw std::logic_error("an extent is larger than its buffer");
      if (!place) break;
      run.data = buffer_.data() + *place;
      reader->submit(run.pages.offset, {run.data, run.pages.size}, runs_done + runs.size());
      bytes_read_ += std::min(run.pages.end(), source_.size()) - run.pages.offset;
      next = run.end;
      runs.push_back(run);
    }
    for (const Reader::Finished& finished : reader->wait()) {
      if (finished.error) std::rethrow_exception(finished.error);
      runs[finished.tag - runs_done].arrived = true;
    }
    for (; !runs.empty() && runs.front().arrived; runs.pop_front(), ++runs_done) {
      const Run& run = runs.front();
      for (std::uint64_t index = run.first; index < run.end; ++index) {
        const Extent extent = extent_of(index);
        receive(index, {run.data + (extent.offset - run.pages.offset), extent.size});
      }
      space.free_oldest();
    }
  }
  reader_ = std::move(reader);
}

std::vector<std::byte> ExtentReader::copy(Extent extent) {
  std::vector<std::byte> result;
  read(
      1, [&](std::uint64_t) { return extent; },
      [&](std::uint64_t, std::span<const std::byte> bytes) {
        result.assign(bytes.begin(), bytes.end());
      });
  return result;
}

}  // namespace forebay
