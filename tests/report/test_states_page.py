import facepgm as fp
from facepgm.data import simulate_states
from facepgm.report.states import states_report


def test_a_report_on_simulated_states_warns_of_that():
    found = fp.find_states(simulate_states(2, subjects=4, seconds=10), states=2)
    assert '"warning">The data is simulated' in states_report(found).html()
