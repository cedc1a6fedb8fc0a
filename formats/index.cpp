#include "formats/index.hpp"

#include "base/checksum.hpp"

namespace forebay {

std::uint64_t Index::Header::image_bytes() const {
  return sizeof(Header) + runs * sizeof(Run) + records * (extent_width() + id_width) +
         attachment_bytes + kChecksumBytes;
}

std::uint64_t Index::checksum_of(std::span<const std::byte> image, const Shed& shed) {
  RunningChecksum sum;
  for (auto rest = image.first(image.size() - kChecksumBytes); !rest.empty(); shed()) {
    const auto piece = rest.first(std::min<std::size_t>(rest.size(), 4 * kMiB));
    sum.add(piece);
    rest = rest.subspan(piece.size());
  }
  return sum.value();
}

std::optional<Index> Index::open(std::span<const std::byte> image, std::uint64_t key, Shed shed) {
  if (image.size() < sizeof(Header) + kChecksumBytes) return std::nullopt;
  Index index;
  const Header& header = index.header_;
  std::memcpy(&index.header_, image.data(), sizeof(Header));
  if (header.magic != Header::kMagic || header.version != Header::kVersion || header.key != key ||
      header.image_bytes() != image.size() ||
      load(image.last(kChecksumBytes).data(), kChecksumBytes) != checksum_of(image, shed)) {
    return std::nullopt;
  }
  index.runs_ = {reinterpret_cast<const Run*>(image.data() + sizeof(Header)), header.runs};
  index.extents_ = image.data() + sizeof(Header) + index.runs_.size_bytes();
  index.ids_ = index.extents_ + header.records * header.extent_width();
  index.attachment_ = {reinterpret_cast<const char*>(index.ids_ + header.records * header.id_width),
                       header.attachment_bytes};
  index.shed_ = std::move(shed);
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

}  // namespace forebay
