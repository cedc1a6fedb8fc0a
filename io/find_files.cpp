#include "io/find_files.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

using Text = std::string_view;

constexpr std::uint64_t kMostNames = 1'000'000;
constexpr const char* kWildcards = "*?[";

std::vector<std::string> split(Text text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    letter == separator ? void(parts.emplace_back()) : parts.back().push_back(letter);
  }
  return parts;
}

// Expands the text between one pair of braces; returns nothing if the braces are literal. A range
// stops just past the limit on names.
std::vector<std::string> choices_in(Text inside) {
  if (inside.find(',') != Text::npos) return split(inside, ',');
  const std::size_t dots = inside.find("..");
  if (dots == Text::npos) return {};
  const Text from = inside.substr(0, dots);
  const Text to = inside.substr(dots + 2);
  const auto first = integer_in<std::uint64_t>(from);
  const auto last = integer_in<std::uint64_t>(to);
  if (!first || !last) return {};
  const auto is_padded = [](Text number) { return number.size() > 1 && number[0] == '0'; };
  const std::size_t width = is_padded(from) || is_padded(to) ? std::max(from.size(), to.size()) : 1;
  std::vector<std::string> choices;
  for (std::uint64_t number = *first; choices.size() <= kMostNames;) {
    choices.push_back(fmt::format("{:0{}}", number, width));
    if (number == *last) break;
    number < *last ? ++number : --number;
  }
  return choices;
}

// A pattern of wildcards, matched a component at a time.
class Wildcard {
 public:
  explicit Wildcard(Text pattern) : parts_(split(pattern, '/')) {}

  // Whether a file matches, or anything in a folder could.
  [[nodiscard]] bool admits(const std::string& name, bool is_folder) const {
    std::set<std::size_t> reached{0};
    for (const std::string& component : split(name, '/')) {
      std::set<std::size_t> next;
      for (const std::size_t part : reached) {
        if (part == parts_.size()) continue;
        const bool is_any_depth = parts_[part] == "**";
        if (is_any_depth && part + 1 < parts_.size()) reached.insert(part + 1);
        if (::fnmatch(parts_[part].c_str(), component.c_str(), FNM_PERIOD) != 0) continue;
        next.insert(part + 1);
        if (is_any_depth) next.insert(part);
      }
      reached = std::move(next);
    }
    return is_folder ? !reached.empty() && *reached.begin() < parts_.size()
                     : reached.contains(parts_.size());
  }

 private:
  std::vector<std::string> parts_;
};

// The folder before the first component that has one of `special`.
std::string fixed_folder(const std::string& pattern, const char* special) {
  const std::size_t slash = pattern.rfind('/', pattern.find_first_of(special));
  return slash == std::string::npos ? "" : pattern.substr(0, std::max<std::size_t>(slash, 1));
}

bool is_visible(const std::string& /*name*/, const Store::Entry& entry) {
  return !entry.name.starts_with('.');
}

[[noreturn]] void is_missing(const std::string& path, Text remedy) {
  throw DataError(fmt::format("{}: cannot open it: No such file or directory; {}", path, remedy));
}

class Finder {
 public:
  Finder(const std::string& name, const std::shared_ptr<const Store>& store, Notes& notes)
      : name_(name), store_(store), notes_(notes), listing_(name) {}

  FoundFiles find() {
    const bool may_be_pattern = name_.find_first_of("*?[{") != Text::npos;
    const auto entry = name_.empty() ? std::nullopt : store_->find(std::array{name_}).front();
    if (entry) return entry->is_folder ? folder() : file(*entry);
    if (!may_be_pattern) is_missing(name_, "check the path and its permissions");
    return pattern();
  }

 private:
  FoundFiles file(const Store::Entry& entry) {
    listing_.add("", entry.stamp);
    return {FoundFiles::Kind::file, files_under(name_, "the file is empty")};
  }

