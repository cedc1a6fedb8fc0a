#include <fmt/core.h>

#include <cmath>
#include <map>

#include "base/options/table.hpp"
#include "formats/fields/label.hpp"
#include "formats/fields/names.hpp"
#include "formats/files/labelled_files.hpp"
#include "formats/files/list_layout.hpp"
#include "formats/format_type.hpp"
#include "formats/text_lines.hpp"
#include "io/stores/open_store.hpp"

namespace forebay {
namespace {

// Where the paths of `lists` may start from, the likeliest first.
std::vector<std::string> possible_roots(const FileSet& lists, const Options& options) {
  if (!options.root.empty()) return {with_home(without_secrets(options.root))};
  const std::string list = lists.path(0);
  const std::string folder = list.substr(0, list.rfind('/') + 1);
  if (is_url(folder)) return {folder};
  // "train.csv" often lists the files of "train/" or "images/" by their bare names.
  const std::string stem(without_extension(list));
  std::vector<std::string> roots{folder, stem, stem + "_images", folder + "images"};
  if (!folder.empty()) roots.insert(roots.begin() + 1, "");
  return roots;
}

// The candidate root under which most of `names` exist; nullopt if none exists under any.
std::optional<std::string> find_root(const FileSet& lists, const Store& store,
                                     std::span<const std::string> names, const Options& options) {
  std::optional<std::string> best;
  std::ptrdiff_t most = 0;
  for (const std::string& root : possible_roots(lists, options)) {
    std::vector<std::string> paths;
    for (const std::string& name : names) paths.push_back(join_path(root, name));
    const auto found = std::ranges::count_if(
        store.find(paths), [](const auto& entry) { return entry && !entry->is_folder; });
    if (found > std::exchange(most, std::max(most, found))) best = root;
  }
  return best;
}

// Every line of the lists, with the paths in memory that can be paged out.
class ListLines {
 public:
  ListLines(const FileSet& lists, const ListLayout& layout, const Options& options,
            LabelledFiles& labelled)
      : lists_(lists), layout_(layout), labelled_(labelled) {
    labelled.labels.width = layout.labels();
    for (std::size_t list = 0; list < lists.size(); ++list) {
      each_line(lists, list, options.encoding, [&](const Line& line) {
        // A spreadsheet saves an empty row as its delimiters.
        if (line.number <= options.skip_lines.value_or(0) ||
            line.text.find_first_not_of(",;| \t") == std::string_view::npos ||
            std::ranges::count(layout.top_lines(), line.text) > 0)
          return;
        take({.ordinal = entries_.size(), .offset = line.offset, .list = list, .line = line.number},
             line.text);
      });
    }
    layout.has_text_labels() ? number_classes() : settle_type();
  }

  [[nodiscard]] std::vector<std::string> first_names() const {
    return names_of(entries_.items().first(std::min<std::size_t>(entries_.size(), 8)), "");
  }

  // Turns Windows' backslashes into slashes. With a root, also makes absolute paths relative, since
  // Caffe prefixes its root to every path.
  void respell(bool has_root) {
    std::ranges::replace(names_.items(), '\\', '/');
    for (Entry& entry : entries_.items()) {
      if (has_root && name_of(entry).starts_with('/'))
        entry.name = {entry.name.offset + 1, entry.name.size - 1};
    }
  }

  // Lists the files in path order, which is probably their order on the disk.
  Listing find(const Store& store, const std::string& root, Notes& notes) {
    std::ranges::sort(entries_.items(), [&](const Entry& a, const Entry& b) {
      return name_of(a) == name_of(b) ? a.ordinal < b.ordinal
                                      : comes_before(name_of(a), name_of(b));
    });
    Listing::Builder listing(lists_.name());
    for (std::span<const Entry> rest = entries_.items(); !rest.empty();) {
      const std::vector<std::string> paths =
          names_of(rest.first(std::min<std::size_t>(rest.size(), 4096)), root);
      const auto files = store.find(paths);
      for (std::size_t i = 0; i < paths.size(); ++i) {
        if (rest[i].has_fraction && labelled_.labels.type == ElementType::int64) {
          reject(rest[i], "its label is a fraction, where the others are whole; correct it");
        } else if (!files[i] || files[i]->is_folder) {
          reject(rest[i],
                 fmt::format("there is no file {}; correct the line, check `root`", paths[i]));
        } else {
          listing.add(name_of(rest[i]), files[i]->stamp);
          labelled_.entries.push_back({rest[i].ordinal});
        }
      }
      rest = rest.subspan(paths.size());
      notes.progress("listing", entries_.size() - rest.size(), entries_.size());
    }
    return listing.finish();
  }

