#include "formats/shards/shard_workers.hpp"

#include "io/local/local_files.hpp"
#include "io/probe.hpp"
#include "io/queue/call_pool.hpp"

namespace forebay {
namespace {

constexpr std::size_t kMostShardsAtOnce = 16;
// A reader takes about this much memory, and one that is alone in such a file cannot fill a queue.
constexpr std::uint64_t kSmallShardBytes = 8 * kMiB;

std::size_t most_shards_at_once(const Scan& scan) {
  const auto affordable =
      std::min<std::uint64_t>({scan.format().files().size(), most_open_files() / 4,
                               scan.options().dram.bytes / kSmallShardBytes});
  return std::clamp<std::size_t>(affordable, 1, kMostShardsAtOnce);
}

bool hopping_pays(Scan& scan, const ShardScan& settings, double kept_share) {
  constexpr double kLeastHopBytes = 64 * kKiB;
  const FileSet& files = scan.format().files();
  // A probe would have to decompress whole shards, and a hop cannot skip that work.
  if (!files.source().frames().empty()) return false;
  const std::string head = files.read(files.file_at(0), 0, kPageBytes);
  scan.count_read(head.size());
  const double saved_bytes =
      static_cast<double>(settings.skipped_bytes(as_bytes(head))) * (1 - kept_share);
  if (saved_bytes < kLeastHopBytes) return false;

  const SeekTimes seek = probe_seek_times(files.source());
  scan.count_read(seek.probed_bytes);
  // To measure the rate would cost more than many a scan. Only a hard disk seeks so slowly.
  const double rate = seek.queued_seconds > 0.002 ? 160e6 : 1e9;
  // A host's ranks share its seeks and its rate, but their latencies overlap.
  const double overlap = static_cast<double>(most_shards_at_once(scan)) *
                         std::min(scan.options().world_size.value_or(1), 8U);
  return std::max(seek.queued_seconds, seek.alone_seconds / overlap) < saved_bytes / rate;
}

}  // namespace

ShardWorkers::ShardWorkers(Scan& scan, const ShardScan& settings, double kept_share)
    : scan_(scan),
      settings_(settings.fresh()),
      reading_(hopping_pays(scan, settings, kept_share) ? Scan::Reading::hopping
                                                        : Scan::Reading::sequential),
      worker_options_(scan.options()) {
  // Several long streams would make a disk seek between them.
  const bool are_small = format().source().size() / format().files().size() < kSmallShardBytes;
  threads_ = reading_ == Scan::Reading::hopping || are_small ? most_shards_at_once(scan) : 1;
  worker_options_.dram.bytes /= threads_;
}

void ShardWorkers::for_each(std::span<const std::size_t> files, const Work& work,
                            const Take& take) {
  CallPool pool(threads_);
  std::deque<std::future<std::optional<ShardIndex>>> ahead;
  try {
    for (std::size_t done = 0; done < files.size(); ++done, ahead.pop_front()) {
      while (done + ahead.size() < files.size() && ahead.size() < 2 * threads_)
        ahead.push_back(pool.start(std::bind_front(std::cref(work), files[done + ahead.size()])));
      do {
        scan_.report_progress(scale(format().source().size(), done, files.size()));
      } while (ahead.front().wait_for(std::chrono::milliseconds(50)) != std::future_status::ready);
      take(files[done], ahead.front().get());
    }
  } catch (...) {
    notes_.is_cancelled = true;
    throw;
  }
  scan_.count_read(bytes_read_.exchange(0));
}

Mapping ShardWorkers::scan_alone(std::size_t file) {
  return ShardIndex::scan_alone(format(), *settings_, file, reading_, worker_options_, notes_,
                                bytes_read_);
}

void ShardWorkers::WorkerNotes::progress(std::string_view task, std::uint64_t done,
                                         std::uint64_t total) {
  if (is_cancelled) throw Error("the scan was given up");
  if (std::this_thread::get_id() != owner) return;
  try {
    outer.progress(task, done, total);
  } catch (...) {
    is_cancelled = true;
    throw;
  }
}

}  // namespace forebay
