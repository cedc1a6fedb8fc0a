#include "formats/index.hpp"

#include <fmt/core.h>

#include "base/checksum.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

constexpr std::array<char, 8> kMagic{'F', 'B', 'Y', 'I', 'N', 'D', 'E', 'X'};
constexpr std::uint32_t kVersion = 1;
constexpr std::size_t kChecksumBytes = sizeof(std::uint64_t);

std::uint8_t width_for(std::uint64_t largest) {
  return static_cast<std::uint8_t>(divide_up(std::bit_width(largest | 1U), 8));
}

}  // namespace

std::uint64_t Index::Header::image_bytes() const {
  return sizeof(Header) + records * (extent_width() + id_width) + attachment_bytes + kChecksumBytes;
}

std::optional<Index> Index::open(std::span<const std::byte> image, std::uint64_t key) {
  if (image.size() < sizeof(Header) + kChecksumBytes) return std::nullopt;
  const auto body = image.first(image.size() - kChecksumBytes);
  Index index;
  const Header& header = index.header_;
  std::memcpy(&index.header_, image.data(), sizeof(Header));
  if (header.magic != kMagic || header.version != kVersion || header.key != key ||
      header.image_bytes() != image.size() || load(&*body.end(), 8) != checksum(body)) {
    return std::nullopt;
  }
  index.extents_ = image.data() + sizeof(Header);
  index.ids_ = index.extents_ + header.records * header.extent_width();
  index.attachment_ = {reinterpret_cast<const char*>(index.ids_ + header.records * header.id_width),
                       header.attachment_bytes};
  return index;
}

std::optional<std::uint64_t> Index::find(Extent record) const {
  std::uint64_t first = 0;
  for (std::uint64_t size = records(); size > 1; size -= size / 2) {
    if (extent(id_at(first + size / 2)).offset < record.offset + (record.size > 0 ? 1 : 0))
      first += size / 2;
  }
  const Extent found = extent(id_at(first));
  const bool is_there =
      record.size > 0 ? found.offset == record.offset : record.offset - found.offset <= kPageBytes;
  if (!is_there || found.size != record.size) return std::nullopt;
  return id_at(first);
}

void IndexBuilder::add(std::uint64_t rank, Extent extent) {
  entries_.push_back({rank, extent});
  payload_bytes_ += extent.size;
  largest_record_bytes_ = std::max(largest_record_bytes_, extent.size);
}

void IndexBuilder::seal() {
  entries_.sort_by([](const Entry& entry) { return entry.id; });
  std::uint64_t next_id = 0;
  for (Entry& entry : entries_.items()) entry.id = next_id++;
  ends_ = {entries_.items().front().extent, entries_.items().back().extent};

  entries_.sort_by([](const Entry& entry) { return entry.extent.offset; });
  const std::span<const Entry> entries = entries_.items();
  for (std::size_t position = 1; position < entries.size(); ++position) {
    const Entry& before = entries[position - 1];
    const Entry& entry = entries[position];
    in_file_order_ &= before.id < entry.id;
    if (entry.extent.offset < std::max(before.extent.end(), before.extent.offset + 1)) {
      throw DataError(fmt::format(
          "{}: records {} and {} overlap at offset {}; the file is damaged: restore it from a copy",
          source_.name(), before.id, entry.id, entry.extent.offset));
    }
  }
}

Index::Header IndexBuilder::header(std::uint64_t key, std::string_view attachment) const {
  return {.magic = kMagic,
          .version = kVersion,
          .offset_width = width_for(source_.size()),
          .size_width = width_for(largest_record_bytes_),
          .id_width = in_file_order_ ? std::uint8_t{0} : width_for(records()),
          .reserved = 0,
          .key = key,
          .records = records(),
          .payload_bytes = payload_bytes_,
          .largest_record_bytes = largest_record_bytes_,
          .attachment_bytes = attachment.size()};
}

std::uint64_t IndexBuilder::image_bytes(std::string_view attachment) const {
  return header(0, attachment).image_bytes();
}

void IndexBuilder::write(std::span<std::byte> image, std::uint64_t key,
                         std::string_view attachment) const {
  const Index::Header head = header(key, attachment);
  std::memcpy(image.data(), &head, sizeof head);
  std::byte* const extents = image.data() + sizeof head;
  std::byte* next = extents + records() * head.extent_width();
  for (const Entry& entry : entries_.items()) {
    std::byte* const extent = extents + entry.id * head.extent_width();
    std::memcpy(extent, &entry.extent.offset, head.offset_width);
    std::memcpy(extent + head.offset_width, &entry.extent.size, head.size_width);
    std::memcpy(next, &entry.id, head.id_width);
    next += head.id_width;
  }
  next =
      std::copy_n(reinterpret_cast<const std::byte*>(attachment.data()), attachment.size(), next);
  const std::uint64_t sum = checksum(image.first(image.size() - kChecksumBytes));
  std::memcpy(next, &sum, sizeof sum);
}

}  // namespace forebay
