#include "frontends/preload/shim/names.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace forebay::preload {
namespace {

// Each root, absolute, in two spellings. They are never freed.
const char** as_given = nullptr;
const char** canonical = nullptr;
std::size_t root_count = 0;

bool read_link_of(int fd, Path& path) {
  std::array<char, 48> link{};
  std::snprintf(link.data(), link.size(), "/proc/thread-self/fd/%d", fd);
  const ssize_t size = ::readlink(link.data(), path.data(), path.size());
  if (size <= 0 || size == PATH_MAX) return false;
  path[size] = '\0';
  return true;
}

// Without "." or "..", or a slash at the end: the root directory is "".
bool make_absolute(int directory, const char* path, Path& result) {
  result[0] = '\0';
  if (*path != '/' && (directory == AT_FDCWD ? ::getcwd(result.data(), result.size()) == nullptr
                                             : !read_link_of(directory, result))) {
    return false;
  }
  std::size_t size = result[0] != '\0' && result[1] == '\0' ? 0 : std::strlen(result.data());
  for (std::size_t length = 0; *path != '\0'; path += length) {
    path += std::strspn(path, "/");
    length = std::strcspn(path, "/");
    if (length == 2 && std::strncmp(path, "..", 2) == 0) {
      while (size > 0 && result[--size] != '/') {
      }
    } else if (length > 1 || (length == 1 && *path != '.')) {
      if (size + length + 2 > result.size()) return false;
      result[size] = '/';
      std::memcpy(&result[size + 1], path, length);
      size += length + 1;
    }
  }
  result[size] = '\0';
  return true;
}

std::optional<Name> name_of(const char* path) {
  for (std::size_t root = 0; root < root_count; ++root) {
    for (const char* const spelling : {canonical[root], as_given[root]}) {
      const std::size_t size = std::strlen(spelling);
      if (std::strncmp(path, spelling, size) != 0) continue;
      if (path[size] == '\0') return Name{root, path + size};
      if (path[size] == '/') return Name{root, path + size + 1};
    }
  }
  return std::nullopt;
}

void add_root(const char* path) {
  Path absolute;
  if (*path == '\0' || !make_absolute(AT_FDCWD, path, absolute)) return;
  const char* const given = ::strdup(absolute.data());
  const char* const resolved = ::realpath(path, nullptr);
  if (resolved == nullptr) {
    ::dprintf(STDERR_FILENO, "forebay: warning: %s: cannot open %s: %m; check the path\n",
              kDataVariable, path);
  }
  if (given == nullptr) return;
  as_given[root_count] = given;
  canonical[root_count++] = resolved != nullptr ? resolved : given;
}

}  // namespace

std::span<const char* const> set_roots(const char* list) {
  const std::size_t most = std::strlen(list) / 2 + 1;
  as_given = static_cast<const char**>(std::calloc(2 * most, sizeof(char*)));
  if (as_given == nullptr) return {};
  canonical = as_given + most;

  Path path;
  for (std::size_t size = 0; size < path.size(); ++list) {
    if (*list == ':' || *list == '\0') {
      path[size] = '\0';
      add_root(path.data());
      size = 0;
      if (*list == '\0') break;
      continue;
    }
    if (*list == '\\' && (list[1] == ':' || list[1] == '\\')) ++list;
    path[size++] = *list;
  }
  return {canonical, root_count};
}

std::optional<Name> name_as_spelt(int directory, const char* path, Path& buffer) {
  return make_absolute(directory, path, buffer) ? name_of(buffer.data()) : std::nullopt;
}

std::optional<Name> name_as_opened(int fd, Path& buffer) {
  return read_link_of(fd, buffer) ? name_of(buffer.data()) : std::nullopt;
}

}  // namespace forebay::preload
