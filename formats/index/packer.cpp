#include "formats/index/producer.hpp"

namespace forebay {
namespace {

class Packer final : public Producer {
 public:
  Packer(const Source& source, const Index& index, bool packs_file_blocks)
      : Producer(source), index_(index), packs_file_blocks_(packs_file_blocks) {}

  void estimate_sizes(BlockLayout& layout) const override {
    for (auto block = BlockId(packs_file_blocks_ ? 0 : layout.file_blocks().size());
         block < layout.size(); ++block) {
      std::uint64_t bytes = RecordTable::bytes_for(layout[block].records);
      for (const RecordId id : layout.records_in(block, index_)) bytes += index_.extent(id).size;
      if (bytes <= RecordTable::kLargestBlockBytes &&
          round_up(bytes) * 8 <= layout[block].source_bytes * 7)
        layout.expect_table(block, bytes);
    }
    index_.drop_pages();
  }

  [[nodiscard]] Recipe recipe(const BlockLayout& layout, BlockId block,
                              std::span<std::byte> room) const override {
    if (!layout[block].has_table) return Producer::recipe(layout, block, room);
    const auto ids = std::make_shared<std::vector<RecordId>>(layout.records_in(block, index_));
    const auto writer = std::make_shared<RecordTable::Writer>(room, ids->size());
    return {
        {.count = ids->size(),
         .extent_of = [this, ids](std::uint64_t i) { return index_.extent((*ids)[i]); },
         .receive = [ids, writer](std::uint64_t i, Bytes bytes) { writer->add((*ids)[i], bytes); }},
        [writer] { return writer->finish(); }};
  }

 private:
  const Index& index_;
  bool packs_file_blocks_;
};

}  // namespace

std::unique_ptr<Producer> make_packer(const Source& source, const Index& index,
                                      bool packs_file_blocks) {
  return std::make_unique<Packer>(source, index, packs_file_blocks);
}

}  // namespace forebay
