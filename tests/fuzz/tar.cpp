// WebDataset's archives, plain or compressed. The parts are headers and their data, unpadded.

#include <fmt/format.h>

#include "tests/fuzz/datasets.hpp"

namespace forebay::fuzz {
namespace {

// Padded; and with its checksum mended, if it is a header.
std::string tar_blocks(const std::string& content) {
  std::string blocks = content;
  blocks.resize(round_up(content.size(), 512));
  if (blocks.empty() || blocks.substr(257, 5) != "ustar") return blocks;
  blocks.replace(148, 8, 8, ' ');
  unsigned sum = 0;
  for (const unsigned char byte : std::string_view(blocks).substr(0, 512)) sum += byte;
  return blocks.replace(148, 6, fmt::format("{:06o}", sum));
}

struct TarMember {
  std::string name;
  std::string data;
  char type = '0';
};

Parts tar_seed(unsigned flags, const std::vector<TarMember>& members) {
  Parts parts{reading(flags)};
  for (const auto& [name, data, type] : members)
    parts.insert(parts.end(), {test::tar_member(name, data, type).substr(0, 264), data});
  parts.emplace_back(1, '\0');
  return parts;
}

std::vector<Parts> tar_seeds() {
  const std::string archive =
      test::tar_member("a.cls", "1") + test::tar_member("a.jpg", "JPEG") + test::kTarEnd;
  return {
      tar_seed(kBalanced, {{"a.cls", "1"}, {"a.jpg", "JPEG"}, {"b.cls", "2"}}),
      tar_seed(kSkip, {{"x", "16 path=d/a.txt\n10 size=2\n", 'x'}, {"a", "hi"}, {"b.c", "", '1'}}),
      tar_seed(0, {{"r/cat/1.jpg", "JPEG"}, {"r/README.md", "hi"}, {"r/dog/1.png", "PNG"}}),
      tar_seed(kDeflate, {{"d/", "", '5'}, {"L", "d/long.txt", 'L'}, {"a", "hi"}}),
      {reading(kVerbatim | kSkip), test::gzipped(archive), test::gzipped(archive)},
      {reading(kVerbatim | kShards), archive, archive}};
}

void run_tar(const Parts& parts) {
  read_dataset(parts, shards_of(parts, 1, ".tar", tar_blocks), has(parts, kShards) ? "" : "a.tar");
}

}  // namespace

const Target kTar{"tar", tar_seeds, run_tar};

}  // namespace forebay::fuzz
