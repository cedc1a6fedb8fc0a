#include "runtime/job/salvage.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <map>
#include <set>

#include "runtime/job/salvaged_source.hpp"

namespace forebay {
namespace {

// The fullest resident set with this stem; nameless if there is none.
CacheDirectory::Listed largest_set_of(const CacheDirectory& cache, const std::string& stem) {
  CacheDirectory::Listed largest{};
  for (const CacheDirectory::Listed& file : cache.files()) {
    if (file.name.starts_with(stem) && file.name.ends_with(kBlocksSuffix) &&
        ResidentFile::block_bytes_in(file.name) > 0 && !ResidentFile::is_shrunk(file.name) &&
        file.allocated_bytes > largest.allocated_bytes)
      largest = file;
  }
  return largest;
}

}  // namespace

std::unique_ptr<Salvage> Salvage::prepare(const Job& job, std::uint64_t needed_bytes) {
  const CacheDirectory& cache = *job.context.cache();
  const CacheName& own = job.dataset.cache_name();
  const std::vector<std::string> stems = other_stems(cache, kBlocksSuffix, own.stem);
  // A job that is salvaging has withdrawn the earlier set, and holds this.
  auto lock = std::make_unique<WorkLock>(cache, job.resident_file.name,
                                         "waiting for another job to update the cache, seconds",
                                         *job.context.notes);
  if (stems.empty() || cache.find(job.resident_file.name)) return nullptr;
  auto earlier = EarlierIndex::find_best(cache, stems, job.dataset.format().parts());
  if (!earlier) return nullptr;
  const CacheDirectory::Listed set = largest_set_of(cache, earlier->stem());
  if (set.name.empty()) return nullptr;

  const bool is_outdated = set.name.starts_with(own.family);
  const bool fit_together = cache.room_for("").bytes >= needed_bytes + set.size_bytes;
  // Another dataset's set is not given up for a small part of it.
  if (!is_outdated && !fit_together &&
      2 * earlier->shared_bytes() < earlier->index().stored_bytes())
    return nullptr;
  std::optional<CacheFile> file;
  if (is_outdated || !fit_together) file = cache.withdraw(set.name);
  const std::uint64_t freed_bytes = file ? set.allocated_bytes : 0;
  if (!file) file = cache.find(set.name, CacheDirectory::Purpose::look);
  if (!file || file->size_bytes == 0) return nullptr;
  return std::make_unique<Salvage>(job, std::move(lock), std::move(earlier), std::move(*file),
                                   freed_bytes);
}

Salvage::Salvage(const Job& job, std::unique_ptr<WorkLock> lock,
                 std::unique_ptr<EarlierIndex> earlier, CacheFile file, std::uint64_t freed_bytes)
    : job_(job),
      lock_(std::move(lock)),
      earlier_(std::move(earlier)),
      file_(std::move(file)),
      freed_bytes_(freed_bytes),
      mapping_(Mapping::of_file(file_.fd.get(), file_.size_bytes)),
      blocks_(*earlier_, mapping_.bytes(), file_.path.filename()) {
  ::madvise(mapping_.data(), mapping_.size(), MADV_DONTFORK);
  job.context.cache()->count_as_free(freed_bytes_);
}

Salvage::~Salvage() { job_.context.cache()->count_as_freed(freed_bytes_); }

std::vector<Salvage::Step> Salvage::plan_steps(const Fetcher::Setup& setup) const {
  std::vector<Step> steps;
  std::map<BlockId, std::size_t> last_steps;  // By earlier block.
  for (BlockId block{}; block < setup.layout.file_blocks().size(); ++block) {
    if (!setup.cache.is_resident(block)) continue;
    std::set<BlockId> needs;
    std::uint64_t held_bytes = 0;
    for (const BlockExtent& extent : setup.layout.extents(block)) {
      for (std::uint64_t offset = extent.pages.offset; offset < extent.pages.end();) {
        const auto held = blocks_.locate(offset);
        const std::uint64_t size =
            held ? std::min(round_up(held->second), extent.pages.end() - offset) : kPageBytes;
        offset += size;
        if (!held) continue;
        needs.insert(held->first);
        held_bytes += size;
      }
    }
    if (2 * held_bytes < setup.layout[block].source_bytes) continue;
    for (const BlockId earlier : needs) last_steps[earlier] = steps.size();
    steps.push_back({block});
  }
  for (const auto& [earlier, step] : last_steps) steps[step].last_needs.push_back(earlier);
  return steps;
}

void Salvage::free(BlockId earlier_block) {
  const Bytes bytes = blocks_.forget(earlier_block);
  // Where that fails, the space comes back when the file is closed.
  if (freed_bytes_ > 0 && !bytes.empty()) {
    ::fallocate(file_.fd.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                bytes.data() - mapping_.data(), static_cast<off_t>(bytes.size()));
  }
}

std::uint64_t Salvage::fill(const Fetcher::Setup& setup) {
  const std::vector<Step> steps = plan_steps(setup);
  std::vector<bool> is_needed(blocks_.size());
  for (const Step& step : steps) {
    for (const BlockId earlier : step.last_needs) is_needed[earlier] = true;
  }
  for (BlockId earlier{}; earlier < is_needed.size(); ++earlier) {
    if (!is_needed[earlier]) free(earlier);
  }

  const SalvagedSource source(job_.dataset.source(), blocks_);
  // Every format that has parts caches its source's own bytes, in the layout that is given.
  const std::unique_ptr<Producer> producer = make_packer(source, job_.dataset.index(), false);
  Fetcher fetcher({setup.layout, *producer, setup.cache, setup.window, setup.medium, setup.notes,
                   setup.buffer_bytes});
  for (const Step& step : steps) {
    setup.notes.progress("updating the cache, blocks", &step - steps.data(), steps.size());
    // If a read fails, the epoch meets the same error.
    std::ignore = fetcher.fetch_to_stay(step.block, 0);
    while (!fetcher.is_idle()) fetcher.advance(true);
    for (const BlockId earlier : step.last_needs) free(earlier);
    mapping_.drop_pages();
  }
  setup.cache.settle();
  if (!steps.empty()) {
    setup.notes.note(fmt::format(
        "{} blocks were made from what was cached of the same files, and needed {} of the source",
        steps.size(), format_size(source.bytes_read())));
  }
  return source.bytes_read();
}

}  // namespace forebay
