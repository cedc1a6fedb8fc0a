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
      const std::uint64_t bytes =
          RecordTable::bytes_for(layout[block].records) + layout[block].record_bytes;
      if (bytes <= RecordTable::kLargestBlockBytes &&
          round_up(bytes) * 8 <= layout[block].source_bytes * 7)
        layout.expect_table(block, bytes);
    }
  }

  [[nodiscard]] Recipe recipe(const BlockLayout& layout, BlockId block,
                              std::span<std::byte> room) const override {
    if (!layout[block].has_table) return Producer::recipe(layout, block, room);
    const auto pieces = std::make_shared<std::vector<std::pair<RecordId, Extent>>>();
    for (const RecordId id : layout.records_in(block, index_)) {
      const Extent record = index_.extent(id);
      for (std::uint64_t done = 0; done == 0 || done < record.size; done += kLongestPieceBytes)
        pieces->emplace_back(
            id, Extent{record.offset + done, std::min(record.size - done, kLongestPieceBytes)});
    }
    const auto writer = std::make_shared<RecordTable::Writer>(room, layout[block].records);
    return {{.count = pieces->size(),
             .extent_of = [pieces](std::uint64_t i) { return (*pieces)[i].second; },
             .receive = [pieces, writer](std::uint64_t i,
                                         Bytes bytes) { writer->add((*pieces)[i].first, bytes); }},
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
