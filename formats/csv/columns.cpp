#include "formats/csv/columns.hpp"

#include <cmath>
#include <unordered_set>

#include "formats/csv/names.hpp"
#include "formats/csv/selection.hpp"

namespace forebay::csv {
namespace {

using Rows = std::span<const SampledRow>;

// A number proves its mark, unless it reads the other way too, as "1,234" does.
Decimal guess_decimal(Rows rows, const Schema& schema, const std::string& dataset,
                      std::vector<std::string>& remarks) {
  std::size_t points = 0;
  std::size_t commas = 0;
  std::string doubtful;
  for (const SampledRow& row : rows) {
    row.for_each_text(schema.delimiter, schema.encoding, [&](std::size_t, const std::string& text) {
      if (text.find_first_of(".,") == std::string::npos) return;
      const std::optional<double> by_point = parse_number(text, {'.', true});
      const std::optional<double> by_comma = parse_number(text, {',', true});
      // "1.234.567" could as well be a version, or an address.
      points += by_point && !by_comma && text.find('.') != std::string::npos ? 1 : 0;
      commas += by_comma && !by_point && text.find(',') != std::string::npos ? 1 : 0;
      if (by_point && by_comma && doubtful.find(',') == std::string::npos) doubtful = text;
    });
  }
  if (points + commas > 0) return {commas > points ? ',' : '.', true};
  if (doubtful.find(',') != std::string::npos) {
    throw DataError(
        fmt::format("{}: the comma in {} could mark decimals or thousands; set "
                    "`decimal` to a comma or to a point",
                    dataset, quote(doubtful)));
  }
  if (!doubtful.empty() && schema.delimiter == ';') {
    remarks.push_back(
        fmt::format("the point in {} is taken to mark decimals; if it marks "
                    "thousands, set `decimal` to a comma",
                    quote(doubtful)));
  }
  return {};
}

// As in "12 kg", "$5.10", "40%" and "(2.25)"; but not "u12", "5a", "7.jpg" or a date.
bool is_dressed_number(std::string_view text, Decimal decimal) {
  const std::size_t first = text.find_first_of("0123456789");
  if (first == std::string_view::npos) return false;
  const std::size_t end = text.find_last_of("0123456789") + 1;
  const auto is_letter = [](char letter) { return (letter | ' ') >= 'a' && (letter | ' ') <= 'z'; };
  const std::string_view digits = text.substr(first, end - first);
  const bool has_unit = end < text.size() && is_letter(text[end]) && !parse_whole(digits, decimal);
  const bool has_extension = end + 1 < text.size() && text[end] == '.' && is_letter(text[end + 1]);
  if (has_extension || std::ranges::any_of(text.substr(0, first), is_letter)) return false;
  return (end == text.size() || !is_letter(text[end]) || has_unit) && parse_number(digits, decimal);
}

// The sampled values of a column.
struct Tally {
  std::size_t numbers = 0;
  std::size_t fractions = 0;  // Of those.
  std::size_t large = 0;      // Likewise: whole, and past where a float32 holds each.
  std::size_t marked = 0;     // Likewise: with a decimal mark.
  std::size_t words = 0;
  std::size_t dressed = 0;  // Of those.
  std::string first_word;
  // If all are hexadecimal digits, and as many.
  std::optional<std::size_t> token_size;

  void add(const std::string& text, Decimal decimal) {
    if (is_missing_number(text)) return;
    const bool is_token = text.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos;
    if (numbers + words == 0) token_size = text.size();
    if (!is_token || token_size != text.size()) token_size.reset();
    if (const std::optional<double> number = parse_number(text, decimal)) {
      ++numbers;
      marked += text.find(decimal.mark) != std::string::npos ? 1 : 0;
      fractions += std::trunc(*number) != *number ? 1 : 0;
      large +=
          std::abs(*number) > 0x1p24 && text.find_first_of("eEfF") == std::string::npos ? 1 : 0;
      return;
    }
    if (words++ == 0) first_word = text;
    dressed += is_dressed_number(text, decimal) ? 1 : 0;
  }

