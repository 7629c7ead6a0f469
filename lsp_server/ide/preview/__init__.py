"""What the graph panel asks: views, search, details, and the link between cursor and selection.

The panel knows nothing of ONNX. It holds drawing options and targets, and hands them back unread.
"""
