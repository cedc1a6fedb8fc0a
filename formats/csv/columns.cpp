#include "formats/csv/columns.hpp"

#include <map>

#include "formats/csv/column_stats.hpp"
#include "formats/csv/names.hpp"
#include "formats/csv/selection.hpp"
#include "formats/fields/splits.hpp"

namespace forebay::csv {
namespace {

using Rows = std::span<const SampledRow>;

// How the sample's numbers use one of the two marks.
struct MarkUse {
  std::size_t proofs = 0;    // Numbers such as "2.5", where the mark can only be decimal.
  std::size_t doubtful = 0;  // Such as "1.234", where it could group thousands.
  std::string example;       // The first doubtful number.

  void add(const std::string& text, std::size_t last_mark, const TableOptions& stated) {
    // "1.234.567" could as well be a version, or an address.
    if (!parse_number(text, {text[last_mark], true})) return;
    if (!parse_number(text, {text[last_mark] == '.' ? ',' : '.', true})) {
      proofs += text.find_first_of(".,") < last_mark && !stated.is_version_1 ? 2 : 1;
    } else if (doubtful++ == 0) {
      example = text;
    }
  }
};

// Only columns of numbers count, so that a list such as "1,2" among words proves nothing.
Decimal guess_decimal(Rows rows, const Dialect& dialect, const TableOptions& stated,
                      const std::string& dataset, Findings& findings) {
  MarkUse points;
  MarkUse commas;
  for (const SampledRow& row : rows) {
    row.for_each_text(dialect.delimiter, stated.encoding, [&](std::size_t at, const auto& text) {
      const std::size_t last_mark = text.find_last_of(".,");
      if (last_mark == std::string::npos || (!dialect.is_numeric[at] && !stated.is_version_1))
        return;
      (text[last_mark] == '.' ? points : commas).add(text, last_mark, stated);
    });
  }
  const bool is_comma = commas.proofs > points.proofs;
  const MarkUse& mark = is_comma ? commas : points;
  const MarkUse& other = is_comma ? points : commas;
  // One odd cell must not turn the other cells' marks into thousands separators; nor may a comma
  // that is also the delimiter.
  const bool is_proven = 4 * mark.proofs >= other.doubtful + 3 && mark.proofs > 8 * other.proofs &&
                         !(is_comma && other.doubtful > 0 && dialect.delimiter == ',');
  if (!is_proven && (is_comma ? other.proofs : 0) + other.doubtful > 0) {
    findings.doubts.push_back(fmt::format(
        "{}: {}; set `decimal` to a comma or to a point", dataset,
        other.doubtful > 0 ? fmt::format("the mark in {} could be of decimals or of thousands",
                                         quote(other.example))
                           : "some numbers have a decimal point, and some a comma"));
  } else if (mark.proofs == 0 && mark.doubtful > 0 && dialect.delimiter == ';') {
    findings.doubts.push_back(fmt::format(
        "{}: the point in {} could mark decimals or thousands; set `decimal` to a point "
        "or to a comma",
        dataset, quote(mark.example)));
  }
  const std::size_t least_proofs = stated.is_version_1 || other.doubtful > 0 ? 1 : 2;
  return {is_comma ? ',' : '.', mark.proofs >= least_proofs};
}

class RoleGuesser {
 public:
  RoleGuesser(Rows rows, Schema& schema, const TableOptions& stated, const Schema* training,
              const std::string& dataset, Findings& findings)
      : rows_(rows.size()),
        schema_(schema),
        is_version_1_(stated.is_version_1),
        training_(training),
        dataset_(dataset),
        findings_(findings),
        stats_(schema.columns.size(), ColumnStats(!stated.is_version_1)),
        stated_(schema.columns.size()) {
    for (const SampledRow& row : rows) {
      row.for_each_text(schema.delimiter, schema.encoding,
                        [&](std::size_t column, const std::string& text) {
                          if (column < stats_.size()) stats_[column].add(text, schema.decimal);
                        });
    }
  }

  void state(std::string_view option, const std::string& list, Role role) {
    for (const std::size_t column : Selection(option, schema_.columns, dataset_).many(list)) {
      if (stated_[column].value_or(role) != role) {
        throw OptionError(
            fmt::format("{}: {} is named in another of `continuous`, `categorical` "
                        "and `ignore` too; name it once",
                        option, schema_.describe(column)));
      }
      if (!std::exchange(stated_[column], role)) schema_.columns[column].place = stated_count_++;
    }
  }

