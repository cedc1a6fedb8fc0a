#pragma once

#include "formats/format.hpp"
#include "io/queue/io_setup.hpp"

namespace forebay {

// `head` is the start of the file.
bool looks_like_lmdb(std::string_view head);

// Whether bookkeeping, such as `__len__`, counts among the records.
enum class LmdbEntries { samples, all };

// An LMDB 0.9 or 1.0 as of its latest commit, read without its lock file. Records are values, in
// key order. With `database` empty they are the main database's, or, if that holds nothing but one
// named sub-database, that one's. Throws DataError.
std::unique_ptr<Format> open_lmdb(FileSet file, std::string_view head, const std::string& database,
                                  LmdbEntries entries = LmdbEntries::samples);

// Likewise, for a data file on this machine. `notes` must outlive the result.
std::unique_ptr<Format> open_lmdb(const std::filesystem::path& file, const std::string& database,
                                  const IoSetup& io, Notes& notes,
                                  LmdbEntries entries = LmdbEntries::samples);

// The same database, with all its keys as the records.
std::unique_ptr<Format> open_lmdb_keys(const Format& lmdb, const std::string& database);

}  // namespace forebay