 private:
  struct Entry {
    std::uint64_t ordinal;
    std::uint64_t offset;  // In its list.
    std::uint64_t list;
    std::uint64_t line;
    bool has_fraction = false;
    Extent name{};
  };

  void take(Entry entry, std::string_view line) {
    const std::vector<std::string> cells = layout_.parse(line);
    const auto is_label = [&](const std::string& cell) {
      if (layout_.has_text_labels()) return !csv::is_missing(cell);
      const std::optional<double> number = csv::parse_number(cell, layout_.decimal());
      return number && std::isfinite(static_cast<float>(*number));
    };
    if (cells.empty())
      return reject(entry,
                    fmt::format("{} is not {}; correct it", quote(line), layout_.describe()));
    if (const auto bad = std::find_if_not(cells.begin() + 1, cells.end(), is_label);
        bad != cells.end()) {
      return reject(
          entry,
          fmt::format("its label {} is {}; correct it", quote(*bad),
                      csv::is_missing(*bad) ? "missing" : "no plain number, unlike the others"));
    }
    LabelledFiles::Labels& labels = labelled_.labels;
    for (const std::string& cell : std::span(cells).subspan(1)) {
      if (layout_.has_text_labels()) {
        labels.wholes.push_back(
            classes_.try_emplace(std::string(composed(cell)), std::ssize(classes_)).first->second);
        continue;
      }
      const std::optional<std::int64_t> whole = csv::parse_whole(cell, layout_.decimal());
      entry.has_fraction |= !whole;
      labels.wholes.push_back(whole.value_or(0));
      labels.reals.push_back(
          static_cast<float>(csv::parse_number(cell, layout_.decimal()).value_or(0)));
      marked_ += cell.find(layout_.decimal().mark) != std::string::npos ? 1 : 0;
    }
    fractions_ += entry.has_fraction ? 1 : 0;
    entry.name = {names_.size(), cells[0].size()};
    for (const char letter : cells[0]) names_.push_back(letter);
    entries_.push_back(entry);
  }

  // Renumbers the classes from their order of appearance to the order of their names.
  void number_classes() {
    std::vector<std::int64_t> numbers(classes_.size());
    for (const auto& [name, met] : classes_) {
      numbers[met] = std::ssize(labelled_.findings.classes);
      labelled_.findings.classes.push_back(name);
    }
    for (std::int64_t& label : labelled_.labels.wholes.items()) label = numbers[label];
  }

  // Scores are written as "4.0" even where they are whole, but MXNet writes classes so too.
  void settle_type() {
    const bool are_scores = fractions_ > 0 && 2 * marked_ > labelled_.labels.reals.size();
    if (are_scores || !are_outliers(fractions_, entries_.size()))
      labelled_.labels.type = ElementType::float32;
  }

  [[nodiscard]] std::string_view name_of(const Entry& entry) const {
    return {&names_.items()[entry.name.offset], entry.name.size};
  }
  [[nodiscard]] std::vector<std::string> names_of(std::span<const Entry> entries,
                                                  std::string_view root) const {
    std::vector<std::string> names;
    for (const Entry& entry : entries) names.push_back(join_path(root, name_of(entry)));
    return names;
  }
  void reject(const Entry& entry, const std::string& trouble) {
    labelled_.reject([&] {
      return fmt::format("{}: record {} at offset {}: line {}: {}", lists_.path(entry.list),
                         entry.ordinal, entry.offset, entry.line, trouble);
    });
  }

