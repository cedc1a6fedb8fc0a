// The files of the cache. The parts are a letter for the kind, and the file. Its key and its
// checksum are mended, or next to no input would get past them.

#include "base/checksum.hpp"
#include "cache/resident_set.hpp"
#include "formats/shards/run_scan.hpp"
#include "formats/survey/class_table.hpp"
#include "formats/survey/survey.hpp"
#include "tests/fuzz/datasets.hpp"
#include "tests/support/lmdb_fixture.hpp"

namespace forebay::fuzz {
namespace {

constexpr std::uint64_t kCacheKey = 1;
constexpr std::size_t kCopyFooterBytes = 48;

// The sound datasets that the files belong to.
struct Originals {
  Originals() {
    const std::string example =
        test::field(1, test::map_entry(1, "label", test::field(3, test::field(1, "\3"))));
    const std::string image(28, '\0');
    const std::string tar =
        test::tar_member("a.cls", "1") + test::tar_member("b.jpg", "JPEG") + test::kTarEnd;
    const Files files{{"a.csv", "x,city,label\n1.5,Rome,cat\n2.5,Oslo,dog\n"},
                      {"a.npy", test::npy("[('a', '<i2'), ('b', '>i2')]", "(2,)", "12345678")},
                      {"a.rec", test::recordio_record(image) + test::recordio_record(image)},
                      {"a.tar", tar},
                      {"a.tfrecord", test::tfrecord(example) + test::tfrecord(example)}};
    put_files(root, files);
    test::write_lmdb(root / "lmdb", test::random_datums(3, 4));
    for (const auto& [name, content] : files)
      formats.push_back(open_quietly(root / name, {}, notes, copies));
    for (const auto& [name, content] : files) {
      if (!is_one_of(fs::path(name).extension().native(), {".csv", ".rec", ".tar", ".tfrecord"}))
        continue;
      const fs::path shards = root / "shards" / name;
      put_files(shards, {{"0" + name, content}, {"1" + name, content}});
      sharded.push_back(open_quietly(shards, {}, notes, copies));
    }
    formats.push_back(open_quietly(root / "lmdb", {}, notes, copies));

    test::write_file(root / "packed/a.gz", test::gzipped(tar));
    test::write_file(root / "packed/b.gz", test::gzipped(tar + "cut").substr(0, 110));
    open_packed(copies);
    copy = copies.content();
  }

  std::unique_ptr<Format> open_packed(CopyStore& store) {
    return open_quietly(root / "packed", skipping, notes, store);
  }

