"""Ways to spoil a file."""

import shutil


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


def remove(path):
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


def replace_with(make):
    """A function that removes a path, and then calls `make` with it."""

    def spoil(path):
        remove(path)
        make(path)

    return spoil
