"""The functions of mamba_ssm, causal_conv1d, fla and mlstm_kernels, for CPU tensors.

They have those packages' names, arguments and layouts, and autograd. Half types are computed in
float32. An argument that only tunes a GPU kernel, such as chunk_size, changes nothing here; any other
that is not supported raises.
"""

from ._conv import causal_conv1d_fn, causal_conv1d_update
from ._fla import (
    chunk_gated_delta_rule,
    chunk_gla,
    chunk_kda,
    chunk_rwkv7,
    fused_recurrent_gated_delta_rule,
    fused_recurrent_gla,
    fused_recurrent_kda,
    fused_recurrent_rwkv7,
)
from ._mamba import mamba_chunk_scan_combined, selective_scan_fn, selective_state_update
from ._mlstm import (
    mlstm_chunkwise__native_autograd,
    mlstm_recurrent_sequence__native_fw,
    mlstm_recurrent_step__native,
)

__all__ = [
    "causal_conv1d_fn",
    "causal_conv1d_update",
    "chunk_gated_delta_rule",
    "chunk_gla",
    "chunk_kda",
    "chunk_rwkv7",
    "fused_recurrent_gated_delta_rule",
    "fused_recurrent_gla",
    "fused_recurrent_kda",
    "fused_recurrent_rwkv7",
    "mamba_chunk_scan_combined",
    "mlstm_chunkwise__native_autograd",
    "mlstm_recurrent_sequence__native_fw",
    "mlstm_recurrent_step__native",
    "selective_scan_fn",
    "selective_state_update",
]
