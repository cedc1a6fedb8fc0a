#include "frontends/preload/settings.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "base/options/table.hpp"
#include "forebay/error.hpp"

namespace forebay::preload {

Options shim_options() {
  Options options = Options::from_environment();
  const char* const order = std::getenv(variable_name("order").c_str());
  if (order == nullptr || *order == '\0') options.order = Order::stored;
  validate(options);
  if (options.tier.find("power-cut") != std::string::npos)
    throw OptionError("tier: a power cut cannot be emulated under the shim; use `forebay read`");
  if (options.world_size > 1U)
    throw OptionError(
        "world-size: under the shim each process is offered all of the data, and the program "
        "shares it out; leave it unset");
  if (!options.subset.empty() || !options.weights.empty())
    throw OptionError(
        "subset, weights: the shim offers a program its own files whole; leave both unset");
  options.drop_last = false;
  options.raw = true;
  return as_only_rank(options);
}

Options without_reordering(Options options) {
  options.order = Order::stored;
  options.repeat = 1;
  options.sub_dataset_size.reset();
  options.run_blocks.reset();
  options.class_weights.clear();
  options.batch_size = 1;  // It matters only to the computed sizes of an order.
  return options;
}

std::string why_not_served(const std::filesystem::path& file) {
  return fmt::format(
      "{} is open for writing, so it is neither cached nor reordered; to have that, open it "
      "read-only (in py-lmdb, readonly=True)",
      file.string());
}

std::filesystem::path file_to_reorder(const std::filesystem::path& first_root) {
  std::error_code missing;
  for (std::filesystem::path file : {first_root, first_root / "data.mdb"}) {
    if (std::filesystem::is_regular_file(file, missing)) return file;
  }
  throw OptionError(fmt::format(
      "`order` and `repeat` apply to one database, but {} is not an LMDB; name the LMDB to "
      "reorder first in `data`",
      first_root.string()));
}

}  // namespace forebay::preload
