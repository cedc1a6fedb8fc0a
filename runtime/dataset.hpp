#pragma once

#include <memory>
#include <optional>

#include "cache/directory.hpp"
#include "formats/format.hpp"
#include "formats/survey.hpp"

namespace forebay {

// An opened dataset with its index: from the cache directory if it is there, else scanned and left
// there. Immutable.
class Dataset {
 public:
  // `cache` may be null. With `raw`, records are not parsed. Throws Error.
  Dataset(std::unique_ptr<Format> format, const CacheDirectory* cache, bool raw, Notes& notes);
  Dataset(const Dataset&) = delete;
  Dataset& operator=(const Dataset&) = delete;
  ~Dataset() = default;

  [[nodiscard]] const Format& format() const { return *format_; }
  [[nodiscard]] const Source& source() const { return format_->source(); }
  [[nodiscard]] const Index& index() const { return index_; }
  [[nodiscard]] const Survey& survey() const { return survey_; }
  [[nodiscard]] const Decoder& decoder() const { return *decoder_; }
  // What indexing read from the source; 0 if the index was in the cache.
  [[nodiscard]] std::uint64_t scanned_bytes() const { return scanned_bytes_; }

  // Names this dataset in this version. The names of its files in the cache start with
  // cache_name().
  [[nodiscard]] std::uint64_t key() const { return key_; }
  [[nodiscard]] std::string cache_name() const;

 private:
  bool load_index(const CacheDirectory& cache, Notes& notes);
  void build_index(const CacheDirectory* cache, Notes& notes);
  // Whether `image` is a sound index of this dataset; if so it must stay valid.
  bool adopt(std::span<const std::byte> image);

  std::unique_ptr<Format> format_;
  std::uint64_t location_key_;
  std::uint64_t key_;
  std::optional<CacheFile> index_file_;
  Mapping index_image_;
  Index index_;
  Survey survey_;
  const Decoder* decoder_ = nullptr;
  std::uint64_t scanned_bytes_ = 0;
};

}  // namespace forebay
