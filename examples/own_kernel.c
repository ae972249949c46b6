/* Registers a kernel of the program's own for a matrix times a vector, and lets the dispatcher choose between
 * it and the built-in ones. */
#include <ckplan/ckplan.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- The kernel ----------------------------------------------------------------------------------- */

static const char* supports(void* context, const ck_problem* problem, ck_kernel_offer* offer) {
  (void)context;
  /* Anything beyond these four is a feature or a layout, perhaps of a later release, that `run` would ignore.
   */
  for (size_t index = 0; index < problem->attribute_count; ++index) {
    const char* name = problem->attributes[index]->name;
    if (strcmp(name, "dtype") != 0 && strcmp(name, "m") != 0 && strcmp(name, "n") != 0 &&
        strcmp(name, "k") != 0)
      return "it takes only dtype, m, n and k";
  }
  if (problem->tensors[CK_GEMM_A]->dtype != CK_DTYPE_FP32) return "it is for fp32";
  if (problem->tensors[CK_GEMM_B]->shape[1] != 1) return "it is for n = 1";
  offer->estimated_us = problem->flops / 2e3;
  return NULL;
}

static const char* run(void* context, const ck_problem* problem, const ck_kernel_call* call) {
  (void)context;
  const int64_t* shape = problem->tensors[CK_GEMM_A]->shape;
  const float* matrix = call->tensors[CK_GEMM_A];
  const float* vector = call->tensors[CK_GEMM_B];
  float* result = call->tensors[CK_GEMM_E];
  for (int64_t row = 0; row < shape[0]; ++row) {
    float sum = 0;
    for (int64_t column = 0; column < shape[1]; ++column)
      sum += matrix[row * shape[1] + column] * vector[column];
    result[row] = (float)call->reals[CK_GEMM_ALPHA] * sum; /* a scalar may change between executions */
  }
  return NULL;
}

static ck_status register_matrix_vector(void) {
  const ck_kernel_key key = {.struct_size = sizeof key,
                             .op = "gemm",
                             .types = "fp32",
                             .layouts = "vector",
                             .epilogue = "plain",
                             .architecture = "cpu"};
  const ck_kernel kernel = {.struct_size = sizeof kernel,
                            .name = "my_matrix_vector",
                            .backend = "cpu",
                            .key = &key,
                            .priority = 1,
                            .supports = supports,
                            .run = run};
  return ck_register_kernel(&kernel);
}

/* ---- Using it ------------------------------------------------------------------------------------- */

static void check(ck_status status) {
  if (status == CK_OK) return;
  fprintf(stderr, "%s: %s\n", ck_status_name(status), ck_last_error());
  exit(EXIT_FAILURE);
}

/* A 2 x 3 matrix times one or two columns. */
static void multiply(int columns) {
  const ck_attribute attributes[] = {ck_word("dtype", "fp32"), ck_int("m", 2), ck_int("n", columns),
                                     ck_int("k", 3)};
  /* The default `alignment` promises 16 bytes. */
  __attribute__((aligned(16))) const float numbers[] = {1, 2, 3, 4, 5, 6};
  __attribute__((aligned(16))) float result[4] = {0};
  ck_plan plan = 0;
  ck_plan_info info = {.struct_size = sizeof info};
  check(ck_plan_create("gemm", "cpu", attributes, 4, &plan));
  check(ck_plan_get_info(plan, &info));
  check(ck_plan_set_tensor(plan, CK_GEMM_A, numbers));
  check(ck_plan_set_tensor(plan, CK_GEMM_B, numbers));
  check(ck_plan_set_tensor(plan, CK_GEMM_E, result));
  check(ck_plan_execute(plan, NULL));
  check(ck_plan_destroy(plan));

  printf("n = %d, by %s:", columns, info.kernel);
  for (int index = 0; index < 2 * columns; ++index) printf(" %g", result[index]);
  printf("\n");
}

int main(void) {
  check(register_matrix_vector());
  multiply(1);
  multiply(2);
  return EXIT_SUCCESS;
}
