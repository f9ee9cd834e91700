// What the files of rnnkit._native share. The module is private, and trusts the package's Python to
// have checked the type and shape of every array. _native.pyi documents it.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstddef>
#include <cstring>

#include <rnnkit/api.hpp>

namespace native {

namespace nb = nanobind;
using rnnkit::Index;

/// Raises with the library's message. It may be called without the GIL.
inline void require(const rnnkit::Status& status) {
  if (status.ok()) return;
  const nb::gil_scoped_acquire gil;
  // A message that quotes a file may be cut in the middle of a character.
  const auto length = static_cast<Py_ssize_t>(std::strlen(status.message()));
  const nb::object text = nb::steal(PyUnicode_DecodeUTF8(status.message(), length, "replace"));
  if (status.code() != rnnkit::Code::kIo) {
    PyErr_SetObject(PyExc_ValueError, text.ptr());
  } else {  // From an errno, OSError chooses its subclass.
    PyErr_SetObject(PyExc_OSError, nb::make_tuple(status.error_number(), text).ptr());
  }
  throw nb::python_error();
}

/// Memory that Python keeps alive during a call. It comes as None, an address or a NumPy array; or
/// as a tuple of one of those and its first two strides, in elements.
struct Array {
  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
  /// For a Sequence or a State.
  template <template <class> class View, class T>
  View<T> view() const {
    return is_strided ? View<T>(as<T>(), strides[0], strides[1]) : View<T>(as<T>());
  }

  void* data = nullptr;
  bool is_strided = false;
  Index strides[2] = {};
};

/// Where calls run.
struct Threads {
  rnnkit::Runtime runtime;
};

/// It is with the calls, whose definitions it needs.
void require_valid(const rnnkit::Config& config);

void bind_calls(nb::module_& module);
void bind_cell(nb::module_& module);
void bind_files(nb::module_& module);
void bind_model(nb::module_& module);
void bind_scans(nb::module_& module);
void bind_stream(nb::module_& module);
void bind_threads(nb::module_& module);

}  // namespace native

template <>
struct nanobind::detail::type_caster<native::Array> {
  NB_TYPE_CASTER(native::Array, const_name("Array"))

  template <class Flags>  // Their type depends on nanobind's release.
  bool from_python(handle source, Flags /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    value = {};
    PyObject* object = source.ptr();
    if (PyTuple_Check(object)) {
      if (PyTuple_Size(object) != 3) return false;
      value.is_strided = true;
      for (const int axis : {0, 1})
        value.strides[axis] = PyLong_AsLongLong(PyTuple_GetItem(object, axis + 1));
      object = PyTuple_GetItem(object, 0);
    }
    if (PyLong_Check(object)) {
      value.data = PyLong_AsVoidPtr(object);
    } else if (object != Py_None) {
      const auto pointer = ndarray_data(object);
      if (!pointer) return false;
      value.data = *pointer;
    }
    return true;
  }

 private:
  static std::optional<void*> ndarray_data(PyObject* object) noexcept {
    Py_buffer buffer;
    if (PyObject_GetBuffer(object, &buffer, PyBUF_STRIDES) != 0) {
      PyErr_Clear();
      return std::nullopt;
    }
    void* const data = buffer.buf;
    PyBuffer_Release(&buffer);
    return data;
  }
};
