#pragma once

#include <optional>

#include "formats/scan.hpp"
#include "formats/schema/schema.hpp"

// For records that are protobuf messages with named values in them: TensorFlow's Example, and
// SageMaker's Record.
namespace forebay {

// One field of one record. `copy` decodes its elements from `stored`, a part of the message.
struct NamedValue {
  static constexpr std::size_t kMostAxes = 8;

  // Together, the field's name.
  std::string_view prefix{};
  std::string_view key{};
  std::string_view suffix{};  // Set for a value that is derived from another, such as its lengths.

  std::optional<ElementType> type{};  // Unset for an empty value that states no type.
  std::uint64_t elements = 0;
  std::array<std::int64_t, kMostAxes> shape{};
  std::size_t axes = 0;  // 0 for flat.
  std::string_view stored{};
  void (*copy)(std::string_view stored, std::byte* to) = nullptr;
  // The value adds no information here. Its field exists only if some record needs it.
  bool is_redundant = false;
};

// Appends a record's values, all checked. Throws BadRecord or protozero::exception if it is not a
// message of that kind.
using ParseMessage = void (*)(std::string_view message, std::vector<NamedValue>& values);

// Call before each entry of a message's maps, since a two-byte entry can make a NamedValue. Throws
// BadRecord once there are more values than the limit on fields allows.
void require_room(const std::vector<NamedValue>& values);

struct MessageKind {
  std::string_view name;  // Becomes the decoder's name.
  ParseMessage parse;
};

// Finds the fields of a dataset's messages in a scan.
class MessageSchemaBuilder {
 public:
  explicit MessageSchemaBuilder(const MessageKind& kind) : kind_(kind) {}

  // Throws BadRecord.
  void add(Bytes message);
  // If each of the `sampled` messages so far had every field, counts them as a fair sample of
  // `records`, and returns true.
  [[nodiscard]] bool extrapolate(std::uint64_t sampled, std::uint64_t records);
  // These two are as for a ShardScan.
  void transfer(Archive& archive) { archive(builder_.fields(), derived_); }
  [[nodiscard]] bool absorb(const MessageSchemaBuilder& next);
  // The schema; empty if no message had a field.
  [[nodiscard]] std::string finish(Scan& scan);

 private:
  MessageKind kind_;
  Schema::Builder builder_;
  Schema::Builder::Fields derived_;  // Every field with a suffix, even if it is redundant.
  std::vector<NamedValue> values_;
  std::string name_;
};

// Whether `bytes` parse as such a message, with at least one field.
bool is_message(const MessageKind& kind, Bytes bytes);

// Null if the schema is empty.
std::unique_ptr<Decoder> make_message_decoder(const MessageKind& kind, std::string_view schema,
                                              Decoder::Basis basis);

}  // namespace forebay
