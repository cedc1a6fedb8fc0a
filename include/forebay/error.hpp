#pragma once

#include <stdexcept>
#include <string>

#include "forebay/export.hpp"

namespace forebay {

// The base of Forebay's exceptions. Messages name the place, the cause and the remedy.
class FOREBAY_API Error : public std::runtime_error {
 public:
  // Replaces control characters in `message`, and leaves the login and the query out of any URL.
  explicit Error(const std::string& message);

 protected:
  explicit Error(const std::runtime_error& as_it_is) : runtime_error(as_it_is) {}
};

// An option is unknown, or its value is malformed, out of range, or too small for the dataset.
class FOREBAY_API OptionError : public Error {
 public:
  using Error::Error;
};

// The dataset is missing, unreadable, damaged, or changed while it was being read.
class FOREBAY_API DataError : public Error {
 public:
  using Error::Error;
};

// The GPU that was asked for is not there, or a call to it failed.
class FOREBAY_API DeviceError : public Error {
 public:
  // Inline, since the CUDA plug-in throws it and is not linked to the library.
  explicit DeviceError(const std::string& message) : Error(std::runtime_error(message)) {}
};

}  // namespace forebay
