/* Causal attention in bf16, forward and backward: its error against the plain formula, and its speed.
 *
 *   attention [DEVICE]      cpu, cuda:0, ...; by default the best one present
 */
#define _XOPEN_SOURCE 700 /* NOLINT(bugprone-reserved-identifier): for drand48 and clock_gettime */

#include <ckplan/ckplan.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BATCH = 2, LENGTH = 2048, HEADS = 8, DIM = 128, SLOTS = CK_FMHA_DQ + 1 };

typedef uint16_t bf16;
typedef bf16 Tensor[BATCH][LENGTH][HEADS][DIM];

static const char* device = "auto";
static void* tensors[SLOTS]; /* on the device, by slot */

static void check(ck_status status) {
  if (status == CK_OK) return;
  fprintf(stderr, "%s: %s\n", ck_status_name(status), ck_last_error());
  exit(EXIT_FAILURE);
}

/* ---- Planning and running ------------------------------------------------------------------------- */

/* A slot has the same number in both passes, so backward finds the O and LSE that forward wrote. */
static void bind_tensors(ck_plan plan) {
  for (int slot = 0; slot < SLOTS; ++slot) {
    ck_tensor_info tensor = {.struct_size = sizeof tensor};
    check(ck_plan_get_tensor(plan, slot, &tensor));
    if (tensor.use != CK_USE_REQUIRED) continue;
    const size_t bytes = slot == CK_FMHA_LSE ? sizeof(float[BATCH][HEADS][LENGTH]) : sizeof(Tensor);
    if (tensors[slot] == NULL) check(ck_allocate(device, bytes, &tensors[slot]));
    check(ck_plan_set_tensor(plan, slot, tensors[slot]));
  }
}

static ck_plan make_plan(const char* op) {
  const ck_attribute attributes[] = {
      ck_word("dtype", "bf16"),    ck_int("batch", BATCH),     ck_int("nhead_q", HEADS),
      ck_int("seqlen_q", LENGTH),  ck_int("seqlen_k", LENGTH), ck_int("hdim_q", DIM),
      ck_word("mask", "top_left"),
  };
  ck_plan plan = 0;
  check(ck_plan_create(op, device, attributes, sizeof attributes / sizeof *attributes, &plan));
  bind_tensors(plan);
  return plan;
}

