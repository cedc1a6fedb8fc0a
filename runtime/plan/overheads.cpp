#include "runtime/plan/overheads.hpp"

#include <algorithm>
#include <functional>
#include <queue>

#include "formats/datum/datum.hpp"
#include "formats/index/producer.hpp"

namespace forebay {
namespace {

// An id, an offset, a shape, and the gatherer's notes; and what each further ragged field adds.
constexpr std::uint64_t kBookkeepingPerRecord = 120;
constexpr std::uint64_t kBookkeepingPerRaggedValue = 24;
constexpr std::uint64_t kBookkeepingPerField = 512;
constexpr std::uint64_t kTablesPerBlock = 320;
constexpr std::uint64_t kNegligibleIndexBytes = 8 * kMiB;

std::uint64_t single_read_share(std::uint64_t dram) {
  return round_down(std::min(dram / 64, 16 * kMiB));
}

// The size of a batch that draws the largest records, each as often as an epoch allows.
std::uint64_t largest_batch_bytes(const Index& index, std::uint64_t batch_size,
                                  std::uint64_t repeat) {
  std::priority_queue<std::uint64_t, std::vector<std::uint64_t>, std::greater<>> largest;
  const std::uint64_t distinct = divide_up(batch_size, repeat);
  index.sweep([&](Extent record, std::uint64_t count) {
    for (; count > 0 && (largest.size() < distinct || record.size > largest.top()); --count) {
      largest.push(record.size);
      if (largest.size() > distinct) largest.pop();
    }
  });
  // The smallest of them takes only the places that the others leave.
  std::uint64_t bytes = 0;
  for (std::uint64_t times = batch_size - (distinct - 1) * repeat; !largest.empty();
       times = repeat) {
    bytes += largest.top() * times;
    largest.pop();
  }
  return bytes;
}

std::uint64_t records_in_batch(std::uint64_t records, const Options& options) {
  return std::min<std::uint64_t>(
      options.batch_size, std::min<std::uint64_t>(records, options.batch_size) * options.repeat);
}

}  // namespace

Overheads::Overheads(const Index& index, std::span<const FieldSpec> fields, const Options& options)
    : Overheads(
          {records_in_batch(index.records(), options),
           divide_up(index.stored_bytes(), index.records()), index.largest_record_bytes(),
           largest_batch_bytes(index, records_in_batch(index.records(), options), options.repeat)},
          fields, options.dram.bytes) {
  if (index.image_bytes() < kNegligibleIndexBytes) return;
  whole_index_bytes_ = index.image_bytes();
  index_fraction_ =
      std::min(0.5, static_cast<double>(index.image_bytes()) /
                        static_cast<double>(index.image_bytes() + index.stored_bytes()));
  index_bytes = index_share(options.dram.bytes);
}

Overheads::Overheads(std::uint64_t records, std::uint64_t record_bytes, const Options& options)
    : Overheads({records_in_batch(records, options), record_bytes, record_bytes,
                 records_in_batch(records, options) * record_bytes},
                make_datum_decoder()->fields(), options.dram.bytes) {}

Overheads::Overheads(const Records& records, std::span<const FieldSpec> fields,
                     std::uint64_t dram) {
  const auto buffer_for = [&](std::uint64_t batch_bytes) {
    std::uint64_t parsed_bytes = 0;
    for (const FieldSpec& field : fields) {
      parsed_bytes += field.room_for(records.in_batch, batch_bytes);
      if (&field == fields.data()) continue;
      parsed_bytes +=
          kBookkeepingPerField +
          (field.share_of_stored > 0 ? records.in_batch * kBookkeepingPerRaggedValue : 0);
    }
    // Enough with `raw` too, so that it does not change the order.
    return round_up(std::max(batch_bytes, parsed_bytes) + records.in_batch * kBookkeepingPerRecord +
                    kPageBytes - kBookkeepingPerField);
  };

  // Among JPEGs the largest possible batch is dozens of times the usual one, and never comes.
  const std::uint64_t largest = records.largest_batch_bytes;
  const std::uint64_t usual = records.in_batch * records.mean_bytes;
  const std::uint64_t ample = usual + usual / 4 + records.largest_bytes;
  ordinary_batch_bytes = largest <= 2 * ample ? largest : ample;
  buffer_bytes = buffer_for(ordinary_batch_bytes);
  oversize_bytes = largest > ordinary_batch_bytes ? buffer_for(largest) : 0;

  single_read_bytes =
      std::max(ExtentReader::buffer_bytes_for(records.largest_bytes), single_read_share(dram));
  // An eighth of the budget; or up to a third, to have four buffers.
  const std::uint64_t share = std::max(dram / 8, std::min(dram / 3, 4 * buffer_bytes));
  most_buffers = std::max(kFewestBuffers, share / buffer_bytes);
}

std::uint64_t Overheads::index_share(std::uint64_t dram) const {
  return std::min(whole_index_bytes_,
                  static_cast<std::uint64_t>(index_fraction_ * static_cast<double>(dram)));
}

std::uint64_t Overheads::least_dram(std::uint64_t bytes) const {
  bytes += left_after(index_share(3 * bytes), index_bytes);
  if (producer_grows) bytes += 2 * bytes / 3;
  if (producer_bytes > 0) bytes += left_after(producer_share(bytes + bytes / 4), producer_bytes);
  return round_up(bytes) + left_after(single_read_share(bytes + bytes / 4), single_read_bytes) +
         kPageBytes;
}

std::uint64_t Overheads::producer_share(std::uint64_t dram) {
  return std::max(ExtentReader::buffer_bytes_for(Producer::kLongestPieceBytes),
                  single_read_share(dram));
}

std::uint64_t Overheads::table_bytes(const BlockStats& blocks) {
  return blocks.blocks * kTablesPerBlock + blocks.extents * sizeof(BlockExtent);
}

}  // namespace forebay
