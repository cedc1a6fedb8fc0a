#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"
#include "io/source.hpp"

// The members of a tar archive, in its V7, POSIX, pax and GNU forms.
namespace forebay::tar {

inline constexpr std::uint64_t kBlockBytes = 512;

// Whether `block`, of kBlockBytes, has the checksum of a header.
bool is_header(Bytes block);

// Assembles a member from its header and any extension headers before it. Throws BadRecord if one
// is malformed.
class Member {
 public:
  static constexpr std::uint64_t kLongestExtensionBytes = kMiB;

  // Takes the next header, and returns the size of the data that follows it.
  std::uint64_t take_header(Bytes block);
  // Whether the data after this header is an extension, to be passed to take_extension().
  [[nodiscard]] bool is_extension() const { return type_ == 'x' || type_ == 'L' || type_ == 'K'; }
  void take_extension(Bytes data);

  // The rest is valid only if is_extension() is false.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_regular() const {
    return (type_ == '0' || type_ == '\0' || type_ == '7') && !name_.ends_with('/');
  }
  [[nodiscard]] bool is_symbolic_link() const { return type_ == '2'; }
  // Whether it is a file whose bytes are not all here: a hard link, or a sparse one.
  [[nodiscard]] bool is_incomplete() const { return type_ == '1' || type_ == 'S' || is_sparse_; }

 private:
  char type_ = '0';
  std::string name_;
  bool has_long_name_ = false;
  bool is_sparse_ = false;
  std::optional<std::uint64_t> long_size_;
};

// A member's name, taken apart as WebDataset does.
struct SampleName {
  // nullopt for a member that is no part of a sample.
  static std::optional<SampleName> of(std::string_view name) {
    const std::size_t base = name.rfind('/') + 1;
    const std::size_t dot = name.find('.', base);
    const std::string_view top = name.substr(0, name.find('/'));
    const bool is_metadata = top.starts_with("__") && (top.ends_with("__") || top == "__MACOSX");
    if (dot == std::string_view::npos || dot == base || is_metadata) return std::nullopt;
    return SampleName{name.substr(0, dot), lower_case(name.substr(dot + 1))};
  }

  std::string_view key;
  std::string field;
};

}  // namespace forebay::tar
