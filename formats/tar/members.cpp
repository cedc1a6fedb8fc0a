#include "formats/tar/members.hpp"

#include "formats/fields/decoder.hpp"

namespace forebay::tar {
namespace {

using Text = std::string_view;

constexpr Extent kName{0, 100};
constexpr Extent kSize{124, 12};
constexpr Extent kChecksum{148, 8};
constexpr std::size_t kTypeAt = 156;
constexpr Extent kUstar{257, 6};
constexpr Extent kPrefix{345, 155};

Text field_of(Bytes block, Extent field) { return as_text(block).substr(field.offset, field.size); }
Text up_to_nul(Text text) { return text.substr(0, text.find('\0')); }

std::optional<std::uint64_t> parse_number(Text text, int base) {
  const auto number = integer_in<std::uint64_t>(text, base);
  return number < std::uint64_t{1} << 62U ? number : std::nullopt;
}

// Octal between blanks, or big-endian binary after a set top bit.
std::optional<std::uint64_t> number_in(Text field) {
  if (field[0] == '\x80') {
    std::uint64_t number = 0;
    for (const char digit : field.substr(1)) {
      if (number >> 54U != 0) return std::nullopt;
      number = number << 8U | static_cast<unsigned char>(digit);
    }
    return number;
  }
  field = up_to_nul(field);
  field.remove_prefix(std::min(field.find_first_not_of(' '), field.size()));
  return field.empty() ? 0 : parse_number(field.substr(0, field.find(' ')), 8);
}

BadRecord malformed(const std::string& what) {
  return {what + " is malformed", "restore the file from a copy"};
}

}  // namespace

bool is_header(Bytes block) {
  // The checksum field counts as blanks. Old writers summed signed bytes.
  std::int64_t sum = ' ' * kChecksum.size;
  std::int64_t high_bytes = 0;
  for (const Bytes part : {block.first(kChecksum.offset), block.subspan(kChecksum.end())}) {
    for (const std::byte byte : part) {
      sum += static_cast<int>(byte);
      high_bytes += static_cast<int>(byte >> 7U);
    }
  }
  const std::optional<std::uint64_t> stored = number_in(field_of(block, kChecksum));
  return stored > 0 && (stored == sum || stored == sum - 256 * high_bytes);
}

std::uint64_t Member::take_header(Bytes block) {
  if (!is_extension()) {
    has_long_name_ = is_sparse_ = false;
    long_size_.reset();
  }
  type_ = as_text(block)[kTypeAt];
  const std::optional<std::uint64_t> size = number_in(field_of(block, kSize));
  if (!size) throw malformed("a member's size");
  if (is_extension() && *size > kLongestExtensionBytes)
    throw BadRecord("a member's extended header is over the limit of 1 MiB", "pack it again");
  if (is_extension()) return *size;

  if (!has_long_name_) {
    // GNU's headers use the prefix field for other things.
    const bool is_posix = field_of(block, kUstar) == Text("ustar\0", 6);
    name_ = is_posix ? up_to_nul(field_of(block, kPrefix)) : "";
    if (!name_.empty()) name_ += '/';
    name_ += up_to_nul(field_of(block, kName));
  }
  // Links, devices, folders and pipes have no data, whatever they say.
  return type_ >= '1' && type_ <= '6' ? 0 : long_size_.value_or(*size);
}

void Member::take_extension(Bytes data) {
  if (type_ == 'L') {
    name_ = up_to_nul(as_text(data));
    has_long_name_ = true;
  }
  // Each entry is "LENGTH KEY=VALUE\n", and its length counts all of that.
  for (Text rest = type_ == 'x' ? as_text(data) : ""; !rest.empty() && rest[0] != '\0';) {
    const std::size_t blank = rest.find(' ');
    const std::uint64_t length = parse_number(rest.substr(0, blank), 10).value_or(0);
    const std::size_t equals = rest.find('=');
    if (length > rest.size() || equals < blank || equals >= left_after(length, 1))
      throw malformed("a member's pax header");
    const Text key = rest.substr(blank + 1, equals - blank - 1);
    const Text value = rest.substr(equals + 1, length - equals - 2);
    rest.remove_prefix(length);
    is_sparse_ |= key.starts_with("GNU.sparse.");
    if (key == "size") long_size_ = parse_number(value, 10);
    if (key == "size" && !long_size_) throw malformed("a member's size");
    if (key != "path") continue;
    name_ = value;
    has_long_name_ = true;
  }
}

}  // namespace forebay::tar
