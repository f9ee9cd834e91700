#include "shapes.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdio>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>

namespace bench {
namespace {

/// Each test has one file of its own, in the working directory.
class Shapes : public testing::Test {
 protected:
  void TearDown() override { std::remove(path.c_str()); }

  /// The shapes that a file of this text gives, or the error without the file's name.
  std::string read(const std::string& text) const {
    std::ofstream(path, std::ios::binary) << text;
    std::ostringstream out;
    try {
      for (const Shape& shape : read_shapes(path)) {
        out << shape.name << (shape.training ? " train " : " infer ")
            << (shape.config.cell == rnnkit::Cell::kGru ? "gru " : "other ")
            << shape.config.num_layers << shape.directions() << shape.batch.seq_length
            << shape.batch.batch_size << shape.config.input_size << shape.config.hidden_size;
      }
    } catch (const std::runtime_error& error) {
      return std::string(error.what()).substr(path.size());
    }
    return out.str();
  }

  const std::string path = testing::UnitTest::GetInstance()->current_test_info()->name();
  const std::string header = "name,pass,cell,L,D,T,N,I,H\n";
  const std::string row = "a,train,gru,1,2,3,4,5,6\n";
};

TEST_F(Shapes, ReadsWhatPeopleAndSpreadsheetsWrite) {
  for (const std::string& text : {
           header + row,
           header + R"("a","train","gru","1","2","3","4","5","6")",
           header + " a , train,\tgru, \"1\" , 2, 3, 4, 5, 6 \n",
           "Name,PASS,Cell,l,d,t,n,i,h\n" + row,
           header + "a,Train,GRU,1,2,3,4,5,6\n",
           ",,,,,,,,\n\n" + header + ",,,,\n" + row + " , ,\"\"\n",
           std::string("\xEF\xBB\xBF\"name\",pass,cell,L,D,T,N,I,H\r\na,train,gru,1,2,3,4,5,6\r\n"),
           std::string("H,I,N,T,D,L,note,cell,pass,name,\n6,5,4,3,2,1,\"x\ny\",gru,train,a,\n"),
       }) {
    EXPECT_EQ(read(text), "a train gru 123456") << text;
  }
  EXPECT_EQ(read(header + R"("a, ""b""",infer,gru,1,2,3,4,5,6)"), R"(a, "b" infer gru 123456)");
}

TEST_F(Shapes, NamesTheLineAndTheFault) {
  using testing::StartsWith;
  EXPECT_THAT(read(row), StartsWith(":1: the header has 0 columns called name"));
  EXPECT_THAT(read("\nn," + header), StartsWith(":2: the header has 2 columns called N"));
  EXPECT_EQ(read(header + ",,\na,train,gru\n"), ":3: the row has 3 fields, but the header 9");
  EXPECT_EQ(read(header + "a,train,gru,1,2,3,4,5,1,024"),
            ":2: the row has 10 fields, but the header 9");
  EXPECT_THAT(read(header + "a,train,gru,1,2,3,4,5,\"1,024\""), StartsWith(":2: H is '1,024'"));
  EXPECT_EQ(read(header + "a\"" + row), ":2: a quote is in the middle of a field");
  EXPECT_EQ(read(header + row + '"' + row), ":3: the file ends inside quotes");
  EXPECT_THAT(read({"\xFF\xFEn\0a\0", 6}), StartsWith(":1: this is not UTF-8"));
  EXPECT_EQ(read(header + ",,,,\n"), " lists no shapes");
  EXPECT_EQ(read(""), " lists no shapes");
}

}  // namespace
}  // namespace bench
