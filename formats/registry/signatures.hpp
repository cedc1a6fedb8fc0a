#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace forebay {

// The formats that the start of a file can show, and those that are told in other ways.
enum class FormatKind {
  lmdb,
  leveldb,
  recordio,
  recordio_protobuf,
  tfrecord,
  tar,
  npy,
  csv,
  files,
  list
};

// By a value of the option `format`. Throws OptionError.
FormatKind format_named(std::string_view name);

// What the start of a file shows: `recordio` for both kinds, `csv` for any text, and `files` for an
// image.
std::optional<FormatKind> kind_of(std::string_view head);

// A JPEG or a PNG.
bool looks_like_image(std::string_view head);
bool is_png_of_16_bits(std::string_view head);

// Whether it is gzip or zlib, and not a format that only starts as they do.
bool is_compressed(std::string_view head);

// For a file that is none of those: what it is, and what to do.
std::string advice_on_stranger(std::string_view head);

// Likewise, for a file of a dataset in `format`, if its start shows it to be something else. Such a
// file is not damaged. Empty otherwise.
std::string describe_stranger(std::string_view head, std::string_view format);

}  // namespace forebay
