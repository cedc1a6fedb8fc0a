#pragma once

#include "runtime/order/order_kind.hpp"

namespace forebay {

// Draws every class equally often, or as `class-weights` says. docs/balanced.md explains how.
const OrderKind& balanced_order();

}  // namespace forebay