  // Columns from `filled_columns` on are blank in the sample, and stay only if they are named.
  void assign_roles(const std::string& stated_label, std::size_t filled_columns) {
    std::optional<std::size_t> label;
    if (!is_one_of(stated_label, {"", "none"}))
      label = Selection("label", schema_.columns, dataset_).one(stated_label);
    std::size_t columns = schema_.columns.size();
    while (columns > filled_columns && !stated_[columns - 1] && label != columns - 1) --columns;
    schema_.columns.resize(columns);
    find_counterparts();
    if (stated_label.empty()) label = guess_label();
    for (std::size_t at = 0; at < columns; ++at) {
      Column& column = schema_.columns[at];
      const Column* const counterpart = counterparts_[at];
      if (!stated_[at] || is_version_1_)
        column.place =
            stated_count_ + (counterpart != nullptr ? counterpart - training_->columns.data() : at);
      if (at == label) {
        assign_label(at);
      } else if (stated_[at]) {
        column.role = *stated_[at];
      } else if (counterpart != nullptr && counterpart->role != Role::label) {
        column.role = counterpart->role;
      } else {
        column.role = guess_role(at);
        if (training_ != nullptr && counterpart == nullptr && column.role != Role::ignored)
          doubt(at, "is not in the training split; name it in `ignore`, or state its role");
      }
    }
  }

 private:
  // Each column's counterpart in the training split: by name, or by place if there are no names.
  void find_counterparts() {
    counterparts_.resize(schema_.columns.size());
    if (training_ == nullptr) return;
    std::span<const Column> theirs = training_->columns;
    const bool have_names = !theirs.back().name.empty() && !schema_.columns.back().name.empty();
    // A test set may lack the leading label column, as Criteo's does.
    if (theirs.size() == counterparts_.size() + 1 && theirs[0].role == Role::label && !have_names)
      theirs = theirs.subspan(1);
    std::multimap<std::string, const Column*> unmatched;
    for (const Column& column : theirs)
      unmatched.emplace(have_names ? lower_case(column.name) : "", &column);
    for (std::size_t at = 0; at < counterparts_.size(); ++at) {
      const auto [found, end] =
          unmatched.equal_range(have_names ? lower_case(schema_.columns[at].name) : "");
      if (found != end) counterparts_[at] = unmatched.extract(found).mapped();
    }
    for (const auto& [name, column] : unmatched) {
      if (column->role == Role::label || column->role == Role::ignored) continue;
      return findings_.warnings.push_back(
          fmt::format("{} lacks {} of its training split, so their fields differ", dataset_,
                      training_->describe(column - training_->columns.data())));
    }
  }

  [[nodiscard]] std::optional<std::size_t> column_named(std::string_view name) const {
    for (std::size_t at = 0; at < schema_.columns.size(); ++at) {
      if (lower_case(schema_.columns[at].name) == name && stated_[at] != Role::ignored) return at;
    }
    return std::nullopt;
  }

  std::optional<std::size_t> guess_label() {
    std::vector<std::size_t> named;
    for (const std::string_view usual : kLabelNames) {
      if (const auto column = column_named(usual)) named.push_back(*column);
    }
    const std::size_t first = has_row_numbers() ? 1 : 0;
    // The training split has settled what its columns are.
    const bool is_feature =
        counterparts_[first] != nullptr && counterparts_[first]->role != Role::label;
    if (named.empty() && (is_feature || !could_be_label(first))) {
      findings_.remarks.emplace_back(
          "no column is taken as the label; set `label` to one, or to none");
      return std::nullopt;
    }
    const std::size_t label = named.empty() ? first : named[0];
    if (named.empty() ? !is_label_first() : !is_named_as_only_label(label, named.size() > 1))
      doubt(label,
            "may or may not be the label; set `label` to a column's name or number, or to none");
    return label;
  }

