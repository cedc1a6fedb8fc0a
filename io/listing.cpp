#include "io/listing.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/checksum.hpp"
#include "base/copy.hpp"
#include "base/text.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

constexpr std::array<char, 8> kListingMagic{'F', 'B', 'Y', 'F', 'I', 'L', 'E', 'S'};
constexpr std::uint64_t kListingVersion = 2;
// Leaves room to add to an offset without overflow.
constexpr std::uint64_t kMostListedBytes = std::uint64_t{1} << 60U;

}  // namespace

FileStamp FileStamp::of(const struct stat& status) {
  const auto nanoseconds = [](timespec time) {
    // Unsigned, so that a date past 2262 wraps.
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 +
                                     time.tv_nsec);
  };
  return {status.st_ino, static_cast<std::uint64_t>(status.st_size), nanoseconds(status.st_mtim),
          nanoseconds(status.st_ctim)};
}

FileStamp FileStamp::of_object(std::uint64_t size, std::string_view etag) {
  return {0, size, 0, static_cast<std::int64_t>(checksum(etag))};
}

std::uint64_t FileStamp::key_at(std::string_view path) const {
  // Not the inode, which some file systems number anew at each mount.
  const std::array version{static_cast<std::int64_t>(size), modified_ns, changed_ns};
  return has_version() ? checksum(path, checksum(std::as_bytes(std::span(version)))) : 0;
}

bool comes_before(std::string_view a, std::string_view b) {
  const auto rank = [](char letter) {
    return letter == '/' ? 0 : static_cast<unsigned char>(letter);
  };
  return std::ranges::lexicographical_compare(a, b, {}, rank, rank);
}

std::string join_path(std::string_view root, std::string_view name) {
  if (root.empty() || name.starts_with('/')) return std::string(name);
  std::string path;
  path.reserve(root.size() + 1 + name.size());
  path.append(root).append(name.empty() || root.ends_with('/') ? "" : "/").append(name);
  return path;
}

void Listing::Builder::add(std::string_view name, const FileStamp& stamp) {
  if (files() == kMostFiles) {
    throw DataError(fmt::format(
        "{}: it holds over {} files; name fewer folders, or pack the files into tar shards", root_,
        kMostFiles));
  }
  if (stamp.size > kMostListedBytes - size_bytes_) {
    throw DataError(fmt::format(
        "{}: with {}, of {} bytes, its files are past the limit of 1024 PiB; check that size",
        root_, quote(name), stamp.size));
  }
  for (const char letter : name) names_.push_back(letter);
  files_.push_back({size_bytes_, stamp, names_.size()});
  size_bytes_ += round_up(stamp.size);
  const std::array words{stamp.size, stamp.key_at(name), checksum(name)};
  digest_ = checksum(std::as_bytes(std::span(words)), digest_);
}

Listing Listing::Builder::finish() const {
  const Header header{kListingMagic, kListingVersion, made_ns_, digest_, size_bytes_, files()};
  const std::array<std::span<const std::byte>, 3> parts{std::as_bytes(std::span(&header, 1)),
                                                        std::as_bytes(files_.items()),
                                                        std::as_bytes(names_.items())};
  const std::uint64_t body_bytes = parts[0].size() + parts[1].size() + parts[2].size();
  Mapping image = map_scratch(body_bytes + kChecksumBytes);
  std::byte* next = image.data();
  for (const auto part : parts) next = copy_bytes(part, next);
  const std::uint64_t sum = checksum(image.bytes().first(body_bytes));
  std::memcpy(next, &sum, sizeof sum);
  image.drop_pages();
  return Listing(std::move(image));
}

std::optional<Listing> Listing::open(Mapping image) {
  if (image.size() < sizeof(Header) + kChecksumBytes) return std::nullopt;
  Listing listing(std::move(image));
  const auto body = listing.image().first(listing.image().size() - kChecksumBytes);
  std::uint64_t sum = 0;
  std::memcpy(&sum, body.data() + body.size(), sizeof sum);
  if (listing.header().magic != kListingMagic || listing.header().version != kListingVersion ||
      listing.header().files > (body.size() - sizeof(Header)) / sizeof(File) ||
      sum != checksum(body)) {
    return std::nullopt;
  }
  std::uint64_t end = 0;
  std::uint64_t name_end = 0;
  for (const File& file : listing.files()) {
    if (file.start != end || file.stamp.size > kMostListedBytes - end ||
        file.name_end < std::exchange(name_end, file.name_end))
      return std::nullopt;
    end += round_up(file.stamp.size);
  }
  if (end != listing.size_bytes() ||
      name_end != body.size() - sizeof(Header) - listing.files().size_bytes())
    return std::nullopt;
  return listing;
}

const Listing::File* Listing::find(std::string_view wanted) const {
  const std::span<const File> all = files();
  const auto found = std::partition_point(
      all.begin(), all.end(), [&](const File& file) { return comes_before(name(file), wanted); });
  return found != all.end() && name(*found) == wanted ? &*found : nullptr;
}

const Listing::File& Listing::file_at(std::uint64_t offset) const {
  const std::span<const File> all = files();
  return *(std::partition_point(all.begin(), all.end(),
                                [&](const File& file) { return file.start <= offset; }) -
           1);
}

}  // namespace forebay
