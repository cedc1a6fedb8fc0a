#pragma once

#include "cache/resident_layout.hpp"
#include "runtime/dataset/earlier_index.hpp"

namespace forebay {

// Finds a dataset's bytes in the resident set of an EarlierIndex, however that was cut into blocks.
// For one thread at a time.
class EarlierBlocks {
 public:
  // `file` is the set whose name is `name`. It and `earlier` must outlive this.
  EarlierBlocks(const EarlierIndex& earlier, Bytes file, const std::string& name);

  // The blocks of the earlier layout, whether the set holds them or not.
  [[nodiscard]] std::size_t size() const { return blocks_.size(); }
  // The earlier block that has the page at this offset of the source, as far as tables tell, and
  // how many bytes it has from there on.
  [[nodiscard]] std::optional<std::pair<BlockId, std::uint64_t>> locate(std::uint64_t offset) const;
  // Those bytes, if their block matches its seal; otherwise none. If they end within a page, zeros
  // follow them in the source.
  [[nodiscard]] Bytes read(std::uint64_t offset);
  // Treats a block as absent from now on, and returns where it lay.
  Bytes forget(BlockId block) { return std::exchange(blocks_[block].bytes, {}); }

 private:
  struct Spot {
    BlockId block;
    std::uint64_t size;
    std::optional<RecordId> record;  // In a packed block.
    std::uint64_t offset;            // In that record, or else in the block.
  };

  [[nodiscard]] std::optional<Spot> find(std::uint64_t offset) const;
  [[nodiscard]] std::optional<Spot> find_in(BlockId block, std::uint64_t earlier_offset) const;

  const EarlierIndex& earlier_;
  std::uint64_t key_;
  BlockLayout layout_;
  std::vector<resident::SealedBlock> blocks_;  // By block; empty if it is absent.
  std::vector<bool> is_checked_;
};

}  // namespace forebay
