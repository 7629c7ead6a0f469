"""`onnx-lsp rewrite`."""

import argparse
import json
import os
from pathlib import Path

from lsp_server.base.errors import UsageError
from lsp_server.base.files import absolute
from lsp_server.base.wording import plural, printable, quote
from lsp_server.cli.arguments import add_dims, existing_path, open_model_argument
from lsp_server.cli.idle_flags import report_idle
from lsp_server.cli.pass_files import load_pass_file
from lsp_server.cli.progress import progress_bar
from lsp_server.cli.reports.saved import report_saved
from lsp_server.cli.rewrite_report import report_lines, verification_lines
from lsp_server.execution.worker import require_onnxruntime
from lsp_server.model.reading import is_model_path, restored_path
from lsp_server.model.saving import side_files, write_atomically
from lsp_server.operations.rewriting import BUILT_IN_PASSES, rewrite, unknown_pass
from lsp_server.operations.saving import check_target, save_edited
from lsp_server.operations.verifying.comparing import tolerance_of, verify
from lsp_server.rewrite.patterns import PatternPass
from lsp_server.rewrite.patterns.saved import dump_passes

_NAME_MAP_VERSION = 1


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", nargs="?", metavar="MODEL")
    add("-o", "--output", metavar="OUT", help="where to save the result; it may be MODEL")
    built_in = ", ".join(BUILT_IN_PASSES)
    add(
        "--pass",
        dest="steps",
        action="append",
        default=[],
        metavar="NAME",
        help=f"{built_in}, or a pass from --passes (repeats, in order)",
    )
    add(
        "--passes",
        dest="steps",
        action="append",
        type=Path,
        metavar="FILE",
        help="a Python file of passes (it is run), or saved ones; all apply unless --pass picks some",
    )
    add("--opset", type=int, metavar="N", help="upgrade the model to this opset first")
    add("--inputs", metavar="PATH", help="for float16: real inputs (.npz), to keep what overflows in float32")
    add("--verify", action="store_true", help="compare the outputs in onnxruntime before saving")
    add_dims(parser)
    add("--explain", action="store_true", help="list every skipped node and near match, with the reason")
    add("--name-map", metavar="FILE", help="write the map from old to new tensor names, as JSON")
    add("--save-passes", metavar="FILE", help="save the passes of --passes as JSON; needs no MODEL")
    add = parser.add_argument_group("what the passes may change").add_argument
    for flag, effect in (("--keep", "leave this operator alone"), ("--only", "change only this operator")):
        add(flag, action="extend", default=[], type=_names, metavar="OP", help=f"{effect} (repeats, or A,B)")
    add("--first-node", metavar="NODE", help="start at the node of this name, output or index")
    add("--last-node", metavar="NODE", help="end with this node")


def run(options: argparse.Namespace) -> int:
    _check_usage(options)
    passes = _chosen_passes(options.steps)
    _report_idle_flags(options, passes)
    if options.save_passes:
        saved = list({each.name: each for each in passes if isinstance(each, PatternPass)}.values())
        _write_text(options.save_passes, dump_passes(saved))
        print(printable(f"Saved {plural(len(saved), 'pass', 'passes')} to {options.save_passes}"))
    if options.model:
        _rewrite_model(options, passes)
    return 0


def _check_usage(options: argparse.Namespace) -> None:
    if options.save_passes and not any(isinstance(step, Path) for step in options.steps):
        raise UsageError("--save-passes saves the passes of `--passes FILE`, and no file is given")
    only_saves_passes = options.save_passes and not options.model and not options.output
    if not only_saves_passes and not (options.model and options.output):
        raise UsageError(
            "Give a model and where to save the result: onnx-lsp rewrite MODEL -o OUT --pass NAME"
        )
    if not options.steps and options.opset is None:
        raise UsageError(f"Name a pass with --pass ({', '.join(BUILT_IN_PASSES)}), or a file with --passes")
    others = [
        options.model,
        options.output,
        options.inputs,
        *(step for step in options.steps if isinstance(step, Path)),
    ]
    taken = {os.path.realpath(path) for path in others if path}
    for target in filter(None, (options.name_map, options.save_passes)):
        if os.path.realpath(target) in taken or target.lower().endswith(".py") or _is_of_a_model(target):
            raise UsageError(f"{quote(target)} would be overwritten with JSON. Choose another name")
        taken.add(os.path.realpath(target))
        check_target(absolute(target))
    if options.verify:
        require_onnxruntime()


