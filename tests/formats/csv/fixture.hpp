#pragma once

#include "formats/csv/values.hpp"
#include "tests/support/records.hpp"

namespace forebay::test {

class CsvTest : public FormatTest {
 protected:
  // Most of these tests open many small tables.
  CsvTest() {
    options_.cache = fast_ / "cache";
    options_.threads = 1;
  }

  // Under a new name each time, so that no index is met again.
  fs::path table(const std::string& text) { return put(std::to_string(++tables_) + ".csv", text); }
  std::vector<Record> read(const std::string& text) { return records_of(table(text)); }
  std::string refusal_of(const std::string& text) { return error_of(table(text)); }

  // What `info` shows.
  std::map<std::string, std::string> guesses_for(const std::string& text) {
    const std::unique_ptr<Engine> engine = open(table(text));
    std::map<std::string, std::string> guesses;
    for (const auto& [name, value] : engine->job().dataset.survey().findings.details)
      guesses[name] = value;
    return guesses;
  }

  std::uint64_t skipped_by_scan(const fs::path& dataset) {
    return open(dataset)->job().dataset.survey().findings.skipped;
  }

  static std::string times(std::size_t count, const std::string& text) {
    std::string all;
    for (; count > 0; --count) all += text;
    return all;
  }
  static std::vector<float> numbers(const Record& row) { return row.at("continuous").as<float>(); }
  static std::vector<std::int64_t> ids(const Record& row) {
    return row.at("categorical").as<std::int64_t>();
  }
  static std::int64_t id(std::string_view text) { return csv::category_id(text); }
  template <class Number = std::int64_t>
  static std::vector<Number> labels(const std::vector<Record>& rows) {
    std::vector<Number> all;
    all.reserve(rows.size());
    for (const Record& row : rows) all.push_back(row.at("label").as<Number>().at(0));
    return all;
  }

 private:
  TempDirectory fast_{"/dev/shm"};
  int tables_ = 0;
};

}  // namespace forebay::test
