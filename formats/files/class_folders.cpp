#include <fmt/format.h>

#include <numeric>

#include "base/checksum.hpp"
#include "base/options/table.hpp"
#include "formats/classes/class_paths.hpp"
#include "formats/classes/classes.hpp"
#include "formats/classes/mask_counter.hpp"
#include "formats/fields/image_header.hpp"
#include "formats/fields/names.hpp"
#include "formats/files/labelled_files.hpp"
#include "formats/files/paired_folders.hpp"
#include "formats/files/samples.hpp"
#include "formats/format_type.hpp"
#include "formats/schema/schema.hpp"

namespace forebay {
namespace {

// img2dataset writes "00000/", and "00000_stats.json" beside it.
bool are_folders_shards(const FoundFiles& found) {
  return !found.folders.empty() && found.files.file_named(found.folders.front() + "_stats.json");
}

// How deep the classes lie in the paths; nullopt if the folders are no classes.
std::optional<std::size_t> find_class_depth(const FoundFiles& found, const ClassPaths& paths,
                                            const Options& options, Findings& findings) {
  if (paths.names_at(0).empty()) return std::nullopt;
  if (reads_as_version_1(options)) return 0;
  const std::vector<std::string> stated = stated_classes(options);
  if (const std::optional<std::size_t> depth = paths.depth_of(stated)) return depth;
  if (are_folders_shards(found)) return std::nullopt;

  const std::string& dataset = found.files.name();
  // Braces name either the classes, or roots that each have classes.
  const std::optional<std::size_t> deeper = paths.first_fork(1);
  const std::vector<std::string> top = paths.names_at(0);
  if (found.has_braces && top.size() > 1) {
    for (auto depth = deeper; depth; depth = paths.first_fork(*depth + 1)) {
      if (paths.recur_at(*depth)) return depth;
    }
  }
  if (options.label == "none") return 0;
  // An unpacked archive often has one folder around all the classes.
  if (deeper && (found.has_braces || top.size() == 1)) {
    findings.doubts.push_back(
        fmt::format("{}: its classes could be the folders such as {}, or those within, such as {}; "
                    "list them in `classes`, or set `label` to none",
                    dataset, quote(top.front()), quote(paths.names_at(*deeper).front())));
  } else if (top.size() == 1 && found.folders.size() > 1 && is_folder_of_images(top.front())) {
    findings.doubts.push_back(fmt::format(
        "{}: all its samples lie in {}, so its folders are no classes; name that folder", dataset,
        quote(top.front())));
  } else {
    paths.check_classes(0, dataset,
                        "name the folder of the samples, or name that of their masks in `masks`",
                        findings);
  }
  return 0;
}

// An empty folder is a class too, unless `classes` says what the classes are.
std::vector<std::string> name_classes(const FoundFiles& found, const ClassPaths& paths,
                                      std::size_t depth, const OpenContext& context) {
  std::vector<std::string> classes = paths.names_at(depth);
  if (depth > 0 || !context.options.classes.empty()) return classes;
  std::vector<std::string> empty;
  std::ranges::set_difference(found.folders, classes, std::back_inserter(empty));
  std::erase(empty, "__MACOSX");
  if (empty.empty()) return classes;
  context.notes.note(
      fmt::format("the class {} has no files, and keeps its number", quote(empty.front())));
  classes.insert(classes.end(), empty.begin(), empty.end());
  std::ranges::sort(classes);
  return classes;
}

// Puts each sample's file, and then those of its sidecars that are wanted, in one list.
class SampleLister {
 public:
  SampleLister(const FileSet& all, const FileSamples& samples, const Options& options,
               LabelledFiles& labelled)
      : all_(all), samples_(samples), options_(options), labelled_(labelled) {
    name_fields();
    for (const std::size_t orphan : samples.orphans) {
      labelled_.reject([&] {
        return fmt::format("{}: the sample that it describes is missing; add that, remove this",
                           all.path(orphan));
      });
    }
  }

