from benchmarks.resilience import Trial


def test_two_runs_together_after_a_killed_one_end_with_the_undisturbed_figures(project):
    project.month(2).unlink()
    ending = Trial(project.settings, project.home).killed_in("bayesian_tarnet", successors=2)
    assert ending.disturbed, "the run did not die of the kill, or had written its report by then"
    assert ending.same
