#include "formats/classes/classes.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <unordered_set>

#include "base/checksum.hpp"
#include "base/encoding.hpp"
#include "forebay/error.hpp"
#include "formats/fields/label.hpp"
#include "formats/fields/names.hpp"
#include "formats/text_lines.hpp"

namespace forebay {
namespace {

constexpr std::size_t kMostStatedClasses = std::size_t{1} << 22U;

// A line above the names would shift every number, and nothing later would show it.
void require_a_name(const Line& line, bool is_first, const std::string& path) {
  const bool is_header = is_first && is_one_of(lower_case(line.text),
                                               {"class", "classes", "class_name", "classname",
                                                "label", "labels", "name", "names", "category"});
  if (!is_header && !line.text.starts_with("# ")) return;
  throw OptionError(fmt::format(
      "classes: {}: line {}: {} looks like a {}, and would take a class's number; remove the line, "
      "or put it in quotes if it is a class",
      path, line.number, quote(line.text), is_header ? "header" : "comment"));
}

std::vector<std::string> read_classes(const std::string& path, const std::string& encoding) try {
  std::vector<std::string> names;
  each_line(path, encoding, [&](const Line& line) {
    require_a_name(line, names.empty(), path);
    const bool is_quoted =
        line.text.size() > 2 && line.text.front() == '"' && line.text.back() == '"';
    names.emplace_back(is_quoted ? line.text.substr(1, line.text.size() - 2) : line.text);
    if (names.size() > kMostStatedClasses)
      throw DataError(
          fmt::format("{}: it is past the limit of {} classes", path, kMostStatedClasses));
  });
  return names;
} catch (const DataError& error) {
  throw OptionError(fmt::format("classes: {}", error.what()));
}

BadRecord unlisted(const std::string& label) {
  return {fmt::format("its label {} is not in `classes`", label), "add it there"};
}

}  // namespace

std::vector<std::string> stated_classes(const Options& options) {
  const std::string& list = options.classes;
  if (list.empty()) return {};
  const std::string path = with_home(list);
  std::error_code absent;
  const bool is_one_item = list.find_first_of(",\n") == std::string::npos;
  const bool is_path = std::filesystem::is_regular_file(path, absent) ||
                       (is_one_item && (list != base_name(list) || is_named_like_text(list)));
  const std::vector<std::string_view> items = items_of(list);
  std::vector<std::string> names = is_path ? read_classes(path, options.encoding)
                                           : std::vector<std::string>(items.begin(), items.end());

  std::unordered_set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!name.empty() && seen.insert(name).second) continue;
    throw OptionError(fmt::format("classes: {}number {} {}; give each class one name of its own",
                                  is_path ? path + ": " : "", seen.size(),
                                  name.empty() ? "has no name" : "repeats " + quote(name)));
  }
  if (names.empty())
    throw OptionError(fmt::format("classes: {} is empty; write one name a line", path));
  return names;
}

std::string list_classes(std::span<const std::string> names) {
  constexpr std::size_t kMostShown = 1000;
  std::string list;
  for (std::size_t number = 0; number < std::min(names.size(), kMostShown); ++number)
    list += fmt::format("{}{} {}", number == 0 ? "" : ", ", number, quote(names[number]));
  if (names.size() > kMostShown) list += fmt::format(", and so on to {}", names.size() - 1);
  return list;
}

void warn_of_classes_alike(std::span<const std::string> names, const std::string& dataset,
                           Notes& notes) {
  std::unordered_map<std::string, std::string_view> seen;
  for (const std::string& name : names) {
    const auto [other, is_new] = seen.try_emplace(lower_case(name), name);
    if (is_new) continue;
    return notes.warn(fmt::format(
        "{}: {} and {} differ only in case, and are two classes; if they are one, spell "
        "them alike, and if not, name them in `classes`",
        dataset, quote(other->second), quote(name)));
  }
}

