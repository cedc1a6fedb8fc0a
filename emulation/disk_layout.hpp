#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace forebay {

// A tree of files as it is now, laid end to end on a disk in path order. Links are followed; what
// is neither a file nor a directory is left out.
class DiskLayout {
 public:
  struct Node {
    std::string name;
    std::filesystem::path path;
    struct stat status;
    std::uint64_t disk_offset;
    std::size_t parent;
    std::vector<std::size_t> children;  // By name.
  };

  // Node 0 is `source`; or, if that is a file, a directory that holds it alone. Throws Error.
  explicit DiskLayout(const std::filesystem::path& source);

  [[nodiscard]] std::span<const Node> nodes() const { return nodes_; }
  [[nodiscard]] std::uint64_t size_bytes() const { return size_bytes_; }
  [[nodiscard]] std::optional<std::size_t> find(std::size_t directory, std::string_view name) const;

 private:
  // Adds a node under `parent`, and then all that lies below it.
  void add(const std::filesystem::path& path, std::size_t parent);

  std::vector<Node> nodes_;
  std::uint64_t size_bytes_ = 0;
};

}  // namespace forebay
