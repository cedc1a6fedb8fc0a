#include "formats/listing.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/checksum.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

namespace fs = std::filesystem;

constexpr std::array<char, 8> kMagic{'F', 'B', 'Y', 'F', 'I', 'L', 'E', 'S'};
constexpr std::uint64_t kVersion = 1;
constexpr std::uint64_t kChecksumBytes = 8;

// The order of a walk that sorts each directory: "a/z" comes before "a.b".
bool comes_before(std::string_view a, std::string_view b) {
  const auto rank = [](char letter) {
    return letter == '/' ? 0 : static_cast<unsigned char>(letter);
  };
  return std::ranges::lexicographical_compare(a, b, {}, rank, rank);
}

struct Walk {
  const fs::path& root;
  const Listing::Excluded& excluded;
  Notes& notes;
  ScratchArray<Listing::File> files{};
  ScratchArray<char> names{};
  std::uint64_t size_bytes = 0;
  std::uint64_t digest = 0;
  std::vector<std::pair<dev_t, ino_t>> ancestors{};

  // NOLINTNEXTLINE(misc-no-recursion): no deeper than a path can be long.
  void visit(const std::string& name) {
    const fs::path path = name.empty() ? root : root / name;
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0 || (!name.empty() && excluded(path))) return;
    if (S_ISREG(status.st_mode)) {
      const bool readable = ::faccessat(AT_FDCWD, path.c_str(), R_OK, AT_EACCESS) == 0;
      if (readable && status.st_size > 0) add(name, FileStamp::of(status));
      return;
    }
    const std::pair self(status.st_dev, status.st_ino);
    if (!S_ISDIR(status.st_mode) || std::ranges::count(ancestors, self) > 0) return;

    std::vector<std::string> children;
    std::error_code unreadable;  // What is not listed is read from the source.
    for (fs::directory_iterator entry(path, unreadable); entry != fs::directory_iterator();
         entry.increment(unreadable)) {
      children.push_back(entry->path().filename().string());
    }
    std::ranges::sort(children, comes_before);
    ancestors.push_back(self);
    const std::string prefix = name.empty() ? "" : name + '/';
    for (const std::string& child : children) visit(prefix + child);
    ancestors.pop_back();
  }

  void add(std::string_view name, const FileStamp& stamp) {
    if (files.size() == Listing::kMostFiles) {
      throw DataError(
          fmt::format("{}: it holds over {} files; name the folders that the program reads",
                      root.string(), Listing::kMostFiles));
    }
    for (const char letter : name) names.push_back(letter);
    files.push_back({size_bytes, stamp, names.size()});
    size_bytes += round_up(stamp.size);
    // Not the inode, which some file systems number anew at each mount.
    digest = checksum(
        fmt::format("{} {} {} {}", stamp.size, stamp.modified_ns, stamp.changed_ns, name), digest);
    notes.progress("listing", files.size(), 0);
  }
};

}  // namespace

Listing Listing::walk(const fs::path& root, const Excluded& excluded, Notes& notes) {
  const std::int64_t made_ns = wall_clock_ns();
  Walk walk{root, excluded, notes};
  walk.visit("");

  const Header header{kMagic, kVersion, made_ns, walk.digest, walk.size_bytes, walk.files.size()};
  const std::array<std::span<const std::byte>, 3> parts{std::as_bytes(std::span(&header, 1)),
                                                        std::as_bytes(walk.files.items()),
                                                        std::as_bytes(walk.names.items())};
  const std::uint64_t body_bytes = parts[0].size() + parts[1].size() + parts[2].size();
  Mapping image = map_scratch(body_bytes + kChecksumBytes);
  std::byte* next = image.data();
  for (const auto part : parts) next = std::ranges::copy(part, next).out;
  const std::uint64_t sum = checksum(image.bytes().first(body_bytes));
  std::memcpy(next, &sum, sizeof sum);
  return Listing(std::move(image));
}

std::optional<Listing> Listing::open(Mapping image) {
  if (image.size() < sizeof(Header) + kChecksumBytes) return std::nullopt;
  Listing listing(std::move(image));
  const auto body = listing.image().first(listing.image().size() - kChecksumBytes);
  std::uint64_t sum = 0;
  std::memcpy(&sum, body.data() + body.size(), sizeof sum);
  if (listing.header().magic != kMagic || listing.header().version != kVersion ||
      sum != checksum(body)) {
    return std::nullopt;
  }
  return listing;
}

std::string_view Listing::name(const File& file) const {
  const std::span<const File> all = files();
  const std::uint64_t start = &file == all.data() ? 0 : (&file - 1)->name_end;
  return {reinterpret_cast<const char*>(all.data() + all.size()) + start, file.name_end - start};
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
