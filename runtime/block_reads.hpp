#pragma once

#include "cache/medium.hpp"
#include "formats/index/block_layout.hpp"
#include "io/source.hpp"

namespace forebay {

// Where a block is read to.
struct BlockPlace {
  std::byte* data;
  bool in_tier;
};

// Queues a read with `tag` for each of the block's extents, and returns how many that is.
inline std::uint32_t submit_block(Reader& reader, const BlockLayout& layout, std::uint32_t number,
                                  BlockPlace place, const Medium& medium, std::uint64_t tag) {
  const Block& block = layout.blocks()[number];
  const Target target =
      place.in_tier && medium.traits().is_paged ? Target::paged_file : Target::memory;
  for (const BlockExtent& extent : layout.extents(block)) {
    reader.submit(extent.pages.offset, {place.data + extent.offset_in_block, extent.pages.size},
                  tag, target);
  }
  return block.extent_count;
}

}  // namespace forebay
