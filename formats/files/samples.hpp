#pragma once

#include "formats/files/sidecars.hpp"
#include "formats/open_context.hpp"
#include "io/find_files.hpp"

namespace forebay {

// Which of a folder's files are its samples, and what lies beside each.
struct FileSamples {
  std::vector<std::size_t> files;  // Each sample's main file, in the order found.
  Sidecars sidecars;
  std::vector<std::size_t> orphans;  // Sidecars whose sample is missing.
};

// Reports the files that are left out. Throws DataError.
FileSamples choose_samples(const FoundFiles& found, const OpenContext& context);

}  // namespace forebay
