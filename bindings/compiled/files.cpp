// Model files, in both scalars.
#define RNNKIT_IMPLEMENTATION
#include <rnnkit/cell.hpp>
#include <rnnkit/safetensors.hpp>

namespace rnnkit {
inline namespace RNNKIT_API {

using Path = std::filesystem::path;

template Status save_model(const Path&, const Config&, Params<float>,
                           const SaveOptions<float>&) noexcept;
template Status save_model(const Path&, const Config&, Params<double>,
                           const SaveOptions<double>&) noexcept;
template Status load_model(const Path&, Config&, std::vector<float>&, const LoadOptions&) noexcept;
template Status load_model(const Path&, Config&, std::vector<double>&, const LoadOptions&) noexcept;
template Status load_model(const Path&, Config&, const CustomCell&, std::vector<float>&,
                           const LoadOptions&) noexcept;
template Status load_model(const Path&, Config&, const CustomCell&, std::vector<double>&,
                           const LoadOptions&) noexcept;
template Status load_tensor(const Path&, const std::string&, FileTensor<float>&) noexcept;
template Status load_tensor(const Path&, const std::string&, FileTensor<double>&) noexcept;

}  // namespace RNNKIT_API
}  // namespace rnnkit
