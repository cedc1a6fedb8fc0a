#include "formats/detect.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "forebay/error.hpp"
#include "formats/csv/csv.hpp"
#include "formats/gzip.hpp"
#include "formats/leveldb/leveldb.hpp"
#include "formats/lmdb/lmdb.hpp"
#include "formats/loose_files.hpp"
#include "formats/npy/npy.hpp"
#include "formats/recordio.hpp"
#include "formats/shards.hpp"
#include "formats/signatures.hpp"
#include "formats/tar.hpp"
#include "formats/tfrecord.hpp"
#include "io/open_store.hpp"

namespace forebay {
namespace {

FoundFiles find_dataset(const std::string& name, const Opening& opening) {
  const std::shared_ptr<const Store> store = open_store(name, opening.io, opening.notes);
  if (is_url(name)) return find_files(without_secrets(name), store, opening.notes);
  // Whatever else lies beside an LMDB is not even listed.
  const std::string data_file = join_path(name, "data.mdb");
  std::error_code unknown;
  const bool is_lmdb = !name.empty() && std::filesystem::exists(data_file, unknown);
  return find_files(is_lmdb ? data_file : name, store, opening.notes);
}

class Detector {
 public:
  Detector(const std::string& name, const Opening& opening)
      : opening_(opening),
        stated_(opening.options.format.empty()
                    ? std::nullopt
                    : std::optional(format_named(opening.options.format))),
        found_(find_dataset(name, opening)) {}

  std::unique_ptr<Format> open() {
    const bool is_folder = found_.kind == FoundFiles::Kind::folder;
    if (stated_ == FormatKind::leveldb ||
        (!stated_ && is_folder && looks_like_leveldb(found_.files)))
      return open_leveldb(found_.files, opening_);
    if (stated_ == FormatKind::files || (!stated_ && are_mostly_images(found_.files)))
      return open_as_classes();

    const Shards shards = choose_shards(found_);
    FileSet files = shards.files;
    std::string head = files.read(shards.sample, 0, kPageBytes);
    const bool is_packed = is_compressed(head);
    const std::optional<FormatKind> seen =
        kind_of(is_packed ? inflate_head(head).value_or("") : head);
    if (!stated_ &&
        (seen == FormatKind::files || (shards.may_be_classes && !holds_many_records(seen))))
      return open_as_classes();
    for (const std::string& remark : shards.remarks) opening_.notes.note(remark);
    warn_of_mixed_splits(found_, files, opening_.notes);
    warn_of_empty_shards(files, opening_.notes);

    if (is_packed || shards.has_gzip_names) {
      files = inflate_files(files, is_compressed, opening_);
      head = files.read(shards.sample, 0, kPageBytes);
    }
    return open_as(stated_ ? *stated_ : tell_kind(files, shards.sample, head), files, head,
                   shards.files);
  }

 private:
  [[nodiscard]] std::unique_ptr<Format> open_as_classes() const {
    std::unique_ptr<Format> format = open_class_folders(found_);
    warn_of_mixed_splits(found_, format->files(), opening_.notes);
    return format;
  }

  // As opposed to what may itself be one sample of a class.
  static bool holds_many_records(std::optional<FormatKind> kind) {
    return kind && kind != FormatKind::npy && kind != FormatKind::csv;
  }

  [[nodiscard]] FormatKind tell_kind(const FileSet& files, std::size_t sample,
                                     const std::string& head) const {
    const std::optional<FormatKind> kind = kind_of(head);
    // So that a damaged one is told as such.
    if (!holds_many_records(kind) && files.path(sample).ends_with("data.mdb"))
      return FormatKind::lmdb;
    if (!kind || kind == FormatKind::files) {
      throw DataError(fmt::format(
          "{}: not a dataset that Forebay reads: {}", printable(files.path(sample)),
          head.empty() ? "it is empty once unpacked; write it again" : advice_on_stranger(head)));
    }
    if (kind == FormatKind::recordio && holds_sagemaker_records(files, sample, head))
      return FormatKind::recordio_protobuf;
    if (kind == FormatKind::csv && looks_like_list(files, head, opening_.options))
      return FormatKind::list;
    return *kind;
  }

  [[nodiscard]] std::unique_ptr<Format> open_as(FormatKind kind, const FileSet& files,
                                                const std::string& head,
                                                const FileSet& originals) const {
    switch (kind) {
      case FormatKind::recordio:
        return open_recordio(files, originals);
      case FormatKind::recordio_protobuf:
        return open_recordio_protobuf(files);
      case FormatKind::tfrecord:
        return open_tfrecord(files);
      case FormatKind::tar:
        return open_tar(files);
      case FormatKind::npy:
        return open_npy(files, opening_);
      case FormatKind::csv:
        return open_csv(files, opening_);
      case FormatKind::list:
        return open_lists(files, opening_);
      default:
        if (files.size() == 1) return open_lmdb(files, head, opening_.options.database);
        throw DataError(fmt::format(
            "{}: an LMDB is read on its own, and this is {} files; name one, such as {}",
            files.name(), files.size(), printable(files.path(0))));
    }
  }

  const Opening& opening_;
  std::optional<FormatKind> stated_;
  FoundFiles found_;
};

}  // namespace

std::unique_ptr<Format> open_format(const std::string& name, const Opening& opening) {
  return Detector(name, opening).open();
}

}  // namespace forebay
