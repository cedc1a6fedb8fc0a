#pragma once

#include "cache/directory.hpp"
#include "formats/unpacked.hpp"

namespace forebay {

// The start of the names of a dataset's files in the cache. Those of its other versions share the
// `family`.
struct CacheName {
  explicit CacheName(const Source::Identity& identity);

  std::uint64_t key;
  std::string family;
  std::string stem;
};

// Keeps unpacked copies in the cache directory, within its limit.
class CachedCopies final : public CopyStore {
 public:
  // `cache` may be null, and must outlive the files that this hands out.
  explicit CachedCopies(const CacheDirectory* cache) : cache_(cache) {}

  std::unique_ptr<File> find(const Source::Identity& original) override;
  std::unique_ptr<File> create(const Source::Identity& original) override;
  [[nodiscard]] std::string remedy(const std::string& convert_command) const override;

 private:
  const CacheDirectory* cache_;
};

}  // namespace forebay
