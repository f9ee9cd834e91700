// What a fragment of code in the manual may take for granted.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include <rnnkit/api.hpp>
#include <rnnkit/cell.hpp>
#include <rnnkit/eigen.hpp>
#include <rnnkit/layers.hpp>
#include <rnnkit/openmp.hpp>
#include <rnnkit/safetensors.hpp>
#include <rnnkit/scans.hpp>
#include <rnnkit/stream.hpp>

extern const rnnkit::Config config;
extern const rnnkit::Batch batch;
extern std::vector<float> weights, gradient;
extern std::vector<std::byte> reserve, scratch;
extern std::map<std::string, std::vector<float>> state_dict;
extern float *x, *y, *h, *c, *dx, *dy;
