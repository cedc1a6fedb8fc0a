#pragma once

#include <functional>
#include <memory>

#include "base/notes.hpp"
#include "cache/tier.hpp"
#include "device/accelerator.hpp"
#include "forebay/options.hpp"
#include "io/local_file.hpp"

namespace forebay {

// The concrete parts behind the engine's interfaces. Tests put misbehaving ones in their place.
struct Parts {
  std::shared_ptr<Notes> notes;
  IoSetup io;
  std::function<std::unique_ptr<Tier>(const CacheFile&)> map_tier;
  std::function<std::shared_ptr<Accelerator>()> open_gpu;  // It returns null for the CPU.
  std::span<std::atomic<std::uint64_t>> checked_seals{};   // As for ResidentSet.
};

// The parts that `options` name. Throws OptionError if the options are not valid.
Parts choose_parts(const Options& options,
                   std::shared_ptr<Notes> notes = std::make_shared<Notes>());

}  // namespace forebay
