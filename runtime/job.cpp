#include "runtime/job.hpp"

#include <fmt/core.h>
#include <sched.h>

#include "base/checksum.hpp"
#include "base/option_table.hpp"
#include "cache/resident_set.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

std::unique_ptr<Ordering> make_ordering(const Index& index, const BlockLayout& layout,
                                        const Cut& cut, const Options& options) {
  if (options.order == Order::stored) return make_stored_order(index, layout, options.repeat);
  return make_sub_dataset_order(index, layout, options.order == Order::full ? 1 : cut.sub_datasets,
                                options.repeat, options.seed);
}

CacheDirectory::FreeBytes free_bytes_of(const Medium& medium) {
  if (!medium.traits().is_shared) return {};
  return [&medium] { return medium.free_bytes(); };
}

// The blocks in use and as many again, within half of the memory.
std::uint64_t bytes_to_page_ahead(const Parts& parts, const Source& source,
                                  const Ordering& ordering) {
  if (!parts.medium->traits().is_paged) return 0;
  const std::uint64_t in_use = ordering.most_open_bytes();
  const std::uint64_t memory = parts.available_memory();
  if (in_use > memory - memory / 4) return 0;
  return std::clamp(memory / 2, in_use, 2 * in_use + source.read_ahead_bytes());
}

std::uint32_t usable_cpus() {
  cpu_set_t cpus;
  // It fails only if the machine has more CPUs than the set can name.
  if (::sched_getaffinity(0, sizeof cpus, &cpus) != 0) return CPU_SETSIZE;
  return static_cast<std::uint32_t>(CPU_COUNT(&cpus));
}

}  // namespace

Job::Job(const OpenFormat& open, Options options, Parts parts, CacheDirectory::Role role)
    : options_(std::move(options)),
      parts_(std::move(parts)),
      cache_(open_cache(options_, role, notes(), free_bytes_of(medium()))),
      dataset_(index(open(*this), role)),
      overheads_(dataset_.index(), dataset_.parser().fields(), options_),
      cut_(choose_cut(cut_into(dataset_.index(), layout_), dataset_.survey().sorted_classes,
                      overheads_, options_, notes())),
      ranking_(layout().block_sizes()),
      ordering_(make_ordering(dataset_.index(), layout(), cut_, options_)),
      page_ahead_bytes_(bytes_to_page_ahead(parts_, dataset_.source(), *ordering_)) {
  require_workable_budgets(plan_inputs(), stated_tier_bytes(), kept_bytes());

  if (epoch_shape().batches == 0) {
    notes().warn(fmt::format(
        "epochs are empty: `drop-last` is set, and their {} records do not fill a batch",
        epoch_shape().draws));
  }
}

Dataset Job::index(std::unique_ptr<Format> format, CacheDirectory::Role role) {
  const Source& source = format->source();
  const bool keeps_blocks =
      options_.strategy == Strategy::automatic || options_.strategy == Strategy::fixed;
  if (role == CacheDirectory::Role::guest || !keeps_blocks || source.is_unpacked_copy())
    return {std::move(format), cache(), options_, notes()};

  const bool is_shared = medium().traits().is_shared;
  const bool has_files = is_shared && cache_ && !shuns_cache(source);
  Options foreseen = options_;
  if (is_shared && !has_files) foreseen.cache_size = 0;
  spool_ = std::make_unique<ScanSpool>(source, foreseen, parts_, has_files ? &*cache_ : nullptr);
  return {std::move(format), cache(), options_, notes(),
          std::bind_front(&ScanSpool::take, spool_.get())};
}

std::string Job::resident_name() const {
  return fmt::format("{}-{}{}.blocks", dataset_.cache_name(), layout().block_bytes(),
                     medium().traits().name_suffix);
}

std::uint64_t Job::resident_key() const { return checksum(resident_name()); }

PlanInputs Job::plan_inputs(std::optional<Hosting> hosting) const {
  return {options_,
          cut_.geometry,
          [this](std::uint32_t blocks) { return ranking_.bytes(0, blocks); },
          ordering_->most_open_bytes(),
          overheads_,
          usable_cpus(),
          hosting};
}

