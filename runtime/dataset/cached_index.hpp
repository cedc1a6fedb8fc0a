#pragma once

#include <optional>

#include "cache/work_lock.hpp"
#include "formats/index/index.hpp"
#include "formats/survey/survey.hpp"
#include "runtime/dataset/cache_name.hpp"
#include "runtime/dataset/cached_image.hpp"
#include "runtime/dataset/shared_shards.hpp"

namespace forebay {

// Of this version of a dataset, as these options read it.
CacheName cache_name_of(const Format& format, const Options& options);

// Removes the unused files of the dataset's other versions, and those that dead jobs have left.
void remove_outdated(const CacheDirectory& cache, const CacheName& name, Notes& notes);

// Keeps some of what a scan reads, for the job's own use.
struct ScanKeeper {
  Scan::PageObserver observer{};  // Sees a scan that reads everything.
  double share = 0;               // Of the dataset.
};

// A dataset's index and survey: from the cache directory if they are there, or else from the
// directory `index`, or else scanned and left in both. A scan leaves out the files that either has
// an index of. Other jobs that open the dataset wait until unlock(), or until this is destroyed.
class CachedIndex {
 public:
  // `format` must outlive it, and `cache` may be null. Throws Error.
  CachedIndex(const Format& format, const CacheDirectory* cache, const Options& options,
              Notes& notes, const ScanKeeper& keeper = {});

  void unlock() const { lock_.reset(); }

  [[nodiscard]] const CacheName& name() const { return name_; }
  // Null unless the option `index` is set.
  [[nodiscard]] const IndexDirectory* shared() const { return shared_ ? &*shared_ : nullptr; }
  [[nodiscard]] const Index& index() const { return index_; }
  [[nodiscard]] const Survey& survey() const { return survey_; }
  // Whether the cache lacked it, and what was then read from the source.
  [[nodiscard]] bool is_new() const { return is_new_; }
  [[nodiscard]] std::uint64_t scanned_bytes() const { return scanned_bytes_; }

 private:
  struct Setup {
    const CacheDirectory* cache;
    const Options& options;
    Notes& notes;
    const ScanKeeper& keeper;
    const SharedShards* shards;  // Null without `index`.
    bool scans_apart;  // Whether `shards` provides each file's index, or is given them afterwards.
  };

  void load_or_make_shared(const Setup& setup);
  // As IndexDirectory::Adopt, for an image that was stored under `key`.
  bool adopt_copy(const Mapping& image, std::uint64_t key, Notes& notes);
  void build(const Setup& setup);
  // Whether the mapped image is a sound index of this dataset.
  bool adopt();

  const Format& format_;
  CacheName name_;
  std::optional<IndexDirectory> shared_;
  mutable std::optional<WorkLock> lock_;
  CachedImage image_;
  Index index_;
  Survey survey_;
  bool is_new_ = false;
  std::uint64_t scanned_bytes_ = 0;
};

}  // namespace forebay
