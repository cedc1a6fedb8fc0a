// Arrays, alone, side by side and in shards. The parts are each one's header and data, in turn.

#include "tests/fuzz/datasets.hpp"

namespace forebay::fuzz {
namespace {

constexpr std::size_t kNpyTextAt = 12;

Parts npy_seed(unsigned flags, const std::vector<std::string>& arrays) {
  Parts parts{reading(flags)};
  for (const std::string& array : arrays) {
    const std::size_t data_at = array.find('\n', kNpyTextAt) + 1;
    parts.insert(parts.end(),
                 {array.substr(0, array.rfind('}', data_at) + 1), array.substr(data_at)});
  }
  return parts;
}

std::vector<Parts> npy_seeds() {
  using test::npy;
  const std::string data(96, '\1');
  const std::string x = npy("'<f2'", "(3, 2)", data.substr(0, 12));
  const std::string y = npy("'>i2'", "(3L,)", data.substr(0, 6));
  const std::string nested =
      R"([(('t', u'a'), '>c8', (2,)), ('', '|V1'), ('\xe9\u4e2d', [('b', '<U1'), ('c', '|b1')], 3)])";
  return {npy_seed(0, {x}),
          npy_seed(0, {npy("'<M8[ns]'", "(2, 3, 2)", data, true)}),
          npy_seed(kSkip, {npy(nested, "(3,)", data)}),
          npy_seed(kBalanced, {x, y}),
          npy_seed(kSkip, {x, y, x, y}),
          {reading(kVerbatim), x}};
}

void run_npy(const Parts& parts) {
  Files files;
  for (std::size_t next = 1; const char* name : {"x_0.npy", "y_0.npy", "x_1.npy", "y_1.npy"}) {
    if (next >= parts.size()) break;
    std::string header = parts[next];
    if (!has(parts, kVerbatim) && header.size() >= kNpyTextAt)
      store(header, 8, static_cast<std::uint32_t>(header.size() - kNpyTextAt));
    files[name] = header + part(parts, next + 1);
    next += 2;
  }
  read_dataset(parts, files, files.size() == 1 ? "x_0.npy" : "");
}

}  // namespace

const Target kNpy{"npy", npy_seeds, run_npy};

}  // namespace forebay::fuzz
