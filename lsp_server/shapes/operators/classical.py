"""The operators of ai.onnx.ml that onnx infers too little of, or checks too little."""

from onnx import AttributeProto, TensorProto

from lsp_server.base.wording import plural
from lsp_server.shapes.call import Call, Output, Rule
from lsp_server.shapes.dims import Dim, product
from lsp_server.shapes.faults import Fault
from lsp_server.shapes.requirements import require_at_least, require_equal, require_rank_from
from lsp_server.shapes.types import MapType, SequenceType, TensorType


def _length(call: Call, *names: str) -> int:
    """The length of whichever of these list attributes the node has."""
    attributes = filter(None, map(call.attributes.get, names))
    return max((len(a.ints) + len(a.floats) + len(a.strings) for a in attributes), default=0)


def _label_dtype(call: Call) -> int:
    return TensorProto.STRING if _length(call, "classlabels_strings") else TensorProto.INT64


def _class_count(call: Call) -> int:
    return _length(call, "classlabels_strings", "classlabels_ints", "classlabels_int64s")


def _rows_and_features(call: Call) -> tuple[Dim | None, Dim | None]:
    """A vector is one row."""
    shape = call.known_shape(0)
    if shape is None or len(shape) not in (1, 2):
        return None, None
    return shape[0] if len(shape) == 2 else 1, shape[-1]


def _require_tree_features(call: Call, features: Dim | None) -> None:
    if features is not None and _length(call, "nodes_featureids"):
        highest = max(call.integers("nodes_featureids"))
        require_at_least(
            call, features, highest + 1, Fault("take {0}", f"a tree reads feature {highest}", (features,))
        )


def _require_coefficients(call: Call, features: Dim | None, outputs: int) -> None:
    count = _length(call, "coefficients")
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
    return rows, call.integer("n_targets")


def _linear_classifier(call: Call) -> list[Output]:
    rows, features = _rows_and_features(call)
    classes = _length(call, "intercepts")
    _require_coefficients(call, features, classes)
    scores = 2 if classes == 1 and _class_count(call) == 2 else classes or None
    return [TensorType(_label_dtype(call), (rows,)), (rows, scores)]


def _linear_regressor(call: Call) -> Output:
    rows, features = _rows_and_features(call)
    _require_coefficients(call, features, call.integer("targets", 1))
    return rows, call.integer("targets", 1)


def _svm_classifier(call: Call) -> list[Output]:
    rows, _ = _rows_and_features(call)
    classes, scores = _class_count(call), None
    if _length(call, "prob_a"):
        scores = classes
    elif _length(call, "support_vectors") and classes > 1:
        # There is a score for each pair of classes, and with two classes its opposite as well.
        scores = max(classes * (classes - 1) // 2, 2)
    return [TensorType(_label_dtype(call), (rows,)), (rows, scores)]


def _scaler(call: Call) -> Output:
    _, features = _rows_and_features(call)
    if features is not None and (count := _length(call, "scale")) > 1:
        require_equal(call, features, count, "scale {0}", f"it has {count} scales for {features} features")
    return call.known_shape(0)


def _feature_extractor(call: Call) -> Output:
    *outer, features = require_rank_from(call, 0, 1)
    for index in call.tensor(1).values or ():
        if isinstance(index, int):
            fault = Fault(
                "index {0} with {1}", f"index {index} is out of range for size {features}", (features, index)
            )
            require_at_least(call, features, index + 1, fault)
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
    "Binarizer Imputer Normalizer": lambda call: call.known_shape(0),
    "FeatureVectorizer": _feature_vectorizer,
    "LinearClassifier": _linear_classifier,
    "LinearRegressor": _linear_regressor,
    "OneHotEncoder": lambda call: (*call.shape(0), _length(call, "cats_int64s", "cats_strings")),
    "SVMClassifier": _svm_classifier,
    "SVMRegressor": lambda call: (_rows_and_features(call)[0], 1),
    "Scaler": _scaler,
    "TreeEnsembleClassifier": _tree_classifier,
    "TreeEnsembleRegressor": _tree_regressor,
    "ZipMap": _zip_map,
}
