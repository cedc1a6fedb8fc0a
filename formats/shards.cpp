#include "formats/shards.hpp"

#include <fmt/core.h>

#include <numeric>
#include <unordered_set>

#include "forebay/error.hpp"
#include "formats/loose_files.hpp"

namespace forebay {
namespace {

using Text = std::string_view;

bool ends_with_any(Text name, std::initializer_list<Text> ends) {
  return std::ranges::any_of(ends,
                             [lower = lower_case(name)](Text end) { return lower.ends_with(end); });
}

// What no one would miss.
bool is_companion(Text name) {
  const std::string base = lower_case(name.substr(name.rfind('/') + 1));
  const std::size_t dot = base.find('.');
  const Text stem = Text(base).substr(0, dot);
  const bool is_prose = dot == Text::npos || ends_with_any(base, {".txt", ".md", ".rst"});
  return (is_prose && (stem == "readme" || stem == "license" || stem == "licence")) ||
         (base.starts_with('_') && dot == Text::npos) || base == "property" ||
         base == "thumbs.db" || base == "desktop.ini" ||
         ends_with_any(base, {".idx", ".index", ".lst", ".crc", ".md5", ".sha1", ".sha256", "sums",
                              "lock.mdb", "-lock"});
}

// Of an editor, or of a download.
bool is_leftover(Text name) {
  return ends_with_any(name, {"~", ".bak", ".orig", ".old", ".tmp", ".partial", ".crdownload"});
}

bool is_document(Text name) {
  return ends_with_any(
      name, {".json", ".yaml", ".yml", ".toml", ".xml", ".md", ".pdf", ".html", ".log", ".py",
             ".sh", ".ipynb", ".pbtxt", ".prototxt", ".binaryproto"});
}

bool is_nested(Text name) { return name.find('/') != Text::npos; }

class Chooser {
 public:
  explicit Chooser(const FileSet& all) : all_(all), chosen_(all.size()) {
    std::iota(chosen_.begin(), chosen_.end(), 0);
  }

  [[nodiscard]] const std::vector<std::size_t>& chosen() const { return chosen_; }

  // Of those chosen so far.
  template <class Holds>
  [[nodiscard]] std::uint64_t bytes_where(Holds holds) const {
    std::uint64_t bytes = 0;
    for (const std::size_t file : chosen_)
      bytes += holds(all_.relative_name(file)) ? all_.extent(file).size : 0;
    return bytes;
  }

  // Unless that would leave nothing.
  template <class Holds>
  void drop(Holds holds, bool is_worth_saying = true) {
    if (bytes_where([&](Text name) { return !holds(name); }) == 0) return;
    std::erase_if(chosen_, [&](std::size_t file) {
      if (!holds(all_.relative_name(file))) return false;
      if (is_worth_saying && dropped_++ == 0) first_dropped_ = file;
      return true;
    });
  }

  // If they are the smaller part.
  template <class Holds>
  void drop_lesser(Holds holds) {
    if (bytes_where(holds) < bytes_where([&](Text name) { return !holds(name); })) drop(holds);
  }

  // As `gunzip --keep` leaves them.
  void drop_packed_twins() {
    std::unordered_set<Text> names;
    for (const std::size_t file : chosen_) names.insert(all_.relative_name(file));
    drop([&](Text name) {
      return name.ends_with(".gz") && names.contains(name.substr(0, name.size() - 3));
    });
  }

  [[nodiscard]] std::vector<std::string> remarks() const {
    if (dropped_ == 0) return {};
    return {
        fmt::format("{} files that are unlike the rest, or copies, are left out; the first is {}",
                    dropped_, printable(all_.path(first_dropped_)))};
  }

