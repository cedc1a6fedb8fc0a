#pragma once

#include <functional>
#include <memory>

#include "base/memory.hpp"
#include "base/notes.hpp"
#include "cache/default_cache.hpp"
#include "cache/medium.hpp"
#include "device/accelerator.hpp"
#include "forebay/options.hpp"
#include "io/queue/io_setup.hpp"
#include "runtime/plan/speeds.hpp"

namespace forebay {

// The concrete parts behind the engine's interfaces. Tests put misbehaving ones in their place.
struct Platform {
  std::shared_ptr<Notes> notes;
  IoSetup io;
  std::shared_ptr<Medium> medium;
  std::shared_ptr<const Gpus> gpus = cuda_gpus();
  std::span<std::atomic<std::uint64_t>> checked_seals{};  // As for ResidentSet.
  std::function<std::uint64_t()> available_memory = available_memory_bytes;
  std::function<double(const CacheDirectory&)> cache_write_rate = probe_write_rate;
};

// The platform that `options` name. Throws OptionError if the options are not valid, and Error if
// this machine lacks what they insist on.
Platform choose_platform(const Options& options,
                         std::shared_ptr<Notes> notes = std::make_shared<Notes>());

// The GPU that `device` names; null for the CPU. Throws DeviceError.
std::shared_ptr<Accelerator> open_gpu(const Gpus& gpus, const Options& options);

// The figures of the tier that `options` name, if it is emulated. Throws OptionError.
std::optional<TierSpeed> tier_speed(const Options& options);

// Whether a dataset's blocks are worth keeping in the cache.
struct CacheVerdict {
  [[nodiscard]] bool is_useless() const { return !why_useless.empty(); }

  std::string why_useless{};  // For the user.
  // Then it saves so many opens that it helps on any disk, and even if `dram` could hold all.
  bool packs_small_files = false;
};

// What every step of a job works with.
struct Context : Platform {
  // Throws RankError.
  Context(const Options& stated, Platform platform, CacheDirectory::Eviction eviction);

  // Null if there is none to use.
  [[nodiscard]] const CacheDirectory* cache() const { return directory ? &*directory : nullptr; }

  Options options;  // With their ranks. Their `fields` are only the dataset's own.
  std::vector<std::string> view_fields;  // The others: those that say where a view lies.
  std::optional<CacheDirectory> directory;
  CacheVerdict cache_verdict{};  // Once a job has opened its dataset.
};

}  // namespace forebay
