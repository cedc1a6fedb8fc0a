// Measures an emulated tier through the calls that the engine itself makes.
//
//     nvram_probe CACHE TIER READERS READ_BYTES WRITERS SECONDS
//
// Each reader copies pieces of READ_BYTES from all over the tier, as a gatherer does. Each writer
// has the kernel read into it, as a refill thread does; if there are readers too, they keep level
// with the writers, for an even mix. It prints the bytes a second that were read and written.

#include <fmt/core.h>

#include <atomic>
#include <cstring>
#include <thread>
#include <vector>

#include "base/options/table.hpp"
#include "runtime/job/platform.hpp"

namespace forebay {
namespace {

// Small, so that the host's caches lend it what speed they can.
constexpr std::uint64_t kTierBytes = 16 * kMiB;
constexpr std::uint64_t kWriteBytes = kMiB;

class Probe {
 public:
  explicit Probe(const Platform& parts) : parts_(parts), tier_(parts.medium->map(file_)) {
    tier_->back(tier_->bytes());
    std::ranges::fill(tier_->bytes(), std::byte{1});
    std::ranges::fill(Mapping::of_file(source_.get(), kWriteBytes).bytes(), std::byte{1});
  }

  void read(const std::stop_token& stop, std::uint64_t size, bool keeps_level) {
    const std::uint64_t stride = round_up(size);
    std::vector<std::byte> batch(std::clamp<std::uint64_t>(kMiB / size, 1, 256) * size);
    std::vector<Medium::Range> ranges;
    for (std::uint64_t place = 0; !stop.stop_requested(); ranges.clear()) {
      while (keeps_level && read_bytes > written_bytes && !stop.stop_requested())
        std::this_thread::sleep_for(std::chrono::microseconds(100));
      const auto start = Clock::now();
      for (std::uint64_t done = 0; done < batch.size(); done += size) {
        place = (place + 37) % (kTierBytes / stride);
        ranges.emplace_back(tier_->bytes().subspan(place * stride, size));
        std::memcpy(batch.data() + done, ranges.back().data(), size);
      }
      parts_.medium->did_read(ranges, start);
      read_bytes += batch.size();
    }
  }

  void write(const std::stop_token& stop, std::uint64_t number) {
    constexpr std::uint32_t kInFlight = 4;
    const std::unique_ptr<ReadQueue> queue = parts_.io.make_queue();
    const auto into = tier_->bytes().subspan(number * kWriteBytes % kTierBytes, kWriteBytes);
    std::vector<ReadQueue::Result> results;
    for (std::uint32_t id = 0; id < kInFlight; ++id) queue->push({source_.get(), 0, into, id});
    for (; !stop.stop_requested(); results.clear()) {
      queue->collect(results, 1);
      for (const auto [id, count] : results) {
        written_bytes += std::max<std::int64_t>(count, 0);
        queue->push({source_.get(), 0, into, id});
      }
    }
    while (results.size() < kInFlight) queue->collect(results, 1);
  }

  std::atomic<std::uint64_t> read_bytes = 0;
  std::atomic<std::uint64_t> written_bytes = 0;

 private:
  const Platform& parts_;
  UniqueFd source_ = memory_file("source", kWriteBytes);
  CacheFile file_{"tier", memory_file("tier", kTierBytes), kTierBytes};
  std::unique_ptr<Region> tier_;
};

void run(const std::vector<std::string>& words) {
  const Platform parts = choose_platform({.cache = words.at(0), .tier = words.at(1)});
  const std::uint64_t readers = parse_count(words.at(2), 256);
  const std::uint64_t read_size = std::max<std::uint64_t>(1, parse_count(words.at(3), kMiB));
  const std::uint64_t writers = parse_count(words.at(4), 256);
  const double seconds = parse_duration(words.at(5), "seconds");

  Probe probe(parts);
  std::vector<std::jthread> threads;
  threads.reserve(readers);
  for (std::uint64_t i = 0; i < readers; ++i) {
    threads.emplace_back(
        [&](const std::stop_token& stop) { probe.read(stop, read_size, writers > 0); });
  }
  for (std::uint64_t i = 0; i < writers; ++i)
    threads.emplace_back([&, i](const std::stop_token& stop) { probe.write(stop, i); });

  std::this_thread::sleep_for(duration_of(seconds / 4));
  const auto start = Clock::now();
  const std::uint64_t read_before = probe.read_bytes;
  const std::uint64_t written_before = probe.written_bytes;
  std::this_thread::sleep_for(duration_of(seconds));
  const double taken = seconds_since(start);
  fmt::print("{} {}\n", static_cast<double>(probe.read_bytes - read_before) / taken,
             static_cast<double>(probe.written_bytes - written_before) / taken);
  for (std::jthread& thread : threads) thread.request_stop();
}

}  // namespace
}  // namespace forebay

int main(int argc, char** argv) {
  try {
    if (argc != 7)
      throw forebay::Error("usage: nvram_probe CACHE TIER READERS READ_BYTES WRITERS SECONDS");
    forebay::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "nvram_probe: %s\n", error.what());
    return 1;
  }
}
