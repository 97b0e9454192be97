"""The models' names. It imports no library, so that a command refuses a slip at once."""

from facepgm.errors import ModelError, suggestion

# A module of `models` and a builder in it; the module is imported when its model is asked for.
MODELS = {
    "majority": "baselines:majority",
    "static": "baselines:static",
    "order-free": "baselines:order_free",
    "hmm": "popa:hmm",
    "hmm-fixed": "popa:hmm_fixed",
    "hmm-pomegranate": "popa:hmm_pomegranate",
    "hmm-nested": "popa:hmm_nested",
    "state-dbn": "popa:state_dbn",
    "state-dbn-fixed": "popa:state_dbn_fixed",
    "state-dbn-random": "popa:state_dbn_random",
    "state-dbn-regions": "popa:state_dbn_regions",
    "state-dbn-tied": "tied:state_dbn_tied",
    "state-dbn-points": "tied:state_dbn_points",
    "causal-dbn": "popa:causal_dbn",
    "causal-dbn-apex": "popa:causal_dbn_apex",
    "hankel-nn": "hankel:hankel_nn",
    "hankel-svm": "hankel:hankel_svm",
    "hankel-dtw": "hankel:hankel_dtw",
    "hankel-vote": "hankel:hankel_vote",
    "hankel-hmm": "hankel:hankel_hmm",
    "hankel-kernel": "hankel:hankel_kernel",
    "raw-dtw": "hankel:raw_dtw",
    "raw-vote": "hankel:raw_vote",
    "raw-hmm": "hankel:raw_hmm",
    "au-network": "units:au_network",
    "expression-dbn": "units:expression_dbn",
    "au-relations": "units:au_relations",
    "stream-hmm": "streams:stream_hmm",
    "coupled-hmm": "streams:coupled_hmm",
    "factorial-hmm": "streams:factorial_hmm",
    "autoregressive-hmm": "streams:autoregressive_hmm",
    "minimum-duration-hmm": "streams:minimum_duration_hmm",
    "explicit-duration-hmm": "streams:explicit_duration_hmm",
    "phase-hmm": "phases:phase_hmm",
    "frame-by-frame": "phases:frame_by_frame",
}
# What to try first for each job. The rest are study arms, other graphs and baselines.
RECOMMENDED = {
    "au-network": "action units of clips",
    "expression-dbn": "an emotion, with the action units behind it",
    "hankel-kernel": "an emotion, or any other class of a clip",
    "phase-hmm": "events in long recordings",
    "hmm": "the method of Popa et al.",
}


def check_name(model: str) -> None:
    """Refuse what is neither in the catalogue nor "file.py:function"."""
    if model.casefold() in MODELS or model.rpartition(":")[0].endswith(".py"):
        return
    if model.endswith(".py"):
        raise ModelError(f"name the function in the file too, as {model}:function")
    raise ModelError(f"no model is called {model!r}; {suggestion(model, MODELS)}")
