import struct

import numpy as np
import pytest
from scipy.stats import norm

import facepgm as fp
from facepgm.interop.htk import read_htk, read_parameters, write_htk, write_parameters
from tests.interop.models import frames, hmm, state_dbn

MACROS = """~o <VecSize> 1 <USER_D>
~v varFloor1 <Variance> 1 0.01
~v "wide" <Variance> 1 4.0
~s "rest" <Mean> 1 0.0 ~v "wide"
~t "moves" <TransP> 4
0 1   0   0
0 0.5 0.5 0
0 0   0.8 0.2
0 0   0   0
"""
SMILE = """~h "smile" <BeginHMM> <NumStates> 4
<State> 2 ~s "rest"
<State> 3 <NumMixes> 3
  <Mixture> 1 0.25 <Mean> 1 1.0 <Variance> 1 1.0 <GConst> 1.8378
  <Mixture> 3 0.75 <Mean> 1 3.0 ~v "wide"
~t "moves"
<EndHMM>
"""
SMILE_SCORE = np.log(
    norm.pdf(0.5, 0, 2) * 0.5 * (0.25 * norm.pdf(2, 1, 1) + 0.75 * norm.pdf(2, 3, 2)) * 0.2
)


@pytest.fixture
def read(tmp_path):
    def read(*contents, **options):
        paths = [tmp_path / f"defs{index}" for index in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_htk(*paths, **options)

    return read


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_macros_mixtures_entry_and_exit(read, saved):
    models = read(saved(MACROS), saved(SMILE + SMILE))
    assert (list(models), models.kind, models.variance_floor) == (["smile"], "USER_D", [0.01])
    assert models["smile"].log_likelihood({"V": [0.5, 2]}) == pytest.approx(SMILE_SCORE, abs=1e-12)


def test_binary_definitions(read):
    def keyword(code, layout="", *values):
        return b":" + bytes([code]) + struct.pack(f">{layout}", *values)

    parts = [
        keyword(0), keyword(4, "h", 3), keyword(15, "h", 2), keyword(20, "hf", 1, 1.5),
        keyword(21, "hf", 1, 4), keyword(27, "h9f", 3, 0, 1, 0, 0, 0.75, 0.25, 0, 0, 0), keyword(2),
    ]  # fmt: skip
    model = read(b'~h "a"' + b"".join(parts))["a"]
    assert model.log_likelihood({"V": [0.0]}) == pytest.approx(
        norm.logpdf(0, 1.5, 2) + np.log(0.25)
    )
    with pytest.raises(fp.DataError, match=r"byte \d+: the file ends"):
        read(b'~h "a"' + b"".join(parts)[:-9])


def test_an_inverse_covariance_is_its_upper_triangle_by_rows(read):
    text = """<BeginHMM> <NumStates> 3 <State> 2 <Mean> 3 0 0 0 <InvCovar> 3  4 1 0  3 0.5  2
    <TransP> 3  0 1 0  0 0.5 0.5  0 0 0 <EndHMM>"""
    inverse = np.linalg.inv(read(text)["defs0"]["V"].covariances[0])
    assert np.allclose(inverse, [[4, 1, 0], [1, 3, 0.5], [0, 0.5, 2]])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<VecSize> 1", "<StreamInfo> 2 1 1", "line 1: facepgm cannot express <STREAMINFO> 2"),
        ("<NumMixes> 3", "<NumMixes> 3 <TMix>", "line 12: facepgm cannot express <TMIX>"),
        ('~t "moves"\n', '~t "moved"\n', "~t 'moved' is not defined"),
        ("<Mean> 1 3.0", "<Mean> 1 3,0", "line 14: .*3,0"),
        ("<Mean> 1 3.0", "<Mean> 1 nan", "line 14: expected 1 finite"),
        ("<Mean> 1 3.0", "<Mean> 2 3.0 1.0", "2 values, and earlier ones 1"),
        ("<State> 3", "<State> 2", "needs states 2 to 3"),
        ("<TransP> 4", "<TransP> 40000000", "the file ends"),
        ("<EndHMM>", "", "expected <ENDHMM>"),
        ("0.8 0.2", "0.8 0.1", "'smile': the transitions of state 3 sum to 0.9"),
        ("1 4.0", "1 0.0", "'smile': variances must be positive"),
        ('~t "moves" <', '~v wide <Variance> 1 5 ~t "moves" <', "'wide' is defined twice"),
    ],
)
def test_faults_are_named(read, old, new, message):
    with pytest.raises(fp.DataError, match=f"defs0.*{message}"):
        read((MACROS + SMILE).replace(old, new))["smile"]