/* The clock, once the device has finished its work. */
static double seconds_when_idle(void) {
  struct timespec now;
  check(ck_synchronize(device, NULL));
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Executes twice as often each round, and reports the first round that lasts a quarter of a second. */
static void run_and_time(ck_plan plan) {
  ck_plan_info info = {.struct_size = sizeof info};
  check(ck_plan_get_info(plan, &info));
  void* workspace = NULL;
  check(ck_allocate(device, info.workspace_bytes, &workspace));
  check(ck_plan_set_workspace(plan, workspace, info.workspace_bytes));
  check(ck_plan_execute(plan, NULL)); /* warms up */

  double each = 0;
  double elapsed = 0;
  for (int calls = 1; elapsed < 0.25; calls *= 2) {
    const double start = seconds_when_idle();
    for (int call = 0; call < calls; ++call) check(ck_plan_execute(plan, NULL));
    elapsed = seconds_when_idle() - start;
    each = elapsed / calls;
  }
  printf("%s on %s: %8.3f ms, %.3g TFLOP/s (%s)\n", info.op, info.device, each * 1e3,
         info.flops / each / 1e12, info.kernel);
  check(ck_plan_set_workspace(plan, NULL, 0));
  check(ck_free(device, workspace));
}

/* ---- Data: a bf16 is the upper half of a float ---------------------------------------------------- */

typedef double Head[LENGTH][DIM];

static Tensor host;

static void upload_random(int slot) {
  for (size_t index = 0; index < sizeof host / sizeof(bf16); ++index) {
    const float value = (float)(4 * drand48() - 2);
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    ((bf16*)&host)[index] = (bf16)(bits >> 16);
  }
  check(ck_copy(device, tensors[slot], host, sizeof host, NULL));
}

static void download_last_head(int slot, Head head) {
  check(ck_copy(device, host, tensors[slot], sizeof host, NULL));
  for (int i = 0; i < LENGTH; ++i) {
    for (int d = 0; d < DIM; ++d) {
      const uint32_t bits = (uint32_t)host[BATCH - 1][i][HEADS - 1][d] << 16;
      float value = 0;
      memcpy(&value, &bits, sizeof value);
      head[i][d] = value;
    }
  }
}

/* ---- The plain formula, in double precision, for one head ----------------------------------------- */

static Head q, k, v, d_o, o, dq, dk, dv;

static double dot(const double* a, const double* b) {
  double sum = 0;
  for (int d = 0; d < DIM; ++d) sum += a[d] * b[d];
  return sum;
}

static void add_scaled(double* sum, double factor, const double* row) {
  for (int d = 0; d < DIM; ++d) sum[d] += factor * row[d];
}

static void plain_attention(void) {
  const double scale = 1 / sqrt(DIM);
  for (int i = 0; i < LENGTH; ++i) {
    double weight[LENGTH];
    double total = 0;
    for (int j = 0; j <= i; ++j) total += weight[j] = exp(scale * dot(q[i], k[j]));
    for (int j = 0; j <= i; ++j) add_scaled(o[i], weight[j] / total, v[j]);
    const double row_sum = dot(d_o[i], o[i]);
    for (int j = 0; j <= i; ++j) {
      const double p = weight[j] / total;
      const double ds = scale * p * (dot(d_o[i], v[j]) - row_sum);
      add_scaled(dq[i], ds, k[j]);
      add_scaled(dk[j], ds, q[i]);
      add_scaled(dv[j], p, d_o[i]);
    }
  }
}

/* Right means within two roundings to bf16's 8 bits: one of the probabilities, one of the result. */
static int count_wrong(const char* name, int slot, Head expected) {
  static Head result;
  download_last_head(slot, result);
  double error_squared = 0;
  double size_squared = 0;
  for (int i = 0; i < LENGTH; ++i) {
    add_scaled(result[i], -1, expected[i]);
    error_squared += dot(result[i], result[i]);
    size_squared += dot(expected[i], expected[i]);
  }
  const double error = sqrt(error_squared / size_squared);
  const int wrong = error <= 2.0 / 256 ? 0 : 1;
  printf("%-2s relative error %.1e: %s\n", name, error, wrong ? "WRONG" : "right");
  return wrong;
}

int main(int argc, char** argv) {
  if (argc > 1) device = argv[1];
  printf("Causal attention in bf16: batch %d, length %d, %d heads of %d\n", BATCH, LENGTH, HEADS, DIM);
  const ck_plan forward = make_plan("fmha_fwd");
  const ck_plan backward = make_plan("fmha_bwd");

  const int inputs[] = {CK_FMHA_Q, CK_FMHA_K, CK_FMHA_V, CK_FMHA_DO};
  for (int input = 0; input < 4; ++input) upload_random(inputs[input]);
  run_and_time(forward);
  run_and_time(backward);

  download_last_head(CK_FMHA_Q, q);
  download_last_head(CK_FMHA_K, k);
  download_last_head(CK_FMHA_V, v);
  download_last_head(CK_FMHA_DO, d_o);
  plain_attention();
  int wrong = count_wrong("O", CK_FMHA_O, o);
  wrong += count_wrong("DQ", CK_FMHA_DQ, dq);
  wrong += count_wrong("DK", CK_FMHA_DK, dk);
  wrong += count_wrong("DV", CK_FMHA_DV, dv);

  check(ck_plan_destroy(forward));
  check(ck_plan_destroy(backward));
  for (int slot = 0; slot < SLOTS; ++slot) check(ck_free(device, tensors[slot]));
  return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