  // False for a point's "y", an edge's "target", or a table with both "class" and "rating".
  [[nodiscard]] bool is_named_as_only_label(std::size_t column, bool has_rival) const {
    const std::string name = lower_case(schema_.columns[column].name);
    const ColumnStats& stats = stats_[column];
    const bool is_binary =
        stats.is_like_classes() && (stats.values.size() <= 2 || !stats.is_numeric());
    // Between other columns, "class" may be a passenger's class, and "y" a position.
    const std::size_t first = has_row_numbers() || is_id_name(schema_.columns[0].name) ? 1 : 0;
    if (is_one_of(name, {"y", "class"}) && column > first && column + 1 < schema_.columns.size())
      return counterparts_[column] != nullptr && counterparts_[column]->role == Role::label;
    if (name == "y") return !column_named("z") && (!column_named("x") || is_binary);
    if (name == "target") return !column_named("source");
    return name.starts_with("label") || !has_rival;
  }

  // Criteo's and SageMaker's headerless files have the label first, but UCI's have it last.
  [[nodiscard]] bool is_label_first() const {
    const std::size_t last = schema_.columns.size() - 1;
    if (!schema_.columns[last].name.empty()) return column_named("species") == 0;
    if (counterparts_[0] != nullptr) return true;
    const ColumnStats& first = stats_[0];
    const ColumnStats& end = stats_[last];
    const ColumnStats& before = stats_[last - 1];
    // A flag that follows another is a feature, as in a one-hot code.
    const bool is_flag = end.is_numeric() && end.values.size() == 2 && before.is_numeric() &&
                         before.is_like_classes();
    const bool is_word = !end.is_numeric() && !before.is_numeric();
    const bool has_rival = end.is_like_classes() && end.values.size() > 1 && !is_flag && !is_word;
    // A first column that counts from 1 is more likely an id, such as a user's, than a label.
    return first.is_numeric() && first.is_like_classes() && (first.least < 1 || first.most == 1) &&
           !has_rival;
  }

  // pandas and R write row numbers under an empty name, which pandas reads back as "Unnamed: 0".
  [[nodiscard]] bool has_row_numbers() const {
    const std::string& name = schema_.columns[0].name;
    return schema_.columns.size() > 1 && (name.empty() || name == "Unnamed: 0") &&
           !schema_.columns[1].name.empty();
  }

  [[nodiscard]] bool could_be_label(std::size_t column) const {
    const std::string& name = schema_.columns[column].name;
    const ColumnStats& stats = stats_[column];
    if (stated_[column] || column + 1 == schema_.columns.size() || is_id_name(name) ||
        is_time_name(name))
      return false;
    if (2 * (stats.numbers + stats.words) <= rows_) return false;
    if (stats.is_numeric()) return !stats.has_long_ids();
    return stats.values.size() <= std::max<std::size_t>(2, rows_ / 2);
  }

  void assign_label(std::size_t column) {
    if (stated_[column] == Role::ignored) {
      throw OptionError(fmt::format("label: {} is named in `ignore` too; name it once",
                                    schema_.describe(column)));
    }
    schema_.columns[column].role = Role::label;
    const Column* const counterpart = counterparts_[column];
    if (stated_[column]) {
      schema_.label_type = stated_[column] == Role::continuous ? LabelType::real : LabelType::text;
    } else if (counterpart != nullptr && counterpart->role == Role::label) {
      schema_.label_type = training_->label_type;
    } else if (!stats_[column].is_numeric()) {
      schema_.label_type = LabelType::text;
      check_text(column);
    } else if (!stats_[column].is_whole()) {
      schema_.label_type = LabelType::real;
    }
  }

  Role guess_role(std::size_t column) {
    const std::string& name = schema_.columns[column].name;
    const ColumnStats& stats = stats_[column];
    if (column == 0 && has_row_numbers()) return Role::ignored;
    if (is_id_name(name) && stats.is_whole()) return Role::categorical;
    if (!stats.is_numeric()) {
      check_text(column);
      return Role::categorical;
    }
    if (stats.has_long_ids() && !is_time_name(name)) {
      remark(column,
             "is taken as categorical, since its whole numbers are as long as ids; if they "
             "are amounts, name it in `continuous`");
      return Role::categorical;
    }
    if (stats.has_long_ids()) {
      remark(column, "is rounded to float32, which keeps about seven digits");
    } else {
      schema_.columns[column].warns_of_rounding = stats.is_whole();
    }
    return Role::continuous;
  }

