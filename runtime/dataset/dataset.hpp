#pragma once

#include <memory>
#include <optional>

#include "formats/survey/class_table.hpp"
#include "runtime/dataset/cached_index.hpp"

namespace forebay {

// Step 1 of a job: an opened dataset, with its index and its decoders. The index comes from the
// cache directory, or else is scanned and left there. Jobs that start together scan once.
// Immutable.
class Dataset {
 public:
  struct Extras {
    bool lists_classes = false;
    // If it has an observer, other jobs wait until unlock(), so that they find the blocks that it
    // has cached.
    ScanKeeper keeper{};
  };

  // `cache` may be null. Throws Error.
  Dataset(std::unique_ptr<Format> format, const CacheDirectory* cache, const Options& options,
          Notes& notes, const Extras& extras);

  void unlock() const { cached_.unlock(); }

  [[nodiscard]] const std::string& name() const { return format_->files().name(); }
  [[nodiscard]] const Format& format() const { return *format_; }
  [[nodiscard]] const Source& source() const { return format_->source(); }
  [[nodiscard]] const Index& index() const { return cached_.index(); }
  [[nodiscard]] const Survey& survey() const { return survey_; }
  // Null unless they were listed.
  [[nodiscard]] const ClassTable* classes() const { return classes_ ? &*classes_ : nullptr; }
  // By label, if the dataset or the option `classes` names them.
  [[nodiscard]] const std::vector<std::string>& class_names() const { return numbering_.names(); }
  // The decoder that makes its batches; and the one that would if `raw` and `fields` were not set.
  [[nodiscard]] const Decoder& decoder() const {
    return chosen_ ? *chosen_ : is_raw_ ? *raw_decoder_ : parser();
  }
  [[nodiscard]] const Decoder& parser() const { return parser_ ? *parser_ : *raw_decoder_; }
  // What indexing read from the source; 0 if the index was in the cache.
  [[nodiscard]] std::uint64_t scanned_bytes() const {
    return cached_.scanned_bytes() + label_bytes_;
  }

  // What it has in the cache besides blocks.
  [[nodiscard]] std::uint64_t cached_bytes() const;

  // Differs between datasets, but is the same for a copy of one. It sweeps the index.
  [[nodiscard]] std::uint64_t fingerprint() const;

  // Names this dataset in this version, as these options read it. The names of its files in the
  // cache start with the stem of cache_name().
  [[nodiscard]] std::uint64_t key() const { return cached_.name().key; }
  [[nodiscard]] const CacheName& cache_name() const { return cached_.name(); }

 private:
  void tell_findings(Notes& notes) const;
  void make_decoders(const Options& options);
  void leave_out_stranded_masks(const Options& options, Notes& notes);
  void open_classes(const CacheDirectory* cache, const Options& options, Notes& notes);

  std::unique_ptr<Format> format_;
  CachedIndex cached_;
  Survey survey_;  // With the label as it is once classes are numbered.
  bool is_raw_;
  ClassNumbering numbering_;
  std::optional<CachedImage> classes_image_;
  std::optional<ClassTable> classes_;
  std::unique_ptr<Decoder> parser_;
  std::unique_ptr<Decoder> raw_decoder_;
  std::unique_ptr<Decoder> chosen_;  // Null unless fields are left out.
  std::uint64_t label_bytes_ = 0;    // Read to list the classes.
};

}  // namespace forebay
