#include "formats/npy/side_by_side.hpp"

#include <algorithm>
#include <map>
#include <mutex>

namespace forebay {
namespace {

// A table, and its place in the joined rows.
struct Strip {
  // How many of its own bytes come before an offset of the joined rows.
  [[nodiscard]] std::uint64_t bytes_before(std::uint64_t offset) const {
    return offset / joined_bytes * table.row_bytes +
           std::min(left_after(offset % joined_bytes, start), table.row_bytes);
  }

  // Calls visit(at, extent) for the extents of the source that `joined` needs, where `at` counts
  // the table's bytes before each.
  template <class Visit>
  void each_extent(Extent joined, Visit visit) const {
    const std::uint64_t first = bytes_before(joined.offset);
    const std::uint64_t end = bytes_before(joined.end());
    const auto start_of = [&](const RowTable::Stretch& stretch) {
      return stretch.first_row * table.row_bytes;
    };
    auto stretch = std::ranges::partition_point(table.stretches, [&](const RowTable::Stretch& s) {
      return start_of(s) + s.extent.size <= first;
    });
    for (; stretch != table.stretches.end() && start_of(*stretch) < end; ++stretch) {
      const std::uint64_t from = std::max(first, start_of(*stretch));
      const std::uint64_t to = std::min(end, start_of(*stretch) + stretch->extent.size);
      if (from < to)
        visit(from, Extent{stretch->extent.offset + from - start_of(*stretch), to - from});
    }
  }

  // Puts the table's bytes from `at` on into memory that holds the joined rows from `offset` on.
  void scatter(std::span<const std::byte> bytes, std::uint64_t at, std::byte* into,
               std::uint64_t offset) const {
    std::uint64_t row_start = at / table.row_bytes * joined_bytes + start;
    for (std::uint64_t in_row = at % table.row_bytes; !bytes.empty();
         in_row = 0, row_start += joined_bytes) {
      const std::uint64_t size = std::min<std::uint64_t>(bytes.size(), table.row_bytes - in_row);
      std::copy_n(bytes.data(), size, into + (row_start + in_row - offset));
      bytes = bytes.subspan(size);
    }
  }

  RowTable table;
  std::uint64_t start;
  std::uint64_t joined_bytes;
};

using HeldTables = std::map<const Strip*, std::vector<std::byte>>;

std::uint64_t joined_bytes_of(std::span<const RowTable> tables) {
  std::uint64_t bytes = 0;
  for (const RowTable& table : tables) bytes += table.row_bytes;
  return bytes;
}

class JoinedRows final : public SideBySide {
 public:
  JoinedRows(const std::shared_ptr<const Source>& source, std::vector<RowTable> tables,
             std::uint64_t rows, std::uint64_t buffer_bytes)
      : SideBySide(source, rows * joined_bytes_of(tables)),
        buffer_bytes_(std::clamp(buffer_bytes, 2 * kMiB, read_ahead_bytes())) {
    std::uint64_t joined_bytes = 0;
    for (RowTable& table : tables) {
      const std::uint64_t start = std::exchange(joined_bytes, joined_bytes + table.row_bytes);
      strips_.push_back({std::move(table), start, 0});
    }
    for (Strip& strip : strips_) strip.joined_bytes = joined_bytes;
  }

