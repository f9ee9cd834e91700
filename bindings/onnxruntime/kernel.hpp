// One LSTM, GRU or RNN node.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <rnnkit/config.hpp>

#include "attributes.hpp"
#include "threads.hpp"

namespace provider {

/// Throws the reason if a kernel would not be faster than ONNX Runtime's own. A kernel packs its
/// weights once, so it is right only for a node that passes.
void require_gain(const Ort::ConstNode& node);

/// `config` is from config_for(). ONNX Runtime releases the kernel, before `threads`.
OrtKernelImpl* new_kernel(const Ort::ConstKernelInfo& info, const Attributes& attributes,
                          const rnnkit::Config& config, ThreadCount& threads);

}  // namespace provider