  void check_text(std::size_t column) {
    const ColumnStats& stats = stats_[column];
    const std::size_t cells = stats.numbers + stats.words;
    // Many plain words, as in a column of ticket codes, are not outliers.
    const bool has_words = stats.words - stats.decorated >= std::max<std::size_t>(5, cells / 5);
    std::string_view rest = stats.first_word;
    if (schema_.columns.size() == 1 && parse_number(take_until(rest, ' '), schema_.decimal)) {
      doubt(column, "has several values in a cell; save them with one delimiter between each two");
    } else if (!stats.token_size && !has_words && 2 * (stats.numbers + stats.decorated) > cells) {
      doubt(column,
            fmt::format("looks numeric, but has values such as {}; save it as plain numbers, "
                        "or name it in `continuous`, `categorical` or `ignore`",
                        quote(stats.first_word)));
    }
    const auto is_split = [](const std::string& value) {
      return split_of_word(value) != Split::unnamed;
    };
    if (stats.values.size() > 1 && std::ranges::all_of(stats.values, is_split))
      doubt(column,
            "tells splits apart, and all rows would be read; save each split to a file of its own, "
            "or name the column in `ignore`");
  }

  void doubt(std::size_t column, std::string_view text) {
    add_finding(column, text, findings_.doubts);
  }
  void remark(std::size_t column, std::string_view text) {
    add_finding(column, text, findings_.remarks);
  }
  void add_finding(std::size_t column, std::string_view text,
                   std::vector<std::string>& list) const {
    constexpr std::size_t kMostTold = 20;
    if (list.size() < kMostTold)
      list.push_back(fmt::format("{}: {} {}", dataset_, schema_.describe(column), text));
  }

  std::size_t rows_;
  Schema& schema_;
  bool is_version_1_;
  const Schema* training_;
  const std::string& dataset_;
  Findings& findings_;
  std::vector<ColumnStats> stats_;
  std::vector<std::optional<Role>> stated_;
  std::uint64_t stated_count_ = 0;
  std::vector<const Column*> counterparts_;
};

}  // namespace

Schema guess_schema(Rows rows, const Dialect& dialect, const TableOptions& stated,
                    const Schema* training, const std::string& dataset, Findings& findings) {
  Schema schema;
  schema.delimiter = dialect.delimiter;
  schema.encoding = stated.encoding;
  schema.is_literal = stated.is_version_1;
  if (stated.decimal) {
    schema.decimal = {*stated.decimal, true};
  } else if (training != nullptr && training->decimal.is_certain &&
             training->delimiter == schema.delimiter) {
    schema.decimal = training->decimal;
  } else {
    schema.decimal = guess_decimal(rows, dialect, stated, dataset, findings);
  }
  schema.columns.resize(dialect.columns + dialect.trailing_cells);
  for (std::size_t column = 0; column < dialect.names.size(); ++column)
    schema.columns[column].name = dialect.names[column];

  RoleGuesser guesser(rows, schema, stated, training, dataset, findings);
  guesser.state("continuous", stated.continuous, Role::continuous);
  guesser.state("categorical", stated.categorical, Role::categorical);
  guesser.state("ignore", stated.ignore, Role::ignored);
  guesser.assign_roles(stated.label, dialect.columns);
  if (std::ranges::all_of(schema.columns,
                          [](const Column& column) { return column.role == Role::ignored; }))
    throw OptionError(fmt::format("ignore: it leaves no column of {}; name fewer", dataset));
  return schema;
}

std::string list_columns(const Schema& schema, Role role) {
  constexpr std::size_t kShortestRange = 7;
  const std::vector<Column>& columns = schema.columns;
  const auto word_for = [&](std::size_t column) {
    const std::string& name = columns[column].name;
    return name.empty() || name.find(',') != std::string::npos ? std::to_string(column + 1) : name;
  };
  const std::vector<std::size_t> chosen = schema.columns_of(role);
  std::string list;
  for (std::size_t first = 0; first < chosen.size(); ++first) {
    std::size_t end = first + 1;
    while (end < chosen.size() && chosen[end] == chosen[end - 1] + 1) ++end;
    if (!list.empty()) list += ',';
    list += word_for(chosen[first]);
    if (end - first < kShortestRange) continue;
    first = end - 1;
    list += '-' + word_for(chosen[first]);
  }
  return list;
}

}  // namespace forebay::csv
