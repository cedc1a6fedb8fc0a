#include "formats/survey/class_table.hpp"

#include <fmt/core.h>

#include "base/checksum.hpp"
#include "base/copy.hpp"
#include "forebay/error.hpp"
#include "formats/fields/label.hpp"
#include "io/extent_reader.hpp"

namespace forebay {
namespace {

// Throws BadRecord.
std::int64_t class_of(const FieldCatcher& label) {
  if (const std::optional<std::int64_t> whole = label.whole()) return *whole;
  const std::size_t values = label.value().size() / size_of(label.type());
  throw BadRecord(values == 1 ? fmt::format("its label is {}, which is no class",
                                            load_real(label.type(), label.value().data()))
                              : fmt::format("its label has {} values", values),
                  "the balanced order needs one whole number: name another `label`");
}

}  // namespace

std::uint64_t ClassTable::Header::image_bytes() const {
  return sizeof(Header) + classes * sizeof(Class) + records * sizeof(std::uint32_t) +
         kChecksumBytes;
}

std::optional<ClassTable> ClassTable::open(Bytes image, std::uint64_t key,
                                           Index::DropPages drop_pages) {
  if (image.size() < Header{}.image_bytes()) return std::nullopt;
  const auto header = load<Header>(image.data());
  if (header.magic != Header::kMagic || header.version != Header{}.version || header.key != key ||
      std::max(header.classes, header.records) > image.size() ||
      header.image_bytes() != image.size() ||
      load<std::uint64_t>(image.last(kChecksumBytes).data()) !=
          Index::checksum_of(image, drop_pages)) {
    return std::nullopt;
  }
  ClassTable table;
  table.classes_ = {reinterpret_cast<const Class*>(image.data() + sizeof(Header)), header.classes};
  table.positions_ = {reinterpret_cast<const std::uint32_t*>(std::to_address(table.classes_.end())),
                      header.records};
  table.digest_ = header.digest;
  table.drop_pages_ = std::move(drop_pages);
  std::uint64_t next = 0;
  for (const Class& each : table.classes_) {
    if (each.end <= next || each.end > header.records) return std::nullopt;
    while (++next < each.end) {
      if (table.positions_[next] <= table.positions_[next - 1]) return std::nullopt;
      if (next % kItemsBetweenDrops == 0) table.drop_pages();
    }
    table.last_position_ = std::max(table.last_position_, table.positions_[next - 1]);
  }
  if (next == 0 || next != header.records) return std::nullopt;
  table.drop_pages();
  return table;
}

LabelScan::LabelScan(const Subject& subject, const Options& options, Notes& notes) {
  const Index& index = subject.index;
  const Format& format = subject.format;
  if (index.records() >= kNoClass) {
    throw DataError(
        fmt::format("{}: its {} records are past the balanced order's limit of 2^32; split it",
                    format.files().name(), index.records()));
  }
  if (subject.label == "label" && format.listed_label(index.extent(RecordId{}).offset)) {
    for (std::uint64_t position = 0; position < index.records(); ++position) {
      const std::uint64_t offset = index.extent_at(Position{position}).offset;
      try {
        add(subject.numbering.number_of(format.listed_label(offset).value_or(0)), format);
      } catch (const BadRecord& bad) {
        throw DataError(
            describe_bad_record(format, index.id_at(Position{position}), offset, bad.what()));
      }
    }
  } else {
    read_labels(subject, options, notes);
  }
}

void LabelScan::read_labels(const Subject& subject, const Options& options, Notes& notes) {
  const Index& index = subject.index;
  const Source& source = subject.format.source();
  const auto reader = subject.format.open_records(
      std::max(ExtentReader::buffer_bytes_for(index.largest_record_bytes()),
               std::min(options.dram.bytes / 2, source.read_ahead_bytes())),
      subject.label);
  FieldCatcher label(find_field(subject.decoder.fields(), subject.label).value_or(0));
  const auto extent_at = [&](std::uint64_t position) {
    return index.extent_at(Position{position});
  };
  std::string first_trouble;
  reader->read(index.records(), extent_at, [&](std::uint64_t position, Bytes bytes) {
    const std::uint64_t offset = extent_at(position).offset;
    try {
      subject.decoder.decode({bytes, offset}, label);
      add(class_of(label), subject.format);
    } catch (const BadRecord& bad) {
      if (options.on_error == OnError::fail)
        fail_on_bad_record(subject.format, index.id_at(Position{position}), offset, bad.what());
      if (first_trouble.empty())
        first_trouble = describe_bad_record(subject.format, index.id_at(Position{position}), offset,
                                            bad.what());
      by_position_.push_back(kNoClass);
    }
    if (position % 64 == 0) notes.progress("finding the labels", position, index.records());
    if ((position + 1) % kItemsBetweenDrops == 0) index.drop_pages();
  });
  bytes_read_ = reader->bytes_read();
  if (header_.records == 0) throw DataError(first_trouble);
  if (!first_trouble.empty())
    notes.warn("skipping records without a class, such as " + first_trouble);
}

void LabelScan::add(std::int64_t label, const Format& format) {
  const auto [known, is_new] = numbers_.emplace(label, header_.classes);
  if (is_new && ++header_.classes > ClassTable::kMostClasses) {
    throw DataError(fmt::format(
        "{}: its label has over {} values, which is the limit for classes; name another `label`",
        format.files().name(), ClassTable::kMostClasses));
  }
  counts_.resize(header_.classes);
  ++counts_[known->second];
  ++header_.records;
  header_.digest = checksum(std::as_bytes(std::span(&label, 1)), header_.digest);
  by_position_.push_back(known->second);
}

void LabelScan::write(std::span<std::byte> image, std::uint64_t key,
                      const Index::DropPages& drop_pages) const {
  std::byte* next = image.data();
  const auto put = [&](const auto& item) {
    next = copy_bytes(std::as_bytes(std::span(&item, 1)), next);
  };
  ClassTable::Header header = header_;
  header.key = key;
  put(header);

  std::vector<std::pair<std::int64_t, std::uint32_t>> by_label(numbers_.begin(), numbers_.end());
  std::ranges::sort(by_label);
  std::vector<std::uint64_t> places(by_label.size());
  for (std::uint64_t end = 0; const auto& [label, number] : by_label) {
    places[number] = std::exchange(end, end + counts_[number]);
    put(ClassTable::Class{label, end});
  }
  std::byte* const positions = next;
  for (std::uint32_t position = 0; position < by_position_.size(); ++position) {
    if (const std::uint32_t number = by_position_.items()[position]; number != kNoClass)
      std::memcpy(positions + places[number]++ * sizeof position, &position, sizeof position);
    if ((position + 1) % kItemsBetweenDrops != 0) continue;
    by_position_.drop_pages();
    drop_pages();
  }
  next = image.last(kChecksumBytes).data();
  put(Index::checksum_of(image, drop_pages));
}

}  // namespace forebay
