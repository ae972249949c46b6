#include "kernels/cpu/task_grid.hpp"

#include <omp.h>

#include "base/integer.hpp"
#include "kernels/cpu/effort.hpp"
#include "kernels/cpu/pair_products.hpp"

namespace ck::cpu {
namespace {

constexpr double flops_worth_a_draw = 2e6;  // makes the contended counter cheap
constexpr double least_draws_per_worker = 4;
constexpr double setup_in_rows = 12;  // what a task costs beyond its rows

// The length with which the last thread is done soonest. Under a causal mask the longest task takes twice
// the mean, so several threads can't do better than two rounds.
int best_block_length(const Workload& workload, int64_t all_heads, int threads) {
  const auto duration = [&](int length) {
    const int blocks = ceil_div(workload.length, length);
    const int64_t rounds = std::max<int64_t>(ceil_div(all_heads * blocks, threads), std::min(threads, 2));
    const double mean_length = static_cast<double>(workload.length) / blocks;
    return (static_cast<double>(rounds - 1) * (mean_length + setup_in_rows)) + length;
  };
  int best = std::min(workload.granule, workload.length);
  for (int length = best; length < std::min(workload.longest_block, workload.length);) {
    length = std::min(length + workload.granule, workload.length);
    if (duration(length) < duration(best)) best = length;
  }
  return best;
}

}  // namespace

TaskGrid::TaskGrid(const Workload& workload, int threads)
    : batch_(workload.batch), heads_(workload.heads), threads_(useful_threads(workload.flops, threads)) {
  if (all_heads() == 0 || workload.length == 0) return;
  block_length_ = best_block_length(workload, all_heads(), threads_);
  blocks_ = ceil_div(workload.length, block_length_);
  workers_ = static_cast<int>(std::min<int64_t>(threads_, tasks()));
  // Blocks that may wait for each other are drawn singly, or they would run one after another.
  if (blocks_ == 1) {
    const double draws = std::max(workload.flops / flops_worth_a_draw, least_draws_per_worker * workers_);
    tickets_per_draw_ += static_cast<int64_t>(static_cast<double>(tasks()) / draws);
  }
}

Launch TaskGrid::launch(std::string_view kernel) const {
  return {kernel,
          {static_cast<uint32_t>(blocks_), static_cast<uint32_t>(heads_), static_cast<uint32_t>(batch_)}};
}

void TaskGrid::on_each_worker(const std::function<void(int)>& work) const {
  const auto take_part = [&](int thread) {
    work(thread);
    release_pair_unit();
  };
  if (workers_ == 1) take_part(0);
  if (workers_ <= 1) return;
  // The whole team, even for fewer workers: libgomp ends the threads that a smaller team leaves out.
#pragma omp parallel num_threads(std::min(threads_, omp_get_max_threads()))
  if (omp_get_thread_num() < workers_) take_part(omp_get_thread_num());
}

// Heads go in waves of one per worker. So tasks that run together seldom share a head and wait for each
// other, and yet a head's blocks follow soon enough to find its tensors in the cache.
int64_t TaskGrid::first_head_of_wave(int64_t ticket) const {
  return ticket / (int64_t{workers_} * blocks_) * workers_;
}

Task TaskGrid::task_of(int64_t ticket) const {
  // The same as below, without the divisions, which show beside tiny tasks.
  if (blocks_ == 1 && batch_ == 1)
    return {.batch = 0, .head = static_cast<int>(ticket), .block = 0, .index = ticket};
  const int64_t first_head = first_head_of_wave(ticket);
  const int64_t wave_heads = std::min<int64_t>(workers_, all_heads() - first_head);
  const int64_t in_wave = ticket - (first_head * blocks_);
  const int64_t head = first_head + (in_wave % wave_heads);
  const int64_t block = in_wave / wave_heads;
  return {.batch = static_cast<int>(head / heads_),
          .head = static_cast<int>(head % heads_),
          .block = static_cast<int>(block),
          .index = (head * blocks_) + block};
}

// All tickets from this one to the result are of one sequence. It stops short of a wave that two share.
int64_t TaskGrid::last_in_a_row(int64_t ticket) const {
  const int64_t end_head = ((first_head_of_wave(ticket) / heads_) + 1) * heads_;
  return std::max(ticket, (end_head / workers_ * workers_ * blocks_) - 1);
}

void TaskGrid::raise_to(int64_t ticket, std::atomic<int64_t>& next_ticket) {
  int64_t seen = next_ticket.load();
  while (seen < ticket && !next_ticket.compare_exchange_weak(seen, ticket)) {
  }
}

}  // namespace ck::cpu
