#include "formats/survey/landmarks.hpp"

#include <fmt/core.h>

#include "base/checksum.hpp"

namespace forebay {
namespace {

constexpr std::uint64_t kMostLandmarks = 16;
// For a record whose place is an offset of the source, since it has no file.
constexpr std::uint64_t kNoFile = 0;

bool are_records_in_files(const Format& format) {
  return &format.source() == &format.files().source();
}

// A table's rows have no offsets, and a subset of more records would be another subset.
bool has_landmarks(const Format& format) {
  return format.frame_decoder() == nullptr && !format.is_view();
}

// The file with this checksum of its name. A lone file may have been renamed.
Extent file_named(const Format& format, std::uint64_t name) {
  const FileSet& files = format.files();
  if (name == kNoFile || files.size() == 1) return {0, format.source().size()};
  for (std::size_t file = 0; are_records_in_files(format) && file < files.size(); ++file) {
    if (checksum(files.relative_name(file)) == name) return files.extent(file);
  }
  return {};
}

}  // namespace

void add_landmark(const Format& format, std::uint64_t offset, Bytes start, std::string& landmarks) {
  if (!has_landmarks(format)) return;
  std::uint64_t name = kNoFile;
  if (are_records_in_files(format)) {
    const std::size_t file = format.files().file_at(offset);
    name = checksum(format.files().relative_name(file));
    start =
        start.first(std::min(start.size(), left_after(format.files().extent(file).end(), offset)));
    offset -= format.files().extent(file).offset;
  }
  start = start.first(std::min(start.size(), kPageBytes));
  landmarks += fmt::format("{}{:x} {:x} {:x} {:x}", landmarks.empty() ? "" : " ", name, offset,
                           start.size(), checksum(start));
}

bool has_most_landmarks(const Format& format, std::string_view landmarks) {
  if (!has_landmarks(format)) return false;
  ExtentReader reader(format.source(), ExtentReader::buffer_bytes_for(kPageBytes));
  std::uint64_t count = 0;
  std::uint64_t found = 0;
  for (; !landmarks.empty() && count < kMostLandmarks; ++count) {
    std::array<std::uint64_t, 4> numbers{};
    for (std::uint64_t& number : numbers) {
      const auto parsed = integer_in<std::uint64_t>(take_until(landmarks, ' '), 16);
      if (!parsed) return false;
      number = *parsed;
    }
    const auto [name, offset, size, sum] = numbers;
    const Extent file = file_named(format, name);
    if (offset >= file.size || size > std::min(kPageBytes, file.size - offset)) continue;
    found += checksum(reader.copy({file.offset + offset, size})) == sum ? 1 : 0;
  }
  return 2 * found > count;
}

}  // namespace forebay
