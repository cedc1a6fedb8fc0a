#include "formats/index/index.hpp"

#include "base/checksum.hpp"
#include "base/copy.hpp"
#include "base/text.hpp"
#include "formats/index/index_builder.hpp"

namespace forebay {
namespace {

// Leaves room to add to an offset without overflow.
constexpr std::uint64_t kFarthestOffset = std::uint64_t{1} << 62U;

// A checksum shows only that an image is as it was written. These two check that its ids and
// offsets are safe to use.
bool are_entries_in_order(const Index& index) {
  std::uint64_t end = 0;
  for (std::uint64_t position = 0; position < index.records(); ++position) {
    const std::uint64_t id = index.id_at(Position{position});
    if (id >= index.records()) return false;
    const Extent record = index.extent(RecordId{id});
    if (record.offset < end || record.offset > kFarthestOffset ||
        record.size > index.largest_record_bytes())
      return false;
    end = record.end();
    if ((position + 1) % kItemsBetweenDrops == 0) index.drop_pages();
  }
  return true;
}

bool are_runs_in_order(const Index& index, std::span<const Index::Run> runs) {
  const std::uint64_t row_bytes = index.largest_record_bytes();
  if (runs[0].first_id != 0 || row_bytes == 0 || index.records() > kFarthestOffset / row_bytes)
    return false;
  for (std::uint64_t run = 0, end = 0; run < runs.size(); ++run) {
    const auto [first_id, offset] = runs[run];
    const std::uint64_t end_id = run + 1 < runs.size() ? runs[run + 1].first_id : index.records();
    if (end_id <= first_id || offset < end || offset > kFarthestOffset) return false;
    end = offset + (end_id - first_id) * row_bytes;
  }
  return true;
}

}  // namespace

std::uint64_t Index::Header::image_bytes() const {
  return sizeof(Header) + runs * sizeof(Run) + records * (extent_width() + id_width) +
         attachment_bytes + kChecksumBytes;
}

std::uint64_t Index::checksum_of(std::span<const std::byte> image, const DropPages& drop_pages) {
  RunningChecksum sum;
  for (auto rest = image.first(image.size() - kChecksumBytes); !rest.empty(); drop_pages()) {
    const auto piece = rest.first(std::min<std::size_t>(rest.size(), 4 * kMiB));
    sum.add(piece);
    rest = rest.subspan(piece.size());
  }
  return sum.value();
}

std::optional<Index> Index::open(std::span<const std::byte> image, std::uint64_t key,
                                 DropPages drop_pages) {
  if (image.size() < sizeof(Header) + kChecksumBytes) return std::nullopt;
  Index index;
  const Header& header = index.header_;
  std::memcpy(&index.header_, image.data(), sizeof(Header));
  // Bounds the header's counts first, since image_bytes() could overflow.
  const auto is_possible = [&](const Header& head) {
    const auto is_width = [&](unsigned width) {
      return head.runs > 0 ? width == 0 : width >= 1 && width <= 8;
    };
    return is_width(head.offset_width) && is_width(head.size_width) &&
           (head.id_width == 0 || is_width(head.id_width)) && head.records > 0 &&
           head.records <= (head.runs > 0 ? kFarthestOffset : image.size()) &&
           head.runs <= image.size() && head.attachment_bytes <= image.size() &&
           head.largest_record_bytes <= IndexBuilder::kLargestRecordBytes;
  };
  if (header.magic != Header::kMagic || header.version != kVersion || header.key != key ||
      !is_possible(header) || header.image_bytes() != image.size() ||
      load(image.last(kChecksumBytes).data(), kChecksumBytes) != checksum_of(image, drop_pages)) {
    return std::nullopt;
  }
  index.runs_ = {reinterpret_cast<const Run*>(image.data() + sizeof(Header)), header.runs};
  index.extents_ = image.data() + sizeof(Header) + index.runs_.size_bytes();
  index.ids_ = index.extents_ + header.records * header.extent_width();
  index.attachment_ = {reinterpret_cast<const char*>(index.ids_ + header.records * header.id_width),
                       header.attachment_bytes};
  index.drop_pages_ = std::move(drop_pages);
  if (!(index.runs_.empty() ? are_entries_in_order(index) : are_runs_in_order(index, index.runs_)))
    return std::nullopt;
  return index;
}

std::string_view Index::attachment_in(std::span<const std::byte> image) {
  Header header{};
  if (image.size() < sizeof header + kChecksumBytes) return {};
  std::memcpy(&header, image.data(), sizeof header);
  const auto body = image.first(image.size() - kChecksumBytes);
  if (header.version != kVersion || header.attachment_bytes > body.size()) return {};
  return as_text(body.last(header.attachment_bytes));
}

void Index::copy(std::span<const std::byte> image, std::uint64_t key, std::string_view more,
                 std::span<std::byte> into) {
  Header header{};
  std::memcpy(&header, image.data(), sizeof header);
  header.key = key;
  header.attachment_bytes += more.size();
  std::byte* const end = copy_bytes(
      as_bytes(more), copy_bytes(image.first(image.size() - kChecksumBytes), into.data()));
  std::memcpy(into.data(), &header, sizeof header);
  const std::uint64_t sum = checksum_of(into, [] {});
  std::memcpy(end, &sum, sizeof sum);
}

Position Index::position_at(std::uint64_t offset) const {
  std::uint64_t first = 0;
  for (std::uint64_t size = records(); size > 1; size -= size / 2) {
    if (extent_at(Position{first + size / 2}).offset <= offset) first += size / 2;
  }
  return Position{first};
}

std::optional<RecordId> Index::find(Extent record) const {
  const Position position = position_at(left_after(record.offset, record.size > 0 ? 0 : 1));
  const Extent found = extent_at(position);
  const bool is_there =
      record.size > 0 ? found.offset == record.offset : record.offset - found.offset <= kPageBytes;
  if (!is_there || found.size != record.size) return std::nullopt;
  return id_at(position);
}

}  // namespace forebay
