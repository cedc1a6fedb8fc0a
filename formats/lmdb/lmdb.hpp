#pragma once

#include "formats/format.hpp"
#include "io/queue/io_setup.hpp"

namespace forebay {

// Whether bookkeeping, such as `__len__`, counts among the records.
enum class LmdbEntries { samples, all };

// Opens a local LMDB 0.9 or 1.0 as of its latest commit, without its lock file. Records are values,
// in key order. If `database` is empty they are the main database's, unless that holds only one
// named sub-database, which is then read. `notes` must outlive the result. Throws DataError.
std::unique_ptr<Format> open_lmdb(const std::filesystem::path& file, const std::string& database,
                                  const IoSetup& io, Notes& notes,
                                  LmdbEntries entries = LmdbEntries::samples,
                                  DescribeForeignFile describe_foreign = nullptr);

// The same database, with all its keys as the records.
std::unique_ptr<Format> open_lmdb_keys(const Format& lmdb, const std::string& database);

}  // namespace forebay
