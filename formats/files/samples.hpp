#pragma once

#include "formats/files/sidecars.hpp"
#include "formats/opening.hpp"
#include "io/find_files.hpp"

namespace forebay {

// Which of a folder's files are its samples, and what lies beside each.
struct FileSamples {
  std::vector<std::size_t> files;  // Their own, in the order in which they were found.
  Sidecars sidecars;
  std::vector<std::size_t> orphans;  // Sidecars whose sample is missing.
};

// Tells the notes of all else, which is left out. Throws DataError.
FileSamples choose_samples(const FoundFiles& found, const Opening& opening);

}  // namespace forebay
