#include "internals/amx_model.hpp"

#include <ucontext.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace rnnkit::test {
namespace {

struct TileRegister {
  int rows;  ///< 0 unless it is configured.
  int row_bytes;
  std::uint8_t data[16][64];
};

thread_local TileRegister tiles[8];
std::atomic<long> products{0};

void require(bool is_valid) {
  if (!is_valid) std::abort();
}

TileRegister& configured(int number) {
  require(number < 8 && tiles[number].rows > 0);
  return tiles[number];
}

void configure(const std::uint8_t* config) {
  require(config[0] == 1);
  for (int byte = 1; byte < 64; ++byte) {
    const bool is_used = (16 <= byte && byte < 32) || (48 <= byte && byte < 56);
    require(is_used || config[byte] == 0);
  }
  for (int number = 0; number < 8; ++number) {
    const int row_bytes = config[16 + 2 * number] + 256 * config[17 + 2 * number];
    tiles[number] = {config[48 + number], row_bytes, {}};
    require(tiles[number].rows <= 16 && row_bytes <= 64);
  }
}

std::int16_t widened(std::uint8_t byte, bool is_signed) {
  return static_cast<std::int16_t>(is_signed && byte > 127 ? byte - 256 : byte);
}

void multiply(TileRegister& sums, const TileRegister& lhs, const TileRegister& rhs,
              bool is_lhs_signed, bool is_rhs_signed) {
  require(&sums != &lhs && &sums != &rhs && &lhs != &rhs);
  require(sums.rows == lhs.rows && sums.row_bytes == rhs.row_bytes &&
          lhs.row_bytes == 4 * rhs.rows);
  std::int16_t rows[16][64] = {}, columns[16][64] = {};  // Whole, so that the sums vectorise.
  for (int line = 0; line < 16; ++line) {
    for (int k = 0; k < lhs.row_bytes; ++k) {
      rows[line][k] = widened(lhs.data[line][k], is_lhs_signed);
      columns[line][k] = widened(rhs.data[k / 4][4 * line + k % 4], is_rhs_signed);
    }
  }
  for (int row = 0; row < sums.rows; ++row) {
    for (int place = 0; place < sums.row_bytes; place += 4) {
      std::int32_t product = 0;
      for (int k = 0; k < 64; ++k) product += rows[row][k] * columns[place / 4][k];
      std::uint32_t sum = 0;
      std::memcpy(&sum, &sums.data[row][place], 4);
      sum += static_cast<std::uint32_t>(product);
      std::memcpy(&sums.data[row][place], &sum, 4);
    }
  }
  ++products;
}

/// Takes three bytes of VEX for the map 0F38, an opcode, ModRM and perhaps SIB.
void on_illegal_instruction(int /*signal*/, siginfo_t* /*info*/, void* context) {
  enum Prefix { kNoPrefix, k66, kF3, kF2 };
  greg_t* const registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  // NOLINTBEGIN(performance-no-int-to-ptr)
  const auto* const code = reinterpret_cast<const std::uint8_t*>(registers[REG_RIP]);
  auto* const rax = reinterpret_cast<std::uint8_t*>(registers[REG_RAX]);
  // NOLINTEND(performance-no-int-to-ptr)
  require(code[0] == 0xC4 && code[1] == 0xE2 && (code[2] & 0x84) == 0);
  const int prefix = code[2] & 3, vvvv = ~code[2] >> 3 & 15, opcode = code[3];
  const int mod = code[4] >> 6, reg = code[4] >> 3 & 7, rm = code[4] & 7;
  require(opcode == 0x5E || vvvv == 0);
  registers[REG_RIP] += 5;
  if (opcode == 0x5E && mod == 3) {
    multiply(configured(reg), configured(rm), configured(vvvv), prefix == kF3 || prefix == kF2,
             prefix == k66 || prefix == kF2);
  } else if (opcode == 0x4B && mod == 0 && rm == 4 && (prefix == kF2 || prefix == kF3)) {
    require(code[5] == 0x08);  // The base is rax, and the stride rcx.
    registers[REG_RIP] += 1;
    TileRegister& tile = configured(reg);
    for (int row = 0; row < tile.rows; ++row) {
      std::uint8_t* const memory = rax + row * registers[REG_RCX];
      std::memcpy(prefix == kF2 ? tile.data[row] : memory, prefix == kF2 ? memory : tile.data[row],
                  static_cast<std::size_t>(tile.row_bytes));
    }
  } else if (opcode == 0x49 && prefix == kF2 && mod == 3 && rm == 0) {
    std::memset(configured(reg).data, 0, sizeof TileRegister::data);
  } else {
    require(opcode == 0x49 && prefix == kNoPrefix && (code[4] == 0 || code[4] == 0xC0));
    code[4] == 0 ? configure(rax) : void(std::memset(tiles, 0, sizeof tiles));
  }
}

}  // namespace

void model_amx() {
  struct sigaction action = {};
  action.sa_sigaction = on_illegal_instruction;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGILL, &action, nullptr);
}

long modelled_amx_products() { return products; }

}  // namespace rnnkit::test
