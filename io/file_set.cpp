#include "io/file_set.hpp"

#include <filesystem>

#include "base/text.hpp"
#include "base/url.hpp"
#include "forebay/error.hpp"
#include "io/extent_reader.hpp"
#include "io/joined_source.hpp"

namespace forebay {
namespace {

Listing listing_of(const Source& source) {
  Listing::Builder listing(source.name());
  listing.add("", FileStamp::of_object(source.size(), ""));
  return listing.finish();
}

template <class NameOf>
Listing listing_of(const FileSet& all, std::span<const std::size_t> files, NameOf name_of) {
  Listing::Builder listing(all.name());
  for (std::size_t place = 0; place < files.size(); ++place)
    listing.add(name_of(place), all.stamp(files[place]));
  Listing selected = listing.finish();
  if (selected.size_bytes() == 0)
    throw DataError(all.name() + ": all of its files are empty; copy or write the dataset again");
  return selected;
}

}  // namespace

FileSet::FileSet(std::string name, std::shared_ptr<const Store> store, std::string root,
                 Listing listing)
    : name_(std::move(name)),
      store_(std::move(store)),
      root_(std::move(root)),
      canonical_root_(store_->canonical(root_)),
      listing_(std::make_shared<Listing>(std::move(listing))),
      source_(store_->open(root_, listing_)) {}

FileSet::FileSet(std::string name, std::shared_ptr<const Source> source, std::string root,
                 Listing listing, std::set<std::size_t> cut_files)
    : name_(std::move(name)),
      root_(std::move(root)),
      listing_(std::make_shared<Listing>(std::move(listing))),
      source_(std::move(source)),
      cut_files_(std::move(cut_files)) {}

FileSet::FileSet(const std::shared_ptr<const Source>& source)
    : FileSet(source->name(), source, source->name(), listing_of(*source)) {}

std::string FileSet::full_name() const {
  if (is_url(name_)) return name_;
  std::error_code unknown;
  return std::filesystem::absolute(name_, unknown).lexically_normal();
}

std::string FileSet::pattern() const {
  const std::size_t special = name_.find_first_of("*?[{");
  return special == std::string::npos ? "" : name_.substr(name_.rfind('/', special) + 1);
}

std::uint64_t FileSet::key(std::size_t file) const {
  return store_ ? stamp(file).key_at(canonical_path(file)) : 0;
}

std::string FileSet::canonical_path(std::size_t file) const {
  return join_path(canonical_root_, relative_name(file));
}

Place FileSet::place_of(std::uint64_t offset) const {
  const std::size_t file = file_at(offset);
  return {path(file), offset - extent(file).offset};
}

std::string FileSet::read(std::size_t file, std::uint64_t offset, std::uint64_t size) const {
  const Extent whole = extent(file);
  size = std::min(size, left_after(whole.size, offset));
  if (size == 0) return "";
  return std::string(as_text(ExtentReader(*source_, ExtentReader::buffer_bytes_for(size))
                                 .copy({whole.offset + offset, size})));
}

void FileSet::read_heads(
    const std::function<void(std::size_t file, std::string_view head)>& visit) const {
  const auto head_of = [&](std::uint64_t file) {
    // An empty file at the end lies past the source.
    return extent(file).size == 0
               ? Extent{}
               : Extent{extent(file).offset, std::min(kPageBytes, extent(file).size)};
  };
  ExtentReader(*source_, kMiB).read(size(), head_of, [&](std::uint64_t file, Bytes head) {
    visit(file, as_text(head));
  });
}

FileSet FileSet::select(std::span<const std::size_t> files) const {
  if (files.size() == size() && std::ranges::is_sorted(files)) return *this;
  if (store_) {
    const auto name_of = [&](std::size_t place) { return relative_name(files[place]); };
    return {name_, store_, root_, listing_of(*this, files, name_of)};
  }
  std::vector<std::string_view> names;
  for (const std::size_t file : files) names.push_back(relative_name(file));
  return select_as(files, root_, names);
}

FileSet FileSet::select_as(std::span<const std::size_t> files, std::string root,
                           std::span<const std::string_view> names) const {
  Listing listing = listing_of(*this, files, [&](std::size_t place) { return names[place]; });
  std::vector<JoinedSource::Piece> pieces;
  for (const std::size_t file : files) pieces.push_back({source_, extent(file)});
  return {name_, std::make_shared<JoinedSource>(name_, std::move(pieces)), std::move(root),
          std::move(listing)};
}

}  // namespace forebay
