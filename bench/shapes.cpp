#include "shapes.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <initializer_list>
#include <stdexcept>
#include <utility>

#include "csv_rows.hpp"

namespace bench {
namespace {

using rnnkit::Cell;
using rnnkit::Direction;

constexpr const char* kColumns[] = {"name", "pass", "cell", "L", "D", "T", "N", "I", "H"};

bool same_in_any_case(const std::string& a, const std::string& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](unsigned char x, unsigned char y) {
    return std::tolower(x) == std::tolower(y);
  });
}

std::size_t position(const CsvRow& header, const std::string& column) {
  const auto matches = [&](const std::string& field) { return same_in_any_case(field, column); };
  const auto& fields = header.fields;
  if (const auto count = std::count_if(fields.begin(), fields.end(), matches); count != 1) {
    std::string names;
    for (const char* name : kColumns) names.append(names.empty() ? "" : ",").append(name);
    throw std::runtime_error("the header has " + std::to_string(count) + " columns called " +
                             column + ", and needs one each of " + names + ", between commas");
  }
  return static_cast<std::size_t>(std::find_if(fields.begin(), fields.end(), matches) -
                                  fields.begin());
}

/// The fields of one row, by the names of their columns.
class Fields {
 public:
  Fields(const CsvRow& header, const CsvRow& row) : header_(header), row_(row) {
    if (row.fields.size() != header.fields.size()) {
      throw std::runtime_error("the row has " + std::to_string(row.fields.size()) +
                               " fields, but the header " + std::to_string(header.fields.size()));
    }
  }

  const std::string& text(const std::string& column) const {
    return row_.fields[position(header_, column)];
  }

  Index size(const std::string& column) const {
    const std::string& field = text(column);
    const char* end = field.data() + field.size();
    Index value = 0;
    if (std::from_chars(field.data(), end, value).ptr != end || value < 1) {
      throw std::runtime_error(column + " is '" + field + "', not a positive whole number");
    }
    return value;
  }

  template <class T>
  T choice(const std::string& column,
           std::initializer_list<std::pair<const char*, T>> choices) const {
    const std::string& field = text(column);
    std::string names;
    for (const auto& [name, value] : choices) {
      if (same_in_any_case(field, name)) return value;
      names.append(" ").append(name);
    }
    throw std::runtime_error(column + " is '" + field + "', not one of:" + names);
  }

 private:
  const CsvRow& header_;
  const CsvRow& row_;
};

Shape parse_shape(const Fields& fields) {
  Shape shape;
  shape.name = fields.text("name");
  shape.training = fields.choice<bool>("pass", {{"infer", false}, {"train", true}});
  shape.config.cell = fields.choice<Cell>("cell", {{"lstm", Cell::kLstm},
                                                   {"gru", Cell::kGru},
                                                   {"tanh", Cell::kRnnTanh},
                                                   {"relu", Cell::kRnnRelu}});
  shape.config.num_layers = fields.size("L");
  shape.config.direction =
      fields.choice<Direction>("D", {{"1", Direction::kForward}, {"2", Direction::kBidirectional}});
  shape.batch.seq_length = fields.size("T");
  shape.batch.batch_size = fields.size("N");
  shape.config.input_size = fields.size("I");
  shape.config.hidden_size = fields.size("H");

  const auto pass = shape.training ? rnnkit::Pass::kBackward : rnnkit::Pass::kPrepacked;
  const rnnkit::Status status = rnnkit::check<float>(shape.config, shape.batch, pass);
  if (!status.ok()) throw std::runtime_error(status.message());
  return shape;
}

}  // namespace

Shape lstm_shape(bool training, Index steps, Index sequences, Index input_size, Index hidden_size) {
  return {"lstm", training, {Cell::kLstm, input_size, hidden_size}, {steps, sequences}};
}

std::vector<Shape> read_shapes(const std::string& path) {
  const std::vector<CsvRow> rows = read_csv_rows(path);
  std::vector<Shape> shapes;
  for (const CsvRow& row : rows) {
    try {
      if (&row == &rows.front()) {
        for (const char* column : kColumns) position(row, column);
      } else {
        shapes.push_back(parse_shape({rows.front(), row}));
      }
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(path + ":" + std::to_string(row.line) + ": " + error.what());
    }
  }
  if (shapes.empty()) throw std::runtime_error(path + " lists no shapes");
  return shapes;
}

double flop_count(const Shape& shape) {
  Index weights = 0;
  for (Index layer = 0; layer < shape.config.num_layers; ++layer) {
    for (const std::string& name : rnnkit::param_names(shape.config, layer)) {
      const rnnkit::Block block = rnnkit::named_block(shape.config, layer, 0, name.c_str());
      if (name.rfind("w_", 0) == 0) weights += shape.directions() * block.rows * block.cols;
    }
  }
  // Each weight meets each row in one multiply-add; backward repeats that for data and weights.
  const double products = shape.training ? 3 : 1;
  return 2 * products * static_cast<double>(weights) * static_cast<double>(shape.rows());
}

}  // namespace bench
