"""Bringing the JSON of an earlier format up to the present one, a version at a time."""

from typing import Any

# Format 1 named these alone. Any other bare name was a class of the user's.
_BUILT_IN = {
    "AdditiveGaussian", "Continuous", "Discrete", "Gaussian", "GaussianOptions", "HankelExemplar",
    "Model", "Network", "Parent", "Table", "Topology",
}  # fmt: skip
_RENAMED = {"RefinedClassifier": "NetworkClassifier"}


def migrated(content: Any, kind: str, version: int) -> Any:
    for step in _STEPS[version - 1 :]:
        content = step(content, kind)
    return content


def _from_1(content: Any, kind: str) -> Any:
    """Format 1 held estimators as snapshots with module paths, and a recogniser as a dict."""
    built_in = _BUILT_IN | ({"Layout", "Region"} if kind == "layout of regions" else set())

    def changed(node: Any) -> Any:
        match node:
            case list():
                return list(map(changed, node))
            case {"object": [name, fields]}:
                fields = {field: changed(value) for field, value in fields.items()}
                if name == "Snapshot" and kind == "recogniser":
                    return _from_snapshot(**fields)
                if name == "Continuous":
                    # It had Gaussian options, or none if its distribution was the user's.
                    fields["family"] = fields.pop("gaussian") or {"object": ["OwnOptions", {}]}
                return {"object" if name in built_in else "own": [name, fields]}
            case dict():
                return {tag: changed(contents) for tag, contents in node.items()}
        return node

    content = changed(content)
    if kind != "recogniser":
        return content
    parts = dict(content["dict"])
    parts["form"] = {"object": ["InputForm", dict(parts["form"]["dict"])]}
    return {"object": ["Recogniser", parts]}


def _from_snapshot(form: str, module: str, name: str, arguments: Any, state: Any) -> Any:
    if form == "name":
        return {"name": [module, name]}
    if form != "object":
        return {form: state}
    if not module.startswith("facepgm."):
        return {"instance": [module, name, arguments, state]}
    # Private attributes were caches, and a pipeline's other settings are scikit-learn's defaults.
    fields = {key: value for key, value in (state["dict"] if state else ()) if key[0] != "_"}
    if name == "DescriptorPipeline":
        fields = {"steps": fields["steps"]}
    return {"object": [_RENAMED.get(name, name), fields]}


_STEPS = (_from_1,)
VERSION = len(_STEPS) + 1
