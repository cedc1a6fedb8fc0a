#pragma once

#include "io/local/local_file.hpp"

namespace forebay {

// The listed files under `root` as one source. Each reader opens a file when it comes to it.
// `notes` must outlive the result.
std::unique_ptr<Source> open_local_files(const std::string& root,
                                         std::shared_ptr<const Listing> listing, IoSetup io,
                                         Notes& notes);

// How many files one task may keep open, so that most descriptors are left to the program.
std::uint32_t most_open_files();

// Absolute and without links; or `path` as it is, if it leads nowhere.
std::string canonical_path(const std::string& path);

}  // namespace forebay
