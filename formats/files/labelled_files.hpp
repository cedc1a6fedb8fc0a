#pragma once

#include "formats/format.hpp"

namespace forebay {

// Whole files as records, however they were listed.
struct LabelledFiles {
  struct Entry {
    std::uint64_t ordinal;  // As for Scan::add(). A sidecar has its sample's.
    // 0 for a sample's own file. Its sidecars follow it, each with 1 + its place in `sidecars`.
    std::uint64_t part = 0;
  };

  // `width` labels for each ordinal; none if the files are unlabelled.
  struct Labels {
    ElementType type = ElementType::int64;  // Or float32.
    std::size_t width = 0;
    ScratchArray<std::int64_t> wholes{};
    ScratchArray<float> reals{};
  };

  std::string_view format;
  Source::Identity identity{};    // The list file's, if there is one.
  ScratchArray<Entry> entries{};  // By file.
  Labels labels{};
  std::vector<FieldSpec> sidecars{};
  Findings findings{};  // Bad entries count as skipped here. The scan applies `on-error`.

  // Counts a sample that is left out as bad. `describe` gives the whole message.
  template <class Describe>
  void reject(Describe describe) {
    if (findings.skipped++ == 0) findings.first_skipped = describe();
  }
};

// The one sidecar that is a number, as in WebDataset.
inline constexpr std::string_view kClassSidecar = "cls";

// `files` should be in their likeliest order on the disk.
std::unique_ptr<Format> make_file_format(FileSet files, LabelledFiles labelled);

}  // namespace forebay
