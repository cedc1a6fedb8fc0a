#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/notes.hpp"
#include "io/store.hpp"

namespace forebay {

struct FoundSplit {
  std::string name;                  // A file, a folder or a pattern.
  std::vector<std::string> folders;  // Its immediate subfolders, sorted.
};

// The training data that lies beside the dataset `name`, an absolute path or a URL:
// "data/train.csv" for "data/val.csv". Nullopt if there is none, or if `name` is not that of a
// held-out split.
std::optional<FoundSplit> find_training_split(const std::string& name,
                                              const std::shared_ptr<const Store>& store,
                                              Notes& notes);

}  // namespace forebay
