// Writing a file so that its path always has either the old contents or all of the new.
#pragma once

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#include <share.h>
#include <sys/stat.h>
#else
#include <unistd.h>
#endif

#include "rnnkit/detail/io/io_error.hpp"
#include "rnnkit/detail/util/errors.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Opens a new file for writing. It fails with EEXIST where the name is taken.
inline std::FILE* create_new(const std::filesystem::path& path) {
#ifdef _WIN32  // A narrow name cannot hold every character, and msvcrt.dll has no mode x.
  int descriptor = -1;
  if (_wsopen_s(&descriptor, path.c_str(), _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY, _SH_DENYNO,
                _S_IREAD | _S_IWRITE) != 0)
    return nullptr;
  std::FILE* const file = _fdopen(descriptor, "wb");
  if (!file) {
    _close(descriptor);
    _wunlink(path.c_str());
  }
  return file;
#else
  return std::fopen(path.c_str(), "wbx");
#endif
}

/// Writes the pieces, and closes the file even if that fails. Returns the first errno, or 0.
inline int write_and_close(std::FILE* file, const std::vector<std::string_view>& pieces) {
  bool ok = true;
  for (const std::string_view piece : pieces)
    ok = ok && (piece.empty() || std::fwrite(piece.data(), piece.size(), 1, file) == 1);
  ok = ok && std::fflush(file) == 0;
  // Or the rename could reach the disk before the data.
#ifdef _WIN32
  ok = ok && _commit(_fileno(file)) == 0;
#else
  ok = ok && fsync(fileno(file)) == 0;
#endif
  const int error = ok ? 0 : errno;
  return std::fclose(file) != 0 && ok ? errno : error;
}

/// Where a path leads, even if its last link names a file that does not exist yet.
inline std::filesystem::path follow_links(std::filesystem::path path, std::error_code& error) {
  constexpr int kMostLinks = 40;  // As in Linux.
  std::error_code ignored;
  for (int links = 0; !error && std::filesystem::is_symlink(path, ignored); ++links) {
    path = path.parent_path() / std::filesystem::read_symlink(path, error);
    if (links == kMostLinks) error = std::make_error_code(std::errc::too_many_symbolic_link_levels);
  }
  return path;
}

/// Writes where opening the path would, and only if that would be allowed. It keeps the permissions
/// of the file that it replaces.
inline Status replace_file(const std::filesystem::path& path,
                           const std::vector<std::string_view>& pieces) {
  namespace fs = std::filesystem;
  std::error_code error, ignored;
  const fs::path target = follow_links(path, error);
  if (error) return io_error(error);
  const fs::file_status old = fs::status(target, ignored);
  if (fs::is_directory(old)) return io_error(std::make_error_code(std::errc::is_a_directory));
  if (fs::exists(old) && !fs::is_regular_file(old))
    return fail(Code::kIo, "it is not a plain file");
  // A rename asks only for the right to write the folder.
  if (fs::exists(old) && !std::ofstream(target, std::ios::app)) return io_error();

  // Saves that run at once never share a file.
  fs::path temporary;
  std::FILE* file = nullptr;
  for (int attempt = 0; !file; ++attempt) {
    temporary = target.parent_path() / (".rnnkit-" + std::to_string(attempt) + ".tmp");
    file = create_new(temporary);
    if (!file && errno != EEXIST) return io_error();
  }
  // Some file systems have no permissions.
  if (fs::exists(old)) fs::permissions(temporary, old.permissions(), ignored);
  error.assign(write_and_close(file, pieces), std::generic_category());
  if (!error) fs::rename(temporary, target, error);
  if (!error) return {};
  fs::remove(temporary, ignored);
  return io_error(error);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
