#pragma once

#include "formats/index/block_layout.hpp"
#include "io/extent_reader.hpp"

namespace forebay {

// Turns a block's source extents into the bytes that are cached. Resident and streamed blocks go
// through the same producer, so the cache cannot change what the trainer sees. Thread-safe.
//
// This base class is the in-place producer: the source's pages are read straight to their place.
class Producer {
 public:
  // No extent that a recipe receives may be longer than this.
  static constexpr std::uint64_t kLongestPieceBytes = 32 * kKiB;

  // How one block is made.
  struct Recipe {
    ExtentReader::Request reads;
    // Called once all reads have succeeded, and returns the size of the block. If that is more than
    // the room that the recipe was given, the block is discarded and made again in a larger room.
    // Unset if the block is as large as expected.
    std::function<std::uint64_t()> finish{};
    bool decodes = false;  // Whether `finish` takes long, and so runs on a thread of its own.
  };

  // `source` must outlive it.
  explicit Producer(const Source& source) : source_(source) {}
  virtual ~Producer() = default;

  // What the recipes read.
  [[nodiscard]] const Source& source() const { return source_; }

  // How much may be on its way from storage.
  [[nodiscard]] virtual std::uint64_t most_pending_bytes() const {
    return source_.read_ahead_bytes();
  }
  // The same, together with what has arrived and waits to be decoded.
  [[nodiscard]] virtual std::uint64_t most_held_bytes() const { return 2 * most_pending_bytes(); }
  // How many blocks may be decoded at once.
  [[nodiscard]] virtual std::uint32_t decoders() const { return 1; }

  // Calls BlockLayout::expect_table() for each block that will not be an image of its extents.
  virtual void estimate_sizes(BlockLayout& /*layout*/) const {}

  // The recipe writes only within `room`. It may refer to the producer and to `layout`.
  [[nodiscard]] virtual Recipe recipe(const BlockLayout& layout, BlockId block,
                                      std::span<std::byte> room) const {
    const std::span<const BlockExtent> extents = layout.extents(block);
    return {{.count = extents.size(),
             .extent_of = [extents](std::uint64_t index) { return extents[index].pages; },
             .into = room.data()}};
  }

 private:
  const Source& source_;
};

// Copies records end to end, after a RecordTable, wherever that saves an eighth of a block. It
// always considers extra blocks, and the others if `packs_file_blocks`. `source` and `index`
// must outlive it.
std::unique_ptr<Producer> make_packer(const Source& source, const Index& index,
                                      bool packs_file_blocks);

}  // namespace forebay
