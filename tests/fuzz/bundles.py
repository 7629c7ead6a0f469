"""Several files as one input, for the targets that need a project around the file that they read."""

import os
import re
import shutil
from itertools import count

from tests.fuzz.text_mutation import mutate_bytes, mutate_text

# No mutation can make a name that leads out of the folder.
_HEADING = re.compile(rb"\n@@ ((?:[\w@-]{1,40}/){0,5}\.?[\w-][\w.-]{0,40})\n")
_SECONDS = count(1)


def pack(files):
    return b"".join(
        b"\n@@ %s\n%s" % (name.encode(), content if isinstance(content, bytes) else content.encode())
        for name, content in files.items()
    )


def unpack(data):
    _, *parts = _HEADING.split(data)
    return dict(zip(map(bytes.decode, parts[::2]), parts[1::2], strict=True))


def write(files, folder):
    """Replaces the folder's content, and gives the paths."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / ".git").mkdir(parents=True)
    paths = [folder / name for name in files if not any(other.startswith(f"{name}/") for other in files)]
    for path in paths:
        if not path.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(files[path.relative_to(folder).as_posix()])
            # Caches know a file by its time, and the clock is too coarse to tell two runs apart.
            os.utime(path, (0, next(_SECONDS)))
    return paths


def mutator(seeds, names):
    """Changes one of the files whose names match."""

    def mutate(data, chooser):
        files, donor = unpack(data), unpack(chooser.choice(seeds()))
        own, others = ([name for name in each if re.search(names, name)] for each in (files, donor))
        if not own:
            return pack(donor)
        name = chooser.choice(own)
        if chooser.random() < 0.15:
            return pack(files | {name: mutate_bytes(files[name], chooser)})
        return pack(files | {name: mutate_text(files[name], chooser, [donor[each] for each in others])})

    return mutate
