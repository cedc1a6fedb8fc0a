#pragma once

#include "formats/format.hpp"

namespace forebay {

// `head` is the file's first page, or all of a shorter file.
bool looks_like_lmdb(std::span<const std::byte> head);

// An LMDB 0.9 or 1.0 as of its latest commit, read without its lock file. Records are values, in
// key order. With `database` empty they are the main database's, or, if that holds nothing but one
// named sub-database, that one's. Throws DataError.
std::unique_ptr<Format> open_lmdb(std::unique_ptr<Source> source, std::span<const std::byte> head,
                                  const std::string& database);

// The same database, with its keys as the records. `source` must outlive the result.
std::unique_ptr<Format> open_lmdb_keys(const Source& source, const std::string& database);

}  // namespace forebay
