#include "formats/tokens/megatron.hpp"

#include <fmt/core.h>

#include "io/sequential_reader.hpp"

// After the header come each sequence's length in tokens (int32) and its offset in bytes (int64),
// and then the number of each document's first sequence (int64).
namespace forebay::tokens {
namespace {

constexpr std::uint64_t kIndexHeaderBytes = 34;

}  // namespace

MegatronIndex::MegatronIndex(const FileSet& indexes, std::size_t file, std::uint64_t bin_bytes)
    : indexes_(indexes), file_(file), bin_bytes_(bin_bytes) {
  const std::string header = indexes.read(file, 0, kIndexHeaderBytes);
  if (header.size() < kIndexHeaderBytes || !header.starts_with(kMagic) ||
      load<std::uint64_t>(&header[9]) != 1)
    fail("it does not start as version 1 of Megatron's index does");
  using enum ElementType;
  constexpr std::array kTypes{float64, uint8, int8, int16, int32, int64, float64, float32, uint16};
  const auto code = static_cast<unsigned char>(header[17]);
  type_ = kTypes[code < kTypes.size() ? code : 0];
  if (traits_of(type_).kind == 'f')
    fail(fmt::format("its type, {}, is none of whole numbers", code));
  sequences_ = load<std::uint64_t>(&header[18]);
  boundaries_ = load<std::uint64_t>(&header[26]);
  const std::uint64_t size = indexes.extent(file).size;
  if (std::max(sequences_, boundaries_) > size ||
      offsets_at() + 8 * (sequences_ + boundaries_) > size)
    fail(fmt::format("it is cut short at offset {}", size));
  std::uint64_t end = 0;
  if (sequences_ > 0) {
    end = load<std::uint64_t>(indexes.read(file, offsets_at() + 8 * (sequences_ - 1), 8).data()) +
          load<std::uint32_t>(indexes.read(file, offsets_at() - 4, 4).data()) * size_of(type_);
  }
  if (end != bin_bytes)
    fail(fmt::format("its sequences take {} bytes, but the .bin has {}", end, bin_bytes));
}

std::uint64_t MegatronIndex::offsets_at() const { return kIndexHeaderBytes + 4 * sequences_; }

void MegatronIndex::fail(std::string_view cause) const {
  throw DataError(fmt::format("{}: {}; copy it and its .bin again", indexes_.path(file_), cause));
}

void MegatronIndex::each_document(const std::function<void(Extent)>& visit) const {
  const Extent whole = indexes_.extent(file_);
  const auto table_at = [&](std::uint64_t offset) {
    const std::uint64_t start = round_down(whole.offset + offset);
    return std::make_unique<SequentialReader>(indexes_.source(), Extent{start, whole.end() - start},
                                              0);
  };
  const std::uint64_t firsts_at = offsets_at() + 8 * sequences_;
  const auto offsets = table_at(offsets_at());
  const auto firsts = table_at(firsts_at);
  std::uint64_t sequence = 0;
  std::uint64_t start = 0;
  for (std::uint64_t document = 1; document < boundaries_; ++document) {
    const auto next =
        load<std::uint64_t>(firsts->peek(whole.offset + firsts_at + 8 * document, 8).data());
    const bool is_in_order = next >= std::exchange(sequence, next) && next <= sequences_;
    const std::uint64_t end =
        !is_in_order || next == sequences_
            ? bin_bytes_
            : load<std::uint64_t>(offsets->peek(whole.offset + offsets_at() + 8 * next, 8).data());
    if (!is_in_order || end < start || end > bin_bytes_ || end % size_of(type_) != 0)
      fail(fmt::format("document {} is out of place", document - 1));
    visit({start, end - start});
    start = end;
  }
  if (start != bin_bytes_) fail("its documents leave out the last sequences");
}

}  // namespace forebay::tokens
