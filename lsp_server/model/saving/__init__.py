"""Writes models in bounded memory, such that a failure at any point leaves a usable model behind."""

from lsp_server.model.saving.atomic import check_writable, is_same_entry, write_atomically
from lsp_server.model.saving.payloads import bytes_on_disk, inlined
from lsp_server.model.saving.save import BINARY, Content, Format, Progress, Saved, save_bytes, save_model
from lsp_server.model.saving.text_files import encoded_like, replace_text

__all__ = [
    "BINARY",
    "Content",
    "Format",
    "Progress",
    "Saved",
    "bytes_on_disk",
    "check_writable",
    "encoded_like",
    "inlined",
    "is_same_entry",
    "replace_text",
    "save_bytes",
    "save_model",
    "write_atomically",
]
