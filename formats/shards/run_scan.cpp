#include "formats/shards/run_scan.hpp"

#include <numeric>

namespace forebay {
namespace {

// Past this, further files are scanned again when the dataset changes.
constexpr std::uint64_t kMostSummaryBytes = 64 * kMiB;

// Puts a dataset's index together from those of its files, scanning the files that have none.
class ShardMerger {
 public:
  ShardMerger(Scan& scan, ShardScan& all, const ScanAids& aids)
      : scan_(scan),
        files_(scan.format().files()),
        all_(all),
        workers_(scan, all, aids.kept_share) {
    for (std::size_t file = 0; file < files_.size(); ++file) {
      const std::uint64_t key =
          files_.size() > 1 ? shard_key(scan.format(), all, file, scan.options()) : 0;
      const auto library = std::ranges::find_if(
          aids.libraries, [&](const ShardLibrary* each) { return key != 0 && each->expects(key); });
      shards_.push_back({key, library == aids.libraries.end() ? nullptr : *library});
    }
  }

  std::vector<ShardSummary> run() {
    if (!hops() && std::ranges::count(shards_, nullptr, &Shard::library) == std::ssize(shards_))
      reader_end_ = files_.source().size();
    std::vector<std::size_t> files(files_.size());
    std::iota(files.begin(), files.end(), 0);
    workers_.for_each(files, std::bind_front(&ShardMerger::find, this),
                      std::bind_front(&ShardMerger::take, this));
    all_.finish(scan_);
    return std::move(summaries_);
  }

 private:
  struct Shard {
    std::uint64_t key;
    const ShardLibrary* library;
  };

  [[nodiscard]] bool hops() const { return workers_.reading() == Scan::Reading::hopping; }

  std::optional<ShardIndex> find(std::size_t file) {
    const auto [key, library] = shards_[file];
    if (files_.extent(file).size == 0) return std::nullopt;
    if (library != nullptr) return library->find(key, file, workers_);
    return hops() && files_.size() > 1 ? ShardIndex::open(workers_.scan_alone(file)) : std::nullopt;
  }

  void take(std::size_t file, const std::optional<ShardIndex>& found) {
    const Scan::Mark mark = scan_.mark();
    if (found && found->fits(files_.extent(file).size)) {
      const std::unique_ptr<ShardScan> taker = loaded(found->summary);
      if (taker && all_.absorb(*taker)) {
        found->replay(file, scan_);
        return keep(mark, file, *taker);
      }
    }
    if (files_.extent(file).end() > reader_end_) read_from(file);
    if (file == 0) {
      all_.take_file(file, scan_);
      return keep(mark, file, all_);
    }
    if (take_apart(mark, file)) return;
    scan_.roll_back(mark);
    read_from(file);
    all_.take_file(file, scan_);
  }

  // Null if the summary is malformed.
  [[nodiscard]] std::unique_ptr<ShardScan> loaded(const ShardSummary& summary) const try {
    std::unique_ptr<ShardScan> taker = all_.fresh();
    Archive::load(summary.learnt, *taker);
    return taker;
  } catch (const protozero::exception&) {
    return nullptr;
  }

  // Whether the file reads the same without those before it. Only then can it have a summary.
  bool take_apart(const Scan::Mark& mark, std::size_t file) try {
    const std::unique_ptr<ShardScan> taker = all_.fresh();
    taker->take_file(file, scan_);
    if (!all_.absorb(*taker)) return false;
    keep(mark, file, *taker);
    return true;
  } catch (const Rejection&) {
    return false;
  }

  // One reader runs on through all the next files that have no index.
  void read_from(std::size_t file) {
    std::size_t last = file;
    while (!hops() && last + 1 < shards_.size() && shards_[last + 1].library == nullptr) ++last;
    reader_end_ = std::min(files_.extent(last).end(), files_.source().size());
    const std::uint64_t start = files_.extent(file).offset;
    scan_.read_range({start, left_after(reader_end_, start)}, workers_.reading());
  }

  void keep(const Scan::Mark& mark, std::size_t file, ShardScan& taker) {
    if (shards_[file].key == 0 || summary_bytes_ > kMostSummaryBytes) return;
    summaries_.push_back(ShardSummary::since(mark, scan_, file, taker));
    summaries_.back().key = shards_[file].key;
    summary_bytes_ += summaries_.back().learnt.size();
  }

  Scan& scan_;
  const FileSet& files_;
  ShardScan& all_;
  ShardWorkers workers_;
  std::vector<Shard> shards_;  // By file.
  std::uint64_t reader_end_ = 0;
  std::vector<ShardSummary> summaries_;
  std::uint64_t summary_bytes_ = 0;
};

}  // namespace

std::vector<ShardSummary> run_scan(Scan& scan, const ScanAids& aids) {
  if (const std::unique_ptr<ShardScan> shards = scan.format().start_shard_scan(scan))
    return ShardMerger(scan, *shards, aids).run();
  scan.format().scan(scan);
  return {};
}

}  // namespace forebay