bool Job::shuns_cache(const Source& source) const {
  return cache_ && options_.strategy == Strategy::automatic &&
         (source.is_unpacked_copy() ? medium().traits().is_shared : !names_cache(options_)) &&
         source.is_on_device(cache_->device());
}

std::uint64_t Job::kept_bytes() const {
  const Source& source = dataset_.source();
  return round_up(dataset_.index().image_bytes()) +
         (source.is_unpacked_copy() ? round_up(source.size()) : 0);
}

std::uint64_t Job::stated_tier_bytes() const {
  return shuns_cache(dataset_.source())
             ? 0
             : round_down(left_after(stated_cache_bytes(options_), kept_bytes()));
}

CacheRoom Job::tier_room(const std::optional<Hosting>& hosting) const {
  const bool is_shared = medium().traits().is_shared;
  if ((is_shared && !cache_) || options_.strategy == Strategy::none) return {};
  if (shuns_cache(dataset_.source()) && dataset_.source().is_unpacked_copy()) {
    notes().note("the dataset is read from its unpacked copy in the cache");
    return {};
  }
  if (shuns_cache(dataset_.source())) {
    notes().note(fmt::format(
        "the default cache, {}, is on the dataset's own disk, so it holds only the index; set "
        "`cache` to a directory on faster storage",
        cache_->path().parent_path().string()));
    return {};
  }
  try {
    const CacheRoom room =
        is_shared ? cache_->room_for(options_.strategy == Strategy::sliding ? "" : resident_name())
                  : CacheRoom{std::min(
                        left_after(stated_tier_bytes(), hosting ? hosting->private_tier_bytes : 0),
                        medium().free_bytes())};
    comment_on_room(room.bytes, !hosting || hosting->is_first);
    return room;
  } catch (const Error& error) {
    notes().warn(fmt::format("going on without a cache: {}", error.what()));
    return {};
  }
}

void Job::comment_on_room(std::uint64_t room_bytes, bool expects_all) const {
  // A little goes to other small files, such as a listing.
  const std::uint64_t expected = std::min(stated_tier_bytes(), layout().total_bytes());
  const bool is_short = room_bytes < expected - expected / 16;
  if (is_short && !expects_all) {
    notes().note(
        fmt::format("the datasets opened earlier leave {} of the cache for {}; raise "
                    "`cache-size`, or name fewer",
                    format_size(room_bytes), dataset_.name()));
  } else if (is_short) {
    notes().warn(fmt::format(
        "the cache has room for only {}: {} is short of space, or other jobs hold "
        "the rest; free some space, or allow for every job in `cache-size`",
        format_size(room_bytes),
        medium().free_bytes() < expected ? medium().traits().description : "its file system"));
  } else if (room_bytes < ResidentSet::file_bytes(ranking_, 1)) {
    notes().note("`cache-size` is too small for a single block, so none is cached");
  }
}

Plan Job::plan(std::optional<Hosting> hosting) const {
  return make_plan(plan_inputs(hosting), tier_room(hosting));
}

Plan Job::plan_without_tier(std::optional<Hosting> hosting) const {
  return make_plan(plan_inputs(hosting), {});
}

Outline Job::outline(const Plan& plan) const {
  return {.options = options_,
          .payload_bytes = dataset_.index().payload_bytes(),
          .cut = cut_,
          .visits = ordering_->visits_per_epoch(),
          .buffer_bytes = overheads_.buffer_bytes,
          .plan = plan};
}

void Job::comment_on(const Plan& plan) const {
  if (plan.streams()) return;
  // In file order, a visit overlaps only its neighbours and a stray or two.
  constexpr std::uint64_t kMostVisitsInFileOrder = 4;
  const bool jumps =
      options_.order == Order::stored && ordering_->most_open_visits() > kMostVisitsInFileOrder;
  const bool is_full = options_.order == Order::full;
  const char* const cause = is_full ? "a full shuffle needs every block at once"
                            : jumps ? "stored order jumps about the file"
                                    : "the window is smaller than planned";
  notes().warn(fmt::format(
      "{}: {}, so records that are not cached are read one at a time, which is slow on a disk; {}",
      dataset_.name(), cause,
      is_full || jumps ? "raise `cache-size` or `dram`, or set `order` to sub-dataset"
                       : "make room in the cache, or raise `dram`"));
}

}  // namespace forebay
