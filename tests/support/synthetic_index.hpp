#pragma once

#include <numeric>
#include <random>

#include "formats/index/index_builder.hpp"

namespace forebay::test {

// An index of records that exist nowhere.
class SyntheticIndex final : private Source {
 public:
  static constexpr std::uint64_t kKey = 42;

  // By id.
  explicit SyntheticIndex(const std::vector<Extent>& extents, std::string_view attachment = "") {
    for (const Extent& extent : extents) size_ = std::max(size_, extent.end());
    IndexBuilder builder(*this);
    for (std::size_t id = extents.size(); id-- > 0;)
      builder.add(3 * id, extents[id], extents[id].size);
    builder.seal();
    image.resize(builder.image_bytes(attachment));
    builder.write(image, kKey, attachment);
    index = Index::open(image, kKey).value();
  }

  std::vector<std::byte> image;
  Index index;

 private:
  [[nodiscard]] std::string name() const override { return "synthetic"; }
  [[nodiscard]] std::uint64_t size() const override { return size_; }
  [[nodiscard]] Identity identity() const override { return {}; }
  [[nodiscard]] bool is_on_device(std::uint64_t /*device*/) const override { return false; }
  [[nodiscard]] bool is_in_memory(Extent /*pages*/) const override { return false; }
  [[nodiscard]] std::string method() const override { return {}; }
  [[nodiscard]] std::unique_ptr<Reader> open_reader() const override { return nullptr; }

  std::uint64_t size_ = 0;
};

// As an LMDB lays out large values.
inline std::vector<Extent> even_extents(std::uint64_t count, std::uint64_t size) {
  std::vector<Extent> extents(count);
  for (std::uint64_t id = 0; id < count; ++id) extents[id] = {id * round_up(size + 16) + 16, size};
  return extents;
}

// Of all sizes, with gaps; and, by turns, in file order, with a few strays, or in no order.
inline std::vector<Extent> random_extents(std::mt19937_64& random) {
  std::vector<Extent> extents(1 + random() % (1U << random() % 12));
  const std::uint64_t size_bits = 8 + random() % 12;
  std::uint64_t offset = 0;
  for (Extent& extent : extents) {
    offset += 1 + (random() % 50 == 0 ? random() % 200'000 : 0);
    extent = {offset, random() % (1U << random() % size_bits)};
    offset = extent.end();
  }
  const std::array<std::size_t, 3> swaps{0, 3, extents.size()};
  for (std::size_t left = swaps.at(random() % 3); left > 0; --left) {
    std::swap(extents[random() % extents.size()], extents[random() % extents.size()]);
  }
  return extents;
}

}  // namespace forebay::test
