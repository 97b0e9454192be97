"""The one table of what saved files may name: each stable name, its home and its attributes.

A name and its attributes are part of the file format, and never change. A home is not: when a class
moves or is renamed, edit it here, as "module" or "module:Class". A new setting needs a default, and
a new fitted attribute a value on the class, so that older files open. Any other change of
attributes needs a step in `migrations`.
"""

from functools import cache
from importlib import import_module

_GENERATIVE = (
    "classes_ class_prior_ n_features_in_ histories_ calibration_ usual_shortfall_ columns_"
)
_EM = "init iterations scoring calibrate seed"
_MIXTURES = f"mixtures covariance variance_floor {_EM} {_GENERATIVE}"
_HMM = f"states topology {_MIXTURES} models_"
_DBN = f"regions label class_names {_MIXTURES} model_"
_JOINT = (
    "labels weight iterations standardise seed classes_ n_features_in_ frames_ centre_ scale_ "
    "variances_ weight_ model_ histories_ columns_"
)
_REGRESSION = "classes_ mean_ scale_ coef_ intercept_ columns_"
_DYNAMICS = "order centring seed classes_ n_features_in_ columns_"
_NEAREST = "representation classes_ n_features_in_ sequences_ class_bounds_ columns_"
_MOTION = "regions kind samples source head per_frame"
_CLIP_MODEL = "features classifier classifier_ classes_"


def family(module: str, **classes: str) -> dict[str, tuple[str, str]]:
    """The entries of a file in `distributions/`, from the attributes of each of its classes."""
    return {name: (f"distributions.{module}", each) for name, each in classes.items()}


