"""Shows which models were read, and so did not come from the disk cache."""


def models_opened_by(module, monkeypatch):
    """A list that gains the name of each model that the module opens."""
    names, open_document = [], module.open_document

    def spy(path, *others):
        names.append(path.name)
        return open_document(path, *others)

    monkeypatch.setattr(module, "open_document", spy)
    return names
