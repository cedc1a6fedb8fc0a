#include "formats/copies/unpacked.hpp"

#include <fmt/core.h>

#include <protozero/pbf_writer.hpp>

#include "base/checksum.hpp"
#include "base/copy.hpp"
#include "base/options/table.hpp"
#include "forebay/error.hpp"
#include "formats/fields/element_type.hpp"
#include "formats/fields/wire.hpp"
#include "formats/index/index.hpp"
#include "io/extent_reader.hpp"
#include "io/local/local_file.hpp"
#include "io/sequential_reader.hpp"

namespace forebay {
namespace {

// A copy is the files' pages, a protobuf message, the files' listing, and this footer.
struct Footer {
  static constexpr std::array<char, 8> kMagic{'F', 'B', 'Y', 'U', 'N', 'P', 'C', 'K'};

  std::array<char, 8> magic = kMagic;
  std::uint64_t version = 2;
  std::uint64_t key = 0;
  std::uint64_t message_bytes = 0;
  std::uint64_t listing_bytes = 0;
  std::uint64_t checksum = 0;  // Of all before the footer.
};
static_assert(sizeof(Footer) == 48);
constexpr std::uint64_t kMostMessageBytes = 256 * kMiB;

enum CopyTag : protozero::pbf_tag_type { kCutFile = 1, kCutWarning, kOriginalName, kCopyRemark };

// Whether the footer is plausible after `body_bytes` of content.
bool fits(const Footer& footer, std::uint64_t body_bytes) {
  return footer.magic == Footer::kMagic && footer.version == Footer{}.version &&
         footer.listing_bytes <= body_bytes &&
         footer.message_bytes <= std::min(kMostMessageBytes, body_bytes - footer.listing_bytes);
}

std::optional<Footer> footer_of(Bytes copy) {
  if (copy.size() < sizeof(Footer)) return std::nullopt;
  const auto footer = load<Footer>(copy.last(sizeof(Footer)).data());
  return fits(footer, copy.size() - sizeof(Footer)) ? std::optional(footer) : std::nullopt;
}

std::uint64_t key_of(const Source::Identity& identity) {
  return checksum(identity.version, checksum(identity.location));
}

class Writer final : public CopyWriter {
 public:
  Writer(CopyStore::File& file, const std::string& name) : file_(file), listing_(name) {
    protozero::pbf_writer(message_).add_string(kOriginalName, name);
  }

  void write(Bytes bytes) override {
    if (pending_.size() + bytes.size() > kMiB) flush();
    if (bytes.size() > kMiB) return store(bytes);
    pending_.insert(pending_.end(), bytes.begin(), bytes.end());
  }

  void mark_cut(const std::string& warning) override {
    protozero::pbf_writer message(message_);
    message.add_uint64(kCutFile, listing_.files());
    message.add_string(kCutWarning, warning);
  }

  void remark(const std::string& note) override {
    protozero::pbf_writer(message_).add_string(kCopyRemark, note);
  }

  void end_file(std::string_view name) override {
    const std::uint64_t size = written_bytes_ + pending_.size() - file_start_;
    listing_.add(name, FileStamp::of_object(size, ""));
    pending_.resize(pending_.size() + round_up(size) - size);
    file_start_ += round_up(size);
  }

  void finish(std::uint64_t key) {
    const Listing listing = listing_.finish();
    write(as_bytes(message_));
    write(listing.image());
    flush();
    const Footer footer{.key = key,
                        .message_bytes = message_.size(),
                        .listing_bytes = listing.image().size(),
                        .checksum = sum_.value()};
    write(std::as_bytes(std::span(&footer, 1)));
    flush();
    file_.keep(written_bytes_);
  }

 private:
  void flush() {
    store(pending_);
    pending_.clear();
  }

  void store(Bytes bytes) {
    file_.make_room(written_bytes_ + bytes.size());
    if (const int code = write_at(file_.fd(), written_bytes_, bytes); code != 0)
      throw Error("the copy cannot be written: " + errno_text(code));
    sum_.add(bytes);
    written_bytes_ += bytes.size();
  }

