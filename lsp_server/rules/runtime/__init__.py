"""What onnxruntime cannot run. The runner skips these rules when it is not the target."""
