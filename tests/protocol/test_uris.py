from pathlib import PurePosixPath, PureWindowsPath

import pytest

from lsp_server.protocol.uris import file_uri, path_text, view_uri


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PurePosixPath("/a b/é#?%;.onnx"), "file:///a%20b/%C3%A9%23%3F%25%3B.onnx"),
        (PurePosixPath("/not utf-8 \udcff.onnx"), "file:///not%20utf-8%20%FF.onnx"),
        (PureWindowsPath(r"C:\Users\Zoë\net.onnx"), "file:///c:/Users/Zo%C3%AB/net.onnx"),
        (PureWindowsPath(r"\\server\share\net.onnx"), "file://server/share/net.onnx"),
    ],
)
def test_paths_survive_the_round_trip(path, uri):
    assert file_uri(path) == uri
    for spelling in (uri, view_uri(path)):
        assert type(path)(path_text(spelling, isinstance(path, PureWindowsPath))) == path


@pytest.mark.parametrize(
    "uri", ["file:///c%3A/net.onnx", "file:///C:/NET.onnx", "onnx-view:/c%3A/net.onnx.onnxtxt"]
)
def test_editors_spell_a_drive_in_several_ways(uri):
    assert PureWindowsPath(path_text(uri, is_windows=True)) == PureWindowsPath(r"C:\net.onnx")


@pytest.mark.parametrize(
    "uri", ["untitled:Untitled-1", "git:/net.onnx", "file://host/net.onnx", "file:net", "//["]
)
def test_other_uris_name_no_file(uri):
    assert path_text(uri, is_windows=False) is None
