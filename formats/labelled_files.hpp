#pragma once

#include "formats/format.hpp"

namespace forebay {

// Whole files as records, however they were listed.
struct LabelledFiles {
  struct Entry {
    std::uint64_t rank;  // As for IndexBuilder.
    std::int64_t label;
  };

  std::string_view format;
  Source::Identity identity{};    // Of what listed them, if anything did.
  ScratchArray<Entry> entries{};  // By file.
  bool has_labels = true;
  std::vector<std::string> class_names{};
  Findings findings{};  // With what is bad in the list as skipped, whatever `on-error` says.
};

// `files` are in the order in which a disk is likeliest to have them.
std::unique_ptr<Format> make_file_format(FileSet files, LabelledFiles labelled);

}  // namespace forebay
