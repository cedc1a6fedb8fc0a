#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "formats/shard_scan.hpp"

namespace forebay {

// The folders that hold a dataset's samples, on a disk or in a tar, and the depth at which their
// names are the classes. The depth of "cat" in "train/cat/kittens" is 1.
class ClassPaths {
 public:
  void add(std::string_view folder) {
    if (!folders_.contains(folder)) folders_.emplace(folder);
  }
  [[nodiscard]] std::size_t size() const { return folders_.size(); }
  [[nodiscard]] const auto& folders() const { return folders_; }
  void transfer(Archive& archive) { archive(folders_); }

  // Empty if the path has no folder so deep.
  static std::string_view name_at(std::string_view folder, std::size_t depth);
  // Sorted. Empty if some folder does not reach that depth.
  [[nodiscard]] std::vector<std::string> names_at(std::size_t depth) const;

  // The least depth, from `least` on, at which there are several names.
  [[nodiscard]] std::optional<std::size_t> first_fork(std::size_t least = 0) const;
  // The least depth whose names are all among `classes`.
  [[nodiscard]] std::optional<std::size_t> depth_of(std::span<const std::string> classes) const;
  // Whether most names at `depth` occur under more than one folder, as in "a/cat" and "b/cat".
  [[nodiscard]] bool recur_at(std::size_t depth) const;

  // Adds a doubt if the folders at `depth` look like splits, or like images beside their masks.
  // Adds a warning if the classes may lie deeper. `advice` says how to select one folder.
  void check_classes(std::size_t depth, const std::string& dataset, std::string_view advice,
                     Findings& findings) const;

 private:
  std::set<std::string, std::less<>> folders_;
};

}  // namespace forebay
