#include "runtime/dataset/cached_copies.hpp"

#include <fmt/core.h>

#include "forebay/error.hpp"
#include "runtime/dataset/cache_name.hpp"

namespace forebay {
namespace {

class CachedCopy final : public CopyStore::File {
 public:
  CachedCopy(const CacheDirectory& cache, CacheFile file, std::string name,
             std::unique_ptr<WorkLock> lock = nullptr)
      : cache_(cache), file_(std::move(file)), name_(std::move(name)), lock_(std::move(lock)) {}
  ~CachedCopy() override {
    if (file_.path.filename() != name_) cache_.remove(file_.path.filename());
  }

  [[nodiscard]] int fd() const override { return file_.fd.get(); }

  void make_room(std::uint64_t size_bytes) override {
    if (size_bytes <= file_.size_bytes) return;
    const std::string name = file_.path.filename();
    const std::uint64_t room = cache_.room_for(name).bytes;
    if (size_bytes > room) {
      throw Error(fmt::format("the cache has room for only {}", format_size(room)));
    }
    // In steps, as each one lists the directory.
    file_ = cache_.reserve(name, std::min(room, size_bytes + size_bytes / 16));
  }

  void keep(std::uint64_t size_bytes) override {
    if (const int code = resize(fd(), size_bytes); code != 0)
      throw Error("the copy cannot be trimmed: " + errno_text(code));
    // Not flushed: if a crash tears it, its checksum fails and it is made again.
    cache_.publish(file_, name_);
    lock_.reset();
  }

 private:
  const CacheDirectory& cache_;
  CacheFile file_;
  std::string name_;
  std::unique_ptr<WorkLock> lock_;
};

}  // namespace

std::unique_ptr<CopyStore::File> CachedCopies::find(const Source::Identity& original) {
  if (cache_ == nullptr) return nullptr;
  const CacheName name(original);
  cache_->tidy(name.family, name.stem);
  std::optional<CacheFile> file = cache_->find(name.stem + kCopySuffix);
  if (!file) {
    lock_ = std::make_unique<WorkLock>(*cache_, name.stem + kCopySuffix,
                                       "waiting for another job to unpack it, seconds", notes_);
    file = cache_->find(name.stem + kCopySuffix);
    if (!file) return nullptr;
    lock_.reset();
  }
  return std::make_unique<CachedCopy>(*cache_, std::move(*file), name.stem + kCopySuffix);
}

std::unique_ptr<CopyStore::File> CachedCopies::create(const Source::Identity& original) {
  if (cache_ == nullptr) throw Error("there is no cache to hold the copy");
  const std::string name = CacheName(original).stem + kCopySuffix;
  cache_->remove(name);
  return std::make_unique<CachedCopy>(*cache_, cache_->reserve_temporary(0), name,
                                      std::move(lock_));
}

std::string CachedCopies::remedy(std::string_view without_copy) const {
  return fmt::format("raise `cache-size`, name a `cache` with more room, or {}", without_copy);
}

}  // namespace forebay
