#include <fmt/core.h>

#include "formats/registry/registry.hpp"
#include "tests/formats/csv/fixture.hpp"

namespace forebay::test {
namespace {

class CsvDialect : public CsvTest {
 protected:
  CsvDialect() { options_.label = "1"; }
};

// From Latin-1, whose bytes are code points.
std::string latin_as_wide(const std::string& text, std::size_t unit_bytes, bool is_big_endian) {
  std::string wide;
  const auto put = [&](std::uint32_t unit) {
    for (std::size_t i = 0; i < unit_bytes; ++i)
      wide += static_cast<char>(unit >> 8 * (is_big_endian ? unit_bytes - 1 - i : i));
  };
  put(0xFEFF);
  for (const unsigned char letter : text) put(letter);
  return wide;
}

std::string latin_as_utf8(const std::string& text) {
  std::string utf8;
  for (const unsigned char letter : text) {
    if (letter >= 0x80) utf8 += static_cast<char>(0xC0 | letter >> 6);
    utf8 += static_cast<char>(letter >= 0x80 ? 0x80 | (letter & 0x3F) : letter);
  }
  return utf8;
}

// One of the ways to save a table.
class CsvSaver {
 public:
  explicit CsvSaver(std::mt19937_64& random) : random_(random) {}

  // The cells are in Latin-1; a decimal mark is '.', and a line break LF.
  std::string save(const std::vector<std::vector<std::string>>& rows) {
    std::string text =
        one_in(3) ? "Clicks of May" + std::string(one_in(2) ? 4 : 0, delimiter_) + end_ + end_ : "";
    if (one_in(8)) text = fmt::format("sep={}{}{}", delimiter_, end_, text);
    if (!one_in(3)) text += line({"label", "price", "city", "count", "note"}) + end_;
    for (const auto& row : rows) {
      text += line(row);
      if (&row != &rows.back() || one_in(2)) text += end_;
      if (&row != &rows.back() && one_in(20)) text += std::string(random_() % 5, delimiter_) + end_;
    }
    if (one_in(4)) return latin_as_wide(text, one_in(3) ? 4 : 2, one_in(2));
    return is_latin_ ? text : (one_in(2) ? "\xEF\xBB\xBF" : "") + latin_as_utf8(text);
  }

  [[nodiscard]] std::string encoding() const { return is_latin_ ? "latin-1" : ""; }

 private:
  bool one_in(std::uint64_t count) { return random_() % count == 0; }

  std::string line(const std::vector<std::string>& row) {
    std::string text;
    for (const std::string& value : row) {
      std::string cell;
      for (const char letter : value) {
        if (letter == '"') cell += letter;
        cell += letter == '\n' ? end_ : std::string(1, letter == '.' ? mark_ : letter);
      }
      const bool is_quoted =
          quotes_all_ || cell.find_first_of({delimiter_, '"', '\n', '\r'}) != std::string::npos;
      text += fmt::format("{0}{1}{2}{1}{0}{3}", padding_, is_quoted ? "\"" : "", cell, delimiter_);
    }
    if (!ends_in_delimiter_) text.pop_back();
    return text;
  }

