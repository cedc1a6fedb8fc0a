#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "io/local/pending_file.hpp"

namespace forebay::cli {

// Sorts records by a key in bounded memory: runs go to a temporary file, and are merged. Failures
// throw Error.
class RecordSorter {
 public:
  // The file lies beside `output`.
  RecordSorter(std::filesystem::path output, std::uint64_t memory_bytes);

  // Keys must differ.
  void add(std::uint64_t key, Bytes record);
  // Once.
  void drain(const std::function<void(Bytes record)>& take);

 private:
  // Before each record, in memory and in the file.
  struct Label {
    std::uint64_t key;
    std::uint64_t size;
  };
  class Run;

  // Passes on what is in memory, with the labels, in order.
  void empty_memory(const std::function<void(Bytes labelled)>& take);
  void spill();

  std::filesystem::path output_;
  std::uint64_t memory_bytes_;
  std::string memory_;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> places_;  // Each key, and its offset there.
  std::optional<PendingFile> file_;
  std::vector<std::uint64_t> run_ends_;
};

}  // namespace forebay::cli
