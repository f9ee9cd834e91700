#include "csv_rows.hpp"

#include <csv.h>

#include <algorithm>
#include <cstddef>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <string_view>

namespace bench {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

struct Table {
  std::vector<CsvRow> rows;
  CsvRow open_row;
};

void add_field(void* text, std::size_t length, void* table) {
  static_cast<Table*>(table)->open_row.fields.emplace_back(static_cast<const char*>(text), length);
}

void end_row(int /*terminator*/, void* table) {
  auto& [rows, row] = *static_cast<Table*>(table);
  const auto is_empty = [](const std::string& field) { return field.empty(); };
  if (!std::all_of(row.fields.begin(), row.fields.end(), is_empty)) rows.push_back(row);
  row.fields.clear();
}

}  // namespace

std::vector<CsvRow> read_csv_rows(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot open " + path);

  csv_parser parser;
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> cleanup(&parser, csv_free);
  Table table;
  int& number = table.open_row.line;
  const auto fail = [&](const char* cause) {
    throw std::runtime_error(path + ":" + std::to_string(number) + ": " + cause);
  };
  for (std::string line; std::getline(file, line);) {
    if (++number == 1 && line.rfind(kByteOrderMark, 0) == 0) line.erase(0, kByteOrderMark.size());
    if (line.find('\0') != std::string::npos) fail("this is not UTF-8 text; save it as CSV UTF-8");
    line += '\n';
    if (csv_parse(&parser, line.data(), line.size(), add_field, end_row, &table) != line.size())
      fail("a quote is in the middle of a field");
  }
  if (csv_fini(&parser, add_field, end_row, &table) != 0) fail("the file ends inside quotes");
  return table.rows;
}

}  // namespace bench
