from benchmarks.resilience import Trial


def test_two_runs_together_after_a_killed_one_end_with_the_undisturbed_figures(project):
    project.month(2).unlink()
    assert Trial(project.settings, project.home).killed(0.6, successors=2).same
