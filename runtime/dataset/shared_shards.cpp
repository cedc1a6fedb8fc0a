#include "runtime/dataset/shared_shards.hpp"

#include <fmt/core.h>

#include <numeric>
#include <random>

#include "base/checksum.hpp"

namespace forebay {
namespace {

std::string shard_name(std::uint64_t key) { return fmt::format("{:016x}.shard", key); }

IndexDirectory::Adopt adopter_into(std::optional<ShardIndex>& shard) {
  return
      [&shard](Mapping image) { return (shard = ShardIndex::open(std::move(image))).has_value(); };
}

}  // namespace

std::uint64_t content_key(const Format& format, std::size_t file, std::uint64_t seed,
                          std::uint64_t& bytes_read) {
  const Extent whole = format.files().extent(file);
  const std::array facts{static_cast<std::int64_t>(whole.size),
                         format.checks_framing() ? 0 : format.files().stamp(file).modified_ns};
  std::uint64_t key = checksum(std::as_bytes(std::span(facts)), seed);
  const std::uint64_t samples = std::clamp<std::uint64_t>(whole.size / (4 * kMiB), 2, 16);
  ExtentReader reader(format.files().source(), 4 * samples * kPageBytes);
  reader.read(
      samples,
      [&](std::uint64_t i) {
        const std::uint64_t offset = round_down(whole.size / samples * i);
        return Extent{whole.offset + offset, std::min(kPageBytes, whole.size - offset)};
      },
      [&](std::uint64_t /*i*/, Bytes page) { key = checksum(page, key); });
  bytes_read += reader.bytes_read();
  return key;
}

void SharedShards::help(const Format& format, const Options& options, Notes& notes,
                        std::uint64_t& bytes_read) const {
  if (!directory_.is_writable() || format.files().size() == 1) return;
  Scan scan(format, options, notes);
  const std::unique_ptr<ShardScan> settings = format.start_shard_scan(scan);
  if (!settings) return;
  // From a random file on, so that processes seldom want the same one.
  std::vector<std::size_t> files(format.files().size());
  std::iota(files.begin(), files.end(), 0);
  std::ranges::rotate(files, files.begin() + std::random_device()() % std::ssize(files));

  ShardWorkers workers(scan, *settings, 0);
  const auto index_if_unclaimed = [&](std::size_t file) -> std::optional<ShardIndex> {
    const std::uint64_t key = shard_key(format, *settings, file, options);
    if (key != 0 && format.files().extent(file).size > 0)
      directory_.make_if_unclaimed(shard_name(key), [&] { make(key, file, workers); });
    return std::nullopt;
  };
  workers.for_each(files, index_if_unclaimed, [](std::size_t /*file*/, const auto& /*none*/) {});
  bytes_read += scan.bytes_read();
}

std::optional<ShardIndex> SharedShards::find(std::uint64_t key, std::size_t file,
                                             ShardWorkers& workers) const {
  std::optional<ShardIndex> shard;
  directory_.load_or_make(
      shard_name(key), adopter_into(shard), [&] { shard = make(key, file, workers); },
      workers.notes());
  return shard;
}

std::optional<ShardIndex> SharedShards::make(std::uint64_t key, std::size_t file,
                                             ShardWorkers& workers) const {
  const Format& format = workers.format();
  std::uint64_t bytes_read = 0;
  const std::string by_content = shard_name(
      content_key(format, file, shard_settings(format, workers.settings(), file, workers.options()),
                  bytes_read));
  workers.count_read(bytes_read);
  std::optional<ShardIndex> shard;
  if (!directory_.load(by_content, adopter_into(shard))) {
    shard = ShardIndex::open(workers.scan_alone(file));
    if (!shard) return std::nullopt;
    directory_.store(by_content, shard->image.bytes());
  }
  if (shard) directory_.store_again(by_content, shard_name(key), shard->image.bytes());
  return shard;
}

}  // namespace forebay