class ClassNumbering::Renumbering final : public Decoder {
 public:
  Renumbering(const ClassNumbering& numbering, std::unique_ptr<Decoder> inner, std::size_t label)
      : Decoder(inner->name(), fields_for(*inner, label), inner->basis()),
        numbering_(numbering),
        inner_(std::move(inner)),
        label_(label) {}

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    // A bad record must add no field, so its label is tried first.
    if (numbering_.may_refuse_) {
      FieldCatcher label(label_);
      inner_->decode(record, label);
      static_cast<void>(number_of(label));
    }
    FieldCatcher label(label_, &out);
    const std::uint64_t payload_bytes = inner_->decode(record, label);
    out.add_integer(label_, number_of(label));
    return payload_bytes;
  }

 private:
  static std::vector<FieldSpec> fields_for(const Decoder& inner, std::size_t label) {
    std::vector<FieldSpec> fields(inner.fields().begin(), inner.fields().end());
    fields[label] = {fields[label].name, sizeof(std::int64_t)};
    return fields;
  }

  [[nodiscard]] std::int64_t number_of(const FieldCatcher& label) const {
    if (numbering_.by_text_.empty()) {
      if (const std::optional<std::int64_t> whole = label.whole())
        return numbering_.number_of(*whole);
      throw BadRecord("its label is not one whole number", "leave `classes` unset");
    }
    // NumPy pads its strings with NULs.
    std::string utf8(as_text(label.value()));
    if (label.type() == ElementType::uint32) {
      thread_local Transcoder code_points("utf-32le");
      code_points.append(std::exchange(utf8, ""), true, utf8);
    }
    const std::string text(trimmed(utf8, {" \t\r\n\0", 5}));
    const auto found = numbering_.by_text_.find(text);
    if (found == numbering_.by_text_.end()) throw unlisted(quote(text));
    return found->second;
  }

  const ClassNumbering& numbering_;
  std::unique_ptr<Decoder> inner_;
  std::size_t label_;
};

ClassNumbering ClassNumbering::of_named(std::span<const std::string> own,
                                        std::vector<std::string> names) {
  ClassNumbering numbering = of_texts(std::move(names));
  bool is_as_it_was = true;
  for (std::int64_t label = 0; label < std::ssize(own); ++label) {
    const auto found = numbering.by_text_.find(own[label]);
    if (found == numbering.by_text_.end()) continue;
    numbering.by_number_[label] = found->second;
    is_as_it_was &= found->second == label;
  }
  if (is_as_it_was) numbering.by_number_.clear();
  numbering.by_text_.clear();
  numbering.may_refuse_ = false;
  return numbering;
}

ClassNumbering ClassNumbering::of_texts(std::vector<std::string> names) {
  ClassNumbering numbering;
  for (const std::string& name : names)
    numbering.by_text_.emplace(name, std::ssize(numbering.by_text_));
  numbering.names_ = std::move(names);
  numbering.may_refuse_ = true;
  return numbering;
}

ClassNumbering ClassNumbering::of_numbers(std::vector<std::string> names) {
  ClassNumbering numbering;
  for (std::int64_t number = 0; number < std::ssize(names); ++number) {
    if (const auto label = integer_in<std::int64_t>(names[number]))
      numbering.by_number_.emplace(*label, number);
  }
  if (numbering.by_number_.size() < names.size()) numbering.by_number_.clear();
  numbering.names_ = std::move(names);
  numbering.may_refuse_ = true;
  return numbering;
}

std::uint64_t ClassNumbering::digest() const {
  if (!changes_labels()) return 0;
  std::uint64_t digest = 0;
  for (const std::string& name : names_) digest = checksum(name, digest);
  return digest;
}

std::int64_t ClassNumbering::number_of(std::int64_t label) const {
  if (by_number_.empty()) return label;
  const auto found = by_number_.find(label);
  if (found == by_number_.end()) throw unlisted(std::to_string(label));
  return found->second;
}

std::unique_ptr<Decoder> ClassNumbering::applied_to(std::unique_ptr<Decoder> inner,
                                                    std::size_t label) const {
  if (!changes_labels()) return inner;
  return std::make_unique<Renumbering>(*this, std::move(inner), label);
}

}  // namespace forebay
