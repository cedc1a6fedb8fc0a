#pragma once

#include "io/file_set.hpp"

namespace forebay {

// The files that lie beside a dataset's own and are not read, for the user to hear of.
class LeftOut {
 public:
  // `files` must outlive it.
  explicit LeftOut(const FileSet& files) : files_(files) {}

  // Its name decides whether it may have held samples.
  void add(std::size_t file);
  // One that is known to hold none of this dataset's.
  void add_known(std::size_t file) { known_.add(file); }

  // A warning of those that may have, and a note of the rest.
  void tell(Notes& notes) const;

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
