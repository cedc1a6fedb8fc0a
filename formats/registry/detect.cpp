#include "formats/registry/detect.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/option_table.hpp"
#include "formats/copies/gzip.hpp"
#include "formats/csv/csv.hpp"
#include "formats/files/loose_files.hpp"
#include "formats/leveldb/leveldb.hpp"
#include "formats/lmdb/lmdb.hpp"
#include "formats/npy/npy.hpp"
#include "formats/recordio/recordio.hpp"
#include "formats/registry/shards.hpp"
#include "formats/registry/signatures.hpp"
#include "formats/registry/training_split.hpp"
#include "formats/tar/tar.hpp"
#include "formats/tfrecord/tfrecord.hpp"
#include "io/stores/open_store.hpp"

namespace forebay {
namespace {

using SharedStore = std::shared_ptr<const Store>;

FoundFiles find_dataset(const std::string& name, const SharedStore& store, Notes& notes) {
  // Whatever else lies beside an LMDB is not even listed.
  const std::string data_file = join_path(name, "data.mdb");
  std::error_code unknown;
  const bool is_lmdb =
      !name.empty() && !is_url(name) && std::filesystem::exists(data_file, unknown);
  return find_files(is_lmdb ? data_file : name, store, notes);
}

class Detector {
 public:
  Detector(const std::string& name, const SharedStore& store, const Opening& opening,
           const FindTrainingSplit& find_training)
      : opening_(opening),
        find_training_(find_training),
        stated_(opening.options.format.empty()
                    ? std::nullopt
                    : std::optional(format_named(opening.options.format))),
        found_(find_dataset(name, store, opening.notes)) {}

  std::unique_ptr<Format> open() {
    const bool is_folder = found_.kind == FoundFiles::Kind::folder;
    if (stated_ == FormatKind::leveldb ||
        (!stated_ && is_folder && looks_like_leveldb(found_.files)))
      return open_leveldb(found_.files, opening_);
    if (stated_ == FormatKind::files ||
        (!stated_ && are_mostly_images(found_.files, opening_.options)))
      return open_class_folders(found_, opening_);

    const Shards shards = choose_shards(found_, opening_.options);
    FileSet files = shards.files;
    std::string head = files.read(shards.sample, 0, kPageBytes);
    const bool is_packed = is_compressed(head);
    const std::optional<FormatKind> seen =
        kind_of(is_packed ? inflate_head(head).value_or("") : head);
    if (!stated_ && (seen == FormatKind::files || are_classes(shards, seen)))
      return open_class_folders(found_, opening_);
    check_shards(found_, shards, opening_);

    if (is_packed || shards.has_gzip_names) {
      files = inflate_files(files, is_compressed, opening_);
      head = files.read(shards.sample, 0, kPageBytes);
    }
    return open_as(stated_ ? *stated_ : tell_kind(files, shards.sample, head), files, head,
                   shards.files);
  }

 private:
  [[nodiscard]] bool are_classes(const Shards& shards, std::optional<FormatKind> seen) const {
    if (!shards.may_be_classes || holds_many_records(seen)) return false;
    if (seen && are_named_like_shards(shards.files)) {
      refuse_to_guess(
          opening_.options,
          fmt::format("{}: {} could be part of one {}, or one sample of its folder's class; set "
                      "`format` to {}, or to files",
                      shards.files.name(), quote(shards.files.relative_name(0)),
                      seen == FormatKind::csv ? "table" : "array",
                      seen == FormatKind::csv ? "csv" : "npy"));
    }
    return true;
  }

  // As opposed to what may itself be one sample of a class.
  static bool holds_many_records(std::optional<FormatKind> kind) {
    return kind && kind != FormatKind::npy && kind != FormatKind::csv;
  }

  [[nodiscard]] FormatKind tell_kind(const FileSet& files, std::size_t sample,
                                     const std::string& head) const {
    std::optional<FormatKind> kind = kind_of(head);
    // UTF-16 without a byte-order mark looks like no text.
    if (!kind && !opening_.options.encoding.empty() && describe_stranger(head, "").empty())
      kind = FormatKind::csv;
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
    if (kind == FormatKind::csv && looks_like_list(files, opening_.options))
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
        return open_tar(files, opening_.options);
      case FormatKind::npy:
        return open_npy(files, opening_);
      case FormatKind::csv:
        return open_csv(files, opening_, find_training_);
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
  const FindTrainingSplit& find_training_;
  std::optional<FormatKind> stated_;
  FoundFiles found_;
};

FindTrainingSplit finder_of_training_split(const std::string& name, const SharedStore& store,
                                           const Opening& opening) {
  if (reads_as_version_1(opening.options)) return {};
  std::error_code unknown;
  const std::string full_name =
      is_url(name) ? name : std::filesystem::absolute(name, unknown).lexically_normal().string();
  return [=, options = opening.options, io = opening.io,
          &notes = opening.notes]() -> std::optional<TrainingSplit> {
    std::optional<FoundSplit> found = find_training_split(full_name, store, notes);
    if (!found) return std::nullopt;
    // Only its classes and columns are wanted, so none of its guesses is refused.
    Options lenient = options;
    lenient.raw = true;
    return TrainingSplit{
        found->name, std::move(found->folders),
        [=, training = found->name](CopyStore& copies, Notes& muted) {
          return Detector(training, store, {lenient, io, muted, copies}, {}).open();
        }};
  };
}

}  // namespace

std::unique_ptr<Format> open_format(const std::string& name, const Opening& opening) {
  const SharedStore store = open_store(name, opening.io, opening.notes);
  const std::string path = with_home(without_secrets(name));
  const FindTrainingSplit find_training = finder_of_training_split(path, store, opening);
  std::unique_ptr<Format> format = Detector(path, store, opening, find_training).open();
  format->set_finder_of_training_split(find_training);
  return format;
}

}  // namespace forebay
