"""Judges the checker on many random graphs, against the onnxruntime that is installed."""

import argparse
import os
from pathlib import Path

from lsp_server.base.errors import FATAL_BUGS_VARIABLE
from tests.random_graphs.judging import judge


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.random_graphs", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--target", default="onnxruntime", help="the setting that names that onnxruntime")
    parser.add_argument("--keep", type=Path, help="a folder for the graphs, sorted by verdict")
    arguments = parser.parse_args()
    os.environ[FATAL_BUGS_VARIABLE] = "1"
    tally = judge(range(arguments.first, arguments.first + arguments.count), arguments.target)
    for verdict in ("missed", "false_errors", "wrong_shapes"):
        for entry in getattr(tally, verdict):
            print(f"{verdict}: {' '.join(repr(entry).split())}")
    for verdict in ("refused", "missed", "false_errors", "wrong_shapes", "warned") if arguments.keep else ():
        (arguments.keep / verdict).mkdir(parents=True, exist_ok=True)
        for entry in getattr(tally, verdict):
            (arguments.keep / verdict / f"{entry.seed}.onnx").write_bytes(entry.proto.SerializeToString())
    share = len(tally.missed) / max(len(tally.refused), 1)
    print(f"Refused: {len(tally.refused)}, of which {len(tally.missed)} ({share:.1%}) got no finding")
    print(f"Working: {tally.working}, of which {len(tally.warned)} got a warning")
    print(f"False errors: {len(tally.false_errors)}. Wrong shapes: {len(tally.wrong_shapes)}")
    return int(share >= 0.05 or bool(tally.false_errors or tally.wrong_shapes))


if __name__ == "__main__":
    raise SystemExit(main())