  std::mt19937_64& random_;
  char delimiter_ = ",;\t|"[random_() % 4];
  char mark_ = one_in(2) ? '.' : ',';
  std::string end_ = std::array{"\n", "\r\n", "\r"}[random_() % 3];
  std::string padding_ = one_in(4) ? " " : "";
  bool quotes_all_ = one_in(3);
  bool ends_in_delimiter_ = one_in(4);
  bool is_latin_ = one_in(3);
};

TEST_F(CsvDialect, NeverChangesTheFields) {
  const auto words =
      std::to_array<std::string>({"Z\xFCrich", "a,b", "x;y|z", "5\" disk", "\"", "two\nlines",
                                  "tab\there", "", std::string(70, 'w')});
  for (int round = 0; round < 150; ++round) {
    std::vector<std::vector<std::string>> rows{{"1", "0.25", "Paris", "3", "new"}};
    for (std::uint64_t left = 3 + random_() % 30; left > 0; --left) {
      rows.push_back({std::to_string(random_() % 2), fmt::format("-{}.5", random_() % 2000),
                      words[random_() % words.size()], std::to_string(random_() % 99),
                      words[random_() % words.size()]});
    }
    CsvSaver saver(random_);
    const std::string text = saver.save(rows);
    options_.encoding = saver.encoding();
    SCOPED_TRACE(::testing::PrintToString(text));
    const std::vector<Record> records = read(text);
    ASSERT_EQ(records.size(), rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      ASSERT_THAT(labels({records[i]}), ElementsAre(std::stoi(rows[i][0])));
      ASSERT_THAT(numbers(records[i]), ElementsAre(std::stof(rows[i][1]), std::stof(rows[i][3])));
      ASSERT_THAT(ids(records[i]),
                  ElementsAre(id(latin_as_utf8(rows[i][2])), id(latin_as_utf8(rows[i][4]))));
    }
  }
}

TEST_F(CsvDialect, GivesRowsWithoutTerminatorsAsPayloads) {
  EXPECT_THAT(payloads_of(table("\xEF\xBB\xBFy,x\r\n1, \"a\r\nb\"\r\n\r\n0,c\r\n\x1A")),
              ElementsAre("1, \"a\r\nb\"", "0,c"));
}

TEST_F(CsvDialect, HoldsAcrossWindowsAndBlocks) {
  std::vector<std::string> rows;
  std::string text;
  while (text.size() < 7 * kMiB) {
    const std::size_t size = rows.size() == 900 ? 2 * kMiB - 100 : random_() % 3000;
    text +=
        rows.emplace_back(fmt::format("{},\"{}\r\n\"\"\"", rows.size(), std::string(size, 'x'))) +
        "\r\n";
  }
  EXPECT_TRUE(payloads_of(table(text)) == rows);
  EXPECT_THAT(refusal_of(text + "1\r\n"), HasSubstr(fmt::format("line {}:", 2 * rows.size() + 1)));
  expect_same_every_way(table(text.substr(0, text.find("\r\n60,"))));
}

TEST_F(CsvDialect, ReadsNumbersAsSpreadsheetsShowThem) {
  EXPECT_THAT(numbers(read("1;1.234,5;\u22122,5;+3;1\u00A0000\n")[0]),
              ElementsAre(1234.5, -2.5, 3, 1000));
  EXPECT_THAT(numbers(read("1,\"1,234.5\",\"2,000\"\n")[0]), ElementsAre(1234.5, 2000));
  EXPECT_THAT(numbers(read("1,5;2,5\n0,5;3,5\n")[1]), ElementsAre(3.5));
  EXPECT_THAT(numbers(read("# y a b\n1.0e+00 2.0e+00 -inf\n0 1 2\n0 1 2\n")[0]),
              ElementsAre(2, -std::numeric_limits<float>::infinity()));
  EXPECT_THAT(refusal_of("1;1,234\n"), AllOf(HasSubstr("'1,234'"), HasSubstr("`decimal`")));
  options_.decimal = ".";
  EXPECT_THAT(numbers(read("1;1,234\n")[0]), ElementsAre(1234));
}

TEST_F(CsvDialect, TakesQuotesInTsvAsLiteralWhereTheyMustBe) {
  const std::vector<Record> rows =
      read("1\t\"Weird Al\" live\n0\t\"open\n1\tplain\n0\t12\"\n1\t\"a\tb\"\n");
  ASSERT_EQ(rows.size(), 5);
  const std::array texts{"\"Weird Al\" live", "\"open", "plain", "12\"", "a\tb"};
  for (std::size_t i = 0; i < rows.size(); ++i)
    EXPECT_THAT(ids(rows[i]), ElementsAre(id(texts[i])));
}

TEST_F(CsvDialect, FindsHeadersAndTitles) {
  for (const auto& [text, lines, header] : std::to_array<std::array<const char*, 3>>(
           {{"Report,,,\nRows:,2,,\n,,,\na,b,c,d\n1,2,3,4\n5,6,7,8\n", "3", "yes"},
            {"Sales, by shop, in euros, 2024\na,b,c\n1,2,3\n4,5,6\n", "1", "yes"},
            {",0,1\n0,5,6\n1,7,8\n", "0", "yes"},
            {"label,0,1\n0,5,6\n1,7,8\n", "0", "yes"},
            {"1,,,\n0,2,3,4\n", "0", "no"},
            {"label,shape\nred,round\nred,flat\n", "0", "yes"},
            {"red,round\nred,flat\nblue,flat\n", "0", "no"}})) {
    auto guesses = guesses_for(text);
    EXPECT_EQ(guesses["skip-lines"], lines) << text;
    EXPECT_EQ(guesses["header"], header) << text;
  }
  EXPECT_THAT(refusal_of("colour,shape\nred,round\nred,flat\n"), HasSubstr("set `header`"));
  options_.skip_lines = 1;
  options_.header = true;
  EXPECT_THAT(labels(read("1,2\n3,4\n5,6\n")), ElementsAre(5));
}

TEST_F(CsvDialect, ReadsOtherEncodingsOnlyIfTheyAreStated) {
  const std::string late = times(5000, "1,a\n") + "1,5 \x80\n";
  EXPECT_THAT(refusal_of(late), AllOf(HasSubstr("line 5001"), HasSubstr("set `encoding`")));
  const std::string unmarked = latin_as_wide("y,x\n1,a\n", 2, false).substr(2);
  EXPECT_THAT(refusal_of(unmarked), HasSubstr("set `encoding`"));
  const std::string russian = "y,x\n1,\xCC\xEE\xF1\xEA\xE2\xE0\n";
  EXPECT_THAT(refusal_of(russian), AllOf(HasSubstr("line 2"), HasSubstr("set `encoding`")));
  options_.encoding = "windows-1252";
  EXPECT_THAT(ids(read(late).back()), ElementsAre(id("5 €")));
  options_.encoding = "utf_16_le";
  EXPECT_THAT(ids(read(unmarked)[0]), ElementsAre(id("a")));
  options_.encoding = "cp1251";
  EXPECT_THAT(ids(read(russian)[0]), ElementsAre(id("Москва")));
  EXPECT_FALSE(open(table(russian))->job().dataset.format().source().is_unpacked_copy());
  options_.encoding = "cp932";
  EXPECT_THAT(ids(read("y,x\n1,\x83\x7C\n")[0]), ElementsAre(id("ポ")));
  EXPECT_THAT(ids(read("y|x\n1|\x83\x7C\n")[0]), ElementsAre(id("ポ")));
}

TEST_F(CsvDialect, MayDifferInHeaderAndEncodingFromFileToFile) {
  put("parts/0.csv", "");
  put("parts/1.csv", "y,city\n");
  put("parts/2.csv", "\xEF\xBB\xBFY,City\r\n1,Zürich");
  put("parts/3.csv", "2,Zürich\n");
  put("parts/4.csv",
      latin_as_wide("May\n\ny,city,\n3,Z\xFCrich,\ny,city,\n4,Z\xFCrich,\n", 2, false));
  const std::vector<Record> rows = records_of(data_ / "parts");
  EXPECT_THAT(labels(rows), ElementsAre(1, 2, 3, 4));
  for (const Record& row : rows) EXPECT_THAT(ids(row), ElementsAre(id("Zürich")));
  put("parts/5.csv", "y,town\n5,Bern\n");
  EXPECT_THAT(error_of(data_ / "parts"),
              AllOf(HasSubstr("5.csv: line 1"), HasSubstr("'town'"), HasSubstr("'city'")));
}

TEST_F(CsvDialect, IsNotSeenInBinaryData) {
  for (const std::size_t size : {200, 1000, 4096}) {
    for (int round = 0; round < 100; ++round) EXPECT_FALSE(format_of(random_bytes(random_, size)));
    EXPECT_FALSE(format_of(std::string(size, '\0')));
    EXPECT_FALSE(format_of(std::string(size, '\xFF')));
  }
  std::string counts;
  for (char count = 0; count < 100; ++count) counts += {count, '\0'};
  EXPECT_FALSE(format_of(counts));
  EXPECT_EQ(format_of("1,caf\xE9"), &format_named("csv"));
}

}  // namespace
}  // namespace forebay::test
