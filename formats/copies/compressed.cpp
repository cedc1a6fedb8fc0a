#include "formats/copies/compressed.hpp"

#include "base/options/table.hpp"
#include "formats/copies/packed_file.hpp"
#include "formats/copies/unpacked.hpp"
#include "formats/fields/archive.hpp"
#include "io/sequential_reader.hpp"

namespace forebay {
namespace {

using IsCompressed = bool (*)(std::string_view head);

struct Outcome {
  void transfer(Archive& archive) { archive(shard.size_bytes, shard.is_compressed, cut); }

  PackedShard shard{};
  std::string cut{};  // The warning, if the file is cut short.
};

// Calls take(bytes) with each file's content, and then end(file, outcome).
template <class Take, class End>
void decompress_all(const FileSet& files, IsCompressed is_compressed, const OpenContext& context,
                    Take take, End end) {
  const Source& source = files.source();
  SequentialReader reader(
      source, context.options.dram.bytes / 2, [&](std::uint64_t offset, Bytes /*pages*/) {
        context.notes.progress("unpacking, MiB", offset / kMiB, divide_up(source.size(), kMiB));
      });
  std::vector<std::byte> piece(256 * kKiB);
  std::uint64_t packed_bytes = 0;
  std::uint64_t unpacked_bytes = 0;
  for (std::size_t file = 0; file < files.size(); ++file) {
    const Extent extent = files.extent(file);
    Outcome outcome;
    outcome.shard.is_compressed =
        extent.size > 0 &&
        is_compressed(as_text(reader.peek(extent.offset, std::min(extent.size, kPageBytes))));
    PackedFile content(reader, extent, files.path(file), outcome.shard.is_compressed);
    while (const std::size_t size = content.read(piece)) {
      outcome.shard.size_bytes += size;
      require_no_bomb(content.path(), content.used_bytes(), packed_bytes + content.used_bytes(),
                      unpacked_bytes += size);
      take(Bytes(piece).first(size));
    }
    packed_bytes += extent.size;
    if (content.is_cut()) {
      outcome.cut =
          fmt::format("{}: its compressed data is cut short at offset {}; copy the file again",
                      content.path(), extent.size);
      if (context.options.on_error == OnError::fail)
        throw DataError(outcome.cut + ", or set `on-error` to skip");
    }
    end(file, outcome);
  }
}

bool can_stream(const FileSet& files) {
  // Fewer would mix too little, and a larger one would not fit the window.
  constexpr std::size_t kFewestShards = 8;
  constexpr std::uint64_t kLargestShardBytes = 512 * kMiB;
  for (std::size_t file = 0; file < files.size(); ++file) {
    if (files.extent(file).size > kLargestShardBytes) return false;
  }
  return files.size() >= kFewestShards;
}

FileSet streamed(const FileSet& files, IsCompressed is_compressed, const OpenContext& context) {
  std::vector<Outcome> outcomes;
  Archive::load(remembered(files, "sizes 1", context,
                           [&] {
                             std::vector<Outcome> found;
                             decompress_all(
                                 files, is_compressed, context, [](Bytes /*bytes*/) {},
                                 [&](std::size_t /*file*/, const Outcome& outcome) {
                                   found.push_back(outcome);
                                 });
                             return Archive::save(found);
                           }),
                outcomes);
  Listing::Builder builder(files.name());
  std::vector<PackedShard> shards;
  std::set<std::size_t> cut_files;
  for (const auto& [shard, cut] : outcomes) {
    if (!cut.empty()) {
      cut_files.insert(shards.size());
      context.notes.warn(cut);
    }
    builder.add(files.relative_name(shards.size()), FileStamp::of_object(shard.size_bytes, ""));
    shards.push_back(shard);
  }
  Listing listing = builder.finish();
  if (listing.size_bytes() == 0)
    throw DataError(files.name() + ": all of its files are empty once unpacked; write it again");
  std::shared_ptr<const Source> source = make_unpacking_source(files, listing, std::move(shards));
  return {files.name(), std::move(source), files.root(), std::move(listing), std::move(cut_files)};
}

}  // namespace

FileSet decompressed(const FileSet& files, IsCompressed is_compressed, const OpenContext& context) {
  if (can_stream(files) && !reads_as_version_1(context.options))
    return streamed(files, is_compressed, context);
  const auto unpack = [&](CopyWriter& out) {
    decompress_all(
        files, is_compressed, context, [&](Bytes bytes) { out.write(bytes); },
        [&](std::size_t file, const Outcome& outcome) {
          if (!outcome.cut.empty()) out.mark_cut(outcome.cut);
          out.end_file(files.relative_name(file));
        });
  };
  return unpacked(files,
                  {"compressed",
                   "unpack it once with gunzip, or the like; eight shards or more, of up to 512 "
                   "MiB, need no copy",
                   unpack},
                  context);
}

}  // namespace forebay
