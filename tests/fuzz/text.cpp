// CSV in any dialect and encoding, and lists of files. The parts are one file, or two.

#include "tests/fuzz/datasets.hpp"

namespace forebay::fuzz {
namespace {

std::string in_utf16(std::string_view ascii) {
  std::string wide = "\xFF\xFE";
  for (const char letter : ascii) wide += {letter, '\0'};
  return wide;
}

std::vector<Parts> text_seeds() {
  const std::string table =
      "label,x,city\r\n1,2.5,\"Ro\"\"me\"\r\n0,NA,\"a,\nb\"\r\n1,-1e3,Oslo\r\n";
  const std::string list = "a.jpg 0\nd/b c.jpg 1\n";
  return {
      {reading(kBalanced), table},
      {reading(kSkip, "label=city\nignore=2"), "\xEF\xBB\xBF" + table, table},
      {reading(), in_utf16(table)},
      {reading(kSkip), "Prices\n\nid;price;when\n1;1.234,5;2020-01-02\n2;7,25;K\xF6ln\nTotal;9;"},
      {reading(0, "header=no\ncategorical=2-3\ncontinuous=4\nlabel=1\ndelimiter=tab"),
       "1\t5\t68fd1e64\t16777217\n0\t\t80e26c9b\t3\n"},
      {reading(0, "encoding=gbk\nskip-lines=1\ndecimal=.\nlabel=a"),
       "#\na|b\n\xD6\xD0|1.5\n\xCE\xC4|2\n"},
      {reading(), "sep=;\n;a;target\n0;1;true\n1;2;false\n"},
      {reading(kBalanced), list},
      {reading(0, "fields=name,label"), ",file,kind\n0,a.jpg,dog\n1,\"d/b c.jpg\",cat\n"},
      {reading(kSkip), "a.jpg 0.5 1\nd/b c.jpg 2 -1e3\n"},
      {reading(kSkip, "format=list"), in_utf16("d\\b c.jpg 1\r\nnone.jpg 2\r\n")}};
}

void run_text(const Parts& parts) {
  Files files{{"a.jpg", "A"}, {"d/b c.jpg", "B"}, {"1.txt", part(parts, 1)}};
  if (parts.size() > 2) files["2.txt"] = parts[2];
  read_dataset(parts, files, parts.size() > 2 ? "{1,2}.txt" : "1.txt");
}

}  // namespace

const Target kText{"text", text_seeds, run_text};

}  // namespace forebay::fuzz
