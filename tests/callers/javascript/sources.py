"""Writes small projects of JavaScript, and checks their files as the command line does."""

from lsp_server.base.settings import Settings
from lsp_server.callers.languages import is_source_path
from lsp_server.workspace.host import RecordingHost
from lsp_server.workspace.indexes import Indexes
from lsp_server.workspace.source_checking import check_source_file
from lsp_server.workspace.source_texts import source_on_disk
from tests.callers.projects import MODELS

OPEN = 'const session = await ort.InferenceSession.create("rows.onnx");\n'
X = 'const x = new ort.Tensor("float32", new Float32Array(3), [1, 3]);\n'


def check(project, files):
    """The document of each source. A file whose content is the name of a usual model is that model."""
    for name, content in files.items():
        if not any(other.endswith(".onnx") for other in files):
            project.write_models_for(content)
        project.write(name, MODELS.get(content.strip(), content))
    sources = [project.root / name for name in files if is_source_path(project.root / name)]
    indexes = Indexes(lambda _: sources)

    def document(path):
        host = RecordingHost(project.root, source_on_disk, project.model, project.model_paths, indexes)
        return check_source_file(path, host, Settings())

    return {path.relative_to(project.root).as_posix(): document(path) for path in sources}
