#pragma once

#include <map>

#include "io/file_set.hpp"

namespace forebay {

// Separates samples from the files that describe them: "7.txt", "7.jpg.json" and "7_mask.png"
// belong to "7.jpg", and "7.txt" to "7.wav". Goes by names, and reads one file at most.
class Sidecars {
 public:
  struct Sidecar {
    std::size_t file;
    std::string field;  // The rest of its name, in lower case: "txt", "jpg.json", "mask.png".
  };

  // Has no sidecars.
  Sidecars() = default;
  // Searches `candidates`, which are indexes of `files`.
  Sidecars(const FileSet& files, std::span<const std::size_t> candidates);

  [[nodiscard]] bool has(std::size_t file) const {
    return file < is_sidecar_.size() && is_sidecar_[file];
  }
  [[nodiscard]] std::span<const Sidecar> of(std::size_t sample) const;
  // If most samples share their stem with another sample, the first such pair.
  [[nodiscard]] const std::optional<std::pair<std::size_t, std::size_t>>& same_stem_pair() const {
    return same_stem_pair_;
  }

 private:
  void attach(const FileSet& files, std::size_t file, std::size_t sample);

  std::vector<bool> is_sidecar_;
  std::map<std::size_t, std::vector<Sidecar>> by_sample_;
  std::optional<std::pair<std::size_t, std::size_t>> same_stem_pair_;
};

}  // namespace forebay
