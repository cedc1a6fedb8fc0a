#pragma once

#include <optional>

#include "cache/work_lock.hpp"
#include "formats/index/index.hpp"
#include "formats/survey/survey.hpp"
#include "runtime/dataset/cache_name.hpp"
#include "runtime/dataset/cached_image.hpp"

namespace forebay {

// A dataset's index and survey: from the cache directory if they are there, else scanned and left
// there. Other jobs that open the dataset wait until unlock(), or until this is destroyed.
class CachedIndex {
 public:
  // `format` must outlive it, and `cache` may be null. `observer` sees the scan, if there is one.
  // Throws Error.
  CachedIndex(const Format& format, const CacheDirectory* cache, const Options& options,
              Notes& notes, const Scan::PageObserver& observer = {});

  void unlock() const { lock_.reset(); }

  [[nodiscard]] const CacheName& name() const { return name_; }
  [[nodiscard]] const Index& index() const { return index_; }
  [[nodiscard]] const Survey& survey() const { return survey_; }
  // Whether it took a scan, and what that read from the source.
  [[nodiscard]] bool is_new() const { return is_new_; }
  [[nodiscard]] std::uint64_t scanned_bytes() const { return scanned_bytes_; }

 private:
  void take_lock(const CacheDirectory& cache, Notes& notes);
  void build(const Options& options, Notes& notes, const Scan::PageObserver& observer);
  // Whether the mapped image is a sound index of this dataset.
  bool adopt();

  const Format& format_;
  CacheName name_;
  mutable std::optional<WorkLock> lock_;
  CachedImage image_;
  Index index_;
  Survey survey_;
  bool is_new_ = false;
  std::uint64_t scanned_bytes_ = 0;
};

}  // namespace forebay
