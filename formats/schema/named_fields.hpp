#pragma once

#include <functional>
#include <optional>

#include "formats/scan.hpp"
#include "formats/schema/schema.hpp"

// For records that are protobuf messages with named values in them: TensorFlow's Example, and
// SageMaker's Record.
namespace forebay {

// One field of one record. Its elements lie in a stretch of the message, in whatever way `copy`
// knows.
struct NamedValue {
  static constexpr std::size_t kMostAxes = 8;

  // Together, the field's name.
  std::string_view prefix{};
  std::string_view key{};
  std::string_view suffix{};  // Only of a value that is derived from another, such as its lengths.

  std::optional<ElementType> type{};  // Unset if it is empty, and does not say.
  std::uint64_t elements = 0;
  std::array<std::int64_t, kMostAxes> shape{};
  std::size_t axes = 0;  // 0 for flat.
  std::string_view stored{};
  void (*copy)(std::string_view stored, std::byte* to) = nullptr;
  // It only repeats what the others show. Its field exists if that is not so in some record.
  bool is_redundant = false;
};

// Appends a record's values, all checked. Throws BadRecord or protozero::exception if it is not a
// message of that kind.
using ParseMessage = void (*)(std::string_view message, std::vector<NamedValue>& values);

// Due before each entry of a message's maps: two bytes of one can make a NamedValue. Throws
// BadRecord once there are more than a dataset's fields could account for.
void require_room(const std::vector<NamedValue>& values);

struct MessageKind {
  std::string_view name;  // The decoder's.
  ParseMessage parse;
};

// Finds the fields of a dataset's messages in a scan.
class MessageTally {
 public:
  explicit MessageTally(const MessageKind& kind) : kind_(kind) {}

  // Throws BadRecord.
  void add(Bytes message);
  // The schema; empty if no message had a field.
  [[nodiscard]] std::string finish(Scan& scan);

 private:
  MessageKind kind_;
  Schema::Tally tally_;
  Schema::Tally::Fields derived_;  // Those with a suffix, needed or not.
  std::vector<NamedValue> values_;
  std::string name_;
};

// Whether it parses, and has a field.
bool is_message(const MessageKind& kind, Bytes bytes);

// Null if the schema is empty.
std::unique_ptr<Decoder> make_message_decoder(const MessageKind& kind, std::string_view schema,
                                              Decoder::Basis basis);

}  // namespace forebay