  const FileSet& lists_;
  const ListLayout& layout_;
  LabelledFiles& labelled_;
  std::map<std::string, std::int64_t> classes_;
  std::uint64_t fractions_ = 0;  // Lines with a fractional label.
  std::uint64_t marked_ = 0;     // Labels with a decimal mark.
  ScratchArray<Entry> entries_;
  ScratchArray<char> names_;
};

std::optional<ListLayout> layout_of(const FileSet& lists, const Options& options, bool is_list) {
  std::size_t list = 0;
  while (lists.extent(list).size == 0) ++list;
  return ListLayout::guess(first_lines(lists, list, options.encoding), csv::TableOptions(options),
                           is_list);
}

// Whether a text is a list or a table of paths, rather than a table of values.
bool looks_like_list(const DataFiles& data, const Options& options) {
  const FileSet& lists = data.files;
  const std::optional<ListLayout> layout = layout_of(lists, options, false);
  if (!layout) return false;
  // Stating the roles of columns asks for a table. Version 1 read all delimited text as one.
  if (layout->is_table())
    return !reads_as_version_1(options) && options.continuous.empty() &&
           options.categorical.empty();
  const std::vector<std::string> paths = layout->first_paths();
  return is_named_like_image(paths.back()) ||
         (lists.store() &&
          (!options.root.empty() || find_root(lists, *lists.store(), paths, options)));
}

std::unique_ptr<Format> open_lists(const DataFiles& data, const OpenContext& context) {
  const FileSet& lists = data.files;
  const Options& options = context.options;
  if (!lists.store())
    throw DataError(fmt::format("{}: a list file cannot be compressed; unpack it", lists.name()));
  std::optional<ListLayout> layout = layout_of(lists, options, true);
  if (!layout) {
    throw DataError(
        fmt::format("{}: its first lines are not paths with labels; check `format`, "
                    "`delimiter` and `encoding`",
                    lists.name()));
  }
  LabelledFiles labelled{.format = "list", .identity = lists.source().identity()};
  std::vector<std::string>& remarks = labelled.findings.remarks;
  if (std::string remark = layout->choose_labels(csv::TableOptions(options), lists.name());
      !remark.empty())
    remarks.push_back(std::move(remark));
  if (!layout->top_lines().empty()) {
    remarks.push_back(fmt::format("all up to {} is taken as a header, and left out",
                                  quote(layout->top_lines().back())));
  }
  ListLines lines(lists, *layout, options, labelled);
  if (lines.first_names().empty()) {
    throw DataError(labelled.findings.skipped > 0
                        ? labelled.findings.first_skipped
                        : lists.name() + ": it lists no files; write it again");
  }
  const std::shared_ptr<const Store> store =
      options.root.empty() ? lists.store() : open_store(options.root, context.io, context.notes);
  std::optional<std::string> found = find_root(lists, *store, lines.first_names(), options);
  if (!found) {
    lines.respell(!options.root.empty());
    found = find_root(lists, *store, lines.first_names(), options);
  }
  const std::string root = found.value_or(possible_roots(lists, options).front());
  const std::string example = join_path(root, lines.first_names().front());
  Listing listing = lines.find(*store, root, context.notes);
  if (listing.size_bytes() == 0) {
    throw DataError(fmt::format(
        "{}: all the files that it lists are missing or empty, such as {}; set `root` to the "
        "directory that its paths start from, and start each line with its path{}",
        lists.name(), example,
        layout->is_table() ? ", or `format` to csv to read it as a table" : ""));
  }
  labelled.findings.details.push_back({"root", root.empty() ? "." : root});
  return make_file_format({lists.name(), store, root, std::move(listing)}, std::move(labelled));
}

}  // namespace

// A text that names a file for each record. Ids are in the order of its lines.
extern const FormatType kListFormat{
    .name = "list", .open = open_lists, .variant_of = "csv", .is_variant = looks_like_list};

}  // namespace forebay
