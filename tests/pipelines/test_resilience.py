from benchmarks.resilience import Trial


def test_two_runs_together_after_a_killed_one_end_with_the_undisturbed_figures(project):
    project.month(2).unlink()
    ending = Trial(project.settings, project.home).killed_in("bayesian_tarnet", successors=2)
    assert (ending.disturbed, ending.same) == (True, True)
