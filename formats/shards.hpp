#pragma once

#include "io/find_files.hpp"

// Which of the files in a folder hold the data. This goes by names, so that opening a thousand
// shards costs one read, not a thousand; the scan then checks the content of each.
namespace forebay {

bool are_mostly_images(const FileSet& files);

struct Shards {
  FileSet files;
  std::size_t sample = 0;  // The one whose content is to tell the format.
  bool has_gzip_names = false;
  bool may_be_classes = false;         // They lie in folders, and so may each be one sample.
  std::vector<std::string> remarks{};  // On what is left out, or comes from several folders.
};

// Leaves out what usually lies beside data, such as indexes and checksums, unless there is nothing
// else, or braces name it. Throws DataError.
Shards choose_shards(const FoundFiles& found);

// Of training and test data in one dataset, unless each file was named.
void warn_of_mixed_splits(const FoundFiles& found, const FileSet& chosen, Notes& notes);
void warn_of_empty_shards(const FileSet& shards, Notes& notes);

}  // namespace forebay