  FoundFiles folder() {
    std::vector<std::string> folders;
    const auto wanted = [&](const std::string& name, const Store::Entry& entry) {
      if (!is_visible(name, entry)) return false;
      if (entry.is_folder && name == entry.name) folders.push_back(name);
      return true;
    };
    walk(*store_, name_, "", wanted, listing_, notes_);
    return {FoundFiles::Kind::folder, files_under(name_, "the directory holds no data"),
            std::move(folders)};
  }

  FoundFiles pattern() {
    const std::string root = fixed_folder(name_, "*?[{");
    const std::size_t skipped = root.size() + (root.empty() || root == "/" ? 0 : 1);
    const auto has_wildcard = [](const std::string& name) {
      return name.find_first_of(kWildcards) != Text::npos;
    };
    const std::vector<std::string> paths = expand_braces(name_);
    std::vector<std::string> plain;
    std::ranges::remove_copy_if(paths, std::back_inserter(plain), has_wildcard);
    const auto entries = store_->find(plain);

    auto entry = entries.begin();
    for (const std::string& path : paths) {
      const std::string name = path.substr(skipped);
      if (has_wildcard(path)) {
        add_matches(root, name);
        continue;
      }
      if (!*entry) is_missing(path, "check the braces in " + name_);
      (*entry)->is_folder ? walk(*store_, root, name, is_visible, listing_, notes_)
                          : listing_.add(name, (*entry)->stamp);
      ++entry;
    }
    if (listing_.files() == 0) {
      throw DataError(fmt::format("{}: no file matches it; check the pattern", name_));
    }
    const bool are_named =
        plain.size() == paths.size() &&
        std::ranges::none_of(entries, [](const auto& named) { return named->is_folder; });
    return {are_named ? FoundFiles::Kind::names : FoundFiles::Kind::pattern,
            files_under(root, "all the files that match are empty"),
            {},
            paths.size() > 1};
  }

  void add_matches(const std::string& root, const std::string& pattern) {
    const Wildcard wildcard(pattern);
    const auto wanted = [&](const std::string& name, const Store::Entry& entry) {
      return wildcard.admits(name, entry.is_folder);
    };
    walk(*store_, root, fixed_folder(pattern, kWildcards), wanted, listing_, notes_);
  }

  FileSet files_under(const std::string& root, Text if_empty) {
    Listing listing = listing_.finish();
    if (listing.size_bytes() == 0)
      throw DataError(fmt::format("{}: {}; copy or write the dataset again", name_, if_empty));
    return {name_, store_, root, std::move(listing)};
  }

  const std::string& name_;
  const std::shared_ptr<const Store>& store_;
  Notes& notes_;
  Listing::Builder listing_;
};

}  // namespace

std::vector<std::string> expand_braces(const std::string& pattern) {
  std::vector<std::string> names(1);
  for (Text rest = pattern; !rest.empty();) {
    const std::size_t close = rest.starts_with('{') ? rest.find('}') : Text::npos;
    std::vector<std::string> choices;
    if (close != Text::npos && rest.find('{', 1) < close)
      throw DataError(
          fmt::format("{}: its braces are nested; list the names in one pair", pattern));
    if (close != Text::npos) choices = choices_in(rest.substr(1, close - 1));
    const std::size_t used = choices.empty() ? std::min(rest.find('{', 1), rest.size()) : close + 1;
    if (choices.empty()) choices.emplace_back(rest.substr(0, used));
    rest.remove_prefix(used);

    if (names.size() * choices.size() > kMostNames) {
      throw DataError(fmt::format("{}: its braces stand for over {} names; name the directory",
                                  pattern, kMostNames));
    }
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const std::string& choice : choices) longer.push_back(name + choice);
    }
    names = std::move(longer);
  }
  return names;
}

FoundFiles find_files(const std::string& name, const std::shared_ptr<const Store>& store,
                      Notes& notes) {
  return Finder(name, store, notes).find();
}

}  // namespace forebay
