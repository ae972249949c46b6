"""ckplan's ops as PyTorch functions with autograd, on the tensors' device and its current stream."""

from ckplan.torch._attention import attention, scaled_dot_product_attention
from ckplan.torch._launch import recorded_kernels
from ckplan.torch._matmul import grouped_gemm, matmul

__all__ = ["attention", "grouped_gemm", "matmul", "recorded_kernels", "scaled_dot_product_attention"]
