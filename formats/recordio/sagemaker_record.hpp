#pragma once

#include "formats/schema/named_fields.hpp"

namespace forebay {

extern const MessageKind kSageMakerRecord;

// Field numbers in SageMaker's record.proto.
namespace sagemaker {

enum RecordTag : std::uint32_t { kFeatures = 1, kLabels = 2, kConfiguration = 5 };
enum ValueTag : std::uint32_t {
  kFloat32Tensor = 2,
  kFloat64Tensor = 3,
  kInt32Tensor = 7,
  kStrings = 9
};
enum TensorTag : std::uint32_t { kValues = 1, kKeys, kShape };

// The key that SageMaker's built-in algorithms read, in both maps.
inline constexpr std::string_view kUsualKey = "values";

}  // namespace sagemaker
}  // namespace forebay