def test_a_tee_model_is_refused_unless_its_tee_is_removed(read):
    text = (MACROS + SMILE).replace("0 1   0   0", "0 0.7 0 0.3")
    with pytest.raises(fp.DataError, match="cannot express 'entry → exit'"):
        read(text)["smile"]
    score = read(text, without_tee=True)["smile"].log_likelihood({"V": [0.5, 2]})
    assert score == pytest.approx(SMILE_SCORE)


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
@pytest.mark.parametrize(("mixtures", "tied"), [(1, False), (3, False), (3, ["M"]), (3, True)])
def test_scores_are_kept_to_the_printed_precision(tmp_path, covariance, mixtures, tied):
    topology, clip = fp.left_to_right(end="learned"), {"V": frames()}
    names = ["AU 12", 'say "é" \\ ~h']
    models = {
        name: hmm(mixtures, topology, seed=seed, covariance=covariance, tied=tied)
        for seed, name in enumerate(names)
    }
    write_htk(models, tmp_path / "defs")
    back = read_htk(tmp_path / "defs")
    assert list(back) == names
    for name, model in models.items():
        assert back[name].log_likelihood(clip) == pytest.approx(model.log_likelihood(clip), 1e-6)


def test_a_free_end_needs_an_exit_probability(tmp_path):
    model, x, path = state_dbn(), frames(12), tmp_path / "present.mmf"
    with pytest.raises(fp.ModelError, match="HTK cannot express 'S'"):
        write_htk(model, path, given={"AU": "present"})
    write_htk(model, path, given={"AU": "present"}, exit_probability=0.1)
    ours = model.log_likelihood({"AU": "present", "V": x}) - np.log(model["AU"].probabilities[1])
    theirs = read_htk(path)["present"].log_likelihood({"V": x})
    assert theirs == pytest.approx(ours + np.log(0.9**11 * 0.1), rel=1e-6)


def test_parameter_files(tmp_path):
    path = tmp_path / "clip.htk"
    write_parameters([[1.0, -2.0], [0.5, 3.0]], path, rate=25)
    assert path.read_bytes() == struct.pack(">iihh4f", 2, 400_000, 8, 9, 1, -2, 0.5, 3)
    found = read_parameters(path)
    assert (found.values.tolist(), found.rate, found.kind) == ([[1, -2], [0.5, 3]], 25, "USER")
    with pytest.raises(fp.DataError, match="frame 1"):
        write_parameters([[1.0], [np.nan]], path)
    for damaged in (path.read_bytes()[:-1], b"", b"frame,x\n1,2\n3,4\n"):
        path.write_bytes(damaged)
        with pytest.raises(fp.DataError, match=r"clip\.htk"):
            read_parameters(path)


def test_compressed_parameters_with_a_checksum(tmp_path):
    body, checksum = struct.pack(">4f4h", 2, 4, 1, -8, 3, 0, -5, 16), 0
    for (short,) in struct.iter_unpack(">H", body):
        checksum = (checksum * 65536 + short) % 36897
    header, path = struct.pack(">iihh", 6, 100_000, 4, 6 + 0o12400), tmp_path / "a.mfc"
    path.write_bytes(header + body + struct.pack(">H", checksum))
    found = read_parameters(path)
    assert (found.values.tolist(), found.kind) == ([[2, -2], [-2, 2]], "MFCC_D")
    path.write_bytes(header + body + struct.pack(">H", checksum + 1))
    with pytest.raises(fp.DataError, match="checksum"):
        read_parameters(path)
