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
  std::vector<std::string> folders;  // Its immediate subfolders, sorted.
  // Opens it with the held-out split's options. `notes` must outlive the result. Throws Error.
  std::function<std::unique_ptr<Format>(CopyStore& copies, Notes& notes)> open;
};
using FindTrainingSplit = std::function<std::optional<TrainingSplit>()>;

// What a format may use while it is being opened. It may keep only `notes`.
struct OpenContext {
  const Options& options;
  const IoSetup& io;
  Notes& notes;
  CopyStore& copies;
};

// Refuses a dataset that could be read in two ways. `message` names the cause and the option that
// settles it. Throws DataError, unless a state of version 1 is being resumed: the caller then
// continues with that version's guess.
void refuse_to_guess(const Options& options, const std::string& message);

// Calls refuse_to_guess() for a dataset that holds `splits`, such as "'train' and 'val'".
void refuse_mixed_splits(const std::string& dataset, const std::string& splits,
                         const Options& options);

}  // namespace forebay