# fmt: off
SAVED: dict[str, tuple[str, str]] = {
    # Networks and their parameters
    "Network": ("graph.network", "name variables inputs"),
    "Discrete": ("graph.variables", "name size labels parents static topology initial frozen "
                 "tied_axes pseudo_count same_as inputs"),
    "Continuous": ("graph.variables", "name dimension family parents static initial frozen "
                   "weight same_as inputs"),
    "Input": ("graph.variables", "name dimension static"),
    "Parent": ("graph.variables", "name lagged"),
    "Topology": ("graph.variables", "kind end skip mask start stationary"),
    "Model": ("inference.model", "network parameters"),
    "Table": ("distributions.table", "probabilities start end coefficients"),
    "Gaussian": ("distributions.gaussian", "means variances covariances coefficients"),
    "GaussianOptions": ("distributions.gaussian", "covariance tied_axes variance_floor shrinkage "
                        "shrink_towards order frozen_means frozen_covariances"),
    **family("poisson", Poisson="rates coefficients", PoissonOptions="tied_axes"),
    **family("student", Student="means scales degrees", StudentOptions="tied_axes variance_floor"),
    **family("gamma", Gamma="shapes scales zeros", GammaOptions="zeros tied_axes"),
    **family("own", OwnOptions=""),
    "AdditiveGaussian": ("distributions.additive", "design effects covariance ridge padding"),
    "HankelExemplar": ("distributions.exemplar", "exemplars rates tied highest_rate"),

    # Classifiers
    "Calibration": ("classifiers.calibration", "classes_ lowest_ slope_ offsets_"),
    "Perceptron": ("classifiers.perceptron", "weights biases"),
    "MajorityClassifier": ("classifiers.baselines", "answer per_frame_ classes_ answer_"),
    "StaticClassifier": ("classifiers.baselines", f"C balanced levels per_frame_ {_REGRESSION}"),
    "HMMClassifier": ("classifiers.hmm", _HMM),
    "PomegranateHMMClassifier": ("classifiers.hmm", _HMM),
    "GrowingHMMClassifier": ("classifiers.hmm", "hmm sizes stages_ classes_"),
    "NestedHMMClassifier": ("classifiers.hmm", "hmm states mixtures folds classes_ accuracies_ "
                            "best_ columns_"),
    "StateDBNClassifier": ("classifiers.dbn", f"states topology per_region {_DBN} states_"),
    "CausalDBNClassifier": ("classifiers.dbn", f"neutral {_DBN}"),
    "NetworkClassifier": ("classifiers.networks", f"network label refinements {_EM} {_GENERATIVE} "
                          "states_ model_"),
    "FrameClassifier": ("classifiers.networks", "network label init iterations seed classes_ "
                        "model_ histories_ columns_"),
    "FrameRegression": ("classifiers.phases", f"C column_weights personal class_prior_ "
                        f"{_REGRESSION}"),
    "PhaseHMMClassifier": ("classifiers.phases", "C column_weights personal weight iterations lag "
                           "classes_ regression_ model_ histories_ columns_"),
    "RelationsClassifier": ("classifiers.joint", f"columns most_parents {_JOINT} relations_"),
    "CombinationClassifier": ("classifiers.units", "expression streams nuisance unseen "
                              f"refinements balance {_JOINT}"),

    # Hankel dynamics
    "Stack": ("hankel.stacks", "columns bounds seen"),
    "HankelMatrix": ("classifiers.hankel.representations", "order centring"),
    "HankelWindows": ("classifiers.hankel.representations", "window order centring"),
    "RawFrames": ("classifiers.hankel.representations", "centring"),
    "HankelCodebook": ("classifiers.hankel.representations", "size seed medoids_"),
    "VotingClassifier": ("classifiers.hankel.nearest", _NEAREST),
    "WarpingClassifier": ("classifiers.hankel.nearest", _NEAREST),
    "Margins": ("classifiers.hankel.svm", "weights offsets"),
    "CodebookClassifier": ("classifiers.hankel.svm", f"codebook {_DYNAMICS} codebook_ margins_"),
    "KernelClassifier": ("classifiers.hankel.svm", f"folds {_DYNAMICS} mean_shape_ shape_spread_ "
                         "weights_ penalty_ sequences_ coefficients_ offsets_"),
    "HankelHMMClassifier": ("classifiers.hankel.hmm", "states window rates iterations "
                            f"{_DYNAMICS} model_ histories_"),
    "NearestDetector": ("classifiers.hankel.detectors", f"medoids window {_DYNAMICS} class_prior_ "
                        "medoids_ class_bounds_"),
    "CodebookDetector": ("classifiers.hankel.detectors", f"codebook window {_DYNAMICS} "
                         "class_prior_ codebook_ margins_"),

    # Features
    "RegionMotion": ("features.motion", _MOTION),
    "PolarMotion": ("features.flow", _MOTION),
    "RunningMotion": ("features.running", "memory places"),
    "FromRest": ("features.rest", "neutral"),
    "Shape": ("features.shape", ""),
    "Statistics": ("features.shape", ""),
    "ApexDisplacement": ("features.shape", ""),
    "Course": ("features.course", "points flow values steps taper mirror shape"),
    "FrameDescriptor": ("features.descriptors", "descriptor alignment variance whitening mean_ "
                        "axes_ scales_"),

    # Measuring video
    "Scheme": ("face.schemes", "name neutral mirror stable regions"),
    "Layout": ("video.regions", "regions"),
    "Region": ("video.regions", "name points x y width height"),
    "Extractor": ("video.extractor", "detector landmarker normaliser regions flow models cache "
                  "cuts turning"),
    "Normaliser": ("video.normalisation", "eye_distance"),
    "LucasKanade": ("video.flow.differential", "window levels iterations caution"),
    "HornSchunck": ("video.flow.differential", "smoothness levels warps sweeps"),
    "DenseInverseSearch": ("video.flow.differential", ""),
    "PhaseBased": ("video.flow.phase", "orientations window levels caution"),
    "RecursiveSearch": ("video.flow.recursive_search", "block passes first_passes"),

    # Recognisers
    "Recogniser": ("recognition.recogniser", "model options classes per_frame form estimators "
                   "calibrations notes experience"),
    "InputForm": ("recognition.inputs", "rate points flow method columns measured_with screened "
                  "facing"),
    "Experience": ("recognition.experience", "per_frame least_frames calm moving shapes tracked "
                   "bounds"),
    "Shapes": ("recognition.experience", "mean axes reach"),
    "UnitDetector": ("recognition.builtin.model", "units features regression model"),
    "Conditions": ("recognition.conditions", "labelling sampling samples features regions states "
                   f"mixtures topology covariance {_EM}"),
    "ClipModel": ("recognition.clips", _CLIP_MODEL),
    "FlowModel": ("recognition.flow", "model flow regions landmarker layout_ fitted_ classes_"),
    "FrameLabelledModel": ("recognition.models.popa", f"label {_CLIP_MODEL}"),
    "CombinationModel": ("recognition.models.units", _CLIP_MODEL),
    "StateModel": ("recognition.states", "model scale profiles"),
    "StateLabeller": ("recognition.states", "states order columns units"),
    "DescriptorPipeline": ("recognition.models.hankel", "steps"),
}
# fmt: on


def attributes_of(name: str) -> list[str]:
    """The settings of a saved name, and its fitted attributes, which end in an underscore."""
    return SAVED[name][1].split()


def class_of(name: str) -> type:
    module, own_name = _home(name)
    found: type = getattr(import_module(module), own_name)
    return found


@cache
def name_of(kind: type) -> str | None:
    """The stable name of a class, or None if files cannot hold it."""
    return next((n for n in SAVED if _home(n) == (kind.__module__, kind.__qualname__)), None)


def _home(name: str) -> tuple[str, str]:
    module, _, own_name = SAVED[name][0].partition(":")
    return f"facepgm.{module}", own_name or name
