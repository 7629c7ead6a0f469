"""The passes `lower` and `gemm-to-matmul`: composite operators become primitive ones."""

from lsp_server.rewrite.passes.lowering.driver import gemm_to_matmul, lower

__all__ = ["gemm_to_matmul", "lower"]
