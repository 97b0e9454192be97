"""Changing a saved file as a person with an editor would."""

import zipfile


def rewrite(file, change, member="content.json"):
    """`change` takes and gives the JSON's text, or an array's bytes."""
    with zipfile.ZipFile(file) as saved:
        members = {name: saved.read(name) for name in saved.namelist()}
    content = members[member]
    members[member] = change(content.decode() if member.endswith("json") else content)
    with zipfile.ZipFile(file, "w") as saved:
        for name, content in members.items():
            saved.writestr(name, content)
