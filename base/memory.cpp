#include "base/memory.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <optional>
#include <vector>

#include "base/posix.hpp"
#include "base/units.hpp"

namespace forebay {
namespace {

// The number after the first `label` in one of the kernel's files.
std::optional<std::uint64_t> figure_in(const std::string& file, std::string_view label) {
  const std::string text = read_start(file);
  const std::size_t found = text.find(label);
  if (found == std::string::npos) return std::nullopt;
  const std::size_t start =
      std::min(text.find_first_not_of(' ', found + label.size()), text.size());
  std::uint64_t figure = 0;
  const auto parsed = std::from_chars(text.data() + start, text.data() + text.size(), figure);
  return parsed.ec == std::errc{} ? std::optional(figure) : std::nullopt;
}

}  // namespace

std::span<std::byte> whole_pages(std::span<const std::byte> range) {
  const std::uint64_t before = reinterpret_cast<std::uintptr_t>(range.data()) % ::getpagesize();
  return {const_cast<std::byte*>(range.data()) - before,
          round_up(before + range.size(), ::getpagesize())};
}

std::uint64_t absent_bytes(std::span<std::byte> pages) {
  std::vector<unsigned char> states(divide_up(pages.size(), ::getpagesize()));
  if (::mincore(pages.data(), pages.size(), states.data()) != 0) return pages.size();
  return std::ranges::count_if(states, [](auto state) { return (state & 1U) == 0; }) *
         ::getpagesize();
}

std::uint64_t free_bytes_on_node(unsigned node) {
  const std::string file = fmt::format("/sys/devices/system/node/node{}/meminfo", node);
  return figure_in(file, "MemFree:").value_or(0) * kKiB;
}

std::uint64_t available_memory_bytes() {
  std::uint64_t bytes = figure_in("/proc/meminfo", "MemAvailable:").value_or(0) * kKiB;
  const std::string groups = read_start("/proc/self/cgroup");
  const std::size_t line = groups.find("0::/");
  if (line == std::string::npos) return bytes;
  std::filesystem::path group = groups.substr(line + 3, groups.find('\n', line) - line - 3);
  for (;; group = group.parent_path()) {
    const std::string files = "/sys/fs/cgroup" + group.string() + "/memory.";
    if (const auto limit = figure_in(files + "max", ""))
      bytes = std::min(bytes, left_after(*limit, figure_in(files + "stat", "anon ").value_or(0)));
    if (!group.has_relative_path()) return bytes;
  }
}

}  // namespace forebay
