#pragma once

#include "formats/open_context.hpp"
#include "io/store.hpp"

namespace forebay {

// The training data that lies beside the dataset `name`, an absolute path or a URL:
// "data/train.csv" for "data/val.csv". Nullopt if there is none, or if `name` is not that of a
// held-out split. The result's `open` is left for the caller to set.
std::optional<TrainingSplit> find_training_split(const std::string& name,
                                                 const std::shared_ptr<const Store>& store,
                                                 Notes& notes);

}  // namespace forebay