def _is_of_a_model(target: str) -> bool:
    """Whether it is a model, a backup or a side file, be it one that the save has yet to write."""
    return any(
        is_model_path(restored_path(path))
        or path.name.lower().endswith((".data", "_data"))
        or (os.path.isfile(path) and side_files.users_of(path, besides=path))
        for path in {absolute(target), Path(os.path.realpath(target))}
        if path.name
    )


def _report_idle_flags(options: argparse.Namespace, passes: list[str | PatternPass]) -> None:
    def flags(*names: str) -> dict[str, object]:
        return {f"--{name}": getattr(options, name.replace("-", "_")) for name in names}

    limits = flags("keep", "only", "first-node", "last-node")
    if not options.model:
        report_idle(
            limits | flags("opset", "verify", "dim", "explain", "name-map", "inputs"), "no MODEL is given"
        )
        return
    if "float16" not in passes:
        report_idle(flags("inputs"), "it only applies to the pass float16")
    if not options.verify:
        report_idle(flags("dim"), "it only applies to --verify, and the saved model keeps its dynamic dims")
    if all(each == "remove-unused" for each in passes):
        report_idle(limits, "remove-unused and --opset always work on the whole model")


def _chosen_passes(steps: list[str | Path]) -> list[str | PatternPass]:
    """A file stands for all of its passes, unless some of them are asked for by name."""
    files = {step: load_pass_file(existing_path(step)) for step in steps if isinstance(step, Path)}
    known: dict[str, str | PatternPass] = {name: name for name in BUILT_IN_PASSES}
    for path, passes in files.items():
        for each in passes:
            if known.setdefault(each.name, each) != each:
                raise UsageError(
                    f"{quote(path.name)} has a pass {quote(each.name)}, and so has something else"
                )
    names = {
        step: step if step in known else step.replace("_", "-") for step in steps if isinstance(step, str)
    }
    chosen: list[str | PatternPass] = []
    for step in steps:
        if isinstance(step, Path):
            chosen += [] if any(each.name in names.values() for each in files[step]) else files[step]
        elif names[step] in known:
            chosen.append(known[names[step]])
        else:
            raise unknown_pass(step, list(known))
    return chosen


def _rewrite_model(options: argparse.Namespace, passes: list[str | PatternPass]) -> None:
    document, output = open_model_argument(options.model, options.dim), absolute(options.output)
    check_target(output)
    limits = {name: getattr(options, name) for name in ("opset", "keep", "only", "first_node", "last_node")}
    inputs = existing_path(options.inputs) if options.inputs else None
    with progress_bar("Rewriting") as progress:
        result = rewrite(document, passes, inputs=inputs, progress=progress, **limits)
    lines, model = list(report_lines(result, options.explain)), result.after.require_model()
    if options.verify:
        with progress_bar("Verifying"):
            lines += verification_lines(verify(document, model, output.parent, tolerance_of(result.after)))
    with progress_bar("Saving") as progress:
        saved = save_edited(document, result.after, output, progress=progress)
    if options.name_map:
        name_map = {"version": _NAME_MAP_VERSION, "tensors": result.tensor_names()}
        _write_text(options.name_map, json.dumps(name_map, indent=1) + "\n")
    print(*lines, sep="\n")
    report_saved(saved)


def _write_text(target: str, text: str) -> None:
    write_atomically(absolute(target), text.encode())


def _names(argument: str) -> list[str]:
    return [name.strip() for name in argument.split(",") if name.strip()]
