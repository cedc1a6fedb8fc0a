#pragma once

#include "formats/format.hpp"
#include "io/find_files.hpp"

namespace forebay {

// The files that hold a dataset's records, without the indexes and READMEs beside them.
struct DataFiles {
  FileSet files;                           // Decompressed, if any was compressed.
  const FileSet& originals;                // Before decompression.
  std::size_t largest;                     // The file that the format is detected from.
  std::string head;                        // Its first page.
  const FindTrainingSplit& find_training;  // May be empty.
  DescribeForeignFile describe_foreign;
};

// How to detect and open one format. Each format's folder defines one, and registry/registry.cpp
// lists it. Most need only `name`, `matches` and `open`. Any of the functions may throw Error.
struct FormatType {
  // If several formats match a file, the strongest evidence wins, and then the first one listed.
  enum class Evidence { checksum, magic, text };

  std::string_view name;  // The value of the option `format`.

  // Whether a file that starts with `head`, of a page at most, is in this format.
  bool (*matches)(std::string_view head) = nullptr;
  Evidence evidence = Evidence::magic;
  std::unique_ptr<Format> (*open)(const DataFiles& data, const OpenContext& context) = nullptr;

  // For a format whose files start like another's: that format's name, and the closer test.
  std::string_view variant_of{};
  bool (*is_variant)(const DataFiles& data, const Options& options) = nullptr;

  // In place of `open`, for a format that chooses its own files among all that were found.
  bool (*matches_folder)(const FoundFiles& found, const Options& options) = nullptr;
  std::unique_ptr<Format> (*open_folder)(const FoundFiles& found,
                                         const OpenContext& context) = nullptr;

  // For a format that its first bytes may not show. This comes before `matches`, and before any
  // decompression.
  bool (*claims)(const DataFiles& data, const Options& options) = nullptr;

  // The file that marks a folder as a database of this format.
  std::string_view database_file{};
  // Set if a whole file may be one sample in a class folder: "table", as in "part of one table".
  std::string_view sample_noun{};
  // Completes "this file is". The default is "in the format NAME".
  std::string_view description{};
  bool has_tokens = false;  // Whether `sequence-length` applies.
  // A run that resumes from an older state reads such files as it did before.
  std::uint32_t first_state_version = 1;
};

}  // namespace forebay
