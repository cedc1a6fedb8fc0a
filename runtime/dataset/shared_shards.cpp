#include "runtime/dataset/shared_shards.hpp"

#include <fmt/core.h>

#include <numeric>
#include <random>

#include "runtime/dataset/original.hpp"

namespace forebay {
namespace {

std::string shard_name(std::uint64_t key) { return fmt::format("{:016x}.shard", key); }

IndexDirectory::Adopt adopter_into(std::optional<ShardIndex>& shard) {
  return
      [&shard](Mapping image) { return (shard = ShardIndex::open(std::move(image))).has_value(); };
}

}  // namespace

SharedShards::SharedShards(const IndexDirectory& directory, const Format& format,
                           const Options& options, Notes& notes, std::uint64_t& bytes_read)
    : directory_(directory),
      format_(format),
      options_(options),
      notes_(notes),
      bytes_read_(bytes_read) {}

void SharedShards::with_settings(const std::function<void(Scan&, const ShardScan&)>& use) const {
  if (format_.files().size() == 1) return;
  Scan scan(format_, options_, notes_);
  if (const std::unique_ptr<ShardScan> settings = format_.start_shard_scan(scan))
    use(scan, *settings);
  bytes_read_ += scan.bytes_read();
}

bool SharedShards::knows_dataset() const {
  bool knows = false;
  with_settings([&](Scan& /*scan*/, const ShardScan& settings) {
    const std::size_t last = format_.files().size() - 1;
    knows = std::ranges::any_of(std::array{std::size_t{0}, last / 2, last}, [&](std::size_t file) {
      if (format_.files().extent(file).size == 0) return false;
      return directory_.has(shard_name(shard_key(format_, settings, file, options_))) ||
             Original(directory_, format_, file, shard_settings(format_, settings, file, options_),
                      bytes_read_)
                 .find();
    });
  });
  return knows;
}

void SharedShards::help() const {
  if (!directory_.is_writable()) return;
  with_settings([&](Scan& scan, const ShardScan& settings) {
    // From a random file on, so that processes seldom want the same one.
    std::vector<std::size_t> files(format_.files().size());
    std::iota(files.begin(), files.end(), 0);
    std::rotate(files.begin(), files.begin() + std::random_device()() % std::ssize(files),
                files.end());

    ShardWorkers workers(scan, settings, 0);
    const auto index_if_unclaimed = [&](std::size_t file) -> std::optional<ShardIndex> {
      const std::uint64_t key = shard_key(format_, settings, file, options_);
      if (key != 0 && format_.files().extent(file).size > 0 && directory_.is_writable())
        directory_.make_if_unclaimed(shard_name(key), [&] { make(key, file, workers); });
      return std::nullopt;
    };
    workers.for_each(files, index_if_unclaimed, [](std::size_t /*file*/, const auto& /*none*/) {});
  });
}

void SharedShards::store(std::span<const ShardSummary> summaries, const Index& index) const {
  with_settings([&](Scan& /*scan*/, const ShardScan& settings) {
    for (const ShardSummary& summary : summaries) {
      if (summary.records == 0 || !directory_.is_writable()) continue;
      notes_.progress("storing indexes", &summary - summaries.data(), summaries.size());
      const std::size_t file = format_.files().file_at(summary.file_start);
      const Mapping image = ShardIndex{summary, index}.alone(format_, file, options_);
      directory_.store(shard_name(summary.key), image.bytes());
      if (summary.has_bad) continue;
      Original(directory_, format_, file, shard_settings(format_, settings, file, options_),
               bytes_read_)
          .publish(shard_name(summary.key));
    }
  });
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
  std::uint64_t bytes_read = 0;
  const Original original(directory_, format_, file,
                          shard_settings(format_, workers.settings(), file, options_), bytes_read);
  workers.count_read(bytes_read);
  std::optional<ShardIndex> shard;
  const std::optional<std::string> name = original.find();
  const bool is_copy = name && directory_.load(*name, adopter_into(shard));
  if (!is_copy) shard = ShardIndex::open(workers.scan_alone(file));
  if (!shard) return std::nullopt;
  directory_.store(shard_name(key), shard->image.bytes());
  if (!is_copy && !shard->summary.has_bad) original.publish(shard_name(key));
  return shard;
}

}  // namespace forebay