  // The reads that fill `into` with these extents of the joined rows. A table's share comes before
  // the next table's, so that a disk seeks once for each table. Tables in `held` are copied at
  // once.
  [[nodiscard]] ExtentReader::Request reads_for(std::span<const BlockExtent> extents,
                                                std::byte* into,
                                                const HeldTables& held = {}) const {
    const auto pieces = std::make_shared<std::vector<Piece>>();
    for (const Strip& strip : strips_) {
      const auto whole = held.find(&strip);
      for (const BlockExtent& joined : extents) {
        strip.each_extent(joined.pages, [&](std::uint64_t at, Extent extent) {
          if (whole != held.end()) {
            return strip.scatter(Bytes(whole->second).subspan(at, extent.size), at,
                                 into + joined.offset_in_block, joined.pages.offset);
          }
          for (std::uint64_t done = 0; done < extent.size; done += kPieceBytes) {
            pieces->push_back({&strip,
                               at + done,
                               joined,
                               {extent.offset + done, std::min(extent.size - done, kPieceBytes)}});
          }
        });
      }
    }
    const BlockExtent& last = extents.back();
    const std::uint64_t excess = left_after(last.pages.end(), size());
    std::fill_n(into + last.offset_in_block + last.pages.size - excess, excess, std::byte{0});
    return {pieces->size(), [pieces](std::uint64_t i) { return (*pieces)[i].extent; },
            [pieces, into](std::uint64_t i, Bytes bytes) {
              const auto& [strip, at, joined, extent] = (*pieces)[i];
              strip->scatter(bytes, at, into + joined.offset_in_block, joined.pages.offset);
            }};
  }

  [[nodiscard]] Recipe recipe(const BlockLayout& layout, BlockId block,
                              std::span<std::byte> room) const override {
    return {reads_for(layout.extents(block), room.data(), small_tables())};
  }

  [[nodiscard]] std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<JoiningReader>(*this);
  }

 private:
  static constexpr std::uint64_t kPieceBytes = Producer::kLongestPieceBytes;

  struct Piece {
    const Strip* strip;
    std::uint64_t at;  // Counting the table's bytes.
    BlockExtent joined;
    Extent extent;
  };

  // Such as labels, which would cost a disk two more seeks for every block. They are read at the
  // first call, and take no more than a buffer.
  const HeldTables& small_tables() const {
    const std::lock_guard lock(mutex_);
    if (held_) return *held_;
    HeldTables held;
    std::uint64_t room = buffer_bytes_;
    for (const Strip& strip : strips_) {
      const std::uint64_t own_bytes = strip.bytes_before(size());
      if (own_bytes > room || own_bytes > size() / 64) continue;
      room -= own_bytes;
      std::vector<Extent> extents;
      strip.each_extent({0, size()}, [&](std::uint64_t /*at*/, Extent extent) {
        for (std::uint64_t done = 0; done < extent.size; done += kPieceBytes)
          extents.push_back({extent.offset + done, std::min(extent.size - done, kPieceBytes)});
      });
      std::vector<std::byte>& whole = held[&strip];
      whole.reserve(own_bytes);
      ExtentReader(inner(), kMiB)
          .read(
              extents.size(), [&](std::uint64_t i) { return extents[i]; },
              [&](std::uint64_t /*i*/, Bytes bytes) {
                whole.insert(whole.end(), bytes.begin(), bytes.end());
              });
    }
    return held_.emplace(std::move(held));
  }

  class JoiningReader final : public Reader {
   public:
    explicit JoiningReader(const JoinedRows& rows)
        : rows_(rows), reader_(rows.inner(), rows.buffer_bytes_) {}

    void submit(std::uint64_t offset, std::span<std::byte> into, std::uint64_t tag,
                Target /*target*/) override {
      const BlockExtent extent{{offset, into.size()}, 0};
      reader_.submit(rows_.reads_for({&extent, 1}, into.data()), tag);
    }
    std::span<const Finished> poll() override { return reader_.advance(false); }
    std::span<const Finished> wait() override { return reader_.advance(true); }

   private:
    const JoinedRows& rows_;
    ExtentReader reader_;
  };

  std::uint64_t buffer_bytes_;
  std::vector<Strip> strips_;
  mutable std::mutex mutex_;
  mutable std::optional<HeldTables> held_;
};

}  // namespace

std::unique_ptr<SideBySide> side_by_side(const std::shared_ptr<const Source>& source,
                                         std::vector<RowTable> tables, std::uint64_t rows,
                                         std::uint64_t buffer_bytes) {
  return std::make_unique<JoinedRows>(source, std::move(tables), rows, buffer_bytes);
}

}  // namespace forebay
