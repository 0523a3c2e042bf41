from released.cases import SAMPLES

SAVED = [SAMPLES / "threshold.json", SAMPLES / "threshold-readings.csv"]


def test_the_help_lists_only_what_predict_can_use(cli):
    listed = cli("predict", "--help").out.split()
    assert {"--within", "--time", "--csv", "--json"} <= set(listed)
    assert not {"--grid", "--outcome", "--stratify", "--seed", "--jobs", "--scheduler"} & set(listed)
    assert {"--outcome", "--seed"} <= set(cli("check", "--help").out.split())


def test_unlisted_flags_are_still_accepted_and_a_seed_says_that_it_is_idle(cli):
    usual = cli("predict", *SAVED)
    seeded = cli("predict", *SAVED, "--seed", 3, "--jobs", 2)
    assert (seeded.status, seeded.out) == (0, usual.out)
    assert "--seed has no effect" in seeded.err
    assert "no effect" not in usual.err
