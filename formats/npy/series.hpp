#pragma once

#include "formats/npy/array.hpp"

namespace forebay::npy {

// Files whose rows follow each other.
struct Series {
  std::string name;
  std::vector<std::size_t> files{};
  std::uint64_t rows = 0;
};

// Groups the files by name into series, which lie side by side and have equally many rows. `arrays`
// has each file's header. Throws DataError.
std::vector<Series> group_into_series(const FileSet& files, std::span<const Array> arrays);

}  // namespace forebay::npy