  void add(std::size_t sample, std::uint64_t ordinal) {
    const std::span<const Sidecars::Sidecar> sidecars = samples_.sidecars.of(sample);
    if (needs_class_ &&
        std::ranges::count(sidecars, kClassSidecar, &Sidecars::Sidecar::field) == 0) {
      return labelled_.reject([&] {
        return fmt::format("{}: record {} at offset 0: it lacks its label, a .cls; add that",
                           all_.path(sample), ordinal);
      });
    }
    files_.push_back(sample);
    labelled_.entries.push_back({ordinal});
    for (const Sidecars::Sidecar& sidecar : sidecars) {
      const std::uint64_t part = parts_.at(sidecar.field);
      if (part == 0) continue;
      files_.push_back(sidecar.file);
      labelled_.entries.push_back({ordinal, part});
    }
  }

  [[nodiscard]] FileSet finish() const {
    if (files_.empty()) throw DataError(labelled_.findings.first_skipped);
    return all_.select(files_);
  }

 private:
  void name_fields() {
    std::map<std::string, std::uint64_t> bytes;
    for (const std::size_t sample : samples_.files) {
      for (const Sidecars::Sidecar& sidecar : samples_.sidecars.of(sample))
        bytes[sidecar.field] += all_.extent(sidecar.file).size;
    }
    if (bytes.size() > Schema::kMostFields) {
      throw DataError(
          fmt::format("{}: its sidecars are of over {} kinds; name the samples with a pattern, as "
                      "in '**/*.jpg'",
                      all_.name(), Schema::kMostFields));
    }
    const std::vector<std::string_view> ignored = items_of(options_.ignore);
    const std::vector<std::string_view> wanted = items_of(options_.fields);
    for (const auto& [field, size] : bytes) {
      const std::string name = is_one_of(field, {"data", "label"}) ? '.' + field : field;
      const bool is_ignored = std::ranges::count(ignored, name) > 0;
      const bool is_label = field == kClassSidecar && !is_ignored && options_.label != "none" &&
                            labelled_.labels.width == 0;
      needs_class_ |= is_label;
      labelled_.sidecars.push_back(
          {name, sizeof(std::int64_t) + size * 9 / 8 / samples_.files.size()});
      const bool is_read =
          is_label || (!is_ignored && (wanted.empty() || std::ranges::count(wanted, name) > 0));
      parts_[field] = is_read ? labelled_.sidecars.size() : 0;
    }
  }

