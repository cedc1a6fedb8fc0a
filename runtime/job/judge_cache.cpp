#include "runtime/job/judge_cache.hpp"

#include <fmt/core.h>

#include "base/options/table.hpp"
#include "base/url.hpp"
#include "io/probe.hpp"

namespace forebay {
namespace {

bool has_many_small_files(const Format& format) {
  constexpr std::uint64_t kManyFiles = 10'000;
  constexpr std::uint64_t kSmallFileBytes = 32 * kKiB;
  const std::uint64_t files = format.files().size();
  return format.is_padded() && files >= kManyFiles &&
         format.source().size() / files < kSmallFileBytes;
}

bool measures_slower(const Context& context, const Source& source) try {
  // The page cache would hide the rate of a source that it holds.
  if (!context.medium->traits().is_paged || source.size() < context.options.dram.bytes ||
      source.is_in_memory({0, std::min(source.size(), 16 * kMiB)}))
    return false;
  // No disk is much slower than this. Most write at over half the rate at which they read.
  constexpr double kSlowSourceRate = 200e6;
  const double rate = probe_sequential_rate(source);
  return rate > kSlowSourceRate && context.cache_write_rate(*context.cache()) < rate / 2;
} catch (const Error&) {
  return false;  // The job will meet the same error, and tell of it.
}

}  // namespace

CacheVerdict judge_cache(const Context& context, const Format& format) {
  const CacheDirectory* const cache = context.cache();
  const Source& source = format.source();
  if (cache == nullptr || context.options.strategy != Strategy::automatic) return {};
  // These records cost more to make again than any disk takes to read them.
  const bool is_costly = context.options.shrink || format.is_computed();
  const bool is_beside = source.is_on_device(cache->device());
  if (source.is_unpacked_copy() && !is_costly) {
    return {is_beside && context.medium->traits().is_shared
                ? "the dataset is read from its unpacked copy in the cache"
                : ""};
  }
  // A server's bytes may cost money too, and compressed ones cost time wherever they lie.
  const bool is_compressed = source.size() > source.storage().size() * 3 / 2;
  if (is_cache_stated(context.options) || is_url(source.name())) return {};

  const auto useless_on = [&](std::string_view place) {
    return CacheVerdict{
        fmt::format("the default cache, {}, is on {}, so it holds only the index; set `cache` to a "
                    "directory on "
                    "faster storage",
                    cache->path().parent_path().string(), place)};
  };
  if (is_on_share(cache->path())) return useless_on("a network or FUSE");
  if (has_many_small_files(format)) return {.packs_small_files = true};
  if (is_costly) return {};
  if (is_compressed && !source.frames().empty()) return {};
  if (is_beside) return useless_on("the dataset's own disk");
  return measures_slower(context, source.storage()) ? useless_on("a slower disk than the dataset")
                                                    : CacheVerdict{};
}

}  // namespace forebay
