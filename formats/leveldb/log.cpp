#include <fmt/core.h>

#include "base/copy.hpp"
#include "base/scratch.hpp"
#include "forebay/error.hpp"
#include "formats/crc32c.hpp"
#include "formats/fields/element_type.hpp"
#include "formats/leveldb/coding.hpp"

namespace forebay::leveldb {
namespace {

// A log is blocks of fragments, each after its CRC, its length and its kind.
constexpr std::uint64_t kLogBlockBytes = 32 * kKiB;
constexpr std::size_t kFragmentHeaderBytes = 7;
enum FragmentKind : char { kZeroFill, kWhole, kFirst, kMiddle, kLast };

class LogReader {
 public:
  explicit LogReader(const std::function<void(Input)>& visit) : visit_(visit) {}

  // Returns whether its last fragment is cut short.
  bool take_block(Text block, Location location) {
    const bool is_last = block.size() < kLogBlockBytes;
    while (block.size() >= kFragmentHeaderBytes) {
      const std::size_t size = kFragmentHeaderBytes + load<std::uint16_t>(&block[4]);
      const char kind = block[6];
      if (kind == kZeroFill && size == kFragmentHeaderBytes) return false;
      if (size > block.size() && is_last) return true;
      if (size > block.size() ||
          masked(crc32c(as_bytes(block.substr(6, size - 6)))) != load<std::uint32_t>(block.data()))
        location.damaged("a fragment fails its CRC");
      if (kind < kWhole || kind > kLast || start_.has_value() != (kind >= kMiddle))
        location.damaged("a fragment is out of place");
      if (!start_) start_ = location;
      record_ += block.substr(kFragmentHeaderBytes, size - kFragmentHeaderBytes);
      if (kind == kWhole || kind == kLast) {
        visit_({record_, *start_});
        record_.clear();
        start_.reset();
      }
      block.remove_prefix(size);
      location.offset += size;
    }
    return is_last && block.find_first_not_of('\0') != Text::npos;
  }

  [[nodiscard]] bool is_within_record() const { return start_.has_value(); }

 private:
  const std::function<void(Input)>& visit_;
  std::string record_;
  std::optional<Location> start_;
};

// A log may be as large as its writer's buffer was, so its writes go to scratch memory.
class LogCursor final : public Cursor {
 public:
  void take_batch(Input batch) {
    std::uint64_t sequence = batch.fixed(8);
    for (std::uint64_t left = batch.fixed(4); left > 0; --left) {
      const bool is_deletion = batch.fixed(1) == 0;
      const Extent key = keep(batch.text());
      entries_.push_back({key, sequence++, is_deletion, keep(is_deletion ? "" : batch.text())});
    }
  }

  void sort() {
    std::ranges::sort(entries_.items(), [&](const Entry& a, const Entry& b) {
      return write_of(a).comes_before(write_of(b));
    });
  }

  const Write* next() override {
    if (next_ == entries_.size()) return nullptr;
    return &(write_ = write_of(entries_.items()[next_++]));
  }

 private:
  struct Entry {
    Extent key;
    std::uint64_t sequence;
    bool is_deletion;
    Extent value;
  };

  Extent keep(Text text) {
    const Extent kept{std::exchange(used_bytes_, used_bytes_ + text.size()), text.size()};
    if (used_bytes_ > texts_.memory().size()) texts_.grow(round_up(2 * used_bytes_));
    copy_bytes(as_bytes(text), texts_.memory().data() + kept.offset);
    return kept;
  }
  [[nodiscard]] Write write_of(const Entry& entry) const {
    const Text texts = as_text(texts_.memory().bytes());
    return {texts.substr(entry.key.offset, entry.key.size), entry.sequence, entry.is_deletion,
            texts.substr(entry.value.offset, entry.value.size)};
  }

  Scratch texts_;
  std::uint64_t used_bytes_ = 0;
  ScratchArray<Entry> entries_;
  std::size_t next_ = 0;
  Write write_{};
};

}  // namespace

void Location::damaged(Text cause) const {
  throw DataError(fmt::format("{}: at offset {}: {}; restore the database from a copy",
                              files->path(file), offset, cause));
}

Text Input::bytes(std::uint64_t size) {
  if (size > rest_.size()) location_.damaged("an entry runs past its end");
  return std::exchange(rest_, rest_.substr(size)).substr(0, size);
}

std::uint64_t Input::fixed(std::size_t size_bytes) {
  std::uint64_t number = 0;
  std::memcpy(&number, bytes(size_bytes).data(), size_bytes);
  return number;
}

std::uint64_t Input::varint() {
  std::uint64_t number = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const std::uint64_t byte = fixed(1);
    number |= byte % 128 << shift;
    if (byte < 128) return number;
  }
  location_.damaged("a number has no end");
}

bool each_log_record(const FileSet& files, std::size_t file,
                     const std::function<void(Input)>& visit) {
  constexpr std::uint64_t kPieceBytes = 128 * kLogBlockBytes;
  LogReader reader(visit);
  bool is_cut = false;
  for (std::uint64_t offset = 0; offset < files.extent(file).size; offset += kPieceBytes) {
    const std::string piece = files.read(file, offset, kPieceBytes);
    for (std::uint64_t at = 0; at < piece.size(); at += kLogBlockBytes)
      is_cut =
          reader.take_block(Text(piece).substr(at, kLogBlockBytes), {&files, file, offset + at});
  }
  return is_cut || reader.is_within_record();
}

std::unique_ptr<Cursor> open_logs(const FileSet& files, std::span<const std::size_t> logs,
                                  CopyWriter& copy) {
  auto cursor = std::make_unique<LogCursor>();
  for (const std::size_t log : logs) {
    if (!each_log_record(files, log, [&](Input batch) { cursor->take_batch(batch); })) continue;
    copy.mark_cut(
        fmt::format("{} ends within a write, which is left out, as LevelDB would; if its "
                    "writer did not crash, copy the file again",
                    files.path(log)));
  }
  cursor->sort();
  return cursor;
}

}  // namespace forebay::leveldb
