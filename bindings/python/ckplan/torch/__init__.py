"""ckplan's ops as PyTorch functions with autograd, on the tensors' device and its current stream."""

from ckplan.torch._attention import attention, scaled_dot_product_attention
from ckplan.torch._launch import recorded_kernels

__all__ = ["attention", "recorded_kernels", "scaled_dot_product_attention"]
