import numpy as np
import pytest
from pgmpy.factors.discrete import TabularCPD
from pgmpy.inference import DBNInference, VariableElimination
from pgmpy.models import DynamicBayesianNetwork

import facepgm as fp
from facepgm.interop.bif import read_bif, write_bif
from facepgm.interop.networkx import to_networkx
from facepgm.interop.pgmpy import from_pgmpy, to_pgmpy
from tests.interop.models import categorical_hmm, hmm, random_model, state_dbn

SEEN = ["hi", "lo", "lo", "mid"]


def coupled():
    net = fp.Network("coupled")
    mood = net.discrete("mood", ["calm", "tense"], static=True)
    a = net.discrete("A", 3, given=[fp.previous("B"), mood, fp.previous("A")])
    b = net.discrete("B", 2, given=[fp.previous("B"), a])
    net.discrete("Y", ["lo", "mid", "hi"], given=[b, a])
    return random_model(net)


def test_the_unrolled_network_gives_the_same_posteriors():
    model = coupled()
    unrolled = to_pgmpy(model, frames=4)
    assert unrolled.check_model()
    ours, evidence = model.smooth({"Y": SEEN}), {f"Y_{t}": y for t, y in enumerate(SEEN)}
    for node, wanted in [("mood", ours["mood"]), ("A_0", ours["A"][0]), ("B_2", ours["B"][2])]:
        found = VariableElimination(unrolled).query([node], evidence, show_progress=False)
        assert np.allclose(found.values, wanted, atol=1e-9)


def test_the_dynamic_network_keeps_scores_there_and_back():
    model = coupled()
    dynamic = to_pgmpy(model)
    assert dynamic.check_model()
    score = from_pgmpy(dynamic).log_likelihood({"Y": SEEN})
    assert score == pytest.approx(model.log_likelihood({"Y": SEEN}), abs=1e-9)


def test_pgmpy_filters_our_dynamic_network_as_we_do():
    model, seen = categorical_hmm(), [0, 3, 1]
    evidence = {("V", t): y for t, y in enumerate(seen)}
    found = DBNInference(to_pgmpy(model)).forward_inference([("S", 2)], evidence)
    assert np.allclose(found["S", 2].values, model.filter({"V": seen})["S"][2], atol=1e-9)


def test_a_network_written_in_pgmpy():
    dbn = DynamicBayesianNetwork([(("rain", 0), ("umbrella", 0)), (("rain", 0), ("rain", 1))])
    dbn.add_cpds(
        TabularCPD(("rain", 0), 2, [[0.5], [0.5]]),
        TabularCPD(("rain", 1), 2, [[0.7, 0.3], [0.3, 0.7]], [("rain", 0)], [2]),
        TabularCPD(("umbrella", 0), 2, [[0.9, 0.2], [0.1, 0.8]], [("rain", 0)], [2]),
    )
    score = from_pgmpy(dbn).log_likelihood({"umbrella": [0, 0, 1]})
    assert score == pytest.approx(-2.116562, abs=1e-6)


def test_continuous_variables_are_left_out_only_by_name():
    with pytest.raises(fp.ModelError, match="pgmpy cannot express 'V'"):
        to_pgmpy(state_dbn())
    assert set(to_pgmpy(state_dbn(), 1, leave_out=["V"])) == {"AU", "S_0", "M_0"}
    with pytest.raises(fp.ModelError, match="pgmpy cannot express 'S'"):
        to_pgmpy(hmm(topology=fp.left_to_right(end="last")), leave_out=["V"])


@pytest.mark.parametrize("name", ["net.bif", "net.xml", "net.bifxml"])
def test_files_keep_scores(tmp_path, name):
    model = coupled()
    write_bif(model, tmp_path / name, frames=4)
    score = read_bif(tmp_path / name).log_likelihood({f"Y_{t}": y for t, y in enumerate(SEEN)})
    assert score == pytest.approx(model.log_likelihood({"Y": SEEN}), abs=1e-9)


def test_a_bif_file_as_people_type_it(tmp_path):
    path = tmp_path / "typed.BIF"
    text = (
        "network n { } \r\nvariable a { type discrete [ 2 ] { yes, no }; }  \r\n"
        "probability ( a ) { table 0.3, 0.7; }"
    )
    path.write_text(text, encoding="utf-8-sig")
    assert read_bif(path).log_likelihood({"a": "no"}) == pytest.approx(np.log(0.7))


@pytest.mark.parametrize(("name", "text"), [("a.bif", ""), ("a.xml", "<BIF><NETWORK>")])
def test_empty_and_cut_files_are_named(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(fp.DataError, match=name):
        read_bif(tmp_path / name)


def test_names_that_a_file_would_change_are_refused(tmp_path):
    net = fp.Network()
    net.discrete("a<b", 2, static=True)
    with pytest.raises(fp.ModelError, match="XMLBIF cannot express 'a<b'"):
        write_bif(random_model(net), tmp_path / "net.xml")


def test_networkx_graph():
    net = fp.Network()
    s = net.discrete("S", 2, given=[net.discrete("AU", 2, static=True), fp.previous("S")])
    net.gaussian("V", 4, given=[s, fp.previous("V")], order=2)
    graph = to_networkx(net, frames=3)
    assert len(graph) == 7
    assert set(graph.predecessors(("S", 1))) == {("AU", None), ("S", 0)}
    assert {n: edge["lag"] for n, edge in graph.pred["V", 2].items()} == {
        ("S", 2): 0, ("V", 1): 1, ("V", 0): 2,
    }  # fmt: skip
    assert graph.nodes["V", 0] == {"kind": "continuous", "static": False, "dimension": 4}


@pytest.mark.parametrize("states", [[1, 2], [True, False]])
def test_states_that_are_no_text_keep_their_meaning(states, tmp_path):
    net = fp.Network()
    net.discrete("A", states, static=True)
    model = fp.Model(net, {"A": fp.Table([0.1, 0.9])})
    back = from_pgmpy(to_pgmpy(model, frames=1))
    assert back.log_likelihood({"A": states[0]}) == pytest.approx(np.log(0.1))
    write_bif(model, tmp_path / "a.bif")
    assert read_bif(tmp_path / "a.bif").network["A"].labels in ((1, 2), ("True", "False"))
