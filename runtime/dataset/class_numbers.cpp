#include "runtime/dataset/class_numbers.hpp"

#include <fmt/core.h>

#include <set>

#include "forebay/error.hpp"
#include "runtime/dataset/cached_copies.hpp"
#include "runtime/dataset/cached_index.hpp"

namespace forebay {
namespace {

using Names = std::vector<std::string>;

Names missing_from(const Names& listed, const Names& own) {
  const std::set<std::string> known(listed.begin(), listed.end());
  Names missing;
  std::ranges::copy_if(own, std::back_inserter(missing),
                       [&](auto& name) { return !known.contains(name); });
  return missing;
}

ClassNumbering as_stated(Names stated, const Survey& survey, const std::string& dataset,
                         Notes& notes) {
  const Names& own = survey.findings.classes;
  const FieldSurvey* const label = survey.field(survey.label);
  if (own.empty() && label == nullptr) {
    throw OptionError(fmt::format(
        "classes: {} has no label; leave it unset, or name the field or column in `label`",
        dataset));
  }
  if (own.empty()) {
    const bool is_text = is_one_of(label->type, {"uint8", "uint32"}) && !label->shape.empty();
    return is_text ? ClassNumbering::of_texts(std::move(stated))
                   : ClassNumbering::of_numbers(std::move(stated));
  }
  if (const Names missing = missing_from(stated, own); !missing.empty()) {
    throw OptionError(fmt::format(
        "classes: it lacks {} of the classes of {}, such as {}; add them, or name only the wanted "
        "part of the dataset",
        missing.size(), dataset, quote(missing.front())));
  }
  if (stated.size() > own.size()) {
    const std::set<std::string> present(own.begin(), own.end());
    const auto absent =
        std::ranges::find_if(stated, [&](auto& name) { return !present.contains(name); });
    notes.note(fmt::format("{} of `classes` have no records here, such as number {}, {}",
                           stated.size() - own.size(), absent - stated.begin(), quote(*absent)));
  }
  return ClassNumbering::of_named(own, std::move(stated));
}

// The training split's classes. Empty, with a warning, if it has none or cannot be read.
Names classes_of(const TrainingSplit& training, const Format& split, const Names& own,
                 const CacheDirectory* cache, Options options, Notes& notes) try {
  // Using the folders' names saves listing every file.
  if (split.name() == "files" && std::ranges::includes(training.folders, own))
    return training.folders;
  MutedNotes muted(notes);
  CachedCopies copies(cache, muted);
  options.raw = true;
  options.fields.clear();
  const std::unique_ptr<Format> format = training.open(copies, muted);
  Names classes = CachedIndex(*format, cache, options, muted).survey().findings.classes;
  if (classes.empty()) throw Error(training.name + " names none; set `classes`");
  return classes;
} catch (const Error& error) {
  notes.warn(fmt::format("{} numbers its classes by itself, not as its training split does: {}",
                         split.files().name(), error.what()));
  return {};
}

Names as_in_training(const Format& format, const Names& own, const CacheDirectory* cache,
                     const Options& options, Notes& notes) {
  const std::optional<TrainingSplit> training = format.training_split();
  if (!training) return own;
  Names theirs = classes_of(*training, format, own, cache, options, notes);
  if (theirs.empty() || theirs == own) return own;
  const std::string& dataset = format.files().name();
  const Names missing = missing_from(theirs, own);
  if (missing.empty()) {
    notes.note(fmt::format("its {} classes keep the numbers that they have among the {} of {}",
                           own.size(), theirs.size(), training->name));
    return theirs;
  }
  // As in few-shot learning, or where a test split has one folder of unlabelled images.
  if (missing.size() == own.size()) {
    notes.warn(fmt::format(
        "{} shares no class with {}, so its labels mean other things; if that is right, list its "
        "classes in `classes`",
        dataset, training->name));
    return own;
  }
  throw DataError(fmt::format(
      "{}: it has the class {}, which {} lacks, so the two would number their classes differently; "
      "give both the same `classes`",
      dataset, quote(missing.front()), training->name));
}

}  // namespace

ClassNumbering number_classes(const Format& format, const Survey& survey,
                              const CacheDirectory* cache, const Options& options, Notes& notes) {
  const std::string& dataset = format.files().name();
  if (Names stated = stated_classes(options); !stated.empty())
    return as_stated(std::move(stated), survey, dataset, notes);
  const Names& own = survey.findings.classes;
  if (own.empty()) return {};
  if (format.states_classes()) return ClassNumbering::of_stored(own);
  warn_of_classes_alike(own, dataset, notes);
  return ClassNumbering::of_named(own, as_in_training(format, own, cache, options, notes));
}

}  // namespace forebay
