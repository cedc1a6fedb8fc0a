#include "runtime/job/platform.hpp"

#include <fmt/core.h>

#include "base/options/image.hpp"
#include "base/options/table.hpp"
#include "cache/default_cache.hpp"
#include "cache/numa_medium.hpp"
#include "emulation/paced_queue.hpp"
#include "runtime/ranks/ranks.hpp"

namespace forebay {
namespace {

using Kind = TierChoice::Kind;

NvramProfile profile_of(const TierChoice& tier) {
  return with_option_name("tier", [&] { return NvramProfile::parse(tier.profile); });
}

std::filesystem::path cache_root(const Options& options, Notes& notes) {
  if (!options.cache.empty()) return with_home(options.cache.native());
  const DefaultCache found = DefaultCache::find();
  if (found.is_moved) {
    notes.note(fmt::format(
        "the cache is under {}, as the cache home is not on a local disk; `cache` names another",
        found.root.string()));
  }
  return found.root;
}

// The cache directory that `options` name; or nullopt, with a warning, if it cannot be used.
std::optional<CacheDirectory> open_cache(const Options& options, CacheDirectory::Eviction eviction,
                                         Notes& notes, CacheDirectory::FreeBytes free_bytes = {}) {
  try {
    return CacheDirectory(
        cache_root(options, notes), stated_cache_bytes(options),
        options.strategy == Strategy::none ? CacheDirectory::Eviction::forbidden : eviction, notes,
        std::move(free_bytes));
  } catch (const Error& error) {
    notes.warn(
        fmt::format("going on without a cache: {}; set `cache` to a directory that you can write",
                    error.what()));
    return std::nullopt;
  }
}

// Emulated NVRAM has to see the reads that fill it, so it wraps the queues of `io`.
std::shared_ptr<Medium> choose_medium(const Options& options, const std::shared_ptr<Notes>& notes,
                                      IoSetup& io) {
  const TierChoice tier(options.tier);
  const auto directory = open_cache(options, CacheDirectory::Eviction::forbidden, *notes);
  const CacheDirectory* const cache = directory ? &*directory : nullptr;
  if (tier.kind == Kind::numa)
    return numa_medium(choose_numa_node(list_numa_nodes(), tier.node), cache);
  if (tier.kind == Kind::emulated) {
    auto nvram = std::make_shared<EmulatedNvram>(profile_of(tier), cache, options.seed, notes);
    io.make_queue = [nvram, make = io.make_queue] { return pace_stores(make(), nvram); };
    return nvram;
  }
  std::shared_ptr<Medium> medium = file_medium(cache);
  if (tier.kind != Kind::dax || medium->traits().kind == "dax") return medium;
  throw Error(
      fmt::format("tier: {} is not on a DAX file system; mount the NVRAM with -o dax and name it "
                  "as `cache`, or set `tier` to auto",
                  (cache != nullptr ? cache->path().parent_path() : options.cache).string()));
}

}  // namespace

Platform choose_platform(const Options& options, std::shared_ptr<Notes> notes) {
  validate(options);
  IoSetup io = choose_io(options.io, *notes);
  io.use_page_cache = options.strategy == Strategy::automatic;
  std::shared_ptr<Medium> medium = choose_medium(options, notes, io);
  return {.notes = std::move(notes), .io = std::move(io), .medium = std::move(medium)};
}

std::shared_ptr<Accelerator> open_gpu(const Gpus& gpus, const Options& options) {
  const DeviceChoice device(options.device);
  if (!device.is_gpu) return nullptr;
  if (device.number) return gpus.open(*device.number);
  // A launcher may show each rank only its own GPU.
  return gpus.open(static_cast<int>(own_local_rank(options)) % std::max(1, gpus.count()));
}

std::optional<TierSpeed> tier_speed(const Options& options) {
  const TierChoice tier(options.tier);
  if (tier.kind != Kind::emulated) return std::nullopt;
  const NvramProfile profile = profile_of(tier);
  return TierSpeed{profile.describe(), profile.read_rate,       profile.thread_read_rate,
                   profile.write_rate, profile.latency_seconds, profile.granule_bytes};
}

Context::Context(const Options& stated, Platform platform, CacheDirectory::Eviction eviction)
    : Platform(std::move(platform)), options(with_ranks(stated)) {
  std::string own_fields;
  for (const std::string_view field : items_of(options.fields)) {
    if (!is_one_of(field, {kCropField, kFlipField})) {
      own_fields += std::string(field) + '\n';
    } else if (std::ranges::count(view_fields, field) == 0) {
      view_fields.emplace_back(field);
    }
  }
  if (!view_fields.empty()) {
    options.fields = own_fields;
    options.decode = true;
  }
  CacheDirectory::FreeBytes free_bytes;
  if (medium->traits().is_shared) free_bytes = std::bind_front(&Medium::free_bytes, medium);
  directory = open_cache(options, eviction, *notes, std::move(free_bytes));
}

}  // namespace forebay
