#include <algorithm>
#include <array>

#include "formats/decoder.hpp"

namespace forebay {
namespace {

constexpr std::array<FieldSpec, 1> kFields{{{"data", 0}}};

class BytesDecoder final : public Decoder {
 public:
  [[nodiscard]] std::string_view name() const override { return "bytes"; }
  [[nodiscard]] std::span<const FieldSpec> fields() const override { return kFields; }

  bool decode(std::span<const std::byte> record, FieldWriter& out) const override {
    const std::array shape{static_cast<std::int64_t>(record.size())};
    std::copy(record.begin(), record.end(), out.add(0, ElementType::uint8, shape, record.size()));
    return true;
  }
};

}  // namespace

const Decoder& bytes_decoder() {
  static const BytesDecoder decoder;
  return decoder;
}

}  // namespace forebay
