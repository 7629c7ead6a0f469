"""Compares JSON with an outline of it, which names the keys and types that must be there and allows more."""


def assert_fits(value, outline):
    gaps = list(_gaps(value, outline, "$"))
    assert not gaps, "Released, and now different:\n" + "\n".join(gaps)


def _gaps(value, outline, where):
    """An outline is a type, a plain value, or a dict or list of outlines. Objects may come in any order."""
    if isinstance(outline, dict) and isinstance(value, dict):
        for key, part in outline.items():
            if key in value:
                yield from _gaps(value[key], part, f"{where}.{key}")
            else:
                yield f"{where}.{key} is missing"
    elif isinstance(outline, list) and isinstance(value, list) and len(value) >= len(outline):
        for index, part in enumerate(outline):
            places = range(len(value)) if isinstance(part, dict) else [index]
            yield from min((list(_gaps(value[at], part, f"{where}[{at}]")) for at in places), key=len)
    elif type(value) is not outline and (type(value), value) != (type(outline), outline):
        yield f"{where} was {getattr(outline, '__name__', repr(outline))}, and is {value!r}"
