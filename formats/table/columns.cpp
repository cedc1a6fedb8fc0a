#include "formats/table/columns.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "formats/fields/label.hpp"
#include "formats/fields/names.hpp"

namespace forebay::table {
namespace {

using Json = nlohmann::json;

// By column, the features of the `datasets` library. Other writers have none.
Json features_of(const TableFile& file) {
  const Json all = Json::parse(file.metadata("huggingface"), nullptr, /*allow_exceptions=*/false);
  const Json::json_pointer place("/info/features");
  return all.is_object() && all.contains(place) && all[place].is_object() ? all[place]
                                                                          : Json::object();
}

bool is_feature(const Json& features, const std::string& column, const char* type) {
  return features.contains(column) && features[column].contains("_type") &&
         features[column]["_type"] == type;
}

std::vector<FieldSpec> fields_of(const Leaf& leaf) {
  std::vector<FieldSpec> fields;
  leaf.type.add_fields(false, 0, fields);
  return fields;
}

std::string list_fields(std::span<const Leaf> leaves) {
  std::vector<std::string> names;
  for (const Leaf& leaf : leaves) {
    for (const FieldSpec& field : fields_of(leaf)) names.push_back(quote(field.name));
  }
  return fmt::to_string(fmt::join(names, ", "));
}

bool has_field(const Leaf& leaf, std::string_view name) {
  return find_field(fields_of(leaf), name).has_value();
}

const Leaf& leaf_with_tokens(std::span<const Leaf> leaves, const std::string& dataset) {
  std::vector<const Leaf*> lists;
  for (const Leaf& leaf : leaves) {
    const char kind = traits_of(leaf.type.element).kind;
    if (leaf.type.item != LeafType::Item::number || leaf.type.lists.size() != 1 ||
        (kind != 'i' && kind != 'u'))
      continue;
    if (is_one_of(leaf.type.name, {"input_ids", "tokens"})) return leaf;
    lists.push_back(&leaf);
  }
  if (lists.size() == 1) return *lists[0];
  throw OptionError(fmt::format(
      "sequence-length: {} needs one column with lists of whole numbers, and has {}; {}", dataset,
      list_fields(leaves), lists.empty() ? "tokenise it first" : "name the others in `ignore`"));
}

void drop_ignored(std::vector<Leaf>& leaves, const std::string& dataset, const Options& options) {
  const std::string all = list_fields(leaves);
  for (const std::string_view name : items_of(options.ignore)) {
    const auto is_named = [&](const Leaf& leaf) {
      return leaf.type.name == name || leaf.column == name;
    };
    if (std::erase_if(leaves, is_named) == 0)
      throw OptionError(
          fmt::format("ignore: {} has no field {}; it has {}", dataset, quote(name), all));
  }
}

// The label is read even if it is not delivered, since it shows how the data is sorted.
void keep_wanted(std::vector<Leaf>& leaves, const std::string& dataset, const Options& options) {
  std::vector<std::string_view> wanted = items_of(options.fields);
  if (wanted.empty()) return;
  std::vector<FieldSpec> fields;
  for (const Leaf& leaf : leaves) leaf.type.add_fields(false, 0, fields);
  for (const std::string_view name : wanted) {
    if (find_field(fields, name)) continue;
    throw OptionError(fmt::format("fields: {} has no field {}; it has {}", dataset, quote(name),
                                  list_fields(leaves)));
  }
  if (const auto label = find_label(fields, options); label && fields[*label].is_scalar)
    wanted.push_back(fields[*label].name);
  wanted.push_back(options.label);
  std::erase_if(leaves, [&](const Leaf& leaf) {
    return std::ranges::none_of(wanted, [&](auto name) { return has_field(leaf, name); });
  });
}

}  // namespace

std::vector<std::pair<std::string, std::vector<std::string>>> class_labels_of(
    const TableFile& file) {
  std::vector<std::pair<std::string, std::vector<std::string>>> labels;
  const Json features = features_of(file);
  for (const auto& [column, feature] : features.items()) {
    if (!is_feature(features, column, "ClassLabel") || !feature.contains("names")) continue;
    std::vector<std::string>& names = labels.emplace_back(column, 0).second;
    for (const Json& name : feature["names"])
      names.push_back(name.is_string() ? name.get<std::string>() : std::to_string(names.size()));
  }
  return labels;
}

std::vector<Catalog::Column> choose_columns(const TableFile& file, const std::string& dataset,
                                            const Options& options,
                                            std::vector<std::string>& warnings) {
  std::vector<Leaf> leaves = file.leaves();
  std::erase_if(leaves, [](const Leaf& leaf) { return leaf.is_media_path; });
  drop_ignored(leaves, dataset, options);
  if (options.sequence_length) {
    leaves = {Leaf(leaf_with_tokens(leaves, dataset))};
  } else {
    keep_wanted(leaves, dataset, options);
  }

  const Json features = features_of(file);
  const auto labels = class_labels_of(file);
  std::vector<Catalog::Column> columns;
  for (const Leaf& leaf : leaves) {
    const std::string& name = leaf.type.name;
    if (!leaf.unreadable.empty()) {
      const std::string cause =
          fmt::format("{}: its {} has the type {}, which Forebay does not read", dataset,
                      quote(name), leaf.unreadable);
      if (!options.fields.empty()) throw OptionError(cause + "; cast it to a plain type");
      warnings.push_back(cause +
                         ", so it is left out; cast it to a plain type, or name it in `ignore`");
      continue;
    }
    if (std::ranges::any_of(columns, [&](auto& other) { return other.type.name == name; }))
      throw OptionError(
          fmt::format("{}: two fields would be named {}; rename one", dataset, quote(name)));
    Catalog::Column& column = columns.emplace_back(Catalog::Column{leaf.type, leaf.unit});
    column.is_all_null = leaf.is_all_null;
    column.is_image = leaf.type.levels() == 1 && leaf.type.item == LeafType::Item::bytes &&
                      (is_feature(features, name, "Image") || is_image_field(name));
    for (const auto& [label, names] : labels) {
      if (label == name) column.classes = names;
    }
  }
  if (columns.empty())
    throw OptionError(dataset + ": it has no column left to read; check `ignore`");
  return columns;
}

}  // namespace forebay::table
