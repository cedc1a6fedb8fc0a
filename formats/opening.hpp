#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/notes.hpp"
#include "forebay/options.hpp"
#include "io/queue/io_setup.hpp"

namespace forebay {

class CopyStore;
class Format;

// The training data that lies beside a validation or test split, whose classes and columns the
// split has to share.
struct TrainingSplit {
  std::string name;
  std::vector<std::string> folders;  // Those directly in it, sorted.
  // With the split's own options, and a `Notes` that outlives the result. Throws Error.
  std::function<std::unique_ptr<Format>(CopyStore& copies, Notes& notes)> open;
};
using FindTrainingSplit = std::function<std::optional<TrainingSplit>()>;

// What a format may use while it is being opened. Only `notes` outlives that.
struct Opening {
  const Options& options;
  const IoSetup& io;
  Notes& notes;
  CopyStore& copies;
};

// For a dataset that could be read in two ways, where a guess could be wrong. `message` names the
// cause and the option that settles it. Throws DataError, unless a state of version 1 is resumed;
// the caller then goes on with that release's guess.
void refuse_to_guess(const Options& options, const std::string& message);

// As refuse_to_guess() does, for a dataset that holds `splits`: "'train' and 'val'".
void refuse_mixed_splits(const std::string& dataset, const std::string& splits,
                         const Options& options);

}  // namespace forebay