  fs::path root = folder() / "originals";
  Options skipping{.on_error = OnError::skip};
  test::QuietNotes notes;
  MemoryCopies copies;
  std::vector<std::unique_ptr<Format>> formats;
  std::vector<std::unique_ptr<Format>> sharded;
  std::string copy;  // Of the packed one.
};

Originals& originals() {
  static Originals all;
  return all;
}

// Ends with the checksum of the rest.
std::string sealed(std::string image) {
  if (image.size() < kChecksumBytes) return image;
  const std::size_t body_bytes = image.size() - kChecksumBytes;
  store(image, body_bytes, checksum(std::string_view(image).substr(0, body_bytes)));
  return image;
}

// Aligned, and of just that size.
Mapping mapped(const std::string& image) {
  Mapping memory = Mapping::anonymous(image.size());
  std::ranges::copy(as_bytes(image), memory.data());
  return memory;
}

// The survey is a part of its own, so that it can change its size.
void use_index(const Format& format, std::string tables, const std::string& attachment) {
  if (tables.size() >= 72 && !attachment.empty()) store(tables, 64, attachment.size());
  const Mapping image = mapped(sealed(tables + attachment + "checksum"));
  const std::optional<Index> index = Index::open(image.bytes(), kCacheKey);
  if (!index) return;
  // An index cannot show that it is another dataset's. Past the end, a read fails.
  if (std::max(index->largest_record_bytes(),
               index->extent_at(Position{index->records() - 1}).end()) > format.source().size())
    return;
  const std::string schema = Survey::parse(index->attachment()).findings.schema;
  if (const std::unique_ptr<Decoder> decoder = format.decoder(schema)) {
    for (const FieldSpec& field : decoder->fields())
      expect(field.room_for(1, 1) < 1024 * kGiB, "a field asks for absurd room");
    read_records(format, *index, *decoder);
  }
  read_records(format, *index, *format.raw_decoder());
  (void)index->find(index->extent(RecordId{}));
}

void use_classes(const std::string& file) {
  const Mapping image = mapped(sealed(file));
  const std::optional<ClassTable> table = ClassTable::open(image.bytes(), kCacheKey);
  for (std::size_t number = 0; table && number < table->size(); ++number) {
    expect(!table->positions(number).empty(), "a class is empty");
    expect(std::ranges::max(table->positions(number)) <= table->last_position(),
           "a position lies past the last");
  }
}

void use_listing(const std::string& file) {
  const std::optional<Listing> listing = Listing::open(mapped(sealed(file)));
  if (!listing) return;
  for (const Listing::File& listed : listing->files()) {
    (void)listing->find(std::string(listing->name(listed)));
    expect(listed.stamp.size == 0 || &listing->file_at(listed.start) == &listed, "a file is lost");
  }
}

// All that follows the files' pages.
void use_copy(const std::string& message, const std::string& listing, std::string footer) {
  const std::string& sound = originals().copy;
  const std::string body = sound.substr(0, round_down(sound.size())) + message + sealed(listing);
  footer.resize(kCopyFooterBytes);
  footer.replace(16, 8, sound.substr(sound.size() - 32, 8));
  if (footer[24] == 0)
    footer.replace(24, 16, test::stored<std::uint64_t>({message.size(), listing.size()}));
  store(footer, 40, checksum(body));
  const Mapping image = mapped(body + footer);
  original_of_copy(image.bytes());
  is_sound_copy(image.bytes(), [] {});

  MemoryCopies copies;
  copies.replace(body + footer);
  test::QuietNotes notes;
  const Options& options = originals().skipping;
  const auto format = open_quietly(originals().root / "packed", options, notes, copies);
  Scan scan(*format, options, notes);
  run_scan(scan);
  scan.seal();
}

void use_resident_set(std::string file) {
  file.resize(3 * kPageBytes);
  const Mapping image = mapped(file);
  if (const auto contents = resident::Contents::of(image.bytes(), kCacheKey)) {
    for (const resident::SealedBlock& block : contents->blocks)
      std::ignore = block.is_intact(kCacheKey);
  }
}

// A file's index, as another user may have left it in the directory `index`.
void use_shard(const Format& format, std::string tables, const std::string& attachment) {
  struct Library final : ShardLibrary {
    [[nodiscard]] bool expects(std::uint64_t /*key*/) const override { return true; }
    [[nodiscard]] std::optional<ShardIndex> find(std::uint64_t /*key*/, std::size_t /*file*/,
                                                 ShardWorkers& /*workers*/) const override {
      return ShardIndex::open(mapped(image));
    }
    std::string image;
  } library;
  if (tables.size() >= 72) store(tables, 64, attachment.size());
  library.image = sealed(tables + attachment + "checksum");
  Scan scan(format, originals().skipping, originals().notes);
  run_scan(scan, {{&library}});
  scan.seal();
}

void run_cache(const Parts& parts) {
  const auto& formats = originals().formats;
  const char kind = parts[0].c_str()[0];
  if (kind >= '0' && static_cast<std::size_t>(kind - '0') < formats.size())
    use_index(*formats[kind - '0'], part(parts, 1), part(parts, 2));
  const auto& sharded = originals().sharded;
  if (kind >= 'A' && static_cast<std::size_t>(kind - 'A') < sharded.size())
    use_shard(*sharded[kind - 'A'], part(parts, 1), part(parts, 2));
  if (kind == 'c') use_classes(part(parts, 1));
  if (kind == 'l') use_listing(part(parts, 1));
  if (kind == 'u') use_copy(part(parts, 1), part(parts, 2), part(parts, 3));
  if (kind == 'r') use_resident_set(part(parts, 1));
}

void add_index_seeds(std::size_t number, std::vector<Parts>& seeds) {
  const Format& format = *originals().formats[number];
  const Options& options = originals().skipping;
  Scan scan(format, options, originals().notes);
  run_scan(scan);
  const IndexBuilder& builder = scan.seal();
  std::uint64_t bytes_read = 0;
  const Survey survey = take_survey(format, builder, scan.findings(), options, bytes_read);
  const std::string attachment = survey.serialize();
  const Mapping image = Mapping::anonymous(builder.image_bytes(attachment));
  builder.write(image.bytes(), kCacheKey, attachment);
  const Bytes tables = image.bytes().first(image.size() - attachment.size() - kChecksumBytes);
  seeds.push_back({std::to_string(number), test::as_string(tables), attachment});

  if (survey.label.empty()) return;
  const Index index = Index::open(image.bytes(), kCacheKey).value_or(Index());
  const LabelScan labels(
      {format, index, *format.decoder(survey.findings.schema), survey.label, ClassNumbering()},
      options, originals().notes);
  const Mapping classes = Mapping::anonymous(labels.image_bytes());
  labels.write(classes.bytes(), kCacheKey, [] {});
  seeds.push_back({"c", test::as_string(classes.bytes())});
}

Parts shard_seed(std::size_t number) {
  const Format& format = *originals().sharded[number];
  Scan scan(format, originals().skipping, originals().notes);
  const Mapping image = ShardWorkers(scan, *format.start_shard_scan(scan), 0).scan_alone(1);
  const std::string_view attachment = Index::attachment_in(image.bytes());
  return {std::string(1, static_cast<char>('A' + number)),
          test::as_string(image.bytes().first(image.size() - attachment.size() - kChecksumBytes)),
          std::string(attachment)};
}

std::vector<Parts> cache_seeds() {
  std::vector<Parts> seeds;
  seeds.reserve(originals().sharded.size() + originals().formats.size());
  for (std::size_t number = 0; number < originals().sharded.size(); ++number)
    seeds.push_back(shard_seed(number));
  for (std::size_t number = 0; number < originals().formats.size(); ++number)
    add_index_seeds(number, seeds);
  const std::string tail = originals().copy.substr(round_down(originals().copy.size()));
  const std::size_t listing_at = tail.find("FBYFILES");
  const std::size_t footer_at = tail.size() - kCopyFooterBytes;
  const std::string listing = tail.substr(listing_at, footer_at - listing_at);
  seeds.push_back({"l", listing});
  seeds.push_back({"u", tail.substr(0, listing_at), listing, tail.substr(footer_at, 16)});
  seeds.push_back(
      {"r", "FBYBLOCK" + test::stored<std::uint64_t>(
                             {2, kCacheKey, 2, 7, 2 * kPageBytes, 0, 7, 3 * kPageBytes, 1})});
  return seeds;
}

}  // namespace

const Target kCache{"cache", cache_seeds, run_cache};

}  // namespace forebay::fuzz
