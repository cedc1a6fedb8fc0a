#include "runtime/dataset/original.hpp"

#include <fmt/core.h>

#include "base/checksum.hpp"
#include "io/extent_reader.hpp"

namespace forebay {
namespace {

// `tar -r` may append members within the 10 KiB that pad an archive.
constexpr std::uint64_t kTailBytes = 12 * kKiB;

std::uint64_t hash_of_samples(const FileSet& files, std::size_t file, std::uint64_t seed,
                              std::uint64_t& bytes_read) {
  const Extent whole = files.extent(file);
  const std::uint64_t pages = std::clamp<std::uint64_t>(whole.size / (4 * kMiB), 1, 16);
  std::uint64_t hash = checksum(std::to_string(whole.size), seed);
  ExtentReader reader(files.source(), 4 * (pages * kPageBytes + kTailBytes));
  reader.read(
      pages + 1,
      [&](std::uint64_t i) {
        const std::uint64_t offset =
            i < pages ? round_down(whole.size / pages * i) : left_after(whole.size, kTailBytes);
        return Extent{whole.offset + offset,
                      std::min(i < pages ? kPageBytes : kTailBytes, whole.size - offset)};
      },
      [&](std::uint64_t /*i*/, Bytes sample) { hash = checksum(sample, hash); });
  bytes_read += reader.bytes_read();
  return hash;
}

}  // namespace

Original::Original(const IndexDirectory& directory, const Format& format, std::size_t file,
                   std::uint64_t settings, std::uint64_t& bytes_read)
    : directory_(directory),
      checks_framing_(format.checks_framing()),
      own_{checksum(format.files().canonical_path(file)), format.files().stamp(file).inode,
           format.files().stamp(file).version_of_content()},
      pointer_name_(fmt::format("{:016x}.original",
                                hash_of_samples(format.files(), file, settings, bytes_read))) {}

std::optional<std::string> Original::find() const {
  std::optional<std::string> index_name;
  directory_.load(pointer_name_, [&](const Mapping& pointer) {
    if (pointer.size() <= sizeof(Facts)) return false;
    const auto original = load<Facts>(pointer.data());
    const std::string_view name = as_text(pointer.bytes().subspan(sizeof(Facts)));
    if (name.find('/') != std::string_view::npos) return false;
    const bool has_version = own_.version == original.version;
    if (own_.path == original.path ? has_version && own_.inode != original.inode
                                   : has_version || checks_framing_)
      index_name = name;
    return true;
  });
  return index_name;
}

void Original::publish(const std::string& index_name) const {
  const std::string pointer = std::string(as_text(std::as_bytes(std::span(&own_, 1)))) + index_name;
  directory_.store(pointer_name_, as_bytes(pointer));
}

}  // namespace forebay
