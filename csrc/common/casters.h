// Turns tensors, and the tuples that hold them, into typed views.
#pragma once

#include <pybind11/pybind11.h>

#include <stdexcept>
#include <type_traits>

#include "common/device.h"
#include "common/view.h"

namespace gtsops {

namespace py = pybind11;

// The fields of gtsops._backend.Target.
struct Target {
  int device;
  int threads;
  CpuLevel level;
  uintptr_t stream;
  py::handle allocate;  // None unless the CUDA kernels are to run.
};

// The parts of torch that the caster needs, looked up once. They are never freed, because static
// destructors run after the interpreter has gone.
struct Torch {
  py::handle float32, float64, int32, int64;
  py::handle dtype, shape, is_contiguous, data_ptr, get_device;

  void load() {
    const py::module_ torch = py::module_::import("torch");
    const auto type = [&](const char* name) { return py::object(torch.attr(name)).release(); };
    const auto name = [](const char* text) { return PyUnicode_InternFromString(text); };
    *this = {type("float32"),       type("float64"),  type("int32"),
             type("int64"),         name("dtype"),    name("shape"),
             name("is_contiguous"), name("data_ptr"), name("get_device")};
  }

  template <class T>
  py::handle dtype_of() const {
    if constexpr (std::is_same_v<T, float>) return float32;
    if constexpr (std::is_same_v<T, double>) return float64;
    if constexpr (std::is_same_v<T, int32_t>) return int32;
    if constexpr (std::is_same_v<T, int64_t>) return int64;
  }
};
inline Torch torch;

// Loads a Python tuple into the given fields. False, for a wrong dtype, tries the next overload.
template <class... Fields>
bool load_tuple(py::handle source, Fields&... fields) {
  if (!PyTuple_Check(source.ptr()) || py::len(source) != sizeof...(Fields)) return false;
  Py_ssize_t position = 0;
  const auto load = [&](auto& field) {
    using Field = std::decay_t<decltype(field)>;
    py::detail::make_caster<Field> caster;
    if (!caster.load(PyTuple_GET_ITEM(source.ptr(), position++), false)) return false;
    field = py::detail::cast_op<Field>(caster);
    return true;
  };
  return (load(fields) && ...);
}

}  // namespace gtsops

namespace pybind11::detail {

template <class T>
struct type_caster<gtsops::View<T>> {
  PYBIND11_TYPE_CASTER(gtsops::View<T>, const_name("Tensor"));

  bool load(handle tensor, bool) {
    const gtsops::Torch& torch = gtsops::torch;
    if (!torch.dtype_of<std::remove_const_t<T>>().is(object(tensor.attr(torch.dtype))))
      return false;
    if (!tensor.attr(torch.is_contiguous)().cast<bool>()) {
      throw std::invalid_argument("a kernel was given a tensor that is not contiguous");
    }
    value = {reinterpret_cast<T*>(tensor.attr(torch.data_ptr)().cast<uintptr_t>()), 1, 1,
             tensor.attr(torch.get_device)().cast<int>()};
    for (const handle size : tuple(tensor.attr(torch.shape))) {
      value.rows *= value.width;
      value.width = size.cast<int64_t>();
    }
    // Kernels size their scratch by k, which costs an index with no rows nothing, however absurd.
    if (std::is_integral_v<T> && value.rows == 0)
      value.width = gtsops::lesser<int64_t>(value.width, 1);
    return true;
  }
};

template <>
struct type_caster<gtsops::Batch> {
  PYBIND11_TYPE_CASTER(gtsops::Batch, const_name("Batch"));

  bool load(handle source, bool) {
    handle bounds;
    value = {};
    if (!gtsops::load_tuple(source, bounds, value.clouds, value.longest, value.packed)) {
      return false;
    }
    if (!bounds.is_none()) value.bounds = bounds.cast<gtsops::View<const int64_t>>();
    value.rows = value.packed ? value.longest : value.clouds * value.longest;
    return true;
  }
};

template <class T>
struct type_caster<gtsops::Clouds<T>> {
  PYBIND11_TYPE_CASTER(gtsops::Clouds<T>, const_name("tuple[Tensor, Batch]"));

  bool load(handle source, bool) { return gtsops::load_tuple(source, value.points, value.batch); }
};

template <class T>
struct type_caster<gtsops::Neighbors<T>> {
  PYBIND11_TYPE_CASTER(gtsops::Neighbors<T>, const_name("tuple[Tensor, Tensor]"));

  bool load(handle source, bool) {
    return gtsops::load_tuple(source, value.index, value.sq_distance);
  }
};

template <>
struct type_caster<gtsops::Target> {
  PYBIND11_TYPE_CASTER(gtsops::Target, const_name("Target"));

  bool load(handle source, bool) {
    int level = 0;
    const bool loaded = gtsops::load_tuple(source, value.device, value.threads, level, value.stream,
                                           value.allocate);
    value.level = gtsops::CpuLevel(level);
    return loaded;
  }
};

}  // namespace pybind11::detail
