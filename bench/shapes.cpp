#include "shapes.hpp"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <initializer_list>
#include <sstream>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace bench {
namespace {

using rnnkit::Cell;
using rnnkit::Direction;

constexpr std::string_view kHeader = "name,pass,cell,L,D,T,N,I,H";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// The fields of one line, taken from left to right.
class Fields {
 public:
  explicit Fields(const std::string& line) : stream_(line) {}

  std::string text() {
    std::string field;
    std::getline(stream_, field, ',');
    return field;
  }

  Index size(const std::string& column) {
    const std::string field = text();
    const char* end = field.data() + field.size();
    Index value = 0;
    if (std::from_chars(field.data(), end, value).ptr != end || value < 1) {
      throw std::runtime_error(column + " is '" + field + "', not a positive whole number");
    }
    return value;
  }

  template <class T>
  T choice(const std::string& column, std::initializer_list<std::pair<const char*, T>> choices) {
    const std::string field = text();
    std::string names;
    for (const auto& [name, value] : choices) {
      if (field == name) return value;
      names.append(" ").append(name);
    }
    throw std::runtime_error(column + " is '" + field + "', not one of:" + names);
  }

 private:
  std::istringstream stream_;
};

Shape parse_shape(const std::string& line) {
  if (std::count(line.begin(), line.end(), ',') !=
      std::count(kHeader.begin(), kHeader.end(), ',')) {
    throw std::runtime_error("expected one field for each of " + std::string(kHeader));
  }
  Fields fields(line);
  Shape shape;
  shape.name = fields.text();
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

/// Drops what spreadsheets and editors add around a line.
void trim(std::string& line) {
  if (line.rfind(kByteOrderMark, 0) == 0) line.erase(0, kByteOrderMark.size());
  line.erase(line.find_last_not_of(" \t\r") + 1);
}

}  // namespace

Shape lstm_shape(bool training, Index steps, Index sequences, Index input_size, Index hidden_size) {
  return {"lstm", training, {Cell::kLstm, input_size, hidden_size}, {steps, sequences}};
}

std::vector<Shape> read_shapes(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot open " + path);

  std::vector<Shape> shapes;
  std::string line;
  for (int number = 1; std::getline(file, line); ++number) {
    trim(line);
    try {
      if (number == 1 && line != kHeader) {
        throw std::runtime_error("the header must be " + std::string(kHeader));
      }
      if (number > 1 && !line.empty()) shapes.push_back(parse_shape(line));
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(path + ":" + std::to_string(number) + ": " + error.what());
    }
  }
  if (shapes.empty()) throw std::runtime_error(path + " lists no shapes");
  return shapes;
}

double flop_count(const Shape& shape) {
  Index weights = 0;
  for (Index layer = 0; layer < shape.config.num_layers; ++layer) {
    for (const auto param : {rnnkit::Param::kInputWeight, rnnkit::Param::kRecurrentWeight}) {
      const rnnkit::Block block = rnnkit::param_block(shape.config, layer, 0, param);
      weights += shape.directions() * block.rows * block.cols;
    }
  }
  // Each weight meets each row in one multiply-add; backward repeats that for data and weights.
  const double products = shape.training ? 3 : 1;
  return 2 * products * static_cast<double>(weights) * static_cast<double>(shape.rows());
}

}  // namespace bench
