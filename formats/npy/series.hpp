#pragma once

#include "formats/npy/array.hpp"

namespace forebay::npy {

// Files whose rows follow each other.
struct Series {
  std::string name;
  std::vector<std::size_t> files{};
  std::uint64_t rows = 0;
};

// The series that lie side by side, told by the files' names. All have as many rows. `arrays` is by
// file. Throws DataError.
std::vector<Series> arrange(const FileSet& files, std::span<const Array> arrays);

}  // namespace forebay::npy