  CopyStore::File& file_;
  Listing::Builder listing_;
  std::string message_;
  RunningChecksum sum_;
  std::vector<std::byte> pending_;
  std::uint64_t written_bytes_ = 0;
  std::uint64_t file_start_ = 0;
};

// The copy's bytes, under the original's name.
class CopySource final : public Source {
 public:
  CopySource(std::unique_ptr<CopyStore::File> file, std::string name, Identity identity,
             const OpenContext& context)
      : file_(std::move(file)),
        name_(std::move(name)),
        identity_(std::move(identity)),
        copy_(fmt::format("/proc/self/fd/{}", file_->fd()), for_own_file(context.io), context.notes,
              "the unpacked copy") {}

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] std::uint64_t size() const override { return copy_.size(); }
  [[nodiscard]] Identity identity() const override { return identity_; }
  [[nodiscard]] bool is_on_device(std::uint64_t device) const override {
    return copy_.is_on_device(device);
  }
  [[nodiscard]] bool is_in_memory(Extent pages) const override { return copy_.is_in_memory(pages); }
  [[nodiscard]] bool is_unpacked_copy() const override { return true; }
  [[nodiscard]] std::string method() const override {
    return copy_.method() + "; from an unpacked copy";
  }
  [[nodiscard]] std::unique_ptr<Reader> open_reader() const override { return copy_.open_reader(); }

 private:
  static IoSetup for_own_file(IoSetup io) {
    io.watches_for_writes = false;
    return io;
  }

  std::unique_ptr<CopyStore::File> file_;
  std::string name_;
  Identity identity_;
  LocalFile copy_;
};

struct CopyContents {
  // Throws protozero::exception.
  CopyContents(Listing files, std::string_view message) : listing(std::move(files)) {
    for (protozero::pbf_reader cuts = wire::read(message); cuts.next(kCutFile);) {
      cut_files.insert(wire::number(cuts));
      if (cuts.next(kCutWarning)) warnings.emplace_back(wire::text(cuts));
    }
    wire::each_text(message, kCopyRemark,
                    [&](std::string_view note) { remarks.emplace_back(note); });
  }

  Listing listing;
  std::set<std::size_t> cut_files;
  std::vector<std::string> warnings;
  std::vector<std::string> remarks;
};

// Reads all of the copy, and returns what it holds if it is sound.
std::optional<CopyContents> check(const Source& copy, const OpenContext& context) try {
  if (copy.size() < sizeof(Footer)) return std::nullopt;
  const std::uint64_t body_bytes = copy.size() - sizeof(Footer);
  const auto footer =
      load<Footer>(ExtentReader(copy, 2 * kPageBytes).copy({body_bytes, sizeof(Footer)}).data());
  if (!fits(footer, body_bytes) || footer.key != key_of(copy.identity())) return std::nullopt;
  SequentialReader reader(copy, 0, [&](std::uint64_t offset, Bytes /*pages*/) {
    context.notes.progress("checking the copy, MiB", offset / kMiB, divide_up(copy.size(), kMiB));
  });
  RunningChecksum sum;
  const Extent listing{body_bytes - footer.listing_bytes, footer.listing_bytes};
  reader.read({0, listing.offset - footer.message_bytes}, [&](Bytes bytes) { sum.add(bytes); });
  std::string message;
  reader.read({listing.offset - footer.message_bytes, footer.message_bytes},
              [&](Bytes bytes) { message += as_text(bytes); });
  sum.add(as_bytes(message));
  Mapping image = map_scratch(listing.size);
  reader.read(listing, [&, next = image.data()](Bytes bytes) mutable {
    sum.add(bytes);
    next = copy_bytes(bytes, next);
  });
  if (sum.value() != footer.checksum) return std::nullopt;
  std::optional<Listing> files = Listing::open(std::move(image));
  if (!files || files->files().empty() ||
      files->size_bytes() != listing.offset - footer.message_bytes)
    return std::nullopt;
  return CopyContents(std::move(*files), message);
} catch (const DataError&) {
  return std::nullopt;
} catch (const protozero::exception&) {
  return std::nullopt;
}

std::unique_ptr<CopyStore::File> make_copy(const FileSet& packed, const Unpacker& unpacker,
                                           const Source::Identity& identity,
                                           CopyStore& copies) try {
  std::unique_ptr<CopyStore::File> file = copies.create(identity);
  Writer writer(*file, packed.full_name());
  unpacker.unpack(writer);
  writer.finish(key_of(identity));
  return file;
} catch (const DataError&) {
  throw;
} catch (const Error& error) {
  throw Error(fmt::format("{}: it is {}, so it has to be unpacked, but {}; {}", packed.name(),
                          unpacker.description, error.what(), copies.remedy(unpacker.remedy)));
}

}  // namespace

