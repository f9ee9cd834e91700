// Reading a CSV file with libcsv.
#pragma once

#include <string>
#include <vector>

namespace bench {

struct CsvRow {
  int line = 0;  ///< Where it ends, from 1.
  std::vector<std::string> fields;
};

/// Leaves out rows whose fields are all empty, and spaces outside quotes. Throws
/// std::runtime_error, naming the file and the line.
std::vector<CsvRow> read_csv_rows(const std::string& path);

}  // namespace bench
