// Times sppark's G1 MSM and NTT on data that is already on the device.

#include <chrono>
#include <cstdint>
#include <cstdio>

#include <ff/bls12-381.hpp>

#include <ec/jacobian_t.hpp>
#include <ec/xyzz_t.hpp>

// pippenger.cuh instantiates its kernels for these names.
using point_t = jacobian_t<fp_t>;
using bucket_t = xyzz_t<fp_t>;
using affine_t = bucket_t::affine_t;
using scalar_t = fr_t;

#include <msm/pippenger.cuh>
#include <ntt/ntt.cuh>

// Fills elements of `width` words with SplitMix64 output, each top word below `top`.
__global__ void fill_random(uint64_t* words, size_t count, unsigned width, uint64_t top) {
  const size_t stride = size_t{gridDim.x} * blockDim.x;
  for (size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) {
    uint64_t x = (i + top) * 0x9e3779b97f4a7c15;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    x ^= x >> 31;
    words[i] = i % width == width - 1 ? x % top : x;
  }
}

#ifndef __CUDA_ARCH__
namespace {

// The top words of the moduli.
constexpr uint64_t kFrTop = 0x73eda753299d7d48;
constexpr uint64_t kFpTop = 0x1a0111ea397fe69a;

template <class T>
void randomize(const dev_ptr_t<T>& data, unsigned width, uint64_t top) {
  const size_t words = data.size() * sizeof(T) / sizeof(uint64_t);
  fill_random<<<1024, 256>>>(reinterpret_cast<uint64_t*>(data.data()), words, width, top);
  CUDA_OK(cudaGetLastError());
  CUDA_OK(cudaDeviceSynchronize());
}

// Runs `step` once to warm up, then once for each entry of `ms`.
template <class Step>
void measure(const gpu_t& gpu, double* ms, size_t repeat, const Step& step) {
  for (size_t run = 0; run <= repeat; ++run) {
    const auto start = std::chrono::steady_clock::now();
    step();
    gpu.sync();
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    if (run > 0) ms[run - 1] = took.count();
  }
}

template <class Body>
bool on_gpu(const Body& body) {
  try {
    const gpu_t& gpu = select_gpu(0);
    // sppark takes scratch memory in every call. Keeping it in the pool leaves that cost out.
    cudaMemPool_t pool = nullptr;
    uint64_t keep = UINT64_MAX;
    CUDA_OK(cudaDeviceGetDefaultMemPool(&pool, gpu.cid()));
    CUDA_OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
    body(gpu);
    return true;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return false;
  }
}

}  // namespace

// The coordinates are random, so the sum means nothing; the formulas take the same time.
extern "C" bool time_msm(uint32_t log_size, double* ms, size_t repeat) {
  return on_gpu([&](const gpu_t& gpu) {
    const size_t size = size_t{1} << log_size;
    const dev_ptr_t<affine_t> points(size);
    const dev_ptr_t<scalar_t> scalars(size);
    randomize(points, 6, kFpTop);
    randomize(scalars, 4, kFrTop);
    msm_t<bucket_t, point_t, affine_t, scalar_t> msm(nullptr, size);
    measure(gpu, ms, repeat, [&] {
      point_t sum;
      const RustError result = msm.invoke(sum, points, size, scalars);
      if (result.code != 0)
        throw std::runtime_error(result.message ? result.message : "MSM failed");
    });
  });
}

extern "C" bool time_ntt(uint32_t log_size, bool natural_output, double* ms, size_t repeat) {
  return on_gpu([&](const gpu_t& gpu) {
    const dev_ptr_t<fr_t> values(size_t{1} << log_size);
    randomize(values, 4, kFrTop);
    const auto order = natural_output ? NTT::InputOutputOrder::NN : NTT::InputOutputOrder::NR;
    measure(gpu, ms, repeat, [&] {
      NTT::Base_dev_ptr(gpu[0], values.data(), log_size, order, NTT::Direction::forward,
                        NTT::Type::standard);
    });
  });
}
#endif
