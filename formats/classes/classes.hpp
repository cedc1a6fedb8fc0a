#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/scan.hpp"

// The names of classes, and the numbers that labels give them.
namespace forebay {

// The names in the option `classes`, in order; empty if it is unset. Throws OptionError.
std::vector<std::string> stated_classes(const Options& options);

// For `info`: "0 'cat', 1 'dog'".
std::string list_classes(std::span<const std::string> names);

// Warns of names such as "cat" and "Cat", which may be meant as one class.
void warn_of_classes_alike(std::span<const std::string> names, const std::string& dataset,
                           Notes& notes);

// Turns the labels that a format gives into the numbers of a list of classes. Immutable.
class ClassNumbering {
 public:
  // Has no names, and changes no label.
  ClassNumbering() = default;

  // For labels that are indexes into `own`. `names` must include every class that is in use.
  static ClassNumbering of_named(std::span<const std::string> own, std::vector<std::string> names);
  // For labels that are indexes into `names`, which need not differ.
  static ClassNumbering of_stored(std::vector<std::string> names) {
    ClassNumbering numbering;
    numbering.names_ = std::move(names);
    return numbering;
  }
  // For labels that are text.
  static ClassNumbering of_texts(std::vector<std::string> names);
  // For labels that are numbers. If `names` are numbers too, each label becomes its index among
  // them. Otherwise `names` only name the labels.
  static ClassNumbering of_numbers(std::vector<std::string> names);

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] bool changes_labels() const { return !by_number_.empty() || !by_text_.empty(); }
  // Differs between numberings that give different labels; 0 if no label changes.
  [[nodiscard]] std::uint64_t digest() const;

  // Throws BadRecord for a label that is none of the classes.
  [[nodiscard]] std::int64_t number_of(std::int64_t label) const;

  // Wraps `inner` to renumber its field `label`, as int64. This object must outlive the result.
  [[nodiscard]] std::unique_ptr<Decoder> applied_to(std::unique_ptr<Decoder> inner,
                                                    std::size_t label) const;

 private:
  class Renumbering;

  std::vector<std::string> names_;
  std::unordered_map<std::int64_t, std::int64_t> by_number_;
  std::unordered_map<std::string, std::int64_t> by_text_;
  bool may_refuse_ = false;
};

}  // namespace forebay
