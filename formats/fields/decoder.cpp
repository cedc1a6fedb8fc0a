#include "formats/fields/decoder.hpp"

namespace forebay {
namespace {

class BytesDecoder final : public Decoder {
 public:
  BytesDecoder() : Decoder("bytes", {{"data", 0, 1}}) {}

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    out.add_flat(0, ElementType::uint8, record.bytes);
    return record.bytes.size();
  }
};

class Unframing final : public Decoder {
 public:
  Unframing(Unframe unframe, std::unique_ptr<Decoder> inner)
      : Decoder(*inner), unframe_(unframe), inner_(std::move(inner)) {}

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    std::vector<std::byte> spare;
    return inner_->decode({unframe_(record.bytes, spare), record.offset}, out);
  }

 private:
  Unframe unframe_;
  std::unique_ptr<Decoder> inner_;
};

}  // namespace

std::unique_ptr<Decoder> make_bytes_decoder() { return std::make_unique<BytesDecoder>(); }

std::unique_ptr<Decoder> unframing(Unframe unframe, std::unique_ptr<Decoder> inner) {
  return inner ? std::make_unique<Unframing>(unframe, std::move(inner)) : nullptr;
}

}  // namespace forebay
