#include "config.hpp"

#include <cmath>
#include <iterator>
#include <string>
#include <type_traits>

namespace native {
namespace {

/// Python's names for an enum's values, in order. Null where it has none.
template <class Enum>
std::vector<const char*> names_of() {
  if constexpr (std::is_same_v<Enum, rnnkit::Cell>)
    return {nullptr, "rnn_relu", "rnn_tanh", "lstm", "gru"};
  if constexpr (std::is_same_v<Enum, rnnkit::Direction>)
    return {"forward", "reverse", "bidirectional"};
  if constexpr (std::is_same_v<Enum, rnnkit::Bias>) return {"none", "input", "both"};
  if constexpr (std::is_same_v<Enum, rnnkit::Precision>)
    return {"full", "float16", "bfloat16", "int8", "int16"};
  return {"default",          "sigmoid",     "tanh",         "relu", "affine",   "leaky_relu",
          "thresholded_relu", "scaled_tanh", "hard_sigmoid", "elu",  "softsign", "softplus"};
}

/// All but the cell and the activations.
template <class Config, class Visit>
void for_each_plain_field(Config& config, Visit visit) {
  visit("input_size", config.input_size);
  visit("hidden_size", config.hidden_size);
  visit("num_layers", config.num_layers);
  visit("direction", config.direction);
  visit("bias", config.bias);
  visit("projection_size", config.projection_size);
  visit("peephole", config.peephole);
  visit("coupled_gates", config.coupled_gates);
  visit("gru_reset_before", config.gru_reset_before);
  visit("gate_clip", config.gate_clip);
  visit("cell_clip_min", config.cell_clip_min);
  visit("cell_clip_max", config.cell_clip_max);
  visit("precision", config.precision);
  visit("skip_input", config.skip_input);
  visit("sum_directions", config.sum_directions);
}

template <class T>
void read(const char* field, nb::handle value, T& into) {
  std::string wanted = std::is_same_v<T, bool> ? "True or False"
                       : std::is_integral_v<T> ? "a 64-bit integer"
                                               : "a number";
  if constexpr (std::is_enum_v<T>) {
    const std::vector<const char*> names = names_of<T>();
    wanted = "one of";
    for (std::size_t index = 0; index < names.size(); ++index) {
      if (!names[index]) continue;
      wanted += std::string(" '") + names[index] + "'";
      if (!nb::str(names[index]).equal(value)) continue;
      into = static_cast<T>(index);
      return;
    }
  } else if (nb::try_cast(value, into)) {
    return;
  }
  const std::string message = field + (" is " + nb::cast<std::string>(nb::repr(value))) + ", not ";
  throw nb::value_error((message + wanted).c_str());
}

template <class T>
nb::object object_of(T value) {
  if constexpr (std::is_enum_v<T>) {
    return nb::str(names_of<T>()[static_cast<std::size_t>(value)]);
  } else {
    return nb::cast(value);
  }
}

/// From a name, or from a tuple of a name, alpha and perhaps beta.
void read_activation(nb::handle value, rnnkit::Activation& into) {
  const nb::tuple parts = nb::isinstance<nb::str>(value) ? nb::make_tuple(value) : nb::tuple(value);
  if (parts.empty() || parts.size() > 3)
    throw nb::value_error("an activation is a name, or a tuple of a name, alpha and beta");
  read("an activation", parts[0], into.kind);
  if (parts.size() > 1 && !parts[1].is_none()) read("alpha", parts[1], into.alpha);
  if (parts.size() > 2 && !parts[2].is_none()) read("beta", parts[2], into.beta);
}

nb::object object_of(const rnnkit::Activation& activation) {
  if (std::isnan(activation.alpha) && std::isnan(activation.beta))
    return object_of(activation.kind);
  const auto number = [](double value) { return std::isnan(value) ? nb::none() : nb::cast(value); };
  return nb::make_tuple(object_of(activation.kind), number(activation.alpha),
                        number(activation.beta));
}

}  // namespace

rnnkit::Cell cell_named(const std::string& name) {
  rnnkit::Cell cell = {};
  read("cell", nb::cast(name), cell);
  return cell;
}

rnnkit::Config config_from(nb::handle object) {
  rnnkit::Config config;
  const nb::object cell = object.attr("cell");
  if (nb::isinstance<Cell>(cell)) {
    config = nb::cast<const Cell&>(cell).defined_for;
  } else {
    read("cell", cell, config.cell);
  }
  for_each_plain_field(
      config, [&](const char* name, auto& field) { read(name, object.attr(name), field); });

  const nb::tuple directions(object.attr("activations"));
  for (std::size_t direction = 0; direction < directions.size(); ++direction) {
    const nb::object given = directions[direction];
    if (direction >= std::size(config.activations) || nb::isinstance<nb::str>(given) ||
        nb::len(given) > std::size(config.activations[0]))
      throw nb::value_error("activations needs a tuple of up to three for each direction");
    for (std::size_t place = 0; place < nb::len(given); ++place)
      read_activation(given[place], config.activations[direction][place]);
  }
  return config;
}

nb::dict fields_of(const rnnkit::Config& config) {
  nb::dict fields;
  fields["cell"] = config.custom_cell ? nb::cast(Cell{config}) : object_of(config.cell);
  for_each_plain_field(config,
                       [&](const char* name, auto field) { fields[name] = object_of(field); });

  // Trailing defaults are left out.
  nb::list directions;
  for (const auto& activations : config.activations) {
    std::size_t count = std::size(activations);
    while (count > 0 && activations[count - 1].kind == rnnkit::ActivationKind::kDefault) --count;
    nb::list given;
    for (std::size_t place = 0; place < count; ++place) given.append(object_of(activations[place]));
    directions.append(nb::tuple(given));
  }
  while (!directions.empty() && nb::tuple(directions[directions.size() - 1]).empty())
    directions.attr("pop")();
  fields["activations"] = nb::tuple(directions);
  return fields;
}

}  // namespace native
