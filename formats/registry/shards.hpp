#pragma once

#include "formats/left_out.hpp"
#include "formats/open_context.hpp"
#include "io/find_files.hpp"

// Which of the files in a folder hold the data. This goes by names, so that opening a thousand
// shards costs one read, not a thousand; the scan then checks the content of each.
namespace forebay {

struct Shards {
  FileSet files;
  LeftOut left_out;         // Refers to the FoundFiles, which must outlive it.
  std::size_t largest = 0;  // The file that the format is detected from.
  bool has_compressed_names = false;
  bool may_be_classes = false;  // The files lie in subfolders, so each may be one sample.
};

// Leaves out what usually lies beside data, such as indexes and checksums, unless there is nothing
// else, or braces name it. Throws DataError.
Shards choose_shards(const FoundFiles& found, const Options& options);

// Whether the names suggest parts of an array or a table, as "part-0/x.npy" does.
bool are_named_like_shards(const FileSet& shards);

// Call once the files are known to be shards. Refuses a mix of training and held-out data, unless
// braces name both. Reports files that are left out or empty.
void check_shards(const FoundFiles& found, const Shards& shards, const OpenContext& context);

}  // namespace forebay