 private:
  const FileSet& all_;
  std::vector<std::size_t> chosen_;
  std::size_t dropped_ = 0;
  std::size_t first_dropped_ = 0;
};

void refuse_folder_of_databases(const FileSet& all) {
  for (std::size_t file = 0; file < all.size(); ++file) {
    const Text name = all.relative_name(file);
    if (!name.ends_with("/CURRENT") && !name.ends_with("/data.mdb")) continue;
    const std::string path = all.path(file);
    throw DataError(
        fmt::format("{}: it has databases in folders of their own; name one, such as {}",
                    all.name(), printable(path.substr(0, path.rfind('/')))));
  }
}

void drop_strays(Chooser& chooser, const FileSet& all, bool is_folder) {
  chooser.drop(is_companion, false);
  chooser.drop(is_leftover);
  chooser.drop(is_named_like_image);
  const std::size_t nested = std::ranges::count_if(
      chooser.chosen(), [&](std::size_t file) { return is_nested(all.relative_name(file)); });
  if (is_folder && 2 * nested > chooser.chosen().size()) {
    refuse_folder_of_databases(all);
    chooser.drop([](Text name) { return !is_nested(name); });
  } else if (is_folder) {
    chooser.drop(is_nested);
  }
  chooser.drop(is_document);
  chooser.drop_packed_twins();
  // Names of classes, say, beside archives or tables.
  chooser.drop_lesser([](Text name) { return ends_with_any(name, {".txt"}); });
  if (chooser.bytes_where([](Text name) {
        return ends_with_any(name, {".gz", ".dat", ".data"});
      }) == 0)
    chooser.drop_lesser([](Text name) { return ends_with_any(name, {".csv", ".tsv"}); });
}

bool has_word(Text name, std::initializer_list<Text> words) {
  std::string spaced = ' ' + lower_case(name) + ' ';
  std::ranges::replace_if(
      spaced, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
  return std::ranges::any_of(
      words, [&](Text word) { return spaced.find(fmt::format(" {} ", word)) != Text::npos; });
}

}  // namespace

bool are_mostly_images(const FileSet& files) {
  std::size_t images = 0;
  std::uint64_t image_bytes = 0;
  std::uint64_t archive_bytes = 0;
  for (std::size_t file = 0; file < files.size(); ++file) {
    const Text name = files.relative_name(file);
    if (is_named_like_image(name)) {
      ++images;
      image_bytes += files.extent(file).size;
    } else if (ends_with_any(name, {".tar", ".rec", ".tfrecord", ".tfrecords"})) {
      archive_bytes += files.extent(file).size;
    }
  }
  // An archive may lie beside what came out of it; or a few previews beside an archive.
  return 2 * images > files.size() && archive_bytes <= 8 * image_bytes;
}

Shards choose_shards(const FoundFiles& found) {
  const FileSet& all = found.files;
  if (found.kind == FoundFiles::Kind::file) return {all};
  const bool is_folder = found.kind == FoundFiles::Kind::folder;
  Chooser chooser(all);
  if (found.kind != FoundFiles::Kind::names) drop_strays(chooser, all, is_folder);

  Shards shards{.files = all.select(chooser.chosen()), .remarks = chooser.remarks()};
  const FileSet& files = shards.files;
  for (std::size_t file = 0; file < files.size(); ++file) {
    if (files.extent(file).size > files.extent(shards.sample).size) shards.sample = file;
    shards.has_gzip_names |= ends_with_any(files.relative_name(file), {".gz", ".tgz"});
  }
  const Text first = files.relative_name(0);
  // "day=3/part-0.csv" is a table in partitions.
  shards.may_be_classes =
      is_folder && is_nested(first) && first.substr(0, first.find('/')).find('=') == Text::npos;
  if (shards.may_be_classes && found.folders.size() > 1) {
    shards.remarks.push_back(fmt::format(
        "the files of {} folders, such as {} and {}, are read as one dataset", found.folders.size(),
        quote(found.folders.front()), quote(found.folders.back())));
  }
  return shards;
}

void warn_of_mixed_splits(const FoundFiles& found, const FileSet& chosen, Notes& notes) {
  if (found.kind == FoundFiles::Kind::names) return;
  Text previous;
  Text training;
  Text held_out;
  for (std::size_t file = 0; file < chosen.size() && (training.empty() || held_out.empty());
       ++file) {
    const Text name = chosen.relative_name(file);
    const Text top = name.substr(0, name.find('/'));
    if (top == std::exchange(previous, top)) continue;
    const bool trains = has_word(top, {"train", "training"});
    if (trains != has_word(top, {"test", "testing", "val", "valid", "validation", "eval"}))
      (trains ? training : held_out) = top;
  }
  if (training.empty() || held_out.empty()) return;
  notes.warn(
      fmt::format("{}: {} and {} are read as one dataset; if they are its training and test data, "
                  "name only one part, as a folder or with a pattern",
                  chosen.name(), quote(training), quote(held_out)));
}

void warn_of_empty_shards(const FileSet& shards, Notes& notes) {
  std::size_t empty = 0;
  std::size_t first = 0;
  for (std::size_t file = 0; file < shards.size(); ++file) {
    if (shards.extent(file).size == 0 && empty++ == 0) first = file;
  }
  if (empty == 0) return;
  notes.warn(fmt::format("{} is empty{}; copy it again, or remove it if it never had records",
                         printable(shards.path(first)),
                         empty == 1 ? "" : fmt::format(", like {} more of the files", empty - 1)));
}

}  // namespace forebay
