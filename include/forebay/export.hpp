#pragma once

// Marks the few names that the shared library exports.
#define FOREBAY_API __attribute__((visibility("default")))
