// The inputs of a product, and what the plain formula makes of them.
#pragma once

#include "conformance/gemm/memory_map.hpp"
#include "conformance/verdict.hpp"

namespace ck::test::gemm {

// Each value follows from its address, so views that share memory agree.
HostTensor<float> values_in(const View& view, int seed);

Expectation expect(const ProductViews& product, const Epilogue& epilogue, int seed);

}  // namespace ck::test::gemm
