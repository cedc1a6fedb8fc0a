#pragma once

#include "formats/format_type.hpp"

// All the formats, and which of them a file is in. `head` is always the first page of a file.
namespace forebay {

std::span<const FormatType> format_types();

// By a value of the option `format`. Throws OptionError.
const FormatType& format_named(std::string_view name);

// Null if none matches. Never a variant: any text is "csv".
const FormatType* format_of(std::string_view head);

// Whether the file is gzip, zlib, zstd or xz, and not in a format that only starts as they do.
bool is_compressed(std::string_view head);

// Whether the file is of a well-known kind that Forebay does not read, such as HDF5.
bool is_unsupported_file(std::string_view head);

// For a file that no format matches: what it is, and what to do.
std::string advice_on_unknown_file(std::string_view head);

// A DescribeForeignFile.
std::string describe_foreign_file(std::string_view head, std::string_view format);

}  // namespace forebay
