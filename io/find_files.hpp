#pragma once

#include "io/file_set.hpp"

namespace forebay {

// What a dataset's name stands for.
struct FoundFiles {
  enum class Kind { file, folder, pattern, names };  // `names`: braces that list each file.

  Kind kind;
  FileSet files;
  std::vector<std::string> folders{};  // For a folder: its subfolders, even empty ones; sorted.
  bool has_braces = false;             // For a pattern: the user has listed its parts.
};

// `name` is a file, a folder, or a pattern with `*`, `?`, `[a-z]`, `**`, `{a,b}` or `{000..127}`;
// an existing file or folder with that exact name takes precedence. Names that start with a dot are
// left out of folders and wildcards. Files come in the order of the braces, and then sorted. Throws
// DataError if there are none, if all are empty, or if one that braces name is missing.
FoundFiles find_files(const std::string& name, const std::shared_ptr<const Store>& store,
                      Notes& notes);

// The names that the braces of `pattern` stand for. Throws DataError past a million.
std::vector<std::string> expand_braces(const std::string& pattern);

}  // namespace forebay
