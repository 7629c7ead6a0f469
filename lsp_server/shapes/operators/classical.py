"""The operators of ai.onnx.ml that onnx infers too little of, or checks too little."""

from onnx import AttributeProto, TensorProto

from lsp_server.base.wording import plural
from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.dims import Dim, product
from lsp_server.shapes.faults import Fault
from lsp_server.shapes.requirements import (
    positive_attribute,
    require_at_least,
    require_equal,
    require_rank_from,
)
from lsp_server.shapes.types import MapType, SequenceType, TensorType

_NODE_PARTS = ("nodeids", "treeids", "featureids", "modes", "values", "truenodeids", "falsenodeids")


def _require_parallel(call: Call, *names: str) -> None:
    """Demands one length of lists that describe the same items."""
    first = call.length(names[0])
    for name in names[1:]:
        if (length := call.length(name)) != first and f"{name}_as_tensor" not in call.attributes:
            call.warn(f"use {plural(length, 'value')} in {name}", f"{names[0]} has {first}")
            return


def _require_matrix(call: Call) -> None:
    if len(call.known_shape(0) or ()) > 2:
        call.warn("take {0}", "it needs 1 or 2 axes")


def _label_dtype(call: Call) -> int:
    return TensorProto.STRING if call.length("classlabels_strings") else TensorProto.INT64


def _class_count(call: Call) -> int:
    return call.length("classlabels_strings", "classlabels_ints", "classlabels_int64s")


def _rows_and_features(call: Call) -> tuple[Dim | None, Dim | None]:
    """A vector is one row."""
    shape = call.known_shape(0)
    if shape is None or len(shape) not in (1, 2):
        return None, None
    return shape[0] if len(shape) == 2 else 1, shape[-1]


def _require_tree_features(call: Call, features: Dim | None) -> None:
    _require_parallel(call, *(f"nodes_{part}" for part in _NODE_PARTS))
    leaves = "target" if "n_targets" in call.attributes else "class"
    _require_parallel(call, *(f"{leaves}_{part}" for part in ("ids", "nodeids", "treeids", "weights")))
    if features is not None and call.length("nodes_featureids") and call.length("nodes_modes"):
        # A leaf reads no feature, whatever its entry says.
        nodes = zip(
            call.integers("nodes_featureids"),
            call.attribute("nodes_modes", AttributeProto.STRINGS).strings,
            strict=False,
        )
        highest = max((feature for feature, mode in nodes if mode != b"LEAF"), default=-1)
        require_at_least(
            call, features, highest + 1, Fault("take {0}", f"a tree reads feature {highest}", (features,))
        )


def _require_coefficients(call: Call, features: Dim | None, outputs: int) -> None:
    _require_matrix(call)
    count = call.length("coefficients")
    if isinstance(features, int) and outputs and count < features * outputs:
        reason = f"it has {count} coefficients, and needs {features} for each of {plural(outputs, 'output')}"
        raise Fault("take {0}", reason, (features,))


def _tree_classifier(call: Call) -> list[Output]:
    rows, features = _rows_and_features(call)
    _require_tree_features(call, features)
    return [TensorType(_label_dtype(call), (rows,)), (rows, _class_count(call))]


def _tree_regressor(call: Call) -> Output:
    rows, features = _rows_and_features(call)
    _require_tree_features(call, features)
    if (targets := call.integer("n_targets", 0)) < 1:
        call.warn("predict no targets", "n_targets must be at least 1")
        return rows, None
    if call.length("target_ids") and max(call.integers("target_ids")) >= targets:
        call.warn(f"predict {plural(targets, 'target')}", "target_ids names a further one")
    return rows, targets


def _linear_classifier(call: Call) -> list[Output]:
    rows, features = _rows_and_features(call)
    classes = call.length("intercepts")
    _require_coefficients(call, features, classes)
    if not classes or call.length("coefficients") % classes or _class_count(call) < classes:
        call.warn(
            f"score {plural(classes, 'class', 'classes')}",
            "each needs an intercept, a label and as many coefficients",
        )
    scores = 2 if classes == 1 and _class_count(call) == 2 else classes or None
    return [TensorType(_label_dtype(call), (rows,)), (rows, scores)]


def _linear_regressor(call: Call) -> Output:
    rows, features = _rows_and_features(call)
    _require_coefficients(call, features, call.integer("targets", 1))
    return rows, positive_attribute(call, "targets", 1)


def _svm_classifier(call: Call) -> list[Output]:
    rows, _ = _rows_and_features(call)
    classes, scores = _class_count(call), None
    if call.length("prob_a"):
        scores = classes
    elif call.length("support_vectors") and classes > 1:
        # There is a score for each pair of classes, and with two classes its opposite as well.
        scores = max(classes * (classes - 1) // 2, 2)
    return [TensorType(_label_dtype(call), (rows,)), (rows, scores)]


def _scaler(call: Call) -> Output:
    shape = call.known_shape(0)
    features = shape[min(len(shape) - 1, 1)] if shape else None
    _require_parallel(call, "scale", "offset")
    if features is not None and (count := call.length("scale")) > 1:
        require_equal(call, features, count, "scale {0}", f"it has {count} scales for {features} features")
    return call.known_shape(0)


def _imputer(call: Call) -> Output:
    is_float = call.tensor(0).dtype in (TensorProto.FLOAT, TensorProto.DOUBLE)
    own, other = ("imputed_value_floats", "imputed_value_int64s")[:: 1 if is_float else -1]
    if call.tensor(0).dtype and (not call.length(own) or call.length(other)):
        call.warn("fill in {0}", f"it needs {own}, and no {other}")
    return call.known_shape(0)


def _normalizer(call: Call) -> Output:
    _require_matrix(call)
    return call.known_shape(0)


def _feature_extractor(call: Call) -> Output:
    *outer, features = require_rank_from(call, 0, 1)
    for index in call.tensor(1).values or ():
        if isinstance(index, int):
            fault = Fault(
                "index {0} with {1}", f"index {index} is out of range for size {features}", (features, index)
            )
            require_at_least(call, features, index + 1, fault)
            if index < 0:
                call.warn("index {0} with {1}", f"index {index} is negative")
    return (*(outer or [1]), product(call.shape(1)))


def _feature_vectorizer(call: Call) -> Output:
    return _rows_and_features(call)[0], sum(call.attribute("inputdimensions", AttributeProto.INTS).ints)


def _zip_map(call: Call) -> Output:
    rows, features = _rows_and_features(call)
    if features is not None:
        require_equal(call, features, _class_count(call), "label {0}", f"it has {_class_count(call)} labels")
    return SequenceType(MapType(_label_dtype(call), TensorType(TensorProto.FLOAT, ())), rows)


RULES: dict[str, Rule] = {
    "ArrayFeatureExtractor": _feature_extractor,
    "Binarizer": lambda call: call.known_shape(0),
    "Imputer": _imputer,
    "Normalizer": _normalizer,
    "FeatureVectorizer": _feature_vectorizer,
    "LinearClassifier": _linear_classifier,
    "LinearRegressor": _linear_regressor,
    "OneHotEncoder": lambda call: (*call.shape(0), call.length("cats_int64s", "cats_strings")),
    "SVMClassifier": _svm_classifier,
    "SVMRegressor": lambda call: (_rows_and_features(call)[0], 1),
    "Scaler": _scaler,
    "TreeEnsembleClassifier": _tree_classifier,
    "TreeEnsembleRegressor": _tree_regressor,
    "ZipMap": _zip_map,
}
