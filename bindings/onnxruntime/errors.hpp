// Inside the provider an error is an exception, and at each entry point it becomes an OrtStatus.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <exception>
#include <string>

#include <rnnkit/api.hpp>

namespace provider {

[[noreturn]] inline void refuse(const std::string& cause) {
  throw Ort::Exception(std::string(cause), ORT_INVALID_ARGUMENT);
}

inline void require(const rnnkit::Status& status) {
  if (!status.ok()) refuse(status.message());
}

template <class Body>
OrtStatus* as_status(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const Ort::Exception& error) {
    return Ort::GetApi().CreateStatus(error.GetOrtErrorCode(), error.what());
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
  }
}

}  // namespace provider
