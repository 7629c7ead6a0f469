"""Makes `python -m lsp_server` the same as `onnx-lsp`."""

import sys

from lsp_server.cli.main import main

sys.exit(main())
