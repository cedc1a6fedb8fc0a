#include "cache/medium.hpp"

#include <sys/mman.h>

#include "base/memory.hpp"
#include "cache/dax.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

bool has_dax(const CacheDirectory& cache) {
  try {
    return DaxMapping::is_offered(cache.unnamed_file(kPageBytes));
  } catch (const Error&) {
    return false;  // Whoever needs a file there will meet the same error, and tell of it.
  }
}

}  // namespace

void Medium::will_read(Range range) {
  const std::span<std::byte> pages = whole_pages(range);
  if (!traits_.is_paged || absent_bytes(pages) == 0) return;
  // The kernel cuts each piece of advice short at the device's largest request, which may be as
  // little as 128 KiB. It skips the pages that are on their way.
  for (std::uint64_t piece = kMiB; piece >= 128 * kKiB; piece /= 2) {
    for (std::uint64_t done = 0; done < pages.size(); done += piece)
      ::madvise(pages.data() + done, std::min(piece, pages.size() - done), MADV_WILLNEED);
  }
}

std::unique_ptr<Medium> file_medium(const CacheDirectory* cache) {
  if (cache != nullptr && has_dax(*cache)) {
    return std::make_unique<Medium>(
        Medium::Traits{.kind = "dax", .description = "DAX, flushed by cache line"});
  }
  const bool is_paged = cache != nullptr && !cache->is_in_memory();
  return std::make_unique<Medium>(Medium::Traits{
      .kind = "file",
      .description = is_paged ? "a mapped file, read ahead by blocks" : "a mapped file in memory",
      .is_paged = is_paged});
}

}  // namespace forebay