  const FileSet& all_;
  const FileSamples& samples_;
  const Options& options_;
  LabelledFiles& labelled_;
  std::map<std::string, std::uint64_t> parts_;  // By field; 0 for one that is not read.
  bool needs_class_ = false;
  std::vector<std::size_t> files_;
};

// Whether most of the files are images, or sidecars of one.
bool are_mostly_images(const FoundFiles& found, const Options& options) {
  if (has_mask_folders(found, options)) return true;
  const FileSet& files = found.files;
  std::size_t images = 0;
  std::uint64_t image_bytes = 0;
  std::uint64_t archive_bytes = 0;
  for (std::size_t file = 0; file < files.size(); ++file) {
    const std::string_view name = files.relative_name(file);
    if (is_named_like_image(name)) {
      ++images;
      image_bytes += files.extent(file).size;
    } else if (is_named_like_archive(name) ||
               (is_named_like_table(name) && !is_named_like_text(name) &&
                !reads_as_version_1(options))) {
      archive_bytes += files.extent(file).size;
    }
  }
  // An archive may lie beside what came out of it; or a few previews beside an archive.
  if (images == 0 || archive_bytes > 8 * image_bytes) return false;
  if (2 * images > files.size() || reads_as_version_1(options)) return 2 * images > files.size();
  std::vector<std::size_t> others(files.size());
  std::iota(others.begin(), others.end(), 0);
  const Sidecars sidecars(files, others);
  std::erase_if(others, [&](std::size_t file) {
    const std::string_view name = files.relative_name(file);
    return sidecars.has(file) || is_named_like_image(name) || is_bookkeeping(name) ||
           name.ends_with("_stats.json");
  });
  // Each image may also have annotations, in a separate folder.
  const bool are_annotations = std::ranges::all_of(
      others, [&](std::size_t file) { return is_named_like_text(files.relative_name(file)); });
  return others.size() < images || (are_annotations && images > 2 && others.size() <= 2 * images);
}

std::unique_ptr<Format> open_class_folders(const FoundFiles& found, const OpenContext& context) {
  if (has_mask_folders(found, context.options)) return open_paired_folders(found, context);
  const FileSet& all = found.files;
  const FileSamples samples = choose_samples(found, context);
  const auto folder_of_sample = [&](std::size_t sample) {
    return folder_of(all.relative_name(samples.files[sample]));
  };
  ClassPaths paths;
  MaskCounter masks;
  for (std::size_t sample = 0; sample < samples.files.size(); ++sample) {
    paths.add(folder_of_sample(sample));
    masks.add(all.relative_name(samples.files[sample]));
  }

  LabelledFiles labelled{.format = "files"};
  if (context.options.format.empty() && context.options.classes.empty())
    masks.check(all.name(), "name the others with a pattern, or set `format` to files to read all",
                labelled.findings);
  std::vector<std::string>& classes = labelled.findings.classes;
  const std::optional<std::size_t> depth =
      find_class_depth(found, paths, context.options, labelled.findings);
  if (depth) classes = name_classes(found, paths, *depth, context);
  if (!depth && paths.size() > 1)
    context.notes.note("the files have no labels, as their folders are not all classes");
  labelled.labels.width = depth ? 1 : 0;
  std::vector<std::uint32_t> labels(samples.files.size());
  for (std::size_t sample = 0; depth && sample < labels.size(); ++sample) {
    const std::string_view name = ClassPaths::name_at(folder_of_sample(sample), *depth);
    labels[sample] =
        static_cast<std::uint32_t>(std::ranges::lower_bound(classes, name) - classes.begin());
  }

  // A folder's own files come before those of its subfolders.
  std::vector<std::uint32_t> by_id(labels.size());
  std::iota(by_id.begin(), by_id.end(), 0);
  const auto place_of = [&](std::uint32_t sample) {
    return std::pair(labels[sample], folder_of_sample(sample));
  };
  if (found.kind == FoundFiles::Kind::folder && !std::ranges::is_sorted(by_id, {}, place_of))
    std::ranges::stable_sort(by_id, {}, place_of);
  std::vector<std::uint32_t> ids(by_id.size());
  for (std::uint32_t id = 0; id < by_id.size(); ++id) {
    ids[by_id[id]] = id;
    labelled.labels.wholes.push_back(labels[by_id[id]]);
  }

  SampleLister lister(all, samples, context.options, labelled);
  for (std::size_t sample = 0; sample < ids.size(); ++sample)
    lister.add(samples.files[sample], ids[sample]);
  FileSet files = lister.finish();
  if (!context.options.masks.empty() && labelled.sidecars.empty()) {
    throw OptionError(fmt::format(
        "masks: {} lacks {}, as a folder of masks or as a sidecar; check the name", all.name(),
        quote(fmt::to_string(fmt::join(items_of(context.options.masks), ", ")))));
  }
  // Everything besides the files' contents that decides the index and the survey.
  std::string names =
      fmt::format("{} {} {} {}", fmt::join(classes, "/"), labelled.findings.first_skipped,
                  labelled.findings.doubts.size(), labelled.findings.warnings.size());
  for (const FieldSpec& sidecar : labelled.sidecars) names += '/' + sidecar.name;
  labelled.identity.version =
      fmt::format("{} {} {}", checksum(names), all.size(), found.kind == FoundFiles::Kind::folder);
  // Otherwise jobs that read different sidecars would evict each other's files as stale.
  if (!labelled.sidecars.empty()) labelled.identity.location = context.options.fields;
  return make_file_format(std::move(files), std::move(labelled));
}

}  // namespace

// A file for each record; docs/folders.md has the rules. Labels are the folders, numbered by their
// sorted names, and ids are in torchvision's order. Files that are in no folder have no label.
extern const FormatType kFilesFormat{.name = "files",
                                     .matches = looks_like_image,
                                     .matches_folder = are_mostly_images,
                                     .open_folder = open_class_folders,
                                     .description = "an image"};

}  // namespace forebay