  // A few words are slips, to be reported. Hashes such as 12345678 and 1e500000 are no numbers.
  [[nodiscard]] bool is_numeric() const {
    if (words > 0 && token_size >= 3) return false;
    return words <= std::max<std::size_t>(numbers / 10, numbers > 1 ? 1 : 0);
  }
  [[nodiscard]] bool has_long_ids() const {
    return fractions == 0 && (2 * large > numbers || token_size >= 8);
  }
};

class Guesser {
 public:
  Guesser(Rows rows, Schema& schema, const std::string& dataset, Scan& scan)
      : rows_(rows),
        schema_(schema),
        dataset_(dataset),
        remarks_(scan.findings().remarks),
        warnings_(scan.findings().warnings),
        tallies_(schema.columns.size()),
        stated_(schema.columns.size()) {
    for (const SampledRow& row : rows) {
      row.for_each_text(schema.delimiter, schema.encoding,
                        [&](std::size_t column, const std::string& text) {
                          if (column < tallies_.size()) tallies_[column].add(text, schema.decimal);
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
      stated_[column] = role;
    }
  }

  // Columns from `filled_columns` on are blank in the sample, and stay only if they are named.
  void assign_roles(const std::string& stated_label, std::size_t filled_columns) {
    const std::optional<std::size_t> label = find_label(stated_label);
    std::size_t columns = schema_.columns.size();
    while (columns > filled_columns && !stated_[columns - 1] && label != columns - 1) --columns;
    schema_.columns.resize(columns);
    for (std::size_t column = 0; column < columns; ++column) {
      const std::optional<Role> stated = stated_[column];
      if (column == label) {
        assign_label(column);
      } else {
        schema_.columns[column].role = stated ? *stated : guess_role(column);
      }
    }
  }

 private:
  [[nodiscard]] std::optional<std::size_t> find_label(const std::string& stated) {
    if (stated == "none") return std::nullopt;
    if (!stated.empty()) return Selection("label", schema_.columns, dataset_).one(stated);
    for (const std::string_view usual : kLabelNames) {
      for (std::size_t column = 0; column < schema_.columns.size(); ++column) {
        if (lower_case(schema_.columns[column].name) == usual && stated_[column] != Role::ignored)
          return column;
      }
    }
    const std::size_t first = has_row_numbers() ? 1 : 0;
    if (could_be_label(first)) {
      if (!schema_.columns[first].name.empty())
        warn(first,
             "is taken as the label only because it comes first; set `label` to be sure, or to "
             "none");
      return first;
    }
    remarks_.emplace_back("no column is taken as the label; set `label` to one, or to none");
    return std::nullopt;
  }

  // pandas and R write them under an empty name, which pandas reads back as another.
  [[nodiscard]] bool has_row_numbers() const {
    const std::string& name = schema_.columns[0].name;
    return schema_.columns.size() > 1 && (name.empty() || name == "Unnamed: 0") &&
           !schema_.columns[1].name.empty();
  }

  [[nodiscard]] bool could_be_label(std::size_t column) const {
    const std::string& name = schema_.columns[column].name;
    const Tally& tally = tallies_[column];
    if (stated_[column] || column + 1 == schema_.columns.size() || is_id_name(name) ||
        is_time_name(name))
      return false;
    if (2 * (tally.numbers + tally.words) <= rows_.size()) return false;
    if (tally.is_numeric()) return !tally.has_long_ids();
    std::unordered_set<std::string> classes;
    for (const SampledRow& row : rows_) {
      row.for_each_text(schema_.delimiter, schema_.encoding, [&](std::size_t at, std::string text) {
        if (at == column) classes.insert(std::move(text));
      });
    }
    return classes.size() <= std::max<std::size_t>(2, rows_.size() / 2);
  }

  void assign_label(std::size_t column) {
    if (stated_[column] == Role::ignored) {
      throw OptionError(fmt::format("label: {} is named in `ignore` too; name it once",
                                    schema_.describe(column)));
    }
    schema_.columns[column].role = Role::label;
    if (stated_[column]) {
      schema_.label_type = stated_[column] == Role::continuous ? LabelType::real : LabelType::text;
    } else if (!tallies_[column].is_numeric()) {
      schema_.label_type = LabelType::text;
      remark_on_numbers(column);
    }
  }

  Role guess_role(std::size_t column) {
    const std::string& name = schema_.columns[column].name;
    const Tally& tally = tallies_[column];
    if (column == 0 && has_row_numbers()) return Role::ignored;
    if (is_id_name(name) && tally.fractions == 0) {
      // pandas writes them so once one is missing.
      if (tally.marked > 0)
        warn(column,
             "has ids such as 12.0, which get other hashes than 12; save them as whole numbers, or "
             "name it in `categorical` to accept that");
      return Role::categorical;
    }
    if (!tally.is_numeric()) {
      remark_on_numbers(column);
      return Role::categorical;
    }
    if (tally.has_long_ids() && !is_time_name(name)) {
      remark(column,
             "is taken as categorical, since its whole numbers are as long as ids; if they "
             "are amounts, name it in `continuous`");
      return Role::categorical;
    }
    if (tally.has_long_ids()) {
      remark(column, "is rounded to float32, which keeps about seven digits");
    } else {
      schema_.columns[column].warns_of_rounding = tally.fractions == 0;
    }
    return Role::continuous;
  }

  void remark_on_numbers(std::size_t column) {
    const Tally& tally = tallies_[column];
    if (tally.token_size || 2 * (tally.numbers + tally.dressed) <= tally.numbers + tally.words)
      return;
    warn(column, fmt::format("looks numeric, but is taken as text because of values such as {}; "
                             "save it as plain numbers, or name it in `categorical`",
                             quote(tally.first_word)));
  }

  void warn(std::size_t column, std::string_view text) { tell(column, text, warnings_); }
  void remark(std::size_t column, std::string_view text) { tell(column, text, remarks_); }

  void tell(std::size_t column, std::string_view text, std::vector<std::string>& list) {
    constexpr std::size_t kMostRemarks = 20;
    if (++doubts_ <= kMostRemarks) {
      list.push_back(fmt::format("{} {}", schema_.describe(column), text));
    } else if (doubts_ == kMostRemarks + 1) {
      remarks_.emplace_back("more columns are in doubt; `forebay info` shows the role of each");
    }
  }

  Rows rows_;
  Schema& schema_;
  const std::string& dataset_;
  std::vector<std::string>& remarks_;
  std::vector<std::string>& warnings_;
  std::vector<Tally> tallies_;
  std::vector<std::optional<Role>> stated_;
  std::size_t doubts_ = 0;
};

}  // namespace

Schema guess_schema(Rows rows, const Dialect& dialect, const Stated& stated,
                    const std::string& dataset, Scan& scan) {
  Schema schema;
  schema.delimiter = dialect.delimiter;
  schema.encoding = stated.encoding;
  schema.decimal = stated.decimal ? Decimal{*stated.decimal, true}
                                  : guess_decimal(rows, schema, dataset, scan.findings().remarks);
  schema.columns.resize(dialect.columns + dialect.trailing_cells);
  for (std::size_t column = 0; column < dialect.names.size(); ++column)
    schema.columns[column].name = dialect.names[column];

  Guesser guesser(rows, schema, dataset, scan);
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
  std::string list;
  for (std::size_t first = 0; first < columns.size(); ++first) {
    if (columns[first].role != role) continue;
    std::size_t end = first + 1;
    while (end < columns.size() && columns[end].role == role) ++end;
    if (!list.empty()) list += ',';
    list += word_for(first);
    if (end - first < kShortestRange) continue;
    first = end - 1;
    list += '-' + word_for(first);
  }
  return list;
}

}  // namespace forebay::csv
