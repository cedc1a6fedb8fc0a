#include "emulation/disk_layout.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/posix.hpp"
#include "base/units.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> list(const fs::path& directory) {
  std::error_code error;
  std::vector<fs::path> paths{fs::directory_iterator(directory, error), fs::directory_iterator()};
  if (error) {
    throw Error(fmt::format("{}: cannot list it: {}; check its permissions", directory.string(),
                            error.message()));
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace

DiskLayout::DiskLayout(const fs::path& source) {
  const fs::path path = fs::absolute(source);
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) {
    throw Error(fmt::format("{}: {}; name the directory or file that the disk should hold",
                            source.string(), errno_text()));
  }
  const bool is_directory = S_ISDIR(status.st_mode);
  if (!is_directory) status.st_mode = S_IFDIR | 0555;
  nodes_.push_back({"", path, status, 0, 0, {}});

  for (const fs::path& child : is_directory ? list(path) : std::vector{path}) add(child, 0);
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than a path can be long.
void DiskLayout::add(const fs::path& path, std::size_t parent) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return;
  const bool is_directory = S_ISDIR(status.st_mode);
  if (!is_directory && !S_ISREG(status.st_mode)) return;
  for (std::size_t above = parent; is_directory; above = nodes_[above].parent) {
    const struct stat& other = nodes_[above].status;
    if (other.st_dev == status.st_dev && other.st_ino == status.st_ino) return;  // A loop.
    if (above == 0) break;
  }

  const std::size_t node = nodes_.size();
  nodes_[parent].children.push_back(node);
  nodes_.push_back({path.filename().string(), path, status, size_bytes_, parent, {}});
  if (is_directory) {
    for (const fs::path& child : list(path)) add(child, node);
  } else {
    size_bytes_ += round_up(static_cast<std::uint64_t>(status.st_size));
  }
}

std::optional<std::size_t> DiskLayout::find(std::size_t directory, std::string_view name) const {
  const std::vector<std::size_t>& children = nodes_[directory].children;
  const auto found = std::partition_point(children.begin(), children.end(), [&](std::size_t child) {
    return nodes_[child].name < name;
  });
  if (found == children.end() || nodes_[*found].name != name) return std::nullopt;
  return *found;
}

}  // namespace forebay
