#include "runtime/dataset/cached_image.hpp"

#include <fmt/core.h>

#include "base/scratch.hpp"
#include "forebay/error.hpp"

namespace forebay {

bool CachedImage::load(const std::function<bool()>& adopt, Notes& notes) {
  if (cache_ == nullptr) return false;
  try {
    std::optional<CacheFile> file = cache_->find(name_);
    if (!file) return false;
    mapping_ = cache_->map(*file);
    if (adopt()) {
      file_ = std::move(*file);
      return true;
    }
    notes.warn(fmt::format("{} is damaged, or from another release; the {} is made again",
                           file->path.string(), noun_));
    cache_->remove(name_);
  } catch (const Error& error) {
    notes.warn(fmt::format("{}; the {} is made again", error.what(), noun_));
  }
  return false;
}

void CachedImage::make(std::uint64_t size_bytes, const std::function<void()>& write, Notes& notes) {
  if (cache_ != nullptr) {
    try {
      CacheFile file = cache_->reserve_temporary(size_bytes);
      file.allocate(0, size_bytes);
      mapping_ = cache_->map(file);
      // Not flushed: if a crash tears it, its checksum fails and it is made again.
      write();
      cache_->publish(file, name_);
      file_ = std::move(file);
      return;
    } catch (const Error& error) {
      notes.note(fmt::format("the {} is not kept for the next run: {}", noun_, error.what()));
    }
  }
  mapping_ = map_scratch(size_bytes);
  write();
}

}  // namespace forebay
