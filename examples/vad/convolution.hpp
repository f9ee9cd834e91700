// torch.nn.Conv1d over a few frames, in buffers that are allocated once.
#pragma once

#include <Eigen/Core>

#include <vector>

namespace vad {

/// A row for each channel and a column for each frame.
using Frames = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

class Convolution {
 public:
  struct Shape {
    Eigen::Index outputs, inputs, width, stride, padding;
    Eigen::Index frames;  ///< Of the input.
  };

  /// `weight` is [outputs, inputs, width].
  Convolution(const Shape& shape, const std::vector<float>& weight, const std::vector<float>& bias)
      : shape_(shape),
        weight_(Frames::Map(weight.data(), shape.outputs, shape.inputs * shape.width)),
        bias_(Eigen::VectorXf::Map(bias.data(), shape.outputs)),
        padded_(Frames::Zero(shape.inputs, shape.frames + 2 * shape.padding)),
        patch_(weight_.cols()),
        output_(shape.outputs, (padded_.cols() - shape.width) / shape.stride + 1) {}

  /// The result lasts until the next call.
  template <class Input>
  const Eigen::MatrixXf& operator()(const Input& input) {
    padded_.middleCols(shape_.padding, shape_.frames) = input;
    for (Eigen::Index frame = 0; frame < output_.cols(); ++frame) {
      Frames::Map(patch_.data(), shape_.inputs, shape_.width) =
          padded_.middleCols(frame * shape_.stride, shape_.width);
      output_.col(frame).noalias() = weight_ * patch_;
      output_.col(frame) += bias_;
    }
    return output_;
  }

 private:
  Shape shape_;
  Frames weight_;
  Eigen::VectorXf bias_;
  Frames padded_;
  Eigen::VectorXf patch_;
  Eigen::MatrixXf output_;
};

}  // namespace vad
