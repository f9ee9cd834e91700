// The cells that the demo offers, and what each needs from its caller.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <rnnkit/config.hpp>

namespace rnnkit {
class CellBuilder;
}  // namespace rnnkit

namespace char_lm {

/// The side inputs of a cell, which the demo draws.
enum class Masks { kNone, kZoneout, kVariational };

struct CellKind {
  const char* name;
  rnnkit::Cell cell;
  void (*definition)(rnnkit::CellBuilder&) = nullptr;  ///< Of a custom cell.
  int states = 2;                                      ///< At most. Each has H values.
  Masks masks = Masks::kNone;
};

std::vector<std::string> cell_names();

/// Throws if there is none.
const CellKind& find_cell(const std::string& name);
const CellKind& find_cell(rnnkit::Cell built_in);

/// The recurrent layers of a model, without their parameters.
struct Layers {
  /// Of a built-in cell.
  Layers(const rnnkit::Config& built_in) : config(built_in), kind(&find_cell(built_in.cell)) {}

  /// Of any cell, which takes the place of the one in `sizes`.
  Layers(const CellKind& cell, const rnnkit::Config& sizes);

  /// From a model file's module, which also fills `flat`. If that has a custom cell,
  /// `custom_name` says which.
  static Layers load(const std::string& path, const std::string& prefix,
                     const std::function<std::string()>& custom_name, std::vector<float>& flat);

  rnnkit::Config config;
  const CellKind* kind;

 private:
  Layers() = default;
};

}  // namespace char_lm
