#pragma once

#include <fmt/core.h>

#include "base/text.hpp"

// Keys under which LMDBs and LevelDBs commonly hold something other than a sample.
namespace forebay {

// `__len__`, `__keys__`, and a count or a description under a plain name.
inline bool is_bookkeeping_key(std::string_view key, std::uint64_t value_bytes) {
  constexpr std::uint64_t kLongestCountBytes = 32;
  if (key.size() > 4 && key.starts_with("__") && key.ends_with("__")) return true;
  if (is_one_of(key, {"keys", "meta_info", "metadata"})) return true;
  return value_bytes <= kLongestCountBytes &&
         is_one_of(key, {"num-samples", "num_samples", "nSamples", "length"});
}

inline std::string remark_on_bookkeeping(std::uint64_t entries, std::string_view first_key) {
  return fmt::format("{} entries are left out as bookkeeping, such as {}", entries,
                     quote(first_key));
}

// True for "label-000000001". Such a database, as used for OCR, keeps each image and its label
// under separate keys.
inline bool is_key_of_first_label(std::string_view key) {
  return (key.starts_with("label-") || key.starts_with("label_")) && key.ends_with('1') &&
         key.find_first_not_of('0', 6) == key.size() - 1;
}

inline std::string doubt_on_labels(std::string_view dataset, std::string_view key) {
  return fmt::format(
      "{}: it keeps labels apart from their images, under keys such as {}, so an entry is no "
      "sample; write the pairs as WebDataset shards, or set `raw` to get every entry",
      dataset, quote(key));
}

}  // namespace forebay