std::string original_of_copy(Bytes copy) try {
  const std::optional<Footer> footer = footer_of(copy);
  if (!footer) return "";
  const std::string_view text =
      as_text(copy.last(sizeof(Footer) + footer->listing_bytes + footer->message_bytes)
                  .first(footer->message_bytes));
  protozero::pbf_reader message(text.data(), text.size());
  return message.next(kOriginalName, protozero::pbf_wire_type::length_delimited)
             ? message.get_string()
             : "";
} catch (const protozero::exception&) {
  return "";
}

bool is_sound_copy(Bytes copy, const std::function<void()>& drop_pages) {
  const std::optional<Footer> footer = footer_of(copy);
  return footer && footer->checksum ==
                       Index::checksum_of(copy.first(copy.size() - sizeof(Footer) + kChecksumBytes),
                                          drop_pages);
}

FileSet unpacked(const FileSet& packed, const Unpacker& unpacker, const OpenContext& context) {
  Source::Identity identity = packed.source().identity();
  // The copy keeps the files' names, which depend on how they were found.
  identity.location += '\0' + packed.pattern() + (packed.relative_name(0).empty() ? "" : "/") +
                       '\0' + std::string(unpacker.description);
  // A copy that skipped records must not serve a run that skips none.
  if (context.options.on_error == OnError::skip) identity.location += ", skipping";
  if (reads_as_version_1(context.options)) identity.location += ", as version 1";

  const auto open = [&](std::unique_ptr<CopyStore::File> file) -> std::optional<FileSet> {
    const std::shared_ptr<const Source> source =
        std::make_shared<CopySource>(std::move(file), packed.name(), identity, context);
    std::optional<CopyContents> contents = check(*source, context);
    if (!contents) return std::nullopt;
    std::set<std::size_t> cut_files = packed.cut_files();
    cut_files.merge(contents->cut_files);
    for (const std::string& warning : contents->warnings) context.notes.warn(warning);
    for (const std::string& note : contents->remarks) context.notes.note(note);
    return FileSet(packed.name(), source, packed.root(), std::move(contents->listing),
                   std::move(cut_files));
  };
  if (std::unique_ptr<CopyStore::File> kept = context.copies.find(identity)) {
    if (std::optional<FileSet> files = open(std::move(kept))) return *files;
    context.notes.warn(fmt::format(
        "the unpacked copy of {} is damaged, or from another release; unpacking it again",
        packed.name()));
  }
  if (std::optional<FileSet> files = open(make_copy(packed, unpacker, identity, context.copies)))
    return *files;
  throw Error(fmt::format(
      "{}: its unpacked copy does not read back as it was written; check the storage that holds it",
      packed.name()));
}

std::string remembered(const FileSet& files, std::string_view subject, const OpenContext& context,
                       const std::function<std::string()>& find) {
  std::optional<std::string> found;
  std::exception_ptr failure;
  const auto keep = [&](CopyWriter& out) {
    try {
      found = find();
    } catch (const Error&) {
      failure = std::current_exception();
      throw;
    }
    out.write(as_bytes(*found));
    out.end_file("");
  };
  try {
    const FileSet copy = unpacked(files, {subject, "", keep}, context);
    return copy.read(0, 0, copy.extent(0).size);
  } catch (const Error&) {
    if (failure) std::rethrow_exception(failure);
    return found ? *found : find();
  }
}

}  // namespace forebay
