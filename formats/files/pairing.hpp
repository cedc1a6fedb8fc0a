#pragma once

#include "io/file_set.hpp"

namespace forebay {

struct NamedFile {
  std::size_t file;
  std::string_view stem;  // Its path within its folder, without the extension.
};

struct Pairing {
  std::vector<std::optional<std::size_t>> masks;  // By image.
  std::vector<std::size_t> orphans;
};

// Finds each image's mask by one rule for all. The masks may all add one ending to the name, as in
// "7_mask". If no name agrees even so, either side may lose what all its names share: a first
// folder, or a last word as in "7_sat". Neither side is empty. Throws DataError if nothing pairs,
// or if something pairs twice.
Pairing pair_by_name(const FileSet& all, std::span<const NamedFile> images,
                     std::span<const NamedFile> masks);

}  // namespace forebay
