#pragma once

#include "formats/left_out.hpp"
#include "formats/opening.hpp"
#include "io/find_files.hpp"

// Which of the files in a folder hold the data. This goes by names, so that opening a thousand
// shards costs one read, not a thousand; the scan then checks the content of each.
namespace forebay {

struct Shards {
  FileSet files;
  LeftOut left_out;         // Of the files that were found, which must outlive it.
  std::size_t largest = 0;  // The file that the format is detected from.
  bool has_gzip_names = false;
  bool may_be_classes = false;  // They lie in folders, and so may each be one sample.
};

// Leaves out what usually lies beside data, such as indexes and checksums, unless there is nothing
// else, or braces name it. Throws DataError.
Shards choose_shards(const FoundFiles& found, const Options& options);

// For shards that may be classes: whether their names show them to be parts of arrays or tables,
// as "part-0/x.npy" does.
bool are_named_like_shards(const FileSet& shards);

// Once they are known to be shards. Refuses training and test data in one dataset, unless braces
// name both, and tells the notes of what is left out or empty.
void check_shards(const FoundFiles& found, const Shards& shards, const Opening& opening);

}  // namespace forebay
