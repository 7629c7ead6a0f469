"""The commands of the extension's tensor viewer. Each takes the model's URI and the address of the values."""

from dataclasses import asdict

from lsp_server.base.errors import UsageError
from lsp_server.protocol.server import Server
from lsp_server.workspace.jobs import Priority


def register(server: Server) -> None:
    @server.editor_command("onnx-lsp.tensor.describe")
    async def describe(uri: object, address: object) -> object:
        return asdict(await server.ask(uri, lambda model: model.viewer(str(address)).describe()))

    @server.editor_command("onnx-lsp.tensor.cells")
    async def cells(uri: object, address: object, given: object) -> object:
        match given:
            case {
                "corner": list(corner),
                "axes": [int() | None as row_axis, int() | None as column_axis],
                "counts": [int(rows), int(columns)],
                "has_texts": bool(has_texts),
            } if all(isinstance(at, int) for at in corner):
                asked = *_reading(given), corner, (row_axis, column_axis), (rows, columns), has_texts
                return vars(await server.ask(uri, lambda model: model.viewer(str(address)).cells(*asked)))
        raise UsageError("A window needs a corner, two axes, two counts and has_texts")

    @server.editor_command("onnx-lsp.tensor.summary")
    async def summary(uri: object, address: object, given: object) -> object:
        reading = _reading(given)
        # It may take a minute, and must not hold up a save.
        priority = Priority.BACKGROUND
        return asdict(
            await server.ask(uri, lambda model: model.viewer(str(address)).summary(*reading), priority)
        )

    @server.editor_command("onnx-lsp.tensor.save")
    async def save(uri: object, address: object, given: object, target_uri: object) -> object:
        asked = *_reading(given), server.path_argument(target_uri)
        notes = await server.ask(uri, lambda model: model.viewer(str(address)).save(*asked), Priority.SAVING)
        return {"notes": notes}


def _reading(given: object) -> tuple[str, str]:
    match given:
        case {"version": str(version), "title": str(title)}:
            return version, title
    raise UsageError("The request must name a version and a title that the server gave out")
