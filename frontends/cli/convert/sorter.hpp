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
  // Calls take() for each record, in the order of the keys. Call it once.
  void drain(const std::function<void(Bytes record)>& take);

 private:
  // Before each record, in memory and in the file.
  struct Header {
    std::uint64_t key;
    std::uint64_t size;
  };
  class Run;

  // Calls take() for each record in memory, with its header, in the order of the keys.
  void empty_memory(const std::function<void(Bytes framed)>& take);
  void spill();

  std::filesystem::path output_;
  std::uint64_t memory_bytes_;
  std::string memory_;
  // Each key, and its offset in memory_.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> places_;
  std::optional<PendingFile> file_;
  std::vector<std::uint64_t> run_ends_;
};

}  // namespace forebay::cli
