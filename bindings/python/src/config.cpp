#include "config.hpp"

#include <cmath>
#include <iterator>
#include <string>
#include <string_view>
#include <type_traits>

namespace native {
namespace {

/// Whether Python has a name for a value of an enum. A custom cell is an object instead.
template <class Enum>
bool is_named(Enum value) {
  if constexpr (std::is_same_v<Enum, rnnkit::Cell>)
    return value != rnnkit::Cell::kUnset && value != rnnkit::Cell::kCustom;
  return true;
}

template <class T>
void read(const char* field, nb::handle value, T& into) {
  std::string wanted = std::is_same_v<T, bool> ? "True or False"
                       : std::is_integral_v<T> ? "a 64-bit integer"
                                               : "a number";
  if constexpr (std::is_enum_v<T>) {
    const auto names = rnnkit::names_of(T{});
    wanted = "one of";
    for (std::size_t index = 0; index < names.size(); ++index) {
      if (!is_named(static_cast<T>(index))) continue;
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
nb::object object_of(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return nb::str(rnnkit::name(value));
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

using Activations = decltype(rnnkit::Config::activations);

void read(const char* /*field*/, nb::handle value, Activations& into) {
  const nb::tuple directions(value);
  for (std::size_t direction = 0; direction < directions.size(); ++direction) {
    const nb::object given = directions[direction];
    if (direction >= std::size(into) || nb::isinstance<nb::str>(given) ||
        nb::len(given) > std::size(into[0]))
      throw nb::value_error("activations needs a tuple of up to three for each direction");
    for (std::size_t which = 0; which < nb::len(given); ++which)
      read_activation(given[which], into[direction][which]);
  }
}

/// Trailing defaults are left out.
nb::object object_of(const Activations& all) {
  nb::list directions;
  for (const auto& activations : all) {
    std::size_t count = std::size(activations);
    while (count > 0 && activations[count - 1].kind == rnnkit::ActivationKind::kDefault) --count;
    nb::list given;
    for (std::size_t which = 0; which < count; ++which) given.append(object_of(activations[which]));
    directions.append(nb::tuple(given));
  }
  while (!directions.empty() && nb::tuple(directions[directions.size() - 1]).empty())
    directions.attr("pop")();
  return nb::tuple(directions);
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
  if (nb::isinstance<Cell>(cell)) config = nb::cast<const Cell&>(cell).defined_for;
  rnnkit::for_each_field(config, [&](const char* name, auto& field) {
    if (!config.custom_cell || std::string_view(name) != "cell")
      read(name, object.attr(name), field);
  });
  return config;
}

nb::dict fields_of(const rnnkit::Config& config) {
  nb::dict fields;
  rnnkit::for_each_field(
      config, [&](const char* name, const auto& field) { fields[name] = object_of(field); });
  if (config.custom_cell) fields["cell"] = Cell{config};
  return fields;
}

}  // namespace native
