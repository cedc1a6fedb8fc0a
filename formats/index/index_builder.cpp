#include "formats/index/index_builder.hpp"

#include <fmt/core.h>

#include "base/copy.hpp"
#include "base/text.hpp"
#include "forebay/error.hpp"

namespace forebay {

void IndexBuilder::add(std::uint64_t ordinal, Extent extent, std::uint64_t payload_bytes) {
  unsorted_.push_back({ordinal, extent});
  count(extent.size, payload_bytes, 1);
}

void IndexBuilder::append_rows(Extent first, std::uint64_t rows) {
  runs_.push_back({totals_.records, first.offset});
  count(first.size, first.size, rows);
}

void IndexBuilder::seal() {
  if (unsorted_.size() > 0) return sort_records();
  ends_ = {extent_at(0), extent_at(totals_.records - 1)};
}

void IndexBuilder::sort_records() {
  unsorted_.sort_by([](const Unsorted& entry) { return entry.id; });
  std::uint64_t next_id = 0;
  for (Unsorted& entry : unsorted_.items()) entry.id = next_id++;
  ends_ = {unsorted_.items().front().extent, unsorted_.items().back().extent};

  unsorted_.sort_by([](const Unsorted& entry) { return entry.extent.offset; });
  const Unsorted* before = nullptr;
  for (const Unsorted& entry : unsorted_.items()) {
    if (before != nullptr &&
        entry.extent.offset < std::max(before->extent.end(), before->extent.offset + 1)) {
      throw DataError(fmt::format(
          "{}: records {} and {} overlap at offset {}; the file is damaged: restore it from a copy",
          source_.name(), before->id, entry.id, entry.extent.offset));
    }
    in_file_order_ &= entry.id == extents_.size();
    extents_.push_back(PackedExtent::of(entry.extent));
    before = &entry;
  }
}

Index::Header IndexBuilder::header(std::uint64_t key, std::string_view attachment) const {
  const auto width_for = [](bool is_needed, std::uint64_t largest) {
    return static_cast<std::uint8_t>(is_needed ? divide_up(std::bit_width(largest | 1U), 8) : 0);
  };
  return {.magic = Index::Header::kMagic,
          .version = Index::kVersion,
          .offset_width = width_for(runs_.size() == 0, source_.size()),
          .size_width = width_for(runs_.size() == 0, totals_.largest_record_bytes),
          .id_width = width_for(!in_file_order_, totals_.records),
          .reserved = 0,
          .key = key,
          .records = totals_.records,
          .runs = runs_.size(),
          .payload_bytes = totals_.payload_bytes,
          .stored_bytes = totals_.stored_bytes,
          .largest_record_bytes = totals_.largest_record_bytes,
          .attachment_bytes = attachment.size()};
}

std::uint64_t IndexBuilder::image_bytes(std::string_view attachment) const {
  return header(0, attachment).image_bytes();
}

void IndexBuilder::write(std::span<std::byte> image, std::uint64_t key, std::string_view attachment,
                         const Index::DropPages& drop_pages) const {
  const Index::Header head = header(key, attachment);
  std::memcpy(image.data(), &head, sizeof head);
  std::byte* const extents = copy_bytes(std::as_bytes(runs_.items()), image.data() + sizeof head);
  std::byte* next = extents + totals_.records * head.extent_width();
  for (std::uint64_t position = 0; position < extents_.size(); ++position) {
    const std::uint64_t id = in_file_order_ ? position : unsorted_.items()[position].id;
    const Extent extent = extents_.items()[position].unpack();
    std::byte* const entry = extents + id * head.extent_width();
    std::memcpy(entry, &extent.offset, head.offset_width);
    std::memcpy(entry + head.offset_width, &extent.size, head.size_width);
    if (!in_file_order_) std::memcpy(next, &id, head.id_width);
    next += head.id_width;
    if ((position + 1) % kItemsBetweenDrops == 0) {
      extents_.drop_pages();
      unsorted_.drop_pages();
      drop_pages();
    }
  }
  next = copy_bytes(as_bytes(attachment), next);
  const std::uint64_t sum = Index::checksum_of(image, drop_pages);
  std::memcpy(next, &sum, sizeof sum);
}

}  // namespace forebay
