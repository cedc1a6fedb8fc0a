#pragma once

#include "formats/open_context.hpp"
#include "io/file_set.hpp"

// Compressed files, and ZIP archives. Failures throw Error.
namespace forebay {

// The files, of which each compressed one is decompressed. Many shards are decompressed whenever
// they are read, and each is a frame. A few, or huge ones, are unpacked to a copy. The order
// depends on which it is, so no budget may decide that.
FileSet decompressed(const FileSet& files, bool (*is_compressed)(std::string_view head),
                     const OpenContext& context);

// What a first pass has found of a shard.
struct PackedShard {
  std::uint64_t size_bytes = 0;  // Unpacked.
  bool is_compressed = false;
};

// `listing` has the shards as they are once unpacked.
std::shared_ptr<const Source> make_unpacking_source(const FileSet& packed, const Listing& listing,
                                                    std::vector<PackedShard> shards);

// The members of these archives, from a copy, as if they had been unpacked to one folder.
FileSet unzipped(const FileSet& archives, const OpenContext& context);

}  // namespace forebay
