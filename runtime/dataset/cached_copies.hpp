#pragma once

#include "cache/work_lock.hpp"
#include "formats/copies/unpacked.hpp"

namespace forebay {

// Keeps unpacked copies in the cache directory, within its limit.
class CachedCopies final : public CopyStore {
 public:
  // `cache` may be null, and must outlive the files that this hands out.
  CachedCopies(const CacheDirectory* cache, Notes& notes) : cache_(cache), notes_(notes) {}

  std::unique_ptr<File> find(const Source::Identity& original) override;
  std::unique_ptr<File> create(const Source::Identity& original) override;
  [[nodiscard]] std::string remedy(std::string_view without_copy) const override;

 private:
  const CacheDirectory* cache_;
  Notes& notes_;
  std::unique_ptr<WorkLock> lock_;  // Held from a failed find() to the create() that follows.
};

}  // namespace forebay
