/* A program of the first release, which every later library must still run. It passes every struct at its
 * first size and calls every function of the first version node. Neither it nor its header ever changes. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ckplan.h"

#define EXPECT(condition) expect((condition) != 0, #condition)
#define CALL(call) EXPECT((call) == CK_OK)

static void expect(int holds, const char* text) {
  if (holds) return;
  fprintf(stderr, "expected %s; the last error is: %s\n", text, ck_last_error());
  exit(EXIT_FAILURE);
}

/* One query and two keys, with scores of 0 and RAW_SCALE. */
static const float q[] = {1, 0};
static const float k[] = {0, 5, 1, 5};
static const float v[] = {4, 8, 8, 4};

static void ask_library(void) {
  const char* json = NULL;
  EXPECT(ck_abi_version() == CK_ABI_VERSION);
  EXPECT(strlen(ck_version()) > 0);
  EXPECT(strcmp(ck_status_name(CK_ERROR_UNSUPPORTED), "CK_ERROR_UNSUPPORTED") == 0);
  CALL(ck_devices_json(&json));
  EXPECT(strstr(json, "\"cpu\""));
  CALL(ck_ops_json(&json));
  EXPECT(strstr(json, "\"fmha_bwd\""));
  CALL(ck_kernels_json(&json));
  EXPECT(strstr(json, "\"fmha_fwd\""));
}

static ck_plan make_plan(void) {
  const int64_t strides[] = {4, 2, 2, 1};
  const ck_attribute attributes[] = {
      ck_word("dtype", "fp32"), ck_int("batch", 1),
      ck_int("nhead_q", 1),     ck_int("seqlen_q", 1),
      ck_int("seqlen_k", 2),    ck_int("hdim_q", 2),
      ck_real("dropout_p", 0),  ck_list("K.strides", strides, 4),
  };
  ck_plan plan = 0;
  CALL(ck_plan_create("fmha_fwd", "cpu", attributes, sizeof attributes / sizeof *attributes, &plan));
  return plan;
}

static ck_plan_info ask_plan(ck_plan plan) {
  ck_plan_info info = {.struct_size = sizeof info};
  ck_launch_info launch = {.struct_size = sizeof launch};
  ck_tensor_info tensor = {.struct_size = sizeof tensor};
  ck_scalar_info scalar = {.struct_size = sizeof scalar};
  const char* json = NULL;
  CALL(ck_plan_get_info(plan, &info));
  EXPECT(strcmp(info.op, "fmha_fwd") == 0 && info.required_tensors == CK_FMHA_O + 1 && info.flops == 16);
  CALL(ck_plan_get_launch(plan, 0, &launch));
  EXPECT(strlen(launch.kernel) > 0 && launch.grid[0] > 0);
  CALL(ck_plan_get_tensor(plan, CK_FMHA_K, &tensor));
  EXPECT(strcmp(tensor.name, "K") == 0 && tensor.use == CK_USE_REQUIRED && tensor.dtype == CK_DTYPE_FP32);
  EXPECT(tensor.rank == 4 && tensor.shape[1] == 2 && tensor.strides[0] == 4);
  CALL(ck_plan_get_scalar(plan, CK_FMHA_NUM_HEAD_Q, &scalar));
  EXPECT(scalar.kind == CK_KIND_INTEGER && scalar.integer == 1);
  CALL(ck_plan_json(plan, &json));
  EXPECT(strstr(json, info.kernel));
  return info;
}

static void* bind_new(ck_plan plan, int32_t slot, const float* values, size_t bytes) {
  void* data = NULL;
  CALL(ck_allocate("cpu", bytes, &data));
  if (values != NULL) CALL(ck_copy("cpu", data, values, bytes, NULL));
  CALL(ck_plan_set_tensor(plan, slot, data));
  return data;
}

static void expect_output(const void* o, double first, double second) {
  float result[2] = {0, 0};
  CALL(ck_synchronize("cpu", NULL));
  CALL(ck_copy("cpu", result, o, sizeof result, NULL));
  EXPECT(fabs(result[0] - first) < 1e-4 && fabs(result[1] - second) < 1e-4);
}

int main(void) {
  ask_library();
  const ck_plan plan = make_plan();
  const size_t workspace_bytes = ask_plan(plan).workspace_bytes;
  EXPECT(ck_plan_execute(plan, NULL) == CK_ERROR_UNBOUND_SLOT);

  void* tensors[CK_FMHA_O + 1] = {NULL};
  void* workspace = NULL;
  tensors[CK_FMHA_Q] = bind_new(plan, CK_FMHA_Q, q, sizeof q);
  tensors[CK_FMHA_K] = bind_new(plan, CK_FMHA_K, k, sizeof k);
  tensors[CK_FMHA_V] = bind_new(plan, CK_FMHA_V, v, sizeof v);
  tensors[CK_FMHA_O] = bind_new(plan, CK_FMHA_O, NULL, sizeof q);
  tensors[CK_FMHA_LSE] = bind_new(plan, CK_FMHA_LSE, NULL, sizeof(float));
  CALL(ck_allocate("cpu", workspace_bytes, &workspace));
  CALL(ck_plan_set_workspace(plan, workspace, workspace_bytes));
  CALL(ck_plan_set_scalar_int(plan, CK_FMHA_NUM_HEAD_Q, 1));
  CALL(ck_plan_set_scalar_real(plan, CK_FMHA_RAW_SCALE, log(3)));

  ck_plan clone = 0;
  CALL(ck_plan_clone(plan, &clone));
  CALL(ck_plan_destroy(plan));
  EXPECT(ck_plan_execute(plan, NULL) == CK_ERROR_INVALID_HANDLE);
  CALL(ck_plan_execute(clone, NULL));
  expect_output(tensors[CK_FMHA_O], 7, 5); /* weights of 1/4 and 3/4 */

  const ck_scalar scale = {sizeof scale, CK_FMHA_RAW_SCALE, CK_KIND_REAL, 0, -log(3)};
  const ck_arguments arguments = {sizeof arguments, tensors, CK_FMHA_O + 1, &scale, 1, NULL, 0};
  CALL(ck_plan_execute_with(clone, &arguments, NULL));
  expect_output(tensors[CK_FMHA_O], 5, 7);

  CALL(ck_plan_destroy(clone));
  CALL(ck_free("cpu", workspace));
  for (int slot = 0; slot <= CK_FMHA_O; ++slot) CALL(ck_free("cpu", tensors[slot]));
  return EXIT_SUCCESS;
}
