#pragma once

#include "io/file_set.hpp"

namespace forebay {

// Collects the files that lie beside a dataset and are not read, to report them.
class LeftOut {
 public:
  // `files` must outlive it.
  explicit LeftOut(const FileSet& files) : files_(files) {}

  // Judges by the file's name whether it may have held samples.
  void add(std::size_t file);
  // Adds a file that is known to hold no samples.
  void add_known(std::size_t file) { known_.add(file); }

  // Warns of files that may have held samples, and notes the rest.
  void report(Notes& notes) const;

 private:
  struct Group {
    void add(std::size_t file) { first = count++ == 0 ? file : std::min(first, file); }

    std::size_t count = 0;
    std::size_t first = 0;
  };

  const FileSet& files_;
  Group known_;
  Group doubtful_;
  Group tables_;
};

}  // namespace forebay
